"""Do these models differ on these problems?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from archbook.common.notes import Message
from archbook.data import MAIN, Column, Dataset, TableSchema
from archbook.data.common_columns import VARIANT
from archbook.data.model import Metric
from archbook.data.names import summaries
from archbook.findings.result import Result
from archbook.judge.answers import Answers, Pair
from archbook.judge.model import Comparison, baseline_and_variants
from archbook.stats import along
from archbook.stats.estimate import Estimate, Floats
from archbook.studies.along.recipe import allowing_an_axis
from archbook.studies.along.replicates import Slices
from archbook.studies.benchmarks import audit
from archbook.studies.benchmarks.comparisons import (
    compare_pairs,
    compare_with_target,
    describe_method,
    missing_gap,
)
from archbook.studies.benchmarks.reading import as_frame, read_answers
from archbook.studies.registry import Study, sections_in

_IDS = ("doc_id", "item_id", "problem", "problem_id", "question_id", "example_id", "instance_id", "qid", "id")
_SCHEMA = TableSchema(
    (
        replace(VARIANT, aliases=("model", "model_name", "system", "checkpoint", "method", "agent", "arch")),
        Column(
            "score", "number", required=True, aliases=("acc", "accuracy", "correct", "exact_match", "passed")
        ),
        Column("item", "label", aliases=_IDS),
        Column("cluster", "label", aliases=("cluster_id",)),
        Column("benchmark", "label", aliases=("task", "dataset", "eval")),
        Column("stderr", "number", aliases=("se", "sem", "std_err", "standard_error")),
        Column("n_problems", "number", aliases=("n", "n_items", "n_questions")),
        Column("prompt_hash", "label"),
    ),
    value="score",
    curve=("variant", "benchmark"),
    scored=True,
    problems=True,
)


@dataclass(frozen=True, kw_only=True)
class BenchmarksResult(Result):
    baseline: str
    metric: Metric
    answers: Sequence[Answers]
    """Of every model on every benchmark."""
    pairs: Mapping[str, Sequence[Pair]]
    """For each variant, the benchmarks that it shares with the baseline."""

    def frames(self) -> Mapping[str, Callable[[], pd.DataFrame]]:
        return {**super().frames(), "answers": lambda: as_frame(self.answers, self.dataset.table)}


def analyse(dataset: Dataset) -> BenchmarksResult:
    baseline, variants = baseline_and_variants(dataset)
    runs, notes, remarks = dataset.runs[MAIN], list[Message | str](), []
    metric = runs.metric
    if "|" in metric.name:  # each benchmark has the first of these that it reports
        names = [name.strip() for name in metric.name.split("|")]
        remarks.append(Message("remark.several_metrics", metrics=names))
        metric = replace(metric, name="score")
    answers = read_answers(dataset, notes)

    pairs, gaps, averages, targets = {}, [], [], []
    for variant in variants:
        pairs[variant], unmatched = _match(answers, variant, baseline, runs.slices)
        notes += [Message("note.one_sided").about(variant, lone.benchmark) for lone in unmatched]
        gaps += [compare_pairs(metric, [pair], len(variants)) for pair in pairs[variant]]
        if not pairs[variant]:
            gaps.append(missing_gap(metric, variant))
        if average := _average(dataset, metric, pairs[variant], unmatched, len(variants)):
            averages.append(average)
    if any(claim.kind == "mean" for claim in dataset.spec.claims):
        targets = [compare_with_target(metric, answers[key]) for key in answers if key[0] != baseline]
    if len({tuple(pair.benchmark for pair in shared) for shared in pairs.values() if len(shared) > 1}) > 1:
        remarks.append(Message("remark.other_benchmarks"))
    return BenchmarksResult(
        dataset=dataset,
        measurements=[*gaps, *averages, *targets],
        notes=notes,
        remarks=remarks,
        baseline=baseline,
        metric=metric,
        answers=list(answers.values()),
        pairs=pairs,
    )


def _match(
    answers: Mapping[tuple[str, str | None], Answers], variant: str, baseline: str, benchmarks: Slices
) -> tuple[list[Pair], list[Answers]]:
    """The benchmarks that a variant and the baseline both have, and the scores that only one of them has."""
    pairs, unmatched = [], []
    for benchmark in benchmarks:
        present = [
            answers[model, benchmark] for model in (variant, baseline) if (model, benchmark) in answers
        ]
        if len(present) == 2:
            pairs.append(Pair(*present))
        else:
            unmatched += present
    return pairs, unmatched


def _average(
    dataset: Dataset, metric: Metric, pairs: Sequence[Pair], unmatched: Sequence[Answers], family: int
) -> Comparison | None:
    """The average gap over the benchmarks, leaving out any that is itself a mean of the others."""
    runs = dataset.runs[MAIN]
    means = summaries(runs.slices)
    pairs = [pair for pair in pairs if pair.benchmark not in means]
    if len(pairs) < 2:
        return None
    average = compare_pairs(metric, pairs, family)
    if means:
        average.basis.decisions.note("summaries", "not averaged", *sorted(means))
    models = [answers.variant for answers in pairs[0].arms]
    other_failed = [lone for lone in unmatched if all(runs.arm(model, lone.benchmark) for model in models)]
    return replace(
        average, checks=[*average.checks, partial(audit.missing_benchmarks, unmatched, other_failed)]
    )


class ProblemReplicates:
    """Problems as the replicates of a comparison along an axis, where each value is a slice."""

    def __init__(self, dataset: Dataset) -> None:
        result = analyse(dataset)
        self.metric, self.notes, self.family = result.metric, result.notes, len(result.pairs)
        self.pairs = {(name, pair.benchmark): pair for name, pairs in result.pairs.items() for pair in pairs}
        self.answers = result.answers

    def gap(self, variant: str, slice_name: str | None) -> Comparison:
        if (variant, slice_name) in self.pairs:
            return self.average(variant, [slice_name])
        return missing_gap(self.metric, variant, slice_name)

    def average(self, variant: str, slices: Slices) -> Comparison:
        return compare_pairs(self.metric, [self.pairs[variant, name] for name in slices], self.family)

    def means(self, variant: str) -> list[Comparison]:
        return [
            compare_with_target(self.metric, answers)
            for answers in self.answers
            if answers.variant == variant
        ]

    def slope(self, variant: str, slices_by_value: Sequence[Slices], weights: Floats) -> Estimate | None:
        """A problem that is asked at several values counts once."""
        pairs = [self.pairs[variant, name] for slices in slices_by_value for name in slices]
        count = len(slices_by_value[0])
        slope = along.weighted_sum([pair.gap_by_problem for pair in pairs], np.repeat(weights / count, count))
        return slope.estimate(f"line through the gaps: {describe_method(pairs[:1])}")


STUDY = allowing_an_axis(
    Study(
        name="benchmarks",
        tables={MAIN: _SCHEMA},
        analyse=analyse,
        sections=sections_in("archbook.studies.benchmarks.figures"),
        margin_kinds=("gap", "gap_average"),
        unused=("law", "at", "final_window"),
        designs=("along",),
    ),
    ProblemReplicates,
)
