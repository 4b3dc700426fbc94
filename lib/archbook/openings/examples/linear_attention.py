"""The memory that decoding needs with MLA layers, KDA layers and a mix, for an example model."""

from itertools import product

import pandas as pd

from archbook.findings.words import tokens
from archbook.openings._example_parts import layer, panel
from archbook.plot.figure import Figure, Series
from archbook.plot.parts import category, number, tooltips
from archbook.plot.sliders import slider
from archbook.plot.theme import BLUE, GREEN, PURPLE, by_series
from archbook.report import html

_LAYERS, _HEADS, _HEAD_SIZE, _LATENT, _BYTES = 32, 32, 128, 576, 2
_STATE = _HEADS * _HEAD_SIZE**2
_SHAPE = (
    f"an example model of {_LAYERS} layers, with {_HEADS} KDA heads of size {_HEAD_SIZE} or an MLA latent of "
    f"{_LATENT} numbers a token, at {_BYTES} bytes a number"
)
_PAPER_RATIO = 3
MLA, HYBRID, KDA = "All MLA", "Hybrid", "All KDA"
LEGEND = (Series(MLA, GREEN, "dashed"), Series(HYBRID, BLUE), Series(KDA, PURPLE, "dotted"))


def mebibytes(context: int, kda_per_mla: int) -> dict[str, float]:
    """The cache of one sequence, for each of the three models."""
    mla = _LAYERS * context * _LATENT * _BYTES / 2**20
    kda = _LAYERS * _STATE * _BYTES / 2**20
    return {MLA: mla, HYBRID: (mla + kda_per_mla * kda) / (1 + kda_per_mla), KDA: kda}


def explorable() -> Figure:
    ratios, contexts = (1, 3, 7, 15), [2**power for power in range(8, 21)]
    rows = []
    for kda_per_mla, length in product(ratios, contexts):
        rows += [
            (series, kda_per_mla, length, size) for series, size in mebibytes(length, kda_per_mla).items()
        ]
    sizes = pd.DataFrame(rows, columns=["series", "kda_per_mla", "context", "mebibytes"])
    ratio = slider("ratio", "KDA to MLA layers", ratios, _PAPER_RATIO, [f"{count}:1" for count in ratios])
    context = slider("context", "Context", contexts, 2**17, [tokens(count) for count in contexts])
    tips = tooltips(sizes, series="Layers", context="Context (tokens)", mebibytes="Cache (MiB)")
    size = number("mebibytes", title="Cache per sequence (MiB)")
    names = {str(count): tokens(count) for count in contexts[::2]}
    ticks = {"values": contexts[::2], "labelExpr": f"{names}[datum.value]"}
    x = number("context", title="Context (tokens)", scale={"type": "log", "nice": False}, axis=ticks)
    y = size | {
        "scale": {"type": "log"},
        "axis": {"values": [10**power for power in range(7)], "format": ","},
    }
    at_ratio, at_context = "datum.kda_per_mla == ratio", "datum.context == context"
    growth = [
        layer("rule", {"x": x}, opacity=0.12).transform_filter(at_context),
        layer("line", {"x": x, "y": y, "tooltip": tips} | by_series(LEGEND, dash=True)),
        layer("point", {"x": x, "y": y, "tooltip": tips} | by_series(LEGEND)).transform_filter(at_context),
    ]
    columns = {
        "x": category("series", title=None, sort=[MLA, HYBRID, KDA], axis={"labelAngle": 0, "ticks": False}),
        "y": size | {"axis": {"tickCount": 5}},
    }
    bars = [
        layer("bar", columns | by_series(LEGEND) | {"tooltip": tips}, width={"band": 0.6}),
        layer("text", columns | {"text": number("mebibytes", format=",.0f")}, dy=-8, fontWeight="bold"),
    ]
    return Figure(
        name="cache-size",
        panels=[
            panel(sizes, at_ratio, [ratio, context], *growth, title="As the context grows"),
            panel(
                sizes, f"{at_ratio} && {at_context}", [ratio, context], *bars, title="At the chosen context"
            ),
        ],
        legend=LEGEND,
        caption=(
            f"What a model must keep in memory to write its next token, worked out for {_SHAPE}. The "
            "hybrid's line ends up parallel to MLA's: it divides the cache, but does not stop its growth."
        ),
        alt=(
            "Cache size against context length on log axes. MLA's grows in proportion to the context, KDA's "
            "is flat, and the hybrid's grows like MLA's at a fraction of the size. Bars compare the three."
        ),
        data=sizes,
    )


def arithmetic() -> html.Block:
    rows = []
    for context in (2**10, 2**12, 2**15, 2**17, 2**20):
        sizes = mebibytes(context, _PAPER_RATIO)
        shown = {series: f"{size:,.0f}" for series, size in sizes.items()}
        rows.append({"Context": tokens(context), **shown, "Saved": f"{1 - sizes[HYBRID] / sizes[MLA]:.1%}"})
    caption = f"The example model's cache in MiB, and what a {_PAPER_RATIO}:1 hybrid saves against MLA alone."
    return html.join(
        html.table(pd.DataFrame(rows), caption),
        html.paragraphs(
            f"A KDA layer's state holds {_STATE:,} numbers, as many as an MLA layer caches for "
            f"{_STATE / _LATENT:,.0f} tokens. On a shorter context than that, the fixed state is the larger. "
            f"On a long one it hardly counts, and the saving nears the share of layers that are KDA: "
            f"{_PAPER_RATIO / (1 + _PAPER_RATIO):.0%}."
        ),
    )
