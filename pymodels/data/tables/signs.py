"""What sets a row off from the data, apart from what its numbers come to."""

import re

import numpy as np
import pandas as pd

from pymodels.base.arrays import Floats, Ints
from pymodels.data.tables.columns import Parsed
from pymodels.data.tables.header import is_result
from pymodels.data.tables.layout import Sheet
from pymodels.data.tables.numbers import MISSING

_MOST_COLUMNS = 24  # that are looked at; more would add nothing
# Words back up the numbers, or raise a question. The short ones are also initials and names, so they raise none.
_WORD = re.compile(
    r"^(mean|average|avg|median|std|stdevp?|st\.? ?dev|standard (dev|err)\w*|variance|mittelwert|moyenne|promedio)\b"
    r"|\b(mean|average|(sub)?total)\W*$|^(sum|count|minimum|maximum|summe|média)\W*$",
    re.I,
)
_SHORT_WORD = re.compile(r"(s\.?d|s\.?e(\.?m)?|%? ?(cv|rsd) ?%?|n|min|max|var)[.:= ]*", re.I)
_NOWHERE = -1
_LEAST_DATA = 3  # rows, to show a range
_MOST_STRAYS = 12  # rows with labels of their own at the bottom; a block of summaries is seldom longer
_FAR = 3  # times the range of the data, beyond it


class Signs:
    """Each array has an entry for each row."""

    def __init__(self, sheet: Sheet, parsed: dict[int, Parsed]) -> None:
        self.sheet, self.size = sheet, len(sheet.lines)
        self.after_gap = np.diff(sheet.lines, prepend=sheet.lines[0]) > sheet.spacing
        self.measures: dict[int, Floats] = {}
        self.groupings: list[Ints] = []  # the row's group, by each column that sorts the rows into groups
        self.in_series = np.zeros(self.size, bool)  # numbered like the data, as m6 follows m5
        self.worded = np.zeros(self.size, bool)
        self._in_group = np.zeros(self.size, bool)  # it shares its label with the next row or the last
        self._odd_column = np.full(self.size, _NOWHERE)
        filled = [index for index, cells in sheet.columns.items() if any(cells)]
        for index in filled if len(filled) <= _MOST_COLUMNS else [*filled[: _MOST_COLUMNS - 2], *filled[-2:]]:
            values = parsed[index].values
            if values is None:
                odd = self._add_labels(sheet.columns[index])
            else:
                odd = self._add_numbers(index, values, parsed[index].is_plain, index == filled[0], index == filled[-1])
            self._odd_column[odd & (self._odd_column == _NOWHERE)] = index
        self.odd = self._odd_column != _NOWHERE  # labelled unlike the data, or not labelled where they are

    def odd_label(self, row: int) -> str | None:
        return self.sheet.columns[self._odd_column[row]][row] if self.odd[row] else None

    def has_numbers(self, row: int) -> bool:
        return any(not np.isnan(values[row]) for values in self.measures.values())

    def is_named_as_summary(self, row: int) -> bool:
        return bool(self.worded[row]) or any(map(_SHORT_WORD.fullmatch, self.sheet.row(row)))

    def strays(self) -> list[int]:
        """The last rows, if they are labelled unlike the data and also stand apart, by an empty row or in size."""
        start = self.size
        while start > max(_LEAST_DATA, self.size - _MOST_STRAYS) and self._has_own_label(start - 1):
            start -= 1
        apart = np.logical_or.accumulate(self.after_gap[start:])
        for values in self.measures.values() if start < self.size else ():
            if len(data := values[:start][~np.isnan(values[:start])]) >= _LEAST_DATA and np.ptp(data):
                apart |= np.maximum(data.min() - values[start:], values[start:] - data.max()) > _FAR * np.ptp(data)
        return (start + np.flatnonzero(apart)).tolist()

    def _has_own_label(self, row: int) -> bool:
        """One that stands to the left of the numbers, where a note would not."""
        is_first = self._odd_column[row] <= min(self.measures, default=0)
        return bool(self.odd_label(row) and is_first) or (self.is_named_as_summary(row) and not self._in_group[row])

    def _add_labels(self, cells: list[str]) -> np.ndarray:
        """Takes in a column of text, and gives the rows whose labels break its pattern."""
        codes, labels = pd.factorize(np.array(cells, object))
        is_unique, is_empty = np.bincount(codes)[codes] == 1, (labels == "")[codes]
        same_as_next = np.append(codes[1:] == codes[:-1], False)
        in_run = same_as_next | np.roll(same_as_next, 1)
        self._in_group |= in_run & ~is_empty
        numbered = np.array([label[-1:].isdigit() for label in labels])
        if not any(cells[:2]) or (not all(cells[:2]) and 2 * is_empty.sum() > self.size):  # a column of notes
            odd = ~is_empty
        elif in_run[0] and 3 * in_run.sum() > self.size:  # a, a, a, b, b, b
            is_group = 2 * np.bincount(codes, in_run) >= np.bincount(codes)
            is_group[codes[0]] = True
            odd = ~(in_run | is_group[codes]) | is_empty
            self.groupings.append(codes)
        elif numbered[codes[:2]].all():  # m1, m2, m3
            odd = ~numbered[codes]
            self.in_series |= ~odd & ~in_run
        elif not is_unique[:2].any():  # a, b, a, b
            odd = is_unique | is_empty
            self.groupings.append(codes)
        else:  # names
            odd = ~is_unique | is_empty
        worded = np.zeros(len(labels), bool)
        worded[~numbered] = [bool(_WORD.search(label)) for label in labels[~numbered]]
        if not worded[codes[:2]].all():
            self.worded |= worded[codes] & (odd | is_unique)
        return odd

    def _add_numbers(self, index: int, values: Floats, is_plain: bool, is_first: bool, is_last: bool) -> np.ndarray:
        """Takes in a column of numbers, and gives the rows that have a word there, or lack the number that labels."""
        cells, blank = self.sheet.columns[index], ~np.isfinite(values)
        steps, odd = np.diff(values[~blank]), np.zeros(self.size, bool)
        if not is_plain and not is_last:
            for row in np.flatnonzero(blank):
                odd[row] = cells[row].casefold() not in MISSING and not is_result(cells[row])
                self.worded[row] |= bool(_WORD.search(cells[row]))
        is_key = is_first and not is_last and len(steps) > 1
        counts_rows = is_key and ((steps == 1) | ((values[~blank][1:] == 1) & (steps < 0))).all()
        if counts_rows or (is_key and (steps >= 0).all() and 2 * blank.sum() < self.size):
            odd |= blank
        if counts_rows:
            self.in_series |= ~blank
            return odd
        self.measures[index] = np.where(blank, np.nan, values)
        if not is_last and 2 * (steps == 0).sum() >= len(steps) > 0:
            self.groupings.append(pd.factorize(values)[0])
        return odd
