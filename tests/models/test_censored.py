"""Censored values, against SciPy's tail probabilities and quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import log_integral
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pymodels import InputError, Refusal, calibrate, compare, plots
from pymodels.data.observations import Covariate, Factor, Observations
from pymodels.engine import build
from pymodels.engine.source import Source
from pymodels.models import censoring, exporting, preparing
from pymodels.models.options import Options
from pymodels.models.priors import parse
from pymodels.models.zoo.defaults import SAMPLE

ARM, DOSE = np.arange(20) % 2, np.repeat([0.5, 1, 2, 4, 8], 4)


def recorded(y, low=-np.inf, high=np.inf, **design):
    return Observations(np.clip(y, low, high), censored=(y > high).astype(int) - (y < low), **design)


def groups(low=9.5, high=11.3, gap=1.0):
    y = np.random.default_rng(1).normal(10 + gap * ARM)
    return recorded(y, low, high, factors=(Factor("arm", ("a", "b"), ARM),))


def curve():
    y = 10 * DOSE / (2 + DOSE) * np.random.default_rng(2).lognormal(0, 0.15, 20)
    return recorded(y, 2.5, 8, covariates=(Covariate("dose", DOSE),))


def problem_of(model, data, **keywords):
    options = Options.of(keywords)
    return preparing.prepare(preparing.resolve([model], options), data, options)[0]


def fitted(model, data, **options):
    (fit,) = compare([model], data, seed=1, **options).fits.values()
    return fit


def by_scipy(data, noise, location, sigma, nu=None):
    """The last axis is the rows'. Under lognormal noise the location is the median."""
    family, arguments = {
        "normal": (stats.norm, (location, sigma)),
        "student_t": (stats.t, (nu, location, sigma)),
        "lognormal": (stats.lognorm, (sigma, 0, location)),
        "proportional": (stats.norm, (location, sigma * abs(location))),
    }[noise]
    below, measured, above = (getattr(family, name)(data.y, *arguments) for name in ("logcdf", "logpdf", "logsf"))
    return np.choose(data.censored + 1, [below, measured, above])


def agrees(fit, exact):
    assert fit.evidence().log_z == pytest.approx(exact, abs=4 * fit.evidence().se + 0.003)


def check_rows(problem, points, exact):
    assert problem.log_lik(points) == pytest.approx(exact, rel=1e-8, abs=1e-9)
    likelihood = problem.density(points) - problem.prior_only()(points)
    assert likelihood == pytest.approx(exact.sum(axis=1), rel=1e-8)


@pytest.mark.parametrize("noise", ["normal", "student_t", "lognormal"])
@pytest.mark.parametrize(
    "name",
    [*("same_mean", "effect_size", "different_means", "different_sds", "different_means_and_sds"), *SAMPLE],
)
def test_every_model_of_means_has_scipys_tails(name, noise):
    data = replace(groups(), factors=(), null_value=10) if "sample" in name else groups()
    problem = problem_of(f"{name}:{noise}", data)
    points, spans = problem.candidates(np.random.default_rng(0), 100), problem.density.layout.transformed

    def in_rows(variable):
        values = problem.density.values(points, spans[variable])
        return values[:, ARM] if values.shape[1] == 2 else values

    null = np.log(10) if noise == "lognormal" else 10
    location = in_rows("means") if "means" in spans else in_rows("mu") if "mu" in spans else null
    location, nu = np.exp(location) if noise == "lognormal" else location, in_rows("nu") if "_t" in noise else None
    check_rows(problem, points, by_scipy(data, noise, location, in_rows("sigma"), nu))


