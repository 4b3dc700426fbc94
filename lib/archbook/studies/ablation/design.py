"""How an ablation's runs are matched, and so which estimator gives a gap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from archbook.analysis.scores import Scores
from archbook.runs.model import Run, group_by
from archbook.stats.estimate import Estimate, Floats
from archbook.stats.seeds import mean, own_mean, pooled, welch


@dataclass(frozen=True)
class Estimator:
    pair: str | None = None
    """The column on which runs are matched."""
    noise: Sequence[Floats] | None = None
    """Every arm's seeds, where the arms are taken to be equally noisy."""

    def key(self, run: Run) -> str | None:
        return run.seed if self.pair == "seed" else run.labels.get(self.pair or "")

    def by_pair(self, arm: Scores) -> dict[str | None, float]:
        """Seeds within a pair are averaged, so that pairs stay the units."""
        pairs = group_by(arm.scores, lambda score: self.key(score.run))
        return {key: float(np.mean([score.value for score in scores])) for key, scores in pairs.items()}

    def gap(self, ours: Scores, theirs: Scores) -> Estimate | None:
        if not (ours.scores and theirs.scores):
            return None
        if self.pair:
            one, other = self.by_pair(ours), self.by_pair(theirs)
            gaps = np.array([value - other[key] for key, value in one.items() if key in other])
            return mean(gaps, f"t on the differences, paired by {self.pair}") if len(gaps) else None
        if self.noise is not None:
            return pooled(ours.values, theirs.values, self.noise)
        return welch(ours.values, theirs.values)

    def mean(self, arm: Scores) -> Estimate | None:
        values = np.array([*self.by_pair(arm).values()]) if self.pair else arm.values
        return (
            pooled(values, None, self.noise) if len(values) and self.noise is not None else own_mean(values)
        )
