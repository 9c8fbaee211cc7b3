"""The tests and rates of screens, with no Stan. benchmarks/discoveries.py has the long simulations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from pymodels.batch import discovery, moderated, significance
from pymodels.batch.significance import Question, summarise
from pymodels.batch.spreads import NoisePrior, Spreads, learn, single_cell_p
from pymodels.data.observations import Covariate, Factor, Observations

pytestmark = pytest.mark.quick


def p_values(y, sizes=None, x=None, **question):
    group = None if sizes is None else np.repeat(np.arange(len(sizes)), sizes)
    labels = () if sizes is None else tuple("abcdef"[: len(sizes)])
    factors = () if group is None else (Factor("group", labels, group),)
    covariates = () if x is None else (Covariate("x", x),)
    levels = [summarise(Observations(row, factors=factors, covariates=covariates)) for row in y]
    return significance.p_values(levels, Question(**question))


def one_level(squares, df):
    return Spreads(np.array([squares], float), np.array([df], float), np.full((1, len(df)), -1))


@pytest.mark.parametrize("difference", [0.5, 3, 12])
def test_with_no_scatter_of_cells_the_test_is_the_moderated_t(difference):
    prior = NoisePrior(np.full((1, 2), 2.0), level_shape=3, cell_shape=1e6, erratic_share=1e-15)
    means = moderated.Means(np.array([[0, difference]]), np.array([[3.0, 5.0]]))
    variance = (6 * 2 + 1 + 7) / (6 + 2 + 4)
    exact = 2 * stats.t.sf(difference / np.sqrt(variance * (1 / 3 + 1 / 5)), 12)
    assert moderated.p_values(means, one_level([1, 7], [2, 4]), prior)[0] == pytest.approx(exact, rel=0.01)
    estimate = np.array([difference / np.sqrt(1 / 3 + 1 / 5)])
    assert single_cell_p(prior, estimate, np.array([8.0]), np.array([6.0]))[0] == pytest.approx(exact, rel=1e-6)


@pytest.mark.parametrize("difference", [1, 3, 8])
def test_with_no_scatter_of_levels_the_test_is_near_behrens_fisher(difference):
    prior = NoisePrior(np.ones((1, 2)), level_shape=1e6, cell_shape=1, erratic_share=1e-15)
    first, second = stats.t(4, scale=np.sqrt((2 + 3) / 4 / 3)), stats.t(7, scale=np.sqrt((2 + 9) / 7 / 6))
    exact = 2 * integrate.quad(lambda error: first.pdf(error) * second.sf(difference - error), -np.inf, np.inf)[0]
    means = moderated.Means(np.array([[0.0, difference]]), np.array([[3.0, 6.0]]))
    assert moderated.p_values(means, one_level([3, 9], [2, 5]), prior)[0] == pytest.approx(exact, rel=0.25)


def test_a_level_alone_gets_the_plain_t_test():
    y = np.array([[3.1, 4.0, 4.4, 5.2]])
    assert p_values(y)[0][0] == pytest.approx(stats.ttest_1samp(y[0], 0).pvalue, rel=0.15)


def test_the_prior_of_the_noise_is_recovered():
    rng, df = np.random.default_rng(0), np.full((4000, 2), 5.0)
    variance = np.array([2, 18]) / rng.gamma(3, 1 / 3, (4000, 1))
    prior, _ = learn(Spreads(variance * rng.chisquare(df), df, np.tile([0, 1], (4000, 1))))
    np.testing.assert_allclose(prior.typical[0], [2, 18], rtol=0.08)
    assert prior.level_shape == pytest.approx(3, rel=0.2)
    assert prior.cell_shape > 15


NULLS = {
    "a small group is noisier": lambda rng: (rng.normal(0, [4] * 3 + [1] * 10, (4000, 13)), {"sizes": (3, 10)}),
    "controls are 1": lambda rng: (rng.normal(1, [0] * 3 + [0.1] * 3, (4000, 6)), {"sizes": (3, 3)}),
    "three groups": lambda rng: (rng.normal(0, [4] * 2 + [1] * 12, (4000, 14)), {"sizes": (2, 6, 6)}),
    "one skewed sample": lambda rng: (rng.exponential(size=(4000, 6)) - 1, {}),
    "a wild value at a far x": lambda rng: (rng.lognormal(size=(4000, 7)), {"x": 3.0 ** np.arange(7)}),
}


@pytest.mark.parametrize("name", NULLS)
def test_null_p_values_are_calibrated_where_students_are_not(name):
    y, design = NULLS[name](np.random.default_rng(1))
    if "x" in design:
        plain = stats.pearsonr(design["x"], y, axis=1).pvalue
    elif "sizes" in design:
        plain = stats.f_oneway(*np.hsplit(y, np.cumsum(design["sizes"])[:-1]), axis=1).pvalue
    else:
        plain = stats.ttest_1samp(y, 0, axis=1).pvalue
    most = stats.binom.ppf(0.999, len(y), 0.01)
    assert (p_values(y, **design)[0] < 0.01).sum() <= most < (plain < 0.01).sum()


def test_sharing_the_noise_finds_more_than_t_tests_and_logarithms_are_taken_when_they_help():
    rng = np.random.default_rng(2)
    real = np.arange(500) < 100
    y = rng.normal(rng.normal(10, 2, (500, 1)) + np.outer(real, [0, 0, 0, 2, 2, 2]), 0.5)
    plain = stats.false_discovery_control(stats.ttest_ind(y[:, :3], y[:, 3:], axis=1).pvalue) <= 0.05
    for values, name in ((y, "moderated"), (np.exp(y), "moderated, log scale")):
        p, names = p_values(values, (3, 3))
        assert set(names) == {name}
        assert (discovery.from_p_values(p, names, adaptive=True).q_value[real] <= 0.05).sum() > plain[real].sum() + 20


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(1, 30), st.lists(st.integers(2, 5), min_size=2, max_size=4), st.integers(-40, 40), st.integers(0, 99)
)
def test_p_values_depend_on_neither_the_units_nor_the_order_of_levels(count, sizes, exponent, seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(0, rng.lognormal(0, 1, (count, 1)), (count, sum(sizes)))
    p = p_values(y, sizes)[0]
    assert ((p > 0) & (p <= 1)).all()
    np.testing.assert_array_equal(p_values(y[::-1], sizes)[0][::-1], p)
    np.testing.assert_allclose(p_values(y * 10.0**exponent, sizes)[0], p, rtol=0.05)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_values_are_benjamini_and_hochbergs_or_at_least_half_of_them(p):
    exact = stats.false_discovery_control(p)
    plain, adaptive = (discovery.from_p_values(np.array([*p, np.nan]), "", choice) for choice in (False, True))
    np.testing.assert_allclose(plain.q_value, [*exact, np.nan], atol=1e-300)
    assert (abs(adaptive.q_value[:-1] - 0.75 * exact) <= 0.25 * exact + 1e-12).all()


def test_the_null_probability_is_the_share_of_nulls_among_like_levels():
    rng = np.random.default_rng(3)
    real = rng.random(20_000) < 0.2
    local = discovery.from_p_values(2 * stats.norm.sf(abs(rng.normal(3 * real))), "", adaptive=True).null_probability
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9)):
        like = (low <= local) & (local < high)
        assert np.mean(~real[like]) == pytest.approx(local[like].mean(), abs=0.05)


def test_bayes_factors_keep_the_rate_whatever_the_share_and_size_of_effects():
    rng = np.random.default_rng(4)
    real = rng.random(20_000) < 0.3
    z = rng.normal(8 * real)
    log_z = np.column_stack([stats.norm.logpdf(z), stats.norm.logpdf(z, 0, 1.5), np.full(len(z), np.nan)])
    found = discovery.from_bayes_factors(log_z, np.array([True, False, False])).q_value <= 0.05
    assert np.mean(~real[found]) < 0.05 < np.mean(found[real])
