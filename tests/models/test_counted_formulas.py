"""Formulas for proportions and counts, against SciPy's densities and quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from pymodels import InputError, Model, calibrate, compare_terms, load
from pymodels.analysis import fitting
from pymodels.data.observations import Factor, Observations
from pymodels.models.formulas.counted import Counted
from pymodels.models.priors import parse

FAMILIES = ["bernoulli", "binomial", "beta_binomial", "poisson", "negative_binomial"]
UNIT = np.repeat(np.arange(8), 3)
ARM = UNIT % 2


def distribution(family, data, eta, dispersion):
    if family in ("bernoulli", "binomial"):
        return stats.binom(1 if data.trials is None else data.trials.astype(int), special.expit(eta))
    if family == "beta_binomial":
        return stats.betabinom(
            data.trials.astype(int), special.expit(eta) / dispersion, special.expit(-eta) / dispersion
        )
    mean = np.exp(eta + data.offset)
    return stats.poisson(mean) if family == "poisson" else stats.nbinom(1 / dispersion, 1 / (1 + dispersion * mean))


def simulated(family, with_units=False, seed=0):
    rng = np.random.default_rng(seed)
    data = Observations(
        np.zeros(24),
        factors=(Factor("arm", ("a", "b"), ARM),),
        units=(Factor("dish", tuple("ABCDEFGH"), UNIT),) if with_units else (),
        trials=rng.integers(5, 15, 24).astype(float) if family in ("binomial", "beta_binomial") else None,
        offset=rng.uniform(1, 2, 24) if family in ("poisson", "negative_binomial") else None,
    )
    eta = ARM - 0.5 + with_units * rng.normal(0, 0.7, 8)[UNIT]
    return replace(data, y=distribution(family, data, eta, 0.2).rvs(random_state=rng).astype(float))


def fitted(formula, family, data, **options):
    return Model.from_formula(formula, family=family).fit(data, seed=1, **options)


def axis(low, high, count):
    values = np.linspace(low, high, count)
    return values, np.log(values[1] - values[0])


def by_quadrature(fit, family, data):
    """Over each arm's own eta, the dispersion, the units' sd and each unit's eta."""
    wider = 4 if family == "bernoulli" else 1  # single trials leave eta wide open
    (etas, step), (log_sds, sd_step) = (
        axis(-9 * wider, 9 * wider, 361),
        axis(*np.log(wider) + np.array([-3.2, 2.5]), 40),
    )
    log_dispersions, dispersion_step = axis(-12, 4, 33) if "dispersion" in fit.priors else (np.zeros(1), 0)
    first, second = etas[:, None], etas
    log_prior = stats.t.logpdf((first + second) / 2, *parse(fit.priors["mu"], "").arguments)
    log_prior = log_prior + stats.t.logpdf(second - first, 4)
    sds = np.exp(log_sds)
    # Below the least sd, a unit's eta is all but its arm's.
    edges = np.append(0, np.exp(log_sds + np.exp(sd_step) / 2))
    weights = np.log(2 * np.diff(stats.t.cdf(edges, 4))) if data.units else [0]
    terms, kernels = [], np.exp(stats.norm.logpdf(first, second, sds[:, None, None]) + step)
    for log_dispersion in log_dispersions:
        rows = distribution(family, data, etas[:, None], np.exp(log_dispersion)).logpmf(data.y)
        of_units = np.exp(rows.reshape(-1, 8, 3).sum(axis=2))
        of_dispersion = stats.norm.logpdf(log_dispersion, -2, 2) + dispersion_step if dispersion_step else 0
        for kernel, weight in zip(kernels, weights, strict=False):
            given_arm = kernel @ of_units if data.units else of_units
            a, b = (np.log(given_arm[:, arm::2] + 1e-300).sum(axis=1) for arm in (0, 1))
            terms.append(special.logsumexp(log_prior + a[:, None] + b) + 2 * step + weight + of_dispersion)
    return special.logsumexp(terms)


