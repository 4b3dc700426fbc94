"""Estimators on data whose answer is known exactly."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

from archbook.stats import quantiles, seeds
from archbook.stats.estimate import Estimate
from archbook.stats.interpolation import LossSurface
from archbook.stats.rounding import rounding_unit
from archbook.stats.scaling import Arm, shared_curve
from archbook.stats.seeds import unbeaten_arms
from archbook.stats.surface import fit_surface
from archbook.stats.surface_contrast import Contrast
from archbook.stats.surface_grid import Grid


def test_pooling_two_arms_noise_gives_students_test():
    variant, baseline = np.array([3.1, 3.4, 3.2]), np.array([2.0, 2.6, 2.1, 2.2])
    expected = stats.ttest_ind(variant, baseline).confidence_interval()
    assert seeds.pooled(variant, baseline, [variant, baseline]).interval() == pytest.approx(expected)


def test_a_difference_of_quantiles_needs_an_interval_on_both_sides():
    median = quantiles.best_of(np.arange(20.0), 1, highest=True)
    assert quantiles.difference(median, median.without_interval()).interval() is None
    assert quantiles.difference(median.without_interval(), median).interval() is None


@pytest.mark.parametrize(
    ("values", "unit"),
    [([70, 90], 1), ([3.1, 2.25], 0.01), ([0.000123456, 0.000234567], 1e-9), ([np.pi, np.e], 0)],
)
def test_the_rounding_unit_is_the_last_decimal_place_in_use(values, unit):
    assert rounding_unit(np.array(values, float)) == pytest.approx(unit, rel=1e-9, abs=0)


def test_a_shared_curve_gives_the_gap_at_each_size():
    baseline, variant = np.geomspace(1, 100, 5), np.geomspace(3, 50, 4)
    curve = shared_curve(Arm(variant, 3 * variant**-0.1 * np.exp(0.02)), Arm(baseline, 3 * baseline**-0.1))
    assert curve.compare().gaps == pytest.approx([2] * 4)


@pytest.mark.parametrize("size", [2e7, 5e9])
def test_an_interpolated_surface_finds_the_size_that_has_a_loss(size):
    def law(params, tokens):
        return 100 * params**-0.1 * tokens**-0.05

    params, tokens = (axis.ravel() for axis in np.meshgrid(np.geomspace(1e7, 1e10, 4), [1e9, 2e9, 4e9]))
    surface = LossSurface.through(params, tokens, law(params, tokens))
    assert surface.size_matching(law(size, 3e9), 3e9) == pytest.approx(size)


def test_a_compute_multiplier_is_of_two_runs_that_have_the_same_loss():
    rng = np.random.default_rng(0)
    params, ratios = (axis.ravel() for axis in np.meshgrid(np.geomspace(2e7, 1e9, 5), [5, 20, 80, 320]))
    tokens = params * ratios

    def fit(efficiency):
        """An arm whose parameters and tokens are each worth so many of the baseline's."""
        loss = 1.7 + 400 * (efficiency * params) ** -0.34 + 400 * (efficiency * tokens) ** -0.28
        return fit_surface(Grid(params, tokens, loss * np.exp(rng.normal(0, 0.001, len(loss)))), draws=4)

    variant, baseline = fit(1.2), fit(1)
    match = Contrast(variant, baseline, variant.grid).compute_multiplier()
    multiplier = np.exp(match.log_ratio[0])
    assert multiplier == pytest.approx(1.2**2, rel=0.03)
    assert np.prod(match.baseline_run) / np.prod(match.variant_run) == pytest.approx(multiplier)
    assert baseline.loss(*np.transpose([match.baseline_run])) == pytest.approx(
        variant.loss(*np.transpose([match.variant_run]))
    )


@pytest.mark.parametrize(
    ("tries", "lead", "best"),
    [
        ({"a": 1, "b": 1}, 1.9, ["a", "b"]),  # 1.96 standard errors, as for their gap's interval
        ({"a": 1, "b": 1}, 2.0, ["a"]),
        ({"a": 1, "b": 1, "c": 1}, 1.9, ["a", "b", "c"]),  # one-sided, at 5% over two rivals
        ({"a": 1, "b": 1, "c": 1}, 2.0, ["a"]),
        ({"a": 4, "b": 1, "c": 1}, 2.3, ["a", "b", "c"]),  # 2.33 for five rival settings
        ({"a": 4, "b": 1, "c": 1}, 2.4, ["a"]),
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_an_arm_may_be_the_best_unless_a_rival_clearly_beats_it(tries, lead, best, sign):
    def gap(first, second, error=1):
        return Estimate.from_t(sign * lead * ((first == "a") - (second == "a")), error, 1e9, 10, "")

    assert unbeaten_arms(tries, gap, sign, 0.95) == best
    assert unbeaten_arms(tries, partial(gap, error=0), sign, 0.95) == list(tries)
