"""The mass of users' priors against closed forms, poles at bounds, and likelihoods that are undefined."""

import numpy as np
import pytest
from helpers import PROGRAMS, log_integral
from scipy import special, stats

from pymodels import Model, Refusal
from pymodels.analysis import scores
from pymodels.evidence import gaussian
from pymodels.evidence.bridge import Effort
from pymodels.inference import normalising
from pymodels.models import preparing
from pymodels.models.options import Options

SHARES = np.array([0.2, 0.35, 0.5, 0.6, 0.85])


def levels(kind, size=3, shape=2.0):
    options, data = Options.of({}), {"kind": kind, "K": size, "y": 0.3, "shape": shape}
    (problem,) = preparing.prepare(preparing.resolve([PROGRAMS / "levels.stan"], options), data, options)
    return problem, np.random.default_rng(0).uniform(0.1, 0.9, (50, problem.density.dimension))


def fit(name, data, seed=1):
    return Model.from_file(PROGRAMS / f"{name}.stan").fit(data, seed=seed)


def assert_right(evidence, exact):
    assert abs(evidence.log_z - exact) < 4 * evidence.se + 1e-5
    assert evidence.se < 0.01


@pytest.mark.parametrize(
    ("kind", "exact"),
    [(1, 3 * np.log(0.5)), (2, 0), (3, 0), (4, 0)],
    ids=["half normal", "student", "random walk", "multivariate"],
)
def test_children_of_a_very_diffuse_parent(kind, exact):
    assert normalising.measure_mass(*levels(kind), Effort()).integral.log_value == pytest.approx(exact, abs=2e-5)


@pytest.mark.parametrize(("size", "shape"), [(2, 1.0), (4, 0.5), (9, 3.0)])
def test_simplexes_and_matrices_of_any_size(size, shape):
    mass = normalising.measure_mass(*levels(4, size, shape), Effort())
    assert mass.integral.log_value == pytest.approx(0, abs=2e-5)


@pytest.mark.parametrize("shape", [1.0, 2.5])
@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_stans_lkj_has_its_constant(size, shape):
    """By Lewandowski, Kurowicka and Joe's formula. At the identity, the density is its constant."""
    problem, points = levels(4, size, shape)
    free = size - np.arange(1, size)
    alpha = shape + (free - 1) / 2
    log_volume = (free * ((2 * alpha - 1) * np.log(2) + special.betaln(alpha, alpha))).sum()
    terms = [term for term in problem.written.reading.terms if term.reach.parameters & {"L", "R"}]
    assert problem.whole.sum_of(terms, 0 * points[:1])[0] == pytest.approx(-2 * log_volume)


@pytest.mark.parametrize("kind", [5, 6])
def test_levels_are_not_trusted_with_an_invalid_parent_or_a_missing_entry(kind):
    problem, points = levels(kind)
    rng = np.random.default_rng(0)
    written = normalising._written_prior(problem, points, rng)
    with np.errstate(all="ignore"):
        assert normalising.levels.measure(written, problem.hierarchy(points[0]), points, rng, Effort()) is None


def test_a_child_that_a_bound_cuts_is_no_level():
    problem, points = levels(7)
    aside = {problem.density.labels[level.coordinates[0]] for level in problem.hierarchy(points[0]).levels}
    assert aside == {"shares", "L", "R", "S"}


def test_only_a_quadratic_is_taken_for_a_normal():
    rng, precision = np.random.default_rng(0), np.eye(4) + 1

    def quadratic(points):
        return -0.5 * ((points @ precision) * points).sum(axis=1), -points @ precision

    def walled(points):
        return np.where(points[:, 0] > -2, quadratic(points)[0], -np.inf), quadratic(points)[1]

    def mixed(points):
        return np.logaddexp(quadratic(points)[0], quadratic(points - 60)[0]), quadratic(points)[1]

    assert gaussian.recognise(mixed, np.ones(4), rng) is None
    assert gaussian.recognise(quadratic, np.ones(4), rng).log_mass == pytest.approx(np.log((2 * np.pi) ** 2 / 5**0.5))
    assert gaussian.recognise(walled, np.ones(4), rng) is None


@pytest.mark.parametrize(("outcome", "a"), [(1, 0.5), (0, 0.5), (0, 0.05)])
def test_all_trials_alike(outcome, a):
    evidence = fit("all_successes", {"N": 8, "y": [outcome] * 8, "a": a}).evidence()
    assert_right(evidence, special.betaln(a + 8, a) - special.betaln(a, a))


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("outcome", [0, 1])
def test_a_pole_beyond_floating_point_is_refused(outcome, seed):
    with pytest.raises(Refusal, match="than floating point can show"):
        fit("all_successes", {"N": 8, "y": [outcome] * 8, "a": 0.01}, seed=seed).evidence()


def test_prior_draws_of_a_child_vary_with_its_parent():
    mu, spare = scores.prior_points(fit("kinds", {"N": 5, "y": SHARES, "kind": 6}).fitted, 2000, 1).T[:2]
    assert np.cov(mu, spare) == pytest.approx(np.array([[5, 1], [1, 1]]), rel=0.2)


def test_empty_counts():
    evidence = fit("poles", {"events": [0] * 4, "picks": [4, 0, 2], "a": 0.5}).evidence()
    assert_right(evidence, -0.5 * np.log(5) + stats.dirichlet_multinomial.logpmf([4, 0, 2], [0.5] * 3, 6))


@pytest.mark.parametrize(
    ("name", "data"),
    [("negative_variance", PROGRAMS / "fifteen_values.json"), ("overflow", {"N": 5, "y": SHARES, "kind": 3})],
)
def test_an_undefined_likelihood_is_refused(name, data):
    with pytest.raises(Refusal, match="likelihood is undefined for some values that the prior allows"):
        fit(name, data).evidence()


@pytest.mark.parametrize("kind", [1, 2])
def test_overflow_is_not_refused(kind):
    a = np.linspace(-8, 8, 4001)
    mean = special.expit(a[:, None])
    likelihood = stats.norm(0, np.exp(a[:, None])) if kind == 1 else stats.beta(5 * mean, 5 * (1 - mean))
    exact = log_integral(likelihood.logpdf(SHARES).sum(axis=1) + stats.norm.logpdf(a, 0, 1000), a)
    assert_right(fit("overflow", {"N": 5, "y": SHARES, "kind": kind}).evidence(), exact)
