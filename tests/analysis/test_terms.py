"""Formulas as users meet them."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import TESTS
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from pymodels import InputError, Model, compare, compare_terms, dataset, load

EXPECTED = json.loads((TESTS / "designs" / "expected.json").read_text())


def read(name):
    path = TESTS / "designs" / f"{name}.csv"
    return pd.read_csv(path) if path.exists() else dataset(name)


@pytest.fixture(scope="module")
def teeth():
    return compare_terms("len ~ supp * dose", read("tooth_growth"), factors=["dose"], seed=1)


@pytest.fixture(scope="module")
def cars():
    return compare_terms("mpg ~ cyl + hp + wt + qsec + drat", read("cars"), seed=1)


@pytest.mark.parametrize("name", EXPECTED)
def test_known_bayes_factors(name):
    expected = EXPECTED[name]["log_bf"]
    null = next(iter(expected)).split("~")[0] + "~ 1"
    result = compare([null, *expected], read(name), factors=EXPECTED[name]["factors"], seed=1)
    for formula, value in expected.items():
        found, se = result.log_bayes_factor(formula, null)
        assert found == pytest.approx(value, abs=min(0.01, 4 * se + 0.001))


def test_repeated_measures_in_14_dimensions():
    formulas = ["y ~ 1", "y ~ a * b * c + (a + b + c + a:b + a:c + b:c || who)"]
    null, full = (Model.from_formula(text).fit(read("within_simulated"), seed=1) for text in formulas)
    assert full.evidence().log_z - null.evidence().log_z == pytest.approx(271.824, abs=0.01)


@pytest.mark.parametrize("family", ["normal", "lognormal"])
def test_formulas_and_zoo_models_share_a_table(family):
    models = ["weight ~ 1", "same_mean", "weight ~ group", "effect_size"]
    log_z = compare(models, dataset("plant_growth"), family=family, seed=1).table.log_evidence[models].to_numpy()
    assert log_z[[0, 2]] == pytest.approx(log_z[[1, 3]], abs=0.005)


def test_terms_are_weighed_across_matched_models(teeth):
    supp, dose, both, crossed = EXPECTED["tooth_growth"]["log_bf"].values()
    expected = {
        "supp": np.logaddexp(supp, both) - np.logaddexp(0, dose),
        "dose": np.logaddexp(dose, both) - np.logaddexp(0, supp),
        "supp:dose": crossed - both,
    }
    assert teeth.effects.log_bf.to_dict() == pytest.approx(expected, abs=0.005)
    assert "dose matters" in teeth.verdict
    assert "the interaction of supp and dose is undecided" in teeth.verdict
    by = compare(None, read("tooth_growth"), y="len", by=["supp", "dose"], seed=1)
    assert by.effects.log_bf.to_dict() == pytest.approx(expected, abs=0.005)


def test_units_are_counted_and_weighed():
    result = compare(None, read("cells_simulated"), y="size", by="arm", unit="mouse", seed=1)
    assert result.effects.log_bf["arm"] == pytest.approx(42.0495 - 41.7267, abs=0.005)
    assert "118 rows come from 6 units of mouse" in result.verdict
    assert result.fits["size ~ arm + (1 | mouse)"].loo(unit="mouse").elpd_i.sizes == {"mouse": 6}


def test_a_formula_that_ignores_the_units_is_stopped_or_told():
    with pytest.raises(InputError, match="unit='mouse'"):
        compare_terms("size ~ arm", read("cells_simulated"))
    assert "unit='mouse'" in " ".join(compare(["size ~ 1", "size ~ arm"], read("cells_simulated"), seed=1).remarks)
    with_unit = compare_terms("size ~ arm", read("cells_simulated"), unit="mouse", seed=1)
    assert with_unit.effects.log_bf["arm"] == pytest.approx(42.0495 - 41.7267, abs=0.005)


def test_evidence_for_the_units_does_not_pass_for_an_effect():
    result = compare(["size ~ 1", "size ~ arm + (1 | mouse)"], read("cells_simulated"), seed=1)
    assert "no evidence about arm" in result.verdict


def test_replicates_within_units_get_slopes():
    """Each of six people has an effect of their own, and those average zero."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame([(who, arm) for who in "abcdef" for arm in (0, 1) for _ in range(50)], columns=["who", "arm"])
    table["y"] = rng.normal(size=600) + table.arm * table.who.map(
        dict(zip("abcdef", [3, 2, 2, 1, -1, -3], strict=True))
    )
    result = compare(None, table, y="y", by="arm", unit="who", seed=1)
    assert set(result.fits) == {"y ~ (arm || who)", "y ~ arm + (arm || who)"}
    assert abs(result.effects.log_bf["arm"]) < np.log(3)


