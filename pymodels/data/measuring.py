"""From the columns of a resolved table to values and factors, with the checks that need no model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymodels.base import limits
from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.base.names import squeeze
from pymodels.data import counting
from pymodels.data.observations import Factor, Observations
from pymodels.data.resolving import Resolved, Selection, levels
from pymodels.data.tables import numbers
from pymodels.data.tables.omissions import Omission, among, describe
from pymodels.data.tables.origin import POSITION, Places
from pymodels.data.tables.read import describe_row, file_name
from pymodels.data.tables.values import outcome

_MOST_LEVELS = 0.8  # for each row; a factor with more identifies the rows and does not group them


class Measured(NamedTuple):
    """Each array has an entry for each value."""

    y: Floats  # NaN where it cannot be used
    places: Ints  # of its name among those selected
    rows: Ints
    unit: str
    censored: Ints
    trials: Floats | None
    offset: Floats | None

    def beside_y(self, selection: Resolved, keep: np.ndarray) -> dict[str, Any]:
        """The fields of Observations that say what kind of values the kept ones are."""
        name = counting.column_of(selection.exposure)
        offset_name = str(name) if isinstance(selection.exposure, counting.Logged) else f"log({name})"
        return {
            "censored": self.censored[keep] if self.censored[keep].any() else None,
            "trials": None if self.trials is None else self.trials[keep],
            "offset": None if self.offset is None else self.offset[keep],
            "offset_name": "" if self.offset is None else offset_name,
            "y_labels": selection.y_labels,
        }


def measure(frame: pd.DataFrame, selection: Resolved, used: np.ndarray) -> Measured:
    """The empty cells that pad a column to its neighbours' length do not count, unless the row has an x or a label."""
    parts = []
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
            y, unit, censored, typed = outcome(frame, column, selection.missing, used)
            counted = ~np.isnan(y) | (has_key & (column == run[0]))
            length = len(y) - int(np.argmax(counted[::-1])) if counted.any() else 0
            inside = np.flatnonzero(used[:length])
            parts.append((y[inside], np.full(len(inside), place), inside, censored[inside], typed[inside]))
            units |= {squeeze(unit).replace("μ", "u"): (column, unit)} if unit else {}
    if len(units) > 1:
        (first, one), (second, other) = list(units.values())[:2]
        raise InputError(f"The column {first!r} is in {one}, but {second!r} is in {other}. Write both in one unit.")
    joined = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
    order = np.lexsort((joined[2], joined[1]))
    y, places, rows, censored, typed = (array[order] for array in joined)
    trials, offset = _trials(frame, selection, y, rows, typed), None
    if trials is not None:
        counting.check_totals(frame, y, trials, rows)
        y = np.where(trials > 0, y, np.nan)  # none out of none says as little as an empty cell
    if selection.exposure is not None:
        offset = counting.offsets(frame, selection.exposure, selection.missing, y, rows)
        y = np.where(np.isnan(offset), np.nan, y)
    return Measured(y, places, rows, "".join(unit for _, unit in units.values()), censored, trials, offset)


def _trials(frame: pd.DataFrame, selection: Resolved, y: Floats, rows: Ints, typed: Floats) -> Floats | None:
    """`typed` are the totals that stand in the cells of y, as in 7/20."""
    given = None if selection.trials is None else counting.totals(frame, selection.trials, selection.missing, y, rows)
    if np.isnan(typed).all():
        return given
    if given is not None and (differs := ~np.isnan(typed) & (typed != given)).any():
        place = describe_row(frame, rows[differs.argmax()])
        raise InputError(f"The total in the cell of y is not the one that was named, in {place}. Give it only once.")
    if (bare := np.isnan(typed) & ~np.isnan(y)).any():
        place = describe_row(frame, rows[bare.argmax()])
        raise InputError(f"{y[bare][0]:g} in {place} has no total, as the other columns have. Write it as in 7/20.")
    return typed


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


def check_y(data: Observations) -> None:
    """Events may all turn out alike, and equal counts may have unequal totals."""
    is_share_tested = data.shape == "sample" and 0 < data.null_value < 1 and np.isin(data.y, (0, 1)).all()
    if not (has_sizes(data) or data.y_labels or is_share_tested):
        check_values(data.y_name, data.y)


def has_sizes(data: Observations) -> bool:
    """Whether each row is a count out of a known size, so that one row can stand for a group."""
    return data.trials is not None or data.offset is not None


def check_design(observations: Observations) -> None:
    count, is_tally = len(observations.y), has_sizes(observations)
    if not is_tally and count < (3 if observations.factors or observations.covariates else 2):
        raise InputError(f"{count} complete rows of {observations.y_name} are too few to fit.")
    check_y(observations)
    for covariate in observations.covariates:
        check_values(covariate.name, covariate.values)
    for kind, factors in (("factor", observations.factors), ("unit", observations.units)):
        for factor in factors:
            if len(factor.labels) < 2:
                raise InputError(
                    f"The {kind} {factor.name!r} has only one level, {factor.labels[0]!r}. It needs at least two."
                )
    for factor in observations.factors:
        if not is_tally and len(factor.labels) > _MOST_LEVELS * count:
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
