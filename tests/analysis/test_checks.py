"""Predictive bands and prior sensitivity."""

import numpy as np
import pytest
from helpers import PROGRAMS, line_data, log_odds_of_one_mean
from scipy import stats

from pymodels import Model, ModelError, Refusal, compare, dataset, zoo
from pymodels.analysis import predictive, sensitivity
from pymodels.studies import gradients

LINE = Model.from_file(PROGRAMS / "line.stan")
Z = stats.norm.ppf([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])


@pytest.mark.parametrize("source", ["posterior", "mle", "prior"])
def test_bands_of_a_users_file_match_the_closed_form_on_a_wider_grid(source):
    data = line_data()
    x, y = data["dose"], data["response"]
    mean, variance = {
        "posterior": (x @ y / (x @ x + 0.25), 1 / (x @ x + 0.25)),
        "mle": (x @ y / (x @ x), 0),
        "prior": (0, 4),
    }[source]
    bands = predictive.curve(LINE.fit(data, seed=1).fitted, source, predictive.LEVELS, (0.0, 10.0))
    scores = (bands.edges - mean * bands.at) / np.sqrt(1 + variance * bands.at**2)
    assert abs(scores - Z[:, None]).max() < 0.2


def test_ecdf_bands_are_binomial_at_the_mle(plants):
    fit = plants.fits["same_mean"]
    for bands in predictive.simulated(fit.fitted, "mle", (0.8,)).ecdfs:
        exact = stats.binom.ppf(
            [[0.1], [0.5], [0.9]], 10, stats.norm.cdf(bands.at, fit.mle()["mu"], fit.mle()["sigma"])
        )
        assert abs(10 * bands.edges - exact).max() < 1.01
        assert abs(10 * bands.edges - exact).mean() < 0.15


def compare_pair(widths, pair, **priors):
    return compare(gradients.MODELS[:2], widths, columns=pair, priors=gradients.PRIORS | priors, seed=1)


@pytest.mark.parametrize("pair", gradients.PAIRS)
def test_sensitivity_follows_the_closed_form(widths, pair):
    found, groups = compare_pair(widths, pair).sensitivity(), [widths[name].dropna().to_numpy() for name in pair]
    assert (found.parameters, found.factors.max() / found.factors.min()) == (["mu"], pytest.approx(100))
    np.testing.assert_allclose(found.log_bf("same_mean"), log_odds_of_one_mean(*groups, 7.5 * found.factors), atol=0.01)
    assert found.flips == ({"same_mean": pytest.approx(1 / 0.7466, rel=0.01)} if pair[1] == "dorsal" else {})
    assert set(found.table.method) == {"reweighted", "as fitted"}


def test_sensitivity_refits_where_the_draws_cannot_serve(widths):
    pair = ["wt", "venus"]
    found = compare_pair(widths, pair, mu="uniform(0, 0.17)").sensitivity(factors=[1, 10])
    assert found.methods["different_means"] == ["as fitted", "refitted"]
    exact = log_odds_of_one_mean(*(widths[name].dropna().to_numpy() for name in pair), 1.7)
    assert found.log_bf("same_mean")[1] == pytest.approx(exact, abs=0.015)


def test_sensitivity_runs_chains_only_for_a_factor_that_was_named(monkeypatch):
    result = compare("same_mean,effect_size", dataset("plant_growth"), y="weight", by="group", seed=1)
    monkeypatch.setattr(sensitivity, "_reweighted", lambda *_: None)
    monkeypatch.setattr(sensitivity.posterior, "integrate_directly", lambda *_: None)
    by_default = result.sensitivity().table.query("model == 'effect_size' and factor != 1")
    assert by_default.log_evidence.isna().all() and by_default.method.str.contains("needs chains").all()
    assert result.sensitivity(factors=[3]).methods["effect_size"] == ["refitted"]


def test_sensitivity_of_an_effect_size_matches_refitting(plants):
    found, data = plants.sensitivity(), plants.observations
    for place in (0, 3, -1):
        priors = {"delta": f"cauchy(0, {found.factors[place] * 0.5**0.5})"}
        refit = zoo.effect_size.fit(y=data.y, by=data.group, priors=priors, seed=2).evidence()
        assert abs(found.log_evidence["effect_size"][place] - refit.log_z) < 4 * np.hypot(
            refit.se, found.se["effect_size"][place]
        )


def test_one_failed_point_does_not_lose_the_others(widths, monkeypatch):
    def failing(fit, wider):
        if wider.chosen["mu"].arguments[1] == 15:
            raise ModelError("It crashed.")
        return original(fit, wider)

    original = sensitivity._reweighted
    monkeypatch.setattr(sensitivity, "_reweighted", failing)
    found = compare_pair(widths, ["wt", "dorsal"]).sensitivity(factors=[1, 2, 4])
    assert list(np.isfinite(found.log_bf("same_mean"))) == [True, False, True]
    assert found.methods["same_mean"][1] == "It crashed."
    assert found.flips["same_mean"] == pytest.approx(1 / 0.7466, rel=0.01)


def test_sensitivity_of_a_users_file_scales_an_entry_of_its_data():
    data = line_data()
    result = compare(
        [LINE.fit(data, seed=1), Model.from_file(LINE.path, name="tight").fit(line_data(slope_scale=0.3), seed=1)]
    )
    with pytest.raises(Refusal, match="parameters="):
        result.sensitivity()
    found = result.sensitivity("slope_scale", [0.1, 3])
    exact = [
        stats.multivariate_normal(cov=np.eye(15) + (2 * f) ** 2 * np.outer(data["dose"], data["dose"])).logpdf(
            data["response"]
        )
        for f in (0.1, 3)
    ]
    np.testing.assert_allclose(found.log_evidence["line"], exact, atol=0.02)
