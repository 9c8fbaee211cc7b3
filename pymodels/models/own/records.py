"""The observations that a program's likelihood really is about, read from the records of its rewrite."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pymodels.base.arrays import Floats, Ints
from pymodels.engine.density import Density
from pymodels.language import recording, shapes
from pymodels.language.outcomes import Kind
from pymodels.language.recording import Mode
from pymodels.models.own.written import Bound


class Description(NamedTuple):
    """An entry for each record, in the order of recording.DESCRIPTION."""

    root: Floats
    entry: Floats
    kind: Floats
    weight: Floats
    value: Floats
    variate: Floats


@dataclass(frozen=True)
class Recorded:
    """A bound program whose rewrite writes `count` records."""

    bound: Bound
    count: int

    @classmethod
    def of(cls, bound: Bound, point: Floats) -> Recorded:
        density = bound.density(mode=Mode.DESCRIPTION)
        return cls(
            bound, int(np.nan_to_num(density.values(point[None], density.layout.generated[recording.COUNT]).item()))
        )

    @cached_property
    def _densities(self) -> dict[Mode, Density]:
        return {}

    def values(self, mode: Mode, points: Floats, places: Ints, seed: int = 0) -> Floats:
        if mode not in self._densities:
            self._densities[mode] = self.bound.density(mode=mode, room=self.count)
        density = self._densities[mode]
        return density.values(points, density.layout.generated[recording.RECORDS].start + places, seed)

    def describe(self, point: Floats) -> Description:
        flat = self.values(Mode.DESCRIPTION, point[None], np.arange(self.count * len(Description._fields)))
        return Description(*flat.reshape(self.count, -1).T)

    def variates(self, points: Floats, records: Ints) -> Floats:
        return self.values(Mode.DESCRIPTION, points, (records + 1) * len(Description._fields) - 1)


@dataclass(frozen=True)
class Units:
    """An entry for each observation, in the order of the data."""

    roots: np.ndarray  # the name of its variable; empty for a limit that the program spells out
    entry: Ints  # its place there, from 0
    kind: Ints
    weight: Floats
    value: Floats
    variate: Floats
    main: Ints  # the record that gives it its distribution
    shares: sparse.csr_array  # of each record's log likelihood

    @property
    def is_censored(self) -> np.ndarray:
        return self.kind >= Kind.BELOW


def gather(bound: Bound, found: Description, is_pointwise: bool) -> Units:
    """Records about one entry add up. A tail area at one limit is an observation for each time that it counts."""
    written, count = bound.written, len(found.root)
    names = np.array(["", *(written.roots or ())])
    declared = written.reading.outcomes.subjects.roots
    order = [*written.roles.observed, *(name for name in declared if name not in written.roles.observed), ""]
    root = found.root.astype(np.int64)
    is_limit = np.array([not name or not shapes.rank(declared[name]) for name in names])[root]
    is_limit &= (found.kind >= Kind.BELOW) & (found.weight >= 0) & (found.weight == found.weight.round())
    place = np.where(is_limit, np.arange(count), found.entry).astype(np.int64)
    keys = np.array([order.index(name) for name in names])[root] * (place.max() + 1) + place
    unit = np.unique(keys, return_inverse=True)[1]
    by_kind = np.lexsort((-found.kind, unit))
    main = by_kind[np.flatnonzero(np.diff(unit[by_kind], prepend=-1))]
    kind = found.kind[main].astype(np.int64)
    speaks = (found.kind == kind[unit]) & ((kind[unit] != Kind.NOTHING) | (np.arange(count) == main[unit]))
    weight = np.bincount(unit, found.weight * speaks) if is_pointwise else np.ones(len(main))
    shares = sparse.csr_array((np.ones(count), (unit, np.arange(count))))
    times = np.where(is_limit[main], weight, weight != 0).astype(np.int64)
    rows, parts = np.repeat(np.arange(len(main)), times), np.where(is_limit[main], weight, 1)
    return Units(
        names[root[main]][rows],
        found.entry[main][rows].astype(np.int64) - 1,
        np.maximum(kind, Kind.MASS)[rows],  # the weight of a branch, alone, is the probability of its observation
        weight[rows] / parts[rows],
        found.value[main][rows],
        found.variate[main][rows],
        main[rows],
        sparse.csr_array(sparse.diags_array(1 / parts[rows]) @ shares[rows]),
    )
