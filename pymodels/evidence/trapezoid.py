"""The integral of a smooth density in one dimension."""

import numpy as np

from pymodels.base.arrays import LogDensity, log_mean_exp
from pymodels.evidence.bridge import Integral

_FADED = 30.0  # log units below the peak, beyond which a line holds no mass that matters
_LINE_ROUNDS, _LINE_POINTS, _LINE_ERROR = 5, 129, 1e-6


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
