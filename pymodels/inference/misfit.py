"""Statistics of residuals, and their joint test against replicates.

Residuals come as rows: those of the data sets that are `tested`, then those of replicates for which the model is true.
A statistic has a value for each row, and is large where the fit is bad. Its null distribution is the replicates'.
Each is put on a scale, mostly that of a log likelihood ratio, on which its tail falls at least exponentially.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pymodels.base.arrays import Floats, Ints
from pymodels.base.arrays import spread as evenly
from pymodels.inference.replicates import Tangent

_WAVES = 24  # cosines from which smooth trends are made
_TREND_SIZES = (1, 2, 3, 5, 8, 16)  # a trend is sought among this many of the smoothest patterns
_PLACES, _PEAK_WIDTH = 40, 0.1  # where steps and peaks are sought, and a peak's sd as a share of the points
_ABSORBED = 0.1  # a pattern is taken as fitted if the parameters leave less than this share of its square
_FANS = np.array([-3, -2, -1.2, -0.6, -0.25, -0.1, 0.1, 0.25, 0.6, 1.2, 2, 3])  # log variance for one sd of a pattern
_VARIANCE_FLOOR = 1e-3  # of the pooled variance, so that tied values are not infinite evidence
_HUMP_SHARE, _FEWEST_FOR_HUMPS = 0.15, 6  # the least share of the values in a hump, and the least values for two
_MOST_GROUPS = 12  # in which humps are sought one by one
_TAIL = 0.1  # the share of the replicates to which an exponential tail is fitted
_COUNTED = 10  # a p-value is a plain count if at least this many replicates are as extreme
_TINY = 1e-12  # keeps a perfect fit from dividing by zero
_CONSTANT = 1e-6  # a statistic that varies less among the replicates is fixed by the fit


class Statistic(NamedTuple):
    values: Floats
    fault: str  # what a large value means
    weight: float = 1  # its share of the test's false alarms, relative to the test's other statistics


@dataclass(frozen=True)
class Design:
    starts: Ints  # where each run of observations with the same group and x begins
    x: Floats | None
    name: str  # of x, or else of the groups
    tangent: Tangent
    errors: Floats | None = None  # the known ones, if there are any

    def as_residuals(self, patterns: Floats) -> Floats:
        """A pattern in y shows most in the standardised residuals of the rows with the smallest errors."""
        if self.errors is None:
            return patterns
        weights = self.errors.min() / self.errors
        return patterns * (weights / np.sqrt(np.mean(weights**2)))[:, None]

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.tangent.shifts))

    @property
    def freedom(self) -> int:
        return self.tangent.shifts.shape[0] - self.tangent.shifts.shape[1]

    @property
    def kept(self) -> Floats:
        """The share of each observation's variance that stays in its residual."""
        return 1 - (self.tangent.shifts**2).sum(axis=1)

    def sums(self, rows: Floats) -> Floats:
        return np.add.reduceat(rows, self.starts, axis=1)

    def cells_left(self, basis: Floats) -> float:
        """How many of the cells' levels these orthonormal columns leave free."""
        return len(self.starts) - float((self.sums(basis.T) ** 2 / self.sizes).sum())


def _ranks(x: Floats) -> Floats:
    """From 0 to 1. Patterns are drawn in the rank of x, so that doses on any scale are evenly spread."""
    _, level, sizes = np.unique(x, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - sizes / 2)[level] / len(x)


def _cosines(x: Floats, count: int) -> Floats:
    """A constant and ever shorter waves."""
    return np.cos(np.pi * np.outer(_ranks(x), np.arange(min(count, len(np.unique(x))))))


def _steps_and_peaks(x: Floats) -> Floats:
    ranks = _ranks(x)
    places = np.unique(ranks)
    offsets = ranks[:, None] - places[evenly(len(places), _PLACES)]
    return np.hstack([offsets > 0, np.exp(-0.5 * (offsets / _PEAK_WIDTH) ** 2)])


def _outside(columns: Floats, basis: Floats) -> Floats:
    return columns - basis @ (basis.T @ columns)


def _explained(part: Floats, whole: Floats, freedom_left: float) -> Floats:
    """The log likelihood ratio for a pattern that explains this part of a sum of squares."""
    return -freedom_left / 2 * np.log(np.maximum(1 - part / np.maximum(whole, _TINY), _TINY))


