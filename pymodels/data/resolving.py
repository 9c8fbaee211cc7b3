"""Which columns of a table play which part, and which of its rows are kept."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base import limits
from pymodels.base.arrays import Ints
from pymodels.base.errors import InputError
from pymodels.base.names import fold, quoted, squeeze
from pymodels.data import categories, counting, known_errors, log_doses
from pymodels.data.tables import repeats, times, where
from pymodels.data.tables.frames import as_frame, as_series, is_column
from pymodels.data.tables.numbers import missing_marks
from pymodels.data.tables.omissions import Omission
from pymodels.data.tables.origin import POSITION, TYPED, Places, origin_of
from pymodels.data.tables.read import find_column
from pymodels.data.tables.values import as_typed, find_label, measurements, spell

_ROLES = ("x", "y", "by", "pair")
NO_LABEL, NOT_CHOSEN = -1, -2  # codes of rows that are in no group


@dataclass(frozen=True)
class Selection:
    """Which columns play which part. `x`, `y`, `by` and `pair` are column names, or the values themselves.

    `by` and `unit` may also be lists of names. As a unit, "arm:mouse" is the combination of two columns.
    """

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
    where: Any = None  # which rows to keep: a dict of columns and their values, or texts such as "state=treated"
    fill_down: bool | None = None  # whether an empty x or label repeats the one above it
    replicates: bool | None = None  # whether the columns that stand under one name are all measurements of it
    day_first: bool | None = None  # in dates such as 01/02/2024
    unit: Any = None  # what was replicated, such as the animal: a column, or several; False if rows are independent
    factors: Any = ()  # the numeric columns that are to be taken as factors
    y_error: Any = None  # the known sd of each y of a curve: a column, the values themselves, or one number
    log_x: Any = None  # x holds the logarithms of doses: True or 10, 2, or "e"
    trials: Any = None  # if y counts successes, out of how many: a column, the values themselves, or one number
    exposure: Any = None  # the area or time over which each y was counted, given likewise
    event: Any = None  # the label of y whose probability is modelled


@dataclass(frozen=True)
class Resolved(Selection):
    """A selection that names the columns of one frame exactly. It serves for any part of that frame's rows."""

    side_by_side: Mapping[Any, Sequence[Any]] = field(default_factory=dict)  # the columns of each name with replicates
    x_unit: str = ""
    y_labels: tuple[str, ...] = ()  # the words of y, for which the frame now has codes
    omissions: Sequence[Omission] = ()  # the rows that are no longer in the frame
    size: int = 0  # of the whole frame
    also_by: Sequence[Any] = ()  # the factors after `by`, if there are several
    units: Sequence[tuple[Any, ...]] = ()  # the columns whose combination is each unit
    others: pd.DataFrame | None = field(default=None, compare=False)  # unused columns of all rows, if `unit` is None


def names_in_use(options: Mapping[str, Any]) -> list[Any] | None:
    """The columns that these options of a comparison or a screen name. None if they leave the choice to the data."""
    if options.get("y") is None and options.get("columns") is None:
        return None
    names = [_name(value) for role in (*_ROLES, "each") if _is_name(value := options.get(role))]
    names += [name for role in ("by", "unit") if _may_be_names(options.get(role)) for name in options[role]]
    names += [unit] if isinstance(unit := options.get("unit"), str) else []
    beside_y = [counting.column_of(options.get(option)) for option in ("y_error", "trials", "exposure")]
    names += [name for name in beside_y if _is_name(name) and known_errors.as_number(name) is None]
    return [*names, *(_listed(options.get("columns")) or ()), *(c.column for c in where.parse(options.get("where")))]


def _is_name(value: Any) -> bool:
    return value is not None and (isinstance(value, tuple) or not is_column(value))


def _may_be_names(value: Any) -> bool:
    """Values that sort rows into groups repeat, and names do not."""
    is_text = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    return is_text and 0 < len(set(value)) == len(value)


def _has_column(frame: pd.DataFrame, name: Any) -> bool:
    try:
        find_column(frame, name)
    except InputError:
        return False
    return True


def _names(frame: pd.DataFrame, value: Any) -> list[Any] | None:
    """The names that an option gives, or None if it gives the values themselves."""
    if isinstance(value, tuple) and _has_column(frame, _name(value)):
        return [_name(value)]
    if not is_column(value):
        return [value]
    if not isinstance(value, list | tuple) or not len(frame.columns):
        return None
    if len(value) != len(frame) and _may_be_names(value):
        return list(value)
    is_short = 0 < len(value) <= len(frame.columns) and (len(value) != len(frame) or _may_be_names(value))
    return list(value) if is_short and all(_has_column(frame, name) for name in value) else None


