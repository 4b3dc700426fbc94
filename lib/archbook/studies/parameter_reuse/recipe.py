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
from archbook.runs.status import above_the_trend, on_log_axes
from archbook.stats.equal_loss import Curve
from archbook.stats.regression import centred_line
from archbook.stats.scaling import Arm, Gaps, against_law, shared_curve
from archbook.studies.parameter_reuse.plain_size import effective_params
from archbook.studies.parameter_reuse.worth import KINDS, by_size, worth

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
_BUDGET_TOLERANCE, _SAME_TOKENS = np.log(1.25), 1.02
_NEAR, _MOST_SAID = 1.1, 3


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
    finals, models, sizes, each, remarks, trained = {}, {}, [], [], [], []
    middles: dict[str, float] = {}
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
            ours[f"gap_{axis}"] = np.where(_is_spanned(dataset, *arms), fit.gaps, np.nan) if fit else np.nan
            obstacle = _obstacle(dataset, *arms) or (mixed and Said("obstacle.mixed_budgets"))
            gap = loss_gap(gap_quantity(f"gap_{axis}", axis=axis), variant, None, basis, fit, obstacle)
            by_axis[axis].append(replace(gap, caveats=caveats))
        stored, arm = by_axis["stored"][-1], _arm(ours, "stored")
        sizes.append(effective_params(dataset, stored, arm, _arm(plain, "stored")))
        curve = _curve(dataset, plain)
        matches = curve.sizes_matching(arm) if curve and arm else [None] * len(ours)
        own = [one for kind in [*KINDS][: len(axes)] for one in worth(stored, ours, matches, kind)]
        each += own
        remarks.append(by_size(own))
        middles |= {variant: arm.middle} if arm and sizes[-1].estimate else {}
        models[variant] = ours.assign(plain_params=[size.value if size else np.nan for size in matches])
        if "unrolled" in axes and not (mixed or dataset.spec.law):
            trained += _at_equal_flops(by_axis["unrolled"][-1], ours, plain)
    if all(frame.empty for frame in finals.values()):
        raise Refusal("no_loss", runs=[run for run in runs.runs if run.failure])

    plain = _models(finals[baseline])
    every = pd.concat([*models.values(), plain], ignore_index=True)
    per_token = Said("remark.per_token", is_equal=_read_alike(every) and not dataset.spec.law)
    return ParameterReuse(
        dataset=dataset,
        measurements=[gap for found in by_axis.values() for gap in found] + trained + sizes + each,
        notes=notes,
        overview=_overview(every[every["variant"] != baseline], axes),
        remarks=[*trained, per_token if "unrolled" in axes and not trained else None],
        asides=[
            Said("remark.middles", sizes=middles) if middles else None,
            *(remarks if len(variants) <= _MOST_SAID else ()),
        ],
        default_claims=[_CLAIMS[axis] for axis in axes],
        baseline=baseline,
        variants=variants,
        runs=pd.concat(finals.values(), ignore_index=True).dropna(axis=1, how="all"),
        models=every.drop(columns=["tokens", *["params_unrolled"] * ("unrolled" not in axes)]),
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
    return logs[["loss", "tokens"]].mean().assign(loss=lambda models: np.exp(models["loss"]))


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


def _is_spanned(dataset: Dataset, variant: Arm | None, baseline: Arm | None) -> np.ndarray | bool:
    """Elsewhere, a model's own gap would be from a baseline that nobody ran."""
    if dataset.spec.law or not (variant and baseline):
        return True
    return (baseline.size.min() / _NEAR <= variant.size) & (variant.size <= baseline.size.max() * _NEAR)


def _obstacle(dataset: Dataset, variant: Arm | None, baseline: Arm | None) -> Said | None:
    if variant and dataset.spec.law:
        return design_obstacle(variant, None)
    return design_obstacle(variant, baseline) if variant and baseline else NO_RUNS


def _at_equal_flops(per_token: Comparison, ours: pd.DataFrame, plain: pd.DataFrame) -> list[Comparison]:
    """Where models read different numbers of tokens, equal compute per token is not equal compute."""
    both = pd.concat([ours, plain])
    if ours.empty or plain.empty or not (both["tokens"] > 0).all() or _read_alike(both):
        return []
    one, other = (
        Arm((m["params_unrolled"] * m["tokens"]).to_numpy(), m["loss"].to_numpy()) for m in (ours, plain)
    )
    fit = curve.compare() if (curve := shared_curve(one, other)) else None
    found = per_token.variant or "", None, per_token.basis, fit, design_obstacle(one, other)
    return [loss_gap(gap_quantity("gap_compute"), *found)]


def _read_alike(models: pd.DataFrame) -> bool:
    tokens = models["tokens"]
    return bool((tokens > 0).all() and tokens.max() < _SAME_TOKENS * tokens.min())


def _curve(dataset: Dataset, plain: pd.DataFrame) -> Curve | None:
    if law := dataset.spec.law:
        return Curve.of_a_law(law.scale, law.exponent)
    return Curve.through(arm) if (arm := _arm(plain, "stored")) else None


def _baseline_curve(dataset: Dataset, models: pd.DataFrame, plain: pd.DataFrame) -> pd.DataFrame:
    """To draw: the law, or a quadratic in logs through the baseline's own models."""
    if not (curve := _curve(dataset, plain if dataset.spec.law else plain[~far_off(plain)])):
        return pd.DataFrame({"params": [], "loss": []})
    counts = models[list(AXES.values())].to_numpy()
    params = np.geomspace(counts.min() / 1.5, counts.max() * 1.4, 2)
    if curve.runs:
        params = np.geomspace(curve.runs.size.min(), curve.runs.size.max(), 30)
    return pd.DataFrame({"params": params, "loss": curve.loss(params)})


def far_off(runs: pd.DataFrame) -> pd.Series:
    """Which of these would set a figure's axis by themselves, as diverged runs do."""
    far = pd.Series(False, runs.index)
    for _, own in runs.groupby("variant"):
        far[own.index] = above_the_trend(own["params"].to_numpy(), own["loss"].to_numpy())
    return far


def _overview(models: pd.DataFrame, axes: Sequence[str]) -> Said | None:
    gaps = [own for axis in axes if len(own := models[f"gap_{axis}"].dropna())]
    if models["gap_stored"].count() < 2:
        return None
    lower, counts = [int((own < 0).sum()) for own in gaps], [*map(len, gaps)]
    is_unanimous = all(count in (0, total) for count, total in zip(lower, counts, strict=True))
    code = "remark.reuse_all" if is_unanimous else "remark.reuse_some"
    return Said(code, total=len(models), counts=counts, lower=lower)
