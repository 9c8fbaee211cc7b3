"""Where chains start, and whether a mode may decide that."""

import numpy as np

from pymodels.base.arrays import Floats, spread
from pymodels.engine.density import Density
from pymodels.evidence import proposal
from pymodels.evidence.modes import NEGLIGIBLE, Mode

_TRIAL_POINTS = 512  # from the Laplace fit, whose weights show how near to normal the posterior is
_NEAR_NORMAL = 50  # effective points among those, above which a short warm-up will do
_DISTINCT_STARTS = 20  # chains; for more, so few effective points must be allowed to repeat
_POINTS_FOR_METRIC = 30  # effective points a dimension, above which their covariance beats the Laplace fit's
_START_DROP = 10  # log units below the mode, and as many again for each dimension: far beyond a normal's d / 2
_MOST_HALVINGS = 60  # of a start's offset, after which rounding has put it on the mode
_PINCHED = 0.05  # an sd given the other coordinates; the usual vague priors put a neck's effects well below it
_NO_DEEP_NECK = 10  # pinched coordinates; a neck holds chains longer the more it has, and they soon leave so few
_OUT_OF_REACH = 100  # log units a dimension above ordinary starts, as in raw units; a neck gains under a tenth of that
_MANY = 300  # parameters
_PROBES, _PROBE = 16, 1e-4  # random directions at each start, and the length of a step in each coordinate
_ROUGH_DRAWS = 50  # of a chain, which give its mean log density well enough
_STUCK_SDS = 3  # times sqrt(d), by which the rough masses of chains in one mode can differ


def near_normal(density: Density, mode: Mode, chains: int, rng: np.random.Generator) -> tuple[Floats, Floats] | None:
    """Starts and a metric by importance sampling around the mode, if the posterior is close enough to normal."""
    d = len(mode.point)
    around = proposal.around_mode(mode.point, mode.covariance)
    offsets, log_proposal = around.offsets(rng.normal(size=(_TRIAL_POINTS, d)))
    log_weights = density(mode.point + offsets) - log_proposal
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    effective = 1 / (weights @ weights)
    if not effective > _NEAR_NORMAL:
        return None
    starts = mode.point + offsets[rng.choice(len(weights), chains, replace=chains > _DISTINCT_STARTS, p=weights)]
    if effective > _POINTS_FOR_METRIC * d:
        return starts, np.atleast_2d(np.cov(offsets.T, aweights=weights))
    return starts, mode.covariance


def around(density: Density, mode: Mode, chains: int, rng: np.random.Generator) -> Floats:
    offsets = rng.normal(size=(chains, len(mode.point))) * np.sqrt(np.diag(mode.covariance))
    if mode.smooth:
        offsets = proposal.around_mode(mode.point, mode.covariance).offsets(rng.normal(size=offsets.shape))[0]
    for _ in range(_MOST_HALVINGS):
        fine = density(mode.point + offsets) > mode.log_density - _START_DROP * len(mode.point) - _START_DROP
        offsets[~fine] *= -0.5
        if fine.all():
            break
    return mode.point + offsets


def ordinary(density: Density, candidates: Floats, chains: int) -> Floats:
    """Those that Stan will accept: it reads them on the parameters' own scale, and needs a finite gradient."""
    candidates = np.atleast_2d(candidates)
    heights, slopes = density.gradient(density.unconstrain(density.values(candidates)))
    accepted = np.isfinite(heights + slopes.sum(axis=1))
    return np.resize(candidates[accepted] if accepted.any() else candidates, (chains, density.dimension))


def first_variances(density: Density, starts: Floats, rng: np.random.Generator) -> Floats | None:
    """A first metric for many parameters, from the curvature along each (Bekas et al. 2007).

    A hierarchy's top is then far narrower than the rest, and Stan's first hundred transitions would be its longest.
    """
    if density.dimension <= _MANY:
        return None
    curvatures = []
    for start in starts:
        signs = rng.choice([-1.0, 1.0], (_PROBES, density.dimension))
        changes = density.gradient(start[None])[1] - density.gradient(start + _PROBE * signs)[1]
        curvatures.append(abs(np.mean(changes * signs, axis=0)) / _PROBE)
    return 1 / np.fmax(np.nan_to_num(np.median(curvatures, axis=0), posinf=0), 1)


def may_lead(density: Density, mode: Mode, candidates: Floats) -> bool:
    """Whether chains should start at a mode although the posterior is not near normal, so that it could be a neck."""
    if not mode.smooth:
        return False
    sds = np.sqrt(np.diag(mode.covariance))
    given_the_rest = sds / np.sqrt(np.diag(np.linalg.pinv(mode.covariance / np.outer(sds, sds), hermitian=True)))
    if (given_the_rest < _PINCHED).sum() <= _NO_DEEP_NECK:
        return True
    return mode.log_mass > float(density(candidates).max()) + _OUT_OF_REACH * density.dimension


def rough_masses(density: Density, points: Floats) -> Floats:
    """The log mass that each chain explores: its mean log density, plus the entropy of a normal with its sds.

    The density alone would favour a chain in a funnel's neck, which is high but narrow.
    """
    heights = [density(chain[spread(len(chain), _ROUGH_DRAWS)]).mean() for chain in points]
    with np.errstate(divide="ignore", invalid="ignore"):
        entropies = [np.log(2 * np.pi * np.exp(1) * chain.var(axis=0)).sum() / 2 for chain in points]
        return np.fmax(np.add(heights, entropies), -np.inf)


def negligible(masses: Floats, beside: float, dimension: int) -> np.ndarray:
    """Which rough masses are too small to matter beside another."""
    return masses < beside - NEGLIGIBLE - _STUCK_SDS * dimension**0.5
