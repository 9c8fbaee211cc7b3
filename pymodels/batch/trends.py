"""A test that y does not depend on x, for each level of a screen, with power for straight and bent trends."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pymodels.base.arrays import Floats, generator
from pymodels.batch.spreads import NoisePrior, Spreads, baselines, learn, single_cell_p

_BEND = 4.0  # the bent shape makes 63% of its change over the first quarter of the values of x
_LARGEST_P = 0.9  # in a combination, lest one shape that sees nothing outvote the others
_ROUNDING = 1e-12  # the least share of a level's sum of squares that a shape leaves
_FLAT = 0.02  # levels with a smaller p-value are not shuffled, for a real trend would pass for wild noise
_SHUFFLES = 40_000  # over all levels
_RESOLVED = 30  # below the p-value that this many shuffles reach, their count is too noisy to use
_VALUES_AT_ONCE = 2**22  # bounds the memory and time that the shuffles of one long level take


def _shapes(x: Floats) -> Floats:
    """Contrasts of unit length: straight in x, straight in its rank, and quick to level off."""
    distinct, rank = np.unique(x, return_inverse=True)
    position = rank / (len(distinct) - 1)
    shapes = np.array([(x - x.min()) / np.ptp(x), position, -np.exp(-_BEND * position)])
    shapes -= shapes.mean(axis=1, keepdims=True)
    return shapes / np.linalg.norm(shapes, axis=1, keepdims=True)


def _left(totals: Floats, slope: Floats) -> Floats:
    return np.maximum(totals - slope**2, _ROUNDING * totals)


def _combined(priors: Sequence[NoisePrior], slopes: Floats, totals: Floats, df: Floats) -> Floats:
    """The shapes' tests, joined by the Cauchy combination (Liu and Xie 2020), which allows for their likeness."""
    each = [single_cell_p(prior, slope, _left(totals, slope), df) for prior, slope in zip(priors, slopes, strict=True)]
    scores = 1 / np.tan(np.pi * np.clip(each, np.finfo(float).tiny ** 0.5, _LARGEST_P))
    return np.arctan2(1, scores.mean(axis=0)) / np.pi


def _guarded(p: Floats, shuffled: Floats) -> Floats:
    """No smaller than the share of shuffles that do as well. A wild value at an extreme x looks like a trend, and it
    does so as often in shuffled data. Beyond the best shuffles, p keeps the factor by which it was raised there."""
    ordered = np.sort(shuffled, axis=None)
    reached = np.maximum(p, ordered[min(_RESOLVED, len(ordered) - 1)])
    return p * np.maximum(np.searchsorted(ordered, reached, "right") / len(ordered) / reached, 1)


def p_values(curves: Sequence[tuple[Floats, Floats]]) -> Floats:
    """Each curve is x and y, in the order of x."""
    contrasts, centred = [_shapes(x) for x, _ in curves], [y - y.mean() for _, y in curves]
    totals, df = np.array([(y @ y, len(y) - 2) for y in centred]).T
    slopes = np.array([shapes @ y for shapes, y in zip(contrasts, centred, strict=True)]).T
    halves = np.array([[half.mean() for half in np.array_split(y, 2)] for _, y in curves])
    covariate, no_group = baselines(halves, np.ones_like(halves)), np.full((len(df), 1), -1)
    priors = [learn(Spreads(_left(totals, slope)[:, None], df[:, None], no_group, covariate))[0] for slope in slopes]

    p = _combined(priors, slopes, totals, df)
    flat = np.flatnonzero(p > _FLAT)
    if not len(flat):
        return p
    rng, rounds = generator(0, "shuffles"), 1 + int(min(_SHUFFLES / len(flat), _VALUES_AT_ONCE / df[flat].max()))
    shuffled = [contrasts[level] @ rng.permuted(np.tile(centred[level], (rounds, 1)), axis=1).T for level in flat]
    priors = [replace(prior, typical=prior.typical[flat]) for prior in priors]
    return _guarded(p, _combined(priors, np.stack(shuffled, axis=-1), totals[flat], df[flat]))
