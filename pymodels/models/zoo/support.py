"""What zoo models need of the data, and the statistics that scale their default priors."""

import math
from collections.abc import Mapping

import numpy as np

from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.data.observations import Observations
from pymodels.models import censoring, outcomes
from pymodels.models.declaration import SIDES, Declaration
from pymodels.models.noises import CONTINUOUS, NOISES, NORMAL, Noise
from pymodels.models.priors import Prior

_SHAPES = {
    "groups": (("groups", "sample"), "by= or columns="),
    "sample": (("sample",), "one column, with y= alone"),
    "pairs": (("pairs",), "two paired columns"),
    "curves": (("curve", "sample"), "x= and y="),
    "counts": (("groups", "sample"), "y=, with or without by=, or columns="),
}
_FOR_MEANS = tuple(name for name, noise in CONTINUOUS.items() if not noise.only_for_curves)
_OPTIONS = {
    "groups": (*_FOR_MEANS, *SIDES, "unequal"),
    "sample": (*_FOR_MEANS, *SIDES),
    "pairs": (*_FOR_MEANS, *SIDES),
    "curves": tuple(NOISES),
    "counts": ("pooled",),
}

# The default bounds of sigma, which docs/zoo.md states. They lie far outside what the data allow.
_CURVE_LOW, _CURVE_HIGH = 1e-6, 10  # times the sd of y, nearly all of which a curve may explain, and its size
_PROPORTIONAL_HIGH = 1  # noise larger than the curve hides its sign, which makes a mode of each way to cross zero
_BELOW_GROUP, _BELOW_GROUP_WITH_TAILS = 10, 1000  # divide the least group's sd, which an outlier inflates
_ABOVE_ALL = 20  # times the scatter of all the data
_NEAR_ZERO = 1e-140  # the square of a smaller sd is lost to floating point
_EXCLUDED = 10  # a bound on sigma this many times beyond the data's scatter is a mistake


def check_shape(data: Observations) -> None:
    if data.x is not None and data.group is not None:
        raise InputError(
            "With both x and by, name one curve of the zoo or give an expression (--models, --curve), to learn which of"
            " its parameters differ. To choose it, leave out by and keep one condition with where= (--where)."
        )


def check(model: Declaration, family: str, data: Observations) -> None:
    """Refuse data that the model cannot describe, by the model's name and the row."""

    def every(good: np.ndarray, values: Floats, name: str, need: str) -> None:
        if not good.all():
            index = int(good.argmin())
            raise InputError(f"{model.name} needs {need}, but {name} is {values[index]:g} in {data.row(index)}.")

    has_conditions = model.family == "curves" and data.x is not None and data.group is not None
    if not has_conditions:
        check_shape(data)
    shapes, advice = _SHAPES[family]
    needs = list(model.needs) if model.family else ["x"] if family == "curves" else []
    if "unequal" in model.options:
        needs += ["groups", "spreads"]
    if not (has_conditions or data.shape in shapes) or (data.shape == "sample" and {"x", "groups"} & set(needs)):
        raise InputError(f"{model.name} needs {advice}, but the data are {data}.")
    allowed = _OPTIONS[family]
    for option in model.options:
        if option not in allowed:
            raise InputError(f"{model.name}: {option} is not an option for this model. It takes {', '.join(allowed)}.")
    if model.family == "curves":
        outcomes.check(model, data)
    censoring.check(model.name, data)
    if family == "counts":
        every((data.y >= 0) & (data.y == data.y.round()), data.y, data.y_name, "counts")
    if model.noise.is_logged:
        every(data.y > 0, data.y, data.y_name, "positive values")
        if family in ("sample", "pairs") and not data.null_value > 0:
            raise InputError(f"{model.name} needs a positive null_value= (--null-value).")
    if data.x is not None and "doses" in model.needs:
        need = "an x that is not negative (for logs of doses, give log_x=, --log-x)"
        every(data.x >= 0, data.x, data.x_name, need)
    if model.noise.has_barriers:  # the density of a zero has no bound as the curve nears it
        is_usable = (abs(data.y) > _NEAR_ZERO) | (censoring.sides(data) != 0)
        every(is_usable, data.y, data.y_name, "a y that is not 0 (for one below a limit, write it as <0.05)")
    if data.x is not None and "origin" in model.needs and model.noise.is_relative:
        every(data.x > 0 if model.noise.is_logged else data.x != 0, data.x, data.x_name, "a mean above zero")
    count = len(set(model.curve_parameters) - set(model.fixed))
    if model.family == "curves" and len(data.y) <= count and not model.noise.is_discrete:  # counts have a known noise
        raise InputError(f"{model.name} can pass through any {count} points, so it needs more than {len(data.y)}.")
    if family == "groups" and data.group is not None:
        with_limits = {data.labels[code] for code in np.unique(data.codes[censoring.sides(data) != 0])}
        groups = zip(data.labels, data.by_group(), strict=True)
        flat = [label for label, y in groups if not np.ptp(y) and label not in with_limits]
        if len(flat) == len(data.labels) or (flat and "spreads" in needs):
            raise InputError(f"{model.name} needs a spread, but {data.y_name} is constant in the group {flat[0]!r}.")


