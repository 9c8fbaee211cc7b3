"""Integrals of a density along its coordinate axes, all axes at once, out to infinity."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymodels.base.arrays import Floats, Ints

type Faithful = Callable[[Floats], np.ndarray]
"""Whether floating point still represents each of these points, or the density there is an artefact."""

# First intervals in t, on each side. The last ends near 1e97 scales, short of where a square would overflow.
_KNOTS = np.array([1.5, 3, 4.5, 6, 8, 10, 13, 16, 20, 28, 40, 60, 100, 160, 225])
_NODES = np.linspace(0, 1, 9)
_BOOLE = np.array([7, 32, 12, 32, 14, 32, 12, 32, 7]) / 180  # the rule on each half of an interval
_COARSE = np.array([7, 0, 32, 0, 12, 0, 32, 0, 7]) / 90  # and on the whole, whose gap from that is the error
_SEARCHED = 20  # out to 10^8 scales, every interval is searched for a peak
_BLOCK = 2**21  # coordinates held at once

# Tails
_BISECTIONS = 12  # find the last faithful t to within 0.06
_TAIL_POINTS = np.array([1, 0.9, 0.8])  # of the distance reached: they give two rates of decay, to compare
_POWER_BEYOND = 1e4  # no log or logit is faithful this far out, so the coordinate is the parameter itself
_LEAST_RATE = 1e-6  # a slower decay is rounding on a flat density
_FADED = 100  # log units below the mass near the base, where a tail holds nothing
_DOUBT = 3  # times the change between the two rates, since the rate may go on changing

# Intervals. Heights are in log units below the highest point so far.
_TOLERANCE = 3e-6  # of the whole mass, for one interval's error: far below the error of any evidence
_MOST_HALVINGS = 45  # then an interval is near the spacing of floating point
_MOST_INTERVALS = 2000  # for each line; more means noise that no halving resolves
_EMPTY, _SLIGHT_WALL, _SLIGHT_PEAK = 35, 25, 20  # how low a far interval, a wall and a hidden peak cease to matter
_SHARP_BEND = 2  # a second difference above this means a peak narrower than the nodes' spacing
_PEAK_OFFSET = 1.2  # spacings from a node, within which its parabola's top is believed
_GAIN = 60  # halving the step divides a smooth integrand's error by 64, so the gap overstates it by nearly that
_LOG_UNDERFLOW = -700  # exp of this is still a number


@dataclass(frozen=True)
class Axes:
    """Lines through one point. Position t on line i lies scale[i] * sinh(t) along coordinate i."""

    base: Floats
    scale: Floats

    def coordinate(self, axis: Ints | int, t: Floats) -> Floats:
        return self.base[axis] + self.scale[axis] * np.sinh(t)

    def apply(self, function: Callable[[Floats], np.ndarray], axis: Ints, t: Floats) -> np.ndarray:
        shape = np.broadcast_shapes(axis.shape, t.shape)
        axis, t = np.broadcast_to(axis, shape).ravel(), np.broadcast_to(t, shape).ravel()
        rows, out = max(1, _BLOCK // len(self.base)), []
        for start in range(0, max(len(t), 1), rows):
            which = axis[start : start + rows]
            points = np.tile(self.base, (len(which), 1))
            points[np.arange(len(which)), which] = self.coordinate(which, t[start : start + rows])
            out.append(function(points))
        return np.concatenate(out).reshape(shape)


@dataclass(frozen=True)
class Ends:
    """For each axis (rows) and direction (columns): how far the density can be trusted, and what lies beyond."""

    reach: Floats
    log_mass: Floats  # inf if the density does not fade
    log_doubt: Floats  # of that mass, since it is extrapolated


@dataclass(frozen=True)
class Line:
    log_mass: float
    se: float
    nodes: Floats
    cumulative: Floats
    walls: Floats  # coordinates just beyond where the density drops to zero

    def quantile(self, probabilities: Floats) -> Floats:
        return np.interp(probabilities, self.cumulative, self.nodes)


def ends(log_density: Callable[[Floats], Floats], faithful: Faithful, axes: Axes, which: Ints) -> Ends:
    """Tails that outlast floating point fade exponentially on a log or logit scale, or else as a power."""
    axis, signs = which[:, None], np.array([-1.0, 1.0])
    inside, outside = np.zeros((len(which), 2)), np.full((len(which), 2), _KNOTS[-1])
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        good = axes.apply(faithful, axis, signs * middle)
        inside, outside = np.where(good, middle, inside), np.where(good, outside, middle)
    reached = axes.scale[axis] * np.sinh(inside)
    tail = np.minimum(reached, abs(axes.coordinate(axis, signs * inside)))  # which starts no sooner than the origin
    distance = reached[..., None] - tail[..., None] * (1 - _TAIL_POINTS)
    t = signs[:, None] * np.arcsinh(distance / axes.scale[axis, None])
    heights = axes.apply(log_density, axis[..., None], t)
    power = distance[..., :1] > _POWER_BEYOND
    gauge = np.where(power, np.log(distance), distance)
    heights = heights + np.where(power, gauge, 0)
    rates = -np.diff(heights) / np.diff(gauge)
    tails = np.where(rates > _LEAST_RATE, heights[..., :1] - np.log(rates), np.inf)
    faded = heights[..., 0] < log_density(axes.base[None])[0] + np.log(axes.scale[axis]) - _FADED
    doubt = tails[..., 0] + np.log(abs(rates[..., 1] / rates[..., 0] - 1) * _DOUBT)
    return Ends(signs * inside, np.where(faded, -np.inf, tails[..., 0]), np.where(faded, -np.inf, doubt))


def _hidden_peak(heights: Floats) -> Floats:
    """How high a peak between the nodes may be, such as the far component of a mixture: its flanks give it away."""
    bend = 2 * heights[:, 1:-1] - heights[:, :-2] - heights[:, 2:]
    offset = (heights[:, 2:] - heights[:, :-2]) / (2 * bend)
    unresolved = (bend > _SHARP_BEND) & (bend < np.inf) & (abs(offset) < _PEAK_OFFSET)
    return np.where(unresolved, heights[:, 1:-1] + bend * (offset**2 / 2 + 0.5), -np.inf).max(axis=1)


def integrate(log_density: Callable[[Floats], Floats], axes: Axes, which: Ints, beyond: Ends) -> list[Line]:
    """Adaptive Boole's rule. Its nodes include each interval's ends, so it follows walls and narrow peaks."""

    def integrand(line: Ints, t: Floats) -> Floats:
        return axes.apply(log_density, which[line], t) + np.log(axes.scale[which[line]] * np.cosh(t))

    count = len(which)
    knots = np.clip(np.concatenate([-_KNOTS[::-1], [0], _KNOTS]), beyond.reach[:, :1], beyond.reach[:, 1:])
    heights = integrand(np.arange(count)[:, None], knots)
    top = heights.max(axis=1)
    high = np.maximum(heights[:, 1:], heights[:, :-1]) > top[:, None] - _EMPTY
    live = (high | (abs(knots[:, 1:]) <= _SEARCHED)) & (np.diff(knots) > 0)
    line, left, size = np.nonzero(live)[0], knots[:, :-1][live], np.diff(knots)[live]
    mass, error, finished = np.zeros(count), np.zeros(count), []
    for depth in range(_MOST_HALVINGS):
        t = left[:, None] + size[:, None] * _NODES
        heights = integrand(line[:, None], t)
        previous = top.copy()
        np.maximum.at(top, line, heights.max(axis=1))
        mass, error = mass * np.exp(previous - top), error * np.exp(previous - top)
        values = np.exp(heights - top[line, None])
        fine, gap = size * (values @ _BOOLE), size * abs(values @ (_BOOLE - _COARSE))
        done = gap <= _TOLERANCE * (mass + np.bincount(line, fine, count))[line]
        done &= ~(_hidden_peak(heights) > top[line] - _SLIGHT_PEAK)
        done |= depth == _MOST_HALVINGS - 1 or len(line) > _MOST_INTERVALS * count
        mass += np.bincount(line[done], fine[done], count)
        smooth = np.isfinite(heights).all(axis=1)
        error += np.bincount(line[done], (gap / np.where(smooth, _GAIN, 1))[done], count)
        finished.append((line[done], t[done], heights[done]))
        left = t[~done][:, [0, len(_NODES) // 2]].ravel()  # each unfinished interval becomes its two halves
        line, size = np.repeat(line[~done], 2), np.repeat(size[~done] / 2, 2)
        if not len(line):
            break
    owner, t, heights = (np.concatenate(parts) for parts in zip(*finished, strict=True))
    tails, doubts = np.exp(beyond.log_mass - top[:, None]), np.exp(beyond.log_doubt - top[:, None]).sum(axis=1)
    lines = []
    for i, total in enumerate(mass + tails.sum(axis=1)):
        nodes, first = np.unique(t[owner == i], return_index=True)
        logs = heights[owner == i].ravel()[first]
        zero = np.isinf(logs)
        beside = np.convolve(logs > top[i] - _SLIGHT_WALL, [1, 0, 1], "same") > 0
        walls = axes.coordinate(which[i], nodes[zero & beside])
        quarters = np.arange(4 * len(nodes) - 3) / 4  # a finer grid, for smoother quantiles
        grid = np.interp(quarters, np.arange(len(nodes)), nodes)
        values = np.exp(np.interp(grid, nodes, np.maximum(logs - top[i], _LOG_UNDERFLOW)))
        running = tails[i, 0] + np.concatenate([[0], np.cumsum(np.diff(grid) * (values[1:] + values[:-1]) / 2)])
        cumulative = running / (running[-1] + tails[i, 1])
        se = (error[i] + doubts[i]) / total
        lines.append(Line(top[i] + np.log(total), se, axes.coordinate(which[i], grid), cumulative, walls))
    return lines
