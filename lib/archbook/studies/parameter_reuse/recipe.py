"""Does running the same weights several times match a plain model, per stored and per unrolled parameter?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from archbook.analysis.audit import audited, check_trend, relative_grain
from archbook.analysis.loss_gaps import NO_RUNS, design_obstacle, gap_quantity, gap_sentence
from archbook.analysis.reading import Basis, Design, read
from archbook.analysis.result import Result, baseline_and_variants
from archbook.analysis.schema import LOSS, PARAMS, SEED, TOKENS, VARIANT
from archbook.analysis.scores import Scores
from archbook.errors import InputError
from archbook.findings import words
from archbook.findings.types import Measurement, Obstacle, limited_by
from archbook.notes import Notes, worded
from archbook.runs import MAIN, Claim, Column, Dataset, TableSchema
from archbook.runs.model import failure_notes
from archbook.runs.status import on_log_axes
from archbook.stats.estimate import Estimate, Floats
from archbook.stats.regression import centred_line
from archbook.stats.scaling import Arm, Comparison, against_law, shared_curve
from archbook.studies.parameter_reuse.plain_size import LAW_CAVEAT, effective_params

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
UNUSED = ("unit",)

AXES = {"stored": "params", "unrolled": "params_unrolled"}
_COUNTS = (*AXES.values(), "tokens")
_CLAIMS = {"stored": Claim(kind="gap_stored", below=0), "unrolled": Claim(kind="gap_unrolled", above=0)}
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
    """Each variant is judged against the baseline alone, so no other can move its gap."""
    baseline, variants = baseline_and_variants(dataset)
    notes: Notes = []
    runs = dataset.runs[MAIN]
    runs = replace(runs, runs=[on_log_axes(run, "params", notes) for run in runs.runs])
    axes = ["stored", "unrolled"] if "params_unrolled" in dataset.table else ["stored"]
    if axes == ["stored"]:
        notes.append("There is no params_unrolled or reuse column, so only stored parameters are compared.")
    if runs.axis == "tokens" and any(len(run.x) > 1 for run in runs.runs):
        notes.append("Where a run has rows at several token counts, they were read as one curve.")

    design = Design(partial(_stored_gap, dataset), "%")
    by_axis: dict[str, list[Measurement]] = {axis: [] for axis in axes}
    finals, models, sizes = {}, {}, []
    for variant in variants:
        basis = read(dataset, MAIN, runs.arm(variant), runs.arm(baseline), design)
        notes += failure_notes(basis.all_runs)
        finals[variant], theirs = (_finals(arm, baseline) for arm in basis.arms)
        finals.setdefault(baseline, theirs)
        ours, plain = _models(finals[variant]), _models(theirs)
        mixed = _mixed_budgets(pd.concat([finals[variant], theirs]), [AXES[axis] for axis in axes])
        notes += filter(None, [mixed])
        for axis in axes:
            arms = _arm(ours, axis), _arm(plain, axis)
            comparison = _compare(dataset, *arms)
            ours[f"gap_{axis}"] = comparison.gaps if comparison else np.nan
            obstacle = _obstacle(dataset, *arms) or (_MIXED if mixed else None)
            by_axis[axis].append(_measurement(dataset, axis, variant, comparison, obstacle, basis))
        size = effective_params(dataset, by_axis["stored"][-1], _arm(ours, "stored"), _arm(plain, "stored"))
        sizes.append(audited(dataset, basis, size, grain=0))
        models[variant] = ours.assign(plain_params=_plain_params(dataset, ours, plain))
    if all(frame.empty for frame in finals.values()):
        raise InputError(f"no run has a final loss. {' '.join(worded(notes))}")

    plain = _models(finals[baseline])
    every = pd.concat([*models.values(), plain], ignore_index=True)
    return ParameterReuse(
        dataset=dataset,
        measurements=[measurement for found in by_axis.values() for measurement in found] + sizes,
        notes=worded(notes),
        overview=_overview(every[every["variant"] != baseline], axes),
        default_claims=[_CLAIMS[axis] for axis in axes],
        baseline=baseline,
        variants=variants,
        runs=pd.concat(finals.values(), ignore_index=True).dropna(axis=1, how="all"),
        models=every if "unrolled" in axes else every.drop(columns="params_unrolled"),
        baseline_curve=_baseline_curve(dataset, every, plain),
        axes=axes,
    )


def _finals(arm: Scores, baseline: str) -> pd.DataFrame:
    """A row for each finished run."""
    rows = []
    for score in arm.scores:
        run, counts = score.run, {name: score.at(name) for name in _COUNTS if name in score.run.points}
        # A plain model runs each weight once, so its row may leave the count blank.
        if np.isnan(counts.get("params_unrolled", np.nan)) and (
            run.variant == baseline or "params_unrolled" not in counts
        ):
            counts["params_unrolled"] = counts["params"]
        if not 0 < counts["params_unrolled"] < np.inf:
            raise InputError(
                f"{run.variant} at {counts['params']:g} parameters has no usable params_unrolled or reuse. "
                "Give every run of a variant a count above zero."
            )
        rows.append({"variant": run.variant, "seed": run.seed, **counts, "loss": score.value})
    frame = pd.DataFrame(rows, columns=["variant", "seed", *_COUNTS, "loss"])
    return frame.astype(dict.fromkeys([*_COUNTS, "loss"], float))


def _models(finals: pd.DataFrame) -> pd.DataFrame:
    """Seeds are averaged in logs."""
    logs = finals.assign(loss=np.log(finals["loss"])).groupby(["variant", *AXES.values()], as_index=False)
    return logs[["loss"]].mean().assign(loss=lambda models: np.exp(models["loss"]))


def _arm(models: pd.DataFrame, axis: str) -> Arm | None:
    return Arm(models[AXES[axis]].to_numpy(), models["loss"].to_numpy()) if len(models) else None


def _mixed_budgets(runs: pd.DataFrame, sizes: list[str]) -> str | None:
    """Budgets agree if tokens follow one power of size, on either axis: constant, say, or in proportion."""
    if (runs := runs[runs["tokens"] > 0]).empty:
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


def _compare(dataset: Dataset, variant: Arm | None, baseline: Arm | None) -> Comparison | None:
    if variant and (law := dataset.spec.law):
        return against_law(variant, (law.scale / variant.size) ** law.exponent)
    curve = shared_curve(variant, baseline) if variant and baseline else None
    return curve.compare() if curve else None


def _stored_gap(dataset: Dataset, *arms: Scores) -> Estimate | None:
    ours, theirs = (_arm(_models(_finals(arm, dataset.spec.baseline or "")), "stored") for arm in arms)
    comparison = _compare(dataset, ours, theirs)
    return comparison.gap if comparison else None


def _obstacle(dataset: Dataset, variant: Arm | None, baseline: Arm | None) -> Obstacle | None:
    if variant and dataset.spec.law:
        return design_obstacle(variant, None)
    return design_obstacle(variant, baseline) if variant and baseline else NO_RUNS


def _measurement(
    dataset: Dataset,
    axis: str,
    variant: str,
    found: Comparison | None,
    obstacle: Obstacle | None,
    basis: Basis,
) -> Measurement:
    opening = f"Per {axis} parameter"
    gap = limited_by(obstacle, found.gap) if found else None
    quantity = gap_quantity(f"gap_{axis}", f"loss gap per {axis} parameter", opening)
    summary, caveat = gap_sentence(dataset, variant, gap, opening), LAW_CAVEAT if dataset.spec.law else None
    measurement = Measurement(quantity, variant, None, gap, summary, obstacle, caveat)
    trend = check_trend(gap, found.trend, found.reach, quantity.name) if found else None
    return audited(dataset, basis, measurement, trend, grain=relative_grain(basis))


def _plain_params(dataset: Dataset, models: pd.DataFrame, plain: pd.DataFrame) -> Floats:
    """The size at which the baseline reaches each model's loss."""
    losses, ours, theirs = models["loss"].to_numpy(), _arm(models, "stored"), _arm(plain, "stored")
    if law := dataset.spec.law:
        return law.scale * losses ** (-1 / law.exponent)
    curve = shared_curve(ours, theirs) if ours and theirs else None
    return curve.baseline_size(losses) if curve else np.full(len(losses), np.nan)


