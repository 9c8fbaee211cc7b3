"""From a user's table, dict or arrays to observations, with every check that needs no model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pymodels import limits
from pymodels.arrays import Floats, Ints
from pymodels.errors import InputError
from pymodels.names import fold, lookup, quoted, squeeze
from pymodels.observations import Observations
from pymodels.tables.numbers import MISSING
from pymodels.tables.read import describe_row, file_name, find_column, read_table


@dataclass(frozen=True)
class Selection:
    """Which columns play which part. `x`, `y`, `by` and `pair` are column names, or the values themselves."""

    x: Any = None
    y: Any = None
    by: Any = None
    columns: Sequence[Any] | None = None  # a column for each group
    groups: Sequence[Any] | None = None  # the levels of `by` to use, in this order
    pair: Any = None  # in a long table, the column that says which two rows belong together
    paired: bool = False
    null_value: float | None = None  # pairs are tested against 0 without it, and one sample is not tested
    label: str | None = None  # what y is, with its units; by default its column's name
    missing: Any = ()
    case: str | None = None  # "merge" or "keep" labels that differ only in case


def as_frame(data: object) -> pd.DataFrame:
    if isinstance(data, str | os.PathLike):
        return read_table(data)
    if isinstance(data, pd.DataFrame):
        flat = data.columns.nlevels == 1
        return data if flat else data.set_axis([" ".join(map(str, parts)) for parts in data.columns], axis=1)
    if data is None:
        return pd.DataFrame()
    try:
        if isinstance(data, Mapping):
            return pd.DataFrame({name: _series(values) for name, values in data.items() if _is_column(values)})
        if isinstance(data, np.ndarray) and (data.ndim == 2 or data.dtype.names):
            return pd.DataFrame(data)
        if isinstance(data, list | tuple) and data and all(map(_is_column, data)):
            return as_frame({f"group {index + 1}": values for index, values in enumerate(data)})
        if _is_column(data):
            return pd.DataFrame({"y": _series(data)})
    except (ValueError, TypeError) as error:
        raise InputError(f"The data are not a table: {error}.") from None
    raise InputError(f"The data must be a DataFrame, a dict of columns, an array or a path, not {type(data).__name__}.")


def _is_column(values: Any) -> bool:
    return pd.api.types.is_list_like(values) and not isinstance(values, Mapping) and np.ndim(values) == 1


def _series(values: Any) -> pd.Series:
    return pd.Series(values).reset_index(drop=True)


def marks(missing: Any) -> set[str]:
    return {str(mark).strip() for mark in (missing if pd.api.types.is_list_like(missing) else [missing])}


def numeric(frame: pd.DataFrame, name: Any, missing: Any = (), used: np.ndarray | None = None) -> Floats:
    """A column as floats, with NaN for empty cells. Faults count only in the rows that are `used`."""
    column, absent = frame[name], marks(missing)
    if column.dtype.kind in "mMc":
        raise InputError(f"The column {name!r} holds {column.dtype} values. Convert them to real numbers.")
    if pd.api.types.is_numeric_dtype(column):
        values, stray = column.to_numpy(float, na_value=np.nan, copy=True), np.zeros(len(column), bool)
    else:
        text = column.astype("str").str.strip()
        text = text.mask(text.isin(MISSING | absent))
        stray = (pd.to_numeric(text, errors="coerce").isna() & text.notna()).to_numpy()
        values = text.mask(stray).astype(float).to_numpy(copy=True)
    values[np.isin(values, pd.to_numeric(pd.Series(list(absent), dtype=object), errors="coerce"))] = np.nan
    faults = np.flatnonzero((stray | np.isinf(values)) & (True if used is None else used))
    if len(faults):
        cell = str(column.iloc[faults[0]])
        raise InputError(
            f"The column {name!r} has {cell!r} in {describe_row(frame, int(faults[0]))}, which is"
            f" {'not a number' if stray[faults[0]] else 'infinite'}."
            f" If it marks a missing value, say so with missing={cell!r} (--missing)."
        )
    return values


def levels(frame: pd.DataFrame, name: Any, selection: Selection) -> tuple[Ints, list[str]]:
    """Each row's index into the labels, or -1 where it has none. The order is the categories', else the rows'."""
    column = frame[name]
    codes, values = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    spelled = [repr(float(v)).removesuffix(".0") if isinstance(v, float) else " ".join(str(v).split()) for v in values]
    first: dict[str, str] = {}
    absent = marks(selection.missing) | {""}
    for index, label in enumerate(spelled):
        known = first.setdefault(fold(label), label) if label not in absent else ""
        if selection.case == "merge" or not known or squeeze(known) == squeeze(label):
            spelled[index] = known
        elif selection.case != "keep":
            raise InputError(
                f"The column {name!r} has the labels {known!r} and {label!r}, which differ only in case."
                " Say whether they are one with case='merge' or case='keep' (--case)."
            )
    places = {label: index for index, label in enumerate(dict.fromkeys(filter(None, spelled)))}
    return np.array([places.get(label, -1) for label in [*spelled, ""]])[codes], list(places)


