"""PSIS-LOO (Vehtari, Gelman & Gabry 2017) and WAIC (Watanabe 2010), without holding a large log_lik matrix whole."""

import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from pymodels.base.arrays import Floats, Ints, LogDensity, log_mean_exp, spread
from pymodels.base.errors import Refusal
from pymodels.evidence import importance
from pymodels.evidence.bridge import Effort
from pymodels.evidence.modes import Mode

type LogLik = Callable[[Floats, Ints | None], Floats]

_BLOCK = 2**18  # values of log_lik that are summed at once, which fit in a processor's cache
_FEWEST_ROWS = 4  # of a block, whose mean keeps the sums from overflowing
_WHOLE = 2**22  # values that are smoothed at once: 32 MB
_MOST_CELLS = 5e8  # draws times observations, past which the draws are thinned to save time
_FEWEST_DRAWS = 500  # that thinning leaves, so that a tail can still be fitted
_LEAST_SMOOTHED = 8  # the most influential observations, among which the largest Pareto k all but always is
_GOOD_K = 0.7  # above, the smoothed weights converge too slowly to trust (Vehtari et al. 2024)
_WAIC_VARIANCE = 0.4  # of an observation's log_lik, above which WAIC is unreliable (Vehtari et al. 2017)
_TAIL = 20  # largest weights, which must differ for a tail to be fitted
_GAP_WEIGHT = 10  # a gap is of higher order than the variance, so a small one already counts
_MILD = 0.25  # a variance of log_lik below which smoothing changes an observation's elpd by about 1e-3 at most
_NEGLIGIBLE_SE = 0.1  # an error of the total elpd; differences below 1 decide nothing
_MOST_MATCHED = 30  # observations; each costs several passes over the draws
_MATCHED_UP_TO = 300  # parameters; it needs their whole covariance, which the draws cannot give for more
_REFITTING = Effort(0.02, 2**15)  # far below the sampling error of any difference in LOO
_ONE_THREAD = threading.Lock()  # catch_warnings changes the whole process
# ArviZ takes the variance over the one observation that it is given. Other threads can undo a filter set for a while.
warnings.filterwarnings("ignore", category=RuntimeWarning, module="arviz_stats.loo.loo_moment_match")


@dataclass(frozen=True)
class Pointwise:
    """Scores for each observation. Pareto k is NaN where the weights were too even to need smoothing."""

    lppd: Floats
    variance: Floats
    loo: Floats
    pareto_k: Floats
    draws: int
    added_se: float = 0.0  # of the totals, if only some of the draws were used
    matched: int = 0  # observations that moment matching repaired
    refitted: int = 0  # observations whose score comes from a fit without them

    @property
    def waic(self) -> Floats:
        return self.lppd - self.variance

    @property
    def good_k(self) -> float:
        return min(1 - 1 / np.log10(self.draws), _GOOD_K)

    @property
    def high_k(self) -> int:
        return int((self.pareto_k > self.good_k).sum())

    @property
    def worst(self) -> Ints:
        """The observations with a high Pareto k that are worth repairing."""
        return np.argsort(-np.nan_to_num(self.pareto_k, nan=0))[: min(self.high_k, _MOST_MATCHED)]

    @property
    def note(self) -> str:
        notes = []
        if self.high_k:
            notes.append(f"LOO is unreliable: Pareto k is above {self.good_k:.2g} for {self.high_k} observations.")
        if self.refitted:
            notes.append(f"Refitting repaired LOO for {self.refitted} of the observations.")
        if self.matched:
            notes.append(f"Moment matching repaired LOO for {self.matched} observations.")
        if self.added_se:
            notes.append(f"LOO and WAIC use only some of the draws, which adds an error of {self.added_se:.2g}.")
        return " ".join(notes)


def standard_error(terms: Floats) -> float:
    return float(np.sqrt(len(terms) * terms.var()))


