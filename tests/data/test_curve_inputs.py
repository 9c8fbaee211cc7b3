"""Known errors on y, and doses that are given as logarithms."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pymodels import InputError
from pymodels.data.designs import select_design
from pymodels.data.selection import Selection, select

pytestmark = pytest.mark.quick

TABLE = pd.DataFrame(
    {
        "log_conc": [-9.0, -8, -7, -6, -5, -4],
        "y": [1.0, 2, np.nan, 7, 9, 10],
        "sd": [0.1, 0.2, np.nan, 0.7, 0.9, 1.0],
        "plate": list("ababab"),
    }
)


def chosen(table=TABLE, **options):
    return select(table, Selection(**{"x": "log_conc", "y": "y", **options}))


def changed(column, row, value):
    table = TABLE.astype({column: object})
    table.loc[row, column] = value
    return table


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.permutations(range(6)))
def test_errors_stay_with_their_rows(order):
    data = chosen(TABLE.iloc[order], y_error="sd", where="log_conc>-9")
    for part in (data, data.take(np.array([3, 0]))):
        assert part.y_error == pytest.approx(part.y / 10)


def test_errors_may_be_values_or_one_number():
    assert chosen(y_error=TABLE.sd.to_numpy()).y_error.tolist() == [0.1, 0.2, 0.7, 0.9, 1.0]
    for number in (2, 2.0, "2"):
        assert chosen(y_error=number).y_error.tolist() == [2] * 5
    by_position = select(TABLE.iloc[:, :3].to_numpy(), Selection(x=0, y=1, y_error=2))
    assert by_position.y_error.tolist() == [0.1, 0.2, 0.7, 0.9, 1.0]


@pytest.mark.parametrize("cell", [0, -0.5, np.nan, "n.a.?", np.inf])
def test_a_bad_error_names_its_row(cell):
    with pytest.raises(InputError, match="row 4"):
        chosen(changed("sd", 3, cell), y_error="sd")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_error": 0}, "positive number"),
        ({"y_error": "y"}, "each column once"),
        ({"y_error": [1, 2]}, "2 values"),
        ({"y_error": "sd", "x": None, "by": "plate"}, "needs x="),
        ({"y_error": "sd", "unit": "plate"}, "cannot go with unit="),
        ({"log_x": True, "x": None}, "needs x="),
        ({"log_x": 3}, "10, 2 or 'e'"),
    ],
)
def test_misuse_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        chosen(**options)


@pytest.mark.parametrize("options", [{"y_error": "sd"}, {"log_x": True}])
def test_formulas_refuse_both(options):
    with pytest.raises(InputError, match="A formula"):
        select_design(TABLE, Selection(**options), "y", ["log_conc"], [])


@pytest.mark.parametrize(("log_x", "base"), [(True, 10), ("10", 10), (2, 2), ("e", math.e)])
def test_logs_become_doses(log_x, base):
    data = chosen(log_x=log_x)
    assert data.x == pytest.approx([base**power for power in (-9, -8, -6, -5, -4)], rel=1e-14, abs=0)
    assert data.x_name == "conc"
    assert "logs in log_conc" in str(data)


@pytest.mark.parametrize("cell", ["-inf", "-Inf", "−∞", "-Infinity"])
def test_minus_infinity_is_no_dose(cell, tmp_path):
    changed("log_conc", 0, cell).to_csv(tmp_path / "doses.csv", index=False)
    assert chosen(tmp_path / "doses.csv", log_x=True).x[:2].tolist() == [0, 1e-8]


@pytest.mark.parametrize("cell", [np.nan, 0, 1000])
def test_a_doubtful_control_is_refused(cell):
    with pytest.raises(InputError, match=r"row 1\b.*-inf"):
        chosen(changed("log_conc", 0, cell), log_x=True)


def test_rows_with_no_log_dose_can_be_left_out():
    assert chosen(changed("log_conc", 0, np.nan), log_x=True, fill_down=False).left_out == 2


@pytest.mark.parametrize(
    ("name", "label"),
    [("log10(conc)", "conc"), ("Log[agonist], M", "[agonist], M"), ("logM", "dose (M)"), ("analog", "dose")],
)
def test_the_dose_is_named_without_its_log(name, label):
    assert chosen(TABLE.rename(columns={"log_conc": name}), x=name, log_x=True).x_name == label


@pytest.mark.parametrize("name", ["ln_dose", "log2(dose)", "-log[M]"])
def test_a_name_that_contradicts_base_10_is_refused(name):
    with pytest.raises(InputError, match="log_x"):
        chosen(TABLE.rename(columns={"log_conc": name}), x=name, log_x=True)
