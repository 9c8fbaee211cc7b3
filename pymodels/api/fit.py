"""One model fitted to one data set. Each result is computed when it is first asked for, and kept."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, Concatenate

import numpy as np
import pandas as pd

from pymodels.analysis import differences, wording
from pymodels.base.arrays import Floats, Ints, derive_seed, generator
from pymodels.base.errors import InputError, PymodelsError, Refusal
from pymodels.base.files import PathLike
from pymodels.base.names import lookup
from pymodels.data.observations import Observations
from pymodels.engine import jobs
from pymodels.evidence.prior_mass import PriorMass
from pymodels.inference import normalising, optima, pointwise, posterior, variables
from pymodels.inference.convergence import Diagnostics
from pymodels.inference.normalising import Evidence
from pymodels.models.options import Settings, check_target
from pymodels.models.problem import Problem


@dataclass(frozen=True)
class Record:
    """What was fitted, and the draws."""

    name: str
    description: str
    family: str  # empty for an ordinary Stan file
    noise: str
    source: str
    program: str  # the source with its includes
    priors: dict[str, str]
    stan_data: str  # JSON; empty where the observations and priors say it all
    observations: Observations | None
    y_variable: str
    settings: Settings
    versions: dict[str, str]
    posterior: posterior.Posterior
    notes: list[str]
    has_effect: bool | None = None  # whether its y depends on the group or x; None if that is not known
    likelihood: tuple[str, ...] = ()  # the statements of a user's program that were taken for it


@dataclass(frozen=True)
class Refused:
    reason: str


def recall[R](results: dict[str, Any], key: str, compute: Callable[[], R]) -> R:
    """Compute once, and keep the result or the refusal."""
    if key not in results:
        try:
            results[key] = compute()
        except Refusal as refusal:
            results[key] = Refused(str(refusal))
    if isinstance(results[key], Refused):
        raise Refusal(results[key].reason)
    return results[key]


def remembered[**P, R](function: Callable[Concatenate["Fit", P], R]) -> Callable[Concatenate["Fit", P], R]:
    """Keep a result with the fit. It is saved with it, under the function's name and arguments."""

    @wraps(function)
    def wrapper(fit: "Fit", /, *arguments: P.args, **keywords: P.kwargs) -> R:
        def compute() -> R:
            with jobs.job(fit.settings.timeout), np.errstate(all="ignore"):
                return function(fit, *arguments, **keywords)

        return recall(
            fit.results, " ".join([function.__name__.strip("_"), *map(repr, [*arguments, *keywords.items()])]), compute
        )

    return wrapper


def attempt[R](function: Callable[..., R], *arguments: Any, **keywords: Any) -> tuple[R | None, str]:
    """The result, or else why there is none."""
    try:
        return function(*arguments, **keywords), ""
    except PymodelsError as error:
        return None, str(error)


