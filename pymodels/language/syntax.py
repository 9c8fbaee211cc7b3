"""A Stan program as a tree. Nodes compare by identity, so that facts can be kept about each occurrence."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

BLOCKS = ("data", "transformed data", "parameters", "transformed parameters", "model", "generated quantities")
DENSITY_BLOCKS = BLOCKS[1:5]  # whose statements can shape the density


@dataclass(frozen=True, eq=False)
class Node:
    pass


@dataclass(frozen=True, eq=False)
class Expression(Node):
    pass


@dataclass(frozen=True, eq=False)
class Literal(Expression):
    text: str  # a number or a string, as written


@dataclass(frozen=True, eq=False)
class Name(Expression):
    name: str


@dataclass(frozen=True, eq=False)
class Call(Expression):
    name: str
    arguments: tuple[Expression, ...]
    conditional: bool = False  # a bar follows the first argument


@dataclass(frozen=True, eq=False)
class Unary(Expression):
    operator: str  # ! - + before the operand, or ' after it
    operand: Expression


@dataclass(frozen=True, eq=False)
class Binary(Expression):
    left: Expression
    operator: str
    right: Expression


@dataclass(frozen=True, eq=False)
class Ternary(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True, eq=False)
class Span(Expression):
    """low:high among indices, or the bounds of a truncation. Either may be left open."""

    low: Expression | None
    high: Expression | None


@dataclass(frozen=True, eq=False)
class Index(Expression):
    base: Expression
    indices: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Member(Expression):
    base: Expression
    place: int


@dataclass(frozen=True, eq=False)
class Listed(Expression):
    brackets: str  # {} for an array, [] for a row vector or matrix, () for a tuple
    items: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Bound(Node):
    name: str  # lower, upper, offset or multiplier
    value: Expression


@dataclass(frozen=True, eq=False)
class Type(Node):
    base: str  # such as real, simplex or tuple
    dimensions: tuple[Expression | None, ...] = ()  # of the array; None in a function's signature
    sizes: tuple[Expression, ...] = ()  # of the vector or matrix
    bounds: tuple[Bound, ...] = ()
    members: tuple[Type, ...] = ()  # of a tuple

    def bound(self, name: str) -> Expression | None:
        return next((bound.value for bound in self.bounds if bound.name == name), None)


@dataclass(frozen=True, eq=False)
class Statement(Node):
    line: int = field(default=0, kw_only=True)  # from 1; 0 for what no line of the user's stands for


@dataclass(frozen=True, eq=False)
class Declare(Statement):
    type: Type
    name: str
    value: Expression | None = None


@dataclass(frozen=True, eq=False)
class Assign(Statement):
    left: Expression
    operator: str
    value: Expression


@dataclass(frozen=True, eq=False)
class Tilde(Statement):
    left: Expression
    family: str
    arguments: tuple[Expression, ...]
    truncation: Span | None = None


@dataclass(frozen=True, eq=False)
class Increment(Statement):
    total: str  # target or jacobian
    value: Expression


@dataclass(frozen=True, eq=False)
class Do(Statement):
    call: Expression


@dataclass(frozen=True, eq=False)
class Block(Statement):
    body: tuple[Statement, ...]


@dataclass(frozen=True, eq=False)
class If(Statement):
    condition: Expression
    then: Block
    otherwise: Block | None = None


@dataclass(frozen=True, eq=False)
class For(Statement):
    name: str
    over: Expression  # a Span, or a container
    body: Block


@dataclass(frozen=True, eq=False)
class While(Statement):
    condition: Expression
    body: Block


@dataclass(frozen=True, eq=False)
class Return(Statement):
    value: Expression | None


@dataclass(frozen=True, eq=False)
class Jump(Statement):
    word: str  # break or continue


@dataclass(frozen=True, eq=False)
class Argument(Node):
    type: Type
    name: str
    data_only: bool = False


@dataclass(frozen=True, eq=False)
class Function(Statement):
    returns: Type | None
    name: str
    arguments: tuple[Argument, ...]
    body: Block | None  # None in a forward declaration


@dataclass(frozen=True, eq=False)
class Program:
    functions: tuple[Function, ...]
    blocks: dict[str, Block]  # all of BLOCKS, empty where the program has none

    def declared(self, block: str) -> dict[str, Type]:
        """The variables that a block declares at its top level."""
        return {item.name: item.type for item in self.blocks[block].body if isinstance(item, Declare)}

    def defined(self, name: str, arguments: int | None = None) -> list[Function]:
        """The user's functions that a call may mean. foo_lupdf is foo_lpdf without its constants."""
        name = normalised(name)
        named = [function for function in self.functions if function.name == name and function.body]
        return [function for function in named if arguments in (None, len(function.arguments))]

    def reached(self, node: Node) -> Iterator[Node]:
        """The node, all below it, and all in the functions that these call."""
        waiting, seen = [node], set[Function]()
        while waiting:
            for part in walk(waiting.pop()):
                yield part
                called = set(self.defined(part.name, len(part.arguments))) if isinstance(part, Call) else set()
                waiting += called - seen
                seen |= called

    def with_blocks(self, blocks: dict[str, Block]) -> Program:
        return replace(self, blocks=self.blocks | blocks)


def normalised(name: str) -> str:
    """The name of the density function that keeps its constants."""
    stem, _, ending = name.rpartition("_")
    return f"{stem}_{ending.replace('u', '')}" if name.endswith(("_lupdf", "_lupmf")) else name


def children(node: Node) -> Iterator[Node]:
    for item in fields(node):
        value = getattr(node, item.name)
        yield from (part for part in (value if isinstance(value, tuple) else [value]) if isinstance(part, Node))


def operands(node: Node) -> list[Expression]:
    """The children that are expressions."""
    return [child for child in children(node) if isinstance(child, Expression)]


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, in the order of the text."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(list(children(node)))


def names(node: Node | None) -> set[str]:
    """The variables that are mentioned."""
    return {item.name for item in walk(node) if isinstance(item, Name)} if node else set()


def mapped[N: Node](node: N, change: Callable[[Any], Any]) -> N:
    """A new node, with `change` applied to each of its children."""

    def changed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return change(value) if isinstance(value, Node) else value

    return replace(node, **{item.name: changed(getattr(node, item.name)) for item in fields(node)})


def copied[N: Node](node: N) -> N:
    """An equal tree of new nodes, for use in a second place."""
    return mapped(node, copied)


def assigned(left: Expression) -> list[str]:
    """The variables that an assignment to `left` changes."""
    match left:
        case Name(name):
            return [name]
        case Index(base) | Member(base):
            return assigned(base)
        case Listed(items=items):
            return [name for item in items for name in assigned(item)]
    return []
