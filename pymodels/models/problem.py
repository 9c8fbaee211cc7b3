"""A model joined to its data: everything that a fit asks of the compiled program."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pymodels.base import limits
from pymodels.base.arrays import Floats, Ints, derive_seed
from pymodels.base.errors import ModelError, Refusal
from pymodels.data.observations import Observations
from pymodels.engine.density import Density
from pymodels.engine.folding import Folded, Labelling
from pymodels.engine.source import Source
from pymodels.evidence.levels import Hierarchy
from pymodels.models.declaration import Declaration
from pymodels.models.priors import Prior


class Problem(ABC):
    """Making one checks the input and compiles nothing."""

    given: Observations | None  # the observations, as far as they are known before anything is compiled
    data: dict[str, Any]  # what the sampler reads
    chosen: Mapping[str, Prior]  # the priors that are data
    y_variable = "y"
    note = ""
    family = ""
    is_users = False  # the user wrote its program
    is_normalised = True  # its prior has a mass of 1 by construction
    draws_from_prior = True  # `candidates` are draws from its prior
    cells_are_alike = False  # observations with the same group and x have one distribution
    follows_y = False  # what a point means depends on y, so the same values lie elsewhere in a problem `with_y`
    is_collapsed = False  # its effects are integrated out, which leaves the logs of a few variances
    has_skewed_axes = False  # as the logs of variances are, so a warp serves it in more dimensions than others
    has_costly_density = False  # it holds integrals, so a draw should cost few evaluations
    variances = 0  # how many of those there are, with their correlations
    nodes = 0  # of the quadrature, if that integrates out its units' effects
    labelling: Labelling | None = None  # if the draws are to have their components in one order
    remarks: Sequence[str] = ()  # on how the data were read, which all the models of a comparison share

    def __init__(self, model: Declaration, source: Source, seed: int) -> None:
        self.model, self.source, self.seed = model, source, seed

    def __getstate__(self) -> dict[str, Any]:
        """Another machine builds its own programs."""
        return {name: value for name, value in vars(self).items() if not isinstance(value, Density)}

    @property
    def needs_prior_mass(self) -> bool:
        return not (self.is_normalised or self.model.as_written)

    @property
    def may_mirror(self) -> bool:
        """Whether changing the signs of a mode's coordinates may lead to another."""
        return self.is_users or self.model.is_own_curve

    @property
    def program(self) -> Source:
        """What is compiled."""
        return self.source

    @property
    def observations(self) -> Observations | None:
        return self.given

    @property
    def fingerprint(self) -> str:
        """Equal for two problems only if their likelihoods are densities of the same numbers on the same scale."""
        suffix = " counts" if self.family == "counts" or self.model.noise.is_discrete else ""
        if self.given and self.given.censored is not None and self.given.has_limits:
            suffix += f" censored {Observations(self.given.censored.astype(float)).fingerprint}"
        return self.given.fingerprint + suffix if self.given else ""

    @property
    def notes(self) -> list[str]:
        return [self.note] if self.note else []

    @property
    def statements(self) -> tuple[str, ...]:
        """Those of a user's program that were taken for its likelihood."""
        return ()

    @property
    def terms(self) -> tuple[str, ...] | None:
        """Those of its formula, if it has one."""
        return None

    @property
    def differing(self) -> tuple[str, ...] | None:
        """The parameters that differ between conditions, if it is a curve with conditions."""
        return None

    def named_columns(self) -> dict[str, range] | None:
        """Where each parameter stands in the program's output, if the program does not call it by its name."""
        return None

    def labels_of(self, name: str) -> tuple[str, ...] | None:
        """Those of a variable's entries, if the groups do not give them."""
        return None

    def exact_log_evidence(self) -> float | None:
        """If the program has it in closed form."""
        return None

    @property
    def nothing_to_check(self) -> str:
        """Why no residuals could show a misfit, if that is so."""
        return ""

    def along(self, points: Floats, x: Floats, group: int = 0, seed: int = 0) -> Floats:
        """The curve of one condition, points by x. With a seed, simulated y around it."""
        raise Refusal(f"{self.model.name} is not a curve: one of the zoo's, an expression or a curve's file.")

    def governed(self) -> dict[str, object] | None:
        """What each prior that is data applies to, if its name does not say."""
        return None

    @property
    def prior_coordinates(self) -> list[int] | None:
        """If some coordinates depend on y: the others, which alone mean the same after `with_y`."""
        return None

    def for_evidence(self) -> Density:
        """A density with the same integral, and perhaps fewer parameters."""
        return self.density

    def by_unit(self, unit: str) -> tuple[tuple[str, ...], Callable[[Floats, Ints | None], Floats]]:
        """The labels of a unit, and a log_lik with an entry for each."""
        raise Refusal(f"{self.model.name} cannot leave out a unit. That needs a formula with (log)normal noise.")

    def predict_left_out(self, points: Floats, seed: int, which: Ints) -> Floats:
        """Draws from the densities that log_lik gives."""
        return self.predict(points, seed, which)

    @property
    def correction(self) -> float:
        """What must be added to the log likelihood to make it a density of the observations."""
        return 0.0

    @property
    def can_fail_to_solve(self) -> bool:
        """Whether the likelihood goes through a solver or a decomposition, which may fail at extreme values."""
        return False

    def obstacle(self) -> Refusal | None:
        """Why there is no evidence, if the program's text shows it."""
        return None

    def bind(self, data: Mapping[str, Any]) -> Density:
        """The program with other data."""
        return Density(self.program, data, derive_seed(self.seed, self.model.name))

    @property
    def outputs(self) -> Density:
        """The density with its generated quantities."""
        return self.density

    @cached_property
    def density(self) -> Density:
        density = self.bind(self.data)
        limits.enforce("parameters", density.dimension)
        if not density.dimension:
            raise ModelError(f"{self.source.name} has no parameters, so there is nothing to sample or integrate.")
        return density

    @cached_property
    def folded(self) -> Density:
        """The density that the draws are of. It has the same integral."""
        return Folded(self.density, self.labelling) if self.labelling else self.density

    def fold(self, labelling: Labelling) -> None:
        self.labelling = labelling
        vars(self).pop("folded", None)

    def prior_only(self) -> Density:
        return self.bind({**self.data, "prior_only": 1})

    @property
    def before_data(self) -> Problem:
        """For use at draws of the prior: whatever the program draws by itself then comes from the prior too."""
        return self

    @property
    def stated(self) -> Problem:
        """The same problem in its program's own coordinates, if it is sampled in others."""
        return self

    def from_stated(self, points: Floats) -> Floats:
        return points

    def to_stated(self, points: Floats) -> Floats:
        return points

    @property
    def declared_order(self) -> Sequence[str]:
        """Of the parameters, if the compiled program may have them in another."""
        return ()

    def hierarchy(self, point: Floats) -> Hierarchy | None:
        """The levels of the prior that can be integrated by themselves, if any. The prior is positive at `point`."""
        return None

    def candidates(self, rng: np.random.Generator, count: int) -> Floats:
        """Dispersed points from which to look for modes."""
        points = rng.uniform(-2, 2, (count, self.density.dimension))
        points[1::4] *= 4 * rng.exponential(size=points[1::4].shape)
        return points

    def starts(self, rng: np.random.Generator, count: int) -> Floats:
        """Candidates, moved to where a climb starts best."""
        return self.candidates(rng, count)

    def finite_candidates(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Those where the density is finite, and its log there."""
        for count in (256, 4096):
            candidates = self.starts(rng, count)
            heights = self.density(candidates)
            if (finite := np.isfinite(heights)).any():
                return candidates[finite], heights[finite]
        raise ModelError(
            f"{self.source.name} has no finite density at any point tried. {self.density.rejection}".strip()
        )

    def simulate(self, point: Floats, seed: int) -> Floats:
        """A whole new set of observations."""
        return self.predict(point[None], seed)[0]

    def guide(self) -> Density | None:
        """If barriers can keep a climb from the best mode: a like density without them, whose modes lie near it."""
        return None

    def refined(self, points: Floats) -> Problem | None:
        """The same problem with an exact density, if its own takes a shortcut that fails at these points."""
        return None

    def bounds(self) -> dict[str, tuple[Floats | float, Floats | float]]:
        """The limits of the parameters that lie between two."""
        density = self.density
        with np.errstate(all="ignore"):
            far = density.values(np.outer([-60, -50, 50, 60], np.ones(density.dimension)))
            fixed = abs(far[[0, 3]] - far[[1, 2]]).max(axis=0) < 1e-12 * (far[2] - far[1])
        spans = density.layout.parameters.items()
        return {name: (far[0, span], far[3, span]) for name, span in spans if fixed[span].all()}

    @property
    @abstractmethod
    def priors(self) -> dict[str, str]:
        """The priors, as the result states them."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The length of log_lik, or 0 if there is none."""

    @abstractmethod
    def log_lik(self, points: Floats, which: Ints | None = None) -> Floats:
        """Points by observations."""

    @abstractmethod
    def predict(self, points: Floats, seed: int, which: Ints | None = None, x: Floats | None = None) -> Floats:
        """Simulated y, points by places: at some of the observations, or else at new values of x."""

    @abstractmethod
    def with_y(self, y: Floats, seed: int) -> Problem:
        """The same design and priors, with other observed values."""

    @abstractmethod
    def widened(self, names: list[str], factor: float) -> Problem:
        """The problem with some priors made wider."""

    @abstractmethod
    def locate(self, other: Problem, points: Floats) -> Floats:
        """This problem's points for the parameter values that `points` have in a problem with other priors."""
