"""The same program with the densities of its simple functions written out in the model block.

There, each can be switched off or recorded by itself.
"""

from dataclasses import replace
from itertools import count
from typing import Any

from pymodels.language import library, shapes
from pymodels.language import syntax as s

PREFIX = "pymodels"  # of every name that a rewrite adds
_DEEPEST = 8  # calls within calls; recursion ends here
_MOST = 1000  # calls written out; functions that each call several others would multiply without end


def density_call(statement: s.Tilde, program: s.Program) -> s.Call:
    """What `y ~ family(...)` adds to the target, but for any truncation."""
    discrete = statement.family in library.DISCRETE or program.defined(statement.family + "_lpmf")
    name = statement.family + ("_lpmf" if discrete else "_lpdf")
    return s.Call(name, (statement.left, *statement.arguments), True)


def _whole_sum(node: Any) -> Any:
    """reduce_sum is its function on one slice, the whole."""
    node = s.mapped(node, _whole_sum)
    match node:
        case s.Call("reduce_sum" | "reduce_sum_static", (s.Name(function), sliced, _, *rest)):
            ends = (s.Literal("1"), s.Call("size", (s.copied(sliced),)))
            return s.Call(function, (sliced, *ends, *rest), library.distribution(function) is not None)
    return node


def _sized_like(kind: s.Type, value: s.Expression) -> s.Type | None:
    """A type for a local copy of a function's argument."""
    measures = {"vector": ["rows"], "row_vector": ["cols"], "matrix": ["rows", "cols"], "real": [], "int": []}
    if kind.base not in measures or len(kind.dimensions) > (0 if measures[kind.base] else 1):
        return None
    sizes = tuple(s.Call(measure, (s.copied(value),)) for measure in measures[kind.base])
    return s.Type(kind.base, tuple(s.Call("size", (s.copied(value),)) for _ in kind.dimensions), sizes)


def _substituted(node: Any, name: str, value: s.Expression) -> Any:
    if isinstance(node, s.Name) and node.name == name:
        return s.copied(value)
    return s.mapped(node, lambda child: _substituted(child, name, value))


def _changes_target(node: s.Expression) -> bool:
    """Such an expression must not be evaluated twice, or out of turn."""
    return any(name == "target" or name.endswith("_lp") for name in _calls(node))


def _renamed(node: Any, names: dict[str, str]) -> Any:
    node = s.mapped(node, lambda child: _renamed(child, names))
    is_variable = isinstance(node, s.Name | s.Declare | s.For)
    return replace(node, name=names.get(node.name, node.name)) if is_variable else node


def _is_sequence(kind: s.Type) -> bool:
    """Whether a loop over it takes one index at a time, as one over a matrix does not."""
    return bool(kind.dimensions) or shapes.rank(kind) == 1


class _Inliner:
    def __init__(self, program: s.Program) -> None:
        self._program, self._numbers = program, count(1)

    def _has_densities(self, function: s.Function) -> bool:
        return any(
            isinstance(node, s.Tilde | s.Increment)
            or (isinstance(node, s.Call) and library.distribution(node.name) and not self._program.defined(node.name))
            for node in self._program.reached(function)
        )

    def _expansion(
        self, call: s.Call, scope: dict[str, s.Type], line: int
    ) -> tuple[list[s.Statement], s.Expression | None] | None:
        """The statements that stand for a call, and its value; or None if the function is not simple enough."""
        own = self._program.defined(call.name, len(call.arguments))
        if len(own) != 1 or own[0].body is None or not self._has_densities(own[0]):
            return None
        if (number := next(self._numbers)) > _MOST or any(map(_changes_target, call.arguments)):
            return None
        body, prefix = list(own[0].body.body), f"{PREFIX}{number}_"
        last = body.pop() if body and isinstance(body[-1], s.Return) else s.Return(None)
        nodes = [node for statement in body for node in s.walk(statement)]
        if any(isinstance(node, s.Return) for node in nodes):
            return None
        names = {node.name: prefix + node.name for node in nodes if isinstance(node, s.Declare | s.For)}
        copies: list[s.Statement] = []
        for argument, value in zip(own[0].arguments, call.arguments, strict=True):
            given = (
                shapes.unconstrained(scope[value.name]) if isinstance(value, s.Name) and value.name in scope else None
            )
            if isinstance(value, s.Name) and given and given.base == argument.type.base:
                names[argument.name] = value.name
            elif (kind := _sized_like(argument.type, value)) and (kind.base == "int" or not argument.data_only):
                names[argument.name] = prefix + argument.name
                copies.append(s.Declare(kind, names[argument.name], value, line=line))
            else:
                return None
        return [*copies, *(_renamed(statement, names) for statement in body)], _renamed(last, names).value

    def _summands(self, node: s.Expression, scope: dict[str, s.Type], line: int, before: list[s.Statement]) -> Any:
        """The sum with its calls expanded. Their statements go into `before`."""
        match node:
            case s.Binary(operator="+" | "-" | "*") | s.Unary(operator="-" | "+"):
                return s.mapped(node, lambda child: self._summands(child, scope, line, before))
            case s.Call() if (expansion := self._expansion(node, scope, line)) and expansion[1]:
                before += expansion[0]
                return expansion[1]
        return node

    def _opened(self, node: s.Statement, scope: dict[str, s.Type]) -> s.Block | None:
        """The statement with one level of calls written out, or None if it has none."""
        before: list[s.Statement] = []
        match node:
            case s.Do(s.Call() as call) if expansion := self._expansion(call, scope, node.line):
                return s.Block(tuple(expansion[0]), line=node.line)
            case s.Tilde(truncation=None):
                return self._opened(s.Increment("target", density_call(node, self._program), line=node.line), scope)
            case s.Increment("target", value) | s.Assign(s.Name(), "+=", value):
                expanded = self._summands(value, scope, node.line, before)
                if {*_calls(value)} - {*_calls(expanded)} or before:
                    return s.Block((*before, replace(node, value=expanded)), line=node.line)
            case s.For(name, s.Name(whole), body) if whole in scope and _is_sequence(scope[whole]):
                # A loop over entries becomes one over their indices, which say which observation each is.
                index = f"{PREFIX}{next(self._numbers)}_{name}"
                indexed = _substituted(body, name, s.Index(s.Name(whole), (s.Name(index),)))
                span = s.Span(s.Literal("1"), s.Call("size", (s.Name(whole),)))
                return s.Block((s.For(index, span, indexed, line=node.line),))
        return None

    def statement(self, node: Any, scope: dict[str, s.Type], depth: int = 0) -> Any:
        if isinstance(node, s.Declare):
            scope[node.name] = node.type
        elif not isinstance(node, s.Statement):
            return node
        elif depth < _DEEPEST and (opened := self._opened(node, scope)):
            return self.statement(opened, scope, depth + 1)
        counter = {node.name: shapes.INT} if isinstance(node, s.For) and isinstance(node.over, s.Span) else {}
        inner = scope | counter
        return s.mapped(node, lambda child: self.statement(child, inner, depth))


def _calls(node: s.Expression) -> list[str]:
    return [item.name for item in s.walk(node) if isinstance(item, s.Call)]


def inlined(program: s.Program) -> s.Program:
    program = s.Program(
        tuple(map(_whole_sum, program.functions)), {name: _whole_sum(block) for name, block in program.blocks.items()}
    )
    scope = {name: kind for block in s.BLOCKS[:4] for name, kind in program.declared(block).items()}
    return program.with_blocks({"model": _Inliner(program).statement(program.blocks["model"], scope)})
