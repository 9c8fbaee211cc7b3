"""The problems of a comparison in which no model was named."""

import math
from typing import Any, NamedTuple

import numpy as np

from pymodels.analysis import fitting, ranking
from pymodels.base.arrays import generator
from pymodels.data.selection import select
from pymodels.engine import jobs
from pymodels.inference import posterior
from pymodels.models import preparing
from pymodels.models.options import Options
from pymodels.models.problem import Problem
from pymodels.models.zoo import defaults

# Another noise joins the average once the data favour it moderately. Short of that it gives about the same answer as
# normal noise, and would only treble the table and the wait.
_JOINS_FROM = math.log(3)
_IN_UNITS_OF_Y = {"mu", "sigma"}  # a prior that the user set for these cannot serve for log y


class Choice(NamedTuple):
    problems: list[Problem]
    log_prior_odds: dict[str, float]
    remarks: list[str]  # on how they were chosen


def _rough_log_evidence(problems: list[Problem]) -> float:
    """The best of their evidences by Laplace's approximation, which takes milliseconds."""
    with np.errstate(all="ignore"):
        surveys = [posterior.survey(problem, generator(0, problem.model.name))[0] for problem in problems]
    return max((modes[0].log_mass for modes in surveys if modes), default=-math.inf)


def for_data(data: object, options: Options, prior_odds: Any = None) -> Choice:
    """`prior_odds` are those of the models with normal noise. Each has the same under another noise."""
    observations, remarks = defaults.without_constant_group(select(data, options.selection))
    names = defaults.default_models(observations)
    log_odds = ranking.log_prior_odds(names, prior_odds)

    def prepared(names: list[str]) -> list[Problem]:
        return preparing.prepare(preparing.resolve(names, options), observations, options)

    def with_effect(problems: list[Problem]) -> list[Problem]:
        return [problem for problem in problems if problem.model.has_effect]

    problems = prepared(names)
    noises = defaults.other_noises(observations)
    if _IN_UNITS_OF_Y & set(preparing.given_priors([problem.model for problem in problems], options)):
        noises = [noise for noise in noises if not noise.is_logged]
    if noises:
        fitting.compile_all(problems)
        with jobs.job(options.settings.timeout):
            normal = _rough_log_evidence(with_effect(problems))
            for noise in noises:
                others = prepared([f"{name}:{noise.name}" for name in names])
                if _rough_log_evidence(with_effect(others)) > normal + _JOINS_FROM:
                    problems += others
                    log_odds |= {f"{name}:{noise.name}": log_odds[name] for name in names}
                    remarks.append(f"As {noise.sign}, each model was also fitted with {noise.name} noise.")
    chosen = f"No models were named, so these were chosen for the data: {', '.join(names)}."
    return Choice(problems, log_odds, [chosen, *remarks])
