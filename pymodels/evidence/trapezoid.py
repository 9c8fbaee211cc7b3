"""The integral of a smooth density in very few dimensions, by the trapezoid rule."""

import numpy as np

from pymodels.base.arrays import Floats, LogDensity, log_mean_exp
from pymodels.evidence.bridge import Integral

_FADED = 30.0  # log units below the peak, beyond which a line holds no mass that matters
_LINE_ROUNDS, _LINE_POINTS, _LINE_ERROR = 5, 129, 1e-6
_LEFT_OUT = 1e-4  # of the mass; a grid that leaves out more is too narrow


def along_line(log_density: LogDensity, low: float, high: float) -> Integral | None:
    """The trapezoid rule in one dimension, narrowed to where the mass is. None unless it has faded at both ends."""
    count = _LINE_POINTS
    for rounds in range(1, _LINE_ROUNDS + 1):
        nodes = np.linspace(low, high, count)
        heights = log_density(nodes[:, None])
        live = np.flatnonzero(heights > heights.max() - _FADED)
        if not len(live) or live[0] == 0 or live[-1] == count - 1:
            return None
        fine, coarse = (float(log_mean_exp(heights[:-1:step])) + np.log(high - low) for step in (1, 2))
        if abs(fine - coarse) < _LINE_ERROR and len(live) > count / 8:
            return Integral(fine, max(abs(fine - coarse), _LINE_ERROR / 100), rounds * count, "quadrature")
        low, high = nodes[live[0] - 1], nodes[live[-1] + 1]
        count = 2 * count - 1 if len(live) > count / 2 else count
    return None


def on_grid(heights: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """The log integrals of many densities, and their errors, from their logs on one grid: densities by nodes by nodes.

    The steps must resolve every peak. The error is infinite unless a density is falling, and has faded, at each edge.
    """
    count, axes = len(heights), range(1, heights.ndim)
    tops = heights.reshape(count, -1).max(axis=1)
    values = np.exp(heights - np.expand_dims(tops, tuple(axes)))
    totals, beyond = values.reshape(count, -1).sum(axis=1), np.zeros(count)
    for axis in axes:
        for edge, inner in ((0, 1), (-1, -2)):
            last, before = (heights.take(node, axis).reshape(count, -1).max(axis=1) for node in (edge, inner))
            share = values.take(edge, axis).reshape(count, -1).sum(axis=1) / totals
            beyond += np.where(last < before, share / np.expm1(before - last), np.inf)  # as a geometric series
    coarse = values[:, *(slice(None, None, 2) for _ in axes)].reshape(count, -1).sum(axis=1) * 2 ** len(axes)
    # For a smooth density that has faded, halving the step at least squares the error.
    errors = (coarse / totals - 1) ** 2 + beyond + _LINE_ERROR
    return tops + np.log(totals * steps.prod()), np.where(beyond < _LEFT_OUT, errors, np.inf)