def _name_units(frame: pd.DataFrame, unit: Any) -> tuple[pd.DataFrame, list[tuple[Any, ...]]]:
    """The frame with any values that were given directly, and the columns of each unit."""
    if unit is None or unit is False or unit is np.False_ or (isinstance(unit, list | tuple) and not unit):
        return frame, []
    if unit is True:
        raise InputError("unit= takes the column that says what was replicated, such as the animal, or False.")
    names = _names(frame, unit)
    if names is None:
        if len(unit) != len(frame):
            raise InputError(f"unit has {len(unit)} values, but the other data have {len(frame)}.")
        name = getattr(unit, "name", None)
        values = as_series(as_typed(unit) if isinstance(unit, pd.Series) else unit)
        if isinstance(name, str) and name in frame and as_series(as_typed(frame[name])).equals(values):
            return frame, [(name,)]
        name = name if isinstance(name, str) and name not in frame else "unit"
        return frame.assign(**{name: values.array}), [(name,)]
    parts = [[name] if _has_column(frame, name) else str(name).split(":") for name in names]
    return frame, list(dict.fromkeys(tuple(find_column(frame, name) for name in part) for part in parts))


def _name(value: Any) -> Any:
    return " ".join(map(str, value)) if isinstance(value, tuple) else value


def _listed(columns: Any) -> list[Any] | None:
    return None if columns is None else [columns] if isinstance(columns, str) else list(columns)


def levels(frame: pd.DataFrame, name: Any, selection: Selection) -> tuple[Ints, list[str]]:
    """Each row's index into the labels, or -1 where it has none. The order is the categories', else the rows'."""
    column = as_typed(frame[name])
    codes, values = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    spelled = [spell(value) for value in values]
    first: dict[str, str] = {}
    absent = missing_marks(selection.missing) | {""}
    for index, label in enumerate(spelled):
        known = first.setdefault(fold(label), label) if label.casefold() not in absent else ""
        if selection.case == "merge" or not known or squeeze(known) == squeeze(label):
            spelled[index] = known
        elif selection.case != "keep":
            raise InputError(
                f"The column {name!r} has the labels {known!r} and {label!r}, which differ only in case."
                " Say whether they are one with case='merge' or case='keep' (--case)."
            )
    places = {label: index for index, label in enumerate(dict.fromkeys(filter(None, spelled)))}
    return np.array([places.get(label, -1) for label in [*spelled, ""]])[codes], list(places)


def chosen_levels(frame: pd.DataFrame, selection: Selection) -> tuple[Ints, list[str]]:
    """As `levels` for the column `by`, with a code below -1 for the rows of a group that was not asked for."""
    codes, labels = levels(frame, selection.by, selection)
    if selection.groups is None:
        return codes, labels
    wanted = [find_label(group, labels, "group") for group in selection.groups]
    if len(set(wanted)) < len(wanted):
        raise InputError(f"Name each group once, not {quoted(wanted)}.")
    return np.array([*(wanted.index(label) if label in wanted else NOT_CHOSEN for label in labels), NO_LABEL])[
        codes
    ], wanted


