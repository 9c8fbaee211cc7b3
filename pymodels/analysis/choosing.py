"""The problems of a comparison in which no model was named."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pymodels.analysis import fitting, naming, ranking
from pymodels.base.arrays import generator
from pymodels.base.errors import InputError, ModelError
from pymodels.data.observations import Observations
from pymodels.data.selection import select
from pymodels.data.units import averaged
from pymodels.engine import jobs
from pymodels.evidence.bridge import Effort
from pymodels.inference import posterior
from pymodels.models import kinds, preparing
from pymodels.models.curves import unknowns
from pymodels.models.declaration import Declaration
from pymodels.models.formulas import binding as formulas
from pymodels.models.formulas import defaults as default_formulas
from pymodels.models.options import Options, Settings
from pymodels.models.problem import Problem
from pymodels.models.zoo import defaults

# Another noise joins the average once the data favour it moderately. Short of that it gives about the same answer as
# normal noise, and would only treble the table and the wait.
_JOINS_FROM = math.log(3)
_IN_UNITS_OF_Y = {"mu", "sigma"}  # a prior that the user set for these cannot serve for log y
_TO_CHOOSE = Effort(0.05, 2**14)  # curves whose log evidences are closer than this error serve equally well


class Choice(NamedTuple):
    problems: list[Problem]
    log_prior_odds: dict[str, float]
    remarks: list[str]  # on how they were chosen
    asks_terms: bool = False
    selection: str = ""  # for a paper: how the data decided on them


def _sub_models(
    model: Declaration, data: Observations, options: Options, remarks: list[str], odds: Any = None
) -> Choice:
    assert model.formula
    if not model.formula.fixed:
        raise InputError(f"{model.name} has no fixed terms to compare. Fit it with Model.from_formula(...).fit.")
    priors, _ = formulas.given_priors([model], options.priors, alone=True)
    problems = formulas.bind_sub_models(model, data, priors, options.settings.seed)
    log_odds = ranking.log_prior_odds([problem.model.name for problem in problems], odds)
    if model.options and (options.family or not model.noise.is_discrete):
        remarks = [*remarks, f"Every model has the options {' and '.join(model.options)}."]
    return Choice(list(problems), log_odds, remarks, asks_terms=True)


def for_terms(formula: object, data: object, options: Options) -> Choice:
    """Every sub-model of a formula."""
    model = formula if isinstance(formula, Declaration) and formula.formula else Declaration.from_formula(formula)  # type: ignore[arg-type]
    resolved = preparing.resolve([model], options)
    (model,), observations, remarks = preparing.formulas_with_data(resolved, data, options, stops=True)
    return _sub_models(model, observations, options, remarks)


def _for_design(data: Observations, options: Options, prior_odds: Any, family: str | None, why: list[str]) -> Choice:
    """Several factors, groups of units, or a counted outcome. `why` says how its family was chosen."""
    data = default_formulas.on_typed_scale(data)
    model, remarks = default_formulas.whole(data, family)
    (model,) = preparing.resolve([model], options)
    chosen = f"No models were named, so the sub-models of {model.formula} were compared."
    if data.x is not None:
        chosen += " For another shape than one slope, or for an LD50, name a curve such as hill (--models)."
    remarks = [chosen, *why, *kinds.event(data), *kinds.cautions([model], data), *remarks]
    return _sub_models(model, data, options, remarks + ([] if family else kinds.may_be_counts(data)), prior_odds)


def asks_conditions(models: list[Declaration], options: Options) -> bool:
    """Whether one curve was named with conditions, and not told which of its parameters differ."""
    has_conditions = options.selection.x is not None and options.selection.by is not None
    return has_conditions and len(models) == 1 and models[0].family == "curves" and models[0].differ is None


def for_conditions(model: Declaration, data: object, options: Options, prior_odds: Any) -> Choice:
    """Every subset of a curve's parameters may be the one that differs."""
    problems = preparing.prepare(unknowns.subsets(model), data, options)
    log_odds = ranking.log_prior_odds([problem.model.name for problem in problems], prior_odds)
    return Choice(problems, log_odds, [], asks_terms=True)


def _rough_log_evidence(problems: list[Problem]) -> float:
    """The best of their evidences by Laplace's approximation, which takes milliseconds."""
    with np.errstate(all="ignore"):
        surveys = [posterior.survey(problem)[0] for problem in problems]
    return max((modes[0].log_mass for modes in surveys if modes), default=-math.inf)


