"""The estimators for many dimensions, on densities whose integrals and exact draws are known."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pymodels.evidence import annealing, blocks, estimating, whitening
from pymodels.evidence.bridge import Effort, PoorOverlap, bridge

pytestmark = pytest.mark.quick
LOG_MASS = 7.0


def normal(precision, centre=0.0):
    def gradient(points):
        slopes = -(points - centre) @ precision
        return (slopes * (points - centre)).sum(axis=1) / 2, slopes

    return gradient


def found_blocks(links):
    precision = np.eye(len(links)) * len(links) + np.maximum(links, links.T)
    return blocks.find(normal(precision), *np.random.default_rng(0).normal(size=(2, len(links))))


def test_the_smaller_of_two_crossed_sets_is_shared():
    links = np.zeros((70, 70))
    links[:10, 10:] = 1
    found = found_blocks(links)
    assert found.shared.tolist() == list(range(10)) and found.largest == 1


def test_a_time_series_is_cut_into_blocks():
    found = found_blocks(np.eye(900, k=1))
    assert len(found.shared) < 60 and sorted([*found.shared, *found.own]) == list(range(900))


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(0, 4))
def test_a_normal_with_blocks_is_found_exactly_from_few_draws(seed, size, shared):
    rng, d = np.random.default_rng(seed), 20 * size + shared
    owner = np.append(np.repeat(np.arange(20), size), [-1] * shared)
    links = (owner[:, None] == owner) | (owner < 0) | (owner[:, None] < 0)
    root = np.triu(links) * rng.normal(0, 0.2, (d, d)) * (1 - np.eye(d)) + np.eye(d)
    gradient, draws = normal(root.T @ root, 3.0), 3 + np.linalg.solve(root, rng.normal(size=(d, 200))).T
    fitted = whitening.fit(blocks.find(gradient, *draws[:2]), draws, gradient(draws)[1])
    white = fitted.white(draws)
    np.testing.assert_allclose(fitted.points(white), draws, atol=1e-8)
    np.testing.assert_allclose(fitted.white_slopes(gradient(draws)[1]), -white, atol=0.02)


def funnel(count, rng, draws=2000):
    """A normal log scale, and `count` children whose mean and sd both depend on it."""

    def gradient(points):
        top, z = points[:, :1], (points[:, 1:] - np.sin(points[:, :1])) * np.exp(-points[:, :1])
        heights = stats.norm.logpdf(top[:, 0]) - (z**2 / 2 + top + np.log(2 * np.pi) / 2).sum(axis=1)
        of_top = -top + (z**2 - 1 + z * np.cos(top) * np.exp(-top)).sum(axis=1, keepdims=True)
        return heights + LOG_MASS, np.hstack([of_top, -z * np.exp(-top)])

    top = rng.normal(size=(draws, 1))
    return gradient, np.hstack([top, np.sin(top) + np.exp(top) * rng.normal(size=(draws, count))])


def skewed(d, rng, is_rotated, shape=3.0):
    """Logs of gammas."""
    turn = stats.ortho_group.rvs(d, random_state=rng) if is_rotated else np.eye(d)

    def gradient(points):
        logs = points @ turn
        heights = (shape * logs - np.exp(logs) - special.gammaln(shape)).sum(axis=1)
        return heights + LOG_MASS, (shape - np.exp(logs)) @ turn.T

    return gradient, np.log(rng.gamma(shape, size=(2000, d))) @ turn.T


def integral(gradient, draws, rng, **effort):
    chains = draws.reshape(4, -1, draws.shape[1])
    return estimating.integrate(lambda points: gradient(points)[0], gradient, chains, rng, Effort(**effort))


def test_a_funnel_of_thousands_is_exact_in_far_less_memory_than_the_square():
    rng = np.random.default_rng(0)
    gradient, draws = funnel(5000, rng, draws=200)
    tracemalloc.start()
    found = integral(gradient, draws, rng)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert abs(found.log_value - LOG_MASS) < 4 * found.se < 0.01
    assert peak < 8 * 5000**2


@pytest.mark.parametrize("is_rotated", [False, True])
def test_annealing_answers_where_a_bridge_has_no_overlap(is_rotated):
    rng = np.random.default_rng(0)
    gradient, draws = skewed(220, rng, is_rotated, shape=2.0)
    with pytest.raises(PoorOverlap):
        bridge(lambda points: gradient(points)[0], draws[None], rng, Effort(evaluations=2**12))
    found = integral(gradient, draws, rng, gradients=2**15)
    assert abs(found.log_value - LOG_MASS) < 4 * found.se < 0.2


def test_the_errors_of_annealing_cover_the_truth_beside_a_wall():
    misses = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        whole, draws = skewed(12, rng, is_rotated=False)
        draws = draws[draws[:, 0] > 0.5]

        def gradient(points, whole=whole):
            heights, slopes = whole(points)
            return np.where(points[:, 0] > 0.5, heights, -np.inf), slopes

        fitted = whitening.fit(blocks.Blocks(np.arange(12), []), draws[:500], whole(draws[:500])[1])
        with np.errstate(all="ignore"):
            found = annealing.anneal(gradient, fitted, draws[500:], rng, 0.01, 2**13)
        misses.append((found.log_value - LOG_MASS - stats.gamma.logsf(np.exp(0.5), 3)) / found.se)
    assert np.mean(np.abs(misses) < 2) >= 0.85 and 0.7 < np.sqrt(np.mean(np.square(misses))) < 1.35
