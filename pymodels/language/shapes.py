"""The declared type of each name, and which expressions are surely one number."""

from dataclasses import replace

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


class Shapes:
    """Scopes are resolved once, since one name can have different types in different places."""

    def __init__(self, program: s.Program) -> None:
        self._program = program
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

    def _rank(self, node: s.Expression) -> int | None:
        """Of a variable, or of part of one."""
        if isinstance(node, s.Name):
            kind = self.types.get(node)
            return rank(kind) if kind and not kind.members else None
        if isinstance(node, s.Index) and (whole := self._rank(node.base)) is not None:
            return whole - sum(map(self.is_scalar, node.indices))
        return None

    def is_scalar(self, node: s.Expression) -> bool:
        """False also where it is not known."""
        match node:
            case s.Literal():
                return True
            case s.Name() | s.Index():
                return self._rank(node) == 0
            case s.Unary(_, operand):
                return self.is_scalar(operand)
            case s.Binary(left, _, right) | s.Ternary(_, left, right):
                return self.is_scalar(left) and self.is_scalar(right)
            case s.Call(name, arguments):
                if own := self._program.defined(name, len(arguments)):
                    return all(function.returns and not rank(function.returns) for function in own)
                whole = library.distribution(name) or name in library.SCALAR or name.endswith("_cdf")
                if whole or (name == "log_sum_exp" and len(arguments) == 1):
                    return True
                return (name in library.ELEMENTWISE or name == "log_sum_exp") and all(map(self.is_scalar, arguments))
        return False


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
