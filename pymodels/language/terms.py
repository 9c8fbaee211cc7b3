"""The target as a sum of terms, each of which can be switched off by itself."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pymodels.language import library
from pymodels.language import syntax as s
from pymodels.language.flow import Flow, Flows, joined
from pymodels.language.shapes import Shapes

SAMPLED_BLOCKS = ("transformed parameters", "model")
_STOPS = ("reject", "fatal_error")

type Loops = tuple[s.For | s.While, ...]


@dataclass(frozen=True, eq=False)
class Term:
    """`node` is a summand, or else a whole statement: a `~`, a call of an _lp function, or a reject()."""

    node: s.Expression | s.Statement
    statement: s.Statement
    block: str
    sign: int
    flow: Flow  # of its value
    control: Flow  # of whether and how often it is added
    loops: Loops  # around it, the outermost first
    switchable: bool = True  # False for what a function adds while it gives a value
    is_stop: bool = False  # it adds nothing, but may reject the point

    @property
    def reach(self) -> Flow:
        """All that it depends on, outside its densities."""
        return self.flow | self.control

    @property
    def data(self) -> frozenset[str]:
        inner = joined(density.variate | density.given for density in self.flow.densities)
        return (self.reach | inner).data


def summands(node: s.Expression, sign: int = 1) -> Iterator[tuple[s.Expression, int]]:
    match node:
        case s.Binary(left, "+" | "-" as operator, right):
            yield from summands(left, sign)
            yield from summands(right, sign if operator == "+" else -sign)
        case s.Unary("+" | "-" as operator, operand):
            yield from summands(operand, sign if operator == "+" else -sign)
        case _:
            yield node, sign


def weighted(node: s.Expression, flows: Flows) -> tuple[s.Expression | None, s.Expression]:
    """A factor with no parameters, if there is one, and the densities that it multiplies."""
    if isinstance(node, s.Binary) and node.operator == "*":
        for factor, rest in ((node.left, node.right), (node.right, node.left)):
            if flows.of[rest].densities and not flows.of[factor].densities and not flows.of[factor].parameters:
                return factor, rest
    return None, node


def is_normal_tail(node: s.Node, flows: Flows) -> bool:
    """Whether this is `log(Phi(z))` or `log1m(Phi(z))`, perhaps times a count: Stan's normal_lcdf or normal_lccdf."""
    match node:
        case s.Binary(left=count, operator="*", right=rest) if not flows.of[count].parameters:
            return is_normal_tail(rest, flows)
        case s.Call(name="log" | "log1m", arguments=(s.Call(name="Phi"),)):
            return True
    return False


def is_subtracted(term: Term, flows: Flows) -> bool:
    """Whether a minus stands before a term or before its weight, as in `-N * normal_lccdf(...)`."""
    weight = weighted(term.node, flows)[0] if isinstance(term.node, s.Expression) else None
    return (term.sign < 0) != (isinstance(weight, s.Unary) and weight.operator == "-")


def placed(node: s.Statement, loops: Loops = ()) -> Iterator[tuple[s.Statement, Loops]]:
    """Each statement, with the loops around it."""
    yield node, loops
    inner = (*loops, node) if isinstance(node, s.For | s.While) else loops
    for child in s.children(node):
        if isinstance(child, s.Statement):
            yield from placed(child, inner)


def _total(node: s.Expression) -> s.Name | None:
    """The variable of a summand such as `lp`, `lp[n]` or `sum(lp)`."""
    match node:
        case s.Name():
            return node
        case s.Index(s.Name() as name) | s.Call("sum", (s.Name() as name,)):
            return name
    return None


