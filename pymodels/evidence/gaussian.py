"""The exact integral of a density that turns out to be normal, such as a random walk or a sum-to-zero prior."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from pymodels.arrays import Floats, Gradient

_REACHES = np.repeat([0.3, 1, 2, 4], 8)  # times a draw's distance from the centre, where the shape is checked


@dataclass(frozen=True)
class Gaussian:
    log_mass: float
    centre: Floats
    factor: Floats  # lower Cholesky factor of the precision

    def offsets(self, normals: Floats) -> Floats:
        return linalg.solve_triangular(self.factor, normals.T, lower=True, trans="T").T

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self.centre + self.offsets(rng.normal(size=(count, len(self.centre))))


def recognise(gradient: Gradient, point: Floats, rng: np.random.Generator) -> Gaussian | None:
    """None unless the log density is quadratic, from its centre to far into its tails."""
    steps = np.maximum(1, abs(point))
    slopes = gradient(np.concatenate([point[None], point + np.diag(steps)]))[1]
    precision = (slopes[0] - slopes[1:]) / steps[:, None]
    try:
        factor = linalg.cholesky((precision + precision.T) / 2, lower=True)
    except ValueError:  # not finite, or not positive definite
        return None
    if (np.diag(factor) ** 2 < 1e-9 * np.diag(precision)).any():  # flat in one direction, but for rounding
        return None
    centre = point + linalg.cho_solve((factor, True), slopes[0])
    top = gradient(centre[None])[0][0]
    found = Gaussian(top + len(point) / 2 * np.log(2 * np.pi) - np.log(np.diag(factor)).sum(), centre, factor)
    normals = _REACHES[:, None] * rng.normal(size=(len(_REACHES), len(point)))
    falls = top - gradient(centre + found.offsets(normals))[0]
    return found if np.allclose(falls, (normals**2).sum(axis=1) / 2, rtol=1e-7, atol=1e-7) else None
