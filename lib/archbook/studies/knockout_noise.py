"""Simulated items with no anchoring in them, which draw the two groups all the same."""

import numpy as np
from scipy.special import expit

from archbook.studies.knockout import Knockouts

ITEMS, LAYERS, CLEAN_SPREAD, LARGEST_NOISE = 600, 32, 2.0, 4.0


def simulate_noise(rng: np.random.Generator) -> Knockouts:
    """Every intervention adds its own noise to the probe's logit, the same for all items and growing with depth."""
    layers = np.arange(1.0, LAYERS + 1)
    logits = rng.normal(0, CLEAN_SPREAD, (ITEMS, LAYERS))
    after = {
        condition: expit(logits + rng.normal(0, LARGEST_NOISE * layers / LAYERS, logits.shape))
        for condition in ("question", "random", "patch")
    }
    return Knockouts("simulated noise", layers, expit(logits), after, np.arange(ITEMS))
