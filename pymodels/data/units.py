"""One value for each unit, for the models that take their observations as independent."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pymodels.base.errors import InputError
from pymodels.base.names import quoted
from pymodels.data.observations import Factor, Observations

_MIXED_MODEL = "name no models, as in compare(None, ..., unit=), or write a formula"


def lies_within(inner: Factor, outer: Factor) -> bool:
    """Whether all the observations of each level of `inner` share one level of `outer`."""
    return _is_constant_within(inner, outer.codes)


def _is_constant_within(unit: Factor, values: np.ndarray) -> bool:
    one = np.zeros(len(unit.labels), values.dtype)
    one[unit.codes] = values
    return bool((one[unit.codes] == values).all())


def outermost(units: Sequence[Factor]) -> Factor:
    for outer in units:
        if all(lies_within(inner, outer) for inner in units):
            return outer
    raise InputError(
        f"The units {quoted(unit.name for unit in units)} are crossed, so none has independent means. If the labels of"
        f" one start again within another, give the outer one alone. Otherwise {_MIXED_MODEL}."
    )


def check(observations: Observations) -> None:
    for unit in observations.units:
        if len(unit.labels) < 2:
            raise InputError(f"The unit {unit.name!r} has only one level, {unit.labels[0]!r}. It needs at least two.")
        for factor in observations.factors:
            if lies_within(unit, factor) and lies_within(factor, unit):
                raise InputError(
                    f"Each level of {factor.name!r} has only one unit of {unit.name!r}, so a difference between the"
                    " groups cannot be told from one between the units."
                )


def for_curves(observations: Observations) -> Observations:
    """If units are measured at several x, each has a curve of its own. Otherwise each gives one mean."""
    x = observations.x
    if x is None or all(_is_constant_within(unit, x) for unit in observations.units):
        return averaged(observations)
    check(observations)
    if len(observations.units) > 1:
        raise InputError(
            f"A curve takes one unit, not {quoted(unit.name for unit in observations.units)}. Give the outermost, such"
            " as the animal or the day."
        )
    return replace(observations, units=(observations.units[0].compact(),))


def averaged(observations: Observations) -> Observations:
    """The mean of each unit, or of each outermost unit if they are nested. These are independent, as rows are not."""
    if not observations.units:
        return observations
    check(observations)
    unit = outermost(observations.units).compact()
    for covariate in observations.covariates:
        if not _is_constant_within(unit, covariate.values):
            raise InputError(
                f"One {unit.name} has several values of {covariate.name}, so it has no one mean for a curve to pass"
                f" through. Name only curves, write a formula such as 'y ~ x + (x | unit)', or fit each"
                f" {unit.name} with compare_many."
            )
    for factor in observations.factors:
        if not lies_within(unit, factor):
            as_pairs = f" give pair={unit.name!r} (--pair) as well," if len(factor.labels) == 2 else ""
            raise InputError(
                f"One {unit.name} is in several groups of {factor.name}, so their means are not independent. If the"
                f" labels start again in each group, give unit='{factor.name}:{unit.name}'."
                f" Otherwise{as_pairs} {'or ' if as_pairs else ''}{_MIXED_MODEL}."
            )
    is_averageable = observations.trials is None and observations.offset is None and not observations.y_labels
    if len(unit.labels) == len(observations.y) and (observations.has_limits or not is_averageable):
        return replace(observations, units=())
    if observations.has_limits:
        raise InputError(
            f"Some values are only limits, so the mean of each {unit.name} is not known. To use them, {_MIXED_MODEL}."
        )
    if not is_averageable:
        raise InputError(
            f"Labels and counts out of a total are not averaged for each {unit.name}. A formula can take them with"
            f" their units, as in 'y ~ group + (1 | {unit.name})'. Of more than two labels, name one in event=."
        )
    means = replace(
        observations.take(np.unique(unit.codes, return_index=True)[1]),
        y=np.bincount(unit.codes, observations.y) / np.bincount(unit.codes),
        units=(),
        rows_averaged=len(observations.y),
        averaged_unit=unit.name,
    )
    for factor in means.factors:
        sizes = np.bincount(factor.codes, minlength=len(factor.labels))
        if sizes.min() < 2:
            raise InputError(
                f"The group {factor.labels[sizes.argmin()]!r} has {('no', 'only one')[sizes.min()]} unit of"
                f" {unit.name!r}. Each needs at least two; groups= (--groups) chooses which to use."
            )
    if np.ptp(means.y) <= 1e-14 * abs(observations.y).max():
        raise InputError(f"Every {unit.name} has the same mean of {means.y_name}, as when each is normalised.")
    return means
