"""From finished models to frames: each arm's law and what follows from it, gaps, and a sweep's profiles."""

import math
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from archbook.common.choices import Decisions
from archbook.data.model import without_failed
from archbook.findings import words
from archbook.stats.estimate import LEVEL, Estimate, numbers_of, verdict
from archbook.stats.surface import Surface
from archbook.stats.surface_contrast import matched_gaps
from archbook.stats.surface_grid import size_ranks
from archbook.studies.scaling_law.arms import Arm
from archbook.studies.scaling_law.contrast_findings import compare_arms, pairs_of
from archbook.studies.scaling_law.law_findings import COEFFICIENTS, coefficients, law_obstacle
from archbook.studies.scaling_law.models import LOSS, arms_of, profiles_of
from archbook.studies.scaling_law.sweep_findings import Sweep
from archbook.studies.shared import comparisons_frame

_MOST_LINES, _MOST_VALLEYS = 8, 4
_VALLEY = 12
"""An IsoFLOP curve runs from the best size over this, to the best size times this."""
_SLIDER_ENDS = {"params": 7e10, "tokens": 1.5e13, "compute": 1e25}
"""The sliders reach at least this far, and ten times beyond the runs."""
_ALL_SIZES = "All sizes"
_WITHOUT_A_CLAIM = {"supported": "Lower loss", "contradicted": "Higher loss", "undecided": "Not clear"}
_WITH_A_CLAIM = {"supported": "The claim holds", "contradicted": "It does not", "undecided": "Not clear"}
_TYPES = dict.fromkeys(["slice", "budget"], object) | dict.fromkeys(
    ["extrapolated", "outlier", "at_edge"], bool
)


def fit_laws(models: pd.DataFrame, level: float | None = LEVEL) -> pd.DataFrame:
    """For each arm, L = E + A / N^α + B / D^β. What its runs do not pin down is blank.

    Args:
        models: A row for each model, with `params`, `tokens` and `loss`. One with a `failure` does not count.
        level: The intervals' level, or None for no interval.

    Returns:
        A column for each coefficient, named as its finding is, with `X_low` and `X_high`; the count of
        `runs`; and their `scatter` about the law, in per cent.

    Example:
        >>> laws = scaling_law.fit_laws(grid)
        >>> bool((laws["params_exponent_low"] < laws["params_exponent"]).all())
        True
    """
    rows = []
    for arm in arms_of(models):
        scatter = 100 * arm.law.noise if arm.law else math.nan
        rows.append((arm.variant, len(arm.grid), scatter, *_cells(coefficients(arm).values(), level)))
    return _frame(rows, "runs", "scatter", *_columns(*COEFFICIENTS))


def law_curves(models: pd.DataFrame) -> pd.DataFrame:
    """Points along each law: a line for each of up to eight sizes, or one along the runs if they form a line.

    Args:
        models: As from `report.frame("models")`.

    Example:
        >>> chart = ab.plot.curves(scaling_law.law_curves(grid), "tokens", "loss", color="sizes", log="xy")
    """
    rows: list[tuple] = []
    for arm in arms_of(models):
        grid, law = arm.grid, arm.law
        if not law:
            continue
        if not law.has_two_terms:
            line = grid.merged.take(np.argsort(grid.merged.flops))
            rows += _rows(
                arm.variant, 0, _ALL_SIZES, line.params, line.tokens, law.loss(line.params, line.tokens)
            )
            continue
        for rank in np.unique(np.linspace(0, grid.sizes.max(), _MOST_LINES).round()):
            runs = grid.take(grid.sizes == rank)
            size = np.median(runs.params)
            band = models["sizes"].iloc[np.abs(models["params"] - size).argmin()]
            tokens = np.geomspace(runs.tokens.min() / 1.3, runs.tokens.max() * 1.3, 12)
            rows += _rows(arm.variant, size, band, size, tokens, law.loss(size, tokens))
    curves = _frame(rows, "size", "sizes", "params", "tokens", "loss")
    return curves.astype({"sizes": pd.CategoricalDtype([*models["sizes"].cat.categories, _ALL_SIZES])})


