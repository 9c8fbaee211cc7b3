"""What a formula needs of the data. Each refusal names the terms or the unit."""

from itertools import combinations

import numpy as np

from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.language.formulas import Term
from pymodels.models.formulas.coding import combined
from pymodels.models.formulas.columns import Columns

_COLLINEAR = 1e-9  # of a column's sum of squares; a direction with less is taken as explained by the others
_NO_NOISE = 1e-11  # of y's sum of squares; below that, rounding in the cross-products would show in the evidence


def _spectrum(square: Floats, diagonal: Floats) -> tuple[Floats, Floats]:
    """The directions that count, scaled so that each has a sum of squares of 1; and their eigenvalues."""
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    values, vectors = np.linalg.eigh(square * np.outer(scale, scale))
    kept = values > _COLLINEAR
    return scale[:, None] * vectors[:, kept] / np.sqrt(values[kept]), values[kept]


def _rank(columns: Columns, terms: list[Term]) -> int:
    used = [0, *(column for term in terms for column in columns.spans[term])]
    square = columns.total[np.ix_(used, used)]
    return len(_spectrum(square, np.diag(square))[1])


def _check_term(columns: Columns, term: Term) -> None:
    """A factor's term may lack some cells, as its prior fills them. Zellner's prior needs all its columns."""
    coding = columns.coding
    others = [other for other in columns.formula.fixed if not set(term) <= set(other)]

    def is_lost(among: list[Term]) -> bool:
        sloped = [other for other in among if coding.has_covariate(other)]
        is_short = _rank(columns, [*sloped, term]) < _rank(columns, sloped) + coding.width(term)
        return (coding.has_covariate(term) and is_short) or _rank(columns, [*among, term]) == _rank(columns, among)

    if not is_lost(others):
        return
    for other in list(others):
        if is_lost(fewer := [kept for kept in others if kept != other]):
            others = fewer
    name, partners = ":".join(term), " and ".join(":".join(other) for other in others)
    if not others:
        raise InputError(f"The data have too few distinct rows to tell anything of {name}. Leave it out.")
    kind = "collinear" if coding.has_covariate(term) else "confounded"
    raise InputError(f"{name} is {kind} with {partners}: the data cannot tell their effects apart. Leave one out.")


def _check_units(columns: Columns, has_noise: bool) -> None:
    units, count = {block.unit.name: block.unit for block in columns.blocks}, columns.fixed_count
    fixed = columns.total[:count, :count]
    for name, unit in units.items():
        if has_noise and len(unit.labels) == columns.size:
            raise InputError(f"Each {name} has one row, so its effect cannot be told from the noise. Leave it out.")
        if len(unit.labels) <= count:
            sums = columns.sums_by(unit.codes, np.ones(columns.size))[:, :count]
            if np.sum((sums @ _spectrum(fixed, np.diag(fixed))[0]) ** 2) > columns.size * (1 - _COLLINEAR):
                raise InputError(
                    f"{name} is confounded with {' and '.join(':'.join(term) for term in columns.formula.fixed)}:"
                    f" with one {name} in each group, groups cannot be told from units. It takes replicates."
                )
    for one, other in combinations(units.values(), 2):
        if combined([one.codes, other.codes], columns.size).max() + 1 == len(one.labels) == len(other.labels):
            raise InputError(f"The units {one.name} and {other.name} group the rows alike. Leave one out.")
    for block in columns.blocks:
        for name in dict.fromkeys(name for term in block.random.terms for name in term):
            cells = combined([block.unit.codes, columns.coding.observed[name]], columns.size).max() + 1
            if cells == len(block.unit.labels):
                raise InputError(
                    f"{name} does not vary within any {block.unit.name}, so leave it out of {block.random}."
                )


def residuals(columns: Columns) -> tuple[float, int]:
    """The sum of squares that no effects can explain, and its degrees of freedom."""
    within = columns.within
    directions, values = _spectrum(within[:-1, :-1], np.diag(columns.total)[:-1])
    pattern, roots, _ = columns.patterns
    freedom = columns.size - len(values) - int(roots.any(axis=2)[:, pattern].sum())
    return float(within[-1, -1] - np.sum((within[-1, :-1] @ directions) ** 2)), freedom


def check_noise(columns: Columns) -> None:
    """If the terms leave room for noise and there is none, the evidence is infinite."""
    squares, freedom = residuals(columns)
    if freedom > 0 and squares < _NO_NOISE * columns.size:
        raise InputError(f"{columns.formula} fits every value exactly. Were rows copied, or y computed from the terms?")


def check(columns: Columns, has_noise: bool) -> None:
    """`has_noise` says that the rows have a scatter of unknown size."""
    if _rank(columns, list(columns.formula.fixed)) < columns.fixed_count:
        for term in reversed(columns.formula.fixed):
            _check_term(columns, term)
    _check_units(columns, has_noise)
