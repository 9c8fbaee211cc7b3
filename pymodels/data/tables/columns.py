"""From a column of text to numbers, where that is what it holds."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from pymodels.base.arrays import Floats
from pymodels.data.tables import numbers
from pymodels.data.tables.layout import Sheet
from pymodels.data.tables.sources import SAMPLE

_LEADING_ZERO = re.compile(r"\n0[0-9]")
# Whatever keeps a number from printing as it was typed: 2E3, 1.10, 01.5, .5, 5. and more digits than a float holds.
_UNUSUAL = re.compile(r"[^-0-9.\n]|\.[0-9]*0\n|\n-?(?:0[0-9]|\.)|\.\n|[0-9]{16}")


class Parsed(NamedTuple):
    values: Floats | None  # None unless most cells hold a number; NaN for those that hold none
    is_plain: bool = False  # every cell is a number with no unit, or is missing
    has_decimals: bool = True
    has_outcomes: bool = False  # it has no values, as most cells are such as <0.05 or 7/20


def parse_all(sheet: Sheet, marks: Collection[str], notation: numbers.Notation) -> dict[int, Parsed]:
    return {index: _parse(sheet, index, numbers.MISSING | set(marks), notation) for index in sheet.columns}


def _as_text(sample: list[str]) -> Parsed:
    def is_outcome(cell: str) -> bool:
        is_number = numbers.is_number(numbers.split_unit(cell)[0])
        return is_number or numbers.is_limit(cell) or numbers.lacks_its_limit(cell) or bool(numbers.out_of(cell))

    return Parsed(None, has_outcomes=2 * sum(map(is_outcome, sample)) > len(sample))


def _parse(sheet: Sheet, index: int, absent: Collection[str], notation: numbers.Notation) -> Parsed:
    cells = sheet.columns[index]
    sample = [cell for cell in cells[:: 1 + len(cells) // SAMPLE] if cell.casefold() not in absent]
    if sample and 2 * sum(numbers.is_number(numbers.split_unit(cell)[0]) for cell in sample) < len(sample):
        return _as_text(sample)
    joined = "\n" + "\n".join(cells)
    if _LEADING_ZERO.search(joined) and all(cell.isdigit() or cell.casefold() in absent for cell in cells):
        return Parsed(None)  # 007 is a code
    has_points = "." in joined
    if "_" not in joined and (not has_points or (notation.named or notation.proven) == "."):
        try:
            return Parsed(np.array(["nan" if c.casefold() in absent else c for c in cells], float), True, has_points)
        except ValueError:
            pass
    counts = Counter(cell for cell in cells if cell.casefold() not in absent)
    bare = {cell: numbers.split_unit(cell)[0] for cell in counts}
    is_plain = all(map(numbers.is_number, counts))
    if not is_plain or index not in sheet.in_use:  # it stays text, and any doubt is raised if it is used as numbers
        notation = numbers.Notation(notation.named or notation.proven or ".")
    read = notation.read(bare.values(), lambda cell: f"line {sheet.lines[cells.index(cell)]}")
    if 2 * sum(count for cell, count in counts.items() if bare[cell] in read) < counts.total():
        return _as_text(sample)
    values = np.array([read.get(bare.get(cell, ""), np.nan) for cell in cells])
    return Parsed(values, is_plain, bool(numbers.proven_marks(map(numbers.readings, read))))


def finished(cells: list[str], parsed: Parsed, marks: Collection[str]) -> np.ndarray | pd.Series:
    """Numbers if every cell is one or is missing. Otherwise text as it was typed, in which NA is a label."""
    values = parsed.values
    if values is None or not parsed.is_plain:
        return pd.Series([cell if cell and cell.casefold() not in marks else None for cell in cells], dtype="str")
    is_whole = not parsed.has_decimals and ((values == values.round()) & (abs(values) < 2**53)).all()
    return values.astype(np.int64) if is_whole else values


def spelling(cells: list[str], values: np.ndarray | pd.Series) -> str:
    """The cells a line each, if they are numbers that may serve as labels and would not print as they were typed."""
    if isinstance(values, pd.Series) or (len(cells) > SAMPLE and 3 * len(set(cells)) > 2 * len(cells)):
        return ""  # labels repeat
    distinct = "\n".join(["", *set(cells), ""])
    return "\n".join(cells) if _UNUSUAL.search(distinct) else ""
