"""One model's answers on one benchmark, and two models' side by side."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from archbook.judge.scores import Score
from archbook.stats import problems
from archbook.stats.estimate import Codes
from archbook.stats.problems import Mean


@dataclass(frozen=True, eq=False)
class Answers(Score):
    """`x` has the problems' codes, in order, and `y` their scores. If only a total is known, `x` is empty."""

    whole: float | None = None
    """Full marks, such as 1 or 100, where the score is a share."""
    stderr: float = math.nan
    n_problems: float = math.nan
    """As reported with a total."""
    prompts: Codes | None = None
    partial: bool = True
    """Whether some sample is neither right nor wrong."""
    unscored: int = 0
    """How many samples have no finite score."""

    @property
    def variant(self) -> str:
        return self.run.variant

    @property
    def benchmark(self) -> str | None:
        return self.run.slice

    @property
    def is_total(self) -> bool:
        """Whether only the overall score is known, and not each problem's."""
        return not len(self.x)

    @cached_property
    def count(self) -> float:
        """The number of problems: counted, reported, or implied by a share's standard error."""
        if not self.is_total:
            return len(self.x)
        if self.n_problems >= 1 or not self.whole:
            return self.n_problems
        return problems.problems_behind(self.value, self.whole, self.stderr)

    @cached_property
    def mean(self) -> Mean:
        return self.mean_given(math.nan)

    def mean_given(self, other_count: float) -> Mean:
        """The mean score. A standard error of 0, as on a score of 0, borrows another model's count."""
        if not self.is_total:
            return problems.score_of(self.y, self.whole, self.clusters, self.partial)
        count = math.nan
        if self.count >= 1:
            count = self.count
        elif self.stderr == 0:
            count = other_count
        if self.whole and count >= 1:
            return problems.share_of(self.value, self.whole, count, self.stderr)
        return problems.reported(self.value, self.stderr if self.stderr > 0 else math.nan, count)


@dataclass(eq=False)
class Pair:
    """A model and the baseline on one benchmark."""

    model: Answers
    baseline: Answers

    def __post_init__(self) -> None:
        model, baseline = self.model, self.baseline
        self.arms = model, baseline
        self.benchmark = model.benchmark
        self.partial = model.partial or baseline.partial
        self.shared = np.intersect1d(model.x, baseline.x, assume_unique=True, return_indices=True)[1:]
        """For each of the two, the indices of the problems that both have."""
        in_model, in_baseline = self.shared
        self.is_paired = len(in_model) > 0
        self.scores = model.y[in_model], baseline.y[in_baseline]
        """For each of the two, its scores on those problems."""
        self.differences = self.scores[0] - self.scores[1]
        self.clusters = model.clusters[in_model] if self.is_paired and model.clusters is not None else None

    @cached_property
    def gap(self) -> Mean:
        """The model's score less the baseline's, paired by problem if it can be."""
        if self.is_paired:
            return problems.paired(*self.scores, self.model.whole, self.clusters, self.partial)
        return problems.independent(
            self.model.mean_given(self.baseline.count), self.baseline.mean_given(self.model.count)
        )

    @property
    def gap_by_problem(self) -> Mean:
        """The gap, with each problem's or cluster's share of its error."""
        gap = self.gap
        if gap.errors or not self.is_paired or gap.n < 2:
            return gap
        errors = (self.differences - gap.value) / math.sqrt(gap.n * (gap.n - 1))
        return replace(gap, errors=(self.model.x[self.shared[0]].astype(int), errors))
