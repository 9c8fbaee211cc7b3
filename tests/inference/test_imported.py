"""Draws that the user made with cmdstanpy."""

import json

import cmdstanpy
import numpy as np
import pytest
from helpers import CASES, cli
from scipy import special

from pymodels import InputError, Model, Refusal
from pymodels.engine.build import build

EXPECTED = json.loads((CASES / "expected.json").read_text())


def case(name):
    return Model.from_file(CASES / f"{name}.stan"), json.loads((CASES / f"{name}.json").read_text())


def sample(model, data, folder, **settings):
    """The program as it was written, with no rewrite."""
    program = cmdstanpy.CmdStanModel(exe_file=build(model.source()).sampler)
    return program.sample(data, seed=1, output_dir=folder, show_progress=False, **settings)


def test_live_and_saved_draws_are_used_and_not_sampled_again(tmp_path, monkeypatch):
    model, data = case("regression_tilde")
    draws = sample(model, data, tmp_path, save_warmup=True)
    monkeypatch.setattr("pymodels.engine.sampler.sample", lambda *_, **__: pytest.fail("It sampled."))
    for given in (draws, tmp_path, draws.csv_files, f"{tmp_path}/*.csv"):
        fit = model.from_cmdstanpy(given, data, seed=1)
        assert abs(fit.evidence().log_z - EXPECTED["regression_tilde"]["log_evidence"]) < 4 * fit.evidence().se < 0.002
        np.testing.assert_allclose(fit.idata.posterior.beta.values.reshape(4000, -1), draws.stan_variable("beta"))
    done = cli("evidence", model.path, CASES / "regression_tilde.json", "--from-csv", tmp_path, "--seed", 1, "--json")
    assert json.loads(done.stdout)["log_evidence"] == fit.evidence().log_z

    with pytest.raises(Refusal, match="do not belong"):
        model.from_cmdstanpy(draws, data | {"y": [data["y"][0] + 0.05, *data["y"][1:]]})
    with pytest.raises(Refusal, match=r"do not belong.*'mu'"):
        case("half_normal")[0].from_cmdstanpy(draws, case("half_normal")[1])


def test_diagnostic_and_profile_files_beside_the_draws_are_passed_over(tmp_path):
    model, data = case("half_normal")
    draws = sample(model, data, tmp_path, save_diagnostics=True)
    assert len(list(tmp_path.glob("*diagnostic*.csv"))) == 4
    (tmp_path / "run-profile-1.csv").write_text("name,thread_id,total_time,forward_time\nlikelihood,1,0.2,0.1\n")
    expected = model.from_cmdstanpy(draws.csv_files, data, seed=1).idata.posterior
    for given in (tmp_path, f"{tmp_path}/*.csv", sorted(tmp_path.glob("*.csv"))):
        assert model.from_cmdstanpy(given, data, seed=1).idata.posterior.equals(expected)
    with pytest.raises(InputError, match="no CSV file of CmdStan's draws"):
        model.from_cmdstanpy(f"{tmp_path}/*diagnostic*", data)


def test_a_50_simplex_at_6_digits(tmp_path):
    model, y = case("simplex")[0], np.random.default_rng(0).integers(1, 51, 300)
    data, alpha = {"N": 300, "K": 50, "y": y}, 2 + np.bincount(y - 1, minlength=50)
    sample(model, data, tmp_path, sig_figs=6)
    evidence = model.from_cmdstanpy(tmp_path, data, seed=1).evidence()
    exact = special.gammaln(alpha).sum() - special.gammaln(400) + special.gammaln(100)
    assert abs(evidence.log_z - exact) < 4 * evidence.se < 0.1


def test_draws_that_all_found_the_same_mode_are_refused(tmp_path):
    model, data = case("two_modes")
    fit = model.from_cmdstanpy(sample(model, data, tmp_path, inits={"root": 2.0}, step_size=0.01), data, seed=1)
    assert fit.diagnostics.r_hat < 1.01
    with pytest.raises(Refusal, match="separate mode"):
        fit.evidence()


def test_unconverged_draws_are_refused(tmp_path):
    model, data = case("half_normal")
    draws = sample(model, data, tmp_path, adapt_engaged=False, iter_warmup=0, step_size=1e-3, max_treedepth=2)
    with pytest.raises(Refusal, match="did not converge"):
        model.from_cmdstanpy(draws, data).evidence()
