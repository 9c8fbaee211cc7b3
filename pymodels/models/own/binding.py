"""An ordinary Stan program with its data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pymodels.base.arrays import Floats, Ints, derive_seed, generator
from pymodels.base.errors import InputError, Refusal
from pymodels.data.observations import Observations
from pymodels.engine import build
from pymodels.engine.density import Density
from pymodels.engine.source import Source
from pymodels.evidence import modes, proposal
from pymodels.evidence.levels import Hierarchy
from pymodels.language.flow import joined
from pymodels.language.outcomes import Kind
from pymodels.language.roles import Role
from pymodels.models.declaration import Declaration
from pymodels.models.own import columns, hierarchy, likelihood, pilot, settling, stating, written
from pymodels.models.own.data import cleaned
from pymodels.models.own.likelihood import Likelihood, Pointwise
from pymodels.models.own.records import Units
from pymodels.models.own.simulating import Simulator
from pymodels.models.own.written import SUPPLIED, Bound, Measured, Written, agree
from pymodels.models.priors import Prior
from pymodels.models.problem import Problem

_POINTS = 8  # at which the prior and the likelihood are checked
_SCATTER = 0.3  # of starts around the data's magnitudes, so that no two are the same


def _as_observed(given: Observations | None, units: Units, starts: Mapping[str, int]) -> Observations:
    """The observations that the likelihood is about, which may be fewer than the data or more.

    `starts` say where each observed variable begins among the given ones.
    """
    sides = (units.kind == Kind.ABOVE).astype(np.int64) - (units.kind == Kind.BELOW)
    censored = sides if units.is_censored.any() else None
    if given and set(units.roots) <= set(starts):
        places = np.array([starts[root] for root in units.roots]) + units.entry
        whole = np.array_equal(places, np.arange(len(given.y)))
        return replace(given if whole else given.take(places), censored=censored)
    name = (
        given.y_name
        if given and set(units.roots) & set(starts)
        else ", ".join(dict.fromkeys(filter(None, units.roots)))
    )
    return Observations(units.value, name, censored=censored)


class Plain(Problem):
    """Its prior and its likelihood must first be told apart."""

    is_users, is_normalised, draws_from_prior = True, False, False

    def __init__(
        self,
        model: Declaration,
        source: Source,
        seed: int,
        data: Mapping[str, Any],
        priors: Mapping[str, Prior],
        named: Observations | None = None,
        sampled_as: Plain | None = None,
    ) -> None:
        """`priors` are for parameters that have none. `named` are the observations, if the data came from a table.

        With `sampled_as`, this is that problem in the program's own coordinates.
        """
        if model.options:
            raise InputError(f"{model.name}: options such as a noise are for zoo models and curves, not programs.")
        super().__init__(model, source, seed)
        self.chosen, self._sampled_as = dict(priors), sampled_as
        self.data = cleaned(self.written, data) | {SUPPLIED + name: prior.vector() for name, prior in priors.items()}
        found, self._x_variable = columns.observations(self.written, self.data)
        self.given, self._observed = named or found, self.written.roles.observed
        self.y_variable = self._observed[0] if len(self._observed) == 1 else "y"

    @property
    def written(self) -> Written:
        return written.read(self.source, self.model.observed, tuple(self.chosen))

    @property
    def program(self) -> Source:
        return self.written.program

    def _bound(self, data: dict[str, Any]) -> Bound:
        """Every model gets the same seed, so that transformed data draw the same random numbers for all."""
        return Bound(self.written, data, derive_seed(self.seed, "transformed data"))

    @property
    def whole(self) -> Bound:
        """With all the observations."""
        return replace(self._bound(self.data), measured=self._measured)

    @cached_property
    def _as_stated(self) -> Plain | None:
        if self._sampled_as or not self.written.centred:
            return None
        return Plain(self.model, self.source, self.seed, self.data, self.chosen, self.given, sampled_as=self)

    @property
    def stated(self) -> Problem:
        return self._as_stated or self

    @cached_property
    def _measured(self) -> Mapping[str, Measured]:
        if not (stated := self._as_stated):
            return {}
        with np.errstate(all="ignore"):
            return pilot.measure(stated.whole, stated._finite_points[0])

    def from_stated(self, points: Floats) -> Floats:
        names = list(self._measured)
        return pilot.moved(points, self.stated.density, self.density, names) if names else points

    def to_stated(self, points: Floats) -> Floats:
        names = list(self._measured)
        return pilot.moved(points, self.density, self.stated.density, names) if names else points

    @property
    def follows_y(self) -> bool:  # type: ignore[override]
        return self.stated is not self

    @property
    def declared_order(self) -> Sequence[str]:
        return list(self.written.reading.program.declared("parameters"))

    @cached_property
    def _finite_points(self) -> Floats:
        candidates, heights = self.finite_candidates(generator(0, "parting"))
        return np.resize(candidates[np.argsort(-heights)[:_POINTS]], (_POINTS, candidates.shape[1]))

    def _near_posterior(self) -> Floats:
        if self._sampled_as:  # a climb in these coordinates would run down a funnel
            return self._sampled_as.to_stated(self._sampled_as._near_posterior())
        density, rng = self.density, generator(0, "parting")
        found = modes.climb(density, density.gradient, self._finite_points[:4].copy())
        if not (found and found[0].smooth):
            return self._finite_points
        around = proposal.around_mode(found[0].point, found[0].covariance)
        points = around.centre + 0.5 * around.offsets(rng.normal(size=(4 * _POINTS, density.dimension)))[0]
        return np.resize(points[np.isfinite(density(points))], (_POINTS, density.dimension))

    @cached_property
    def _parts(self) -> Likelihood | Refusal:
        try:
            with np.errstate(all="ignore"):
                return likelihood.separate(self.whole, self._finite_points, self._near_posterior)
        except Refusal as refusal:
            return refusal

    @property
    def likelihood(self) -> Likelihood | None:
        """None if it cannot be told from the prior."""
        return self._parts if isinstance(self._parts, Likelihood) else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in ("_parts", "_simulator")}

    def obstacle(self) -> Refusal | None:
        if self.model.as_written:
            return None
        asked = likelihood.question(self.written)
        missing = stating.missing_prior(self._bound(self.data)) if self.written.roles.observed or not asked else None
        if asked and not missing:
            build.check(self.source)  # a slip such as a misspelt distribution can be all that is wrong
        return missing or (Refusal(asked) if asked else None)

    def prior_only(self) -> Density:
        if isinstance(self._parts, Refusal):
            raise self._parts
        return self._parts.prior

    def hierarchy(self, point: Floats) -> Hierarchy | None:
        if not self.likelihood:
            return None
        roles = self.written.roles
        others = {*self.likelihood.terms, *roles.having(Role.JACOBIAN)}
        return hierarchy.find(self.whole, [term for term in roles.of if term not in others], point)

    @property
    def correction(self) -> float:
        return self.likelihood.correction if self.likelihood else 0.0

    @property
    def can_fail_to_solve(self) -> bool:
        return joined(term.flow for term in self.written.roles.having(Role.LIKELIHOOD)).solved

    def bind(self, data: Mapping[str, Any]) -> Density:
        return replace(self.whole, data=data).density()

    @cached_property
    def outputs(self) -> Density:
        return self.whole.density(outputs=True)

    @cached_property
    def observations(self) -> Observations | None:
        if not (self.likelihood and self.likelihood.units):
            return self.given
        starts = np.cumsum([0, *(np.size(self.data[name]) for name in self._observed)])
        return _as_observed(self.given, self.likelihood.units, dict(zip(self._observed, starts, strict=False)))

    @property
    def fingerprint(self) -> str:
        of_values, found = self.observations.fingerprint if self.observations else "", self.likelihood
        if not found:  # it has an evidence only if the user vouches for it
            is_discrete = self._observed and all(self.data[name].dtype.kind == "i" for name in self._observed)
            return of_values + (" counts" if is_discrete else "")
        uncorrected = (
            self.model.as_written
            and found.pointwise
            and found.pointwise.scale
            and not agree(np.array(found.correction), 0)
        )
        return (replace(found, own_scale=True) if uncorrected else found).fingerprint(self.whole, of_values)

    @property
    def priors(self) -> dict[str, str]:
        roles = self.written.roles
        theirs = self.likelihood.terms if self.likelihood else roles.having(Role.LIKELIHOOD)
        stated = stating.priors(self.whole, [term for term in roles.of if term not in theirs], self._finite_points[0])
        return stated | {name: str(prior) for name, prior in self.chosen.items()}

    @property
    def statements(self) -> tuple[str, ...]:
        return stating.likelihood(self.whole, self.likelihood.terms, self._finite_points[0]) if self.likelihood else ()

    @property
    def notes(self) -> list[str]:
        notes = self.likelihood.notes if self.likelihood and not self.model.as_written else []
        if self._derived and len(self._own_log_lik) and not self._own_log_lik_agrees:
            notes = [*notes, "Its log_lik does not add up to the likelihood, so LOO and WAIC use the model block's."]
        if self._derived and self._simulator.own_differs():
            notes = [*notes, "Its y_rep does not follow the likelihood, so the checks use the model block's."]
        return notes

    @property
    def _derived(self) -> Pointwise | None:
        return self.likelihood.pointwise if self.likelihood else None

    @cached_property
    def _own_log_lik(self) -> Ints:
        return settling.log_lik_columns(self.outputs)

    @cached_property
    def _own_log_lik_agrees(self) -> bool:
        """With the statements, whether or not either has the Jacobian. If they are not known, it is taken on trust."""
        if not self.likelihood:
            return True
        points = self._finite_points
        own = self.outputs.values(points, self._own_log_lik).sum(axis=1)
        stated = self.density(points) - self.likelihood.prior(points)
        return agree(own, stated + self.correction) or (bool(self._derived) and agree(own, stated))

    @cached_property
    def _uses_own_log_lik(self) -> bool:
        """One of another length groups the observations as the user wishes to leave them out."""
        regroups = not self._derived or (
            len(self._own_log_lik) != len(self._derived.units.main) and not self.correction
        )
        return bool(len(self._own_log_lik)) and regroups and self._own_log_lik_agrees

    @property
    def size(self) -> int:
        return (
            len(self._own_log_lik) if self._uses_own_log_lik else len(self._derived.units.main) if self._derived else 0
        )

    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        if self._uses_own_log_lik:
            return self.outputs.values(points, self._own_log_lik[... if which is None else which])
        if self._derived:
            return self._derived.log_lik(points, which)
        if len(self._own_log_lik):
            raise Refusal(f"In {self.source.name}, log_lik does not add up to the likelihood, so there is no LOO.")
        raise Refusal(
            f"The likelihood of {self.source.name} is not one term an observation. For LOO and WAIC, add a log_lik to"
            " its generated quantities."
        )

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(
            self.source.name,
            self.whole,
            self.outputs,
            self.likelihood,
            self.observations,
            self._finite_points,
            self._observed,
            self.y_variable,
            self._x_variable,
        )

    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        return self._simulator.predict(points, seed, which, x)

    def simulate(self, point: Floats, seed: int) -> Floats:
        """By the program's own y_rep if it has one, so that calibration tests that too."""
        if len(own := self._simulator.own_columns):
            return self.outputs.values(point[None], own, seed)[0]
        observed, given = self.observations, self.given
        if (
            self._simulator.feeds_on_itself
            or not (observed and given)
            or observed.censored is not None
            or len(observed.y) != len(given.y)
        ):
            raise Refusal(
                f"Whole data sets cannot be simulated from the statements of {self.source.name}. Add a y_rep."
            )
        return super().simulate(point, seed)

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        """Some take the magnitudes of the data, for programs written in raw units."""
        points = super().candidates(rng, count)
        arrays = [value for value in self.data.values() if isinstance(value, np.ndarray) and value.size > 1]
        sizes = np.array([1.0, *(size for value in arrays for size in (value.mean(), value.std()) if size)])
        sizes = sizes[np.isfinite(sizes)]
        choices = np.concatenate([sizes, np.log(abs(sizes)), -np.log(abs(sizes))])
        points[2::4] = rng.choice(choices, points[2::4].shape) * rng.normal(1, _SCATTER, points[2::4].shape)
        return points

    def locate(self, other: Problem, points: Floats) -> Floats:
        if self.density.spheres:
            return self.from_stated(other.to_stated(points))
        return self.density.unconstrain(other.density.values(points))

    def with_y(self, y: Floats, seed: int) -> Problem:
        data = self._bound(self.data).with_flat(self._observed, y).data
        return Plain(self.model, self.source, seed, data, self.chosen, self.given and replace(self.given, y=y))

    def widened(self, names: list[str], factor: float) -> Problem:
        """`names` are parameters whose priors were supplied, or entries of the data that hold the priors' scales."""
        data = {name: value * factor if name in names else value for name, value in self.data.items()}
        priors = {name: prior.widened(factor) if name in names else prior for name, prior in self.chosen.items()}
        return Plain(self.model, self.source, self.seed, data, priors, self.given)
