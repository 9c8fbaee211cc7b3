"""A density's integral from its draws and a mixture that is fitted to them. For lumps and arms in few dimensions."""

import numpy as np

from pymodels.base.arrays import Floats, LogDensity, spread
from pymodels.evidence import bridge, importance, mixture
from pymodels.evidence.bridge import REPLICATES, Effort, Integral, PoorOverlap

MOST_DIMENSIONS = 50  # above, the usual number of draws cannot fit several covariances
_DRAWS_A_DIMENSION = 10  # for each part of the mixture
_FEWEST_PARTS, _MOST_PARTS = 2, 16
_EM_STEPS = 12  # more than where a later sample corrects the fit
_GROWTH = 4  # between looks. Few looks keep the stopping rule from favouring lucky errors


def integrate(log_density: LogDensity, draws: Floats, rng: np.random.Generator, effort: Effort) -> Integral:
    """Each half of the draws (chain, draw, coordinate) fits the proposal for the other half."""
    d = draws.shape[2]
    halves = [half.reshape(-1, d) for half in np.array_split(draws, 2, axis=1)]
    halves = [half[spread(len(half), effort.draws // 2)] for half in halves]
    if (parts := min(len(halves[1]) // (_DRAWS_A_DIMENSION * d), _MOST_PARTS)) < _FEWEST_PARTS:
        raise PoorOverlap("The draws are too few to fit a mixture.")
    proposals = [mixture.clustered(half, parts, rng, _EM_STEPS).guarded() for half in halves[::-1]]
    at_draws = [log_density(half) - other.log_density(half) for half, other in zip(halves, proposals, strict=True)]
    samples, size = [importance.Sample(log_density, one, None, rng) for one in proposals], importance.FIRST_POINTS
    while True:
        at_points, count = [sample.grown(size).log_ratios for sample in samples], len(samples) * REPLICATES * size
        log_value, se, overlap = bridge.between(list(zip(at_draws, at_points, strict=True)))
        is_hopeless = not se * (count / effort.evaluations) ** 0.5 <= effort.worthless_se
        if se <= effort.target_se or is_hopeless or _GROWTH * count > effort.evaluations:
            return bridge.vouched(Integral(log_value, se, count, "mixture_bridge"), overlap)
        size *= _GROWTH
