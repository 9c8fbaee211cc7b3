"""From the observations of a screen's levels to a p-value for each: of a difference in means, or of a trend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from pymodels.base.arrays import Floats, Ints
from pymodels.batch import moderated, trends
from pymodels.batch.moderated import Means
from pymodels.batch.spreads import NoisePrior, Spreads, baselines, learn
from pymodels.data.observations import Observations

_ROUNDING = 1e-12  # a spread below this share of the values is none
_SKEW_BIAS = 6  # the skewness of n values understates that of the noise by about 1 + 6 / n
_LOG_SCALE_COST = 2.0  # log units by which logarithms must describe the noise better
_MOSTLY = 0.9  # the share of levels that must be positive for logarithms to be tried; the rest keep their scale
_NORMALISED_TO = (0, 1, 100)
_COUNT_OFFSET = 0.5  # gives a count of zero a logarithm


@dataclass(frozen=True)
class Question:
    """What the compared models ask of each level."""

    side: str | None = None  # "greater" or "less", if that is the only effect that they allow
    logarithms: bool = False  # they all describe log y
    counts: bool = False
    reuse: int = 1  # how many levels each observation is part of


@dataclass(frozen=True)
class Summary:
    """All that the tests need of one level, so that a screen need not hold every level's observations at once."""

    key: str  # puts the levels in an order that depends on their data alone
    labels: tuple[str, ...]  # of its groups; none for one sample, whose null value is then a first group
    moments: Floats  # a row for each group: its size, its mean, and the sums of its residuals' squares and cubes
    log_moments: Floats | None  # the same for log y, if y is positive
    curve: tuple[Floats, Floats] | None
    size: int
    left_out: int
    is_plain: bool = True  # every y is a value, and none is a limit, a label or a count out of some size


def _moments(groups: Sequence[Floats], null_value: float | None) -> Floats:
    rows = [] if null_value is None else [(np.inf, null_value, 0.0, 0.0)]
    for y in groups:
        mean = y.mean()
        residuals = y - mean if np.ptp(y) > _ROUNDING * abs(mean) else np.zeros(1)
        rows.append((len(y), mean, residuals @ residuals, residuals**2 @ residuals))
    return np.array(rows)


def summarise(data: Observations, counts: bool = False) -> Summary:
    groups = [y + _COUNT_OFFSET for y in data.by_group()] if counts else data.by_group()
    null_value = data.null_value if data.shape in ("sample", "pairs") else None
    log_moments = None
    if min(y.min() for y in groups) > 0 and (null_value is None or null_value > 0):
        log_moments = _moments([np.log(y) for y in groups], None if null_value is None else np.log(null_value))
    labels, curve = data.labels if data.shape == "groups" else (), None if data.x is None else (data.x, data.y)
    is_plain = not (data.has_limits or data.y_labels) and data.trials is None and data.offset is None
    moments = _moments(groups, null_value)
    return Summary(data.fingerprint, labels, moments, log_moments, curve, len(data.y), data.left_out, is_plain)


def _skewness(sizes: Floats, squares: Floats, cubes: Floats) -> float:
    """Of the noise, from that of each cell. It is shrunk to zero unless it stands out from its error."""
    telling = (squares > 0) & (sizes > 2)
    if telling.sum() < 2:
        return 0.0
    sizes, shape = sizes[telling], cubes[telling] / squares[telling] ** 1.5
    each = shape * sizes * np.sqrt(sizes - 1) / (sizes - 2) * (1 + _SKEW_BIAS / sizes)
    weights = (sizes - 2) / (sizes - 2).sum()
    mean = weights @ each
    doubt = 4 * weights**2 @ (each - mean) ** 2  # the square of two standard errors
    return float(mean - doubt / mean) if mean**2 > doubt else 0.0


def _normalised(levels: Sequence[Summary], constant: np.ndarray, group: Ints) -> np.ndarray:
    """The constant cells whose mean is known. In the others a tie is rounding, and hides the usual noise."""
    known = np.zeros_like(constant)
    for number in np.unique(group[constant & (group >= 0)]):
        known[group == number] = constant[group == number].mean() > 0.5
    for row, cell in np.argwhere(constant & (group < 0)).tolist():  # no other level can speak for these
        known[row, cell] = levels[row].moments[cell, 1] in _NORMALISED_TO
    return known & constant


