"""The evidence: the posterior's integral over the prior's."""

from dataclasses import dataclass, replace

import numpy as np

from pymodels.base.arrays import Floats, Ints, generator, spread
from pymodels.base.errors import ModelError, Refusal
from pymodels.engine.density import Density, width
from pymodels.evidence import gaussian, levels, modes, prior_mass, quadrature
from pymodels.evidence.bridge import Effort, Integral, Method
from pymodels.evidence.prior_mass import PriorMass, WrittenPrior
from pymodels.inference import undefined
from pymodels.inference.ladder import climb_ladder
from pymodels.models.problem import Problem

BUDGET = 2**24  # evaluations of the density, when a target error is asked for
_FEW_VARIANCES = 4  # with more, Sobol points gain little, and half the error would take four times as long
_FEWEST_POINTS = 8  # that show which parameters of a prior depend on each other

# The default effort. One evaluation costs about as much as the data hold numbers.
_CHARACTERS_A_NUMBER = 15  # in the data's JSON, between a short integer and a full double
_WORK_BUDGET = 2e8  # numbers times evaluations, which keeps an evidence to seconds
_FEWEST_EVALUATIONS = 2**13  # still give each replicate enough points for an honest error
_MOST_EVALUATIONS, _MOST_IF_LARGE = 2**18, 2**17
_LARGE_DIMENSION = 20  # above, making a Sobol point is itself costly
_LARGE_DATA = 20_000  # numbers, above which the density is evaluated at fewer of the draws
_DRAWS, _DRAWS_IF_LARGE = 4000, 1000
_TARGET_SE = 1e-3  # a tenth of a percent of a Bayes factor
_FEW_PARAMETERS, _TARGET_SE_OF_MANY = 6, 5e-3  # with more parameters the error falls slowly, and subsets are many
_TARGET_SE_OF_EACH = 1e-4  # where the evidence is a ratio of two integrals, whose errors add

_LARGEST, _SMALLEST = 1e100, 1e-100  # values whose squares and products neither overflow nor vanish
_ROUND_TRIP = 1e-7  # relative error of a point that is constrained and freed again: half of its digits survive
_MODERATE = 2  # coordinates within Stan's own range of starts are far from any bound
_TRIED_ENTRIES, _POINTS_IF_LARGE = 16, 200  # in a large model, where each costs as much as there are parameters
_STEP_DIVISOR = 100  # along a large coordinate, steps are a hundredth of it, so that they tell
_PRIOR_CHAINS, _PRIOR_DRAWS = 4, 500  # enough to fit a proposal and to judge convergence
_IMPROPER_R_HAT = 1.2  # chains that drift this far apart on a prior will not meet with more care
_DRAWS_ONLY_SE = 1e-2  # where the mass is measured only for the draws that come with it
_SHOWN_MASS = 1e-4  # the least log mass of a prior that its note's four decimals show


@dataclass(frozen=True)
class Evidence:
    """The natural log of the marginal likelihood, with its Monte Carlo standard error."""

    log_z: float
    se: float
    log_prior_mass: float = 0.0  # of the prior as written; it has been subtracted. NaN if it was not measured
    log_prior_mass_se: float = 0.0
    as_written: bool = False
    evaluations: int = 0
    target_se: float | None = None
    method: Method = ""

    @property
    def note(self) -> str:
        notes = []
        if self.as_written:
            notes.append("Density taken as written: the prior's mass was not checked.")
        elif abs(self.log_prior_mass) > 4 * self.log_prior_mass_se + _SHOWN_MASS:
            notes.append(f"Corrected for a prior whose log mass as written is {self.log_prior_mass:.4f}.")
        if self.target_se is not None and self.se > self.target_se:
            notes.append(f"The budget of {BUDGET:,} evaluations ended before the target error of {self.target_se:g}.")
        return " ".join(notes)

    def __repr__(self) -> str:
        return f"log evidence {self.log_z:.4f} ± {self.se:.2g}. {self.note}".strip()


