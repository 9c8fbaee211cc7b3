import json
import warnings

import arviz as az
import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from pymodels import Refusal, compare, dataset, zoo
from pymodels.analysis import fitting, ranking, wording
from pymodels.inference import pointwise

PLANTS = {"data": dataset("plant_growth"), "y": "weight", "by": "group"}


def score(matrix, everywhere=True):
    def log_lik(points, which):
        return matrix[points[:, 0].astype(int)][:, ... if which is None else which]

    return pointwise.score(log_lik, np.arange(len(matrix), dtype=float)[:, None], matrix.shape[1], 1, everywhere)


@pytest.mark.quick
def test_loo_and_waic_agree_with_r():
    scores, r = (
        score(np.loadtxt(FIXTURES / "log_lik.csv", delimiter=",")),
        json.loads((FIXTURES / "loo.json").read_text()),
    )
    for kind in ("loo", "waic"):
        found = pointwise.as_arviz(scores, kind)
        (elpd, se), (p, _) = r[kind]
        # R's error divides by n - 1, and ArviZ's by n.
        assert [found.elpd, found.p, found.se * np.sqrt(12 / 11)] == pytest.approx([elpd, p, se], abs=1e-6)
    np.testing.assert_allclose(scores.pareto_k, r["pareto_k"], atol=1e-6)


@pytest.mark.quick
def test_constant_and_infinite_log_likelihoods():
    matrix = np.loadtxt(FIXTURES / "log_lik.csv", delimiter=",")
    matrix[:, 0] = -2
    assert score(matrix).loo[0] == pytest.approx(-2)
    matrix[5, 2] = -np.inf
    with pytest.raises(Refusal, match=r"log_lik\[3\] is not finite"):
        score(matrix)


def test_arviz_accepts_the_tree_and_agrees_with_the_table(spindle_study):
    result = spindle_study.result
    trees = {name: fit.idata for name, fit in result.fits.items()}
    with warnings.catch_warnings(action="ignore"):
        theirs = az.compare(trees, round_to="none")
        summary = az.summary(trees["spindle_scaling"], round_to="none")
        az.plot_ppc_dist(trees["constant"], backend="bokeh", num_samples=2)
        waic = az.compare({name: fit.waic() for name, fit in result.fits.items()}, round_to="none")
    ours = result.table[["elpd_loo", "elpd_loo_se", "elpd_loo_diff_se", "weight", "elpd_waic"]]
    np.testing.assert_allclose(ours, theirs[["elpd", "se", "dse", "weight"]].assign(waic=waic.elpd), atol=0.02)
    assert result.fits["constant"].loo().elpd == pytest.approx(theirs.elpd["constant"], abs=1e-3)
    assert summary.r_hat.max() == pytest.approx(result.table.r_hat["spindle_scaling"], abs=1e-3)
    assert list(summary.index) == ["phi", "gamma", "sigma"]


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
def test_refitting_or_moment_matching_repairs_an_outlier(sampler):
    y = np.r_[np.random.default_rng(0).normal(size=19), 9]
    fit = zoo.same_mean.fit(
        y, priors={"mu": "uniform(-100, 100)", "sigma": "log_uniform(0.001, 1000)"}, seed=1, sampler=sampler
    )
    with warnings.catch_warnings(action="ignore"):
        raw = az.loo(fit.idata, pointwise=True)
    exact = stats.t.logpdf(9, 18, y[:19].mean(), y[:19].std(ddof=1) * np.sqrt(20 / 19))
    assert raw.pareto_k[-1] > 0.7 > fit.loo().pareto_k[-1]
    assert abs(fit.loo().elpd_i[-1] - exact) < 0.5 < abs(raw.elpd_i[-1] - exact)


