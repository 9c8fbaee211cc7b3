"""From a user's table, dict or arrays to observations, with every check that needs no model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base import limits
from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.base.names import fold, quoted, squeeze
from pymodels.data.observations import Contrast, Covariate, Factor, Observations
from pymodels.data.tables import repeats, times, where
from pymodels.data.tables.frames import as_frame, as_series, is_column
from pymodels.data.tables.numbers import missing_marks
from pymodels.data.tables.omissions import Omission, among, describe
from pymodels.data.tables.origin import POSITION, TYPED, Places, origin_of
from pymodels.data.tables.read import describe_row, file_name, find_column
from pymodels.data.tables.values import as_typed, find_label, measurements, spell

_ROLES = ("x", "y", "by", "pair")
_NO_LABEL, _NOT_CHOSEN = -1, -2  # codes of rows that are in no group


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
    where: Any = None  # which rows to keep: a dict of columns and their values, or texts such as "state=treated"
    fill_down: bool | None = None  # whether an empty x or label repeats the one above it
    replicates: bool | None = None  # whether the columns that stand under one name are all measurements of it
    day_first: bool | None = None  # in dates such as 01/02/2024
    unit: Any = None  # what was replicated, such as the animal: a column, or several; False if rows are independent
    factors: Any = ()  # the numeric columns that are to be taken as factors


@dataclass(frozen=True)
class Resolved(Selection):
    """A selection that names the columns of one frame exactly. It serves for any part of that frame's rows."""

    side_by_side: Mapping[Any, Sequence[Any]] = field(default_factory=dict)  # the columns of each name with replicates
    x_unit: str = ""
    omissions: Sequence[Omission] = ()  # the rows that are no longer in the frame
    size: int = 0  # of the whole frame


def names_in_use(options: Mapping[str, Any]) -> list[Any] | None:
    """The columns that these options of a comparison or a screen name. None if they leave the choice to the data."""
    if options.get("y") is None and options.get("columns") is None:
        return None
    names = [_name(value) for role in (*_ROLES, "each") if _is_name(value := options.get(role))]
    return [*names, *(_listed(options.get("columns")) or ()), *(c.column for c in where.parse(options.get("where")))]


