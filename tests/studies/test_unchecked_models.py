"""Seeded runs of benchmarks/unchecked_models.py. A fault would give a verdict in most trials."""

import numpy as np
import pytest
from scaling_law import one_law, rates
from unchecked_models import FAIR, UNFAIR, shares

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", [name for name in UNFAIR if "Grids" not in name])
def test_a_false_claim_is_seldom_supported(name, thorough):
    supported, _ = shares(UNFAIR[name], 10 if thorough else 4)
    assert supported <= (0.1 if thorough else 0.25)


@pytest.mark.parametrize("name", [name for name in FAIR if "Grids" not in name])
def test_a_true_claim_keeps_its_verdict(name, thorough):
    supported, withheld = shares(FAIR[name], 8 if thorough else 4)
    assert withheld == 0
    assert supported >= 0.5


def test_intervals_allow_for_each_sizes_own_error(thorough):
    """With settings as the units, each of these covers 70 to 80% of the time."""
    held = rates(one_law, 20 if thorough else 12, shape=(6, 5), by_size=0.01, noise=0.003)
    assert np.mean([held[name] for name in ("α", "E", "Best N", "New run beyond")]) >= 0.9
