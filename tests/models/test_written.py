"""Stan programs as people write them: with no log_lik, by hand, censored, transformed or without priors."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import CASES, PROGRAMS, cli, log_integral
from scipy import stats

from pymodels import InputError, Model, Refusal, compare
from pymodels.data.selection import Selection, select
from pymodels.models.own import columns, written

DATA = json.loads((PROGRAMS / "fifteen_values.json").read_text())
Y = np.array(DATA["y"])
X, ABOVE = np.linspace(-2, 2, 15), (Y > 5).astype(int)


def model(file, **options):
    return Model.from_file(PROGRAMS / f"{file}.stan", **options)


def exact(log_lik, mu=(-60, 16), sigma=(0.2, 30)):
    """By quadrature, under mu ~ normal(0, 10) and a half-normal sigma of scale 5."""
    mu, sigma = np.linspace(*mu, 1201)[:, None, None], np.geomspace(*sigma, 301)[:, None]
    priors = stats.norm.logpdf(mu, 0, 10) + stats.halfnorm.logpdf(sigma, 0, 5)
    return log_integral(log_lik(mu, sigma).sum(axis=2) + priors[..., 0], mu.ravel(), sigma.ravel())


def assert_right(fit, log_z):
    assert fit.evidence().log_z == pytest.approx(log_z, abs=4 * fit.evidence().se + 5e-4)


def test_a_censored_term_is_likelihood():
    fit = model("censored").fit(DATA, seed=1)
    assert_right(fit, -53.6210)
    assert [statement.split(" (censored")[0] for statement in fit.likelihood] == [
        "y ~ normal(mu, sigma)",
        "N_above * normal_lccdf(U | mu, sigma)",
    ]
    assert list(fit.observations.censored) == [0] * 15 + [1] * 6
    assert fit.loo().n_data_points == 21
    with pytest.raises(Refusal, match="different observations"):
        compare([fit, "same_mean"], Y)


@pytest.mark.parametrize("name", ["log_in_local", "log_in_function"])
def test_a_hidden_log_gets_its_jacobian(name):
    result = compare([model(name), "same_mean"], Y, seed=1)
    assert_right(result.fits[name], -40.8737)
    assert np.exp(result.log_bayes_factor(name, "same_mean")[0]) == pytest.approx(190, rel=0.01)


def test_a_noisy_x_is_not_taken_for_y():
    result = compare([model("noisy_x"), "linear"], PROGRAMS / "noisy_x.csv", x="dose", y="response", seed=1)
    assert result.fits["noisy_x"].summary().loc["b", "mean"] == pytest.approx(3, abs=0.1)
    assert result.table.log_bf.notna().all()


def test_a_funnel_in_the_likelihood_of_normal_latent_values_keeps_its_neck():
    """The true x can absorb all the noise of y. Given b and sigma, x and y are jointly normal."""
    x, y = np.loadtxt(PROGRAMS / "noisy_x.csv", delimiter=",", skiprows=1, unpack=True)
    fit, shrunk = model("noisy_x").fit({"N": len(x), "x": x, "y": y}, seed=1), 100 / 100.01
    slopes, sigmas = np.linspace(2.6, 3.4, 161)[:, None], np.linspace(0.0025, 3, 601)
    variances, missed = sigmas**2 + slopes**2 * 0.01 * shrunk, y - slopes * shrunk * x
    squares = (missed**2).sum(axis=1, keepdims=True) - missed.sum(axis=1, keepdims=True) ** 2 / (
        variances / 100 + len(x)
    )
    heights = -(squares / variances + len(x) * np.log(2 * np.pi * variances) + np.log1p(100 * len(x) / variances)) / 2
    heights += stats.norm.logpdf(slopes, 0, 10) + stats.halfnorm.logpdf(sigmas, scale=5)
    cell = np.diff(slopes[:2, 0]) * np.diff(sigmas[:2])
    exact = np.log(np.exp(heights).sum() * cell.item()) + stats.norm.logpdf(x, 0, 100.01**0.5).sum()
    assert fit.evidence().log_z == pytest.approx(exact, abs=0.01)


def test_every_model_draws_the_same_random_subset():
    log_bf, se = compare([model("random_subset"), model("random_subset", name="b")], DATA, seed=1).log_bayes_factor(
        "random_subset", "b"
    )
    assert abs(log_bf) < 4 * se + 1e-6
    with pytest.raises(Refusal, match="different observations"):
        compare([model("random_subset"), "same_mean"], Y, seed=1)


def test_an_array_or_a_slice_may_stand_left_of_a_tilde():
    mu, sigma = np.linspace(-5, 8, 601)[:, None], np.linspace(0.5, 9, 601)
    joint = stats.norm.logpdf(Y[:, None, None], mu, sigma).sum(0) + stats.norm.logpdf(mu) + stats.halfnorm.logpdf(sigma)
    assert_right(model("array_on_left").fit(DATA, seed=1), log_integral(joint, mu.ravel(), sigma))
    assert_right(model("sliced_prior").fit(DATA, seed=1), stats.multivariate_normal(cov=np.eye(15) + 27).logpdf(Y))


def distribution(kind, mu, sigma):
    """For each kind of pointwise.stan: the log likelihood, and the distribution function of y."""
    normal = {1: stats.norm(mu + 0.5 * X, sigma), 2: stats.norm(Y.mean() + Y.std(ddof=1) * mu, Y.std(ddof=1) * sigma)}
    found = stats.logistic(mu, sigma) if kind == 7 else normal.get(kind, stats.norm(mu, sigma))
    if kind in (4, 7):
        return found.logpdf(Y) - found.logsf(1), lambda y: 1 - found.sf(y) / found.sf(1)
    if kind == 5:
        far = stats.norm(10, 4)
        return np.log(0.8 * found.pdf(Y) + 0.2 * far.pdf(Y)), lambda y: 0.8 * found.cdf(y) + 0.2 * far.cdf(y)
    return np.where(ABOVE & (kind == 6), found.logsf(Y), found.logpdf(Y)), found.cdf


@pytest.mark.parametrize(
    "kind", range(1, 8), ids=["glm", "standardised", "residual", "truncated", "mixture", "censored", "cut"]
)
def test_log_lik_and_y_rep_are_derived(kind):
    fit = model("pointwise").fit({"N": 15, "y": Y, "X": X[:, None], "above": ABOVE, "kind": kind}, seed=1)
    mu, sigma = (fit.idata.posterior[name].values.reshape(-1, 1) for name in ("mu", "sigma"))
    log_lik, cdf = distribution(kind, mu, sigma)
    np.testing.assert_allclose(fit.idata.log_likelihood.y.values.reshape(-1, 15), log_lik, atol=1e-7)
    pit = cdf(fit.idata.posterior_predictive.y.values.reshape(-1, 15))
    assert stats.kstest(pit[~np.isnan(pit)], "uniform").pvalue > 1e-4
    assert np.isnan(pit).mean() < 0.01
    assert_right(fit, exact(lambda mu, sigma: distribution(kind, mu, sigma)[0]))
    assert fit.priors == {"mu": "mu ~ normal(0, 10);", "sigma": "sigma ~ normal(0, 5);"}


@pytest.mark.parametrize("kind", [1, 2])
def test_a_likelihood_by_hand_is_parted_and_normalised_by_integration(kind):
    fit = model("by_hand").fit(DATA | {"kind": kind}, seed=1)
    assert_right(fit, exact(lambda mu, sigma: stats.norm.logpdf(Y, mu, sigma)))
    assert compare([fit, "same_mean"], Y, seed=1).table.log_bf.notna().all()


def test_a_residual_that_lacks_its_jacobian_is_refused():
    with pytest.raises(Refusal, match="cannot be shown to be a density of y"):
        model("by_hand").fit(DATA | {"kind": 3}, seed=1).evidence()


def test_doubt_is_asked_and_observed_settles_it():
    with pytest.raises(Refusal, match=r"Is N_above \* log1m.* part of the prior or of the likelihood"):
        model("censored_by_hand").fit(DATA, seed=1).evidence()
    assert_right(model("censored_by_hand", observed=["y", "N_above"]).fit(DATA, seed=1), -53.6210)


@pytest.mark.usefixtures("no_toolchain")
def test_a_missing_prior_is_named_before_compiling():
    with pytest.raises(Refusal, match="prior of 'mu' is missing"):
        Model.from_file(CASES / "flat_prior.stan").fit(CASES / "flat_prior.json").evidence()


def test_priors_supplies_a_missing_prior():
    arguments = CASES / "flat_prior.stan", CASES / "flat_prior.json", "--prior", "mu=normal(0, 10)", "--seed", 1
    found = json.loads(cli("evidence", *arguments, "--json").stdout)
    y, mu, sigma = json.loads(arguments[1].read_text())["y"], np.linspace(-9, 12, 801), np.linspace(0.3, 15, 801)
    assert found["priors"] == {"mu": "normal(0, 10)", "sigma": "sigma ~ exponential(1);"}
    joint = stats.norm.logpdf(np.c_[y][..., None], mu[:, None], sigma).sum(0) + stats.norm.logpdf(mu, 0, 10)[:, None]
    assert found["log_evidence"] == pytest.approx(log_integral(joint - sigma, mu, sigma), abs=2e-3)
    with pytest.raises(InputError, match=r"prior of sigma is written in flat_prior\.stan"):
        Model.from_file(arguments[0]).fit(arguments[1], priors={"sigma": "normal(0, 1)"})


def bound_columns(tmp_path, declarations, mean, **roles):
    text = f"data {{ {declarations} }} parameters {{ real b; vector[K] a; }} model {{ out ~ normal({mean}, 1); }}"
    (tmp_path / "m.stan").write_text(text)
    table = pd.DataFrame({"u": [1.0, 2, 4, 3], "v": [5.0, 7, 6, 9], "w": list("ppqq")})
    read = written.read(Model.from_file(tmp_path / "m.stan").source(), (), ())
    return {
        name: np.asarray(v).tolist()
        for name, v in columns.bind(read, select(table, Selection(**roles)), {}, {})[0].items()
    }


@pytest.mark.usefixtures("no_toolchain")
def test_a_table_binds_by_what_the_program_does_with_each_variable(tmp_path):
    declarations = "int n, K; array[n] int x; vector[n] y, out;"
    found = bound_columns(tmp_path, declarations, "a[x] + b * y", x="u", y="v", by="w")
    assert found == {"out": [5, 7, 6, 9], "y": [1, 2, 4, 3], "x": [1, 1, 2, 2], "n": 4, "K": 2}
    with pytest.raises(InputError, match="any of 'y', 'z' could take u"):
        bound_columns(tmp_path, declarations + " vector[n] z;", "a[x] + b * y + z", x="u", y="v", by="w")
