"""How often a comparison stops to ask for unit=, on simulated rows that are independent and that are not.

Usage: python benchmarks/units.py [TABLES]. No Stan model is fitted.

Pass rule: on independent rows, the share of stops is at most 1% plus three standard errors.
"""

import sys

import numpy as np
import pandas as pd

from pymodels import InputError
from pymodels.data.selection import Selection, select

SEED, RATE = 2027, 0.01


def nested(rng, units, rows, share=0.0, name="mouse", restart=False, noise="normal"):
    """Two arms of `units` each. `share` is the part of the variance that lies between units."""
    unit = np.repeat(np.arange(2 * units), rng.integers(*rows, 2 * units) if isinstance(rows, tuple) else rows)
    errors = rng.normal(size=len(unit))
    if noise == "awkward":
        errors = np.exp(1.5 * errors) * np.where(unit < units, 1, 5)
    y = np.sqrt(share) * rng.normal(size=2 * units)[unit] + np.sqrt(1 - share) * errors
    return pd.DataFrame({"y": y, "arm": unit // units, name: 1 + (unit % units if restart else unit)})


def many_columns(rng):
    table = nested(rng, 6, 5)
    return table.assign(**{f"c{n}": rng.integers(1, 4, len(table)) + 3 * table.arm * (n % 2) for n in range(20)})


def made_from_y(rng):
    table = nested(rng, 1, 40)[["y", "arm"]]
    y = table.y + 6 * table.arm
    quartile = y.groupby(table.arm).transform(lambda part: pd.qcut(part, 4, labels=False))
    return table.assign(y=y, rounded=y.round(), band=pd.cut(y, 8).astype(str), quartile=quartile)


def second_factor(rng, name):
    table = nested(rng, 3, 10, name=name, restart=True)
    return table.assign(y=table.y + table[name])


def related_count(rng):
    table = nested(rng, 1, 60)[["y", "arm"]]
    return table.assign(leaves=(table.y + rng.normal(size=120) + 10 * table.arm + 5).round())


INDEPENDENT = {
    "3 mice an arm, 20 rows each": lambda rng: nested(rng, 3, 20),
    "3 mice an arm, 3 rows each": lambda rng: nested(rng, 3, 3),
    "skewed, unequal spreads, 1 to 20 rows each": lambda rng: nested(rng, 5, (1, 21), noise="awkward"),
    "20 other columns of labels": many_columns,
    "bins and a rounded copy of y": made_from_y,
    "a count that rises with y": related_count,
    "a second factor, dose 1, 2, 3": lambda rng: second_factor(rng, "dose"),
    "the same, named q": lambda rng: second_factor(rng, "q"),
}
DESIGNS = {
    "2 mice an arm, 20 rows each": {"units": 2, "rows": 20},
    "3 mice an arm, 20 rows each": {"units": 3, "rows": 20},
    "3 mice an arm, 3 rows each": {"units": 3, "rows": 3},
    "10 mice an arm, 5 rows each": {"units": 10, "rows": 5},
    "3 and 20, labels restart": {"units": 3, "rows": 20, "restart": True},
    "3 and 20, named q": {"units": 3, "rows": 20, "name": "q"},
    "3 and 20, named q, labels restart": {"units": 3, "rows": 20, "name": "q", "restart": True},
}


def share_stopped(make, count):
    rng, stops = np.random.default_rng(SEED), 0
    for _ in range(count):
        table = make(rng)
        select(table, Selection(y="y", by="arm", unit=False))  # any other error must not count as a stop
        try:
            select(table, Selection(y="y", by="arm"))
        except InputError:
            stops += 1
    return stops / count


def main(count=400):
    most = RATE + 3 * np.sqrt(RATE * (1 - RATE) / count)
    print("| independent rows | stopped | passes |\n|---|---|---|")
    for name, make in INDEPENDENT.items():
        rate = share_stopped(make, count)
        print(f"| {name} | {rate:.1%} | {'yes' if rate <= most else 'NO'} |", flush=True)
    print("\n| stopped, by the share of variance between units | 20% | 50% | 90% |\n|---|---|---|---|")
    for name, design in DESIGNS.items():
        rates = [
            share_stopped(lambda rng, share=share, design=design: nested(rng, share=share, **design), count // 4)
            for share in (0.2, 0.5, 0.9)
        ]
        print(f"| {name} | {' | '.join(f'{rate:.0%}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
