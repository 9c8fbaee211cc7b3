"""What is compared when no model is named, and what is said of it. All the data here are simulated."""

import json

import numpy as np
import pandas as pd
import pytest
import two_groups
from helpers import FIXTURES, cli
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from pymodels import InputError, compare, dataset, load, zoo
from pymodels.analysis import effects
from pymodels.models.zoo import defaults

MISFITS = FIXTURES / "misfits"


def test_unequal_spreads_do_not_pass_for_a_difference():
    table = pd.read_csv(FIXTURES / "unequal_spreads.csv")
    result = compare(None, table, y="y", by="g", seed=1)
    exact = two_groups.averaged_log_bf(*(part.y.to_numpy() for _, part in table.groupby("g")))
    assert result.effects.loc["g", "log_bf"] == pytest.approx(exact, abs=0.01)
    assert result.verdict.startswith("The data barely tell whether there is a difference in y between g0 and g1")
    assert np.exp(result.log_bayes_factor("effect_size", "same_mean")[0]) == pytest.approx(7510, rel=0.01)


@pytest.mark.parametrize(("size", "shift"), [(3, 0), (8, 6), (20, 4), (20, 15)])
def test_the_average_is_right_also_where_the_null_has_two_modes(size, shift):
    rng = np.random.default_rng(size)
    first, second = rng.normal(-100, 1, size), rng.normal(shift - 100, 1, size)
    found = compare(defaults.GROUPS, {"a": first, "b": second}, seed=1).effects.loc["group"]
    assert found.log_bf == pytest.approx(two_groups.averaged_log_bf(first, second), abs=0.01)
    assert found.probability == pytest.approx(special.expit(found.log_bf))


def test_one_wild_value_does_not_hide_a_difference():
    rng = np.random.default_rng(0)
    groups = {"a": np.r_[rng.normal(0, 1, 14), 300], "b": rng.normal(3, 1, 15)}
    result = compare(None, groups, seed=1)
    assert result.table.index[0].endswith("student_t")
    assert result.effects.log_bf.item() > np.log(150) > 0 > result.log_bayes_factor("effect_size", "same_mean")[0]


def test_a_wild_difference_does_not_hide_the_others_among_pairs():
    before = np.arange(15.0)
    after = before + np.r_[np.random.default_rng(0).normal(2, 1, 14), -200]
    result = compare(None, {"before": before, "after": after}, paired=True, seed=1)
    assert "The data very strongly favour a difference between before and after within pairs" in result.verdict


def test_skewed_positive_data_are_also_compared_on_the_log_scale():
    rng = np.random.default_rng(0)
    groups = {"a": rng.lognormal(0, 1.5, 20), "b": rng.lognormal(2, 1.5, 20)}
    result = compare(None, groups, seed=1)
    assert result.table.index[0].endswith("lognormal")
    exact = two_groups.averaged_log_bf(*map(np.log, groups.values()))
    assert result.effects.log_bf.item() == pytest.approx(exact, abs=0.02)
    own_prior = compare(None, groups, priors={"mu": "uniform(0, 100)"}, seed=1)
    assert not any(name.endswith("lognormal") for name in own_prior.fits)


def test_controls_normalised_to_one_are_a_value_to_test_against():
    treated = [1.9, 2.6, 1.4, 2.2]
    result = compare(None, {"control": [1, 1, 1, 1], "treated": treated}, seed=1)
    alone = compare(None, treated, null_value=1, seed=1)
    assert result.effects.loc["group", "log_bf"] == pytest.approx(alone.effects.log_bf.item(), abs=0.005)
    assert "Every value of 'control' is 1" in str(result)
    assert result.fits["one_sample"].difference().name == "treated − control"
    with pytest.raises(InputError, match=r"Every value of 'control' is 1.*compare_pairs"):
        compare(None, {"control": [1, 1, 1, 1], "a": treated, "b": [3, 4, 2, 5]})


@pytest.mark.usefixtures("no_toolchain")
def test_one_column_alone_gets_a_question():
    with pytest.raises(InputError, match=r"What should weight be compared with\?.*null_value"):
        compare(None, dataset("plant_growth"), y="weight")


