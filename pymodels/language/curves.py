"""A curve as a user types it, such as "top * x / (K + x)". It is parsed and written anew, never pasted."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

import lark

from pymodels.base.errors import InputError
from pymodels.base.names import lookup
from pymodels.language import parsing, writing
from pymodels.language import syntax as s
from pymodels.language.operations import CODES, FUNCTIONS, NEAR_ZERO

_LONGEST = 500  # characters
_OTHER_NAMES = {"ln": "log", "min": "fmin", "max": "fmax"}
_SPELLINGS = {"**": "^", "−": "-", "×": "*", "·": "*"}
_FOREIGN = re.compile(r"[^A-Za-z0-9_.,+\-*/^() ]|//|/\*")
_LARGEST = 1e300
_OFF_ZERO = "x kept off zero"  # no name of a user's has spaces


def _slip(text: str, problem: str) -> InputError:
    return InputError(f"Cannot read the curve {text!r:.200}: {problem}")


def _tree(text: str) -> s.Expression:
    if foreign := _FOREIGN.search(text):
        raise _slip(text, f"{foreign[0]!r} has no place in it. Use names in ASCII, numbers, + - * / ^ and ( ).")
    if text.count("(") != text.count(")"):
        raise _slip(text, f"it opens {text.count('(')} brackets and closes {text.count(')')}.")
    # With a prefix, no name is one of Stan's words, such as `lower` or `real`.
    marked = re.sub(r"(?<![\w.])(?=[A-Za-z])", "v_", text)
    opening = "model { return "
    try:
        return parsing.expression(f"return {marked}")
    except lark.UnexpectedInput as error:
        rest = re.sub(r"\bv_", "", marked[max(0, (error.pos_in_stream or 0) - len(opening)) :])
        problem = f"something is missing before {rest!r}. A product needs its *." if rest else "it ends too soon."
        raise _slip(text, problem) from None


def _checked(node: s.Expression, text: str) -> s.Expression:
    """With the user's names again, and every number a real one, so that 1/3 is a third."""
    match node:
        case s.Name("v_pi"):
            return s.Call("pi", ())
        case s.Name(name):
            return s.Name(name.removeprefix("v_"))
        case s.Literal(number) if not number.endswith("i") and float(number) < _LARGEST:
            return s.Literal(repr(float(number)))
        case s.Call(name, arguments):
            name = name.removeprefix("v_")
            try:
                function = lookup(_OTHER_NAMES.get(name, name), FUNCTIONS, "function")
            except InputError as error:
                raise _slip(text, f"a product needs its *, as in {name} * (...). {error}") from None
            if len(arguments) != FUNCTIONS[function]:
                raise _slip(text, f"{name} takes {('one argument', 'two arguments')[FUNCTIONS[function] - 1]}.")
            return s.Call(function, tuple(_checked(argument, text) for argument in arguments))
        case s.Unary() | s.Binary(operator="+" | "-" | "*" | "/" | "^"):
            return s.mapped(node, lambda part: _checked(part, text))
    raise _slip(text, "it may hold only names, real numbers with a decimal point, functions and + - * / ^.")


def parse(text: object) -> tuple[str, s.Expression]:
    """The text in its plain spelling, without any "y =" before it, and its tree."""
    if not isinstance(text, str) or not 0 < len(text.strip()) <= _LONGEST:
        raise InputError(f"A curve is a text of up to {_LONGEST} characters, such as 'top * x / (K + x)'.")
    plain = re.sub(r"^[yY] ?[=~] ?", "", " ".join(text.split()))
    for other, usual in _SPELLINGS.items():
        plain = plain.replace(other, usual)
    if not plain:
        raise _slip(text, "it ends too soon.")
    tree = _checked(_tree(plain), plain)
    if "x" not in s.names(tree):
        raise _slip(plain, "it has no x. Write x in lower case, whatever its column is called.")
    return plain, tree


def names(tree: s.Expression) -> list[str]:
    """All but x, in the order of the text."""
    return list(dict.fromkeys(node.name for node in s.walk(tree) if isinstance(node, s.Name) and node.name != "x"))


def degree(node: s.Expression, of_names: Mapping[str, float]) -> float:
    """As a polynomial in some parameters, given each name's own degree in them; infinite if it may be none."""
    degrees = [degree(part, of_names) for part in s.operands(node)]
    match node:
        case s.Name(name):
            return of_names.get(name, 0)
        case s.Unary(operator="+" | "-" | "'") | s.Binary(operator="+" | "-"):
            return max(degrees)
        case s.Binary(operator="*" | ".*"):
            return sum(degrees)
        case s.Binary(operator="/" | "./") | s.Index() | s.Call("rep_vector") if not any(degrees[1:]):
            return sum(degrees)
        case s.Ternary() if not degrees[0]:
            return max(degrees)
    return math.inf if any(degrees) else 0


def linear_among(parameters: Sequence[str], degree_in: Callable[[dict[str, float]], float]) -> tuple[str, ...]:
    """Parameters in which a curve is linear, all at once. Of a product of two, the first is taken."""
    found: list[str] = []
    for name in parameters:
        if degree_in(dict.fromkeys([*found, name], 1)) <= 1:
            found.append(name)
    return tuple(found)


def linear(tree: s.Expression, parameters: Sequence[str]) -> tuple[str, ...]:
    return linear_among(parameters, lambda of_names: degree(tree, of_names))


def _off_zero(node: s.Expression, in_divisor: bool = False) -> s.Expression:
    """With x kept off zero where it divides a divisor."""
    match node:
        case s.Binary(left, "/", s.Name("x")) if in_divisor:
            return s.Binary(_off_zero(left, True), "/", s.Name(_OFF_ZERO))
        case s.Binary(left, "/", right):
            return s.Binary(_off_zero(left, in_divisor), "/", _off_zero(right, True))
    return s.mapped(node, lambda part: _off_zero(part, in_divisor))


def as_stan(tree: s.Expression, variables: Mapping[str, str]) -> str:
    """The value at x[i], with each other name replaced by its variable."""
    spelled = {**variables, "x": "x[i]", _OFF_ZERO: f"(x[i] == 0 ? {NEAR_ZERO} * {variables['x_mid']} : x[i])"}

    def renamed(node: s.Expression) -> s.Expression:
        return s.Name(spelled[node.name]) if isinstance(node, s.Name) else s.mapped(node, renamed)

    return writing.expression(renamed(_off_zero(tree)))


def as_steps(tree: s.Expression, given: Sequence[str]) -> tuple[float, ...]:
    """As stan/functions/steps.stan reads them. `given` are the parameters, and then the landmarks."""
    places, steps = {name: place for place, name in enumerate([*given, "x", _OFF_ZERO], 1)}, list[float]()

    def place_of(node: s.Expression) -> int:
        """Of its value, once any steps that it needs are taken."""
        match node:
            case s.Name(name):
                return places[name]
            case s.Unary(operator, operand):
                return place_of(s.Binary(s.Literal(f"{operator}1.0"), "*", operand))
            case s.Literal() | s.Call("pi"):
                step = [0, float(node.text) if isinstance(node, s.Literal) else math.pi, 0]
            case s.Binary(operator=name) | s.Call(name):
                arguments = list(map(place_of, s.operands(node)))
                step = [CODES[name], arguments[0], arguments[-1]]
        steps.extend([*step, float(not s.names(node).isdisjoint(["x", _OFF_ZERO]))])
        return len(places) + len(steps) // 4

    place_of(_off_zero(tree))
    return tuple(steps)
