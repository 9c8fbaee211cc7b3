"""The exact integral of a density that turns out to be normal, such as a random walk or a sum-to-zero prior."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from pymodels.base.arrays import Floats, Gradient
from pymodels.evidence import structure

_REACHES = np.repeat([0.3, 1, 2, 4], 8)  # times a draw's distance from the centre, where the shape is checked
_WALL_REACH = 5  # sds of each coordinate; a wall further out cuts off less than a millionth
# Out here the density may overflow to nothing, but it is higher than a normal's only if there is another component.
_FAR_REACHES = np.repeat([10, 100, 1e3, 1e5], 8)
_FLAT = 1e-9  # of a coordinate's precision: if no more is left given the others, the rest is rounding
_TOLERANCE = 1e-7  # of a log density that counts as quadratic
_FAR_FALL = 0.99  # of a normal's fall, the least in the far tails, where rounding is coarser
LONG = 300  # coordinates, above which a precision is first sought as a band
MOST_DENSE = 2000  # coordinates, whose square can still be held and factored
_BANDWIDTHS = (0, 2, 32)  # independent entries; random walks; seasons, and short vectors that are correlated within
_SD_DRAWS = 64  # give each coordinate's sd to a tenth


@dataclass(frozen=True)
class Gaussian:
    log_mass: float
    centre: Floats
    factor: Floats  # lower Cholesky factor of the precision

    def offsets(self, normals: Floats) -> Floats:
        return linalg.solve_triangular(self.factor, normals.T, lower=True, trans="T").T

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self.centre + self.offsets(rng.normal(size=(count, len(self.centre))))


@dataclass(frozen=True)
class Banded(Gaussian):
    """Its factor is the upper one, in LAPACK's storage for bands."""

    def offsets(self, normals: Floats) -> Floats:
        return linalg.solve_banded((0, len(self.factor) - 1), self.factor, normals.T).T


def recognise(gradient: Gradient, point: Floats, rng: np.random.Generator) -> Gaussian | None:
    """None unless the log density is quadratic, from its centre to far into its tails."""
    if len(point) > LONG and (found := recognise_banded(gradient, point, rng)):
        return found
    return _dense(gradient, point, rng) if len(point) <= MOST_DENSE else None


def recognise_banded(gradient: Gradient, point: Floats, rng: np.random.Generator) -> Gaussian | None:
    """The same in linear time, if each coordinate depends only on its neighbours."""
    return next(filter(None, (_banded(gradient, point, width, rng) for width in _BANDWIDTHS)), None)


def _banded(gradient: Gradient, point: Floats, width: int, rng: np.random.Generator) -> Gaussian | None:
    """Coordinates that share no neighbour are moved together."""
    d, steps = len(point), np.maximum(1, abs(point))
    probe = np.arange(d) % (2 * width + 1)
    slopes = gradient(np.concatenate([point[None], point + steps * (probe == np.unique(probe)[:, None])]))[1]
    band = np.zeros((width + 1, d))
    for lag in range(width + 1):
        rows = np.arange(d - lag)
        band[width - lag, lag:] = (slopes[0, rows] - slopes[1 + probe[lag:], rows]) / steps[lag:]
    try:
        factor = linalg.cholesky_banded(band)
        centre = point + linalg.cho_solve_banded((factor, False), slopes[0])
    except ValueError:  # not finite, or not positive definite
        return None
    if (factor[-1] ** 2 < _FLAT * band[-1]).any():
        return None
    top = gradient(centre[None])[0][0]
    found = Banded(top + d / 2 * np.log(2 * np.pi) - np.log(factor[-1]).sum(), centre, factor)
    # All coordinates go out to their walls at once, in patterns that set each against each other.
    sds = found.offsets(rng.normal(size=(_SD_DRAWS, d))).std(axis=0)
    offsets = _WALL_REACH * sds * np.where(structure.halves(d), 1, -1)
    extremes = np.zeros_like(offsets)
    for lag in range(width + 1):
        extremes[:, : d - lag] += factor[width - lag, lag:] * offsets[:, lag:]
    return found if _fits(found, gradient, top, extremes, rng) else None


def _dense(gradient: Gradient, point: Floats, rng: np.random.Generator) -> Gaussian | None:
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
    along_each = found.offsets(np.eye(len(point))).T
    extremes = _WALL_REACH * along_each / np.linalg.norm(along_each, axis=1, keepdims=True)
    return found if _fits(found, gradient, top, extremes, rng) else None


def _fits(found: Gaussian, gradient: Gradient, top: float, extremes: Floats, rng: np.random.Generator) -> bool:
    """`extremes` are standard normal coordinates at which to look for walls."""

    def falls(normals: Floats) -> tuple[Floats, Floats]:
        return top - gradient(found.centre + found.offsets(normals))[0], (normals**2).sum(axis=1) / 2

    d = len(found.centre)
    near = np.concatenate([_REACHES[:, None] * rng.normal(size=(len(_REACHES), d)), extremes, -extremes])
    if not np.allclose(*falls(near), rtol=_TOLERANCE, atol=_TOLERANCE):
        return False
    actual, expected = falls(_FAR_REACHES[:, None] * rng.normal(size=(len(_FAR_REACHES), d)))
    return bool((actual > _FAR_FALL * expected).all())