def resolve(data: object, selection: Selection) -> tuple[pd.DataFrame, Selection]:
    """A frame, and a selection that names its columns exactly."""
    frame = as_frame(data)
    roles = {role: value for role in ("x", "y", "by", "pair") if (value := getattr(selection, role)) is not None}
    for role, value in roles.items():
        if isinstance(value, tuple) or not _is_column(value):
            roles[role] = find_column(frame, " ".join(map(str, value)) if isinstance(value, tuple) else value)
            continue
        if len(frame.columns) and len(value) != len(frame):
            raise InputError(f"{role} has {len(value)} values, but the other data have {len(frame)}.")
        name = getattr(value, "name", None)
        roles[role] = name if isinstance(name, str) and name not in frame else role
        frame = frame.assign(**{roles[role]: _series(value).array})
    columns = [selection.columns] if isinstance(selection.columns, str) else selection.columns
    if isinstance(data, Mapping) and len({len(data[name]) for name in roles.values() if name in data}) > 1:
        raise InputError(f"The columns {quoted(roles.values())} differ in length.")
    if not roles and columns is None:
        if "y" in frame:
            roles = {role: role for role in ("x", "y") if role in frame}
        elif isinstance(data, Mapping | list | tuple | np.ndarray) or len(frame.columns) == 1:
            columns = list(frame.columns)
    if (columns is None) == ("y" not in roles) or (columns is not None and roles):
        raise InputError(
            "Name the data with y= (and x= for a curve or by= for groups), or else with columns= for a column a group."
            f" The columns are {quoted(frame.columns, 12)}."
        )
    if "x" in roles and len(roles) > 2:
        raise InputError("Give x for a curve or by for groups, not both. compare_many (--each) fits a curve a group.")
    if selection.groups is not None and "by" not in roles:
        raise InputError("groups= chooses among the labels of the column that by= names.")
    if selection.case not in (None, "merge", "keep"):
        raise InputError(f"case must be 'merge' or 'keep', not {selection.case!r}.")
    columns = None if columns is None else [find_column(frame, name) for name in columns]
    named = list(roles.values()) if columns is None else columns
    if len(set(named)) < len(named) or not named:
        raise InputError(f"Name each column once, not {quoted(named)}." if named else "No columns were named.")
    limits.enforce("rows", len(frame))
    return frame, replace(selection, **roles, columns=columns)


def chosen_levels(frame: pd.DataFrame, selection: Selection) -> tuple[Ints, list[str]]:
    """As `levels` for the column `by`, with -2 for the rows of a group that was not asked for."""
    codes, labels = levels(frame, selection.by, selection)
    if selection.groups is None:
        return codes, labels
    wanted = [lookup(group, labels, "group") for group in selection.groups]
    if len(set(wanted)) < len(wanted):
        raise InputError(f"Name each group once, not {quoted(wanted)}.")
    return np.array([*(wanted.index(label) if label in wanted else -2 for label in labels), -1])[codes], wanted


