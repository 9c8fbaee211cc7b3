"""Run NUTS, and answer each failure with the remedy for its cause."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pymodels.base import progress
from pymodels.base.arrays import Floats, Ints
from pymodels.engine import sampler
from pymodels.engine.density import Density
from pymodels.engine.sampler import Chains
from pymodels.engine.source import Source
from pymodels.evidence.modes import Mode
from pymodels.inference import divergences, starts
from pymodels.inference.convergence import Cause, Diagnostics, diagnose, shortfall
from pymodels.inference.divergences import End, share_at_walls

DIVERGENT_SHARE = 0.001  # of the transitions of a user's own chains, whose settings are unknown
_SEEDS, _SEED_SPACING = 10_000, 100  # Stan's seed for a run is one of these; any distinct values would serve

# Metrics
_NARROW = 1e-5  # a variance that the constant in Stan's estimate of the metric would swamp
_DENSE_FROM_WARMUP, _DENSE_FROM_DRAWS = 6, 20  # dimensions up to which each can estimate a whole covariance
_DENSE_IF_RIDGED = 200  # dimensions; above, a dense metric costs more than most gradients
_DRAWS_FOR_DENSE = 20  # for each dimension, above those
_RIDGE = 0.02  # an eigenvalue of the correlations, below which a diagonal metric needs seven times the steps
_JITTER = 1e-10  # of each variance, to keep a covariance positive definite after rounding

# Remedies
_MOST_RETRIES = 6  # enough for each remedy, and for a second extension
_RETUNING = 100  # transitions in which chains that go on adapt their step size to the metric of their draws
_MARGIN = 1.5  # times the length that should just suffice, since an effective sample size is itself noisy
_MOST_GROWTH, _MOST_THIN = 4, 16  # times their length: in one extension, and in all
_MOST_GRADIENTS = 2**24  # in a longer run: twice what Stan's defaults take at their worst
_COSTLIER = 2  # times the gradients, that smaller steps take at least
_UNSETTLED_R_HAT = 1.2  # chains this far apart may still be warming up, so their draws are not kept
_HOPELESS_R_HAT = 1.3  # after a second warm-up, no affordable length will mend this
_HOPELESS_NECK = 0.3  # unexplored after smaller steps: far more than the smallest may leave


class Rung(NamedTuple):
    name: str
    warmup: int
    adapt_delta: float
    thin: int = 1
    max_treedepth: int = 10
    unexplored: float = 0.005  # of the posterior's mass, how much its divergences may hide
    divergent_share: float = 0  # in a run: the share of its transitions that this comes to


# A rung that inherits a metric needs little warm-up. The smaller its steps, the less is gained by yet smaller ones.
QUICK = Rung("started at the Laplace fit", 60, 0.8)
FULL = Rung("full warm-up", 1000, 0.8)
CAREFUL = Rung("careful", 150, 0.97, unexplored=0.01)
RUNGS = (FULL, CAREFUL, Rung("very careful", 300, 0.997, max_treedepth=12, unexplored=0.04))
LONG = Rung("long, to cross between modes", 300, 0.95, 40)


@dataclass(frozen=True)
class Run:
    chains: Chains
    diagnostics: Diagnostics
    rung: Rung = QUICK


def _metric(covariance: Floats) -> dict[str, Any]:
    """Dense for a matrix, and diagonal for a vector of variances."""
    variances = np.maximum(covariance if covariance.ndim == 1 else np.diag(covariance), 1e-300)
    if covariance.ndim == 1 or len(variances) == 1:  # Stan refuses a dense 1 x 1 metric below 1e-8
        return {"metric": "diag_e", "inv_metric": variances}
    return {"metric": "dense_e", "inv_metric": (covariance + covariance.T) / 2 + _JITTER * np.diag(variances)}


def _is_narrow(covariance: Floats) -> bool:
    return bool((covariance if covariance.ndim == 1 else np.linalg.eigvalsh(covariance)).min() < _NARROW)


def _has_ridge(covariance: Floats) -> bool:
    sds = np.sqrt(np.diag(covariance))
    return bool(np.linalg.eigvalsh(covariance / np.outer(sds, sds)).min() < _RIDGE)


def _covariance_within(points: Floats) -> Floats | None:
    """Of the chains about their own means: whole where that pays, or else the variances. None if they never moved."""
    d, variances = points.shape[2], np.mean([chain.var(axis=0) for chain in points], axis=0)
    if not (np.isfinite(variances) & (variances > 0)).all():
        return None
    if d > _DENSE_FROM_DRAWS and (d > _DENSE_IF_RIDGED or points[..., 0].size < _DRAWS_FOR_DENSE * d):
        return variances
    covariance = np.mean([np.atleast_2d(np.cov(chain.T)) for chain in points], axis=0)
    return covariance if d <= _DENSE_FROM_DRAWS or _has_ridge(covariance) else variances


@dataclass
class _Ladder:
    """The chains of one posterior, as they stand, and the ways to better them."""

    density: Density
    source: Source
    shape: tuple[int, int]
    rng: np.random.Generator

    def draw(self, rung: Rung, at: Floats, covariance: Floats | None, adapt: bool, draws: int = 0) -> Chains:
        # An empty window adapts the step size alone. Stan's own estimate of the metric adds a constant to every
        # variance, which swamps those of a narrow posterior.
        windows = {} if adapt else {"adapt_init_phase": 0, "adapt_metric_window": 0, "adapt_step_size": 0}
        return sampler.sample(
            self.density,
            self.source,
            at,
            1 + int(self.rng.integers(_SEEDS)) * _SEED_SPACING,
            self.rng,
            iter_warmup=rung.warmup,
            iter_sampling=(draws or self.shape[1]) * rung.thin,
            thin=rung.thin,
            adapt_delta=rung.adapt_delta,
            max_treedepth=rung.max_treedepth,
            **windows,
            **({} if covariance is None else _metric(covariance)),
        )

    def from_mode(self, mode: Mode) -> Chains:
        """With a full warm-up. The Laplace fit is only its first metric, unless Stan's own would be too coarse."""
        at = starts.ordinary(self.density, starts.around(self.density, mode, self.shape[0], self.rng), self.shape[0])
        if not mode.smooth:
            return self.draw(FULL, at, None, adapt=True)
        narrow = _is_narrow(mode.covariance)
        dense = narrow or len(mode.point) <= _DENSE_FROM_WARMUP
        return self.draw(FULL, at, mode.covariance if dense else np.diag(mode.covariance), adapt=not narrow)

    def begin(self, mode: Mode | None, fallback: Floats) -> tuple[Chains, Rung]:
        if mode and mode.smooth and (near := starts.near_normal(self.density, mode, self.shape[0], self.rng)):
            return self.draw(QUICK, *near, adapt=False), QUICK
        if mode and (fallback.ndim == 1 or starts.may_lead(self.density, mode, fallback)):
            return self.from_mode(mode), FULL
        at = starts.ordinary(self.density, fallback, self.shape[0])
        if mode and mode.smooth and len(mode.point) <= _DENSE_FROM_DRAWS and _has_ridge(mode.covariance):
            return self.draw(FULL, at, np.eye(len(mode.point)), adapt=True), FULL
        return self.draw(FULL, at, starts.first_variances(self.density, at, self.rng), adapt=True), FULL

    def _resumed(self, chains: Chains, stuck: np.ndarray) -> tuple[Floats, Floats | None]:
        """Each chain's last draw, or a draw of the others if it is stuck; and the metric that those others show."""
        sound, at = chains.points[~stuck] if stuck.any() else chains.points, chains.points[:, -1].copy()
        at[stuck] = self.rng.choice(sound.reshape(-1, sound.shape[2]), stuck.sum())
        return at, _covariance_within(sound)

    def afresh(self, chains: Chains, stuck: np.ndarray, rung: Rung, warm_up: bool = False) -> Chains:
        """New draws, from where these chains stand."""
        at, covariance = self._resumed(chains, stuck)
        if covariance is None or (warm_up and not _is_narrow(covariance)):
            variances = covariance if covariance is None or covariance.ndim == 1 else np.diag(covariance)
            return self.draw(rung._replace(warmup=FULL.warmup), at, variances, adapt=True)
        return self.draw(rung, at, covariance, adapt=False)

    def unstuck(self, chains: Chains, stuck: np.ndarray, rung: Rung) -> Chains:
        at, covariance = self._resumed(chains, stuck)
        new = self.draw(rung._replace(warmup=_RETUNING), at[stuck], covariance, adapt=covariance is None)
        return chains.replacing(stuck, new)

    def extended(self, chains: Chains, rung: Rung, growth: int) -> Chains:
        """As many draws as before, of chains that are `growth` times as long. `rung` has their new thinning."""
        at, covariance = self._resumed(chains, np.zeros(self.shape[0], bool))
        old = chains.thinned(growth)
        more = self.shape[1] - old.points.shape[1]
        return old.followed_by(self.draw(rung._replace(warmup=_RETUNING), at, covariance, covariance is None, more))


