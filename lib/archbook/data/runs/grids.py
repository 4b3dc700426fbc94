"""Tells finished models, trained on several token budgets, from the points along one training curve."""

from collections.abc import Sequence

import numpy as np

from archbook.data.model import Run, group_by
from archbook.stats.estimate import Floats

_FEWEST_LEVELS = 3
"""A grid has at least so many sizes, each with at least so many budgets."""
_MOST_BUDGETS = 20


def evenly_spaced(tokens: Floats, fewest: int) -> bool:
    """Return whether there are `fewest` or more distinct values, mostly at equal intervals.

    A run is evaluated at equal intervals, whereas a grid's budgets grow by a factor.
    """
    gaps = np.diff(np.unique(tokens))
    return len(gaps) + 1 >= fewest and bool(np.isclose(gaps, np.median(gaps), rtol=0.02).mean() > 2 / 3)


def looks_like_a_curve(tokens: Floats) -> bool:
    """Return whether these token counts are too many, or too evenly spaced, to be a grid's budgets."""
    return len(np.unique(tokens)) > _MOST_BUDGETS or evenly_spaced(tokens, fewest=4)


def looks_like_a_grid(runs: Sequence[Run]) -> bool:
    """Return whether several sizes were each trained on several budgets, whichever study read the runs."""
    sizes = set()
    for (_, size), same_model in group_by(runs, lambda run: (run.variant, _size(run))).items():
        budgets = np.unique([tokens for run in same_model for tokens in _final_values(run, "tokens")])
        if (
            len(budgets) >= _FEWEST_LEVELS
            and budgets[-1] > 2 * budgets[0]
            and not looks_like_a_curve(budgets)
        ):
            sizes.add(size)
    return len(sizes) >= _FEWEST_LEVELS


def _size(run: Run) -> str | tuple[float, ...]:
    return run.labels.get("size") or tuple(_final_values(run, "params")[:1])


def _final_values(run: Run, column: str) -> list[float]:
    """Return a column at the run's end. Without steps, each of its points may be a finished model's end."""
    if column in run.points:
        values = run.points[column]
        return (values[-1:] if "step" in run.points else values).tolist()
    setting = run.settings.get(column)
    return [setting] if isinstance(setting, float) else []