def as_arviz(scores: Pointwise, kind: str, name: str = "y", left_out: Mapping[str, Any] | None = None) -> Any:
    """An ELPDData, which az.compare and ArviZ's plots accept. `left_out` names the entries, unless they are rows."""
    import xarray as xr
    from arviz_stats.utils import ELPDData, ELPDDataLOO

    def labelled(values: Floats) -> xr.DataArray:
        return xr.DataArray(
            values,
            coords={key: list(labels) for key, labels in (left_out or {}).items()}
            or {"observation": np.arange(len(values))},
            name=name,
        )

    class ELPDDataWAIC(ELPDData):
        _kind = "waic"

    terms, is_loo = getattr(scores, kind), kind == "loo"
    record: Any = ELPDDataLOO if is_loo else ELPDDataWAIC
    return record(
        elpd=float(terms.sum()),
        se=standard_error(terms),
        p=float((scores.lppd - terms).sum()),
        n_samples=scores.draws,
        n_data_points=len(terms),
        scale="log",
        warning=bool(scores.high_k if is_loo else (scores.variance > _WAIC_VARIANCE).any()),
        good_k=scores.good_k if is_loo else None,
        elpd_i=labelled(terms),
        pareto_k=labelled(scores.pareto_k) if is_loo else None,
    )


def smoothed_weights(log_lik: Floats, r_eff: float) -> tuple[Floats, Floats]:
    """ArviZ's log weights and Pareto k, for log_lik as observations by draws."""
    from arviz_stats.base import array_stats

    weights = -log_lik - log_mean_exp(-log_lik, axis=1)[:, None] - np.log(log_lik.shape[1])
    k = np.zeros(len(log_lik))
    # ArviZ raises where the largest weights are all equal. Such weights have no tail to smooth.
    varied = np.ptp(np.partition(log_lik, _TAIL, axis=1)[:, :_TAIL], axis=1) > 1e-12
    if varied.any():
        with np.errstate(all="ignore"):
            weights[varied], k[varied] = array_stats.psislw(log_lik[varied], r_eff=r_eff)
    return weights, k


def _moments(blocks: Iterator[Floats]) -> tuple[Floats, Floats, Floats, Floats]:
    """In one pass over blocks of draws: lppd, the variance, LOO with raw weights, and each draw's total."""
    first = next(blocks)
    reference, sums, totals = first.mean(axis=0), np.zeros((4, first.shape[1])), []
    for block in chain([first], blocks):
        totals.append(block.sum(axis=1))
        block = block - reference
        ratio = np.exp(block)
        sums += [block.sum(axis=0), np.einsum("ij,ij->j", block, block), ratio.sum(axis=0), (1 / ratio).sum(axis=0)]
    count = sum(map(len, totals))
    mean, square, up, down = sums / count
    variance = (square - mean**2) * count / (count - 1)
    return reference + np.log(up), variance, reference - np.log(down), np.concatenate(totals)


