"""A zoo model of groups or counts, joined to its data and its priors."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pymodels.base.arrays import NO_ROWS, Floats, Ints
from pymodels.base.errors import InputError
from pymodels.data.observations import Observations
from pymodels.engine.density import Density
from pymodels.models import censoring
from pymodels.models.declaration import Declaration
from pymodels.models.priors import Prior
from pymodels.models.problem import Problem
from pymodels.models.zoo import coordinates, support
from pymodels.models.zoo.cells import FEW_ROWS, Cells
from pymodels.models.zoo.declarations import OPTIONAL
from pymodels.models.zoo.feed import Feed
from pymodels.models.zoo.scaled import Scaled
from pymodels.models.zoo.template import choose_priors, is_one_sided

_UNUSED = Prior("exponential", (1.0,))  # fills the place of a prior whose parameter has no entries


def scaled_priors(
    model: Declaration, data: Observations, priors: Mapping[str, Prior]
) -> tuple[dict[str, Prior], dict[str, float]]:
    """All of a model's priors, and the statistics that scaled the defaults, once it is known to suit the data."""
    Templated.check(model, data)
    if "unequal" in model.options and "spread" not in model.priors:
        raise InputError(f"{model.name}: unequal is an option of same_mean and effect_size.")
    statistics = support.statistics(str(model.family), model.noise, data)
    chosen = choose_priors(model, model.priors, priors, statistics)
    support.check_bounds(model, data, {name: chosen[name] for name in priors if name in chosen})
    return chosen, statistics


def bind(model: Declaration, seed: int, data: Observations, priors: Mapping[str, Prior]) -> Templated:
    return Templated(model, seed, data, *scaled_priors(model, data, priors))


class Templated(Scaled):
    follows_y = True

    @staticmethod
    def check(model: Declaration, data: Observations) -> None:
        support.check(model, str(model.family), data)

    def _sampled_data(self, exact: bool) -> dict[str, Any]:
        model, observations = self.model, self.given
        if not censoring.reads_limits(self.source):
            censoring.refuse(model.name, observations)
        self._feed = Feed(model, observations, self.statistics)
        self._check_effects()
        self._used_cells = self._feed.exact_cells if exact else self._feed.fewer_cells()
        if "delta" in self.chosen and len(observations.labels) == 2 and observations.shape == "groups":
            self.note = f"delta is {observations.labels[1]} minus {observations.labels[0]}, in sds."
        return self._data(self._used_cells)

    @property
    def _takes_shortcut(self) -> bool:
        return self._used_cells is not self._feed.exact_cells

    @property
    def may_mirror(self) -> bool:
        """With one mean and unequal sds, either of two groups that lie apart can be the narrow one."""
        return not self.model.has_effect and ("spread" in self.chosen or "spreads" in self.model.needs)

    @property
    def notes(self) -> list[str]:
        return [*super().notes, *(censoring.notes(self.given, self._feed.group) if self.model.has_effect else [])]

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

    def _data(self, used: Cells, rows: Ints = NO_ROWS, at: Ints = NO_ROWS) -> dict[str, Any]:
        priors = dict.fromkeys([*OPTIONAL, "delta"], _UNUSED) | dict(self.chosen)
        vectors = {f"prior_{name}": prior.vector() for name, prior in priors.items()}
        return {**self._feed.data(used, rows, at), **vectors, **self._marks}

    @cached_property
    def _marks(self) -> dict[str, Any]:
        """For stan/functions/unequal.stan, which suits normal noise and the broad default priors."""
        is_suited = "spread" in self.chosen and not (self.model.noise.has_tails or self.given.has_limits)
        is_suited = is_suited and self.chosen["mu"].is_scaled and self.chosen["sigma"].is_scaled
        marks = self._feed.exact_cells.take(slice(None if is_suited else 0))
        return {"K": len(marks.key), "marks": marks.as_data()}

    @property
    def _dependent(self) -> list[str]:
        """The parameters whose maps depend on others, each after those."""
        return ["sigma", "delta", "mu"] if self._marks["K"] else ["delta"]

    def _generating(self, rows: Ints = NO_ROWS, at: Ints = NO_ROWS) -> Density:
        return self.bind(self._data(self._used_cells.take(slice(0)), rows, at))

    @cached_property
    def _every_row(self) -> Density:
        return self._generating(self._feed.distinct[0])

    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        rows, places = self._feed.distinct
        if which is None or len(rows) <= FEW_ROWS:
            first = self._every_row.layout.generated["log_lik"].start
            return self._every_row.values(points, first + (places if which is None else places[which]))
        density = self._generating(which)
        return density.values(points, density.layout.generated["log_lik"])

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        density = self._generating(at=np.arange(self.size) if which is None else which)
        return density.values(points, density.layout.generated["y_rep"], seed)

    def _from_prior(self, rng: np.random.Generator, count: int, dependent: list[str]) -> Floats:
        free = self.density.layout.free
        shapes = {name: (count, len(free.get(f"free_{name}", ()))) for name in self.chosen}
        values = {name: self.chosen[name].quantile(rng.random(shape)) for name, shape in shapes.items()}
        if self._has_several_effects:
            values["delta"] = (
                self.chosen["delta"].arguments[1] * rng.normal(size=shapes["delta"]) / rng.normal(size=(count, 1))
            )
        return coordinates.with_values(self.density, self.chosen, dependent, values, super().candidates(rng, count))

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws from the prior."""
        return self._from_prior(rng, count, self._dependent)

    def starts(self, rng: np.random.Generator, count: int) -> Floats:
        """With mu and sigma near their estimates, if they are taken from those."""
        return self._from_prior(rng, count, ["delta"])

    def locate(self, other: Problem, points: Floats) -> Floats:
        spans = other.density.layout.transformed
        values = {name: other.density.values(points, spans[name]) for name in self.chosen if name in spans}
        return coordinates.with_values(self.density, self.chosen, self._dependent, values, points.copy())

    def bounds(self) -> dict[str, tuple[Floats | float, Floats | float]]:
        """The bound of a one-sided effect is the hypothesis, and no accident of the prior."""
        side = "delta" if is_one_sided(self.model) else ""
        return {name: prior.limits for name, prior in self.chosen.items() if name != side}
