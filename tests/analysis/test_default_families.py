"""The models that are chosen for each kind of outcome. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pymodels import InputError, compare, compare_many, load
from pymodels.analysis import choosing
from pymodels.data.selection import Selection, select
from pymodels.models import dispersion, kinds
from pymodels.models.options import Options

RNG = np.random.default_rng(0)
ARM = np.repeat(["a", "b"], 20)
WIDE_COUNTS = RNG.negative_binomial(1, 0.25, 40)
EVENTS = (RNG.random(40) < np.where(ARM == "a", 0.2, 0.8)).astype(int)
SUCCESSES = RNG.binomial(30, RNG.beta(2, 2, 40))


def chosen(name, values, **options):
    table = {name: values, "arm": ARM, "dose": np.arange(40) % 10, "dish": np.arange(40), "tank": np.arange(40) // 4}
    return choosing.for_data(table, Options.of({"y": name, "by": "arm", "unit": False} | options))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "values", "options", "family"),
    [
        ("sick", EVENTS, {}, "bernoulli"),
        ("sick", EVENTS > 0, {"unit": "tank"}, "bernoulli"),
        ("sick", np.where(EVENTS, "yes", "no"), {"by": None, "x": "dose"}, "bernoulli"),
        ("alive", SUCCESSES, {"trials": 30}, "beta_binomial"),
        ("alive", SUCCESSES, {"trials": 30, "unit": "dish"}, "binomial"),
        ("n_cells", 10 * WIDE_COUNTS + 5, {}, "negative_binomial"),
        ("mites", WIDE_COUNTS, {}, "negative_binomial"),
        ("mites", WIDE_COUNTS + 50, {"exposure": np.arange(40) + 1}, "negative_binomial"),
        ("mites", WIDE_COUNTS + 50, {"family": "poisson"}, "poisson"),
    ],
)
def test_counted_outcomes_get_formulas(name, values, options, family):
    problems = chosen(name, values, **options).problems
    assert [(len(one.model.formula.fixed), one.model.noise.name) for one in problems] == [(0, family), (1, family)]
    assert all(bool(one.model.formula.random) == ("unit" in options) for one in problems)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("pain score", WIDE_COUNTS),
        ("gap (mm)", WIDE_COUNTS),
        ("liking", 1 + np.arange(40) % 7),
        ("liking", np.arange(40) % 11 * (np.arange(40) < 33) + 6 * (np.arange(40) >= 33)),
        ("RT", 400 + 17 * WIDE_COUNTS),
        ("n_vertebrae", 32 + EVENTS),
    ],
)
def test_whole_measurements_stay_measurements(name, values):
    assert kinds.of(select({name: values, "arm": ARM}, Selection(y=name, by="arm"))) is None


@pytest.mark.quick
def test_narrow_families_are_warned_of():
    def warns(*arguments, **options):
        return any("overdispersed" in remark for remark in chosen(*arguments, **options).remarks)

    assert warns("mites", WIDE_COUNTS, family="poisson")
    assert warns("alive", SUCCESSES, family="binomial", trials=30)
    assert not warns("alive", SUCCESSES, family="binomial", trials=30, unit="dish")
    assert not warns("mites", np.random.default_rng(1).poisson(np.where(ARM == "a", 3, 30)), family="poisson")


@pytest.mark.quick
def test_the_scatter_is_pearsons():
    data = select({"k": SUCCESSES}, Selection(y="k", trials=30))
    exact = stats.chi2_contingency([SUCCESSES, 30 - SUCCESSES])
    assert dispersion.scatter(data) == pytest.approx((exact.statistic, exact.dof))


@pytest.mark.quick
def test_percentages_near_an_end_are_announced():
    def remarks(values):
        return " ".join(chosen("viable (%)", values, unit="tank").remarks)

    assert "can predict values beyond" in remarks(99.5 - WIDE_COUNTS)
    assert "beyond" not in remarks(50.5 - WIDE_COUNTS)


def test_totals_give_an_effect_and_are_saved(tmp_path):
    cells = {"ctl": ["3/20", "5/22", "4/19", "2/20"], "drug": ["15/20", "17/21", "12/18", "16/20"]}
    result = compare(None, cells, seed=1)
    assert result.effects.log_bf["group"] > 3
    result.save(tmp_path / "r.nc")
    loaded = load(tmp_path / "r.nc")
    assert loaded.observations.trials.tolist() == [20, 22, 19, 20, 20, 21, 18, 20]
    assert str(loaded) == str(result)


def test_a_screen_of_proportions():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"drug": np.repeat(np.arange(6), 12), "arm": ["a", "b"] * 36})
    share = np.where((table.drug < 2) & (table.arm == "b"), 0.85, 0.2)
    table["dead"] = rng.binomial(40, rng.beta(15 * share, 15 * (1 - share)))
    options = {"each": "drug", "y": "dead", "by": "arm", "trials": 40}
    found = compare_many(None, table, **options).query("model == 'dead ~ arm'")
    assert found.discovery.tolist() == [True] * 2 + [False] * 4
    assert set(found.test) == {"Bayes factors"}
    with pytest.raises(InputError, match="overdispersed"):
        compare_many(None, table, family="binomial", **options)
