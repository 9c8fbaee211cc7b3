"""Outcomes that are not plain measurements: limits, successes out of a total, counts with an exposure, and labels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pymodels import InputError, read_table
from pymodels.data.selection import Selection, select
from pymodels.language.formulas import parse
from pymodels.models import preparing
from pymodels.models.options import Options
from pymodels.report import classical

pytestmark = pytest.mark.quick

ARM = list("aaabbb")
DISHES = {
    "arm": ARM,
    "alive": [7, 9, 4, 15, None, 12],
    "dead": [13, 11, 6, 5, 3, 8],
    "total": [20, 20, 10, 20, 20, 20],
    "area": [1, 2, 4, 1, 2, None],
}


def read(data, **options):
    return select(data, Selection(**options))


def prepared(models, data, **options):
    chosen = Options.of(options)
    return preparing.prepare(preparing.resolve(models, chosen), data, chosen)


@pytest.mark.parametrize(
    "text",
    [
        "arm,c\na,<0.05\na,0.3\na,≤0.05\nb,>100\nb,7.5\nb,< 0.1\n",
        "arm;c\na;< 0,05\na;0,3\na;<=0,05\nb;≥ 100\nb;7,5\nb;<0,1\n",
        "arm,c\na,<0.05 nM\na,0.3 nM\na,<0.05 nM\nb,>100 nM\nb,7.5 nM\nb,<0.1 nM\n",
        "a,b\n<0.05,>100\n0.3,7.5\n<0.05,<0.1\n",
        "a,,,b,,\n<0.05,0.3,<0.05,>100,7.5,<0.1\n",
    ],
)
def test_limits_are_read_in_any_shape(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    data = read(tmp_path / "t.csv", **({"y": "c", "by": "arm"} if text.startswith("arm") else {"columns": ["a", "b"]}))
    assert data.y.tolist() == [0.05, 0.3, 0.05, 100, 7.5, 0.1]
    assert data.censored.tolist() == [-1, 0, -1, 1, 0, -1]
    assert "3 censored below a limit and 1 censored above" in str(data)
    assert not classical.apply_to(data)


@given(st.lists(st.tuples(st.sampled_from([-1, 0, 1, None]), st.integers(1, 999)), min_size=2, max_size=12))
def test_limits_stay_with_their_rows(cells):
    cells = [*cells, (0, 1000), (-1, 1001)]
    column = [
        None if side is None else [value / 8, f">{value / 8:.4f}", f"<{value / 8:.4f}"][side] for side, value in cells
    ]
    data = read(column)
    assert list(zip(data.censored, 8 * data.y, strict=True)) == [cell for cell in cells if cell[0] is not None]


@pytest.mark.parametrize("cell", ["ND", "n.d.", "BDL", "<LOD", "< LOQ", "not detected", "TNTC"])
def test_a_limit_needs_its_number(cell):
    with pytest.raises(InputError, match=r"row 2 .*Write the limit") as error:
        read([1.5, cell, 2.5])
    assert "missing" not in str(error.value)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"x": "c", "y": "v"}, "Only y can have"),
        ({"columns": ["c", "v"], "paired": True}, "difference of its pair is not known"),
        ({"y": "c", "unit": "mouse"}, "mean of each mouse is not known"),
    ],
)
def test_limits_are_refused_where_they_cannot_serve(options, cause):
    table = {"c": [1, "<1", 3, 4, 2, 6], "v": [2, 4, 5, 7, 8, 1], "mouse": list("ppqqrr")}
    with pytest.raises(InputError, match=cause):
        prepared(["paired" if "paired" in options else "same_mean"], table, **options)


def test_a_stan_file_never_takes_a_limit_for_a_value():
    with pytest.raises(InputError, match="only a limit in row 2"):
        prepared(["tests/programs/line.stan"], {"c": [1, "<1", 3, 4], "v": [2, 4, 5, 7]}, y="c", x="v")


@pytest.mark.parametrize(
    "left", ["p(alive, total)", "cbind(alive, dead)", "alive | trials(total)", "cbind(alive, total - alive)"]
)
def test_totals_in_a_formula(left):
    (problem,) = prepared([f"{left} ~ arm"], DISHES)
    assert problem.given.y.tolist() == [7, 9, 4, 15, 12]
    assert problem.given.trials.tolist() == [20, 20, 10, 20, 20]
    assert problem.model.noise.name == "beta_binomial"
    assert parse(str(problem.model.formula)) == problem.model.formula


def test_totals_as_an_option_or_in_the_cells():
    assert read(DISHES, y="alive", by="arm", trials="total").trials.tolist() == [20, 20, 10, 20, 20]
    assert read(DISHES, y="alive", by="arm", trials="25").trials.tolist() == [25] * 5
    typed = read({"a": ["7/20", "0/0", "3 of 9"], "b": ["15 / 21"]})
    assert (typed.y.tolist(), typed.trials.tolist(), typed.left_out) == ([7, 3, 15], [20, 9, 21], 1)


def test_an_offset_belongs_to_the_formula_that_has_it():
    logs = pd.DataFrame(DISHES).assign(size=lambda table: np.log(table.area))
    for term in ("offset(log(area))", "offset( size )"):
        without, with_it = prepared(["alive ~ arm", f"alive ~ {term} + arm"], logs)
        assert with_it.given.offset == pytest.approx(np.log([1, 2, 4, 1]))
        assert without.given.offset is None
        assert without.model.noise.name == with_it.model.noise.name == "negative_binomial"


@pytest.mark.parametrize(
    ("models", "options", "cause"),
    [
        (["p(alive, total) ~ 1", "p(alive, 30) ~ arm"], {}, "same totals"),
        (["p(alive, dead) ~ arm"], {}, "15 successes out of 5 in row 4"),
        (["alive / total ~ arm"], {}, r"p\(alive, total\)"),
        (["alive ~ offset(area) + offset(dead)"], {}, "one offset"),
        (["alive ~ arm + offset(log(zero))"], {}, "'zero' is 0 in row 1"),
        (["same_mean"], {"y": "alive", "trials": "total"}, "ignore the totals"),
        (["poisson"], {"y": "alive", "exposure": "area"}, "ignore the exposure"),
        (["same_mean"], {"y": "arm"}, "holds the labels"),
    ],
)
def test_refusals(models, options, cause):
    with pytest.raises(InputError, match=cause):
        prepared(models, DISHES | {"zero": [0] * 6}, **options)


@pytest.mark.parametrize(
    ("name", "cells", "options", "labels", "codes"),
    [
        ("sick", ["Yes", "no", "NA", "yes"], {}, ("no", "Yes"), [1, 0, 1]),
        ("fate", ["dead", "alive", "dead"], {}, ("alive", "dead"), [1, 0, 1]),
        ("survival", ["dead", "alive", "dead"], {}, ("dead", "alive"), [0, 1, 0]),
        ("fate", ["dead", "alive", "dead"], {"event": "Alive"}, ("dead", "alive"), [0, 1, 0]),
        ("state", ["infected", "uninfected"], {}, ("uninfected", "infected"), [1, 0]),
        ("state", [2, 1, 2], {"event": 2}, ("1", "2"), [1, 0, 1]),
        ("state", ["yes", "yes"], {}, ("no", "yes"), [1, 1]),
        ("phase", ["S", "G1", "M"] * 2, {}, ("G1", "M", "S"), [2, 0, 1] * 2),
        ("phase", ["S", "G1", "M"], {"event": "M"}, ("not M", "M"), [0, 0, 1]),
    ],
)
def test_labels(name, cells, options, labels, codes):
    data = read({name: cells}, y=name, **options)
    assert (data.y_labels, data.y.tolist()) == (labels, codes)


@pytest.mark.parametrize("stray", ["?", "yse"])
def test_a_slip_is_no_category(stray):
    with pytest.raises(InputError, match="in row 13"):
        read(["yes", "no"] * 6 + [stray])


def test_a_first_row_of_limits_is_data():
    table = read_table("tests/tables/lod_first_wide.csv")
    assert read(table, columns=list(table)).censored[0] == -1
