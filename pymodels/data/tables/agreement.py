"""Which statistics of some numbers a printed cell agrees with, and how much that says."""

import math
import re
import sys

import numpy as np

from pymodels.base.arrays import Floats

# Roughly, the share of the summaries under tables that have each statistic.
PREVALENCE = {
    "mean": 0.8,
    "standard deviation": 0.5,
    "standard error": 0.3,
    "count": 0.2,
    "sum": 0.15,
    "median": 0.1,
    "minimum": 0.1,
    "maximum": 0.1,
    "%CV": 0.1,
    "CV": 0.05,
    "variance": 0.05,
    "population standard deviation": 0.05,
    "population standard error": 0.01,
    "population variance": 0.01,
    "population %CV": 0.01,
}
_AMONG_THE_DATA = ("median", "minimum", "maximum")  # each of these is, or may be, one of the data
_REPEAT = 0.05  # the least chance that a datum repeats an earlier one, or is some small whole number
_COARSE = 0.3  # that a coarse number which stands apart from the data is exactly some statistic of them
_FEW_STEPS = 20  # from zero; data on so short a ladder agree with their own statistics all the time
_ON_A_RUNG = 1e-9  # allowance for the rounding of a step such as 0.1
_SKEWED_REACH = 6  # times its own size: the range for a datum among others that span orders of magnitude
_MOST_DIGITS = 17  # that a float holds
_TIE = 1e-13  # relative allowance for a value that lies halfway between two printed ones
_BELL = 2.5  # sds: sqrt(2 pi), the width of a box as high as a normal's peak
_TAIL = 5  # times the distance from the mean, the most by which the range grows


def last_digit(value: float, cell: str) -> float:
    """What the last printed digit of a cell is worth, whatever its decimal mark, exponent and unit."""
    digits = re.sub(r"\D", "", re.split(r"(?<=\d)\s*[^\W\d]", cell)[0])
    if value and digits.strip("0"):
        return max(abs(value) / int(digits.lstrip("0")[:_MOST_DIGITS]), sys.float_info.min)
    return 10.0 ** -min(max(len(digits) - 1, 0), _MOST_DIGITS)


def statistics(values: Floats) -> dict[str, float]:
    n, mean = len(values), float(values.mean())
    found = {"mean": mean, "count": n, "sum": n * mean, "median": float(np.median(values))}
    squares = float(((values - mean) ** 2).sum())
    for variance, kind in ((squares / max(n - 1, 1), ""), (squares / n, "population ")):
        sd = math.sqrt(variance)
        found |= {f"{kind}standard deviation": sd, f"{kind}standard error": sd / math.sqrt(n)}
        found |= {f"{kind}variance": variance, f"{kind}%CV": 100 * sd / mean if mean else math.nan}
    return found | {"CV": found["%CV"] / 100, "minimum": float(values.min()), "maximum": float(values.max())}


def is_coarse(values: Floats) -> bool:
    """Whether all are small multiples of one step, as counts, scores and evenly spaced series are."""
    sizes = np.unique(np.append(abs(values), 0))
    ladders = (sizes / step for step in (1, np.diff(sizes).min(initial=np.inf)))
    return any(rungs[-1] <= _FEW_STEPS and abs(rungs - rungs.round()).max() < _ON_A_RUNG for rungs in ladders)


def coarse_chances(value: float, values: Floats, is_apart: bool) -> dict[str, float]:
    """As `chances`, for coarse numbers. Only exact agreement counts, and it says nothing of a row among the data."""
    chance = _COARSE if is_apart or value > values.max() else 1
    return {name: chance for name, statistic in statistics(values).items() if math.isclose(value, statistic)}


def chances(value: float, step: float, values: Floats, data_step: float) -> dict[str, float]:
    """For each statistic of `values` that rounds to `value`, the chance that one more datum would agree as well.

    `step` is what the last digit of `value` is worth, and `data_step` that of the data.
    """
    exact = statistics(values)
    # A sheet that shows rounded data has worked out its summaries from the unrounded ones.
    slack = data_step / math.sqrt(len(values)) if data_step < 0.5 and step > data_step / 2 else 0
    # The range over which a datum's chance is spread: that of a bell near the data, with a heavy tail beyond them.
    spread, distance = max(exact["standard deviation"], data_step), abs(value - exact["mean"])
    reach = _BELL * spread + distance * min(distance / spread, _TAIL)
    if 2 * spread > abs(exact["mean"]):
        reach = min(reach, _SKEWED_REACH * max(abs(value), step))
    found = {}
    is_common = abs(values - value).min() <= step / 2 or value in range(_FEW_STEPS)
    for name, statistic in exact.items():
        width = min(step, data_step) if name in ("count", "minimum", "maximum") else step + slack
        width += 2 * _TIE * abs(statistic)
        if abs(value - statistic) <= width / 2 and (statistic or not value):
            ties = np.count_nonzero(values == value) - (name in _AMONG_THE_DATA)
            found[name] = min(1, max(width / reach, ties / len(values), _REPEAT if is_common else 0))
    return found