def resolve(
    data: object,
    selection: Selection,
    beside: Sequence[Any] | None = None,
    predictors: Sequence[Any] = (),
    labelled: Sequence[Any] = (),
) -> tuple[pd.DataFrame, Resolved]:
    """A frame of the rows that `where` keeps, and a selection that names its columns exactly.

    `beside` names the columns that will split the frame, as in a screen. With it, unused columns are dropped.
    A design names its further columns in `predictors`, and in `labelled` those that hold labels even if numeric.
    """
    if isinstance(selection, Resolved) and isinstance(data, pd.DataFrame) and POSITION in data:
        return data, selection
    only = None if beside is None else names_in_use(vars(selection))
    wanted = None if only is None else [*only, *(beside or ()), *predictors, *labelled]
    frame = as_frame(data, wanted, selection.missing, with_labels=selection.unit is None)
    limits.enforce("rows", len(frame))
    conditions = [(find_column(frame, condition.column), condition) for condition in where.parse(selection.where)]
    splitting = [find_column(frame, name) for name in beside or ()]
    several = None if selection.by is None else _names(frame, selection.by)
    also_by = [find_column(frame, name) for name in several[1:]] if several else []
    selection = replace(selection, by=several[0]) if several else selection
    taken = [*splitting, *(name for name, _ in conditions)]
    taken += [selection.unit] if isinstance(selection.unit, str) else []
    frame, roles, columns = _name_roles(data, frame, selection, taken)
    frame, units = _name_units(frame, selection.unit)
    labelled = [*labelled, *also_by, *(name for unit in units for name in unit)]
    _check_parts(selection, roles, columns, also_by, units)
    frame, errors = _name_errors(frame, selection, roles, units)
    frame, trials = counting.with_column(frame, selection.trials, "trials")
    frame, exposure = counting.with_column(frame, selection.exposure, "exposure")
    sizes = [counting.column_of(given) for given in (trials, exposure) if given is not None]
    if twice := [name for name in sizes if name in (columns or [roles["y"]])]:
        raise InputError(f"{twice[0]!r} holds the counts, so it cannot also be their total or their exposure.")

    runs = {name: repeats.run_of(frame, name) for name in columns or [roles["y"]]}
    keys = [*(name for role, name in roles.items() if role != "y"), *splitting, *(name for name, _ in conditions)]
    labelled = [find_column(frame, name) for name in labelled]
    keys += [*(find_column(frame, name) for name in predictors), *labelled]
    spoken_for = [*keys, *errors, *sizes]
    runs = {name: [one for one in run if one == run[0] or one not in spoken_for] for name, run in runs.items()}
    measured = [column for run in runs.values() for column in run]
    others = frame.loc[:, ~frame.columns.isin([*spoken_for, *measured])] if selection.unit is None else None
    frame = frame.copy(deep=False) if beside is None else frame[list(dict.fromkeys([*spoken_for, *measured]))]
    frame[POSITION] = np.arange(len(frame))
    for name in {roles.get("by"), roles.get("pair"), *splitting, *labelled} - {None, roles.get("x"), *measured}:
        frame[name] = as_typed(frame[name])
    has_values = frame[measured].notna().any(axis=1).to_numpy()
    for name in dict.fromkeys([*keys, *sizes]):
        if name not in measured and repeats.is_written_once(frame, name, has_values, selection.fill_down):
            frame[name] = frame[name].ffill().where(has_values, frame[name])

    frame, omissions = _keep_rows(frame, conditions, splitting, selection)
    x_unit = ""
    if (x := roles.get("x")) is not None and log_doses.base_of(selection.log_x):
        frame[x], x_unit = log_doses.read(frame, x, selection.log_x, selection.missing)
    elif x is not None:
        dated = times.elapsed(frame, x, selection.missing, selection.day_first)
        frame[x], x_unit = dated or measurements(frame, x, selection.missing)
    if beside is not None:
        frame.attrs.pop(TYPED, None)
    side_by_side = {name: repeats.replicates(frame, name, run, selection.replicates) for name, run in runs.items()}
    outcomes = [column for run in side_by_side.values() for column in run]
    y_labels = categories.encode(frame, outcomes, selection.event, selection.missing, selection.case)
    given = {item.name: getattr(selection, item.name) for item in fields(Selection)}
    given |= roles | {"columns": columns, "where": None, "y_error": next(iter(errors), None)}
    given |= {"also_by": also_by, "units": units, "others": others}
    given |= {"trials": trials, "exposure": exposure, "y_labels": y_labels}
    return frame, Resolved(**given, side_by_side=side_by_side, x_unit=x_unit, omissions=omissions, size=len(frame))


def _name_errors(
    frame: pd.DataFrame, selection: Selection, roles: dict[str, Any], units: list[tuple[Any, ...]]
) -> tuple[pd.DataFrame, list[Any]]:
    """The frame with any known errors that were given directly, and their column if there is one."""
    if selection.y_error is None:
        return frame, []
    if "x" not in roles:
        raise InputError(
            "y_error= (--y-error) is for curves, so it needs x= (--x). To compare groups, give the measurements"
            " themselves and not their means and errors."
        )
    if units:
        raise InputError(
            "y_error= (--y-error) cannot go with unit= (--unit): the errors of single rows do not say how far units"
            " differ. Leave out one of them."
        )
    frame, name = known_errors.with_column(frame, selection.y_error)
    if name in roles.values():
        raise InputError(f"Name each column once, not {quoted([*roles.values(), name])}.")
    return frame, [name]


