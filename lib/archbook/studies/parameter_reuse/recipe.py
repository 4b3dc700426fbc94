"""Does running the same weights several times match a plain model, per stored and per unrolled parameter?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from archbook.comparison.loss_gaps import NO_RUNS, design_obstacle, gap_quantity, loss_gap
from archbook.comparison.model import Comparison, Refusal, baseline_and_variants
from archbook.comparison.reading import read
from archbook.comparison.scores import Scores
from archbook.errors import InputError
from archbook.notes import Remark, Said
from archbook.result import Result
from archbook.runs import MAIN, Claim, Column, Dataset, TableSchema
from archbook.runs.common_columns import LOSS, PARAMS, SEED, TOKENS, VARIANT
from archbook.runs.status import on_log_axes
from archbook.stats.estimate import Floats
from archbook.stats.regression import centred_line
from archbook.stats.scaling import Arm, Gaps, against_law, shared_curve
from archbook.studies.parameter_reuse.plain_size import effective_params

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
    notes: list[Remark] = []
    runs = dataset.runs[MAIN]
    runs = replace(runs, runs=[on_log_axes(run, "params", notes) for run in runs.runs])
    axes = ["stored", "unrolled"] if "params_unrolled" in dataset.table else ["stored"]
    if axes == ["stored"]:
        notes.append(Said("note.stored_only"))
    if runs.axis == "tokens" and any(len(run.x) > 1 for run in runs.runs):
        notes.append(Said("note.one_curve"))

    caveats = [Said("caveat.law")] * bool(dataset.spec.law)
    by_axis: dict[str, list[Comparison]] = {axis: [] for axis in axes}
    finals, models, sizes = {}, {}, []
    for variant in variants:
        basis = read(dataset, runs.arm(variant), runs.arm(baseline))
        finals[variant], theirs = (_finals(arm, baseline) for arm in basis.arms)
        finals.setdefault(baseline, theirs)
        ours, plain = _models(finals[variant]), _models(theirs)
        mixed = _mixed_budgets(pd.concat([finals[variant], theirs]), [AXES[axis] for axis in axes])
        notes += filter(None, [mixed])
        for axis in axes:
            arms = _arm(ours, axis), _arm(plain, axis)
            fit = _compare(dataset, *arms)
            ours[f"gap_{axis}"] = fit.gaps if fit else np.nan
            obstacle = _obstacle(dataset, *arms) or (mixed and Said("obstacle.mixed_budgets"))
            gap = loss_gap(gap_quantity(f"gap_{axis}", axis=axis), variant, None, basis, fit, obstacle)
            by_axis[axis].append(replace(gap, caveats=caveats))
        sizes.append(
            effective_params(dataset, by_axis["stored"][-1], _arm(ours, "stored"), _arm(plain, "stored"))
        )
        models[variant] = ours.assign(plain_params=_plain_params(dataset, ours, plain))
    if all(frame.empty for frame in finals.values()):
        raise Refusal("no_loss", runs=[run for run in runs.runs if run.failure])

    plain = _models(finals[baseline])
    every = pd.concat([*models.values(), plain], ignore_index=True)
    return ParameterReuse(
        dataset=dataset,
        measurements=[gap for found in by_axis.values() for gap in found] + sizes,
        notes=notes,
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


def _mixed_budgets(runs: pd.DataFrame, sizes: list[str]) -> Said | None:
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
    return Said("note.mixed_budgets", ratios=(ratios.min(), ratios.max()))


def _compare(dataset: Dataset, variant: Arm | None, baseline: Arm | None) -> Gaps | None:
    if variant and (law := dataset.spec.law):
        return against_law(variant, (law.scale / variant.size) ** law.exponent)
    curve = shared_curve(variant, baseline) if variant and baseline else None
    return curve.compare() if curve else None


def _obstacle(dataset: Dataset, variant: Arm | None, baseline: Arm | None) -> Said | None:
    if variant and dataset.spec.law:
        return design_obstacle(variant, None)
    return design_obstacle(variant, baseline) if variant and baseline else NO_RUNS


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


def _overview(models: pd.DataFrame, axes: Sequence[str]) -> Said | None:
    models = models.dropna(subset=[f"gap_{axis}" for axis in axes])
    if len(models) < 2:
        return None
    lower = [int((models[f"gap_{axis}"] < 0).sum()) for axis in axes]
    is_unanimous = all(count in (0, len(models)) for count in lower)
    return Said("remark.reuse_all" if is_unanimous else "remark.reuse_some", count=len(models), lower=lower)
