"""A mixture that covers a density of few dimensions, with its modes and thin arms, by sequential Monte Carlo.

A population cools from a broad distribution to the density (Del Moral et al. 2006). It only shapes a proposal for
importance sampling, so nothing here needs to be exact.
"""

import numpy as np
from scipy import optimize, special

from pymodels.base.arrays import Floats, LogDensity
from pymodels.evidence import mixture as mixtures
from pymodels.evidence.mixture import Mixture
from pymodels.evidence.proposal import around_mode

_PARTICLES = 2048  # an arm with 1% of the mass then holds twenty
_KEPT = 0.5  # the effective share of them after each change of temperature
_MOST_TEMPERATURES = 100
_MOVES = 2  # of each kind, at each temperature
_LAST_ROUNDS = 3  # of moves at the density itself
_PARTS, _LAST_PARTS = 8, 24  # of the mixture that proposes moves, and of the one that is returned
_SHORTEST_LEAP = 0.02  # of the difference between two particles. The whole of it leads from one mode to another
_ACROSS_RIDGE = 2.0  # the sd where seeds do not vary: they lie on the crest of a ridge, which is about 1 wide


def _broad(seeds: Floats, peaks: Floats) -> Mixture:
    """Around the bulk of the seeds, and wide enough to reach each peak."""
    low, middle, high = np.quantile(seeds, [0.16, 0.5, 0.84], axis=0)
    sds = np.where(high > low, (high - low) / 2, _ACROSS_RIDGE)
    sds = np.maximum(sds, abs(peaks - middle).max(axis=0, initial=0) / 2)
    return Mixture((around_mode(middle, np.diag(sds**2)),), np.ones(1))


def _from(mixture: Mixture, rng: np.random.Generator) -> Floats:
    return mixture.points(rng.normal(size=(_PARTICLES, len(mixture.parts[0].centre) + 1)))


class _Population:
    def __init__(self, log_density: LogDensity, start: Mixture, rng: np.random.Generator) -> None:
        self._log_density, self._start, self._rng, self.temperature = log_density, start, rng, 0.0
        self.points = _from(start, rng)
        self.ratios = self._ratios(self.points)

    def _ratios(self, points: Floats) -> Floats:
        ratios = self._log_density(points) - self._start.log_density(points)
        return np.where(ratios < np.inf, ratios, -np.inf)

    def cool(self) -> None:
        ratios = self.ratios[np.isfinite(self.ratios)]

        def surplus(log_step: float) -> float:
            weights = special.softmax(np.exp(log_step) * ratios)
            return float(1 / (weights @ weights) - _KEPT * len(ratios))

        longest = np.log(1 - self.temperature)
        is_last = surplus(longest) > 0
        step = np.exp(
            longest if is_last else optimize.brentq(surplus, np.log(np.finfo(float).tiny), longest, xtol=0.01)
        )
        cumulative = np.cumsum(special.softmax(step * self.ratios))
        picked = np.searchsorted(cumulative, (np.arange(_PARTICLES) + self._rng.random()) / _PARTICLES * cumulative[-1])
        self.points, self.ratios = self.points[picked], self.ratios[picked]
        self.temperature = 1.0 if is_last else self.temperature + step

    def _try(self, points: Floats, log_hastings: Floats | float) -> None:
        ratios = self._ratios(points)
        of_start = self._start.log_density(points) - self._start.log_density(self.points)
        taken = (
            -self._rng.exponential(size=_PARTICLES)
            < self.temperature * (ratios - self.ratios) + of_start + log_hastings
        )
        self.points[taken], self.ratios[taken] = points[taken], ratios[taken]

    def move(self) -> None:
        """By proposals from a mixture, and by differences between particles (ter Braak 2006)."""
        rng, mixture = self._rng, mixtures.clustered(self.points, _PARTS, self._rng)
        for _ in range(_MOVES):
            points = _from(mixture, rng)
            self._try(points, mixture.log_density(self.points) - mixture.log_density(points))
            lengths = np.minimum(1, _SHORTEST_LEAP ** rng.uniform(-0.2, 1, (_PARTICLES, 1)))
            self._try(self.points + lengths * (rng.permutation(self.points) - rng.permutation(self.points)), 0.0)


def explore(log_density: LogDensity, seeds: Floats, peaks: Floats, rng: np.random.Generator) -> Mixture | None:
    """`seeds` are dispersed points, at best from the prior, and `peaks` any modes that are known."""
    population = _Population(log_density, _broad(seeds, peaks), rng)
    if np.isfinite(population.ratios).sum() <= seeds.shape[1] + 1:
        return None
    try:
        for _ in range(_MOST_TEMPERATURES):
            population.cool()
            for _ in range(_LAST_ROUNDS if population.temperature == 1 else 1):
                population.move()
            if population.temperature == 1:
                return mixtures.clustered(population.points, _LAST_PARTS, rng)
    except np.linalg.LinAlgError:  # the particles have fallen onto a few points
        pass
    return None
