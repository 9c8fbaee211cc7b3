"""Whether each term of the target is prior, likelihood, a Jacobian or a constant. Doubt never counts as prior."""

from dataclasses import dataclass
from enum import Enum

from pymodels.language import observed, shapes
from pymodels.language import syntax as s
from pymodels.language.flow import Density, Flows, Names, joined
from pymodels.language.library import Measure
from pymodels.language.terms import Term, is_mixture, weighted


class Role(Enum):
    PRIOR = "prior"  # with the Jacobians of its parameters
    LIKELIHOOD = "likelihood"
    JACOBIAN = "Jacobian"  # it depends on the observations, and on no parameter
    CONSTANT = "constant"
    PRIOR_UNLESS_NEEDED = "prior, unless a likelihood written by hand needs it to be normalised"
    IN_DOUBT = "likelihood if the numbers show it; otherwise the user is asked"
    MIXED = "prior and likelihood, in a form that cannot be parted"


@dataclass(frozen=True)
class Roles:
    observed: tuple[str, ...]
    of: dict[Term, Role]
    by_hand: bool  # nothing in the text shows that the likelihood is normalised
    latent: tuple[str, ...]  # parameters that stand for censored or missing observations, and so have no prior
    informed: tuple[str, ...]  # parameters whose priors look at the observations
    bounded_by_data: tuple[str, ...]  # parameters with a bound that may belong to the prior or to the likelihood

    def having(self, *roles: Role) -> list[Term]:
        return [term for term, role in self.of.items() if role in roles]


def _alike(first: Density, second: Density) -> bool:
    """The same family, with the same parameters in the same places."""
    places = [[flow.parameters for flow in density.arguments[:-1]] for density in (first, second)]
    return first.family == second.family and places[0] == places[1] and bool(first.given.parameters)


class _Judge:
    def __init__(self, program: s.Program, flows: Flows, terms: list[Term], named: tuple[str, ...]) -> None:
        self._program, self._flows, self._terms, self._named = program, flows, terms, bool(named)
        self._data, self._parameters = program.declared("data"), program.declared("parameters")
        self.observed: Names = frozenset(named) or observed.find(program, flows, terms)
        self._sizes = {name for y in self.observed for size in shapes.extents(self._data[y]) for name in s.names(size)}
        every = {density for term in terms for density in term.flow.densities if not density.measure.is_tail}
        self._of_data = [density for density in every if density.variate.values & self.observed]
        self._of_data += [d for d in every if not d.variate.parameters and d.variate.numbers & self.observed]
        self._variates = joined(density.variate for density in self._of_data).numbers
        self._of_parameters = [d for d in every if d.variate.parameters and d not in self._of_data]
        self.latent = frozenset().union(*map(self._latent_in, every))
        self._priors = [density for density in self._of_parameters if not self._latent_in(density)]
        self._with_prior = joined(density.variate for density in self._priors).parameters

    def _priors_of(self, name: str) -> int:
        return sum(name in density.variate.parameters for density in self._of_parameters)

    def _latent_in(self, density: Density) -> Names:
        """Missing values that stand among the observations, or bounded ones that are distributed just like them."""
        names = density.variate.parameters if density.variate.copied else frozenset()
        if density in self._of_data:
            return frozenset(name for name in names if not self._priors_of(name))
        like_data = any(_alike(density, other) for other in self._of_data if not other.variate.parameters)
        cut = [name for name in names if shapes.is_constrained(self._parameters[name]) and self._priors_of(name) == 1]
        return frozenset(cut if like_data else ())

    def _is_own(self, density: Density) -> bool:
        """For a tail area: whether it is about the likelihood's distribution."""
        return bool(density.variate.values & self.observed) or any(_alike(density, d) for d in self._of_data)

    def _of_tail(self, density: Density, term: Term) -> Role:
        like_prior = any(_alike(density, prior) for prior in self._priors)
        if self._is_own(density):
            return Role.IN_DOUBT if like_prior and not density.variate.values & self.observed else Role.LIKELIHOOD
        if like_prior or (density.variate.parameters and not density.variate.data):
            return Role.PRIOR
        return self._open(term)

    def _of_density(self, density: Density, term: Term) -> Role | None:
        """None for the probability of a fixed outcome, which takes the role of the densities beside it."""
        variate = density.variate
        if density in self._of_data or self._latent_in(density):
            return Role.LIKELIHOOD
        if density.measure.is_tail:
            return self._of_tail(density, term)
        if not variate.parameters:
            if variate.numbers:
                return Role.PRIOR  # of data that the user does not call observed: the evidence is conditional on them
            return None if density.measure is Measure.MASS else self._open(term)
        if density.given.values & (self.observed - self._variates):
            return Role.LIKELIHOOD  # written backwards, as in mu ~ normal(y, sigma)
        centre = density.arguments[0] if density.arguments else variate
        again = centre.copied and any(self._priors_of(name) > 1 for name in variate.parameters)
        suspects = observed.residual_data(variate) | (centre.values if again else frozenset())
        return self._open(term) if any(shapes.rank(self._data[name]) for name in suspects) else Role.PRIOR

    def _open(self, term: Term) -> Role:
        """For a term that the text does not settle: what the user said of it, if anything."""
        if observed.SWITCH in term.control.conditions:
            return Role.LIKELIHOOD
        counts_observations = term.data & self._sizes and not term.flow.densities
        settled = (self._named and not counts_observations) or observed.SWITCH in self._data
        return Role.PRIOR_UNLESS_NEEDED if settled else Role.IN_DOUBT

    def _of_densities(self, term: Term) -> Role:
        found = {self._of_density(density, term) for density in term.flow.densities} - {None}
        if found == {Role.PRIOR} and term.flow.numbers & self.observed:
            return Role.MIXED
        if len(found) > 1:
            return Role.MIXED if {Role.PRIOR, Role.LIKELIHOOD} <= found else Role.IN_DOUBT
        return found.pop() or Role.IN_DOUBT if found else Role.LIKELIHOOD

    def _of_arithmetic(self, term: Term) -> Role:
        names, data = term.reach.parameters, term.data
        if data & self.observed:
            return Role.LIKELIHOOD
        if not term.switchable or term.is_stop:
            return Role.PRIOR
        if observed.SWITCH in term.control.conditions:
            return Role.LIKELIHOOD
        seen = joined(other.reach for other in self._terms if other.data & self.observed).parameters
        without_prior = [
            name for name in names - self._with_prior if not (data and shapes.is_bounded(self._parameters[name]))
        ]
        transformed = joined(d.variate for d in self._priors if not d.variate.copied).parameters
        if names - seen or without_prior or (names <= transformed and not data & self._sizes):
            return Role.PRIOR_UNLESS_NEEDED
        has_log_lik = any(name in self._flows.variables for name in observed.LOG_LIK_NAMES)
        return Role.PRIOR_UNLESS_NEEDED if has_log_lik and not data else self._open(term)

    def role(self, term: Term) -> Role:
        about_data = any(density in self._of_data for density in term.flow.densities)
        if not term.reach.parameters and not about_data:
            return Role.JACOBIAN if term.data & self.observed and not term.is_stop else Role.CONSTANT
        role = self._of_densities(term) if term.flow.densities else self._of_arithmetic(term)
        return role if term.switchable or role is Role.PRIOR else Role.MIXED

    def is_by_hand(self, term: Term) -> bool:
        """Of a term of the likelihood. The weights of branches and mixtures are taken on trust."""
        densities = term.flow.densities
        if not densities:
            return not term.is_stop and bool((term.flow.numbers | term.flow.guides) & self._variates)
        backwards = any(d.variate.parameters and d not in self._of_data and not self._latent_in(d) for d in densities)
        core = weighted(term.node, self._flows)[1] if isinstance(term.node, s.Expression) else term.node
        return backwards or not is_mixture(core, self._program) or not all(d.built_in for d in densities)

    def bounded_by_data(self) -> list[str]:
        """With `real<lower=max(y)> top; top ~ pareto(...)`, renormalising the prior would be wrong if the bound only
        restates the likelihood, and right if it is meant."""
        blind = [d for d in self._priors if not d.given.data & self.observed]
        return [
            name
            for name, kind in self._parameters.items()
            for limit in filter(None, (kind.bound("lower"), kind.bound("upper")))
            if self._flows.of[limit].numbers & self.observed and not self._named
            if any(name in density.variate.parameters for density in blind)
        ]