def effort_for(problem: Problem, target_se: float | None) -> Effort:
    """Budgets count evaluations, never seconds, so that a seed gives the same result on any machine."""
    if target_se is not None:
        return Effort(target_se / (1 if problem.is_normalised else 2**0.5), BUDGET, is_asked_for=True)
    if problem.is_collapsed:
        return Effort(_TARGET_SE if problem.variances <= _FEW_VARIANCES else 2 * _TARGET_SE, _MOST_IF_LARGE)
    numbers = len(problem.density.json) / _CHARACTERS_A_NUMBER
    most = _MOST_EVALUATIONS if problem.density.dimension <= _LARGE_DIMENSION else _MOST_IF_LARGE
    evaluations = int(np.clip(_WORK_BUDGET / numbers, _FEWEST_EVALUATIONS, most))
    draws = _DRAWS if numbers < _LARGE_DATA else _DRAWS_IF_LARGE
    if (problem.family == "curves" or problem.has_skewed_axes) and problem.density.dimension > _FEW_PARAMETERS:
        return Effort(_TARGET_SE_OF_MANY, evaluations, draws)
    return Effort(_TARGET_SE if problem.is_normalised else _TARGET_SE_OF_EACH, evaluations, draws)


def combine(problem: Problem, posterior: Integral, prior: Integral | None, target_se: float | None = None) -> Evidence:
    if prior is None:
        unknown = np.nan if problem.model.as_written else 0.0
        return Evidence(
            posterior.log_value,
            posterior.se,
            unknown,
            unknown,
            problem.model.as_written,
            posterior.evaluations,
            target_se,
            posterior.method,
        )
    se = float(np.hypot(posterior.se, prior.se))
    return Evidence(
        posterior.log_value + problem.correction - prior.log_value,
        se,
        prior.log_value,
        prior.se,
        False,
        posterior.evaluations,
        target_se,
        posterior.method,
    )


def _faithful(prior: Density, points: Floats) -> np.ndarray:
    """Whether the parameters' values still tell where the points are, and are not about to overflow."""
    values = prior.values(points)
    back = prior.unconstrain(values)
    for sphere in prior.spheres:
        back[:, sphere] = points[:, sphere]
    sizes = abs(values)
    moderate = ((sizes < _LARGEST) & ((sizes > _SMALLEST) | (values == 0))).all(axis=1)
    return moderate & (abs(back - points) <= _ROUND_TRIP * np.maximum(1, abs(points))).all(axis=1)


def _tried(prior: Density) -> Ints:
    """All coordinates, or in a large model some of each parameter. Measuring the mass shows any that this misses."""
    if prior.dimension <= gaussian.LONG:
        return np.arange(prior.dimension)
    return np.concatenate([np.array(span)[spread(len(span), _TRIED_ENTRIES)] for span in prior.layout.free.values()])


def _some(problem: Problem, points: Floats) -> Floats:
    """As many as the prior's mass needs, in the coordinates in which it is measured."""
    is_large = points.shape[1] > gaussian.LONG
    return problem.to_stated(points[spread(len(points), _POINTS_IF_LARGE)] if is_large else points)


def check_proper(problem: Problem) -> None:
    """Refuse a user's prior that does not fade along some parameter. It needs no draws, so it can come before them."""
    problem = problem.stated
    prior = problem.prior_only()
    candidates, heights = problem.finite_candidates(generator(0, "prior"))
    is_extreme = abs(candidates).max(axis=1) > _MODERATE
    moderate = candidates[np.lexsort((-heights, is_extreme))[0]]  # the highest, of the moderate ones if there are any
    axes = quadrature.Axes(moderate, np.maximum(1, abs(moderate) / _STEP_DIVISOR))
    prior_mass.check_ends(prior, lambda points: _faithful(prior, points), prior.labels, axes, _tried(prior))


