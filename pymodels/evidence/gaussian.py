"""The exact integral of a density that turns out to be normal, such as a random walk or a sum-to-zero prior."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from pymodels.base.arrays import Floats, Gradient

_REACHES = np.repeat([0.3, 1, 2, 4], 8)  # times a draw's distance from the centre, where the shape is checked
_WALL_REACH = 5  # sds of each coordinate; a wall further out cuts off less than a millionth
# Out here the density may overflow to nothing, but it is higher than a normal's only if there is another component.
_FAR_REACHES = np.repeat([10, 100, 1e3, 1e5], 8)
_FLAT = 1e-9  # of a coordinate's precision: if no more is left given the others, the rest is rounding
_TOLERANCE = 1e-7  # of a log density that counts as quadratic
_FAR_FALL = 0.99  # of a normal's fall, the least in the far tails, where rounding is coarser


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
    if (np.diag(factor) ** 2 < _FLAT * np.diag(precision)).any():
        return None
    centre = point + linalg.cho_solve((factor, True), slopes[0])
    top = gradient(centre[None])[0][0]
    found = Gaussian(top + len(point) / 2 * np.log(2 * np.pi) - np.log(np.diag(factor)).sum(), centre, factor)
    return found if _fits(found, gradient, top, rng) else None


def _fits(found: Gaussian, gradient: Gradient, top: float, rng: np.random.Generator) -> bool:
    def falls(normals: Floats) -> tuple[Floats, Floats]:
        return top - gradient(found.centre + found.offsets(normals))[0], (normals**2).sum(axis=1) / 2

    d = len(found.centre)
    along_each = found.offsets(np.eye(d)).T
    extremes = _WALL_REACH * along_each / np.linalg.norm(along_each, axis=1, keepdims=True)
    near = np.concatenate([_REACHES[:, None] * rng.normal(size=(len(_REACHES), d)), extremes, -extremes])
    if not np.allclose(*falls(near), rtol=_TOLERANCE, atol=_TOLERANCE):
        return False
    actual, expected = falls(_FAR_REACHES[:, None] * rng.normal(size=(len(_FAR_REACHES), d)))
    return bool((actual > _FAR_FALL * expected).all())
