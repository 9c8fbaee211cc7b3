"""The observations that models are fitted to."""

import hashlib
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from pymodels.base.arrays import Floats, Ints
from pymodels.data.tables.origin import Places


@dataclass(frozen=True)
class Factor:
    """A column that sorts the observations into groups, or into units such as animals."""

    name: str
    labels: tuple[str, ...]
    codes: Ints  # each observation's place among the labels

    def take(self, which: Ints) -> Factor:
        return replace(self, codes=self.codes[which])

    def compact(self) -> Factor:
        """Without the labels that no observation has."""
        used, codes = np.unique(self.codes, return_inverse=True)
        return Factor(self.name, tuple(self.labels[code] for code in used), codes)

    def crossed_with(self, other: Factor) -> Factor:
        """The combinations that occur. A code of -1, for no label, stays so."""
        known, width = (self.codes >= 0) & (other.codes >= 0), len(other.labels)
        codes = np.full(len(known), -1)
        used, codes[known] = np.unique((self.codes * width + other.codes)[known], return_inverse=True)
        labels = tuple(f"{self.labels[code // width]}:{other.labels[code % width]}" for code in used.tolist())
        return Factor(f"{self.name}:{other.name}", labels, codes)


@dataclass(frozen=True)
class Covariate:
    name: str
    values: Floats
    log_base: str = ""  # "10", "2" or "e", if the table gave the logarithms of these values
    log_name: str = ""  # and the column that held them


@dataclass(frozen=True)
class Contrast:
    """Two groups that have become one sample: the differences within pairs, or one group against a constant other."""

    name: str
    labels: tuple[str, ...]  # what is tested is the second minus the first


