"""The prior's groups for ArviZ, against SciPy and closed forms."""

import pickle

import arviz as az
import numpy as np
import pandas as pd
import pytest
from helpers import CASES
from scipy import stats

from pymodels import Model, dataset, load, zoo

OF_PRIOR = {"prior", "prior_predictive", "log_prior"}
SMALL = {"seed": 1, "chains": 2, "draws": 500}
PLANTS = {"data": dataset("plant_growth"), "y": "weight", "by": "group"}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


def follows(values, distribution):
    return stats.kstest(np.ravel(values), distribution.cdf).pvalue > 1e-3


def arviz_takes(tree, name):
    az.plot_prior_posterior(tree, var_names=[name], backend="bokeh")
    return bool(np.isfinite(az.psense_summary(tree, var_names=[name]).prior).all())


def test_a_model_of_groups():
    priors = {"mu": "normal(4, 2)", "sigma": "lognormal(0, 0.5)"}
    tree = zoo.different_means.fit(**PLANTS, priors=priors, **SMALL).idata
    mu, sigma = stats.norm(4, 2), stats.lognorm(0.5)
    assert follows(tree.prior.mu, mu) and follows(tree.prior.sigma, sigma)
    expected = mu.logpdf(tree.posterior.mu).sum(axis=2) + sigma.logpdf(tree.posterior.sigma)
    np.testing.assert_allclose(tree.log_prior.lprior, expected, atol=1e-8)
    simulated = tree.prior_predictive.y.isel(observation=0)
    assert follows((simulated - tree.prior.mu.sel(group_="ctrl")) / tree.prior.sigma, stats.norm)
    assert arviz_takes(tree, "mu")


def test_a_curve():
    priors = {"Vm": "lognormal(5, 1)", "K": "lognormal(-2, 1)", "sigma": "exponential(0.1)"}
    tree = zoo.michaelis_menten.fit(dataset("puromycin"), x="conc", y="rate", priors=priors, **SMALL).idata
    exact = {
        "Vm": stats.lognorm(1, scale=np.exp(5)),
        "K": stats.lognorm(1, scale=np.exp(-2)),
        "sigma": stats.expon(0, 10),
    }
    assert all(follows(tree.prior[name], prior) for name, prior in exact.items())
    expected = sum(prior.logpdf(tree.posterior[name]) for name, prior in exact.items())
    np.testing.assert_allclose(tree.log_prior.lprior, expected, atol=1e-8)
    assert arviz_takes(tree, "K")


def test_the_units_of_a_counted_formula_know_nothing_of_the_data():
    dishes = pd.DataFrame({"dish": range(6), "alive": [1, 2, 3, 37, 38, 39], "total": 40})
    model = Model.from_formula("p(alive, total) ~ 1 + (1 | dish)", family="binomial")
    tree = model.fit(dishes, **SMALL).idata
    assert follows(tree.prior.mu, stats.t(4, 0, 2.5))
    assert follows(tree.prior.effect_dish / tree.prior.sd.squeeze(), stats.norm)
    shares = tree.prior_predictive.y.mean(("chain", "draw")) / 40
    np.testing.assert_allclose(shares, 0.5, atol=0.05)  # four standard errors
    assert arviz_takes(tree, "mu")


def test_a_users_file_has_the_groups_that_exist():
    def tree(name):
        return Model.from_file(CASES / f"{name}.stan").fit(CASES / f"{name}.json", **SMALL).idata

    schools = tree("eight_schools")
    assert follows(schools.prior.z, stats.norm) and arviz_takes(schools, "tau")
    assert OF_PRIOR & set(tree("flat_prior").children) == {"log_prior"}


@pytest.mark.parametrize("family", ["normal", "student_t"])
def test_a_formula_with_flat_priors_has_none(family):
    fit = Model.from_formula("weight ~ group", family=family).fit(PLANTS["data"], **SMALL)
    assert not OF_PRIOR & set(fit.idata.children)


def test_they_wait_to_be_read_and_are_not_saved(tmp_path):
    fit = zoo.effect_size.fit(**PLANTS, **SMALL)
    assert set(fit.idata.children) >= OF_PRIOR and "prior" in repr(fit.idata) + fit.idata._repr_html_()
    path = fit.save(tmp_path / "fit.nc")
    assert not {("prior_chains",), ("log_prior",)} & set(fit.fitted.results)
    assert not OF_PRIOR & {*az.from_netcdf(path).children, *load(path).idata.children}
    assert pickle.loads(pickle.dumps(fit.idata)).equals(fit.idata)


def test_one_call_gives_what_arviz_compares(plants):
    theirs = az.compare(plants.loo(), round_to="none")
    np.testing.assert_allclose(theirs.elpd[plants.table.index], plants.table.elpd_loo, atol=0.01)
