"""What a program that includes stan/data.stan asks for, and the priors that it gets."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from pymodels.base.errors import InputError
from pymodels.models.declaration import POSITIVE, SIDES, Declaration
from pymodels.models.priors import Prior, parse
from pymodels.models.zoo.declarations import OPTIONAL


@dataclass(frozen=True)
class Template:
    family: str
    priors: Mapping[str, str | None]  # each parameter's default, if it has one
    ridge: tuple[str, ...]  # the coefficients that ridges.stan moves
    uses_x: bool
    is_smooth: bool  # known to be so in x and y, and to read its cells only in the likelihood: shortcuts are safe
    reads_rows: bool = False  # its density uses the observations themselves, and not only their cells

    @classmethod
    def declared(cls, model: Declaration) -> "Template":
        return cls(str(model.family), model.priors, model.ridge, "x" in model.needs, is_smooth=True)

    def parameters(self, model: Declaration) -> list[str]:
        """Those that exist under the model's options."""
        return [name for name in self.priors if name not in OPTIONAL or OPTIONAL[name] in model.options]


def is_one_sided(model: Declaration) -> bool:
    return bool(set(SIDES) & set(model.options))


def choose_priors(
    model: Declaration, template: Template, given: Mapping[str, Prior], statistics: dict[str, float]
) -> dict[str, Prior]:
    chosen = {}
    for name in template.parameters(model):
        text = template.priors[name]
        if name not in given and text is None:
            raise InputError(f"{model.name} has no default prior for {name}. Give one with priors= (--prior).")
        default = given[name] if text is None else parse(text, name, statistics).rounded()
        lower = 0 if default.family in POSITIVE else -math.inf
        side = set(model.options) if name == "delta" else set()
        try:
            chosen[name] = given.get(name, default).within(
                0 if "greater" in side else lower, 0 if "less" in side else math.inf
            )
        except InputError:
            raise InputError(f"The prior {given[name]} has no mass where {name} can lie in {model.name}.") from None
    if "delta" not in chosen and is_one_sided(model):
        raise InputError(f"{model.name}: only a model with an effect size, delta, can be one-sided.")
    return chosen
