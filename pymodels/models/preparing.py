"""From models, data and options to problems. All input is checked here, before anything is compiled."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pymodels.base.errors import InputError
from pymodels.base.names import lookup, quoted
from pymodels.data import count_tables
from pymodels.data.observations import Observations
from pymodels.data.selection import Selection, select
from pymodels.data.units import averaged, for_curves
from pymodels.engine.source import Source
from pymodels.language import shapes
from pymodels.models import kinds
from pymodels.models.curves import binding as curves
from pymodels.models.curves import unknowns
from pymodels.models.declaration import Declaration, as_names
from pymodels.models.formulas import binding as formulas
from pymodels.models.formulas import defaults as default_formulas
from pymodels.models.options import Options
from pymodels.models.own import columns, written
from pymodels.models.own import curve as own_curve
from pymodels.models.own import data as own_data
from pymodels.models.own.binding import Plain
from pymodels.models.priors import Prior, parse
from pymodels.models.problem import Problem
from pymodels.models.zoo import binding as templated
from pymodels.models.zoo import declarations as zoo
from pymodels.models.zoo.defaults import default_models
from pymodels.models.zoo.standalone import binding as standalone
from pymodels.models.zoo.template import parameters

# A prior that names one becomes the default of a user's curve, since only defaults wait for the data.
# Other models keep their own.
_STATISTIC = re.compile(r"\b(x|y|sigma)_[a-z]")


def listed(models: Any) -> list[Any]:
    """The models, from a list, one model, or names with commas between them."""
    if isinstance(models, str):
        is_one = zoo.is_formula(models) or os.path.isfile(models)
        return [models] if is_one else [name for name in models.split(",") if name.strip()]
    return [] if models is None else list(models) if isinstance(models, Iterable) else [models]


def resolve(models: Iterable[Any], options: Options) -> list[Declaration]:
    """Models that hold their own source, so that they mean the same in any process."""

    def with_options(model: Declaration) -> Declaration:
        if model.family is None:
            observed = model.observed or as_names(options.observed)
            model = replace(model, observed=observed, as_written=model.as_written or options.as_written)
        elif options.family:
            model = model.with_family(options.family)
        if model.is_own_curve:
            texts = {name: text for name, text in options.priors.items() if name in model.priors}
            model = model.with_defaults({name: text for name, text in texts.items() if _STATISTIC.search(str(text))})
        return replace(model.with_fixed(options.priors), snapshot=model.source())

    found = [zoo.get(model).as_on_disk() for model in models]
    check_names(model.name for model in found)
    return list(map(with_options, found))


def check_names(names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"Two models are called {quoted(twice)}. Rename a file, or use Model.from_file(path, name=...)."
        )


def selection_for(models: list[Declaration], options: Options) -> Selection:
    families = {model.family for model in models if model.family}
    if "pairs" in families and len(families) > 1:
        raise InputError(
            "Paired models describe differences and the others do not, so they see different observations."
        )
    if "counts" in families and len(families) > 1:
        raise InputError("Count models give probabilities and the others give densities, which cannot be compared.")
    return replace(options.selection, paired=options.selection.paired or "pairs" in families)


def _takes_priors(model: Declaration, among: list[Declaration]) -> list[str]:
    """A file's parameter takes one if it has none, unless it is bounded and a zoo model has that name too."""
    if model.family:
        return [*parameters(model), *unknowns.of_design(model)]
    reading = written.read(model.source(), model.observed, ()).reading
    theirs = {name for other in among for name in parameters(other)}
    declared = reading.program.declared("parameters")
    return [name for name in reading.without_prior if not (name in theirs and shapes.is_bounded(declared[name]))]


def given_priors(models: list[Declaration], options: Options) -> dict[str, Prior]:
    known = {name for model in models for name in _takes_priors(model, models)} if options.priors else set()
    priors = {}
    for key, text in options.priors.items():
        for model in models:
            if key not in known and not model.family and key in written.tree(model.source()).declared("parameters"):
                raise InputError(f"The prior of {key} is written in {model.path.name}. Change it there.")
        name = lookup(key, sorted(known), "parameter with a prior called")
        if name in priors:
            raise InputError(f"There are two priors for {name}.")
        takers = [model for model in models if name in _takes_priors(model, models)]
        is_default = _STATISTIC.search(str(text)) and any(m.is_own_curve and key in m.priors for m in takers)
        if not (is_default or all(name in model.fixed for model in takers)):
            priors[name] = parse(text, name, is_plateau=all(name in model.plateaus for model in takers))
    return priors


def priors_of(model: Declaration, among: list[Declaration], options: Options) -> dict[str, str]:
    """Those of the priors, named exactly, that this model takes."""
    if model.formula:
        rest = formulas.given_priors([model], options.priors, alone=False)[1]
        return {name: prior for name, prior in options.priors.items() if name not in rest}
    return {name: prior for name, prior in options.priors.items() if name in _takes_priors(model, among)}


def extra_data(options: Options) -> Mapping[str, Any]:
    extra = own_data.read_json(options.stan_data or {})
    if not isinstance(extra, Mapping):
        raise InputError("stan_data must be a dict or the path of a Stan JSON file.")
    return extra


