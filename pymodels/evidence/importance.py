"""A density's integral and independent draws from it, by importance sampling alone. For few dimensions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymodels.base.arrays import Floats, LogDensity, log_mean_exp
from pymodels.evidence import mixture as mixtures
from pymodels.evidence.bridge import REPLICATES, Effort, Integral, sobol_error
from pymodels.evidence.mixture import Mixture
from pymodels.evidence.modes import Mode
from pymodels.evidence.proposal import Normals
from pymodels.evidence.warping import Warp, standard_normal

MOST_DIMENSIONS = 16  # above, a mixture seldom comes close enough to be vouched for
MOST_WARPED = 24  # and above this, trying with a warp costs more than NUTS
POINTS_A_DRAW = 2.5  # effective points, so that hardly any is drawn twice however the weights vary

FIRST_POINTS = 128  # in each replicate: often enough to finish with a warp. Other tries take twice as many
_EVEN = 1.5  # the largest weight under a good warp, and so the points that it takes for each draw
_NEARLY_EVEN = 2 * _EVEN  # a larger weight hints at a shape that the warp does not know
_REFITS = 14  # past these, MCMC is the cheaper way
_TIGHT = 10.0  # weights within this multiple of their mean are not worth another refit
_LARGEST_SHARE = 1e-3  # of the sum, for one point of an accepted sample; more would hint at mass that was missed
_LEAST_EFFICIENCY = 0.4  # effective points a point, below which a refit costs less than more points
_POOR_EFFICIENCY, _PATIENCE = 0.15, 6  # below this in two samples, or after so many refits, mass may lie unseen
_HOPELESS = 0.02  # an efficiency that no affordable number of points makes up for
_NEW_MASS = 0.1  # log units by which two rough integrals must differ to show it
_LARGEST_SE = 0.01  # where the budget ends before the target is met
_EXPLORED_SE = 3e-3  # a mixture of many parts is costly, and its weights are never tight
# A density that needs so many refits has thin arms, and the spread of a sample says nothing of one that it never met.
# The error is then at least the scatter that this leaves between seeds, as on a biexponential with only one phase.
_MANY_REFITS, _UNMET_ARMS = 4, 4e-3
_BLOCK = 2**12  # points of a replicate that are made at once


@dataclass(frozen=True)
class Weighted:
    """Points, their log densities, and their importance weights, whose mean is 1."""

    points: Floats
    log_densities: Floats
    weights: Floats
    integral: Integral

    @property
    def effective_size(self) -> float:
        return float(len(self.weights) / np.mean(self.weights**2))

    @property
    def efficiency(self) -> float:
        return self.effective_size / len(self.weights)

    @property
    def log_ratios(self) -> Floats:
        """Of the density to the proposal, as a bridge takes them: replicates by points."""
        return np.log(self.weights).reshape(-1, REPLICATES).T + self.integral.log_value

    def can_give(self, draws: int) -> bool:
        return bool(self.weights.max() * draws <= len(self.weights) or self.effective_size >= POINTS_A_DRAW * draws)

    def resampled(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The indices of `count` draws. Systematic resampling repeats a point only if it outweighs a whole draw."""
        order = rng.permutation(len(self.weights))
        cumulative = np.cumsum(self.weights[order])
        return order[np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])]


def largest_allowed(count: int) -> float:
    """The weight, over the mean of so many, up to which their spread is an honest error."""
    return max(_TIGHT, _LARGEST_SHARE * count)


class Sample:
    """Sobol points from one mixture, to which more can be added. With a warp, the mixture is of its scores."""

    def __init__(self, log_density: LogDensity, mixture: Mixture, warp: Warp | None, rng: np.random.Generator) -> None:
        self._log_density, self._mixture, self._warp = log_density, mixture, warp
        self._normals = Normals(len(mixture.parts[0].centre) + 1, REPLICATES, rng)
        self._blocks: list[tuple[Floats, ...]] = []
        self._size = 0  # points in each replicate

    def _block(self, count: int) -> tuple[Floats, ...]:
        """The density's points, its logs there, its log ratios to the mixture, and a normal's ratios."""
        scores = self._mixture.points(self._normals.take(count).swapaxes(0, 1).reshape(count * REPLICATES, -1))
        points, log_jacobian = self._warp(scores) if self._warp else (scores, np.zeros(1))
        heights, proposed = self._log_density(points), self._mixture.log_density(scores)
        of_normal = np.exp(standard_normal(scores) - proposed) if self._warp else np.zeros(0)
        return points, heights, np.fmax(heights + log_jacobian - proposed, -np.inf), of_normal

    def grown(self, size: int) -> Weighted:
        self._blocks += [self._block(min(size - start, _BLOCK)) for start in range(self._size, size, _BLOCK)]
        self._size = size
        points, heights, ratios, of_normal = map(np.concatenate, zip(*self._blocks, strict=True))
        log_mean = float(log_mean_exp(ratios))
        terms = weights = np.exp(ratios - log_mean)
        if self._warp:  # the normal's integral is known, so its error shows most of the density's (Owen & Zhou 2000)
            terms = weights - (of_normal - 1) * np.mean((weights - 1) * of_normal) / of_normal.var()
        se = sobol_error(terms.reshape(-1, REPLICATES).T)
        return Weighted(
            points, heights, weights, Integral(log_mean + np.log(terms.mean()), se, len(terms), "importance")
        )


