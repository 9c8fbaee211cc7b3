import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pymodels import InputError, dataset
from pymodels.data.designs import select_design
from pymodels.data.selection import Selection, select
from pymodels.data.units import averaged

pytestmark = pytest.mark.quick


def cells(seed=0, between=2.0):
    rng, mouse = np.random.default_rng(seed), np.repeat(np.arange(6), [8, 10, 12, 9, 11, 10])
    size = 20 + between * np.array([-1, 0.2, 1, 1.1, -0.8, 0])[mouse] + rng.normal(size=60)
    return pd.DataFrame(
        {"arm": np.where(mouse < 3, "control", "treated"), "mouse": [f"m{m}" for m in mouse], "size": size}
    )


def chosen(table, **options):
    return select(table, Selection(**{"y": "size", "by": "arm"} | options))


def numbers(table):
    return table.mouse.str[1].astype(int)


@pytest.mark.parametrize("name", ["mouse", "q"])
@pytest.mark.parametrize("labels", [lambda t: t.mouse, lambda t: numbers(t) + 101, lambda t: numbers(t) % 3 + 1])
def test_rows_that_share_a_unit_stop_the_comparison(name, labels, tmp_path):
    table = cells()
    table = table[["arm", "size"]].assign(**{name: labels(table)})
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 40))).add_prefix("v")
    pd.concat([noise.iloc[:, :20], table, noise.iloc[:, 20:]], axis=1).to_csv(tmp_path / "t.csv", index=False)
    for data in (table, table.to_dict("list"), tmp_path / "t.csv"):
        with pytest.raises(InputError, match=f"same '{name}'.*than 6 replicates.*unit=False"):
            chosen(data)
        assert len(chosen(data, unit=False).y) == 60


def test_a_design_that_leaves_out_its_units_says_so():
    assert "same 'mouse'" in select_design(cells(), Selection(), "size", ["arm"], [])[1][0]
    assert not select_design(cells(), Selection(unit=False), "size", ["arm"], [])[1]
    assert not select_design(cells(), Selection(), "size", ["arm"], [("mouse",)])[1]


def test_other_columns_that_follow_y_do_not_stop_it():
    table = cells(between=0).drop(columns="mouse")
    size, dose = table["size"] + 8 * (table.arm == "treated"), np.resize([0.5, 1, 2], 60)
    derived = table.assign(size=size, rounded=size.round(), band=pd.cut(size, 9), copy=size)
    crossed = table.assign(size=size + 3 * dose * (table.arm == "treated"), dose=dose, diet=dose.astype(str))
    assert len(chosen(derived).y) == len(chosen(crossed).y) == 60
    assert len(select(dataset("sleep"), Selection(y="extra", by="group")).y) == 20


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.permutations(range(60)))
def test_means_are_those_of_pandas_in_any_order(order):
    table = cells().iloc[order]
    means = averaged(chosen(table, unit="mouse", groups=["control", "treated"]))
    expected = table.groupby(["arm", "mouse"])["size"].mean()
    assert np.sort(means.by_group()) == pytest.approx(np.sort([expected["control"], expected["treated"]]))
    assert str(means) == "6 means of size in 2 groups (control, treated), from 60 observations in 6 units of mouse"


def test_ways_to_name_the_units():
    table = cells().assign(number=lambda t: numbers(t) % 3, slide=lambda t: np.arange(60) % 2)
    expected = table.groupby("mouse")["size"].mean().to_numpy()
    for unit in ("Mouse", ["mouse"], "arm:number", ["mouse:slide", "mouse"], table.mouse, list(table.mouse)):
        assert averaged(chosen(table, unit=unit)).y == pytest.approx(expected)
    assert str(chosen(table, unit="mouse")).endswith("(control, treated), from 6 units of mouse")
    for unit, message in [("number", "unit='arm:number'"), (["mouse", "slide"], "crossed"), ("arm", "only one unit")]:
        with pytest.raises(InputError, match=message):
            averaged(chosen(table, unit=unit))


def test_pairs_are_averaged_by_unit():
    rng = np.random.default_rng(2)
    table = pd.MultiIndex.from_product([range(4), range(5), ["a", "b"]], names=["mouse", "site", "arm"]).to_frame(
        index=False
    )
    table["size"] = rng.normal(size=40) + 4 * table.mouse * (table.arm == "b")
    table["key"] = 5 * table.mouse + table.site
    expected = table.pivot_table("size", "mouse", "arm").eval("b - a").to_numpy()
    for options in ({"pair": "key"}, {"pair": "site"}, {"pair": "mouse"}, {"paired": True}):
        found = chosen(table, unit="mouse", **options)
        assert found.y == pytest.approx(expected)
        assert (found.shape, found.rows_averaged) == ("pairs", 40)
    wide = table.pivot_table("size", ["mouse", "site"], "arm").reset_index()
    assert select(wide, Selection(columns=["a", "b"], paired=True, unit="mouse")).y == pytest.approx(expected)
    with pytest.raises(InputError, match=r"second value.*unit="):
        chosen(table, pair="mouse")
    with pytest.raises(InputError, match="pairs with the same 'mouse'"):
        chosen(table, pair="key")


def test_several_columns_in_by_are_factors():
    table = cells(between=0).drop(columns="mouse").assign(dose=np.resize([10, 2, 0.5], 60))
    found = chosen(table, by=["arm", "dose"])
    assert (found.shape, found.factors[1].labels) == ("design", ("0.5", "2", "10"))
    assert np.array(found.factors[1].labels, float)[found.factors[1].codes] == pytest.approx(table.dose)
    assert chosen(table, by=["arm"]).shape == chosen(table, by=list(table.arm)).shape == "groups"
    with pytest.raises(InputError, match="no column 'dos'"):
        chosen(table, by=["arm", "dos"])


def test_a_design_keeps_complete_rows_and_says_how_codes_were_taken(tmp_path):
    (tmp_path / "t.csv").write_text("y;g;dose\n1,5;a;2\n2,5;b;1\n3,1;a;1\n;c;2\n4,2;b;2\n5;b;\n")
    found, remarks = select_design(tmp_path / "t.csv", Selection(), "y", ["G", "dose"], [])
    assert found.y.tolist() == [1.5, 2.5, 3.1, 4.2]
    assert (found.factors[0].name, found.factors[0].labels, found.left_out) == ("G", ("a", "b"), 2)
    assert "factors='dose'" in remarks[0]


@pytest.mark.parametrize(
    ("predictors", "factors", "message"),
    [
        (["size"], (), "cannot also be a predictor"),
        (["stray"], (), "'oops' in row 60"),
        (["slip"], (), "'a.' only in row 60"),
        (["flat"], (), "constant"),
        (["flat"], "flat", "only one level"),
        (["name"], (), "names the rows"),
        (["arm"], "flat", "does not use"),
    ],
)
def test_bad_designs(predictors, factors, message):
    table = cells().assign(stray=[*range(59), "oops"], flat=1, name=[f"r{n}" for n in range(60)])
    table["slip"] = ["a"] * 30 + ["b"] * 29 + ["a."]
    with pytest.raises(InputError, match=message):
        select_design(table, Selection(factors=factors), "size", predictors, [])
