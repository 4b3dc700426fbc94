"""Where the data look like a design whose flag is missing."""

import numpy as np

from archbook.comparison.estimator import Estimator
from archbook.comparison.seeds import Seeds
from archbook.comparison.suites import looks_like_a_suite
from archbook.comparison.tuning import best_settings_differ
from archbook.notes import Said
from archbook.runs import MAIN
from archbook.studies.ablation.ranking import equally_long

_FEWEST_PAIRS = 4
_MANY_SETTINGS = 10
"""Arms that each tried so many, and share at most one, drew them at random."""


def suggestions(study: Seeds) -> list[Said]:
    dataset, spec, higher = study.dataset, study.dataset.spec, bool(study.metric.higher_is_better)
    settings = [{trial.name for trial in own} for own in study.trials.values()]
    gain = 0 if spec.pair or study.separate else _gain_from_pairs(study)
    has_curves = any(len(run.x) > 1 for run in dataset.runs[MAIN].runs)
    tuned_once = spec.tune and not spec.tune_within
    shifts = tuned_once and any(best_settings_differ(own, higher) for own in study.trials.values())
    are_drawn = min(map(len, settings)) >= _MANY_SETTINGS and len(set.intersection(*settings)) <= 1
    applies = {
        Said("remark.tuned"): tuned_once,
        Said("remark.pairs", gain=min(gain, 100)): gain >= 2,
        Said("remark.suite"): not (study.separate or "tasks" in spec.choose) and looks_like_a_suite(dataset),
        Said("remark.race"): has_curves and dataset.targets and not equally_long(study),
        Said("remark.within", column=spec.pair or "benchmark"): shifts,
        Said("remark.search"): are_drawn,
    }
    return [said for said, is_so in applies.items() if is_so]


def _gain_from_pairs(study: Seeds) -> float:
    """How many times narrower pairing by seed would make the usual interval."""
    gains = []
    for basis in study.bases.values():
        apart, paired = (Estimator(pair).gap(*basis.arms) for pair in (None, "seed"))
        if apart and paired and paired.n >= _FEWEST_PAIRS and (wide := apart.interval()):
            gains.append(np.ptp(wide) / max(np.ptp(paired.interval() or wide), 1e-300))
    return float(np.median(gains)) if gains else 0
