"""A formula with normal or lognormal noise, whose effects stan/designs/normal.stan integrates out."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pymodels.base import limits
from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import Refusal
from pymodels.engine.density import Density
from pymodels.models.declaration import Declaration
from pymodels.models.formulas.design import Design, Effects, Frame, values_of
from pymodels.models.priors import Prior

_NONE = np.zeros(0, np.int64)
_NOTHING_GENERATED = dict.fromkeys(
    ["scores", "scores_units", "draws", "from_prior", "U", "M", "X_rows", "X_entries"], 0
)


class Collapsed(Design):
    """Its parameters are each term's g, the correlations, and one that gives sigma."""

    is_collapsed = has_skewed_axes = True
    _last_scoring: tuple[bytes, Density | None] = b"", None

    def __init__(self, model: Declaration, seed: int, frame: Frame, priors: Mapping[str, Prior]) -> None:
        super().__init__(model, seed, frame, priors)
        self._map = frame.columns.dense_map(self.formula.fixed)
        self.variances = len(self.scales.names) + len(self.scales.vine()[0])

    @cached_property
    def data(self) -> dict[str, Any]:  # type: ignore[override]
        columns = self.frame.columns
        (pattern, roots, _), (owners, stand_ins) = columns.patterns, columns.stand_ins
        return self.scales.data(self.chosen) | {
            "N": self.size,
            "log_constant": self.frame.log_height + self.log_jacobians.sum(),
            "D": self._map.shape[1],
            **self.other_units,
            "within": self._mapped(columns.within),
            "q": columns.local_count,
            "P": roots.shape[1],
            "R": roots,
            "pattern_size": np.bincount(pattern),
            "S": len(owners),
            "stand_in_pattern": owners + 1,
            "stand_ins": stand_ins @ self._map,
            "has_sigma": 1,
            **_NOTHING_GENERATED,
        }

    def _mapped(self, square: Floats) -> Floats:
        mapped = self._map.T @ square @ self._map
        return (mapped + mapped.T) / 2

    def for_evidence(self) -> Density:
        """With no variances, sigma's parameter stays: an integral needs one."""
        return self.bind({**self.data, "has_sigma": int(not self.variances)})

    def prior_only(self) -> Density:
        raise Refusal("A formula's effects are integrated out, so it has no maximum likelihood. See its summary.")

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        data = self.data
        log_g = np.log(data["scale"] ** 2 / rng.chisquare(1, (count, data["G"])))
        partial = 2 * rng.beta(data["vine_shape"], data["vine_shape"], (count, data["V"])) - 1
        free_sigma = np.log(rng.chisquare(self.size - 1, count) / (self.size - 1)) * np.sqrt((self.size - 1) / 2)
        return np.column_stack([log_g, np.arctanh(partial), free_sigma])

    def _generating(self, rows: Ints, units: Ints | None = None, **wanted: Any) -> Density:
        """For these rows and their main units, or else for the main units named."""
        columns = self.frame.columns
        present, unit = np.unique(columns.unit[rows], return_inverse=True)
        shown = (present if units is None else units) if columns.main else _NONE
        used, row = np.unique(columns.row[rows], return_inverse=True)
        x = sparse.coo_array(columns.distinct[used] @ sparse.csr_array(self._map[:-1]))
        pattern, _, projected = columns.patterns
        return self.bind(
            self.data
            | {"U": len(shown), "unit_pattern": pattern[shown] + 1, "units": projected[:, shown] @ self._map}
            | {"M": len(rows), "y": columns.y[rows], "unit": unit + 1, "z": columns.z[rows], "X_row": row + 1}
            | {"X_rows": len(used), "X_entries": x.nnz, "X_place": np.column_stack(x.coords) + 1, "X_value": x.data}
            | wanted
        )

    def _rows(self, which: Ints | None) -> Ints:
        return np.arange(self.size) if which is None else which

    def _scoring(self, rows: Ints) -> Density:
        """The last one is kept, since the same rows are scored at one batch of points after another."""
        key, density = self._last_scoring
        if density is None or key != rows.tobytes():
            density = self._generating(rows, scores=1)
            self._last_scoring = rows.tobytes(), density
        return density

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_last_scoring": (b"", None)}

    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        """Of each row given all the others. As ratios for leaving that row out, these are far steadier than densities
        given the effects, and the estimate that they give is of the same thing."""
        density = self._scoring(self._rows(which))
        return density.values(points, density.layout.generated["log_lik"]) + self.log_jacobians[self._rows(which)]

    def by_unit(self, unit: str) -> tuple[tuple[str, ...], Any]:
        columns = (frame := self.frame.around(unit)).columns
        assert columns.main
        limits.enforce("cells", columns.unit_count * len(columns.total) ** 2)
        problem, projected = Collapsed(self.model, self.seed, frame, self.chosen), columns.patterns[2]
        sizes = np.bincount(columns.unit)
        members = np.split(np.argsort(columns.unit), np.cumsum(sizes)[:-1])
        within = [columns.cross_products(rows) - projected[:, j].T @ projected[:, j] for j, rows in enumerate(members)]
        density = problem._generating(
            _NONE,
            np.arange(len(sizes)),
            scores_units=1,
            unit_within=np.array([problem._mapped(square) for square in within]),
            unit_size=sizes,
        )
        span, jacobians = (
            np.array(density.layout.generated["unit_log_lik"]),
            np.bincount(columns.unit, self.log_jacobians),
        )

        def log_lik(points: Floats, which: Ints | None = None) -> Floats:
            chosen = slice(None) if which is None else which
            return density.values(points, span[chosen]) + jacobians[chosen]

        return columns.main.labels, log_lik

    def _simulated(self, name: str, points: Floats, seed: int, which: Ints | None, **wanted: Any) -> Floats:
        density = self._generating(self._rows(which), **wanted)
        return self.restored(density.values(points, density.layout.generated[name], seed))

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        if x is not None:
            raise Refusal("A formula predicts only at its own rows.")
        return self._simulated("y_rep", points, seed, which, draws=1)

    def predict_left_out(self, points: Floats, seed: int, which: Ints) -> Floats:
        return self._simulated("y_left_out", points, seed, which, scores=1)

    def simulate(self, point: Floats, seed: int) -> Floats:
        """With the data's mean, and their sd as sigma. No rank or Bayes factor depends on those two."""
        return self._simulated("y_rep", point[None], seed, None, draws=1, from_prior=1)[0]

    def effects(self, points: Floats, seed: int) -> Effects:
        return self.effects_from(
            self._generating(_NONE, np.arange(self.kept_units), draws=1), points, seed, self.kept_units
        )

    def effects_from(self, density: Density, points: Floats, seed: int, kept: int) -> Effects:
        """Of any program with these variables."""
        names = "sigma", "covariance", "effects", "unit_effects"
        sigma, covariance, dense, local = values_of(density, points, *names, seed=seed)
        found = self.unpacked(covariance, dense @ self._map[:-1, :-1].T, local, kept)
        return found._replace(sigma=sigma[:, 0], g=np.exp(points[:, : self.data["G"]]))
