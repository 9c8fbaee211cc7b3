"""Draws from the whole posterior, however many modes it has, and its integral."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from pymodels.base import progress
from pymodels.base.arrays import Floats, LogDensity, generator
from pymodels.base.errors import Refusal
from pymodels.engine.density import Density
from pymodels.engine.sampler import Chains
from pymodels.evidence import estimating, importance, tempering, trapezoid, warping
from pymodels.evidence import modes as search
from pymodels.evidence.bridge import Effort, Integral, bridge, light_mode, total
from pymodels.evidence.mixture import Mixture
from pymodels.evidence.modes import Mode
from pymodels.inference.convergence import Cause, Diagnostics
from pymodels.models.problem import Problem

IMPORTANCE = "importance sampling"
SHORTCUT_CHECKS = 40  # draws at which a shortcut's density is held against the exact one
_MOST_POINTS_HELD = 2**18  # weighted points, which take 25 MB in ten dimensions
_LOG_G_RANGE = -30.0, 90.0  # a Cauchy prior, of any scale that makes sense, has faded at both ends
_FEWEST_GRADIENTS = 2**16  # for an integral, which otherwise takes as many as the kept draws took
_MOST_TEMPERED = 30  # dimensions. Above, a mixture is all but never vouched for
MOST_MODES = 12  # each costs a run of the sampler
SLIGHT = np.log(1e-2)  # of the heaviest mode's mass: a lighter mode need not be sampled well
# Climbs in a search for modes: costly in many dimensions, and better started from the prior than from guesses.
_STARTS_IF_LARGE, _STARTS_FROM_PRIOR, _STARTS_FROM_GUESSES = 4, 8, 16
_FALLBACKS = 8  # best candidates, where chains start if no mode is found
_FEWEST_TO_BRIDGE, _TO_BRIDGE_A_DIMENSION = 40, 20  # draws, half of which must fit a covariance
_ROUNDED_AWAY = 1e-3  # of an uncentred entry, whose sd is about 1
_OBSERVATIONS_A_PARAMETER = 50  # with so many, a regular posterior is close to normal, and its gradients are costly
_ROUGH_THINNING = 20  # a rough mass needs the density at only one draw in so many


@dataclass(frozen=True)
class Posterior:
    chains: Chains
    diagnostics: Diagnostics
    modes: list[Mode]  # all that were found, the heaviest first
    separate: list[Mode] = field(default_factory=list)  # if valleys part the modes: those modes,
    regions: list[Floats | None] = field(default_factory=list)  # and the draws around each; None if too few
    integral: Integral | None = None  # if the draws came from importance sampling, which gives it too

    @property
    def points(self) -> Floats:
        return self.chains.points.reshape(-1, self.chains.points.shape[2])

    def draws_by_mode(self) -> list[np.ndarray]:
        """Which draws lie in each separate mode that holds a share worth telling; nothing, unless there are several."""
        if len(self.separate) < 2:
            return []
        nearest = search.nearest(self.separate, self.points)
        inside = [nearest == index for index in range(len(self.separate))]
        told = sorted((draws for draws in inside if draws.mean() >= np.exp(SLIGHT)), key=np.mean, reverse=True)
        return told if len(told) > 1 else []

    def failed(self, cause: Cause, problem: str) -> Posterior:
        return replace(self, diagnostics=self.diagnostics.failed(cause, problem))


_surveys = WeakKeyDictionary[Problem, tuple[list[Mode], Floats]]()


def resolved(problem: Problem, modes: list[Mode]) -> list[Mode]:
    """Without those that rounding made.

    Where an uncentred scale vanishes beside its mean, the entries all round to the mean, and the density seems flat.
    """

    def survives(point: Floats) -> bool:
        return np.allclose(problem.from_stated(problem.to_stated(point)), point, rtol=0, atol=_ROUNDED_AWAY)

    return [mode for mode in modes if mode.smooth or survives(mode.point[None])]


def survey(problem: Problem) -> tuple[list[Mode], Floats]:
    """The modes, and the best of the points from which they were sought. A problem is searched once."""
    if problem in _surveys:
        return _surveys[problem]
    density, rng = problem.density, generator(problem.seed, problem.model.name, "survey")
    candidates, heights = problem.finite_candidates(rng)
    if density.dimension > search.NEWTON_UP_TO:
        starts = _STARTS_IF_LARGE
    else:
        starts = _STARTS_FROM_PRIOR if problem.draws_from_prior else _STARTS_FROM_GUESSES
    best = np.argsort(-heights)[:_FALLBACKS]
    modes = search.survey(density, density.gradient, candidates, starts, problem.may_mirror)
    if (guide := problem.guide()) and (leads := search.survey(guide, guide.gradient, candidates, starts)):
        modes = search.climb(density, density.gradient, np.array([lead.point for lead in leads[:starts]]), modes)
    return _surveys.setdefault(problem, (resolved(problem, modes), candidates[best]))


def _within(density: Density, modes: Sequence[Mode], index: int) -> LogDensity:
    return lambda points: np.where(search.nearest(modes, points) == index, density(points), -np.inf)


def split_by_mode(modes: list[Mode], points: Floats) -> list[Floats]:
    return [points[search.nearest(modes, points) == index] for index in range(len(modes))]


def bridgeable(regions: list[Floats]) -> list[Floats | None]:
    """Each region's draws as one chain, or None where they are too few to fit a proposal."""
    return [
        draws[None] if len(draws) >= max(_FEWEST_TO_BRIDGE, _TO_BRIDGE_A_DIMENSION * draws.shape[1]) else None
        for draws in regions
    ]


