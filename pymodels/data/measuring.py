"""From the columns of a resolved table to values and factors, with the checks that need no model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base import limits
from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.base.names import squeeze
from pymodels.data.observations import Factor, Observations
from pymodels.data.resolving import Resolved, Selection, levels
from pymodels.data.tables import numbers
from pymodels.data.tables.omissions import Omission, among, describe
from pymodels.data.tables.origin import POSITION, Places
from pymodels.data.tables.read import file_name
from pymodels.data.tables.values import measurements

_MOST_LEVELS = 0.8  # for each row; a factor with more identifies the rows and does not group them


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


def factor_of(frame: pd.DataFrame, names: Sequence[Any], selection: Selection) -> Factor:
    """The labels of one column, or the combinations of several. A row that lacks one has the code -1."""
    parts = [_in_order(frame, name, selection) for name in names]
    combined = parts[0]
    for part in parts[1:]:
        combined = combined.crossed_with(part)
    return combined


def _in_order(frame: pd.DataFrame, name: Any, selection: Selection) -> Factor:
    """Labels that are all numbers stand in the order of their values, unless they are ordered as categories."""
    codes, labels = levels(frame, name, selection)
    split = [numbers.split_unit(label) for label in labels]
    is_absent = np.array([label.casefold() in numbers.MISSING for label in labels], bool)
    read = [numbers.readings(number) for number, _ in split]
    is_numeric = any(read) and all(found or absent for found, absent in zip(read, is_absent, strict=True))
    if not is_numeric or isinstance(frame[name].dtype, pd.CategoricalDtype) or len({u for _, u in split if u}) > 1:
        return Factor(str(name), tuple(labels), codes)
    order = sorted(np.flatnonzero(~is_absent), key=lambda place: next(iter(read[place].values())))
    places = np.full(len(labels) + 1, -1)
    places[order] = np.arange(len(order))
    return Factor(str(name), tuple(labels[place] for place in order), places[codes])


def check_values(name: str, values: Floats) -> None:
    if np.ptp(values) <= 1e-14 * abs(values).max():
        raise InputError(f"{name} is constant: every value is {values[0]:g}.")
    if not 1e-60 < abs(values).max() < 1e60:
        raise InputError(f"{name} reaches {abs(values).max():g}. Choose units that keep it between 1e-60 and 1e60.")


def check_design(observations: Observations) -> None:
    count = len(observations.y)
    if count < (3 if observations.factors or observations.covariates else 2):
        raise InputError(f"{count} complete rows of {observations.y_name} are too few to fit.")
    check_values(observations.y_name, observations.y)
    for covariate in observations.covariates:
        check_values(covariate.name, covariate.values)
    for kind, factors in (("factor", observations.factors), ("unit", observations.units)):
        for factor in factors:
            if len(factor.labels) < 2:
                raise InputError(
                    f"The {kind} {factor.name!r} has only one level, {factor.labels[0]!r}. It needs at least two."
                )
    for factor in observations.factors:
        if len(factor.labels) > _MOST_LEVELS * count:
            raise InputError(
                f"The factor {factor.name!r} has {len(factor.labels):,} levels in {count:,} rows, so it names the rows"
                " and does not group them. Leave it out."
            )
        limits.enforce("groups", len(factor.labels))
        for label, index in lone_levels(factor):
            if (bare := label.strip(".,;:")) != label and bare in factor.labels:
                raise InputError(
                    f"The factor {factor.name!r} has {label!r} only in {observations.row(index)}, and {bare!r}"
                    " elsewhere. Correct the cell, or give the level a name of its own."
                )


def lone_levels(factor: Factor) -> list[tuple[str, int]]:
    """The labels that only one observation has, each with its index."""
    alone = np.flatnonzero(np.bincount(factor.codes)[factor.codes] == 1)
    return [(factor.labels[factor.codes[index]], int(index)) for index in alone]