def _diagnosed(density: Density, chains: Chains, rung: Rung, watched: Ints | None, necks: set[End]) -> Run:
    """`necks` gains any that these chains show. They stay, since later chains may just turn back before them."""
    progress.stage("checking the chains")
    diverging = chains.statistics["diverging"]
    count = int(diverging.sum())
    walls = share_at_walls(density, chains.points) if count else 0.0
    share = max(0.0, count / (diverging.size * rung.thin) - walls)
    end, weight = divergences.crowded_end(chains) if share else (None, 1.0)
    if end and divergences.is_neck(chains, end):
        necks.add(end)
    rung = rung._replace(divergent_share=rung.unexplored / weight)
    points, labels = chains.points, density.labels
    if watched is not None:
        points, labels = points[:, :, watched], [labels[index] for index in watched]
    found = diagnose(points, count, labels, rung.name, rung.divergent_share + walls, rung.thin)
    in_necks = sum(divergences.beyond(chains, neck) for neck in necks)
    return Run(chains, replace(found, unexplored=max(weight * share, in_necks)), rung)


def _with_necks(run: Run, unexplored: float, names: list[str]) -> Run:
    found = replace(run.diagnostics, unexplored=unexplored)
    if names and unexplored > run.rung.unexplored and found.cause in (None, Cause.DID_NOT_MIX):
        neck = f"they stay out of a funnel's neck in {', '.join(names)}, which holds more than a trace of the mass."
        problem = f"{found.problem} Also, {neck}" if found.problem else f"The chains did not converge: {neck}"
        found = found.failed(Cause.DID_NOT_MIX, problem)
    return replace(run, diagnostics=found)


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

    `fallback` has ordinary starts, for when the mode cannot be trusted. If it is one point, chains start at the mode.
    `retries` are the rungs with smaller steps, and LONG if the chains have to cross between modes.
    """
    ladder, d = _Ladder(density, source, shape, rng), density.dimension
    smaller_steps = [rung for rung in retries if rung is not LONG]
    most_thin = 2 * LONG.thin if LONG in retries else _MOST_THIN
    chains, rung = ladder.begin(mode, fallback)
    warmed_again, untried, necks = False, mode, set[End]()
    for retry in range(_MOST_RETRIES + 1):
        whole = _diagnosed(density, chains, rung, watched, necks)
        unexplored = whole.diagnostics.unexplored
        run = _with_necks(judge(whole), unexplored, sorted({density.labels[neck.coordinate] for neck in necks}))
        found = run.diagnostics
        if found.cause in (None, Cause.LEFT_THE_MODE) or retry == _MOST_RETRIES or give_up(run) or not retries:
            break

        masses = starts.rough_masses(density, chains.points)
        stuck, diverged = starts.negligible(masses, masses.max(), d), unexplored > rung.unexplored
        lacking = shortfall(found, d if watched is None else len(watched))
        affordable = _MOST_GRADIENTS // max(1, chains.statistics["n_steps"].sum())  # as a thinning
        growth = int(
            min(max(2, np.ceil(min(_MARGIN * lacking, _MOST_GROWTH))), min(most_thin, affordable) // rung.thin)
        )
        unsettled = found.r_hat > _UNSETTLED_R_HAT

        if untried and unsettled and starts.negligible(masses, untried.log_mass, d).all():
            _tell(found, "Starting again at a mode that they did not reach.")
            chains, rung, untried = ladder.from_mode(untried), FULL, None
        elif stuck.any() and not diverged:
            _tell(found, f"Restarting {stuck.sum()} of them, which got stuck, from the others.")
            chains = ladder.unstuck(chains, stuck, rung)
        elif warmed_again and found.r_hat > _HOPELESS_R_HAT and LONG not in retries:
            break
        elif diverged:
            is_hopeless = unexplored > _HOPELESS_NECK and rung.adapt_delta > FULL.adapt_delta
            if not smaller_steps or is_hopeless or affordable < _COSTLIER * rung.thin:
                break
            _tell(found, "Trying again with smaller steps.")
            rung = smaller_steps.pop(0)._replace(thin=rung.thin)
            chains, warmed_again = ladder.afresh(chains, stuck, rung, unsettled), warmed_again or unsettled
        elif LONG in retries and rung.thin < LONG.thin <= affordable:
            _tell(found, f"Running them {LONG.thin} times as long, to cross between the modes.")
            rung = LONG._replace(adapt_delta=max(LONG.adapt_delta, rung.adapt_delta), unexplored=rung.unexplored)
            chains = ladder.afresh(chains, stuck, rung)
        elif unsettled and not warmed_again:
            _tell(found, "Warming them up again from where they stand.")
            rung = FULL if rung is QUICK else rung
            chains, warmed_again = ladder.afresh(chains, stuck, rung, warm_up=True), True
        elif growth < 2 or (retry and rung.thin * lacking > _MARGIN * most_thin):
            break
        else:
            _tell(found, f"Extending them to {growth} times their length.")
            rung = rung._replace(thin=rung.thin * growth)
            chains = ladder.extended(chains, rung, growth)
    return run


def _tell(found: Diagnostics, remedy: str) -> None:
    progress.remark(f"{found.problem} {remedy}")
