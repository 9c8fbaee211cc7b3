"""What reaches the models, and what is refused before anything is compiled."""

import numpy as np
import pandas as pd
import pytest
from helpers import CASES, PROGRAMS

from pymodels import InputError, Model, compare
from pymodels.data.selection import Selection, select

pytestmark = pytest.mark.quick

pytestmark = pytest.mark.usefixtures("no_toolchain")
TABLE = pd.DataFrame({"Geno Type": list("aaabbb"), "x": [0.0, 1, 2, 3, 4, 5], "y": [1.5, 2, 3, 5, 4, -7]})
GROUPS = {"y": "y", "by": "genotype"}


def test_arrays_dicts_and_frames_agree():
    y, by = [1.0, 2, None, 4, 5], ["a", "a", "a", "b", "b"]
    nullable = pd.DataFrame(
        {"y": pd.array(y, "Int64"), "g": pd.Categorical(by, ["a", "unused", "b"])}, index=list("vwxyz")
    )
    found = [
        select(nullable, Selection(y="Y", by="g")),
        select({"y": y, "g": by}, Selection(y="y", by="g")),
        select(None, Selection(y=np.ma.masked_invalid(np.array(y, float)), by=by)),
        select({"a": [1, 2], "b": np.array([4, 5])}, Selection()),
        select(pd.DataFrame({"a": ["1", " 2 ", pd.NA], "b": [4, 5, None]}), Selection(columns=["A", "b"])),
    ]
    assert {(tuple(data.y), tuple(data.group), data.labels) for data in found} == {
        ((1, 2, 4, 5), (0, 0, 1, 1), ("a", "b"))
    }
    assert [data.left_out for data in found] == [1, 1, 1, 0, 0]


def test_pairs_stay_aligned_when_a_cell_is_empty():
    wide = pd.DataFrame({"before": [1, np.nan, 3, 4, np.nan], "after": [2, 9, np.nan, 7, np.nan]})
    long = wide.reset_index().melt("index").iloc[[0, 8, 3, 6, 1, 5, 2, 7]]
    for data in (
        select(wide, Selection(columns=["before", "after"], paired=True)),
        select(long, Selection(y="value", by="variable", pair="index")),
    ):
        assert (list(data.y), data.left_out) == ([1, 3], 2)


def test_labels_that_differ_in_case_need_a_decision():
    table = pd.DataFrame({"g": ["AA", "AA ", "Aa", "Aa", "b c", "b  c"], "y": range(6)})
    with pytest.raises(InputError, match=r"'AA' and 'Aa'.*case="):
        select(table, Selection(y="y", by="g"))
    assert select(table, Selection(y="y", by="g", case="keep")).labels == ("AA", "Aa", "b c")
    assert select(table, Selection(y="y", by="g", case="merge", groups=["B C", "aa"])).labels == ("b c", "AA")


@pytest.mark.parametrize(
    ("models", "table", "options", "message"),
    [
        (None, TABLE[:0], GROUPS, "no complete rows"),
        (None, TABLE[:3], GROUPS, "only one group"),
        (None, TABLE[:4], GROUPS, "'b' has only one observation"),
        (None, TABLE.assign(y=3), GROUPS, "y is constant"),
        (None, TABLE.assign(y=[1, 1, 1, 2, 2, 2]), GROUPS, "constant in the group 'a'"),
        (None, TABLE.assign(y=[1, 2, np.inf, 4, 5, 6]), GROUPS, "row 3.*infinite"),
        (None, TABLE, {"y": "yy"}, "no column 'yy'. The nearest: 'y'"),
        (None, TABLE, {"x": "x"}, "Name the data with y="),
        (None, TABLE, {**GROUPS, "groups": ["a", "c"]}, "no group 'c'"),
        (None, TABLE, {**GROUPS, "sed": 1}, "no option 'sed'. The nearest: 'seed'"),
        (None, TABLE, {**GROUPS, "seed": -1}, "seed must be"),
        (None, TABLE, {**GROUPS, "prior_odds": [1, 0]}, "prior_odds"),
        (None, TABLE, {**GROUPS, "priors": {"mu": "normal(0"}}, "for mu"),
        (None, TABLE, {**GROUPS, "priors": {"phi": "normal(0, 1)"}}, "no parameter.*'phi'"),
        (None, TABLE, {**GROUPS, "priors": {"nu": "gamma(2, 1)"}}, "no parameter.*'nu'"),
        (None, TABLE, {**GROUPS, "priors": {"mu": "uniform(100, 200)"}}, "bounds.*exclude the data"),
        (None, TABLE, {**GROUPS, "priors": {"sigma": "uniform(0, 0.001)"}}, "bounds.*exclude the data"),
        (None, TABLE, {**GROUPS, "priors": {"sigma": "uniform(-2, -1)"}}, "no mass where sigma"),
        (None, {"x": [1, 2, 3, 4], "y": [1, 2, 3]}, {"x": "x", "y": "y"}, "differ in length"),
        (None, pd.DataFrame({"g": np.arange(1002) // 2, "y": range(1002)}), {"y": "y", "by": "g"}, "limit of 500"),
        ("linaer", TABLE, GROUPS, "nearest: 'linear'"),
        ("linear", TABLE, GROUPS, "linear needs x="),
        ("linear,linear", TABLE, {}, "Two models are called"),
        ("same_mean:lognormal", TABLE, GROUPS, "same_mean:lognormal needs positive values, but y is -7 in row 6"),
        ("poisson", TABLE, GROUPS, "poisson needs counts, but y is 1.5 in row 1"),
        ("hill", TABLE.assign(x=TABLE.x - 1), {}, "hill needs an x that is not negative.*row 1"),
        ("hill", TABLE[:4], {}, "needs more than 4"),
        ("power_law:proportional", TABLE, {}, "x is 0 in row 1"),
        ("same_mean:greater", TABLE, GROUPS, "one-sided"),
        ("poisson,same_mean", TABLE, GROUPS, "cannot be compared"),
        ("paired,effect_size", TABLE, GROUPS, "different observations"),
        ("paired", TABLE, GROUPS, "pair="),
        ([PROGRAMS / "line.stan"], TABLE, {"x": "x", "y": "y"}, "needs the data 'slope_scale'.*stan_data="),
        ([CASES / "half_normal.stan"], {"N": 2, "y": [1, pd.NA]}, {}, r"y\[2\] is missing"),
        (
            [CASES / "half_normal.stan"],
            TABLE,
            {"y": "y", "priors": {"mu": "normal(0, 1)"}},
            "written in half_normal.stan",
        ),
    ],
)
def test_bad_input_gets_one_clear_line(models, table, options, message):
    with pytest.raises(InputError, match=message) as caught:
        compare(models, table, **options)
    assert "\n" not in str(caught.value)


def test_missing_files_are_named():
    with pytest.raises(InputError, match=r"nowhere\.stan"):
        Model.from_file("nowhere.stan")
    with pytest.raises(InputError, match=r"nowhere\.json"):
        Model.from_file(CASES / "half_normal.stan").fit("nowhere.json")


def test_one_sample_records_whether_a_null_value_was_given():
    assert not select(TABLE, Selection(y="y")).has_null_value
    assert select(TABLE, Selection(y="y", null_value=0)).has_null_value
    assert select(TABLE, Selection(columns=["x", "y"], paired=True)).has_null_value
    assert select(TABLE, Selection(y="y")).null_value == 0
