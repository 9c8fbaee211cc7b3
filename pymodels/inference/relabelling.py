"""Finding that a program's density is the same however some components are labelled, as a mixture's is."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import combinations, islice

import numpy as np

from pymodels.base.arrays import Floats, Ints
from pymodels.engine.density import Density
from pymodels.engine.folding import Axis, Labelling

_MOST_LABELS = 20
_MOST_TRIALS = 256  # choices of the axes that go together
_POINTS = 6  # at which a symmetry must hold, to rounding
_MOST_KEYS = 200  # sets of values, one for each label, among which the best ordering is sought
_UNEVEN = 0.15  # a chain with two labels in one order this much more than half the time does not swap them freely


def _axes(density: Density, values: Floats) -> dict[int, list[Axis]]:
    """By the number of labels. Parameters called mu1, mu2 and so on count as one with a further axis."""
    columns, numbered = dict[str, Ints](), defaultdict[str, list[Ints]](list)
    for name, span in density.layout.parameters.items():
        if (shaped := density.shaped(name, np.array(span, float))).dtype == float:
            columns[name] = shaped.astype(np.int64)
            numbered[re.sub(r"\d+", "#", name)].append(columns[name])
    found = defaultdict[int, list[Axis]](list)
    for name, parts in numbered.items():
        if len(parts) > 1 and len({part.shape for part in parts}) == 1:
            found[len(parts)].append(Axis(name, np.stack(parts)))
    for name, own in columns.items():
        for axis, size in enumerate(own.shape):
            found[size].append(Axis(name, np.moveaxis(own, axis, 0)))
        if not own.ndim and ((values[:, own] > 0) & (values[:, own] < 1)).all():
            found[2].append(Axis(name, own))
    return {count: axes for count, axes in found.items() if 1 < count <= _MOST_LABELS}


def _holds(density: Density, labelling: Labelling, values: Floats, heights: Floats) -> bool:
    """A swap and a rotation make every other order."""
    labels = np.arange(labelling.count)
    for order in ([1, 0, *labels[2:]], np.roll(labels, 1)):
        points = density.unconstrain(labelling.reordered(values, np.tile(order, (len(values), 1))))
        if not (
            np.isfinite(points).all() and np.allclose(density(points, jacobian=False), heights, rtol=1e-9, atol=1e-6)
        ):
            return False
    return True


def symmetry(density: Density, points: Floats) -> Labelling | None:
    """The one with the most labels and axes, if there is any. `points` are unrelated, with a finite density."""
    points = points[:_POINTS]
    values, heights = density.values(points), density(points, jacobian=False)
    for count, axes in sorted(_axes(density, values).items(), reverse=True):
        choices = (chosen for size in range(len(axes), 0, -1) for chosen in combinations(axes, size))
        for chosen in islice(choices, _MOST_TRIALS):
            keys = [axis.columns.reshape(count, -1)[:, 0] for axis in chosen if axis.columns.ndim]
            if keys and _holds(density, found := Labelling(chosen, keys[0]), values, heights):
                return found
    return None


def _keys(labelling: Labelling) -> list[Ints]:
    """Values that move with their label, and with no other."""
    once = [
        axis.columns.reshape(labelling.count, -1).T
        for axis in labelling.axes
        if axis.columns.ndim and sum(np.isin(axis.columns, other.columns).any() for other in labelling.axes) == 1
    ]
    return [key for keys in once for key in keys][:_MOST_KEYS]


def ordered(density: Density, labelling: Labelling, chains: Floats) -> Labelling | None:
    """With the key that parts the labels best in these points (chain, draw, coordinate).

    None if every chain swaps the labels freely: they are then no separate modes, but only parameters that are alike.
    """
    values = density.values(chains.reshape(-1, chains.shape[2]))

    def parting(key: Ints) -> float:
        gaps = np.diff(np.sort(values[:, key]))
        return float(np.min(gaps.mean(axis=0) / gaps.std(axis=0)))

    def is_uneven(key: Ints) -> bool:
        rising = (np.diff(values[:, key]) > 0).reshape(*chains.shape[:2], -1).mean(axis=1)
        return bool((abs(rising - 0.5) > _UNEVEN).any())

    keys = list(filter(is_uneven, _keys(labelling)))
    return replace(labelling, key=max(keys, key=parting)) if keys else None
