"""The family of a screen, which is chosen once for all its levels, so that each is asked the same question."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pymodels.base import progress
from pymodels.base.errors import InputError
from pymodels.data.measuring import has_sizes
from pymodels.data.observations import Factor, Observations
from pymodels.models import dispersion, kinds, preparing
from pymodels.models.declaration import Declaration
from pymodels.models.formulas import defaults
from pymodels.models.noises import NORMAL
from pymodels.models.options import Options


def _stacked(levels: list[Observations]) -> Observations:
    """As one table, in which no two levels share a group or a unit."""
    first = levels[0]

    def apart(factors: Iterable[Factor]) -> Factor:
        factors = list(factors)
        starts = np.cumsum([0, *(len(factor.labels) for factor in factors)])
        codes = np.concatenate([factor.codes + start for factor, start in zip(factors, starts, strict=False)])
        return Factor(factors[0].name, tuple(map(str, range(starts[-1]))), codes)

    def joined(name: str) -> np.ndarray | None:
        parts = [getattr(level, name) for level in levels]
        return None if any(part is None for part in parts) else np.concatenate(parts)

    groups = (Factor(level.group_name, level.labels or ("",), level.codes) for level in levels)
    x = joined("x")
    return replace(
        first,
        y=np.concatenate([level.y for level in levels]),
        factors=(apart(groups),),
        covariates=() if x is None else (replace(first.covariates[0], values=x),),
        units=tuple(apart(units) for units in zip(*(level.units for level in levels), strict=False)),
        trials=joined("trials"),
        offset=joined("offset"),
        where=None,
    )


def _may_be_counted(levels: Iterable[Observations]) -> list[Observations]:
    """All of them, or none as soon as one holds measurements."""
    found = []
    for level in levels:
        if not kinds.are_whole(level):
            return []
        found.append(level)
    return found


def _require_fitting_spread(model: Declaration, data: Observations) -> None:
    noise = model.noise
    has_row_units = any(len(unit.labels) == len(data.y) for unit in data.units)
    if (
        noise.is_discrete
        and not noise.has_dispersion
        and not has_row_units
        and (has_sizes(data) or not noise.has_trials)
    ):
        found = dispersion.scatter(data if model.formula else dispersion.by_dose(data))
        if fault := kinds.overdispersion(found, data):
            raise InputError(f"The rate of false discoveries would not hold. {fault}")


def models_for(named: list[Declaration], levels: Iterable[Observations], options: Options) -> list[Declaration]:
    """The named models, with the family that y calls for. If none is named: formulas for a counted y, or else none."""
    if named and not any(model.family == "curves" for model in named):
        return named
    remarks: list[str] = []
    if not (found := _may_be_counted(levels)):
        return [model.with_family(NORMAL.name) if model.family == "curves" else model for model in named]
    data, largest = _stacked(found), max(found, key=lambda level: (len(level.y), level.fingerprint))
    if named:
        models, remarks = kinds.with_families(named, data)
        models = [model.with_family(NORMAL.name) if model.family == "curves" else model for model in models]
    else:
        family, remarks = defaults.counted_family(data, options) if largest.shape != "sample" else (None, [])
        models = (
            preparing.resolve(defaults.parts(defaults.whole(defaults.on_typed_scale(largest), family.name)[0]), options)
            if family
            else []
        )
    for model in models[:1]:
        _require_fitting_spread(model, data)
    for remark in [*remarks, *kinds.event(data)]:
        progress.say(remark)
    return models