def best_runs(models: pd.DataFrame, budgets: Iterable[float], level: float | None = LEVEL) -> pd.DataFrame:
    """For each budget and law: the best `params` and `tokens`, their `loss`, and if that is `extrapolated`.

    Args:
        models: As for `fit_laws`. An arm whose law cannot be read away from its runs has no rows.
        budgets: In FLOPs. They become `compute`.
        level: The level of the intervals, `X_low` to `X_high`, or None for none.

    Example:
        >>> scaling_law.best_runs(grid, [1e24])["extrapolated"].tolist()
        [True, True, True]
    """
    rows = []
    for flops, (arm, law) in product(budgets, _usable_laws(models)):
        params, tokens = law.best_run(flops)
        loss = law.prediction(params.value, tokens.value)
        extrapolated = not arm.grid.covers(params.value, tokens.value)
        rows.append((arm.variant, float(flops), extrapolated, *_cells([params, tokens, loss], level)))
    return _frame(rows, "compute", "extrapolated", *_columns("params", "tokens", "loss"))


def isoflop_curves(models: pd.DataFrame) -> pd.DataFrame:
    """Each law's `loss` against `params` at a few round budgets, and whether each point is `extrapolated`.

    Args:
        models: As from `report.frame("models")`.

    Example:
        >>> scaling_law.isoflop_curves(grid)["slice"].unique().tolist()
        ['1e17', '1e19', '1e21']
    """
    spent = models.loc[~models["far"], "compute"]
    rows: list[tuple] = []
    for (arm, law), flops in product(_usable_laws(models), _round_budgets(spent.min(), spent.max())):
        params = law.best_params(flops)[0] * np.geomspace(1 / _VALLEY, _VALLEY, 41)
        tokens = flops / arm.grid.cost / params
        losses, extrapolated = law.loss(params, tokens), ~arm.grid.covers(params, tokens)
        rows += _rows(arm.variant, words.short(flops), flops, params, tokens, losses, extrapolated)
    return _frame(rows, "slice", "compute", "params", "tokens", "loss", "extrapolated")


def predict_loss(
    models: pd.DataFrame, params: Sequence[float], tokens: Sequence[float], level: float | None = LEVEL
) -> pd.DataFrame:
    """The `loss` to expect of one new run, with its prediction interval, and whether it is `extrapolated`.

    Args:
        models: As for `fit_laws`. An arm whose law cannot be read away from its runs has no rows.
        params, tokens: There is a row for each arm, size and number of tokens.
        level: The level of the interval, `loss_low` to `loss_high`, or None for none.

    Example:
        >>> scaling_law.predict_loss(grid, [1e8], [5e9])["extrapolated"].tolist()
        [False, False, False]
    """
    rows = []
    for (arm, law), size, budget in product(_usable_laws(models), params, tokens):
        extrapolated = not arm.grid.covers(size, budget)
        rows.append((arm.variant, size, budget, extrapolated, *_cells([law.prediction(size, budget)], level)))
    return _frame(rows, "params", "tokens", "extrapolated", *_columns("loss"))


def slider_stops(models: pd.DataFrame, column: str, asked: Sequence[float] = ()) -> list[float]:
    """Round values from the least of the runs to far beyond them. The first is the one to open at.

    Args:
        models: As from `report.frame("models")`.
        column: "params", "tokens" or "compute".
        asked: Values to put first. With none, it is the one nearest the middle of the runs.

    Example:
        >>> scaling_law.slider_stops(grid, "params", [6.5e9])[0]
        6500000000.0
    """
    values = models.loc[models["failure"].isna(), column]
    least, most = values.min(), max(_SLIDER_ENDS[column], 10 * values.max())
    powers = range(int(np.log10(least)) - 1, int(np.log10(most)) + 1)
    round_values = [float(f"{multiple}e{power}") for power, multiple in product(powers, (1, 2, 3, 5, 7))]
    round_values = [value for value in round_values if least / 2 <= value <= most]
    round_values.sort(key=lambda value: abs(np.log(value / values.median())))
    stops: list[float] = []
    for stop in (*asked, *round_values):
        if not np.isclose(stops, stop, rtol=0.02).any():  # a slider could not tell them apart
            stops.append(float(stop))
    return stops


