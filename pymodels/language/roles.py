"""Whether each term of the target is prior, likelihood, a Jacobian or a constant. Doubt never counts as prior."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum

from pymodels.language import observed, shapes
from pymodels.language import syntax as s
from pymodels.language.flow import Density, Flow, Flows, Names, joined
from pymodels.language.library import Measure
from pymodels.language.terms import Term, is_mixture, is_normal_tail, is_subtracted, weighted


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
        self._of_data = {density for density in every if self._is_of_data(density.variate)}
        self._variates = joined(density.variate for density in self._of_data).numbers
        of_parameters = [density for density in every - self._of_data if density.variate.parameters]
        self._prior_counts = Counter[str]()  # how many terms give each parameter a density
        for term in terms:
            priors = (term.flow.densities & every) - self._of_data
            self._prior_counts.update(joined(density.variate for density in priors).parameters)
        self.latent = frozenset().union(*map(self._latent_in, every))
        self._priors = [density for density in of_parameters if not self._latent_in(density)]
        self._with_prior = joined(density.variate for density in self._priors).parameters
        self._transformed = joined(prior.variate for prior in self._priors if not prior.variate.copied).parameters
        self._in_likelihood = joined(term.reach for term in terms if term.data & self.observed).parameters

    def _is_of_data(self, variate: Flow) -> bool:
        """`mu - mean(y)` is not."""
        return bool((variate.values if variate.parameters else variate.numbers) & self.observed)

    def _has_arrays(self, names: Names) -> bool:
        return any(shapes.rank(self._data[name]) for name in names)

    def _latent_in(self, density: Density) -> Names:
        """Missing values that stand among the observations, or bounded ones that are distributed just like them."""
        names = density.variate.parameters if density.variate.copied else frozenset()
        if density in self._of_data:
            return frozenset(name for name in names if not self._prior_counts[name])
        cut = [
            name for name in names if shapes.is_constrained(self._parameters[name]) and self._prior_counts[name] == 1
        ]
        like_data = cut and any(_alike(density, other) for other in self._of_data if not other.variate.parameters)
        return frozenset(cut if like_data else ())

    def _is_own(self, density: Density) -> bool:
        """For a tail area: whether it is about the likelihood's distribution."""
        return bool(density.variate.values & self.observed) or any(_alike(density, d) for d in self._of_data)

    def _of_tail(self, density: Density, term: Term) -> Role:
        like_prior = any(_alike(density, prior) for prior in self._priors)
        if self._is_own(density):
            return Role.IN_DOUBT if like_prior and not density.variate.values & self.observed else Role.LIKELIHOOD
        if term.reach.conditions & self.observed:
            return Role.LIKELIHOOD
        beside_density = any(not other.measure.is_tail for other in term.flow.densities)
        renormalises = like_prior and (beside_density or is_subtracted(term, self._flows))
        skews = len(density.variate.parameters) == 1 and not term.data
        return Role.PRIOR if renormalises or skews else self._open(term)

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
        again = centre.copied and any(self._prior_counts[name] > 1 for name in variate.parameters)
        suspects = observed.residual_data(variate) | (centre.values if again else frozenset())
        if all(self._prior_counts[name] > 1 for name in variate.parameters):
            suspects |= variate.values  # as in z / sigma ~ normal(0, 1), where sigma has a prior already
        return self._open(term) if self._has_arrays(suspects) else Role.PRIOR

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
        return next(filter(None, found), Role.LIKELIHOOD)

    def _may_be_likelihood(self, term: Term) -> bool:
        """Of arithmetic without the observations: whether it reads other measurements, or counts the observations."""
        reach = term.reach
        unexplained = reach.parameters - self._with_prior
        measured = reach.numbers - self._sizes
        has_use_in_prior = unexplained or reach.parameters & self._transformed
        if self._has_arrays(measured | reach.conditions) or (reach.data and not has_use_in_prior):
            return True
        if any(self._data[name].base == "int" for name in measured):
            return not any(shapes.rank(self._parameters[name]) for name in unexplained)
        sizes = {size for name in unexplained for size in s.names(self._parameters[name])}
        return bool(reach.data & (self._sizes - sizes))

    def _of_arithmetic(self, term: Term) -> Role:
        names, data = term.reach.parameters, term.data
        if data & self.observed:
            return Role.LIKELIHOOD
        if not term.switchable or term.is_stop:
            return Role.PRIOR
        if observed.SWITCH in term.control.conditions:
            return Role.LIKELIHOOD
        if self._may_be_likelihood(term):
            return self._open(term)
        unexplained = [
            name for name in names - self._with_prior if not (data and shapes.is_bounded(self._parameters[name]))
        ]
        is_jacobian = names <= self._transformed and not data & self._sizes
        if unexplained or is_jacobian or (names - self._in_likelihood and not data):
            return Role.PRIOR_UNLESS_NEEDED
        has_log_lik = any(name in self._flows.variables for name in observed.LOG_LIK_NAMES)
        return Role.PRIOR_UNLESS_NEEDED if has_log_lik and not data else self._open(term)

    def role(self, term: Term) -> Role:
        if term.reach.reads_target and not term.is_stop:
            return Role.MIXED
        densities = term.flow.densities
        if not term.reach.parameters and not densities & self._of_data:
            # The constant of a prior can look at the observations too, as in normal_lccdf(0 | 0, sd(y)).
            of_prior = densities and not any(density.variate.data & self.observed for density in densities)
            data = term.reach.data if of_prior else term.data
            return Role.JACOBIAN if data & self.observed and not term.is_stop else Role.CONSTANT
        role = self._of_densities(term) if term.flow.densities else self._of_arithmetic(term)
        return role if term.switchable or role is Role.PRIOR else Role.MIXED

    def _is_unnormalised(self, density: Density) -> bool:
        """Whether a density of the likelihood may fail to integrate to 1 over the observations."""
        variate = density.variate
        if not density.built_in:
            return True
        if density in self._of_data:  # (y - mu) / sigma needs a Jacobian that depends on sigma
            return bool(variate.parameters) and not variate.unscaled & self.observed
        if variate.parameters:  # written backwards
            return not self._latent_in(density)
        is_trick = not variate.data and not density.measure.is_tail  # as in 1 ~ bernoulli(f(y))
        return is_trick and bool(density.given.values & self.observed)

    def is_by_hand(self, term: Term) -> bool:
        """Of a term of the likelihood. The weights of branches and mixtures are taken on trust."""
        densities = term.flow.densities
        if not densities:
            if term.is_stop or is_normal_tail(term.node, self._flows):
                return False
            return not term.reach.conditions & self.observed or bool(term.flow.numbers & self.observed)
        core = weighted(term.node, self._flows)[1] if isinstance(term.node, s.Expression) else term.node
        flow = self._flows.of.get(core, term.flow)
        has_extras = flow.bare and not flow.mixed and not flow.conditions & self.observed
        divides = is_subtracted(term, self._flows) and bool(densities & self._of_data)
        if has_extras or divides or (flow.distorted and not flow.mixed) or not is_mixture(core, self._program):
            return True
        return any(map(self._is_unnormalised, densities))

    def has_density(self, term: Term) -> bool:
        """Whether one of Stan's distributions is given to the observations."""
        return any(d.built_in and d.variate.data & self.observed for d in term.flow.densities)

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
    by_hand = not any(map(judged.has_density, likelihood)) or any(map(judged.is_by_hand, likelihood))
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
    counts = Counter(name for density in densities for name in density.variate.parameters)
    for density in densities:
        own = density.variate.parameters
        is_only_prior = density.built_in and own and all(counts[name] == 1 for name in own)
        given |= own if is_only_prior else own | density.given.parameters
    return [name for name in program.declared("parameters") if name not in given]