@dataclass(frozen=True)
class Observations:
    """One value of y for each observation, and the design that they come from."""

    y: Floats
    y_name: str = "y"
    factors: tuple[Factor, ...] = ()
    covariates: tuple[Covariate, ...] = ()
    units: tuple[Factor, ...] = ()  # observations that share one are not independent
    contrast: Contrast | None = None
    paired: bool = False
    null_value: float = 0.0
    has_null_value: bool = True  # False for one sample with no null_value given: there is then nothing to test
    censored: Ints | None = None  # -1 where the true value is below y, 1 where it is above, and otherwise 0
    y_error: Floats | None = None  # the known sd of each y, in its units
    y_error_name: str = ""  # the column that held them
    trials: Floats | None = None  # if y counts successes: out of how many
    offset: Floats | None = None  # a known part of a count's log mean, such as the log of an area
    offset_name: str = ""  # as a formula would have it, such as "log(area)"
    y_labels: tuple[str, ...] = ()  # if y holds the codes of words, from 0. Of two, the second is the event
    left_out: int = 0
    left_out_rows: tuple[str, ...] = ()  # for each reason, such as "summary rows: lines 8-10"
    rows_averaged: int = 0  # if each y is the mean of one unit, the number of values behind them all
    averaged_unit: str = ""  # and the name of that unit
    simulated: bool = False  # the name of their file says so
    where: Places | None = field(default=None, compare=False, repr=False)  # their rows in the user's table

    @property
    def x(self) -> Floats | None:
        """The covariate, if there is just one."""
        return self.covariates[0].values if len(self.covariates) == 1 else None

    @property
    def x_name(self) -> str:
        return self.covariates[0].name if len(self.covariates) == 1 else "x"

    @property
    def has_log_x(self) -> bool:
        """Whether the table gave x as logarithms. `x` holds the doses themselves."""
        return self.x is not None and bool(self.covariates[0].log_base)

    @property
    def group(self) -> Ints | None:
        """The codes of the factor, if there is just one."""
        return self.factors[0].codes if len(self.factors) == 1 else None

    @property
    def _grouping(self) -> Factor | Contrast | None:
        return self.factors[0] if len(self.factors) == 1 else self.contrast

    @property
    def group_name(self) -> str:
        return self._grouping.name if self._grouping else "group"

    @property
    def labels(self) -> tuple[str, ...]:
        return self._grouping.labels if self._grouping else ()

    @property
    def shape(self) -> str:
        if len(self.factors) + len(self.covariates) > 1:
            return "design"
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

    @property
    def per_row(self) -> Floats:
        """What each count is out of: its trials, or its exposure."""
        if self.trials is not None:
            return self.trials
        return np.ones(len(self.y)) if self.offset is None else np.exp(self.offset)

    def as_rates(self) -> Observations:
        """For plots: proportions, or counts for each unit of exposure. Anything else stays as it is."""
        if self.trials is None and self.offset is None:
            return self
        name = f"{self.y_name} for each unit of exposure" if self.trials is None else f"proportion {self.y_name}"
        return replace(
            self, y=self.y / np.where(self.per_row > 0, self.per_row, np.nan), y_name=name, trials=None, offset=None
        )

    @property
    def has_limits(self) -> bool:
        return self.censored is not None and bool(self.censored.any())

    def by_group(self) -> list[Floats]:
        ordered, ends = self.y[self.codes.argsort(kind="stable")], np.bincount(self.codes, minlength=1).cumsum()
        return [ordered[start:end] for start, end in pairwise([0, *ends])]

    def take(self, which: Ints) -> Observations:
        return replace(
            self,
            y=self.y[which],
            factors=tuple(factor.take(which) for factor in self.factors),
            covariates=tuple(replace(covariate, values=covariate.values[which]) for covariate in self.covariates),
            units=tuple(unit.take(which) for unit in self.units),
            censored=None if self.censored is None else self.censored[which],
            y_error=None if self.y_error is None else self.y_error[which],
            trials=None if self.trials is None else self.trials[which],
            offset=None if self.offset is None else self.offset[which],
            where=None if self.where is None else self.where.take(which),
        )

    def row(self, index: int) -> str:
        return f"row {index + 1}" if self.where is None else self.where.describe(index)

    def __str__(self) -> str:
        kind = "differences" if self.paired else "observations"
        if self.rows_averaged:
            kind = "mean differences" if self.paired else "means"
        kind = f"simulated {kind}" if self.simulated else kind
        text = f"{len(self.y):,} {kind} of {self.y_name}"
        if self.y_labels:
            is_event = len(self.y_labels) == 2
            text += f" ({' against '.join(self.y_labels[::-1]) if is_event else ', '.join(self.y_labels)})"
        if self.trials is not None:
            text += f" ({self.y.sum():,.0f} out of {self.trials.sum():,.0f})"
        if self.shape == "curve":
            text += f" against {self.x_name}"
        elif self.shape == "groups":
            text += f" in {len(self.labels)} groups" + (f" ({', '.join(self.labels)})" if len(self.labels) <= 6 else "")
        elif self.shape == "design":
            text += _listing(" by ", [f"{factor.name} ({len(factor.labels)} levels)" for factor in self.factors])
            text += _listing(", against " if self.factors else " against ", [item.name for item in self.covariates])
        if self.has_log_x:
            text += (
                f", with the doses from the base-{self.covariates[0].log_base} logs in {self.covariates[0].log_name}"
            )
        if self.y_error is not None:
            is_one = not np.ptp(self.y_error)
            text += (
                f", with a known error of {self.y_error[0]:g}"
                if is_one
                else f", with known errors in {self.y_error_name}"
            )
        if self.offset_name:
            text += f", with the offset {self.offset_name}"
        if self.censored is not None and self.has_limits:
            sides = {"below": np.sum(self.censored < 0), "above": np.sum(self.censored > 0)}
            counts = [f"{count:,} censored {side} a limit" for side, count in sides.items() if count]
            text += _listing(", with ", counts)
        text += _listing(", from ", [f"{len(unit.labels):,} units of {unit.name}" for unit in self.units])
        if self.rows_averaged:
            text += f", from {self.rows_averaged:,} observations in {len(self.y):,} units of {self.averaged_unit}"
        if not self.left_out:
            return text
        return f"{text}; {self.left_out:,} left out ({'; '.join(self.left_out_rows) or 'empty cells'})"


def _listing(opening: str, items: list[str]) -> str:
    return opening + " and ".join(filter(None, [", ".join(items[:-1]), items[-1]])) if items else ""
