"""From files as researchers save them to the observations that are fitted."""

import datetime
import pickle
import re
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pymodels import InputError, dataset, read_table
from pymodels.cli.arguments import parser
from pymodels.data.resolving import levels, resolve
from pymodels.data.selection import Selection, select

pytestmark = pytest.mark.quick

TABLES = Path(__file__).parents[1] / "tables"
GROUPS, WIDE, CURVE = {"y": "y", "by": "g"}, {"columns": ["ctl", "drug"]}, {"x": "x", "y": "y"}
TRIPLICATES = [10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21]


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "t.csv"

    return saved


def observe(data, **options):
    return select(data, Selection(**options))


@pytest.mark.parametrize("read_first", [False, True])
@pytest.mark.parametrize(
    ("file", "options", "expected"),
    [
        ("summary0.csv", WIDE, {"n": 10, "left_out": 3, "left_out_rows": ("summary rows: lines 8-10",)}),
        ("summary_right.csv", WIDE, {"n": 8, "left_out_rows": ("summary rows: lines 7-8",)}),
        ("summary_per_group.csv", GROUPS, {"y": [20.1, 21, 19.5, 25.2, 24.1, 26], "left_out": 4}),
        ("initials.csv", {"columns": ["before", "after"], "paired": True}, {"n": 5, "left_out": 0}),
        ("prism_duplicates.csv", {"x": "conc", "y": "Control"}, {"y": [10, 11, 13, 14, 16, 17, 19, 20]}),
        ("prism_duplicates.csv", {"x": "conc", "y": "Control", "replicates": False}, {"y": [10, 13, 16, 19]}),
        ("prism_xy.csv", {"x": "conc", "y": "Control"}, {"y": TRIPLICATES, "x": np.repeat([1, 2, 4, 8], 3)}),
        ("prism_xy.csv", {"columns": ["Control", "Treated"]}, {"n": 24}),
        ("merged_head.xlsx", {"x": "conc", "y": "Treated"}, {"y": np.add(TRIPLICATES, 10)}),
        ("merged_dose.xlsx", {"x": "dose", "y": "rate"}, {"x": np.repeat([0.5, 1, 2, 4, 8, 16], 3)}),
        ("merged_groups.xlsx", {"y": "weight", "by": "group"}, {"group": np.repeat([0, 1], 6)}),
        ("ditto_x.csv", {"x": "conc", "y": "rate", "fill_down": True}, {"x": np.repeat([1, 2, 4], 3)}),
        ("ditto_x.csv", {"x": "conc", "y": "rate", "fill_down": False}, {"n": 3, "left_out": 6}),
        ("codes_dec.csv", GROUPS, {"labels": ("1.1", "1.2", "1.10")}),
        ("codes_well.csv", GROUPS, {"labels": ("1E1", "2E3", "1E2")}),
        ("plate3.csv", {"columns": ["Ctl", "Drug"]}, {"n": 8, "left_out_rows": ("column numbers: line 2",)}),
        ("utf16.txt", {"x": "conc (µM)", "y": "rate"}, {"y": [2.1, 3.2, 4.4]}),
        ("pct.csv", GROUPS, {"y": [12, 13, 15, 22, 25, 21], "y_name": "y (%)"}),
        ("dose_units.csv", {"x": "dose", "y": "y"}, {"x": [1, 2, 4, 8], "x_name": "dose (uM)"}),
        ("ragged.csv", {"columns": ["WT", "KO"]}, {"n": 42, "left_out": 0}),
    ],
)
def test_saved_tables(file, options, expected, read_first):
    data = observe(read_table(TABLES / file) if read_first else TABLES / file, **options)
    np.testing.assert_equal({name: len(data.y) if name == "n" else getattr(data, name) for name in expected}, expected)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLES / "ditto_x.csv", {"x": "conc", "y": "rate"}, "line 3.*fill_down="),
        (TABLES / "semithousand2.csv", GROUPS, "may be 1250 or 1.25.*decimal="),
        ("ctl,drug\n0.3,0.5\n0.4,0.7\n\n< LOD,\n", WIDE, r"'< LOD' in row 3.*limit(?!.*missing)"),
        ("ctl,drug\n?,?\n0.3,0.5\n0.4,0.7\n", WIDE, "'\\?' in row 1.*missing="),
        ("g,y\na,1\n,2\n,3\nb,4\n,5\n,7\n", GROUPS, "fill_down="),
        ("x,y\n1 uM,1\n2 uM,3\n4 mM,4\n", CURVE, "mixes units: '1 uM'.*'4 mM'"),
        ("g,y\na,12%\na,0.13\nb,14%\nb,19%\n", GROUPS, "mixes units"),
        ("ctl,drug\n1 g,5 mg\n2 g,7 mg\n", WIDE, "'ctl' is in g, but 'drug' is in mg"),
        ("x,y,,\n1,10.5,0.4,3\n2,13.5,0.7,3\n4,16.5,0.5,3\n", CURVE, "do not look like replicates.*replicates="),
        ("x,y,,\n1,10,12,11\n2,13,16,14.5\n4,16,17,16.5\n", CURVE, "do not look like replicates"),
        ("x,y\n01/02/2024,1\n02/02/2024,3\n03/02/2024,4\n", CURVE, "'01/02/2024'.*day_first="),
        ("x,y\n2024-02-28,1\n2024-02-30,3\n2024-03-01,4\n", CURVE, "'2024-02-30' in row 2"),
        ("x,y\n22:00,1\n23:00,3\n00:00,4\n01:00,6\n", CURVE, "midnight"),
        ("x,y\n1:10,1\n1:20,3\n1:40,4\n", CURVE, "dilution"),
    ],
)
def test_doubt_gets_a_message(saved, table, options, message):
    with pytest.raises(InputError, match=message):
        observe(saved(table) if isinstance(table, str) else table, **options)


