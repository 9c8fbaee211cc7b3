"""A curve in the frame, joined to its data and its priors."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, combinations
from typing import Any

import numpy as np

from pymodels.base.arrays import Floats, Ints, spread
from pymodels.base.errors import InputError, ModelError
from pymodels.base.names import quoted
from pymodels.data.observations import Observations
from pymodels.engine.density import Density
from pymodels.models import frame
from pymodels.models.declaration import Declaration
from pymodels.models.priors import Prior
from pymodels.models.problem import Problem
from pymodels.models.zoo.binding import Templated
from pymodels.models.zoo.cells import Cells
from pymodels.models.zoo.feed import NO_ROWS
from pymodels.models.zoo.template import Template

# Two conditions then lie within a factor of 2 of each other half the time, and within a factor of 7 in 19 cases of 20.
_CONTRAST = "normal(0, 1)"
_MOST_VARIED = 6  # parameters, whose subsets make 64 models
_TRIED = 256  # draws of the prior, and values of x, at which an expression is tried


def contrast(parameter: str) -> str:
    """The name of the prior for how far the conditions differ in it."""
    return f"delta_{parameter}"


def is_framed(model: Declaration, data: Observations) -> bool:
    """A zoo curve with one condition and nothing fixed uses its own program, if it has one."""
    is_special = model.is_framed or model.fixed or model.differ is not None or data.factors
    return model.family == "curves" and bool(is_special)


def _unknown(model: Declaration) -> list[str]:
    return [name for name in model.curve_parameters if name not in model.fixed]


def differing(model: Declaration) -> list[str]:
    """The parameters that differ if there are conditions: all of them, unless the model says which."""
    return _unknown(model) if model.differ is None else list(model.differ)


def subsets(model: Declaration) -> list[Declaration]:
    """The curve with each subset of its parameters differing, from none to all."""
    names = _unknown(model)
    if not 0 < len(names) <= _MOST_VARIED:
        raise InputError(
            f"{model.name} has {len(names)} parameters that could differ, and their subsets are compared for 1 to"
            f" {_MOST_VARIED}. Name the models to compare, each with its differ= option."
        )
    chosen = [subset for size in range(len(names) + 1) for subset in combinations(names, size)]
    return [model.with_options(f"differ={'+'.join(subset) or 'none'}") for subset in chosen]


def bind(model: Declaration, seed: int, data: Observations, priors: Mapping[str, Prior]) -> "Framed":
    if model.differ is not None and not data.factors:
        raise InputError(f"{model.name} needs by= (--by), the column of the conditions.")
    if not model.noise.has_tails:
        model = replace(model, fixed={name: value for name, value in model.fixed.items() if name != "nu"})
    if both := set(model.differ or ()) & set(model.fixed):
        raise InputError(f"In {model.name}, {quoted(sorted(both))} cannot both be fixed and differ.")
    defaults: dict[str, str | None] = {name: text or None for name, text in model.priors.items()}
    defaults |= {contrast(name): _CONTRAST for name in differing(model) if data.factors}
    unknown = {name: text for name, text in defaults.items() if name not in model.fixed}
    template = replace(Template.declared(model), priors=unknown, ridge=(), uses_x=True)
    if not template.parameters(model):
        raise InputError(f"Every parameter of {model.name} is fixed, so there is nothing to fit.")
    source = model.source() if model.is_framed else frame.around_function(model.source(), model.curve_parameters)
    problem = Framed(model, source, template, seed, data, priors, {})
    for name in map(contrast, problem.differing or ()):
        prior = problem.chosen[name]
        if len(data.labels) > 2 and prior != Prior("normal", (0, prior.arguments[-1] or 1)):
            raise InputError(f"With more than two conditions, {name} takes normal(0, scale), which treats all alike.")
    return problem


class Framed(Templated):
    follows_y = True

    @property
    def differing(self) -> tuple[str, ...] | None:
        return tuple(differing(self.model)) if self.given.factors else None

    @property
    def priors(self) -> dict[str, str]:
        return super().priors | {name: f"{name} = {value:.15g};" for name, value in self.model.fixed.items()}

    @cached_property
    def _places(self) -> dict[str, range]:
        """Where each unknown stands in the frame's `value`, and then each fixed number."""
        contrasts = set(map(contrast, self.differing or ()))
        sizes = {name: len(self.given.labels) - 1 if name in contrasts else 1 for name in self.chosen}
        sizes |= dict.fromkeys(self.model.fixed, 1)
        return {
            name: range(end - sizes[name], end) for name, end in zip(sizes, accumulate(sizes.values()), strict=True)
        }

    @property
    def _unknowns(self) -> list[str]:
        """The name of the prior of each coordinate."""
        return [name for name in self.chosen for _ in self._places[name]]

    @cached_property
    def _ridge(self) -> list[int]:
        """The coordinates in which the curve is linear. Relative noise pins down their logs, and needs no help."""
        unbounded = {name for name, prior in self.chosen.items() if np.isinf(prior.support).all()}
        names = [] if self.model.noise.is_relative else [name for name in self.model.ridge if name in unbounded]
        names += [contrast(name) for name in names if contrast(name) in unbounded]
        return [place for name in names for place in self._places[name]]

    def _ridge_data(self, ridge: list[int]) -> dict[str, Any]:
        marks = self._used_cells.take(slice(None if ridge else 0))
        return {
            "R": len(ridge),
            "K": len(marks.key),
            "ridge_at": [place + 1 for place in ridge],
            "on_ridge": [int(place in ridge) for place in range(len(self._unknowns))],
            "mark_x": marks.key,
            "mark_y": marks.mean,
            "mark_root_size": np.sqrt(marks.size),
            "mark_group": self._feed.groups_of(marks) + 1,
        }

    def _data(self, used: Cells, rows: Ints = NO_ROWS, at: Ints = NO_ROWS, x: Floats | None = None) -> dict[str, Any]:
        first, names = {name: span.start + 1 for name, span in self._places.items()}, self.model.curve_parameters
        return {
            **self._feed.data(used, rows, at, x),
            **self._ridge_data(self._ridge),
            "landmarks": [self.statistics[name] for name in frame.LANDMARKS],
            "U": len(self._unknowns),
            "P": len(names),
            "F": len(self.model.fixed),
            "priors": np.array([self.chosen[name].vector() for name in self._unknowns]),
            "fixed": list(self.model.fixed.values()),
            "centre_at": [first[name] for name in names],
            "contrasts_at": [first.get(contrast(name), 0) for name in names],
            "sigma_at": first["sigma"],
            "nu_at": [first["nu"]] if self.model.noise.has_tails else [],
        }

    def bind(self, data: Mapping[str, Any]) -> Density:
        density = super().bind(data)
        density.labels = self._unknowns
        return density

    def named_columns(self) -> dict[str, range]:
        spans, count = self.density.layout.transformed, max(1, len(self.given.labels))
        columns = {}
        for place, name in enumerate(self.model.curve_parameters):
            if name in self.chosen:
                columns[name] = spans["theta"][place * count :][: count if name in (self.differing or ()) else 1]
        noise = [name for name in ("sigma", "nu") if name in self.chosen]
        return columns | {name: spans["value"][self._places[name].start :][:1] for name in noise}

    def governed(self) -> dict[str, object]:
        return {name: len(self._places[name]) for name in self.chosen}

    def _values(self, points: Floats) -> Floats:
        return self.density.values(points, self.density.layout.transformed["value"][: points.shape[1]])

    def _plain_points(self, values: Floats) -> Floats:
        """Where these values would lie with no change of variables for ridges."""
        return np.column_stack([self.chosen[name].free(v) for name, v in zip(self._unknowns, values.T, strict=True)])

    def _points_of(self, values: Floats) -> Floats:
        """The map along a ridge is linear, so one Newton step inverts it, and a second mends the rounding."""
        points, ridge = self._plain_points(values), self._ridge
        points[:, ridge] = 0
        with np.errstate(all="ignore"):
            for _ in range(2 if ridge else 0):
                here = self._values(points)[:, ridge]
                nudges = np.eye(points.shape[1])[ridge]
                slopes = np.stack([self._values(points + nudge)[:, ridge] - here for nudge in nudges], -1)
                slopes[np.linalg.slogdet(slopes)[0] == 0] = np.nan
                points[:, ridge] += np.linalg.solve(slopes, (values[:, ridge] - here)[..., None])[..., 0]
        return points

    def _from_prior(self, rng: np.random.Generator, count: int) -> Floats:
        return np.column_stack([self.chosen[name].quantile(rng.random(count)) for name in self._unknowns])

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        return self._points_of(self._from_prior(rng, count))

    def locate(self, other: Problem, points: Floats) -> Floats:
        assert isinstance(other, Framed)
        return self._points_of(other._values(points))

    def _check_expression(self) -> None:
        """A user's expression may have no value, or no slope, at some x. Say so in its own terms."""
        points, x = self._plain_points(self._from_prior(np.random.default_rng(0), _TRIED)), np.unique(self._feed.x)
        x = x[spread(len(x), _TRIED)]
        plain = self.bind(self._data(self._used_cells, x=x) | self._ridge_data([]))
        curves = plain.values(points, plain.layout.generated["curve_rep"], 1)
        if (undefined := ~np.isfinite(curves).any(axis=0)).any():
            raise ModelError(f"{self.model.description} has no finite value at x = {x[undefined][0]:g}.")
        heights, slopes = plain.gradient(points)
        if np.isfinite(heights).any() and not np.isfinite(slopes[np.isfinite(heights)]).all(axis=1).any():
            raise ModelError(
                f"{self.model.description} passes through infinity on the way to its value, as log(x) does at x = 0."
                " Write it in a form that does not, such as x^n / (K^n + x^n)."
            )

    def finite_candidates(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Climbs start on the crest of any ridge."""
        if self.model.equation:
            self._check_expression()
        points = super().finite_candidates(rng)[0]
        points[:, self._ridge] = 0
        return points, self.density(points)

    def along(self, points: Floats, x: Floats, group: int = 0, seed: int = 0) -> Floats:
        data = self._data(self._used_cells.take(slice(0)), x=x) | {"group_rep": np.full(len(x), group + 1)}
        density = self.bind(data)
        return density.values(points, density.layout.generated["y_rep" if seed else "curve_rep"], seed or 1)
