"""Values that are only known to lie beyond a limit. Their probability is in stan/functions/tails.stan."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from pymodels.base.arrays import NO_ROWS, Floats, Ints
from pymodels.base.errors import InputError, Refusal
from pymodels.data.observations import Observations
from pymodels.engine.source import Source

_ROUNDS = 200  # of expectation and maximisation, which is slow only where nearly every value is a limit


def sides(data: Observations) -> Ints:
    """-1 below the limit, 1 above it, and 0 for a measured value."""
    return np.zeros(len(data.y), np.int64) if data.censored is None else data.censored.astype(np.int64)


def check(name: str, data: Observations) -> None:
    if data.has_limits and len(np.unique(data.y[sides(data) == 0])) < 2:
        raise InputError(
            f"{name} needs at least two different measured values of {data.y_name}, and the rest are only limits."
            " Compare how many lie beyond the limit, as a yes-or-no outcome."
        )


def refuse(name: str, data: Observations) -> None:
    """For a model that would take a limit for a measurement."""
    if data.has_limits:
        index = int(np.flatnonzero(sides(data))[0])
        shown = f"{'<' if sides(data)[index] < 0 else '>'}{data.y[index]:g}"
        raise InputError(
            f"{name} cannot use values that are only limits, but {data.y_name} is {shown} in {data.row(index)}."
            " The zoo's models of means, curves and formulas can."
        )


def unmeasured(data: Observations, group: Ints) -> np.ndarray:
    """For each row, whether all of its group lies beyond a limit, on one side."""
    return (abs(np.bincount(group, sides(data))) == np.bincount(group))[group]


def notes(data: Observations, group: Ints) -> list[str]:
    if not data.has_limits or not len(rows := np.flatnonzero(unmeasured(data, group))):
        return []
    return [
        f"Every value in the group of {data.row(int(rows[0]))} is beyond a limit. The data bound its mean on one side,"
        " and the prior supplies the rest: read the end of the interval that is nearer the limit, and not the mean."
    ]


def reads_limits(program: Source) -> bool:
    return any(file == "limits.stan" for file, _ in program.origins)


def tally(*columns: np.ndarray) -> tuple[Ints, Floats]:
    """One row for each distinct combination, in the order of the columns, and how often it occurs."""
    _, first, count = np.unique(np.column_stack(columns), axis=0, return_index=True, return_counts=True)
    return first, count.astype(float)


class Limits:
    """The censored rows, as stan/limits.stan declares them. Rows that agree in all that is `alike` count together."""

    def __init__(self, data: Observations, is_logged: bool, key: Ints, *alike: Floats) -> None:
        self._sides, self._key = sides(data), key
        self.measured, beyond = np.flatnonzero(self._sides == 0), np.flatnonzero(self._sides)
        first, count = tally(*(column[beyond] for column in (key, *alike, data.y, self._sides)))
        self.rows = beyond[first]  # one for each distinct limit
        limit = np.log(data.y[self.rows]) if is_logged else data.y[self.rows]
        self._limits = np.array([limit, count, self._sides[self.rows]])

    def data(self, rows: Ints) -> dict[str, Any]:
        """`rows` get a log_lik."""
        return {
            "L": len(self.rows),
            "limits": self._limits,
            "limit_key": self._key[self.rows] + 1,
            "censored": self._sides[rows] if len(self.rows) else NO_ROWS,
        }


def expected_beyond(limit: Floats, side: Ints, mean: Floats | float, sd: float) -> tuple[Floats, Floats]:
    """The mean and variance of a normal value that lies on that side of the limit."""
    z = side * (limit - mean) / sd
    hazard = np.sqrt(2 / np.pi) / special.erfcx(z / np.sqrt(2))
    return mean + side * sd * hazard, sd**2 * np.clip(1 + z * hazard - hazard**2, 0, 1)


def completed(y: Floats, side: Ints) -> Floats:
    """With the values at each limit spread over that tail of one normal, fitted to them all.

    This only sets the scale of default priors, which the limits themselves would make too narrow.
    """
    beyond = np.flatnonzero(side)
    if not len(beyond):
        return y
    first, count = tally(y[beyond], side[beyond])
    limits, directions, measured = y[beyond[first]], side[beyond[first]], y[side == 0]
    centre, scatter, mean, sd = measured.mean(), measured.var(), y.mean(), y.std()
    for _ in range(_ROUNDS):
        means, variances = expected_beyond(limits, directions, mean, sd)
        mean = (len(measured) * centre + count @ means) / len(y)
        squares = len(measured) * (scatter + (centre - mean) ** 2) + count @ (variances + (means - mean) ** 2)
        sd = np.sqrt(squares / len(y))
    in_order, times = beyond[np.lexsort([side[beyond], y[beyond]])], count.astype(int)
    share = (np.arange(len(beyond)) - np.repeat(times.cumsum() - times, times) + 0.5) / np.repeat(times, times)
    log_tail = special.log_ndtr(side[in_order] * (mean - y[in_order]) / sd)
    filled = y.copy()
    filled[in_order] = mean - side[in_order] * sd * special.ndtri_exp(log_tail + np.log(share))
    return filled


def as_recorded(data: Observations, y: Floats) -> Observations:
    """Simulated values, as the instrument that gave these data would have recorded them."""
    if not data.has_limits:
        return replace(data, y=y)
    side, censored = sides(data), np.zeros(len(y), np.int64)
    for direction in np.unique(side[side != 0]):
        limit, *others = np.unique(data.y[side == direction])
        if others or (direction * (data.y - limit) > 0).any():
            raise Refusal(
                f"The limits of {data.y_name} differ between rows, so it is not known at which a simulated value would"
                " be censored. Calibration needs one lower limit, one upper limit, or both."
            )
        is_beyond = direction * (y - limit) > 0
        y, censored = np.where(is_beyond, limit, y), np.where(is_beyond, direction, censored)
    return replace(data, y=y, censored=censored)
