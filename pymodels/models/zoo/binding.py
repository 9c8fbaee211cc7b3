"""Data and priors for a program that includes stan/data.stan: a zoo model, or a file made from one."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError, Refusal
from pymodels.data.observations import Observations
from pymodels.engine.density import Density
from pymodels.engine.source import Source
from pymodels.models.declaration import NOISES, Model
from pymodels.models.priors import Prior, parse
from pymodels.models.problem import Problem
from pymodels.models.zoo import cells, support
from pymodels.models.zoo.declarations import OPTIONAL

_NONE = np.zeros(0, dtype=np.int64)
_UNUSED = Prior("exponential", (1.0,))  # fills the place of a prior whose parameter has no entries
_SHORTCUT_TOLERANCE = 1e-4  # in log density


@dataclass(frozen=True)
class Template:
    """What a program that includes stan/data.stan asks for."""

    family: str
    priors: Mapping[str, str | None]  # each parameter's default, if it has one
    ridge: tuple[str, ...]
    reads_rows: bool = False  # its density uses the observations themselves, and not only their cells

    @classmethod
    def declared(cls, model: Model) -> "Template":
        return cls(str(model.family), model.priors, model.ridge)

    def parameters(self, model: Model) -> list[str]:
        """Those that exist under the model's options."""
        return [name for name in self.priors if name not in OPTIONAL or OPTIONAL[name] in model.options]


def _choose_priors(
    model: Model, template: Template, given: Mapping[str, Prior], statistics: dict[str, float]
) -> dict[str, Prior]:
    chosen = {}
    for name in template.parameters(model):
        text = template.priors[name]
        if name not in given and text is None:
            raise InputError(f"{model.name} has no default prior for {name}. Give one with priors= (--prior).")
        default = given[name] if text is None else parse(text, name, statistics).rounded()
        lower = 0 if default.family in ("lognormal", "log_uniform", "gamma") else -math.inf
        side = set(model.options) if name == "delta" else set()
        try:
            chosen[name] = given.get(name, default).within(
                0 if "greater" in side else lower, 0 if "less" in side else math.inf
            )
        except InputError:
            raise InputError(f"The prior {given[name]} has no mass where {name} can lie in {model.name}.") from None
    if "delta" not in chosen and {"greater", "less"} & set(model.options):
        raise InputError(f"{model.name}: only a model with an effect size, delta, can be one-sided.")
    return chosen