def region_integrals(
    density: Density, posterior: Posterior, rng: np.random.Generator, effort: Effort
) -> list[Integral]:
    if not posterior.regions:
        spent = int(np.sum(posterior.chains.statistics.get("n_steps", 0)))
        budget = effort.evaluations if effort.is_asked_for else max(spent, _FEWEST_GRADIENTS)
        effort = replace(effort, gradients=budget)
        mode = next((mode for mode in posterior.modes if mode.smooth), None)
        return [estimating.integrate(density, density.gradient, posterior.chains.points, rng, effort, mode)]
    modes = posterior.separate
    return [
        light_mode(_within(density, modes, index), modes[index], rng, heaviest=modes[0].log_mass)
        if draws is None
        else bridge(_within(density, modes, index), draws, rng, effort)
        for index, draws in enumerate(posterior.regions)
    ]


def integrate(density: Density, posterior: Posterior, rng: np.random.Generator, effort: Effort) -> Integral:
    if posterior.diagnostics.cause:
        raise Refusal(posterior.diagnostics.problem)
    if posterior.integral is None:
        return total(region_integrals(density, posterior, rng, effort))
    is_enough = posterior.integral.se <= effort.target_se or not effort.is_asked_for
    if is_enough or effort.evaluations <= 2 * posterior.integral.evaluations:
        return posterior.integral
    # A smaller error was asked for afterwards. Bridging holds no points, so its budget can be far larger.
    regions = split_by_mode(posterior.separate, posterior.points)
    bridged = replace(posterior, regions=bridgeable(regions))
    return min(
        posterior.integral, total(region_integrals(density, bridged, rng, effort)), key=lambda integral: integral.se
    )


def _if_nearly_normal(
    problem: Problem, modes: list[Mode], rng: np.random.Generator, effort: Effort, draws: int
) -> importance.Weighted | None:
    """For a user's program. Chains can show a funnel that weights would miss, so they are spared only where many
    observations pin down a few parameters, and a warp around the one mode leaves the weights nearly even."""
    density = problem.folded
    if problem.labelling or problem.size < _OBSERVATIONS_A_PARAMETER * density.dimension:
        return None
    modes = search.significant(density, modes)
    if len(modes) > 1 or not (warp := warping.around(density, density.gradient, modes[0])):
        return None
    return importance.sample_if_even(density, warp, rng, effort, draws)


def _weighted(
    problem: Problem,
    modes: list[Mode],
    rng: np.random.Generator,
    effort: Effort,
    draws: int = 0,
    tempers: bool = False,
) -> importance.Weighted | None:
    """For few parameters. Unless it `tempers` at once, the modes must have been sought from all over the prior."""
    density = problem.folded
    most = importance.MOST_WARPED if problem.has_skewed_axes else importance.MOST_DIMENSIONS

    def explore() -> Mixture | None:
        progress.stage("tempering")
        seeds = problem.finite_candidates(rng)[0]
        peaks = np.reshape([mode.point for mode in search.significant(density, modes)], (-1, density.dimension))
        return tempering.explore(
            density, density.recover(density.values(seeds), rng) if problem.labelling else seeds, peaks, rng
        )

    if tempers:
        return (
            importance.sample(density, [], rng, effort, draws, explore) if density.dimension <= _MOST_TEMPERED else None
        )
    if density.dimension > most or not modes:
        return None
    if not problem.draws_from_prior:
        return _if_nearly_normal(problem, modes, rng, effort, draws)
    modes = search.significant(density, modes)[:MOST_MODES]
    warp = warping.around(density, density.gradient, modes[0]) if len(modes) == 1 else None
    return importance.sample(density, modes, rng, effort, draws, explore, warp)


