"""A curve in the frame, joined to its data and its priors."""

from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from pymodels.base.arrays import NO_ROWS, Floats, Ints, generator, spread
from pymodels.base.errors import ModelError
from pymodels.data.observations import Observations
from pymodels.engine.density import Density
from pymodels.models import frame, zoo_frame
from pymodels.models.curves import counted, unknowns
from pymodels.models.curves.feed import CurveCells, CurveFeed
from pymodels.models.declaration import Declaration
from pymodels.models.noises import NORMAL
from pymodels.models.priors import BOUNDS, Prior
from pymodels.models.problem import Problem
from pymodels.models.zoo import support
from pymodels.models.zoo.cells import FEW_ROWS
from pymodels.models.zoo.scaled import Scaled

_TRIED = 256  # draws of the prior, and values of x, at which a user's curve is tried
_NOTED_LOSS = 0.1  # of the prior's mass, which then costs a tenth of a unit of log evidence
_STEPS = 3  # to undo the map for ridges, where a value that has rounded onto a bound makes the first one rough
_FAR = 100.0  # standard errors along a ridge: a step whose length rounding spares
_PLATEAU_TOLERANCE = 1e-6  # of the prior's scale: rounding


def bind(model: Declaration, seed: int, data: Observations, priors: Mapping[str, Prior]) -> Framed:
    model = unknowns.with_noise_fixed(model, data, priors)
    Framed.check(model, data)
    statistics = support.statistics("curves", model.noise, data)
    chosen = unknowns.priors(model, data, priors, statistics)
    if zoo_frame.holds(model.path):
        support.check_bounds(model, data, {name: chosen[name] for name in priors if name in chosen})
    return Framed(model, seed, data, chosen, statistics)


