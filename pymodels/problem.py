"""A model joined to its data: everything that a fit asks of the compiled program."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pymodels import limits
from pymodels.arrays import Floats, Ints, derive_seed
from pymodels.engine.density import Density
from pymodels.engine.source import SWITCHES, Source
from pymodels.errors import ModelError
from pymodels.model import Model
from pymodels.observations import Observations


class Problem(ABC):
    """Making one checks the input and compiles nothing."""

    observations: Observations | None
    data: dict[str, Any]  # what the sampler reads
    y_variable = "y"
    note = ""
    family = ""

    def __init__(self, model: Model, source: Source, seed: int) -> None:
        self.model, self.source, self.seed = model, source, seed
        self.in_zoo = model.family is not None  # then its prior is normalised, and `prior_only` is known to work
        self.program, self.switches = (source, 0) if self.in_zoo else source.with_switches()

    def __getstate__(self) -> dict[str, Any]:
        """Another machine builds its own programs."""
        return {name: value for name, value in vars(self).items() if not isinstance(value, Density)}

    @property
    def sampled(self) -> Source:
        """The program that the sampler runs."""
        return self.program

    def bind(self, data: Mapping[str, Any], on: Ints | None = None) -> Density:
        """The program with other data, or with only some statements of its model block."""
        switches = {} if self.in_zoo else {SWITCHES: np.ones(self.switches, int) if on is None else on}
        return Density(self.program, {**data, **switches}, derive_seed(self.seed, self.model.name))

    @cached_property
    def density(self) -> Density:
        density = self.bind(self.data)
        limits.enforce("parameters", density.dimension)
        if not density.dimension:
            raise ModelError(f"{self.source.name} has no parameters, so there is nothing to sample or integrate.")
        return density

    def prior_only(self) -> Density:
        return self.bind({**self.data, "prior_only": 1})

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        """Dispersed points from which to look for modes."""
        points = rng.uniform(-2, 2, (count, self.density.dimension))
        points[1::4] *= 4 * rng.exponential(size=points[1::4].shape)
        return points

    def guide(self) -> Density | None:
        """If barriers can keep a climb from the best mode: a like density without them, whose modes lie near it."""
        return None

    def refined(self, points: Floats) -> "Problem | None":
        """The same problem with an exact density, if its own takes a shortcut that fails at these points."""
        return None

    def bounds(self) -> dict[str, tuple[Floats | float, Floats | float]]:
        """The limits of the parameters that lie between two."""
        density = self.density
        with np.errstate(all="ignore"):
            far = density.values(np.outer([-60, -50, 50, 60], np.ones(density.dimension)))
            fixed = abs(far[[0, 3]] - far[[1, 2]]).max(axis=0) < 1e-12 * (far[2] - far[1])
        spans = density.layout.parameters.items()
        return {name: (far[0, span], far[3, span]) for name, span in spans if fixed[span].all()}

    @property
    @abstractmethod
    def priors(self) -> dict[str, str]:
        """The priors, as the result states them."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The length of log_lik, or 0 if there is none."""

    @abstractmethod
    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        """Points by observations."""

    @abstractmethod
    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        """Simulated y, points by places: at some of the observations, or else at new values of x."""

    @abstractmethod
    def with_y(self, y: Floats, seed: int) -> "Problem":
        """The same design and priors, with other observed values."""

    @abstractmethod
    def widened(self, names: list[str], factor: float) -> "Problem":
        """The problem with some priors made wider."""

    @abstractmethod
    def locate(self, other: "Problem", points: Floats) -> Floats:
        """This problem's points for the parameter values that `points` have in a problem with other priors."""
