"""From a problem to a fit, and to its draws."""

import platform
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from pymodels.analysis.records import Fitted, Record, Refused, kept
from pymodels.base import progress
from pymodels.base.arrays import Floats, generator, spread
from pymodels.base.errors import ModelError, Refusal
from pymodels.engine import build, jobs, toolchain
from pymodels.engine.density import to_json
from pymodels.engine.source import Source
from pymodels.evidence import modes as search
from pymodels.evidence.modes import Mode
from pymodels.inference import drawing, imported, normalising, posterior, regions, variables
from pymodels.inference.convergence import IMPORTED, Cause, diagnose
from pymodels.inference.ladder import DIVERGENT_SHARE, share_at_walls
from pymodels.inference.posterior import Posterior
from pymodels.models.options import Settings
from pymodels.models.problem import Problem

_PRIOR_STARTS = 256  # draws of the prior, among which further climbs start


@cache
def _packages() -> dict[str, str]:
    names = ("pymodels", "cmdstanpy", "arviz", "numpy", "scipy", "pandas", "bokeh")
    return {"Python": platform.python_version(), **{name: version(name) for name in names}}


def compile_all(problems: list[Problem]) -> None:
    """A program that stanc rejects is left for its own fit to report."""

    def program(problem: Problem) -> Source | None:
        with suppress(ModelError):
            return problem.program  # a user's is built on the way
        return None

    distinct = {id(problem.source): problem for problem in problems if not problem.is_users}
    own = [problem for problem in problems if problem.is_users]
    build.build_all(filter(None, jobs.parallel(program, [*distinct.values(), *own])))


def _before_compiling(problem: Problem, settings: Settings) -> Record:
    model = problem.model
    return Record(
        name=model.name,
        description=model.description,
        family=problem.family,
        noise=model.noise.name,
        has_effect=model.has_effect,
        is_users=problem.is_users,
        source=problem.source.as_written,
        program=problem.source.text,
        priors={name: str(prior) for name, prior in problem.chosen.items()} if problem.is_users else problem.priors,
        likelihood=(),
        stan_data=to_json(problem.data) if problem.is_users else "",
        observations=problem.given,
        y_variable=problem.y_variable,
        settings=settings,
        versions=_packages(),
        notes=[],
        terms=problem.terms,
        differing=problem.differing,
        unequal="unequal" in model.options,
        scaled_priors=tuple(name for name, prior in problem.chosen.items() if prior.is_scaled),
        quadrature_nodes=problem.nodes,
    )


def _obstacle(problem: Problem, settings: Settings) -> Refusal | None:
    """Why there will be no evidence: by the program's text if that shows it, and otherwise by its compiled prior."""
    if not problem.needs_prior_mass:
        return None
    if shown := problem.obstacle():
        return shown
    compile_all([problem])
    build.build(problem.program)
    try:
        with jobs.job(settings.timeout), np.errstate(all="ignore"):
            normalising.check_proper(problem)
    except Refusal as refusal:
        return refusal
    return None


def start(problem: Problem, settings: Settings) -> Fitted:
    """A fit with no draws yet."""
    return Fitted(_before_compiling(problem, settings), problem, obstacle=_obstacle(problem, settings))


def run(problem: Problem, settings: Settings, users_draws: Any = None) -> Fitted:
    """A fit with its draws. If there can be no evidence, they wait until something asks for them."""
    fit = start(problem, settings)
    if users_draws is not None:
        compile_all([problem])
        with jobs.job(settings.timeout), np.errstate(all="ignore"):
            fit.results["posterior",] = _found(fit, users_draws)
    elif not fit.obstacle:
        sampled(fit)
    return fit


def sampled(fit: Fitted) -> Posterior:
    if ("posterior",) not in fit.results:
        compile_all([fit.problem])  # which no timeout covers
    return _sampled(fit)


def in_detail(fit: Fitted) -> Fitted:
    """For use by itself, or among other models. A large comparison that it came from stays as it is."""
    return replace(fit, record=replace(fit.record, evidence_only=False)) if fit.record.evidence_only else fit


def described(fit: Fitted) -> Record:
    """The record, with what only the compiled program can tell."""
    if not fit.record.evidence_only:
        sampled(fit)
    return fit.record


