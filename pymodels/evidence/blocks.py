"""Small blocks of coordinates that are independent of each other, given a few that all share."""

from dataclasses import dataclass

import numpy as np

from pymodels.base.arrays import Floats, Gradient, Ints, in_batches

MOST_SHARED = 1000  # their covariance is dense, and must be fitted from a few thousand draws

_LARGEST_BLOCKS = (1, 2, 3, 4, 6, 8, 16, 32)  # that are tried. The last cuts a time series of 20,000 into few enough
_SHARED_A_SIZE = 4  # one more coordinate in a block, which costs a gradient at every point, must save so many shared
_ROUNDING = 1e-10  # of a gradient: a smaller change is no link


@dataclass(frozen=True)
class Blocks:
    """Only the speed of an estimate rests on these being right, and never its value."""

    shared: Ints
    by_size: list[Ints]  # for each size that occurs, the coordinates of each block in a row

    @property
    def own(self) -> Ints:
        """The coordinates of all the blocks, one after another."""
        return np.concatenate([np.zeros(0, np.int64), *(blocks.ravel() for blocks in self.by_size)])

    @property
    def largest(self) -> int:
        return max((blocks.shape[1] for blocks in self.by_size), default=0)

    def split(self, values: Floats) -> list[Floats]:
        """Values in the order of `own` as arrays (point, block, place), one for each size."""
        parts = np.split(values, np.cumsum([blocks.size for blocks in self.by_size]), axis=1)
        return [part.reshape(len(values), *blocks.shape) for part, blocks in zip(parts, self.by_size, strict=False)]

    @staticmethod
    def joined(parts: list[Floats], count: int) -> Floats:
        return np.hstack([np.zeros((count, 0)), *(part.reshape(count, -1) for part in parts)])


def _links(gradient: Gradient, here: Floats, there: Floats) -> list[Ints | None]:
    """For each coordinate, those whose gradient changes with it; None if they are too many for it to be in a block."""
    slopes, links = gradient(here[None])[1], list[Ints | None]()
    for moved in in_batches(len(here), len(here)):
        probes = np.tile(here, (len(moved), 1))
        probes[np.arange(len(moved)), moved] = there[moved]
        for changed in ~(abs(gradient(probes)[1] - slopes) <= _ROUNDING * abs(slopes)):
            links.append(np.flatnonzero(changed) if changed.sum() <= MOST_SHARED + _LARGEST_BLOCKS[-1] else None)
        if sum(link is None for link in links) > MOST_SHARED:
            return [None] * len(here)
    return links


def _grown(links: list[Ints | None], largest: int) -> Blocks:
    """From the least linked upwards, each coordinate joins its neighbours' blocks unless that makes one too large."""
    block_of, members = np.full(len(links), -1), dict[int, list[int]]()
    linked = [(place, link) for place, link in enumerate(links) if link is not None]
    for place, link in sorted(linked, key=lambda pair: len(pair[1])):
        touched = set(block_of[link].tolist()) - {-1}
        if sum(len(members[block]) for block in touched) < largest:
            members[place] = sorted([place, *(other for block in touched for other in members.pop(block))])
            block_of[members[place]] = place
    sizes = sorted(set(map(len, members.values())))
    by_size = [np.array([block for block in members.values() if len(block) == size]) for size in sizes]
    return Blocks(np.flatnonzero(block_of < 0), by_size)


def find(gradient: Gradient, here: Floats, there: Floats) -> Blocks:
    """From two draws. Where too much is shared, every coordinate is taken as independent."""
    links, d = _links(gradient, here, there), len(here)
    tried = [_grown(links, largest) for largest in _LARGEST_BLOCKS]
    best = min(tried, key=lambda blocks: len(blocks.shared) + _SHARED_A_SIZE * blocks.largest)
    if len(best.shared) > MOST_SHARED:
        return Blocks(np.zeros(0, np.int64), [np.arange(d)[:, None]])
    # Fewer blocks than this are no latent variables, and are fitted better together with the rest.
    return best if sum(map(len, best.by_size)) > _SHARED_A_SIZE else Blocks(np.arange(d), [])
