"""Each term of the likelihood as a statement about observations, from which log_lik and y_rep can be written."""

from dataclasses import dataclass, replace
from enum import IntEnum

from pymodels.language import library, parsing, writing
from pymodels.language import syntax as s
from pymodels.language.flow import Flows, joined
from pymodels.language.inlining import density_call
from pymodels.language.library import Measure
from pymodels.language.roles import Role, Roles
from pymodels.language.shapes import Shapes, rank
from pymodels.language.subjects import Subjects
from pymodels.language.terms import Term, is_subtracted, placed, summands, weighted


class Kind(IntEnum):
    """What a term says of its observation. Of several terms about one, the highest decides."""

    NOTHING = 0  # such as the weight of a branch
    MASS = 1
    DENSITY = 2
    MASS_OR_DENSITY = 3  # as in a hurdle model
    BELOW = 4
    ABOVE = 5
    BETWEEN = 6


@dataclass(frozen=True)
class Distribution:
    family: str
    measure: Measure
    variate: s.Expression
    arguments: tuple[s.Expression, ...]
    above: s.Expression | None = None  # it is truncated to values above this,
    up_to: s.Expression | None = None  # and up to this


@dataclass(frozen=True)
class Slot:
    """A statement such as `parts[k] = log(p[k]) + normal_lpdf(...)`, which sets one component of a mixture."""

    statement: s.Statement
    index: s.Expression
    density: s.Expression
    distribution: Distribution


@dataclass(frozen=True)
class Gathered:
    """A mixture whose components are gathered in a variable, for log_sum_exp."""

    declaration: s.Declare
    slots: tuple[Slot, ...]


@dataclass(frozen=True)
class Outcome:
    """Either one `distribution`, of any number of observations, or else the whole of `term`, about one."""

    term: Term
    subject: s.Expression
    kind: Kind
    variate: s.Expression  # what the density is of; the subject, or a function of it
    weight: s.Expression | None = None
    distribution: Distribution | None = None
    components: tuple[tuple[s.Expression, Distribution], ...] = ()  # each with its log weight, to simulate from
    gathered: Gathered | None = None  # likewise


def _kind(measures: set[Measure]) -> Kind:
    plain = {
        Measure.MASS: Kind.MASS,
        Measure.DENSITY: Kind.DENSITY,
        Measure.BELOW: Kind.BELOW,
        Measure.ABOVE: Kind.ABOVE,
    }
    measures = {measure for measure in measures if not measure.is_tail} or measures
    if len(measures) == 1:
        return plain[next(iter(measures))]
    return Kind.MASS_OR_DENSITY if Measure.MASS in measures else Kind.BETWEEN if measures else Kind.NOTHING


