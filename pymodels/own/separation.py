"""Telling a program's prior from its likelihood, and which observations that likelihood is a density of.

The prior is never found by subtraction, which loses all precision where the likelihood is tiny.
It is the program itself, run with its likelihood switched off.
"""

import hashlib
import re
from itertools import product

import numpy as np

from pymodels.arrays import Floats, spread
from pymodels.engine.density import Density, to_json
from pymodels.errors import ModelError, Refusal
from pymodels.own.binding import Plain
from pymodels.problem import Problem

_VOUCH = "or take the density as it stands with as_written=True (--as-written)."
_MOST_CONSTANTS = 10


def _same(first: Floats, second: Floats | float, scale: Floats) -> bool:
    return bool((abs(first - second) <= 1e-6 + 1e-10 * abs(scale)).all())


def prior_of(problem: Problem, points: Floats) -> Density:
    """The prior as written, on the unconstrained scale. `points` are posterior draws."""
    if problem.in_zoo:
        return problem.prior_only()
    name, points = problem.source.name, points[spread(len(points), 2 * problem.switches + 12)]
    full = problem.density(points)
    if "prior_only" in problem.data:
        prior = problem.prior_only()
        likelihood = full - prior(points)
        if _same(likelihood, 0, full):
            raise Refusal(f"prior_only switches nothing off in {name}. Put its likelihood inside `if (!prior_only)`.")
        if problem.size and not _same(likelihood, problem.log_lik(points).sum(axis=1), full):
            raise Refusal(
                f"In {name}, the sum of log_lik is not the likelihood that prior_only switches off."
                f" Make the two agree, constants included, {_VOUCH}"
            )
        return prior
    if not problem.size:
        raise Refusal(
            f"Nothing in {name} tells its prior from its likelihood, so the prior's mass cannot be measured."
            f" Add log_lik to its generated quantities, or a prior_only switch to its data, {_VOUCH}"
        )
    return problem.bind(problem.data, 1 - _likelihood_statements(problem, points, full))


def _likelihood_statements(problem: Problem, points: Floats, full: Floats) -> np.ndarray:
    """Which statements of the model block add up to the sum of log_lik."""
    source, count = problem.source, problem.switches
    wanted = problem.log_lik(points).sum(axis=1)
    terms = [full - problem.bind(problem.data, 1 - off)(points) for off in np.eye(count, dtype=int)]
    parts = np.reshape(terms, (count, len(points))).T
    observed = np.array([bool(source.variates(code)) for _, code in source.statements()], dtype=bool)
    chosen = observed.astype(int)
    if np.isfinite(parts).all() and np.isfinite(wanted).all() and not _same(parts @ chosen, wanted, full):
        constant = np.array([_same(part, part[0], full) for part in parts.T], dtype=bool)
        centred = (parts - parts.mean(axis=0))[:, ~constant]
        chosen[~constant] = np.linalg.lstsq(centred, wanted - wanted.mean())[0].round().clip(0, 1)
        free = np.flatnonzero(constant & ~observed)[:_MOST_CONSTANTS]
        for chosen[free] in product((0, 1), repeat=len(free)):
            if _same(parts @ chosen, wanted, full):
                break
    if not chosen.any() or not _same(parts @ chosen, wanted, full):
        raise Refusal(
            f"In {source.name}, no set of statements in the model block adds up to the sum of log_lik. Make log_lik"
            f" the whole likelihood, constants included, and give the priors statements of their own, {_VOUCH}"
        )
    names = "|".join(source.variates()) or "$^"
    for (place, code), is_observed, part, used in zip(source.statements(), observed, parts.T, chosen, strict=True):
        jacobian = re.search(rf"\b({names})\b", code) and not source.sides(code) and _same(part, part[0], full)
        if not used and (is_observed or jacobian) and not _same(part, 0, full):
            raise Refusal(f"log_lik leaves out the statement about the data in {place}. Add its terms, {_VOUCH}")
    return chosen


def check_defined(problem: Problem, prior_draws: Floats) -> None:
    """Stan rejects a value such as a negative sd. That cuts the prior, by an amount that its own code does not show."""
    density = problem.density
    for point in prior_draws[np.isnan(density.raw(prior_draws))][:30]:
        density.rejection = ""
        density.raw(point[None])
        overflow = re.search(
            r"\b(is|=) -?(0|1|inf|nan|\S+e[-+]\d{3})\b[,!]|positive definite|not symmetric|Random var",
            density.rejection,
        )
        if density.rejection and not overflow:
            raise Refusal(
                f"The likelihood is undefined for some values that the prior allows ({density.rejection})."
                " Declare the bounds of the parameter."
            )


def _is_density_of_y(problem: Plain, y: Floats, point: Floats) -> bool:
    """Whether exp(log_lik) integrates to 1 over y itself, for three observations."""
    which = np.argsort(y)[spread(len(y), 3)]
    offsets = 1e-4 * y.std() * np.sinh(np.linspace(-14, 14, 281))
    heights = np.zeros((len(offsets), len(which)))
    for column, index in enumerate(which):
        for row, offset in enumerate(offsets):
            moved = y.copy()
            moved[index] += offset
            try:
                density = problem.bind(problem.data_with(moved))
                heights[row, column] = np.exp(density.values(point[None], problem.log_lik_columns[[index]])[0, 0])
            except ModelError:
                continue  # outside the data's declared bounds
    return bool((abs(np.trapezoid(np.nan_to_num(heights), offsets, axis=0) - 1) < 0.15).all())


def fingerprint(problem: Problem, point: Floats) -> str:
    """Equal for two problems only if their likelihoods are densities of the same numbers on the same scale."""
    source, observations = problem.source, problem.observations
    if not isinstance(problem, Plain):
        return observations.fingerprint if observations else ""
    derived = source.variates(block="transformed data")
    about_y = [side for side in source.sides() if set(re.findall(r"\w+", side)) & {*problem.variates, *derived}]
    changes = {change for side in about_y for change in re.findall(r"\b(?!to_|segment|head|tail)\w+\(|[*/^]", side)}
    if observations is not None:
        pointwise = problem.size == len(observations.y)
        if not (changes or derived) or (pointwise and _is_density_of_y(problem, observations.y, point)):
            return observations.fingerprint
    numbers = observations.fingerprint if observations else to_json(dict(sorted(problem.data.items())))
    recipe = [
        line for line in source.body("transformed data").split(";") if set(re.findall(r"\w+", line)) & set(derived)
    ]
    return hashlib.sha256(repr((numbers, sorted(changes), "".join("".join(recipe).split()))).encode()).hexdigest()[:16]
