"""Formulas in lme4's notation. They are parsed, never evaluated."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import lark

from pymodels.base import limits
from pymodels.base.errors import InputError

type Term = tuple[str, ...]
"""The columns that are multiplied. The constant has none."""

_GRAMMAR = r"""
formula: response "~" sum
response: NAME -> plain
    | _SHARE ARGUMENT "," ARGUMENT ")" -> out_of
    | NAME "|" _TRIALS ARGUMENT ")" -> out_of
    | _CBIND ARGUMENT "," ARGUMENT ")" -> beside_failures
    | _CBIND ARGUMENT "," ARGUMENT "-" ARGUMENT ")" -> beside_rest
?sum: product | sum "+" product -> plus | sum "-" product -> minus | "-" product -> negated
?product: interaction | product "*" interaction -> crossed | product "/" interaction -> nested
?interaction: power | interaction ":" power -> interaction
?power: atom | atom "^" NAME -> power
?atom: NAME -> name | "(" sum ")" | "(" sum BARS sum ")" -> random
    | _OFFSET ARGUMENT ")" -> offset
    | _OFFSET _LOG ARGUMENT ")" ")" -> log_offset
_SHARE.2: /(p|prop|proportion)\(/
_TRIALS.2: /trials\s*\(/
_CBIND.2: "cbind("
_OFFSET.2: "offset("
_LOG.2: "log("
ARGUMENT: /`[^`]+`/ | /[^\s~+\-*\/:^|(),`]([^~+\-*\/:^|(),`\[]|\[[^\]]*\]|\([^~+|()`]*\))*/
BARS: "||" | "|"
NAME: /`[^`]+`/ | /[^\s~+\-*\/:^|()`]([^~+\-*\/:^|()`\[]|\[[^\]]*\]|\([^~+|()`]*\))*/
%ignore /\s+/
"""
_NEW_COLUMN = "Make it a column of the table."
_AS_FACTOR = "Write the column's name, and list it in factors= (--factors)."
_FUNCTIONS = {  # those of R, which must not pass for a name with its units in brackets
    "log": f"For log y, use family='lognormal' (--family). Otherwise: {_NEW_COLUMN}",
    **dict.fromkeys(("factor", "as.factor", "C"), _AS_FACTOR),
    **dict.fromkeys(("I", "poly", "scale", "sqrt", "exp", "log2", "log10", "offset", "cbind", "p"), _NEW_COLUMN),
}
_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*")


@dataclass(frozen=True)
class Random:
    """Effects that each level of a unit has for itself, such as `(1 + dose | mouse)`."""

    terms: tuple[Term, ...]
    grouping: Term
    correlated: bool

    @property
    def unit(self) -> str:
        return ":".join(self.grouping)

    def name_of(self, term: Term) -> str:
        return f"{':'.join(term) or 1} | {self.unit}"

    def __str__(self) -> str:
        slopes = [_spelled(term) for term in self.terms if term]
        left = " + ".join(slopes if () in self.terms else ["0", *slopes]) or "1"
        return f"({left} {'|' if self.correlated or not slopes else '||'} {_spelled(self.grouping)})"


@dataclass(frozen=True)
class Offset:
    """A known part of the log of a count's mean."""

    column: str
    takes_log: bool

    def __str__(self) -> str:
        return f"offset(log({_spelled((self.column,))}))" if self.takes_log else f"offset({_spelled((self.column,))})"


@dataclass(frozen=True)
class Formula:
    y: str
    fixed: tuple[Term, ...]  # without the constant, and each after its margins
    random: tuple[Random, ...] = ()
    trials: str = ""  # what y is out of: a column, or the text of a number
    failures: str = ""  # or else the column of the trials that did not succeed
    offset: Offset | None = None

    @property
    def predictors(self) -> list[str]:
        terms = [*self.fixed, *(term for random in self.random for term in random.terms)]
        return list(dict.fromkeys(name for term in terms for name in term))

    @property
    def term_names(self) -> tuple[str, ...]:
        return (*(":".join(term) for term in self.fixed), *map(str, self.random))

    def __str__(self) -> str:
        left = _spelled((self.y,))
        if self.trials:
            left = f"p({left}, {self.trials if self.trials.isdecimal() else _spelled((self.trials,))})"
        elif self.failures:
            left = f"cbind({left}, {_spelled((self.failures,))})"
        right = " + ".join([*map(_spelled, self.fixed), *map(str, self.random)]) or "1"
        return f"{left} ~ {right} + {self.offset}" if self.offset else f"{left} ~ {right}"


