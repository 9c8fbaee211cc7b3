"""Dates and times as the x of a curve."""

import re
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.data.tables.origin import Places
from pymodels.data.tables.values import as_text

_SECONDS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
_LEAST_SPAN = 3  # the unit is the largest of which the times cover this many
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?", re.I)
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?(\1\d\d?([ T].*)?)?(?<!^\d{4}\.\d)(?<!^\d{4}\.\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)((?:,? .*)?)")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAME = re.compile(
    rf"(\w+,? )?(\d\d?\w*[- /.]+{_MONTH}|{_MONTH} \d\d?\w*),?[- /]\d\d.*|{_MONTH}[- ]\d{{4}}", re.I
)


def elapsed(frame: pd.DataFrame, name: Any, missing: Any, day_first: bool | None) -> tuple[Floats, str] | None:
    """A column of dates or times as numbers, and their unit. None for any other column.

    Dates count from the earliest. Durations and times of day count from zero.
    """
    column = frame[name]
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        return _since_first(column)
    if column.dtype.kind == "m":
        return _in_unit(column.dt.total_seconds().to_numpy(float))
    if pd.api.types.is_numeric_dtype(column):
        return None
    codes, distinct = pd.factorize(as_text(column, missing))
    cells = distinct.tolist()
    is_date = [any(form.fullmatch(cell) for form in (_YEAR_FIRST, _YEAR_LAST, _MONTH_NAME)) for cell in cells]
    is_clock = [bool(_CLOCK.fullmatch(cell)) for cell in cells]
    if 2 * max(sum(is_date), sum(is_clock)) <= len(cells):
        return None

    def require(valid: Any, what: str) -> None:
        if not all(valid):
            index = int(np.argmin(valid))
            where = Places.of(frame).describe(int(np.argmax(codes == index)))
            raise InputError(f"The column {name!r} has {cells[index]!r} in {where}, which is not {what}.")

    if sum(is_clock) > sum(is_date):
        require(is_clock, "a time like the others")
        return _clock_times(name, cells, codes)
    require(is_date, "a date like the others")
    with warnings.catch_warnings(action="ignore"):
        moments = pd.to_datetime(_year_first(name, cells, day_first), format="mixed", utc=True, errors="coerce")
    require(moments.notna(), "a date in the calendar")
    return _since_first(pd.Series(moments.take(codes)).where(codes >= 0))


def _in_unit(seconds: Floats, unit: str | None = None) -> tuple[Floats, str]:
    span = np.max(abs(seconds[~np.isnan(seconds)]), initial=0)
    unit = unit or next((name for name, size in _SECONDS.items() if span >= _LEAST_SPAN * size), "seconds")
    return seconds / _SECONDS[unit], unit


def _since_first(moments: pd.Series) -> tuple[Floats, str]:
    first, present = moments.min(), moments.dropna()
    if present.empty:
        return np.full(len(moments), np.nan), ""
    whole_days = bool((present == present.dt.normalize()).all())
    values, unit = _in_unit((moments - first).dt.total_seconds().to_numpy(float), "days" if whole_days else None)
    return values, f"{unit} since {first:%Y-%m-%d}" if whole_days else f"{unit} since {first:%Y-%m-%d %H:%M:%S}"


def _year_first(name: Any, cells: list[str], day_first: bool | None) -> list[str]:
    """The cells, with those such as 01/02/2024 rewritten so that their order is in no doubt."""
    matches = {cell: match for cell in cells if (match := _YEAR_LAST.fullmatch(cell))}
    if day_first is None:
        shown = {int(m[1]) > 12 for m in matches.values() if max(int(m[1]), int(m[3])) > 12}
        doubtful = [cell for cell, m in matches.items() if m[2] != "." and int(m[1]) != int(m[3])]
        if len(shown) != 1 and doubtful:
            raise InputError(
                f"In the column {name!r}, {doubtful[0]!r} may have the day or the month first."
                " Say which with day_first=True or False (--day-first, --no-day-first)."
            )
        day_first = shown != {False}  # with dots, the day comes first everywhere

    def rewritten(match: re.Match[str]) -> str:
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        year = match[4] if len(match[4]) == 4 else time.strptime(match[4], "%y").tm_year
        return f"{year}-{month:0>2}-{day:0>2}{match[5].lstrip(',')}" if int(month) <= 12 else ""

    return [rewritten(matches[cell]) if cell in matches else cell for cell in cells]


def _clock_times(name: Any, cells: list[str], codes: np.ndarray) -> tuple[Floats, str]:
    parts = [match.groups("") for match in map(_CLOCK.fullmatch, cells) if match]
    if all(hours == "1" and not seconds and not half for _, hours, _, seconds, half in parts):
        raise InputError(f"In the column {name!r}, {cells[0]!r} may be a time or a dilution. Write plain numbers.")
    distinct = []
    for days, hours, minutes, seconds, half in parts:
        hour = int(hours)
        if half:
            hour = hour % 12 + (12 if half.lower() == "p" else 0)
        distinct.append(((int(days or 0) * 24 + hour) * 60 + int(minutes)) * 60 + float(seconds.replace(",", ".") or 0))
    times = np.array([*distinct, np.nan])[codes]
    present, day = times[~np.isnan(times)], _SECONDS["days"]
    falls = (np.diff(present) < -day / 2) & (present[1:] < present[0])
    if present.max() < day and falls.any() and (np.diff(present) > 0).sum() > (np.diff(present) < 0).sum():
        raise InputError(f"The times in the column {name!r} seem to pass midnight. Write the date with each.")
    if any(seconds or half for *_, seconds, half in parts):
        return _in_unit(times)
    return times / _SECONDS["hours"], "hours, read as h:mm"
