"""How well one fit does: its evidence, Laplace's approximation, the maximum likelihood, LOO and WAIC."""

from dataclasses import replace
from typing import Any

import numpy as np

from pymodels.analysis.fitting import points, sampled
from pymodels.analysis.records import Fitted, attempt, kept
from pymodels.base.arrays import Floats, generator
from pymodels.base.errors import Refusal
from pymodels.evidence.prior_mass import PriorMass
from pymodels.inference import normalising, optima, pointwise, posterior, variables
from pymodels.inference.normalising import Evidence

_LARGEST_R_HAT = 1.05  # for LOO, which needs less of the chains than the evidence does


@kept("fingerprint")
def fingerprint(fit: Fitted) -> str:
    """Equal for fits whose evidences can be compared."""
    return fit.problem.fingerprint


def evidence(fit: Fitted, target_se: float | None = None) -> Evidence:
    return _evidence(fit, target_se or fit.record.settings.target_se)


@kept("evidence")
def _evidence(fit: Fitted, target_se: float | None) -> Evidence:
    if fit.obstacle:
        raise fit.obstacle
    found, problem = sampled(fit), fit.problem
    prior = _prior_mass(fit, target_se).integral if problem.needs_prior_mass else None
    effort = normalising.effort_for(problem, target_se)
    integral = posterior.integrate(problem.density, found, generator(fit.seed_for("bridge")), effort)
    return normalising.combine(problem, integral, prior, target_se)


@kept("prior_mass")
def _prior_mass(fit: Fitted, target_se: float | None) -> PriorMass:
    if fit.obstacle:
        raise fit.obstacle
    return normalising.measure_prior(fit.problem, points(fit), normalising.effort_for(fit.problem, target_se))


def prior_points(fit: Fitted, count: int, seed: int) -> Floats:
    """Draws from the prior, on the unconstrained scale."""
    if fit.problem.draws_from_prior:
        return fit.problem.candidates(generator(seed), count)
    draws = normalising.prior_draws(fit.problem, _prior_mass(fit, fit.record.settings.target_se), points(fit))
    return np.resize(generator(seed).permutation(draws), (count, draws.shape[1]))


@kept("laplace")
def laplace(fit: Fitted) -> optima.Laplace:
    found, problem, log_mass = attempt(evidence, fit)[0], fit.problem, 0.0
    if problem.needs_prior_mass:
        log_mass = _prior_mass(fit, fit.record.settings.target_se).integral.log_value - problem.correction
    return optima.laplace(problem.density, sampled(fit), log_mass, found.log_z if found else None)


@kept("maximum_likelihood")
def maximum_likelihood(fit: Fitted) -> optima.MaximumLikelihood:
    draws, problem = points(fit), fit.problem
    found = optima.maximum_likelihood(
        problem.density, problem.prior_only(), draws, variables.parameter_columns(problem)
    )
    return replace(found, log_likelihood=found.log_likelihood + problem.correction)


def relative_efficiency(fit: Fitted) -> float:
    diagnostics = sampled(fit).diagnostics
    return diagnostics.ess_bulk / diagnostics.draws


@kept("pointwise")
def by_observation(fit: Fitted, smooths_all: bool) -> pointwise.Pointwise:
    found, problem, efficiency = sampled(fit), fit.problem, relative_efficiency(fit)
    if found.diagnostics.r_hat > _LARGEST_R_HAT:
        raise Refusal(found.diagnostics.problem)
    scores = pointwise.score(problem.log_lik, found.points, problem.size, efficiency, smooths_all)
    return pointwise.match_moments(scores, problem.log_lik, problem.density, found.chains.points, efficiency)


def loo(fit: Fitted) -> Any:
    """A saved fit that was too large to smooth whole gives the table's values."""
    smooths_all = fit.bound is not None or ("pointwise", True) in fit.results
    return pointwise.as_arviz(by_observation(fit, smooths_all), "loo", fit.record.y_variable)


def waic(fit: Fitted) -> Any:
    return pointwise.as_arviz(by_observation(fit, False), "waic", fit.record.y_variable)