def _spelled(term: Term) -> str:
    return ":".join(name if _PLAIN_NAME.fullmatch(name) else f"`{name}`" for name in term)


def is_random(name: str) -> bool:
    """Of one of `Formula.term_names`."""
    return name.startswith("(") and "|" in name


def margins(term: Term) -> Iterator[Term]:
    """The terms with one column fewer, but for the constant."""
    return (margin for margin in combinations(term, len(term) - 1) if margin) if term else iter(())


def _name(token: str) -> str:
    if token.startswith("`"):
        return token[1:-1]
    function, bracket, _ = token.partition("(")
    if bracket and function in _FUNCTIONS:
        raise InputError(f"A formula cannot compute {token.strip()}. {_FUNCTIONS[function]}")
    return token.strip()


class _NoConstant:
    """Stands among the terms for `0` and `- 1`."""


type _Items = list[Term | Random | Offset | type[_NoConstant]]


class _Expansion(lark.visitors.Transformer_NonRecursive):
    """Each rule gives a list of terms. A term's columns are in the order in which the formula first names them."""

    def __init__(self) -> None:
        super().__init__()
        self._order: dict[str, int] = {}

    def _joined(self, *terms: Term) -> Term:
        return tuple(sorted({name for term in terms for name in term}, key=self._order.__getitem__))

    @staticmethod
    def _terms(items: _Items) -> list[Term]:
        if not all(isinstance(item, tuple) for item in items):
            raise InputError("A formula can only add a random term such as (1 | unit), an offset, or a 0.")
        return list(dict.fromkeys(item for item in items if isinstance(item, tuple)))

    def name(self, children: list[str]) -> _Items:
        if (text := children[0].strip()) in ("0", "1"):
            return [() if text == "1" else _NoConstant]
        self._order.setdefault(_name(text), len(self._order))
        return [(_name(text),)]

    def plus(self, sides: list[_Items]) -> _Items:
        return list(dict.fromkeys(sides[0] + sides[1]))

    def minus(self, sides: list[_Items]) -> _Items:
        kept: _Items = [item for item in sides[0] if item not in sides[1]]
        return [*kept, _NoConstant] if () in sides[1] else kept

    def negated(self, sides: list[_Items]) -> _Items:
        return self.minus([[], sides[0]])

    def interaction(self, sides: list[_Items]) -> _Items:
        left, right = map(self._terms, sides)
        limits.enforce("terms in a formula", max(len(left), len(right)))
        return list(dict.fromkeys(self._joined(one, other) for one in left for other in right))

    def crossed(self, sides: list[_Items]) -> _Items:
        return self.plus([self.plus(sides), self.interaction(sides)])

    def nested(self, sides: list[_Items]) -> _Items:
        return self.plus([sides[0], self.interaction([[self._joined(*self._terms(sides[0]))], sides[1]])])

    def power(self, children: list) -> _Items:
        base, order = children[0], children[1].strip()
        if not (order.isdecimal() and len(order) < 3 and int(order) > 0) or len(base) < 2:
            raise InputError(f"In a formula, ^ gives interactions, as in (a + b + c)^2. For a power: {_NEW_COLUMN}")
        expanded = base
        for _ in range(int(order) - 1):
            expanded = self.crossed([expanded, base])
        return expanded

    def random(self, children: list) -> _Items:
        left, bars, groupings = children[0], children[1], self._terms(children[2])
        terms = self._terms([item for item in left if item is not _NoConstant])
        terms = sorted(dict.fromkeys(terms if _NoConstant in left else [(), *terms]), key=len)
        if () in groupings or not terms:
            raise InputError("A random term needs an effect and a column, as in (1 | mouse).")
        return [Random(tuple(terms), grouping, bars == "|" and terms != [()]) for grouping in groupings]

    def offset(self, children: list[str]) -> _Items:
        return [Offset(_name(children[0].strip()), takes_log=False)]

    def log_offset(self, children: list[str]) -> _Items:
        return [Offset(_name(children[0].strip()), takes_log=True)]

    def plain(self, children: list[str]) -> Formula:
        return Formula(_name(children[0].strip()), ())

    def out_of(self, children: list[str]) -> Formula:
        return replace(self.plain(children), trials=_name(children[1].strip()))

    def beside_failures(self, children: list[str]) -> Formula:
        return replace(self.plain(children), failures=_name(children[1].strip()))

    def beside_rest(self, children: list[str]) -> Formula:
        if _name(children[2].strip()) != self.plain(children).y:
            raise InputError("cbind takes the successes and the failures, as in cbind(alive, total - alive).")
        return self.out_of(children)

    def formula(self, children: list) -> Formula:
        response, items = children
        offsets = [item for item in items if isinstance(item, Offset)]
        if len(offsets) > 1:
            raise InputError(f"A formula takes one offset. For their sum: {_NEW_COLUMN}")
        if _NoConstant in items:
            raise InputError("Every formula has a mean, so leave out the 0 or - 1. The summary has each cell's mean.")
        fixed = sorted((item for item in items if isinstance(item, tuple) and item), key=len)
        random = tuple(item for item in items if isinstance(item, Random))
        return replace(response, fixed=tuple(fixed), random=random, offset=next(iter(offsets), None))


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, start="formula", parser="lalr")


