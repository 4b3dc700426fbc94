"""Is this change better, on any metric? Compares seeds, a suite of tasks, a race or random searches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from archbook.common.notes import Message
from archbook.data import MAIN, Claim, Column, Dataset, TableSchema
from archbook.data.common_columns import SCORE, SEED, VARIANT
from archbook.data.spec import SEED_DESIGNS
from archbook.findings.result import Result
from archbook.judge import averages, suites, tuning
from archbook.judge.model import Comparison, Refusal
from archbook.judge.races import Race
from archbook.judge.ranking import rank_arms
from archbook.judge.searches import Search
from archbook.judge.seeds import Seeds
from archbook.judge.slices import clear_gaps, gaps_of
from archbook.judge.verdicts import primary_claim
from archbook.stats import quantiles
from archbook.studies.ablation.results import RaceResult, SearchResult, SeedsResult
from archbook.studies.ablation.suggestions import suggestions
from archbook.studies.along.recipe import allowing_an_axis
from archbook.studies.registry import Study, sections_in
from archbook.studies.shared import by_kind, sorted_by_kind

_COSTS = ("train_time", "train_time_ms", "train_time_s", "training_time", "time_total_s", "gpu_hours")
_SCHEMA = TableSchema(
    (
        VARIANT,
        SCORE,
        Column("step", "number", aliases=("checkpoint_step",)),
        replace(SEED, aliases=(*SEED.aliases, "repeat", "replicate")),
        Column("benchmark", "label", aliases=("task", "game", "env")),
        Column("cost", "number", aliases=_COSTS),
    ),
    value="score",
    curve=("variant", "benchmark", "seed"),
    progress="step",
    scored=True,
)
_INCOMPATIBLE = {
    "pair": ("shared_noise",),
    "faster": ("tune", "pair", "shared_noise", "trials"),
    "trials": ("tune", "pair", "shared_noise", "separate_runs", "up_to"),
}
"""For a key of dataset.yml, those that cannot be set with it."""


def analyse(dataset: Dataset) -> Result:
    for key, others in _INCOMPATIBLE.items():
        for other in others:
            if getattr(dataset.spec, key) and getattr(dataset.spec, other):
                raise Refusal("two_designs", one=key, other=other)
    if dataset.spec.trials:
        return _analyse_search(dataset)
    if dataset.spec.faster:
        return _analyse_race(dataset)
    result = _analyse_seeds(suites.resolve_separate_runs(tuning.resolve_tune_within(dataset)))
    return _summarise_suite(result) if result.study.is_suite else result


STUDY = allowing_an_axis(
    Study(
        name="ablation",
        tables={MAIN: _SCHEMA},
        analyse=analyse,
        sections=sections_in("archbook.studies.ablation.figures"),
        margin_kinds=("gap", "gap_average"),
        unused=("law",),
        designs=SEED_DESIGNS,
    )
)


def _analyse_seeds(dataset: Dataset) -> SeedsResult:
    study = Seeds(dataset, at_once=True)
    comparisons = _compare_final_scores(study)
    ranking, ranked, is_read_alike = rank_arms(study)
    standings = []
    if len(ranking) > 2 and is_read_alike and study.metric.direction != "unknown":
        best, *rivals = ranking.loc[ranking["may_be_best"], "variant"]
        standings.append(Message("remark.leaders", count=len(ranking), best=best, rivals=rivals))
    return SeedsResult(
        dataset=dataset,
        measurements=comparisons,
        remarks=suggestions(study),
        standings=standings,
        study=study,
        ranking=ranking,
        ranked=ranked,
        is_read_alike=is_read_alike,
    )


def _compare_final_scores(study: Seeds) -> list[Comparison]:
    """Each variant's gaps, means and costs, grouped by kind."""
    dataset, comparisons = study.dataset, []
    # A mean over sizes, folds or tasks is seldom of interest, so it is given only if it is claimed.
    wants_means = study.pair in (None, "seed") and not study.separate
    wants_means = wants_means or any(claim.kind == "mean" for claim in dataset.claims)
    for variant in study.variants:
        shared = study.shared(variant)
        if study.is_suite:
            comparisons += suites.aggregates(study, variant)
        comparisons += [study.gap(variant, benchmark) for benchmark in study.slices]
        if len(study.slices) > 1 and shared and not study.is_suite:
            comparisons.append(averages.average(study, variant))
        if wants_means:
            comparisons += study.means(variant)
        if "cost" in dataset.table and shared:
            comparisons.append(study.cost(variant))
            if dataset.targets and dataset.runs[MAIN].axis:
                comparisons += [study.cost(variant, benchmark, dataset.targets[0]) for benchmark in shared]
    return sorted_by_kind(comparisons)


def _summarise_suite(result: SeedsResult) -> SeedsResult:
    """Lead with the average over the tasks, and add each arm's interquartile mean."""
    study, kinds = result.study, by_kind(result.comparisons)
    overview, lost_tasks = None, []
    gaps = {gap: gap.estimate.value for gap in kinds["gap_average"] if gap.estimate}
    if gaps and study.metric.direction != "unknown" and study.averages_alike:
        best = max(gaps, key=lambda gap: study.metric.sign * gaps[gap])
        lost_tasks = _lost_tasks(study, best.variant, np.sign(gaps[best]), kinds["gap"])
        if len(study.variants) > 1:
            beats_baseline = study.metric.sign * gaps[best] > 0
            code = "remark.best_on_suite" if beats_baseline else "remark.baseline_on_suite"
            overview = _headline(code, best, gaps[best], study.family, count=len(best.basis.arms[0].tasks))

    remarks = list(result.remarks)
    if across_tasks := [gap for gap in kinds["gap_across_tasks"] if gap.interval()]:
        remarks.insert(0, Message("remark.any_task", gaps=across_tasks))
    measurements = list(result.measurements)
    for arm in (study.baseline, *study.variants):
        measurements += suites.arm_iqm(study, arm)
    return replace(
        result,
        dataset=_with_claims(result.dataset, _with_average_primary(study.dataset.spec.claims)),
        measurements=measurements,
        overview=overview,
        standings=[*result.standings, *lost_tasks],
        remarks=remarks,
    )


