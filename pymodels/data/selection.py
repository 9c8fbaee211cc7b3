"""From a user's table, dict or arrays to observations, with every check that needs no model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pymodels.base import limits
from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.base.names import quoted
from pymodels.data import dependence, known_errors, log_doses, units
from pymodels.data.measuring import (
    Measured,
    check_design,
    check_values,
    check_y,
    factor_of,
    has_sizes,
    measure,
    provenance,
    with_unit,
)
from pymodels.data.observations import Contrast, Covariate, Factor, Observations
from pymodels.data.resolving import NO_LABEL, NOT_CHOSEN, Resolved, Selection, chosen_levels, levels, resolve
from pymodels.data.tables.origin import POSITION
from pymodels.data.tables.read import describe_row

__all__ = ["Selection", "check", "observe", "select"]


def select(data: object, selection: Selection) -> Observations:
    frame, resolved = resolve(data, selection, beside=())
    observations, positions = observe(frame, resolved)
    check(observations)
    dependence.require_independence([dependence.Sample.of(observations, positions)], resolved)
    return observations


def observe(frame: pd.DataFrame, selection: Resolved) -> tuple[Observations, Ints]:
    """The observations in these rows of a resolved table, unchecked, and where each stands in the whole table."""
    codes, labels = (np.zeros(len(frame), np.int64), []) if selection.by is None else chosen_levels(frame, selection)
    limits.enforce("groups", len(selection.columns or ()))
    measured = measure(frame, selection, codes != NOT_CHOSEN)
    y, places, rows, unit = measured[:4]
    if selection.columns is None:
        codes, y_name = codes[rows], with_unit(selection.y, unit)
    else:
        codes, labels = places, [str(name) for name in selection.columns]
        y_name = with_unit("value" if len(labels) > 1 else labels[0], unit)
    replicated = [factor_of(frame, names, selection) for names in selection.units]
    crossed = (
        [factor_of(frame, [name], selection) for name in (selection.by, *selection.also_by)]
        if selection.also_by
        else []
    )
    for factor in [*replicated, *crossed]:
        codes = np.where(factor.codes[rows] < 0, NO_LABEL, codes)
    sizes = np.ones(len(y), np.int64)
    if paired := selection.paired or selection.pair is not None:
        _check_subtractable(frame, selection, measured)
        unlabelled = rows[(codes == NO_LABEL) & ~np.isnan(y)]
        pairs, replicated = _pairs(frame, selection, codes, labels, rows, replicated)
        y, rows, sizes = _differences(frame, pairs, y, codes, labels, rows, may_repeat=bool(replicated))
        y, rows = np.append(y, np.full(len(unlabelled), np.nan)), np.append(rows, unlabelled)
        difference = f"{labels[1]} − {labels[0]}"
        codes, y_name = 0 * rows, with_unit(difference, unit if selection.y is None else y_name)
    x = None if selection.x is None else frame[selection.x].to_numpy()[rows]
    keep = ~np.isnan(y) & (codes != NO_LABEL) & (True if x is None else ~np.isnan(x))
    if x is not None and selection.log_x and selection.fill_down is not False:
        log_doses.require_doses(frame, selection.x, rows[np.isnan(x) & ~np.isnan(y) & (codes != NO_LABEL)])
    if not keep.any():
        raise InputError(f"There are no complete rows of {y_name}.")
    grouped = not paired and (selection.by is not None or len(labels) > 1)
    group_name = str(selection.by or "group")
    factors = (Factor(group_name, tuple(labels), codes[keep]),) if grouped else ()
    observations = Observations(
        y=y[keep],
        y_name=str(selection.label or y_name),
        factors=tuple(factor.take(rows[keep]).compact() for factor in crossed) or factors,
        covariates=() if x is None else (_covariate(selection, x[keep]),),
        units=tuple(factor.take(rows[keep]).compact() for factor in replicated),
        contrast=Contrast(group_name, tuple(labels)) if paired else None,
        paired=paired,
        null_value=float(selection.null_value or 0),
        has_null_value=selection.null_value is not None or paired or grouped or x is not None,
        **provenance(frame, selection, rows, keep),
        **({} if paired else measured.beside_y(selection, keep)),
    )
    if selection.y_error is not None:
        errors = known_errors.of_rows(frame, selection.y_error, selection.missing, rows[keep], unit)
        observations = replace(observations, y_error=errors, y_error_name=str(selection.y_error))
    positions = frame[POSITION].to_numpy()[rows[keep]]
    if paired and replicated:
        firsts = np.unique(units.outermost(observations.units).codes, return_index=True)[1]
        count = int(sizes[keep[: len(sizes)]].sum())
        return replace(units.averaged(observations), rows_averaged=count), positions[firsts]
    return observations, positions


def _check_subtractable(frame: pd.DataFrame, selection: Resolved, measured: Measured) -> None:
    instead = "Give a row for each value, with by= for the side and unit= (--unit) for the pair."
    if measured.censored.any():
        where = describe_row(frame, measured.rows[measured.censored.nonzero()[0][0]])
        raise InputError(f"A value in {where} is only a limit, so the difference of its pair is not known. {instead}")
    if selection.y_labels or measured.trials is not None or measured.offset is not None:
        raise InputError(f"Pairs are subtracted, which labels and counts out of a total cannot be. {instead}")


def _covariate(selection: Resolved, x: Floats) -> Covariate:
    if selection.log_x:
        return log_doses.covariate(selection.x, selection.x_unit, selection.log_x, x)
    return Covariate(with_unit(selection.x, selection.x_unit), x)


def _pairs(
    frame: pd.DataFrame, selection: Resolved, codes: Ints, labels: list[str], rows: Ints, replicated: list[Factor]
) -> tuple[Ints, list[Factor]]:
    """The pair of each value, and the units that the pairs' differences come from."""
    if len(labels) != 2:
        raise InputError(f"Paired models need two columns or groups, not {len(labels)}: {quoted(labels)}.")
    if selection.columns is not None:
        return rows, replicated
    if selection.pair is None and not replicated:
        raise InputError("Paired models need pair= (--pair), the column that says which two rows belong together.")
    used = rows[codes >= 0]
    sides = Factor("", tuple(labels), codes[codes >= 0])
    if selection.pair is None:
        unit = replicated[0].take(used) if len(replicated) == 1 else units.outermost([u.take(used) for u in replicated])
        if units.lies_within(unit, sides):
            raise InputError(f"No {unit.name} is in both {labels[0]!r} and {labels[1]!r}, so there are no pairs.")
        outer = next(factor for factor in replicated if factor.name == unit.name)
        return outer.codes[rows], [outer]
    pair_codes, pair_labels = levels(frame, selection.pair, selection)
    named = pairs = Factor(str(selection.pair), tuple(pair_labels), pair_codes)
    if (pairs.codes[rows] < 0).any():
        where = describe_row(frame, rows[pairs.codes[rows].argmin()])
        raise InputError(f"The column {selection.pair!r} is empty in {where}.")
    spanning = []
    for unit in replicated:
        if not units.lies_within(unit.take(used), sides):
            spanning.append(unit)
            pairs = pairs.crossed_with(unit)  # the pairs' labels may start again in each unit
        elif not units.lies_within(unit.take(used), named.take(used)):
            raise InputError(
                f"Each {unit.name} is on one side of several pairs, so their differences are not independent."
                f" Leave out pair=, and name both {named.name!r} and {unit.name!r} in unit=."
            )
    return pairs.codes[rows], spanning or ([named] if replicated else [])


