"""Chains for a posterior with any number of modes: around each mode, or across them all."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from pymodels.base.arrays import Floats
from pymodels.base.errors import Refusal
from pymodels.engine.density import Density
from pymodels.engine.sampler import Chains
from pymodels.evidence import modes as search
from pymodels.evidence.bridge import Effort
from pymodels.evidence.modes import Mode
from pymodels.inference.convergence import Cause, diagnose
from pymodels.inference.ladder import LONG, RUNGS, Run, climb_ladder, share_at_walls
from pymodels.inference.posterior import (
    MOST_MODES,
    SLIGHT,
    Posterior,
    bridgeable,
    region_integrals,
    split_by_mode,
    unvisited,
)
from pymodels.models.problem import Problem

_TINY = np.log(1e-4)  # of the heaviest mode's mass: a lighter one is not sampled at all
_START_THINNING = 1000  # about one climb for each chain
_LEAST_STAY = 1 / 4  # of a run's draws must lie in the mode where it started, to stand for that mode
_VISITS_SHORTFALL = 3  # times fewer visits than a mode's Laplace mass predicts, which is more than Laplace errs by
_BRIEF_STAY = 10  # draws. Chains that stay no longer in a mode visit it often enough to weigh it
_SHARES_SE = 1e-3  # of the regions' integrals; the draws that they mix cannot show a finer share
_APART_R_HAT = 1.05  # chains this far apart may lie in different modes


def _restricted(run: Run, density: Density, modes: list[Mode], index: int) -> Run:
    """Only the draws around one mode. A chain that is watched only there still has the right distribution."""
    points = run.chains.points
    inside = np.flatnonzero(search.nearest(modes, points.reshape(-1, points.shape[2])) == index)
    if len(inside) < points[..., 0].size * _LEAST_STAY:
        return replace(
            run, diagnostics=run.diagnostics.failed(Cause.LEFT_THE_MODE, "Chains leave one of them and do not return.")
        )
    kept = inside[: len(inside) // len(points) * len(points)].reshape(len(points), -1)
    chains, old = _pick([run.chains], kept), run.diagnostics
    share = run.rung.divergent_share + share_at_walls(density, chains.points)
    return Run(
        chains, diagnose(chains.points, old.divergences, density.labels, old.sampler, share, run.rung.thin), run.rung
    )


def _pick(runs: list[Chains], which: np.ndarray) -> Chains:
    points = np.concatenate([run.points.reshape(-1, run.points.shape[2]) for run in runs])[which]
    names = runs[0].statistics
    return Chains(
        points, {name: np.concatenate([run.statistics[name].ravel() for run in runs])[which] for name in names}
    )


def _visits_all(modes: list[Mode], visits: np.ndarray) -> bool:
    lightness = np.array([mode.log_mass - modes[0].log_mass for mode in modes])
    expected = special.softmax(lightness) * visits.sum()
    return not ((visits < expected / _VISITS_SHORTFALL) & (lightness >= SLIGHT)).any()


def _crosses_freely(run: Run, density: Density, modes: list[Mode]) -> bool:
    """Whether the valleys are no barrier to these chains, as is usual among the many modes of a mixture."""
    points = run.chains.points.reshape(-1, density.dimension)
    nearest = search.nearest(modes, points)
    visits, entries = (np.bincount(at, minlength=len(modes)) for at in (nearest, nearest[1:][np.diff(nearest) != 0]))
    are_brief = all(np.delete(visits <= _BRIEF_STAY * entries, visits.argmax()))
    return are_brief and _visits_all(modes, visits) and not search.missed(density, modes, points, modes[0].log_mass)


def _by_region(
    problem: Problem, modes: list[Mode], separate: list[Mode], shape: tuple[int, int], rng: np.random.Generator
) -> Posterior:
    """Sample around each mode, and mix the draws by each region's integral; unless the first chains serve for all."""
    density, runs = problem.folded, dict[int, Run]()
    lead = f"The posterior has {len(separate)} separate modes."
    are_joined = False

    def judge(run: Run, index: int) -> Run:
        nonlocal are_joined
        are_joined = not index and _crosses_freely(run, density, separate)
        return run if are_joined else _restricted(run, density, separate, index)

    def give_up(run: Run, lightness: float) -> bool:
        return not are_joined and bool(lightness < SLIGHT or len(separate) > MOST_MODES)

    for index, mode in enumerate(separate):
        lightness = mode.log_mass - separate[0].log_mass
        if lightness < _TINY:
            continue
        run = climb_ladder(
            density,
            problem.program,
            mode,
            mode.point,
            shape,
            rng,
            judge=partial(judge, index=index),
            give_up=partial(give_up, lightness=lightness),
        )
        if are_joined:
            return Posterior(run.chains, run.diagnostics, modes, separate)
        if len(separate) > MOST_MODES:
            return Posterior(run.chains, run.diagnostics, modes).failed(
                Cause.TOO_MANY_MODES, f"{lead} Constrain the parameters to leave one."
            )
        if run.diagnostics.converged:
            runs[index] = run
        elif lightness >= SLIGHT:
            return Posterior(run.chains, run.diagnostics, modes).failed(
                run.diagnostics.cause or Cause.DID_NOT_MIX, f"{lead} {run.diagnostics.problem}"
            )
    regions = [runs[index].chains.points if index in runs else None for index in range(len(separate))]
    worst = max((run.diagnostics for run in runs.values()), key=lambda diagnostics: diagnostics.r_hat)
    worst = replace(
        worst,
        divergences=sum(run.diagnostics.divergences for run in runs.values()),
        unexplored=max(run.diagnostics.unexplored for run in runs.values()),
    )
    posterior = Posterior(runs[0].chains, worst, modes, separate, regions)
    if len(runs) == 1:
        return posterior
    try:
        parts = region_integrals(density, posterior, rng, Effort(_SHARES_SE))
    except Refusal as refusal:
        return posterior.failed(Cause.POOR_OVERLAP, f"{lead} {refusal}")
    logs = np.array([parts[index].log_value for index in runs])
    sizes = np.array([run.chains.points[..., 0].size for run in runs.values()])
    cumulative = np.cumsum(np.repeat(np.exp(logs - logs.max()) / sizes, sizes))
    count = shape[0] * shape[1]
    which = np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])
    mixed = _pick([run.chains for run in runs.values()], rng.permutation(which).reshape(shape))
    return replace(posterior, chains=mixed, diagnostics=replace(worst, sampler=f"{len(runs)} modes sampled separately"))


