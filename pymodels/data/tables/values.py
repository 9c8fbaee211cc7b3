"""A frame's column as measurements, or as labels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.base.names import lookup, squeeze
from pymodels.data.tables import numbers
from pymodels.data.tables.origin import Places, origin_of, typed_columns


def as_text(column: pd.Series, missing: Any) -> pd.Series:
    """Without the marks for a missing number."""
    text = column.astype("str").str.strip()
    return text.mask(text.str.casefold().isin(numbers.MISSING | numbers.missing_marks(missing)))


class Outcome(NamedTuple):
    values: Floats
    unit: str
    censored: Ints  # -1 where the cell is such as <0.05, 1 where it is such as >100, and otherwise 0
    trials: Floats  # NaN unless the cell is such as 7/20


def outcome(frame: pd.DataFrame, name: Any, missing: Any, used: np.ndarray) -> Outcome:
    """As `measurements`, for y, whose cells may also be limits or successes out of trials."""
    sides, trials = np.zeros(len(frame), np.int64), np.full(len(frame), np.nan)
    if frame[name].dtype.kind in "iufcbmM":
        return Outcome(*measurements(frame, name, missing, used), sides, trials)
    text = as_text(frame[name], missing).where(used)
    codes, cells = pd.factorize(text)
    shares = [numbers.out_of(cell) for cell in cells]
    if any(shares):
        if None in shares:
            row = int(np.argmax(codes == shares.index(None)))
            raise InputError(
                f"The column {name!r} has {text.iloc[row]!r} in {Places.of(frame).describe(row)}, among cells such as"
                f" {next(cell for cell in cells if numbers.out_of(cell))!r}. Write each as successes out of a total."
            )
        successes, trials = np.array([*shares, (np.nan, np.nan)])[codes].T
        return Outcome(successes, "", sides, trials)
    sides = np.array([*(numbers.split_limit(cell)[0] for cell in cells), 0])[codes]
    values, unit = _from_text(frame, name, text, takes_limits=True)
    return Outcome(_finite(frame, name, values, missing, used, sides != 0), unit, sides, trials)


def measurements(
    frame: pd.DataFrame, name: Any, missing: Any = (), used: np.ndarray | None = None
) -> tuple[Floats, str]:
    """A column as floats, with NaN for empty cells, and the unit that its cells share. Only rows `used` are read."""
    column = frame[name]
    if column.dtype.kind in "mMc":
        raise InputError(f"The column {name!r} holds {column.dtype} values. Convert them to real numbers.")
    if pd.api.types.is_numeric_dtype(column):
        values, unit = column.to_numpy(float, na_value=np.nan, copy=True), ""
    else:
        text = as_text(column, missing)
        values, unit = _from_text(frame, name, text if used is None else text.where(used))
    return _finite(frame, name, values, missing, used, np.zeros(len(values), bool)), unit


def _finite(
    frame: pd.DataFrame, name: Any, values: Floats, missing: Any, used: np.ndarray | None, is_limit: np.ndarray
) -> Floats:
    """Without the numbers that mark a missing value."""
    marks = [numbers.readings(mark) for mark in numbers.missing_marks(missing)]
    values[np.isin(values, [next(iter(found.values())) for found in marks if found]) & ~is_limit] = np.nan
    if len(faults := np.flatnonzero(np.isinf(values) & (True if used is None else used))):
        cell = str(frame[name].iloc[faults[0]])
        raise InputError(
            f"The column {name!r} has {cell!r} in {Places.of(frame).describe(int(faults[0]))}, which is infinite."
            f" If it marks a missing value, say so with missing={cell!r} (--missing)."
        )
    return values


def _from_text(frame: pd.DataFrame, name: Any, text: pd.Series, takes_limits: bool = False) -> tuple[Floats, str]:
    codes, distinct = pd.factorize(text)
    cells = distinct.tolist()
    split = [numbers.split_unit(numbers.split_limit(cell)[1] if takes_limits else cell) for cell in cells]
    bare = [number for number, _ in split]

    def place(index: int) -> str:
        return Places.of(frame).describe(int(np.argmax(codes == index)))

    read = origin_of(frame).notation.read(bare, lambda number: place(bare.index(number)))
    units: dict[str, int] = {}  # the first cell with each
    for index, (number, unit) in enumerate(split):
        if number not in read:
            fault = _not_a_number(cells[index], takes_limits)
            raise InputError(f"The column {name!r} has {cells[index]!r} in {place(index)}, {fault}")
        if unit or read[number]:  # zero is the same in any unit
            units.setdefault(squeeze(unit).replace("μ", "u"), index)
    if len(units) > 1:
        first, second = list(units.values())[:2]
        raise InputError(
            f"The column {name!r} mixes units: {cells[first]!r} in {place(first)} and {cells[second]!r} in"
            f" {place(second)}. Write all its values in one unit."
        )
    unit = "".join(split[index][1] for index in units.values())
    return np.array([*(read[number] for number in bare), np.nan])[codes], unit


def _not_a_number(cell: str, takes_limits: bool) -> str:
    if takes_limits and numbers.lacks_its_limit(cell):
        return (
            "which does not say where the limit of detection lies. Write the limit in each such cell, as in <0.05 or"
            " >300. Leaving these rows out would bias the result."
        )
    if numbers.is_limit(cell) or numbers.lacks_its_limit(cell):
        return (
            "which is a limit and not a measured value. Only y can have such censored values. Give the instrument's"
            " reading in their place, if you have it."
        )
    if any(map(str.isdigit, cell)) and not cell.startswith("#"):
        return "which is not a number. Correct the cell, or leave out its line with skip= (--skip)."
    return f"which is not a number. If it marks a missing value, say so with missing={cell!r} (--missing)."


def as_typed(column: pd.Series) -> pd.Series:
    """A column that read_table made numeric, as the text that its file has: 1.10 is not 1.1. Others are kept."""
    if not pd.api.types.is_numeric_dtype(column):
        return column
    stored, values = typed_columns(column), column.to_numpy(float, na_value=np.nan)
    was_renamed = bool(stored) and column.name not in origin_of(column).names
    rows = column.index.to_numpy()
    for name in stored if was_renamed else stored.keys() & {column.name}:
        cells = pd.Series(stored[name].split("\n"), dtype="str")
        read = origin_of(column).notation.read(cells, str)
        original = cells.map(read).to_numpy(float)
        in_file = rows.dtype.kind in "iu" and ((rows >= 0) & (rows < len(cells))).all()
        if in_file and np.array_equal(original[rows], values, equal_nan=True):
            return cells.where(~np.isnan(original)).iloc[rows].set_axis(column.index).rename(column.name)
        spellings = {value: cell for cell, value in read.items()}
        if was_renamed or not np.isin(values[~np.isnan(values)], original).all():
            continue  # these are other numbers than the file's
        if twins := [cell for cell, value in read.items() if spellings[value] != cell and value in values]:
            raise InputError(
                f"The file has both {twins[0]!r} and {spellings[read[twins[0]]]!r} in the column {name!r}, and only"
                " the index that read_table gave tells them apart. Keep that index, or choose the rows with where=."
            )
        return pd.Series(values, column.index, name=column.name).map(spellings)
    return column


def spell(label: object) -> str:
    return repr(float(label)).removesuffix(".0") if isinstance(label, float) else " ".join(str(label).split())


def find_label(wanted: object, labels: list[str], what: str) -> str:
    """As `lookup`, but a number also finds the one label that has its value, as 0.5 finds 0.50."""
    text = spell(wanted)
    value = numbers.readings(text).get(".")
    if text not in labels and value is not None:
        equal = [label for label in labels if next(iter(numbers.readings(label).values()), None) == value]
        if len(equal) == 1:
            return equal[0]
    return lookup(text, labels, what)