def _is_name(value: Any) -> bool:
    return value is not None and (isinstance(value, tuple) or not is_column(value))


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
    return np.array([*(wanted.index(label) if label in wanted else _NOT_CHOSEN for label in labels), _NO_LABEL])[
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
    frame = as_frame(
        data, None if only is None else [*only, *(beside or ()), *predictors, *labelled], selection.missing
    )
    limits.enforce("rows", len(frame))
    conditions = [(find_column(frame, condition.column), condition) for condition in where.parse(selection.where)]
    splitting = [find_column(frame, name) for name in beside or ()]
    frame, roles, columns = _name_roles(data, frame, selection, [*splitting, *(name for name, _ in conditions)])

    runs = {name: repeats.run_of(frame, name) for name in columns or [roles["y"]]}
    keys = [*(name for role, name in roles.items() if role != "y"), *splitting, *(name for name, _ in conditions)]
    labelled = [find_column(frame, name) for name in labelled]
    keys += [*(find_column(frame, name) for name in predictors), *labelled]
    runs = {name: [column for column in run if column == run[0] or column not in keys] for name, run in runs.items()}
    measured = [column for run in runs.values() for column in run]
    frame = frame.copy(deep=False) if beside is None else frame[list(dict.fromkeys([*keys, *measured]))]
    frame[POSITION] = np.arange(len(frame))
    for name in {roles.get("by"), roles.get("pair"), *splitting, *labelled} - {None, roles.get("x"), *measured}:
        frame[name] = as_typed(frame[name])
    has_values = frame[measured].notna().any(axis=1).to_numpy()
    for name in dict.fromkeys(keys):
        if name not in measured and repeats.is_written_once(frame, name, has_values, selection.fill_down):
            frame[name] = frame[name].ffill().where(has_values, frame[name])

    frame, omissions = _keep_rows(frame, conditions, splitting, selection)
    x_unit = ""
    if (x := roles.get("x")) is not None:
        dated = times.elapsed(frame, x, selection.missing, selection.day_first)
        frame[x], x_unit = dated or measurements(frame, x, selection.missing)
    if beside is not None:
        frame.attrs.pop(TYPED, None)
    side_by_side = {name: repeats.replicates(frame, name, run, selection.replicates) for name, run in runs.items()}
    given = {item.name: getattr(selection, item.name) for item in fields(Selection)}
    given |= roles | {"columns": columns, "where": None}
    return frame, Resolved(**given, side_by_side=side_by_side, x_unit=x_unit, omissions=omissions, size=len(frame))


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


def measure(frame: pd.DataFrame, selection: Resolved, used: np.ndarray) -> tuple[Floats, Ints, Ints, str]:
    """The measured values; for each, the place of its name among those selected and its row; and their unit.

    The empty cells that pad a column to the length of its neighbours do not count, unless the row has an x or a label.
    """
    values, places, rows = [], [], []
    units: dict[str, tuple[Any, str]] = {}
    is_paired = selection.paired or selection.pair is not None
    has_key = np.full(len(frame), selection.columns is None and len(frame) < selection.size)  # the level of a screen
    for key in {selection.x, selection.by} - {None}:
        has_key |= pd.notna(frame[key].array)
    for place, name in enumerate([selection.y] if selection.columns is None else selection.columns):
        run = selection.side_by_side[name]
        if is_paired and len(run) > 1:
            raise InputError(f"{name!r} has {len(run)} columns of replicates, but a pair needs one value on each side.")
        for column in run:
            y, unit = measurements(frame, column, selection.missing, used)
            counted = ~np.isnan(y) | (has_key & (column == run[0]))
            length = len(y) - int(np.argmax(counted[::-1])) if counted.any() else 0
            inside = np.flatnonzero(used[:length])
            values.append(y[inside])
            places.append(np.full(len(inside), place))
            rows.append(inside)
            units |= {squeeze(unit).replace("μ", "u"): (column, unit)} if unit else {}
    if len(units) > 1:
        (first, one), (second, other) = list(units.values())[:2]
        raise InputError(f"The column {first!r} is in {one}, but {second!r} is in {other}. Write both in one unit.")
    order = np.lexsort((np.concatenate(rows), np.concatenate(places)))
    y, place_of, row_of = (np.concatenate(parts)[order] for parts in (values, places, rows))
    return y, place_of, row_of, "".join(unit for _, unit in units.values())


def with_unit(name: object, unit: str) -> str:
    return f"{name} ({unit})" if unit and f"({unit})" not in str(name) else str(name)


def provenance(frame: pd.DataFrame, selection: Resolved, rows: Ints, keep: np.ndarray) -> dict[str, Any]:
    """The fields of Observations that say where the kept values come from, and what was left out."""
    origins = Places.of(frame)
    is_whole = len(frame) == selection.size
    omissions = selection.omissions if is_whole else among(selection.omissions, frame[POSITION].to_numpy())
    omissions = [*omissions, Omission("empty cells", origins.numbers[rows[~keep]], rows[~keep])]
    return {
        "left_out": sum(len(omission.numbers) for omission in omissions),
        "left_out_rows": describe(omissions, "line" if origins.file else "row"),
        "simulated": "simulated" in file_name(frame).lower(),
        "where": origins.take(rows[keep]),
    }


def select(data: object, selection: Selection) -> Observations:
    frame, selection = resolve(data, selection, beside=())
    codes, labels = (np.zeros(len(frame), np.int64), []) if selection.by is None else chosen_levels(frame, selection)
    limits.enforce("groups", len(selection.columns or ()))
    y, places, rows, unit = measure(frame, selection, codes != _NOT_CHOSEN)
    if selection.columns is None:
        codes, y_name = codes[rows], with_unit(selection.y, unit)
    else:
        codes, labels = places, [str(name) for name in selection.columns]
        y_name = with_unit("value" if len(labels) > 1 else labels[0], unit)
    if paired := selection.paired or selection.pair is not None:
        unlabelled = rows[(codes == _NO_LABEL) & ~np.isnan(y)]
        y, rows = _differences(frame, selection, y, codes, labels, rows)
        y, rows = np.append(y, np.full(len(unlabelled), np.nan)), np.append(rows, unlabelled)
        difference = f"{labels[1]} − {labels[0]}"
        codes, y_name = 0 * rows, with_unit(difference, unit if selection.y is None else y_name)
    x = None if selection.x is None else frame[selection.x].to_numpy()[rows]
    keep = ~np.isnan(y) & (codes != _NO_LABEL) & (True if x is None else ~np.isnan(x))
    if not keep.any():
        raise InputError(f"There are no complete rows of {y_name}.")
    grouped = not paired and (selection.by is not None or len(labels) > 1)
    group_name = str(selection.by or "group")
    observations = Observations(
        y=y[keep],
        y_name=str(selection.label or y_name),
        factors=(Factor(group_name, tuple(labels), codes[keep]),) if grouped else (),
        covariates=() if x is None else (Covariate(with_unit(selection.x, selection.x_unit), x[keep]),),
        contrast=Contrast(group_name, tuple(labels)) if paired else None,
        paired=paired,
        null_value=float(selection.null_value or 0),
        has_null_value=selection.null_value is not None or paired or grouped or x is not None,
        **provenance(frame, selection, rows, keep),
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
    check_values(observations.y_name, y)
    if x is not None:
        check_values(observations.x_name, x)


def check_values(name: str, values: Floats) -> None:
    if np.ptp(values) <= 1e-14 * abs(values).max():
        raise InputError(f"{name} is constant: every value is {values[0]:g}.")
    if not 1e-60 < abs(values).max() < 1e60:
        raise InputError(f"{name} reaches {abs(values).max():g}. Choose units that keep it between 1e-60 and 1e60.")
