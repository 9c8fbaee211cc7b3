"""Find a density's modes from many starts at once, in any units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from pymodels.base.arrays import Floats, Gradient, Ints, LogDensity

NEGLIGIBLE = 12.0  # log units of mass below the best mode
_RESOLVED = 1e-9  # of a coordinate; across less than this, no real mode falls off on both sides
NEWTON_UP_TO = 25  # dimensions; above, L-BFGS does the travelling
SEARCHED_UP_TO = 300  # dimensions; above, Hessians cost more than chains, and a mode says little of where the mass is
# Gradients in one search. A run of NUTS takes 100,000 to 1,000,000. Seconds would not give the same result twice.
_BUDGET = 12_000
_LAST_CLIMBS = 2  # the highest, which go on when the budget is spent, for at most a quarter as much again

# Curvature. Its eigenvalues are in units of each coordinate's own scale, so they are near 1.
_PROBE = 1e-4  # of the local scale: short enough for the curvature to be constant, long enough to beat rounding
_PROBE_SPACINGS = 1e3  # of floating point at least, so that a difference keeps three digits
_NO_CURVATURE = 1e-200  # below this a coordinate is flat
_FLAT = 1e-12  # the curvature that a flat direction is given, so that its step is long but finite
_MOST_CURVATURE = 1e6  # keeps the eigensystem finite where a scale is wrong

# Newton's method. All lengths of a step are tried in one batch, which costs less than a line search's round trips.
_LENGTHS = np.array([8, 2, 1, 0.3, 0.04])  # long ones cross exponential tails, and short ones follow curved ridges
_CLIPPED_LENGTHS = np.array([1, 0.3, 0.04])  # of the step with each coordinate clipped, for when one is nearly flat
_LEAST_REACH = 2  # a clipped step moves a coordinate by at most this, or its own size
_SHRINK = 300  # after a failure: just over the span of the lengths, so that the next ones are all new
_REGROW = 30  # after a success: less, so that a climb does not swing between the same two sizes
_STALLED = 1e-9  # a climb whose steps have shrunk this far is at a kink or a wall
_LEAST_RISE = 1e-10  # log units; less is rounding
_ARRIVED = 1e-6  # a gain is the squared distance to the peak in sds, so this is a thousandth of an sd
_NEAR = 25  # and within five sds of a peak, two climbs that meet go on as one
_PATIENCE = 30  # rounds before a climb may be given up,
_OPTIMISM = 100  # which it is if so many times its predicted gain would still leave it negligible
_ROUNDS, _POLISHING_ROUNDS = 150, 12  # from a start, and after L-BFGS has done the travelling
_TRAVEL = {"maxiter": 300, "maxfun": 400, "ftol": 1e-10}  # L-BFGS need only come near

# Describing a mode
_KINK = 0.1  # a curvature that differs by this between the two sides belongs to no smooth peak
_SMOOTH_CURVATURE = 1e-11  # the least at a smooth mode: above what a flat direction is given
_SMOOTH_GAIN = 1e-3  # the most: within 0.03 sd of the peak
_ROUGH_CURVATURE = 1e-3  # the least that another mode is credited with, so that its mass stays finite

# Telling modes apart
_SAME_MODE = 0.25  # squared sds: climbs that end within half an sd found one mode
_OTHER_MODE = 25  # squared sds: a mirror image within five sds is on the same hill
_VALLEY_POINTS = 33  # on the line between two modes
_FAR_BELOW = 4 * NEGLIGIBLE  # a margin for heights and masses that are only rough
_HARDER = 7  # times the starts, once there is a second mode
_HARDER_BUDGET = 3 * _BUDGET  # a second mode costs a run of its own, so the search may cost more too
_WORTH_SAMPLING = 3  # log units above negligible, about 1e-4 of the mass, where a missed mode shows in the evidence
_REACHED = 1e-3  # draws reached a mode if one lies inside the ellipsoid that leaves out this share of its mass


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


def _derivatives(gradient: Gradient, points: Floats, scale: Floats, sign: Floats | float = 1) -> tuple[Floats, ...]:
    """The log density, its gradient, and minus its Hessian by differences over a small part of the local scale."""
    count, d = points.shape
    local = np.minimum(scale, np.maximum(1, abs(points)))
    steps = np.maximum(_PROBE * local, _PROBE_SPACINGS * np.spacing(abs(points)))
    steps = (points + sign * steps) - points  # as floating point will take them
    heights, slopes = gradient((points[:, None] + steps[:, None] * np.eye(d + 1, d)).reshape(-1, d))
    slopes = slopes.reshape(count, d + 1, d)
    curvature = (slopes[:, d:] - slopes[:, :d]) / (2 * steps[:, :, None])
    curvature[~np.isfinite(curvature)] = 0
    return heights[d :: d + 1], slopes[:, d], curvature + curvature.mT


def _decompose(curvature: Floats) -> tuple[Floats, Floats, Floats]:
    """Each coordinate's scale, and the eigensystem of the curvature in those scales."""
    diagonal = abs(np.diagonal(curvature, axis1=1, axis2=2))
    scale = np.where(diagonal > _NO_CURVATURE, diagonal, _FLAT) ** -0.5
    scaled = curvature * scale[:, :, None] * scale[:, None, :]
    values, vectors = np.linalg.eigh(np.clip(scaled, -_MOST_CURVATURE, _MOST_CURVATURE))
    return scale, values, vectors