def _with_average_primary(claims: Sequence[Claim]) -> list[Claim]:
    """A claim about every task yields first place to one about the average, unless it is marked primary."""
    claims, first = list(claims), primary_claim(claims)
    kinds = [claim.kind for claim in claims]
    if first and first.kind == "gap" and not (first.primary or first.slice) and "gap_average" in kinds:
        index = kinds.index("gap_average")
        claims[index] = claims[index].model_copy(update={"primary": True})
    return claims


def _lost_tasks(
    study: Seeds, variant: str | None, direction: int, comparisons: list[Comparison]
) -> list[Message]:
    """Name the tasks on which the winner on average, be it the variant or the baseline, is behind.

    `direction` is the sign of the variant's average gap.
    """
    gaps = gaps_of(variant, comparisons)
    deficits = {gap: -direction * gap.estimate.value for gap in gaps if gap.estimate}
    lost = sorted((gap for gap in deficits if deficits[gap] > 0), key=lambda gap: -deficits[gap])
    above, below = clear_gaps(gaps)
    clear = below if direction > 0 else above
    # Where clear gaps have opposite signs, the answer names them anyway.
    if not lost or (above and below and len(clear) == len(lost)):
        return []
    winner: str | None = study.baseline
    other = variant
    if direction * study.metric.sign >= 0:
        winner, other = other, winner
    return [Message("remark.lost_tasks", winner=winner, other=other, lost=lost, clear=clear, count=len(gaps))]


def _analyse_race(dataset: Dataset) -> RaceResult:
    race, comparisons = Race(dataset), []
    for variant in race.variants:
        comparisons += [race.speedup(variant, benchmark) for benchmark in race.runs.slices]
    comparisons += [race.cost_at_target(arm, benchmark) for arm, benchmark in race.fields]

    # Final scores at unequal budgets say nothing of speed, so they are given only where they are claimed.
    other_kinds = {claim.kind for claim in dataset.claims} - {"speedup", "cost_at_target"}
    if "cost" in dataset.table:
        other_kinds |= {"cost_ratio", "cost_to_target"}
    if other_kinds:
        finals = _compare_final_scores(Seeds(dataset, at_once=True))
        comparisons += [final for final in finals if final.quantity.kind in other_kinds]

    claims = dataset.spec.claims
    if all(claim.kind != "speedup" for claim in claims):
        claims = [Claim(kind="speedup", better=True), *claims]
    return RaceResult(
        dataset=_with_claims(dataset, claims), measurements=comparisons, overview=_fastest(race), race=race
    )


def _fastest(race: Race) -> Message | None:
    """The headline of a race between several variants on one benchmark."""
    best, benchmark = min(race.fields, key=lambda key: race.fields[key].median)
    median = race.fields[best, benchmark].median
    if len(race.runs.slices) > 1 or len(race.variants) < 2 or median == np.inf:
        return None
    return Message(
        "remark.fastest",
        count=len(race.fields),
        best=best,
        median=median,
        rivals=[arm for arm in race.may_be_fastest(benchmark) if arm != best],
        cost=race.cost,
        target=race.target,
        field=race.fields[race.baseline, benchmark],
    )


def _analyse_search(dataset: Dataset) -> SearchResult:
    claims = []
    for claim in dataset.spec.claims:
        if claim.kind == "gap":  # here that means the gap at every budget
            claim = claim.model_copy(update={"kind": "gap_at_budget"})
        claims.append(claim)
    dataset = replace(dataset, spec=dataset.spec.with_keys({"claims": claims, "labels": {"slice": "k ="}}))
    search = Search(dataset)
    by_variant = [search.gaps(variant) for variant in search.variants]
    most_trials = max(len(trials) for trials in search.values.values())
    ks = quantiles.budgets(most_trials, dataset.spec.level_of("gap_at_budget"), len(search.variants))
    return SearchResult(
        dataset=dataset,
        measurements=[gap for gaps in by_variant for gap in gaps],
        overview=_best_search(search, by_variant),
        search=search,
        budgets={gap.slice: k for gaps in by_variant for gap, k in zip(gaps, ks, strict=False)},
    )


def _best_search(search: Search, by_variant: Sequence[Sequence[Comparison]]) -> Message | None:
    """The headline: the best variant, at the most trials at which all of them can be judged."""
    budgets = min(map(len, by_variant))
    last = [gaps[budgets - 1] for gaps in by_variant]
    values = {gap: gap.estimate.value for gap in last if gap.estimate and np.isfinite(gap.estimate.value)}
    if not values:
        return None
    best = max(values, key=lambda gap: search.metric.sign * values[gap])
    return _headline("remark.best_search", best, values[best], len(by_variant) * budgets, k=best.slice)


def _headline(code: str, best: Comparison, gap: float, family: int, **facts: object) -> Message:
    """A sentence on the best of a `family` of gaps, which says whether chance could explain it."""
    low, high = best.interval(family) or (0, 0)
    metric, unit = best.basis.metric, best.quantity.unit
    return Message(code, best=best.variant, gap=gap, open=low <= 0 <= high, metric=metric, unit=unit, **facts)


def _with_claims(dataset: Dataset, claims: Sequence[Claim]) -> Dataset:
    return replace(dataset, spec=dataset.spec.with_keys({"claims": claims}))
