"""From models, data and options to problems. All input is checked here, before anything is compiled."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pymodels import zoo
from pymodels.engine.source import Source
from pymodels.errors import InputError
from pymodels.model import Model
from pymodels.names import lookup, quoted
from pymodels.observations import Observations
from pymodels.options import Options
from pymodels.own import data as own_data
from pymodels.own.binding import Plain
from pymodels.priors import Prior, parse
from pymodels.problem import Problem
from pymodels.selection import Selection, select
from pymodels.zoo.binding import Templated, family_of, parameters_with_priors
from pymodels.zoo.defaults import default_models


def listed(models: Any) -> list[Any]:
    """The models, from a list, one model, or names with commas between them."""
    if isinstance(models, str):
        return [models] if os.path.isfile(models) else [name for name in models.split(",") if name.strip()]
    return [] if models is None else list(models) if isinstance(models, Iterable) else [models]


def resolve(models: Iterable[Any], options: Options) -> list[Model]:
    """Models that hold their own source, so that they mean the same in any process."""
    found = [zoo.get(model, options.as_written) for model in models]
    check_names(model.name for model in found)
    return [replace(model, snapshot=model.source()) for model in found]


def check_names(names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"Two models are called {quoted(twice)}. Rename a file, or use Model.from_file(path, name=...)."
        )


def is_templated(source: Source) -> bool:
    return source.includes("data.stan") and "cell_group" in source.declared("data")


def selection_for(models: list[Model], options: Options) -> Selection:
    families = {family_of(model, model.source()) for model in models if is_templated(model.source())}
    if "pairs" in families and len(families) > 1:
        raise InputError(
            "Paired models describe differences and the others do not, so they see different observations."
        )
    if "counts" in families and len(families) > 1:
        raise InputError("Count models give probabilities and the others give densities, which cannot be compared.")
    return replace(options.selection, paired=options.selection.paired or "pairs" in families)


def given_priors(models: list[Model], options: Options) -> dict[str, Prior]:
    known = {name for m in models if is_templated(m.source()) for name in parameters_with_priors(m, m.source())}
    priors = {}
    for key, text in options.priors.items():
        for model in models:
            if key not in known and key in model.source().declared("parameters"):
                raise InputError(f"The prior of {key} is written in {model.path.name}. Change it there.")
        name = lookup(key, sorted(known), "parameter with a prior called")
        if name in priors:
            raise InputError(f"There are two priors for {name}.")
        priors[name] = parse(text, name)
    return priors


def priors_of(model: Model, options: Options) -> dict[str, str]:
    """Those of the priors, named exactly, that this model takes."""
    names = parameters_with_priors(model, model.source()) if is_templated(model.source()) else []
    return {name: prior for name, prior in options.priors.items() if name in names}


def extra_data(options: Options) -> Mapping[str, Any]:
    extra = own_data.read_json(options.stan_data or {})
    if not isinstance(extra, Mapping):
        raise InputError("stan_data must be a dict or the path of a Stan JSON file.")
    return extra


def prepare(models: list[Model], data: object, options: Options) -> list[Problem]:
    """With no models, those that suit the data."""
    data, extra = own_data.read_json(data), extra_data(options)
    named = any(getattr(options.selection, role) is not None for role in ("y", "columns"))

    def takes_dict(source: Source) -> bool:
        if is_templated(source) or not (isinstance(data, Mapping) or (data is None and not named)):
            return False
        return not named or set(source.declared("data")) <= {*(data or ()), *extra, "prior_only"}

    direct = bool(models) and all(takes_dict(model.source()) for model in models)
    observations = (
        data if isinstance(data, Observations) else None if direct else select(data, selection_for(models, options))
    )
    if observations and not models:
        models = resolve(default_models(observations), options)
    priors, seed = given_priors(models, options), options.settings.seed

    def bind(model: Model, source: Source) -> Problem:
        if observations is None or takes_dict(source):
            return Plain(model, source, seed, {**(data if isinstance(data, Mapping) else {}), **extra})
        if is_templated(source):
            return Templated(
                model, source, seed, observations, priors, {} if model.family else own_data.cleaned(source, extra)
            )
        scalars = (
            {name: value for name, value in data.items() if not hasattr(value, "__len__")}
            if isinstance(data, Mapping)
            else {}
        )
        entries = own_data.from_observations(source, observations, extra, scalars)
        return Plain(model, source, seed, entries, observations)

    return [bind(model, model.source()) for model in models]
