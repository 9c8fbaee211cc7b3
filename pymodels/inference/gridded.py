"""Evidences and differences of means by quadrature, for many sets of data whose groups have the same sizes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import special

from pymodels.base.arrays import Floats, Ints, in_batches
from pymodels.evidence import trapezoid
from pymodels.models.zoo.integrated import Grid

_REACHES = (1, 2)  # of the grid. The second serves effects and ratios of sds up to tens of thousands
_MOST_NODES = 2**19  # past these, importance sampling is the quicker way
_LIGHT = 1e-7  # of the posterior; a node with less cannot add to the mass beyond a bound
_MOST_BEYOND = 0.02  # of the posterior, outside the priors' bounds: twice what duplicates leave there
_ROUGHNESS = 0.05  # of that mass, since it is summed on a coarse grid
# A lattice for the node, a difference, sigma and mu. The first two are Fibonacci's, the most even for two dimensions.
_POINTS, _STRIDES = 2584, (1, 1597, 1071, 747)
_LATTICE = (np.outer(_STRIDES, np.arange(_POINTS)) % _POINTS + 0.5) / _POINTS


@dataclass(frozen=True)
class Cells:
    """A row for each set of data, with means and bounds measured from one origin."""

    values: Floats  # each group's mean, and then each group's sum of squares
    sigma_bounds: Floats
    mu_bounds: Floats | None  # None for one sample, which has no mu

    def take(self, rows: Ints) -> Cells:
        return Cells(
            self.values[rows], self.sigma_bounds[rows], None if self.mu_bounds is None else self.mu_bounds[rows]
        )


@dataclass(frozen=True)
class Solution:
    log_z: float
    se: float
    relative_sds: tuple[float, ...]  # of the groups, at the highest node
    quantiles: Floats  # a row for each difference


@lru_cache
def _noise(freedom: int) -> tuple[Floats, Floats, Floats]:
    """A Student-t, the chi variable that divides it, and another Student-t that shares only that."""
    first = special.stdtrit(freedom, _LATTICE[1])
    chi = np.sqrt(special.chdtri(freedom + 1, _LATTICE[2]) / (1 + first**2 / freedom))
    return first, chi, special.ndtri(_LATTICE[3]) * np.sqrt(freedom) / chi


@dataclass(frozen=True)
class _Posteriors:
    """Mixtures over a grid, before the priors' bounds cut them. Arrays are sets of data by quantities by nodes."""

    cells: Cells
    freedom: int
    weights: Floats
    sigma_scale: Floats
    location: Floats  # of mu, and then of each difference
    scale: Floats
    correlation: Floats

    @classmethod
    def on(cls, grid: Grid, cells: Cells) -> _Posteriors:
        heights, *rest = grid.values(cells.values, "log_density", "sigma_scale", "location", "scale", "correlation")
        rest = [values.reshape(len(heights), -1, heights.shape[1]) for values in rest]
        return cls(cells, grid.freedom, special.softmax(heights, axis=1), *rest)

    def beyond_bounds(self) -> Floats:
        """The shares that lie outside those of sigma, and of mu."""
        rows, nodes = np.nonzero(self.weights > _LIGHT)
        of_low, of_high = (self.sigma_scale[rows, 0, nodes] / self.cells.sigma_bounds[rows].T) ** 2
        shares = [special.chdtrc(self.freedom, of_low) + special.chdtr(self.freedom, of_high), np.zeros(len(rows))]
        if self.cells.mu_bounds is not None:
            low, high = (self.cells.mu_bounds[rows].T - self.location[rows, 0, nodes]) / self.scale[rows, 0, nodes]
            shares[1] = special.stdtr(self.freedom, low) + special.stdtr(self.freedom, -high)
        return np.array([np.bincount(rows, self.weights[rows, nodes] * share, len(self.weights)) for share in shares])

    def quantiles(self, row: int, probabilities: Sequence[float]) -> Floats:
        """Of each difference, from the lattice's points within the bounds."""
        found = np.empty((self.location.shape[1] - 1, len(probabilities)))
        if not len(found):
            return found
        nodes, (first, chi, second) = self.weights[row].cumsum().searchsorted(_LATTICE[0]), _noise(self.freedom)
        location, scale, correlation = (of[row].take(nodes, 1) for of in (self.location, self.scale, self.correlation))
        is_allowed = _within(self.sigma_scale[row, 0].take(nodes) / chi, self.cells.sigma_bounds[row])
        for place, link in enumerate(correlation[1:], 1):
            mu = location[0] + scale[0] * (link * first + np.sqrt(abs(1 - link**2)) * second)
            kept = is_allowed if self.cells.mu_bounds is None else is_allowed & _within(mu, self.cells.mu_bounds[row])
            draws = np.sort((location[place] + scale[place] * first)[kept])
            found[place - 1] = np.interp(np.multiply(probabilities, len(draws)) - 0.5, np.arange(len(draws)), draws)
        return found


def _within(values: Floats, bounds: Floats) -> np.ndarray:
    return (bounds[0] < values) & (values < bounds[1])


def _on(
    grid: Grid, coarse: Grid, cells: Cells, target_se: float, probabilities: Sequence[float]
) -> dict[int, Solution]:
    (heights,) = grid.values(cells.values, "log_density")
    log_z, se = trapezoid.on_grid(heights.reshape(len(heights), *grid.shape), grid.steps)
    peaks, posteriors = grid.relative_sds[heights.argmax(axis=1)].tolist(), _Posteriors.on(coarse, cells)
    shares = posteriors.beyond_bounds()
    both = shares.min(axis=0) / 2  # what lies beyond both is between nothing and twice this
    beyond = shares.sum(axis=0) - both
    log_z += np.log1p(-beyond) - np.log(np.diff(np.log(cells.sigma_bounds))[:, 0])
    log_z -= 0 if cells.mu_bounds is None else np.log(np.diff(cells.mu_bounds)[:, 0])
    se += both + _ROUGHNESS * beyond
    return {
        row: Solution(float(log_z[row]), float(se[row]), tuple(peaks[row]), posteriors.quantiles(row, probabilities))
        for row in np.flatnonzero((se <= target_se) & (beyond < _MOST_BEYOND)).tolist()
    }


def solve(usual: Grid, cells: Cells, target_se: float, probabilities: Sequence[float]) -> dict[int, Solution]:
    """By row. A row is left out if no grid holds its posterior, or if the priors' bounds cut into it."""
    solved: dict[int, Solution] = {}
    for reach in _REACHES:
        grid, coarse = replace(usual, reach=reach), replace(usual, reach=reach, is_coarse=True)
        left, nodes = np.setdiff1d(np.arange(len(cells.values)), list(solved)), math.prod(grid.shape)
        if not len(left) or nodes > _MOST_NODES:
            break
        for batch in in_batches(len(left), nodes):
            with np.errstate(all="ignore"):
                found = _on(grid, coarse, cells.take(left[batch]), target_se, probabilities)
            solved |= {int(left[batch[row]]): solution for row, solution in found.items()}
    return solved