def _travel(gradient: Gradient, start: Floats) -> Floats:
    def loss(point: Floats) -> tuple[float, Floats]:
        value, slope = gradient(point[None])
        return (-value[0], -slope[0]) if np.isfinite(value[0] + slope.sum()) else (1e300, np.zeros_like(point))

    return optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=_TRAVEL).x


def _moves(points: Floats, steps: Floats) -> Floats:
    """The moves to try for these Newton steps: (point, move, coordinate)."""
    reach = np.maximum(_LEAST_REACH, abs(points))
    clipped = np.clip(steps, -reach, reach)
    return np.concatenate([steps[:, None] * _LENGTHS[:, None], clipped[:, None] * _CLIPPED_LENGTHS[:, None]], axis=1)


def _met(climbs: Ints, others: Ints, points: Floats, roots: Floats, tops: Floats) -> Iterator[tuple[int, int]]:
    """Each of these climbs that has come up to a higher one, by the curvature at both, and the highest such."""
    if len(climbs) and len(others) > 1:
        offsets = points[others] - points[climbs, None]
        own, theirs = offsets @ roots[climbs], (offsets.swapaxes(0, 1) @ roots[others]).swapaxes(0, 1)
        close = np.maximum((own**2).sum(axis=2), (theirs**2).sum(axis=2)) < _SAME_MODE
        highest = others[np.where(close, tops[others], -np.inf).argmax(axis=1)]
        yield from ((one, other) for one, other in zip(climbs, highest, strict=True) if tops[other] > tops[one])


