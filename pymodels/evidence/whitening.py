"""A normal approximation of a posterior with blocks, in memory that grows with the blocks and not with their square."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from pymodels.base.arrays import Floats
from pymodels.evidence import proposal
from pymodels.evidence.blocks import Blocks

_JITTER = 1e-12  # of each variance, to keep a covariance positive definite after rounding


def times(factors: Floats, vectors: Floats) -> Floats:
    """Each block's matrix times its vector, at every point."""
    return sum((factors[..., place] * vectors[..., place, None] for place in range(vectors.shape[-1])), np.zeros(1))


@dataclass(frozen=True)
class Whitening:
    """The shared coordinates are normal. Given them so is each block, around a linear function of them.

    A white point has the shared coordinates first, and then the blocks' own.
    """

    blocks: Blocks
    centre: Floats  # of the shared
    factor: Floats  # lower Cholesky factor of their covariance
    own_centre: Floats
    own_slopes: Floats  # shared by own
    own_factors: list[Floats]  # for each size of block: block, place, place

    @property
    def log_volume(self) -> float:
        diagonals = [np.diag(self.factor), *(np.diagonal(factors, 0, 1, 2) for factors in self.own_factors)]
        return float(sum(np.log(diagonal).sum() for diagonal in diagonals))

    def expected(self, shared: Floats) -> Floats:
        return self.own_centre + (shared - self.centre) @ self.own_slopes

    def assembled(self, shared: Floats, own: Floats) -> Floats:
        points = np.empty((len(shared), shared.shape[1] + own.shape[1]))
        points[:, self.blocks.shared], points[:, self.blocks.own] = shared, own
        return points

    def by_block(self, matrices: list[Floats], own: Floats) -> Floats:
        return self.blocks.joined(list(map(times, matrices, self.blocks.split(own), strict=True)), len(own))

    def points(self, white: Floats) -> Floats:
        of_shared, of_own = np.split(white, [len(self.centre)], axis=1)
        shared = self.centre + of_shared @ self.factor.T
        return self.assembled(shared, self.expected(shared) + self.by_block(self.own_factors, of_own))

    def white(self, points: Floats) -> Floats:
        shared = points[:, self.blocks.shared]
        of_shared = linalg.solve_triangular(self.factor, (shared - self.centre).T, lower=True).T
        inverses = list(map(np.linalg.inv, self.own_factors))
        return np.hstack([of_shared, self.by_block(inverses, points[:, self.blocks.own] - self.expected(shared))])

    def white_slopes(self, slopes: Floats) -> Floats:
        """A gradient with respect to the white coordinates."""
        of_own = slopes[:, self.blocks.own]
        of_shared = (slopes[:, self.blocks.shared] + of_own @ self.own_slopes.T) @ self.factor
        return np.hstack([of_shared, self.by_block([factors.mT for factors in self.own_factors], of_own)])


def _covariances(residuals: Floats) -> Floats:
    covariances = np.einsum("nbi,nbj->bij", residuals, residuals) / len(residuals)
    return covariances * (1 + _JITTER * np.eye(residuals.shape[2]))


def fit(blocks: Blocks, draws: Floats, slopes: Floats) -> Whitening:
    """From draws and the gradients there, with which a normal is found exactly from however few draws."""
    shared = draws[:, blocks.shared]
    middle, sds = shared.mean(axis=0), shared.std(axis=0)
    design = np.column_stack([np.ones(len(draws)), (shared - middle) / sds])
    solver = np.linalg.pinv(design)
    lines = [solver @ values[:, blocks.own] for values in (draws, slopes)]
    residuals = (
        blocks.split(values[:, blocks.own] - design @ line) for values, line in zip((draws, slopes), lines, strict=True)
    )
    covariances = [
        proposal.geometric_mean(_covariances(of_draws), _covariances(of_slopes))
        for of_draws, of_slopes in zip(*residuals, strict=True)
    ]
    # Where the mean gradient is not zero, the mean of the draws is off by chance, and by about this much.
    line = lines[0] + blocks.joined(list(map(times, covariances, blocks.split(lines[1]), strict=True)), len(solver))
    own_slopes = line[1:] / sds[:, None]
    centre, factor = middle, np.zeros((0, 0))
    if len(blocks.shared):
        centre, factor = proposal.shape(shared, slopes[:, blocks.shared] + slopes[:, blocks.own] @ own_slopes.T)
    own_centre = line[0] + (centre - middle) @ own_slopes
    return Whitening(blocks, centre, factor, own_centre, own_slopes, list(map(np.linalg.cholesky, covariances)))
