"""What every problem of a formula has, whatever its noise: the columns, the priors, and y's scale."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from pymodels.base import limits
from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.data.observations import Observations
from pymodels.engine.density import Density
from pymodels.language.formulas import Formula
from pymodels.models import censoring
from pymodels.models.declaration import Declaration
from pymodels.models.formulas import support
from pymodels.models.formulas.coding import first_rows
from pymodels.models.formulas.columns import Columns
from pymodels.models.formulas.scales import Scales
from pymodels.models.noises import Noise
from pymodels.models.priors import Prior, parse
from pymodels.models.problem import Problem
from pymodels.models.zoo.declarations import SHARED_PRIORS
from pymodels.models.zoo.support import statistics

_MOST_LEVELS_KEPT = 2000  # effects of a unit whose draws are kept; more would fill the memory


@dataclass(frozen=True)
class Frame:
    """The observations as a formula sees them, shared with its sub-models. Stan gets (y - centre) / spread."""

    data: Observations
    columns: Columns
    centre: float
    spread: float
    log_height: float  # of the flat priors of the mean and of log sigma, in those units

    @classmethod
    def of(cls, data: Observations, formula: Formula, noise: Noise, groups: Observations | None = None) -> Frame:
        """The flat priors are as high as same_mean's are for `groups`. With none they are as for y alone with light
        tails, so that no noise pays for a wider prior than another's."""
        if noise.is_discrete:
            return cls(data, Columns(data, formula, data.y), 0.0, 1.0, 0.0)
        if noise.is_logged and not (data.y > 0).all():
            index = int(np.argmin(data.y > 0))
            raise InputError(
                f"Lognormal noise needs positive values, but {data.y_name} is {data.y[index]:g} in {data.row(index)}."
            )
        y = np.log(data.y) if noise.is_logged else data.y
        centre, spread = float(y.mean()), float(y.std(ddof=1))
        if groups is None:
            groups, noise = replace(data, factors=(), covariates=()), noise._replace(has_tails=False)
        known = statistics("groups", noise, groups)
        mean, sigma = (parse(SHARED_PRIORS[name], name, known).rounded().arguments for name in ("mu", "sigma"))
        log_height = np.log(spread / (mean[1] - mean[0]) / np.log(sigma[1] / sigma[0]))
        return cls(data, Columns(data, formula, (y - centre) / spread), centre, spread, float(log_height))

    def around(self, unit: str) -> Frame:
        return replace(self, columns=Columns(self.data, self.columns.formula, self.columns.y, unit))


class Effects(NamedTuple):
    """Draws, in units of the standardised y. Each array has a row for each draw."""

    fixed: Floats  # of the frame's constant and fixed columns
    covariance: Floats  # of the random effects, in the order of Scales.starts
    unit_means: dict[str, Floats]  # each level's own shift, for the units that have few enough
    others: dict[str, tuple[Floats, tuple[str, ...]]]  # any further parameters, as shown, with their labels
    sigma: Floats | None = None  # a counted outcome has neither of these
    g: Floats | None = None


def values_of(density: Density, points: Floats, *names: str, seed: int = 1) -> list[Floats]:
    """Points by entries for each variable, which may have none."""
    spans = [density.layout.generated.get(name, range(0)) for name in names]
    values = density.values(points, np.array([column for span in spans for column in span]), seed)
    return np.split(values, np.cumsum([len(span) for span in spans])[:-1], axis=1)


