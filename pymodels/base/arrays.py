"""Array types, and the random streams that one seed fans out into."""

import hashlib
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type LogDensity = Callable[[Floats], Floats]
"""Points (n, d) to log densities (n,), with -inf where a point is impossible."""
type Gradient = Callable[[Floats], tuple[Floats, Floats]]
"""Points (n, d) to log densities (n,) and their gradients (n, d)."""

NO_ROWS = np.zeros(0, dtype=np.int64)
_BATCH = 2**20  # numbers: a few megabytes, which stay near the processor


def derive_seed(seed: int, *purpose: object) -> int:
    """A seed for one purpose, so that no result depends on what else was computed, or in which order."""
    digest = hashlib.sha256("\0".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


def generator(seed: int, *purpose: object) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *purpose))


def spread(count: int, most: int) -> Ints:
    """At most `most` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def log_mean_exp(values: Floats, axis: int | None = None) -> Floats:
    """Several times quicker than scipy.special.logsumexp, which matters inside loops."""
    top = np.max(values, axis=axis, keepdims=True)
    top[~np.isfinite(top)] = 0
    with np.errstate(divide="ignore"):
        return np.log(np.mean(np.exp(values - top), axis=axis)) + np.squeeze(top, axis=axis)


def in_batches(count: int, each: int) -> list[Ints]:
    """The indices of `count` rows of `each` numbers, in batches of a modest size."""
    return np.array_split(np.arange(count), min(count, 1 + count * each // _BATCH))
