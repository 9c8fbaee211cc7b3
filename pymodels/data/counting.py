"""What a count is out of: the total of its trials, or the area or time over which it was made."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.data.known_errors import as_number
from pymodels.data.tables.frames import as_series, is_column
from pymodels.data.tables.read import describe_row, find_column
from pymodels.data.tables.values import measurements

_LARGEST_LOG = 138  # of 1e60, as for y


@dataclass(frozen=True)
class Failures:
    """Stands for the totals, where a column has the trials that did not succeed."""

    column: Any


@dataclass(frozen=True)
class Logged:
    """Stands for an exposure, where a column has its natural logarithm."""

    column: Any


def column_of(given: Any) -> Any:
    return given.column if isinstance(given, Failures | Logged) else given


def with_column(frame: pd.DataFrame, given: Any, option: str) -> tuple[pd.DataFrame, Any]:
    """The frame with any values that were given directly, and the option as it then names their column."""
    if given is None:
        return frame, None
    if isinstance(given, Failures | Logged):
        return frame, type(given)(find_column(frame, given.column))
    is_position = isinstance(given, int | np.integer) and given in frame.columns  # as in a table made from an array
    number = None if is_position else as_number(given)
    if number is None and not is_column(given):
        return frame, find_column(frame, given)
    if number is not None and not 0 < number < math.inf:
        raise InputError(f"{option}= (--{option}) takes a column or one positive number, not {given!r}.")
    if number is None and len(given) != len(frame):
        raise InputError(f"{option} has {len(given)} values, but the other data have {len(frame)}.")
    name = option
    while name in frame:
        name += "_"
    return frame.assign(**{name: as_series(given).array if number is None else number}), name


def _of_rows(frame: pd.DataFrame, given: Any, missing: Any, y: Floats, rows: Ints) -> Floats:
    used = np.zeros(len(frame), bool)
    used[rows[~np.isnan(y)]] = True
    return np.where(np.isnan(y), np.nan, measurements(frame, column_of(given), missing, used)[0][rows])


def totals(frame: pd.DataFrame, given: Any, missing: Any, y: Floats, rows: Ints) -> Floats:
    """For each value of y, with NaN where the cell is empty."""
    values = _of_rows(frame, given, missing, y, rows)
    return values + y if isinstance(given, Failures) else values


def check_totals(frame: pd.DataFrame, y: Floats, trials: Floats, rows: Ints) -> None:
    is_whole = (y == y.round()) & (trials == trials.round())
    if len(faults := np.flatnonzero(~np.isnan(y + trials) & ~(is_whole & (y >= 0) & (y <= trials)))):
        first = faults[0]
        raise InputError(
            f"There are {y[first]:g} successes out of {trials[first]:g} in {describe_row(frame, rows[first])}. Both"
            " must be counts, not shares or percentages, and the successes can be no more than their total."
        )


def offsets(frame: pd.DataFrame, given: Any, missing: Any, y: Floats, rows: Ints) -> Floats:
    """The log of each value's exposure, with NaN where the cell is empty."""
    values, is_logged = _of_rows(frame, given, missing, y, rows), isinstance(given, Logged)
    with np.errstate(all="ignore"):
        logs = values if is_logged else np.log(values)
    if len(faults := np.flatnonzero(~np.isnan(values) & ~(abs(logs) < _LARGEST_LOG))):
        name = column_of(given)
        need = (
            f"An offset is a logarithm. If this is the area or time itself, write offset(log({name}))."
            if is_logged
            else "An exposure, such as an area or a time, must be positive, and between 1e-60 and 1e60."
        )
        raise InputError(f"{name!r} is {values[faults[0]]:g} in {describe_row(frame, rows[faults[0]])}. {need}")
    return logs
