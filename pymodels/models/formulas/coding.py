"""The columns of numbers that a term stands for."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import pandas as pd
from scipy import linalg

from pymodels.base.arrays import Floats, Ints
from pymodels.base.names import lookup
from pymodels.data.observations import Covariate, Factor, Observations
from pymodels.language.formulas import Term

type Places = Mapping[str, np.ndarray]
"""For each column of the table, the codes of its labels or its values."""


def combined(columns: list[np.ndarray], size: int) -> Ints:
    """A code for each distinct combination, from 0 upwards."""
    codes = np.zeros(size, np.int64)
    for column in columns:
        own, values = pd.factorize(column)
        codes = pd.factorize(codes * len(values) + own)[0]
    return codes


def first_rows(codes: Ints) -> Ints:
    return np.unique(codes, return_index=True)[1]


class Coding:
    """A factor has orthonormal contrasts that sum to zero. A covariate is centred, and in units of its sd."""

    def __init__(self, data: Observations, names: list[str]) -> None:
        known: dict[str, Factor | Covariate] = {one.name: one for one in data.factors}
        known |= {one.name: one for one in data.covariates}
        found = {name: known[lookup(name, known, "column")] for name in names}
        self.size = len(data.y)
        self.factors = {name: one for name, one in found.items() if isinstance(one, Factor)}
        values = {name: one.values for name, one in found.items() if isinstance(one, Covariate)}
        self.means = {name: float(column.mean()) for name, column in values.items()}
        self.sds = {name: float(column.std(ddof=1)) for name, column in values.items()}
        self.observed: Places = {**{name: factor.codes for name, factor in self.factors.items()}, **values}
        self._contrasts = {  # in the labels' alphabetical order, so that the order of the rows changes nothing
            name: linalg.helmert(len(factor.labels)).T[np.argsort(np.argsort(factor.labels))]
            for name, factor in self.factors.items()
        }

    def has_covariate(self, term: Term) -> bool:
        return any(name in self.means for name in term)

    def width(self, term: Term) -> int:
        return int(np.prod([len(self.factors[name].labels) - 1.0 for name in term if name in self.factors]))

    def codes(self, names: Term | list[str]) -> Ints:
        return combined([self.observed[name] for name in names], self.size)

    def at_rows(self, rows: Ints) -> Places:
        return {name: column[rows] for name, column in self.observed.items()}

    def _own(self, name: str, places: Places, count: int) -> Floats:
        """A column that `places` leave out is averaged over, which gives 0."""
        if name not in places:
            return np.zeros((count, self.width((name,))))
        if name in self.factors:
            return self._contrasts[name][places[name]]
        return ((places[name] - self.means[name]) / self.sds[name])[:, None]

    def columns(self, terms: list[Term] | tuple[Term, ...], places: Places, count: int) -> Floats:
        def product(left: Floats, right: Floats) -> Floats:
            return (left[:, :, None] * right[:, None, :]).reshape(count, -1)

        ones = np.ones((count, 1))
        parts = [reduce(product, [self._own(name, places, count) for name in term], ones) for term in terms]
        return np.hstack([ones[:, :0], *parts])