def score(
    log_lik: LogLik, points: Floats, size: int, r_eff: float, everywhere: bool, first_pass: int | None = None
) -> Pointwise:
    """Unless `everywhere`, only the influential observations are smoothed; the rest would barely change.

    `first_pass` limits the draws that score the rest, for a log_lik that is costly and barely varies.
    """
    if size < 2:
        raise Refusal("LOO and WAIC need a log_lik in the generated quantities, with an entry for each observation.")
    thinned = len(points) * size > _MOST_CELLS and not everywhere
    points = points[spread(len(points), max(_FEWEST_DRAWS, int(_MOST_CELLS / size)))] if thinned else points
    screened = points[spread(len(points), first_pass or len(points))]
    rows = max(_FEWEST_ROWS, _BLOCK // size)
    held = log_lik(points, None) if len(screened) == len(points) <= _WHOLE // size else None  # to be evaluated once
    parts = (slice(start, start + rows) for start in range(0, len(screened), rows))
    blocks = (log_lik(screened[part], None) if held is None else held[part] for part in parts)
    with np.errstate(all="ignore"):
        lppd, variance, loo, totals = _moments(blocks)
    if not np.isfinite(totals).all():
        raise Refusal(
            f"log_lik[{np.isfinite(variance).argmin() + 1}] is not finite at some draws, so LOO is undefined."
        )
    # A gap between the two estimates of the same penalty betrays a heavy tail that the variance hides.
    influence = np.nan_to_num(variance + _GAP_WEIGHT * abs(lppd - loo - variance), nan=np.inf)
    chosen = np.union1d(np.argsort(-influence)[:_LEAST_SMOOTHED], np.flatnonzero(everywhere | (influence > _MILD)))
    pareto_k, step = np.full(size, np.nan), max(1, _WHOLE // len(points))
    for which in np.split(chosen, range(step, len(chosen), step)):
        block = np.ascontiguousarray((log_lik(points, which) if held is None else held[:, which]).T)
        weights, pareto_k[which] = smoothed_weights(block, r_eff)
        lppd[which], loo[which] = (
            log_mean_exp(block, axis=1),
            log_mean_exp(block + weights, axis=1) + np.log(len(points)),
        )
    error = float(totals.std() / len(screened) ** 0.5)
    rests_on_first_pass = len(screened) < len(points) and len(chosen) < size
    added_se = error if thinned or (rests_on_first_pass and error > _NEGLIGIBLE_SE) else 0.0
    return Pointwise(lppd, variance, loo, pareto_k, len(points), added_se)


def refit(
    scores: Pointwise,
    log_lik: LogLik,
    log_density: LogDensity,
    log_mass: float,
    modes: list[Mode],
    rng: np.random.Generator,
) -> Pointwise:
    """Repair the observations with the highest Pareto k from the integral without each, if it has few dimensions."""
    loo, pareto_k = scores.loo.copy(), scores.pareto_k.copy()
    for index in scores.worst:

        def without(points: Floats, index: int = index) -> Floats:
            return np.fmax(log_density(points) - log_lik(points, np.array([index]))[:, 0], -np.inf)

        with np.errstate(all="ignore"):
            if found := importance.sample(without, modes, rng, _REFITTING):
                loo[index], pareto_k[index] = log_mass - found.integral.log_value, 0  # its weights are bounded
    return replace(scores, loo=loo, pareto_k=pareto_k, refitted=int((pareto_k[scores.worst] == 0).sum()))


def match_moments(
    scores: Pointwise, log_lik: LogLik, log_density: LogDensity, chains: Floats, r_eff: float
) -> Pointwise:
    """Repair the observations with the highest Pareto k by ArviZ's moment matching (Paananen et al. 2021)."""
    if not scores.high_k or scores.added_se or chains.shape[2] > _MATCHED_UP_TO:
        return scores
    import arviz_stats as azs
    import xarray as xr

    bad = scores.worst
    dims, shape = ("chain", "draw"), chains.shape[:2]

    def at(function: LogDensity, upars: xr.DataArray) -> xr.DataArray:
        points = upars.transpose(*dims, ...).values
        return xr.DataArray(function(points.reshape(-1, points.shape[2])).reshape(points.shape[:2]), dims=dims)

    loo, pareto_k = scores.loo.copy(), scores.pareto_k.copy()
    upars = xr.DataArray(chains, dims=(*dims, "coordinate"))
    for index in bad:

        def one(points: Floats, index: int = index) -> Floats:
            return log_lik(points, np.array([index]))[:, 0]

        matrix = xr.DataArray(one(chains.reshape(-1, chains.shape[2])).reshape(*shape, 1), dims=(*dims, "observation"))
        tree = xr.DataTree.from_dict(
            {"posterior": xr.Dataset({"u": upars}), "log_likelihood": xr.Dataset({"y": matrix})}
        )
        with _ONE_THREAD, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                before = azs.loo(tree, pointwise=True, reff=r_eff)
                after = azs.loo_moment_match(
                    tree,
                    before,
                    lambda u: at(log_density, u),
                    lambda u, _: at(one, u),
                    upars,
                    reff=r_eff,
                    pointwise=True,
                )
            except ValueError, np.linalg.LinAlgError:
                continue  # its k stays high, and is shown
        if after.pareto_k.item() < pareto_k[index] and np.isfinite(after.elpd_i.item()):
            loo[index], pareto_k[index] = after.elpd_i.item(), after.pareto_k.item()
    repaired = int((pareto_k[bad] <= scores.good_k).sum())
    return replace(scores, loo=loo, pareto_k=pareto_k, matched=repaired)
