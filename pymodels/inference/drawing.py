"""Which way a posterior is drawn from: importance sampling, tempering or chains, and with its labels in order."""

from dataclasses import replace

import numpy as np

from pymodels.base.arrays import Floats, generator
from pymodels.evidence import modes as search
from pymodels.evidence import proposal
from pymodels.evidence.bridge import Effort
from pymodels.evidence.modes import Mode
from pymodels.inference import posterior, regions, relabelling
from pymodels.inference.convergence import Cause
from pymodels.inference.posterior import Posterior
from pymodels.models.problem import Problem

_AROUND_MODE = 400  # points of a mode's Laplace fit, which show whether its labels are apart
_FEW_MODES = 3  # each costs a run of chains, so with more, tempering is tried first


def folds(problem: Problem, chains: Floats) -> bool:
    """Put the problem's labels in order from now on, if these points (chain, draw, coordinate) call for that."""
    if not problem.is_users or problem.labelling:
        return False
    density, points = (
        problem.density,
        generator(problem.seed, "labels").permutation(chains.reshape(-1, chains.shape[2])),
    )
    found = relabelling.symmetry(density, points[:_AROUND_MODE][np.isfinite(density(points[:_AROUND_MODE]))])
    if found := found and relabelling.ordered(density, found, chains):
        problem.fold(found)
    return found is not None


def in_order(problem: Problem, modes: list[Mode], rng: np.random.Generator) -> list[Mode]:
    """Of the modes that are relabellings of each other, the one whose labels are in order."""
    if not (problem.labelling and modes):
        return modes
    density = problem.folded
    return search.climb(
        density, density.gradient, density.recover(density.values(np.array([mode.point for mode in modes])), rng)
    )


def survey(problem: Problem, rng: np.random.Generator) -> tuple[list[Mode], Floats]:
    """As posterior.survey, but that relabellings count as one mode."""
    modes, fallback = posterior.survey(problem)
    if problem.is_users and modes and modes[0].smooth:
        around = proposal.around_mode(modes[0].point, modes[0].covariance)
        offsets = around.offsets(generator(problem.seed, "labels").normal(size=(_AROUND_MODE, len(around.centre))))[0]
        folds(problem, (around.centre + offsets)[None])
    if problem.labelling:
        fallback = problem.folded.recover(problem.density.values(fallback), rng)
    return in_order(problem, modes, rng), fallback


def draw(
    problem: Problem,
    surveyed: tuple[list[Mode], Floats],
    shape: tuple[int, int],
    rng: np.random.Generator,
    effort: Effort,
    only_chains: bool,
) -> Posterior:
    modes, fallback = surveyed

    def tempered(modes: list[Mode]) -> Posterior | None:
        ample = replace(effort, evaluations=max(effort.evaluations, Effort().evaluations))
        return None if only_chains else posterior.sample_directly(problem, modes, shape, rng, ample, tempers=True)

    if not only_chains and (found := posterior.sample_directly(problem, modes, shape, rng, effort)):
        return found
    has_modes = len(search.distinct_smooth(problem.folded, modes)) > _FEW_MODES
    if has_modes and (found := tempered(modes)):
        return found
    found = regions.sample(problem, modes, fallback, shape, rng)
    if folds(problem, found.chains.points):
        return draw(problem, survey(problem, rng), shape, rng, effort, only_chains)
    cause = found.diagnostics.cause
    is_funnel = cause is Cause.DID_NOT_MIX and found.diagnostics.unexplored > 0  # whose neck tempering may miss too
    if is_funnel and not only_chains and len(search.distinct_smooth(problem.folded, found.modes)) < 2:
        return posterior.through_funnel(problem, found, rng) or found
    return (cause and not (has_modes or is_funnel) and tempered(found.modes)) or found


def notes(problem: Problem) -> list[str]:
    if not (labelling := problem.labelling):
        return []
    names = ", ".join(dict.fromkeys(axis.name for axis in labelling.axes))
    entries = (problem.density.names[column].split(".") for column in labelling.key)
    key = " < ".join(f"{name}[{','.join(places)}]" if places else name for name, *places in entries)
    return [
        f"The model is the same however the {labelling.count} components of {names} are labelled. The draws are given"
        f" with {key}, and the evidence counts every labelling."
    ]
