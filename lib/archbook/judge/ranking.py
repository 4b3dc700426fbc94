"""Ranks the arms by their means, and says which of them may be the best."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from archbook.data.runs.lengths import SAME_LENGTH
from archbook.judge import tuning
from archbook.judge.estimator import Estimator
from archbook.judge.model import Basis, Concern
from archbook.judge.scores import Scores
from archbook.judge.seeds import Seeds
from archbook.stats.estimate import FIRST_LOOK, Estimate
from archbook.stats.seeds import unbeaten_arms


def rank_arms(study: Seeds) -> tuple[pd.DataFrame, dict[str, Scores], bool]:
    """Rank the arms on the benchmarks that all of them have.

    Returns a row for each arm, the best first; each arm's scores; and whether all were read alike.
    """
    benchmarks = study.averaged(*study.variants)
    bases = [study.viewed(variant, benchmarks, study.together) for variant in study.variants]
    every_arm = [*(basis.variant_arm for basis in bases), bases[0].baseline_arm]
    arms = {arm.variant: arm for arm in every_arm if arm.runs}
    return _ranking(arms, study, study.estimator(benchmarks)), arms, _are_read_alike(study, bases)


def equally_long(study: Seeds) -> bool:
    """Whether the arms are read after as much training, or else each run where it chose to stop."""
    if study.dataset.spec.at == "best":
        return True
    for basis in study.bases.values():
        ends = [[score.x[-1] for score in arm.scores if not score.run.stopped_early] for arm in basis.arms]
        if all(ends):
            shorter, longer = sorted(map(np.median, ends))
            if shorter < SAME_LENGTH * longer:
                return False
    return True


def _are_read_alike(study: Seeds, bases: Sequence[Basis]) -> bool:
    """Whether the variants can be compared with each other, as the audit sees each only with the baseline."""
    spec = study.dataset.spec
    if spec.tune_within or spec.evidence == "described":
        return False
    choices = list(study.dataset.decisions.choices)
    for basis in bases:
        same_baseline = np.array_equal(basis.arms[1].values, bases[0].arms[1].values)
        unequal_budgets = isinstance(basis.budget, Concern) and basis.budget.favours != "neither"
        if unequal_budgets or not same_baseline:
            return False
        choices += basis.decisions.choices
    if any(choice.footing == "open" and choice.demands == "agreement" for choice in choices):
        return False
    return study.averages_alike and equally_long(study)


def _ranking(arms: Mapping[str, Scores], study: Seeds, estimator: Estimator) -> pd.DataFrame:
    spec, sign = study.dataset.spec, study.metric.sign
    arms = {name: arm for name, arm in arms.items() if arm.scores}
    # Of pairs, only those that every arm has count, or an arm could gain by lacking a hard one.
    samples = dict(zip(arms, estimator.samples(*arms.values()), strict=True))
    means, rows = {}, []
    for name, sample in samples.items():
        if estimator.tasks:
            mean, deviation = estimator.mean(arms[name]), np.nan
        else:
            mean, deviation = estimator.from_samples(sample), pd.Series(sample).std()
        if mean:
            means[name] = mean
            rows.append((name, mean.value, deviation, float(len(sample)), arms[name].failed))

    level = spec.level_of("gap_average" if len(study.slices) > 1 else "gap")
    least_lead = -ndtri((1 - level) / max(1, len(arms) - 1))
    too_early = {name for name in means if spec.up_to and estimator.counts(arms[name])[0] < FIRST_LOOK}

    def least_error(rival: str, name: str) -> float:
        """A quick lower bound on the standard error of their gap."""
        if estimator.pair:
            return np.std(samples[rival] - samples[name]) / math.sqrt(len(samples[name]))
        if study.pair:  # runs are paired within each task, which may cancel any amount of their noise
            return 0
        return math.hypot(means[rival].error, means[name].error)

    def gap(rival: str, name: str) -> Estimate | None:
        """The rival's mean less the arm's; None where that cannot show the rival to be better."""
        if arms[rival].failed:  # an arm that lost runs beats nobody on its survivors
            return None
        if rival in too_early or name in too_early:
            return None
        # No test passes a lead of fewer standard errors. To skip those saves time among many arms.
        lead = sign * (means[rival].value - means[name].value)
        if not lead > least_lead * least_error(rival, name):
            return None
        if estimator.pair:
            return estimator.from_samples(samples[rival], samples[name])
        return estimator.gap(arms[rival], arms[name])

    tries = {name: settings_tried(study, name) for name in means}
    ranking = pd.DataFrame(rows, columns=["variant", "mean", "sd", "runs", "failed"])
    ranking["may_be_best"] = ranking["variant"].isin(unbeaten_arms(tries, gap, sign, level, spec.up_to))
    return ranking.sort_values("mean", ascending=sign < 0, ignore_index=True)


def settings_tried(study: Seeds, arm: str) -> int:
    """The most settings of which the arm is at the best, in any cell."""
    return max(map(len, tuning.by_cell(study.trials[arm])))
