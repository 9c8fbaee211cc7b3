"""A formula whose outcome is counted: successes among trials, or counts. Its program is stan/designs/counted.stan."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse, special

from pymodels.base.arrays import NO_ROWS, Floats, Ints
from pymodels.base.errors import Refusal
from pymodels.engine.density import Density
from pymodels.models import outcomes
from pymodels.models.declaration import Declaration
from pymodels.models.formulas import scales
from pymodels.models.formulas.coding import combined
from pymodels.models.formulas.design import Design, Effects, Frame, values_of
from pymodels.models.priors import Prior, parse
from pymodels.models.problem import Problem

_NODES = (11, 31, 91)  # each is tried where the one before errs. The last serves only to check
_QUADRATURE_ERROR = 5e-4  # of the log density, on average over the posterior
_MOST_INTEGRATED = 16  # parameters beside the main unit's shifts. With more, chains are run, and need no integral
_MEAN_PRIOR = "student_t(4, {centre}, 2.5)"  # nineteen times in twenty, within a factor of 1,000 of the centre


class _Cells(NamedTuple):
    """Distinct rows, in the order of their units."""

    rows: Ints  # one row of the table for each
    times: Ints  # how often it occurs in its unit
    unit: Ints
    of_row: Ints  # the cell of each row of the table
    of_unit: Ints  # for each main unit of the table, the one that stands for it


def _cells(frame: Frame, pools_units: bool) -> _Cells:
    columns, data = frame.columns, frame.data
    kind = combined(
        [columns.row, data.y, *columns.z.T, *(v for v in (data.trials, data.offset) if v is not None)], len(data.y)
    )
    of_unit = np.arange(max(columns.unit_count, 1))
    if pools_units:
        order = np.lexsort((kind, columns.unit))
        members = np.split(kind[order], np.cumsum(np.bincount(columns.unit))[:-1])
        of_unit = pd.factorize(pd.Series([kinds.tobytes() for kinds in members]))[0]
    unit = of_unit[columns.unit]
    _, rows, of_row, counts = np.unique(unit * (kind.max() + 1) + kind, True, True, True)
    return _Cells(rows, counts // np.bincount(of_unit)[unit[rows]], unit[rows], of_row, of_unit)


def _rule(nodes: int) -> Floats:
    if not nodes:
        return np.zeros((2, 0))
    places, weights = special.roots_hermitenorm(nodes)
    return np.array([places, np.log(weights) + places**2 / 2])


class Counted(Design):
    """Its parameters are the units' sds and correlations, any dispersion, the dense effects, and then the main unit's
    effects unless they are integrated out."""

    has_skewed_axes = True

    def __init__(
        self, model: Declaration, seed: int, frame: Frame, priors: Mapping[str, Prior], nodes: int = _NODES[0]
    ) -> None:
        super().__init__(self.with_program(model, "counted.stan"), seed, frame, priors)
        noise, columns = model.noise, frame.columns
        self.chosen = self.scales.chosen(priors, scales.ON_LINK_SCALE)
        default = parse(_MEAN_PRIOR.format(centre=self._centre), "mu").rounded()
        self.chosen["mu"] = priors.get("mu") or replace(default, is_scaled=not noise.has_trials)
        if noise.has_dispersion:
            self.chosen["dispersion"] = priors.get("dispersion", outcomes.DISPERSION).within(0, np.inf)
        self._map = columns.dense_map(self.formula.fixed)[:-1, :-1]
        self._terms = len(set(self.scales.fixed_g))
        self._sds = len(self.scales.names) - self._terms
        self._first_effect = self._sds + len(self.scales.vine()[0]) + noise.has_dispersion  # which is the mean
        self._own = self._first_effect + self._map.shape[1]
        self.nodes = nodes if columns.local_count == 1 and self._own <= _MOST_INTEGRATED else 0
        self.has_costly_density = bool(self.nodes)
        self._sampled = 0 if self.nodes else columns.unit_count * columns.local_count
        self.check_size(self._own + self._sampled)

    @property
    def _centre(self) -> float:
        """Even odds; or the overall rate, since a rate has units."""
        if self.model.noise.has_trials:
            return 0.0
        offset = np.zeros(self.size) if self.given.offset is None else self.given.offset
        return float(np.log(self.given.y.sum() + 0.5) - special.logsumexp(offset))

    @property
    def priors(self) -> dict[str, str]:
        return {name: text for name, text in super().priors.items() if text != "flat"} | {"mu": str(self.chosen["mu"])}

    def governed(self) -> dict[str, object]:
        return super().governed() | {name: 1 for name in ("mu", "dispersion") if name in self.chosen}

    def restored(self, standardised: Floats) -> Floats:
        """A proportion, or a rate for an offset of zero."""
        return special.expit(standardised) if self.model.noise.has_trials else np.exp(standardised)

    @cached_property
    def _cells(self) -> _Cells:
        return _cells(self.frame, pools_units=bool(self.nodes))

    @cached_property
    def data(self) -> dict[str, Any]:  # type: ignore[override]
        columns, cells, given = self.frame.columns, self._cells, self.given
        used, x_row = np.unique(columns.row[cells.rows], return_inverse=True)
        x = sparse.coo_array(columns.distinct[used] @ sparse.csr_array(self._map))
        units = np.bincount(cells.of_unit) if columns.main else NO_ROWS
        return self.scales.data(self.chosen) | {
            "prior_only": 0,
            "noise": self.model.noise.code,
            "T": self._terms,
            "degrees": np.array([scales.degrees(self.chosen[key]) for key in self.scales.governors]),
            "D": self._map.shape[1],
            "q": columns.local_count,
            "prior_mu": self.chosen["mu"].vector(),
            "prior_dispersion": self.chosen.get("dispersion", outcomes.DISPERSION).vector(),
            "X_rows": len(used),
            "X_entries": x.nnz,
            "X_place": np.column_stack(x.coords) + 1,
            "X_value": x.data,
            "C": len(cells.rows),
            "y": given.y[cells.rows],
            "trials": outcomes.trials(given)[cells.rows],
            "known_part": np.zeros(len(cells.rows)) if given.offset is None else given.offset[cells.rows],
            "times": cells.times,
            "X_row": x_row + 1,
            "unit": cells.unit + 1,
            "z": columns.z[cells.rows],
            "U": len(units),
            "first_cell": np.searchsorted(cells.unit, np.arange(len(units) + 1)) + 1,
            "unit_times": units,
            "H": self.nodes,
            "rule": _rule(self.nodes),
            **self.other_units,
            **dict.fromkeys(["M", "W", "R", "from_prior", "scores_units"], 0),
        }

    @property
    def prior_coordinates(self) -> list[int]:
        return list(range(self._own))

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        """The `prior_coordinates` are draws from the prior. The rest lie near their posterior."""
        data = self.data
        spreads = data["scale"] * np.sqrt(data["degrees"] / rng.chisquare(data["degrees"], (count, data["G"])))
        log_sds = np.log(abs(spreads[:, self._terms :] * rng.normal(size=(count, self._sds))))
        partial = 2 * rng.beta(data["vine_shape"], data["vine_shape"], (count, data["V"])) - 1
        singles = [self.chosen[name] for name in ("dispersion", "mu") if name in self.chosen]
        free = [prior.free(prior.quantile(rng.random(count))) for prior in singles]
        effects = rng.normal(size=(count, data["D"] - 1 + self._sampled))
        effects[:, : data["F"]] *= spreads[:, self.scales.fixed_g]
        return np.column_stack([log_sds, np.arctanh(partial), *free, effects])

    def locate(self, other: Problem, points: Floats) -> Floats:
        located, (dispersion, effects) = points.copy(), values_of(other.density, points, "dispersion", "effects")
        located[:, self._first_effect] = self.chosen["mu"].free(effects[:, 0])
        if "dispersion" in self.chosen:
            located[:, self._first_effect - 1] = self.chosen["dispersion"].free(dispersion[:, 0])
        return located

    def with_y(self, y: Floats, seed: int) -> Self:
        data = replace(self.given, y=y)
        outcomes.check(self.model, data)
        return type(self)(self.model, seed, replace(self.frame, data=data), self.chosen)

    def refined(self, points: Floats) -> Problem | None:
        if not self.nodes:
            return None
        more = _NODES[_NODES.index(self.nodes) + 1]
        gap = self.bind(self.data | {"H": more, "rule": _rule(more)})(points) - self.density(points)
        if abs(gap).mean() < _QUADRATURE_ERROR:
            return None
        return Counted(self.model, self.seed, self.frame, self.chosen, more if more < _NODES[-1] else 0)

    def _generating(self, **wanted: Any) -> Density:
        return self.bind(self.data | wanted)

    @cached_property
    def _every_cell(self) -> Density:
        return self._generating(M=self.data["C"], scored=np.arange(self.data["C"]) + 1)

    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        cells, places = np.unique(self._cells.of_row[... if which is None else which], return_inverse=True)
        is_most = 2 * len(cells) > self.data["C"]
        density = self._every_cell if is_most else self._generating(M=len(cells), scored=cells + 1)
        span = np.array(density.layout.generated["log_lik"])
        return density.values(points, span[cells] if is_most else span)[:, places]

    def by_unit(self, unit: str) -> tuple[tuple[str, ...], Any]:
        main = self.frame.columns.main
        if not (self.nodes and main and main.name == unit):
            raise Refusal(
                f"{self.model.name} can leave out a unit only if that has just (1 | unit), and is the largest."
            )
        density = self._generating(scores_units=1)
        columns = np.array(density.layout.generated["unit_log_lik"])[self._cells.of_unit]
        return main.labels, lambda points, which=None: density.values(points, columns[... if which is None else which])

    def _simulated(self, points: Floats, seed: int, rows: Ints, from_prior: bool) -> Floats:
        units, places = np.unique(self.frame.columns.unit[rows], return_inverse=True)
        drawn = self._cells.of_unit[units] if self.frame.columns.main else NO_ROWS
        density = self._generating(
            W=len(drawn),
            drawn=drawn + 1,
            R=len(rows),
            cell_rep=self._cells.of_row[rows] + 1,
            drawn_rep=places + 1,
            from_prior=int(from_prior),
        )
        return density.values(points, density.layout.generated["y_rep"], seed)

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        if x is not None:
            raise Refusal("A formula predicts only at its own rows.")
        rows = np.arange(self.size) if which is None else which
        return self._simulated(points, seed, rows, from_prior=self.data["from_prior"])

    @property
    def before_data(self) -> Self:
        fresh = copy(self)
        fresh.data = self.data | {"from_prior": 1}
        return fresh

    def predict_new_units(self, points: Floats, seed: int, which: Ints) -> Floats:
        """With the main unit's effects drawn afresh, as if the experiment were done again."""
        return self._simulated(points, seed, which, from_prior=True)

    def simulate(self, point: Floats, seed: int) -> Floats:
        return self.predict_new_units(point[None], seed, np.arange(self.size))[0]

    def effects(self, points: Floats, seed: int) -> Effects:
        kept = self.kept_units
        density = self._generating(W=kept, drawn=self._cells.of_unit[:kept] + 1)
        names = "covariance", "effects", "unit_effects", "dispersion"
        covariance, dense, local, dispersion = values_of(density, points, *names, seed=seed)
        found = self.unpacked(covariance, dense @ self._map.T, local, kept)
        return found._replace(others={"dispersion": (dispersion[:, 0], ())} if "dispersion" in self.chosen else {})
