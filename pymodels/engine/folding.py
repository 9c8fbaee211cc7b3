"""A density that is the same under any order of some labels, folded onto one order."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pymodels.base.arrays import Floats, Ints
from pymodels.engine.density import Density


class Axis(NamedTuple):
    name: str
    columns: Ints  # of the parameters' values, label by label. A single one is the share of the first of two labels


@dataclass(frozen=True)
class Labelling:
    axes: tuple[Axis, ...]
    key: Ints  # the columns, one for each label, whose values are put in rising order

    @property
    def count(self) -> int:
        return len(self.key)

    def reordered(self, values: Floats, orders: Ints) -> Floats:
        """Each row of the parameters' values, with its labels in its own order."""
        values, rows = values.copy(), np.arange(len(values))[:, None]
        for _, columns in self.axes:
            own = values[:, columns]
            values[:, columns] = own[rows, orders] if columns.ndim else np.where(orders[:, 0], 1 - own, own)
        return values


class Folded(Density):
    """It is zero wherever the labels are out of order, and higher elsewhere, so its integral is that of the whole."""

    def __init__(self, whole: Density, labelling: Labelling) -> None:
        vars(self).update(vars(whole))
        self._labelling = labelling

    def _gain(self, points: Floats) -> Floats:
        in_order = (np.diff(self.values(points, self._labelling.key)) >= 0).all(axis=1)
        return np.where(in_order, math.lgamma(self._labelling.count + 1), -np.inf)

    def raw(self, points: Floats, jacobian: bool = True) -> Floats:
        heights = self._gain(points)
        inside = np.isfinite(heights)
        heights[inside] += super().raw(points[inside], jacobian)
        return heights

    def gradient(self, points: Floats) -> tuple[Floats, Floats]:
        heights, slopes = super().gradient(points)
        return heights + self._gain(points), slopes

    def recover(self, values: Floats, rng: np.random.Generator) -> Floats:
        """Draws of the whole density become draws of this one."""
        return super().recover(self._labelling.reordered(values, np.argsort(values[:, self._labelling.key])), rng)
