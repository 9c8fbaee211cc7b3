"""From a table to observations with several factors, covariates and units."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base.errors import InputError
from pymodels.base.names import quoted
from pymodels.data import dependence
from pymodels.data.measuring import check_design, factor_of, has_sizes, lone_levels, measure, provenance, with_unit
from pymodels.data.observations import Covariate, Observations
from pymodels.data.resolving import Selection, resolve
from pymodels.data.tables import numbers, times
from pymodels.data.tables.origin import POSITION
from pymodels.data.tables.read import file_name, find_column
from pymodels.data.tables.values import as_text, measurements, spell

_FEW_VALUES = 6  # a numeric column with no more distinct values may be a code
_MOSTLY = 0.75  # share of rows with a number, past which the others are stray cells and not labels
_PADDED = re.compile(r"0[0-9]+")  # 007 is a code


def select_design(
    data: object,
    selection: Selection,
    y: str,
    predictors: Sequence[str],
    groupings: Sequence[tuple[str, ...]],
    stops: bool = False,
) -> tuple[Observations, list[str]]:
    """The rows that are complete in all these columns, and remarks on how the columns were taken.

    Each predictor becomes a factor or a covariate, and each grouping a unit, under the name that it was given.
    The selection says how the table is read. The parts that it gives to columns are not used. With no grouping and
    `unit` None, a remark names any other column that shows that the rows are not independent. With `stops`,
    that is an error.
    """
    if selection.y_error is not None:
        raise InputError("A formula cannot use known errors. y_error= (--y-error) is for curves and Stan files.")
    if selection.log_x:
        raise InputError("A formula takes its columns as they are. log_x= (--log-x) is for curves and Stan files.")
    declared = [selection.factors] if isinstance(selection.factors, str) else list(selection.factors or ())
    grouped = [name for grouping in groupings for name in grouping]
    reading = replace(selection, y=y, x=None, by=None, columns=None, groups=None, pair=None, paired=False)
    reading = replace(reading, unit=None if selection.unit is None and not groupings else False)
    frame, resolved = resolve(data, reading, beside=(), predictors=predictors, labelled=[*declared, *grouped])
    column = {name: find_column(frame, name) for name in [*predictors, *grouped, *declared]}
    _check_names(resolved.y, column, predictors, grouped, declared)
    as_factors = {column[name] for name in declared}

    outcome = measure(frame, resolved, np.ones(len(frame), bool))
    values, _, rows, unit = outcome[:4]
    factors, covariates, remarks = [], [], []
    for name in predictors:
        if column[name] in as_factors or not _is_numeric(frame, column[name], selection):
            factors.append(replace(factor_of(frame, [column[name]], selection), name=name).take(rows))
        else:
            measured, said = _numbers(frame, column[name], selection)
            covariates.append(Covariate(name, measured[rows]))
            remarks += said
    units = [
        replace(factor_of(frame, [column[name] for name in grouping], selection), name=":".join(grouping)).take(rows)
        for grouping in groupings
    ]
    keep = ~np.isnan(sum((covariate.values for covariate in covariates), values))
    for factor in [*factors, *units]:
        keep &= factor.codes >= 0
    if not keep.any():
        raise InputError(f"No row is complete in {quoted(dict.fromkeys([y, *predictors, *grouped]))}.")
    kept = np.flatnonzero(keep)
    rows_used = frame[POSITION].to_numpy()[rows[kept]]
    observations = Observations(
        y=values[kept],
        y_name=str(selection.label or with_unit(resolved.y, unit)),
        factors=tuple(factor.take(kept).compact() for factor in factors),
        covariates=tuple(replace(covariate, values=covariate.values[kept]) for covariate in covariates),
        units=tuple(factor.take(kept).compact() for factor in units),
        null_value=float(selection.null_value or 0),
        has_null_value=selection.null_value is not None or bool(predictors),
        **provenance(frame, resolved, rows, keep),
        **outcome.beside_y(resolved, keep),
    )
    check_design(observations)
    for factor in () if has_sizes(observations) else observations.factors:
        if lone := [label for label, _ in lone_levels(factor)]:
            remarks.append(f"{factor.name} has only one row of {quoted(lone)}. Check for a slip in typing.")
    try:
        dependence.require_independence([dependence.Sample.of(observations, rows_used)], resolved)
    except InputError as doubt:
        if stops:
            raise
        remarks.append(str(doubt))
    return observations, remarks + [remark for item in observations.covariates for remark in _may_be_code(item)]


def _check_names(
    y: Any, column: dict[str, Any], predictors: Sequence[str], grouped: list[str], declared: list[str]
) -> None:
    used = [column[name] for name in [*predictors, *grouped]]
    if y in used:
        raise InputError(f"{y!r} is what the model explains, so it cannot also be a predictor or a unit.")
    if unused := [name for name in declared if column[name] not in used]:
        raise InputError(f"factors= (--factors) names {quoted(unused)}, which the model does not use as a predictor.")
    if len({column[name] for name in predictors}) < len(predictors):
        raise InputError(f"Name each column once and in one way, not {quoted(predictors)}.")


def _is_numeric(frame: pd.DataFrame, name: Any, selection: Selection) -> bool:
    """Whether the column is meant to hold numbers or times, though some of its cells may not."""
    column = frame[name]
    if isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.infer_dtype(column) == "boolean":
        return False
    if column.dtype.kind in "iufcmM":
        return True
    counts = as_text(column, selection.missing).value_counts()
    cells = counts.index.tolist()
    if all(map(str.isdigit, cells)):
        was_made_text = not file_name(frame) and counts.sum() == len(column) and isinstance(column.iloc[0], str)
        return not was_made_text and not any(map(_PADDED.fullmatch, cells))
    is_number = np.array([numbers.is_number(numbers.split_unit(cell)[0]) for cell in cells])
    if is_number.mean() > 0.5 or counts[is_number].sum() > _MOSTLY * counts.sum():
        return True
    return times.elapsed(frame, name, selection.missing, selection.day_first) is not None


def _numbers(frame: pd.DataFrame, name: Any, selection: Selection) -> tuple[np.ndarray, list[str]]:
    """A covariate's values, and a remark if their unit is not in its name."""
    try:
        dated = times.elapsed(frame, name, selection.missing, selection.day_first)
        values, unit = dated or measurements(frame, name, selection.missing)
    except InputError as error:
        raise InputError(f"{error} If the column holds labels, give factors={name!r} (--factors).") from None
    return values, [f"{name} is taken as a number, in {unit}."] if unit else []


def _may_be_code(covariate: Covariate) -> list[str]:
    distinct = np.unique(covariate.values)
    if len(distinct) > min(_FEW_VALUES, len(covariate.values) / 2):
        return []
    return [
        f"{covariate.name} has only the values {', '.join(map(spell, distinct.tolist()))}, and is taken as a number,"
        f" with one slope. If they stand for groups, give factors={covariate.name!r} (--factors)."
    ]
