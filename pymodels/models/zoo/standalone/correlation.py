"""A correlation, as a model of y given x."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.data.measuring import check_values, has_sizes
from pymodels.data.observations import Observations
from pymodels.models.declaration import SIDES, Declaration
from pymodels.models.noises import NORMAL
from pymodels.models.priors import Prior
from pymodels.models.stan_text import Program, Table, declaration, number
from pymodels.models.zoo import support
from pymodels.models.zoo.standalone.base import UNUSED, Rows, Standalone, limited, require
from pymodels.models.zoo.template import choose_priors

_LEAST_UNEXPLAINED = 1e-10  # of the variance of y. With less, the lower bound of sigma would decide the evidence


class _StretchedBeta(Prior):
    """A beta distribution over the range from -1 to 1."""

    def _scipy(self, method: str, *values: Any) -> Any:
        with np.errstate(all="ignore"):
            return getattr(scipy.stats.beta, method)(*values, *self.arguments, -1, 2)

    def _uncut_support(self) -> tuple[float, ...]:
        return -1, 1


class Correlation(Standalone):
    @staticmethod
    def check(model: Declaration, data: Observations) -> None:
        options = ("normal", *(SIDES if model.has_effect else ()))
        require(
            model,
            data,
            options,
            data.shape == "curve" and not (has_sizes(data) or data.y_labels),
            "x= and y= of numbers, with no by=",
        )
        check_values(data.y_name, data.y)
        assert data.x is not None
        if any(len(unit.labels) < len(data.y) for unit in data.units):
            raise InputError(f"{model.name} needs one row for each unit. For more, use a formula: y ~ x + (1 | unit).")
        if data.has_log_x:
            raise InputError(f"{model.name} takes x as it stands. Leave out log_x= (--log-x).")
        if not 1 - np.corrcoef(data.x, data.y)[0, 1] ** 2 > _LEAST_UNEXPLAINED:
            raise InputError(f"{model.name} needs some scatter, but {data.y_name} is a straight line in {data.x_name}.")

    @staticmethod
    def describe(model: Declaration, data: Observations) -> dict[str, float]:
        return support.statistics("curves", NORMAL, data)

    @staticmethod
    def choose(model: Declaration, given: Mapping[str, Prior], statistics: Mapping[str, float]) -> dict[str, Prior]:
        chosen = choose_priors(model, model.priors, given, statistics)
        if rho := chosen.get("rho"):
            if rho.family == "beta":
                rho = _StretchedBeta(rho.family, rho.arguments, rho.lower, rho.upper)
            low, high = 0 if "greater" in model.options else -1, 0 if "less" in model.options else 1
            chosen["rho"] = limited(model, "rho", rho, low, high)
        return chosen

    @property
    def notes(self) -> list[str]:
        is_stretched = isinstance(self.chosen.get("rho"), _StretchedBeta)
        return ["The beta prior of rho is stretched over the range from -1 to 1."] if is_stretched else []

    @property
    def shown(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("rho", "slope", "mu", "sigma") if self.model.has_effect else ("mu", "sigma")

    @property
    def _x(self) -> Floats:
        return self.given.covariates[0].values

    @property
    def _rows(self) -> Rows:
        return {"y": self.given.y, "x": self._x}

    @property
    def _summed(self) -> Rows:
        return self._taken()

    @cached_property
    def _fixed(self) -> dict[str, Any]:
        x, y = self._x - self._x.mean(), self.given.y - self.given.y.mean()
        slope = x @ y / (x @ x)
        return {
            "n": len(y),
            "x_mean": self._x.mean(),
            "x_sd": x.std(ddof=1),
            "y_mean": self.given.y.mean(),
            "fitted_slope": slope,
            "residual_squares": np.sum((y - slope * x) ** 2),
            "has_effect": int("rho" in self.chosen),
            "prior_rho": UNUSED.vector(),
        }

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        return (
            super().predict(points, seed, which) if x is None else self._simulated(points, seed, {"y": 0 * x, "x": x})
        )

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        points = super().candidates(rng, count)
        if "rho" in self.chosen:
            points[:, -1] = np.log(rng.chisquare(self.size - 1, count) / (self.size - 1))
        return points

    def write(self, program: Program) -> None:
        program.given("vector[N]", "y", Table(self.given.y), self.given.y_name)
        for name in ("mu", "sigma"):
            program.parameter(name, self.chosen[name])
        if not (rho := self.chosen.get("rho")):
            program.likelihood.append("y ~ normal(mu, sigma);")
            return
        program.given("vector[N]", "x", Table(self._x), self.given.x_name)
        if isinstance(rho, _StretchedBeta):
            a, b = (number(value - 1) for value in rho.arguments)
            program.parameters.append(declaration("rho", rho))
            program.priors.append(
                f"target += {a} * log1p(rho) + {b} * log1m(rho);  // a stretched beta, but for a constant"
            )
        else:
            program.parameter("rho", rho)
        program.parameters.append("real<lower=0> precision;  // of x, relative to that of the observed x")
        program.priors.append("precision ~ gamma(0.5 * (N - 1), 0.5 * (N - 1));")
        program.transformed_parameters.append(
            "real slope = rho / sqrt(1 - square(rho)) * sigma * sqrt(precision) / sd(x);"
        )
        program.likelihood.append("y ~ normal(mu + slope * (x - mean(x)), sigma);")
