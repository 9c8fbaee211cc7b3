"""The density of the shared coordinates alone, with the blocks integrated out by importance sampling.

Each block's proposal is its Laplace fit given the shared coordinates, and one gradient serves all the blocks. The
estimate is unbiased, and exact where the blocks are normal.
"""

import numpy as np

from pymodels.base.arrays import Floats, Gradient, LogDensity, in_batches
from pymodels.evidence.whitening import Whitening, times

# A block's precision, over its usual one. Where the Laplace fit is no better than this, the usual one is used.
_LEAST_PRECISION = 1e-6


def _cholesky(matrices: Floats) -> Floats:
    """Of very many small matrices, with NaN for one that is not positive definite, where NumPy's would raise."""
    lower = np.zeros_like(matrices)
    for column in range(matrices.shape[-1]):
        rest = matrices[..., column:, column] - times(lower[..., column:, :column], lower[..., column, :column])
        lower[..., column:, column] = rest / np.sqrt(np.where(rest[..., :1] > _LEAST_PRECISION, rest[..., :1], np.nan))
    return lower


def _solved(lower: Floats, vectors: Floats, transposed: bool = False) -> Floats:
    matrices, found = lower.mT if transposed else lower, np.zeros_like(vectors)
    for place in range(vectors.shape[-1])[:: -1 if transposed else 1]:
        known = (matrices[..., place, :] * found).sum(axis=-1)
        found[..., place] = (vectors[..., place] - known) / matrices[..., place, place]
    return found


class Marginal:
    """It works in the blocks' white coordinates."""

    def __init__(
        self, log_density: LogDensity, gradient: Gradient, fitted: Whitening, rng: np.random.Generator
    ) -> None:
        self._log_density, self._gradient, self._fitted, self._rng = log_density, gradient, fitted, rng
        self._blocks, self._count = fitted.blocks, len(fitted.centre)
        self._dimension = self._count + len(fitted.own_centre)
        self._constant = (
            fitted.log_volume - np.log(np.diag(fitted.factor)).sum() + len(fitted.own_centre) / 2 * np.log(2 * np.pi)
        )

    @property
    def cost(self) -> int:
        """Of one point, in gradients."""
        return self._blocks.largest + 2

    def _points(self, shared: Floats, white: list[Floats]) -> Floats:
        fitted = self._fitted
        offsets = self._blocks.joined(list(map(times, fitted.own_factors, white, strict=True)), len(shared))
        return fitted.assembled(shared, fitted.expected(shared) + offsets)

    def _slopes(self, shared: Floats, moved: int | None) -> list[Floats]:
        """With one place of every block moved by its usual sd."""
        steps = [
            (np.arange(blocks.shape[1]) == moved) + np.zeros((len(shared), *blocks.shape))
            for blocks in self._blocks.by_size
        ]
        slopes = self._blocks.split(self._gradient(self._points(shared, steps))[1][:, self._blocks.own])
        return [times(factors.mT, part) for factors, part in zip(self._fitted.own_factors, slopes, strict=True)]

    def _laplace(self, shared: Floats) -> tuple[list[Floats], list[Floats]]:
        """Each block's mode, by one Newton step, and the Cholesky factor of its precision."""
        probed = [self._slopes(shared, place) for place in range(self._blocks.largest)]
        modes, roots = [], []
        for index, slopes in enumerate(self._slopes(shared, None)):
            size = slopes.shape[-1]
            precision = np.stack([slopes - probe[index] for probe in probed[:size]], axis=-1)
            root = _cholesky((precision + precision.mT) / 2)
            mode = _solved(root, _solved(root, slopes), transposed=True)
            failed = ~np.isfinite(mode).all(axis=-1)
            mode[failed], root[failed] = 0, np.eye(size)
            modes.append(mode)
            roots.append(root)
        return modes, roots

    def _estimate(self, shared: Floats, own: Floats | None) -> Floats:
        """From one point of the blocks and its mirror image. It is `own` if that is given, and otherwise random."""
        modes, roots = self._laplace(shared)
        if own is None:
            normals = [self._rng.normal(size=mode.shape) for mode in modes]
        else:
            normals = [
                times(root.mT, white - mode)
                for root, white, mode in zip(roots, self._blocks.split(own), modes, strict=True)
            ]
        offsets = [_solved(root, normal, transposed=True) for root, normal in zip(roots, normals, strict=True)]
        heights = [
            self._log_density(
                self._points(shared, [mode + sign * offset for mode, offset in zip(modes, offsets, strict=True)])
            )
            for sign in (1, -1)
        ]
        log_proposal = sum(
            (np.log(np.diagonal(root, 0, 2, 3)) - normal**2 / 2).sum(axis=(1, 2))
            for root, normal in zip(roots, normals, strict=True)
        )
        return np.logaddexp(*heights) - np.log(2) - log_proposal + self._constant

    def __call__(self, shared: Floats) -> Floats:
        batches = in_batches(len(shared), self._dimension * self._blocks.largest)
        return np.concatenate([self._estimate(shared[batch], None) for batch in batches])

    def completed(self, shared: Floats) -> Floats:
        """Whole points, with each block drawn from its Laplace fit."""
        parts = []
        for batch in in_batches(len(shared), self._dimension * self._blocks.largest):
            white = [
                mode + _solved(root, self._rng.normal(size=mode.shape), transposed=True)
                for mode, root in zip(*self._laplace(shared[batch]), strict=True)
            ]
            parts.append(self._points(shared[batch], white))
        return np.concatenate(parts)

    def at_draws(self, draws: Floats) -> Floats:
        """The estimates that go with whole draws of the posterior, as a bridge needs them."""
        return np.concatenate(
            [
                self._estimate(draws[batch][:, self._blocks.shared], self._fitted.white(draws[batch])[:, self._count :])
                for batch in in_batches(len(draws), self._dimension * self._blocks.largest)
            ]
        )