def _written_prior(problem: Problem, points: Floats, rng: np.random.Generator) -> WrittenPrior:
    prior = problem.prior_only()
    layout = prior.layout

    def sample(block: Ints) -> Floats:
        starts = points[rng.choice(len(points), _PRIOR_CHAINS)]
        found = modes.distinct_smooth(prior, modes.climb(prior, prior.gradient, starts.copy()))
        try:
            run = climb_ladder(
                prior,
                problem.program,
                next(iter(found), None),
                starts,
                (_PRIOR_CHAINS, _PRIOR_DRAWS),
                rng,
                block,
                give_up=lambda run: run.diagnostics.r_hat > _IMPROPER_R_HAT,
            )
        except ModelError as error:
            raise Refusal(
                f"The prior of {written.names(block)} cannot be sampled. It may be improper. {error}"
            ) from None
        if run.diagnostics.problem or len(found) > 1:
            raise Refusal(
                f"The mass of the prior of {written.names(block)} cannot be established, and it may be improper."
                f" {run.diagnostics.problem or 'It has separate modes.'} Give each parameter a proper prior of its own,"
                " non-centred if it is hierarchical, or vouch for the density with as_written=True (--as-written)."
            )
        return run.chains.points

    def values(points: Floats) -> Floats:
        """Each coordinate on its parameter's own scale, where the two match one to one."""
        own, constrained = points.copy(), prior.values(points, range(width(layout.transformed)))
        for name, span in layout.free.items():
            if len(span) == len(columns := layout.transformed.get(name.removeprefix("free_"), ())):
                own[:, span] = constrained[:, columns]
        return own

    written = WrittenPrior(prior, prior.gradient, prior.labels, sample, values, lambda points: _faithful(prior, points))
    return written


def measure_mass(problem: Problem, points: Floats, effort: Effort) -> PriorMass:
    """The mass of a user's prior as written. `points` are any where it is positive: they need no chains."""
    mass = _stated_mass(problem.stated, _some(problem, points), effort)
    return replace(mass, draws=_from_stated(problem, mass.draws))


def _from_stated(problem: Problem, draws: Floats) -> Floats:
    """Where a parent is beyond floating point, its children have no place, and any will do."""
    moved = problem.from_stated(draws)
    return np.where(np.isfinite(moved), moved, draws)


def _stated_mass(problem: Problem, points: Floats, effort: Effort) -> PriorMass:
    rng = generator(problem.seed, problem.model.name, "prior")
    written = _written_prior(problem, points, rng)
    with np.errstate(all="ignore"):
        # Near a strong pole many points are beyond floating point, and quadrature cannot start from those.
        # Draws were read from the parameters' values, so only a point beside each can show that.
        if (faithful := written.faithful(points * (1 + 1 / _STEP_DIVISOR))).sum() >= _FEWEST_POINTS:
            points = points[faithful]
        hierarchy = problem.hierarchy(points[0])
        mass = levels.measure(written, hierarchy, points, rng, effort) if hierarchy else None
    return mass or prior_mass.measure(written, points, rng, effort)


def measure_prior(problem: Problem, points: Floats, effort: Effort) -> PriorMass:
    """The same, if the likelihood is defined all over the prior. `points` are posterior draws."""
    stated, points = problem.stated, _some(problem, points)
    mass, prior = _stated_mass(stated, points, effort), stated.prior_only()
    with np.errstate(all="ignore"):
        undefined.check(stated, prior, mass.draws[_faithful(prior, mass.draws)], points[0])
    return replace(mass, draws=_from_stated(problem, mass.draws))


def prior_draws(problem: Problem, mass: PriorMass, points: Floats) -> Floats:
    """Draws from the whole prior, where its mass was found without them."""
    if not mass.is_rough:
        return mass.draws
    rng = generator(problem.seed, problem.model.name, "prior")
    points = _some(problem, points)
    whole = prior_mass.measure(_written_prior(problem.stated, points, rng), points, rng, Effort(_DRAWS_ONLY_SE))
    return _from_stated(problem, whole.draws)