def backtest(models: pd.DataFrame, level: float | None = LEVEL) -> pd.DataFrame:
    """The largest runs, as `predicted` by a law that was fitted without them, and its `error` in per cent.

    Args:
        models: As for `fit_laws`.
        level: The level of the prediction interval, `predicted_low` to `predicted_high`, or None for none.

    Example:
        >>> bool(scaling_law.backtest(grid)["error"].abs().max() < 10)
        True
    """
    rows: list[tuple] = []
    for arm in arms_of(models):
        if test := arm.backtest:
            predicted = np.reshape(_cells(test.predictions, level), (-1, 3)).T
            rows += _rows(
                arm.variant, test.held.params, test.held.tokens, test.held.loss, test.errors, *predicted
            )
    held_out = _frame(rows, "params", "tokens", "loss", "error", *_columns("predicted"))
    return held_out.sort_values(["params", "tokens"], kind="stable")


def residuals(models: pd.DataFrame) -> pd.DataFrame:
    """How far each run lies above its law, in per cent, and how the exponents change when it is left out.

    Args:
        models: As for `fit_laws`.

    Returns:
        `residual`, `outlier`, `alpha_shift` and `beta_shift`. `matters` marks outliers, and the three runs of
        each arm that move the exponents most.

    Example:
        >>> len(scaling_law.residuals(grid)) == len(grid)
        True
    """
    rows: list[tuple] = []
    for arm in arms_of(models):
        grid, law = arm.grid, arm.law
        if law:
            shifts = np.full(2, math.nan) if law_obstacle(arm) else law.shifts.T
            rows += _rows(
                arm.variant, grid.params, grid.tokens, grid.loss, arm.residuals, law.outliers, *shifts
            )
    runs = _frame(rows, "params", "tokens", "loss", "residual", "outlier", "alpha_shift", "beta_shift")
    influence = (runs["alpha_shift"] ** 2 + runs["beta_shift"] ** 2).groupby(runs["variant"], dropna=False)
    matters = (influence.rank(method="first", ascending=False) <= 3) | runs["outlier"]
    return runs.assign(ratio=runs["tokens"] / runs["params"], matters=matters)


def pair_settings(models: pd.DataFrame, baseline: str | None) -> pd.DataFrame:
    """The measured `gap`, in per cent, at each size and number of tokens that a variant and the baseline ran.

    Args:
        models: As from `report.frame("models")`. Seeds are averaged, and runs that are `far` are left out.
        baseline: The name of the arm that the others are compared with.

    Example:
        >>> settings = scaling_law.pair_settings(grid, "c4_original")
        >>> settings.groupby("variant")["gap"].mean().round(1).to_dict()
        {'rpj': 3.2, 'rw_original': 2.2}
    """
    rows: list[tuple] = []
    for pair in pairs_of(arms_of(models), baseline):
        settings, gaps = matched_gaps(*(arm.grid.take(~arm.far) for arm in pair.arms))
        rows += _rows(pair.arm.variant, settings.params, settings.tokens, gaps, settings.ratios)
    return _frame(rows, "params", "tokens", "gap", "ratio")


def estimate_gaps(models: pd.DataFrame, baseline: str | None, level: float | None = LEVEL) -> pd.DataFrame:
    """For each variant: its gap at equal size and tokens, and what that is worth in compute and in size.

    Args:
        models: As for `fit_laws`.
        baseline: The name of the arm that the others are compared with.
        level: The intervals' level, or None for no interval.

    Returns:
        `estimate`, `low`, `high` and `n`, for the `kind`s gap, compute_multiplier, effective_params and
        corner_gap.

    Example:
        >>> scaling_law.estimate_gaps(grid, "c4_original").query("kind == 'gap'")["variant"].tolist()
        ['rpj', 'rw_original']
    """
    comparisons = []
    for pair in pairs_of(arms_of(models), baseline):
        comparisons += compare_arms(LOSS, pair, Decisions())
    return comparisons_frame(comparisons, level)


