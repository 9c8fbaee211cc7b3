"""The rows of a text file or workbook, as cells of text."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pymodels import files, limits
from pymodels.errors import InputError
from pymodels.names import lookup, quoted
from pymodels.tables.numbers import is_number

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SAMPLE = 500  # rows that decide the layout


class Row(NamedTuple):
    line: int
    cells: tuple[str, ...]


def _swallows_rows(cell: str, delimiter: str) -> bool:
    """A note may span lines, but not lines that hold a table's numbers."""
    return any(is_number(part.strip()) for line in cell.split("\n")[1:] for part in line.split(delimiter))


def _split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[Row]:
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
            if any(stripped := tuple(map(str.strip, cells))):
                yield Row(line, stripped)
            line = reader.line_num + 1
    except csv.Error:
        if strict:
            raise InputError(f"line {line} opens a quotation mark that is not closed.") from None


def _delimiter(lines: list[str]) -> str:
    """The one that leaves a row of names, and the most text in cells that are numbers."""
    scores = {}
    for delimiter in "\t;|,":
        rows = [row.cells for row in _split(lines, delimiter)]
        numeric = [len(row) > 1 and any(map(is_number, row)) for row in rows]
        if any(numeric):
            named = any(len(row) > 1 and not is_number(row[-1]) for row in rows[: numeric.index(True) + 1])
            scores[delimiter] = (named, sum(len(cell) for row in rows for cell in row if is_number(cell)))
    plain = [line.strip() for line in lines if not line.startswith("#")]
    if not scores:
        spaced = [len(words) > 1 and any(map(is_number, words)) for words in map(str.split, plain)]
        if sum(spaced) > max(sum(map(is_number, plain)), len(plain) / 3):
            return " "
        return "\t" if any(map(is_number, plain)) else max("\t;,", key="".join(plain).count)
    if list(scores) == [","] and not scores[","][0]:  # one column, with decimal commas under a single name
        first = next((index for index, line in enumerate(plain) if is_number(line)), 0)
        if first and "," not in plain[first - 1] and all(map(is_number, filter(None, plain[first:]))):
            return "\t"
    return max(scores, key=scores.__getitem__)


def text_rows(path: Path, delimiter: str | None, encoding: str) -> tuple[list[Row], str]:
    text = files.read_text(path, encoding, ", or name its encoding with encoding= (--encoding)")
    if "\0" in text:
        raise InputError("it is not UTF-8 text. Save it as UTF-8, or name its encoding with encoding= (--encoding).")
    limits.enforce("rows", text.count("\n"))

    def lines() -> Iterator[str]:
        return (match[0] for match in re.finditer(r".*\n|.+", text))

    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    delimiter = delimiter or _delimiter(list(islice((line[:5000] for line in lines() if line.strip()), SAMPLE)))
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"the delimiter must be one character, not {delimiter!r}.")
    limits.enforce("cells", text.count(delimiter))
    return list(_split(lines(), delimiter, strict=True)), delimiter


def workbook_rows(path: Path, sheet: str | int | None) -> list[Row]:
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
            chosen = book.get_sheet_by_name(names[0], load_merged_cells=False)
            limits.enforce("cells", (chosen.total_height + 1) * (chosen.total_width + 1))
            rows = (tuple(map(text, cells)) for cells in chosen.to_python(skip_empty_area=False))
            return [Row(line, cells) for line, cells in enumerate(rows, 1) if any(cells)]
    except (CalamineError, OSError) as error:
        raise InputError(f"it is not a readable workbook ({error}).") from None