def _cells(levels: Sequence[Summary], question: Question, logarithms: bool) -> tuple[Means, Spreads]:
    names = {name: place for place, name in enumerate(sorted({name for level in levels for name in level.labels}))}
    shape = (len(levels), max(len(level.moments) for level in levels))
    moments, group = np.zeros((*shape, 4)), np.full(shape, -1)
    for row, level in enumerate(levels):
        moments[row, : len(level.moments)] = level.log_moments if logarithms else level.moments
        if question.reuse == 1:
            group[row, : len(level.labels)] = [names[label] for label in level.labels]
    size, value, squares, cubes = np.moveaxis(moments, -1, 0)
    df = np.where(squares > 0, size - 1, 0)
    if not question.counts:
        size[_normalised(levels, (df == 0) & (size > 0), group)] = np.inf
    covariate = baselines(np.exp(value) if logarithms else value, size > 0) if question.reuse == 1 else None
    return Means(value, size, _skewness(size, squares, cubes)), Spreads(squares, df, group, covariate, question.reuse)


def _tested(means: Means, spreads: Spreads, prior: NoisePrior, side: str | None) -> Floats:
    p = moderated.p_values(means, spreads, prior)
    if side is None:
        return p
    one_sided = np.where((means.value[:, 1] > means.value[:, 0]) == (side == "greater"), p / 2, 1 - p / 2)
    return np.where((means.size > 0).sum(axis=1) == 2, one_sided, np.nan)  # more groups have no side


def _of_logs(levels: Sequence[Summary], question: Question) -> Floats | None:
    """None if the noise is no simpler on a log scale."""
    means, spreads = _cells(levels, question, logarithms=True)
    prior, log_likelihood = learn(spreads)
    if question.logarithms:
        return _tested(means, spreads, prior, question.side)
    log_jacobian = -np.sum(spreads.df * means.value)  # of the residuals, at each cell's geometric mean
    gain = log_likelihood + log_jacobian - learn(_cells(levels, question, logarithms=False)[1])[1]
    if gain / question.reuse <= _LOG_SCALE_COST:
        return None
    # Where spreads differ, equal medians are not equal means. A discovery must reject both.
    lift = np.where(np.isinf(means.size), 0, moderated.variances(spreads, prior) / 2)
    both = (means, replace(means, value=means.value + lift))
    return np.max([_tested(centres, spreads, prior, question.side) for centres in both], axis=0)


def _of_means(levels: Sequence[Summary], question: Question) -> tuple[Floats, np.ndarray]:
    p, names = np.full(len(levels), np.nan), np.full(len(levels), "moderated", dtype=object)
    positive = np.array([level.log_moments is not None for level in levels])
    if positive.mean() >= _MOSTLY and (of_logs := _of_logs(list(compress(levels, positive)), question)) is not None:
        p[positive], names[positive] = of_logs, "moderated, log scale"
    if (left := np.isnan(p)).any():
        means, spreads = _cells(levels, question, logarithms=False)
        p[left] = _tested(means, spreads, learn(spreads)[0], question.side)[left]
    return p, names


def _of_trends(levels: Sequence[Summary], question: Question) -> tuple[Floats, np.ndarray]:
    logarithms = question.logarithms and all(level.log_moments is not None for level in levels)
    curves = [(x, np.log(y) if logarithms else y) for x, y in (level.curve for level in levels if level.curve)]
    return trends.p_values(curves), np.full(len(levels), "moderated trend")


def p_values(levels: Sequence[Summary | None], question: Question) -> tuple[Floats, np.ndarray]:
    """For each level, a p-value and the name of its test. A level that is None or has no spread gets NaN."""
    usable = {place: level for place, level in enumerate(levels) if level is not None and level.moments[:, 2].any()}
    order = sorted(usable, key=lambda place: usable[place].key)  # so that no rounding depends on their order
    found, names = np.full(len(levels), np.nan), np.full(len(levels), "", dtype=object)
    if order:
        test = _of_trends if usable[order[0]].curve else _of_means
        found[order], names[order] = test([usable[place] for place in order], question)
    return found, names