@pytest.mark.parametrize(
    "header", ["x,y,y,z,z", "x,y,,z,\n,1,2,1,2", "x,y,,z,\n,rep 1,rep 2,rep 1,rep 2", "x,y,,z,\n,A:Y1,A:Y2,B:Y1,B:Y2"]
)
def test_replicates_under_any_header(saved, header):
    data = observe(saved(f"{header}\n1,1.5,1.7,9,8\n2,2.5,,7,9\n4,3.5,3.1,8,8\n"), **CURVE)
    assert (list(data.x), list(data.y)) == ([1, 1, 2, 4, 4], [1.5, 1.7, 2.5, 3.5, 3.1])


def test_an_empty_replicate_hides_none_of_the_others(saved):
    assert len(observe(saved("x,y,,,z,,\n-,-,,,-,,\n1,1.1,,1.0,5,6,5\n2,2.1,,2.0,7,8,7\n"), **CURVE).y) == 4


@pytest.mark.parametrize(
    ("cells", "options", "x", "unit"),
    [
        (["2024-02-28", "2024-03-01", "2024-03-04"], {}, [0, 2, 5], "days since 2024-02-28"),
        (["28/02/2024", "01/03/2024", "04/03/2024"], {}, [0, 2, 5], "days since 2024-02-28"),
        (["2/28/24", "3/1/24", "3/4/24"], {}, [0, 2, 5], "days since 2024-02-28"),
        (["01.03.2024", "03.03.2024", "06.03.2024"], {}, [0, 2, 5], "days since 2024-03-01"),
        (["28 Feb 2024", "1-Mar-24", '"March 4, 2024"'], {}, [0, 2, 5], "days since 2024-02-28"),
        (["01/02/2024", "02/02/2024", "03/02/2024"], {"day_first": False}, [0, 31, 60], "days since 2024-01-02"),
        (["2024-03-01 23:00", "2024-03-02T00:30", "2024-03-02 03:00:00"], {}, [0, 1.5, 4], "hours since"),
        (["0:00:30", "0:02:00", "0:10:00"], {}, [0.5, 2, 10], "minutes"),
        (["11:30 AM", "12:00 PM", "1:15 PM"], {}, [11.5, 12, 13.25], "hours"),
    ],
)
def test_dates_and_times_as_x(saved, cells, options, x, unit):
    data = observe(
        saved("x,y\n" + "".join(f"{c},{y}\n" for c, y in zip(cells, "174", strict=True))), **CURVE, **options
    )
    assert list(data.x) == x and data.x_name.startswith(f"x ({unit}")