def test_estimates_approach_least_squares_when_the_data_are_strong():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"arm": rng.choice(["a", "b"], 4000), "x": rng.normal(20, 5, 4000), "who": np.arange(4000) % 400}
    )
    shifts, is_b = rng.normal(0, 3, 400), table.arm == "b"
    table["y"] = 7 * is_b + (table.x - table.x.mean()) * (0.5 + is_b) + shifts[table.who] + rng.normal(0, 2, 4000)
    fit = Model.from_formula("y ~ arm * x + (1 | who)").fit(table, seed=1)
    truth = {"slope[x | arm = a]": 0.5, "slope[x | arm = b]": 1.5, "slope[x]": 1, "sd[who]": 3, "sigma": 2}
    summary = fit.summary().loc[list(truth)]
    assert (abs(summary["mean"] - pd.Series(truth)) < 4 * summary.sd).all()
    assert fit.difference("b", "a").mean == pytest.approx(7, abs=0.3)
    assert np.corrcoef(fit.idata.posterior.effect_who.mean(("chain", "draw")), shifts)[0, 1] > 0.95
    assert fit.check().p_value > 0.001


def test_a_large_set_samples_only_the_best_and_is_saved_whole(cars, tmp_path):
    assert cars.table.elpd_loo.notna().tolist() == [True] * 3 + [False] * 29
    assert (cars.table.log_evidence - cars.table.log_evidence["mpg ~ 1"]).iloc[0] == pytest.approx(20.7608, abs=2e-4)
    has_wt = cars.table.index.str.contains("wt")
    sides = [special.logsumexp(cars.table.log_evidence[side]) for side in (has_wt, ~has_wt)]
    assert cars.effects.log_bf["wt"] == pytest.approx(sides[0] - sides[1])
    assert cars.fits["mpg ~ drat"].loo().elpd < cars.table.elpd_loo.iloc[0]
    loaded = load(cars.save(tmp_path / "cars.nc"))
    pd.testing.assert_frame_equal(loaded.table, cars.table)
    assert loaded.verdict == cars.verdict


def test_priors_set_the_scales_and_sensitivity_covers_them(teeth):
    wide = compare_terms("len ~ supp * dose", read("tooth_growth"), factors="dose", priors={"fixed": 1}, seed=1)
    assert teeth.sensitivity(factors=[2]).effects.iloc[0].to_dict() == pytest.approx(
        wide.effects.log_bf.to_dict(), abs=0.04
    )
    two = read("tooth_growth")
    zoo = compare("same_mean,effect_size", two, y="len", by="supp", priors={"delta": "cauchy(0, sqrt(2))"}, seed=1)
    own = compare_terms("len ~ supp", two, priors={"supp": "cauchy(0, 1)"}, seed=1)
    assert own.effects.log_bf["supp"] == pytest.approx(zoo.effects.log_bf["supp"], abs=0.005)


@settings(max_examples=5)
@given(st.integers(0, 1000), st.floats(1e-6, 1e6), st.floats(-1e4, 1e4))
def test_row_order_units_and_names_change_no_bayes_factor(seed, factor, shift):
    table = read("cars").sample(frac=1, random_state=seed)
    table = pd.DataFrame(
        {"y (l/km)": factor * (table.mpg + shift), "w [t]": (table.wt + shift) / factor, "a-m": table.am}
    )
    result = compare(["y (l/km) ~ 1", "y (l/km) ~ w [t] * `a-m`"], table, factors=["a-m"], seed=1)
    assert -result.table.log_bf.iloc[1] == pytest.approx(19.5648, abs=0.005)


def test_all_models_use_the_rows_that_all_have():
    table = read("cars")
    table.loc[:3, "hp"] = np.nan
    result = compare(["mpg ~ wt", "mpg ~ wt + hp"], table, seed=1)
    assert result.left_out == 4
    assert {len(fit.observations.y) for fit in result.fits.values()} == {28}


@pytest.mark.usefixtures("no_toolchain")
@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("size ~ arms", "no column 'arms'"),
        ("size ~ arm + mouse", "arm is confounded with mouse"),
        ("size ~ x + arm + double", "double is collinear with x:"),
        ("size ~ arm + (1 | batch)", "batch is confounded with arm"),
        ("size ~ arm + (1 | lab)", "only one level"),
        ("size ~ arm + (1 | x)", "Each x has one row"),
        ("size ~ arm + (arm | mouse)", "arm does not vary within any mouse"),
        ("size ~ arm + (1 | mouse) + (1 | arm:mouse)", "group the rows alike"),
        ("double ~ x", "fits every value exactly"),
    ],
)
def test_a_bad_design_gets_one_line(formula, cause):
    table = read("cells_simulated")
    table = table.assign(x=np.arange(len(table)), double=2.0 * np.arange(len(table)), batch=table.arm, lab="ours")
    with pytest.raises(InputError, match=cause):
        compare_terms(formula, table)
