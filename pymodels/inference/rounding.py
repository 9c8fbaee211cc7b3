"""How measurements were rounded when they were written down, so that simulated ones can have the same ties."""

import numpy as np

from pymodels.base.arrays import Floats

_FINEST_GRID = 20  # parts of the smallest gap between values; finer rounding than that makes hardly any ties
_DIGITS = (2, 3, 4)  # significant digits; a single one cannot be told from small whole numbers
_FLOAT_ERROR = 1e-12  # relative; what a change of units leaves between equal values
_OFF_GRID = 1e-3  # of a step, which is itself found from two inexact values
_OFF_DIGIT = 1e-6  # of a last digit, whose worth is exact


def resolution(y: Floats) -> float:
    """The step to which the values were rounded, in whatever units they now are; 0 if there is no sign of one."""
    values = np.unique(y)
    if len(values) <= 2:  # any two values lie on a grid as wide as their gap, so count from zero
        values = np.union1d(values, [0])
    gaps = np.diff(values)
    gaps = gaps[gaps > _FLOAT_ERROR * abs(values).max()]
    if not len(gaps):
        return 0.0
    steps = gaps.min() / np.arange(1, _FINEST_GRID + 1)
    multiples = gaps / steps[:, None]
    on_grid = (abs(multiples - multiples.round()) < _OFF_GRID).all(axis=1)
    return float(steps[on_grid.argmax()]) if on_grid.any() else 0.0


def _last_place(values: Floats, digits: int) -> Floats:
    sizes = np.where(values == 0, 1e-300, abs(values))
    return 10.0 ** (np.floor(np.log10(sizes) + _FLOAT_ERROR) + 1 - digits)


def significant_digits(y: Floats, step: float) -> int | None:
    """The digits that were kept, if that left several of the larger values coarser than `step`, as in 9.8, 10, 11."""
    for digits in _DIGITS:
        places = _last_place(y, digits)
        if np.allclose(y / places, np.round(y / places), rtol=0, atol=_OFF_DIGIT):
            return digits if np.sum(places > 2 * step) > 1 else None
    return None


def rounded_like(values: Floats, y: Floats) -> Floats:
    """`values`, as they would have been written down by whoever wrote down y."""
    step = resolution(y)
    rounded = y[0] + step * np.round((values - y[0]) / step) if step else values
    if digits := significant_digits(y, step):
        places = _last_place(values, digits)
        rounded = np.where(places > step, places * np.round(values / places), rounded)
    return np.where((values > 0) & (rounded < step / 2), values, rounded) if y.min() > 0 else rounded
