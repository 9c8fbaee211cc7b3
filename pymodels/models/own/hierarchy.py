"""The levels of a hierarchical prior, from the program's text.

A level whose priors are Stan's own densities, on their own support, has the same integral whatever its parents are.
It can then be measured at moderate parents and set aside, however diffuse those are.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pymodels.base.arrays import Floats
from pymodels.evidence.gaussian import LONG
from pymodels.evidence.levels import Hierarchy, Level, spread_of_tied
from pymodels.language import library, shapes, writing
from pymodels.language import syntax as s
from pymodels.language.flow import Names, joined
from pymodels.language.reading import Reading
from pymodels.language.terms import Term
from pymodels.models.own.written import Bound

_SYMMETRIC = {"normal": 0, "cauchy": 0, "double_exponential": 0, "logistic": 0, "student_t": 1}  # the centre's place
_ON_LINE = {
    *_SYMMETRIC,
    *("std_normal", "gumbel", "skew_normal", "exp_mod_normal", "skew_double_exponential", "multi_normal"),
    *("multi_normal_cholesky", "multi_normal_prec", "multi_student_t", "multi_student_t_cholesky"),
}
_POSITIVE = {
    *("lognormal", "exponential", "gamma", "inv_gamma", "chi_square", "inv_chi_square", "scaled_inv_chi_square"),
    *("weibull", "frechet", "rayleigh", "loglogistic"),
}
_OF_LIMITS: dict[tuple[float | None, float | None], set[str]] = {
    (None, None): _ON_LINE,
    (0, None): _POSITIVE,
    (0, 1): {"beta", "beta_proportion"},
}
# Types whose entries are tied to each other, and the densities that are normalised over the whole of one.
_OF_TYPE = {
    "simplex": {"dirichlet"},
    "corr_matrix": {"lkj_corr"},
    "cholesky_factor_corr": {"lkj_corr_cholesky"},
    "cov_matrix": {"wishart", "inv_wishart"},
    "cholesky_factor_cov": {"wishart_cholesky", "inv_wishart_cholesky"},
}
_WALL_SEARCH = np.repeat([1, 3, 10, 100], 16)  # sizes of the steps that look for a bound on a transformed parameter


def _number(node: s.Expression | None) -> float | None:
    """NaN for anything but a literal."""
    return None if node is None else float(node.text) if isinstance(node, s.Literal) else np.nan


def _suits(term: Term, kind: s.Type) -> bool:
    """Whether the declared range cuts off a share of the term's density that no argument can change."""
    (density,) = term.flow.densities
    if kind.base != shapes.unconstrained(kind).base or kind.members:
        return False
    limits, family = (_number(kind.bound("lower")), _number(kind.bound("upper"))), density.family
    if limits == (0, None) and family in _SYMMETRIC:
        return _number(density.node.arguments[_SYMMETRIC[family] + isinstance(density.node, s.Call)]) == 0
    return family in _OF_LIMITS.get(limits, ())


def _variates(term: Term) -> Names:
    """The parameters to which the term gives one of Stan's densities, if that is all it does."""
    if len(term.flow.densities) != 1 or term.sign < 0 or term.control.parameters:
        return frozenset()
    (density,) = term.flow.densities
    is_plain = density.node is term.node and density.built_in and density.measure is library.Measure.DENSITY
    is_cut = isinstance(term.node, s.Tilde) and term.node.truncation
    return density.variate.parameters if is_plain and density.variate.copied and not is_cut else frozenset()


def _is_whole(term: Term, name: str, kind: s.Type, types: shapes.Shapes) -> bool:
    """Whether the term gives each simplex or matrix of this parameter its own kind of density, exactly once."""
    (density,) = term.flow.densities
    node = density.node
    if density.family not in _OF_TYPE.get(kind.base, ()) or name in density.given.parameters:
        return False
    variate, *arguments = (node.left, *node.arguments) if isinstance(node, s.Tilde) else node.arguments
    # Given an array of vectors, dirichlet counts its variate once for each.
    named = [part for argument in arguments for part in s.walk(argument) if isinstance(part, s.Name)]
    indexed = {part.base for argument in arguments for part in s.walk(argument) if isinstance(part, s.Index)}
    if any((declared := types.types.get(part)) and declared.dimensions for part in named if part not in indexed):
        return False
    return _covers(term, variate, name, kind.dimensions)


def _covers(term: Term, variate: s.Expression, name: str, sizes: Sequence[s.Expression | None]) -> bool:
    """Whether the term stands in a loop over each of these sizes, and its variate is the part that they pick."""
    loops = [loop for loop in term.loops if isinstance(loop, s.For)]
    ranges = [writing.expression(s.Span(s.Literal("1"), size)) for size in sizes]
    if len(loops) < len(term.loops) or [writing.expression(loop.over) for loop in loops] != ranges:
        return False
    if loops and (loops[-1].body.body.count(term.statement) != 1 or any(map(_jumps, loops))):
        return False
    entry = s.Index(s.Name(name), tuple(s.Name(loop.name) for loop in loops)) if loops else s.Name(name)
    return writing.expression(variate) == writing.expression(entry)


