"""Does running the same weights several times match a plain model, per stored and per unrolled parameter?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from archbook.analysis.columns import LOSS, PARAMS, SEED, TOKENS, VARIANT
from archbook.analysis.loss_gaps import NO_RUNS, design_obstacle, gap_quantity, gap_sentence
from archbook.analysis.result import Result, baseline_and_variants
from archbook.analysis.runs import (
    STOPPED_EARLY,
    Ledger,
    Run,
    check_loss,
    failure_caveat,
    group_by,
    split_runs,
    stragglers,
)
from archbook.errors import InputError
from archbook.findings import words
from archbook.findings.types import Measurement, Obstacle, unless
from archbook.runs import MAIN, Claim, Column, Dataset, TableSchema
from archbook.stats.estimate import Floats
from archbook.stats.regression import centred_line
from archbook.stats.scaling import Arm, Comparison, SharedCurve, against_law, shared_curve

TABLES = {
    MAIN: TableSchema(
        (
            VARIANT,
            replace(PARAMS, required=True),
            LOSS,
            Column(
                "params_unrolled", "number", aliases=("params_including_reuse",), formulas=("params * reuse",)
            ),
            Column("reuse", "number"),
            SEED,
            TOKENS,
        ),
        value="loss",
        curve=("variant", "params", "seed"),
        progress="tokens",
    )
}
MARGIN_KINDS = ("gap_stored", "gap_unrolled")

AXES = {"stored": "params", "unrolled": "params_unrolled"}
_CLAIMS = {"stored": Claim(kind="gap_stored", below=0), "unrolled": Claim(kind="gap_unrolled", above=0)}
_LAW_CAVEAT = "The baseline is a published law, whose own error is unknown and is not in the interval."
_MIXED = Obstacle(
    "the runs mix token budgets, so a gap may come from longer training alone.",
    "Keep one budget, such as a fixed number of tokens or of tokens a parameter, with --where.",
)
_BUDGET_TOLERANCE = np.log(1.25)


@dataclass(frozen=True, kw_only=True)
class ParameterReuse(Result):
    baseline: str
    variants: Sequence[str]
    runs: pd.DataFrame
    """A row for each finished run: variant, seed, params, params_unrolled, loss."""
    models: pd.DataFrame
    """A row for each variant and size, with its gap on each axis and `plain_params`, of equal loss."""
    baseline_curve: pd.DataFrame
    """params and loss."""
    axes: Sequence[str]


def analyse(dataset: Dataset) -> ParameterReuse:
    baseline, variants = baseline_and_variants(dataset)
    ledger = Ledger()
    all_runs, runs = _finished_runs(dataset, baseline, ledger)
    axes = ["stored", "unrolled"] if "params_unrolled" in runs else ["stored"]
    sizes = [AXES[axis] for axis in axes]
    models = runs.groupby(["variant", *sizes], as_index=False).agg(
        loss=("loss", lambda losses: np.exp(np.log(losses).mean()))
    )
    notes = ledger.notes()
    if axes == ["stored"]:
        notes.append("There is no params_unrolled or reuse column, so only stored parameters are compared.")
    if mixed := _mixed_budgets(runs, sizes):
        notes.append(mixed)

    measurements, curves = [], {}
    for axis in axes:
        arms = {
            str(name): Arm(rows[AXES[axis]].to_numpy(), rows["loss"].to_numpy())
            for name, rows in models.groupby("variant")
        }
        comparisons, curves[axis] = _compare(dataset, arms, baseline)
        models[f"gap_{axis}"] = np.nan
        for variant in variants:
            comparison = comparisons.get(variant)
            obstacle = _obstacle(dataset, arms.get(variant), arms.get(baseline)) or (
                _MIXED if mixed else None
            )
            if comparison:
                models.loc[models["variant"] == variant, f"gap_{axis}"] = comparison.gaps
            behind = [run for run in all_runs if run.variant in (variant, baseline)]
            measurements.append(_measurement(dataset, axis, variant, comparison, obstacle, behind))

    models["plain_params"], baseline_curve = _plain_models(dataset, models, sizes, curves["stored"])
    return ParameterReuse(
        dataset=dataset,
        measurements=measurements,
        notes=notes,
        overview=_overview(models[models["variant"] != baseline], axes),
        default_claims=[_CLAIMS[axis] for axis in axes],
        baseline=baseline,
        variants=variants,
        runs=runs,
        models=models,
        baseline_curve=baseline_curve,
        axes=axes,
    )


def _finished_runs(dataset: Dataset, baseline: str, ledger: Ledger) -> tuple[list[Run], pd.DataFrame]:
    table = dataset.table
    checked = [
        check_loss(run, ledger, "params") for run in split_runs(table, "params", "loss", {"size": "params"})
    ]
    if "tokens" in table:
        tokens = table["tokens"].to_numpy()
        for seeds in group_by(checked, lambda run: (run.variant, run.size)).values():
            for run in stragglers(seeds, lambda run: tokens[run.row]):
                if not run.failure:
                    checked[checked.index(run)] = ledger.fail(run, "unfinished", STOPPED_EARLY)
        for run in checked:
            if len(run.y) > 1 and not run.failure:
                remark = "Warning: runs have rows at several token budgets, and only the largest was used"
                ledger.note(remark, run.name, None)
    runs = table.iloc[[run.row for run in checked if not run.failure]].astype({"variant": str})
    if runs.empty:
        raise InputError(f"no run has a final loss. {' '.join(ledger.notes())}")
    if "params_unrolled" in runs:
        # A plain model runs each weight once, so its row may leave the count blank.
        blank = runs["params_unrolled"].isna() & (runs["variant"] == baseline)
        runs = runs.assign(params_unrolled=runs["params_unrolled"].mask(blank, runs["params"]))
        for row in runs[~runs["params_unrolled"].between(0, np.inf, inclusive="neither")].itertuples():
            raise InputError(
                f"{row.variant} at {row.params:g} parameters has no usable params_unrolled or reuse. "
                "Give every run of a variant a count above zero."
            )
    return checked, runs


def _mixed_budgets(runs: pd.DataFrame, sizes: list[str]) -> str | None:
    """Budgets agree if tokens follow one power of size, on either axis: constant, say, or in proportion."""
    if "tokens" not in runs or (runs := runs[runs["tokens"] > 0]).empty:
        return None
    tokens = np.log(runs["tokens"].to_numpy())
    for size in sizes:
        x = np.log(runs[size].to_numpy())
        line = centred_line(x, tokens)
        expected = line.coefficients[0] + line.coefficients[1] * (x - x.mean()) if line else tokens.mean()
        if np.ptp(tokens - expected) < _BUDGET_TOLERANCE:
            return None
    ratios = runs["tokens"] / runs["params"]
    return (
        f"Warning: the runs mix token budgets, from {words.span((ratios.min(), ratios.max()))} tokens a "
        f"parameter, so no gap is given an interval. {_MIXED.next_step}"
    )


def _compare(
    dataset: Dataset, arms: dict[str, Arm], baseline: str
) -> tuple[dict[str, Comparison], SharedCurve | None]:
    variants = [name for name in arms if name != baseline]
    if law := dataset.spec.law:
        return {
            name: against_law(arms[name], (law.scale / arms[name].size) ** law.exponent) for name in variants
        }, None
    curve = shared_curve([arms[name] for name in (baseline, *variants)]) if baseline in arms else None
    return {name: curve.compare(index) for index, name in enumerate(variants, 1) if curve}, curve


def _obstacle(dataset: Dataset, variant: Arm | None, baseline: Arm | None) -> Obstacle | None:
    if variant and dataset.spec.law:
        return design_obstacle(dataset, variant, None)
    return design_obstacle(dataset, variant, baseline) if variant and baseline else NO_RUNS


def _measurement(
    dataset: Dataset,
    axis: str,
    variant: str,
    comparison: Comparison | None,
    obstacle: Obstacle | None,
    runs: list[Run],
) -> Measurement:
    opening = f"Per {axis} parameter"
    gap = unless(obstacle, comparison.gap) if comparison else None
    failed, caveat = failure_caveat(runs)
    caveats = " ".join(filter(None, (caveat, _LAW_CAVEAT if dataset.spec.law else None)))
    quantity = gap_quantity(f"gap_{axis}", f"loss gap per {axis} parameter", opening)
    summary = gap_sentence(dataset, variant, gap, opening)
    return Measurement(quantity, variant, None, gap, summary, obstacle, caveats or None, failed)


def _plain_models(
    dataset: Dataset, models: pd.DataFrame, sizes: list[str], curve: SharedCurve | None
) -> tuple[Floats, pd.DataFrame]:
    """The size at which the baseline reaches each model's loss, and the baseline's curve."""
    losses = models["loss"].to_numpy()
    if law := dataset.spec.law:
        counts = models[sizes].to_numpy()
        params = np.geomspace(counts.min() / 1.5, counts.max() * 1.4, 2)
        drawn = pd.DataFrame({"params": params, "loss": (law.scale / params) ** law.exponent})
        return law.scale * losses ** (-1 / law.exponent), drawn
    if curve is None:
        return np.full(len(losses), np.nan), pd.DataFrame({"params": [], "loss": []})
    params = np.geomspace(curve.arms[0].size.min(), curve.arms[0].size.max(), 30)
    return curve.baseline_size(losses), pd.DataFrame({"params": params, "loss": curve.baseline_loss(params)})


def _overview(models: pd.DataFrame, axes: Sequence[str]) -> str | None:
    models = models.dropna(subset=[f"gap_{axis}" for axis in axes])
    if (total := len(models)) < 2:
        return None
    below = {axis: int((models[f"gap_{axis}"] < 0).sum()) for axis in axes}
    if all(n in (0, total) for n in below.values()):
        stored, *unrolled = ("below" if n else "above" for n in below.values())
        rest = "".join(f" and {side} it per unrolled one" for side in unrolled)
        return f"All {total} reuse models lie {stored} the baseline per stored parameter{rest}."
    stored, *unrolled = (str(n or "none") for n in below.values())
    rest = "".join(f", and for {n} per unrolled one" for n in unrolled)
    return f"Loss is below the baseline for {stored} of the {total} reuse models per stored parameter{rest}."
