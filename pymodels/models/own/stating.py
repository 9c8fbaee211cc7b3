"""The priors and the likelihood that a user's program really used, in its own words."""

from dataclasses import replace
from typing import Any

from pymodels.base.arrays import Floats
from pymodels.base.errors import Refusal
from pymodels.base.names import quoted
from pymodels.evidence.prior_mass import improper
from pymodels.language import library, reading, shapes
from pymodels.language import syntax as s
from pymodels.language.flow import joined
from pymodels.language.terms import Term
from pymodels.models.own.written import Bound


def missing_prior(bound: Bound) -> Refusal | None:
    """If the text shows parameters that have entries, no prior and no bounds."""
    declared = bound.written.reading.program.declared("parameters")
    names = [
        name
        for name in bound.written.reading.without_prior
        if not shapes.is_bounded(declared[name])
        and all(shapes.whole_number(size, bound.numbers) for size in shapes.extents(declared[name]))
    ]
    return improper(quoted(names)) if names else None


def reached(bound: Bound, terms: list[Term], point: Floats) -> list[Term]:
    """Those that are not in a branch which these data pass by."""
    return [term for term in terms if not term.control.conditions or bound.sum_of([term], point[None])[0]]


def _spelt_out(node: Any, numbers: dict[str, float]) -> Any:
    if isinstance(node, s.Name) and node.name in numbers:
        return s.Literal(f"{numbers[node.name]:.7g}")
    return node if isinstance(node, s.Index) else s.mapped(node, lambda child: _spelt_out(child, numbers))


def _as_prior(term: Term, numbers: dict[str, float]) -> str:
    node = term.node
    if (
        isinstance(node, s.Call)
        and term.sign > 0
        and (named := library.distribution(node.name))
        and not named[1].is_tail
    ):
        node = s.Tilde(node.arguments[0], named[0], node.arguments[1:])
    text = reading.as_written(replace(term, node=_spelt_out(node, numbers)))
    return f"{text};" if isinstance(node, s.Statement) else f"target += {text};"


def priors(bound: Bound, terms: list[Term], point: Floats) -> dict[str, str]:
    """For each parameter, the statements among `terms` that give it its prior, with the data's numbers filled in."""
    stated: dict[str, list[str]] = {}
    for term in reached(bound, [term for term in terms if term.switchable and term.reach.parameters], point):
        variates = joined(density.variate for density in term.flow.densities).parameters
        for name in variates or term.reach.parameters:
            stated.setdefault(name, []).append(_as_prior(term, bound.numbers))
    latent = bound.written.roles.latent
    return {
        name: " ".join(dict.fromkeys(stated[name]))
        if name in stated
        else "uniform"
        if shapes.is_bounded(kind)
        else "flat"
        for name, kind in bound.written.reading.program.declared("parameters").items()
        if name not in latent
    }


def likelihood(bound: Bound, terms: list[Term], point: Floats) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(bound.written.quoted, reached(bound, terms, point))))
