"""Which observations an expression is about: for `log(y[n]) - mu`, that is `y[n]`."""

from dataclasses import replace

from pymodels.language import library, shapes, writing
from pymodels.language import syntax as s
from pymodels.language.flow import Flows, Names
from pymodels.language.shapes import Shapes

_ENTRYWISE = ("+", "-", ".*", "./", ".^")


def root(subject: s.Expression) -> str:
    """The variable of the data or transformed data that a subject picks from."""
    return subject.name if isinstance(subject, s.Name) else root(s.operands(subject)[0])


def rooted(subject: s.Expression, name: str) -> s.Expression:
    """The same pick from another variable of the same shape."""
    match subject:
        case s.Index(base):
            return replace(subject, base=rooted(base, name))
        case s.Unary(_, operand):
            return replace(subject, operand=rooted(operand, name))
        case s.Call(_, (first, *rest)):
            return replace(subject, arguments=(rooted(first, name), *rest))
    return s.Name(name)


class Subjects:
    def __init__(self, program: s.Program, flows: Flows, shapes_: Shapes, about: Names) -> None:
        """`about` are the data that count."""
        self._program, self._flows, self._shapes, self._about = program, flows, shapes_, about
        self.roots = program.declared("data") | program.declared("transformed data")
        self._changes: dict[str, list[s.Declare | s.Assign]] = {}
        for node in (node for block in s.DENSITY_BLOCKS for node in s.walk(program.blocks[block])):
            if isinstance(node, s.Declare) and node.value:
                self._changes.setdefault(node.name, []).append(node)
            elif isinstance(node, s.Assign):
                for name in s.assigned(node.left):
                    self._changes.setdefault(name, []).append(node)
        self._traced: dict[str, s.Expression | None] = {}
        self._tracing: set[str] = set()

    def _has_data(self, node: s.Expression) -> bool:
        return bool(self._flows.of[node].values & self._about)

    def of(self, node: s.Expression) -> s.Expression | None:
        """A pick from one variable, with an entry for each entry of the expression; or None if there is none."""
        match node:
            case s.Name(name):
                return self._of_variable(node) if self._flows.of[node].numbers & self._about else None
            case s.Index(base):
                return (inner := self.of(base)) and replace(node, base=inner)
            case s.Unary("'", operand):
                return (inner := self.of(operand)) and replace(node, operand=inner)
            case s.Unary(_, operand):
                return self.of(operand)
            case s.Call(name, (first, *rest)) if name in library.RESHAPING:
                inner = self.of(first)
                return inner if name == "to_int" or not inner else replace(node, arguments=(inner, *rest))
            case s.Call(name, arguments) if name in library.ELEMENTWISE:
                return self._of_operands(list(arguments))
            case s.Binary(left, operator, right):
                by_number = operator in ("*", "/", "^") and any(map(self._shapes.is_scalar, (left, right)))
                return self._of_operands([left, right]) if operator in _ENTRYWISE or by_number else None
            case s.Ternary(_, then, otherwise):
                return self.single([self.of(then), self.of(otherwise)])
        return None

    def _of_operands(self, operands: list[s.Expression]) -> s.Expression | None:
        """In `y[t] - phi * y[t - 1]`, it is the operand with no parameters."""
        holding = sorted(filter(self._has_data, operands), key=lambda node: bool(self._flows.of[node].parameters))
        return self.of(holding[0]) if holding else None

    def _of_variable(self, node: s.Name) -> s.Expression | None:
        name, kind = node.name, self.roots.get(node.name)
        own = node if kind and kind.base not in ("tuple", "complex") and shapes.rank(kind) < 4 else None
        if name in self._tracing or name not in self._changes:
            return own
        if name not in self._traced:
            self._tracing.add(name)
            self._traced[name] = self.single([self._of_change(change, node) for change in self._changes[name]])
            self._tracing.discard(name)
        traced = self._traced[name]
        if any(len(self._changes.get(index, ())) > 1 for index in s.names(traced) - set(self.roots)):
            return own  # an index may have moved on since
        # What transformed data picks by names of its own, such as a loop's index, means nothing later on.
        return traced if traced and (not own or s.names(traced) <= set(self.roots)) else own

    def _of_change(self, change: s.Declare | s.Assign, use: s.Name) -> s.Expression | None:
        """What the whole variable is about, to judge by one assignment to it."""
        subject = self.of(change.value) if change.value else None
        if isinstance(change, s.Declare) or isinstance(change.left, s.Name):
            return subject
        if not (isinstance(change.left, s.Index) and isinstance(subject, s.Index) and isinstance(subject.base, s.Name)):
            return None
        kinds = (self._shapes.types.get(use), self.roots[subject.base.name])
        sizes = [list(map(writing.expression, shapes.extents(kind))) if kind else None for kind in kinds]
        places = [list(map(writing.expression, index.indices)) for index in (change.left, subject)]
        return subject.base if places[0] == places[1] and sizes[0] == sizes[1] else None

    @staticmethod
    def single(subjects: list[s.Expression | None]) -> s.Expression | None:
        """The one that all are."""
        return subjects[0] if len({writing.expression(subject) for subject in subjects}) == 1 else None

    def within(self, node: s.Node) -> list[s.Expression]:
        """The single observations that are given a distribution, passed to a function or tested, anywhere in a node."""
        candidates: list[s.Expression] = []
        for part in s.walk(node):
            if isinstance(part, s.Tilde):
                candidates.append(part.left)
            elif isinstance(part, s.Call) and library.distribution(part.name):
                candidates.append(part.arguments[0])
            elif isinstance(part, s.Call) and self._program.defined(part.name):
                candidates += part.arguments
            elif isinstance(part, s.Binary) and part.operator in ("==", "!=", "<", "<=", ">", ">="):
                candidates += [part.left, part.right]
        return [subject for one in candidates if self._shapes.is_scalar(one) and (subject := self.of(one))]


def is_pick(node: s.Expression) -> bool:
    """Whether an expression only picks or arranges the entries of one variable."""
    match node:
        case s.Index(inner) | s.Unary("'", inner):
            return is_pick(inner)
        case s.Call(name, (inner, *_)):
            return name in library.RESHAPING and is_pick(inner)
    return isinstance(node, s.Name)
