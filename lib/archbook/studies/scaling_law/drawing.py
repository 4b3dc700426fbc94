"""What the study's figures share."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Series
from archbook.charts.parts import variant_legend
from archbook.stats.estimate import Estimate
from archbook.stats.surface_grid import Grid
from archbook.studies.scaling_law.arms import Arm
from archbook.studies.scaling_law.recipe import ScalingLaw
from archbook.wording import words

TITLES = {
    "params": "Parameters",
    "tokens": "Tokens",
    "ratio": "Tokens per parameter",
    "flops": "Training FLOPs",
}


def legend(result: ScalingLaw) -> list[Series]:
    baseline = result.dataset.spec.baseline if result.pairs else None
    names = [arm.variant or arm.label for arm in result.arms if not baseline or arm.variant != baseline]
    found = list(variant_legend(result.dataset, names, theme.GREY, dashes=["solid"]).values())
    return found if baseline else found[: len(names)]


def rows(arm: Arm, grid: Grid | None = None) -> pd.DataFrame:
    """The arm's runs, or some other points under its name."""
    grid = arm.grid if grid is None else grid
    columns = {"params": grid.params, "tokens": grid.tokens, "ratio": grid.tokens / grid.params}
    return pd.DataFrame({"series": arm.label, **columns, "flops": grid.flops, "loss": grid.loss})


def usual(arm: Arm) -> pd.DataFrame:
    """The runs that may set an axis."""
    return rows(arm)[~arm.far]


def off_scale(arm: Arm) -> pd.DataFrame:
    """The others, with those that diverged on the way, where they have a size and tokens to be drawn at."""
    lost = [run.key for run in arm.runs if run.failure == "diverged" and run.key]
    params, tokens, loss = (np.array([key[name] for key in lost]) for name in ("params", "tokens", "loss"))
    diverged = Grid(params, tokens, np.where(np.isfinite(loss), loss, np.nan), arm.grid.cost)
    return stacked([rows(arm)[arm.far], rows(arm, diverged.take((params > 0) & (tokens > 0)))])


def stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, ignore_index=True)


def ends(arm: Arm, estimate: Estimate) -> tuple[float, float]:
    return (not arm.approximate and estimate.interval()) or (float("nan"), float("nan"))


def cell(arm: Arm, estimate: Estimate | None, show: Callable[[float], str] = words.short) -> str:
    """As in `141 (60 to 330)`."""
    if estimate is None:
        return ""
    interval = None if arm.approximate else estimate.interval()
    return show(estimate.value) + (f" ({show(interval[0])} to {show(interval[1])})" if interval else "")


def decimals(places: int) -> Callable[[float], str]:
    return lambda value: words.number(value, places)


def in_brackets(result: ScalingLaw, what: str = "intervals") -> str:
    return (
        "" if result.arms[0].approximate else f" Brackets hold {100 * result.dataset.spec.level:g}% {what}."
    )


def named(result: ScalingLaw, frame: pd.DataFrame) -> pd.DataFrame:
    """A table, less its column of variants where there is only one."""
    return frame if len(result.arms) > 1 else frame.drop(columns="Variant")
