"""Which data a program's likelihood is about."""

from collections.abc import Iterable

from pymodels.language import shapes
from pymodels.language import syntax as s
from pymodels.language.flow import Density, Flow, Flows, Names, joined
from pymodels.language.terms import Term

LOG_LIK_NAMES = ("log_lik", "log_likelihood", "loglik")
SWITCH = "prior_only"


def _arrays(names: Names, program: s.Program) -> Names:
    data = program.declared("data")
    return frozenset(name for name in names if shapes.rank(data[name]))


def _given_a_distribution(densities: Iterable[Density]) -> Names:
    variates = [density.variate for density in densities if not density.measure.is_tail]
    return joined(variate for variate in variates if not variate.parameters).numbers


def residual_data(variate: Flow) -> Names:
    """In `y - mu ~ ...`, or where missing values are filled in by parameters, the data that may be observed."""
    return variate.values if variate.copied else variate.contrasted & variate.values


def _without_scalars(names: Names, program: s.Program) -> Names:
    """Beside arrays, single numbers are limits, centres and the like."""
    return _arrays(names, program) or names


def _unmixed(densities: list[Density], program: s.Program) -> Names:
    """In `log(y / area) ~ ...`, y and area cannot be told apart. In `y / scale ~ ...` they can."""
    parts = [_without_scalars(_given_a_distribution([density]), program) for density in densities]
    return frozenset().union(*parts)


def find(program: s.Program, flows: Flows, terms: list[Term]) -> Names:
    """By the clearest sign that the program gives; nothing if it gives none, or leaves a choice."""
    densities = [density for term in terms for density in term.flow.densities]
    if sure := _unmixed(densities, program):
        return sure
    log_lik = joined(flows.variables[name] for name in LOG_LIK_NAMES if name in flows.variables)
    if sure := _unmixed(list(log_lik.densities), program):
        return sure
    tails = joined(d.variate for d in densities if d.measure.is_tail and not d.variate.parameters)
    residuals = frozenset().union(*(residual_data(density.variate) for density in densities))
    by_hand = joined(term.reach for term in terms if term.reach.parameters)
    for candidates in (
        _arrays(residuals, program),
        _arrays(tails.values, program),
        _arrays(by_hand.contrasted, program),
        by_hand.data & {"y", "Y"},
        residuals,
    ):
        if candidates:
            return candidates if len(candidates) == 1 else candidates & {"y", "Y"}
    return frozenset()
