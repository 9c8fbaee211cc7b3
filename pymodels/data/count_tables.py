"""A table of counts as people type it, turned into one observation for each thing counted."""

from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base import limits
from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.base.names import fold, quoted
from pymodels.data.observations import Factor, Observations
from pymodels.data.resolving import Selection
from pymodels.data.tables.frames import as_frame, is_column
from pymodels.data.tables.read import describe_row, find_column
from pymodels.data.tables.values import as_typed, measurements, spell

_TOTALS = {"total", "totals", "sum", "all", "n"}  # labels of a margin, which must also hold the sums of the rest
_USABLE = ("y", "by", "label", "unit")


def _counts(frame: pd.DataFrame, name: Any) -> Floats:
    values = measurements(frame, name)[0]
    if not (good := (values >= 0) & (values == values.round())).all():
        row = int(good.argmin())
        found = "is empty" if np.isnan(values[row]) else f"has {values[row]:g}"
        raise InputError(f"A table of counts needs whole numbers, but {name!r} {found} in {describe_row(frame, row)}.")
    return values


def _labels(frame: pd.DataFrame, name: Any) -> list[str]:
    if (empty := frame[name].isna().to_numpy()).any():
        raise InputError(f"The column {name!r} is empty in {describe_row(frame, int(empty.argmax()))}.")
    return [spell(label) for label in as_typed(frame[name])]


def _without_margin(table: pd.DataFrame) -> pd.DataFrame:
    for label in table.index:
        if fold(label) in _TOTALS and len(table) > 2:
            if (table.loc[label] == table.drop(label).sum()).all():
                return table.drop(label)
            if fold(label).startswith("total"):
                raise InputError(f"In the table of counts, {label!r} is not the sum of the rest.")
    return table


def _crossed(frame: pd.DataFrame, counts: Any, y: Any, by: Any) -> pd.DataFrame:
    """With a row for each group and a column for each outcome."""
    if counts is True:
        if y is None and by is None and not pd.api.types.is_numeric_dtype(frame.iloc[:, 0]):
            by = frame.columns[0]
        names = [name for name in frame.columns if name not in (y, by)]
    else:
        names = [find_column(frame, name) for name in (counts if is_column(counts) else [counts])]
        others = [name for name in frame.columns if name not in names]
        if y is None and by is None and others:
            by = others[0]
    if y is not None and by is not None:
        if len(names) != 1:
            raise InputError(f"With both y and by, counts= (--counts) must name one column, not {quoted(names)}.")
        rows = pd.DataFrame({"by": _labels(frame, by), "y": _labels(frame, y), "n": _counts(frame, names[0])})
        table = rows.pivot_table("n", "by", "y", "sum", fill_value=0, sort=False)
        return table.rename_axis(index=str(by), columns=str(y))
    if (labelled := by if y is None else y) is not None:
        labels = _labels(frame, labelled)
    elif isinstance(frame.index, pd.RangeIndex):
        if counts is True and not str(frame.columns[0]).isdigit():
            raise InputError(
                f"Does {frame.columns[0]!r} hold counts or labels? Name the labels with by= (--by), or the columns of"
                " counts with counts= (--counts)."
            )
        labels = [f"row {place + 1}" for place in range(len(frame))]
    else:
        labels, labelled = [spell(label) for label in frame.index], frame.index.name
    table = pd.DataFrame({spell(name): _counts(frame, name) for name in names}).groupby(np.array(labels), sort=False)
    if y is None:
        return table.sum().rename_axis(index=str(labelled or "group"), columns=str(frame.columns.name or "outcome"))
    return table.sum().T.rename_axis(index="group", columns=str(y))


def observations(data: object, counts: Any, selection: Selection) -> Observations:
    """`counts` names the columns that hold counts, or is True for all but the labels.

    Each row is a group, unless `y` names the column that says which outcome it is.
    """
    for item in fields(Selection):
        if item.name not in _USABLE and getattr(selection, item.name) is not item.default:
            raise InputError(f"A table of counts takes y= and by=, but not {item.name}=.")
    if selection.unit or is_column(selection.by) or is_column(selection.y):
        raise InputError("A table of counts takes the name of one column for y or by, and no units.")
    if isinstance(data, list | tuple) and len({len(row) if is_column(row) else -1 for row in data}) != 1:
        raise InputError("The rows of a table of counts must be equally long.")
    frame = as_frame(np.array(data) if isinstance(data, list | tuple) else data)
    if frame.empty:
        raise InputError("The table of counts is empty.")
    y, by = (None if name is None else find_column(frame, name) for name in (selection.y, selection.by))
    table = _without_margin(_without_margin(_crossed(frame, counts, y, by)).T).T
    if min(table.shape) < 2:
        raise InputError(f"A table of counts needs two groups and two outcomes, not {len(table)} and {table.shape[1]}.")
    if not (totals := table.sum(axis=1)).all():
        raise InputError(f"The group {totals.idxmin()!r} has no observations.")
    limits.enforce("groups", len(table))
    limits.enforce("rows", int(totals.sum()))
    group, outcome = np.divmod(np.repeat(np.arange(table.size), table.to_numpy(np.int64).ravel()), table.shape[1])
    return Observations(
        outcome.astype(float),
        str(selection.label or table.columns.name),
        (Factor(str(table.index.name), tuple(table.index), group),),
        y_labels=tuple(table.columns),
    )