def _differences(
    frame: pd.DataFrame, selection: Selection, y: Floats, codes: Ints, labels: list[str], rows: Ints
) -> tuple[Floats, Ints]:
    if len(labels) != 2:
        raise InputError(f"Paired models need two columns or groups, not {len(labels)}: {quoted(labels)}.")
    if selection.columns is None and selection.pair is None:
        raise InputError("Paired models need pair= (--pair), the column that says which two rows belong together.")
    pairs = rows if selection.pair is None else levels(frame, selection.pair, selection)[0][rows]
    if (pairs < 0).any():
        raise InputError(f"The column {selection.pair!r} is empty in {describe_row(frame, rows[pairs.argmin()])}.")
    keep = codes >= 0
    pairs, codes, y, rows = pd.factorize(pairs[keep])[0], codes[keep], y[keep], rows[keep]
    if (again := pd.Series(2 * pairs + codes).duplicated().to_numpy()).any():
        where = describe_row(frame, rows[again.argmax()])
        raise InputError(f"A pair has a second value for {labels[codes[again.argmax()]]!r} in {where}.")
    table, last = np.full((pairs.max(initial=-1) + 1, 2), np.nan), np.zeros(pairs.max(initial=-1) + 1, dtype=np.int64)
    table[pairs, codes], last[pairs] = y, rows
    some = ~np.isnan(table).all(axis=1)
    return (table[:, 1] - table[:, 0])[some], last[some]


def select(data: object, selection: Selection) -> Observations:
    frame, selection = resolve(data, selection)
    rows, x, y_name, labels = np.arange(len(frame)), None, str(selection.y), []
    if selection.columns is not None:
        labels = [str(name) for name in selection.columns]
        limits.enforce("groups", len(labels))
        y = np.concatenate([numeric(frame, name, selection.missing) for name in selection.columns])
        codes, rows = np.repeat(np.arange(len(labels)), len(frame)), np.tile(rows, len(labels))
        y_name = "value" if len(labels) > 1 else labels[0]
    else:
        codes, labels = chosen_levels(frame, selection) if selection.by is not None else (0 * rows, [])
        y, wanted = numeric(frame, selection.y, selection.missing, codes > -2), codes > -2
        y, codes, rows = y[wanted], codes[wanted], rows[wanted]
        x = None if selection.x is None else numeric(frame, selection.x, selection.missing)
    if paired := selection.paired or selection.pair is not None:
        y, rows = _differences(frame, selection, y, codes, labels, rows)
        codes, y_name = 0 * rows, f"{labels[1]} − {labels[0]}" + (f" ({y_name})" if selection.y is not None else "")
    keep = ~np.isnan(y) & (codes >= 0) & (True if x is None else ~np.isnan(x))
    if not keep.any():
        raise InputError(f"There are no complete rows of {y_name}.")
    grouped = not paired and (selection.by is not None or len(labels) > 1)
    observations = Observations(
        y=y[keep],
        y_name=str(selection.label or y_name),
        x=None if x is None else x[keep],
        x_name=str(selection.x or "x"),
        group=codes[keep] if grouped else None,
        group_name=str(selection.by or "group"),
        labels=tuple(labels) if grouped or paired else (),
        paired=paired,
        null_value=float(selection.null_value or 0),
        has_null_value=selection.null_value is not None or paired or grouped or x is not None,
        left_out=int((~keep).sum()),
        simulated="simulated" in file_name(frame).lower(),
        where=frame.iloc[:, :0].iloc[rows[keep]],
    )
    _check(observations)
    return observations


def _check(observations: Observations) -> None:
    y, x, labels = observations.y, observations.x, observations.labels
    if observations.group is not None:
        limits.enforce("groups", len(labels))
        sizes = np.bincount(observations.group, minlength=len(labels))
        if len(labels) < 2:
            raise InputError(f"There is only one group, {labels[0]!r}. A comparison of groups needs at least two.")
        if sizes.min() < 2:
            count = ("no observations", "only one observation")[sizes.min()]
            raise InputError(
                f"The group {labels[sizes.argmin()]!r} has {count}. Each needs at least two;"
                " groups= (--groups) chooses which to use."
            )
    if len(y) < (2 if x is None else 3):
        raise InputError(f"{len(y)} observations of {observations.y_name} are too few to fit.")
    for name, values in ((observations.y_name, y), (observations.x_name, x)):
        if values is not None and np.ptp(values) <= 1e-14 * abs(values).max():
            raise InputError(f"{name} is constant: every value is {values[0]:g}.")
        if values is not None and not 1e-60 < abs(values).max() < 1e60:
            raise InputError(f"{name} reaches {abs(values).max():g}. Choose units that keep it between 1e-60 and 1e60.")
