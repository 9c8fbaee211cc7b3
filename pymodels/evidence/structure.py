"""Which coordinates of a density depend on each other, and a change of variables that undoes hierarchies."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph

from pymodels.base.arrays import Floats, Gradient, Ints, LogDensity

_MOST_PARENTS = 8  # a coordinate with more links is no leaf of a hierarchy
_SPARE_PROBES = 6  # beyond a value and a log for each parent: one for the constant, and five to expose a wrong form
_PROBES = 2 * _MOST_PARENTS + _SPARE_PROBES
_OVERDRAW = 4  # times the probes needed, since some fall where the density is zero
_LEAST_SCATTER = 0.3  # of the probes, however narrow the posterior is
_PAIRS = 3  # of points at which links are sought, since one can vanish at a point by chance
_SLOPE_RTOL, _SLOPE_ATOL = 1e-9, 1e-13  # a smaller change in a gradient is rounding
_HEIGHT_ATOL = 1e-7  # and so is a smaller mixed difference of log densities

# Fitting a parabola to each conditional, again and again
_MOST_REFITS = 40  # each changes a width tenfold at most
_LEAST_BEND, _LEAST_GROWTH = 1e-2, 0.1  # which these two see to
_LONGEST_MOVE = 5  # widths, beyond which the parabola is not believed
_SETTLED = 1e-9  # widths; well below the misfit that is allowed
_MISFIT = 1e-5  # of a leaf's location, in its widths, and of its log scale: the form is exact, or it is not used
# Programs use whole numbers, halves (a variance), thirds and quarters as coefficients, and all those are twelfths.
# Rounding to them keeps a zero exact, which matters where a scale is 1e-100.
_DENOMINATOR, _ROUNDING = 12, 1e-6


def _pairs(points: Floats) -> list[tuple[Floats, Floats]]:
    return list(zip(points[: 2 * _PAIRS : 2], points[1::2], strict=False))


def links_by_gradient(gradient: Gradient, points: Floats) -> np.ndarray:
    """The dependence graph: moving one coordinate changes the other's gradient."""
    d = points.shape[1]
    links = np.zeros((d, d), bool)
    for here, there in _pairs(points):
        slopes = gradient(np.concatenate([here[None], here + np.diag(there - here)]))[1]
        links |= abs(slopes[1:] - slopes[0]) > _SLOPE_RTOL * abs(slopes[0]) + _SLOPE_ATOL
    return (links | links.T) & ~np.eye(d, dtype=bool)


def moves_alone(gradient: Gradient, points: Floats, parts: np.ndarray) -> bool:
    """Whether moving each part (a row of booleans) leaves the slopes of all other coordinates as they are."""
    for here, there in _pairs(points):
        slopes = gradient(np.concatenate([here[None], np.where(parts, there, here)]))[1]
        if not (parts | (abs(slopes[1:] - slopes[0]) <= _SLOPE_RTOL * abs(slopes[0]) + _SLOPE_ATOL)).all():
            return False
    return True


def halves(size: int) -> np.ndarray:
    """A few sets of coordinates, as rows of booleans. For any two coordinates, one has the first but not the second."""
    digits = (np.arange(size) >> np.arange(size.bit_length())[:, None]) % 2 == 1
    return np.concatenate([digits, ~digits])


def are_independent(gradient: Gradient, points: Floats) -> bool:
    return moves_alone(gradient, points, halves(points.shape[1]))


def links_by_value(log_density: LogDensity, points: Floats, suspects: np.ndarray) -> np.ndarray:
    """Those of the suspected links whose mixed difference is not zero."""
    first, second = np.nonzero(np.triu(suspects))
    links, rows = np.zeros_like(suspects), np.arange(len(first))
    for here, there in _pairs(points):
        corners = np.tile(here, (4, len(first), 1))
        for corner, moved in ((1, first), (2, second), (3, first), (3, second)):
            corners[corner, rows, moved] = there[moved]
        heights = log_density(corners.reshape(-1, len(here))).reshape(4, -1)
        links[first, second] |= ~(abs(heights[3] - heights[2] - heights[1] + heights[0]) < _HEIGHT_ATOL)
    return links | links.T


def components(links: np.ndarray) -> list[Ints]:
    count, labels = csgraph.connected_components(links, directed=False)
    return [np.flatnonzero(labels == label) for label in range(count)]


