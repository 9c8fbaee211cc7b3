"""The known sd of each measurement, from a column or from one number."""

import math
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.base.names import squeeze
from pymodels.data.tables import numbers
from pymodels.data.tables.frames import as_series, is_column
from pymodels.data.tables.read import describe_row, find_column
from pymodels.data.tables.values import measurements

_SMALLEST, _LARGEST = 1e-60, 1e60  # as for y, so that squares and their inverses stay finite


def as_number(given: Any) -> float | None:
    """None unless it is one number, or the text of one."""
    if isinstance(given, str):
        return numbers.readings(given.strip()).get(".")
    return float(given) if isinstance(given, Real) and not isinstance(given, bool) else None


def with_column(frame: pd.DataFrame, given: Any) -> tuple[pd.DataFrame, Any]:
    """The frame with any errors that were given directly, and the name of their column."""
    is_position = isinstance(given, int | np.integer) and given in frame.columns  # as in a table made from an array
    number = None if is_position else as_number(given)
    if number is None and not is_column(given):
        return frame, find_column(frame, given)
    if number is not None and not 0 < number < math.inf:
        raise InputError(f"y_error= (--y-error) takes a column or one positive number, not {given!r}.")
    if number is None and len(given) != len(frame):
        raise InputError(f"y_error has {len(given)} values, but the other data have {len(frame)}.")
    name = "y_error"
    while name in frame:
        name += "_"
    return frame.assign(**{name: as_series(given).array if number is None else number}), name


def of_rows(frame: pd.DataFrame, name: Any, missing: Any, rows: Ints, y_unit: str) -> Floats:
    """The errors of the rows that are kept. Each must have one."""
    used = np.zeros(len(frame), bool)
    used[rows] = True
    values, unit = measurements(frame, name, missing, used)
    is_same_unit = squeeze(unit).replace("μ", "u") == squeeze(y_unit).replace("μ", "u")
    if unit and not is_same_unit and (y_unit or unit == "%"):
        raise InputError(f"The errors in {name!r} are in {unit}. Write each as an sd, in the units of y.")
    errors = values[rows]
    if len(faults := np.flatnonzero(~((errors > _SMALLEST) & (errors < _LARGEST)))):
        error, others = errors[faults[0]], len(set(rows[faults])) - 1
        found = "is missing" if np.isnan(error) else f"is {error:g}"
        place = describe_row(frame, rows[faults[0]]) + (f", and {others:,} more cannot be used" if others else "")
        size = f" between {_SMALLEST:g} and {_LARGEST:g}" if error > 0 else ""
        raise InputError(
            f"The error {name!r} {found} in {place}. Each measurement needs a positive sd{size}:"
            " correct the cell, or leave out its row."
        )
    return errors
