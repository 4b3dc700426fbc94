"""The ablation's intervals, false wins and advice, on normal noise and on that of real runs."""

import runpy
from pathlib import Path

import pytest

SIMULATIONS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "ablation_coverage.py"))
rate = SIMULATIONS["rate"]


@pytest.fixture(scope="module", params=["normal", "real"])
def noise(request):
    if request.param == "normal":
        return SIMULATIONS["normal"]
    return SIMULATIONS["real"](
        request.getfixturevalue("shared") / "specimens/speedrun/one-recipe", "val_loss"
    )


@pytest.mark.parametrize("name", SIMULATIONS["INTERVALS"])
def test_interval_covers_the_truth(noise, name):
    assert rate(SIMULATIONS["INTERVALS"][name], noise, 2000) >= 0.93


def test_twenty_settings_against_one_seldom_win_falsely(noise):
    assert rate(SIMULATIONS["false_win"], noise, 2000) <= 0.025


@pytest.mark.parametrize("name", SIMULATIONS["NEEDS"])
def test_the_runs_asked_for_settle_the_claim(name):
    assert 0.76 <= rate(SIMULATIONS["NEEDS"][name], SIMULATIONS["normal"], 400) <= 0.88
