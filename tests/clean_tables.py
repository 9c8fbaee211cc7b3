"""Simulated tables as they come from the bench, in which every row is data."""

import numpy as np
import pandas as pd

VALUES = {
    "small whole numbers": lambda rng, n: rng.integers(1, 4, n),
    "counts with zeros": lambda rng, n: rng.poisson(rng.choice([0.5, 2, 6]), n),
    "colonies": lambda rng, n: rng.negative_binomial(2, 0.05, n),
    "scores": lambda rng, n: rng.integers(1, 6, n),
    "outcomes": lambda rng, n: rng.integers(0, 2, n),
    "halves": lambda rng, n: rng.integers(0, 9, n) / 2,
    "tens": lambda rng, n: 10 * rng.integers(0, 11, n),
    "folds of a control": lambda rng, n: np.where(np.arange(n) < n // 2, 1, rng.lognormal(0, 0.5, n).round(2)),
    "titres": lambda rng, n: 10 * 2 ** rng.integers(0, 7, n),
    "skewed": lambda rng, n: rng.lognormal(1, 3, n).round(1),
    "weights": lambda rng, n: rng.normal(22, 1, n).round(1),
    "series": lambda rng, n: rng.choice([1, 2, 5, 0.1, 25]) * (rng.integers(2) + np.arange(n)),
}
DOSES = [[0, 1, 2, 3, 4, 5], [0, 10, 20, 30, 60, 120], [0, 0.1, 0.3, 1, 3, 10], [1, 2, 4, 8, 16, 32], [100, 50, 25, 0]]
NAMES = ["Ann", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal"]


def _crossed(**factors):
    return pd.MultiIndex.from_product(factors.values(), names=list(factors)).to_frame(index=False)


def _rows(rng, least, most):
    return pd.DataFrame(index=range(rng.integers(least, most + 1)))


def _groups(rng):
    return ["wt", "ko", "rescue", "sham"][: rng.integers(2, 5)]


def _numbered(table):
    return table.assign(id=[f"m{row + 1}" for row in range(len(table))])[["id", *table]]


def _long(rng):
    return _crossed(group=_groups(rng), rep=range(1, rng.integers(4, 7)))


def _doses(rng):
    return _crossed(dose=DOSES[rng.integers(len(DOSES))], rep=range(rng.integers(1, 4)))[["dose"]]


# Each gives the columns that label the rows, and how many columns of values follow them.
LAYOUTS = {
    "one column": lambda rng: (_rows(rng, 3, 12), 1),
    "wide": lambda rng: (_rows(rng, 2, 4), rng.integers(2, 7)),
    "wide and longer": lambda rng: (_rows(rng, 5, 12), rng.integers(2, 5)),
    "named rows": lambda rng: (pd.DataFrame({"name": NAMES[: rng.integers(3, 9)]}), rng.integers(1, 4)),
    "groups": lambda rng: (_long(rng)[["group"]], rng.integers(1, 3)),
    "replicates": lambda rng: (_long(rng), 1),
    "shuffled": lambda rng: (_long(rng)[["group"]].sample(frac=1, random_state=rng), 1),
    "a last group of one": lambda rng: (pd.DataFrame({"group": [*_long(rng).group, "blank"]}), 1),
    "subjects and units": lambda rng: (_numbered(_long(rng)[["group"]]).assign(unit="mg"), 2),
    "visits": lambda rng: (_crossed(subject=NAMES[: rng.integers(2, 7)], day=[0, 7, 14, 21][: rng.integers(2, 5)]), 1),
    "factors": lambda rng: (_crossed(sex=["f", "m"], group=_groups(rng), dose=[0, 5, 10], rep=[1, 2]), 1),
    "doses": lambda rng: (_doses(rng), rng.integers(1, 4)),
}


def simulate(rng, layout, values):
    table, width = LAYOUTS[layout](rng)
    table = table.assign(**{name: VALUES[values](rng, len(table)) for name in "abcdef"[:width]})
    return table.to_csv(index=False, float_format="%g"), len(table)