class Fit:
    """Made by `Model.fit`, `compare` or `load`."""

    obstacle: Refusal | None = None  # why there is no evidence, if that was known before sampling

    def __init__(self, record: Record, problem: Problem | None, results: dict[str, Any] | None = None) -> None:
        self.record, self._problem, self.results = record, problem, {} if results is None else results
        self.name, self.settings = record.name, record.settings
        self.place = 0  # picks the model's colour

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def priors(self) -> dict[str, str]:
        return self.record.priors

    @property
    def likelihood(self) -> tuple[str, ...]:
        """The statements of a user's program that were taken for its likelihood, each with its place."""
        return self.record.likelihood

    @property
    def observations(self) -> Observations | None:
        return self.record.observations

    @property
    def notes(self) -> list[str]:
        return self.record.notes

    @property
    def diagnostics(self) -> Diagnostics:
        return self.record.posterior.diagnostics

    @property
    def problem(self) -> Problem:
        if self._problem is None:
            raise InputError(
                f"That was not saved with {self.name}, and a saved fit never runs its Stan code. Fit it again."
            )
        return self._problem

    @property
    def points(self) -> Floats:
        """The draws on the unconstrained scale, the chains one after another."""
        return self.record.posterior.points

    def seed_for(self, purpose: str) -> int:
        return derive_seed(self.seed, self.name, purpose) | 1

    @remembered
    def fingerprint(self) -> str:
        """Equal for fits whose evidences can be compared."""
        return self.problem.fingerprint

    def evidence(self, target_se: float | None = None) -> Evidence:
        """The bridge-sampled log evidence. With `target_se`, points are added until it is met or the budget ends."""
        check_target(target_se)
        if self.obstacle:
            raise self.obstacle
        return self._evidence(target_se or self.record.settings.target_se)

    @remembered
    def _evidence(self, target_se: float | None) -> Evidence:
        problem, effort = self.problem, normalising.effort_for(self.problem, target_se)
        prior = None if problem.in_zoo or problem.model.as_written else self._prior_mass(target_se).integral
        integral = posterior.integrate(
            problem.density, self.record.posterior, generator(self.seed_for("bridge")), effort
        )
        return normalising.combine(problem, integral, prior, target_se)

    @remembered
    def _prior_mass(self, target_se: float | None) -> PriorMass:
        return normalising.measure_prior(self.problem, self.points, normalising.effort_for(self.problem, target_se))

    def prior_points(self, count: int, seed: int) -> Floats:
        """Draws from the prior, on the unconstrained scale."""
        if self.problem.in_zoo:
            return self.problem.candidates(generator(seed), count)
        draws = normalising.prior_draws(self.problem, self._prior_mass(self.record.settings.target_se), self.points)
        return np.resize(generator(seed).permutation(draws), (count, self.points.shape[1]))

    @remembered
    def laplace(self) -> optima.Laplace:
        """Laplace's approximation to the log evidence, and whether it can be relied on."""
        evidence, problem = attempt(self.evidence)[0], self.problem
        checked = not (problem.in_zoo or problem.model.as_written)
        log_mass = (
            self._prior_mass(self.record.settings.target_se).integral.log_value - problem.correction if checked else 0.0
        )
        return optima.laplace(problem.density, self.record.posterior, log_mass, evidence.log_z if evidence else None)

    @remembered
    def mle(self) -> optima.MaximumLikelihood:
        """The maximum-likelihood estimate, with standard errors."""
        prior = self.problem.prior_only()
        found = optima.maximum_likelihood(
            self.problem.density, prior, self.points, variables.parameter_columns(self.problem)
        )
        return replace(found, log_likelihood=found.log_likelihood + self.problem.correction)

    @property
    def r_eff(self) -> float:
        return self.diagnostics.ess_bulk / self.diagnostics.draws

    @remembered
    def scores(self, everywhere: bool) -> pointwise.Pointwise:
        problem, chains = self.problem, self.record.posterior.chains.points
        if self.diagnostics.r_hat > 1.05:
            raise Refusal(self.diagnostics.problem)
        scores = pointwise.score(problem.log_lik, self.points, problem.size, self.r_eff, everywhere)
        return pointwise.match_moments(scores, problem.log_lik, problem.density, chains, self.r_eff)

    def loo(self) -> Any:
        """PSIS-LOO as ArviZ's ELPDData. Observations with a high Pareto k are repaired by moment matching."""
        everywhere = self._problem is not None or "scores True" in self.results
        return pointwise.as_arviz(self.scores(everywhere), "loo", self.record.y_variable)

    def waic(self) -> Any:
        """WAIC on the scale of elpd, as ArviZ's ELPDData."""
        return pointwise.as_arviz(self.scores(False), "waic", self.record.y_variable)

    @remembered
    def variables(self) -> list[variables.Variable]:
        found = variables.at_draws(self.problem, self.record.posterior.chains.points, self.seed_for("generated"))
        levels = differences.levels(found, self.observations, self.record.noise)
        names = {variable.name for variable in found}
        return found + [new for new in (differences.as_variables(*levels) if levels else []) if new.name not in names]

    def difference(
        self, group: object = None, minus: object = None, *, relative: bool = False
    ) -> differences.Difference:
        """The posterior of one group's mean minus another's; by default the second minus the first."""
        levels = differences.levels(self.variables(), self.observations, self.record.noise)
        if not levels:
            raise InputError(f"{self.name} has no means that differ.")
        labels, means = levels
        if (group is None) != (minus is None):
            raise InputError("Name both groups, or neither.")
        later, earlier = (
            (1, 0) if group is None else (labels.index(lookup(name, labels, "group")) for name in (group, minus))
        )
        return differences.between(labels, means, later, earlier, relative)

    def summary(self) -> pd.DataFrame:
        """The posterior mean, sd and central 95% interval of the parameters, and of a few things derived from them.

        If the posterior has separate modes, each entry also has a row for each mode: its mean may lie in none of them.
        """
        shown = [v for v in self.variables() if v.is_parameter or v.labels or v.values.ndim == 2]
        shown = [v for v in shown if v.name != "means" or not any(o.name == "mu" and o.labels for o in shown)]
        modes = self.record.posterior.draws_by_mode()
        parts = {f" (mode {n} of {len(modes)}, {inside.mean():.0%})": inside for n, inside in enumerate(modes, 1)}

        def described(values: Floats) -> tuple[float, ...]:
            return values.mean(), values.std(ddof=1), *np.quantile(values, [0.025, 0.5, 0.975])

        rows = {}
        for label, values in (entry for variable in shown for entry in variable.entries()):
            rows[label] = described(values)
            rows |= {label + part: described(values.ravel()[inside]) for part, inside in parts.items()}
        columns = ["mean", "sd", "2.5%", "50%", "97.5%"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("parameter")

    @cached_property
    def idata(self) -> Any:
        """A DataTree for ArviZ. Its pointwise groups are computed on demand, if they have over 20 million entries."""
        from pymodels.inference import tree

        problem, seed, chains = self.problem, self.seed_for("predictive"), self.record.posterior.chains

        def predict(points: Floats, which: Ints) -> Floats:
            return problem.predict(points, seed, which)

        with jobs.job(self.record.settings.timeout):
            groups: dict[str, Any] = {"log_likelihood": (problem.size, problem.log_lik)} if problem.size else {}
            if self.observations and attempt(predict, self.points[:1], np.arange(1))[0] is not None:
                groups["posterior_predictive"] = (len(self.observations.y), predict)
            return tree.build(
                self.variables(), chains.points, chains.statistics, self.observations, self.record.y_variable, groups
            )

    def check(self) -> Any:
        """Predictive checks as numbers: the share of points outside each band, and a test of the residuals."""
        from pymodels.analysis.checks import check

        return check(self)

    def save(self, path: PathLike) -> Path:
        """Write one netCDF file, which `pymodels.load` and plain ArviZ can open."""
        from pymodels.storage.saving import save

        return save(self, path)

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write one self-contained HTML file."""
        from pymodels.api.comparison import Comparison

        return Comparison({self.name: self}).report(path, **options)

    def __repr__(self) -> str:
        evidence, reason = attempt(self.evidence)
        priors = wording.prior_line(self.priors)
        lines = [
            f"{self.name}: {self.observations or 'fitted'}",
            self.summary().to_string(float_format="{:.5g}".format, max_rows=40),
        ]
        return "\n".join(
            [
                *lines,
                str(evidence or f"No evidence. {reason}"),
                f"Priors: {priors}",
                *filter(None, [wording.likelihood_line(self.observations, self.likelihood)]),
                *self.notes,
            ]
        )


class Unsampled(Fit):
    """A fit that has no evidence. It is sampled only when something needs its draws."""

    def __init__(self, problem: Problem, settings: Settings, obstacle: Refusal, sample: Callable[[], Fit]) -> None:
        self._problem, self.settings, self.obstacle, self._sample = problem, settings, obstacle, sample
        self.name, self.place = problem.model.name, 0
        self.results = {f"{name} {settings.target_se!r}": Refused(str(obstacle)) for name in ("evidence", "prior_mass")}

    @cached_property
    def record(self) -> Record:  # type: ignore[override]
        return self._sample().record
