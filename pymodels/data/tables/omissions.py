"""The account of the rows that are left out."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pymodels.base.arrays import Ints
from pymodels.base.names import spans


class Omission(NamedTuple):
    """The rows that are left out for one reason."""

    reason: str
    numbers: Ints  # their lines, or with no file their positions from 1
    owners: Ints  # for each, the position of the remaining row that it is counted with in a screen, or -1


def among(omissions: Iterable[Omission], positions: Ints) -> list[Omission]:
    """Those that are counted with the rows at these positions."""
    found = []
    for reason, numbers, owners in omissions:
        ours = np.isin(owners, positions)
        found.append(Omission(reason, numbers[ours], owners[ours]))
    return found


def describe(omissions: Iterable[Omission], noun: str) -> tuple[str, ...]:
    return tuple(
        f"{reason}: {noun if len(set(numbers)) == 1 else f'{noun}s'} {spans(numbers.tolist())}"
        for reason, numbers, _ in omissions
        if len(numbers)
    )
