"""What a likelihood that was written by hand integrates to, over its observations."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from pymodels.base.arrays import Floats
from pymodels.base.errors import ModelError

type OfData = Callable[[Floats], Floats]
"""From the observations to a log likelihood at each of some fixed points."""

_STEPS = np.linspace(-13, 13, 131)  # of sinh: from a thousandth of the data's scale to two hundred times it
_FINEST = 1e-3
_FADED = 9.0  # log units by which the outermost nodes must lie below the sum
_PAIRS = 8  # of neighbouring observations that are tried for dependence
_MOST_COUNTS = 600  # values of one count that are summed
_COUNT_REACH, _COUNT_MARGIN = 3, 40  # counts are summed to 3 max(y) + 40, where a tail that suits the data has faded
_ATOL, _RTOL = 1e-6, 1e-9  # a smaller mixed difference of log densities is rounding


class Nodes(NamedTuple):
    values: Floats
    log_weights: Floats
    open_ends: tuple[int, ...]  # the nodes beyond which the support goes on


def _on_interval(value: float, spread: float, low: float, high: float) -> Nodes:
    t, log_weights = _FINEST * np.sinh(_STEPS), np.log(_FINEST * np.cosh(_STEPS) * (_STEPS[1] - _STEPS[0]))
    if np.isinf(low) and np.isinf(high):
        return Nodes(value + spread * t, log_weights + np.log(spread), (0, -1))
    if np.isinf(low) or np.isinf(high):
        edge, sign = (low, 1) if np.isinf(high) else (high, -1)
        distance = max(abs(value - edge), _FINEST * spread) * np.exp(t)
        return Nodes(edge + sign * distance, log_weights + np.log(distance), (0, -1))
    share = special.expit(special.logit((value - low) / (high - low)) + t)
    return Nodes(low + (high - low) * share, log_weights + np.log((high - low) * share * (1 - share)), (0, -1))


def supports(y: Floats, is_whole: bool, low: float, high: float) -> Iterator[Callable[[float], Nodes]]:
    """Ways to lay nodes over what y could be: its declared range, then narrower ones that the data allow."""
    if is_whole:
        tops = [1.0] if y.max() <= 1 and np.isinf(high) else []
        for first in dict.fromkeys([low if np.isfinite(low) else min(0, y.min()), min(1, y.min())]):
            for last in [*tops, high]:
                values = np.arange(first, min(last, _COUNT_REACH * y.max() + _COUNT_MARGIN) + 1)
                if len(values) <= _MOST_COUNTS:
                    nodes = Nodes(values, np.zeros(len(values)), (-1,) if values[-1] < last else ())
                    yield lambda value, nodes=nodes: nodes  # type: ignore[misc]
        return
    ranges = [(low, high), (max(low, 0), high), (max(low, 0), min(high, 1))]
    for start, end in dict.fromkeys(ranges):
        if start <= y.min() and y.max() <= end:
            yield lambda value, start=start, end=end: _on_interval(value, y.std() or 1.0, start, end)  # type: ignore[misc]


def log_area(of_data: OfData, y: Floats, index: int, nodes: Nodes) -> Floats:
    """The integral over one observation, with the others as they are. NaN where it does not fade."""
    blank, heights = np.full(len(of_data(y)), -np.inf), []
    for value in nodes.values:
        try:
            heights.append(np.fmax(of_data(np.where(np.arange(len(y)) == index, value, y)), -np.inf))
        except ModelError:  # outside the data's declared bounds
            heights.append(blank)
    terms = np.array(heights) + nodes.log_weights[:, None]
    total = special.logsumexp(terms, axis=0)
    return np.where((terms[list(nodes.open_ends)] < total - _FADED).all(axis=0), total, np.nan)


def _are_dependent(of_data: OfData, y: Floats) -> bool:
    """Whether changing two neighbours differs from changing each. It is tried at a few places, which is quick."""
    here = of_data(y)
    for first in np.unique(np.linspace(0, len(y) - 2, _PAIRS).astype(int)) if len(y) > 1 else ():
        other = np.where(y == y.max(), y.min(), y.max())
        changed = ([first], [first + 1], [first, first + 1])
        try:
            one, two, both = (of_data(np.where(np.isin(np.arange(len(y)), which), other, y)) for which in changed)
        except ModelError:  # outside the data's declared bounds
            continue
        if (abs(both - one - two + here) > _ATOL + _RTOL * (abs(both) + abs(here))).any():
            return True
    return False


def normalised(of_data: OfData, y: Floats, lay: Callable[[float], Nodes]) -> Floats | None:
    """The log likelihood with every constant, if the observations are independent given the parameters.

    Dependent ones give the product of their conditionals, which differs from the likelihood by more than a constant.
    """
    if _are_dependent(of_data, y):
        return None
    here = of_data(y)
    total = np.zeros(len(here))
    for index, value in enumerate(y):
        total += here - log_area(of_data, y, index, lay(value))
        if np.isnan(total).any():
            return None
    return total
