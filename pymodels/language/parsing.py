"""From Stan text, with its includes in place, to a tree."""

import sys
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import lark

from pymodels.language import syntax as s

DEEPEST = 300  # levels of a tree. Each summand of a sum, bracket and `else if` adds one or two
_FRAMES = 30 * DEEPEST  # what the recursive passes may need of Python's stack, with calls written out
sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES))


class NotStan(Exception):
    """The text breaks the grammar."""

    def __init__(self, line: int) -> None:
        super().__init__(f"line {line}")
        self.line = line


class Unreadable(NotStan):
    """The text may be Stan, but is past a limit of this package. The message is for the user."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(line)
        self.args = (reason,)


def _check_depth(nodes: list[s.Node]) -> None:
    waiting = [(node, 0, 0) for node in nodes]
    while waiting:
        node, depth, line = waiting.pop()
        line = node.line if isinstance(node, s.Statement) else line
        if depth > DEEPEST:
            advice = "Split long sums into several statements, or use a loop."
            raise Unreadable(line, f"A statement has more than {DEEPEST} summands or levels of nesting. {advice}")
        waiting += [(child, depth + 1, line) for child in s.children(node)]


def _flat(items: tuple[Any, ...]) -> tuple[Any, ...]:
    """One declaration can declare several variables."""
    return tuple(part for item in items for part in (item if isinstance(item, list) else [item]))


def _braced(statement: s.Statement) -> s.Block:
    return statement if isinstance(statement, s.Block) else s.Block((statement,), line=statement.line)


def _present(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(item for item in items if item is not None)


_PARTS: dict[str, Any] = {
    "name": lambda name: s.Name(name),
    "literal": lambda text: s.Literal(text),
    "call": lambda name, items: s.Call(name, items),
    "conditional_call": lambda name, first, items: s.Call(name, (first, *items), True),
    "unary": s.Unary,
    "transposed": lambda operand: s.Unary("'", operand),
    "binary": s.Binary,
    "ternary": s.Ternary,
    "indexed": lambda base, *indices: s.Index(base, indices),
    "single": lambda index: index or s.Span(None, None),
    "span": s.Span,
    "member": lambda base, place: s.Member(base, int(place[1:])),
    "tuple": lambda first, items: s.Listed("()", (first, *items)),
    "array": lambda *items: s.Listed("{}", items),
    "row": lambda items: s.Listed("[]", items),
    "items": lambda *items: items,
    "bound": s.Bound,
    "bounds": lambda *bounds: bounds,
    "dimensions": lambda *sizes: sizes,
    "dimensions_of_base": lambda *sizes: sizes,
    "plain_type": lambda dimensions, base, bounds, sizes: s.Type(base, dimensions or (), sizes or (), bounds or ()),
    "tuple_type": lambda dimensions, *members: s.Type("tuple", dimensions or (), members=members),
    "declared": lambda name, value: (name, value),
    "assigner": lambda operator: operator,
    "truncation": lambda _, low, high: s.Span(low, high),
    "argument": lambda data, type_, name: s.Argument(type_, name, data is not None),
    "arguments": lambda *arguments: _present(arguments),
    "section": lambda name, *body: (" ".join(name.split()), s.Block(_flat(body))),
}
# These also take the line on which they start.
_STATEMENTS: dict[str, Any] = {
    "declaration": lambda type_, *declared, line: [
        s.Declare(s.copied(type_), name, value, line=line) for name, value in declared
    ],
    "block": lambda *body, line: s.Block(_flat(body), line=line),
    "profile": lambda _, block, line: block,
    "nothing": lambda line: s.Block((), line=line),
    "assign": s.Assign,
    "tilde": s.Tilde,
    "increment": s.Increment,
    "do": s.Do,
    "if_": lambda condition, then, otherwise, line: s.If(
        condition, _braced(then), otherwise and _braced(otherwise), line=line
    ),
    "for_": lambda name, first, last, body, line: s.For(
        name, s.Span(first, last) if last else first, _braced(body), line=line
    ),
    "while_": lambda condition, body, line: s.While(condition, _braced(body), line=line),
    "return_": s.Return,
    "jump": s.Jump,
    "function": lambda returns, name, arguments, body=None, *, line: s.Function(
        returns if isinstance(returns, s.Type) else None, name, arguments, body, line=line
    ),
}


class _Builder(lark.visitors.Transformer_NonRecursive):
    def __default__(self, data: str, children: list[Any], meta: Any) -> Any:
        parts = [str(child) if isinstance(child, lark.Token) else child for child in children]
        if data == "program":
            return parts
        return _PARTS[data](*parts) if data in _PARTS else _STATEMENTS[data](*parts, line=meta.line)


@cache
def _parser() -> lark.Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text()
    return lark.Lark(grammar, start="program", parser="lalr", propagate_positions=True)


def _parts(text: str) -> list[Any]:
    """The functions, and each block with its name."""
    return _Builder().transform(_parser().parse(text))


@lru_cache(maxsize=64)
def parse(text: str) -> s.Program:
    try:
        parts = _parts(text)
    except lark.UnexpectedInput as error:
        raise NotStan(error.line if error.line > 0 else text.count("\n") + 1) from None
    sections: dict[str, s.Block] = dict(part for part in parts if isinstance(part, tuple))
    functions = tuple(part for part in parts if isinstance(part, s.Function))
    _check_depth([*functions, *sections.values()])
    return s.Program(functions, {name: sections.get(name, s.Block(())) for name in s.BLOCKS})


def spans(text: str) -> dict[str, range]:
    """Where each block but the functions stands in a text that `parse` takes, from its name to its last brace."""
    sections = _parser().parse(text).find_data("section")
    return {" ".join(str(one.children[0]).split()): range(one.meta.start_pos, one.meta.end_pos) for one in sections}


def unplaced(node: Any) -> Any:
    """A copy that stands for no line of the user's."""
    node = s.mapped(node, unplaced)
    return replace(node, line=0) if isinstance(node, s.Statement) else node


def expression(text: str) -> s.Expression:
    """An expression of our own making."""
    return s.operands(statements(f"{text};")[0])[0]


def statements(text: str) -> tuple[s.Statement, ...]:
    """Statements of our own making."""
    return unplaced(_parts(f"model {{ {text} }}")[-1][1]).body
