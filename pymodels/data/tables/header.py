"""Which of a table's first rows hold the names of its columns."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from pymodels.base.errors import InputError
from pymodels.data.tables.numbers import is_limit, is_number, split_unit

ADVICE = "give the line of the names with header= (--header)"
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])", re.I)
_NO_RESULT = re.compile(r"n\.? ?[ad]\.?|b[dq]l|b?lo[dq]|undet\w*\.?|missing|none|[-–—?.*]+", re.I)
_UNIT_IN_BRACKETS = re.compile(r"[(\[].*[)\]]")
_MOST_SETTINGS = 9  # rows with numbers that an instrument may write above the table


class Row(NamedTuple):
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> set[int]:
        return {column for column, cell in enumerate(self.cells) if cell}

    @property
    def is_remark(self) -> bool:
        return self.cells[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(self.cells[0])


def is_result(cell: str) -> bool:
    """A number, or what stands in the place of one."""
    return is_number(cell) or is_limit(cell) or any(form.fullmatch(cell) for form in (_NO_RESULT, _SPREADSHEET_ERROR))


def _has_unit(cell: str) -> bool:
    return bool(split_unit(cell)[1])


class Profile:
    """What the first rows show about each column."""

    def __init__(self, rows: Sequence[Row], missing: Collection[str]) -> None:
        self.missing = missing
        # Above plain numbers, "10 uM" is a name. It is a value only in a table that has no plain numbers.
        self.is_value = is_number if any(any(map(is_number, row.cells)) for row in rows) else _has_unit
        sample = [row for row in rows if any(map(self.is_value, row.cells))]
        sample = [row for row in sample if not row.is_remark] or sample
        self.used: set[int] = set()
        self.numeric: set[int] = set()
        self.labels: dict[int, Counter[str]] = {}
        for index, column in enumerate(zip_longest(*(row.cells for row in sample), fillvalue="")):
            if present := [cell for cell in column if cell.casefold() not in missing]:
                if 2 * sum(self.is_value(cell) or is_limit(cell) for cell in present) >= len(present):
                    self.numeric.add(index)
                else:
                    self.labels[index] = Counter(column)
                if index in self.numeric or 2 * len(present) > len(column):  # a few notes need no name
                    self.used.add(index)
        gaps = sorted(later.line - earlier.line for earlier, later in pairwise(sample))
        self.spacing = gaps[len(gaps) // 2] if len(gaps) > 2 else 1  # 2 where every other line is empty

    def has_numbers(self, row: Row) -> bool:
        return any(self.is_value(row.cells[column]) for column in row.filled & self.numeric)

    def has_words(self, row: Row) -> bool:
        """Where the data have numbers."""
        cells = (row.cells[column] for column in row.filled & self.numeric)
        return not all(self.is_value(cell) or is_result(cell) or cell.casefold() in self.missing for cell in cells)

    def has_names(self, row: Row) -> bool:
        """Words stand where the data have numbers, and no label of the data stands beside them."""
        if not self.has_words(row):
            return False
        itself = int(self.has_numbers(row))  # a row with numbers was counted among the labels
        return not any(self.labels[column][row.cells[column]] > itself for column in row.filled & set(self.labels))

    def could_head(self, row: Row) -> bool:
        unnamed_index = int(not row.cells[0])
        enough = min(len(self.used) - unnamed_index, max(2, len(self.used) / 2))
        return len(row.filled & self.used) >= enough and not row.cells[0].endswith(":") and self.has_names(row)

    def apart(self, upper: Row, lower: Row) -> bool:
        return lower.line - upper.line > self.spacing


def find(rows: list[Row], profile: Profile) -> list[Row]:
    """The one or two rows of names."""
    if not profile.numeric:
        return [max(rows, key=lambda row: (not row.is_remark, len(row.filled)))]
    start = next((i for i, row in enumerate(rows) if profile.has_numbers(row) and not row.is_remark), len(rows))
    heads = [index for index, row in enumerate(rows) if not row.is_remark and profile.could_head(row)]
    if start and not any(index < start for index in heads):
        # "# x, y", as NumPy writes it, a few names that each span replicates, or a column named as one of its labels
        above = rows[start - 1]
        spans = start not in heads and len(above.filled) > 1 and len(above.cells) > max(profile.used)
        if profile.could_head(above) or (spans and not above.cells[0].endswith(":") and profile.has_words(above)):
            return [above]
    if not heads:
        line = rows[min(start, len(rows) - 1)].line
        raise InputError(f"no row of column names stands above the numbers in line {line}. Add one, or {ADVICE}.")
    first = heads[0]
    for index in heads[1:]:
        if _are_settings(rows[first:index], rows[index:], profile):
            first = index
    last = first
    for row in rows[first + 1 :]:
        if row.is_remark or profile.has_numbers(row) or not profile.has_names(row):
            break
        last += 1
    joined = last > 0 and _belong_together(rows[last - 1], rows[last], profile, upper_has_names=last > first)
    return rows[last - 1 : last + 1] if joined else [rows[last]]


def _are_settings(block: list[Row], rest: list[Row], profile: Profile) -> bool:
    """A short block of named values, set off from the table by an empty row."""
    if not profile.apart(block[-1], rest[0]) or block[0].cells == rest[0].cells:
        return False
    names = {row.cells[0] for row in block if row.cells[0] and not is_number(row.cells[0])}
    values = sum(map(profile.has_numbers, block))
    return len(names) == len(block) and values <= _MOST_SETTINGS and 3 * values < len(rest)


def _belong_together(upper: Row, lower: Row, profile: Profile, upper_has_names: bool) -> bool:
    """Whether `upper` is part of the names, and not a title."""
    names = [cell for cell in lower.cells if cell]
    repeats, touching = len(set(names)) < len(names), not profile.apart(upper, lower)
    if not upper_has_names:
        return repeats and touching and not upper.is_remark
    complete = not repeats and lower.filled >= profile.used - {0} and profile.could_head(lower)
    aligned = touching and upper.filled == lower.filled and len(names) > 1
    spans = touching and len(upper.filled) > 1 and not lower.cells[0] and profile.could_head(upper)
    return not complete or aligned or spans or all(map(_UNIT_IN_BRACKETS.fullmatch, names))


def names(header: list[Row]) -> list[tuple[str, ...]]:
    """For each column, its cell in each header row. An upper cell covers the repeated names to its right."""
    cells = [[" ".join(cell.split()) for cell in row.cells] for row in header]
    cells[0][0] = cells[0][0].removeprefix("# ")
    columns = [list(parts) for parts in zip_longest(*cells, fillvalue="")]
    repeats = Counter(parts[-1] for parts in columns)
    for before, parts in pairwise(columns):
        lower = parts[-1]
        if len(parts) > 1 and not parts[0] and lower and (repeats[lower] > 1 or numbered_alike(before[-1], parts[-1])):
            parts[0] = before[0]
    return [tuple(dict.fromkeys(filter(None, parts))) for parts in columns]


def numbered_alike(first: str, second: str) -> bool:
    """Such as "rep 1" and "rep 2"."""
    return first != second and re.sub(r"\d+$", "#", first) == re.sub(r"\d+$", "#", second)
