"""Users' Stan files: the right evidence, or a refusal that names the cause."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import CASES, PROGRAMS, Y, line_data, log_integral, normal_log_lik
from scipy import special, stats

from pymodels import Model, ModelError, Refusal, compare
from pymodels.engine import build, toolchain

EXPECTED = json.loads((CASES / "expected.json").read_text())
MU, SIGMA = np.linspace(-3, 5, 1601), np.linspace(0.3, 8, 1201)
LINE = Model.from_file(PROGRAMS / "line.stan")


def fit_case(name, seed=1, **options):
    return Model.from_file(CASES / f"{name}.stan").fit(CASES / f"{name}.json", seed=seed, **options)


def assert_right(evidence, exact, largest_se=0.02):
    assert abs(evidence.log_z - exact) < 4 * evidence.se + 1e-5
    assert evidence.se < largest_se


@pytest.mark.parametrize("name", EXPECTED)
def test_case(name):
    fit = fit_case(name)
    if "refusal_names" in EXPECTED[name]:
        with pytest.raises(Refusal, match=rf"\b{EXPECTED[name]['refusal_names']}\b"):
            fit.evidence()
    else:
        assert_right(fit.evidence(), EXPECTED[name]["log_evidence"])


@pytest.mark.parametrize("seed", range(2, 8))
def test_two_modes_are_both_found_and_weighed(seed):
    fit, y = (
        fit_case("two_modes", seed, chains=1 + seed % 2),
        np.array(json.loads((CASES / "two_modes.json").read_text())["y"]),
    )
    assert_right(fit.evidence(), EXPECTED["two_modes"]["log_evidence"])
    root = np.linspace(-6, 6, 12_001)
    density = np.exp(normal_log_lik(y, root**2, 1)) * stats.norm.pdf(root, 0.5, 2)
    assert (fit.idata.posterior.root > 0).mean() == pytest.approx(density[root > 0].sum() / density.sum(), abs=0.005)


def test_the_correction_is_shown_and_as_written_is_labelled():
    checked, vouched = (fit_case("half_normal", as_written=flag).evidence() for flag in (False, True))
    assert checked.log_prior_mass == pytest.approx(np.log(0.5), abs=1e-5)
    assert "Corrected" in str(checked)
    assert_right(vouched, EXPECTED["half_normal"]["log_evidence"] + np.log(0.5))
    assert vouched.as_written
    assert "as written" in str(vouched)
    assert_right(fit_case("no_log_lik", as_written=True).evidence(), vouched.log_z)


def fit_kind(kind, y=Y):
    return Model.from_file(PROGRAMS / "kinds.stan").fit({"N": len(y), "y": y, "kind": kind}, seed=1)


@pytest.mark.parametrize(
    ("kind", "of_mu", "of_sigma"),
    [
        (1, stats.norm(0, 1e6).logpdf, stats.halfcauchy(0, 1e3).logpdf),
        (2, stats.t(0.5, 0, 10).logpdf, stats.gamma(0.001, scale=1000).logpdf),
        (3, stats.uniform(0.8, 9.2).logpdf, stats.expon.logpdf),
        (4, lambda mu: stats.norm.logpdf(mu, 1, 0.5) - np.log(2), stats.expon.logpdf),
        (6, stats.norm(0, np.sqrt(5)).logpdf, stats.expon.logpdf),
        (7, stats.norm(0, 5).logpdf, stats.truncnorm(-0.5, np.inf, 1, 2).logpdf),
    ],
    ids=["wide", "heavy", "inner walls", "mixture", "hierarchical", "truncated"],
)
def test_proper_priors_pass(kind, of_mu, of_sigma):
    mu = np.linspace(0.8, 5, 1601) if kind == 3 else MU
    joint = normal_log_lik(Y, mu[:, None], SIGMA) + of_mu(mu)[:, None] + of_sigma(SIGMA)
    assert_right(fit_kind(kind).evidence(), log_integral(joint, mu, SIGMA))


def test_raw_units_need_no_initial_values():
    y, mu, sigma = 3e6 + 1e4 * Y, 3e6 + 1e4 * MU, 1e4 * SIGMA
    joint = (
        normal_log_lik(y, mu[:, None], sigma)
        + stats.norm.logpdf(mu, 0, 1e6)[:, None]
        + stats.halfcauchy.logpdf(sigma, 0, 1e3)
    )
    assert_right(fit_kind(1, y).evidence(), log_integral(joint, mu, sigma))


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (5, "prior of 'mu' is missing or improper"),
        (10, "likelihood is undefined for some values that the prior allows"),
    ],
)
def test_refusals_name_the_cause(kind, message):
    with pytest.raises(Refusal, match=message):
        fit_kind(kind).evidence()


def test_a_parameter_that_nothing_mentions_is_named():
    with pytest.raises(Refusal, match="prior of 'spare' is missing"):
        fit_kind(8).evidence()


def test_every_type_with_an_include_under_a_path_with_spaces(tmp_path):
    folder = shutil.copytree(PROGRAMS / "with spaces", tmp_path / "with spaces")
    model, before = Model.from_file(folder / "every type.stan"), set(folder.iterdir())
    fit = model.fit({"N": len(Y), "y": Y, "prior": (0.5, 3.0)}, seed=1)
    exact = stats.multivariate_normal(np.full(len(Y), 0.5), 1.5**2 * np.eye(len(Y)) + 9).logpdf(Y)
    assert_right(fit.evidence(), exact)
    assert fit.idata.posterior.S.shape == (4, 1000, 2, 2)
    np.testing.assert_allclose(fit.idata.posterior.p.sum("p_dim_0"), 1)
    assert set(folder.iterdir()) == before

    (folder / "the spread.stan").write_text("real spread() {\n  return undeclared;\n}\n")
    with pytest.raises(ModelError, match=r"the spread\.stan, line 2.*undeclared"):
        model.fit({"N": len(Y), "y": Y, "prior": (0.5, 3.0)})


def test_stan_errors_give_the_file_and_line(tmp_path):
    (tmp_path / "bad.stan").write_text(
        "parameters { real mu; }\nmodel {\n  mu ~ normal(0, 1);\n  mu ~ nromal(0, 1);\n}"
    )
    with pytest.raises(ModelError, match=r"bad\.stan, line 4.*nromal"):
        Model.from_file(tmp_path / "bad.stan").fit({})
    with pytest.raises(ModelError, match=r"half_normal\.stan.*name=y"):
        Model.from_file(CASES / "half_normal.stan").fit({"N": 3, "y": [1.0, 2.0]})


def test_a_file_gets_all_that_a_zoo_model_gets():
    data = line_data()
    fit, x, y = LINE.fit(data, seed=1), data["dose"], data["response"]
    assert_right(fit.evidence(), stats.multivariate_normal(cov=np.eye(15) + 4 * np.outer(x, x)).logpdf(y))
    assert fit.laplace().log_z == pytest.approx(fit.evidence().log_z, abs=1e-3)
    assert [fit.mle()["slope"], fit.mle().se["slope"]] == pytest.approx([x @ y / (x @ x), (x @ x) ** -0.5], rel=1e-4)
    precision = x @ x - x**2 + 0.25
    exact_loo = stats.norm.logpdf(y, x * (x @ y - x * y) / precision, np.sqrt(1 + x**2 / precision)).sum()
    assert fit.loo().elpd == pytest.approx(exact_loo, abs=0.1)
    assert (
        {"response"}
        == set(fit.idata.observed_data)
        == set(fit.idata.log_likelihood)
        == set(fit.idata.posterior_predictive)
    )


def test_files_and_zoo_models_mix_on_a_table():
    data = line_data()
    table = pd.DataFrame({"Dose (mg)": [*data["dose"], 1], "Effect": [*data["response"], None]})
    extra = {"slope_scale": 2, "wrong": 0, "logged": 0}
    priors = {"slope": "normal(0, 2)", "sigma": "uniform(0.9999, 1.0001)"}
    result = compare([LINE, "proportional"], table, x="dose (mg)", y="effect", stan_data=extra, priors=priors, seed=1)
    assert abs(result.log_bayes_factor("line", "proportional")[0]) < 0.005
    assert result.left_out == 1


def test_a_density_of_log_y_is_brought_to_the_scale_of_y():
    data = line_data()
    x, y = data["dose"], data["response"]
    exact = stats.multivariate_normal(cov=np.eye(15) + 4 * np.outer(x, x)).logpdf(np.log(y)) - np.log(y).sum()
    without, proper = (Model.from_file(LINE.path, name="logs").fit(line_data(logged=flag), seed=1) for flag in (1, 2))
    for fit in (without, proper):
        assert_right(fit.evidence(), exact)
        assert compare([LINE.fit(data, seed=1), fit]).table.log_bf.notna().all()
    assert "brought to the scale of response" in str(without)
    assert "brought to" not in str(proper)
    assert without.loo().elpd == pytest.approx(proper.loo().elpd)
    vouched = Model.from_file(LINE.path, name="logs", as_written=True).fit(line_data(logged=1), seed=1)
    with pytest.raises(Refusal, match="different observations"):
        compare([LINE.fit(data, seed=1), vouched])


def test_a_wrong_log_lik_or_y_rep_gives_way_to_the_statements():
    right, wrong = fit_kind(0), fit_kind(11)
    assert (wrong.evidence(), wrong.loo().elpd) == (right.evidence(), right.loo().elpd)
    assert ["log_lik does not add up" in str(fit) for fit in (right, wrong)] == [False, True]
    right, wrong = (LINE.fit(line_data(wrong=flag), seed=1) for flag in (0, 1))
    assert wrong.idata.posterior_predictive.equals(right.idata.posterior_predictive)
    assert ["y_rep does not follow" in str(fit) for fit in (right, wrong)] == [False, True]


def test_an_observation_that_counts_twice_is_not_compared_with_one_that_counts_once():
    with pytest.raises(Refusal, match="different observations"):
        compare([fit_kind(9), "same_mean"], Y)


def test_the_stated_priors_are_those_of_the_branches_that_ran():
    assert fit_kind(6).priors == {
        "mu": "mu ~ normal(spare, 2);",
        "spare": "spare ~ std_normal();",
        "sigma": "sigma ~ exponential(1);",
    }
    assert LINE.fit(line_data(), seed=1).priors == {"slope": "slope ~ normal(0, 2);"}


def test_probabilities_are_not_compared_with_densities():
    categories = fit_case("simplex")
    assert compare([categories, "poisson"], categories.observations.y).table.log_bf.notna().all()
    with pytest.raises(Refusal, match="all densities or all probabilities"):
        compare([categories, "same_mean"], categories.observations.y)


def test_a_target_error_is_met_or_the_budget_is_stated(monkeypatch):
    fit = fit_case("eight_schools")
    assert fit.evidence().se > 1e-3
    assert_right(fit.evidence(target_se=1e-3), EXPECTED["eight_schools"]["log_evidence"], 1e-3)
    monkeypatch.setattr("pymodels.inference.normalising.BUDGET", 2**14)
    assert "budget of 16,384 evaluations ended" in fit.evidence(target_se=1e-7).note


def test_laplace_is_marked_where_it_is_unreliable():
    assert fit_case("half_normal").laplace().reliable
    assert "tau is at a bound" in fit_case("eight_schools").laplace().reason
    assert "from the bridge estimate" in fit_case("oxygen_demand").laplace().reason
    assert "Hessian" in fit_kind(3, Y - 2).laplace().reason


def test_a_comb_of_dozens_of_modes_has_its_mass():
    model = Model.from_file(PROGRAMS / "faults.stan", as_written=True)
    found = model.fit({"N": 20, "y": Y, "fault": 6}, seed=1, draws=200).evidence()
    assert abs(found.log_z - np.log(special.i0(30)) - stats.norm.logpdf(Y).sum()) < 4 * found.se < 0.05


def test_a_posterior_that_cannot_be_explored_gets_no_evidence():
    model = Model.from_file(PROGRAMS / "faults.stan", as_written=True)
    fit = model.fit({"N": 20, "y": Y, "fault": 4}, seed=1, draws=200)
    result = compare([fit, "same_mean"], Y, seed=1)
    assert "did not converge" in result.table.note["faults"]
    assert result.table.log_bf.isna().all()
    assert "no Bayes factor" in result.verdict


def test_the_cache_key_follows_the_includes(tmp_path):
    folder = shutil.copytree(PROGRAMS / "with spaces", tmp_path / "elsewhere")
    model, tools = Model.from_file(folder / "every type.stan"), toolchain.require()
    before = build._location(tools, model.source())
    assert before == build._location(tools, Model.from_file(PROGRAMS / "with spaces" / "every type.stan").source())
    (folder / "the spread.stan").write_text("real spread() { return 2; }")
    assert build._location(tools, model.source()) != before
