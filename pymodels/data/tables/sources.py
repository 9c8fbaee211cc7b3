"""The rows of a text file or workbook, as cells of text."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import chardet

from pymodels.base import limits
from pymodels.base.errors import InputError
from pymodels.base.names import lookup, quoted
from pymodels.data.tables.numbers import is_number, split_unit

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SAMPLE = 500  # rows that decide the layout
_SAMPLE_WIDTH = 1000  # characters of each that decide the delimiter
# What spreadsheets save. Left to choose among all encodings, a detector misreads the few accents of a small table.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_ENCODING_ADVICE = "Save it as UTF-8, or name its encoding with encoding= (--encoding)."

type Rows = Iterator[tuple[int, list[str]]]  # the line and the cells of each row that is not empty


def _swallows_rows(cell: str, delimiter: str) -> bool:
    """A note may span lines, but not lines that hold a table's numbers."""
    return any(is_number(part.strip()) for line in cell.split("\n")[1:] for part in line.split(delimiter))


def _split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Rows:
    # A quotation mark in a comment opens no cell.
    lines = (line.replace('"', "'") if line[:1] == "#" and line.count('"') % 2 else line for line in lines)
    lines = (line.strip() + "\n" for line in lines) if delimiter == " " else lines
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            if strict and reader.line_num > line and any(_swallows_rows(cell, delimiter) for cell in cells):
                raise csv.Error
            if delimiter == " " and cells[:1] == ["#"]:
                cells[:2] = [" ".join(cells[:2])]
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        if strict:
            raise InputError(f"line {line} opens a quotation mark that is not closed.") from None
    except UnicodeError:
        raise InputError(f"its text cannot be decoded. {_ENCODING_ADVICE}") from None


def _is_quantity(cell: str) -> bool:
    return is_number(split_unit(cell)[0])


def _delimiter(lines: list[str]) -> str:
    """The one that leaves a row of names, and the most text in cells that are numbers."""
    scores = {}
    for delimiter in "\t;|,":
        rows = [[cell.strip() for cell in cells] for _, cells in _split(lines, delimiter)]
        numeric = [len(row) > 1 and any(map(_is_quantity, row)) for row in rows]
        if any(numeric):
            named = any(len(row) > 1 and not is_number(row[-1]) for row in rows[: numeric.index(True) + 1])
            scores[delimiter] = (named, sum(len(cell) for row in rows for cell in row if _is_quantity(cell)))
    plain = [line.strip() for line in lines if not line.startswith("#")]
    if not scores:
        spaced = [len(words) > 1 and any(map(is_number, words)) for words in map(str.split, plain)]
        if sum(spaced) > max(sum(map(_is_quantity, plain)), len(plain) / 3):
            return " "
        return "\t" if any(map(_is_quantity, plain)) else max("\t;,", key="".join(plain).count)
    if list(scores) == [","] and not scores[","][0]:  # one column, with decimal commas under a single name
        first = next((index for index, line in enumerate(plain) if is_number(line)), 0)
        if first and "," not in plain[first - 1] and all(map(is_number, filter(None, plain[first:]))):
            return "\t"
    return max(scores, key=scores.__getitem__)


def text_rows(path: Path, delimiter: str | None, encoding: str | None) -> tuple[Rows, str]:
    """The rows, split only as they are asked for, and the delimiter."""
    content = path.read_bytes()
    limits.enforce("rows", max(content.count(b"\n"), content.count(b"\r")))
    encoding = encoding or chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)["encoding"]

    def lines() -> Iterator[str]:
        text = io.TextIOWrapper(io.BytesIO(content), encoding)
        return chain([text.readline().removeprefix("\ufeff")], text)

    try:
        sample = list(islice((line[:_SAMPLE_WIDTH] for line in lines() if line.strip()), SAMPLE))
    except UnicodeError, LookupError:
        raise InputError(f"it is not {encoding or 'readable'} text. {_ENCODING_ADVICE}") from None
    if any("\0" in line for line in sample):
        raise InputError(f"it is not {encoding or 'readable'} text. {_ENCODING_ADVICE}")
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter or _delimiter(sample)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"the delimiter must be one character, not {delimiter!r}.")
    limits.enforce("cells", content.count(delimiter.encode()))
    return _split(lines(), delimiter, strict=True), delimiter


def workbook_rows(path: Path, sheet: str | int | None) -> Rows:
    """A cell that is merged down stands in each of its rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    def text(cell: object) -> str:
        return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if sheet is None:
                names = [
                    name for name in names if book.get_sheet_by_name(name, load_merged_cells=False).height
                ] or names[:1]
            elif str(sheet) not in names and str(sheet).isdecimal() and 0 < int(sheet) <= len(names):
                names = [names[int(sheet) - 1]]
            else:
                names = [lookup(sheet, names, "sheet")]
            if len(names) > 1:
                raise InputError(f"it has the sheets {quoted(names)}. Choose one with sheet= (--sheet).")
            chosen = book.get_sheet_by_name(names[0], load_merged_cells=path.suffix.lower() != ".ods")
            limits.enforce("cells", (chosen.total_height + 1) * (chosen.total_width + 1))
            grid, merged = chosen.to_python(skip_empty_area=False), chosen.merged_cell_ranges or []
    except (CalamineError, OSError) as error:
        raise InputError(f"it is not a readable workbook ({error}).") from None
    for (top, left), (bottom, _) in merged:
        for cells in grid[top + 1 : bottom + 1]:
            if left < len(cells) and any(cell != "" for cell in cells):
                cells[left] = grid[top][left]
    rows = enumerate((list(map(text, cells)) for cells in grid), 1)
    return ((line, cells) for line, cells in rows if any(cells))
