"""Plots against x, on a log axis where doses call for one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pymodels.analysis import predictive
from pymodels.data.observations import Observations
from pymodels.plots import style

_MOST_TICKS = 7  # that fit on a phone


def against_x(
    title: str, data: Observations, y_label: str, low: float, **size: int
) -> tuple[Any, Callable[[Any], Any]]:
    """A plot against x from `low` upwards, and where to draw each x on it."""
    start = float(predictive.log_axis_start(data)) if low >= 0 else 0
    y_label += "" if data.y_error is None else " (bars: ± known sd)"
    plot = style.canvas(title, data.x_name, y_label, x_axis_type="log" if start else "linear", **size)
    if not (start and low == 0 and data.x is not None):
        return plot, lambda x: x
    stride = int(np.log10(data.x.max() / start) // _MOST_TICKS) + 1
    ticks = [start * 10**power for power in range(0, 60, stride)]
    plot.xaxis.update(ticker=ticks, major_label_overrides={start: "0"})
    return plot, lambda x: np.maximum(x, start)
