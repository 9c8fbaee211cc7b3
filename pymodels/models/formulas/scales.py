"""The priors of a formula's terms, and the order of their parameters in Stan."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pymodels.base.errors import InputError
from pymodels.language.formulas import Formula, Term
from pymodels.models.formulas.columns import Block, Columns
from pymodels.models.priors import Prior, parse

# The scales of Cauchy priors, in sds of the noise (Rouder et al. 2012). BayesFactor and JASP have the same.
DEFAULTS = {
    key: Prior("cauchy", (0, scale)) for key, scale in {"fixed": 0.5, "random": 1, "covariate": 2**0.5 / 4}.items()
}
# For counted outcomes, in log odds or log rates. Two groups then differ by a factor under 2.1 half the time, and under
# 16 in nineteen cases of twenty. Four degrees of freedom let the data show far more, and still leave an effect a mean
# and an sd where the groups are wholly separated.
_LINK_DEGREES = 4
ON_LINK_SCALE = {
    key: Prior("student_t", (_LINK_DEGREES, 0, scale))
    for key, scale in {"fixed": 2**0.5 / 2, "random": 1.0, "covariate": 1.0}.items()
}
_AS_NORMAL = 1e7  # degrees of freedom
_LKJ = 1.0  # every matrix of correlations is as likely as any other


def names_of(formula: Formula) -> list[str]:
    """What priors= may name: a kind of term, a fixed term, a unit, or one of its terms."""
    random = [name for one in formula.random for name in (one.unit, *map(one.name_of, one.terms))]
    return [*DEFAULTS, *(":".join(term) for term in formula.fixed), *random]


def as_prior(value: object, name: str) -> Prior:
    text = f"cauchy(0, {value})" if isinstance(value, Real) or "(" not in str(value) else value
    prior = parse(text, name)
    if prior != Prior("cauchy", (0, prior.arguments[-1])):
        raise InputError(f"The prior of {name} is a scale, such as 0.5 or 'cauchy(0, 0.5)', not {value!r}.")
    return prior


def as_link_prior(value: object, name: str) -> Prior:
    is_scale = isinstance(value, Real) or "(" not in str(value)
    prior = parse(f"student_t({_LINK_DEGREES}, 0, {value})" if is_scale else value, name)
    if (
        prior.family not in ("student_t", "cauchy", "normal")
        or prior.arguments[-2]
        or prior.support != (-np.inf, np.inf)
    ):
        raise InputError(
            f"The prior of {name} is a scale, or a normal, student_t or cauchy around 0 with no bounds, not {value!r}."
        )
    return prior


def degrees(prior: Prior) -> float:
    """Of freedom, for one of those."""
    return {"cauchy": 1.0, "normal": _AS_NORMAL}.get(prior.family, prior.arguments[0])


@dataclass(frozen=True)
class Scales:
    """One g for each term of factors, one for all terms with a covariate, and one for each random term."""

    names: list[str]
    governors: list[str]  # the prior that each g has
    fixed_g: list[int]  # of each fixed column but the constant, from 0
    block_g: list[list[int]]  # of each effect of each block
    blocks: list[Block]

    @classmethod
    def of(cls, columns: Columns, fixed: tuple[Term, ...], given: Mapping[str, Prior]) -> Scales:
        coding, governors, fixed_g = columns.coding, {}, []
        for term in sorted(fixed, key=coding.has_covariate):
            name = ":".join(term)
            if coding.has_covariate(term) and name in given and name not in DEFAULTS:
                raise InputError(f"All terms with a covariate share one prior. Set it as 'covariate', not {name!r}.")
            if coding.has_covariate(term):
                governors["covariates"] = "covariate"
            else:
                governors[name] = name if name in given else "fixed"
            fixed_g += [len(governors) - 1] * coding.width(term)
        for random in columns.formula.random:
            for name in map(random.name_of, random.terms):
                governors[name] = next((key for key in (name, random.unit) if key in given), "random")
        names = list(governors)
        block_g = [
            [names.index(block.random.name_of(term)) for term in block.random.terms for _ in range(coding.width(term))]
            for block in columns.blocks
        ]
        return cls(names, list(governors.values()), fixed_g, block_g, columns.blocks)

    def chosen(self, given: Mapping[str, Prior], defaults: Mapping[str, Prior] = DEFAULTS) -> dict[str, Prior]:
        return {key: given.get(key) or defaults[key] for key in dict.fromkeys(self.governors)}

    @property
    def starts(self) -> list[int]:
        """Where each block's effects begin among the random effects. A local block has several copies there."""
        sizes = [block.width * (1 if block.slot is None else block.copies) for block in self.blocks]
        return np.cumsum([0, *sizes]).tolist()

    def vine(self) -> tuple[list[float], list[tuple[int, int, int]], list[int]]:
        """The beta shape of each partial correlation; the pairs of random effects that have one, and which; and each
        random effect's g."""
        shapes: list[float] = []
        random_g, links, first = [], {}, {}
        for block in sorted(self.blocks, key=lambda block: str(block.random)):  # whichever unit is the main one
            links[block.random] = [(a, b) for a in range(block.width) for b in range(a) if block.random.correlated]
            first[block.random] = len(shapes)
            shapes += [_LKJ + (block.width - 2 - b) / 2 for _, b in links[block.random]]
        vine = []
        for block, own, start, end in zip(self.blocks, self.block_g, self.starts, self.starts[1:], strict=False):
            for copy in range(start, end, block.width):
                random_g += own
                vine += [(copy + a, copy + b, first[block.random] + k) for k, (a, b) in enumerate(links[block.random])]
        return shapes, vine, random_g

    def data(self, chosen: Mapping[str, Prior]) -> dict[str, Any]:
        shapes, vine, random_g = self.vine()
        return {
            "G": len(self.names),
            "scale": np.array([chosen[key].arguments[-1] for key in self.governors], float),
            "F": len(self.fixed_g),
            "fixed_g": np.array(self.fixed_g, int) + 1,
            "K": len(random_g),
            "random_g": np.array(random_g, int) + 1,
            "V": len(shapes),
            "vine_shape": np.array(shapes),
            "vine_size": len(vine),
            "vine": np.array(vine, int) + 1,
        }