def _quick_log_evidence(problem: Problem, settings: Settings) -> float:
    """By importance sampling or, where that cannot vouch for it, by Laplace's approximation."""
    try:
        with jobs.job(settings.timeout), np.errstate(all="ignore"):
            found = posterior.integrate_directly(problem, generator(0, problem.model.name), _TO_CHOOSE)
            return found.log_value if found else _rough_log_evidence([problem])
    except ModelError:
        return -math.inf


def _for_best_curve(data: Observations, options: Options, prior_odds: Any) -> Choice:
    """The subsets of the default curve that has the most evidence when all its parameters differ."""
    models = preparing.resolve(defaults.default_models(replace(data, factors=())), options)
    problems = preparing.prepare(models, data, options)
    fitting.compile_all(problems)
    with jobs.job():
        log_z = jobs.parallel(lambda problem: _quick_log_evidence(problem, options.settings), problems)
    first, second = np.argsort(-np.array(log_z), kind="stable")[:2]
    best = models[first]
    given = {name: str(prior) for name, prior in preparing.given_priors(models, options).items()}
    priors = preparing.priors_of(best, models, replace(options, priors=given))
    remark = (
        f"No curve was named, so {best.name} was chosen. With all parameters differing, it has the most evidence among"
        f" {', '.join(model.name for model in models)}. It leads {models[second].name} by a log Bayes factor of"
        f" {log_z[first] - log_z[second]:.1f}. What differs depends on the curve: name another with --models."
    )
    selection = (
        f"The curve was chosen from the same data: with all parameters differing, it had the most evidence among"
        f" {', '.join(model.name for model in models)}."
    )
    chosen = for_conditions(best, data, replace(options, priors=priors), prior_odds)
    return chosen._replace(remarks=[remark], selection=selection)


def _for_proportion(options: Options) -> tuple[list[str], Options]:
    """The models of one column of successes, under a family that the user named."""
    noise = Declaration.from_formula("y ~ 1", family=options.family).noise
    if noise.has_trials and not noise.has_dispersion:
        return list(defaults.PROPORTION), replace(options, family=None)
    return list(defaults.SAMPLE), options


def for_data(data: object, options: Options, prior_odds: Any = None) -> Choice:
    """`prior_odds` are those of the models with normal noise. Each has the same under another noise."""
    observations = select(data, options.selection)
    has_replicates = any(len(unit.labels) < len(observations.y) for unit in observations.units)
    if options.selection.by is None and not options.family:
        defaults.check_not_codes(observations)
    family, why = default_formulas.counted_family(observations, options)
    if family:
        selection = "" if options.family else "The outcome's family was chosen from its values."
        return _for_design(observations, options, prior_odds, family.name, why)._replace(selection=selection)
    is_design = has_replicates or len(observations.factors) > 1
    if observations.factors and not observations.covariates and is_design and len(observations.y_labels) <= 2:
        return _for_design(observations, options, prior_odds, options.family, [])
    if observations.x is not None and observations.group is not None:
        return _for_best_curve(observations, options, prior_odds)
    if observations.shape == "sample" or observations.y_labels:
        observations = averaged(observations)
    observations, remarks = defaults.without_constant_group(observations)
    names = defaults.default_models(observations)
    if options.family and tuple(names) == defaults.PROPORTION:
        names, options = _for_proportion(options)
    if not options.family and observations.shape in ("groups", "curve"):
        remarks += kinds.may_be_counts(observations)
    log_odds = ranking.log_prior_odds(names, prior_odds)

    def prepared(names: list[str]) -> list[Problem]:
        return preparing.prepare(preparing.resolve(names, options), observations, options)

    def with_effect(problems: list[Problem]) -> list[Problem]:
        return [problem for problem in problems if problem.model.has_effect]

    problems = prepared(names)
    noises = [] if options.family else defaults.other_noises(observations)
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
    selection = (
        f"Models with {' or '.join(naming.NOISES[noise.name] for noise in noises)} were to join the set if Laplace's"
        f" approximation favoured that noise over normal noise by a factor above {math.exp(_JOINS_FROM):.0f}."
    )
    return Choice(problems, log_odds, [chosen, *problems[0].remarks, *remarks], selection=selection if noises else "")
