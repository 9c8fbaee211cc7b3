"""Observations as the data that stan/data.stan declares."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pymodels.base.arrays import Floats, Ints
from pymodels.data.observations import Observations
from pymodels.models.declaration import Declaration
from pymodels.models.zoo import cells
from pymodels.models.zoo.cells import Cells
from pymodels.models.zoo.template import Template

NO_ROWS = np.zeros(0, dtype=np.int64)
_LANDMARKS = ("x_min", "x_max", "x_mean", "x_mid", "y_sd", "null_value")


class Feed:
    def __init__(
        self, model: Declaration, template: Template, data: Observations, statistics: Mapping[str, float]
    ) -> None:
        self._model, self._template, self._statistics, self.y = model, template, statistics, data.y
        self.group = np.zeros_like(data.codes) if "pooled" in model.options else data.codes
        self.x = np.zeros(len(data.y)) if data.x is None else data.x

    @cached_property
    def exact_cells(self) -> Cells:
        noise = self._model.noise
        y = np.log(self.y) if noise.is_logged else self.y
        if self._template.family == "counts":
            return cells.tallied(self.group, y)
        if self._has_conditions:
            return Cells(*map(np.concatenate, zip(*self._cells_by_condition, strict=True)))
        key = self.x if self._template.uses_x else self.group
        return cells.single(key, y) if noise.has_tails else cells.pooled(key, y)

    @property
    def _has_conditions(self) -> bool:
        return self._template.family == "curves" and bool(self.group.any())

    @cached_property
    def _cells_by_condition(self) -> list[Cells]:
        noise = self._model.noise
        y, reduce = np.log(self.y) if noise.is_logged else self.y, cells.single if noise.has_tails else cells.pooled
        return [reduce(self.x[self.group == code], y[self.group == code]) for code in range(self.group.max() + 1)]

    def groups_of(self, used: Cells) -> Ints:
        if self._template.family != "curves":
            return used.key.astype(np.int64)
        if not (self._has_conditions and len(used.key)):
            return np.zeros(len(used.key), np.int64)
        sizes = [len(part.key) for part in self._cells_by_condition]
        return np.repeat(np.arange(len(sizes)), sizes)

    def fewer_cells(self) -> Cells:
        """A shortcut for many observations, which must be checked against the exact cells; or else those."""
        if self._has_conditions or not self._template.is_smooth:
            return self.exact_cells
        if self._model.noise.has_tails:
            return self.exact_cells if self._template.family == "curves" else cells.compressed_values(self.exact_cells)
        return cells.compressed(self.exact_cells) if self._template.uses_x else self.exact_cells

    @cached_property
    def distinct(self) -> tuple[Ints, Ints]:
        """The rows that need a log_lik, and each row's place among them. Counts repeat, and are slow to score."""
        rows = np.arange(len(self.y))
        if self._template.family != "counts" or self._template.reads_rows:
            return rows, rows
        values = np.unique(self.y, return_inverse=True)[1]
        return np.unique(self.group * len(rows) + values, return_index=True, return_inverse=True)[1:]

    @cached_property
    def _fixed(self) -> dict[str, Any]:
        shares = np.bincount(self.group) / len(self.group)
        found = {
            "prior_only": 0,
            "noise": self._model.noise.code,
            "unequal": int("unequal" in self._model.options),
            "G": len(shares),
            "group_share": shares,
            **{name: self._statistics[name] for name in _LANDMARKS},
        }
        if self._template.ridge:
            # Relative noise pins down the logs of the coefficients, in which they are already sampled. A user's copy
            # has its prior's mass measured, which needs the parameters kept apart.
            helps = self._template.is_smooth and not self._model.noise.is_relative
            places, counts = cells.marks(self.x)
            found["marks"] = np.array([places, counts if helps else np.zeros_like(counts)])
        return found

    def data(self, used: Cells, rows: Ints = NO_ROWS, at: Ints = NO_ROWS, x: Floats | None = None) -> dict[str, Any]:
        """`rows` get a log_lik. The rows `at`, or else the new `x`, get a y_rep."""
        return {
            **self._fixed,
            "C": len(used.key),
            "cells": np.array([used.mean, used.size, np.sqrt(used.size), used.squares]),
            "cell_x": used.key,
            "cell_group": self.groups_of(used) + 1,
            "N": len(rows),
            "x": self.x[rows],
            "y": self.y[rows],
            "group": self.group[rows] + 1,
            "M": len(at if x is None else x),
            "x_rep": self.x[at] if x is None else x,
            "group_rep": self.group[at] + 1 if x is None else np.ones(len(x), int),
        }
