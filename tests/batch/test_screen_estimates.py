"""The estimates in a screen's table, and screens of curves by condition."""

import numpy as np
import pandas as pd
import pytest
from helpers import cli, screen_table
from scipy import optimize, stats

from pymodels import InputError, compare, compare_many, dataset

PARTS = ("low", "median", "high")


def interval(row, name):
    return [row[f"{name}_{part}"] for part in PARTS]


def test_a_slope_has_the_interval_of_least_squares():
    x = np.tile(np.arange(12.0), 2)
    data = pd.DataFrame({"well": np.repeat(["up", "flat"], 12), "x": x})
    data["y"] = np.random.default_rng(0).normal(2 * x * (data.well == "up"))
    priors = {"slope": "normal(0, 1000)", "phi": "normal(0, 1000)"}
    table = compare_many("constant,linear", data, each="well", x="x", y="y", priors=priors)
    up, flat = (row for _, row in table[table.best].iterrows())
    line = stats.linregress(x[:12], data.y[:12])
    exact = stats.t(10, line.slope, line.stderr).ppf([0.025, 0.5, 0.975])
    assert interval(up, "slope") == pytest.approx(exact, abs=0.15 * line.stderr)
    assert (up.model, up.open, flat.model, np.isnan(flat.slope_median)) == ("linear", "", "constant", True)


def test_a_difference_has_the_interval_of_students_t_in_the_order_asked_for():
    data = screen_table(3)
    priors = {"mu": "uniform(-100, 100)", "sigma": "log_uniform(0.001, 1000)"}
    options = {"each": "gene", "y": "y", "by": "arm", "groups": ["b", "a"], "priors": priors}
    table = compare_many("same_mean,different_means", data, **options).query("model == 'different_means'")
    assert set(table.difference_of) == {"a − b"}
    assert not table.best.all()
    for (_, row), (_, rows) in zip(table.iterrows(), data.groupby("gene"), strict=True):
        low, high = stats.ttest_ind(rows.y[rows.arm == "a"], rows.y[rows.arm == "b"]).confidence_interval()
        assert interval(row, "difference") == pytest.approx([low, (low + high) / 2, high], abs=0.04 * (high - low))


def test_a_curve_that_stops_short_is_called_open(tmp_path):
    logs = np.repeat(np.arange(-9, -4.9, 0.5), 3)
    halves, rng = {"whole": 1e-7, "cut": 1e-3}, np.random.default_rng(0)
    parts = [
        pd.DataFrame({"drug": name, "log_m": logs, "y": rng.normal(100 / (1 + half / 10**logs), 1 / (1 + 1e5 * half))})
        for name, half in halves.items()
    ]
    pd.concat(parts).to_csv(tmp_path / "drugs.csv", index=False)
    flags = ["--each", "drug", "--x", "log_m", "--log-x", "--y", "y", "--models", "constant,hill"]
    done = cli("compare", tmp_path / "drugs.csv", *flags, "--csv", tmp_path / "out.csv")
    best = pd.read_csv(tmp_path / "out.csv").query("best").set_index("drug")

    def hill(log_m, bottom, top, log_half, n):
        return bottom + (top - bottom) / (1 + 10 ** (n * (log_half - log_m)))

    found, covariance = optimize.curve_fit(hill, logs, parts[0].y, [0, 100, -7, 1])
    se = covariance[2, 2] ** 0.5
    expected = stats.t(len(logs) - 4, found[2], se).ppf([0.025, 0.5, 0.975])
    assert np.log10(interval(best.loc["whole"], "K")) == pytest.approx(expected, abs=0.2 * se)
    assert pd.isna(best.open["whole"])
    assert "top" in best.open["cut"]
    assert done.returncode == 0


def test_a_screen_by_condition_agrees_with_a_single_comparison():
    rates, columns = dataset("puromycin"), {"x": "conc", "y": "rate", "by": "state"}
    single = compare("michaelis_menten", rates, **columns, seed=1)
    table = compare_many("michaelis_menten", rates.assign(enzyme="A"), each="enzyme", **columns).set_index("model")
    np.testing.assert_allclose(table.log_evidence, single.table.log_evidence[table.index], atol=0.03)
    log_z = table.log_evidence
    assert table.effect_log_bf.iloc[0] == pytest.approx(np.logaddexp.reduce(log_z.iloc[1:]) - np.log(3) - log_z.iloc[0])
    assert (table.test.iloc[0], table.discovery.all()) == ("Bayes factors", True)
    best, name = table.best.idxmax(), "Vm_ratio[untreated / treated]"
    expected = single.fits[best].summary().loc[name, ["2.5%", "50%", "97.5%"]]
    assert interval(table.loc[best], name) == pytest.approx(list(expected), abs=0.01)
    with pytest.raises(InputError, match="name the curve"):
        compare_many(None, rates.assign(enzyme="A"), each="enzyme", **columns)


def test_a_checkpoint_that_serves_nothing_is_told(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("PYMODELS_QUIET", raising=False)
    path = tmp_path / "old.checkpoint"
    path.write_text('{"pymodels_checkpoint": 1}\n["0123", {"same_mean": {"log_evidence": 0, "note": ""}}]\n')
    options = {"each": "gene", "y": "y", "by": "arm", "checkpoint": path}
    first = compare_many("same_mean,effect_size", screen_table(2), **options)
    assert "computed afresh" in capsys.readouterr().err
    pd.testing.assert_frame_equal(compare_many("same_mean,effect_size", screen_table(2), **options), first)
    assert "computed afresh" not in capsys.readouterr().err


def test_plates_that_each_have_a_curve_agree_with_a_single_comparison():
    rng, x, plate = np.random.default_rng(0), np.tile(np.arange(6.0), 4), np.repeat(np.arange(4), 6)
    data = pd.DataFrame({"drug": "A", "x": x, "plate": plate, "y": rng.normal(x + rng.normal(size=4)[plate], 0.3)})
    columns = {"x": "x", "y": "y", "unit": "plate"}
    table = compare_many("constant,linear", data, each="drug", **columns).set_index("model")
    single = compare("constant,linear", data, **columns, seed=1).table
    np.testing.assert_allclose(table.log_evidence, single.log_evidence[table.index], atol=0.1)
    assert (table.test["linear"], table.slope_low["linear"] > 0) == ("Bayes factors", True)
