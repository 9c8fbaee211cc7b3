"""Run NUTS, with more care each time that it fails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pymodels.base import progress
from pymodels.base.arrays import Floats, Ints
from pymodels.engine import sampler
from pymodels.engine.density import Density
from pymodels.engine.sampler import Chains
from pymodels.engine.source import Source
from pymodels.evidence import proposal
from pymodels.evidence.modes import Mode
from pymodels.inference.convergence import Diagnostics, diagnose

DIVERGENT_SHARE = 0.001  # of all transitions; accepted only when no more care is possible
# A run of the usual 4,000 transitions shows no divergence at a rate below this. A far longer run must not fail for
# finding what that one would miss.
_UNSEEN_SHARE = 1 / 4000

# Starts
_TRIAL_POINTS = 512  # from the Laplace fit, whose weights show how near to normal the posterior is
_NEAR_NORMAL = 50  # effective points among those, above which a short warm-up will do
_DISTINCT_STARTS = 20  # chains; for more, so few effective points must be allowed to repeat
_POINTS_FOR_METRIC = 30  # effective points a dimension, above which their covariance beats the Laplace fit's
_START_DROP = 10  # log units below the mode, and as many again for each dimension: far beyond a normal's d / 2
_MOST_HALVINGS = 60  # of a start's offset, after which rounding has put it on the mode
_SEEDS, _SEED_SPACING = 10_000, 100  # Stan's seed for a run is one of these; any distinct values would serve

# Metrics
_NARROW = 1e-5  # a variance that the constant in Stan's estimate of the metric would swamp
_DENSE_FROM_WARMUP, _DENSE_FROM_DRAWS = 6, 20  # dimensions up to which each can estimate a whole covariance
_DRAWS_FOR_DENSE = 20  # for each dimension, above those
_JITTER = 1e-10  # of each variance, to keep a covariance positive definite after rounding
_STUCK_DROP, _STUCK_SDS = 10, 3  # a chain is stuck if its mean log density is lower by 10 + 3 sqrt(d) than the best

# Walls
_PUSH = 0.3  # of the distance between two draws: about one step of the sampler
_STEPS_A_TRANSITION = 50  # a generous count. Any one of them can meet the wall
_PUSHED_DRAWS = 4000  # resolve a share as small as an ordinary run can show


class Rung(NamedTuple):
    name: str
    warmup: int
    adapt_delta: float
    thin: int = 1
    max_treedepth: int = 10
    divergent_share: float = 0  # of all transitions, how many may diverge


# Each rung takes shorter steps than the last, and keeps fewer of its transitions. One that inherits a metric needs
# little warm-up.
QUICK = Rung("started at the Laplace fit", 60, 0.8)
CAREFUL = Rung("careful", 300, 0.99, 2)
RUNGS = (
    Rung("full warm-up", 1000, 0.9),
    CAREFUL,
    Rung("very careful", 500, 0.999, 6, 12, DIVERGENT_SHARE),
)
LONG = Rung("long, to cross between modes", 300, 0.95, 40, divergent_share=_UNSEEN_SHARE)


@dataclass(frozen=True)
class Run:
    chains: Chains
    diagnostics: Diagnostics
    rung: Rung = QUICK


def _near_normal(density: Density, mode: Mode, chains: int, rng: np.random.Generator) -> tuple[Floats, Floats] | None:
    """Starts and a metric by importance sampling around the mode, if the posterior is close enough to normal."""
    d = len(mode.point)
    around = proposal.around_mode(mode.point, mode.covariance)
    offsets, log_proposal = around.offsets(rng.normal(size=(_TRIAL_POINTS, d)))
    log_weights = density(mode.point + offsets) - log_proposal
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    effective = 1 / (weights @ weights)
    if not effective > _NEAR_NORMAL:
        return None
    starts = mode.point + offsets[rng.choice(len(weights), chains, replace=chains > _DISTINCT_STARTS, p=weights)]
    if effective > _POINTS_FOR_METRIC * d:
        return starts, np.atleast_2d(np.cov(offsets.T, aweights=weights))
    return starts, mode.covariance


def _dispersed(density: Density, mode: Mode | None, fallback: Floats, chains: int, rng: np.random.Generator) -> Floats:
    if mode is None:
        return np.resize(fallback, (chains, density.dimension))
    offsets = rng.normal(size=(chains, len(mode.point))) * np.sqrt(np.diag(mode.covariance))
    if mode.smooth:
        offsets = proposal.around_mode(mode.point, mode.covariance).offsets(rng.normal(size=offsets.shape))[0]
    for _ in range(_MOST_HALVINGS):
        fine = density(mode.point + offsets) > mode.log_density - _START_DROP * len(mode.point) - _START_DROP
        offsets[~fine] *= -0.5
        if fine.all():
            break
    return mode.point + offsets


def share_at_walls(density: Density, points: Floats) -> float:
    """How many transitions may end at a wall, such as a reject() or a uniform prior inside wider bounds.

    Stan counts these as divergent, but unlike true divergences they leave no part of the posterior unexplored.
    """
    draws = points.reshape(-1, points.shape[2])
    unrelated = np.roll(draws, len(draws) // 3, axis=0)
    pushed = (draws + _PUSH * (draws - unrelated))[:: max(1, len(draws) // _PUSHED_DRAWS)]
    return _STEPS_A_TRANSITION * float(np.mean(~np.isfinite(density(pushed))))


def _metric(covariance: Floats, dense: bool) -> dict[str, Any]:
    scale = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    if not dense or len(scale) == 1:  # Stan refuses a dense 1 x 1 metric below 1e-8
        return {"metric": "diag_e", "inv_metric": scale**2}
    symmetric = (covariance + covariance.T) / 2 + _JITTER * np.diag(scale**2)
    return {"metric": "dense_e", "inv_metric": symmetric}


def climb_ladder(
    density: Density,
    source: Source,
    mode: Mode | None,
    fallback: Floats,
    shape: tuple[int, int],
    rng: np.random.Generator,
    watched: Ints | None = None,
    judge: Callable[[Run], Run] = lambda run: run,
    give_up: Callable[[Run], bool] = lambda run: False,
    retries: Sequence[Rung] = RUNGS[1:],
) -> Run:
    """The first run that converges in the `watched` coordinates, or the last. `shape` is chains by draws.

    Chains start near the mode, or at `fallback` if there is none.
    """
    (chains, draws), d = shape, density.dimension
    watched = np.arange(d) if watched is None else watched
    labels = [density.labels[index] for index in watched]

    def attempt(rung: Rung, starts: Floats, covariance: Floats | None, dense: bool, adapt: bool) -> Run:
        # An empty window adapts the step size alone. Stan's own estimate of the metric adds a constant to every
        # variance, which swamps those of a narrow posterior.
        windows = {} if adapt else {"adapt_init_phase": 0, "adapt_metric_window": 0, "adapt_step_size": 0}
        result = sampler.sample(
            density,
            source,
            starts,
            1 + int(rng.integers(_SEEDS)) * _SEED_SPACING,
            rng,
            iter_warmup=rung.warmup,
            iter_sampling=draws * rung.thin,
            thin=rung.thin,
            adapt_delta=rung.adapt_delta,
            max_treedepth=rung.max_treedepth,
            **windows,
            **({} if covariance is None else _metric(covariance, dense)),
        )
        divergences = int(result.statistics["diverging"].sum())
        share = rung.divergent_share + (share_at_walls(density, result.points) if divergences else 0)
        diagnostics = diagnose(result.points[:, :, watched], divergences, labels, rung.name, share, rung.thin)
        return judge(Run(result, diagnostics, rung))

    smooth = mode is not None and mode.smooth
    if mode and smooth and (near := _near_normal(density, mode, chains, rng)):
        run = attempt(QUICK, *near, dense=True, adapt=False)
    else:
        covariance = mode.covariance if mode and smooth else None
        narrow = covariance is not None and bool(np.linalg.eigvalsh(covariance).min() < _NARROW)
        starts = _dispersed(density, mode, fallback, chains, rng)
        run = attempt(
            RUNGS[0], starts, covariance, dense=smooth and (narrow or d <= _DENSE_FROM_WARMUP), adapt=not narrow
        )
    for rung in retries:
        if run.diagnostics.converged or give_up(run):
            break
        progress.say(f"{run.diagnostics.problem} Trying again with more care.")
        heights = run.chains.statistics["lp"].mean(axis=1)
        pooled = run.chains.points[heights > heights.max() - _STUCK_DROP - _STUCK_SDS * d**0.5].reshape(-1, d)
        covariance = np.atleast_2d(np.cov(pooled.T))
        usable = np.diag(covariance).min() > 0
        dense = d <= _DENSE_FROM_DRAWS or (run.rung is QUICK and len(pooled) > _DRAWS_FOR_DENSE * d)
        run = attempt(rung, rng.choice(pooled, chains), covariance if usable else None, dense, adapt=not usable)
    return run
