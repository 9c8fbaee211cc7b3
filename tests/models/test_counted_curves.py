"""Curves for proportions and counts, against SciPy's densities, quadrature and R's glm."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import log_integral
from scipy import special, stats

from pymodels import InputError, ModelError, Refusal, calibrate, compare
from pymodels.data.observations import Covariate, Factor, Observations
from pymodels.engine import build
from pymodels.engine.source import Source
from pymodels.models import exporting, preparing
from pymodels.models.options import Options

FAMILIES = ["bernoulli", "binomial", "beta_binomial", "poisson", "negative_binomial"]
DOSE = np.tile([0, 1, 2, 4, 8, 16.0], 4)
DISH = np.arange(24) // 6
WHOLE = {"bottom": 0, "top": 1}


def hill(x, bottom, top, K, n):
    return bottom + (top - bottom) * x**n / (K**n + x**n)


def distribution(family, data, curve, dispersion):
    if family in ("bernoulli", "binomial"):
        return stats.binom(data.per_row.astype(int), curve)
    if family == "beta_binomial":
        return stats.betabinom(data.per_row.astype(int), curve / dispersion, (1 - curve) / dispersion)
    mean = curve * data.per_row
    return stats.poisson(mean) if family == "poisson" else stats.nbinom(1 / dispersion, 1 / (1 + dispersion * mean))


def simulated(family, bottom=0.1, top=0.9, K=4.0):
    rng = np.random.default_rng(0)
    data = Observations(
        np.zeros(24),
        covariates=(Covariate("dose", DOSE),),
        trials=rng.integers(15, 25, 24).astype(float) if family in ("binomial", "beta_binomial") else None,
        offset=rng.uniform(3, 4, 24) if family in ("poisson", "negative_binomial") else None,
    )
    y = distribution(family, data, hill(DOSE, bottom, top, K, 2), 0.1).rvs(random_state=rng)
    return replace(data, y=y.astype(float))


def problem_of(model, data, **keywords):
    options = Options.of(keywords)
    return preparing.prepare(preparing.resolve([model], options), data, options)[0]


def fitted(model, data, **options):
    (fit,) = compare([model], data, seed=1, **options).fits.values()
    return fit


@pytest.mark.parametrize("family", FAMILIES)
def test_the_density_and_the_simulations_are_scipys(family):
    data = simulated(family)
    problem = problem_of(f"hill:{family}", data)
    points = problem.candidates(np.random.default_rng(0), 50)
    values = {name: problem.density.values(points, span) for name, span in problem.named_columns().items()}
    dispersion = values.pop("dispersion", 1.0)
    assert list(values) == ["bottom", "top", "K", "n"] and "sigma" not in problem.priors
    exact = distribution(family, data, hill(DOSE, **values), dispersion)
    assert problem.log_lik(points) == pytest.approx(exact.logpmf(data.y), rel=1e-7)
    assert problem.density(points) - problem.prior_only()(points) == pytest.approx(exact.logpmf(data.y).sum(axis=1))
    z = (problem.predict(np.tile(points[0], (2000, 1)), 1) - exact.mean()[0]) / exact.std()[0]
    assert z.mean() == pytest.approx(0, abs=0.02) and z.var() == pytest.approx(1, abs=0.1)

    code, entries = exporting.export(problem)
    build.check(Source("exported.stan", code, (("exported.stan", 1),), code))
    assert "sigma" not in code and entries["y"] == data.y.tolist()


@pytest.mark.parametrize("family", ["binomial", "negative_binomial"])
def test_the_evidence_is_that_of_quadrature(family):
    data = simulated(family, 0, 1)
    priors = WHOLE | {"K": "lognormal(1, 1)", "n": "lognormal(0, 1)"}
    priors |= {} if family == "binomial" else {"dispersion": 0.1}
    K, n = np.geomspace(1, 16, 201), np.geomspace(0.5, 8, 201)
    rows = distribution(family, data, hill(DOSE, 0, 1, K[:, None, None], n[:, None]), 0.1).logpmf(data.y)
    prior = stats.lognorm.logpdf(K, 1, 0, np.e)[:, None] + stats.lognorm.logpdf(n, 1)
    found = fitted(f"hill:{family}", data, priors=priors).evidence()
    assert found.log_z == pytest.approx(log_integral(rows.sum(axis=-1) + prior, K, n), abs=4 * found.se + 0.003)


def test_the_ld50_is_that_of_a_logit_on_log_dose():
    """Collett's male budworms, 20 at each dose. In R, glm(cbind(dead, 20 - dead) ~ log(dose), binomial) has an
    intercept of -2.8186 and a slope of 1.8163."""
    dose, dead = 2.0 ** np.arange(6), np.array([1, 4, 9, 13, 18, 20.0])
    data = Observations(dead, covariates=(Covariate("dose", dose),), trials=np.full(6, 20.0))
    fit, ld50 = fitted("hill:binomial", data, priors=WHOLE), np.exp(2.8186 / 1.8163)
    assert fit.summary().loc["K", "50%"] == pytest.approx(ld50, rel=0.02)
    assert fit.invert(y=0.5)["50%"].item() == pytest.approx(ld50, rel=0.02)
    assert fit.predict(x=8)["50%"].item() == pytest.approx(special.expit(1.8163 * np.log(8) - 2.8186), abs=0.02)
    assert 0.4 < fit.predict(x=8, noise=True)["2.5%"].item() < fit.predict(x=8)["2.5%"].item()
    with pytest.raises(Refusal, match="measured value"):
        fit.invert(y=0.5, noise=True)


def test_conditions_and_units_find_the_ratio():
    data = simulated("binomial", 0, 1, np.where(DISH % 2, 6, 2))
    design = {"factors": (Factor("strain", ("a", "b"), DISH % 2),), "units": (Factor("dish", tuple("ABCD"), DISH),)}
    fit = fitted("hill:binomial:differ=K", replace(data, **design), priors=WHOLE)
    ratio = fit.summary().loc["K_ratio[b / a]"]
    assert 1 < ratio["2.5%"] < 3 < ratio["97.5%"]


def test_draws_of_the_prior_keep_their_units_effects():
    data = replace(simulated("binomial"), units=(Factor("dish", tuple("ABCD"), DISH),))
    problem = problem_of("hill:binomial", data, priors=WHOLE)
    points = problem.candidates(np.random.default_rng(0), 500)
    effects = problem.density.values(points, problem.density.layout.transformed["effect"])
    assert effects.std(axis=0) == pytest.approx(1, abs=0.15)


def test_it_is_calibrated():
    assert calibrate("hill:binomial", simulated("binomial"), priors=WHOLE, simulations=30, seed=1, workers=1).passed


def test_a_curve_out_of_its_range_is_named():
    data = simulated("binomial", bottom=0.3)
    with pytest.raises(InputError, match="between 0 and 1, so it cannot be fixed at 100"):
        problem_of("hill:binomial", data, priors={"top": 100})
    with pytest.raises(ModelError, match=r"cannot give the count .* at x = 0"):
        problem_of("hill:binomial", data, priors=WHOLE).finite_candidates(np.random.default_rng(0))
    assert "counts against the evidence" in problem_of("linear:binomial", data).notes[0]
    assert not problem_of("sigmoid:binomial", data).notes
