"""Labels that switch, and more modes than chains can be run for."""

import json

import numpy as np
import pytest
from helpers import PROGRAMS, log_integral
from scipy import special, stats

from pymodels import Model
from pymodels.evidence import importance, tempering
from pymodels.evidence.bridge import Effort
from pymodels.inference.ladder import QUICK

MIXTURE = Model.from_file(PROGRAMS / "galaxies.stan")


def test_the_galaxies_have_their_published_evidence():
    """The velocities of Postman et al. (1986), as Roeder (1990) gave them. Neal (1999) found -226.791 ± 0.089."""
    fit = MIXTURE.fit(json.loads((PROGRAMS / "galaxies.json").read_text()), seed=1)
    assert fit.evidence().log_z == pytest.approx(-226.79, abs=0.03)
    assert (np.diff(fit.idata.posterior["mu"].values) > 0).all() and "mu[1] < mu[2] < mu[3]" in str(fit)


def by_allocations(y, count):
    """A sum over every way to give the values to the components, each of which has its variance by quadrature."""
    log_variances = np.linspace(-4, 9, 200)
    variances = np.exp(log_variances)
    log_prior = stats.invgamma.logpdf(variances, 3, scale=20) + log_variances + np.log(np.diff(log_variances)[0])

    def of_component(values):
        n, centred = len(values), values - 20
        squares = (centred @ centred - 100 * centred.sum() ** 2 / (variances + 100 * n)) / variances
        log_determinant = n * np.log(2 * np.pi * variances) + np.log1p(100 * n / variances)
        return special.logsumexp(log_prior - (squares + log_determinant) / 2) + special.gammaln(1 + n)

    terms = [
        sum(of_component(y[np.array(labels) == k]) for k in range(count)) for labels in np.ndindex(*[count] * len(y))
    ]
    return special.logsumexp(terms) + special.gammaln(count) - special.gammaln(count + len(y))


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
@pytest.mark.parametrize("gap", [0, 25])
def test_every_labelling_is_counted_once_whether_or_not_they_overlap(gap, sampler):
    y = np.random.default_rng(0).normal(12, 2, 10) + gap * (np.arange(10) < 4)
    found = MIXTURE.fit({"N": 10, "K": 2, "y": y}, seed=1, sampler=sampler).evidence()
    assert abs(found.log_z - by_allocations(y, 2)) < 4 * found.se < 0.1


def test_modes_that_the_chains_cross_freely_need_no_chains_of_their_own():
    fit = Model.from_file(PROGRAMS / "humps.stan").fit({"y": 1.0}, seed=1)
    x = np.linspace(-6, 6, 2001)
    exact = log_integral(stats.norm.logpdf(x, 0.1) + stats.norm.logpdf(1.0, np.cos(4 * x), 1.1), x)
    assert fit.diagnostics.sampler == QUICK.name and "separate modes" in str(fit)
    assert abs(fit.evidence().log_z - exact) < 4 * fit.evidence().se < 0.01


@pytest.mark.quick
@pytest.mark.parametrize("seed", range(3))
def test_tempering_finds_twenty_modes_of_unequal_mass(seed):
    rng = np.random.default_rng(seed)
    centres, log_masses = rng.uniform(-10, 10, (20, 3)), np.log(rng.uniform(0.2, 1, 20))

    def log_density(points):
        squares = ((points[:, None] - centres) ** 2).sum(axis=2) / 0.3**2
        return special.logsumexp(log_masses - squares / 2, axis=1) - 3 * np.log(0.3 * np.sqrt(2 * np.pi))

    def explore():
        return tempering.explore(log_density, rng.uniform(-10, 10, (256, 3)), np.zeros((0, 3)), rng)

    found = importance.sample(log_density, [], rng, Effort(), explore=explore).integral
    assert abs(found.log_value - special.logsumexp(log_masses)) < 4 * found.se < 0.02


def test_tempering_spreads_across_a_ridge_on_whose_crest_all_seeds_lie():
    def log_density(points):
        return stats.norm.logpdf(points, [3, 0.5, -0.5, 0]).sum(axis=1)

    rng = np.random.default_rng(0)
    seeds = np.column_stack([rng.normal(0, 5, 256), np.zeros((256, 3))])
    mixture = tempering.explore(log_density, seeds, np.array([[3, 0, 0, 0]]), rng)
    assert mixture.points(rng.normal(size=(4000, 5))).std(axis=0) == pytest.approx(1, abs=0.5)
