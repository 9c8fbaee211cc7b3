"""The same program, in which data can switch off any term, all that only the likelihood needs, or its own outputs."""

from dataclasses import replace
from typing import Any

from pymodels.language import parsing, shapes
from pymodels.language import syntax as s
from pymodels.language.roles import Role, Roles
from pymodels.language.terms import SAMPLED_BLOCKS, Term
from pymodels.language.writing import expression as text

TERMS, LIKELIHOOD, OUTPUTS = "pymodels_term_on", "pymodels_likelihood_on", "pymodels_outputs_on"


def _guarded(switch: s.Expression, statement: s.Statement) -> s.Statement:
    return s.If(switch, s.Block((statement,)), line=statement.line)


def _declared_apart(statement: s.Declare, switch: str) -> list[s.Statement]:
    """The declaration, and then its value only if the switch is on."""
    if not statement.value:
        return [statement]
    assignment = s.Assign(s.Name(statement.name), "=", statement.value, line=statement.line)
    return [replace(statement, value=None), _guarded(s.Name(switch), assignment)]


def _changed_by(statement: s.Statement) -> set[str]:
    if isinstance(statement, s.Assign):
        return set(s.assigned(statement.left))
    return {statement.name} if isinstance(statement, s.Declare) else set()


def _carriers(program: s.Program, terms: list[Term]) -> set[s.Statement]:
    """The statements, such as `target += lprior`, through which running totals bring these terms to the target."""
    nodes = (node for name in SAMPLED_BLOCKS for node in s.walk(program.blocks[name]))
    read = {node: s.names(node.value) for node in nodes if isinstance(node, s.Increment | s.Assign | s.Declare)}
    totals = {name for term in terms if term.switchable for name in _changed_by(term.statement)}
    while True:
        carriers: set[s.Statement] = {statement for statement, names in read.items() if names & totals}
        further = {name for statement in carriers for name in _changed_by(statement)}
        if further <= totals:
            return carriers
        totals |= further


class _PriorSlice:
    """Which statements the prior needs. Without the others it is quick, and no solver or overflow of theirs cuts it."""

    def __init__(self, program: s.Program, roles: Roles) -> None:
        terms = [term for term, role in roles.of.items() if role is not Role.LIKELIHOOD]
        self._kept = {term.statement for term in terms} | _carriers(program, terms)
        parameters = program.declared("transformed parameters")
        self._needed = {name for name, kind in parameters.items() if shapes.is_constrained(kind)}
        self._likelihood = {term.node for term in roles.having(Role.LIKELIHOOD)}
        statements = [statement for name in SAMPLED_BLOCKS for statement in program.blocks[name].body]
        known = -1
        while known < len(self._needed):
            known = len(self._needed)
            for statement in reversed(statements):  # needs pass backwards, so a long chain takes one round
                self._needed |= self._uses(statement)

    def is_idle(self, node: s.Statement) -> bool:
        """A break or continue counts as needed, unless the loop that it leaves is idle as a whole."""
        inner = [part for part in s.walk(node) if isinstance(part, s.Statement)]
        changed = {name for part in inner if isinstance(part, s.Assign) for name in s.assigned(part.left)}
        changed |= {node.name} if isinstance(node, s.Declare) else set()
        jumps = not isinstance(node, s.For | s.While) and any(isinstance(part, s.Jump) for part in inner)
        return not (changed & self._needed or self._kept.intersection(inner) or jumps)

    def _mentions(self, node: s.Node) -> set[str]:
        if node in self._likelihood:
            return set()
        return {node.name} if isinstance(node, s.Name) else set().union(*map(self._mentions, s.children(node)))

    def _uses(self, node: s.Node) -> set[str]:
        if not isinstance(node, s.Statement):
            return self._mentions(node)
        if self.is_idle(node):
            return s.names(node.type) if isinstance(node, s.Declare) else set()
        return set().union(*map(self._uses, s.children(node)))


class _Switcher:
    def __init__(self, program: s.Program, roles: Roles, terms: list[Term]) -> None:
        self._slice = _PriorSlice(program, roles)
        self._switches = {
            term.node: s.Index(s.Name(TERMS), (s.Literal(str(place)),)) for place, term in enumerate(terms, 1)
        }

    def switched(self, node: Any, sliced: bool = True) -> Any:
        """With `sliced`, what the prior does not need is also put under the likelihood's switch."""
        if isinstance(node, s.Increment) and node.value in self._switches:  # the value may be a container
            return _guarded(self._switches[node.value], node)
        if switch := self._switches.get(node):
            return _guarded(switch, node) if isinstance(node, s.Statement) else s.Ternary(switch, node, s.Literal("0"))
        if not (isinstance(node, s.Block) and sliced):
            return s.mapped(node, lambda child: self.switched(child, sliced))
        body: list[s.Statement] = []
        for statement in node.body:
            idle = self._slice.is_idle(statement)
            inner = self.switched(statement, not idle)
            if idle and isinstance(inner, s.Declare):
                body += _declared_apart(inner, LIKELIHOOD)
            else:
                body.append(_guarded(s.Name(LIKELIHOOD), inner) if idle else inner)
        return replace(node, body=tuple(body))


def _optional_outputs(block: s.Block) -> s.Block:
    """Generated quantities that have no entries, and cost nothing, while the sampler runs."""
    body: list[s.Statement] = []
    for statement in block.body:
        if not isinstance(statement, s.Declare):
            body.append(_guarded(s.Name(OUTPUTS), statement))
            continue
        kind = shapes.unconstrained(statement.type)
        if first := next(iter(shapes.extents(kind)), None):
            size = s.Binary(s.Name(OUTPUTS), "*", first)
            kind = (
                replace(kind, dimensions=(size, *kind.dimensions[1:]))
                if kind.dimensions
                else replace(kind, sizes=(size, *kind.sizes[1:]))
            )
        body += _declared_apart(replace(statement, type=kind), OUTPUTS)
    return s.Block(tuple(body))


def _stand_in(name: str, kind: s.Type) -> str:
    """A normalised density for values that the likelihood integrates over, so that they add nothing to the prior."""
    low, high = (kind.bound(side) for side in ("lower", "upper"))

    def spread(part: s.Expression | None) -> str:
        return f"to_vector(pymodels_reals(pymodels_flat({text(part)}), size(pymodels_flat({name}))))"

    values, lows, highs = spread(s.Name(name)), spread(low), spread(high)
    if low and high:
        return f"target += uniform_lpdf({values} | {lows}, {highs});"
    if low or high:
        distances = f"{values} - {lows}" if low else f"{highs} - {values}"
        return f"target += exponential_lpdf({distances} | 1);"
    return f"target += std_normal_lpdf({values});"


def switched(program: s.Program, roles: Roles, terms: list[Term]) -> s.Program:
    """`terms` are those that get a switch, in its order."""
    switcher, parameters = _Switcher(program, roles, terms), program.declared("parameters")
    blocks = {name: switcher.switched(program.blocks[name]) for name in SAMPLED_BLOCKS}
    if stand_ins := " ".join(_stand_in(name, parameters[name]) for name in roles.latent):
        blocks["model"] = s.Block((*blocks["model"].body, *parsing.statements(f"if (!{LIKELIHOOD}) {{ {stand_ins} }}")))
    switches = parsing.statements(f"array[{len(terms)}] int {TERMS}; int {LIKELIHOOD}, {OUTPUTS};")
    blocks["data"] = s.Block((*program.blocks["data"].body, *switches))
    blocks["generated quantities"] = _optional_outputs(program.blocks["generated quantities"])
    return program.with_blocks(blocks)