@pytest.mark.parametrize(
    ("noise", "errors"),
    [*((noise, None) for noise in ("normal", "student_t", "lognormal", "proportional")), ("normal", 0.5 + DOSE / 8)],
)
def test_a_curve_has_scipys_tails_far_out(noise, errors):
    priors = {"sigma": "log_uniform(0.001, 3)"} | ({"nu": "log_uniform(0.5, 50)"} if noise == "student_t" else {})
    problem = problem_of(f"michaelis_menten:{noise}", replace(curve(), y_error=errors), priors=priors)
    points = problem.candidates(np.random.default_rng(0), 200)
    values = {name: problem.density.values(points, span) for name, span in problem.named_columns().items()}
    mean, sigma = values["Vm"] * DOSE / (values["K"] + DOSE), values["sigma"] * (1 if errors is None else errors)
    check_rows(problem, points, by_scipy(curve(), noise, mean, sigma, values.get("nu")))


def test_the_evidence_of_groups_is_that_of_quadrature():
    data, priors = groups(), {"mu": "normal(10, 2)", "sigma": "lognormal(0, 1)"}
    mu, sigma = np.linspace(2, 20, 401), np.geomspace(0.2, 15, 201)
    rows = by_scipy(data, "normal", mu[:, None], sigma[:, None, None])
    arms = np.array([rows[..., arm == ARM].sum(axis=-1) + stats.norm.logpdf(mu, 10, 2) for arm in (0, 1)])
    of_sigma = np.log(np.trapezoid(np.exp(arms), mu)).sum(axis=0) + stats.lognorm.logpdf(sigma, 1)
    agrees(fitted("different_means", data, priors=priors), log_integral(of_sigma, sigma))


def test_the_evidence_of_a_curve_is_that_of_quadrature():
    priors = {"Vm": 10, "K": "lognormal(0, 1)", "sigma": "lognormal(-1, 1)"}
    half, sigma = np.geomspace(0.8, 5, 301), np.geomspace(0.04, 1, 301)
    rows = by_scipy(curve(), "lognormal", 10 * DOSE / (half[:, None, None] + DOSE), sigma[:, None])
    prior = stats.lognorm.logpdf(half, 1)[:, None] + stats.lognorm.logpdf(sigma, 1, 0, np.exp(-1))
    fit = fitted("michaelis_menten:lognormal", curve(), priors=priors)
    agrees(fit, log_integral(rows.sum(axis=-1) + prior, half, sigma))


def test_the_evidence_of_a_formula_is_that_of_quadrature():
    data = groups()
    zoo = problem_of("same_mean", data).priors
    (low, high), (least, most) = (parse(zoo[name], name).arguments for name in ("mu", "sigma"))
    mu, delta, log_sigma = np.linspace(7, 14, 71), np.linspace(-2.5, 4.5, 71), np.linspace(-1.2, 1.8, 41)
    sigma = np.exp(log_sigma)[:, None]
    rows = by_scipy(data, "normal", mu[:, None, None, None] + sigma * delta[:, None, None] * (ARM - 0.5), sigma)
    prior = stats.cauchy.logpdf(delta, 0, 0.5**0.5)[:, None] - np.log((high - low) * np.log(most / least))
    exact = log_integral(rows.sum(axis=-1) + prior, mu, delta, log_sigma)
    result = compare(["y ~ arm", "effect_size"], data, by="arm", seed=1)
    for fit in result.fits.values():
        agrees(fit, exact)
    assert np.ptp([fit.loo().elpd for fit in result.fits.values()]) < 0.3


def test_estimates_are_unbiased_where_the_limit_as_a_value_is_not():
    """Simulated: normal(10, 1), of which half lies below the limit."""
    found = []
    for seed in range(8):
        data = recorded(np.random.default_rng(seed).normal(10, 1, 300), 10)
        found.append([*fitted("same_mean", data).summary().loc[["mu", "sigma"], "50%"], data.y.mean(), data.y.std()])
    errors = np.mean(found, axis=0) - [10, 1, 10, 1]
    assert (abs(errors[:2]) < 0.08).all() and (abs(errors[2:]) > 0.3).all()  # the error of that mean is about 0.025


