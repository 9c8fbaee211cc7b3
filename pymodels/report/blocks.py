"""The pieces of a report. Their text is plain, and the template escapes all of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Text:
    text: str
    style: str = ""  # "note", "warning" or "code"
    kind = "text"


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame  # of strings
    kind = "table"


@dataclass(frozen=True)
class Plots:
    plots: Sequence[Any]
    kind = "plots"


@dataclass(frozen=True)
class Fold:
    """Blocks that show when the reader opens them."""

    title: str
    blocks: Sequence[Block]
    kind = "fold"


@dataclass(frozen=True)
class Row:
    """Columns of blocks, side by side as far as they fit."""

    columns: Sequence[Sequence[Block]]
    kind = "row"

    @property
    def blocks(self) -> list[Block]:
        return [block for column in self.columns for block in column]


type Block = Text | Table | Plots | Fold | Row


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)


def numbers(table: pd.DataFrame, digits: int = 4) -> Table:
    def text(cell: object) -> str:
        return "–" if pd.isna(cell) else f"{cell:.{digits}g}" if isinstance(cell, float) else str(cell)

    return Table(table.astype(object).map(text))


def _to_its_precision(row: pd.Series) -> pd.Series:
    """As many digits as the posterior sd makes worth reading."""
    place = np.floor(np.log10(row.sd)) - 1 if 0 < row.sd < np.inf else -3
    digits = np.clip(np.floor(np.log10(abs(row.fillna(1)) + 1e-300)) - place + 1, 1, 15)
    form = f".{max(0, -place):.0f}f" if -7 < place < 5 else None
    return pd.Series(
        {
            key: "–" if np.isnan(value) else format(value, form or f".{digits[key] - 1:.0f}e")
            for key, value in row.items()
        }
    )


def rounded(estimates: pd.DataFrame) -> Table:
    return Table(estimates.apply(_to_its_precision, axis=1))
