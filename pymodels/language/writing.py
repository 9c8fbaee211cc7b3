"""From a tree back to Stan text, a statement a line."""

from collections.abc import Iterable, Iterator

from pymodels.language import syntax as s

type Line = tuple[str, int]
"""Text, and the line of the original that it stands for, or 0."""

_LEVELS = ("?", "||", "&&", "== !=", "< <= > >=", "+ -", "* / % .* ./", "%/% \\", "sign", "^ .^", "postfix")
_BINDING = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}


def _binding(node: s.Expression) -> int:
    match node:
        case s.Ternary():
            return _BINDING["?"]
        case s.Binary(operator=operator):
            return _BINDING[operator]
        case s.Unary(operator=operator) if operator != "'":
            return _BINDING["sign"]
    return _BINDING["postfix"]


def _operand(node: s.Expression, least: int) -> str:
    return expression(node) if _binding(node) >= least else f"({expression(node)})"


def _list(nodes: Iterable[s.Expression | None]) -> str:
    return ", ".join(map(expression, nodes))


def expression(node: s.Expression | None) -> str:
    """With the parentheses that it needs, and no others."""
    postfix = _BINDING["postfix"]
    match node:
        case s.Literal(text) | s.Name(text):
            return text
        case s.Call(name, (first, *rest), True):
            return f"{name}({expression(first)} | {_list(rest)})"
        case s.Call(name, arguments):
            return f"{name}({_list(arguments)})"
        case s.Unary("'", operand):
            return f"{_operand(operand, postfix)}'"
        case s.Unary(operator, operand):
            return operator + _operand(operand, _BINDING["^"])
        case s.Binary(left, "^" | ".^" as operator, right):
            return f"{_operand(left, postfix)} {operator} {_operand(right, _BINDING['^'])}"
        case s.Binary(left, operator, right):
            return f"{_operand(left, _BINDING[operator])} {operator} {_operand(right, _BINDING[operator] + 1)}"
        case s.Ternary(condition, then, otherwise):
            return f"{_operand(condition, _BINDING['||'])} ? {expression(then)} : {expression(otherwise)}"
        case s.Span(low, high):
            return ":".join(_operand(end, _BINDING["||"]) if end else "" for end in (low, high))
        case s.Index(base, indices):
            return f"{_operand(base, postfix)}[{_list(indices)}]"
        case s.Member(base, place):
            return f"{_operand(base, postfix)}.{place}"
        case s.Listed(brackets, items):
            lone = "," if brackets == "()" and len(items) == 1 else ""
            return f"{brackets[0]}{_list(items)}{lone}{brackets[1]}"
    return ""


def type_(node: s.Type) -> str:
    array = f"array[{_list(node.dimensions)}] " if node.dimensions else ""
    if node.members:
        lone = "," if len(node.members) == 1 else ""
        return f"{array}tuple({', '.join(map(type_, node.members))}{lone})"
    bounds = ", ".join(f"{bound.name}={_operand(bound.value, _BINDING['+'])}" for bound in node.bounds)
    return array + node.base + (f"<{bounds}>" if bounds else "") + (f"[{_list(node.sizes)}]" if node.sizes else "")


def heading(node: s.Statement) -> str:
    """The whole of a simple statement, or what stands before the braces of a compound one."""
    match node:
        case s.Declare(kind, name, value):
            return f"{type_(kind)} {name}" + (f" = {expression(value)};" if value else ";")
        case s.Assign(left, operator, value):
            return f"{expression(left)} {operator} {expression(value)};"
        case s.Tilde(left, family, arguments, truncation):
            bounds = f" T[{_list([truncation.low, truncation.high])}]" if truncation else ""
            return f"{expression(left)} ~ {family}({_list(arguments)}){bounds};"
        case s.Increment(total, value):
            return f"{total} += {expression(value)};"
        case s.Do(call):
            return f"{expression(call)};"
        case s.Return(value):
            return f"return {expression(value)};"
        case s.Jump(word):
            return f"{word};"
        case s.If(condition):
            return f"if ({expression(condition)})"
        case s.For(name, over):
            return f"for ({name} in {expression(over)})"
        case s.While(condition):
            return f"while ({expression(condition)})"
        case s.Function(returns, name, arguments, body):
            listed = ", ".join(f"{'data ' if a.data_only else ''}{type_(a.type)} {a.name}" for a in arguments)
            return f"{type_(returns) if returns else 'void'} {name}({listed})" + ("" if body else ";")
    return ""


def _braces(head: str, body: Iterable[s.Statement], line: int) -> Iterator[Line]:
    yield f"{head} {{".lstrip(), line
    for statement in body:
        yield from ((f"  {text}", inner or line) for text, inner in lines(statement))
    yield "}", line


def lines(node: s.Statement) -> Iterator[Line]:
    match node:
        case s.Block(body):
            yield from _braces("", body, node.line)
        case s.If(_, then, otherwise):
            yield from _braces(heading(node), then.body, node.line)
            if otherwise:
                yield from _braces("else", otherwise.body, node.line)
        case s.For(body=block) | s.While(body=block) | s.Function(body=block) if block:
            yield from _braces(heading(node), block.body, node.line)
        case _:
            yield heading(node), node.line


def program(tree: s.Program) -> list[Line]:
    bodies = {"functions": tree.functions} | {name: block.body for name, block in tree.blocks.items()}
    return [line for name, body in bodies.items() if body for line in _braces(name, body, 0)]
