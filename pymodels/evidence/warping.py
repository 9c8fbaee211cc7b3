"""Integrals of smooth densities whose axes are each skewed, as the logs of variances are."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import interpolate, special

from pymodels.base.arrays import Floats, LogDensity, log_mean_exp
from pymodels.evidence import importance
from pymodels.evidence.bridge import Effort, Integral
from pymodels.evidence.modes import Mode

MOST_DIMENSIONS = 24  # above, importance sampling seldom vouches for its result, and trying costs more than NUTS

_STEPS = np.sinh(np.linspace(-4.5, 4.5, 61))  # in sds at the mode: fine near it, and out to 45 for exponential tails
_KNOTS = np.linspace(-4, 4, 17)  # normal scores at which the map is fixed; beyond them it goes straight on
_SUBDIVISIONS = 8  # of each step, in summing the density along it
_FADED = 30.0  # log units below the peak, beyond which a line holds no mass that matters
_LINE_ROUNDS, _LINE_POINTS, _LINE_ERROR = 5, 129, 1e-6


@dataclass(frozen=True)
class Warp:
    """From coordinates in which the density is nearly normal along each axis, to its own."""

    maps: list[interpolate.PchipInterpolator]

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        """The points, and the log of the Jacobian."""
        inside = np.clip(scores, _KNOTS[0], _KNOTS[-1])
        values, slopes = (
            np.column_stack([curve(column, order) for curve, column in zip(self.maps, inside.T, strict=True)])
            for order in (0, 1)
        )
        return values + slopes * (scores - inside), np.log(slopes).sum(axis=1)


def _warp(log_density: LogDensity, mode: Mode) -> Warp | None:
    """Each axis is followed along the line on which the others have their means, which gives about its marginal."""
    sds = np.sqrt(np.diag(mode.covariance))
    lines = mode.point + _STEPS[:, None] * (mode.covariance / sds[:, None])[:, None, :]
    heights = log_density(lines.reshape(-1, len(sds))).reshape(len(sds), -1)
    fine = np.interp(np.arange(0, len(_STEPS) - 1, 1 / _SUBDIVISIONS), np.arange(len(_STEPS)), _STEPS)
    maps = []
    for centre, sd, logs in zip(mode.point, sds, heights, strict=True):
        logs = interpolate.pchip_interpolate(_STEPS, np.maximum(logs - logs.max(), -10 * _FADED), fine)
        masses = np.exp((logs[1:] + logs[:-1]) / 2) * np.diff(fine)
        quantiles = np.interp(special.ndtr(_KNOTS), np.cumsum(masses) / masses.sum(), fine[1:])
        maps.append(interpolate.PchipInterpolator(_KNOTS, centre + sd * quantiles))
    return Warp(maps) if all((curve(_KNOTS, 1) > 0).all() for curve in maps) else None


def sample(
    log_density: LogDensity, mode: Mode, rng: np.random.Generator, effort: Effort, effective: int = 0
) -> importance.Weighted | None:
    """As importance.sample, for one mode."""
    if not mode.smooth or not (warp := _warp(log_density, mode)):
        return None

    def warped(scores: Floats) -> Floats:
        points, log_jacobian = warp(scores)
        return log_density(points) + log_jacobian

    sds = np.sqrt(np.diag(mode.covariance))
    normal = replace(mode, point=0 * sds, covariance=mode.covariance / np.outer(sds, sds))
    if not (found := importance.sample(warped, [normal], rng, effort, effective)):
        return None
    points, log_jacobian = warp(found.points)
    return replace(found, points=points, log_densities=found.log_densities - log_jacobian)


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
