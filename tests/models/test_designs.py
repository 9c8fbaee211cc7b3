"""The Stan program of designs, against the covariance matrix of y written out in full."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, special, stats

from pymodels import Model, calibrate

WIDE = 1e7  # the variance of the mean, which stands in for its flat prior


@pytest.fixture(scope="module")
def table():
    """Unbalanced and incomplete: subjects crossed with items, and sessions nested in subjects."""
    rng = np.random.default_rng(0)
    n = 70
    table = pd.DataFrame(
        {
            "a": rng.choice(["p", "q", "r"], n),
            "b": rng.choice(["u", "v"], n),
            "x": rng.normal(50, 10, n),
            "who": rng.integers(9, size=n),
            "item": rng.integers(4, size=n),
            "day": rng.integers(2, size=n),
        }
    )
    table = table[(table.a != "r") | (table.b != "v")].reset_index(drop=True)
    return table.assign(y=100 + 3 * rng.normal(size=len(table)) + table.who + 0.1 * table.x + 2 * (table.a == "p"))


def pieces(table):
    def same(*names):
        return np.all([table[name].to_numpy()[:, None] == table[name].to_numpy() for name in names], axis=0)

    a, b = (pd.get_dummies(table[name]).to_numpy(float) @ linalg.helmert(table[name].nunique()).T for name in "ab")
    return same, a, b, stats.zscore(table.x.to_numpy(), ddof=1)[:, None]


def zellner(*columns):
    x = np.hstack(columns)
    x = x - x.mean(axis=0)
    return len(x) * x @ np.linalg.pinv(x)


def correlated(columns, g, partial):
    """Of two or three effects, from the partial correlations of a C-vine."""
    rho = np.eye(len(g))
    rho[1, 0] = partial[0]
    if len(g) == 3:
        rho[2, 0] = partial[1]
        rho[2, 1] = partial[2] * np.sqrt((1 - partial[0] ** 2) * (1 - partial[1] ** 2)) + partial[0] * partial[1]
    scaled = np.hstack([np.ones((len(columns), 1)), columns]) * np.sqrt(g)
    return scaled @ (rho + np.tril(rho, -1).T) @ scaled.T


def crossed(table, g, partial):
    same, a, b, x = pieces(table)
    fixed = g[0] * a @ a.T + g[1] * b @ b.T + g[2] * (a @ a.T) * (b @ b.T) + g[3] * zellner(x, x * b)
    return fixed + same("who") * (g[4] + g[5] * x @ x.T) + same("item") * correlated(b, g[6:8], partial)


def nested(table, g, partial):
    same, a, *_ = pieces(table)
    return g[0] * a @ a.T + same("who") * correlated(a, g[[1, 2, 2]], partial) + g[3] * same("who", "day")


DESIGNS = {
    "y ~ a * b + x * b + (x || who) + (b | item)": (crossed, [0.5, 0.5, 0.5, 8**-0.5, 1, 1, 1, 1], [1]),
    "y ~ a + (a | who) + (1 | who:day)": (nested, [0.5, 1, 1, 1], [1.5, 1.5, 1]),
}


@pytest.fixture(scope="module", params=DESIGNS)
def case(request, table):
    fit = Model.from_formula(request.param).fit(table, seed=1, draws=250)
    return fit, *DESIGNS[request.param]


def at(case, table, point):
    """y's covariance over sigma squared without the mean's part, sigma, and the log prior."""
    fit, covariance, scales, shapes = case
    g, partial = np.exp(point[: len(scales)]), np.tanh(point[len(scales) : -1])
    log_prior = np.sum(stats.invgamma.logpdf(g, 0.5, scale=np.square(scales) / 2) + np.log(g))
    log_prior += np.sum(stats.beta.logpdf((partial + 1) / 2, shapes, shapes) + np.log((1 - partial**2) / 2))
    sigma = fit.fitted.problem.effects(point[None], 1).sigma[0] * table.y.std()
    return np.eye(len(table)) + covariance(table, g, partial), sigma, log_prior


def test_the_density_is_that_of_the_full_covariance(case, table):
    problem, y, freedom = case[0].fitted.problem, table.y.to_numpy(), len(table) - 1
    for point in np.random.default_rng(1).normal(size=(4, problem.density.dimension)):
        covariance, _, log_prior = at(case, table, point)
        contrasts = linalg.helmert(len(y))
        reduced = contrasts @ covariance @ contrasts.T
        squares = contrasts @ y @ np.linalg.solve(reduced, contrasts @ y)
        expected = special.gammaln(freedom / 2) - freedom / 2 * np.log(np.pi * squares) - np.log(2 * len(y) ** 0.5)
        expected -= np.linalg.slogdet(reduced)[1] / 2 + np.log((np.ptp(y) + 6 * y.std(ddof=1)) * np.log(200))
        assert problem.for_evidence()(point[None, :-1])[0] == pytest.approx(expected + log_prior, abs=1e-5)


@pytest.mark.parametrize("unit", [None, "who", "the other"])
def test_what_is_left_out_has_its_conditional_normal(case, table, unit):
    problem, y = case[0].fitted.problem, (table.y - table.y.mean()).to_numpy()
    point = np.random.default_rng(2).normal(size=problem.density.dimension)
    covariance, sigma, _ = at(case, table, point)
    covariance = sigma**2 * (covariance + WIDE)
    if unit is None:
        codes, found = np.arange(len(y)), problem.log_lik(point[None])
    else:
        factor = problem.given.units[unit != "who"]
        codes, found = factor.codes, problem.by_unit(factor.name)[1](point[None], None)
    precision = np.linalg.inv(covariance)
    expected = []
    for rows in (np.flatnonzero(codes == code) for code in range(codes.max() + 1)):
        given_rest = np.linalg.inv(precision[np.ix_(rows, rows)])
        expected.append(
            stats.multivariate_normal.logpdf(given_rest @ (precision @ y)[rows], cov=(given_rest + given_rest.T) / 2)
        )
    assert found[0] == pytest.approx(expected, abs=1e-4)


def test_drawn_effects_and_prior_simulations_have_the_right_moments(case, table):
    problem, y, count = case[0].fitted.problem, table.y.to_numpy(), 20_000
    point = np.random.default_rng(3).normal(size=problem.density.dimension)
    covariance, sigma, _ = at(case, table, point)
    precision = np.linalg.inv(covariance + WIDE)
    drawn = problem.predict(np.tile(point, (count, 1)), 5)
    assert drawn.mean(axis=0) == pytest.approx(y - precision @ (y - y.mean()), abs=7 * sigma / count**0.5)
    assert np.cov(drawn.T) / sigma**2 == pytest.approx(2 * np.eye(len(y)) - precision, abs=0.1)

    simulated = problem._simulated("y_rep", np.tile(point, (count, 1)), 7, None, draws=1, from_prior=1)
    white = linalg.solve_triangular(
        np.linalg.cholesky(covariance), (simulated - y.mean()).T / table.y.std(), lower=True
    )
    assert np.cov(white) == pytest.approx(np.eye(len(y)), abs=0.05)


def test_a_set_of_formulas_is_calibrated(table):
    assert calibrate(["y ~ (1 | who)", "y ~ b + (1 | who)"], table, simulations=60, draws=100, seed=1, workers=1).passed
