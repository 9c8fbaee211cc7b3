"""One proportion against a null value, and the proportions of several groups against each other."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pymodels.base import limits
from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.data.observations import Observations
from pymodels.models import dispersion, kinds, outcomes
from pymodels.models.declaration import SIDES, Declaration
from pymodels.models.noises import BINOMIAL
from pymodels.models.priors import Prior
from pymodels.models.problem import Problem
from pymodels.models.stan_text import Program, Table, number
from pymodels.models.zoo.standalone.base import UNUSED, Rows, Standalone, every, require
from pymodels.models.zoo.template import choose_priors

_FAMILIES = ("bernoulli", "binomial")  # options that say what these models are anyway
_MOST_NUMBERS = 20  # distinct numbers in a y that has no labels; more are measurements, and no categories


def _check_counted(model: Declaration, data: Observations) -> None:
    if data.rows_averaged or any(len(unit.labels) < len(data.y) for unit in data.units):
        raise InputError(
            f"{model.name} takes every trial as independent, so it cannot use units. Use a formula with the family"
            " bernoulli or binomial, such as y ~ group + (1 | unit)."
        )
    if data.trials is not None:
        outcomes.check(replace(model, options=("binomial",)), data)


def _write_successes(program: Program, data: Observations, proportion: str) -> None:
    program.given("array[N] int<lower=0>", "y", Table(data.y.astype(np.int64)), data.y_name)
    if data.trials is None:
        program.likelihood.append(f"y ~ bernoulli({proportion});")
    else:
        program.given("array[N] int<lower=0>", "trials", Table(data.trials.astype(np.int64)))
        program.likelihood.append(f"y ~ binomial(trials, {proportion});")


class _Counted(Standalone):
    cells_are_alike = False  # their totals may differ

    @property
    def fingerprint(self) -> str:
        return f"{self.given.fingerprint} counts"

    @cached_property
    def _doubts(self) -> list[str]:
        """Of a model with an effect, whose evidence is what overdispersion inflates."""
        if self.nothing_to_check or not self.model.has_effect:
            return []
        found = dispersion.scatter(self.given)
        if not kinds.overdispersion(found, self.given):
            return []
        return [
            f"Do not trust this Bayes factor. The rows scatter with {found.ratio:.3g} times the variance that counting"
            " gives, so chance will pass for an effect. A formula with the family beta_binomial allows for that."
        ]

    @property
    def notes(self) -> list[str]:
        return self._doubts

    @property
    def nothing_to_check(self) -> str:
        """Only repeated totals can scatter more than counting makes them."""
        if self.given.trials is not None and self.given.trials.max() > 1 and self.size > self.given.codes.max() + 1:
            return ""
        return "Counts of categories leave no residuals to check, unless a group has several totals."


class Proportion(_Counted):
    @staticmethod
    def check(model: Declaration, data: Observations) -> None:
        options = (*_FAMILIES, *(SIDES if model.has_effect else ()))
        require(model, data, options, data.shape == "sample", "one column, with y= alone (groups need contingency)")
        _check_counted(model, data)
        if data.trials is None:
            every(model, data, np.isin(data.y, (0, 1)), "two outcomes, such as 0 and 1, or else trials= (--trials)")
        if not 0 < data.null_value < 1:
            raise InputError(f"{model.name} needs a null_value= (--null-value) between 0 and 1, such as 0.5.")

    @property
    def shown(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("proportion", "odds_ratio", "delta") if self.model.has_effect else ("proportion",)

    @property
    def prior_coordinates(self) -> list[int] | None:
        return None if self.model.has_effect else [0]  # all else is constant, and has no rank

    @property
    def _rows(self) -> Rows:
        return {"y": self.given.y, "trials": outcomes.trials(self.given)}

    @property
    def _fixed(self) -> dict[str, Any]:
        return {
            "null_value": self.given.null_value,
            "noise": BINOMIAL.code,
            "has_effect": int("delta" in self.chosen),
            "prior_delta": UNUSED.vector(),
        }

    def write(self, program: Program) -> None:
        proportion = program.constant("null_value", self.given.null_value)
        if "delta" in self.chosen:
            program.parameter("delta", self.chosen["delta"])
            program.transformed_parameters.append("real proportion = inv_logit(logit(null_value) + delta);")
            proportion = "proportion"
        _write_successes(program, self.given, proportion)


class Contingency(_Counted):
    """Its `statistics` are the value of y for each category, under its label."""

    def _sampled_data(self, exact: bool) -> dict[str, Any]:
        self._groups = len(self.given.labels) if self.model.has_effect else 1
        limits.enforce("parameters", self._groups * (len(self.statistics) - 1))
        return super()._sampled_data(exact)

    @staticmethod
    def check(model: Declaration, data: Observations) -> None:
        require(model, data, _FAMILIES, data.shape == "groups", "y= and by=, or a table with counts= (--counts)")
        _check_counted(model, data)
        if not data.y_labels and data.trials is None:
            every(model, data, data.y == data.y.round(), "categories")
            if (count := len(np.unique(data.y))) > min(_MOST_NUMBERS, max(2, len(data.y) / 2)):
                raise InputError(
                    f"{model.name} needs categories, but {data.y_name} has {count} different numbers in {len(data.y)}"
                    " rows. If they are counts, say so with counts= (--counts), or give their totals with trials=."
                )

    @staticmethod
    def describe(model: Declaration, data: Observations) -> dict[str, float]:
        if data.trials is not None:
            return {"the rest": 0, data.y_name: 1}
        if data.y_labels:
            return {label: code for code, label in enumerate(data.y_labels)}
        values = [0, 1] if np.isin(data.y, (0, 1)).all() else np.unique(data.y).tolist()
        return {f"{value:.0f}": value for value in values}

    @staticmethod
    def choose(model: Declaration, given: Mapping[str, Prior], statistics: Mapping[str, float]) -> dict[str, Prior]:
        prior = choose_priors(model, model.priors, given, {})["proportion"]
        if prior.family != "beta" or prior != Prior("beta", prior.arguments[:1] * 2):
            raise InputError(f"{model.name} takes proportion=beta(a, a), which stands for a Dirichlet(a, ..., a).")
        return {"proportion": prior}

    @property
    def _concentration(self) -> float:
        """Under independence, Gunel and Dickey's: the groups' priors, given that they agree. Below 1 that may have no
        integral, and the groups' own serves."""
        each, pooled = self.chosen["proportion"].arguments[0], len(self.given.labels) / self._groups
        return max(each, pooled * (each - 1) + 1)

    @property
    def priors(self) -> dict[str, str]:
        return {"proportion": f"dirichlet({self._concentration:g})"}

    def governed(self) -> dict[str, object]:
        return {"proportion": self._groups}

    @property
    def notes(self) -> list[str]:
        first, *later = self.statistics
        if not self.model.has_effect:
            return []
        which = f"Proportions are of {later[0]!r}. " if len(later) == 1 else f"Odds are against {first!r}. "
        return [*self._doubts, f"{which}The totals of the groups ({self.given.group_name}) are taken as fixed."]

    @cached_property
    def _values(self) -> Floats:
        return np.array(list(self.statistics.values()), float)

    @cached_property
    def _rows(self) -> Rows:
        data = self.given
        y = np.searchsorted(self._values, data.y).astype(float) if data.trials is None else data.y
        return {"y": y, "trials": outcomes.trials(data), "group": data.codes % self._groups + 1}

    @property
    def _fixed(self) -> dict[str, Any]:
        return {"G": self._groups, "K": len(self._values), "concentration": self._concentration}

    def named_columns(self) -> dict[str, range]:
        """Of two categories, only the second's proportion is shown."""
        spans = self.density.layout.generated
        shown = {"proportion": spans["proportion"][1::2] if len(self._values) == 2 else spans["proportion"]}
        return shown | ({"odds_ratio": spans["odds_ratio"]} if self.model.has_effect else {})

    def labels_of(self, name: str) -> tuple[str, ...]:
        groups, categories = list(self.given.labels), list(self.statistics)
        if not self.model.has_effect:
            return tuple(categories) if len(categories) > 2 else ()
        if name == "odds_ratio":
            groups, categories = [f"{group} / {groups[0]}" for group in groups[1:]], categories[1:]
        if len(self._values) == 2:
            return tuple(groups)
        return tuple(f"{category} in {group}" for group in groups for category in categories)

    def exact_log_evidence(self) -> float:
        density = self.density
        return density.values(np.zeros((1, density.dimension)), density.layout.generated["log_evidence"]).item()

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        codes = super().predict(points, seed, which, x)
        return np.interp(codes, np.arange(len(self._values)), self._values) if self.given.trials is None else codes

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws from the prior. The odds of a beta are a ratio of gammas."""
        later = np.tile(np.arange(len(self._values) - 1, 0, -1), (count, self._groups))
        with np.errstate(all="ignore"):
            return np.log(rng.gamma(self._concentration, size=later.shape) / rng.gamma(self._concentration * later))

    def locate(self, other: Problem, points: Floats) -> Floats:
        return points.copy()

    def with_y(self, y: Floats, seed: int) -> Self:
        return type(self)(self.model, seed, replace(self.given, y=y), self.chosen, self.statistics)

    def write(self, program: Program) -> None:
        data, concentration = self.given, number(self._concentration)
        if is_grouped := bool(self.model.has_effect):
            program.index("group", "G", data.codes, data.labels, data.group_name)
        if len(self._values) == 2:
            program.parameter("proportion", Prior("beta", (self._concentration,) * 2), "G" if is_grouped else "")
            _write_successes(
                program, replace(data, y=self._rows["y"]), "proportion[group]" if is_grouped else "proportion"
            )
            return
        program.index("y", "K", self._rows["y"].astype(np.int64), list(self.statistics), data.y_name)
        program.parameters.append(f"{'array[G] ' if is_grouped else ''}simplex[K] proportion;")
        program.priors.append(f"proportion ~ dirichlet(rep_vector({concentration}, K));")
        program.likelihood.append(
            f"for (i in 1 : N) y[i] ~ categorical(proportion{'[group[i]]' if is_grouped else ''});"
        )
