"""A density's integral from its draws and the warp around its mode."""

from dataclasses import replace

import numpy as np

from pymodels.base.arrays import Floats, Gradient, LogDensity, spread
from pymodels.evidence import bridge, importance, mixture, warping
from pymodels.evidence.bridge import Effort, Integral, PoorOverlap
from pymodels.evidence.modes import Mode

MOST_DIMENSIONS = 100  # a warp takes the square of their number in gradients, and its cube at every point
_DRAWS = 2000  # at which the proposal is held against the density
_LEAST_EFFICIENCY = 0.3  # effective points a point, below which a proposal that is fitted to the draws does better
_POINTS_A_GRADIENT = 0.5  # of the budget, so that the integral takes less time than the chains took
_GROWTH = 4  # between looks. Few looks keep the stopping rule from favouring lucky errors


def integrate(
    log_density: LogDensity, gradient: Gradient, mode: Mode, draws: Floats, rng: np.random.Generator, effort: Effort
) -> Integral:
    """By importance sampling if the weights are bounded at the draws too, and otherwise by a bridge."""
    if not (warp := warping.around(log_density, gradient, mode)):
        raise PoorOverlap("The density is not smooth around its mode.")
    proposal, size = mixture.standard(len(mode.point)).guarded(), importance.FIRST_POINTS
    sample = importance.Sample(log_density, proposal, warp, rng)
    if not (found := sample.grown(size)).efficiency > _LEAST_EFFICIENCY:
        raise PoorOverlap("The density is far from normal around its mode.")
    scores = warp.scores_of(draws := draws[spread(len(draws), min(_DRAWS, effort.draws))])
    at_draws = log_density(draws) + warp(scores)[1] - proposal.log_density(scores)
    most = effort.evaluations if effort.is_asked_for else min(effort.evaluations, _POINTS_A_GRADIENT * effort.gradients)
    while True:
        count, best, overlap = len(found.weights), replace(found.integral, method="warped"), 1.0
        largest = max(found.weights.max(), np.exp(at_draws.max() - best.log_value))
        if not largest <= importance.largest_allowed(count):
            log_value, se, overlap = bridge.between([(at_draws, found.log_ratios)])
            best = replace(best, log_value=log_value, se=se, method="warped_bridge")
        if best.se <= effort.target_se or 2 * count > most:
            return bridge.vouched(best, overlap)
        size *= _GROWTH if _GROWTH * count <= most else 2
        found = sample.grown(size)
