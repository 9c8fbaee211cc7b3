"""The declared type of each name, and which expressions are surely one number."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from pymodels.language import library
from pymodels.language import syntax as s

INT = s.Type("int")


def unconstrained(kind: s.Type) -> s.Type:
    """The plain type of the same shape: a simplex is a vector."""
    base = "vector" if kind.base in library.VECTORS else "matrix" if kind.base in library.MATRICES else kind.base
    square = kind.base in library.SQUARE_MATRICES and len(kind.sizes) == 1
    sizes = kind.sizes * 2 if square else kind.sizes
    return replace(kind, base=base, sizes=sizes, bounds=(), members=tuple(map(unconstrained, kind.members)))


def rank(kind: s.Type) -> int:
    """How many indices it takes to reach one entry."""
    base = unconstrained(kind).base
    return len(kind.dimensions) + (2 if base.endswith("matrix") else 1 if base.endswith("vector") else 0)


def extents(kind: s.Type) -> list[s.Expression]:
    return [size for size in (*kind.dimensions, *unconstrained(kind).sizes) if size]


def is_bounded(kind: s.Type) -> bool:
    if kind.members:
        return all(map(is_bounded, kind.members))
    return kind.base in library.BOUNDED or bool(kind.bound("lower") and kind.bound("upper"))


def is_constrained(kind: s.Type) -> bool:
    limited = kind.bound("lower") or kind.bound("upper") or kind.base != unconstrained(kind).base
    return bool(limited) or any(map(is_constrained, kind.members))


class _Form(NamedTuple):
    """A type without its sizes, in which every single number is real."""

    arrays: int
    base: str


_NUMBER = _Form(0, "real")
_TRANSPOSED = {"vector": "row_vector", "row_vector": "vector"}
_PRODUCTS = {
    ("row_vector", "vector"): "real",
    ("row_vector", "matrix"): "row_vector",
    ("matrix", "vector"): "vector",
    ("matrix", "matrix"): "matrix",
    ("vector", "row_vector"): "matrix",
}


def _form_of(kind: s.Type | None) -> _Form | None:
    if not kind or kind.members:
        return None
    base = unconstrained(kind).base.removeprefix("complex_")
    return _Form(len(kind.dimensions), "real" if base in ("int", "complex") else base)


class Shapes:
    """Scopes are resolved once, since one name can have different types in different places."""

    def __init__(self, program: s.Program) -> None:
        self._program = program
        self._forms: dict[s.Expression, _Form | None] = {}
        self.types: dict[s.Name, s.Type | None] = {}  # None for an entry of a container that a loop runs over
        scope: dict[str, s.Type | None] = {}
        for name, block in program.blocks.items():
            visible = dict(scope) if name == "model" else scope
            for statement in block.body:
                self.resolve(statement, visible)

    def resolve(self, node: s.Node, scope: dict[str, s.Type | None]) -> None:
        inner = scope
        if isinstance(node, s.Name):
            self.types[node] = scope.get(node.name)
        elif isinstance(node, s.Declare):
            scope[node.name] = node.type
        elif isinstance(node, s.For):
            inner = scope | {node.name: INT if isinstance(node.over, s.Span) else None}
        elif isinstance(node, s.Block):
            inner = dict(scope)
        for child in s.children(node):
            self.resolve(child, inner)

    def _indexed(self, whole: _Form, indices: tuple[s.Expression, ...]) -> _Form | None:
        forms = [_Form(1, "real") if isinstance(index, s.Span) else self._form(index) for index in indices]
        if None in forms:
            return None
        single = [form == _NUMBER for form in forms]
        arrays = whole.arrays - sum(single[: whole.arrays])
        row, column, *_ = *single[whole.arrays :], False, False
        if whole.base != "matrix":
            return _Form(arrays, "real" if row else whole.base)
        return _Form(arrays, ("real" if column else "row_vector") if row else ("vector" if column else "matrix"))

    def _entrywise(self, operands: Iterable[s.Expression]) -> _Form | None:
        containers = {self._form(operand) for operand in operands} - {_NUMBER}
        return _NUMBER if not containers else containers.pop() if len(containers) == 1 else None

    def _returned(self, name: str, arguments: tuple[s.Expression, ...]) -> _Form | None:
        if own := self._program.defined(name, len(arguments)):
            forms = {_form_of(function.returns) for function in own}
            return forms.pop() if len(forms) == 1 else None
        if library.distribution(name) or name in library.SCALAR or name.endswith("_cdf"):
            return _NUMBER
        if name == "log_sum_exp" and len(arguments) == 1:
            return _NUMBER
        if name in ("quad_form", "quad_form_sym"):
            return _NUMBER if self._form(arguments[-1]) == _Form(0, "vector") else None
        if name in ("to_vector", "rep_vector", "col", "diagonal", "softmax", "log_softmax"):
            return _Form(0, "vector")
        return self._entrywise(arguments) if name in library.ELEMENTWISE or name == "log_sum_exp" else None

    def _inferred(self, node: s.Expression) -> _Form | None:
        match node:
            case s.Literal():
                return _NUMBER
            case s.Name():
                return _form_of(self.types.get(node))
            case s.Member(s.Name() as base, place) if (kind := self.types.get(base)) and place <= len(kind.members):
                return _form_of(kind.members[place - 1])
            case s.Index(base, indices) if whole := self._form(base):
                return self._indexed(whole, indices)
            case s.Unary("'", operand) if form := self._form(operand):
                return form._replace(base=_TRANSPOSED.get(form.base, form.base))
            case s.Unary(_, operand):
                return self._form(operand)
            case s.Binary(left, "*" | "/" | "\\" as operator, right) if _NUMBER not in map(self._form, (left, right)):
                first, second = self._form(left), self._form(right)
                product = _PRODUCTS.get((first.base, second.base)) if first and second and operator == "*" else None
                return _Form(0, product) if product else None
            case s.Binary(left, _, right) | s.Ternary(_, left, right):
                return self._entrywise((left, right))
            case s.Call(name, arguments):
                return self._returned(name, arguments)
        return None

    def _form(self, node: s.Expression) -> _Form | None:
        """None where it is not known."""
        if node not in self._forms:
            self._forms[node] = self._inferred(node)
        return self._forms[node]

    def is_scalar(self, node: s.Expression) -> bool:
        """False also where it is not known."""
        return self._form(node) == _NUMBER


def whole_number(node: s.Expression, known: dict[str, float]) -> float | None:
    """The value of a simple size, such as K - 1, from the data's single numbers."""
    match node:
        case s.Literal(text) if text.isdecimal():
            return int(text)
        case s.Name(name):
            return known.get(name)
        case s.Binary(left, "+" | "-" | "*" as operator, right):
            a, b = whole_number(left, known), whole_number(right, known)
            return None if a is None or b is None else {"+": a + b, "-": a - b, "*": a * b}[operator]
    return None
