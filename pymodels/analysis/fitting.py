"""From a problem to a fit."""

import platform
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from pymodels.api.fit import Fit, Record, Unsampled, recall
from pymodels.base import progress
from pymodels.base.arrays import generator, spread
from pymodels.base.errors import ModelError, Refusal
from pymodels.engine import build, jobs, toolchain
from pymodels.engine.density import to_json
from pymodels.engine.source import Source
from pymodels.evidence import modes as search
from pymodels.inference import imported, normalising, posterior, variables
from pymodels.inference.convergence import diagnose
from pymodels.inference.ladder import DIVERGENT_SHARE, share_at_walls
from pymodels.inference.posterior import Posterior
from pymodels.models import preparing
from pymodels.models.declaration import Model
from pymodels.models.options import Options, Settings
from pymodels.models.problem import Problem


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

    build.build_all(filter(None, jobs.parallel(program, problems)))


def fit_one(model: Model, data: object, keywords: Mapping[str, Any], draws: Any = None) -> Fit:
    options = Options.of(keywords)
    (problem,) = preparing.prepare(preparing.resolve([model], options), data, options)
    return run(problem, options.settings, draws)


def _adopt(problem: Problem, draws: Any, modes: list[search.Mode], rng: np.random.Generator) -> Posterior:
    chains = imported.adopt(problem, draws, rng)
    divergences = int(chains.statistics["diverging"].sum())
    diagnostics = diagnose(
        chains.points,
        divergences,
        problem.density.labels,
        "made by the user",
        DIVERGENT_SHARE + share_at_walls(problem.density, chains.points),
    )
    return Posterior(chains, diagnostics, modes)


def _modes_note(found: Posterior) -> list[str]:
    shares = [f"{inside.mean():.0%}" for inside in found.draws_by_mode()]
    if not shares:
        return []
    return [
        f"The posterior has {len(shares)} separate modes, which hold {', '.join(shares)} of it. An estimate that"
        " pools them may lie in none, so the summary also gives each mode's own."
    ]


def _obstacle(problem: Problem, settings: Settings) -> Refusal | None:
    """Why there will be no evidence: by the program's text if that shows it, and otherwise by its compiled prior."""
    if problem.in_zoo or problem.model.as_written:
        return None
    if shown := problem.obstacle():
        return shown
    build.build_all([problem.program])
    build.build(problem.program)
    try:
        with jobs.job(settings.timeout), np.errstate(all="ignore"):
            normalising.check_proper(problem)
    except Refusal as refusal:
        return refusal
    return None


def run(problem: Problem, settings: Settings, draws: Any = None) -> Fit:
    """Sample, unless there are `draws`, or until the draws are asked for if there can be no evidence."""
    if obstacle := _obstacle(problem, settings):
        return Unsampled(problem, settings, obstacle, lambda: _sampled(problem, settings, draws, False))
    return _sampled(problem, settings, draws, not (problem.in_zoo or problem.model.as_written))


def _sampled(problem: Problem, settings: Settings, draws: Any, measures_prior: bool) -> Fit:
    build.build_all([problem.program])
    name, shape = problem.model.name, (settings.chains, settings.draws)
    with jobs.job(settings.timeout), progress.step(f"Fitting {name}", after=2), np.errstate(all="ignore"):
        density, rng = problem.density, generator(problem.seed, name, "sampling")
        modes, fallback = posterior.survey(problem, rng)
        effort = normalising.effort_for(problem, settings.target_se)
        if draws is not None:
            found = _adopt(problem, draws, modes, rng)
        else:
            direct = (
                None if settings.sampler == "nuts" else posterior.sample_directly(problem, modes, shape, rng, effort)
            )
            found = direct or posterior.sample(problem, modes, fallback, shape, rng)
        if exact := problem.refined(
            np.concatenate(
                [
                    found.points[spread(len(found.points), posterior.SHORTCUT_CHECKS)],
                    *([mode.point] for mode in modes[:1]),
                ]
            )
        ):
            return run(exact, settings)

        results: dict[str, Any] = {}
        if measures_prior:
            with suppress(Refusal):  # kept for whoever asks for the evidence
                prior = recall(
                    results,
                    f"prior_mass {settings.target_se!r}",
                    lambda: normalising.measure_prior(problem, found.points, effort),
                )
                # The prior's draws show where else the posterior could have mass.
                more = search.survey(density, density.gradient, prior.draws[:256], 2 if density.dimension > 25 else 8)
                modes = search.merged(modes, more)
                found = posterior.complete(problem, found, modes, shape, rng) if draws is None else found
        if draws is not None and not found.diagnostics.problem and posterior.unvisited(density, found, modes):
            found = found.failed(
                "The posterior has a separate mode that these draws miss. Model.fit samples each mode."
            )

        record = Record(
            name=name,
            description=problem.model.description,
            family=problem.family,
            noise=problem.model.noise,
            source=problem.source.as_written,
            program=problem.source.text,
            priors=problem.priors,
            stan_data="" if problem.in_zoo else to_json(problem.data),
            observations=problem.observations,
            y_variable=problem.y_variable,
            settings=settings,
            versions={**_packages(), "CmdStan": toolchain.require().version},
            posterior=found,
            notes=[*problem.notes, *_modes_note(found), *variables.pressed(problem, found.points)],
            likelihood=problem.statements,
            has_effect=problem.model.has_effect,
        )
    return Fit(record, problem, results)
