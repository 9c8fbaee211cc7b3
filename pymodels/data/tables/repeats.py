"""What a table writes once and means several times: a name over replicates, and an x or a label over several rows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base.errors import InputError
from pymodels.base.names import fold, quoted
from pymodels.data.tables.origin import origin_of
from pymodels.data.tables.read import describe_row, find_column

_MOST_RATIO = 3  # replicates whose typical sizes differ by more, and do not overlap, may be a mean and its SD
_LEAST_EMPTY = 0.25  # share of cells, for a column to look as though its values were written once


def find_measured(frame: pd.DataFrame, wanted: object) -> Hashable:
    """As `find_column`, but it also finds a name that stands over numbered replicates."""
    over = [
        name for name, run in origin_of(frame).side_by_side.items() if fold(name) == fold(wanted) and run[0] in frame
    ]
    return over[0] if len(over) == 1 and over[0] not in frame else find_column(frame, wanted)


def run_of(frame: pd.DataFrame, name: Any) -> list[Any]:
    """The columns that stand under a name."""
    return [column for column in origin_of(frame).side_by_side.get(name, [name]) if column in frame]


def replicates(frame: pd.DataFrame, name: Any, run: list[Any], are_replicates: bool | None) -> list[Any]:
    """The columns of a run that hold measurements. They must resemble one another, unless the user has said."""
    if are_replicates is not None or len(run) == 1:
        return run if are_replicates else run[:1]
    table = frame[run].apply(pd.to_numeric, errors="coerce").dropna(axis=1, how="all")
    if table.shape[1] > 1 and (_are_unlike(table) or _ends_in_summary(table.dropna().to_numpy(float))):
        raise InputError(
            f"The columns {quoted(run)} stand under the one name {name!r}, but do not look like replicates. Say whether"
            " they are with replicates=True, or False for the first alone (--replicates, --no-replicates)."
        )
    return run


def _are_unlike(table: pd.DataFrame) -> bool:
    sizes = table.abs().mean()
    are_apart = table.min().max() > table.max().min()
    is_always_smaller = bool((table[sizes.idxmin()].abs() * _MOST_RATIO < table[sizes.idxmax()].abs()).mean() > 0.5)
    has_constant = len(table) > 2 and table.nunique().min() == 1 < table.nunique().max() and table.count().min() > 2
    return has_constant or (sizes.max() > _MOST_RATIO * sizes.min() and (are_apart or is_always_smaller))


def _ends_in_summary(rows: np.ndarray) -> bool:
    """Whether the last column is the mean of the others, to well within their scatter."""
    if rows.shape[1] < 3 or len(rows) < 3:
        return False
    others, last = rows[:, :-1], rows[:, -1]
    return bool(abs(last - others.mean(axis=1)).max() < np.ptp(others, axis=1).mean() / 10)


def is_written_once(frame: pd.DataFrame, name: Any, has_values: np.ndarray, fill_down: bool | None) -> bool:
    """Whether the column's empty cells repeat the one above. If they seem to, and the user has not said, it asks."""
    if fill_down is not None:
        return fill_down
    rows = np.flatnonzero(has_values | frame[name].notna().to_numpy())
    column = frame[name].iloc[rows]
    empty = column.isna().to_numpy()
    if empty.sum() < max(2, _LEAST_EMPTY * len(rows)) or empty[0]:
        return False
    heads_a_gap = ~empty[:-1] & empty[1:]
    if 2 * heads_a_gap.sum() >= (~empty).sum():
        raise InputError(
            f"The column {name!r} is empty in {describe_row(frame, rows[empty.argmax()])} and {empty.sum() - 1} more."
            " If an empty cell repeats the one above, say so with fill_down=True (--fill-down); to leave those rows"
            " out, give fill_down=False (--no-fill-down)."
        )
    return False
