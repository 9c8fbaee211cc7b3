"""Centred hierarchies, such as `theta ~ normal(mu, tau)`, and a change of variables that takes the funnel out of them.

Each such parameter gets an offset and a multiplier: its mean and sd given its parents, if its likelihood were normal.
That likelihood arrives as data. With no information the entry is non-centred, with much it is centred, and with empty
data the parameter is as written. Stan adds the Jacobian, so no choice of these data can change the model.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pymodels.language import library, parsing, shapes
from pymodels.language import syntax as s
from pymodels.language.roles import Role, Roles
from pymodels.language.terms import SAMPLED_BLOCKS, Term
from pymodels.language.writing import expression as text

# These start the names of a parameter's data.
SIZE, INFORMATION, ESTIMATE = "pymodels_size_", "pymodels_information_", "pymodels_estimate_"
_LOCATION, _SCALE, _WANTS_SD = "pymodels_location", "pymodels_scale", "pymodels_wants_sd"

# Families whose last two arguments are a location and a spread, and the scale of each entry in terms of that spread.
_OF_NUMBERS = dict.fromkeys(("normal", "student_t", "cauchy", "double_exponential", "logistic"), "{}")
_OF_VECTORS = {
    **dict.fromkeys(("multi_normal", "multi_student_t"), "sqrt(diagonal({}))"),
    **dict.fromkeys(("multi_normal_cholesky", "multi_student_t_cholesky"), "sqrt(rows_dot_self({}))"),
}
_FLATTENING = ("to_vector", "to_row_vector", "to_array_1d")


@dataclass(frozen=True)
class _Prior:
    """One term's part in a parameter's prior."""

    term: Term
    name: str
    picked: str  # the indices that follow its name, if any
    location: str
    scale: str

    def noted(self) -> tuple[s.Statement, ...]:
        """Statements that note the location and the scale of the entries which the term is about."""
        picked = self.picked
        return parsing.statements(
            " ".join(
                f"{whole}{picked} = pymodels_like({whole}{picked},"
                f" pymodels_repeated(pymodels_flat({value}), size(pymodels_flat({whole}{picked}))));"
                for whole, value in ((_LOCATION, self.location), (_SCALE, self.scale))
            )
        )


@dataclass(frozen=True)
class Centred:
    """A parameter whose prior has a scale that depends on other parameters."""

    name: str
    terms: tuple[Term, ...]  # that give it this prior
    body: tuple[s.Statement, ...]  # what the program does to find the location and the scale of each entry
    inputs: frozenset[str]  # the variables that the body reads


@cache
def _helpers() -> tuple[s.Function, ...]:
    return tuple(map(parsing.unplaced, parsing.parse(Path(__file__).with_suffix(".stan").read_text()).functions))


def _is_free(kind: s.Type) -> bool:
    """Whether Stan lets it have an offset, and it has entries enough for a funnel."""
    return kind.base in ("real", "vector", "row_vector", "matrix") and not kind.bounds and shapes.rank(kind) in (1, 2)


def _as_prior(term: Term, parameters: Mapping[str, s.Type]) -> _Prior | None:
    density = next((density for density in term.flow.densities if density.node is term.node), None)
    if not (density and density.built_in and density.measure is library.Measure.DENSITY) or term.sign < 0:
        return None
    node, variate = density.node, density.left
    if isinstance(variate, s.Call) and variate.name in _FLATTENING:
        variate = variate.arguments[0]
    picked = text(variate)
    while isinstance(variate, s.Index):
        variate = variate.base
    if not (isinstance(variate, s.Name) and (kind := parameters.get(variate.name)) and _is_free(kind)):
        return None
    # A single vector with a covariance is a process, whose entries are too closely tied to be moved one by one.
    form = (_OF_NUMBERS | _OF_VECTORS if shapes.rank(kind) == 2 else _OF_NUMBERS).get(density.family)
    if not form or density.given.solved or (isinstance(node, s.Tilde) and node.truncation):
        return None
    *_, spread, _limits = density.arguments
    if not spread.parameters:
        return None
    location, scale = text(node.arguments[-2]), form.format(text(node.arguments[-1]))
    return _Prior(term, variate.name, picked.removeprefix(variate.name), location, scale)


def _sliced(node: s.Statement, needed: set[str], notes: Mapping[s.Statement, s.Block]) -> Iterator[s.Statement]:
    """What is left of a statement if only the notes and the needed variables matter."""

    def inner(block: s.Block) -> s.Block:
        return s.Block(tuple(part for statement in block.body for part in _sliced(statement, needed, notes)))

    def matters(block: s.Block | None) -> bool:
        return bool(block and any(isinstance(part, s.Assign) for part in s.walk(inner(block))))

    match node:
        case s.Declare(kind, name) if name in needed:
            yield replace(node, type=shapes.unconstrained(kind))
        case s.Assign(left) if needed.intersection(s.assigned(left)):
            yield node
        case s.Block() if matters(node):
            yield inner(node)
        case s.If(_, then, otherwise) if matters(then) or matters(otherwise) or _jumps(node):
            yield replace(node, then=inner(then), otherwise=otherwise and inner(otherwise))
        case s.For(body=body) | s.While(body=body) if matters(body):
            yield replace(node, body=inner(body))
        case s.Jump():
            yield node
    if node in notes:
        yield from notes[node].body


def _jumps(node: s.Statement) -> bool:
    return any(isinstance(part, s.Jump) for part in s.walk(node))


def _centred(program: s.Program, name: str, priors: list[_Prior]) -> Centred | None:
    notes = {prior.term.statement: s.Block(prior.noted()) for prior in priors}
    statements = [statement for block in SAMPLED_BLOCKS for statement in program.blocks[block].body]
    needed = s.names(program.declared("parameters")[name])
    while True:
        body = s.Block(tuple(part for statement in statements for part in _sliced(statement, needed, notes)))
        if s.names(body) <= needed:
            break
        needed |= s.names(body)
    calls = (node.name for node in s.walk(body) if isinstance(node, s.Call))
    if any(call == "target" or call.endswith(("_lp", "_jacobian", "_lupdf", "_lupmf")) for call in calls):
        return None  # a plain function may not call these
    return Centred(name, tuple(prior.term for prior in priors), body.body, frozenset(needed))


def _ancestors(name: str, parents: Mapping[str, set[str]]) -> set[str]:
    found, waiting = set[str](), [name]
    while waiting:
        new = parents[waiting.pop()] - found
        found |= new
        waiting += new
    return found


def _parents(program: s.Program, found: list[Centred]) -> dict[str, set[str]]:
    """For each parameter, those that must be declared before it."""
    declared, inputs = program.declared("parameters"), {one.name: one.inputs for one in found}
    return {name: (s.names(kind) | inputs.get(name, set())) & set(declared) for name, kind in declared.items()}


def _in_order(parents: Mapping[str, set[str]]) -> list[str]:
    """As declared, except that each waits for its parents."""
    order: dict[str, None] = {}
    while len(order) < len(parents):
        order[next(name for name in parents if name not in order and parents[name] <= order.keys())] = None
    return list(order)


def find(program: s.Program, roles: Roles) -> list[Centred]:
    """Parents come before their children. One that is its own ancestor, as in a random walk, is left as written."""
    parameters, found = program.declared("parameters"), list[Centred]()
    terms = [term for term, role in roles.of.items() if role is not Role.LIKELIHOOD and term.switchable]
    priors = [prior for term in terms if (prior := _as_prior(term, parameters))]
    for name in dict.fromkeys(prior.name for prior in priors):
        one = _centred(program, name, [prior for prior in priors if prior.name == name])
        if one and name not in _ancestors(name, _parents(program, [*found, one])):
            found.append(one)
    order = _in_order(_parents(program, found))
    return sorted(found, key=lambda one: order.index(one.name))


def _unsized(kind: s.Type) -> s.Type:
    plain = shapes.unconstrained(kind)
    return s.Type(plain.base, (None,) * len(plain.dimensions), members=tuple(map(_unsized, plain.members)))


def _function(program: s.Program, one: Centred) -> s.Function:
    """It gives the parameter's offset, or its multiplier."""
    kind = program.declared("parameters")[one.name]
    information, estimate = INFORMATION + one.name, ESTIMATE + one.name
    arguments = [s.Argument(shapes.INT, _WANTS_SD)]
    arguments += [s.Argument(s.Type("vector"), name, data_only=True) for name in (information, estimate)]
    arguments += [
        s.Argument(_unsized(declared), name, data_only=block != "parameters")
        for block in ("data", "transformed data", "parameters")
        for name, declared in program.declared(block).items()
        if name in one.inputs
    ]
    as_written = f"pymodels_like({_LOCATION}, rep_vector({_WANTS_SD}, num_elements({_LOCATION})))"
    conditional = (
        f"pymodels_conditional({_WANTS_SD}, pymodels_flat({_LOCATION}), pymodels_flat({_SCALE}),"
        f" {information}, {estimate})"
    )
    body = (
        s.Declare(kind, _LOCATION),
        s.Declare(kind, _SCALE),
        *parsing.statements(f"if (rows({information}) == 0) return {as_written};"),
        *one.body,
        *parsing.statements(f"return pymodels_like({_LOCATION}, {conditional});"),
    )
    return s.Function(_unsized(kind), f"pymodels_uncentre_{one.name}", tuple(arguments), s.Block(body))


def applied(program: s.Program, found: list[Centred]) -> s.Program:
    """The program with the change of variables. Its parameters keep their names and values, but not their order."""
    if not found:
        return program
    declarations = {item.name: item for item in program.blocks["parameters"].body if isinstance(item, s.Declare)}
    data, functions = list(program.blocks["data"].body), [*program.functions, *_helpers()]
    for one in found:
        name, function = one.name, _function(program, one)
        passed = tuple(s.Name(argument.name) for argument in function.arguments[1:])
        bounds = tuple(
            s.Bound(bound, s.Call(function.name, (s.Literal(wants_sd), *passed)))
            for bound, wants_sd in (("offset", "0"), ("multiplier", "1"))
        )
        declarations[name] = replace(declarations[name], type=replace(declarations[name].type, bounds=bounds))
        data += parsing.statements(f"int {SIZE}{name}; vector[{SIZE}{name}] {INFORMATION}{name}, {ESTIMATE}{name};")
        functions.append(function)
    parameters = tuple(declarations[name] for name in _in_order(_parents(program, found)))
    blocks = {"data": s.Block(tuple(data)), "parameters": s.Block(parameters)}
    return replace(program.with_blocks(blocks), functions=tuple(functions))
