"""A curve that is the probability or the rate of a counted outcome: its range, its priors and its data."""

import math
from collections.abc import Mapping

import numpy as np

from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.models import outcomes, zoo_frame
from pymodels.models.declaration import Declaration
from pymodels.models.noises import Noise
from pymodels.models.priors import Prior

_PROBABILITY = "uniform(0, 1)"
_DIFFERENCE = "amplitude"  # which stands for a plateau, but may be negative
_RATE = "lognormal(log(y_mean), 2)"  # within a factor of 50 of the mean rate, in 19 cases of 20


def ceiling(noise: Noise) -> float:
    return 1 if noise.has_trials else math.inf


def range_of(noise: Noise) -> str:
    return "between 0 and 1" if noise.has_trials else "at or above 0"


def levels(model: Declaration) -> list[str]:
    """The parameters of a zoo curve that are values of the curve, and so must lie in its range."""
    if not (model.noise.is_discrete and zoo_frame.holds(model.path)):
        return []
    return [name for name in model.curve_parameters if name in {*model.plateaus, "phi", "baseline"} - {_DIFFERENCE}]


def defaults(model: Declaration) -> dict[str, str]:
    """A plateau's prior is for the plateau itself: one for the curve's value at an x could let it leave the range."""
    if model.noise.has_dispersion and "dispersion" in model.curve_parameters:
        raise InputError(
            f"In {model.name}, dispersion needs another name: the {model.noise.name} family uses that one."
        )
    level = _PROBABILITY if model.noise.has_trials else _RATE
    of_levels = dict.fromkeys(levels(model), level)
    if of_levels and _DIFFERENCE in model.plateaus:  # with the baseline it makes a level, at one end of x
        of_levels[_DIFFERENCE] = f"{level} at {('x_min', 'x_max')[model.plateaus.index(_DIFFERENCE)]}"
    return of_levels | ({"dispersion": str(outcomes.DISPERSION)} if model.noise.has_dispersion else {})


def within_range(model: Declaration, chosen: Mapping[str, Prior]) -> dict[str, Prior]:
    found = dict(chosen)
    for name in levels(model):
        need = f"In {model.name}, {name} lies {range_of(model.noise)}"
        if name in model.fixed:
            if not 0 <= model.fixed[name] <= ceiling(model.noise):
                raise InputError(f"{need}, so it cannot be fixed at {model.fixed[name]:g}.")
            continue
        try:
            found[name] = chosen[name].within(0, ceiling(model.noise))
        except InputError:
            raise InputError(f"{need}, where the prior {chosen[name]} has no mass.") from None
    return found


def rough_errors(noise: Noise, counts: Floats, totals: Floats, rows: Floats) -> Floats:
    """About the sd of counts / totals, where each is a sum over so many rows. They only guide the sampler."""
    rate = outcomes.shrunk_rates(noise, counts, totals)
    variance = rate * (1 - rate if noise.has_trials else 1)
    if noise.has_dispersion:
        variance *= 1 + outcomes.DISPERSION.scale * (totals if noise.has_trials else rate * totals) / rows
    return np.sqrt(variance / totals)