def _geometric(values: Floats) -> tuple[float, float]:
    logs = np.log(values[values > 0]) if (values > 0).any() else np.zeros(1)
    return float(np.exp(logs.mean())), float(logs.std())


def _of_x(x: Floats) -> dict[str, float]:
    middle, log_sd = _geometric(abs(x))
    found = {
        "x_mid": middle,
        "x_log_sd": log_sd,
        "x_min": x.min(),
        "x_max": x.max(),
        "x_mean": x.mean(),
        "x_sd": x.std(),
        "x_rms": np.sqrt(np.mean(x**2)),
        "x_span": _geometric(x - x.min())[0],
        "exponent_floor": 0 if (x == 0).any() else -math.inf,
    }
    return {name: float(value) for name, value in found.items()}


_OF_NO_X = _of_x(np.array([0.0, 1.0]))


def _typical_values(noise: Noise, data: Observations) -> Floats:
    """y, with likely values in place of limits. For counts it is the proportion, or the rate."""
    if noise.is_discrete:
        used = data.per_row > 0
        return outcomes.shrunk_rates(noise, data.y[used], data.per_row[used])
    if data.has_limits and noise.is_relative and (data.y > 0).all():
        return np.exp(censoring.completed(np.log(data.y), censoring.sides(data)))
    return censoring.completed(data.y, censoring.sides(data))


def statistics(family: str, noise: Noise, data: Observations) -> dict[str, float]:
    """Each has the units of x or y, or none, so a prior made of them changes with the units as it should."""
    logged = noise.is_logged and family != "curves"
    y = _typical_values(noise, data)
    y, null = (np.log(y), math.log(data.null_value or 1)) if logged else (y, data.null_value)
    sd, rms, relative = y.std(ddof=1), np.sqrt(np.mean(y**2)), noise.is_relative
    found = {
        "y_min": y.min(),
        "y_max": y.max(),
        "y_mean": y.mean(),
        "y_sd": sd,
        "y_rms": rms,
        "y_range": np.ptp(y),
        "y_top": abs(y).max(),
        "y_floor": 0 if (relative or noise.is_discrete) and (y > 0).all() else -math.inf,
        "null_value": null,
    }
    if family == "curves":
        found["sigma_low"] = _CURVE_LOW * sd / (rms if relative else 1)
        found["sigma_high"] = _PROPORTIONAL_HIGH if noise.has_barriers else _CURVE_HIGH * (1 if relative else rms)
    else:
        parts = (data.take(np.flatnonzero(censoring.sides(data) == 0)) if data.has_limits else data).by_group()
        sds = [np.std(np.log(part) if logged else part, ddof=1) for part in parts if len(part) and np.ptp(part)]
        found["sigma_low"] = min(sds, default=sd) / (_BELOW_GROUP_WITH_TAILS if noise.has_tails else _BELOW_GROUP)
        found["sigma_high"] = _ABOVE_ALL * (sd if family == "groups" else max(sd, abs(y.mean() - null)))
    return {name: float(value) for name, value in found.items()} | (_OF_NO_X if data.x is None else _of_x(data.x))


def check_bounds(model: Declaration, data: Observations, priors: Mapping[str, Prior]) -> None:
    """Refuse a prior whose bounds leave out the data altogether, as when it is written in other units."""
    if not priors or data.has_limits or model.noise.is_discrete:  # y does not then show where the values lie
        return
    logged = model.noise.is_logged and model.family != "curves"
    groups = [np.log(part) if logged else part for part in data.by_group()]
    for name, prior in priors.items():
        low, high = prior.support
        if name in ("mu", "phi", "Vm") or (name == "rate" and model.family == "counts"):
            ceiling = "origin" in model.needs  # the curve stays below it, perhaps far below
            outside: bool | np.bool = any(part.min() > high or (part.max() < low and not ceiling) for part in groups)
        elif name == "sigma" and model.noise is NORMAL:
            least = min(part.std() for part in groups) / _EXCLUDED if data.x is None else 0
            from_null = 0 if model.family == "groups" else abs(data.y - data.null_value).max()
            outside = float(high) < float(least) or low > _EXCLUDED * max(np.ptp(data.y), from_null)
        else:
            outside = False
        if outside:
            raise InputError(
                f"The bounds of the prior {name} ~ {prior} exclude the data:"
                f" {'log ' if logged else ''}{data.y_name} runs from {min(map(np.min, groups)):g}"
                f" to {max(map(np.max, groups)):g}."
            )
