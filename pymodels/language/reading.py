"""All that a program's text shows of its prior and its likelihood, and the rewritten program that can test it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from pymodels.language import inlining, parsing, roles, switching, terms, uncentring, writing
from pymodels.language import syntax as s
from pymodels.language.flow import Flows
from pymodels.language.outcomes import Outcomes
from pymodels.language.recording import Recorder
from pymodels.language.shapes import Shapes
from pymodels.language.terms import Term

_OURS = re.compile(rf"{inlining.PREFIX}\d*_")


@cache
def _helpers() -> tuple[s.Function, ...]:
    functions = parsing.parse(Path(__file__).with_name("helpers.stan").read_text()).functions
    return tuple(map(parsing.unplaced, functions))


def _check_names(program: s.Program) -> None:
    for top in (*program.functions, *program.blocks.values()):
        for node in s.walk(top):
            if isinstance(node, s.Declare | s.For | s.Function | s.Argument) and _OURS.match(node.name):
                reason = f"Rename {node.name}: names that start like it are kept for what pymodels adds to a program."
                raise parsing.Unreadable(node.line if isinstance(node, s.Statement) else top.line, reason)


@contextmanager
def _within_the_stack() -> Iterator[None]:
    """The parser limits the depth of a statement, but not of a chain of functions or variables."""
    try:
        yield
    except RecursionError:
        reason = "Functions or variables are defined by one another in a chain of many hundreds. Use a loop."
        raise parsing.Unreadable(1, reason) from None


@dataclass(frozen=True)
class Rewritten:
    lines: list[writing.Line]
    roots: tuple[str, ...] | None  # the variables that its records are about; None if it has no records
    centred: tuple[uncentring.Centred, ...]  # the parameters that its data can uncentre


class Reading:
    """`observed` names the observed variables, where the user did. It can raise `parsing.Unreadable`."""

    @_within_the_stack()
    def __init__(self, program: s.Program, observed: tuple[str, ...] = ()) -> None:
        _check_names(program)
        self.program = inlining.inlined(program)
        self.flows, self.shapes = Flows(self.program), Shapes(self.program)
        self.terms, self._totals = terms.find(self.program, self.flows, self.shapes)
        self.switchable = [term for term in self.terms if term.switchable]
        self.roles = roles.judge(self.program, self.flows, self.terms, observed)

    @cached_property
    @_within_the_stack()
    def outcomes(self) -> Outcomes:
        return Outcomes(self.program, self.flows, self.shapes, self.roles)

    @cached_property
    def without_prior(self) -> list[str]:
        return roles.without_prior(self.program, self.roles)

    @_within_the_stack()
    def rewritten(self, with_records: bool = True, uncentred: bool = True) -> Rewritten:
        """It has the same density as the original, with every switch on."""
        program, roots = switching.switched(self.program, self.roles, self.switchable), None
        if with_records:
            recorder = Recorder(self.program, self.shapes, self.outcomes, self._totals)
            recorded = recorder.added_to(program)
            program, roots = recorded, None if recorded is program else tuple(recorder.roots)
        centred = uncentring.find(self.program, self.roles) if uncentred else []
        program = uncentring.applied(program, centred)
        lines = writing.program(replace(program, functions=(*_helpers(), *program.functions)))
        return Rewritten(lines, roots, tuple(centred))


def as_written(term: Term) -> str:
    """A term in the user's own names."""
    node = term.node
    written = writing.heading(node).rstrip(";") if isinstance(node, s.Statement) else writing.expression(node)
    return ("-" if term.sign < 0 else "") + re.sub(rf"\b{inlining.PREFIX}\d+_", "", written)
