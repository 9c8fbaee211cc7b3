"""Telling a program's prior from its likelihood, and which observations that likelihood is a density of.

The prior is never found by subtraction, which loses all precision where the likelihood is tiny.
It is the program itself, run with its likelihood switched off.
"""

import hashlib
import re
from itertools import product
from typing import NamedTuple

import numpy as np

from pymodels.arrays import Floats, Ints, spread
from pymodels.engine.density import Density, to_json
from pymodels.errors import ModelError, Refusal
from pymodels.own.binding import Plain
from pymodels.problem import Problem

_VOUCH = "or take the density as it stands with as_written=True (--as-written)."
_MOST_CONSTANTS = 10


def _same(first: Floats, second: Floats | float, scale: Floats) -> bool:
    return bool((abs(first - second) <= 1e-6 + 1e-10 * abs(scale)).all())


class Separated(NamedTuple):
    prior: Density  # as written, on the unconstrained scale
    dropped: float = 0.0  # the constant that a likelihood written by hand leaves out, and log_lik supplies


def separate(problem: Problem, points: Floats) -> Separated:
    """`points` are posterior draws."""
    if problem.in_zoo:
        return Separated(problem.prior_only())
    source, points = problem.source, points[spread(len(points), 2 * problem.switches + 12)]
    full, switched = problem.density(points), "prior_only" in problem.data
    observed = np.array([bool(source.variates(code)) for _, code in source.statements()], dtype=bool)
    if not (switched or problem.size):
        raise Refusal(
            f"Nothing in {source.name} tells its prior from its likelihood, so the prior's mass cannot be measured."
            f" Add log_lik to its generated quantities, or a prior_only switch to its data, {_VOUCH}"
        )
    wanted = problem.log_lik(points).sum(axis=1) if problem.size else None
    data = {**problem.data, "prior_only": 1} if switched else problem.data
    on = np.ones(len(observed), int) if switched else 1 - _likelihood_statements(problem, points, full, observed)
    prior = problem.bind(data, on)
    heights = prior(points)
    likelihood = full - heights
    if switched and _same(likelihood, 0, full):
        raise Refusal(f"prior_only switches nothing off in {source.name}. Put its likelihood in `if (!prior_only)`.")
    by_hand = not observed.any() and bool(source.variates(source.body("generated quantities")))
    dropped = float(wanted[0] - likelihood[0]) if wanted is not None and by_hand else 0.0
    if wanted is not None and (_same(likelihood, 0, full) or not _same(likelihood + dropped, wanted, full)):
        what = "what prior_only switches off" if switched else "the sum of some statements of the model block"
        raise Refusal(
            f"In {source.name}, the sum of log_lik is not {what}. Make log_lik the whole likelihood, constants"
            f" included, and give the priors statements of their own, {_VOUCH}"
        )
    names = "|".join(source.variates()) or "$^"
    for index, (place, code) in enumerate(source.statements()):
        if on[index] and re.search(rf"\b({names})\b", code) and (observed[index] or not source.sides(code)):
            part = heights - problem.bind(data, on * (np.arange(len(on)) != index))(points)
            jacobian = _same(part, part[0], full) and not by_hand
            if (observed[index] or jacobian) and not _same(part, 0, full):
                culprit = "prior_only does not switch off" if switched else "log_lik leaves out"
                raise Refusal(f"{culprit} the statement about the data in {place}. Include it, {_VOUCH}")
    return Separated(prior, dropped)


def _likelihood_statements(problem: Problem, points: Floats, full: Floats, observed: np.ndarray) -> Ints:
    """The statements of the model block that come nearest to adding up to the sum of log_lik."""
    wanted, chosen = problem.log_lik(points).sum(axis=1), observed.astype(np.int64)
    if not np.isfinite(wanted).all() or _same(full - problem.bind(problem.data, 1 - chosen)(points), wanted, full):
        return chosen
    terms = [full - problem.bind(problem.data, 1 - off)(points) for off in np.eye(len(chosen), dtype=int)]
    parts = np.nan_to_num(np.reshape(terms, (len(chosen), len(points))).T, posinf=0, neginf=0)
    constant = np.array([_same(part, part[0], full) for part in parts.T], dtype=bool)
    centred = (parts - parts.mean(axis=0))[:, ~constant]
    chosen[~constant] = np.linalg.lstsq(centred, wanted - wanted.mean())[0].round().clip(0, 1)
    free = np.flatnonzero(constant & ~observed)[:_MOST_CONSTANTS]
    for choice in product((0, 1), repeat=len(free)):
        chosen[free] = choice
        if _same(parts @ chosen, wanted, full):
            break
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
    """Whether exp(log_lik) integrates to 1 over y itself, for the median observation and the largest."""
    offsets = 1e-4 * y.std() * np.sinh(np.linspace(-20, 20, 321))

    def height(index: int, offset: float) -> float:
        try:
            density = problem.bind(problem.data_with(y + offset * (np.arange(len(y)) == index)))
        except ModelError:
            return 0  # outside the data's declared bounds
        return np.nan_to_num(np.exp(density.values(point[None], problem.log_lik_columns[[index]]).item()))

    areas = (
        np.trapezoid([height(index, step) for step in offsets], offsets) for index in np.argsort(y)[[len(y) // 2, -1]]
    )
    return all(abs(area - 1) < 0.15 for area in areas)


def _is_discrete(problem: Plain) -> bool:
    """Whether the observations are integers that get probabilities, as against a density."""
    names = "|".join(problem.variates)
    density = rf"_lu?pdf\s*\([^|;]*\b({names})\b[^|;]*\|"
    density += rf"|\b({names})\b[^;~]*~\s*(\w*normal|student_t|cauchy|gamma|exponential)"
    whole = all(problem.data[name].dtype.kind == "i" for name in problem.variates)
    return whole and not re.search(density, problem.source.code)


def fingerprint(problem: Problem, point: Floats) -> str:
    """Equal for two problems only if their likelihoods are densities of the same numbers on the same scale."""
    source, observations = problem.source, problem.observations
    if not isinstance(problem, Plain):
        return observations.fingerprint + " counts" * (problem.family == "counts") if observations else ""
    derived = source.variates(block="transformed data")
    about_y = [side for side in source.sides() if set(re.findall(r"\w+", side)) & {*problem.variates, *derived}]
    changes = {change for side in about_y for change in re.findall(r"\b(?!to_|segment|head|tail)\w+\(|[*/^]", side)}
    if observations is not None:
        pointwise = problem.size == len(observations.y)
        if not (changes or derived) or (pointwise and _is_density_of_y(problem, observations.y, point)):
            return observations.fingerprint + " counts" * _is_discrete(problem)
    numbers = observations.fingerprint if observations else to_json(dict(sorted(problem.data.items())))
    recipe = [
        line for line in source.body("transformed data").split(";") if set(re.findall(r"\w+", line)) & set(derived)
    ]
    return hashlib.sha256(repr((numbers, sorted(changes), "".join("".join(recipe).split()))).encode()).hexdigest()[:16]
