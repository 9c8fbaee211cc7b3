"""The way back from a DataFrame to the file that it came from."""

import json
from dataclasses import asdict, dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd

from pymodels.base.arrays import Ints
from pymodels.data.tables.numbers import Notation

# Keys of a frame's attrs. They hold text, since pandas copies and compares attrs at each step, and saves them as JSON.
ORIGIN, TYPED = "pymodels", "pymodels typed"
POSITION = "\0position"  # a column that says where each row stood before any were removed


@dataclass(frozen=True)
class Origin:
    file: str = ""
    names: list[str] = field(default_factory=list)
    run_rows: list[int] = field(default_factory=list)  # the first row of each run of consecutive lines
    run_lines: list[int] = field(default_factory=list)
    parts: dict[str, list[str]] = field(default_factory=dict)  # of the names that two header rows make
    side_by_side: dict[str, list[str]] = field(default_factory=dict)  # the columns that stand under one name
    left_out: list[tuple[int, int, str]] = field(default_factory=list)  # the line, the row above it, the reason
    notation: Notation = field(default_factory=Notation)

    def attach(self, frame: pd.DataFrame, typed: dict[str, str]) -> None:
        """`typed` has the cells, a line each, of the columns whose numbers do not show how they were written."""
        frame.attrs[ORIGIN] = json.dumps(vars(self) | {"notation": asdict(self.notation)})
        if typed:
            frame.attrs[TYPED] = json.dumps(typed)

    def lines(self, index: pd.Index) -> Ints | None:
        """The line of each row, if the index still counts the rows of the file."""
        if not self.file or index.dtype.kind not in "iu":
            return None
        rows = index.to_numpy(np.int64)
        run = np.searchsorted(self.run_rows, rows, "right") - 1
        return np.take(self.run_lines, run) + rows - np.take(self.run_rows, run)


@lru_cache(maxsize=2)
def _parse(text: str) -> Origin:
    stored = json.loads(text)
    arrays = {name: np.array(stored[name]) for name in ("run_rows", "run_lines")}
    return Origin(**stored | arrays | {"notation": Notation(**stored["notation"])})


def origin_of(table: pd.DataFrame | pd.Series) -> Origin:
    return _parse(table.attrs[ORIGIN]) if ORIGIN in table.attrs else Origin()


def typed_columns(table: pd.DataFrame | pd.Series) -> dict[str, str]:
    return json.loads(table.attrs.get(TYPED, "{}"))


@dataclass(frozen=True)
class Places:
    """Where some rows stand, with nothing of what they hold."""

    index: pd.Index
    numbers: Ints  # their lines in the file, or with no file their positions from 1
    file: str

    @classmethod
    def of(cls, table: pd.DataFrame) -> Places:
        origin = origin_of(table)
        lines = origin.lines(table.index)
        if lines is None:
            positions = table[POSITION].to_numpy() if POSITION in table else np.arange(len(table))
            return cls(table.index, positions + 1, "")
        return cls(table.index, lines, origin.file)

    def take(self, which: np.ndarray) -> Places:
        return Places(self.index[which], self.numbers[which], self.file)

    def describe(self, position: int) -> str:
        label, number = self.index[position], self.numbers[position]
        return f"row {label + 1} (line {number} of {self.file})" if self.file else f"row {number} (index {label})"