def _baseline_curve(dataset: Dataset, models: pd.DataFrame, plain: pd.DataFrame) -> pd.DataFrame:
    """To draw: the law, or a quadratic in logs through the baseline's own models."""
    if law := dataset.spec.law:
        counts = models[list(AXES.values())].to_numpy()
        params = np.geomspace(counts.min() / 1.5, counts.max() * 1.4, 2)
        return pd.DataFrame({"params": params, "loss": (law.scale / params) ** law.exponent})
    if (sizes := plain["params"].nunique()) < 2:
        return pd.DataFrame({"params": [], "loss": []})
    curve = np.polynomial.Polynomial.fit(np.log(plain["params"]), np.log(plain["loss"]), min(2, sizes - 1))
    params = np.geomspace(plain["params"].min(), plain["params"].max(), 30)
    return pd.DataFrame({"params": params, "loss": np.exp(curve(np.log(params)))})


def _overview(models: pd.DataFrame, axes: Sequence[str]) -> str | None:
    models = models.dropna(subset=[f"gap_{axis}" for axis in axes])
    if (total := len(models)) < 2:
        return None
    below = {axis: int((models[f"gap_{axis}"] < 0).sum()) for axis in axes}
    rivals = {"stored": "stores as many parameters", "unrolled": "does as much computing"}
    if all(n in (0, total) for n in below.values()):
        stored, *unrolled = ("lower" if n else "higher" for n in below.values())
        rest = "".join(f", and a {side} loss than one that {rivals['unrolled']}" for side in unrolled)
        return f"All {total} reuse models have a {stored} loss than a baseline that {rivals['stored']}{rest}."
    stored, *unrolled = (str(n or "none") for n in below.values())
    rest = "".join(f", and {n} a lower loss than one that {rivals['unrolled']}" for n in unrolled)
    return (
        f"Of {total} reuse models, {stored} have a lower loss than a baseline that {rivals['stored']}{rest}."
    )