def gaps_of_laws(
    models: pd.DataFrame, baseline: str | None, by: str, level: float | None = LEVEL
) -> pd.DataFrame:
    """The mean `gap` between the two fitted laws over the shared settings, beside the `measured` one.

    Args:
        models: As for `fit_laws`.
        baseline: The name of the arm that the others are compared with.
        by: "params" for a row a size, or "ratio" for each number of tokens a parameter.
        level: The level of the interval, `gap_low` to `gap_high`, or None for none.

    Example:
        >>> len(scaling_law.gaps_of_laws(grid, "c4_original", "params"))
        12
    """
    settings, rows = pair_settings(models, baseline), []
    for pair in pairs_of(arms_of(models), baseline):
        contrast = pair.usable_contrast
        if not contrast:
            continue
        x = pair.common.params if by == "params" else pair.common.ratios
        measured = settings[settings["variant"] == pair.arm.variant]
        draws, groups = contrast.gaps(), size_ranks(x)
        for group in range(groups.max() + 1):
            values = x[groups == group]
            gap = contrast.estimate(draws[:, groups == group].mean(1))
            is_here = measured[by].between(0.99 * values.min(), 1.01 * values.max())
            rows.append(
                (pair.arm.variant, np.median(values), measured["gap"][is_here].mean(), *_cells([gap], level))
            )
    return _frame(rows, by, "measured", *_columns("gap"))


def map_gaps(models: pd.DataFrame, findings: pd.DataFrame) -> pd.DataFrame:
    """The laws' `gap` at each shared setting, and its `outcome`, taken alone: a guide, and no verdict.

    Args:
        models: As for `fit_laws`.
        findings: As from `report.findings_frame()`, for the baseline, the level and the claim about the gap.
            Unless every variant has one, the outcome is whether the loss differs.

    Example:
        >>> corpora = ab.compare("scaling-law", "data/scaling-law/gadre-corpora")
        >>> scaling_law.map_gaps(grid, corpora.findings_frame())["outcome"].mode().tolist()
        ['The claim holds']
    """
    gaps = findings[findings["kind"] == "gap"].sort_values("role", key=lambda role: role != "primary")
    gaps = gaps.drop_duplicates("variant").set_index("variant")
    outcomes = _WITH_A_CLAIM
    if gaps["region_low"].isna().any():
        gaps, outcomes = gaps.assign(region_low=-math.inf, region_high=0), _WITHOUT_A_CLAIM
    rows = []
    for pair in pairs_of(arms_of(models), next(iter(gaps["baseline"]), None)):
        contrast = pair.usable_contrast
        if not contrast:
            continue
        finding = gaps.to_dict("index")[pair.arm.variant]
        for params, tokens, draws in zip(
            pair.common.params, pair.common.tokens, contrast.gaps().T, strict=True
        ):
            gap, low, high = _cells([contrast.estimate(draws)], finding["level"])
            outcome = outcomes[verdict((low, high), (finding["region_low"], finding["region_high"]))]
            rows.append((pair.arm.variant, params, tokens, gap, low, high, outcome))
    settings = _frame(rows, "params", "tokens", "gap", "low", "high", "outcome")
    return settings.astype({"outcome": pd.CategoricalDtype(list(outcomes.values()))})


