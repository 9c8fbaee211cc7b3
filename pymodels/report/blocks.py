"""The pieces of a report. Their text is plain, and the template escapes all of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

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
    blocks: Sequence["Block"]
    kind = "fold"


type Block = Text | Table | Plots | Fold


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)


def numbers(table: pd.DataFrame, digits: int = 4) -> Table:
    def text(cell: object) -> str:
        return "–" if pd.isna(cell) else f"{cell:.{digits}g}" if isinstance(cell, float) else str(cell)

    return Table(table.astype(object).map(text))
