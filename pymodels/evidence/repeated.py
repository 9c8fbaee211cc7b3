"""The integral over a long parameter whose entries are independent and of a few kinds, in time linear in its length."""

from dataclasses import dataclass

import numpy as np

from pymodels.base.arrays import Floats, Gradient, Ints, LogDensity
from pymodels.evidence import quadrature, structure

_MOST_KINDS = 32  # each costs a quadrature
_TOLD_AT = 8  # values, at which entries of one kind have the same slope
_MOST_DOUBT = 0.05  # of the whole mass; a larger error comes from tails that may never fade
_TAILS = np.array([1e-7, 1e-4, 1e-2])  # probabilities beyond which no entry may have a wall of its own
_LOG_REACH = 30  # further out on a log or logit scale, a density may vanish by rounding alone


@dataclass(frozen=True)
class Repeated:
    log_mass: float
    se: float
    lines: list[quadrature.Line]
    kinds: Ints  # the line of each entry

    def quantiles(self, probabilities: Floats) -> Floats:
        points = np.empty_like(probabilities)
        for kind, line in enumerate(self.lines):
            points[:, self.kinds == kind] = line.quantile(probabilities[:, self.kinds == kind])
        return points

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self.quantiles(rng.random((count, len(self.kinds))))


def recognise(
    log_density: LogDensity, gradient: Gradient, faithful: quadrature.Faithful, points: Floats, rng: np.random.Generator
) -> Repeated | None:
    """None unless the entries are independent, of a few kinds, and free of walls. `points` are any that it allows."""
    size = points.shape[1]
    if not structure.are_independent(gradient, points):
        return None
    shared = np.outer(rng.choice(points.ravel(), _TOLD_AT), np.ones(size))
    heights, slopes = gradient(shared)
    _, first, kinds = np.unique(slopes.T, axis=0, return_index=True, return_inverse=True)
    if len(first) > _MOST_KINDS or not np.isfinite(heights).all():
        return None
    axes = quadrature.Axes(shared[0], np.full(size, points.std()))
    beyond = quadrature.ends(log_density, faithful, axes, first)
    if not (beyond.log_mass < np.inf).all():
        return None
    lines, counts = quadrature.integrate(log_density, axes, first, beyond), np.bincount(kinds)
    log_mass = heights[0] + counts @ [line.log_mass - heights[0] for line in lines]
    found = Repeated(float(log_mass), float(counts @ [line.se for line in lines]), lines, kinds)
    if not found.se < _MOST_DOUBT or any(len(line.walls) for line in lines):
        return None
    far = found.quantiles(np.outer([*_TAILS, *(1 - _TAILS)], np.ones(size)))
    far = np.where(faithful(far)[:, None], far, np.clip(far, -_LOG_REACH, _LOG_REACH))
    return found if np.isfinite(log_density(far)[faithful(far)]).all() else None