def test_a_group_wholly_below_the_limit_gets_an_answer():
    data = groups(low=13, high=np.inf, gap=5)
    assert data.censored[ARM == 0].all()
    for fit in compare(
        ["same_mean", "effect_size", "effect_size:unequal", "different_means"], data, seed=1
    ).fits.values():
        assert fit.evidence().se < 0.05
    assert fitted("effect_size", data).summary().loc["delta", "2.5%"] > 1


def test_a_formula_with_such_a_group_has_the_evidence_of_quadrature():
    data = groups(low=13, high=np.inf, gap=5)
    zoo = problem_of("same_mean", data).priors
    (low, high), (least, most) = (parse(zoo[name], name).arguments for name in ("mu", "sigma"))
    # Over the measured group's mean, the angle whose tangent is the Cauchy effect, and log sigma.
    mean, angle, log_sigma = np.linspace(13, 17, 41), np.linspace(0, np.pi / 2, 301), np.linspace(-1.5, 1.2, 31)
    sigma, delta = np.exp(log_sigma)[:, None], 0.5**0.5 * np.tan(angle)[:, None, None]
    rows = by_scipy(data, "normal", mean[:, None, None, None] + sigma * delta * (ARM - 1), sigma).sum(axis=-1)
    fit = fitted("y ~ arm", data, by="arm")
    agrees(fit, log_integral(rows, mean, angle, log_sigma) - np.log(np.pi * (high - low) * np.log(most / least)))
    assert "beyond a limit" in fit.notes[0]


def test_calibration_censors_at_the_same_limits_or_refuses():
    priors = {"mu": "normal(10.5, 0.5)", "sigma": "lognormal(0, 0.3)"}
    assert calibrate("same_mean", groups(), priors=priors, simulations=30, seed=1, workers=1).passed
    uneven = replace(groups(), y=groups().y + groups().censored * np.linspace(0, 1, 20))
    for model, data, cause in (("same_mean", uneven, "differ between rows"), ("y ~ arm", groups(), "flat priors")):
        with pytest.raises(Refusal, match=cause):
            calibrate(model, data, simulations=30, seed=1, workers=1)


@pytest.mark.parametrize("model", ["effect_size:unequal:lognormal", "y ~ arm:student_t", "hill:proportional"])
def test_an_export_has_the_tails(model):
    code, data = exporting.export(problem_of(model, curve() if "hill" in model else groups()))
    build.check(Source("exported.stan", code, (("exported.stan", 1),), code))
    assert "_lcdf" in code and set(data["censored"]) == {-1, 0, 1}


def test_plots_mark_limits_with_triangles():
    fit = fitted("michaelis_menten", curve())
    assert fit.check().points == 20
    for plot, data in ((plots.swarm(groups()), groups()), (plots.predictive_regression(fit), curve())):
        marks = [mark for one in plot.renderers for mark in one.data_source.data.get("marker", ())]
        assert [marks.count(mark) for mark in ("inverted_triangle", "circle", "triangle")] == [
            np.sum(data.censored == side) for side in (-1, 0, 1)
        ]


@pytest.mark.quick
def test_what_cannot_use_limits_refuses():
    with pytest.raises(InputError, match="limit"):
        problem_of("poisson", replace(groups(), y=groups().y.round()))
    with pytest.raises(InputError, match="two different measured values"):
        problem_of("effect_size", groups(low=10.4, high=10.4001))


@pytest.mark.quick
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(-100, 100), st.floats(0.01, 100), st.floats(8.5, 11))
def test_completed_values_lie_beyond_their_limits_in_any_units(shift, scale, low):
    data = groups(low=low)
    filled = censoring.completed(data.y, data.censored)
    assert (np.sign(filled - data.y) == data.censored).all()
    assert censoring.completed(shift + scale * data.y, data.censored) == pytest.approx(shift + scale * filled, abs=1e-6)
