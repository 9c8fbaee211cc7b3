"""A heavy-tailed elliptical proposal, and randomised Sobol points from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy
from scipy import linalg, special

from pymodels.base.arrays import Floats, LogDensity, log_mean_exp
from pymodels.base.errors import Refusal

_BITS = 32  # of a Sobol coordinate, so that a digital shift is one xor
_AGREEMENT = (0.01, 100)  # bounds on the product of the draws' and the gradients' variances, which is 1 for a normal
_CHANCE_SHIFT = 20  # times d / count, the squared shift of the centre that independent draws give by chance
_TAIL_DIVISORS = np.array([1, 2, 4])  # the tails that are tried, from the lightest
_WIDENINGS = np.array([0, 0.25, 0.5])  # and the widths, over sqrt(d), since the same widening costs more as d grows
_LAPLACE_WIDENING = 0.4  # likewise: a skewed posterior is wider than its Laplace fit
_HEAVY_TAIL = 2.0  # degrees of freedom, to find mass that a Laplace fit leaves out
_TRIAL_POINTS = 4096  # from which a proposal is refitted
_WEIGHT_A_DIMENSION = 10  # times the largest weight: a smaller sum cannot fit a covariance


@dataclass(frozen=True)
class Proposal:
    """A normal whose squared radius s is stretched to expm1(s / tail), rescaled to leave s = d in place.

    Its tails are those of a Student-t with `tail` degrees of freedom. Unlike the Student-t it needs
    no extra Sobol dimension and no inverse gamma function.
    """

    centre: Floats
    factor: Floats  # lower Cholesky factor of the scale matrix
    tail: float

    @property
    def _stretch(self) -> float:
        return len(self.centre) / np.expm1(len(self.centre) / self.tail)

    def _log_density(self, s: Floats, stretched: Floats) -> Floats:
        d = len(self.centre)
        constant = np.log(self.tail) - 0.5 * d * np.log(2 * np.pi) - np.log(np.diag(self.factor)).sum()
        return constant - 0.5 * s + (0.5 * d - 1) * np.log(s / stretched) - np.log(self._stretch + stretched)

    @cached_property
    def _inverse(self) -> Floats:
        return linalg.solve_triangular(self.factor, np.eye(len(self.factor)), lower=True, check_finite=False)

    def squared_radius(self, points: Floats) -> Floats:
        white = self._inverse @ (points - self.centre).T
        return np.einsum("ij,ij->j", white, white) + 1e-300

    def log_density_at(self, squared_radius: Floats) -> Floats:
        return self._log_density(self.tail * np.log1p(squared_radius / self._stretch), squared_radius)

    def offsets(self, normals: Floats) -> tuple[Floats, Floats]:
        """Offsets from the centre made from standard normal points, and their log densities."""
        s = np.einsum("ij,ij->i", normals, normals)
        stretched = self._stretch * np.expm1(s / self.tail)
        return (normals @ self.factor.T) * np.sqrt(stretched / s)[:, None], self._log_density(s, stretched)


def geometric_mean(covariance: Floats, precision: Floats) -> Floats:
    """The geometric mean of a covariance and the inverse of a precision, or of each pair in two stacks."""
    factor = np.linalg.cholesky(covariance)
    values, vectors = np.linalg.eigh(factor.mT @ precision @ factor)
    half = factor @ vectors * np.clip(values[..., None, :], *_AGREEMENT) ** -0.25
    return half @ half.mT


def shape(draws: Floats, gradients: Floats | None = None) -> tuple[Floats, Floats]:
    """The centre, and the Cholesky factor of the covariance. Gradients cancel most of the noise in both."""
    count, d = draws.shape
    centre, covariance = draws.mean(axis=0), np.atleast_2d(np.cov(draws.T))
    shrinkage = min(1, (d / count) ** 2)
    covariance = (1 - shrinkage) * covariance + shrinkage * np.diag(np.diag(covariance))
    try:
        if gradients is not None and np.isfinite(gradients).all() and count > 2 * d:
            covariance = geometric_mean(covariance, np.atleast_2d(np.cov(gradients.T)))
            shift = covariance @ gradients.mean(axis=0)
            if shift @ gradients.mean(axis=0) < _CHANCE_SHIFT * d / count:  # at a wall, the mean gradient is not zero
                centre = centre + shift
        return centre, np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise Refusal("The draws do not vary in every direction, so no proposal can overlap them.") from None


def fit(draws: Floats, log_densities: Floats, gradients: Floats | None = None) -> Proposal:
    """The proposal for these draws."""
    base, d = Proposal(*shape(draws, gradients), 1.0), draws.shape[1]
    radii = base.squared_radius(draws)

    def weight_variance(tail_and_scale: tuple[float, float]) -> float:
        tail, scale = tail_and_scale
        log_proposal = replace(base, tail=tail).log_density_at(radii / scale**2) - d * np.log(scale)
        log_weights = log_densities - log_proposal
        return float(log_mean_exp(np.minimum(log_weights, np.partition(log_weights, -3)[-3])))

    # Sobol points gain most from an integrand that fades at the edges of the cube, so even the lightest tail is heavy.
    tails = max(_lightest_tail(d), 3) / _TAIL_DIVISORS
    scales = np.sqrt(np.median(radii) / d) * (1 + _WIDENINGS / d**0.5)
    tail, scale = min(((tail, scale) for tail in tails for scale in scales), key=weight_variance)
    return Proposal(base.centre, base.factor * scale, float(tail))


def _lightest_tail(d: int) -> float:
    """Degrees of freedom. They grow with d, or the stretch would take most points away from a normal's shell."""
    return 8 + 2 * d


def around_mode(point: Floats, covariance: Floats) -> Proposal:
    widening = 1 + _LAPLACE_WIDENING / len(point) ** 0.5
    return Proposal(point, np.linalg.cholesky(covariance) * widening, _lightest_tail(len(point)) / 2)


def reweighted(log_density: LogDensity, proposal: Proposal, rng: np.random.Generator) -> Proposal:
    """A proposal with very heavy tails, and the mean and covariance that importance sampling from this one finds."""
    heavy = replace(proposal, tail=_HEAVY_TAIL)
    offsets, log_proposal = heavy.offsets(rng.normal(size=(_TRIAL_POINTS, len(heavy.centre))))
    log_weights = log_density(heavy.centre + offsets) - log_proposal
    weights = np.exp(log_weights - log_weights.max())
    if not weights.sum() > _WEIGHT_A_DIMENSION * len(heavy.centre):
        return heavy
    covariance = np.atleast_2d(np.cov(offsets.T, aweights=weights))
    return Proposal(heavy.centre + np.average(offsets, 0, weights), np.linalg.cholesky(covariance), heavy.tail)


class Normals:
    """Replicates of one scrambled Sobol sequence, each with a random digital shift, as standard normals.

    Given the scramble the replicates are independent and unbiased, so their spread is an honest error.
    """

    def __init__(self, d: int, replicates: int, rng: np.random.Generator) -> None:
        self._sequence = scipy.stats.qmc.Sobol(d, bits=_BITS, rng=rng)
        self._shifts = rng.integers(2**_BITS, size=(replicates, 1, d), dtype=np.uint32)

    def take(self, count: int) -> Floats:
        """The next `count` points of every replicate: (replicates, count, d)."""
        digits = (self._sequence.random(count) * 2.0**_BITS).astype(np.uint32)
        return special.ndtri(((digits ^ self._shifts) + 0.5) * 2.0**-_BITS)
