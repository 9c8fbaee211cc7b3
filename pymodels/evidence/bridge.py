"""Bridge sampling (Meng & Wong 1996) with Warp-III symmetrisation (Meng & Schilling 2002) and Sobol points.

With no draws, its Sobol side alone is importance sampling.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pymodels.base.arrays import Floats, Gradient, LogDensity, log_mean_exp, spread
from pymodels.base.errors import Refusal
from pymodels.evidence import proposal as proposals
from pymodels.evidence.modes import Mode
from pymodels.evidence.proposal import Normals, Proposal

REPLICATES = 16  # for each half of the draws

_BATCHES = 20  # of successive draws: long enough for their means to be nearly independent
_BLOCK = 2**20  # coordinates held at once
_STUDENT = 1.05  # two errors cover 95.4% although their own estimate has 30 degrees of freedom
# If under 1 draw in 1,000 reaches a pole when moved 1.5 times as far out, an exponential tail loses under 1 in 30,000.
_CLEARANCE, _SHARE_NEAR_POLE = 1.5, 1e-3
_ROUNDS_ONTO_BOUND = 20  # no log or logit smaller than this does, so an infinite density there is real
LEAST_OVERLAP, LARGEST_SE = 0.005, 0.2  # past either, the error is itself too uncertain to report
_SLIGHT_SHARE = 0.01  # of the heaviest mode's mass: the most that may rest on a rough estimate
_LIGHT_POINTS = 256  # a replicate, for a light mode, whose error counts only by its share
_MOST_RARE, _RARE_DIVISOR = 10, 16  # the terms that count as rare: sqrt(n) / 16 of them, and ten at most
_LARGEST_LOG = 300  # of a ratio, so that its square does not overflow
_SOBOL_WORTH = 4  # draws for each Sobol point: a first guess, which the second pass replaces
_MOST_ITERATIONS, _CONVERGED = 200, 1e-8  # of the fixed point; with good overlap a few suffice
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-3, 0.5  # of the draws: some, to bound the terms, and never more than the points
_DRAWS_A_DIMENSION = 20  # in each half at least, to fit a covariance
_GRADIENTS_ABOVE = 5  # dimensions; in fewer, the draws alone give a good covariance


type Method = Literal[
    "",
    "exact",
    "quadrature",
    "importance",
    "tempering",
    "bridge",
    "warped",
    "warped_bridge",
    "mixture_bridge",
    "blocks",
    "annealing",
]
"""What estimated an integral. It is empty for a prior's mass, and in files that were saved without it."""


@dataclass(frozen=True)
class Integral:
    log_value: float
    se: float
    evaluations: int = 0
    method: Method = ""


@dataclass(frozen=True)
class Effort:
    """Add points until the error is below `target_se` or the next step would pass `evaluations`."""

    target_se: float = 1e-4
    evaluations: int = 2**17
    draws: int = 4000  # the most draws at which to evaluate the density
    gradients: int = 2**17  # the budget of the estimators that need them
    is_asked_for: bool = False  # the target is the user's, and not a default that an estimator may find too costly
    worthless_se: float = np.inf  # another estimator is at hand, so stop if this is out of reach


class PoorOverlap(Refusal):
    """Another proposal might do."""


def total(parts: Sequence[Integral]) -> Integral:
    """The sum of independently estimated integrals."""
    logs = np.array([part.log_value for part in parts])
    log_total = float(np.logaddexp.reduce(logs))
    se = np.linalg.norm(np.exp(logs - log_total) * [part.se for part in parts])
    return Integral(log_total, float(se), sum(part.evaluations for part in parts), parts[int(logs.argmax())].method)