def _size_for(draws: int) -> int:
    """Points in each replicate that give so many draws under a good warp."""
    return FIRST_POINTS * math.ceil(_EVEN * draws / REPLICATES / FIRST_POINTS)


def sample_if_even(
    log_density: LogDensity, warp: Warp, rng: np.random.Generator, effort: Effort, draws: int
) -> Weighted | None:
    """As `sample`, but None unless the warp alone leaves the weights nearly even."""
    growing = Sample(log_density, mixtures.standard(len(warp.straight.centre)).guarded(), warp, rng)
    size = FIRST_POINTS
    while size * REPLICATES <= effort.evaluations and (found := growing.grown(size)).weights.max() <= _NEARLY_EVEN:
        if found.integral.se <= effort.target_se and found.can_give(draws):
            return found
        size = max(2 * size, _size_for(draws))
    return None


def _adds(explored: Weighted, known: Weighted) -> bool:
    """Cooling can miss a narrow peak that a climb has found. Then what was known is the better start."""
    return explored.efficiency > _HOPELESS or explored.integral.log_value > known.integral.log_value + _NEW_MASS


def sample(
    log_density: LogDensity,
    modes: Sequence[Mode],
    rng: np.random.Generator,
    effort: Effort,
    draws: int = 0,
    explore: Callable[[], Mixture | None] = lambda: None,
    warp: Warp | None = None,
) -> Weighted | None:
    """Weighted points that can give so many `draws`, or None unless their weights vouch for them.

    Each refit starts a new sample, so the points of the estimate never shaped their own proposal.
    It must outgrow the earlier ones together, or one that had missed a thin arm by luck would soon be accepted.
    Refits see only what the points have met, so where the modes say little of the shape, it is `explore`d once.
    With no modes, that comes first. A warp that does not fit is dropped, since it can fold mass out of all reach.
    """
    mixture = mixtures.standard(len(modes[0].point)) if warp else mixtures.around_modes(modes) if modes else explore()
    if mixture is None:
        return None
    best_efficiency, has_explored, is_tempered = 0.0, not modes, not modes
    seen: mixtures.Seen | None = None
    earlier = 0  # points in the samples that were given up
    most_refits = int(np.clip(effort.evaluations // (2 * FIRST_POINTS * REPLICATES) - 2, 0, _REFITS))
    for refits in range(most_refits + 1):
        growing = Sample(log_density, mixture.guarded(), warp, rng)
        size = FIRST_POINTS if warp else 2 * FIRST_POINTS
        while True:
            found = growing.grown(size)
            if not np.isfinite(found.integral.log_value):
                return None
            count, largest = len(found.weights), found.weights.max()
            spent = 2 * count > effort.evaluations
            is_enough = spent or count >= earlier
            allowed = largest_allowed(count if is_enough else earlier)
            loose = largest > allowed or found.efficiency < _LEAST_EFFICIENCY
            if loose and refits < most_refits and earlier < effort.evaluations:
                break
            is_costly = (has_explored or refits >= _MANY_REFITS) and not effort.is_asked_for
            rough_se = _LARGEST_SE if spent else _EXPLORED_SE if is_costly else 0
            precise = found.integral.se <= max(effort.target_se, rough_se)
            if precise and is_enough and largest <= allowed and found.can_give(draws):
                se = max(found.integral.se, _UNMET_ARMS if refits >= _MANY_REFITS else 0)
                method = "tempering" if is_tempered else found.integral.method
                return replace(found, integral=replace(found.integral, se=se, method=method))
            if found.efficiency < _HOPELESS or (spent and count > POINTS_A_DRAW * draws / _LEAST_EFFICIENCY):
                return None
            size = max(2 * size, _size_for(draws))
        best_efficiency, explored, earlier = max(best_efficiency, found.efficiency), None, earlier + count
        if not has_explored and (refits > _PATIENCE or (refits > 0 and best_efficiency < _POOR_EFFICIENCY)):
            has_explored, explored = True, explore()
        if explored and _adds(Sample(log_density, explored.guarded(), None, rng).grown(FIRST_POINTS), found):
            mixture, warp, is_tempered = explored, None, True
        else:
            seen = mixtures.Seen.of(found.points, found.log_densities, found.weights).joined(seen, rng)
            mixture, warp = mixtures.refitted(mixtures.around_modes(modes) if warp else mixture, seen), None
    return None