def _check_margins(terms: Iterable[Term], where: str) -> None:
    terms = list(terms)
    for term in terms:
        if missing := [margin for margin in margins(term) if margin not in terms]:
            raise InputError(
                f"The formula has {_spelled(term)}{where} but not {_spelled(missing[0])}. Write {' * '.join(term)},"
                " or for units that are nested, (1 | outer/inner)."
            )


def _check(formula: Formula) -> None:
    limits.enforce("terms in a formula", len(formula.fixed) + sum(len(random.terms) for random in formula.random))
    _check_margins(formula.fixed, "")
    for unit in dict.fromkeys(random.unit for random in formula.random):
        terms = [term for random in formula.random if random.unit == unit for term in random.terms]
        _check_margins(terms, f" for each {unit}")
        if terms.count(()) != 1 or len(set(terms)) < len(terms):
            raise InputError(
                f"Give each {unit} its own mean and each of its slopes once, as in (x | {unit}), or as in"
                f" (x || {unit}) if they are independent."
            )


def parse(text: object) -> Formula:
    if not isinstance(text, str) or "~" not in text:
        raise InputError(f"A formula is a text such as 'y ~ a * b + (1 | unit)', not {text!r:.80}.")
    limits.enforce("characters in a formula", len(text))
    try:
        formula = _Expansion().transform(_parser().parse(text))
    except lark.exceptions.VisitError as error:
        raise error.orig_exc from None
    except lark.UnexpectedInput as error:
        ended = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        place = "at its end" if ended else f"from {text[error.pos_in_stream :]!r:.40}"
        is_left = not ended and (error.pos_in_stream or 0) <= text.index("~")
        totals = " Successes out of a total are written p(alive, total)." if is_left else ""
        raise InputError(
            f"Cannot read the formula {text!r:.200} {place}. A name with signs in it goes in backticks: `a-b`.{totals}"
        ) from None
    _check(formula)
    return formula


def sub_models(formula: Formula) -> list[Formula]:
    """Every choice of the fixed terms that has each term's margins. All keep the rest of the formula."""
    choices: list[tuple[Term, ...]] = [()]
    for term in formula.fixed:
        choices += [(*chosen, term) for chosen in choices if all(margin in chosen for margin in margins(term))]
        if len(choices) > limits.LIMITS["models"]:
            raise InputError(
                f"These {len(formula.fixed)} terms have more than {limits.LIMITS['models']:,} sub-models, which is the"
                " limit. Use fewer terms, or give compare a list of the formulas that matter."
            )
    return [replace(formula, fixed=chosen) for chosen in sorted(choices, key=len)]