def trend(residuals: Floats, design: Design) -> Iterator[Statistic]:
    """Smooth patterns, steps and peaks in x, and the cells' lack of fit against the scatter within them."""
    squares, shifts = (residuals**2).sum(axis=1), design.tangent.shifts
    if design.x is not None:
        fault = f"its residuals follow a trend in {design.name}"
        waves = design.as_residuals(_cosines(design.x, _WAVES))
        waves /= np.linalg.norm(waves, axis=0) * (1 + np.arange(waves.shape[1]))  # long waves are the likelier
        patterns, sizes, _ = np.linalg.svd(_outside(waves, shifts), full_matrices=False)
        available = min((sizes**2 > _ABSORBED / waves.shape[1] ** 2).sum(), 2 * design.freedom // 3)
        parts = np.cumsum((residuals @ patterns[:, : max(_TREND_SIZES)]) ** 2, axis=1)
        for count in _TREND_SIZES:
            if count <= available:
                yield Statistic(_explained(parts[:, count - 1], squares, design.freedom - count), fault)
        local = _outside(design.as_residuals(_steps_and_peaks(design.x)), shifts)
        lengths = np.linalg.norm(local, axis=0)
        left = lengths**2 > _ABSORBED
        if left.any() and design.freedom > 2:
            part = ((residuals @ (local[:, left] / lengths[left])) ** 2).max(axis=1)
            yield Statistic(_explained(part, squares, design.freedom - 1), fault, weight=3)
    elif len(design.starts) > 1:
        fault = "its residuals differ between the groups"
    else:
        fault = "the values lie to one side of what it predicts"
    between = design.cells_left(shifts)
    if 0.5 < between < design.freedom - 0.5:
        part = (design.sums(residuals) ** 2 / design.sizes).sum(axis=1)
        yield Statistic(_explained(part, squares, design.freedom - between), fault, weight=2)


def spread(residuals: Floats, design: Design) -> Iterator[Statistic]:
    """The size of the scatter where the model fixes it, and its changes along x or between groups."""
    squares, kept, stretches = residuals**2, design.kept, design.tangent.stretches
    total = np.maximum(squares.sum(axis=1), _TINY)
    if not stretches.size:
        yield Statistic(total, "the values scatter more than it allows", weight=3)
        yield Statistic(-np.log(total), "the values scatter less than it predicts", weight=0.5)
    if design.x is not None:
        waves = _cosines(design.x, 3)[:, 1:]
        waves -= waves.mean(axis=0)
        free = _outside(waves, stretches)
        for wave, pattern, weight in zip(waves.T, free.T, (3, 1), strict=False):  # a fan, then a bulge or a waist
            if pattern @ pattern > _ABSORBED * (wave @ wave):
                pattern = (pattern - np.average(pattern, weights=kept)) / pattern.std()
                best = (squares @ np.exp(np.outer(pattern, _FANS))).min(axis=1)
                ratio = _explained(total - best, total, design.freedom)
                yield Statistic(ratio, f"the scatter changes with {design.name}", weight)
        return
    freedoms = design.sums(kept[None])[0]
    used = freedoms > 0.5
    common = stretches if stretches.size else np.full((len(kept), 1), len(kept) ** -0.5)
    if used.sum() > 1 and design.cells_left(common) - (~used).sum() > 0.5:
        sums, freedoms = design.sums(squares)[:, used], freedoms[used]
        pooled = np.maximum(sums.sum(axis=1, keepdims=True), _TINY) / freedoms.sum()
        bartlett = -np.log(sums / freedoms / pooled + _VARIANCE_FLOOR) @ freedoms / 2
        yield Statistic(bartlett, "the scatter differs between the groups", weight=2)


def _two_humps(ordered: Floats) -> Floats:
    """How much of each sorted row's scatter the best cut into two clusters explains (Engelman and Hartigan's test)."""
    count = ordered.shape[1]
    centred = ordered - ordered.mean(axis=1, keepdims=True)
    fewest = max(2, round(_HUMP_SHARE * count))
    below = np.arange(fewest, count - fewest + 1)
    between = np.cumsum(centred, axis=1)[:, below - 1] ** 2 * (count / (below * (count - below)))
    return _explained(between.max(axis=1), (centred**2).sum(axis=1), count - 2)


def shape(residuals: Floats, design: Design) -> Iterator[Statistic]:
    """Skew, wild values, heavy tails and two humps."""
    kept = design.kept
    used = kept > _ABSORBED
    if design.freedom - design.tangent.stretches.shape[1] < 1 or used.sum() < 3:
        return
    ordered = np.sort(residuals[:, used] / np.sqrt(kept[used]), axis=1)
    count, squares = ordered.shape[1], np.maximum((residuals**2).sum(axis=1), _TINY)
    ranks = np.linspace(-1, 1, count)
    l_skewness = ordered @ (ranks**2 - np.mean(ranks**2)) / np.maximum(ordered @ ranks, _TINY)
    yield Statistic(np.arctanh(np.minimum(abs(l_skewness), 1 - _TINY)) ** 2, "the residuals are skewed", weight=2)
    far = "some values lie too far out"
    yield Statistic(_explained((ordered[:, [0, -1]] ** 2).max(axis=1), squares, design.freedom - 1), far, weight=1.5)
    yield Statistic(np.log(squares) / 2 - np.log(abs(ordered).sum(axis=1) + _TINY), far, weight=0.5)
    if count < _FEWEST_FOR_HUMPS:
        return
    humps = "the residuals form two humps"
    yield Statistic(_two_humps(ordered), humps, weight=2)
    if design.x is None and len(design.starts) > 1:
        largest = np.argsort(-design.sizes, kind="stable")[:_MOST_GROUPS]
        largest = largest[design.sizes[largest] >= _FEWEST_FOR_HUMPS]
        for start, size in zip(design.starts[largest], design.sizes[largest], strict=True):
            yield Statistic(_two_humps(np.sort(residuals[:, start : start + size], axis=1)), humps, 2 / len(largest))


def surprise(values: Floats, tested: int) -> Floats:
    """Minus the log of the share of replicates that reach each value, with an exponential fitted to the upper tail."""
    values = values.round(9)  # equal counts must tie, whatever the order of the sums
    null = np.sort(values[tested:])
    reach = len(null) - np.searchsorted(null, values)
    counted = -np.log((reach + 1) / (len(null) + 1))
    threshold = null[-round(_TAIL * len(null))]
    excess = null[null > threshold] - threshold
    if len(excess) < _COUNTED:
        return counted
    return np.where(values > threshold, np.log(len(null) / len(excess)) + (values - threshold) / excess.mean(), counted)


def _p_values(surprises: Floats, tested: int) -> Floats:
    """Beyond the replicates, each further unit of surprise makes a row e times rarer."""
    own, null = surprises[:tested], np.sort(surprises[tested:])
    reach = len(null) - np.searchsorted(null, own)
    beyond = (_COUNTED + 1) * np.exp(null[-_COUNTED] - own)
    return np.maximum(np.where(reach >= _COUNTED, reach + 1, beyond) / (len(null) + 1), np.finfo(float).tiny)


class Outcome(NamedTuple):
    surprises: Floats  # for each row, that of its worst statistic
    p_values: Floats  # for each row that is tested,
    faults: list[str]  # and what its worst statistic means


def worst_of(statistics: Sequence[Statistic], tested: int) -> Outcome | None:
    """One test from several statistics: each row is judged by its most surprising one. None if none of them varies."""
    varying = [statistic for statistic in statistics if np.ptp(statistic.values[tested:]) > _CONSTANT]
    if not varying:
        return None
    weights = np.array([statistic.weight for statistic in varying])
    each = np.array([surprise(one.values, tested) for one in varying]) + np.log(weights / weights.sum())[:, None]
    worst, faults = each.max(axis=0), [varying[place].fault for place in each[:, :tested].argmax(axis=0)]
    return Outcome(worst, _p_values(worst, tested), faults)


def jointly(outcomes: Sequence[Outcome], tested: int) -> Outcome:
    """One test from several, which share its false alarms equally."""
    replicates = len(outcomes[0].surprises) - tested
    edge = -round(_TAIL / 4 * replicates)  # about where each must reject, for 5% in all
    each = np.array([outcome.surprises - np.sort(outcome.surprises[tested:])[edge] for outcome in outcomes])
    faults = [outcomes[place].faults[row] for row, place in enumerate(each[:, :tested].argmax(axis=0))]
    return Outcome(worst := each.max(axis=0), _p_values(worst, tested), faults)