@pytest.mark.parametrize("with_units", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_evidence_agrees_with_quadrature(family, with_units):
    data = simulated(family, with_units)
    fit = fitted("y ~ arm + (1 | dish)" if with_units else "y ~ arm", family, data)
    assert fit.evidence().log_z == pytest.approx(by_quadrature(fit, family, data), abs=0.01)
    assert fit.evidence().se < 0.003


@pytest.mark.parametrize("family", FAMILIES)
def test_densities_and_simulations_agree_with_scipy(family):
    data = simulated(family)
    fit = fitted("y ~ arm", family, data, draws=200)
    posterior = fit.idata.posterior
    means = posterior["means"].values[..., ARM]
    eta = np.log(means) if data.offset is not None else special.logit(means)
    found = distribution(
        family, data, eta, posterior["dispersion"].values[..., None] if "dispersion" in posterior else 0
    )
    np.testing.assert_allclose(fit.idata.log_likelihood.y, found.logpmf(data.y), atol=1e-6)
    y_rep = fit.idata.posterior_predictive.y.values
    pit = found.cdf(y_rep - 1) + np.random.default_rng(0).random(y_rep.shape) * found.pmf(y_rep)
    assert stats.kstest(pit.ravel(), "uniform").pvalue > 1e-4
    name = "rate_ratio" if data.offset is not None else "odds_ratio"
    np.testing.assert_allclose(posterior[name].values[..., 0], np.exp(eta[..., 3] - eta[..., 0]))


def test_sampled_effects_agree_with_integrated_ones():
    fit = fitted("y ~ arm + (1 | dish)", "poisson", simulated("poisson", with_units=True))
    own = fit.fitted.problem
    sampled = type(fit)(fitting.run(Counted(own.model, 1, own.frame, {}, nodes=0), fit.fitted.record.settings))
    assert sampled.evidence().log_z == pytest.approx(fit.evidence().log_z, abs=0.015)
    shifts = [one.idata.posterior["effect_dish"].values.reshape(-1, 8) for one in (fit, sampled)]
    np.testing.assert_allclose(*(np.quantile(one, [0.1, 0.5, 0.9], axis=0) for one in shifts), atol=0.08)
    assert sampled.loo().elpd == pytest.approx(fit.loo().elpd, abs=0.7)


@pytest.mark.parametrize("formula", ["y ~ 1 + (arm | dish)", "y ~ 1 + (1 | dish) + (1 | day)"])
def test_slopes_and_crossed_units_agree_with_an_average_over_the_prior(formula):
    rng, count = np.random.default_rng(0), 1_500_000
    dish, day = np.repeat(np.arange(3), 2), np.tile([0, 1], 3)
    units = Factor("dish", tuple("ABC"), dish), Factor("day", ("x", "y"), day)
    data = Observations(
        np.array([1.0, 3, 0, 2, 3, 3]), factors=(Factor("arm", ("a", "b"), day),), units=units, trials=np.full(6, 3.0)
    )
    first, second = abs(rng.standard_t(4, (2, count, 1)))
    z, w, rho = rng.normal(size=(count, 3)), rng.normal(size=(count, 3)), rng.uniform(-1, 1, (count, 1))
    slopes = (rho * z + np.sqrt(1 - rho**2) * w)[:, dish] * (day - 0.5) * np.sqrt(2)
    eta = (
        2.5 * rng.standard_t(4, (count, 1)) + first * z[:, dish] + second * (slopes if "arm" in formula else w[:, day])
    )
    likelihoods = stats.binom.pmf(data.y, 3, special.expit(eta)).prod(axis=1)
    error = stats.sem(likelihoods) / likelihoods.mean()
    found = fitted(formula, "binomial", data).evidence()
    assert abs(found.log_z - np.log(likelihoods.mean())) < 4 * np.hypot(error, found.se) < 0.06


@pytest.mark.parametrize("with_units", [False, True])
@pytest.mark.parametrize(("family", "value"), [("bernoulli", 1), ("poisson", 4)])
def test_complete_separation_and_a_group_of_zeros_get_an_answer(family, value, with_units):
    data = replace(simulated(family, with_units), y=value * ARM.astype(float))
    fit = fitted("y ~ arm + (1 | dish)" if with_units else "y ~ arm", family, data)
    assert fit.summary().filter(like="_ratio[", axis=0)["2.5%"].item() > 1
    assert fit.evidence().se < 0.02


def test_leaving_a_row_out_agrees_with_fitting_without_it():
    data = simulated("binomial", with_units=True)
    formula = "y ~ 1 + (1 | dish)"
    whole, rest = (fitted(formula, "binomial", one) for one in (data, data.take(np.arange(1, 24))))
    assert whole.loo().elpd_i.values[0] == pytest.approx(whole.evidence().log_z - rest.evidence().log_z, abs=0.02)
    others = replace(data.take(np.arange(3, 24)), units=(data.units[0].take(np.arange(3, 24)).compact(),))
    expected = whole.evidence().log_z - fitted(formula, "binomial", others).evidence().log_z
    assert whole.loo(unit="dish").elpd_i.values[0] == pytest.approx(expected, abs=0.05)


def test_the_exported_program_has_the_same_evidence(tmp_path):
    fit = fitted("y ~ arm + (1 | dish)", "negative_binomial", simulated("negative_binomial", with_units=True))
    (tmp_path / "exported.stan").write_text(fit.stan_code)
    again = Model.from_file(tmp_path / "exported.stan").fit(fit.stan_data, seed=1).evidence()
    assert again.log_z == pytest.approx(fit.evidence().log_z, abs=0.02)


def test_the_check_finds_overdispersion_only_where_the_family_lacks_it():
    data = simulated("poisson")
    data = replace(data, y=distribution("negative_binomial", data, ARM + 2, 0.3).rvs(random_state=0).astype(float))
    assert "scatter more than it allows" in fitted("y ~ arm", "poisson", data).check().fault
    assert fitted("y ~ arm", "negative_binomial", data).check().passed


def test_a_comparison_is_saved_and_reported(tmp_path):
    result = compare_terms("y ~ arm + (1 | dish)", simulated("binomial", with_units=True), family="binomial", seed=1)
    loaded = load(result.save(tmp_path / "saved.nc"))
    assert str(loaded) == str(result) and "odds_ratio[b / a]" in str(result)
    page = loaded.report(tmp_path / "report.html").read_text()
    assert "Odds ratio" in page and "not saved" not in page


def test_a_mixed_model_is_calibrated():
    model = Model.from_formula("y ~ arm + (1 | dish)", family="binomial")
    assert calibrate(model, simulated("binomial", with_units=True), simulations=30, seed=1, draws=250).passed


@pytest.mark.quick
@pytest.mark.parametrize(
    ("family", "changes", "message"),
    [
        ("poisson", {"y": np.arange(24) - 1.0}, "needs counts, but y is -1 in row 1"),
        ("poisson", {"y": np.arange(24) / 2}, "needs counts, but y is 0.5 in row 2"),
        ("bernoulli", {"y": np.arange(24.0)}, "needs 0 or 1"),
        ("binomial", {"y": np.arange(24.0), "trials": np.full(24, 20.0)}, "y is 21 of 20 in row 22"),
        ("beta_binomial", {"y": ARM + 0.0}, "cannot show overdispersion"),
        ("poisson", {"y": ARM + 0.0, "trials": np.full(24, 2.0)}, "need the family binomial"),
        ("normal", {"y": np.arange(24.0), "offset": np.zeros(24)}, "offset is for a counted outcome"),
    ],
)
def test_what_a_family_cannot_describe_is_refused(family, changes, message):
    with pytest.raises(InputError, match=message):
        fitted("y ~ arm", family, replace(simulated("bernoulli"), **changes))
