"""The priors that a model of the zoo, or a curve, gets."""

import math
from collections.abc import Mapping

from pymodels.base.errors import InputError
from pymodels.models.declaration import POSITIVE, SIDES, Declaration
from pymodels.models.priors import Prior, parse
from pymodels.models.zoo.declarations import OPTIONAL


def parameters(model: Declaration) -> list[str]:
    """Those that exist under the model's options."""
    names = [name for name in model.priors if _exists(name, model)]
    return [*names, "dispersion"] if model.family == "curves" and model.noise.has_dispersion else names


def _exists(name: str, model: Declaration) -> bool:
    if name == "sigma":
        return not model.noise.is_discrete
    return name not in OPTIONAL or OPTIONAL[name] in model.options


def is_one_sided(model: Declaration) -> bool:
    return bool(set(SIDES) & set(model.options))


def choose_priors(
    model: Declaration, defaults: Mapping[str, str], given: Mapping[str, Prior], statistics: Mapping[str, float]
) -> dict[str, Prior]:
    """A default is empty if there is none."""
    chosen = {}
    for name, text in defaults.items():
        if not _exists(name, model):
            continue
        if name not in given and not text:
            raise InputError(f"{model.name} has no default prior for {name}. Give one with priors= (--prior).")
        default = parse(text, name, statistics, name in model.plateaus).rounded() if text else given[name]
        lower = 0 if default.family in POSITIVE else -math.inf
        side = set(model.options) if name == "delta" else set()
        try:
            chosen[name] = given.get(name, default).within(
                0 if "greater" in side else lower, 0 if "less" in side else math.inf
            )
        except InputError:
            raise InputError(f"The prior {given[name]} has no mass where {name} can lie in {model.name}.") from None
    if not {"delta", "rho"} & set(chosen) and is_one_sided(model):
        raise InputError(f"{model.name}: only a model with an effect size, delta, can be one-sided.")
    return chosen