def _check_parts(
    selection: Selection,
    roles: dict[str, Any],
    columns: list[Any] | None,
    also_by: list[Any],
    units: list[tuple[Any, ...]],
) -> None:
    if log_doses.base_of(selection.log_x) and "x" not in roles:
        raise InputError("log_x= (--log-x) says that x holds the logarithms of doses, so it needs x= (--x).")
    if measured := [name for unit in units for name in unit if name in (columns or [roles["y"]])]:
        raise InputError(f"{measured[0]!r} holds the measurements, so it cannot also be the unit.")
    if not also_by:
        return
    if len({*roles.values(), *also_by}) < len(roles) + len(also_by):
        raise InputError(f"Name each column once, not {quoted([*roles.values(), *also_by])}.")
    if "x" in roles:
        raise InputError("Give x for a curve or by for groups, not both. A formula can have factors and a slope.")
    if "pair" in roles or selection.paired:
        raise InputError("Pairs need one column in by=. With several, name what was measured repeatedly in unit=.")
    if selection.groups is not None:
        raise InputError("groups= needs one column in by=. With several, keep some levels with where= (--where).")


def _name_roles(
    data: object, frame: pd.DataFrame, selection: Selection, taken: list[Any]
) -> tuple[pd.DataFrame, dict[str, Any], list[Any] | None]:
    """The frame with any values that were given directly, the column of each role, and those of `columns`."""
    roles = {role: value for role in _ROLES if (value := getattr(selection, role)) is not None}
    for role, value in roles.items():
        if _is_name(value):
            roles[role] = (
                repeats.find_measured(frame, _name(value)) if role == "y" else find_column(frame, _name(value))
            )
            continue
        if len(frame.columns) and len(value) != len(frame):
            raise InputError(f"{role} has {len(value)} values, but the other data have {len(frame)}.")
        name = getattr(value, "name", None)
        roles[role] = name if isinstance(name, str) and name not in frame else role
        value = as_typed(value) if role in ("by", "pair") and isinstance(value, pd.Series) else value
        frame = frame.assign(**{roles[role]: as_series(value).array})
    columns = _listed(selection.columns)
    if isinstance(data, Mapping) and len({len(data[name]) for name in roles.values() if name in data}) > 1:
        raise InputError(f"The columns {quoted(roles.values())} differ in length.")
    if not roles and columns is None:
        if "y" in frame:
            roles = {role: role for role in ("x", "y") if role in frame}
        elif isinstance(data, Mapping | list | tuple | np.ndarray) or len(frame.columns) == 1:
            columns = [name for name in frame.columns if name not in taken]
    if (columns is None) == ("y" not in roles) or (columns is not None and roles):
        raise InputError(
            "Name the data with y= (and x= for a curve or by= for groups), or else with columns= for a column a group."
            f" The columns are {quoted(frame.columns, 12)}."
        )
    if "x" in roles and "pair" in roles:
        raise InputError("Give x for a curve or pair for paired groups, not both.")
    if selection.groups is not None and "by" not in roles:
        raise InputError("groups= chooses among the labels of the column that by= names.")
    if selection.case not in (None, "merge", "keep"):
        raise InputError(f"case must be 'merge' or 'keep', not {selection.case!r}.")
    columns = None if columns is None else [repeats.find_measured(frame, name) for name in columns]
    named = list(roles.values()) if columns is None else columns
    if len(set(named)) < len(named) or not named:
        raise InputError(f"Name each column once, not {quoted(named)}." if named else "No columns were named.")
    return frame, roles, columns


def _keep_rows(
    frame: pd.DataFrame, conditions: list[tuple[Any, where.Condition]], splitting: list[Any], selection: Selection
) -> tuple[pd.DataFrame, list[Omission]]:
    """The rows that meet the conditions, and all that are left out by now, those of the file included."""
    places, kept = Places.of(frame), np.ones(len(frame), bool)
    removed = {}
    for name, condition in conditions:
        meets = where.meets(frame, name, condition, kept, selection.missing, selection.case)
        removed[f"not {condition}"], kept = np.flatnonzero(kept & ~meets), kept & meets
        if not kept.any():
            raise InputError(
                f"No row has {' and '.join(str(condition) for _, condition in conditions)}."
                " To keep several values of a column, give them in one condition, as in 'state=a,b'."
            )
    # A row that is gone is counted with a row of its level that remains.
    stand_in = np.where(kept, np.arange(len(frame)), -1)
    if splitting and conditions:
        stand_in = pd.Series(stand_in).groupby(levels(frame, splitting[0], selection)[0]).transform("max").to_numpy()
    in_file = defaultdict(list)
    for line, above, reason in origin_of(frame).left_out if places.file else ():
        in_file[reason].append((line, above))
    omissions = []
    for reason, rows in in_file.items():
        lines, above = np.transpose(rows)
        owners = pd.Series(stand_in, frame.index).groupby(level=0).max().reindex(above, fill_value=-1)
        omissions.append(Omission(reason, lines, owners.to_numpy()))
    omissions += [Omission(reason, places.numbers[rows], stand_in[rows]) for reason, rows in removed.items()]
    return frame[kept] if conditions else frame, omissions
