"""A mixture of heavy-tailed proposals that learns the shape of a density with few dimensions.

Parts are added where the importance weights are largest (Raftery & Bao 2010), and fitted by weighted EM
(Cappé et al. 2008).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pymodels.base.arrays import Floats, log_mean_exp
from pymodels.evidence import proposal as proposals
from pymodels.evidence.modes import Mode
from pymodels.evidence.proposal import Proposal

_GUARD_SHARE = 0.08  # of the points go to wide copies of the parts, which find mass that the parts leave out
_GUARD_WIDTH, _GUARD_TAIL = 1.5, 2.0  # times the parts' spread, and degrees of freedom: wider and heavier than any part
_LEAST_SHARE = 0.02  # so that a light mode, or an arm that few points have reached, is still explored
_NEW_PARTS = 2  # at each refit
_EM_STEPS = 3  # the next sample corrects the fit anyway
_FIRST_WIDTH = 0.25  # of a new cluster, beside that of all the points
_EM_POINTS = 4000  # enough for a covariance in ten dimensions, and for some to lie in a thin arm
_MOST_WEIGHT = 50.0  # in fitting, so that no part collapses onto one point


@dataclass(frozen=True)
class Mixture:
    parts: tuple[Proposal, ...]
    shares: Floats

    def log_terms(self, points: Floats) -> Floats:
        """Each part's share of the density: parts by points."""
        densities = [part.log_density_at(part.squared_radius(points)) for part in self.parts]
        return np.array(densities) + np.log(self.shares)[:, None]

    def log_density(self, points: Floats) -> Floats:
        return log_mean_exp(self.log_terms(points), axis=0) + np.log(len(self.parts))

    def points(self, normals: Floats) -> Floats:
        """From standard normal points with one more coordinate, the first, which picks the part."""
        picked = np.searchsorted(special.ndtri(np.cumsum(self.shares)[:-1]), normals[:, 0])
        points = np.empty((len(normals), normals.shape[1] - 1))
        for index, part in enumerate(self.parts):
            rows = np.flatnonzero(picked == index)
            points[rows] = part.centre + part.offsets(normals[rows, 1:])[0]
        return points

    def guarded(self) -> Mixture:
        """With one wide part more, which covers all the others."""
        centres = np.array([part.centre for part in self.parts])
        centre = self.shares @ centres
        spans = [np.column_stack([part.factor, part.centre - centre]) for part in self.parts]
        root = np.hstack([span * np.sqrt(share) for span, share in zip(spans, self.shares, strict=True)])
        guard = Proposal(centre, _GUARD_WIDTH * _factor(root), _GUARD_TAIL)
        return Mixture((*self.parts, guard), np.append(self.shares * (1 - _GUARD_SHARE), _GUARD_SHARE))


def _factor(root: Floats) -> Floats:
    """The Cholesky factor of root @ root.T, without forming that product, which would lose the narrowest directions."""
    upper = np.linalg.qr(root.T, mode="r")
    return upper.T * np.sign(np.diag(upper))


def _floored(shares: Floats) -> Floats:
    shares = np.maximum(shares / shares.sum(), _LEAST_SHARE)
    return shares / shares.sum()


def standard(d: int) -> Mixture:
    return Mixture((proposals.around_mode(np.zeros(d), np.eye(d)),), np.ones(1))


def around_modes(modes: Sequence[Mode]) -> Mixture:
    parts = tuple(proposals.around_mode(mode.point, mode.covariance) for mode in modes)
    return Mixture(parts, _floored(special.softmax([mode.log_mass for mode in modes])))


def _em_step(mixture: Mixture, points: Floats, weights: Floats) -> Mixture:
    claims = special.softmax(mixture.log_terms(points), axis=0) * weights + 1e-300
    parts = []
    for part, claim in zip(mixture.parts, claims, strict=True):
        claim = claim / claim.sum()
        # A part that few points speak for keeps most of its shape.
        effective, d = 1 / (claim @ claim), len(part.centre)
        trust = effective / (effective + d + 2)
        centre = claim @ points
        root = np.hstack([(points - centre).T * np.sqrt(trust * claim), part.factor * np.sqrt(1 - trust)])
        parts.append(replace(part, centre=centre, factor=_factor(root)))
    return Mixture(tuple(parts), _floored(claims.sum(axis=1)))


def clustered(points: Floats, count: int, rng: np.random.Generator, steps: int = _EM_STEPS) -> Mixture:
    """Fitted to equally weighted points. Each part starts far from the others (Arthur & Vassilvitskii 2007)."""
    whole = proposals.around_mode(points.mean(axis=0), np.atleast_2d(np.cov(points.T)))
    parts, gaps = [], np.ones(len(points))
    for _ in range(count):
        parts.append(replace(whole, centre=rng.choice(points, p=gaps / gaps.sum()), factor=whole.factor * _FIRST_WIDTH))
        gaps = np.minimum(gaps if len(parts) > 1 else np.inf, parts[-1].squared_radius(points))
    mixture = Mixture(tuple(parts), np.full(count, 1 / count))
    for _ in range(steps):
        mixture = _em_step(mixture, points, np.ones(len(points)))
    return mixture


@dataclass(frozen=True)
class Seen:
    """Points from the samples so far, with the density's logs there, and weights that make them stand for it.

    A thin arm is met only now and then. A fit to the last sample alone would forget it.
    """

    points: Floats
    log_densities: Floats
    weights: Floats

    @classmethod
    def of(cls, points: Floats, log_densities: Floats, weights: Floats) -> Seen:
        """From importance weights whose mean is 1. A sample counts for as many points as it is worth."""
        capped = np.minimum(weights, _MOST_WEIGHT)
        return cls(points, log_densities, capped / np.mean(capped**2))

    def joined(self, other: Seen | None, rng: np.random.Generator) -> Seen:
        """Keeps the heavy points, and thins out the light ones."""
        parts = [self] if other is None else [self, other]
        points, logs, weights = map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True))
        chance = np.minimum(1, weights * _EM_POINTS / weights.sum())
        kept = rng.random(len(points)) < chance
        return Seen(points[kept], logs[kept], weights[kept] / chance[kept])


def refitted(mixture: Mixture, seen: Seen) -> Mixture:
    """A closer mixture. It leans towards the points that this one covers worst, which decide the error."""
    parts, shares = list(mixture.parts), list(mixture.shares)
    ratios = seen.log_densities - mixture.guarded().log_density(seen.points)
    ratios = np.exp(ratios - np.median(ratios))
    excess = seen.weights * ratios  # what each point adds to the variance of the weights
    claims = seen.weights * np.clip(ratios, 1, _MOST_WEIGHT)
    for _ in range(_NEW_PARTS):
        worst = seen.points[excess.argmax()]
        nearest = mixture.parts[mixture.log_terms(worst[None]).argmax()]
        parts.append(replace(nearest, centre=worst))
        shares.append(1 / len(parts))
        excess[parts[-1].squared_radius(seen.points) < 2 * len(worst)] = 0
    mixture = Mixture(tuple(parts), _floored(np.array(shares)))
    for _ in range(_EM_STEPS):
        mixture = _em_step(mixture, seen.points, claims)
    return mixture
