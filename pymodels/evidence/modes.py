"""Find a density's modes from many starts at once, in any units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from pymodels.base.arrays import Floats, Gradient, LogDensity

NEGLIGIBLE = 12.0  # log units of mass below the best mode
_LENGTHS = np.array([8, 2, 1, 0.3, 0.04])
_CLIPPED_LENGTHS = np.array([1, 0.3, 0.04])
_RESOLVED = 1e-9  # of a coordinate; across less than this, no real mode falls off on both sides
NEWTON_UP_TO = 25  # dimensions; above, L-BFGS does the travelling


@dataclass(frozen=True)
class Mode:
    """Where a climb ended. Unless it is `smooth`, the covariance only gives the scale."""

    point: Floats
    log_density: float
    covariance: Floats
    log_mass: float  # by Laplace's approximation
    smooth: bool  # the gradient vanishes and the Hessian is negative definite
    hits: int = 1

    def squared_distance(self, points: Floats) -> Floats:
        scale = np.sqrt(np.diag(self.covariance))
        offsets = (points - self.point) / scale
        return np.einsum("ij,ji->i", offsets, np.linalg.solve(self.covariance / np.outer(scale, scale), offsets.T))


def _curvature(gradient: Gradient, points: Floats, slopes: Floats, scale: Floats, sign: float = 1) -> Floats:
    """Minus the Hessian at each point, by differences of gradients over a small part of the local scale."""
    count, d = points.shape
    steps = np.maximum(1e-4 * np.minimum(scale, np.maximum(1, abs(points))), 1e3 * np.spacing(abs(points)))
    steps = (points + sign * steps) - points
    probes = points[:, None, :] + steps[:, :, None] * np.eye(d)
    change = slopes[:, None, :] - gradient(probes.reshape(-1, d))[1].reshape(count, d, d)
    curvature = change / steps[:, :, None]
    curvature[~np.isfinite(curvature)] = 0
    return curvature / 2 + curvature.swapaxes(1, 2) / 2


def _decompose(curvature: Floats) -> tuple[Floats, Floats, Floats]:
    """Each coordinate's scale, and the eigensystem of the curvature in those scales."""
    diagonal = abs(np.diagonal(curvature, axis1=1, axis2=2))
    scale = np.where(diagonal > 1e-200, diagonal, 1e-12) ** -0.5
    values, vectors = np.linalg.eigh(np.clip(curvature * scale[:, :, None] * scale[:, None, :], -1e6, 1e6))
    return scale, values, vectors


def _travel(gradient: Gradient, start: Floats) -> Floats:
    def loss(point: Floats) -> tuple[float, Floats]:
        value, slope = gradient(point[None])
        return (-value[0], -slope[0]) if np.isfinite(value[0] + slope.sum()) else (1e300, np.zeros_like(point))

    return optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 300, "ftol": 1e-10}).x


def _newton(log_density: LogDensity, gradient: Gradient, points: Floats, rounds: int) -> tuple[Floats, Floats]:
    """The points where the climbs ended, and the scales there.

    Climbs that get nowhere are left out, but for the highest if it is above the rest: it shows that they fall short.
    """
    count, d = points.shape
    scales, shrink = np.ones((count, d)), np.ones(count)
    active, ended, best = np.arange(count), np.zeros(count, bool), -np.inf
    for round_ in range(rounds):
        here = points[active]
        heights, slopes = gradient(here)
        slopes[~np.isfinite(slopes)] = 0
        scale, values, vectors = _decompose(_curvature(gradient, here, slopes, scales[active]))
        scales[active] = scale
        along = np.einsum("nij,ni->nj", vectors, slopes * scale) / np.maximum(abs(values), 1e-12)
        step = scale * np.einsum("nij,nj->ni", vectors, along)
        gain = np.einsum("ni,ni->n", step, slopes)
        reach = np.maximum(2, abs(here))
        moves = np.concatenate(
            [step[:, None] * _LENGTHS[:, None], np.clip(step, -reach, reach)[:, None] * _CLIPPED_LENGTHS[:, None]], 1
        )
        trials = here[:, None] + moves * shrink[active, None, None]
        reached = log_density(trials.reshape(-1, d)).reshape(len(active), -1)
        reached[reached == np.inf] = -np.inf
        better = reached.max(axis=1) > heights + 1e-10
        points[active[better]] = trials[np.arange(len(active)), reached.argmax(axis=1)][better]
        shrink[active] = np.where(better, np.minimum(1, 30 * shrink[active]), shrink[active] / 300)
        done = (gain < 1e-6) | (shrink[active] < 1e-9)
        ended[active[done]] = True
        best = heights[done].max(initial=best)
        hopeless = (round_ > 30) & (heights + 100 * gain < best - 2 * NEGLIGIBLE)
        active = active[~done & ~hopeless]
        if not len(active):
            break
    if len(active):
        heights = log_density(points[active])
        ended[active[heights.argmax()]] = heights.max() > best + 1
    return points[ended], scales[ended]


