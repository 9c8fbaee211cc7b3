"""Stan functions that stand in no program: rewriting them, and what their text shows of their value."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pymodels.language import parsing, writing
from pymodels.language import syntax as s
from pymodels.language.curves import degree

_SOLVERS = [f"ode_{method}{form}" for method in ("rk45", "bdf", "adams", "ckrk") for form in ("", "_tol")]
# By just more than rounding. ode_rk45 crashes on a step below 2.2e-16, whatever the units.
_LATER = "to_array_1d(to_vector({times}) + 1e-14 * fmax(abs({start}), 0.1))"


def renamed(program: s.Program, rename: Callable[[str], str]) -> list[s.Function]:
    """With another name for each function and variable that is not Stan's own."""

    def changed(node: Any) -> Any:
        node = s.mapped(node, changed)
        is_own_call = isinstance(node, s.Call) and program.defined(node.name, len(node.arguments))
        if is_own_call or isinstance(node, s.Name | s.Declare | s.For | s.Argument | s.Function):
            return replace(node, name=rename(node.name))
        return node

    return list(map(changed, program.functions))


def rounded_fraction(function: s.Function) -> writing.Line | None:
    """The first division such as 1 / 3, which is 0 in Stan."""
    line = function.line
    for node in s.walk(function):
        line = node.line if isinstance(node, s.Statement) else line
        match node:
            case s.Binary(s.Literal(above) | s.Unary("-", s.Literal(above)), "/", s.Literal(below)):
                if above.isdigit() and below.isdigit() and (not int(below) or int(above) % int(below)):
                    return writing.expression(node), line
    return None


def solvable_at_start(program: s.Program) -> s.Program:
    """Stan's solvers refuse the initial time itself, at which most time courses begin. Ask for a moment later."""

    def changed(node: Any) -> Any:
        match node := s.mapped(node, changed):
            case s.Call(name, (slope, state, start, times, *rest)) if name in _SOLVERS and not program.defined(name):
                later = _LATER.format(times=writing.expression(times), start=writing.expression(start))
                return replace(node, arguments=(slope, state, start, parsing.expression(f"return {later}"), *rest))
        return node

    return replace(program, functions=tuple(map(changed, program.functions)))


def _assignments(function: s.Function) -> list[tuple[str, s.Expression]]:
    """Each variable, with each value that it or one of its entries may take."""
    found = []
    for node in s.walk(function):
        match node:
            case s.Declare(_, name, s.Expression() as value) | s.For(name, value):
                found.append((name, value))
            case s.Assign(left, operator, value):
                value = value if operator == "=" else s.Binary(left, operator.removesuffix("="), value)
                found += [(name, value) for name in s.assigned(left)]
    return found


def _choices(function: s.Function) -> list[s.Expression]:
    """What decides which statements run, and which entries they change."""
    found: list[s.Expression] = []
    for node in s.walk(function):
        match node:
            case s.If(condition) | s.While(condition) | s.For(over=condition):
                found.append(condition)
            case s.Index(_, indices):
                found += indices
    return found


def returned_degree(function: s.Function, of_arguments: Mapping[str, float]) -> float:
    """An upper bound on the degree of its value, if that is at most 1; or else infinity.

    A variable has the highest degree that it takes anywhere, and no call is followed.
    """
    degrees, assignments = dict(of_arguments), _assignments(function)

    def capped(value: s.Expression) -> float:
        found = degree(value, degrees)
        return found if found <= 1 else math.inf

    while raised := {name: found for name, value in assignments if (found := capped(value)) > degrees.get(name, 0)}:
        degrees |= raised
    if any(map(capped, _choices(function))):
        return math.inf
    returned = [node.value for node in s.walk(function) if isinstance(node, s.Return) and node.value]
    return max(map(capped, returned), default=math.inf)