def test_the_average_is_saved_and_its_sensitivity_widens_only_the_effect(tmp_path):
    result = compare(None, dataset("plant_growth"), y="weight", by="group", groups=["trt1", "trt2"], seed=1)
    found = result.sensitivity()
    assert found.parameters == ["delta"]
    assert found.effect_log_bf[found.factors == 1].item() == pytest.approx(result.effects.log_bf.item())
    loaded = load(result.save(tmp_path / "a.nc"))
    assert (loaded.verdict, str(loaded.sensitivity())) == (result.verdict, str(found))
    assert json.loads(result.to_json())["effects"][0]["effect"] == "group"


@given(st.lists(st.floats(-50, 50), min_size=4, max_size=4), st.floats(-1e4, 1e4), st.floats(-5, 5))
def test_an_average_ignores_a_common_factor_and_a_repeated_model(log_z, shift, odds):
    log_z, sides = np.array(log_z), np.array([True, False, True, False])
    first = effects.average(log_z, np.ones(4), np.zeros(4), sides)
    twice = np.r_[0:4, 0, 2]
    second = effects.average(log_z[twice] + shift, np.ones(6), odds * sides[twice], sides[twice])
    assert second[0] == pytest.approx(first[0], abs=1e-8)
    assert second[2] == pytest.approx(special.expit(first[0] + odds))


def test_no_average_is_taken_without_a_model_that_has_no_evidence():
    found = effects.average(np.array([0, np.nan, 3, 5]), np.ones(4), np.zeros(4), np.array([0, 0, 1, 1], bool))
    assert np.isnan(found).all()


X = np.linspace(-9, -4, 24)
SHAPES = {
    "sigmoid": (X, 100 - 90 * special.expit(3 * (X + 6.5))),
    "exponential_growth": (2000 + np.arange(24), 5 + np.exp(np.arange(24) / 5)),
    "exponential_decay": (np.arange(24) - 5, 100 - 90 * np.exp(-np.arange(24) / 4)),
    "hill": (10**X, 100 - 90 * special.expit(2 * (X + 6.5))),
}


@pytest.mark.parametrize("name", SHAPES)
def test_the_default_curves_cover_ordinary_shapes(name):
    x, mean = SHAPES[name]
    result = compare(None, x=x, y=np.random.default_rng(0).normal(mean, 1), seed=1)
    assert result.table.index[0] == name
    assert result.table.log_evidence.notna().all()
    assert result.effects.log_bf["x"] > 10


def test_hill_beats_a_line_on_a_dose_response_with_a_baseline():
    verdict = compare(None, MISFITS / "ec50_base.csv", x="x", y="y", seed=1).verdict
    assert "favour a Hill curve (hill) over" in verdict and "very strong evidence that y depends on x" in verdict


def test_a_winner_that_does_not_fit_is_not_the_answer(tmp_path):
    lead, report = "None of the models fits", tmp_path / "r.html"
    done = cli("compare", MISFITS / "ushape.csv", "--x", "x", "--y", "y", "--seed", 1, "--json", "--report", report)
    assert json.loads(done.stdout)["verdict"].startswith(lead)
    assert f'class="verdict long">{lead}' in report.read_text()
    table = pd.read_csv(MISFITS / "inhibitor.csv").set_axis(["x", "y"], axis=1)
    assert str(compare("constant,michaelis_menten", table, seed=1)).splitlines()[-1].startswith(lead)


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
def test_the_summary_tells_separate_modes_apart(sampler):
    y = np.random.default_rng(0).normal(size=12)
    fit = zoo.different_sds.fit({"a": y, "b": 40 - y}, seed=1, sampler=sampler)
    summary = fit.summary()["mean"]
    modes = summary[summary.index.str.startswith("mu (mode")]
    assert sorted(modes) == pytest.approx([y.mean(), 40 - y.mean()], abs=0.5)
    assert "2 separate modes" in str(fit)
    assert (fit.diagnostics.sampler == "importance sampling") == (sampler == "auto")


@pytest.mark.usefixtures("no_toolchain")
def test_group_codes_beside_measurements_get_a_question():
    table = {"weight": np.random.default_rng(0).normal(20, 2, 12), "treated": [0, 1] * 6}
    with pytest.raises(InputError, match="y='weight' and by='treated'"):
        compare(None, table)
