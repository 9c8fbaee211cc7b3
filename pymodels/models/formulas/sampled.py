"""A formula with Student-t noise, a spread for each cell or censored values, for stan/designs/sampled.stan."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy
from scipy import sparse
from scipy.sparse.linalg import lsqr

from pymodels.base import limits
from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError, Refusal
from pymodels.engine.density import Density
from pymodels.models import censoring
from pymodels.models.declaration import Declaration
from pymodels.models.formulas.coding import combined, first_rows
from pymodels.models.formulas.collapsed import Collapsed
from pymodels.models.formulas.columns import Columns
from pymodels.models.formulas.design import Design, Effects, Frame, values_of
from pymodels.models.priors import Prior, parse
from pymodels.models.problem import Problem
from pymodels.models.zoo.declarations import OPTIONAL, SHARED_PRIORS

_TAME = 3.0  # robust sds from a rough fit, to which wild values are pulled in when the coordinates are chosen
_TAMING_ROUNDS = 30  # each shrinks a wild value's pull on that fit by its leverage
_UNSHRUNK = 1e3  # the weight of the constant column, which keeps the rough fit's ridge off the mean


def noise_priors(model: Declaration) -> list[str]:
    """The parameters that its options add. A formula is sampled if there are any."""
    return [name for name, option in OPTIONAL.items() if option in model.options]


def _rough_fit(columns: Columns, tames: bool, sides: Ints) -> tuple[Floats, float]:
    """y, with wild values pulled in if asked and likely ones in place of limits, and the size of its residuals.

    Neither changes the posterior.
    """
    rows, y = np.arange(columns.size), columns.y
    local = [block._replace(slot=None).matrix(rows) for block in columns.local]
    x = sparse.hstack([np.full((columns.size, 1), _UNSHRUNK), columns.distinct[columns.row], *local], "csr")
    beyond, variances = np.flatnonzero(sides), np.zeros(1)
    for _ in range(_TAMING_ROUNDS if tames or len(beyond) else 1):
        fitted = x @ lsqr(x, y, damp=1, atol=1e-10, btol=1e-10)[0]
        if tames and (reach := _TAME * scipy.stats.median_abs_deviation(columns.y - fitted, scale="normal")):
            y = fitted + np.clip(columns.y - fitted, -reach, reach)
        sigma = float(np.sqrt(np.var(y - fitted) + variances.sum() / len(y)))
        if len(beyond):
            y = y.copy()
            y[beyond], variances = censoring.expected_beyond(columns.y[beyond], sides[beyond], fitted[beyond], sigma)
    return y, sigma


class Sampled(Design):
    """Its parameters are each g, the correlations, sigma, the spreads, nu, and then all the effects."""

    def __init__(self, model: Declaration, seed: int, frame: Frame, priors: Mapping[str, Prior]) -> None:
        super().__init__(self.with_program(model, "sampled.stan"), seed, frame, priors)
        self._defaults = {name: parse(SHARED_PRIORS[name], name) for name in OPTIONAL}
        self.chosen = {**self.chosen, **{name: priors.get(name, self._defaults[name]) for name in noise_priors(model)}}
        if "nu" in self.chosen:
            self.chosen = {**self.chosen, "nu": self.chosen["nu"].within(0, np.inf)}
            self._check_ties()
        self._cell, self._cell_labels = self.cells()

        columns = frame.columns
        self._map = columns.dense_map(self.formula.fixed)[:-1, :-1]
        self._variances = len(self.scales.names) + len(self.scales.vine()[0])
        self._counts = {"spread": len(self._cell_labels) - 1, "nu": int("nu" in self.chosen)}
        self._effect_count = self._map.shape[1] + columns.unit_count * columns.local_count
        self.check_size(self._variances + 1 + sum(self._counts.values()) + self._effect_count)

    def cells(self) -> tuple[Ints, tuple[str, ...]]:
        """Of all the factors in the observations, so that every sub-model has the same."""
        if "unequal" not in self.model.options:
            return np.zeros(self.size, np.int64), ("",)
        factors = self.given.factors
        if not factors:
            raise InputError(f"{self.model.name}: unequal gives each group its own spread, but there is no factor.")
        cell = combined([factor.codes for factor in factors], self.size)
        labels = tuple(", ".join(factor.labels[factor.codes[row]] for factor in factors) for row in first_rows(cell))
        limits.enforce("groups", len(labels))
        flat = pd.Series(self.given.y).groupby(cell).nunique().to_numpy() == 1
        flat &= np.bincount(cell, abs(censoring.sides(self.given))) == 0
        if flat.any():
            raise InputError(
                f"{self.model.name} needs a spread, but {self.given.y_name} has only one value in the group"
                f" {labels[flat.argmax()]!r}."
            )
        return cell, labels

    def _check_ties(self) -> None:
        """If most rows can be met exactly, heavy tails excuse the rest, and the density has no limit as sigma falls."""
        columns = self.frame.columns
        measured = censoring.sides(self.given) == 0
        alike, y = combined([columns.row, columns.unit, *columns.z.T], self.size)[measured], self.given.y[measured]
        met = pd.DataFrame({"alike": alike, "y": y}).value_counts().groupby("alike").max()
        repeats = max((met - 1).sum(), np.unique(y, return_counts=True)[1].max() - 1)
        if repeats and repeats >= len(y) - max(met.sum(), repeats + 1) and repeats >= (len(y) - len(met)) / 2:
            raise InputError(
                f"{self.model.name}: so many values of {self.given.y_name} are tied that Student-t noise would shrink"
                " to nothing. Use normal noise."
            )

    @property
    def prior_coordinates(self) -> list[int]:
        first = self._variances + 1
        return [*range(self._variances), *range(first, first + sum(self._counts.values()))]

    def governed(self) -> dict[str, object]:
        return super().governed() | {name: self._counts[name] for name in noise_priors(self.model)}

    @property
    def _group(self) -> Ints:
        """Of each row, by the factors in the fixed terms."""
        names = {name for term in self.formula.fixed for name in term}
        return combined([factor.codes for factor in self.given.factors if factor.name in names], self.size)

    @property
    def notes(self) -> list[str]:
        return [*super().notes, *censoring.notes(self.given, self._group)]

    @cached_property
    def _normal(self) -> tuple[Collapsed, float]:
        """The problem with normal noise whose posterior gives the coordinates, and a rough sigma."""
        y, sigma = _rough_fit(self.frame.columns, "nu" in self.chosen, censoring.sides(self.given))
        # A group that is wholly beyond a limit has a posterior as wide as its prior, so it moves in units of that.
        telling = ~censoring.unmeasured(self.given, self._group)
        frame = replace(self.frame, columns=Columns(self.given, self.frame.columns.formula, y, telling=telling))
        return Collapsed(self.with_program(self.model, "normal.stan"), self.seed, frame, self.chosen), sigma

    @cached_property
    def data(self) -> dict[str, Any]:  # type: ignore[override]
        (normal, sigma), columns = self._normal, self.frame.columns
        pattern, _, projected = normal.frame.columns.patterns
        x = sparse.coo_array(columns.distinct @ sparse.csr_array(self._map))
        units = projected @ columns.dense_map(self.formula.fixed)
        return (
            normal.data
            | {"U": columns.unit_count, "unit_pattern": pattern + 1, "units": units}
            | {"y": columns.y, "unit": columns.unit + 1, "z": columns.z, "X_row": columns.row + 1}
            | {"X_rows": x.shape[0], "X_entries": x.nnz, "X_place": np.column_stack(x.coords) + 1, "X_value": x.data}
            | {"C": len(self._cell_labels), "cell": self._cell + 1, "cell_share": np.bincount(self._cell) / self.size}
            | {f"prior_{name}": self._prior(name).vector() for name in OPTIONAL}
            | {"noise": 1 + self._counts["nu"], "typical_sigma": sigma, "M": 0}
            | {"censored": censoring.sides(self.given)}
        )

    def _prior(self, name: str) -> Prior:
        return self.chosen.get(name, self._defaults[name])

    def prior_only(self) -> Density:
        raise Refusal("A formula's effects have priors that scale with the noise, so it has no maximum likelihood.")

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        """The `prior_coordinates` are draws from the prior. The rest lie near their posterior."""
        noise = [
            self._prior(name).free(self._prior(name).quantile(rng.random((count, width))))
            for name, width in self._counts.items()
        ]
        variances = self._normal[0].candidates(rng, count)[:, :-1]
        effects = rng.normal(size=(count, self._effect_count))
        return np.column_stack([variances, rng.normal(0, 0.5, count), *noise, effects])

    def locate(self, other: Problem, points: Floats) -> Floats:
        located, first = points.copy(), self._variances + 1
        for name, width in self._counts.items():
            if width:
                located[:, first : first + width] = self._prior(name).free(values_of(other.density, points, name)[0])
            first += width
        return located

    def _generated(self, name: str, points: Floats, which: Ints | None, seed: int = 1) -> Floats:
        rows = np.arange(self.size) if which is None else which
        return values_of(self.bind(self.data | {"M": len(rows), "wanted": rows + 1}), points, name, seed=seed)[0]

    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        return self._generated("log_lik", points, which) + self.log_jacobians[slice(None) if which is None else which]

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        if x is not None:
            raise Refusal("A formula predicts only at its own rows.")
        return self.restored(self._generated("y_rep", points, which, seed))

    def _location(self, dense: Floats, local: Floats) -> Floats:
        columns = self.frame.columns
        shifts = local.reshape(columns.local_count, max(columns.unit_count, 1)).T[columns.unit]
        return (columns.distinct @ (self._map @ dense))[columns.row] + (columns.z * shifts).sum(axis=1)

    def simulate(self, point: Floats, seed: int) -> Floats:
        """With new effects from their prior, the data's mean, and their sd as sigma."""
        if self.given.has_limits:
            raise Refusal(
                "A formula cannot be calibrated with censored values: its flat priors give no mean and sd from which"
                " to simulate against the limits. The zoo's models and curves can."
            )
        sigma, dense, local = (v[0] for v in values_of(self.density, point[None], "sigma", "effects", "unit_effects"))
        noise = (self._generated("y_rep", point[None], None, seed)[0] - self._location(dense, local)) / sigma
        normal = self._normal[0]
        prior = normal._generating(np.zeros(0, int), np.arange(self.frame.columns.unit_count), draws=1, from_prior=1)
        variances = np.append(point[: self._variances], 0)[None]
        dense, local = (v[0] for v in values_of(prior, variances, "effects", "unit_effects", seed=seed ^ 2))
        return self.restored(self._location(dense, local) + noise)

    def effects(self, points: Floats, seed: int) -> Effects:
        nu, sds = values_of(self.density, points, "nu", "sds")
        others: dict[str, tuple[Floats, tuple[str, ...]]] = {}
        if "nu" in self.chosen:
            others["nu"] = nu[:, 0], ()
        if "spread" in self.chosen:
            others["sds"] = self.frame.spread * sds, self._cell_labels
        kept = self.frame.columns.unit_count
        return self._normal[0].effects_from(self.density, points, seed, kept)._replace(others=others)
