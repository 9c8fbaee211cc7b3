"""Summary rows are known by their numbers, in simulated tables of each layout."""

from collections import Counter

import clean_tables
import numpy as np
import pytest
from scipy import stats

from pymodels import InputError, read_table

pytestmark = pytest.mark.quick

# In Finnish, of which the reader knows no word.
STATISTICS = {
    "Keskiarvo": np.mean,
    "Hajonta": stats.tstd,
    "Keskivirhe": stats.sem,
    "Lukumäärä": len,
    "Vaihtelu": lambda values: 100 * stats.variation(values, ddof=1),
    "Pienin": np.min,
    "Suurin": np.max,
    "Mediaani": np.median,
    "Yhteensä": np.sum,
    "Varianssi": stats.tvar,
}
MICE = "mouse,ctl,drug\nm1,20.1,25.2\nm2,21.0,24.1\nm3,19.5,26.0\nm4,20.6,25.5\nm5,20.2,24.7\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text)
        return read_table(tmp_path / "t.csv", **options)

    return read


def simulate(rng, labels, groups, statistics, gap):
    """The text of a table, and how many of its rows are data. With one group, it has two columns of values."""
    rows, count = [["id", "g", "a", "b"]], 0
    for group in range(groups):
        block = rng.normal(rng.uniform(20, 30), 2, (rng.integers(4, 10), 2)).round(1)
        for values in block:
            rows.append([f"m{(count := count + 1)}", f"dose {'ABC'[group % 3]}{group // 3 or ''}", *map(str, values)])
        rows += [[]] * gap
        rows += [[name, rows[-1 - gap][1], *(f"{STATISTICS[name](v):.2f}" for v in block.T)] for name in statistics]
    columns = [2, 3] if groups == 1 else [1, 2]
    lines = []
    for row in rows:
        cells = [row[column] for column in columns] if row else []
        if row and labels == "left":
            cells = [row[0], *cells]
        if row and labels == "right":
            cells = [*cells, row[0] if row[0] in STATISTICS else ""]
        lines.append(",".join(cells))
    return "\n".join(lines) + "\n", count


def outcome(read, text, count):
    try:
        return {-1: "lost data", 0: "right", 1: "took summaries"}[np.sign(len(read(text)) - count)]
    except InputError as error:
        assert "skip=" in str(error) and "keep=" in str(error)
        return "asked"


@pytest.mark.parametrize("labels", ["left", "right", "absent"])
@pytest.mark.parametrize("groups", [1, 3])
def test_summaries_are_left_out_or_asked_about(read, labels, groups):
    rng, found = np.random.default_rng(1), Counter()
    for trial in range(30):
        statistics = ["Keskiarvo", *rng.choice(list(STATISTICS)[1:], rng.integers(1, 4), replace=False)]
        found[outcome(read, *simulate(rng, labels, groups, statistics, gap=trial % 2 and groups == 1))] += 1
    assert set(found) <= {"right", "asked"} and found["right"] >= 27


@pytest.mark.parametrize("labels", ["left", "absent"])
@pytest.mark.parametrize("groups", [1, 3])
def test_plain_data_lose_no_row_and_seldom_raise_a_question(read, labels, groups):
    rng = np.random.default_rng(2)
    found = Counter(outcome(read, *simulate(rng, labels, groups, [], gap=trial % 2)) for trial in range(100))
    assert set(found) <= {"right", "asked"} and found["asked"] <= 2


@pytest.mark.parametrize("name", STATISTICS)
def test_each_statistic_is_known_alone(read, name):
    values = read(MICE)
    row = [name, *(f"{STATISTICS[name](values[column]):.3f}" for column in ("ctl", "drug"))]
    assert read(f"{MICE}\n{','.join(row)}\n").equals(values)


def test_a_summary_after_each_of_many_groups(read):
    text, count = simulate(np.random.default_rng(3), "left", 400, ["Keskiarvo"], gap=0)
    assert len(read(text)) == count


def test_a_summary_in_the_column_of_x_leaves_it_numeric(read):
    table = read("dose;y\n1;2,5\n2;3,5\n4;4,25\n8;5,75\nMittelwert;4\nStabw;1,37\n")
    assert table.to_dict("list") == {"dose": [1, 2, 4, 8], "y": [2.5, 3.5, 4.25, 5.75]}


@pytest.mark.parametrize("row", ["m6,20.28,25.1", "m6,20.3,25.1", "SD,20.9,24.4", "Max,20.4,25.0", "N,20.0,25.9"])
def test_a_real_row_is_never_dropped_for_its_label_or_one_coincidence(read, row):
    assert outcome(read, f"{MICE}{row}\n", 6) in ("right", "asked")
    assert len(read(f"{MICE}{row}\n", keep=7)) == 6


def test_a_label_whose_numbers_disagree_is_asked_about(read):
    text = MICE + "Mean,20.9,24.4\n"
    with pytest.raises(InputError, match=r"line 7 \(Mean, 20.9, 24.4\).*skip=.*keep="):
        read(text)
    assert (len(read(text, skip=7)), len(read(text, keep=7))) == (5, 6)


@pytest.mark.parametrize("rows", ["\nt-test,0.0001,", "SD,0.9,0.3"])
def test_a_last_row_that_is_no_datum_and_no_known_statistic_is_asked_about(read, rows):
    assert outcome(read, f"{MICE}{rows}\n", 5) == "asked"


def test_subtotals_are_left_out_and_notes_are_not(read):
    rows = "a,1.2|a,1.5,low cell count|a,1.9|a Total,4.6|b,2.2|b,2.9|b,2.4|b Total,7.5|Grand Total,12.1"
    assert list(read("g,y,note\n" + rows.replace("|", "\n")).y) == [1.2, 1.5, 1.9, 2.2, 2.9, 2.4]


def test_a_group_may_be_called_total(read):
    assert len(read("part,y\nNuclear,1.2\nNuclear,1.4\nNuclear,1.7\nTotal,5.2\nTotal,5.9\nTotal,5.1\n")) == 6


@pytest.mark.parametrize("layout", clean_tables.LAYOUTS)
def test_clean_tables_of_coarse_and_tied_numbers_keep_every_row(read, layout):
    rng = np.random.default_rng(4)
    found = Counter(outcome(read, *clean_tables.simulate(rng, layout, kind)) for kind in [*clean_tables.VALUES] * 4)
    share_asked = 0.25 if layout == "a last group of one" else 0.05  # that row does have a label of its own
    assert set(found) <= {"right", "asked"} and found["asked"] <= share_asked * found.total()


def test_whole_numbers_that_are_set_off_can_still_be_summaries(read):
    assert len(read("m,a,b\nx,1,2\ny,2,3\nz,3,4\nMean,2,3\nSD,1,1\n")) == 3
    assert outcome(read, "a,b\n1,2\n2,3\n3,4\n\n2,3\n1,1\n", 3) in ("right", "asked")