def fit_profiles(models: pd.DataFrame) -> pd.DataFrame:
    """The bottom of each arm's parabola at each `budget` of an IsoFLOP sweep. It is empty for a grid.

    Args:
        models: As from `report.frame("models")`.

    Returns:
        `params` and `loss` there, and whether that is `at_edge` of the sizes; `compute`; `attention`, its
        share of that in per cent; `other_compute`, the rest; and how many `runs` finished and `failed`.

    Example:
        >>> scaling_law.fit_profiles(sweep).query("budget == '6e+18'")["attention"].round(-1).tolist()
        [60.0, 0.0]
    """
    rows = []
    for profile in profiles_of(models):
        finished = len(without_failed(profile.runs))
        bottom = profile.best_size, profile.least, profile.is_at_an_edge
        costs = profile.flops, 100 * profile.attention, profile.other_flops
        rows.append(
            (profile.variant_or_none, profile.budget, *bottom, *costs, finished, len(profile.runs) - finished)
        )
    return _frame(
        rows, "budget", "params", "loss", "at_edge", "compute", "attention", "other_compute", "runs", "failed"
    )


def profile_curves(models: pd.DataFrame) -> pd.DataFrame:
    """Points along each parabola of `fit_profiles`, over the sizes that it was fitted to.

    Args:
        models: As from `report.frame("models")`.

    Example:
        >>> lines = ab.plot.curves(scaling_law.profile_curves(sweep), "params", "loss", log="xy")
        >>> panels = ab.plot.facets(lines, "budget")
    """
    rows: list[tuple] = []
    for profile in profiles_of(models):
        if profile.fit:
            fitted = profile.size[profile.near]
            sizes = np.geomspace(fitted[0], fitted[-1], 30)
            rows += _rows(profile.variant_or_none, profile.budget, sizes, profile.curve(sizes))
    return _frame(rows, "budget", "params", "loss")


def compare_profiles(models: pd.DataFrame, baseline: str | None, level: float | None = LEVEL) -> pd.DataFrame:
    """At each budget, which is the `slice`: each arm's lowest loss, and the gaps between those.

    Args:
        models: As from `report.frame("models")`.
        baseline: The name of the arm that the others are compared with, if any.
        level: The intervals' level, or None for no interval.

    Returns:
        `estimate`, `low`, `high` and `n`, for the `kind`s isoflop_loss, isoflop_gap and gap_trend. With
        `attention_flops`, also for gap_without_attention, attention_part and attention_share.

    Example:
        >>> gaps = scaling_law.compare_profiles(sweep, "transformer").query("kind == 'isoflop_gap'")
        >>> gaps[["estimate", "low", "high"]].round(1).values.tolist()[0]
        [-6.1, -6.6, -5.5]
    """
    return comparisons_frame(Sweep(profiles_of(models), baseline, LOSS, Decisions()).comparisons(), level)


def _usable_laws(models: pd.DataFrame) -> list[tuple[Arm, Surface]]:
    """Each arm whose law can be read away from its runs, with that law."""
    return [(arm, arm.law) for arm in arms_of(models) if arm.law and not law_obstacle(arm)]


def _round_budgets(least: float, most: float) -> list[float]:
    """A few budgets, evenly spaced in logs. They are powers of ten if the range has room for three."""
    powers = np.arange(np.ceil(np.log10(least)), np.floor(np.log10(most)) + 1)
    if len(powers) >= 3:
        stride = math.ceil(len(powers) / _MOST_VALLEYS)
        return sorted((10 ** powers[::-stride]).tolist())
    return sorted({float(f"{flops:.1g}") for flops in np.geomspace(least, most, 7)[1::2]})


def _cells(estimates: Iterable[Estimate | None], level: float | None) -> list[float]:
    """Each estimate's value and the ends of its interval, to go under `_columns`."""
    return [number for estimate in estimates for number in numbers_of(estimate, level)[:3]]


def _columns(*names: str) -> list[str]:
    return [f"{name}{end}" for name in names for end in ("", "_low", "_high")]


def _frame(rows: list, *columns: str) -> pd.DataFrame:
    """The rows, under `variant` and these columns. With no rows it still has types, for a chart's axes."""
    frame = pd.DataFrame(rows, columns=["variant", *columns])
    return frame if rows else frame.astype({name: _TYPES.get(name, float) for name in columns})


def _rows(*columns: ArrayLike | None) -> np.broadcast:
    """A row for each entry of the arrays. Any other value is the same in all."""
    return np.broadcast(*(np.array(column, object) for column in columns))
