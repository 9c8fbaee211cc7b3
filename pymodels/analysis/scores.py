"""How well one fit does: its evidence, Laplace's approximation, the maximum likelihood, LOO and WAIC."""

from dataclasses import replace
from typing import Any

import numpy as np

from pymodels.analysis.fitting import points, sampled
from pymodels.analysis.records import Fitted, attempt, kept
from pymodels.base.arrays import Floats, generator, spread
from pymodels.base.errors import InputError, Refusal
from pymodels.base.names import lookup
from pymodels.evidence.bridge import Integral
from pymodels.evidence.prior_mass import PriorMass
from pymodels.inference import normalising, optima, pointwise, posterior, variables
from pymodels.inference.normalising import Evidence

_LARGEST_R_HAT = 1.05  # for LOO, which needs less of the chains than the evidence does
# With the effects integrated out, log_lik is costly and barely varies, so fewer draws serve for LOO.
_COLLAPSED_TERMS = 2_000_000  # draws times rows: about a second
_FEWEST_SCREENED, _FEWEST_SMOOTHED = 32, 400  # draws for a mean and a variance, and for the fit of a Pareto tail


@kept("fingerprint")
def fingerprint(fit: Fitted) -> str:
    """Equal for fits whose evidences can be compared."""
    return fit.problem.fingerprint


def evidence(fit: Fitted, target_se: float | None = None) -> Evidence:
    return _evidence(fit, target_se or fit.record.settings.target_se)


def _without_draws(fit: Fitted, target_se: float | None) -> Integral | None:
    effort = normalising.effort_for(fit.problem, target_se)
    return posterior.integrate_directly(fit.problem, generator(fit.seed_for("bridge")), effort)


@kept("evidence")
def _evidence(fit: Fitted, target_se: float | None) -> Evidence:
    if fit.obstacle:
        raise fit.obstacle
    if (exact := fit.problem.exact_log_evidence()) is not None:
        return normalising.combine(fit.problem, Integral(exact, 0.0, method="exact"), None, target_se)
    if fit.record.evidence_only and (direct := _without_draws(fit, target_se)):
        return normalising.combine(fit.problem, direct, None, target_se)
    found, problem = sampled(fit), fit.problem
    prior = _prior_mass(fit, target_se).integral if problem.needs_prior_mass else None
    effort = normalising.effort_for(problem, target_se)
    integral = posterior.integrate(problem.folded, found, generator(fit.seed_for("bridge")), effort)
    integral = replace(integral, se=float(np.hypot(integral.se, found.diagnostics.unexplored)))
    return normalising.combine(problem, integral, prior, target_se)


@kept("prior_mass")
def _prior_mass(fit: Fitted, target_se: float | None) -> PriorMass:
    if fit.obstacle:
        raise fit.obstacle
    return normalising.measure_prior(fit.problem, points(fit), normalising.effort_for(fit.problem, target_se))


def has_proper_prior(fit: Fitted) -> bool:
    """A prior that is taken as written is not known to be."""
    if not fit.problem.needs_prior_mass:
        return fit.problem.is_normalised
    return attempt(_prior_mass, fit, fit.record.settings.target_se)[0] is not None


def prior_points(fit: Fitted, count: int, seed: int) -> Floats:
    """Draws from the prior, on the unconstrained scale."""
    if fit.problem.is_collapsed:
        raise Refusal("A formula has flat priors for its mean and sigma, so nothing can be simulated from its prior.")
    if fit.problem.draws_from_prior:
        return fit.problem.candidates(generator(seed), count)
    draws = normalising.prior_draws(fit.problem, _prior_mass(fit, fit.record.settings.target_se), points(fit))
    return np.resize(generator(seed).permutation(draws), (count, draws.shape[1]))


@kept("laplace")
def laplace(fit: Fitted) -> optima.Laplace:
    found, problem, log_mass = attempt(evidence, fit)[0], fit.problem, 0.0
    if problem.needs_prior_mass:
        log_mass = _prior_mass(fit, fit.record.settings.target_se).integral.log_value - problem.correction
    return optima.laplace(problem.folded, sampled(fit), log_mass, found.log_z if found else None)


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
    return _scored(fit, fit.problem.log_lik, fit.problem.size, smooths_all)


def _scored(fit: Fitted, log_lik: pointwise.LogLik, size: int, smooths_all: bool) -> pointwise.Pointwise:
    found, efficiency, first_pass = sampled(fit), relative_efficiency(fit), None
    if found.diagnostics.r_hat > _LARGEST_R_HAT:
        raise Refusal(found.diagnostics.problem)
    chains = found.chains.points
    if fit.problem.is_collapsed or fit.problem.has_costly_density:
        first_pass = max(_FEWEST_SCREENED, _COLLAPSED_TERMS // size)
        if smooths_all:
            chains = chains[:, spread(chains.shape[1], max(_FEWEST_SMOOTHED, first_pass) // len(chains))]
    scores = pointwise.score(log_lik, chains.reshape(-1, chains.shape[2]), size, efficiency, smooths_all, first_pass)
    if found.integral and found.modes and fit.problem.draws_from_prior:
        rng, modes = generator(fit.seed_for("refits")), found.separate or found.modes[:1]
        scores = pointwise.refit(scores, log_lik, fit.problem.folded, found.integral.log_value, modes, rng)
    return pointwise.match_moments(scores, log_lik, fit.problem.folded, chains, efficiency)


@kept("by_unit")
def _by_unit(fit: Fitted, unit: str) -> pointwise.Pointwise:
    labels, log_lik = fit.problem.by_unit(unit)
    return _scored(fit, log_lik, len(labels), True)


def loo_by_unit(fit: Fitted, unit: object) -> Any:
    units = {one.name: one for one in fit.record.observations.units} if fit.record.observations else {}
    if not units:
        raise InputError(f"{fit.name} has no units to leave out.")
    name = next(iter(units)) if unit is True and len(units) == 1 else lookup(unit, units, "unit")
    return pointwise.as_arviz(_by_unit(fit, name), "loo", fit.record.y_variable, {name: units[name].labels})


def loo(fit: Fitted) -> Any:
    """A saved fit that was too large to smooth whole gives the table's values."""
    smooths_all = fit.bound is not None or ("pointwise", True) in fit.results
    return pointwise.as_arviz(by_observation(fit, smooths_all), "loo", fit.record.y_variable)


def waic(fit: Fitted) -> Any:
    return pointwise.as_arviz(by_observation(fit, False), "waic", fit.record.y_variable)
