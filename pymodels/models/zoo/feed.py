"""Observations as the data that stan/data.stan and limits.stan declare."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pymodels.base.arrays import NO_ROWS, Ints
from pymodels.data.observations import Observations
from pymodels.models.censoring import Limits
from pymodels.models.declaration import Declaration
from pymodels.models.zoo import cells
from pymodels.models.zoo.cells import Cells


class Feed:
    def __init__(self, model: Declaration, data: Observations, statistics: Mapping[str, float]) -> None:
        self._model, self._statistics, self.y = model, statistics, data.y
        self.group = np.zeros_like(data.codes) if "pooled" in model.options else data.codes
        self._limits = Limits(data, model.noise.is_logged, self.group)

    @cached_property
    def exact_cells(self) -> Cells:
        noise = self._model.noise
        group, y = self.group[self._limits.measured], self.y[self._limits.measured]
        y = np.log(y) if noise.is_logged else y
        if self._model.family == "counts":
            return cells.tallied(group, y)
        return cells.single(group, y) if noise.has_tails else cells.pooled(group, y)

    def fewer_cells(self) -> Cells:
        """A shortcut for many observations, which must be checked against the exact cells; or else those."""
        return cells.compressed_values(self.exact_cells) if self._model.noise.has_tails else self.exact_cells

    @cached_property
    def distinct(self) -> tuple[Ints, Ints]:
        """The rows that need a log_lik, and each row's place among them. Counts repeat, and are slow to score."""
        rows = np.arange(len(self.y))
        if self._model.family != "counts":
            return rows, rows
        values = np.unique(self.y, return_inverse=True)[1]
        return np.unique(self.group * len(rows) + values, return_index=True, return_inverse=True)[1:]

    @cached_property
    def _fixed(self) -> dict[str, Any]:
        shares = np.bincount(self.group) / len(self.group)
        return {
            "prior_only": 0,
            "noise": self._model.noise.code,
            "has_effect": int("delta" in self._model.priors),
            "unequal": int("unequal" in self._model.options),
            "G": len(shares),
            "group_share": shares,
            **{name: self._statistics[name] for name in ("y_sd", "null_value")},
        }

    def data(self, used: Cells, rows: Ints = NO_ROWS, at: Ints = NO_ROWS) -> dict[str, Any]:
        """`rows` get a log_lik, and the rows `at` a y_rep."""
        return {
            **self._fixed,
            **self._limits.data(rows),
            "C": len(used.key),
            "cells": used.as_data(),
            "cell_group": used.key.astype(np.int64) + 1,
            "N": len(rows),
            "y": self.y[rows],
            "group": self.group[rows] + 1,
            "M": len(at),
            "group_rep": self.group[at] + 1,
        }
