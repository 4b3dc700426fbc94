"""From each problem's score to estimates, as frames. Each goes through what the verdict rests on."""

import math

import pandas as pd

from archbook.data.model import Metric, group_by
from archbook.data.names import summaries
from archbook.judge.answers import Pair
from archbook.stats import problems
from archbook.stats.estimate import LEVEL, numbers_of
from archbook.studies.benchmarks.comparisons import compare_pairs, estimate_score
from archbook.studies.benchmarks.reading import from_frame
from archbook.studies.shared import estimates_frame

_SCORE = Metric("score", "score")


def estimate_scores(answers: pd.DataFrame, level: float | None = LEVEL) -> pd.DataFrame:
    """Each model's own score on each benchmark, with its interval, over all the `problems` that it has.

    Args:
        answers: As from `report.frame("answers")`.
        level: The intervals' level, or None for no interval.

    Example:
        >>> answers = ab.compare("benchmarks", "data/benchmarks/smollm2").frame("answers")
        >>> benchmarks.estimate_scores(answers).query("slice == 'PopQA'")["estimate"].round(1).tolist()
        [5.3, 9.3]
    """
    rows = []
    for same_benchmark in group_by(from_frame(answers).values(), lambda model: model.benchmark).values():
        for model in same_benchmark:
            score, low, high, _ = numbers_of(estimate_score(model), level)
            count = round(model.count) if model.count >= 1 else None
            rows.append((model.variant, model.benchmark, score, low, high, count))
    scores = pd.DataFrame(rows, columns=["variant", "slice", "estimate", "low", "high", "problems"])
    return scores.astype({"problems": float}).assign(level=level)


def count_differences(answers: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Of the `problems` that a model shares with the baseline: where it is `higher`, `lower` or the `same`.

    `width` is that of the gap's interval, in per cent of what two independent scores would give.

    Args:
        answers: As from `report.frame("answers")`.
        baseline: The name of the model that the others are compared with.

    Example:
        >>> answers = ab.compare("benchmarks", "data/benchmarks/smollm2").frame("answers")
        >>> counts = benchmarks.count_differences(answers, "135M")
        >>> bool((counts["higher"] + counts["lower"] + counts["same"] == counts["problems"]).all())
        True
    """
    rows = []
    for variant, pairs in _pairs(answers, baseline).items():
        for pair in pairs:
            if pair.is_paired:
                gaps = pair.differences
                counts = len(gaps), (gaps > 0).sum(), (gaps < 0).sum(), (gaps == 0).sum()
                rows.append((variant, pair.benchmark, *counts, _relative_width(pair)))
    return pd.DataFrame(rows, columns=["variant", "slice", "problems", "higher", "lower", "same", "width"])


def estimate_gaps(answers: pd.DataFrame, baseline: str, level: float | None = LEVEL) -> pd.DataFrame:
    """Each model's `gap` on each benchmark, paired by problem where it can be, and their `gap_average`.

    Args:
        answers: As from `report.frame("answers")`.
        baseline: The name of the model that the others are compared with.
        level: The intervals' level, or None for no interval.

    Returns:
        `kind`, `variant`, `slice`, `estimate`, `low`, `high`, `method` and `n`, the problems or clusters.

    Example:
        >>> answers = ab.compare("benchmarks", "data/benchmarks/smollm2").frame("answers")
        >>> benchmarks.estimate_gaps(answers, "135M").query("slice == 'PopQA'")["estimate"].round(1).tolist()
        [4.0]
    """
    means, gaps = summaries(answers["slice"].dropna().unique()), []
    for pairs in _pairs(answers, baseline).values():
        gaps += [compare_pairs(_SCORE, [pair], family=1) for pair in pairs]
        averaged = [pair for pair in pairs if pair.benchmark not in means]
        if len(averaged) > 1:
            gaps.append(compare_pairs(_SCORE, averaged, family=1))
    return estimates_frame(((gap.key, gap.estimate) for gap in gaps), level)


def _pairs(frame: pd.DataFrame, baseline: str) -> dict[str, list[Pair]]:
    """For each variant, the benchmarks that it shares with the baseline."""
    answers = from_frame(frame)
    pairs = [
        Pair(model, answers[baseline, model.benchmark])
        for model in answers.values()
        if model.variant != baseline and (baseline, model.benchmark) in answers
    ]
    return group_by(pairs, lambda pair: pair.model.variant)


def _relative_width(pair: Pair) -> float:
    """The width of the paired interval, in per cent of that from two independent scores."""
    means = (
        problems.score_of(scores, pair.model.whole, pair.clusters, pair.partial) for scores in pair.scores
    )
    unpaired = problems.independent(*means)
    variance = unpaired.variance + unpaired.allowance
    return 100 * math.sqrt((pair.gap.variance + pair.gap.allowance) / variance) if variance > 0 else math.nan
