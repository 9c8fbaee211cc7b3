"""An ordinary Stan program with its data."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pymodels.arrays import Floats, Ints
from pymodels.engine.source import Source
from pymodels.errors import InputError, ModelError, Refusal
from pymodels.model import Model
from pymodels.observations import Observations
from pymodels.own.data import cleaned, find_observations
from pymodels.problem import Problem

_LEAN_FROM = 500  # numbers in the data; with fewer, writing generated quantities costs too little to compile twice


class Plain(Problem):
    def __init__(
        self, model: Model, source: Source, seed: int, data: Mapping[str, Any], named: Observations | None = None
    ) -> None:
        """`named` are the observations with the user's names, if the data came from a table."""
        if model.options:
            raise InputError(f"{model.name}: options such as a noise apply to zoo models and to files made from them.")
        super().__init__(model, source, seed)
        self.data = cleaned(source, data)
        self.variates, self._x_variable, found = find_observations(source, self.data)
        self.observations = named or found
        self.y_variable = self.variates[0] if len(self.variates) == 1 else "y"

    @property
    def sampled(self) -> Source:
        numbers = sum(value.size for value in self.data.values() if isinstance(value, np.ndarray))
        return self.program.without_generated_quantities() if numbers >= _LEAN_FROM else self.program

    @property
    def priors(self) -> dict[str, str]:
        stated: dict[str, str] = {}
        for _, code in self.source.statements():
            for name in self.source.variates(code, "parameters"):
                stated[name] = f"{stated.get(name, '')} {' '.join(code.split())}".strip()
        return {
            name: stated.get(name, f"as written in {self.source.name}") for name in self.source.declared("parameters")
        }

    def _columns(self, *names: str) -> Ints:
        spans = self.density.layout.generated
        return np.array(next((spans[name] for name in names if name in spans), []), dtype=np.int64)

    @cached_property
    def log_lik_columns(self) -> Ints:
        return self._columns("log_lik", "log_likelihood", "loglik")

    @cached_property
    def _y_rep_columns(self) -> Ints:
        ends = ("_rep", "rep", "_pred", "_ppc", "_sim", "_tilde")
        return self._columns(*(stem + end for end in ends for stem in (self.y_variable, "y")))

    @property
    def size(self) -> int:
        return len(self.log_lik_columns)

    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        if not self.size:
            raise Refusal(f"{self.source.name} has no log_lik: add each observation's to its generated quantities.")
        return self.density.values(points, self.log_lik_columns if which is None else self.log_lik_columns[which])

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        if self.observations is None or len(self._y_rep_columns) != len(self.observations.y):
            raise Refusal(f"{self.source.name} has no y_rep: generate a simulated value for each observation.")
        if x is None:
            return self.density.values(
                points, self._y_rep_columns if which is None else self._y_rep_columns[which], seed
            )
        room = len(self._y_rep_columns) - 1
        return np.hstack([self._at(points, seed + start, x[start : start + room]) for start in range(0, len(x), room)])

    def _at(self, points: Floats, seed: int, x: Floats) -> Floats:
        """Put new values in place of the last measured x. The first observation shows if that changes the curve."""
        name, count = self._x_variable, len(self._y_rep_columns)
        columns = [key for key, value in self.data.items() if count in np.shape(value) and key not in self.variates]
        refusal = Refusal(
            f"{self.source.name} cannot predict at new x: its y_rep depends on more than each one's own x."
        )
        if columns != [name] or name is None:
            raise refusal
        try:
            moved = self.bind({**self.data, name: np.concatenate([self.data[name][: count - len(x)], x])})
        except ModelError as error:
            raise Refusal(str(error)) from None
        first = [density.values(points[:1], self._y_rep_columns[:1], seed) for density in (self.density, moved)]
        if not np.allclose(first[0], first[1], rtol=1e-9, atol=0):
            raise refusal
        return moved.values(points, self._y_rep_columns[count - len(x) :], seed)

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        """Some take the magnitudes of the data, for programs written in raw units."""
        points = super().candidates(rng, count)
        arrays = [value for value in self.data.values() if isinstance(value, np.ndarray) and value.size > 1]
        sizes = np.array([1.0, *(size for value in arrays for size in (value.mean(), value.std()) if size)])
        sizes = sizes[np.isfinite(sizes)]
        choices = np.concatenate([sizes, np.log(abs(sizes)), -np.log(abs(sizes))])
        points[2::4] = rng.choice(choices, points[2::4].shape) * rng.normal(1, 0.3, points[2::4].shape)
        return points

    def locate(self, other: Problem, points: Floats) -> Floats:
        return points if self.density.spheres else self.density.unconstrain(other.density.values(points))

    def data_with(self, y: Floats) -> dict[str, Any]:
        old = [self.data[name] for name in self.variates]
        parts = np.split(y, np.cumsum([values.size for values in old])[:-1])
        new = [
            part.reshape(values.shape, order="F").astype(values.dtype) for part, values in zip(parts, old, strict=True)
        ]
        return self.data | dict(zip(self.variates, new, strict=True))

    def with_y(self, y: Floats, seed: int) -> Problem:
        return Plain(
            self.model, self.source, seed, self.data_with(y), self.observations and replace(self.observations, y=y)
        )

    def widened(self, names: list[str], factor: float) -> Problem:
        """`names` are entries of the data that hold the priors' scales."""
        data = {name: value * factor if name in names else value for name, value in self.data.items()}
        return Plain(self.model, self.source, self.seed, data, self.observations)