def _together(
    problem: Problem, failed: Posterior, separate: list[Mode], shape: tuple[int, int], rng: np.random.Generator
) -> Posterior:
    """Modes that could not be sampled apart, with chains that cross between them; or else that failure.

    Each region still gets its own integral: chains can seem to converge with too few visits to a light mode.
    """
    density = problem.folded

    def by_mode(run: Run) -> list[Floats]:
        return split_by_mode(separate, run.chains.points.reshape(-1, density.dimension))

    def visits_all(run: Run) -> Run:
        if not _visits_all(separate, np.array([len(draws) for draws in by_mode(run)])):
            return replace(
                run,
                diagnostics=run.diagnostics.failed(Cause.MISSED_A_MODE, "The chains seldom reach one of the modes."),
            )
        return run

    # A valley can be too shallow to keep chains in a mode, yet too deep for them to mix in an ordinary run.
    retries = [*RUNGS[1:], LONG] if failed.diagnostics.cause is Cause.LEFT_THE_MODE else RUNGS[1:]
    start = separate[0]
    run = climb_ladder(density, problem.program, start, start.point, shape, rng, judge=visits_all, retries=retries)
    if run.diagnostics.cause:
        return failed
    return Posterior(run.chains, run.diagnostics, failed.modes, separate, bridgeable(by_mode(run)))


def sample(
    problem: Problem, modes: list[Mode], fallback: Floats, shape: tuple[int, int], rng: np.random.Generator
) -> Posterior:
    density = problem.folded
    separate = search.distinct_smooth(density, modes)
    if len(separate) < 2:

        def finds_modes(run: Run) -> bool:
            nonlocal modes
            if run.diagnostics.r_hat > _APART_R_HAT:
                modes = search.climb(density, density.gradient, run.chains.points[:, -1].copy(), modes)
            return len(search.distinct_smooth(density, modes)) > 1

        start = next(iter(separate or modes), None)
        run = climb_ladder(density, problem.program, start, fallback, shape, rng, give_up=finds_modes)
        posterior, separate = Posterior(run.chains, run.diagnostics, modes), search.distinct_smooth(density, modes)
        if len(separate) < 2:
            return complete(problem, posterior, modes, shape, rng)
    posterior = _by_region(problem, modes, separate, shape, rng)
    if posterior.diagnostics.cause and len(separate) <= MOST_MODES:
        posterior = _together(problem, posterior, separate, shape, rng)
    return complete(problem, posterior, modes, shape, rng)


def complete(
    problem: Problem, posterior: Posterior, modes: list[Mode], shape: tuple[int, int], rng: np.random.Generator
) -> Posterior:
    """The posterior, sampled again if its draws miss one of these modes."""
    density = problem.folded
    if posterior.diagnostics.cause or not (missed := unvisited(density, posterior, modes)):
        return posterior
    known = (
        posterior.separate or search.climb(density, density.gradient, posterior.points[::_START_THINNING].copy())[:1]
    )
    if not known:
        return posterior.failed(Cause.MISSED_A_MODE, "The posterior has a separate mode that the chains never reach.")
    return _by_region(problem, modes, sorted([*known, *missed], key=lambda mode: -mode.log_mass), shape, rng)
