"""The warp around a mode, on densities with known integrals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pymodels.evidence import importance, modes, warping
from pymodels.evidence.bridge import Effort

pytestmark = pytest.mark.quick


def regression(points):
    """Five means and their log precision, as a normal likelihood with 12 degrees of freedom leaves them."""
    means, log_precision = points[:, :-1], points[:, -1:]
    of_means = stats.norm.logpdf(means, 0, np.exp(-log_precision / 2)).sum(axis=1)
    return of_means + stats.loggamma.logpdf(log_precision[:, 0], 6)


def banana(points):
    return stats.norm.logpdf(points[:, 0]) + stats.norm.logpdf(points[:, 1], points[:, 0] ** 2 / 8, 1)


def warped(log_density, d, scale=1.0):
    def gradient(points):
        steps = 1e-5 * np.eye(d) * scale
        slopes = [(log_density(points + step) - log_density(points - step)) / (2 * step.sum()) for step in steps]
        return log_density(points), np.column_stack(slopes)

    (mode,) = modes.climb(log_density, gradient, np.full((1, d), 0.1) * scale)
    return mode, warping.around(log_density, gradient, mode)


@pytest.mark.parametrize(("log_density", "d"), [(regression, 6), (banana, 2)])
def test_the_integral_is_right_and_its_error_honest(log_density, d):
    mode, warp = warped(log_density, d)
    runs = [
        importance.sample(log_density, [mode], np.random.default_rng(seed), Effort(2e-3), warp=warp).integral
        for seed in range(40)
    ]
    misses = sum(abs(run.log_value) > 2 * run.se for run in runs)
    assert stats.binomtest(misses, len(runs), 0.05, "greater").pvalue > 0.001
    assert max(abs(run.log_value) for run in runs) < 0.01


@pytest.mark.parametrize("share", [0, 0.02])
def test_a_shoulder_off_the_axes_makes_the_weights_uneven(share):
    def log_density(points):
        peak, shoulder = stats.multivariate_normal([0, 0]), stats.multivariate_normal([4, 4])
        return np.log((1 - share) * peak.pdf(points) + share * shoulder.pdf(points) + 1e-300).reshape(-1)

    found = importance.sample_if_even(log_density, warped(log_density, 2)[1], np.random.default_rng(0), Effort(), 4000)
    assert found is None if share else abs(found.integral.log_value) < 4 * found.integral.se + 1e-6


def test_a_second_peak_beyond_a_deep_valley_leaves_the_warp_one_to_one():
    def log_density(points):
        return np.logaddexp(stats.norm.logpdf(points[:, 0]), stats.norm.logpdf(points[:, 0], -28.7, 0.3) - 1)

    warp, scores = warped(log_density, 1)[1], np.linspace(-4, 4, 2001)[:, None]
    points, log_jacobian = warp(scores)
    np.testing.assert_allclose(np.trapezoid(np.exp(log_jacobian), scores[:, 0]), np.ptp(points), rtol=1e-3)
    np.testing.assert_allclose(warp.scores_of(points), scores, atol=1e-6)


def test_a_funnel_takes_far_fewer_points():
    mode, warp = warped(regression, 6)
    plain, with_warp = (
        importance.sample(regression, [mode], np.random.default_rng(0), Effort(2e-3), warp=one).integral
        for one in (None, warp)
    )
    assert with_warp.evaluations * 4 <= plain.evaluations


def test_the_draws_follow_the_density_and_none_is_repeated():
    (mode, warp), rng = warped(regression, 6), np.random.default_rng(0)
    found = importance.sample(regression, [mode], rng, Effort(2e-3), draws=4000, warp=warp)
    picked = found.resampled(4000, rng)
    points = found.points[picked]
    assert stats.kstest(points[:, -1], stats.loggamma(6).cdf).pvalue > 0.001
    assert stats.kstest(points[:, 0] * np.exp(points[:, -1] / 2), "norm").pvalue > 0.001
    assert np.allclose(found.log_densities[picked], regression(points))
    assert len(set(picked)) > 3980


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.floats(-9, 9), min_size=6, max_size=6), st.floats(-3, 3))
def test_the_jacobian_is_that_of_the_map_in_any_units(scores, log_unit):
    scale, point = np.array([10**log_unit, 1, 1, 1, 1, 1]), np.array([scores])
    warp = warped(lambda points: regression(points / scale), 6, scale)[1]
    slopes = (warp(point + 1e-6 * np.eye(6))[0] - warp(point - 1e-6 * np.eye(6))[0]) / 2e-6
    assert np.linalg.slogdet(slopes)[1] == pytest.approx(warp(point)[1][0], abs=1e-4)
    assert warp.scores_of(warp(point)[0]) == pytest.approx(point, abs=1e-6)
