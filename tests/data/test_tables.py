import csv
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pymodels import InputError, dataset, read_table
from pymodels.base import limits
from pymodels.data.selection import Selection, select
from pymodels.data.tables import export
from pymodels.studies.gradients import four_groups

pytestmark = pytest.mark.quick

LONG = "strain,length (µm)\nwt,1.5\nwt,2.25\nNA,3.5\nNA,-4.75\n#2 mutant,5.5\n#2 mutant,6.5\n"
CURVE = "dose,rate\n0,1.5\n1,2.25\n10,3.5\n100,4.75\n1000,5.5\n"
FORMS = {
    "bom and crlf": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "old mac": lambda t: t.replace("\n", "\r"),
    "tabs": lambda t: t.replace(",", "\t"),
    "pipes": lambda t: t.replace(",", "|"),
    "semicolons": lambda t: t.replace(",", ";"),
    "decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": lambda t: t.replace(",", "\t").replace(".", ","),
    "quoted": lambda t: '"' + t.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "spaces": lambda t: " " + t.replace(",", " , ").replace("\n", " \n "),
    "comments": lambda t: '# Run 3, 5" dish, 2026\n#\n' + t.replace("2.25\n", "2.25\n# lamp changed, see notes\n"),
    "title": lambda t: "Experiment 12\n" + t,
    "padded title": lambda t: "Experiment 12,\nDate:,2026-03-01\n,\n" + t,
    "title with commas": lambda t: "Lengths, second run, March\n\n" + t,
    "settings": lambda t: "Instrument,reader\nTemperature,25\n\n" + t,
    "empty rows": lambda t: "\n" + t.replace("\n", "\n\n") + ",\n,\n",
    "empty columns": lambda t: "".join(f",{line},,\n" for line in t.splitlines()),
    "footnote": lambda t: t + "\nMeasured twice\n",
    "excel hint": lambda t: "sep=;\n" + t.replace(",", ";"),
    "unicode minus": lambda t: t.replace("-", "−"),
}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("clean", [LONG, CURVE])
def test_every_form_reads_as_the_clean_file(read, clean, form):
    expected = pd.read_csv(io.StringIO(clean), keep_default_na=False)
    pd.testing.assert_frame_equal(read(FORMS[form](clean)), expected)


@given(
    st.lists(
        st.tuples(st.sampled_from(["wt", "a, b", "x;y", 'the "big" one', "NA", "µ#1"]), st.floats(-1e9, 1e9)),
        min_size=3,
    ),
    st.sampled_from(",;\t"),
    st.booleans(),
)
@example(
    rows=[("wt", 0.0), ("wt", 3456636.0), ("wt", 48942238.0), ("wt", 0.0), ("wt", 26278197.0)],
    delimiter=",",
    commas=False,
)
@example(rows=[("NA", 0.99), ("NA", 0.99), ("x;y", 2e-313)], delimiter=";", commas=True)
def test_what_a_spreadsheet_writes_is_read_back(tmp_path_factory, rows, delimiter, commas):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    rows = [("wt", 0.5), ("ko", 0.25), ("wt", 0.75), *rows, *[("ko", 1.5)] * len(rows)]
    with path.open("w", newline="", encoding="utf-8") as file:
        cells = [(label, repr(y).replace(".", "," if commas else ".")) for label, y in rows]
        csv.writer(file, delimiter=delimiter).writerows([("group", "y"), *cells])
    assert list(read_table(path).itertuples(index=False, name=None)) == rows


@given(st.text(st.sampled_from('ab#",;\t\n\r 01.-e'), max_size=60))
def test_any_text_gives_a_table_or_an_input_error(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_text(text, newline="")
    try:
        assert len(read_table(path))
    except InputError as error:
        assert "t.csv" in str(error)


def test_two_header_rows_merged_cells_and_ragged_columns(read):
    table = read("wt,,ko,\nday,night,day,night\n1.5,2,3,4\n5.5,6,,8\n9.5\n")
    assert list(table) == ["wt day", "wt night", "ko day", "ko night"]
    np.testing.assert_array_equal(table["ko night"], [4, 8, np.nan])
    assert select(read("x,length\ns,um\n1,2\n2,4\n3,5\n"), Selection(x="X", y="Length")).y_name == "length um"


def test_both_layouts_of_the_gradient_file_agree(read):
    table = dataset("gradients_simulated")
    names = ["wt wholemounts", "wt cross-sections", "anti-Dorsal dl1/+dl-venus/+", "anti-Venus dl1/+dl-venus/+"]
    names += ["Venus (live) dl1/+dl-venus/+", "anti-Dorsal  dl1/+dl-GFP/+", "anti-GFP  dl1/+dl-GFP/+", "GFP (live)"]
    other = read("# A comment, with commas\r\n" + table.set_axis(names, axis=1).to_csv(index=False))
    pd.testing.assert_frame_equal(four_groups(other), four_groups(table))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y\n1,5\n2,25\n3\n", {"y": [1.5, 2.25, 3]}),
        ('n,y\na,"1,234.5"\nb,"2,000"\n', {"n": ["a", "b"], "y": [1234.5, 2000]}),
        ("n;y\na;1.234,5\nb;2.000\n", {"n": ["a", "b"], "y": [1234.5, 2000]}),
        ("# x y\n1.5 2\n3   4\n5 6\n", {"x": [1.5, 3, 5], "y": [2, 4, 6]}),
        ('"x" "y"\n"1" 1.5 2\n"2" 3 4\n', {"column 1": [1, 2], "x": [1.5, 3], "y": [2, 4]}),
        ("#,y\n1,2.5\n2,3.5\n", {"#": [1, 2], "y": [2.5, 3.5]}),
        ("well,y\n01,2\n1,3\n", {"well": ["01", "1"], "y": [2, 3]}),
        ("control,10,100\n1.5,2,3\n4.5,5,6\n", {"control": [1.5, 4.5], "10": [2, 5], "100": [3, 6]}),
        ("y,color\n1,color\n2,grey\n", {"y": [1, 2], "color": ["color", "grey"]}),
        (
            "x,a,b,c\n0,1,2,3\n1,.5,.5,.5\n2,.5,.5,.5\n",
            {"x": [0, 1, 2], "a": [1, 0.5, 0.5], "b": [2, 0.5, 0.5], "c": [3, 0.5, 0.5]},
        ),
        ("g,y\nSerum,1.2\nDrug,3.4\nMedia,0.1\n", {"g": ["Serum", "Drug", "Media"], "y": [1.2, 3.4, 0.1]}),
        ("x,y\n1,2\n#2,3\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
    ],
)
def test_less_usual_files(read, text, expected):
    assert read(text).to_dict("list") == expected