class Outcomes:
    """`found` is empty unless every term of the likelihood is about single observations."""

    def __init__(self, program: s.Program, flows: Flows, shapes: Shapes, roles: Roles) -> None:
        self._program, self._flows, self._shapes = program, flows, shapes
        self._observed = frozenset(roles.observed)
        self._terms = [term for term in roles.having(Role.LIKELIHOOD) if not term.is_stop]
        limits = joined(d.variate for term in self._terms for d in term.flow.densities if d.measure.is_tail).values
        self.subjects = Subjects(program, flows, shapes, self._observed)
        self._limits = Subjects(program, flows, shapes, self._observed | limits)
        in_reach = all(term.block == "model" for term in self._terms) and not (roles.by_hand or roles.latent)
        self.found = self._all() if in_reach else []

    def _distribution(self, node: s.Node) -> Distribution | None:
        """Of one of Stan's own distributions of single numbers."""
        call = density_call(node, self._program) if isinstance(node, s.Tilde) else node
        if (
            not isinstance(call, s.Call)
            or self._program.defined(call.name)
            or not (named := library.distribution(call.name))
        ):
            return None
        (family, measure), (variate, *arguments) = named, call.arguments
        if family in library.REGRESSIONS:
            family, forms = library.REGRESSIONS[family]
            arguments = [parsing.expression(form.format(*map(writing.expression, arguments))) for form in forms]
        if family in library.MULTIVARIATE or family.endswith("_glm"):
            return None
        found = Distribution(family, measure, variate, tuple(arguments))
        if not (isinstance(node, s.Tilde) and node.truncation):
            return found
        low = node.truncation.low
        above = s.Binary(low, "-", s.Literal("1")) if low and measure is Measure.MASS else low
        return replace(found, above=above, up_to=node.truncation.high)

    def _cut(self, term: Term) -> Distribution | None:
        """A truncation written by hand: minus the log probability of the range."""
        if not (isinstance(term.node, s.Expression) and is_subtracted(term, self._flows)):
            return None
        node = weighted(term.node, self._flows)[1]
        if isinstance(node, s.Call) and node.name == "log_diff_exp":
            upper, lower = map(self._distribution, node.arguments)
            both = upper and lower and upper.measure is lower.measure is Measure.BELOW
            return replace(upper, above=lower.variate, up_to=upper.variate) if both and upper and lower else None
        tail = self._distribution(node)
        if not (tail and tail.measure.is_tail):
            return None
        return replace(tail, up_to=tail.variate) if tail.measure is Measure.BELOW else replace(tail, above=tail.variate)

    def _components(self, node: s.Node) -> tuple[tuple[s.Expression, Distribution], ...]:
        """Of a mixture of two, or of a density of the user's that has a generator."""
        call = density_call(node, self._program) if isinstance(node, s.Tilde) and not node.truncation else node
        match call:
            case s.Call("log_mix", (share, first, second)):
                parts: list[s.Expression] = [
                    s.Binary(s.Call(log, (share,)), "+", part) for log, part in (("log", first), ("log1m", second))
                ]
            case s.Call("log_sum_exp", (_, _) as pair):
                parts = list(pair)
            case s.Call(name, (variate, *arguments)) if named := library.distribution(name):
                own = Distribution(*named, variate, tuple(arguments))
                return ((s.Literal("0"), own),) if self._program.defined(f"{own.family}_rng", len(arguments)) else ()
            case _:
                return ()
        components = []
        for part in parts:
            if not (found := self._only_distribution(part)):
                return ()
            components.append((s.Binary(part, "-", found[0]), found[1]))
        return tuple(components)

    def _only_distribution(self, node: s.Expression) -> tuple[s.Expression, Distribution] | None:
        """The summand that is a density of observations, if there is just one."""
        found = [
            (part, distribution)
            for part, sign in summands(node)
            if (distribution := self._distribution(part)) and (distribution.measure.is_tail or sign > 0)
            if distribution.measure.is_tail or self.subjects.of(distribution.variate)
        ]
        return found[0] if len(found) == 1 and not found[0][1].measure.is_tail else None

    def _gathered(self, node: s.Node) -> Gathered | None:
        match node:
            case s.Call("log_sum_exp", (s.Name(name) as use,)) if (kind := self._shapes.types[use]) and rank(kind) == 1:
                statements = [statement for statement, _ in placed(self._program.blocks["model"])]
            case _:
                return None
        declaration, slots = None, []
        for statement in statements:
            match statement:
                case s.Declare(value=value) if statement.type is kind and not (
                    value and self._flows.of[value].densities
                ):
                    declaration = statement
                case s.Assign(left, _, value) if name in s.assigned(left) and self._flows.of[value].densities:
                    found = self._only_distribution(value)
                    if not (found and isinstance(left, s.Index) and self._shapes.is_scalar(left)):
                        return None
                    if any(self._shapes.types[part] is kind for part in s.walk(left) if isinstance(part, s.Name)):
                        slots.append(Slot(statement, left.indices[0], *found))
        return Gathered(declaration, tuple(slots)) if declaration and slots else None

    def _whole(self, term: Term, weight: s.Expression | None, core: s.Node) -> Outcome | None:
        """A mixture, a function of the user's or the weight of a branch: all of it is about its loop's observation."""
        densities = [d for d in term.flow.densities if d.variate.numbers]
        only_tails = bool(densities) and all(d.measure.is_tail for d in densities)
        own = (self._limits if only_tails else self.subjects).within(core)[: 1 if only_tails else None]
        if not own and not all(self._shapes.is_scalar(density.left) for density in densities):
            return None  # it is about several observations at once
        around = own or (self.subjects.within(term.loops[-1]) if term.loops else [])
        counters = {node.name for node, _ in placed(self._program.blocks["model"]) if isinstance(node, s.For)}
        visible = {loop.name for loop in term.loops if isinstance(loop, s.For)}
        subject = Subjects.single(list(around)) if around else None
        if not subject or not s.names(subject) & counters <= visible:
            return None
        if isinstance(term.node, s.Statement) and not (isinstance(term.node, s.Tilde) and not term.node.truncation):
            return None
        if only_tails:
            return Outcome(
                term, subject, Kind.BETWEEN if len(densities) > 1 else _kind({densities[0].measure}), subject, weight
            )
        # Where a function of the user's tests the observation, a fixed outcome stands for some of its values.
        speaking = list(term.flow.densities) if term.flow.conditions & self._observed else densities
        nodes = set(s.walk(core))
        variates = [density.left for density in densities if density.node in nodes]
        variate = Subjects.single(list(variates)) if len(variates) == len(densities) > 0 else None
        if not variate and not all(density.variate.copied for density in densities if not density.measure.is_tail):
            return None
        kind = _kind({density.measure for density in speaking})
        return Outcome(
            term, subject, kind, variate or subject, weight, None, self._components(core), self._gathered(core)
        )

    def _outcome(self, term: Term) -> Outcome | None:
        weight, core = weighted(term.node, self._flows) if isinstance(term.node, s.Expression) else (None, term.node)
        if found := self._distribution(core):
            subject = (self._limits if found.measure.is_tail else self.subjects).of(found.variate)
            if found.measure.is_tail and not subject and not self._flows.of[found.variate].parameters:
                subject = found.variate  # a limit that the program spells out
            if subject:
                return Outcome(term, subject, _kind({found.measure}), found.variate, weight, found)
        return self._whole(term, weight, core)

    def _all(self) -> list[Outcome]:
        cuts = {term: cut for term in self._terms if (cut := self._cut(term))}
        outcomes = [self._outcome(term) for term in self._terms if term not in cuts]
        found = [outcome for outcome in outcomes if outcome]
        if len(found) < len(outcomes):
            return []

        def texts(distribution: Distribution) -> list[str]:
            return [distribution.family, *map(writing.expression, distribution.arguments)]

        for term, cut in cuts.items():
            alike = [one for one in found if one.distribution and texts(one.distribution) == texts(cut)]
            beside = [one for one in alike if one.term.statement is term.statement] or alike
            if not beside:
                return []
            for outcome in beside:
                old = outcome.distribution or cut
                bounded = replace(old, above=cut.above or old.above, up_to=cut.up_to or old.up_to)
                found[found.index(outcome)] = replace(outcome, distribution=bounded)
        return found

    def can_simulate(self, outcome: Outcome) -> bool:
        """A branch that the observation itself chose says nothing of the values that it could have had."""
        return not outcome.term.control.conditions & self._observed

    def mentions(self) -> dict[s.Statement, list[tuple[s.Expression, s.Expression, Kind]]]:
        """For a likelihood that is not one term an observation: the subject, variate and kind of each of its densities,
        by statement. Empty unless all of them stand in the model block and have a subject."""
        densities = {d.node: d for term in self._terms for d in term.flow.densities if d.variate.numbers}
        found: dict[s.Statement, list[tuple[s.Expression, s.Expression, Kind]]] = {}
        for statement, _ in placed(self._program.blocks["model"]):
            own = [part for child in s.children(statement) if isinstance(child, s.Expression) for part in s.walk(child)]
            for node in (node for node in [statement, *own] if node in densities):
                density = densities.pop(node)
                variate = density.left
                if density.measure.is_tail or not (subject := self.subjects.of(variate)):
                    return {}
                found.setdefault(statement, []).append((subject, variate, _kind({density.measure})))
        return {} if densities or not all(term.flow.densities for term in self._terms) else found