def _differences(
    frame: pd.DataFrame, pairs: Ints, y: Floats, codes: Ints, labels: list[str], rows: Ints, may_repeat: bool
) -> tuple[Floats, Ints, Ints]:
    """For each pair, the difference between the means of its sides, its last row, and its number of values."""
    keep = codes >= 0
    pairs, codes, y, rows = pd.factorize(pairs[keep])[0], codes[keep], y[keep], rows[keep]
    sides, count = 2 * pairs + codes, pairs.max(initial=-1) + 1
    if not may_repeat and (again := pd.Series(sides).duplicated().to_numpy()).any():
        raise InputError(
            f"A pair has a second value for {labels[codes[again.argmax()]]!r} in"
            f" {describe_row(frame, rows[again.argmax()])}. If each side was measured several times, name the pairs'"
            " column in unit= (--unit) as well, to average them."
        )
    table = pd.Series(y).groupby(sides).mean().reindex(range(2 * count)).to_numpy().reshape(count, 2)
    last = np.zeros(count, dtype=np.int64)
    last[pairs] = rows
    sizes = np.bincount(pairs[~np.isnan(y)], minlength=count)
    some = sizes > 0
    return (table[:, 1] - table[:, 0])[some], last[some], sizes[some]


def check(observations: Observations) -> None:
    units.check(observations)
    if len(observations.factors) > 1:
        check_design(observations)
        return
    y, x, labels = observations.y, observations.x, observations.labels
    if observations.group is not None:
        limits.enforce("groups", len(labels))
        sizes = np.bincount(observations.group, minlength=len(labels))
        if len(labels) < 2:
            raise InputError(f"There is only one group, {labels[0]!r}. A comparison of groups needs at least two.")
        if sizes.min() < (1 if has_sizes(observations) else 2):
            count = ("no observations", "only one observation")[sizes.min()]
            raise InputError(
                f"The group {labels[sizes.argmin()]!r} has {count}. Each needs at least two;"
                " groups= (--groups) chooses which to use."
            )
    if not has_sizes(observations) and len(y) < (2 if x is None else 3):
        raise InputError(f"{len(y)} observations of {observations.y_name} are too few to fit.")
    check_y(observations)
    if x is not None:
        check_values(observations.x_name, x)
