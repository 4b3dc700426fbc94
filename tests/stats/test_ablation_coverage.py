"""The ablation's intervals, false wins and advice, on normal noise and on that of real runs."""

from functools import partial

import pytest
from ablation_coverage import INTERVALS, NEEDS, false_win, normal, rate


@pytest.mark.parametrize("name", INTERVALS)
def test_interval_covers_the_truth(name, noises, assert_rate):
    for noise in noises:
        assert_rate(partial(rate, INTERVALS[name], noise), 0.93, few=300, full=2000)


def test_twenty_settings_against_one_seldom_win_falsely(noises, assert_rate):
    for noise in noises:
        assert_rate(partial(rate, false_win, noise), 0, 0.025, few=300, full=2000)


@pytest.mark.parametrize("name", NEEDS)
def test_the_runs_asked_for_settle_the_claim(name, assert_rate):
    assert_rate(partial(rate, NEEDS[name], normal), 0.76, 0.88, few=40, full=400)