def _describe(gradient: Gradient, point: Floats, scale: Floats) -> Mode:
    height, slope = gradient(point[None])
    forward, backward = (_curvature(gradient, point[None], slope, scale[None], sign) for sign in (1, -1))
    (scale,), (values,), (vectors,) = _decompose(forward / 2 + backward / 2)
    gain = np.sum((vectors.T @ (slope[0] * scale)) ** 2 / np.maximum(values, 1e-12))
    kinked = np.abs((forward - backward)[0] * np.outer(scale, scale)).max() > 0.1
    smooth = bool(values.min() > 1e-11 and gain < 1e-3 and not kinked)
    values = values if smooth else np.maximum(abs(values), 1e-3)
    half = scale[:, None] * vectors / np.sqrt(values)
    log_volume = 0.5 * len(point) * np.log(2 * np.pi) + np.log(scale).sum() - 0.5 * np.log(values).sum()
    return Mode(point, float(height[0]), half @ half.T, float(height[0] + log_volume), smooth)


def _is_neck(log_density: LogDensity, mode: Mode) -> bool:
    """Whether a climb ran down a funnel until rounding stopped it. Such a peak is too narrow to hold any mass."""
    step = _RESOLVED * mode.point * np.cos(np.arange(len(mode.point)))  # in no special direction
    return bool((log_density(mode.point + np.array([step, -step])) < mode.log_density - 1).all())


def climb(log_density: LogDensity, gradient: Gradient, starts: Floats, known: Sequence[Mode] = ()) -> list[Mode]:
    """The distinct modes that these starts lead to, with those already known; the heaviest first."""
    modes = list(known)
    with np.errstate(all="ignore"):
        starts = starts[np.isfinite(log_density(starts))]
        if not len(starts):
            return modes
        far = starts.shape[1] > NEWTON_UP_TO
        starts = np.array([_travel(gradient, start) for start in starts]) if far else starts
        for point, scale in zip(*_newton(log_density, gradient, starts, 12 if far else 150), strict=True):
            same = next((i for i, mode in enumerate(modes) if mode.squared_distance(point[None])[0] < 0.25), None)
            if same is not None:
                modes[same] = replace(modes[same], hits=modes[same].hits + 1)
                continue
            mode = _describe(gradient, point, scale)
            if np.isfinite(mode.log_mass) and (mode.smooth or not _is_neck(log_density, mode)):
                modes.append(mode)
    return sorted(modes, key=lambda mode: -mode.log_mass)


def merged(known: Sequence[Mode], found: Sequence[Mode]) -> list[Mode]:
    new = [mode for mode in found if all(other.squared_distance(mode.point[None])[0] >= 0.25 for other in known)]
    return sorted([*known, *new], key=lambda mode: -mode.log_mass)


def separated(log_density: LogDensity, first: Floats, second: Floats) -> bool:
    """Whether a valley lies on the line between two points."""
    heights = log_density(np.linspace(first, second, 33))
    return bool(heights.min() < min(heights[0], heights[-1]) - 1)


def significant(log_density: LogDensity, modes: Sequence[Mode]) -> list[Mode]:
    """The modes that hold mass enough to matter, and that a valley parts from each heavier one."""
    kept: list[Mode] = []
    for mode in modes:
        if mode.log_mass > modes[0].log_mass - NEGLIGIBLE and all(
            separated(log_density, mode.point, other.point) for other in kept
        ):
            kept.append(mode)
    return kept


def distinct_smooth(log_density: LogDensity, modes: Sequence[Mode]) -> list[Mode]:
    """A mode that is not smooth has only a rough mass, so it must outweigh these by far to rule them out."""
    return significant(
        log_density, [mode for mode in modes if mode.smooth and mode.log_mass > modes[0].log_mass - 4 * NEGLIGIBLE]
    )


def survey(log_density: LogDensity, gradient: Gradient, candidates: Floats, starts: int) -> list[Mode]:
    """Climb from the best candidates and from arbitrary ones; look much harder once there is a second mode."""
    heights = log_density(candidates)
    candidates, heights = candidates[np.isfinite(heights)], heights[np.isfinite(heights)]
    best = np.argsort(-heights)[: starts // 2]
    order = np.concatenate([best, np.setdiff1d(np.arange(len(candidates)), best)])
    modes = climb(log_density, gradient, candidates[order[:starts]])
    if modes:  # a sign that is not identified is the commonest cause of a second mode
        d, point = candidates.shape[1], modes[0].point
        mirrored = point * np.concatenate([-np.ones((1, d)), 1 - 2 * np.eye(d)])
        alike = log_density(mirrored) > modes[0].log_density - 4 * NEGLIGIBLE
        mirrored = mirrored[alike & (modes[0].squared_distance(mirrored) > 25)]
        modes = climb(log_density, gradient, mirrored[:starts], modes)
    if sum(mode.smooth for mode in modes) > 1 or len(significant(log_density, modes)) > 1:
        modes = climb(log_density, gradient, candidates[order[starts : 7 * starts]], modes)
    return modes


def nearest(modes: Sequence[Mode], points: Floats) -> np.ndarray:
    """For each point, the index of the mode whose Laplace fit is highest there."""
    return np.argmax([mode.log_density - 0.5 * mode.squared_distance(points) for mode in modes], axis=0)


def missed(log_density: LogDensity, modes: Sequence[Mode], draws: Floats, log_mass: float) -> list[Mode]:
    """The modes that would add to `log_mass`, the integral around these draws, and that the draws never reached."""
    found = []
    for mode in modes:
        if mode.log_mass > log_mass - NEGLIGIBLE + 3:
            distances = mode.squared_distance(draws)
            if distances.min() > special.chdtri(draws.shape[1], 1e-3) and all(
                separated(log_density, mode.point, point) for point in (draws[distances.argmin()], draws.mean(axis=0))
            ):
                found.append(mode)
    return found
