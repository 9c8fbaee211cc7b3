"""The samplers and estimators that ran, as a methods paragraph states them."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from pymodels.analysis import ranking, scores, wording
from pymodels.analysis.fitting import sampled
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.inference.convergence import IMPORTED
from pymodels.models.noises import NOISES

_MOST_NAMED = 4  # models in one sentence
_IMPORTANCE = "adaptive importance sampling (Cappé et al. 2008)"
_TEMPERED = f"{_IMPORTANCE} from a proposal found by tempering (Del Moral et al. 2006)"
_WARPED = "a normal that was warped to the posterior's shape"
_ESTIMATORS = {
    "exact": "its closed form",
    "quadrature": "quadrature",
    "importance": f"{_IMPORTANCE} with randomised Sobol points",
    "tempering": _TEMPERED,
    "bridge": "bridge sampling (Meng & Wong 1996) with Warp-III symmetrisation (Meng & Schilling 2002)",
    "warped": f"importance sampling from {_WARPED}, with its weights checked at the draws",
    "warped_bridge": f"bridge sampling (Meng & Wong 1996) from {_WARPED}",
    "mixture_bridge": "bridge sampling (Meng & Wong 1996) from a mixture that was fitted to the draws",
    "blocks": "integrating out independent blocks of parameters by importance sampling around their Laplace fits, and"
    " then the shared parameters by Monte Carlo",
    "annealing": "annealed importance sampling (Neal 2001) in both directions, joined by a bridge (Bennett 1976)",
    "": "an estimator that the saved file does not name",
}


def _by_kind(fits: Iterable[Fitted], kind: Callable[[Fitted], str]) -> dict[str, list[Fitted]]:
    found = defaultdict(list)
    for fit in fits:
        found[kind(fit)].append(fit)
    return found


def _about(result: Compared, fits: list[Fitted], clause: str) -> str:
    """A sentence that says which models it holds for, unless that is all."""
    if len(fits) == len(result.log_prior_odds):
        return wording.sentence(clause)
    names = wording.listed(fit.name for fit in fits) if len(fits) <= _MOST_NAMED else f"{len(fits):,} of the models"
    return f"For {names}, {clause}."


def _thinning(fit: Fitted) -> str:
    thin = sampled(fit).diagnostics.thin
    return {0: "", 1: " with no thinning"}.get(thin, f" thinned to one transition in {thin}")


def _sampler(fit: Fitted) -> str:
    found = sampled(fit)
    chains, draws = found.chains.points.shape[:2]
    if found.integral:
        source = _TEMPERED if found.integral.method == "tempering" else _IMPORTANCE
        return f"the posterior was represented by {chains * draws:,} draws resampled from {source}"
    shape = f"{chains} chain{'s' if chains > 1 else ''} of {draws:,} draws"
    if found.diagnostics.sampler == IMPORTED:
        return f"the posterior's draws were supplied from an earlier run, in {shape}"
    modes = f", around {len(found.regions)} separate modes" if len(found.regions) > 1 else ""
    return f"the posterior was sampled with NUTS (Hoffman & Gelman 2014), in {shape}{_thinning(fit)}{modes}"


def _convergence(fits: list[Fitted]) -> list[str]:
    found = {fit.name: sampled(fit).diagnostics for fit in fits if not sampled(fit).integral}
    if not found:
        return []
    divergences = sum(one.divergences for one in found.values())
    failed = [name for name, one in found.items() if not one.converged]
    return [
        f"In the chains, R-hat was at most {max(one.r_hat for one in found.values()):.3f} and the effective sample size"
        f" at least {min(min(one.ess_bulk, one.ess_tail) for one in found.values()):,.0f} (Vehtari et al. 2021), with"
        f" {divergences or 'no'} divergent transition{'' if divergences == 1 else 's'}.",
        *([f"The draws of {wording.listed(failed)} failed the checks of convergence."] if failed else []),
    ]


def _integrated_out(fit: Fitted) -> str:
    record = fit.record
    if nodes := record.quadrature_nodes:
        return f"the units' effects were integrated out by adaptive Gauss–Hermite quadrature with {nodes} nodes"
    noise, has_limits = NOISES[record.noise], record.observations and record.observations.has_limits
    if record.terms is not None and not (noise.has_tails or noise.is_discrete or record.unequal or has_limits):
        return "the effects were integrated out exactly, and drawn afterwards for any estimates"
    return ""


def _evidences(result: Compared) -> list[str]:
    table = ranking.table(result)
    known = [fit for fit in result.fits.values() if fit.name in table.log_evidence.dropna().index]

    def estimator(fit: Fitted) -> str:
        method = scores.evidence(fit).method
        if not method and not fit.record.evidence_only and sampled(fit).integral:
            method = "importance"
        return _ESTIMATORS[method]

    sentences = [
        _about(result, fits, f"the marginal likelihood came from {words}")
        for words, fits in _by_kind(known, estimator).items()
    ]
    if own := [fit for fit in known if fit.record.is_users and not table.as_written[fit.name]]:
        sentences.append(_about(result, own, "the prior as written was normalised numerically"))
    if vouched := [fit for fit in known if table.as_written[fit.name]]:
        sentences.append(_about(result, vouched, "the density was taken as written, with no check of the prior's mass"))
    if (error := table.log_evidence_se.max()) > 0:
        sentences.append(f"The Monte Carlo error of a log marginal likelihood was at most {wording.number(error, 2)}.")
    return sentences


def _predictive(result: Compared) -> list[str]:
    scored = [found for fit in result.detailed.values() if (found := attempt(scores.by_observation, fit, False)[0])]
    if not scored:
        return []
    sentences = [
        "Predictive accuracy was estimated by WAIC (Watanabe 2010), and by leave-one-out cross-validation (Vehtari et"
        " al. 2017) with Pareto-smoothed importance sampling (Vehtari et al. 2024) in ArviZ (Martin et al. 2026)."
    ]
    if result.observations and result.observations.units:
        sentences.append("It left out one row at a time, so it is about new rows of the same units.")
    repairs = {
        "repaired by moment matching (Paananen et al. 2021)": sum(found.matched for found in scored),
        "computed by refitting without the observation": sum(found.refitted for found in scored),
        "left unreliable, with a high Pareto k": sum(found.high_k for found in scored),
    }
    if counts := [f"{count:,} {'was' if count == 1 else 'were'} {how}" for how, count in repairs.items() if count]:
        sentences.append(f"Of the leave-one-out terms of all models, {wording.listed(counts)}.")
    if ranking.table(result).weight.count() > 1:
        sentences.append("Stacking weights followed Yao et al. 2018.")
    return sentences


def sentences(result: Compared) -> list[str]:
    drawn = [fit for fit in result.detailed.values() if attempt(sampled, fit)[0]]
    found = [
        _about(result, fits, words)
        for kinds in (_by_kind(result.fits.values(), _integrated_out), _by_kind(drawn, _sampler))
        for words, fits in kinds.items()
        if words
    ]
    if others := len(result.fits) - len(result.detailed):
        found.append(f"For the other {others:,} models, only the marginal likelihood was computed.")
    return [*found, *_convergence(drawn), *_evidences(result), *_predictive(result)]
