"""A user's edited copy of a zoo model, as `pymodels new` writes it."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from pymodels.engine.density import Density
from pymodels.engine.source import Source
from pymodels.language import syntax as s
from pymodels.language.roles import Role
from pymodels.models.own import written
from pymodels.models.own.parted import Parted
from pymodels.models.own.written import Bound, Written
from pymodels.models.zoo.binding import Templated
from pymodels.models.zoo.template import Template

_ROWS = {"x", "y", "N", "group"}  # of stan/data.stan
# `pymodels new` keeps the family and the default priors in comments.
_FAMILY = re.compile(r"^// pymodels family: (groups|sample|pairs|curves|counts)\b", re.M)
_DEFAULT = re.compile(r"\bprior_(\w+)\s*;[ \t]*//\s*default:([^\n]*)")


def is_copy(source: Source) -> bool:
    return source.includes("data.stan") and "cell_group" in written.tree(source).declared("data")


def template(source: Source) -> Template:
    program, stated = written.tree(source), _FAMILY.search(source.text)
    family = stated[1] if stated else next((f for f in ("curves", "counts") if source.includes(f"{f}.stan")), "groups")
    defaults = {name: text.strip() for name, text in _DEFAULT.findall(source.text)}
    names = [name.removeprefix("prior_") for name in program.declared("data") if name.startswith("prior_")]
    ridge = [
        name
        for node in s.walk(program.blocks["transformed parameters"])
        if isinstance(node, s.Assign) and isinstance(node.value, s.Call) and node.value.name.startswith("ridge_")
        for name in s.assigned(node.left)
    ]
    used = set().union(*(s.names(program.blocks[name]) for name in s.DENSITY_BLOCKS))
    return Template(
        family,
        {name: defaults.get(name) for name in names if name != "only"},
        tuple(ridge),
        uses_x=family == "curves",
        is_smooth=False,
        reads_rows=bool(used & _ROWS),
    )


class Copy(Parted, Templated):
    trusts_log_lik = True  # its likelihood reads cells, which cannot be checked observation by observation

    @property
    def written(self) -> Written:
        return written.read(self.source, (), ())

    def bind(self, data: Mapping[str, Any]) -> Density:
        return self._bound(dict(data)).density(outputs=True)

    @property
    def whole(self) -> Bound:
        return self._bound(self._data(self._feed.exact_cells, np.arange(self.size)))

    @property
    def priors(self) -> dict[str, str]:
        """A prior that is data counts only if a statement uses it."""
        densities = [d for term in self.written.roles.having(Role.PRIOR) for d in term.flow.densities]
        used = {name for d in densities for flow in d.arguments if flow.copied for name in flow.values}
        stated = {name.removeprefix("free_"): text for name, text in self._stated_priors().items()}
        for name, prior in self.chosen.items():
            if f"prior_{name}" in used:
                stated[name] = str(prior)
            elif stated.get(name) == "flat" and np.isfinite(prior.support).all():
                stated[name] = "uniform({:g}, {:g})".format(*prior.support)
        absent = set(self._template.priors) - set(self.chosen)
        return {name: text for name, text in stated.items() if name not in absent}
