"""Which statistics of some numbers a printed cell agrees with, and how much that says."""

import math
import re

import numpy as np

from pymodels.arrays import Floats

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
AMONG_THE_DATA = ("median", "minimum", "maximum")  # each of these is, or may be, one of the data
_REPEAT = 0.05  # the least chance that a datum repeats an earlier one, as at a floor or a ceiling
_MOST_DIGITS = 17  # that a float holds
_TIE = 1e-9  # relative allowance for a value that lies halfway between two printed ones


def last_digit(value: float, cell: str) -> float:
    """What the last printed digit of a cell is worth, whatever its decimal mark, exponent and unit."""
    digits = re.sub(r"\D", "", re.split(r"(?<=\d)\s*[^\W\d]", cell)[0])
    if value and digits.strip("0"):
        return abs(value) / int(digits.lstrip("0")[:_MOST_DIGITS])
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


def chances(value: float, step: float, values: Floats, data_step: float) -> dict[str, float]:
    """For each statistic of `values` that rounds to `value`, the chance that one more datum would agree as well.

    `step` is what the last digit of `value` is worth, and `data_step` that of the data.
    """
    exact = statistics(values)
    # A sheet that shows rounded data has worked out its summaries from the unrounded ones.
    slack = data_step / math.sqrt(len(values)) if data_step < 0.5 and step > data_step / 2 else 0
    # The range over which a datum's chance is spread: that of a bell near the data, with a heavy tail beyond them.
    spread, distance = max(exact["standard deviation"], data_step), abs(value - exact["mean"])
    reach = min(2.5 * spread + distance * (distance / spread), 2.5 * spread + 5 * distance)
    found, is_repeat = {}, value in values
    for name, statistic in exact.items():
        width = min(step, data_step) if name in ("count", "minimum", "maximum") else step + slack
        if abs(value - statistic) <= width / 2 + _TIE * abs(statistic):
            ties = np.count_nonzero(values == value) - (name in AMONG_THE_DATA)
            found[name] = min(1, max(width / reach, ties / len(values), _REPEAT if is_repeat else 0))
    return found
