"""A formula's columns, reduced to the cross-products that stan/designs/normal.stan reads.

One unit is the main one. Its effects, and those of the units inside it, are local: they touch only its own rows.
All else is dense. The reduction is made once, and serves every formula with fewer fixed terms.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from pymodels.base import limits
from pymodels.base.arrays import Floats, Ints
from pymodels.base.names import lookup
from pymodels.data.observations import Factor, Observations
from pymodels.language.formulas import Formula, Random, Term
from pymodels.models.formulas.coding import Coding, combined, first_rows

_ROUNDING = 1e-12  # a share of the largest eigenvalue or singular value, below which a direction is absent
_DIGITS = 9  # to which two units' cross-products must agree for them to share a pattern


class Block(NamedTuple):
    """The columns of one random term, such as (dose | mouse)."""

    random: Random
    unit: Factor
    values: Floats  # rows by the effects that each level has
    slot: Ints | None = None  # if it is local: which of its main unit's levels of it each row has

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def copies(self) -> int:
        """How many times its effects stand among the local or the dense columns."""
        return len(self.unit.labels) if self.slot is None else int(self.slot.max()) + 1

    def matrix(self, rows: Ints) -> sparse.csr_array:
        places = (self.unit.codes if self.slot is None else self.slot)[rows]
        columns = places[:, None] * self.width + np.arange(self.width)
        entries = self.values[rows].ravel(), columns.ravel(), np.arange(len(rows) + 1) * self.width
        return sparse.csr_array(entries, (len(rows), self.copies * self.width))


def _slots(inner: Factor, outer: Factor) -> Ints | None:
    """None unless each level of `inner` lies in one level of `outer`."""
    owners = outer.codes[first_rows(inner.codes)]
    if (owners[inner.codes] != outer.codes).any():
        return None
    return pd.Series(owners).groupby(owners).cumcount().to_numpy()[inner.codes]


def _around(main: Factor, blocks: list[Block]) -> list[Block]:
    """The local ones first."""
    placed = [block._replace(slot=_slots(block.unit, main)) for block in blocks]
    return sorted(placed, key=lambda block: block.slot is None)


def _work(main: Factor, blocks: list[Block], fixed: int) -> float:
    """Roughly the operations in one evaluation of the density."""
    sizes = [(block.slot is None, block.copies * block.width) for block in _around(main, blocks)]
    local, dense = sum(size for is_dense, size in sizes if not is_dense), fixed + sum(a * b for a, b in sizes)
    return len(main.labels) * local * (local + dense) ** 2 + dense**3


class Columns:
    """`y` is standardised. The dense columns are the constant, the fixed terms, the other units' effects, and y.

    Rows that are not `telling` stay out of `within` and `patterns`, as if they had not been measured.
    """

    def __init__(
        self,
        data: Observations,
        formula: Formula,
        y: Floats,
        main: str | None = None,
        telling: np.ndarray | None = None,
    ) -> None:
        self.formula, self.y, self.size = formula, y, len(y)
        self._telling = np.ones(self.size, bool) if telling is None else telling
        self.coding = coding = Coding(data, formula.predictors)
        ends = np.cumsum([1, *map(coding.width, formula.fixed)])
        self.spans = {term: range(start, end) for term, start, end in zip(formula.fixed, ends, ends[1:], strict=False)}
        self.fixed_count = int(ends[-1])
        limits.enforce("effects outside the largest unit", self.fixed_count)
        limits.enforce("effects of one unit", sum(coding.width(t) for random in formula.random for t in random.terms))

        known = {unit.name: unit for unit in data.units}
        units = {random.unit: known[lookup(random.unit, known, "unit")] for random in formula.random}
        blocks = [
            Block(random, units[random.unit], coding.columns(random.terms, coding.observed, self.size))
            for random in formula.random
        ]
        cheapest = min(units.values(), key=lambda unit: _work(unit, blocks, self.fixed_count), default=None)
        self.main = cheapest if main is None else units[lookup(main, units, "unit")]
        self.blocks = _around(self.main, blocks) if self.main else []
        self.local = [block for block in self.blocks if block.slot is not None]
        self.others = self.blocks[len(self.local) :]
        self.local_count = sum(block.copies * block.width for block in self.local)
        self.other_count = sum(block.copies * block.width for block in self.others)
        limits.enforce("effects of one unit", self.local_count)
        limits.enforce("effects outside the largest unit", self.fixed_count + self.other_count)

        self.unit = self.main.codes if self.main else np.zeros(self.size, np.int64)
        self.unit_count = len(self.main.labels) if self.main else 0
        self.z = np.hstack([np.zeros((self.size, 0)), *(b.matrix(np.arange(self.size)).toarray() for b in self.local)])
        self.row, self.distinct = self._distinct_rows()
        self.total = self.cross_products(np.arange(self.size))

    def _distinct_rows(self) -> tuple[Ints, sparse.csr_array]:
        """The distinct rows of the dense columns but y, and which of them each observation has."""
        terms = [*self.formula.fixed, *(term for block in self.others for term in block.random.terms)]
        keys = [self.coding.observed[name] for name in dict.fromkeys(name for term in terms for name in term)]
        row = combined([*keys, *(block.unit.codes for block in self.others)], self.size)
        rows = first_rows(row)
        fixed = self.coding.columns([(), *self.formula.fixed], self.coding.at_rows(rows), len(rows))
        return row, sparse.hstack([sparse.csr_array(fixed), *(block.matrix(rows) for block in self.others)], "csr")

    def cross_products(self, rows: Ints) -> Floats:
        used, place = np.unique(self.row[rows], return_inverse=True)
        x, y = self.distinct[used], self.y[rows]
        with_y = x.T @ np.bincount(place, y)
        square = (x.T @ (sparse.diags_array(np.bincount(place).astype(float)) @ x)).toarray()
        return np.block([[square, with_y[:, None]], [with_y, y @ y]])

    def sums_by(self, codes: Ints, weights: Floats) -> Floats:
        """For each code, the weighted sum of its rows of the dense columns."""
        gather = sparse.csr_array((weights, (codes, self.row)), (codes.max() + 1, self.distinct.shape[0]))
        return np.column_stack([(gather @ self.distinct).toarray(), np.bincount(codes, weights * self.y)])

    @cached_property
    def patterns(self) -> tuple[Ints, Floats, Floats]:
        """Each main unit's pattern; each pattern's R, whose square is that of a unit's local columns; and the units'
        dense columns in the orthonormal basis that goes with R. Matrices are held as (row, unit, column)."""
        q, count = self.local_count, self.unit_count
        if not q:
            return np.zeros(0, np.int64), np.zeros((0, 0, 0)), np.zeros((0, 0, len(self.total)))
        gather = sparse.csr_array((self._telling.astype(float), (self.unit, np.arange(self.size))))
        squares = np.stack([gather @ (self.z * column[:, None]) for column in self.z.T], axis=1)
        _, first, pattern = np.unique(
            squares.reshape(count, -1).round(_DIGITS) + 0.0, axis=0, return_index=True, return_inverse=True
        )
        values, vectors = np.linalg.eigh(squares[first])
        roots = np.sqrt(np.where(values > _ROUNDING * values[:, -1:], values, 0))
        inverse = np.divide(1, roots, out=np.zeros_like(roots), where=roots > 0)
        mixed = np.stack([self.sums_by(self.unit, column * self._telling) for column in self.z.T], axis=1)
        projected = (vectors * inverse[:, None, :]).swapaxes(1, 2)[pattern] @ mixed
        return pattern, (vectors * roots[:, None, :]).transpose(2, 0, 1), projected.swapaxes(0, 1)

    @cached_property
    def within(self) -> Floats:
        flat = self.patterns[2].reshape(-1, len(self.total))
        total = self.total if self._telling.all() else self.cross_products(np.flatnonzero(self._telling))
        return total - flat.T @ flat

    @cached_property
    def stand_ins(self) -> tuple[Ints, Floats]:
        """For each pattern, as few made-up units as have the cross-products of all its real ones."""
        pattern, roots, projected = self.patterns
        q, _, width = projected.shape
        parts = []
        for members in np.split(np.argsort(pattern), np.cumsum(np.bincount(pattern))[:-1]) if q else ():
            flat = projected[:, members].swapaxes(0, 1).reshape(len(members), -1)
            if len(members) > 1:
                _, sizes, directions = np.linalg.svd(flat, full_matrices=False)
                flat = (sizes[:, None] * directions)[sizes > _ROUNDING * sizes[0]]
            parts.append(flat.reshape(-1, q, width).swapaxes(0, 1))
        owners = np.repeat(np.arange(roots.shape[1]), [part.shape[1] for part in parts] or 0)
        return owners, np.concatenate(parts, axis=1) if parts else projected

    def fixed_map(self, terms: tuple[Term, ...]) -> Floats:
        """From the constant and fixed columns here to a model's: the constant, its factors' terms, then all that have
        a covariate. Those are centred and made orthogonal with a mean square of 1, as Zellner's prior needs."""
        plain = [column for term in terms if not self.coding.has_covariate(term) for column in self.spans[term]]
        sloped = [column for term in terms if self.coding.has_covariate(term) for column in self.spans[term]]
        mapping = np.eye(self.fixed_count)[:, [0, *plain, *sloped]]
        if sloped:
            means = self.total[0, sloped] / self.size
            covariance = self.total[np.ix_(sloped, sloped)] / self.size - np.outer(means, means)
            mapping[0, -len(sloped) :] = -means
            mapping[:, -len(sloped) :] @= np.linalg.inv(np.linalg.cholesky(covariance)).T
        return mapping

    def dense_map(self, terms: tuple[Term, ...]) -> Floats:
        return linalg.block_diag(self.fixed_map(terms), np.eye(self.other_count + 1))
