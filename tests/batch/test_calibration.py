import json

import numpy as np
import pytest
from helpers import PROGRAMS, ROOT, cli, line_data
from scipy import stats

from pymodels import Model, Refusal, calibrate
from pymodels.batch import calibration

LINE = Model.from_file(PROGRAMS / "line.stan")
QUICK = {"seed": 1, "chains": 2, "draws": 400, "workers": 1}


def test_parameters_and_model_probabilities_are_calibrated(tmp_path):
    x = np.linspace(1, 10, 12)
    result = calibrate(
        "constant,michaelis_menten",
        {"x": x, "y": x / (2 + x)},
        priors={"sigma": "lognormal(-2, 0.5)"},
        simulations=60,
        **QUICK,
    )
    assert result.passed
    assert set(result.table.model) == {"constant", "michaelis_menten", "all models"}
    assert len(result.probabilities) == 60 - len(result.failures)
    assert "No sign of miscalibration" in result.report(tmp_path / "r.html").read_text()


def test_a_users_file_passes_and_a_wrong_one_fails():
    assert calibrate(LINE, line_data(), simulations=40, **QUICK).passed
    wrong = calibrate(LINE, line_data(wrong=1), simulations=40, **QUICK)
    assert not wrong.passed
    assert "Not calibrated" in wrong.verdict


def test_biased_evidences_fail_the_check_of_the_probabilities(monkeypatch):
    def biased(task):
        *rest, log_z = original(task)
        return *rest, log_z + np.array([6, 0])[: len(log_z)]

    original = calibration._run
    monkeypatch.setattr(calibration, "_run", biased)
    result = calibrate(
        "same_mean,effect_size",
        {"a": [1, 2, 4, 3, 5], "b": [2, 5, 3, 6, 4]},
        priors={"sigma": "lognormal(0, 0.3)"},
        simulations=24,
        **QUICK,
    )
    assert "the worst is its probability in all models" in result.verdict or "which model" in result.verdict
    assert not result.passed


def test_the_command():
    done = cli(
        "calibrate",
        ROOT / "data" / "sleep.csv",
        "--models",
        "same_mean",
        "--y",
        "extra",
        "--simulations",
        20,
        "--seed",
        1,
        "--json",
    )
    assert done.returncode == 0
    assert [row["quantity"] for row in json.loads(done.stdout)["table"]] == ["mu", "sigma", "log likelihood"]


def test_data_outside_the_support_are_drawn_again():
    """Half of these lines are negative somewhere, and so have no lognormal data."""
    x = np.linspace(-1, 1, 8)
    data, priors = {"x": x, "y": 2 + x}, {"phi": "uniform(1, 1.01)", "sigma": "lognormal(-2, 0.3)"}
    result = calibrate("linear:lognormal", data, priors=priors | {"slope": "uniform(0, 2)"}, simulations=30, **QUICK)
    assert result.passed
    assert stats.nbinom(30, 0.5).ppf(1e-4) < result.redrawn < stats.nbinom(30, 0.5).isf(1e-4)
    assert f"{result.redrawn} data sets lay outside" in result.verdict
    with pytest.raises(Refusal, match="needs positive values"):
        calibrate("linear:lognormal", data, priors=priors | {"slope": "uniform(2, 3)"}, simulations=10, **QUICK)
