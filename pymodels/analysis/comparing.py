"""From models and data to fits of the same observations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from pymodels.analysis import choosing, fitting, ranking, scores
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.base import progress
from pymodels.base.errors import InputError, ModelError, PymodelsError, Refusal
from pymodels.data.observations import Observations
from pymodels.engine import jobs
from pymodels.models import preparing
from pymodels.models.options import Options, Settings
from pymodels.models.problem import Problem

_MOST_IN_DETAIL, _BEST_FEW = 8, 3  # models that all get draws, and how many do in a larger set


def _check_same(fingerprints: Mapping[str, str]) -> None:
    first = next(iter(fingerprints), "")
    for name, fingerprint in fingerprints.items():
        if fingerprint != fingerprints[first]:
            raise Refusal(
                f"{first} and {name} were fitted to different observations. Their likelihoods must be of the same"
                " values in the same order, with a Jacobian for any transformation,"
                " and all densities or all probabilities."
            )


def _check_totals(seen: Mapping[str, Observations | None]) -> None:
    """Of those that are known to have totals."""
    totals = [(name, data.trials) for name, data in seen.items() if data and data.trials is not None]
    for name, trials in totals[1:]:
        if not np.array_equal(trials, totals[0][1]):
            raise Refusal(f"{totals[0][0]} and {name} count their successes out of different totals.")


def together(
    fits: Sequence[Fitted],
    failures: Mapping[str, str] | None = None,
    log_prior_odds: Mapping[str, float] | None = None,
    remarks: Sequence[str] = (),
) -> Compared:
    """Fits side by side, by default at even odds. A model keeps its colour unless an earlier one has it."""
    if len(fits) > 1:
        _check_same({fit.name: scores.fingerprint(fit) for fit in fits})
    elif fits:
        fits = [fitting.in_detail(fits[0])]
    taken: set[int] = set()
    for fit in (fit for fit in fits if not fit.record.evidence_only):
        fit.place = next(place for place in count(fit.place) if place not in taken)
        taken.add(fit.place)
    by_name, failures = {fit.name: fit for fit in fits}, dict(failures or {})
    return Compared(by_name, failures, dict(log_prior_odds or dict.fromkeys([*by_name, *failures], 0.0)), list(remarks))


def _scored(problem: Problem, settings: Settings) -> Fitted | PymodelsError:
    fit = None
    try:
        fit = fitting.run(problem, settings)
        fitting.sampled(fit)
    except ModelError as error:
        return (fit and fit.obstacle) or error
    with progress.step(f"Scoring {fit.name}", after=2, subject=fit.name):
        ranking.row(fit)
    return fit


def _evidence_only(problem: Problem, settings: Settings) -> Fitted | PymodelsError:
    fit = fitting.start(problem, settings)
    fit.record = replace(fit.record, evidence_only=True)
    attempt(scores.evidence, fit)
    return fit


def _outcomes(problems: list[Problem], settings: Settings) -> list[Fitted | PymodelsError]:
    """Of many formulas, or subsets of a curve's parameters, only the best few get draws, LOO and the rest."""
    if len(problems) <= _MOST_IN_DETAIL or not all(
        one.has_skewed_axes or one.differing is not None for one in problems
    ):
        return jobs.parallel(lambda problem: _scored(problem, settings), problems)
    with progress.step(f"Weighing {len(problems):,} models", after=2):
        found = jobs.parallel(lambda problem: _evidence_only(problem, settings), problems)
    known = [
        (evidence.log_z, fit)
        for fit in found
        if isinstance(fit, Fitted) and (evidence := attempt(scores.evidence, fit)[0])
    ]
    best = [fit for _, fit in sorted(known, key=lambda pair: -pair[0])[:_BEST_FEW]]
    for fit in best:
        fit.record = replace(fit.record, evidence_only=False)
    jobs.parallel(ranking.row, best)
    return found


def _named(items: list[Any], data: object, options: Options, prior_odds: Any) -> choosing.Choice:
    """The problems of those that are not yet fitted, and the odds of all, in their order."""
    models = preparing.resolve([item for item in items if not isinstance(item, Fitted)], options)
    if options.priors and not models:
        raise InputError("These models are already fitted, so priors= cannot change them.")
    if len(items) == 1 and choosing.asks_conditions(models, options):
        return choosing.for_conditions(models[0], data, options, prior_odds)
    problems = preparing.prepare(models, data, options) if models else []
    later = (problem.model.name for problem in problems)
    names = [item.name if isinstance(item, Fitted) else next(later) for item in items]
    preparing.check_names(names)
    return choosing.Choice(
        problems, ranking.log_prior_odds(names, prior_odds), [r for one in problems for r in one.remarks]
    )


def compare(items: list[Any], data: object, options: Options, prior_odds: Any = None) -> Compared:
    """`items` are models, their names or finished fits. With none, a set that suits the data."""
    items = items or (["independence", "contingency"] if options.counts else [])
    chosen = _named(items, data, options, prior_odds) if items else choosing.for_data(data, options, prior_odds)
    return fit_all(chosen, options.settings, [fitting.in_detail(item) for item in items if isinstance(item, Fitted)])


def compare_terms(formula: object, data: object, options: Options) -> Compared:
    return fit_all(choosing.for_terms(formula, data, options), options.settings)


def fit_all(chosen: choosing.Choice, settings: Settings, done: Sequence[Fitted] = ()) -> Compared:
    problems = chosen.problems
    seen = {fit.name: fit.record.observations for fit in done} | {one.model.name: one.given for one in problems}
    _check_same({name: observations.fingerprint for name, observations in seen.items() if observations})
    _check_totals(seen)
    for remark in chosen.remarks:
        progress.say(remark)
    for problem in problems:
        if obstacle := attempt(problem.obstacle)[0]:
            progress.say(f"{problem.model.name} will have no evidence. {obstacle}")

    with jobs.job():
        if problems:
            fitting.compile_all(problems)
        found = _outcomes(problems, settings)
        outcomes = dict(zip((problem.model.name for problem in problems), found, strict=True))
        outcomes |= {fit.name: fit for fit in done}
        fits = [outcome for name in chosen.log_prior_odds if isinstance(outcome := outcomes[name], Fitted)]
        failures = {name: str(outcome) for name, outcome in outcomes.items() if not isinstance(outcome, Fitted)}
        if not fits:
            raise ModelError(" ".join(f"{name}: {reason}" for name, reason in failures.items()))
        compared = together(fits, failures, chosen.log_prior_odds, chosen.remarks)
        compared.asks_terms, compared.selection = chosen.asks_terms, chosen.selection
        ranking.table(compared)  # while the workers are still up
    return compared