class SobolSide:
    """Log ratios of the symmetrised density to the proposal, at the proposal's points: (replicates, points)."""

    def __init__(self, log_density: LogDensity, proposal: Proposal, rng: np.random.Generator) -> None:
        self._log_density, self._proposal = log_density, proposal
        self._normals = Normals(len(proposal.centre), REPLICATES, rng)
        self.ratios = np.empty((REPLICATES, 0))

    def grow(self, points: int) -> None:
        centre, blocks = self._proposal.centre, [self.ratios]
        most = 2 ** int(np.log2(_BLOCK / REPLICATES / len(centre)))
        remaining = points - self.ratios.shape[1]
        while remaining > 0:
            count = min(remaining, most)
            offsets, log_proposal = self._proposal.offsets(self._normals.take(count).reshape(-1, len(centre)))
            values = self._log_density(np.concatenate([centre + offsets, centre - offsets])).reshape(2, -1)
            if (values == np.inf).any():
                raise Refusal("The density is infinite at some points, so its integral cannot be estimated.")
            blocks.append((np.logaddexp(*values) - np.log(2) - log_proposal).reshape(REPLICATES, count))
            remaining -= count
        self.ratios = np.concatenate(blocks, axis=1)

    def alone(self) -> Integral:
        """The importance sampling estimate."""
        log_value = float(log_mean_exp(self.ratios))
        weights = np.exp(self.ratios - log_value)
        return Integral(log_value, sobol_error(weights), 2 * weights.size, "importance")


def _relative_variance(batch_means: Floats) -> float:
    return float(batch_means.var(ddof=1) / len(batch_means) / batch_means.mean() ** 2)


def _unseen(terms: Floats) -> float:
    """The share of the sum by which its largest terms stand out.

    A thin arm of the posterior is hit by few points. A run that hits it too seldom has both too low an integral and too
    small a spread, so as much again may be missing. Terms that are bounded give nearly zero.
    """
    rare = int(np.clip(terms.size**0.5 / _RARE_DIVISOR, 1, _MOST_RARE))  # more would reach into the bulk
    largest = np.partition(terms.ravel(), -rare - 1)[-rare - 1 :]
    return float((largest - largest[0]).sum() / terms.sum())


def sobol_error(weights: Floats) -> float:
    """The relative error of the mean of importance weights (replicates, points)."""
    return float(np.hypot(_STUDENT**2 * np.sqrt(_relative_variance(weights.mean(axis=1))), _unseen(weights)))


def _solve(at_draws: Floats, at_points: Floats) -> tuple[float, float, float]:
    """The log integral, its variance and the overlap, from the log ratios on both sides."""
    shift = np.median(at_draws)
    draws, points = (np.exp(np.minimum(ratios - shift, _LARGEST_LOG)) for ratios in (at_draws, at_points))
    if not points.any():
        return np.nan, np.inf, 0.0
    edges = np.linspace(0, len(draws), _BATCHES + 1).astype(int)
    value, weight = 1.0, len(draws) / (len(draws) + _SOBOL_WORTH * points.size)
    for _ in range(2):
        for _ in range(_MOST_ITERATIONS):
            upper = points / (weight * points + (1 - weight) * value)
            lower = 1 / (weight * draws + (1 - weight) * value)
            value, previous = upper.mean() / lower.mean(), value
            if abs(value / previous - 1) < _CONVERGED:
                break
        of_points = _relative_variance(upper.mean(axis=1))
        of_draws = _relative_variance(np.add.reduceat(lower, edges[:-1]) / np.diff(edges))
        # The best weights follow each side's effective size, and Sobol points count for many times their number.
        sizes = [
            terms.var() / terms.mean() ** 2 / max(variance, 1e-300) + 1
            for terms, variance in ((lower, of_draws), (upper, of_points))
        ]
        weight = float(np.clip(sizes[0] / sum(sizes), _LEAST_WEIGHT, _MOST_WEIGHT))
    overlap = float(np.mean(value / np.maximum(draws, value)))
    return shift + np.log(value), of_points + of_draws + _unseen(upper) ** 2, overlap


def between(ratios: Sequence[tuple[Floats, Floats]]) -> tuple[float, float, float]:
    """The log integral, its error and the least overlap, from independent pairs of log ratios at draws and points."""
    logs, variances, overlaps = np.array([_solve(*pair) for pair in ratios]).T
    return float(logs.mean()), float(_STUDENT * np.sqrt(variances.sum()) / len(ratios)), float(overlaps.min())


def vouched(found: Integral, overlap: float) -> Integral:
    if not (overlap >= LEAST_OVERLAP and found.se <= LARGEST_SE):
        raise PoorOverlap(
            f"Poor overlap: the proposal shares {overlap:.1%} of its mass with the draws, too little for a"
            " reliable integral. Take more draws, or write the model so that its parameters are nearer to normal."
        )
    return found


def _steps(effort: Effort, sides: int, first: int = 5) -> list[int]:
    """Points a replicate at each look, from 2^first. Few looks keep the stopping rule from favouring lucky errors."""
    last = max(int(np.log2(effort.evaluations / (2 * sides * REPLICATES))), first)
    return [2**power for power in sorted({*range(first, last - 1, 2), last})]


