"""The estimators without Stan, on densities whose integrals are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pymodels import Refusal
from pymodels.evidence import mixture_bridge, modes
from pymodels.evidence.bridge import Effort, Integral, bridge, light_mode, total
from pymodels.evidence.prior_mass import WrittenPrior, measure
from pymodels.models.zoo import cells

pytestmark = pytest.mark.quick

QUICK = Effort(1e-9, 2**13)


def log_gamma(points):
    return (3 * points - np.exp(points)).sum(axis=1)


def draws_of_log_gamma(rng, d, correlation=0.0):
    """Exact marginals, in chains with the given autocorrelation."""
    z = rng.normal(size=(4, 1000, d))
    for step in range(1, 1000 * bool(correlation)):
        z[:, step] = correlation * z[:, step - 1] + np.sqrt(1 - correlation**2) * z[:, step]
    return np.log(special.gammaincinv(3, special.ndtr(z)))


def numerical(log_density):
    def gradient(points):
        steps = 1e-5 * np.eye(points.shape[1])
        slopes = [(log_density(points + step) - log_density(points - step)) / 2e-5 for step in steps]
        return log_density(points), np.transpose(slopes)

    return gradient


@pytest.mark.parametrize(("d", "largest_se"), [(1, 2e-4), (3, 2e-3), (30, 2e-2)])
def test_bridge_finds_a_skewed_integral(d, largest_se):
    rng = np.random.default_rng(d)
    found = bridge(log_gamma, draws_of_log_gamma(rng, d), rng, gradient=lambda p: (log_gamma(p), 3 - np.exp(p)))
    assert abs(found.log_value - d * np.log(2)) < 4 * found.se < 4 * largest_se


def test_errors_cover_the_truth_on_correlated_chains():
    rng = np.random.default_rng(0)
    runs = [bridge(log_gamma, draws_of_log_gamma(rng, 4, 0.8), rng, QUICK) for _ in range(120)]
    assert 0.89 <= np.mean([abs(run.log_value - 4 * np.log(2)) < 2 * run.se for run in runs]) <= 0.995


def test_control_draws_from_one_of_two_modes_give_the_wrong_integral():
    def mixture(points):
        return np.logaddexp(stats.norm.logpdf(points[:, 0]), stats.norm.logpdf(points[:, 0], 60))

    rng = np.random.default_rng(0)
    draws = rng.normal(size=(4, 1000, 1))
    found = bridge(mixture, draws, rng)
    assert abs(found.log_value - np.log(2)) > 100 * found.se
    surveyed = modes.survey(mixture, numerical(mixture), rng.uniform(-100, 100, (64, 1)), 8)
    (missed,) = modes.missed(mixture, surveyed, draws.reshape(-1, 1), found.log_value)
    assert missed.point[0] == pytest.approx(60, abs=1e-3)


@settings(max_examples=15)
@given(st.floats(-8, 8), st.floats(-1e5, 1e5), st.floats(-1e5, 1e5))
def test_bridge_follows_any_shift_scale_and_constant(log_scale, shift, constant):
    draws, scale = draws_of_log_gamma(np.random.default_rng(0), 2), 10**log_scale
    plain = bridge(log_gamma, draws, np.random.default_rng(1), QUICK)
    moved = bridge(
        lambda p: log_gamma(p / scale - shift) + constant, (draws + shift) * scale, np.random.default_rng(1), QUICK
    )
    assert moved.log_value - constant - 2 * np.log(scale) == pytest.approx(plain.log_value, abs=1e-6)


def test_a_light_mode_gets_its_mass_where_laplace_misses_most_of_it():
    def peak_on_a_shoulder(points):
        parts = [stats.norm.logpdf(points, 0, 1).sum(axis=1), np.log(4) + stats.norm.logpdf(points, 3, 4).sum(axis=1)]
        return np.logaddexp(*parts)

    (mode,) = modes.climb(peak_on_a_shoulder, numerical(peak_on_a_shoulder), np.zeros((1, 3)))
    found = light_mode(peak_on_a_shoulder, mode, np.random.default_rng(0))
    assert mode.log_mass < np.log(5) - 1
    assert abs(found.log_value - np.log(5)) < 4 * found.se < 0.1


def needle(points):
    return -0.5 * ((points / 0.01) ** 2).sum(axis=1)


LOG_NEEDLE = 30 * np.log(0.01 * np.sqrt(2 * np.pi))
TOO_WIDE = modes.Mode(np.zeros(30), 0.0, np.eye(30), log_mass=15 * np.log(2 * np.pi), smooth=True)


@pytest.mark.parametrize("heaviest", [-np.inf, TOO_WIDE.log_mass, TOO_WIDE.log_mass + 3])
def test_a_mode_that_no_point_can_reach_is_refused_if_it_may_matter(heaviest):
    with pytest.raises(Refusal, match="modes cannot be measured"):
        light_mode(needle, TOO_WIDE, np.random.default_rng(0), heaviest)


def test_a_slight_mode_that_no_point_can_reach_leaves_the_total_within_its_error():
    heavy = Integral(TOO_WIDE.log_mass + 6, 1e-6)
    found = total([heavy, light_mode(needle, TOO_WIDE, np.random.default_rng(0), heavy.log_value)])
    assert abs(found.log_value - np.logaddexp(heavy.log_value, LOG_NEEDLE)) < 2 * found.se < 0.01


def test_poor_overlap_is_refused():
    def thin_shell(points):
        return -0.5 * ((np.linalg.norm(points, axis=1) - 1) / 1e-5) ** 2

    rng = np.random.default_rng(0)
    draws = rng.normal(size=(4, 1000, 3))
    draws *= rng.normal(1, 1e-5, (4, 1000, 1)) / np.linalg.norm(draws, axis=2, keepdims=True)
    with pytest.raises(Refusal, match="Poor overlap"):
        bridge(thin_shell, draws, rng)


@pytest.mark.parametrize(("value", "message"), [(-np.inf, "not finite at some of the draws"), (np.inf, "infinite")])
def test_densities_that_are_not_finite_are_refused(value, message):
    rng = np.random.default_rng(0)
    edge = 2 if value < 0 else 5
    with pytest.raises(Refusal, match=message):
        bridge(lambda p: np.where(p[:, 0] > edge, value, -0.5 * p[:, 0] ** 2), rng.normal(size=(4, 1000, 1)), rng)


def mass(log_density, d=2):
    prior = WrittenPrior(log_density, numerical(log_density), list("abcdef")[:d], lambda _: pytest.fail("It sampled."))
    rng = np.random.default_rng(0)
    return measure(prior, rng.normal(0.5, 0.1, (200, d)), rng, Effort()).integral


@pytest.mark.parametrize(
    ("second", "exact"),
    [
        (lambda b: -0.5 * (b / 1e8) ** 2, np.log(1e8 * np.sqrt(2 * np.pi))),
        (lambda b: -np.log1p(b**2), np.log(np.pi)),
        (lambda b: -0.55 * np.log1p(b**2), special.betaln(0.5, 0.05)),
        (lambda b: np.where(abs(b) < 3, 0, -np.inf), np.log(6)),
        (lambda b: np.logaddexp(-(b**2), -((b - 5000) ** 2)), np.log(2 * np.sqrt(np.pi))),
    ],
)
def test_wide_heavy_walled_and_mixed_priors_have_their_mass(second, exact):
    found = mass(lambda p: stats.norm.logpdf(p[:, 0]) + second(p[:, 1]))
    assert found.log_value == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize("second", [lambda b: 0 * b, lambda b: -0.5 * np.log1p(b**2), lambda b: -np.logaddexp(0, b)])
def test_improper_priors_are_refused_by_name(second):
    with pytest.raises(Refusal, match="prior of 'b' is missing or improper"):
        mass(lambda p: stats.norm.logpdf(p[:, 0]) + second(p[:, 1]))


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(0.01, 5), st.booleans())
def test_compressed_cells_keep_a_smooth_curves_likelihood(seed, half, logged):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 1.5, 3000) if logged else rng.uniform(0, 10, 3000).round(2)
    y = x / (1 + x) + rng.normal(0, 0.1, 3000)
    few = cells.compressed(cells.pooled(x, y))
    curve, at_cells = 0.1 + x / (half + x), 0.1 + few.key / (half + few.key)
    squares = few.size * (few.mean - at_cells) ** 2 + few.squares
    assert len(few.key) < 250
    assert squares.sum() == pytest.approx(((y - curve) ** 2).sum(), rel=1e-8)
    assert (squares / at_cells**2).sum() == pytest.approx(((y / curve - 1) ** 2).sum(), rel=1e-6)


@np.errstate(all="ignore")
def test_a_mixture_bridge_has_honest_errors_on_lumps_that_defeat_one_proposal():
    shifts, shares = np.array([[0.0] * 6, [9, -9, 0, 0, 0, 0], [0, 0, 7, 7, 7, 0]]), np.array([0.6, 0.3, 0.1])

    def lumps(points):
        return special.logsumexp([log_gamma(points - shift) for shift in shifts], b=shares[:, None], axis=0)

    rng, misses = np.random.default_rng(0), []
    for _ in range(40):
        draws = draws_of_log_gamma(rng, 6, 0.5) + rng.choice(shifts, (4, 1000), p=shares)
        found = mixture_bridge.integrate(lumps, draws, rng, QUICK)
        misses.append((found.log_value - 6 * np.log(2)) / found.se)
    assert 0.6 < np.sqrt(np.mean(np.square(misses))) < 1.4
    assert found.se < bridge(lumps, draws, rng, QUICK).se / 3
