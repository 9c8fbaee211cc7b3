"""Importance sampling with a mixture that it learns, on densities with known integrals."""

import numpy as np
import pytest
from scipy import special, stats

from pymodels.evidence import importance
from pymodels.evidence.bridge import Effort
from pymodels.evidence.modes import Mode

pytestmark = pytest.mark.quick

EFFORT = Effort(2e-3, 2**17)


def mode(point, variances, log_mass=0.0):
    return Mode(np.array(point, float), 0.0, np.diag(np.array(variances, float)), log_mass, True)


def banana(points):
    x, y = points.T
    return stats.norm.logpdf(x) + stats.norm.logpdf(y, x**2 / 2, 0.5)


def funnel(points):
    return stats.norm.logpdf(points[:, 0], 0, 0.7) + stats.norm.logpdf(points[:, 1:], 0, np.exp(points[:, :1])).sum(1)


def two_modes(points):
    parts = [stats.norm.logpdf(points, centre, sd).sum(axis=1) for centre, sd in ((0, 1), (30, 0.1))]
    return special.logsumexp(parts, axis=0, b=[[0.9], [0.1]])


CASES = {
    "banana": (banana, [mode([0, 0], [1, 0.25])]),
    "funnel": (funnel, [mode([-0.98, 0, 0], [0.49, 0.14, 0.14])]),
    "two modes": (two_modes, [mode([0, 0], [1, 1]), mode([30, 30], [0.01, 0.01], -2)]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_integral_is_right_and_its_error_honest(case):
    found = [importance.sample(*CASES[case], np.random.default_rng(seed), EFFORT).integral for seed in range(30)]
    scores = np.array([integral.log_value / integral.se for integral in found])
    assert stats.binomtest(int((abs(scores) > 2).sum()), 30, 0.05, "greater").pvalue > 0.001
    assert max(abs(integral.log_value) for integral in found) < 0.01


def test_the_draws_follow_the_density_and_are_seldom_repeated():
    rng = np.random.default_rng(0)
    found = importance.sample(*CASES["banana"], rng, EFFORT, draws=6400)
    picked = found.resampled(4000, rng)
    x, y = found.points[picked].T
    assert min(stats.kstest(z, "norm").pvalue for z in (x, (y - x**2 / 2) / 0.5)) > 0.001
    assert len(set(picked)) > 3980


def test_units_do_not_matter():
    scale = np.array([1e-9, 1e9])
    start = [mode([0, 0], scale**2 * [1, 0.25])]
    found = importance.sample(lambda points: banana(points / scale), start, np.random.default_rng(0), EFFORT).integral
    assert abs(found.log_value) < 4 * found.se


def test_it_does_not_vouch_for_a_density_with_no_integral():
    def endless(points):
        return -0.25 * np.log1p(points**2).sum(axis=1)

    with np.errstate(all="ignore"):
        assert importance.sample(endless, [mode([0, 0], [2, 2])], np.random.default_rng(0), EFFORT) is None
