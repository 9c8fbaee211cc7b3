"""Observations as the data that stan/frame.stan declares."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pymodels.base.arrays import NO_ROWS, Floats, Ints
from pymodels.data.observations import Observations
from pymodels.models.censoring import Limits, tally
from pymodels.models.curves import counted
from pymodels.models.noises import Noise
from pymodels.models.zoo import cells
from pymodels.models.zoo.cells import Cells

_RELATIVE_FLOOR = 0.1  # of the mean square of a y that changes sign, so that no value near zero outweighs the rest


class CurveCells(NamedTuple):
    """Cells in the order of their curves."""

    cells: Cells
    curve: Ints
    error: Floats  # the known error of each, or empty
    total: Floats = np.zeros(0)  # the trials or the exposure of each, if they are counts

    @classmethod
    def of(cls, parts: dict[int, Cells]) -> CurveCells:
        joined = Cells(*map(np.concatenate, zip(*parts.values(), strict=True)))
        return cls(joined, np.repeat(list(parts), [len(part.key) for part in parts.values()]), np.zeros(0))

    def emptied(self) -> CurveCells:
        return CurveCells(self.cells.take(slice(0)), NO_ROWS, np.zeros(0))


class CurveFeed:
    """The frame has a curve for each condition, and then one for each pair of a unit and a condition that occurs."""

    def __init__(self, data: Observations, noise: Noise) -> None:
        self._noise, self._errors, self.y = noise, data.y_error, data.y
        self.x = np.zeros(len(data.y)) if data.x is None else data.x
        self.conditions = max(1, len(data.labels))
        self.curve, self.unit_of, self.condition_of = data.codes, NO_ROWS, NO_ROWS  # the last two for units' curves
        if data.units:
            pairs, places = np.unique(data.units[0].codes * self.conditions + data.codes, return_inverse=True)
            self.unit_of, self.condition_of = np.divmod(pairs, self.conditions)
            self.curve = self.conditions + places
        self._totals = data.per_row if noise.is_discrete else None
        self._limits = Limits(
            data, noise.is_logged, self.curve, self.x, *([] if self._errors is None else [self._errors])
        )
        self._in_cells = self._limits.measured if self._totals is None else np.flatnonzero(self._totals)

    @property
    def is_crossed(self) -> bool:
        """Whether some unit is measured in several conditions."""
        return bool(self.earlier.any())

    @property
    def earlier(self) -> Ints:
        """For each unit's curve, how many of the same unit come before it."""
        return np.arange(len(self.unit_of)) - np.searchsorted(self.unit_of, self.unit_of)

    @cached_property
    def _rows(self) -> dict[int, Ints]:
        """Those of each curve that are in its cells: neither limits nor counts out of nothing."""
        order = self._in_cells[np.argsort(self.curve[self._in_cells], kind="stable")]
        curves, starts = np.unique(self.curve[order], return_index=True)
        return dict(zip(curves.tolist(), np.split(order, starts[1:]), strict=True))

    def _pooled(self, y: Floats) -> dict[int, Cells]:
        return {curve: cells.pooled(self.x[rows], y[rows]) for curve, rows in self._rows.items()}

    @property
    def _has_statistics(self) -> bool:
        return not self._noise.has_tails and self._errors is None and self._totals is None

    @cached_property
    def _pooled_on_scale(self) -> dict[int, Cells]:
        return self._pooled(np.log(self.y) if self._noise.is_logged else self.y)

    @cached_property
    def exact(self) -> CurveCells:
        if self._has_statistics:
            return CurveCells.of(self._pooled_on_scale)
        rows = np.concatenate(list(self._rows.values()))
        if self._totals is not None:
            first, times = tally(*(column[rows] for column in (self.curve, self.x, self.y, self._totals)))
            rows = rows[first]
            tallied = Cells(self.x[rows], self.y[rows], times, np.zeros(len(rows)))
            return CurveCells(tallied, self.curve[rows], np.zeros(0), self._totals[rows])
        errors = np.zeros(0) if self._errors is None else self._errors[rows]
        return CurveCells(cells.single(self.x[rows], self.y[rows]), self.curve[rows], errors)

    @cached_property
    def fewer(self) -> CurveCells:
        """A shortcut for many observations, which must be checked against the exact cells; or else those."""
        if not self._has_statistics:
            return self.exact
        found = CurveCells.of({curve: cells.compressed(part) for curve, part in self._pooled_on_scale.items()})
        return found if len(found.curve) < len(self.exact.curve) else self.exact

    def relative_sds(self, means: Floats) -> Floats:
        """About the sd of y over sigma, under a relative noise."""
        changes_sign = self.y.min() <= 0 <= self.y.max()  # otherwise it may well fall through several decades
        return np.sqrt(means**2 + changes_sign * _RELATIVE_FLOOR * np.mean(self.y**2))

    @cached_property
    def _marks(self) -> tuple[CurveCells, Floats]:
        """Means of y that pose nearly the same least-squares problem as the data, and the root of each one's weight."""
        if self._errors is not None:
            return self.exact, 1 / self.exact.error
        if self._totals is not None:
            found, totals = (CurveCells.of(self._pooled(column)) for column in (self.y, self._totals))
            rows, count, total = found.cells.size, found.cells.mean, totals.cells.mean
            errors = counted.rough_errors(self._noise, rows * count, rows * total, rows)
            return found._replace(cells=found.cells._replace(mean=count / total)), 1 / errors
        found = CurveCells.of({curve: cells.compressed(part) for curve, part in self._pooled(self.y).items()})
        sds = self.relative_sds(found.cells.mean) if self._noise.is_relative else 1
        return found, np.sqrt(found.cells.size) / sds

    def marks(self, are_needed: bool) -> dict[str, Any]:
        marks, weights = self._marks if are_needed else (self.exact.emptied(), np.zeros(0))
        return {
            "K": len(weights),
            "mark_x": marks.cells.key,
            "mark_y": marks.cells.mean,
            "mark_weight": weights,
            "mark_curve": marks.curve + 1,
            "first_mark": np.searchsorted(marks.curve, self.conditions + np.arange(len(self.unit_of) + 1)) + 1,
        }

    @cached_property
    def typical_total(self) -> float:
        """The trials or the exposure of a count at a new x; and 1 for a measurement."""
        return 1.0 if self._totals is None else float(np.quantile(self._totals[self._in_cells], 0.5, method="lower"))

    def data(
        self, used: CurveCells, rows: Ints = NO_ROWS, at: Ints = NO_ROWS, x: Floats | None = None, condition: int = 0
    ) -> dict[str, Any]:
        """`rows` get a log_lik. The rows `at`, or else the new `x` in one condition, get a y_rep."""
        known = dict.fromkeys(("error", "error_rep", "limit_error", "total", "total_rep"), np.zeros(0))
        if self._totals is not None:
            at_new_x = np.full(0 if x is None else len(x), self.typical_total)
            known |= {"total": self._totals[rows], "total_rep": self._totals[at] if x is None else at_new_x}
        if self._errors is not None:
            at_new_x = np.full(0 if x is None else len(x), np.median(self._errors))
            known |= {"error": self._errors[rows], "error_rep": self._errors[at] if x is None else at_new_x}
            known["limit_error"] = self._errors[self._limits.rows]
        return {
            "prior_only": 0,
            "noise": self._noise.code,
            "has_errors": int(self._errors is not None),
            "G": self.conditions,
            "V": len(self.unit_of),
            "condition_of": self.condition_of + 1,
            "earlier": self.earlier,
            "C": len(used.curve),
            "cells": used.cells.as_data(),
            "cell_x": used.cells.key,
            "cell_curve": used.curve + 1,
            "cell_error": used.error,
            "cell_total": used.total,
            **self._limits.data(rows),
            "limit_x": self.x[self._limits.rows],
            "N": len(rows),
            "x": self.x[rows],
            "y": self.y[rows],
            "curve": self.curve[rows] + 1,
            "M": len(at if x is None else x),
            "x_rep": self.x[at] if x is None else x,
            "curve_rep": self.curve[at] + 1 if x is None else np.full(len(x), condition + 1),
            **known,
        }
