"""Each interval covers the truth 93-98% of the time. At 4,000 trials, a seed moves it by about 0.3."""

import runpy
from pathlib import Path

import pytest

SIMULATIONS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "interval_coverage.py"))


@pytest.mark.parametrize("name", SIMULATIONS["GATED"])
def test_interval_covers_the_truth(name):
    assert 0.93 <= SIMULATIONS["coverage"](SIMULATIONS["GATED"][name], trials=4000) <= 0.98
