"""Features that each work alone, together: in every registered study, around a known truth."""

import combinations as drawn
import numpy as np
import pytest
from scipy import stats

FAULTS = {
    "a run at the baseline's best rate is pre-empted": ("ablation", drawn.tuning, drawn.pre_empted, "base"),
    "one arm is evaluated more rarely, under a window": (
        "ablation",
        drawn.window,
        drawn.rare_evaluations,
        "new",
    ),
    "a poor setting skips the hard benchmark": (
        "ablation",
        drawn.tuning_on_benchmarks,
        drawn.a_setting_skips_a_benchmark,
        "base",
    ),
    "the variant lacks problems that it got wrong": (
        "benchmarks",
        drawn.plain,
        drawn.hard_problems_lost,
        "new",
    ),
}


def most_by_chance(trials):
    return stats.binom.isf(0.001, trials, 0.025)


@pytest.mark.slow
@pytest.mark.parametrize("study", drawn.STUDIES)
def test_wrong_verdicts_stay_at_the_nominal_rate_and_fair_ones_are_given(study, thorough):
    few, many = (10, 150) if study == "ablation" else (4, 36)
    trials = list(drawn.trials(study, many if thorough else few, seed=1))
    wrong = [trial for trial in trials if trial.is_wrong]
    assert len(wrong) <= (most_by_chance(len(trials) // 2) if thorough else 0), wrong
    harmless = [trial for trial in trials if trial.is_harmless]
    lost = [trial for trial in harmless if trial.is_lost]
    assert len(lost) <= 0.02 * len(harmless), lost
    assert np.mean([trial.verdict == "supported" for trial in harmless if trial.gain]) > 0.7


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_that_flatters_the_variant_gives_no_false_wins(fault, thorough):
    study, design, accident, arm = FAULTS[fault]
    rng, count = np.random.default_rng(0), 12 if thorough else 3
    verdicts = [
        drawn.verdict(rng, study, design, [(accident, arm)], drawn.in_memory, 0) for _ in range(count)
    ]
    assert verdicts.count("supported") <= (most_by_chance(count) if thorough else 0)
    assert "refused" not in verdicts