class _Finder:
    def __init__(self, program: s.Program, flows: Flows, shapes: Shapes) -> None:
        self._program, self._flows, self._shapes = program, flows, shapes
        self._places = {
            statement: (block, loops) for block in SAMPLED_BLOCKS for statement, loops in placed(program.blocks[block])
        }
        self._uses = [
            node for block in SAMPLED_BLOCKS for node in s.walk(program.blocks[block]) if isinstance(node, s.Name)
        ]
        self._additions: dict[str, list[tuple[s.Statement, s.Expression]]] = defaultdict(list)
        for statement in self._places:
            if isinstance(statement, s.Declare) and statement.value:
                self._additions[statement.name].append((statement, statement.value))
            elif isinstance(statement, s.Assign):
                for name in s.assigned(statement.left):
                    self._additions[name].append((statement, statement.value))
        self.totals = self._running_totals()
        self._found: dict[s.Node, Term] = {}
        self._reached: dict[str, Flow] = {}  # the totals that reach the target, and what decides whether they do

    def _parts(self, value: s.Expression) -> list[tuple[s.Expression, int]]:
        """A number that is added to a vector counts once for each entry, so such a sum stays whole."""
        parts = list(summands(value))
        return parts if all(self._shapes.is_scalar(part) for part, _ in parts) else [(value, 1)]

    def _can_add_up(self, name: str) -> bool:
        for statement, value in self._additions[name]:
            if isinstance(statement, s.Assign) and (
                statement.operator not in ("=", "+=", "-=") or not _total(statement.left)
            ):
                return False
            if not (self._shapes.is_scalar(value) or _is_zero(value)):
                return False
        return True

    def _running_totals(self) -> set[str]:
        """The variables, such as lprior, that do nothing but gather summands for the target."""
        declared = (item for item in self._places if isinstance(item, s.Declare) and item.type.base != "int")
        totals = {item.name for item in declared if self._can_add_up(item.name)}
        while True:
            sums = [item.value for item in self._places if isinstance(item, s.Increment) and item.total == "target"]
            additions = [addition for name in totals for addition in self._additions[name]]
            sums += [value for _, value in additions]
            harmless = {_total(part) for value in sums for part, _ in self._parts(value)}
            harmless |= {_total(item.left) for item, _ in additions if isinstance(item, s.Assign)}
            misused = totals & {use.name for use in self._uses if use not in harmless}
            if not misused:
                return totals
            totals -= misused

    def _term(self, node: s.Expression | s.Statement, statement: s.Statement, sign: int, flow: Flow) -> Term:
        effects = [self._flows.effects[call] for call in s.walk(node) if call in self._flows.effects]
        block, loops = self._places[statement]
        return Term(node, statement, block, sign, flow | joined(effects), self._flows.control[statement], loops)

    def _of_sum(self, statement: s.Statement, value: s.Expression, sign: int, use: Flow) -> None:
        """`use` decides whether, and which entries of, the totals on the way reach the target."""
        for part, own_sign in self._parts(value):
            total = _total(part)
            if not total or total.name not in self.totals:
                term = self._found.get(part) or self._term(part, statement, sign * own_sign, self._flows.of[part])
                self._found[part] = replace(term, control=term.control | use)
                continue
            picks = joined(self._flows.of[index] for index in part.indices) if isinstance(part, s.Index) else Flow()
            before = self._reached.get(total.name)
            inner = (before or Flow()) | use | self._flows.control[statement] | picks.as_guide()
            if inner != before:
                self._reached[total.name] = inner
                for addition, added in self._additions[total.name]:
                    subtracts = isinstance(addition, s.Assign) and addition.operator == "-="
                    self._of_sum(addition, added, sign * own_sign * (-1 if subtracts else 1), inner)

    def _can_stop(self, call: s.Expression) -> bool:
        return any(isinstance(node, s.Call) and node.name in _STOPS for node in self._program.reached(call))

    def _of_statement(self, statement: s.Statement) -> None:
        match statement:
            case s.Tilde():
                self._found[statement] = self._term(statement, statement, 1, self._flows.of[statement])
            case s.Increment("target", value):
                self._of_sum(statement, value, 1, Flow())
            case s.Do(call) if call in self._flows.effects:
                self._found[statement] = self._term(statement, statement, 1, Flow())
            case s.Do(s.Call(name, arguments) as call) if self._can_stop(call):
                tested = Flow() if name in _STOPS else joined(self._flows.of[argument] for argument in arguments)
                self._found[statement] = replace(
                    self._term(statement, statement, 1, tested.as_condition()), is_stop=True
                )

    def _side_effects(self, statement: s.Statement) -> Iterator[Term]:
        """What is added to the target in passing, and so has no switch."""
        own = (node for part in s.children(statement) if not isinstance(part, s.Statement) for node in s.walk(part))
        added = {
            node: self._flows.effects[node] for node in own if isinstance(node, s.Call) and node in self._flows.effects
        }
        flows: list[tuple[s.Expression, Flow]] = list(added.items())
        if isinstance(statement, s.Increment) and statement.total == "jacobian":
            flows.append((statement.value, self._flows.of[statement.value]))
        block, loops = self._places[statement]
        for node, flow in flows:
            yield Term(node, statement, block, 1, flow, self._flows.control[statement], loops, switchable=False)

    def terms(self) -> list[Term]:
        for statement in self._places:
            self._of_statement(statement)
        self.totals = set(self._reached)
        covered = {node for part in self._found for node in s.walk(part)}
        effects = [term for statement in self._places for term in self._side_effects(statement)]
        found = [*self._found.values(), *(term for term in effects if term.node not in covered)]
        order = {statement: place for place, statement in enumerate(self._places)}
        return sorted((term for term in found if not _is_zero(term.node)), key=lambda term: order[term.statement])


def _is_zero(node: s.Node) -> bool:
    if isinstance(node, s.Call) and node.name.startswith(("rep_", "zeros_")):
        return node.name.startswith("zeros_") or _is_zero(node.arguments[0])
    return isinstance(node, s.Literal) and not node.text.strip("0.")


def find(program: s.Program, flows: Flows, shapes: Shapes) -> tuple[list[Term], set[str]]:
    """The terms in the order of the text, and the running totals through which some reach the target."""
    finder = _Finder(program, flows, shapes)
    return finder.terms(), finder.totals


def is_mixture(node: s.Node, program: s.Program) -> bool:
    """Whether a summand is a density or a sum of probabilities, as against arithmetic of the user's own."""
    match node:
        case s.Call(name, arguments):
            return bool(library.distribution(name) or name in library.MIXING or program.defined(name, len(arguments)))
        case s.Binary(left, "+", right):
            return is_mixture(left, program) and is_mixture(right, program)
        case s.Binary(left, "-", s.Call(name)):  # a truncation
            return is_mixture(left, program) and (name == "log_diff_exp" or name.endswith(("_lcdf", "_lccdf")))
        case s.Ternary(_, then, otherwise):
            return all(is_mixture(branch, program) or _is_zero(branch) for branch in (then, otherwise))
    return isinstance(node, s.Name | s.Index | s.Tilde | s.Do)