def _newton(
    log_density: LogDensity, gradient: Gradient, points: Floats, rounds: int, budget: int
) -> tuple[Floats, Floats]:
    """The points where the climbs ended, and the scales there.

    Climbs that get nowhere are left out, but for the highest if it is above the rest: it shows that they fall short.
    """
    count, d = points.shape
    scales, shrink, roots = np.ones((count, d)), np.ones(count), np.empty((count, d, d))
    active, ended, best = np.arange(count), np.zeros(count, bool), -np.inf
    leaders, tops, spent = np.arange(count), np.empty(count), 0
    for round_ in range(rounds):
        spent += len(active) * (d + 1)
        here = points[active]
        heights, slopes, curvature = _derivatives(gradient, here, scales[active])
        slopes[~np.isfinite(slopes)] = 0
        scale, values, vectors = _decompose(curvature)
        sizes = np.maximum(abs(values), _FLAT)
        scales[active], roots[active] = scale, vectors * np.sqrt(sizes[:, None]) / scale[:, :, None]
        along = np.einsum("nij,ni->nj", vectors, slopes * scale) / sizes
        step = scale * np.einsum("nij,nj->ni", vectors, along)
        gain = np.einsum("ni,ni->n", step, slopes)
        trials = here[:, None] + _moves(here, step) * shrink[active, None, None]
        reached = log_density(trials.reshape(-1, d)).reshape(len(active), -1)
        reached[reached == np.inf] = -np.inf
        tops[active] = np.maximum(reached.max(axis=1), heights)
        better = tops[active] > heights + _LEAST_RISE
        points[active[better]] = trials[np.arange(len(active)), reached.argmax(axis=1)][better]
        shrink[active] = np.where(better, np.minimum(1, _REGROW * shrink[active]), shrink[active] / _SHRINK)
        done = (gain < _ARRIVED) | (shrink[active] < _STALLED)
        ended[active[done]] = True
        best = heights[done].max(initial=best)
        hopeless = (round_ > _PATIENCE) & (heights + _OPTIMISM * gain < best - 2 * NEGLIGIBLE)
        near_top = active[(gain < _NEAR) & (values[:, 0] > 0) & ~done]
        for follower, leader in _met(near_top, np.append(near_top, np.flatnonzero(ended)), points, roots, tops):
            leaders[leaders == follower] = leaders[leader]
        active = active[~done & ~hopeless & (leaders[active] == active)]
        if spent > budget and len(active) > _LAST_CLIMBS:
            active = active[np.argsort(-log_density(points[active]))[:_LAST_CLIMBS]]
        if not len(active) or spent > budget + budget // 4:
            break
    if len(active):
        heights = log_density(points[active])
        ended[active[heights.argmax()]] = heights.max() > best + 1
    arrivals = leaders[ended[leaders]]
    return points[arrivals], scales[arrivals]


def _describe(gradient: Gradient, point: Floats, scale: Floats) -> Mode:
    height, slope, (forward, backward) = _derivatives(gradient, np.array([point, point]), scale, np.vstack([1.0, -1.0]))
    (scale,), (values,), (vectors,) = _decompose(forward[None] / 2 + backward / 2)
    gain = np.sum((vectors.T @ (slope[0] * scale)) ** 2 / np.maximum(values, _FLAT))
    kinked = np.abs((forward - backward) * np.outer(scale, scale)).max() > _KINK
    smooth = bool(values.min() > _SMOOTH_CURVATURE and gain < _SMOOTH_GAIN and not kinked)
    values = values if smooth else np.maximum(abs(values), _ROUGH_CURVATURE)
    half = scale[:, None] * vectors / np.sqrt(values)
    log_volume = 0.5 * len(point) * np.log(2 * np.pi) + np.log(scale).sum() - 0.5 * np.log(values).sum()
    return Mode(point, float(height[0]), half @ half.T, float(height[0] + log_volume), smooth)


def _is_neck(log_density: LogDensity, mode: Mode) -> bool:
    """Whether a climb ran down a funnel until rounding stopped it. Such a peak is too narrow to hold any mass."""
    step = _RESOLVED * mode.point * np.cos(np.arange(len(mode.point)))  # in no special direction
    return bool((log_density(mode.point + np.array([step, -step])) < mode.log_density - 1).all())