class Templated(Problem):
    given: Observations

    def __init__(
        self,
        model: Model,
        source: Source,
        template: Template,
        seed: int,
        observations: Observations,
        given: Mapping[str, Prior],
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
        self.chosen = dict(given) if like else _choose_priors(model, template, given, self.statistics)
        if self.in_zoo and not like:
            support.check_bounds(
                model, observations, {name: self.chosen[name] for name in given if name in self.chosen}
            )
        self._group = observations.codes * ("pooled" not in model.options)
        self._x = np.zeros(len(self._group)) if observations.x is None else observations.x
        self._several_effects = self._check_effects()
        # Relative noise pins down the logs of the coefficients, in which they are already sampled. A user's copy
        # has its prior's mass measured, which needs the parameters kept apart.
        helps = self.in_zoo and model.noise in NOISES[:2]
        self._marks = {"marks": cells.marks(self._x) * [[1], [helps]]} if template.ridge else {}
        self._exact_cells = self._cells()
        self._used_cells = self._fewer_cells() if self.in_zoo and not exact else self._exact_cells
        self._reads_rows = template.reads_rows
        self.data = self._data(self._used_cells, np.arange(len(self._x)) if self._reads_rows else _NONE)
        if "delta" in self.chosen and len(observations.labels) == 2 and not observations.paired:
            self.note = f"delta is {observations.labels[1]} minus {observations.labels[0]}, in sds."

    def _check_effects(self) -> bool:
        several = "delta" in self.chosen and self.family == "groups" and self._group.max() > 1
        prior = self.chosen.get("delta")
        if several and prior and prior != Prior("cauchy", (0, prior.arguments[-1])):
            raise InputError(
                f"With more than two groups, {self.model.name} is two-sided and takes delta=cauchy(0, scale)."
            )
        return bool(several)

    def _cells(self) -> cells.Cells:
        y = np.log(self.given.y) if self.model.noise == "lognormal" else self.given.y
        if self.family == "counts":
            return cells.tallied(self._group, y)
        key = self._x if self.family == "curves" and ("x" in self.model.needs or not self.in_zoo) else self._group
        return cells.single(key, y) if self.model.noise == "student_t" else cells.pooled(key, y)

    def _fewer_cells(self) -> cells.Cells:
        """A shortcut for many observations, which `refined` checks against the exact cells."""
        if self.model.noise == "student_t":
            return self._exact_cells if self.family == "curves" else cells.compressed_values(self._exact_cells)
        return cells.compressed(self._exact_cells) if "x" in self.model.needs else self._exact_cells

    def _data(self, used: cells.Cells, rows: Ints = _NONE, at: Ints = _NONE, x: Floats | None = None) -> dict[str, Any]:
        """`rows` get a log_lik. The rows `at`, or else the new `x`, get a y_rep."""
        priors = dict.fromkeys(OPTIONAL, _UNUSED) | dict(self.chosen)
        cell_group = (used.key * (self.family != "curves")).astype(np.int64)
        return {
            "prior_only": 0,
            "noise": NOISES.index(self.model.noise) + 1,
            "unequal": int("unequal" in self.model.options),
            "G": len(self._shares),
            "group_share": self._shares,
            "C": len(used.key),
            "cells": np.array([used.mean, used.size, np.sqrt(used.size), used.squares]),
            "cell_x": used.key,
            "cell_group": cell_group + 1,
            "N": len(rows),
            "x": self._x[rows],
            "y": self.given.y[rows],
            "group": self._group[rows] + 1,
            "M": len(at if x is None else x),
            "x_rep": self._x[at] if x is None else x,
            "group_rep": self._group[at] + 1 if x is None else np.ones(len(x), int),
            **{name: self.statistics[name] for name in ("x_min", "x_max", "x_mean", "x_mid", "y_sd", "null_value")},
            **{f"prior_{name}": prior.vector() for name, prior in priors.items()},
            **self._marks,
            **self._extra,
        }

    @cached_property
    def _shares(self) -> Floats:
        return np.bincount(self._group) / len(self._group)

    def _generating(self, rows: Ints = _NONE, at: Ints = _NONE, x: Floats | None = None) -> Density:
        used = self._used_cells.take(slice(0)) if self.in_zoo else self._used_cells
        return self.bind(self._data(used, np.arange(self.size) if self._reads_rows else rows, at, x))

    @cached_property
    def _every_row(self) -> Density:
        return self._generating(self._distinct[0])

    @cached_property
    def _distinct(self) -> tuple[Ints, Ints]:
        """The rows that need a log_lik, and each row's place among them. Counts repeat, and are slow to score."""
        if self.family != "counts" or self._reads_rows:
            return np.arange(self.size), np.arange(self.size)
        values = np.unique(self.given.y, return_inverse=True)[1]
        return np.unique(self._group * self.size + values, return_index=True, return_inverse=True)[1:]

    @property
    def priors(self) -> dict[str, str]:
        return {name: str(prior) for name, prior in self.chosen.items()}

    @property
    def size(self) -> int:
        return len(self._x)

    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        whole = which is None or self._reads_rows or len(self._distinct[0]) <= 100
        density = self._every_row if whole or which is None else self._generating(which)
        if "log_lik" not in density.layout.generated:
            raise Refusal(f"{self.source.name} has no log_lik in its generated quantities.")
        span = density.layout.generated["log_lik"]
        if len(span) != len(self._distinct[0] if whole or which is None else which):
            raise Refusal(f"In {self.source.name}, log_lik must have N entries.")
        return density.values(
            points, span.start + self._distinct[1][... if which is None else which] if whole else span
        )

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        density = self._generating(at=np.arange(self.size) if which is None else which, x=x)
        if "y_rep" not in density.layout.generated:
            raise Refusal(f"{self.source.name} has no y_rep in its generated quantities.")
        return density.values(points, density.layout.generated["y_rep"], seed)

    def _points(self, values: Mapping[str, Floats], points: Floats) -> Floats:
        """`points`, with the free coordinates of these parameters moved to give them these values."""
        layout = self.density.layout
        mapped = {name: span for name in values if len(span := layout.free.get(f"free_{name}", ()))}
        for name, span in mapped.items():
            points[:, span] = self.chosen[name].free(values[name])
        moved = [name for name in mapped if name == "delta" or name in self._template.ridge]
        return self._unmoved({name: values[name] for name in moved}, points) if moved else points

    def _unmoved(self, values: Mapping[str, Floats], points: Floats) -> Floats:
        """Reach values whose maps depend on other parameters. Given those they are linear, so one Newton step does."""
        layout = self.density.layout
        free, columns = (
            np.array([spans[prefix + name] for name in values])
            for spans, prefix in ((layout.free, "free_"), (layout.transformed, ""))
        )

        def linear(parts: Iterable[Floats]) -> Floats:
            pairs = zip((self.chosen[name] for name in values), parts, strict=True)
            return np.stack([part if np.isinf(prior.support).all() else prior.free(part) for prior, part in pairs], -1)

        def reached(nudged: Ints) -> Floats:
            at = points + np.isin(np.arange(points.shape[1]), nudged)
            return linear(np.split(self.density.values(at, columns.ravel()), len(values), axis=1))

        with np.errstate(all="ignore"):
            here = reached(_NONE)
            slopes = np.stack([reached(span) - here for span in free], -1)
            slopes[np.linalg.det(slopes) == 0] = np.nan
            points[:, free.T] += np.linalg.solve(slopes, (linear(values.values()) - here)[..., None])[..., 0]
        return points

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws from the prior, wherever the prior is data."""
        free = self.density.layout.free
        shapes = {name: (count, len(free.get(f"free_{name}", ()))) for name in self.chosen}
        values = {name: self.chosen[name].quantile(rng.random(shape)) for name, shape in shapes.items()}
        if self._several_effects:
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
            one_sided = name == "delta" and {"greater", "less"} & set(self.model.options)
            if not one_sided:
                found[name] = prior.support if prior.family.endswith("uniform") else (prior.lower, prior.upper)
        return found

    def _again(
        self, seed: int, observations: Observations, priors: Mapping[str, Prior], exact: bool = False
    ) -> "Templated":
        return type(self)(self.model, self.source, self._template, seed, observations, priors, self._extra, self, exact)

    def guide(self) -> Density | None:
        """Proportional noise has a barrier wherever the curve meets zero. An sd proportional to y itself has none."""
        if self.model.noise != "proportional":
            return None
        used = self._used_cells
        squared = used.mean**2 + np.mean(self.given.y**2) / 10  # no y near zero may outweigh all the others
        weighted = np.array([used.mean, used.size, np.sqrt(used.size / squared), used.squares / squared])
        return self.bind({**self.data, "noise": 1, "cells": weighted})

    def refined(self, points: Floats) -> Problem | None:
        if self._used_cells is self._exact_cells:
            return None
        gap = abs(self.bind(self._data(self._exact_cells))(points) - self.density(points)).max()
        return None if gap < _SHORTCUT_TOLERANCE else self._again(self.seed, self.given, self.chosen, exact=True)

    def with_y(self, y: Floats, seed: int) -> Problem:
        return self._again(seed, replace(self.given, y=y), self.chosen)

    def widened(self, names: list[str], factor: float) -> Problem:
        priors = {name: prior.widened(factor) if name in names else prior for name, prior in self.chosen.items()}
        return self._again(self.seed, self.given, priors)