def formulas_with_data(
    models: list[Declaration], data: object, options: Options, stops: bool = False
) -> tuple[list[Declaration], Observations, list[str]]:
    """The models with the random terms that unit= asks for, the rows that all share, and remarks."""
    written = [model.formula for model in models if model.formula]
    observations, remarks = formulas.observations(written, data, options.selection, stops)
    models, chosen = kinds.with_families(models, observations, formulas.units_asked_for(options.selection))
    for model in models:
        kinds.check(model, observations)
    if not any(map(kinds.has_family, models)):
        chosen += kinds.may_be_counts(observations)
    chosen += [*kinds.event(observations), *kinds.cautions(models, observations)]
    one_row_tells = all(formulas.knows_its_spread(model, observations) for model in models if model.formula)
    completed, more = formulas.with_units(
        written, observations, formulas.units_asked_for(options.selection), one_row_tells
    )
    more += formulas.missing_slopes(max(completed, key=lambda formula: len(formula.term_names)), observations)
    later = iter(completed)
    models = [replace(model, formula=next(later)) if model.formula else model for model in models]
    return models, observations, [*chosen, *remarks, *more]


def _with_formulas(models: list[Declaration], data: object, options: Options) -> list[Problem]:
    models, observations, remarks = formulas_with_data(models, data, options)
    others = [model for model in models if not model.formula]
    priors, rest = formulas.given_priors(models, options.priors, not others)
    seen = formulas.for_other_models(observations, options.selection) if others or options.selection.by else None
    problems = iter(prepare(others, seen, replace(options, priors=rest)) if others else ())
    among, seed = [model.formula for model in models if model.formula], options.settings.seed
    found = [
        formulas.bind(model, formulas.seen_by(model.formula, among, observations), seen, priors, seed)
        if model.formula
        else next(problems)
        for model in models
    ]
    for problem in found:
        problem.remarks = remarks if problem is found[0] else ()
    return found


def prepare(models: list[Declaration], data: object, options: Options) -> list[Problem]:
    """With no models, those that suit the data."""
    if options.counts:
        if isinstance(data, Observations) or {model.family for model in models} != {"tables"}:
            raise InputError("counts= (--counts) is for one table, and the models independence and contingency.")
        data = count_tables.observations(data, options.counts, options.selection)
    if any(model.formula for model in models):
        return _with_formulas(models, data, options)
    data, extra = own_data.read_json(data), extra_data(options)
    named = any(getattr(options.selection, role) is not None for role in ("y", "columns"))

    def takes_dict(model: Declaration) -> bool:
        if model.family or not (isinstance(data, Mapping) or (data is None and not named)):
            return False
        return not named or set(written.tree(model.source()).declared("data")) <= {*(data or ()), *extra, "prior_only"}

    direct = bool(models) and all(map(takes_dict, models))
    observations = (
        data if isinstance(data, Observations) else None if direct else select(data, selection_for(models, options))
    )
    if observations and not models and (family := default_formulas.counted_family(observations, options)[0]):
        observations = default_formulas.on_typed_scale(observations)
        (model,) = resolve([default_formulas.whole(observations, family.name)[0]], options)
        taken = formulas.given_priors([model], options.priors, alone=True)[0]
        return list(formulas.bind_sub_models(model, observations, taken, options.settings.seed))
    if observations:
        are_curves = all(model.family == "curves" for model in models)
        observations = for_curves(observations) if are_curves else averaged(observations)
    if observations and not models:
        models = resolve(default_models(observations), options)
    remarks: list[str] = []
    if observations:
        models, remarks = kinds.with_families(models, observations)
        for model in models:
            kinds.check(model, observations)
        remarks += [*kinds.event(observations), *kinds.cautions(models, observations)]
    priors, seed = given_priors(models, options), options.settings.seed
    if observations:
        unknowns.check_used(models, observations, priors)

    def bind(model: Declaration, source: Source) -> Problem:
        if observations and model.is_curve_file:
            return own_curve.bind(model, seed, observations, priors)
        if observations and model.family == "curves":
            return curves.bind(model, seed, observations, priors)
        if observations and standalone.holds(model):
            return standalone.bind(model, seed, observations, priors)
        if observations and model.family:
            return templated.bind(model, seed, observations, priors)
        own = {name: priors[name] for name in _takes_priors(model, models) if name in priors}
        entries = dict(data) if isinstance(data, Mapping) else {}
        if observations is None or takes_dict(model):
            return Plain(model, source, seed, {**entries, **extra}, own)
        scalars = {name: value for name, value in entries.items() if not hasattr(value, "__len__")}
        read = written.read(source, model.observed, ())
        entries, y = columns.bind(read, observations, extra, scalars)
        if others := set(read.roles.observed) - {y}:  # the evidence is then of y, given the table's x
            model = replace(model, observed=(y, *sorted(others & set(extra))))
        return Plain(model, source, seed, entries, own, observations)

    problems = [bind(model, model.source()) for model in models]
    problems[0].remarks = [*remarks, *problems[0].remarks]
    return problems
