"""The limits on chains, the mass that divergences hide, and the remedy for each failure."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from helpers import PROGRAMS, Y
from scipy import signal

from pymodels import Model, Refusal
from pymodels.base import progress
from pymodels.engine.sampler import Chains
from pymodels.evidence import modes
from pymodels.inference import divergences, starts
from pymodels.inference.convergence import diagnose


def autoregressive(correlation, d, seed=0):
    noise = np.random.default_rng(seed).normal(size=(4, 1200, d))
    return signal.lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], noise, axis=1)[:, 200:]


@pytest.mark.quick
def test_the_worst_of_many_sound_parameters_passes():
    points = autoregressive(0.7, 1000)
    found = diagnose(points, 0, ["x"] * 1000, "")
    assert found.converged
    assert found.r_hat == pytest.approx(array_stats.rhat(np.moveaxis(points, 2, 0)).max(), abs=1e-3)
    assert found.r_hat > 1.01


@pytest.mark.quick
@pytest.mark.parametrize("fault", ["shifted", "wider", "slow", "constant"])
def test_one_bad_parameter_among_many_is_found(fault):
    points = autoregressive(0.3, 500)
    own, is_first = points[:, :, 77], np.eye(4)[:, :1]
    points[:, :, 77] = {
        "shifted": own + 0.8 * is_first,
        "wider": own * (1 + 2 * is_first),
        "slow": autoregressive(0.98, 1)[:, :, 0],
        "constant": 0,
    }[fault]
    assert "for x77" in diagnose(points, 0, [f"x{index}" for index in range(500)], "").problem


@pytest.mark.quick
@pytest.mark.parametrize("cut", [0, 0.05, 0.1])
def test_the_mass_in_a_neck_is_read_from_where_the_draws_end(cut):
    log_scale = np.log(np.linspace(cut, 1, 4001)[1:]).reshape(4, 1000, 1)
    assert divergences.beyond(Chains(log_scale, {}), divergences.End(0, -1)) == pytest.approx(cut, abs=0.012)


@pytest.mark.quick
def test_divergences_weigh_more_where_they_crowd():
    points = autoregressive(0, 50)
    scattered = Chains(points, {"diverging": np.arange(4000).reshape(4, -1) % 400 == 0})
    assert divergences.crowded_end(scattered) == (None, 1)
    assert divergences.crowded_end(Chains(points, {"diverging": points[:, :, 7] < -2.8})) == ((7, -1), 10)


@pytest.mark.quick
def test_extended_chains_keep_their_draws_and_divergences():
    old = Chains(autoregressive(0, 2), {"diverging": np.ones((4, 1000))})
    longer = old.thinned(3).followed_by(old)
    np.testing.assert_array_equal(longer.points[:, :334], old.points[:, ::3])
    assert longer.statistics["diverging"].sum() == 8000


@pytest.mark.quick
def test_a_chain_in_a_neck_is_high_but_holds_no_mass():
    def funnel(points):
        return points[:, 0] * -19 - (points[:, 1:] ** 2).sum(axis=1) / np.exp(2 * points[:, 0]) / 2

    points = autoregressive(0, 21)
    points[:, :, 0] = 0.1 * points[:, :, 0] + np.array([[0], [0], [0], [-40]])
    points[:, :, 1:] *= np.exp(points[:, :, :1])
    masses = starts.rough_masses(funnel, points)
    assert funnel(points[3]).mean() > funnel(points[0]).mean()
    assert starts.negligible(masses, masses.max(), 21).tolist() == [False, False, False, True]


@pytest.mark.quick
@pytest.mark.parametrize(("d", "most"), [(20, 16_000), (301, 0)])
def test_a_search_that_gets_nowhere_ends_within_its_budget(d, most):
    counts = []

    def rising(points):
        return np.log(np.log(2 + (points**2).sum(axis=1)))

    def gradient(points):
        counts.append(len(points))
        radius = 2 + (points**2).sum(axis=1, keepdims=True)
        return rising(points), 2 * points / radius / np.log(radius)

    modes.climb(rising, gradient, np.random.default_rng(0).normal(size=(16, d)))
    assert sum(counts) <= most


@pytest.mark.quick
@pytest.mark.parametrize("quiet", ["", "1"])
def test_a_log_gets_few_whole_lines_that_name_the_model(quiet, monkeypatch, capsys):
    monkeypatch.setenv("PYMODELS_QUIET", quiet)
    monkeypatch.setattr(progress, "_BAR_DELAY", 0)
    with progress.step("Fitting hill", after=60, subject="hill"):
        bar = progress.Bar("sampling")
        for share in (0.5, 0.6, 0.7):
            bar.show(share)
        bar.close()
    assert capsys.readouterr().err == ("" if quiet else "hill: sampling  50% |##########          | 0 s\n")


def test_a_hopeless_fit_says_why_it_tries_again_and_keeps_its_draws(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("PYMODELS_QUIET", "")
    funnel = Model.from_file(PROGRAMS / "faults.stan", as_written=True)
    fit = funnel.fit({"N": 20, "y": Y, "fault": 4}, seed=1, draws=200)
    assert "faults: The chains did not converge" in capsys.readouterr().err
    with pytest.raises(Refusal, match="did not converge"):
        fit.evidence()
    assert fit.idata.posterior["z"].shape == (4, 200, 9)
    assert fit.summary().loc["mu", "50%"] == pytest.approx(float(fit.idata.posterior["mu"].median()))
    assert "did not converge" in fit.report(tmp_path / "report.html").read_text()