@dataclass(frozen=True)
class Uncentring:
    """Writes each leaf as location + scale * z, where the location and log scale are linear in its parents' values
    and their logs. A centred hierarchy becomes independent coordinates."""

    leaves: Ints
    parents: Ints
    values: Callable[[Floats], Floats]
    location: Floats  # features x leaves
    log_scale: Floats

    def _frame(self, points: Floats) -> tuple[Floats, Floats]:
        features = _features(self.values(points)[:, self.parents])
        return features @ self.location, features @ self.log_scale

    def forward(self, points: Floats) -> tuple[Floats, Floats]:
        """The original coordinates, and the log Jacobian."""
        location, log_scale = self._frame(points)
        original = points.copy()
        original[:, self.leaves] = location + np.exp(log_scale) * points[:, self.leaves]
        return original, log_scale.sum(axis=1)

    def inverse(self, original: Floats) -> Floats:
        location, log_scale = self._frame(original)
        points = original.copy()
        points[:, self.leaves] = (original[:, self.leaves] - location) * np.exp(-log_scale)
        return points

    def wrap(self, log_density: LogDensity) -> LogDensity:
        def uncentred(points: Floats) -> Floats:
            original, log_jacobian = self.forward(points)
            return np.fmax(log_density(original) + log_jacobian, -np.inf)

        return uncentred


def _features(values: Floats) -> Floats:
    return np.column_stack([np.ones(len(values)), values, np.log(np.maximum(abs(values), 1e-300))])


def _conditionals(log_density: LogDensity, points: Floats, which: Ints, scale: Floats) -> tuple[Floats, Floats]:
    """For each point and coordinate, the place and half-width across which the density falls by 1/2 on both sides."""
    point, axis = (index.ravel() for index in np.meshgrid(np.arange(len(points)), which, indexing="ij"))
    centre, width, active = points[point, axis], scale[axis], np.arange(len(point))
    for _ in range(_MOST_REFITS):
        probes = np.tile(points[point[active]], (3, 1, 1))
        probes[:, np.arange(len(active)), axis[active]] = centre[active] + np.outer([-1, 0, 1], width[active])
        low, middle, high = log_density(probes.reshape(-1, points.shape[1])).reshape(3, -1)
        bend = np.maximum(2 * middle - low - high, _LEAST_BEND)
        move = np.clip((high - low) / (2 * bend), -_LONGEST_MOVE, _LONGEST_MOVE)
        growth = bend**-0.5
        centre[active] += move * width[active]
        width[active] *= np.maximum(growth, _LEAST_GROWTH)
        active = active[abs(move) + abs(growth - 1) > _SETTLED]
        if not len(active):
            break
    return centre.reshape(len(points), -1), width.reshape(len(points), -1)


def uncentre(
    log_density: LogDensity,
    values: Callable[[Floats], Floats],
    points: Floats,
    links: np.ndarray,
    rng: np.random.Generator,
) -> Uncentring | None:
    """The change of variables for as many unlinked leaves as have such a conditional, if any has."""
    degree, scale = links.sum(axis=1), points.std(axis=0)
    candidates = np.flatnonzero((degree > 0) & (degree <= _MOST_PARENTS))
    # A wide range of the parents tells a value from its log.
    probes = points[rng.integers(len(points), size=_OVERDRAW * _PROBES)]
    probes = probes + np.maximum(scale, _LEAST_SCATTER) * rng.normal(size=probes.shape)
    needed = 2 * degree[candidates].max(initial=0) + _SPARE_PROBES
    probes = probes[np.isfinite(log_density(probes))][:needed]
    if not len(candidates) or len(probes) < needed:
        return None
    centres, widths = _conditionals(log_density, probes, candidates, scale)
    at_probes, d = values(probes), len(degree)
    features, positive = _features(at_probes), (at_probes > 0).all(axis=0)
    fits: dict[int, Floats] = {}
    for column in np.argsort(degree[candidates], kind="stable"):
        leaf = candidates[column]
        used = np.concatenate([[True], links[leaf], links[leaf] & positive])
        targets = np.column_stack([centres[:, column], np.log(widths[:, column])])
        if links[leaf, list(fits)].any() or not np.isfinite(targets).all():
            continue
        coefficients = np.zeros((2 * d + 1, 2))
        coefficients[used] = np.linalg.lstsq(features[:, used], targets)[0]
        simple = (coefficients * _DENOMINATOR).round() / _DENOMINATOR
        coefficients = np.where(abs(coefficients - simple) < _ROUNDING, simple, coefficients)
        misfit = abs(features @ coefficients - targets)
        if (misfit[:, 0] < _MISFIT * widths[:, column]).all() and (misfit[:, 1] < _MISFIT).all():
            fits[leaf] = coefficients
    if not fits:
        return None
    leaves = np.array(list(fits))
    parents = np.flatnonzero(links[leaves].any(axis=0))
    stacked = np.stack(list(fits.values()), axis=-1)[np.concatenate([[0], 1 + parents, 1 + d + parents])]
    return Uncentring(leaves, parents, values, stacked[:, 0], stacked[:, 1])
