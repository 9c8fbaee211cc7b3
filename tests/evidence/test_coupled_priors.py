"""The mass of priors whose parameters depend on each other, against closed forms and with no Stan."""

import numpy as np
import pytest
from scipy import special, stats

from pymodels import Refusal
from pymodels.evidence import structure
from pymodels.evidence.bridge import Effort
from pymodels.evidence.prior_mass import WrittenPrior, measure

pytestmark = pytest.mark.quick
LOG_ROOT_2_PI = 0.5 * np.log(2 * np.pi)
CHAINS = (4, 1000)


def with_slopes(log_density):
    """By a complex step, which is exact but for rounding, as Stan's gradients are."""

    def gradient(points):
        steps = 1e-30j * np.eye(points.shape[1])
        return log_density(points), np.transpose([log_density(points + step).imag * 1e30 for step in steps])

    return gradient


def measured(log_density, points, chains=None):
    """The mass, and the coordinates of each call of the sampler, which answers with `chains`."""
    sampled = []

    def sample(block):
        sampled.append(block.tolist())
        assert chains is not None, "It sampled."
        return chains

    labels = list("abcdefgh")[: points.shape[1]]
    prior = WrittenPrior(log_density, with_slopes(log_density), labels, sample)
    return measure(prior, points, np.random.default_rng(1), Effort()), sampled


def near_zero(d):
    return np.random.default_rng(0).normal(0.2, 0.3, (200, d))


def funnel(points, precision_of_mean=1):
    """A mean, a log sd, and the rest normal around that mean; all without their constants."""
    mean, log_sd, leaves = points[:, :1], points[:, 1:2], points[:, 2:]
    children = -0.5 * ((leaves - mean) * np.exp(-log_sd)) ** 2 - log_sd
    return (-0.5 * precision_of_mean * mean**2 - 0.5 * log_sd**2).sum(axis=1) + children.sum(axis=1)


def test_links_are_found_between_parents_and_children_only():
    links = structure.links_by_gradient(with_slopes(funnel), near_zero(5))
    assert links[:2, 2:].all()
    assert not links[2:, 2:].any()


def test_a_centred_hierarchy_is_undone_with_no_sampling():
    mass, _ = measured(funnel, near_zero(6))
    assert mass.integral.log_value == pytest.approx(6 * LOG_ROOT_2_PI, abs=1e-4)
    mean, log_sd, child = mass.draws.T[:3]
    assert stats.kstest((child - mean) * np.exp(-log_sd), "norm").pvalue > 1e-3


def test_a_random_walk_has_its_exact_mass():
    def walk(points):
        return -0.5 * ((np.diff(points, prepend=0) / 0.3) ** 2).sum(axis=1)

    mass, _ = measured(walk, near_zero(6))
    assert (mass.integral.log_value, mass.integral.se) == (pytest.approx(6 * (LOG_ROOT_2_PI + np.log(0.3))), 0)


def test_only_the_block_that_cannot_be_undone_is_sampled():
    shape = np.array([2.0, 3.0, 4.0])

    def dirichlet_and_cauchy(points):
        logits = points[:, :2]
        return logits @ shape[:2] - shape.sum() * np.log(1 + np.exp(logits).sum(axis=1)) - np.log(1 + points[:, 2] ** 2)

    shares = np.random.default_rng(0).dirichlet(shape, CHAINS)
    chains = np.dstack([np.log(shares[..., :2] / shares[..., 2:]), np.zeros(CHAINS)])
    mass, sampled = measured(dirichlet_and_cauchy, near_zero(3), chains)
    exact = special.gammaln(shape).sum() - special.gammaln(shape.sum()) + np.log(np.pi)
    assert sampled == [[0, 1]]
    assert abs(mass.integral.log_value - exact) < 4 * mass.integral.se < 0.005


def test_a_wall_between_parameters_is_found_although_no_gradient_shows_it():
    def ordered(points):
        return np.where(points[:, 0].real < points[:, 1].real, -0.5 * (points**2).sum(axis=1), -np.inf)

    chains = np.sort(np.random.default_rng(0).normal(size=(*CHAINS, 2)))
    mass, sampled = measured(ordered, chains[0], chains)
    assert sampled == [[0, 1]]
    assert abs(mass.integral.log_value - np.log(np.pi)) < 4 * mass.integral.se < 0.02


def test_a_hierarchy_with_a_flat_mean_is_refused_by_name():
    with pytest.raises(Refusal, match="prior of 'a' is missing or improper"):
        measured(lambda points: funnel(points, precision_of_mean=0), near_zero(6))