def _short_of_poles(log_density: LogDensity, draws: Floats) -> LogDensity:
    """The density without the points that round onto a pole at a bound, if the draws keep well clear of those."""
    centre = draws.mean(axis=0)
    if (log_density(centre + _CLEARANCE * (draws - centre)) == np.inf).mean() > _SHARE_NEAR_POLE:
        raise Refusal(
            "Part of the mass lies closer to a parameter's bound than floating point can show, and the density is"
            " infinite there. Use a prior with a weaker pole, or write the parameter on a log or logit scale."
        )

    def finite(points: Floats) -> Floats:
        heights = log_density(points)
        return np.where((heights == np.inf) & (abs(points).max(axis=1) > _ROUNDS_ONTO_BOUND), -np.inf, heights)

    return finite


def bridge(
    log_density: LogDensity,
    draws: Floats,
    rng: np.random.Generator,
    effort: Effort = Effort(),
    gradient: Gradient | None = None,
    heights: Floats | None = None,
) -> Integral:
    """The log integral of a density, from its MCMC draws (chain, draw, coordinate).

    Each half of the draws fits the proposal for the other half, so that no draw is used twice in one estimate.
    If `log_density` is only an unbiased estimate, `heights` are the estimates that go with the draws.
    """
    d = draws.shape[2]
    places = [half.ravel() for half in np.array_split(np.arange(draws[..., 0].size).reshape(len(draws), -1), 2, axis=1)]
    places = [half[spread(len(half), max(effort.draws // 2, _DRAWS_A_DIMENSION * d))] for half in places]
    halves = [draws.reshape(-1, d)[half] for half in places]
    evaluated: list[tuple[Floats, Floats | None]]
    if heights is not None:
        evaluated = [(heights.ravel()[half], None) for half in places]
    else:
        evaluated = [
            gradient(half) if gradient and d > _GRADIENTS_ABOVE else (log_density(half), None) for half in halves
        ]
    if not all(np.isfinite(values).all() for values, _ in evaluated):
        raise Refusal("The density is not finite at some of the draws.")
    log_density = _short_of_poles(log_density, np.concatenate(halves))
    at_draws, sides = [], []
    for used, other in ((0, 1), (1, 0)):
        proposal = proposals.fit(halves[other], *evaluated[other])
        symmetrised = np.logaddexp(evaluated[used][0], log_density(2 * proposal.centre - halves[used])) - np.log(2)
        at_draws.append(symmetrised - proposal.log_density_at(proposal.squared_radius(halves[used])))
        sides.append(SobolSide(log_density, proposal, rng))
    steps = _steps(effort, len(sides))
    for points in steps:
        for side in sides:
            side.grow(points)
        log_value, se, overlap = between([(own, side.ratios) for own, side in zip(at_draws, sides, strict=True)])
        # An error falls at best with the root of the points where overlap is poor.
        if se <= effort.target_se or se * (points / steps[-1]) ** 0.5 > effort.worthless_se:
            break
    return vouched(Integral(log_value, se, 2 * sum(side.ratios.size for side in sides), "bridge"), overlap)


def light_mode(log_density: LogDensity, mode: Mode, rng: np.random.Generator, heaviest: float = -np.inf) -> Integral:
    """The mass of a mode that has too few draws to bridge, by importance sampling.

    If that fails, only a rough mass is known, which may be several times too small or far too large. It is accepted,
    with an error as large as itself, only where it is slight beside the log mass of the `heaviest` mode.
    """
    proposal = proposals.around_mode(mode.point, mode.covariance)
    for _ in range(2):
        proposal = proposals.reweighted(log_density, proposal, rng)
    side = SobolSide(log_density, proposal, rng)
    side.grow(_LIGHT_POINTS)
    found = side.alone()
    if found.se <= LARGEST_SE:
        return found
    rough = float(np.fmax(found.log_value, mode.log_mass))
    if rough > heaviest + np.log(_SLIGHT_SHARE):
        raise Refusal(
            "The mass of one of the posterior's modes cannot be measured, and it may be too large to leave out."
            " Take more draws, or constrain the parameters to leave one mode."
        )
    return Integral(rough, 1.0, found.evaluations)
