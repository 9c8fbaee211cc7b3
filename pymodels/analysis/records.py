"""The plain records that analysis works on, and how each result is computed once and kept with them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate

import numpy as np

from pymodels.base.arrays import derive_seed
from pymodels.base.errors import InputError, PymodelsError, Refusal
from pymodels.data.observations import Observations
from pymodels.engine import jobs
from pymodels.models.options import Settings
from pymodels.models.problem import Problem

type Results = dict[tuple[Hashable, ...], Any]
"""Under the kind of each result, followed by the arguments that it was computed for."""


@dataclass(frozen=True)
class Record:
    """What was fitted."""

    name: str
    description: str
    family: str  # empty for an ordinary Stan file
    noise: str
    has_effect: bool | None  # whether its y depends on the group or x; None if that is not known
    is_users: bool  # the user wrote its program
    source: str
    program: str  # the source with its includes
    priors: dict[str, str]
    likelihood: tuple[str, ...]  # the statements of a user's program that were taken for it
    stan_data: str  # JSON; empty where the observations and priors say it all
    observations: Observations | None
    y_variable: str
    settings: Settings
    versions: dict[str, str]
    notes: list[str]
    terms: tuple[str, ...] | None = None  # of its formula
    differing: tuple[str, ...] | None = None  # between conditions, of a curve's parameters
    unequal: bool = False  # whether each group has its own spread
    evidence_only: bool = False  # one of many models: the table, the report and a saved file have only its evidence
    scaled_priors: tuple[str, ...] | None = None  # those whose values came from the data; None if that was not saved
    quadrature_nodes: int = 0  # if its units' effects were integrated out by quadrature


@dataclass(frozen=True)
class Refused:
    """Stands in the results for one that does not exist."""

    reason: str


@dataclass(eq=False)
class Fitted:
    """One model with one data set, and whatever has been computed of it, from its draws onwards."""

    record: Record
    bound: Problem | None  # None once it has been saved and loaded
    results: Results = field(default_factory=dict)
    obstacle: Refusal | None = None  # why there is no evidence, if that was known before sampling
    place: int = 0  # picks the model's colour

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def problem(self) -> Problem:
        if self.bound is None:
            raise InputError(
                f"That was not saved with {self.name}, and a saved fit never runs its Stan code. Fit it again."
            )
        return self.bound

    def can_give(self, kind: str) -> bool:
        """False for a kind of result that needs the program, if the fit was saved without it."""
        return self.bound is not None or (kind,) in self.results

    def seed_for(self, purpose: str) -> int:
        """Never 0, which would ask Stan for no random numbers."""
        return derive_seed(self.record.settings.seed, self.name, purpose) | 1


@dataclass(eq=False)
class Compared:
    """Models of the same observations. `failures` say why a model has no fit."""

    fits: dict[str, Fitted]
    failures: dict[str, str]
    log_prior_odds: dict[str, float]
    remarks: list[str]
    results: Results = field(default_factory=dict)
    asks_terms: bool = False  # the models are all the sub-models of one formula, or of one curve by condition
    selection: str = ""  # for a paper: how the data decided which models were compared

    @property
    def detailed(self) -> dict[str, Fitted]:
        """The fits that have draws."""
        return {name: fit for name, fit in self.fits.items() if not fit.record.evidence_only}

    @property
    def observations(self) -> Observations | None:
        """As the model that knows most about them sees them."""
        found = [fit.record.observations for fit in self.fits.values() if fit.record.observations]
        return max(
            found,
            key=lambda data: (
                len(data.units),
                len(data.factors) + len(data.covariates),
                data.shape != "sample",
                data.y_name != "y",
            ),
            default=None,
        )


def kept[T: (Fitted, Compared), **P, R](
    kind: str,
) -> Callable[[Callable[Concatenate[T, P], R]], Callable[Concatenate[T, P], R]]:
    """Compute once, and keep the result or the refusal. storage/ saves results by their `kind`."""

    def decorate(function: Callable[Concatenate[T, P], R]) -> Callable[Concatenate[T, P], R]:
        @wraps(function)
        def recall(owner: T, /, *arguments: P.args, **keywords: P.kwargs) -> R:
            key = (kind, *arguments, *keywords.values())
            if key not in owner.results:
                timeout = owner.record.settings.timeout if isinstance(owner, Fitted) else None
                try:
                    with jobs.job(timeout), np.errstate(all="ignore"):
                        owner.results[key] = function(owner, *arguments, **keywords)
                except Refusal as refusal:
                    owner.results[key] = Refused(str(refusal))
            if isinstance(found := owner.results[key], Refused):
                raise Refusal(found.reason)
            return found

        return recall

    return decorate


def attempt[R](function: Callable[..., R], *arguments: Any, **keywords: Any) -> tuple[R | None, str]:
    """The result, or else why there is none."""
    try:
        return function(*arguments, **keywords), ""
    except PymodelsError as error:
        return None, str(error)
