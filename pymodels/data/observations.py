"""The observations that models are fitted to."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np

from pymodels.base.arrays import Floats, Ints
from pymodels.data.tables.origin import Places


@dataclass(frozen=True)
class Observations:
    """One value of y for each observation, with its x or its group if it has one."""

    y: Floats
    y_name: str = "y"
    x: Floats | None = None
    x_name: str = "x"
    group: Ints | None = None  # indexes the labels
    group_name: str = "group"
    labels: tuple[str, ...] = ()  # of the groups; for pairs, of the two members, and y is the second minus the first
    paired: bool = False
    null_value: float = 0.0
    left_out: int = 0
    simulated: bool = False  # the name of their file says so
    where: Places | None = field(default=None, compare=False, repr=False)  # their rows in the user's table
    has_null_value: bool = True  # False for one sample with no null_value given: there is then nothing to test
    left_out_rows: tuple[str, ...] = ()  # for each reason, such as "summary rows: lines 8-10"
    censored: Ints | None = None  # -1 where the true value is below y, 1 where it is above, and otherwise 0

    @property
    def shape(self) -> str:
        if self.x is not None:
            return "curve"
        return "pairs" if self.paired else "sample" if self.group is None else "groups"

    @property
    def codes(self) -> Ints:
        return np.zeros(len(self.y), dtype=np.int64) if self.group is None else self.group

    @property
    def fingerprint(self) -> str:
        """Evidences are comparable when they are densities of the same y, whatever each model conditions on."""
        return hashlib.sha256((self.y + 0.0).tobytes()).hexdigest()[:16]

    def by_group(self) -> list[Floats]:
        return np.split(self.y[np.argsort(self.codes, kind="stable")], np.cumsum(np.bincount(self.codes))[:-1])

    def take(self, which: Ints) -> "Observations":
        x = None if self.x is None else self.x[which]
        group = None if self.group is None else self.group[which]
        censored = None if self.censored is None else self.censored[which]
        return replace(
            self,
            censored=censored,
            y=self.y[which],
            x=x,
            group=group,
            where=None if self.where is None else self.where.take(which),
        )

    def row(self, index: int) -> str:
        return f"row {index + 1}" if self.where is None else self.where.describe(index)

    def __str__(self) -> str:
        kind = "simulated " * self.simulated + ("differences" if self.paired else "observations")
        text = f"{len(self.y):,} {kind} of {self.y_name}"
        if self.shape == "curve":
            text += f" against {self.x_name}"
        elif self.shape == "groups":
            text += f" in {len(self.labels)} groups" + (f" ({', '.join(self.labels)})" if len(self.labels) <= 6 else "")
        if not self.left_out:
            return text
        return f"{text}; {self.left_out:,} left out ({'; '.join(self.left_out_rows) or 'empty cells'})"