def _shown_mass(terms: list[Term], reading: Reading) -> float | None:
    """If one term gives each entry a density exactly once: an entry's log mass, less its log Jacobian at zero."""
    term, *others = terms
    name, *more = _variates(term)
    (density,), kind = term.flow.densities, reading.program.declared("parameters")[name]
    if others or more or name in density.given.parameters or term.control.conditions or not _suits(term, kind):
        return None
    if density.family.startswith("multi_") or not isinstance(term.statement, s.Tilde | s.Increment):
        return None
    node, variate = density.node, density.left
    is_repeated = reading.shapes.is_scalar(variate) and not all(map(reading.shapes.is_scalar, node.arguments))
    if isinstance(variate, s.Call) and variate.name == "to_vector":
        variate = variate.arguments[0]
    if is_repeated or not _covers(term, variate, name, shapes.extents(kind)[: len(term.loops)]):
        return None
    if kind.bound("upper"):
        return math.log(4)  # the logistic function has a slope of a quarter
    return -math.log(2) if kind.bound("lower") and density.family in _SYMMETRIC else 0.0


def _jumps(loop: s.For) -> bool:
    """Whether some rounds of the loop may skip a statement."""
    return any(isinstance(part, s.Jump | s.If) for part in s.walk(loop))


def _lowest(terms: list[Term], reading: Reading, long: set[str]) -> Iterator[tuple[Names, list[Term], bool]]:
    """Parameters that have no children, with their terms, and whether the text alone shows their mass to be 1.

    One with no parents either is no level, unless it is among the `long`, which are costly to measure.
    """
    declared = reading.program.declared("parameters")
    for names in dict.fromkeys(filter(None, map(_variates, terms))):
        own = [term for term in terms if term.reach.parameters & names]
        name, *others = names
        if len(own) == 1 and not others and _is_whole(own[0], name, declared[name], reading.shapes):
            yield names, own, True
        has_parents = joined(term.reach for term in own).parameters - names
        if (has_parents or names <= long) and all(
            _variates(term)
            and _variates(term) <= names
            and all(_suits(term, declared[name]) for name in _variates(term))
            for term in own
        ):
            yield names, own, False


def find(bound: Bound, terms: list[Term], point: Floats) -> Hierarchy | None:
    """`terms` are those of the prior, which is positive at `point`. None if no level can be set aside."""
    reading = bound.written.reading
    if not all(term.switchable for term in reading.terms):
        return None
    declared, blank = reading.program.declared("parameters"), bound.density((), likelihood=False)
    tied: set[str] = set()  # by a bound, an offset or a multiplier
    for name, kind in declared.items():
        if others := joined(reading.flows.of[limit.value] for limit in kind.bounds).parameters:
            tied |= {name, *others}

    def is_passed_by(term: Term) -> bool:
        if not term.control.conditions or term.control.parameters or not _variates(term):
            return False
        return bool(bound.density([term], likelihood=False)(point[None])[0] == blank(point[None])[0])

    def is_free(inside: np.ndarray, is_tied: bool) -> bool:
        """Simplexes and matrices show their whole range in small steps, and become singular in large ones."""
        normals = np.random.default_rng(0).normal(size=(len(_WALL_SEARCH), len(point)))
        wide = point + _WALL_SEARCH[:, None] * normals * np.maximum(1, abs(point) / 10)
        probes = np.where(inside, spread_of_tied(int(inside.sum())) * normals if is_tied else wide, point)
        return bool(np.isfinite(blank(probes, jacobian=False)).all())

    rest = [term for term in terms if not is_passed_by(term)]
    levels: list[Level] = []
    long = {name for name in declared if blank.labels.count(name) > LONG}

    def level(names: Names, own: list[Term], inside: np.ndarray, is_normalised: bool) -> Level:
        found = Level(np.flatnonzero(inside), bound.density(own, likelihood=False), is_normalised)
        if is_normalised:
            (name,) = names
            shape = blank.shaped(name, np.zeros(len(blank.layout.parameters[name]))).shape
            return found._replace(copies=math.prod(shape[: len(declared[name].dimensions)]))
        each = _shown_mass(own, reading) if names <= long else None
        return found if each is None else found._replace(shown=each * len(found.coordinates))

    while True:
        for names, own, is_normalised in _lowest(rest, reading, long):
            inside = np.isin(blank.labels, list(names))
            if inside.any() and not names & tied and is_free(inside, is_normalised):
                levels.append(level(names, own, inside, is_normalised))
                rest = [term for term in rest if term not in own]
                break
        else:
            return Hierarchy(levels, bound.density(rest, likelihood=False), blank) if levels else None
