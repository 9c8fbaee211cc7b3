"""What the standalone programs share: the rows of stan/standalone/rows.stan, and priors that are data."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from pymodels.base.arrays import NO_ROWS, Floats, Ints
from pymodels.base.errors import InputError, Refusal
from pymodels.data.observations import Observations
from pymodels.engine.density import Density
from pymodels.models.declaration import Declaration
from pymodels.models.priors import Prior
from pymodels.models.problem import Problem
from pymodels.models.stan_text import Program
from pymodels.models.zoo import coordinates
from pymodels.models.zoo.scaled import Scaled
from pymodels.models.zoo.template import choose_priors

type Rows = dict[str, np.ndarray]
UNUSED = Prior("exponential", (1.0,))  # fills the place of a prior whose parameter has no entries


def require(model: Declaration, data: Observations, options: tuple[str, ...], has_shape: bool, advice: str) -> None:
    """Refuse options, and parts of the data, that the model would have to ignore."""
    if not has_shape:
        raise InputError(f"{model.name} needs {advice}, but the data are {data}.")
    if unknown := [option for option in model.options if option not in options]:
        raise InputError(f"{model.name}: {unknown[0]} is not an option for this model. It takes {', '.join(options)}.")
    parts = {
        "censored values": data.censored is not None and bool(data.censored.any()),
        "known errors": data.y_error is not None,
        "an offset": data.offset is not None,
    }
    if found := [part for part, is_there in parts.items() if is_there]:
        raise InputError(f"{model.name} cannot use {found[0]}.")


def every(model: Declaration, data: Observations, good: np.ndarray, need: str) -> None:
    if not good.all():
        index = int(good.argmin())
        raise InputError(f"{model.name} needs {need}, but {data.y_name} is {data.y[index]:g} in {data.row(index)}.")


def limited(model: Declaration, name: str, prior: Prior, low: float, high: float) -> Prior:
    try:
        return prior.within(low, high)
    except InputError:
        raise InputError(f"The prior {prior} has no mass where {name} can lie in {model.name}.") from None


class Standalone(Scaled):
    shown: tuple[str, ...] = ()  # the variables that a summary lists

    def _sampled_data(self, exact: bool) -> dict[str, Any]:
        return self._data(self._summed)

    @classmethod
    def of(cls, model: Declaration, seed: int, data: Observations, priors: Mapping[str, Prior]) -> Self:
        cls.check(model, data)
        statistics = cls.describe(model, data)
        return cls(model, seed, data, cls.choose(model, priors, statistics), statistics)

    @staticmethod
    def describe(model: Declaration, data: Observations) -> dict[str, float]:
        return {}

    @staticmethod
    def choose(model: Declaration, given: Mapping[str, Prior], statistics: Mapping[str, float]) -> dict[str, Prior]:
        return choose_priors(model, model.priors, given, statistics)

    @property
    @abstractmethod
    def _fixed(self) -> dict[str, Any]:
        """The program's data, but for its rows and the priors that were chosen."""

    @property
    def _rows(self) -> Rows:
        """What the program reads of each observation."""
        return {"y": self.given.y}

    @abstractmethod
    def write(self, program: Program) -> None:
        """The same model as an ordinary Stan program."""

    @cached_property
    def _distinct(self) -> tuple[Rows, Ints]:
        """The distinct rows, and each observation's place among them."""
        rows, place = self._rows, np.zeros(self.size, np.int64)
        for values in rows.values():
            kinds, codes = np.unique(values, return_inverse=True)
            _, first, place, times = np.unique(place * len(kinds) + codes, True, True, True)
        return {name: values[first] for name, values in rows.items()} | {"times": times}, place

    @property
    def _summed(self) -> Rows:
        """The rows that the model block reads."""
        return self._distinct[0]

    def _data(self, rows: Rows, **switches: int) -> dict[str, Any]:
        count = len(rows["y"])
        priors = {f"prior_{name}": prior.vector() for name, prior in self.chosen.items()}
        off = {"prior_only": 0, "scores": 0, "simulates": 0}
        return off | self._fixed | priors | {"C": count, "times": np.ones(count)} | rows | switches

    def _taken(self, which: Ints = NO_ROWS) -> Rows:
        return {name: values[which] for name, values in self._rows.items()}

    @cached_property
    def _every_row(self) -> Density:
        return self.bind(self._data(self._distinct[0], scores=1))

    def named_columns(self) -> dict[str, range] | None:
        return {name: self.outputs.layout.generated[name] for name in self.shown}

    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        rows, places = self._distinct
        if which is None:
            density = self._every_row
        else:
            used, places = np.unique(places[which], return_inverse=True)
            density = self.bind(self._data({name: values[used] for name, values in rows.items()}, scores=1))
        return density.values(points, density.layout.generated["log_lik"])[:, places]

    def _simulated(self, points: Floats, seed: int, rows: Rows) -> Floats:
        density = self.bind(self._data(rows, simulates=1))
        return density.values(points, density.layout.generated["y_rep"], seed)

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        if x is not None:
            raise Refusal(f"{self.model.name} has no x.")
        return self._simulated(points, seed, self._taken(np.arange(self.size) if which is None else which))

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws from the prior. A coordinate that has none among the data is a standard normal."""
        free = self.density.layout.free
        values = {
            name: one.quantile(rng.random((count, len(free[f"free_{name}"])))) for name, one in self.chosen.items()
        }
        points = rng.normal(size=(count, self.density.dimension))
        return coordinates.with_values(self.density, self.chosen, [], values, points)

    def locate(self, other: Problem, points: Floats) -> Floats:
        values = {name: other.density.values(points, other.density.layout.transformed[name]) for name in self.chosen}
        return coordinates.with_values(self.density, self.chosen, [], values, points.copy())

    def bounds(self) -> dict[str, tuple[Floats | float, Floats | float]]:
        """The bound of a one-sided effect is the hypothesis, and no accident of the prior."""
        return {name: prior.limits for name, prior in self.chosen.items() if name not in ("delta", "rho")}
