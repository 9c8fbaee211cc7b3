"""The check of fit: the trend, spread and shape of the residuals."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import PROGRAMS, line_data
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pymodels import Model, load, zoo
from pymodels.inference import misfit, replicates, rounding
from pymodels.inference.residuals import LEVEL, MOST_POINTS, Check, judge, quick_check
from pymodels.models import preparing
from pymodels.models.options import Options

FIXTURES = Path(__file__).parents[1] / "fixtures"
CURVES = [name for name, model in zoo.MODELS.items() if model.family == "curves"]


def quick(model, data=None, **keywords):
    options = Options.of({**keywords, "seed": 1})
    (problem,) = preparing.prepare(preparing.resolve([model], options), data, options)
    return quick_check(problem, 1)


def simulated_table(name):
    x, y = pd.read_csv(FIXTURES / "misfits" / f"{name}.csv").to_numpy().T
    return {"x": x, "y": y}


def scores(count):
    """A sample as normal as can be, in no order."""
    return np.random.default_rng(count).permutation(stats.norm.ppf((np.arange(count) + 0.5) / count))


def line_design(x):
    basis = np.linalg.qr(np.column_stack([np.ones(len(x)), x]))[0]
    along = replicates.Tangent(basis, 0 * basis, basis[:, :1])
    return misfit.Design(np.unique(x, return_index=True)[1], x, "x", along)


def test_only_the_residuals_tell_the_spindle_models_apart(spindle_study):
    constant, scaling = (fit.check() for fit in spindle_study.result.fits.values())
    assert [constant.outside[0.8], scaling.outside[0.8]] == pytest.approx([0.2, 0.2], abs=0.03)
    assert (constant.fault, scaling.passed) == ("its residuals follow a trend in Droplet Diameter (um)", True)


@pytest.mark.parametrize(
    ("table", "model"),
    [
        *(("ushape", name) for name in CURVES),
        ("inhibitor", "constant"),
        ("inhibitor", "michaelis_menten"),
        ("ec50_base", "linear"),
    ],
)
def test_a_curve_of_the_wrong_form_fails(table, model):
    data = simulated_table(table)
    for check in (zoo.get(model).fit(**data, seed=1).check(), quick(model, **data)):
        assert (check.passed, check.fault) == (False, "its residuals follow a trend in x")
        assert check.p_value < 1e-5


def test_the_right_curve_passes():
    check = zoo.hill.fit(**simulated_table("ec50_base"), seed=1).check()
    assert (check.passed, check.fault, list(check.p_values)) == (True, "", ["trend", "spread", "shape"])


@pytest.mark.parametrize(
    ("model", "data", "fault"),
    [
        ("different_means", {"a": scores(15), "b": 6 * scores(15)}, "the scatter differs between the groups"),
        ("same_mean", {"a": scores(15), "b": 2.5 + scores(15)}, "its residuals differ between the groups"),
        (
            "different_means_and_sds",
            {"a": scores(14), "b": [*scores(8), *(10 + scores(8))]},
            "the residuals form two humps",
        ),
        ("different_means", {"a": np.exp(scores(40) / 2), "b": np.exp(scores(40) / 2)}, "the residuals are skewed"),
        ("different_means", {"a": scores(15), "b": [*scores(14), 7]}, "some values lie too far out"),
        ("poisson", {"a": [2, 9, 14, 21, 30], "b": [5, 12, 18, 27, 36]}, "the values scatter more than it allows"),
    ],
)
def test_the_fault_is_named(model, data, fault):
    assert quick(model, data).fault == fault


def test_a_fan_fails_unless_the_noise_allows_for_it():
    x = np.linspace(1, 30, 60)
    data = {"x": x, "y": x * (1 + 0.1 * scores(60))}
    assert quick("proportional", **data).p_values["spread"] < 0.01
    assert quick("proportional:proportional", **data).passed


def test_what_the_model_has_fitted_is_not_tested():
    check = quick("different_means_and_sds", {"a": scores(20), "b": 3 + 5 * scores(20)})
    assert list(np.isnan(list(check.p_values.values()))) == [True, True, False]
    assert quick("different_means_and_sds", {"a": [1.1, 2.3], "b": [4.2, 7.9]}) is None


def test_a_users_file_is_judged_by_its_likelihood_even_where_its_y_rep_is_wrong():
    line = Model.from_file(PROGRAMS / "line.stan")
    assert line.fit(line_data(), seed=1).check().passed
    assert line.fit(line_data(wrong=1), seed=1).check().passed
    dose = line_data()["dose"]
    too_quiet = line_data(response=np.random.default_rng(0).normal(1.5 * dose, 0.2))
    assert line.fit(too_quiet, seed=1).check().fault == "the values scatter less than it predicts"


@pytest.mark.quick
def test_true_lines_fail_at_the_stated_rate():
    rng, design = np.random.default_rng(0), line_design(np.repeat([0.0, 1, 2, 4, 8, 16], 3))
    p_values = [judge(replicates.refit(rng.normal(size=(401, 18)), design.tangent), design)[0] for _ in range(600)]
    assert stats.binomtest(int(np.sum(np.array(p_values) <= LEVEL)), 600, LEVEL).pvalue > 0.001


@pytest.mark.parametrize("step", [1e-9, 0.3])
def test_the_p_values_of_true_curves_are_uniform_even_if_rounded(step):
    rng, x = np.random.default_rng(0), np.repeat([0.5, 1, 2, 4, 8, 16], 5)
    tables = (step * np.round(rng.normal(5 * x / (2 + x), 0.3) / step) for _ in range(60))
    assert stats.kstest([quick("michaelis_menten", x=x, y=y).p_value for y in tables], "uniform").pvalue > 0.001


def test_lack_of_fit_between_groups_is_the_analysis_of_variance():
    groups = np.random.default_rng(0).normal([[0], [0.3], [0.8]], size=(3, 8))
    exact = stats.f_oneway(*groups).pvalue
    found = zoo.same_mean.fit(dict(zip("abc", groups, strict=True)), seed=1).check().p_values["trend"]
    assert found == pytest.approx(exact, abs=4 * np.sqrt(exact * (1 - exact) / 1000))


def test_the_check_ignores_units_and_the_order_of_the_rows():
    data, order = simulated_table("ec50_base"), np.random.default_rng(0).permutation(30)
    other = quick("hill", x=1e-6 * data["x"][order], y=1e3 * data["y"][order])
    assert other.p_values == pytest.approx(quick("hill", **data).p_values, abs=0.02)


def test_a_large_table_is_sampled():
    x = np.linspace(1, 2, 20_000)
    check = quick("linear", x=x, y=x**2 + 0.05 * scores(len(x)))
    assert (check.points, check.passed) == (MOST_POINTS, False)


@pytest.mark.quick
@given(st.lists(st.integers(-500, 500), min_size=1), st.floats(1e-9, 1e9), st.floats(-300, 300))
def test_the_step_of_rounding_is_found_in_any_units(multiples, step, offset):
    assert rounding.resolution(step * (offset + np.array([*multiples, 0, 2, 5]))) == pytest.approx(step)


def test_values_kept_to_two_digits_are_not_two_humps():
    y = np.array([float(f"{value:.2g}") for value in 100 + 4 * scores(80)])
    assert quick("one_sample", y=y, null_value=90).passed
    assert rounding.rounded_like(np.array([96.6, 104.9, 117.0]), y) == pytest.approx([97, 100, 120])


def test_a_wild_value_fails_normal_noise_and_not_heavy_tails():
    data = {"a": scores(12), "b": [*scores(11), 10]}
    assert [quick(model, data).passed for model in ("same_mean", "same_mean:student_t")] == [False, True]


def test_a_check_is_saved_whole(tmp_path):
    fit = zoo.linear.fit(**simulated_table("ushape"), seed=1)
    assert load(fit.save(tmp_path / "fit.nc")).check() == fit.check()


@pytest.mark.quick
def test_a_check_saved_without_the_three_tests_says_what_it_tested():
    assert str(Check((0.8,), (0.2,), 0.4, "dose", 10)).endswith("No sign that the misses depend on dose (p = 0.4).")
