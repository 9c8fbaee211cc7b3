"""A program that includes stan/data.stan, joined to its data and its priors."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError, Refusal
from pymodels.data.observations import Observations
from pymodels.engine.density import Density
from pymodels.engine.source import Source
from pymodels.models.declaration import Declaration
from pymodels.models.noises import NORMAL
from pymodels.models.priors import Prior
from pymodels.models.problem import Problem
from pymodels.models.zoo import coordinates, support
from pymodels.models.zoo.cells import Cells
from pymodels.models.zoo.declarations import OPTIONAL
from pymodels.models.zoo.feed import NO_ROWS, Feed
from pymodels.models.zoo.template import Template, choose_priors, is_one_sided

_UNUSED = Prior("exponential", (1.0,))  # fills the place of a prior whose parameter has no entries
_NO_NOISE = Prior("log_uniform", (1e-149, 1e-148))  # a sigma that rounding hides, in any units that y may have
_SHORTCUT_TOLERANCE = 1e-4  # in log density
_FEW_ROWS = 100  # with no more, scoring them all is quicker than loading other data
_GUIDE_FLOOR = 10  # the mean square of y over this is added to each square, so that no y near zero outweighs the rest


class Templated(Problem):
    given: Observations
    cells_are_alike = True

    def __init__(
        self,
        model: Declaration,
        source: Source,
        template: Template,
        seed: int,
        observations: Observations,
        priors: Mapping[str, Prior],
        extra: Mapping[str, Any],
        like: "Templated | None" = None,
        exact: bool = False,
    ) -> None:
        """`like` is a problem whose landmarks to keep; its priors were already checked against its data."""
        super().__init__(model, source, seed)
        self.given, self.family, self._template, self._extra = observations, template.family, template, extra
        support.check(model, self.family, observations)
        if "unequal" in model.options and "spread" not in template.priors:
            raise InputError(f"{model.name}: unequal is an option of same_mean and effect_size.")
        self.statistics: dict[str, float] = (
            like.statistics if like else support.statistics(self.family, model.noise, observations)
        )
        self.chosen = dict(priors) if like else choose_priors(model, template, priors, self.statistics)
        if not (like or self.is_users or model.equation):
            support.check_bounds(
                model, observations, {name: self.chosen[name] for name in priors if name in self.chosen}
            )
        self._feed = Feed(model, template, observations, self.statistics)
        self._check_effects()
        self._used_cells = self._feed.exact_cells if exact else self._feed.fewer_cells()
        self.data = self._data(self._used_cells, np.arange(self.size) if template.reads_rows else NO_ROWS)
        if "delta" in self.chosen and len(observations.labels) == 2 and observations.shape == "groups":
            self.note = f"delta is {observations.labels[1]} minus {observations.labels[0]}, in sds."

    @property
    def _has_several_effects(self) -> bool:
        return "delta" in self.chosen and self.family == "groups" and bool(self._feed.group.max() > 1)

    def _check_effects(self) -> None:
        if self._has_several_effects and self.chosen["delta"] != Prior(
            "cauchy", (0, self.chosen["delta"].arguments[-1])
        ):
            raise InputError(
                f"With more than two groups, {self.model.name} is two-sided and takes delta=cauchy(0, scale)."
            )

    def _data(self, used: Cells, rows: Ints = NO_ROWS, at: Ints = NO_ROWS, x: Floats | None = None) -> dict[str, Any]:
        priors = dict.fromkeys(OPTIONAL, _UNUSED) | dict(self.chosen)
        vectors = {f"prior_{name}": prior.vector() for name, prior in priors.items()}
        return {**self._feed.data(used, rows, at, x), **vectors, **self._extra}

    def _generating(self, rows: Ints = NO_ROWS, at: Ints = NO_ROWS, x: Floats | None = None) -> Density:
        used = self._used_cells.take(slice(0)) if self._template.is_smooth else self._used_cells
        return self.bind(self._data(used, np.arange(self.size) if self._template.reads_rows else rows, at, x))

    @cached_property
    def _every_row(self) -> Density:
        return self._generating(self._feed.distinct[0])

    @property
    def priors(self) -> dict[str, str]:
        return {name: str(prior) for name, prior in self.chosen.items()}

    @property
    def size(self) -> int:
        return len(self.given.y)

    def _log_lik_columns(self, density: Density, count: int) -> range:
        if "log_lik" not in density.layout.generated:
            raise Refusal(f"{self.source.name} has no log_lik in its generated quantities.")
        if len(span := density.layout.generated["log_lik"]) != count:
            raise Refusal(f"In {self.source.name}, log_lik must have N entries.")
        return span

    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        rows, places = self._feed.distinct
        if which is None or self._template.reads_rows or len(rows) <= _FEW_ROWS:
            first = self._log_lik_columns(self._every_row, len(rows)).start
            return self._every_row.values(points, first + (places if which is None else places[which]))
        density = self._generating(which)
        return density.values(points, self._log_lik_columns(density, len(which)))

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        density = self._generating(at=np.arange(self.size) if which is None else which, x=x)
        if "y_rep" not in density.layout.generated:
            raise Refusal(f"{self.source.name} has no y_rep in its generated quantities.")
        return density.values(points, density.layout.generated["y_rep"], seed)

    def along(self, points: Floats, x: Floats, group: int = 0, seed: int = 0) -> Floats:
        """The program gives only simulated y, which lie on the curve once sigma is next to nothing."""
        if self.is_users or self.family != "curves":
            return super().along(points, x, group, seed)
        if seed:
            return self.predict(points, seed, x=x)
        data = self._data(self._used_cells.take(slice(0)), x=x) | {"prior_sigma": _NO_NOISE.vector()}
        density = self.bind(data | ({"marks": 0 * data["marks"]} if self._template.ridge else {}))
        values = {
            name: self.density.values(points, self.density.layout.transformed[name]) for name in self._template.ridge
        }
        unmoved = coordinates.with_values(density, self.chosen, (), values, points.copy())
        return density.values(unmoved, density.layout.generated["y_rep"], 1)

    def _points(self, values: Mapping[str, Floats], points: Floats) -> Floats:
        return coordinates.with_values(self.density, self.chosen, ("delta", *self._template.ridge), values, points)

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws from the prior, wherever the prior is data."""
        free = self.density.layout.free
        shapes = {name: (count, len(free.get(f"free_{name}", ()))) for name in self.chosen}
        values = {name: self.chosen[name].quantile(rng.random(shape)) for name, shape in shapes.items()}
        if self._has_several_effects:
            values["delta"] = (
                self.chosen["delta"].arguments[1] * rng.normal(size=shapes["delta"]) / rng.normal(size=(count, 1))
            )
        return self._points(values, super().candidates(rng, count))

    def locate(self, other: Problem, points: Floats) -> Floats:
        spans = other.density.layout.transformed
        values = {name: other.density.values(points, spans[name]) for name in self.chosen if name in spans}
        return self._points(values, points.copy())

    def bounds(self) -> dict[str, tuple[Floats | float, Floats | float]]:
        found = super().bounds()
        for name, prior in self.chosen.items():
            one_sided = name == "delta" and is_one_sided(self.model)
            if not one_sided:
                found[name] = prior.support if prior.family.endswith("uniform") else (prior.lower, prior.upper)
        return found

    def _again(
        self, seed: int, observations: Observations, priors: Mapping[str, Prior], exact: bool = False
    ) -> "Templated":
        return type(self)(self.model, self.source, self._template, seed, observations, priors, self._extra, self, exact)

    def guide(self) -> Density | None:
        """Proportional noise has a barrier wherever the curve meets zero. An sd proportional to y itself has none."""
        if not self.model.noise.has_barriers:
            return None
        used = self._used_cells
        squared = used.mean**2 + np.mean(self.given.y**2) / _GUIDE_FLOOR
        weighted = np.array([used.mean, used.size, np.sqrt(used.size / squared), used.squares / squared])
        return self.bind({**self.data, "noise": NORMAL.code, "cells": weighted})

    def refined(self, points: Floats) -> Problem | None:
        if self._used_cells is self._feed.exact_cells:
            return None
        gap = abs(self.bind(self._data(self._feed.exact_cells))(points) - self.density(points)).max()
        return None if gap < _SHORTCUT_TOLERANCE else self._again(self.seed, self.given, self.chosen, exact=True)

    def with_y(self, y: Floats, seed: int) -> Problem:
        return self._again(seed, replace(self.given, y=y), self.chosen)

    def widened(self, names: list[str], factor: float) -> Problem:
        priors = {name: prior.widened(factor) if name in names else prior for name, prior in self.chosen.items()}
        return self._again(self.seed, self.given, priors)
