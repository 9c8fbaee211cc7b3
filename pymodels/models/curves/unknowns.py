"""What is unknown in a curve, and with which priors: its parameters, and how conditions and units differ in them."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

from pymodels.base.errors import InputError
from pymodels.base.names import quoted
from pymodels.data.observations import Observations
from pymodels.data.units import lies_within
from pymodels.models.curves import counted
from pymodels.models.declaration import Declaration
from pymodels.models.priors import Prior
from pymodels.models.zoo.template import choose_priors, parameters

CORRELATION = "unit_correlation"  # of one unit's departures in two conditions
# Two conditions then lie within a factor of 2 of each other half the time, and within a factor of 7 in 19 cases of 20.
_CONTRAST = "normal(0, 1)"
_BETWEEN_UNITS = "lognormal(-2, 1)"  # typically 14%, and in 19 cases of 20 between 2% and a factor of 2.6
_ANY_CORRELATION = "beta(2, 2)"
_MOST_VARIED = 6  # parameters, whose subsets make 64 models


def contrast(parameter: str) -> str:
    """The name of the prior for how far the conditions differ in it."""
    return f"delta_{parameter}"


def between_units(parameter: str) -> str:
    """The name of its sd between units."""
    return f"sd_{parameter}"


def free(model: Declaration) -> list[str]:
    return [name for name in model.curve_parameters if name not in model.fixed]


def differing(model: Declaration) -> list[str]:
    """The parameters that differ if there are conditions: all of them, unless the model says which."""
    return free(model) if model.differ is None else list(model.differ)


def of_design(model: Declaration) -> list[str]:
    """The priors that a curve has only with conditions or units."""
    of_units = [*map(between_units, free(model)), CORRELATION] if free(model) else []
    return [*map(contrast, differing(model)), *of_units]


def check_used(models: list[Declaration], data: Observations, given: Mapping[str, Prior]) -> None:
    names = {name for model in models for name in model.curve_parameters}
    if not data.factors and (unused := set(map(contrast, names)) & set(given)):
        raise InputError(f"The prior of {min(unused)} is for conditions that differ, so it needs by= (--by).")
    if not data.units and (unused := {*map(between_units, names), CORRELATION} & set(given)) and names:
        raise InputError(f"The prior of {min(unused)} is for units that each have a curve, so it needs unit= (--unit).")


def subsets(model: Declaration) -> list[Declaration]:
    """The curve with each subset of its parameters differing, from none to all."""
    names = free(model)
    if not 0 < len(names) <= _MOST_VARIED:
        raise InputError(
            f"{model.name} has {len(names)} parameters that could differ, and their subsets are compared for 1 to"
            f" {_MOST_VARIED}. Name the models to compare, each with its differ= option."
        )
    chosen = [subset for size in range(len(names) + 1) for subset in combinations(names, size)]
    return [model.with_options(f"differ={'+'.join(subset) or 'none'}") for subset in chosen]


def with_noise_fixed(model: Declaration, data: Observations, given: Mapping[str, Prior]) -> Declaration:
    """Known errors are taken as they are, unless sigma, which multiplies them, is given a prior."""
    fixed = {name: value for name, value in model.fixed.items() if name in parameters(model)}
    if data.y_error is not None:
        if model.noise.is_relative or model.noise.is_discrete:
            raise InputError(f"Known errors are in the units of y, so {model.name} needs normal or student_t noise.")
        fixed = fixed if "sigma" in given else {"sigma": 1.0} | fixed
    return replace(model, fixed=fixed)


def _check_plateaus(model: Declaration, chosen: Mapping[str, Prior]) -> None:
    at = [chosen[name].at for name in model.plateaus if name in chosen]
    if len(at) == 2 and at[0] is not None and at[1] is not None and at[0] >= at[1]:
        raise InputError(
            "In {}, the prior of {} must be at a smaller x than that of {}.".format(model.name, *model.plateaus)
        )


def priors(
    model: Declaration, data: Observations, given: Mapping[str, Prior], statistics: dict[str, float]
) -> dict[str, Prior]:
    if model.differ is not None and not data.factors:
        raise InputError(f"{model.name} needs by= (--by), the column of the conditions.")
    if both := set(model.differ or ()) & set(model.fixed):
        raise InputError(f"In {model.name}, {quoted(sorted(both))} cannot both be fixed and differ.")
    defaults = {**model.priors, **counted.defaults(model)}
    defaults = {name: text for name, text in defaults.items() if name not in model.fixed}
    contrasts = {contrast(name): _CONTRAST for name in differing(model) if data.factors}
    of_units = {between_units(name): _BETWEEN_UNITS for name in free(model) if data.units}
    if of_units and data.factors and not lies_within(data.units[0], data.factors[0]):
        of_units[CORRELATION] = _ANY_CORRELATION
    chosen = counted.within_range(model, choose_priors(model, defaults | contrasts | of_units, given, statistics))
    if not chosen:
        raise InputError(f"Every parameter of {model.name} is fixed, so there is nothing to fit.")
    if CORRELATION in chosen:
        chosen[CORRELATION] = chosen[CORRELATION].within(0, 1)
    for name in contrasts if len(data.labels) > 2 else ():
        if chosen[name] != Prior("normal", (0, chosen[name].arguments[-1] or 1)):
            raise InputError(f"With more than two conditions, {name} takes normal(0, scale), which treats all alike.")
    _check_plateaus(model, chosen)
    return chosen
