"""From models to estimates, as frames. Each goes through the `Ladder` or `Grid` that the verdict rests on."""

import numpy as np
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.data.spec import Law
from archbook.findings.say import say
from archbook.judge.finals import far_off
from archbook.judge.model import Basis, Comparison
from archbook.judge.scaling_steps import UNAUDITED
from archbook.stats.estimate import LEVEL
from archbook.studies.parameter_reuse.grid import Grid
from archbook.studies.parameter_reuse.ladder import Ladder, plain_curve
from archbook.studies.parameter_reuse.models import COUNTS, is_grid
from archbook.studies.shared import arms_of, comparisons_frame, variants_of

_NEEDED = "variant", "params", "tokens", "loss"


def design_of(
    models: pd.DataFrame, variant: str, baseline: str, law: Law | None, basis: Basis = UNAUDITED
) -> Ladder | Grid:
    reusing, plain = arms_of(models, variant, baseline)
    if "budget" in models and is_grid(plain) and not law:
        return Grid(variant, reusing, plain, basis)
    return Ladder(variant, reusing, plain, law, basis)


def gap_of_each_model(models: pd.DataFrame, baseline: str, law: Law | None = None) -> pd.DataFrame:
    """Each variant's models, once for each `kind` of gap, with that `gap` in per cent.

    It is blank where the rival lies beyond the baseline's runs. On a grid, the rival is given too, as
    `baseline_params`, `baseline_tokens` and `baseline_loss`.

    Args:
        models: As from `final_losses`.
        baseline: The plain models' name.
        law: A published law that stands in for their runs, as in `runs.settings.law`.

    Example:
        >>> gaps = parameter_reuse.gap_of_each_model(models, "1x").query("variant == '4x' and size == '541M'")
        >>> gaps[["kind", "gap"]].round(1).values.tolist()
        [['gap_stored', -2.7], ['gap_unrolled', 7.0]]
    """
    frames = [design.gap_of_each_model() for design in _designs(models, baseline, law)]
    return pd.concat(frames, ignore_index=True) if frames else models.iloc[:0].assign(kind="", gap=np.nan)


def estimate_gaps(
    models: pd.DataFrame, baseline: str, law: Law | None = None, level: float | None = LEVEL
) -> pd.DataFrame:
    """For each variant: its mean gap of each kind; then its effective size, or on a grid the gap's trends.

    Args:
        models: As from `final_losses`.
        baseline: The plain models' name.
        law: A published law that stands in for their runs, as in `runs.settings.law`.
        level: The intervals' level, or None for no interval. Nor is there one from too few sizes.

    Returns:
        `estimate`, `low`, `high` and `n`, for each `kind` and `variant` that has an estimate.

    Example:
        >>> gap = parameter_reuse.estimate_gaps(models, "1x").query("kind == 'gap_stored'")
        >>> gap[["estimate", "low", "high"]].round(2).values.tolist()[0]
        [-1.5, -1.6, -1.4]
    """
    comparisons = []
    for design in _designs(models, baseline, law):
        comparisons += design.gaps + design.derived_from_gaps()
    return _frame(comparisons, level)


def estimate_worth(
    models: pd.DataFrame, baseline: str, law: Law | None = None, level: float | None = LEVEL
) -> pd.DataFrame:
    """For each model, the baseline's size at the same loss, over its own stored and unrolled counts.

    On a grid, that is at equal tokens. A model whose loss lies beyond the baseline's runs has no row.

    Args:
        models: As from `final_losses`.
        baseline: The plain models' name.
        law: A published law that stands in for their runs, as in `runs.settings.law`.
        level: The intervals' level, or None for no interval.

    Returns:
        The model's columns, `plain_params`, and `estimate`, `low` and `high`, for the `kind`s
        worth_per_param and worth_per_flop.

    Example:
        >>> worth = parameter_reuse.estimate_worth(models, "1x").query("variant == '4x' and size == '1.58B'")
        >>> worth[["kind", "estimate"]].round(2).values.tolist()
        [['worth_per_param', 1.51], ['worth_per_flop', 0.38]]
    """
    worth, rows = [], []
    for design in _designs(models, baseline, law):
        worth += design.worth()
        sizes = zip(design.models.to_dict("records"), design.plain_sizes, strict=True)
        matched = [{**model, "plain_params": size.value} for model, size in sizes if size]
        rows += matched * (2 if "params_unrolled" in models else 1)  # once for each kind
    return _frame(worth, level).join(
        pd.DataFrame(rows, columns=[*models.columns.drop("variant"), "plain_params"])
    )


def baseline_curve(models: pd.DataFrame, baseline: str, law: Law | None = None) -> pd.DataFrame:
    """Points to draw, with `params` and `loss`: the law, or a quadratic in logs through the plain models.

    It is empty on a grid, where size alone does not set the loss.

    Args:
        models: As from `final_losses`.
        baseline: The plain models' name.
        law: A published law that stands in for their runs, as in `runs.settings.law`.

    Example:
        >>> parameter_reuse.baseline_curve(models, "1x")["loss"].is_monotonic_decreasing
        True
    """
    require_columns(models, _NEEDED)
    variants = variants_of(models, baseline)
    _, plain = arms_of(models, variants[0] if variants else "", baseline)
    curve = plain_curve(plain[~far_off(plain)], law)
    if not curve or models.empty or (is_grid(plain) and not law):
        return pd.DataFrame({"variant": baseline, "params": [], "loss": []})
    if curve.runs:
        params = np.geomspace(curve.runs.size.min(), curve.runs.size.max(), 30)
    else:  # a law is a straight line on log axes, drawn a little beyond the models
        counts = models.filter(list(COUNTS.values())).to_numpy()
        params = np.array([counts.min() / 1.5, counts.max() * 1.4])
    return pd.DataFrame({"variant": baseline, "params": params, "loss": curve.loss(params)})


def _designs(models: pd.DataFrame, baseline: str, law: Law | None) -> list[Ladder | Grid]:
    require_columns(models, _NEEDED)
    return [design_of(models, variant, baseline, law) for variant in variants_of(models, baseline)]


def _frame(comparisons: list[Comparison], level: float | None) -> pd.DataFrame:
    names = [say(comparison.quantity.name, {}) for comparison in comparisons if comparison.estimate]
    return comparisons_frame(comparisons, level).assign(quantity=names)