def judge(program: s.Program, flows: Flows, terms: list[Term], named: tuple[str, ...] = ()) -> Roles:
    """`named` are the observed variables, if the user gave them."""
    judged = _Judge(program, flows, terms, named)
    roles = {term: judged.role(term) for term in terms}
    likelihood = [term for term in terms if roles[term] is Role.LIKELIHOOD]
    has_density = any(density.built_in for term in likelihood for density in term.flow.densities)
    by_hand = not has_density or any(map(judged.is_by_hand, likelihood))
    if not by_hand and Role.IN_DOUBT not in roles.values():
        roles = {term: Role.PRIOR if role is Role.PRIOR_UNLESS_NEEDED else role for term, role in roles.items()}
    informed = [term for term in terms if roles[term] is Role.PRIOR and term.data & judged.observed]
    informed_names = joined(density.variate for term in informed for density in term.flow.densities).parameters
    for name, kind in program.declared("parameters").items():
        if any(
            flows.of[bound.value].data & judged.observed for bound in kind.bounds if bound.name in ("lower", "upper")
        ):
            informed_names |= {name}

    def ordered(names: Names, block: str) -> tuple[str, ...]:
        return tuple(name for name in program.declared(block) if name in names)

    return Roles(
        ordered(judged.observed, "data"),
        roles,
        by_hand,
        ordered(judged.latent, "parameters"),
        ordered(informed_names, "parameters"),
        ordered(frozenset(judged.bounded_by_data()), "parameters"),
    )


def without_prior(program: s.Program, roles: Roles) -> list[str]:
    """The parameters to which no term gives a distribution. Being the argument of another's prior gives none."""
    terms = [term for term, role in roles.of.items() if role is not Role.LIKELIHOOD]
    densities = [density for term in terms for density in term.flow.densities]
    given = set(roles.latent) | joined(term.reach for term in terms).bare
    for density in densities:
        rivals = [d for d in densities if d is not density and d.variate.parameters & density.variate.parameters]
        only_prior = density.built_in and density.variate.parameters and not rivals
        given |= density.variate.parameters if only_prior else (density.variate | density.given).parameters
    return [name for name in program.declared("parameters") if name not in given]
