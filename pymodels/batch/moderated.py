"""A test of equal means for each level of a screen, given the noise that was learnt from all of them.

The p-value is conditional on the level's residuals (Ignatiadis and Sen 2025): the tail probability of the differences
between its means, averaged over the posterior of its variances.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pymodels.base.arrays import Floats
from pymodels.batch.spreads import NoisePrior, Spreads, posterior

_TESTING_NODES = np.arange(-13, 4.1, 1.0)  # reach far towards large variances, from which small p-values come
_EXACT = 1e-9  # the variance of a mean that is known, relative to that of the level's other means
_SKEW_REACH = 1.4  # skew stretches a statistic more the larger it is, up to this multiple of the root of the size
_THICKENING, _HEAVY_DF, _MOST_HELP = 0.5, 20, 3  # fitted to simulated tails, for 2 to 8 groups and 3 df or more
_VALUES_AT_ONCE = 2**20  # bounds the memory


@dataclass(frozen=True)
class Means:
    """Each array has a row for each level and a column for each cell."""

    value: Floats
    size: Floats  # the noise's variance over the mean's: 0 for a cell that is absent, inf for a mean that is known
    skewness: float = 0.0  # of the noise


def _weights(size: Floats, variance: Floats) -> Floats:
    """The precision of each mean. Cells are on the last axis."""
    known = np.isinf(size)
    weight = np.where(known, 0, size) / variance
    return np.where(known, weight.sum(axis=-1, keepdims=True) / _EXACT, weight)


def _deviations(value: Floats, weight: Floats) -> Floats:
    value = value - value[..., :1]
    return value - (weight * value).sum(axis=-1, keepdims=True) / weight.sum(axis=-1, keepdims=True)


def _tail(statistic: Floats, weight: Floats, df: Floats) -> Floats:
    """The chance of so large a weighted sum of squares between means whose errors are independent t variables.

    An F distribution like Welch's (1951), with the same mean, serves in the bulk. Far out its tail is too
    light, for there the sum is large because one of the t variables is.
    """
    free = (weight > 0).sum(axis=-1) - 1
    share = np.where(weight > 0, 1 - weight / weight.sum(axis=-1, keepdims=True), 0)
    dominance = (share**2).sum(axis=-1) / free  # 1 if one error dominates, when the F distribution is exact
    denominator_df = free * (free + 2) / (3 * (share**2 / df).sum(axis=-1)) * dominance**_THICKENING
    scale = np.exp(2 * (share / df).sum(axis=-1) / free - 2 / denominator_df)
    bulk = special.fdtrc(free, denominator_df, statistic / (free * scale))
    # The others add to a large sum, the more so if their tails are heavy. That leaves less for the one.
    others = (free[..., None] - share) * np.minimum(1 + _HEAVY_DF / df, _MOST_HELP)
    left = statistic[..., None] ** 2 / (statistic[..., None] + others + _EXACT)
    alone = 2 * special.stdtr(df, -np.sqrt(left / np.maximum(share, _EXACT**2)))
    far_out = statistic > 2 * (free + 1)
    return np.where(far_out, np.maximum(bulk, np.minimum(alone.sum(axis=-1), 1)), bulk)


def _stretch(means: Means, typical: Floats, variance: Floats, own_share: Floats) -> Floats:
    """By how much skewed noise has stretched each level's statistic, from the first term of its Edgeworth series.

    Skew cancels between groups of one size and spread. Otherwise a mean strays far on the long side of the noise, and
    on the short side it comes with too small a spread; `own_share`, the part of the variance that is estimated from
    the level itself, says which of the two prevails.
    """
    usual, own = _weights(means.size, typical), _weights(means.size, variance)
    scores = _deviations(means.value, usual) * np.sqrt(usual)
    direction = scores / np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), _EXACT)
    length = np.sqrt((own * _deviations(means.value, own) ** 2).sum(axis=1))
    skewness = means.skewness * direction**3 / np.sqrt(np.maximum(means.size, 1))
    slope = (skewness * (1 - 3 * own_share)).sum(axis=1) / 6
    size = (direction**2 * np.where(np.isinf(means.size), 0, means.size)).sum(axis=1)
    return 1 + np.maximum(slope, 0) * np.minimum(length, _SKEW_REACH * np.sqrt(size))


def variances(spreads: Spreads, prior: NoisePrior) -> Floats:
    """An estimate of each cell's variance: the reciprocal of its posterior mean precision, nearly."""
    grid = posterior(spreads, prior, _TESTING_NODES)
    precision = (grid.weight * grid.precision).sum(axis=1, keepdims=True)
    prior_df = 2 * prior.cell_shape
    return (prior_df * prior.typical / precision + spreads.squares) / (prior_df + spreads.df)


def p_values(means: Means, spreads: Spreads, prior: NoisePrior) -> Floats:
    grid, prior_df = posterior(spreads, prior, _TESTING_NODES), 2 * prior.cell_shape
    shared_df = 1 / (1 / prior_df + 1 / (2 * prior.level_shape))
    stretch = _stretch(means, prior.typical, variances(spreads, prior), spreads.df / (spreads.df + shared_df))
    found = np.empty(len(stretch))
    pieces = 1 + grid.weight.size * spreads.df.shape[1] // _VALUES_AT_ONCE
    for rows in np.array_split(np.arange(len(found)), pieces):
        df = prior_df + spreads.df[rows, None]
        expected = prior.typical[rows, None] / grid.precision[rows, :, None]
        weight = _weights(means.size[rows, None], (prior_df * expected + spreads.squares[rows, None]) / df)
        statistic = (weight * _deviations(means.value[rows, None], weight) ** 2).sum(axis=-1)
        found[rows] = (grid.weight[rows] * _tail(statistic / stretch[rows, None] ** 2, weight, df)).sum(axis=1)
    return np.clip(found, np.finfo(float).tiny, 1)