class Framed(Scaled):
    follows_y = True

    @staticmethod
    def check(model: Declaration, data: Observations) -> None:
        support.check(model, "curves", data)

    def _sampled_data(self, exact: bool) -> dict[str, Any]:
        given = self.given
        self.cells_are_alike = given.y_error is None and not (given.units or np.ptp(given.per_row))
        self.feed = CurveFeed(given, self.model.noise)
        self._used = self.feed.exact if exact else self.feed.fewer
        return self._data(self._used)

    @property
    def _takes_shortcut(self) -> bool:
        return self._used is not self.feed.exact

    @property
    def differing(self) -> tuple[str, ...] | None:
        return tuple(unknowns.differing(self.model)) if self.given.factors else None

    @property
    def varying(self) -> list[str]:
        """The parameters that vary between units."""
        return unknowns.free(self.model) if self.given.units else []

    @property
    def plateau_x(self) -> list[float | None]:
        """For the first and last plateau: the x at which its prior is for the curve's value, if it is."""
        return [self.chosen[name].at if name in self.chosen else None for name in self.model.plateaus]

    @property
    def priors(self) -> dict[str, str]:
        fixed = {name: f"{name} = {value:.15g};" for name, value in self.model.fixed.items()}
        return super().priors | fixed

    @cached_property
    def _places(self) -> dict[str, range]:
        """Where each unknown stands in the frame's `value`, and then each fixed number."""
        contrasts = set(map(unknowns.contrast, self.differing or ()))
        sizes = {name: len(self.given.labels) - 1 if name in contrasts else 1 for name in self.chosen}
        sizes |= dict.fromkeys(self.model.fixed, 1)
        return {
            name: range(end - sizes[name], end) for name, end in zip(sizes, accumulate(sizes.values()), strict=True)
        }

    @cached_property
    def _unknowns(self) -> list[str]:
        """The name of the prior of each coordinate, up to the units' effects."""
        return [name for name in self.chosen for _ in self._places[name]]

    @property
    def _effects(self) -> int:
        """How many coordinates follow those."""
        return len(self.varying) * len(self.feed.unit_of)

    @cached_property
    def _ridge(self) -> list[int]:
        """The coordinates in which the curve is linear. A plateau's value at an x is pinned down, and needs no help."""
        if self.varying or any(x is not None for x in self.plateau_x):
            return []
        unbounded = {name for name, prior in self.chosen.items() if np.isinf(prior.support).all()}
        cut_below = {name for name, prior in self.chosen.items() if prior.is_cut_below}
        names = [name for name in self.model.ridge if name in unbounded | cut_below]
        names += [unknowns.contrast(name) for name in names if {name, unknowns.contrast(name)} <= unbounded]
        return [place for name in names for place in self._places[name]]

    @cached_property
    def _mapped(self) -> Ints:
        """The coordinates that ridges.stan moves. A row depends only on the earlier ones of its unit."""
        if not self.varying:
            return np.array([self._ridge], dtype=np.int64)
        shape = len(self.varying), len(self.feed.unit_of)  # as the frame declares free_effect
        return len(self._unknowns) + np.arange(np.prod(shape)).reshape(shape).T

    def _ridge_data(self, ridge: list[int]) -> dict[str, Any]:
        return {
            "R": len(ridge),
            "ridge_at": [place + 1 for place in ridge],
            "on_ridge": [int(place in ridge) for place in range(len(self._unknowns))],
        }

    @cached_property
    def _layout(self) -> dict[str, Any]:
        first, names = {name: span.start + 1 for name, span in self._places.items()}, self.model.curve_parameters
        fixed = [*self.model.fixed.values(), *([] if "sigma" in first else [1.0])]
        return {
            **self.feed.marks(bool(self._mapped.size)),
            **self._ridge_data(self._ridge),
            "landmarks": [
                *(self.statistics[name] for name in frame.LANDMARKS),
                zoo_frame.place_of(self.model.path),
                *self.model.steps,
            ],
            "landmark_count": len(frame.LANDMARKS) + 1 + len(self.model.steps),
            "y_sd": self.statistics["y_sd"] / (1 if self.given.y_error is None else np.median(self.given.y_error)),
            "U": len(self._unknowns),
            "P": len(names),
            "F": len(fixed),
            "Q": len(self.varying),
            "priors": np.array([self.chosen[name].vector() for name in self._unknowns]),
            "fixed": fixed,
            "centre_at": [first[name] for name in names],
            "contrasts_at": [first.get(unknowns.contrast(name), 0) for name in names],
            "varying": [names.index(name) + 1 for name in self.varying],
            "sd_at": [first[unknowns.between_units(name)] for name in self.varying],
            "correlation_at": [first.get(unknowns.CORRELATION, 0)] if self.feed.is_crossed else [],
            "sigma_at": first.get("sigma", len(self._unknowns) + len(fixed)),
            "dispersion_at": [first["dispersion"]] if self.model.noise.has_dispersion else [],
            "nu_at": [first["nu"]] if self.model.noise.has_tails else [],
            "plateau": [names.index(name) + 1 if name else 0 for name in self.model.plateaus],
            "is_read_at_x": [int(x is not None) for x in self.plateau_x],
            "plateau_x": [self.statistics["x_max"] if x is None else x for x in self.plateau_x],
        }

    def _data(self, used: CurveCells, **wanted: Any) -> dict[str, Any]:
        return {**self.feed.data(used, **wanted), **self._layout}

    def bind(self, data: Mapping[str, Any]) -> Density:
        density = super().bind(data)
        of_units = [f"a unit's {name}" for name in self.varying for _ in self.feed.unit_of]
        density.labels = [*self._unknowns, *of_units]
        return density

    def _generating(self, **wanted: Any) -> Density:
        return self.bind(self._data(self._used.emptied(), **wanted))

    @cached_property
    def _by_curve(self) -> tuple[Ints, Ints]:
        """The rows with each curve's together, as the frame scores them quickest, and each row's place among them."""
        order = np.argsort(self.feed.curve, kind="stable")
        return order, np.argsort(order)

    @cached_property
    def _every_row(self) -> Density:
        return self._generating(rows=self._by_curve[0])

    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        if which is not None and self.size > FEW_ROWS:
            density = self._generating(rows=which)
            return density.values(points, density.layout.generated["log_lik"])
        columns = self._every_row.layout.generated["log_lik"].start + self._by_curve[1]
        return self._every_row.values(points, columns if which is None else columns[which])

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        rows = NO_ROWS if x is not None else np.arange(self.size) if which is None else which
        density = self._generating(at=rows, x=x)
        values = density.values(points, density.layout.generated["y_rep"], seed)
        return values if x is None else values / self.feed.typical_total

    def along(self, points: Floats, x: Floats, group: int = 0, seed: int = 0) -> Floats:
        density = self._generating(x=x, condition=group)
        values = density.values(points, density.layout.generated["y_rep" if seed else "mean_rep"], seed or 1)
        return values / self.feed.typical_total if seed else values  # counts are on the curve's scale at a new x

    def _theta_columns(self, name: str) -> range:
        """One parameter in each condition, and then in each unit's curve."""
        count = self.feed.conditions + len(self.feed.unit_of)
        return self.density.layout.transformed["theta"][self.model.curve_parameters.index(name) * count :][:count]

    def named_columns(self) -> dict[str, range]:
        columns = {
            name: self._theta_columns(name)[: self.feed.conditions if name in (self.differing or ()) else 1]
            for name in unknowns.free(self.model)
        }
        hidden = {*columns, *map(unknowns.contrast, columns)}
        value = self.density.layout.transformed["value"]
        return columns | {name: value[self._places[name].start :][:1] for name in self.chosen if name not in hidden}

    def in_units(self, points: Floats, name: str) -> tuple[tuple[str, ...], Floats]:
        """The label of each unit's curve, and one parameter in each of them."""
        labels = [self.given.units[0].labels[unit] for unit in self.feed.unit_of]
        if self.feed.is_crossed:
            labels = [f"{unit}, {self.given.labels[c]}" for unit, c in zip(labels, self.feed.condition_of, strict=True)]
        return tuple(labels), self.density.values(points, self._theta_columns(name)[self.feed.conditions :])

    @property
    def _over_all_probabilities(self) -> list[str]:
        """The parameters whose prior is flat from 0 to 1. It cannot be wider, and its bounds are no accident."""
        return [name for name in counted.levels(self.model) if self.chosen.get(name) == Prior("uniform", (0, 1))]

    def governed(self) -> dict[str, object]:
        return {name: len(self._places[name]) for name in self.chosen if name not in self._over_all_probabilities}

    def bounds(self) -> dict[str, tuple[Floats | float, Floats | float]]:
        levels = counted.levels(self.model)
        return {name: prior.limits for name, prior in self.chosen.items() if prior.at is None and name not in levels}

    def _values(self, points: Floats, density: Density) -> Floats:
        """The numbers that have priors, in the order of the coordinates."""
        spans, values = density.layout.transformed, points.copy()
        values[:, : len(self._unknowns)] = density.values(points, spans["value"][: len(self._unknowns)])
        if self.varying:
            values[:, self._mapped.T.ravel()] = density.values(points, spans["effect"])
        return values

    def _plain_points(self, values: Floats) -> Floats:
        """Where these values would lie with no change of variables for ridges."""
        points = values.copy()
        for place, name in enumerate(self._unknowns):
            points[:, place] = self.chosen[name].free(values[:, place])
        return points

    @cached_property
    def _straight(self) -> Density:
        """The program with no bounds to bend its change of variables for ridges."""
        priors = self._layout["priors"].copy()
        priors[self._ridge, BOUNDS] = -np.inf, np.inf
        return (
            self.density
            if np.array_equal(priors, self._layout["priors"])
            else self.bind(self.data | {"priors": priors})
        )

    def _reach(self, points: Floats, columns: Ints, wanted: Floats) -> None:
        """Move coordinates that ridges.stan maps, each by itself, until they give the `wanted` values.

        The map is a line, which any bounds bend as log1p_exp does. The steps after the first mend its rounding.
        """

        def at(z: Floats | float, density: Density) -> Floats:
            points[:, columns] = z
            return self._values(points, density)[:, columns]

        def bend(values: Floats) -> Floats:
            return np.log(np.expm1((low - values) / slope) / np.expm1((values - high) / slope))

        low, high = (-np.inf, np.inf) if self.varying else self.chosen[self._unknowns[columns[0]]].support
        slope, z = (at(_FAR, self._straight) - at(0, self._straight)) / _FAR, np.zeros_like(wanted)
        for _ in range(_STEPS):
            reached = np.clip(at(z, self.density), np.nextafter(low, high), np.nextafter(high, low))
            z += (wanted - reached) / slope + bend(wanted) - bend(reached)
        points[:, columns] = z

    def _points_of(self, values: Floats) -> Floats:
        """In a row of mapped coordinates, each value depends on the later ones alone."""
        points, earlier = self._plain_points(values), self.feed.earlier if self.varying else np.zeros(1)
        points[:, self._mapped] = 0
        with np.errstate(all="ignore"):
            for turn in np.unique(earlier):
                for columns in self._mapped[earlier == turn].T[::-1]:
                    self._reach(points, columns, values[:, columns])
        return points

    def _from_prior(self, rng: np.random.Generator, count: int) -> Floats:
        values = [self.chosen[name].quantile(rng.random(count)) for name in self._unknowns]
        return np.column_stack([*values, rng.normal(size=(count, self._effects))])

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        return self._points_of(self._from_prior(rng, count))

    def locate(self, other: Problem, points: Floats) -> Floats:
        assert isinstance(other, Framed)
        return self._points_of(other._values(points, other.density))

    def _check_equation(self) -> None:
        """A user's curve may have no value, or no slope, at some x. Say so in its own terms."""
        values, x = self._from_prior(np.random.default_rng(0), _TRIED), np.unique(self.feed.x)
        points, x = self._plain_points(values), x[spread(len(x), _TRIED)]
        plain = self.bind(self._data(self._used, x=x) | self._ridge_data([]))
        curves = plain.values(points, plain.layout.generated["mean_rep"], 1)
        if (undefined := ~np.isfinite(curves).any(axis=0)).any():
            raise ModelError(f"{self.model.description} has no finite value at x = {x[undefined][0]:g}.")
        heights, slopes = plain.gradient(points)
        if np.isfinite(heights).any() and not np.isfinite(slopes[np.isfinite(heights)]).all(axis=1).any():
            raise ModelError(
                f"{self.model.description} passes through infinity on the way to its value, as log(x) does at x = 0."
                " Write it in a form that does not, such as x^n / (K^n + x^n)."
            )
        for name, at in zip(self.model.plateaus, self.plateau_x, strict=True):
            if at is not None:
                self._check_plateau(name, at, values)

    def _check_plateau(self, name: str, at: float, values: Floats) -> None:
        no_contrasts = self._data(self._used, x=np.array([at])) | {"contrasts_at": [0] * self._layout["P"]}
        density = self.bind(no_contrasts)
        reached = density.values(self._plain_points(values), density.layout.generated["mean_rep"], 1)[:, 0]
        gap = np.nanmedian(abs(reached - values[:, self._places[name].start]))
        if not gap < _PLATEAU_TOLERANCE * self.chosen[name].scale:
            raise ModelError(
                f"The prior of {name} is for the curve's value at an x, which needs a curve of the form first + (last -"
                f" first) * shape, or last * shape. {self.model.name} is not one, so take 'at ...' off the prior."
            )

    def finite_candidates(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        if not zoo_frame.holds(self.model.path):
            self._check_equation()
        if self.model.noise.is_discrete:
            self._check_possible()
        return super().finite_candidates(rng)

    @cached_property
    def _possible(self) -> tuple[Ints, np.ndarray]:
        """Some rows, and whether each has a likelihood at each of some draws of the prior."""
        rows = np.argsort(self.feed.x, kind="stable")[spread(self.size, _TRIED)]
        return rows, np.isfinite(self.log_lik(self.candidates(generator(0, "range"), _TRIED), rows))

    def _check_possible(self) -> None:
        rows, possible = self._possible
        if len(never := rows[~possible.any(axis=0)]):
            row, given = int(never[0]), self.given
            raise ModelError(
                f"{self.model.name} cannot give the count {given.y[row]:g} at x = {self.feed.x[row]:g}, in"
                f" {given.row(row)}. The curve must lie {counted.range_of(self.model.noise)}, and allows only one count"
                " where it is at a bound. Free the plateau there, or choose another curve."
            )

    @property
    def notes(self) -> list[str]:
        lost = 1 - self._possible[1].all(axis=1).mean() if self.model.noise.is_discrete else 0
        if lost < _NOTED_LOSS:
            return []
        return [
            f"About {round(lost, 2):.0%} of the prior gives a curve that does not stay"
            f" {counted.range_of(self.model.noise)}, and that counts against the evidence."
        ]

    def starts(self, rng: np.random.Generator, count: int) -> Floats:
        """On the crest of any ridge."""
        points = self._plain_points(self._from_prior(rng, count))
        points[:, self._mapped] = 0
        return points

    def guide(self) -> Density | None:
        """Proportional noise has a barrier wherever the curve meets zero. An sd proportional to y itself has none."""
        if not self.model.noise.has_barriers:
            return None
        used = self._used.cells
        sds = self.feed.relative_sds(used.mean)
        weighted = np.array([used.mean, used.size, np.sqrt(used.size) / sds, used.squares / sds**2])
        no_limits = {"L": 0, "limits": np.zeros((3, 0)), "limit_key": NO_ROWS, "limit_x": np.zeros(0)}
        return self.bind({**self.data, **no_limits, "noise": NORMAL.code, "cells": weighted})

    def _allowed(self, priors: Mapping[str, Prior]) -> Mapping[str, Prior]:
        return counted.within_range(self.model, priors)
