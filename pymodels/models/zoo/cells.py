"""Observations reduced to the cells that stan/data.stan describes."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from pymodels.base.arrays import Floats, Ints

SHORTCUT_TOLERANCE = 1e-4  # in log density, between compressed cells and exact ones
FEW_ROWS = 100  # with no more, scoring them all is quicker than loading other data
_NODES = 10  # in a stretch of x: a polynomial of degree 9 follows a smooth curve across it
_LOGIT_STEP = 1.5  # about one sd at the centre, well within the reach of a polynomial through the nodes
_WEIGHTS_COST = 3  # how many times as long a weighted Student-t cell takes as one in Stan's own density
_LEAST_COUNT = 1e-6  # of observations at a node; less means that the x are too bunched for so many nodes
_HALVINGS = 0.5 ** np.arange(1, 40)  # where stretches end, over twelve decades of x
_NEAR_ZERO = 1 / 8  # of the range: if x starts this near to zero, the stretches towards zero serve its start too
_LAST_EDGE = 0.75  # of the range, to split the longest stretch


class Cells(NamedTuple):
    key: Floats  # x, or the group
    mean: Floats
    size: Floats
    squares: Floats

    def take(self, which: slice) -> Cells:
        return Cells(*(values[which] for values in self))

    def as_data(self) -> Floats:
        return np.array([self.mean, self.size, np.sqrt(self.size), self.squares])


def single(key: Floats | Ints, y: Floats) -> Cells:
    return Cells(key.astype(float), y, np.ones(len(y)), np.zeros(len(y)))


def pooled(key: Floats | Ints, y: Floats) -> Cells:
    """Sufficient statistics under normal noise, for each value of the key."""
    keys, first, cell, count = np.unique(key, return_index=True, return_inverse=True, return_counts=True)
    mean = y[first] + np.bincount(cell, y - y[first][cell]) / count
    return Cells(keys.astype(float), mean, count.astype(float), np.bincount(cell, (y - mean[cell]) ** 2))


def tallied(group: Ints, counts: Floats) -> Cells:
    values, cell = np.unique(counts, return_inverse=True)
    keys, times = np.unique(group * len(values) + cell, return_counts=True)
    return Cells((keys // len(values)).astype(float), values[keys % len(values)], times.astype(float), 0.0 * times)


def _gauss(cells: Cells) -> Cells:
    """Cells at the Gauss nodes of these x (Golub & Welsch 1969). Their sum of squares about a curve is the same
    wherever a polynomial through the nodes follows the curve."""
    if len(cells.key) <= _NODES:
        return cells
    middle, half = (cells.key[-1] + cells.key[0]) / 2, (cells.key[-1] - cells.key[0]) / 2
    t, root = (cells.key - middle) / half, np.sqrt(cells.size)
    basis = np.linalg.qr(np.polynomial.legendre.legvander(t, _NODES - 1) * root[:, None])[0]
    nodes, vectors = np.linalg.eigh(basis.T @ (t[:, None] * basis))
    rotated = basis @ vectors
    shares = rotated * root[:, None] * (root @ rotated)  # how much of each cell each node stands for
    count = shares.sum(axis=0)
    mean = cells.mean[0] + (cells.mean - cells.mean[0]) @ shares / count
    squares = (shares * ((cells.mean[:, None] - mean) ** 2 + (cells.squares / cells.size)[:, None])).sum(axis=0)
    return Cells(middle + half * nodes, mean, count, squares) if count.min() > _LEAST_COUNT else cells


def compressed(cells: Cells) -> Cells:
    """Far fewer cells that give a smooth curve the same likelihood; or the same cells, if there is little to gain.

    Stretches of x shrink towards the smallest x and towards zero, where curves bend most.
    """
    x = cells.key
    near_zero = x[-1] * _HALVINGS if x[0] >= 0 else []
    starts_near_zero = 0 <= x[0] < _NEAR_ZERO * np.ptp(x)
    near_start = x[0] + np.ptp(x) * _HALVINGS[: 2 if starts_near_zero else 4]
    edges = np.searchsorted(x, np.concatenate([near_zero, near_start, [x[0] + _LAST_EDGE * np.ptp(x)]]))
    parts = [_gauss(cells.take(slice(*span))) for span in pairwise(np.unique([0, *edges, len(x)]))]
    fewer = Cells(*map(np.concatenate, zip(*parts, strict=True)))
    return fewer if 2 * len(fewer.key) < len(x) else cells


def compressed_values(cells: Cells) -> Cells:
    """Far fewer cells that give any smooth density of y the same sum in each group; or the same, if that gains little.

    The values of a group are cut at quantiles whose logits are evenly spaced, so stretches lengthen into the tails.
    """
    parts = []
    for key in np.unique(cells.key):
        values = np.sort(cells.mean[cells.key == key])
        reach = np.log(len(values))
        cuts = len(values) * special.expit(np.arange(-reach, reach, _LOGIT_STEP))
        for stretch in np.split(values, np.unique(np.maximum(cuts.astype(int), 1))):
            nodes = _gauss(pooled(stretch, stretch))
            parts.append(Cells(np.full(len(nodes.key), key), nodes.key, nodes.size, np.zeros(len(nodes.key))))
    fewer = Cells(*map(np.concatenate, zip(*parts, strict=True)))
    return fewer if _WEIGHTS_COST * len(fewer.key) < len(cells.key) else cells