def test_dates_of_workbooks_and_frames(tmp_path):
    days, book = [datetime.date(2024, 3, day) for day in (1, 3, 8)], openpyxl.Workbook()
    for row in [("x", "y"), *zip(days, (1, 7, 4), strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    frames = [{"x": x, "y": [1, 7, 4]} for x in (days, pd.to_datetime(days), pd.to_timedelta([0, 2, 7], "D"))]
    assert all(list(observe(data, **CURVE).x) == [0, 2, 7] for data in [tmp_path / "t.xlsx", *frames])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@given(name=st.text("µ°éüßÅ±²€–abc", min_size=1, max_size=4))
def test_small_files_in_each_encoding(tmp_path_factory, encoding, name):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_bytes(f"g,y ({name} )\na,1\nb,2\n".encode(encoding))
    if encoding == "cp1252" and "\ufffd" not in name.encode(encoding).decode(errors="replace"):
        name = name.encode(encoding).decode()  # bytes that are valid UTF-8 are UTF-8
    assert list(read_table(path)) == ["g", f"y ({name} )"]


def test_every_row_that_is_left_out_is_named(saved):
    text = "x,y,run\n1,2,a\n# lamp changed\n#2,9,a\n3,na,a\n4,5,a\n5,ND,a\n6,8,b\n7,7,a\n8,1,a\n"
    data = observe(read_table(saved(text), skip=10, missing="nd"), **CURVE, where="run=a")
    assert str(data) == (
        "3 observations of y against x; 5 left out"
        " (comments with numbers: line 4; skipped: line 10; not run=a: line 8; empty cells: lines 5, 7)"
    )


def test_labels_stay_as_typed_in_a_frame_that_was_read(saved):
    table = read_table(saved("g,y\n1.1,1.10\n1.1,1.1\n1.10,3\n1.10,4\n2.50,5\n2.50,7\n"))
    assert table.dtypes.tolist() == [float, float]
    assert observe(table[::-1], **GROUPS).labels == ("2.50", "1.10", "1.1")
    assert observe(table.rename(columns={"g": "line"}), y="y", by="line").labels == ("1.1", "1.10", "2.50")
    assert observe(None, y=table.y, by=table.g, groups=[2.5, "1.10"]).labels == ("2.50", "1.10")
    frame, picked = resolve(table, Selection(y="y"))
    assert levels(frame, "g", picked)[1] == ["1.1", "1.10", "2.50"]
    with pytest.raises(InputError, match=r"both '1\.1' and '1\.10'"):
        observe(table[::-1].reset_index(drop=True), **GROUPS)
    assert observe(saved("g,y\n007,1\n007,2\n7,3\n7,5\n"), **GROUPS).labels == ("007", "7")
    assert observe(saved("g,y\n1.10,1\n1.10,2\n1.1,3\n1.1,5\nwt,4\nwt,9\n"), **GROUPS).labels == ("1.10", "1.1", "wt")


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("state=treated", "state == 'treated'"),
        ({"State": "Treated"}, "state == 'treated'"),
        (["state != treated", "conc<=0.56"], "state != 'treated' and conc <= 0.56"),
        ("conc=0.02,0.060,1.1", "conc in (0.02, 0.06, 1.1)"),
        ({"conc": [0.02, 1.1]}, "conc in (0.02, 1.1)"),
    ],
)
def test_where_keeps_the_rows_that_pandas_keeps(where, query):
    table = dataset("puromycin")
    data = observe(table, x="conc", y="rate", where=where)
    assert list(data.y) == list(table.query(query).rate) and data.left_out == len(table) - len(data.y)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("state=treatd", "nearest: 'treated'"),
        ("stat=treated", "nearest: 'state'"),
        ("treated", "conditions such as"),
        ("conc<1/0", "plain number"),
        (["state=treated", "state=untreated"], "No row has"),
    ],
)
def test_a_condition_that_cannot_hold(where, message):
    with pytest.raises(InputError, match=message):
        observe(dataset("puromycin"), x="conc", y="rate", where=where)


def test_each_level_of_a_screen_counts_its_own_rows(saved):
    rows = ["a,1,1", "a,1,2", "a,2,3", "b,2,1", "b,2,2", "b,1,4", "b,1,6", "c,2,1", "c,2,7"]
    frame, picked = resolve(saved("\n".join(["gene,run,y", *rows])), Selection(y="y", where="run=1"), beside=["gene"])
    codes, labels = levels(frame, "gene", picked)
    assert labels == ["a", "b"]
    assert [select(frame[codes == code], picked).left_out_rows for code in (0, 1)] == [
        ("not run=1: line 4",),
        ("not run=1: lines 5-6",),
    ]


def test_the_last_row_of_a_level_is_not_padding():
    frame, picked = resolve({"g": list("aaabbb"), "y": [1, 2, None, 4, 5, 7]}, Selection(y="y"), beside=["g"])
    assert select(frame[:3], picked).left_out_rows == ("empty cells: row 3",)


def test_unused_columns_are_neither_held_nor_shipped(tmp_path):
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(8000, 60)).round(3)).add_prefix("c")
    table.to_csv(tmp_path / "wide.csv", index=False)
    tracemalloc.start()
    data = observe(tmp_path / "wide.csv", x="c20", y="c30")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(data.y) == list(table.c30)
    assert peak < 30 * table.size  # a cell that is held as text takes over 50 bytes
    assert len(pickle.dumps(data)) < 40 * len(table)
    assert resolve(table, Selection(x="c20", y="c30"), beside=["c40"])[0].shape[1] == 4


@pytest.mark.parametrize(
    "line",
    [
        "compare t.csv --by a --by b",
        "compare t.csv --comments --no-comments",
        "compare t.csv --x-range 0 1 --x-range 0 2",
        "calibrate t.csv --seed 1 --seed 2",
        "demo --seed 1 --seed 2",
        "report a.nc --out a.html -o b.html",
        "new mine --from hill --from linear",
    ],
)
def test_a_repeated_flag_is_refused(line, capsys):
    with pytest.raises(SystemExit):
        parser().parse_args(line.split())
    assert re.search("given twice|not both", capsys.readouterr().err)


def test_a_repeated_list_grows():
    line = "compare t.csv --models a,b --models c --where g=a --where x<2 --skip 3-4 --skip 9 --no-fill-down"
    given = parser().parse_args(line.split())
    assert (given.models, given.where, given.skip, given.fill_down) == (list("abc"), ["g=a", "x<2"], [3, 4, 9], False)