class Design(Problem):
    given: Observations
    family = "designs"

    def __init__(self, model: Declaration, seed: int, frame: Frame, priors: Mapping[str, Prior]) -> None:
        super().__init__(model, model.source(), seed)
        assert model.formula
        self.given, self.frame, self.formula = frame.data, frame, model.formula
        self.scales = Scales.of(frame.columns, self.formula.fixed, priors)
        self.chosen = self.scales.chosen(priors)

    @staticmethod
    def with_program(model: Declaration, file: str) -> Declaration:
        return model if model.path.name == file else replace(model, path=model.path.with_name(file), snapshot=None)

    def check_size(self, parameters: int) -> None:
        if parameters > (most := limits.LIMITS["parameters"]):
            raise InputError(
                f"{self.model.name} must sample {parameters:,} parameters, which is past the limit of {most:,}."
                " Normal or lognormal noise with one spread and no censored values has no such limit."
            )

    def bind(self, data: Mapping[str, Any]) -> Density:
        """Stan needs no entry for an empty array, and JSON could not give its shape."""
        return super().bind({name: value for name, value in data.items() if np.size(value)})

    @property
    def other_units(self) -> dict[str, Any]:
        """For each block that is not local: where it starts among the random effects, its width, where it starts among
        the dense effects, and its levels."""
        columns, first, other = self.frame.columns, len(self.scales.fixed_g) + 2, []
        for block, start in zip(columns.others, self.scales.starts[len(columns.local) :], strict=False):
            other.append([start + 1, block.width, first, block.copies])
            first += block.width * block.copies
        return {"O": len(other), "other": np.array(other, int)}

    @property
    def kept_units(self) -> int:
        """How many of the main units have their effects kept: all or none."""
        columns = self.frame.columns
        return columns.unit_count if columns.unit_count * columns.local_count <= _MOST_LEVELS_KEPT else 0

    @property
    def terms(self) -> tuple[str, ...]:
        return self.formula.term_names

    @property
    def size(self) -> int:
        return len(self.given.y)

    @property
    def priors(self) -> dict[str, str]:
        stated = {name: str(prior.rounded()) for name, prior in self.chosen.items()}
        if any(block.random.correlated for block in self.scales.blocks):
            stated["correlations"] = "lkj_corr(1)"
        return stated | {"mu": "flat", "log sigma": "flat"}

    def governed(self) -> dict[str, object]:
        def terms(key: str) -> tuple[str, ...]:
            if key == "covariate":
                return tuple(
                    ":".join(term) for term in self.formula.fixed if self.frame.columns.coding.has_covariate(term)
                )
            return tuple(name for name, own in zip(self.scales.names, self.scales.governors, strict=True) if own == key)

        return {key: terms(key) for key in self.chosen}

    @property
    def log_jacobians(self) -> Floats:
        """For each row, from the density of the standardised y to that of y. A limit needs none."""
        logs = np.log(self.given.y) if self.model.noise.is_logged else np.zeros(self.size)
        return np.where(censoring.sides(self.given), 0, -np.log(self.frame.spread) - logs)

    def restored(self, standardised: Floats) -> Floats:
        """On the scale of y."""
        values = self.frame.centre + self.frame.spread * standardised
        return np.exp(values) if self.model.noise.is_logged else values

    def with_y(self, y: Floats, seed: int) -> Self:
        frame = Frame.of(replace(self.given, y=y), self.formula, self.model.noise)
        support.check_noise(frame.columns)
        return type(self)(self.model, seed, frame, self.chosen)

    def widened(self, names: list[str], factor: float) -> Self:
        priors = {name: prior.widened(factor) if name in names else prior for name, prior in self.chosen.items()}
        return type(self)(self.model, self.seed, self.frame, priors)

    def locate(self, other: Problem, points: Floats) -> Floats:
        return points.copy()

    def bounds(self) -> dict[str, tuple[Floats | float, Floats | float]]:
        return {}

    def matrix(self, rows: Ints) -> Floats:
        """All the columns that are not zero in these rows, fixed and random."""
        columns = self.frame.columns
        parts = [columns.distinct[columns.row[rows]][:, : columns.fixed_count] @ columns.fixed_map(self.formula.fixed)]
        for block in columns.blocks:
            whole = block._replace(slot=None).matrix(rows)
            parts.append(whole[:, np.unique(whole.indices)].toarray())
        return np.hstack(parts)

    def unpacked(self, covariance: Floats, dense: Floats, local: Floats, kept: int) -> Effects:
        """From Stan's flat variables. `dense` is in the frame's columns, and `local` is of `kept` main units."""
        columns = self.frame.columns
        local = local.reshape(len(dense), columns.local_count, kept)

        unit_means, first = {}, columns.fixed_count
        for block, start in zip(columns.blocks, self.scales.starts, strict=False):
            if block.slot is None:
                shifts = dense[:, first : first + block.copies * block.width : block.width]
                first += block.copies * block.width
            elif kept:
                rows = first_rows(block.unit.codes)
                shifts = local[:, start + block.slot[rows] * block.width, columns.unit[rows]]
            else:
                continue
            if () in block.random.terms:
                unit_means[block.unit.name] = shifts
        count = self.scales.starts[-1]
        return Effects(dense[:, : columns.fixed_count], covariance.reshape(len(dense), count, count), unit_means, {})

    @abstractmethod
    def effects(self, points: Floats, seed: int) -> Effects:
        """At these points of the posterior."""
