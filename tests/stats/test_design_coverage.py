"""The intervals of suites, races, searches and repeated looks, in seeded simulations."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
designs = SimpleNamespace(**runpy.run_path(str(BENCHMARKS / "design_coverage.py")))
looks = SimpleNamespace(**runpy.run_path(str(BENCHMARKS / "repeated_looks.py")))
NORMAL = looks.NOISES["normal"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "skewed, 5 tasks, 3 seeds",
        "two-humped, 5 tasks, 5 seeds",
        "skewed, 33% censored, 5 seeds",
        "two-humped, 15% censored, 10 seeds",
        "two-humped, 0% censored, 3 seeds",
        "two-humped, 50 trials",
    ],
)
def test_intervals_cover_the_truth(name):
    shares = [share for share, *_ in designs.measure(designs.CASES[name], 1000).values()]
    assert min(shares) >= 0.93


@pytest.mark.parametrize("up_to", [5, 10, 20])
@pytest.mark.parametrize("spread", [1, 3, 1 / 3])
def test_looking_after_every_run_seldom_wins_falsely(up_to, spread):
    wins, _ = looks.all_at_once(*looks.draws(NORMAL, 10_000, up_to, spread=spread), up_to)
    assert wins.mean() <= 0.03


def test_nor_does_it_on_real_runs(shared):
    noise = looks.NOISES["real"](shared / "specimens/speedrun/one-recipe", "val_loss")
    assert max(looks.all_at_once(*looks.draws(noise, 10_000, n), n)[0].mean() for n in (5, 10, 20)) <= 0.03


def test_a_gap_of_two_deviations_is_found_early_and_unplanned_looks_win_falsely():
    wins, runs = looks.all_at_once(*looks.draws(NORMAL, 10_000, 10, gap=2), 10)
    assert (wins.mean() >= 0.9, runs.mean() <= 6.5) == (True, True)
    assert looks.all_at_once(*looks.draws(NORMAL, 10_000, 10), None)[0].mean() > 0.06


def test_the_simulation_stops_where_the_library_does():
    ours, theirs = looks.draws(NORMAL, 100, 10, gap=1.3)
    found = [looks.one_by_one(*pair, 10) for pair in zip(ours, theirs, strict=True)]
    np.testing.assert_array_equal(np.transpose(found), looks.all_at_once(ours, theirs, 10))
