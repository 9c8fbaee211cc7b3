"""What a problem does if the user wrote its program: its prior and its likelihood must first be told apart."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from pymodels.base.arrays import Floats, derive_seed, generator
from pymodels.base.errors import Refusal
from pymodels.engine import build
from pymodels.engine.density import Density
from pymodels.engine.source import Source
from pymodels.evidence import modes, proposal
from pymodels.evidence.levels import Hierarchy
from pymodels.language.flow import joined
from pymodels.language.roles import Role
from pymodels.models.own import hierarchy, likelihood, stating
from pymodels.models.own.likelihood import Likelihood
from pymodels.models.own.written import Bound, Written
from pymodels.models.problem import Problem

_POINTS = 8  # at which the parts are checked


class Parted(Problem):
    is_users, is_normalised, draws_from_prior, cells_are_alike = True, False, False, False

    @property
    @abstractmethod
    def written(self) -> Written: ...

    @property
    def program(self) -> Source:
        return self.written.program

    def _bound(self, data: dict[str, Any]) -> Bound:
        """Every model gets the same seed, so that transformed data draw the same random numbers for all."""
        return Bound(self.written, data, derive_seed(self.seed, "transformed data"))

    @property
    def whole(self) -> Bound:
        """With all the observations."""
        return self._bound(self.data)

    @cached_property
    def _finite_points(self) -> Floats:
        candidates, heights = self.finite_candidates(generator(0, "parting"))
        return np.resize(candidates[np.argsort(-heights)[:_POINTS]], (_POINTS, candidates.shape[1]))

    def _near_posterior(self) -> Floats:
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
        return {name: value for name, value in super().__getstate__().items() if name != "_parts"}

    def obstacle(self) -> Refusal | None:
        if self.model.as_written:
            return None
        asked = likelihood.question(self.written)
        missing = stating.missing_prior(self.whole) if self.written.roles.observed or not asked else None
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

    def _stated_priors(self) -> dict[str, str]:
        roles = self.written.roles
        theirs = self.likelihood.terms if self.likelihood else roles.having(Role.LIKELIHOOD)
        return stating.priors(self.whole, [term for term in roles.of if term not in theirs], self._finite_points[0])