@pytest.mark.parametrize(
    ("text", "message", "option", "last"),
    [
        ('g,y\na,"1,234"\nb,"2,500"\n', "'1,234' in line 2.*decimal=", {"decimal": "."}, 2500),
        ("g;y\na;1.234\nb;2.500\n", "decimal=", {"decimal": "."}, 2.5),
        ("g,y\nwt,1\nwt,2\n#wt,3\n", "line 4 may be a comment.*comments=", {"comments": True}, 2),
        ("0,10\n1.5,2\n2.5,3\n", "header=", {"header": 1}, 3),
        ("g;y\na;1,250\na;980\n", "decimal=", {"decimal": "."}, 980),
        ("g\ty\na\t980\na\t1.250\n", "decimal=", {"decimal": ","}, 1250),
        ("w,a,b\n,1,2\nA,5,7\nB,6,9\n", "line 2 may number the columns.*skip=2", {"skip": 2}, 9),
        ("g\ty\na\t1\nb\t2\n".encode("utf-32"), "encoding=", {"encoding": "utf-32"}, 2),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, message, option, last):
    with pytest.raises(InputError, match=message):
        read(text)
    assert read(text, **option).iloc[-1, -1] == last


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        ("g,y\na,1\nb,2,5\nb,3\n", "line 3 has 3 cells"),
        ('g,y\na,1\n"b,2\nb,3\nb,4\n', "line 3 opens a quotation"),
    ],
)
def test_broken_files(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("row", [0, 3])
def test_a_stray_word_gives_its_row_unless_it_marks_missing(read, row):
    lines = ["a;1,5", "a;2,5", "a;3,5", "b;4,5", "b;5,5", "b;6,5"]
    lines[row] = lines[row][:2] + "lost"
    text, columns = "Title\n\ng;y\n" + "\n".join(lines), Selection(y="y", by="g")
    with pytest.raises(InputError, match=rf"'lost' in row {row + 1} \(line {row + 4} of t.csv\).*missing="):
        select(read(text), columns)
    assert select(read(text, missing="lost"), columns).left_out == 1


def test_a_spreadsheet_error_in_the_first_column_is_not_a_comment(read):
    with pytest.raises(InputError, match="'#DIV/0!' in row 2"):
        select(read("x,y\n1,2\n#DIV/0!,3\n3,4\n5,7\n"), Selection(x="x", y="y"))


def test_workbooks_and_their_sheets(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Experiment 12"], [], [None, "strain", "y"], [None, "NA", 1.234], [None, "wt", "2,5"], [None, 3, 7]]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(tmp_path / "one.xlsx")
    expected = {"strain": ["NA", "wt", "3"], "y": [1.234, 2.5, 7]}
    assert read_table(tmp_path / "one.xlsx").to_dict("list") == expected
    book.create_sheet("Notes").append(["hello"])
    book.save(tmp_path / "two.xlsx")
    with pytest.raises(InputError, match=r"'Sheet', 'Notes'.*sheet="):
        read_table(tmp_path / "two.xlsx")
    for sheet in ("sheet", 1):
        assert read_table(tmp_path / "two.xlsx", sheet=sheet).to_dict("list") == expected
    (tmp_path / "bad.xlsx").write_text("not a workbook")
    with pytest.raises(InputError, match="not a readable workbook"):
        read_table(tmp_path / "bad.xlsx")


def test_too_many_rows_are_refused_before_they_are_parsed(read, monkeypatch):
    monkeypatch.setattr("pymodels.data.tables.sources._split", lambda *_: pytest.fail("It parsed."))
    with pytest.raises(InputError, match="past the limit of 5,000,000"):
        read("y\n" + "1\n" * limits.LIMITS["rows"])


def test_exports_keep_labels_as_text_and_json_valid():
    table = pd.DataFrame({"=name": ["=1+1", "@a", " -b", "c"], "value": [-1.5, np.nan, np.inf, 2]})
    rows = list(csv.reader(io.StringIO(export.to_csv(table))))
    assert rows == [["'=name", "value"], ["'=1+1", "-1.5"], ["'@a", ""], ["' -b", "inf"], ["c", "2.0"]]
    parsed = json.loads(export.to_json(table), parse_constant=pytest.fail)
    assert [row["value"] for row in parsed] == [-1.5, None, None, 2]
