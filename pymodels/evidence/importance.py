"""A density's integral and independent draws from it, by importance sampling alone. For few dimensions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymodels.base.arrays import Floats, LogDensity, log_mean_exp
from pymodels.evidence import mixture as mixtures
from pymodels.evidence.bridge import REPLICATES, Effort, Integral, sobol_error
from pymodels.evidence.mixture import Mixture
from pymodels.evidence.modes import Mode
from pymodels.evidence.proposal import Normals

MOST_DIMENSIONS = 16  # above, a mixture seldom comes close enough to be vouched for

_FIRST_POINTS = 256  # in each replicate: enough to refit from, and often enough to finish
_REFITS = 14  # past these, MCMC is the cheaper way
_TIGHT = 10.0  # weights within this multiple of their mean are not worth another refit
_LARGEST_SHARE = 1e-3  # of the sum, for one point of an accepted sample; more would hint at mass that was missed
_LEAST_EFFICIENCY = 0.4  # effective points a point, below which a refit costs less than more points
_POOR_EFFICIENCY, _PATIENCE = 0.15, 6  # below this in two samples, or after so many refits, mass may lie unseen
_LARGEST_SE = 0.01  # where the budget ends before the target is met
_EXPLORED_SE = 3e-3  # a mixture of many parts is costly, and its weights are never tight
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

    def resampled(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The indices of `count` draws. Systematic resampling repeats a point only if it outweighs a whole draw."""
        order = rng.permutation(len(self.weights))
        cumulative = np.cumsum(self.weights[order])
        return order[np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])]


class _Sample:
    """Sobol points from one mixture, to which more can be added."""

    def __init__(self, log_density: LogDensity, mixture: Mixture, rng: np.random.Generator) -> None:
        self._log_density, self._mixture = log_density, mixture
        self._normals = Normals(len(mixture.parts[0].centre) + 1, REPLICATES, rng)
        self._blocks: list[Floats] = []  # replicate, point, then: log density, log ratio, coordinates
        self.size = 0  # points in each replicate

    def grown(self, size: int) -> Weighted:
        while self.size < size:
            count = min(size - self.size, _BLOCK)
            points = self._mixture.points(self._normals.take(count).reshape(REPLICATES * count, -1))
            heights = self._log_density(points)
            ratios = np.fmax(heights - self._mixture.log_density(points), -np.inf)
            self._blocks.append(np.column_stack([heights, ratios, points]).reshape(REPLICATES, count, -1))
            self.size += count
        whole = np.concatenate(self._blocks, axis=1).reshape(REPLICATES * self.size, -1)
        log_value = float(log_mean_exp(whole[:, 1]))
        weights = np.exp(whole[:, 1] - log_value)
        integral = Integral(log_value, sobol_error(weights.reshape(REPLICATES, -1)), len(weights), "importance")
        return Weighted(whole[:, 2:], whole[:, 0], weights, integral)


def sample(
    log_density: LogDensity,
    modes: Sequence[Mode],
    rng: np.random.Generator,
    effort: Effort,
    effective: int = 0,
    explore: Callable[[], Mixture | None] = lambda: None,
) -> Weighted | None:
    """Weighted points that are worth at least `effective` draws, or None unless their weights vouch for them.

    Each refit starts a new sample, so the points of the estimate never shaped their own proposal.
    Refits see only what the points have met, so where the modes say little of the shape, it is `explore`d once.
    With no modes, that comes first.
    """
    mixture, has_explored = mixtures.around_modes(modes) if modes else explore(), not modes
    if mixture is None:
        return None
    best_efficiency, is_tempered = 0.0, not modes
    for refits_left in range(_REFITS, -1, -1):
        growing, size = _Sample(log_density, mixture.guarded(), rng), _FIRST_POINTS
        while True:
            found = growing.grown(size)
            if not np.isfinite(found.integral.log_value):
                return None
            count, largest = len(found.weights), found.weights.max()
            spent = 2 * count > effort.evaluations
            allowed = max(_TIGHT, _LARGEST_SHARE * count)
            loose = largest > allowed or found.effective_size < _LEAST_EFFICIENCY * count
            if loose and refits_left:
                break
            rough_se = _LARGEST_SE if spent else _EXPLORED_SE if has_explored and not effort.is_asked_for else 0
            precise = found.integral.se <= max(effort.target_se, rough_se)
            if precise and largest <= allowed and found.effective_size >= effective:
                return replace(found, integral=replace(found.integral, method="tempering")) if is_tempered else found
            if spent and count > effective / _LEAST_EFFICIENCY:
                return None
            size *= 2
        best_efficiency, refits = max(best_efficiency, found.effective_size / count), _REFITS - refits_left
        is_lost = not has_explored and (refits > _PATIENCE or (refits > 0 and best_efficiency < _POOR_EFFICIENCY))
        has_explored |= is_lost
        explored = explore() if is_lost else None
        is_tempered |= explored is not None
        mixture = explored or mixtures.refitted(mixture, found.points, found.weights, rng)
    return None
