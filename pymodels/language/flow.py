"""Which data and parameters reach each expression, through variables, loops, branches and functions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from pymodels.language import library, shapes
from pymodels.language import syntax as s
from pymodels.language.inlining import density_call
from pymodels.language.library import Measure

type Names = frozenset[str]
type Variables = dict[str, Flow]


@dataclass(frozen=True)
class Flow:
    """What may reach a value. What enters a density is told by that density, and only its parameters also here."""

    parameters: Names = frozenset()
    values: Names = frozenset()  # data whose entries arrive one by one
    summaries: Names = frozenset()  # data that arrive through a mean, a sum or the like
    conditions: Names = frozenset()  # data that choose a branch
    guides: Names = frozenset()  # data that give an index, a size or the range of a loop
    contrasted: Names = frozenset()  # data from which something that has parameters is subtracted, or the reverse
    bare: Names = frozenset()  # parameters that arrive other than through a density
    densities: frozenset[Density] = frozenset()
    copied: bool = True  # each entry is one of the data or a parameter, unchanged
    solved: bool = False  # it passed through a solver or a decomposition
    unscaled: Names = frozenset()  # values that some path brings with a slope that no parameter changes
    mixed: bool = False  # probabilities were added up
    distorted: bool = False  # a density was multiplied, or passed through a function that does not mix
    reads_target: bool = False  # target() was called

    def __or__(self, other: Flow) -> Flow:
        return Flow(
            self.parameters | other.parameters,
            self.values | other.values,
            self.summaries | other.summaries,
            self.conditions | other.conditions,
            self.guides | other.guides,
            self.contrasted | other.contrasted,
            self.bare | other.bare,
            self.densities | other.densities,
            self.copied and other.copied,
            self.solved or other.solved,
            self.unscaled | other.unscaled,
            self.mixed or other.mixed,
            self.distorted or other.distorted,
            self.reads_target or other.reads_target,
        )

    @property
    def numbers(self) -> Names:
        """The data that arrive as numbers."""
        return self.values | self.summaries

    @property
    def data(self) -> Names:
        return self.numbers | self.conditions | self.guides

    def as_condition(self) -> Flow:
        return Flow(self.parameters, conditions=self.data, bare=self.parameters, reads_target=self.reads_target)

    def as_guide(self) -> Flow:
        return Flow(self.parameters, guides=self.data, bare=self.parameters)


COMPUTED = Flow(copied=False)


def joined(flows: Iterable[Flow]) -> Flow:
    total = Flow()
    for flow in flows:
        total |= flow
    return total


@dataclass(frozen=True)
class Density:
    """One use of a distribution. A function that is called from two places can give two."""

    node: s.Call | s.Tilde
    family: str
    measure: Measure
    variate: Flow
    arguments: tuple[Flow, ...]
    built_in: bool

    @property
    def left(self) -> s.Expression:
        """The variate as it is written."""
        return self.node.left if isinstance(self.node, s.Tilde) else self.node.arguments[0]

    @property
    def given(self) -> Flow:
        return joined(self.arguments)


class Flows:
    """Runs the program on flows in place of numbers, until no loop adds anything."""

    def __init__(self, program: s.Program) -> None:
        self._program, self._data = program, program.declared("data")
        self.of: dict[s.Node, Flow] = {}  # for the expressions and ~ statements of the blocks
        self.control: dict[s.Statement, Flow] = {}  # what decides whether, and how often, a statement runs
        self.effects: dict[s.Call, Flow] = {}  # what a call of an _lp or _jacobian function adds to the target
        self._calls: dict[tuple[s.Function, tuple[Flow, ...]], tuple[Flow, Flow]] = {}
        self._returned, self._added = Flow(), Flow()
        self._steering = Flow()  # the control of the statement that is running
        self._jumped: Variables = {}  # the variables at each break and continue of the innermost loop
        self._settled: dict[s.Statement, Variables] = {}  # where each loop got to; else nesting costs exponentially
        self.variables: Variables = {
            name: Flow(values=frozenset([name]), unscaled=frozenset([name])) for name in self._data
        }
        for block in s.BLOCKS[1:]:
            inner = dict(self.variables) if block == "model" else self.variables
            self._run(program.blocks[block], inner, Flow())
            if block == "parameters":
                inner |= {name: Flow(frozenset([name]), bare=frozenset([name])) for name in program.declared(block)}

    def _run(self, node: s.Statement, variables: Variables, control: Flow) -> Flow:
        """Returns what decides whether the statements after this one are skipped, by a return, break or continue."""
        self.control[node] = self.control.get(node, Flow()) | control
        self._steering = control
        match node:
            case s.Declare(kind, name, value):
                for limit in [*shapes.extents(kind), *(bound.value for bound in kind.bounds)]:
                    self._value(limit, variables)
                variables[name] = self._value(value, variables) if value else Flow()
            case s.Assign(left, operator, value):
                self._assign(left, operator, self._value(value, variables) | _branches(control), variables)
            case s.Tilde(truncation=truncation):
                limits = self._value(truncation, variables) if truncation else Flow()
                added = self._density(node, density_call(node, self._program), variables, limits)
                self.of[node] = added
                self._added |= added | control
            case s.Increment(_, value):
                added = self._value(value, variables)
                self._added |= added | control
            case s.Do(call):
                self._value(call, variables)
            case s.Block(body):
                skipped = Flow()
                for statement in body:
                    skipped |= self._run(statement, variables, control | skipped)
                return skipped
            case s.If(condition, then, otherwise):
                inner, other = control | self._value(condition, variables).as_condition(), dict(variables)
                skipped = self._run(then, variables, inner) | self._run(otherwise or s.Block(()), other, inner)
                _merge(variables, other)
                return skipped
            case s.For() | s.While():
                return self._loop(node, variables, control)
            case s.Return(value):
                returned = self._value(value, variables) if value else Flow()
                self._returned |= returned | _branches(control)
                return control
            case s.Jump():
                _merge(self._jumped, variables)
                return control
        return Flow()

    def _loop(self, node: s.For | s.While, variables: Variables, control: Flow) -> Flow:
        skipped, outer_jumps, self._jumped = Flow(), self._jumped, {}
        _merge(variables, self._settled.get(node, {}))
        while True:
            before, was_skipped = dict(variables), skipped
            if isinstance(node, s.While):
                steering = self._value(node.condition, variables).as_condition()
            elif isinstance(node.over, s.Span):
                steering = self._value(node.over, variables).as_guide()
                variables[node.name] = steering | COMPUTED
            else:
                variables[node.name] = self._value(node.over, variables)
                steering = self._size_of(variables[node.name])
            skipped |= self._run(node.body, variables, control | steering | skipped)
            _merge(variables, before)
            _merge(variables, self._jumped)
            if variables == before and skipped == was_skipped:
                self._settled[node], self._jumped = (
                    {name: variables.get(name, Flow()) for name in _changed(node)},
                    outer_jumps,
                )
                return skipped if any(isinstance(inner, s.Return) for inner in s.walk(node)) else Flow()

    def _assign(self, left: s.Expression, operator: str, flow: Flow, variables: Variables) -> None:
        whole = isinstance(left, s.Name) and operator == "="
        old = self._value(left, variables)
        if operator != "=":
            flow = _combined(old, operator[:-1], flow)
        for name in s.assigned(left):
            variables[name] = flow if whole else flow | old

    def _size_of(self, flow: Flow) -> Flow:
        sizes = [s.names(size) for name in flow.values for size in shapes.extents(self._data[name])]
        return Flow(guides=frozenset().union(*sizes), copied=False)

    def _value(self, node: s.Expression, variables: Variables) -> Flow:
        match node:
            case s.Name(name):
                flow = variables.get(name, COMPUTED)
            case s.Index(base, indices):
                flow = self._value(base, variables) | joined(self._value(i, variables) for i in indices).as_guide()
            case s.Ternary(condition, then, otherwise):
                flow = self._value(condition, variables).as_condition()
                flow |= self._value(then, variables) | self._value(otherwise, variables)
            case s.Binary(left, operator, right):
                flow = _combined(self._value(left, variables), operator, self._value(right, variables))
            case s.Call():
                flow = self._call(node, variables)
            case s.Member() | s.Listed() | s.Unary(operator="'"):
                flow = joined(self._value(part, variables) for part in s.operands(node))
            case _:
                flow = joined(self._value(part, variables) for part in s.operands(node)) | COMPUTED
        # A loop's later rounds know all that its earlier ones did.
        self.of[node] = flow
        return flow

    def _call(self, node: s.Call, variables: Variables) -> Flow:
        if library.distribution(node.name):
            return self._density(node, node, variables, Flow())
        arguments = tuple(self._value(argument, variables) for argument in node.arguments)
        if own := self._program.defined(node.name, len(arguments)):
            outcomes = [self._function(function, arguments) for function in own]
            if node.name.endswith(("_lp", "_jacobian")):
                self.effects[node] = joined(added for _, added in outcomes)
                self._added |= self.effects[node] | self._steering
            return joined(returned for returned, _ in outcomes)
        if node.name.endswith("_jacobian"):
            self.effects[node] = joined(arguments)
            self._added |= self.effects[node] | self._steering
        if node.name == "target":
            return replace(self._added, copied=False, reads_target=True)
        if node.name in library.SIZES:
            return self._size_of(joined(arguments))
        if node.name in library.RESHAPING:
            return arguments[0] | joined(arguments[1:]).as_guide()
        flow = joined(arguments) | Flow(copied=node.name in library.JOINING)
        if node.name in library.MIXING:
            flow = replace(flow, mixed=flow.mixed or node.name not in library.ADDING)
        elif node.name not in library.JOINING:
            flow = _bent(flow)
        if node.name in library.SUMMARIES and (len(arguments) == 1 or node.name == "quantile"):
            return replace(flow, values=frozenset(), unscaled=frozenset(), summaries=flow.numbers)
        # A function that is passed on may get any of the other arguments. map_rect passes them in order.
        for name in (argument.name for argument in node.arguments if isinstance(argument, s.Name)):
            for function in [] if name in variables else self._program.defined(name):
                passed = arguments[1:] if node.name == "map_rect" else (flow,) * len(function.arguments)
                returned = self._function(function, passed)[0]
                flow = returned if node.name == "map_rect" else flow | returned
        return replace(flow, solved=flow.solved or node.name.startswith(library.SOLVER_PREFIXES))

    def _density(self, node: s.Call | s.Tilde, call: s.Call, variables: Variables, limits: Flow) -> Flow:
        family, measure = library.distribution(call.name) or (call.name, Measure.DENSITY)
        arguments = tuple(self._value(argument, variables) for argument in call.arguments)
        own = self._program.defined(call.name, len(arguments))
        inner = joined(self._function(function, arguments)[0] for function in own)
        if any(density.variate.data & arguments[0].data or density.variate.parameters for density in inner.densities):
            return inner | limits.as_condition()
        variate, *rest = (replace(flow, densities=frozenset()) for flow in (*arguments, limits))
        density, whole = Density(node, family, measure, variate, tuple(rest), not own), joined([*arguments, limits])
        solved = whole.solved or inner.solved or family.startswith(library.SOLVER_PREFIXES)
        densities, reads_target = whole.densities | {density}, whole.reads_target or inner.reads_target
        return Flow(whole.parameters, densities=densities, copied=False, solved=solved, reads_target=reads_target)

    def _function(self, function: s.Function, arguments: tuple[Flow, ...]) -> tuple[Flow, Flow]:
        """What it returns, and what it adds to the target."""
        if (key := (function, arguments)) not in self._calls and function.body:
            self._calls[key] = joined(arguments) | COMPUTED, Flow()  # for a call of itself
            outer = self._returned, self._added, self._steering, self._settled
            self._returned, self._added, self._settled = Flow(), Flow(), {}
            names = (argument.name for argument in function.arguments)
            self._run(function.body, dict(zip(names, arguments, strict=False)), Flow())
            self._calls[key] = self._returned, self._added
            self._returned, self._added, self._steering, self._settled = outer
        return self._calls[key]


def _branches(control: Flow) -> Flow:
    """What an assignment learns from where it stands. The range of a loop says how often, which sums show."""
    return Flow(control.parameters, conditions=control.conditions, guides=control.guides, bare=control.bare)


def _bent(flow: Flow) -> Flow:
    """After a function that is not a sum."""
    unscaled = frozenset() if flow.parameters else flow.unscaled
    return replace(flow, unscaled=unscaled, distorted=flow.distorted or bool(flow.densities))


def _combined(left: Flow, operator: str, right: Flow) -> Flow:
    flow = left | right | COMPUTED
    if operator in ("+", "-"):
        if bool(left.parameters) == bool(right.parameters):
            return flow
        return replace(flow, contrasted=flow.contrasted | (right if left.parameters else left).values)
    if operator in ("*", "/", ".*", "./") and not right.parameters:
        return replace(_bent(flow), unscaled=left.unscaled)
    return _bent(flow)


def _changed(loop: s.Statement) -> set[str]:
    """The variables to which a loop gives values."""
    parts = list(s.walk(loop))
    declared = {part.name for part in parts if isinstance(part, s.Declare | s.For)}
    return declared | {name for part in parts if isinstance(part, s.Assign) for name in s.assigned(part.left)}


def _merge(variables: Variables, other: Variables) -> None:
    for name, flow in other.items():
        if variables.get(name) is not flow:
            variables[name] = variables.get(name, Flow()) | flow
