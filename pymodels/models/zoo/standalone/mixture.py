"""Two populations in one sample: normal, lognormal or negative binomial."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.data.measuring import check_values
from pymodels.data.observations import Observations
from pymodels.engine.density import Density
from pymodels.models.declaration import Declaration
from pymodels.models.noises import NEGATIVE_BINOMIAL
from pymodels.models.priors import Prior
from pymodels.models.stan_text import Program, Table
from pymodels.models.zoo import declarations, support
from pymodels.models.zoo.standalone.base import UNUSED, Rows, Standalone, every, limited, require
from pymodels.models.zoo.template import choose_priors

_FEWEST_VALUES = 6  # distinct ones: one more than two normal populations have parameters
_ROUNDED = 0.5  # values count as rounded if no more than this share of them are distinct
_LEAST_SD = 0.5  # of the rounding's step. A normal this wide gives a value within 2% of the probability of its step
_BINS = 40  # of equal width, and as many of equal count
_SHORTCUT_TOLERANCE = 1e-3  # in log density, between binned rows and exact ones
_LIMITS = {"upper_share": (0, 1), "fold": (1, np.inf)}  # the second keeps the lower population first


def _binned(values: Floats, times: Floats) -> tuple[Floats, Floats]:
    """Two weighted values for each narrow bin of these sorted ones, with the bin's mean, variance and skew."""
    by_count = np.interp(np.linspace(0, times.sum(), _BINS + 1), np.cumsum(times), values)
    edges = np.union1d(by_count, np.linspace(values[0], values[-1], _BINS + 1))
    bins = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
    size = np.bincount(bins, times)
    mean = np.bincount(bins, times * values) / size
    second, third = (np.bincount(bins, times * (values - mean[bins]) ** power) / size for power in (2, 3))
    half_skew = third / np.where(second > 0, second, 1) ** 1.5 / 2
    below, above = half_skew - np.hypot(1, half_skew), half_skew + np.hypot(1, half_skew)
    nodes = mean + np.sqrt(second) * np.array([below, above])
    return nodes.ravel(), (size * np.array([above, -below]) / (above - below)).ravel()


