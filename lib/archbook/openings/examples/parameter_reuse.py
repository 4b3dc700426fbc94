"""What a model that reuses its layers stores and computes, beside the plain models that match each."""

import altair as alt
import numpy as np
import pandas as pd

from archbook.openings._example_parts import layer, panel, readout, saved
from archbook.plot.figure import Figure, Series
from archbook.plot.marks import layered
from archbook.plot.parts import log_axis, log_range, number, tooltips
from archbook.plot.sliders import slider
from archbook.plot.theme import BLUE, GREY, PURPLE, RED, by_series
from archbook.report import html

_LAW_SCALE, _LAW_EXPONENT = 8.8e13, 0.076  # Kaplan et al. 2020, equation 1.1
_FLOPS_PER_USE = 6
_LAYERS, _WIDTHS, _REUSES = 4, (256, 384, 512, 768, 1024), (1, 2, 3, 4, 6, 8, 12, 16)
REUSING, SAME_STORAGE, SAME_COMPUTE, PLAIN = (
    "The model with reuse",
    "Plain, same storage",
    "Plain, same compute",
    "All plain models",
)
LEGEND = (
    Series(REUSING, PURPLE),
    Series(SAME_STORAGE, BLUE, shape="square"),
    Series(SAME_COMPUTE, RED, shape="triangle"),
    Series(PLAIN, GREY, "dashed"),
)


def _params(layers: int, width: int) -> int:
    return 12 * layers * width**2


def _plain(series: str, params: float) -> dict[str, object]:
    """A plain model of that size, with the loss that the law gives it."""
    loss = (_LAW_SCALE / params) ** _LAW_EXPONENT
    return {"series": series, "params": params, "flops": _FLOPS_PER_USE * params, "loss": loss}


def _models() -> pd.DataFrame:
    """For each width and reuse, the model with reuse and its two plain rivals."""
    rows = []
    for width in _WIDTHS:
        stored = _params(_LAYERS, width)
        for reuse in _REUSES:
            models = (
                _plain(SAME_STORAGE, stored),
                {"series": REUSING, "params": stored, "flops": _FLOPS_PER_USE * stored * reuse},
                _plain(SAME_COMPUTE, stored * reuse),
            )
            rows += [{"reuse": reuse, "width": width, **model} for model in models]
    return pd.DataFrame(rows)


def explorable() -> Figure:
    models = _models()
    plain = pd.DataFrame(_plain(PLAIN, params) for params in np.geomspace(1e6, 1.5e9, 30))
    sliders = [
        slider("reuse", "Reuse", _REUSES, 4, [f"{times}×" for times in _REUSES]),
        slider("model_width", "Width", _WIDTHS, 512),
    ]
    stored = log_axis("params", log_range(plain["params"]), title="Stored parameters")
    flops = log_axis("flops", log_range(plain["flops"]), title="Training FLOPs per token")
    loss = number("loss", title="Test loss (nats)", scale={"zero": False})
    tips = tooltips(
        models, series="Model", params="Stored parameters", flops="FLOPs per token", loss="Loss by the law"
    )

    def against_size(title: str, y: dict, between: alt.Chart | alt.LayerChart) -> alt.LayerChart:
        line = layer("line", {"x": stored, "y": y} | by_series(LEGEND, dash=True), plain, tooltip=False)
        points = layer(
            "point", {"x": stored, "y": y, "tooltip": tips} | by_series(LEGEND, shape=True), size=130
        )
        chosen = "datum.reuse == reuse && datum.width == model_width"
        return panel(models, chosen, sliders, line, between, points, title=title)

    in_order = {"x": stored, "y": flops, "order": number("turn")}
    corner = layer("line", in_order, color=PURPLE, strokeWidth=1, tooltip=False).transform_window(
        turn="row_number()"
    )
    window = layer("rect", {"y": number("best"), "y2": {"field": "worst"}}, color=PURPLE, opacity=0.14)
    gain = readout("'The rivals differ by ' + format(1 - datum.best / datum.worst, '.1%')")
    rivals = layered(window, gain).transform_aggregate(best="min(loss)", worst="max(loss)")
    return Figure(
        name="reuse-cost",
        panels=[
            against_size("One model, two fair rivals", flops, corner),
            against_size("How far apart the rivals are", loss, rivals),
        ],
        legend=LEGEND,
        caption=(
            f"A model that stores {_LAYERS} layers and runs them several times, beside the two plain models "
            "that it can be compared with. The losses come from Kaplan et al.'s law for plain models. Where "
            "the model with reuse falls in the shaded band, or outside it, only an experiment can say."
        ),
        alt=(
            "Compute per token against stored parameters on log axes. Plain models lie on a diagonal, and "
            "reuse lifts a model above it. A second panel marks the losses of its two plain rivals."
        ),
        data=saved(model=models, law=plain),
    )


def arithmetic() -> html.Block:
    depth, width, reuses = 24, 1024, (1, 2, 4, 8)
    flops = _FLOPS_PER_USE * _params(depth, width)
    stored = [_params(depth // reuse, width) for reuse in reuses]
    table = pd.DataFrame(
        {
            "Reuse": [f"{reuse}×" for reuse in reuses],
            "Layers stored": [depth // reuse for reuse in reuses],
            "Parameters": [f"{count / 1e6:.0f}M" for count in stored],
            "GFLOPs per token": f"{flops / 1e9:.2f}",
        }
    )
    return html.join(
        html.table(table, f"Four ways to build a model that is {depth} layers deep and {width:,} wide."),
        html.paragraphs(
            f"At {reuses[-1]}× reuse the model stores {1 - stored[-1] / stored[0]:.1%} fewer weights, and "
            "costs exactly as much to run. The price of a smaller model is known: by Kaplan et al.'s law, "
            f"each halving of a plain model raises its loss by {2**_LAW_EXPONENT - 1:.1%}. The question is "
            "how much of that loss the extra passes win back."
        ),
    )