def climb(
    log_density: LogDensity,
    gradient: Gradient,
    starts: Floats,
    known: Sequence[Mode] = (),
    budget: int = _BUDGET,
    up_to: int = SEARCHED_UP_TO,
) -> list[Mode]:
    """The distinct modes that these starts lead to, with those already known; the heaviest first.

    Newton's method takes about `budget` gradients at most. In more dimensions than `up_to`, nothing is sought.
    """
    modes = list(known)
    if starts.shape[1] > up_to:
        return modes
    with np.errstate(all="ignore"):
        starts = starts[np.isfinite(log_density(starts))]
        if not len(starts):
            return modes
        far = starts.shape[1] > NEWTON_UP_TO
        starts = np.array([_travel(gradient, start) for start in starts]) if far else starts
        ends, scales = _newton(log_density, gradient, starts, _POLISHING_ROUNDS if far else _ROUNDS, budget)
        for point, scale in zip(ends, scales, strict=True):
            same = next((i for i, mode in enumerate(modes) if mode.squared_distance(point[None])[0] < _SAME_MODE), None)
            if same is not None:
                modes[same] = replace(modes[same], hits=modes[same].hits + 1)
                continue
            mode = _describe(gradient, point, scale)
            if np.isfinite(mode.log_mass) and (mode.smooth or not _is_neck(log_density, mode)):
                modes.append(mode)
    return sorted(modes, key=lambda mode: -mode.log_mass)


def merged(known: Sequence[Mode], found: Sequence[Mode]) -> list[Mode]:
    new = [mode for mode in found if all(other.squared_distance(mode.point[None])[0] >= _SAME_MODE for other in known)]
    return sorted([*known, *new], key=lambda mode: -mode.log_mass)


def separated(log_density: LogDensity, first: Floats, second: Floats) -> bool:
    """Whether a valley lies on the line between two points."""
    heights = log_density(np.linspace(first, second, _VALLEY_POINTS))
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
        log_density, [mode for mode in modes if mode.smooth and mode.log_mass > modes[0].log_mass - _FAR_BELOW]
    )


def survey(
    log_density: LogDensity, gradient: Gradient, candidates: Floats, starts: int, mirrors: bool = True
) -> list[Mode]:
    """Climb from the best candidates and from arbitrary ones; look much harder once there is a second mode."""
    if candidates.shape[1] > SEARCHED_UP_TO:
        return []
    heights = log_density(candidates)
    candidates, heights = candidates[np.isfinite(heights)], heights[np.isfinite(heights)]
    best = np.argsort(-heights)[: starts // 2]
    order = np.concatenate([best, np.setdiff1d(np.arange(len(candidates)), best)])
    modes = climb(log_density, gradient, candidates[order[:starts]])
    if modes and mirrors:  # a sign that is not identified is the commonest cause of a second mode
        d, point = candidates.shape[1], modes[0].point
        mirrored = point * np.concatenate([-np.ones((1, d)), 1 - 2 * np.eye(d)])
        alike = log_density(mirrored) > modes[0].log_density - _FAR_BELOW
        mirrored = mirrored[alike & (modes[0].squared_distance(mirrored) > _OTHER_MODE)]
        modes = climb(log_density, gradient, mirrored[:starts], modes)
    # In many dimensions, climbs that end at no smooth peak have run out of steps, each at a place of its own.
    rough_ones_count = candidates.shape[1] <= NEWTON_UP_TO
    if sum(mode.smooth for mode in modes) > 1 or (rough_ones_count and len(significant(log_density, modes)) > 1):
        modes = climb(log_density, gradient, candidates[order[starts : _HARDER * starts]], modes, _HARDER_BUDGET)
    return modes


def nearest(modes: Sequence[Mode], points: Floats) -> np.ndarray:
    """For each point, the index of the mode whose Laplace fit is highest there."""
    return np.argmax([mode.log_density - 0.5 * mode.squared_distance(points) for mode in modes], axis=0)


def missed(log_density: LogDensity, modes: Sequence[Mode], draws: Floats, log_mass: float) -> list[Mode]:
    """The modes that would add to `log_mass`, the integral around these draws, and that the draws never reached."""
    found = []
    for mode in modes:
        if mode.log_mass > log_mass - NEGLIGIBLE + _WORTH_SAMPLING:
            distances = mode.squared_distance(draws)
            if distances.min() > special.chdtri(draws.shape[1], _REACHED) and all(
                separated(log_density, mode.point, point) for point in (draws[distances.argmin()], draws.mean(axis=0))
            ):
                found.append(mode)
    return found