def points(fit: Fitted) -> Floats:
    """The draws on the unconstrained scale, the chains one after another."""
    return sampled(fit).points


@kept("posterior")
def _sampled(fit: Fitted) -> Posterior:
    with progress.step(f"Fitting {fit.name}", after=2, subject=fit.name):
        return _found(fit, None)


def _adopted(problem: Problem, draws: Any, modes: list[Mode], rng: np.random.Generator) -> Posterior:
    chains = imported.adopt(problem, draws, rng)
    if drawing.folds(problem, chains.points):
        modes = drawing.in_order(problem, modes, rng)
    if problem.labelling:
        flat = chains.points.reshape(-1, chains.points.shape[2])
        chains = replace(
            chains, points=problem.folded.recover(problem.density.values(flat), rng).reshape(chains.points.shape)
        )
    allowed = DIVERGENT_SHARE + share_at_walls(problem.density, chains.points)
    divergences = int(chains.statistics["diverging"].sum())
    diagnostics = diagnose(chains.points, divergences, problem.density.labels, IMPORTED, allowed)
    return Posterior(chains, diagnostics, modes)


def _modes_from_prior(fit: Fitted, found: Posterior) -> list[Mode] | None:
    """Measure the prior's mass, for the evidence. Its draws show where else the posterior could have mass."""
    problem, target_se = fit.problem, fit.record.settings.target_se
    progress.stage("measuring the prior's mass")
    try:
        prior = normalising.measure_prior(problem, found.points, normalising.effort_for(problem, target_se))
    except Refusal as refusal:
        fit.results["prior_mass", target_se] = Refused(str(refusal))
        return None
    fit.results["prior_mass", target_se], density = prior, problem.density
    climbs = 2 if density.dimension > search.NEWTON_UP_TO else 8
    return posterior.resolved(problem, search.survey(density, density.gradient, prior.draws[:_PRIOR_STARTS], climbs))


def _modes_note(found: Posterior) -> list[str]:
    shares = [f"{inside.mean():.0%}" for inside in found.draws_by_mode()]
    if not shares:
        return []
    return [
        f"The posterior has {len(shares)} separate modes, which hold {', '.join(shares)} of it. An estimate that"
        " pools them may lie in none, so the summary also gives each mode's own."
    ]


def _found(fit: Fitted, users_draws: Any) -> Posterior:
    """The posterior. The fit's record gains what only the compiled program can tell."""
    problem, settings = fit.problem, fit.record.settings
    shape, rng = (settings.chains, settings.draws), generator(problem.seed, fit.name, "sampling")
    progress.stage("looking for modes")
    modes, fallback = drawing.survey(problem, rng)
    if users_draws is not None:
        found = _adopted(problem, users_draws, modes, rng)
    else:
        progress.stage("sampling")
        effort = normalising.effort_for(problem, settings.target_se)
        found = drawing.draw(problem, (modes, fallback), shape, rng, effort, only_chains=settings.sampler == "nuts")
        modes = found.modes

    tried = [*found.points[spread(len(found.points), posterior.SHORTCUT_CHECKS)], *(mode.point for mode in modes[:1])]
    if exact := problem.refined(np.array(tried)):
        fit.bound = exact
        return _found(fit, None)

    if problem.needs_prior_mass and not fit.obstacle and (more := _modes_from_prior(fit, found)) is not None:
        modes = search.merged(found.modes, drawing.in_order(problem, more, rng))
        if users_draws is None:
            found = regions.complete(problem, found, modes, shape, rng)
    if users_draws is not None and found.diagnostics.converged and posterior.unvisited(problem.folded, found, modes):
        missed = "The posterior has a separate mode that these draws miss. Model.fit samples each mode."
        found = found.failed(Cause.MISSED_A_MODE, missed)

    fit.record = replace(
        fit.record,
        priors=problem.priors,
        likelihood=problem.statements,
        quadrature_nodes=problem.nodes,
        observations=problem.observations,
        versions={**_packages(), "CmdStan": toolchain.require().version},
        notes=[*problem.notes, *drawing.notes(problem), *_modes_note(found), *variables.pressed(problem, found.points)],
    )
    return found
