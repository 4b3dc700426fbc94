"""Each interval covers the truth 93-98% of the time. At 2,500 trials, a seed moves it by about 0.4."""

import runpy
from pathlib import Path

import pytest

SIMULATIONS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "interval_coverage.py"))


@pytest.mark.parametrize("name", SIMULATIONS["GATED"])
def test_interval_covers_the_truth(name):
    assert 0.93 <= SIMULATIONS["coverage"](SIMULATIONS["GATED"][name], trials=2500) <= 0.98
