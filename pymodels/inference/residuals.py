"""Does a model fit? The trend, spread and shape of its residuals, tested together."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pymodels.base.arrays import Floats, Ints, derive_seed, generator, spread
from pymodels.base.errors import Refusal
from pymodels.data.observations import Observations
from pymodels.engine import jobs
from pymodels.inference import misfit, posterior, replicates
from pymodels.models.problem import Problem

LEVEL = 0.05  # the check fails this share of true models
BANDS = (0.95, 0.8, 0.5)
TESTS = {"trend": misfit.trend, "spread": misfit.spread, "shape": misfit.shape}
MOST_POINTS = 1000  # enough to show any misfit that matters
MOST_PARAMETERS = 300  # each costs a simulation
REPLICATES, FEWER_REPLICATES = 1000, 400  # a p-value of 0.05 then has an error of 0.007, or 0.011
_VALUES = 100_000  # simulated values past which the replicates are fewer
_VARYING_FIT = 0.5  # sd of the fitted values, in units of the noise, above which they can serve as a predictor


@dataclass(frozen=True)
class Check:
    """`outside` maps each band's probability to the share of points outside it.

    `p_value` tests the trend, spread and shape of the residuals together, and `p_values` has each test by itself.
    They are NaN where there is nothing to test. `fault` names the worst misfit, if the check failed.
    A check saved with no `p_values` tested only whether the misses of the 80% band depend on `against`.
    """

    levels: tuple[float, ...]
    shares: tuple[float, ...]
    p_value: float
    against: str
    points: int
    p_values: dict[str, float] = field(default_factory=dict)
    fault: str = ""

    @property
    def outside(self) -> dict[float, float]:
        return dict(zip(self.levels, self.shares, strict=True))

    @property
    def passed(self) -> bool:
        return not self.p_value <= LEVEL

    @property
    def finding(self) -> str:
        """The outcome of the test, as a sentence."""
        if np.isnan(self.p_value):
            return "The residuals could not be tested."
        if not self.p_values:
            found = f"{'No sign that the' if self.passed else 'The'} misses depend on {self.against}"
        elif self.passed:
            found = "The residuals show no sign of a misfit"
        else:
            found = f"The model does not fit: {self.fault}"
        return f"{found} (p = {self.p_value:.2g})."

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.0%} outside the {level:.0%} band" for level, share in self.outside.items())
        return f"Of {self.points:,} points: {shares}. {self.finding}"


class Judgement(NamedTuple):
    p_value: float
    p_values: dict[str, float]  # of each test by itself
    fault: str


def in_order(data: Observations) -> Ints:
    """The observations by group and x, whatever the order of the rows; a random sample if there are very many."""
    order = np.lexsort([key for key in (data.y_error, data.y, data.x, data.codes) if key is not None])
    if len(order) <= MOST_POINTS:
        return order
    return order[np.sort(generator(0).choice(len(order), MOST_POINTS, replace=False))]


def replicates_for(points: int, most: int = REPLICATES) -> int:
    return int(np.clip(_VALUES // points, FEWER_REPLICATES, most))


def shares_outside(simulated: Floats, y: Floats, rng: np.random.Generator) -> tuple[float, ...]:
    """Ties, which counts have, are broken at random."""
    below, equal = (simulated < y).sum(axis=0), (simulated == y).sum(axis=0)
    place = (below + rng.random(len(y)) * (equal + 1)) / (len(simulated) + 1)
    return tuple(float(np.mean(abs(place - 0.5) > band / 2)) for band in BANDS)


def _completed(data: Observations, simulated: Floats) -> Observations:
    """Each censored value becomes the first replicate beyond its limit. If none is, the limit is far out itself."""
    if data.censored is None:
        return data
    beyond = data.censored * (simulated - data.y) > 0
    first = simulated[beyond.argmax(axis=0), np.arange(len(data.y))]
    return replace(data, y=np.where(beyond.any(axis=0), first, data.y))


def _design(data: Observations, found: replicates.Residuals) -> misfit.Design:
    starts = replicates.cell_starts(data)
    if data.x is not None:
        return misfit.Design(starts, data.x, data.x_name, found.tangent, data.y_error)
    if data.group is None and found.fitted.std() > _VARYING_FIT:
        # A user's program, with predictors that it alone knows.
        return misfit.Design(np.arange(len(data.y)), found.fitted, "the fitted values", found.tangent)
    return misfit.Design(starts, None, data.group_name, found.tangent)


def judge_each(residuals: Floats, design: misfit.Design, tested: int) -> list[Judgement]:
    """For each of the first rows. The rest are replicates."""
    outcomes = {}
    for name, statistics in TESTS.items():
        if design.freedom > 0 and (outcome := misfit.worst_of(list(statistics(residuals, design)), tested)):
            outcomes[name] = outcome
    if not outcomes:
        return [Judgement(np.nan, dict.fromkeys(TESTS, np.nan), "")] * tested
    overall = misfit.jointly(list(outcomes.values()), tested)
    return [
        Judgement(
            p_value,
            {name: float(outcomes[name].p_values[row]) if name in outcomes else np.nan for name in TESTS},
            overall.faults[row] if p_value <= LEVEL else "",
        )
        for row, p_value in enumerate(overall.p_values.tolist())
    ]


def judge(residuals: Floats, design: misfit.Design) -> Judgement:
    """The first row is the data's, and the rest are replicates."""
    return judge_each(residuals, design, 1)[0]


@jobs.job()
def check_at(problem: Problem, point: Floats, covariance: Floats, seed: int, draws: Floats | None = None) -> Check:
    """The check of a posterior with this peak and covariance.

    With `draws`, the bands are those of the posterior. Without, they are those at the peak, and the check is quicker.
    """
    if problem.observations is None:
        raise Refusal(f"It is not clear which of the data of {problem.model.name} are its observations.")
    which = in_order(problem.observations)
    data, stan_seed = problem.observations.take(which), derive_seed(seed, "replicates") | 1
    count = FEWER_REPLICATES if draws is None else replicates_for(len(which))
    simulated = predicted = replicates.simulate(problem, np.tile(point, (count, 1)), stan_seed, which)
    data = _completed(data, simulated)
    if draws is not None:
        predicted = replicates.simulate(problem, draws[spread(len(draws), count)], stan_seed, which)
    shares = shares_outside(predicted, data.y, generator(seed, "ties"))
    p_value, p_values, fault = np.nan, dict.fromkeys(TESTS, np.nan), ""
    if len(point) <= MOST_PARAMETERS:
        with np.errstate(all="ignore"):
            if found := replicates.residuals(problem, point, covariance, data, which, simulated, stan_seed):
                p_value, p_values, fault = judge(found.values, _design(data, found))
    against = data.group_name if data.x is None else data.x_name
    return Check(BANDS, shares, p_value, against, len(which), p_values, fault)


@jobs.job()
def quick_check(problem: Problem, seed: int) -> Check | None:
    """The check with no draws, or None if nothing can be tested."""
    with np.errstate(all="ignore"):
        found = posterior.survey(problem)[0]
    if not found:
        return None
    try:
        check = check_at(problem, found[0].point, found[0].covariance, seed)
    except Refusal:
        return None
    return None if np.isnan(check.p_value) else check