def integrate_directly(problem: Problem, rng: np.random.Generator, effort: Effort) -> Integral | None:
    """With no MCMC and no draws. None unless importance sampling can vouch for it."""
    if problem.is_collapsed and problem.variances <= 1:
        return trapezoid.along_line(problem.for_evidence(), *_LOG_G_RANGE)
    found = weigh_directly(problem, rng, effort)
    return found.integral if found else None


def weigh_directly(problem: Problem, rng: np.random.Generator, effort: Effort) -> importance.Weighted | None:
    """Weighted points and their integral. None unless importance sampling can vouch for them."""
    if not problem.is_normalised or not (found := _weighted(problem, survey(problem)[0], rng, effort)):
        return None
    if exact := problem.refined(found.points[found.resampled(SHORTCUT_CHECKS, rng)]):
        return weigh_directly(exact, rng, effort)
    return found


def sample_directly(
    problem: Problem,
    modes: list[Mode],
    shape: tuple[int, int],
    rng: np.random.Generator,
    effort: Effort,
    tempers: bool = False,
) -> Posterior | None:
    """Independent draws and the integral, with no MCMC. None unless importance sampling can vouch for them."""
    count = shape[0] * shape[1]
    effort = replace(effort, evaluations=min(effort.evaluations, _MOST_POINTS_HELD))
    # Effects that were integrated out are drawn afresh at each point, so a point can serve for several draws.
    wanted = int(count / importance.POINTS_A_DRAW) if problem.is_collapsed or problem.has_costly_density else count
    if importance.POINTS_A_DRAW * wanted > _MOST_POINTS_HELD:
        return None
    if not (found := _weighted(problem, modes, rng, effort, wanted, tempers)):
        return None
    picked = rng.permutation(found.resampled(count, rng)).reshape(shape)
    chains = Chains(found.points[picked], {"lp": found.log_densities[picked], "diverging": np.zeros(shape)})
    # Independent draws cannot fail to mix. They are worth less than their number only where a point is drawn twice.
    worth = count**2 / float(np.sum(np.bincount(picked.ravel()) ** 2))
    diagnostics = Diagnostics(1.0, worth, worth, 0, count, IMPORTANCE)
    separate = search.distinct_smooth(problem.folded, modes)
    if tempers and unvisited(problem.folded, Posterior(chains, diagnostics, modes), modes):
        return None
    return Posterior(chains, diagnostics, modes, separate if len(separate) > 1 else [], integral=found.integral)


def through_funnel(problem: Problem, rough: Posterior, rng: np.random.Generator) -> Posterior | None:
    """In place of chains that stayed out of a neck, if the latent blocks that make the funnel are normal."""
    density, shape, count = problem.folded, rough.chains.points.shape, len(rough.points)
    if not (found := estimating.through_funnel(density, density.gradient, rough.points, rng, count)):
        return None
    statistics = {"lp": density(found[0]).reshape(shape[:2]), "diverging": np.zeros(shape[:2])}
    diagnostics = Diagnostics(1.0, count, count, 0, count, IMPORTANCE)
    return Posterior(Chains(found[0].reshape(shape), statistics), diagnostics, rough.modes, integral=found[1])


def unvisited(density: Density, posterior: Posterior, modes: Sequence[Mode]) -> list[Mode]:
    """Modes with mass that matters, which neither the draws nor the regions account for."""
    points = posterior.points
    others = [
        mode for mode in modes if all(mode.squared_distance(known.point[None])[0] > 1 for known in posterior.separate)
    ]
    if not any(mode.squared_distance(points).min() > len(mode.point) for mode in others):
        return []
    if posterior.separate:
        log_mass = np.logaddexp.reduce([mode.log_mass for mode in posterior.separate])
    else:  # a log integral is the mean log density plus the entropy, taken here as a normal's
        entropy = 0.5 * np.linalg.slogdet(2 * np.pi * np.exp(1) * np.atleast_2d(np.cov(points.T)))[1]
        log_mass = density(points[::_ROUGH_THINNING]).mean() + entropy
    return search.missed(density, others, points, float(log_mass))