class Mixture(Standalone):
    @staticmethod
    def check(model: Declaration, data: Observations) -> None:
        is_counted = model.family == "counts"
        if model.noise.is_discrete and not is_counted:
            raise InputError(f"{model.name}: for counts, use count_mixture.")
        options = ("negative_binomial",) if is_counted else ("normal", "lognormal")
        is_sample = data.shape == "sample" and data.trials is None and not data.y_labels
        require(model, data, options, is_sample, "one column of numbers, with y= alone (where= keeps one group)")
        check_values(data.y_name, data.y)
        if is_counted:
            every(model, data, (data.y >= 0) & (data.y == data.y.round()), "counts")
        elif (count := len(np.unique(data.y))) < _FEWEST_VALUES:
            raise InputError(f"{model.name} needs {_FEWEST_VALUES} different values, but {data.y_name} has {count}.")
        if model.noise.is_logged:
            every(model, data, data.y > 0, "positive values")

    @staticmethod
    def describe(model: Declaration, data: Observations) -> dict[str, float]:
        """Those of one population, so that the priors which both models have cancel."""
        values = np.unique(np.log(data.y) if model.noise.is_logged else data.y)
        step = np.median(np.diff(values)) if 1 < len(values) <= _ROUNDED * len(data.y) else 0
        family = "counts" if model.family == "counts" else "groups"
        return support.statistics(family, model.noise, data) | {"least_sd": _LEAST_SD * float(step)}

    @staticmethod
    def choose(model: Declaration, given: Mapping[str, Prior], statistics: Mapping[str, float]) -> dict[str, Prior]:
        chosen = choose_priors(model, model.priors, given, statistics)
        return chosen | {name: limited(model, name, chosen[name], *_LIMITS[name]) for name in _LIMITS if name in chosen}

    @property
    def _is_counted(self) -> bool:
        return self.family == "counts"

    @property
    def notes(self) -> list[str]:
        notes = ["centre is a median, and sd is of log y."] if self.model.noise.is_logged else []
        if not self._is_counted and (least := self.statistics["least_sd"]):
            notes.append(f"The values are rounded, so no population has an sd below {least:.3g}.")
        return notes

    @property
    def shown(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("share", "centre", "sd", *(("fold", "dispersion") if self._is_counted else ("separation",)), "dip")

    def labels_of(self, name: str) -> tuple[str, ...]:
        return ("lower", "upper") if name in ("share", "centre", "sd", "dispersion") else ()

    @property
    def prior_coordinates(self) -> list[int]:
        return list(range(self.density.dimension))  # what is shown has ties, as dip is often 0

    def governed(self) -> dict[str, object]:
        return {name: 2 if name == "dispersion" else 1 for name in self.chosen}

    def bounds(self) -> dict[str, tuple[Floats | float, Floats | float]]:
        return {name: limits for name, limits in super().bounds().items() if name not in _LIMITS}

    @cached_property
    def _fixed(self) -> dict[str, Any]:
        names = [*declarations.mixture.priors, *declarations.count_mixture.priors]
        return {f"prior_{name}": UNUSED.vector() for name in names} | {
            "noise": NEGATIVE_BINOMIAL.code if self._is_counted else self.model.noise.code,
            "is_logged": int(self.model.noise.is_logged),
            "describes": 0,
            "least_sd": self.statistics["least_sd"],
        }

    @property
    def _summed(self) -> Rows:
        """A shortcut for many values, which `refined` checks."""
        rows, is_logged = self._distinct[0], self.model.noise.is_logged
        if self._is_counted or len(rows["y"]) <= 6 * _BINS:  # binning leaves up to four values for each
            return rows
        values, times = _binned(np.log(rows["y"]) if is_logged else rows["y"], rows["times"])
        return {"y": np.exp(values) if is_logged else values, "times": times}

    @cached_property
    def outputs(self) -> Density:
        return self.bind(self._data(self._taken(), describes=1))

    def refined(self, points: Floats) -> Self | None:
        data = self._data(self._distinct[0])
        if (
            data["C"] == self.data["C"]
            or abs(self.bind(data)(points) - self.density(points)).max() < _SHORTCUT_TOLERANCE
        ):
            return None
        exact = copy.copy(self)  # which leaves its densities behind
        exact.data = data
        return exact

    def write(self, program: Program) -> None:
        y = self.given.y
        kind, values = ("array[N] int<lower=0>", y.astype(np.int64)) if self._is_counted else ("vector[N]", y)
        program.given(kind, "y", Table(values), self.given.y_name)
        for name, prior in self.chosen.items():
            program.parameter(name, prior, "2" if name == "dispersion" else "")
        if self._is_counted:
            lines = ["vector[2] centre = rate / (1 - upper_share + upper_share * fold) * [1, fold]';"]
            each = "neg_binomial_2_lpmf(y[i] | centre[{0}], 1 / dispersion[{0}])"
        else:
            least = program.constant("least_sd", self.statistics["least_sd"])
            lines = [
                "real within = sigma / sqrt(1 + upper_share * (1 - upper_share) * square(separation));",
                "real lower_sd = within / sqrt(1 - upper_share + upper_share * square(sd_ratio));",
                "vector[2] centre = mu + separation * within * [-upper_share, 1 - upper_share]';",
                f"vector[2] sds = [hypot(lower_sd, {least}), hypot(lower_sd * sd_ratio, {least})]';",
            ]
            each = self.model.noise.name + "_lpdf(y[i] | centre[{0}], sds[{0}])"
        program.transformed_parameters += lines
        program.likelihood += [
            "for (i in 1 : N) {",
            f"  target += log_mix(upper_share, {each.format(2)}, {each.format(1)});",
            "}",
        ]