def test_a_large_matrix_is_thinned_with_its_error_and_never_held(monkeypatch):
    fit = zoo.same_mean.fit(np.random.default_rng(0).normal(size=6000), seed=1)
    whole = pointwise.score(fit.fitted.problem.log_lik, fitting.points(fit.fitted), 6000, 1, False)
    monkeypatch.setattr(pointwise, "_MOST_CELLS", 1e6)
    table = compare([fit]).table.iloc[0]
    assert "use only some of the draws" in table.note
    assert abs(table.elpd_loo - whole.loo.sum()) < 4 * fit.fitted.results["pointwise", False].added_se
    lazy = fit.idata.log_likelihood.y
    assert not lazy.variable._in_memory
    expected = stats.norm.logpdf(fit.observations.y[7], fit.idata.posterior.mu, fit.idata.posterior.sigma)
    np.testing.assert_allclose(lazy.isel(observation=7), expected)


def test_one_seed_reproduces_everything_in_any_company(plants):
    again = compare(["effect_size", "same_mean"], **PLANTS, seed=1)
    pd.testing.assert_frame_equal(again.table, plants.table, check_exact=True)
    alone = zoo.effect_size.fit(**PLANTS, seed=1)
    assert alone.idata.equals(plants.fits["effect_size"].idata)
    assert zoo.effect_size.fit(**PLANTS, seed=2).evidence() != alone.evidence() == plants.fits["effect_size"].evidence()


def test_the_printed_table_states_its_models_priors_direction_and_verdict(plants):
    text = str(plants)
    for part in ("Priors of same_mean", "delta ~ cauchy(0, 0.7071068)", "Higher is better"):
        assert part in text
    assert text.splitlines()[-1].startswith(
        "The data moderately favour a difference in weight between ctrl, trt1 and trt2"
    )
    assert "Laplace agrees" in plants._repr_html_()


def test_prior_odds_move_the_probabilities_and_not_the_bayes_factor(plants):
    result = compare(plants.fits.values(), prior_odds={"same_mean": 10})
    assert result.table.probability["same_mean"] == pytest.approx(10 / 13.897, abs=0.002)
    assert result.table.log_bf.equals(plants.table.log_bf)
    assert "With the prior odds, one mean for all groups is the most probable" in result.verdict


def test_different_observations_are_refused(plants):
    other = zoo.different_means.fit(
        PLANTS["data"].assign(weight=lambda d: d.weight + (d.index == 4)), y="weight", by="group"
    )
    with pytest.raises(Refusal, match="different observations"):
        compare([plants.fits["same_mean"], other])


def test_a_posterior_pressed_against_its_bound_is_reported(plants):
    result = compare("same_mean", **PLANTS, priors={"mu": "uniform(0, 5)"}, seed=1)
    assert "mu is pressed against its prior's upper bound" in result.table.note.iloc[0]
    assert "pressed" not in str(plants)


@pytest.mark.quick
@given(st.lists(st.floats(-1e5, 1e5), min_size=2, max_size=6), st.floats(-1e6, 1e6))
def test_probabilities_hold_in_log_space(log_z, shift):
    log_z = np.array(log_z)
    found = ranking.weigh(log_z + shift, 0.01 + 0 * log_z, 0 * log_z)
    np.testing.assert_allclose(found["log_probability"], special.log_softmax(log_z), atol=1e-8)
    assert found["log_bf"].max() == 0


@pytest.mark.quick
def test_errors_carry_through_to_the_probabilities():
    log_z, se = np.array([0, -0.5, -2.0]), np.array([0.01, 0.03, 0.02])
    simulated = special.softmax(np.random.default_rng(0).normal(log_z, se, (20_000, 3)), axis=1)
    np.testing.assert_allclose(ranking.weigh(log_z, se, 0 * se)["probability_se"], simulated.std(axis=0), rtol=0.03)


@pytest.mark.quick
def test_odds_beyond_floating_point_print():
    assert [wording.from_log(value * np.log(10)) for value in (-5000, 2, 70.5)] == ["1.0e-5000", "100", "3.16e70"]
