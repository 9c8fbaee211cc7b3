"""A methods paragraph that could go in a paper, and the works that it cites."""

from pathlib import Path

from pymodels.analysis import ranking, scores, verdicts
from pymodels.analysis.fitting import sampled
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.base import files
from pymodels.models.priors import parse


def _weighted(names: list[str], version: str) -> str:
    return (
        f"For {', '.join(names)}, the posterior and the marginal likelihood came from adaptive importance sampling"
        f" (Cappé et al. 2008) of the density in Stan {version} (Carpenter et al. 2017), with randomised Sobol points."
    )


def _chained(fits: list[Fitted], version: str) -> str:
    shapes = dict.fromkeys("{} chains of {:,} draws".format(*sampled(fit).chains.points.shape) for fit in fits)
    found = [sampled(fit).diagnostics for fit in fits]
    return (
        f"For {', '.join(fit.name for fit in fits)}, the posterior was sampled with NUTS (Hoffman & Gelman 2014) in"
        f" Stan {version} (Carpenter et al. 2017), in {' or '.join(shapes)}; R-hat was at most"
        f" {max(one.r_hat for one in found):.3f} and the effective sample size at least"
        f" {min(min(one.ess_bulk, one.ess_tail) for one in found):,.0f} (Vehtari et al. 2021), with"
        f" {sum(one.divergences for one in found)} divergent transitions. The marginal likelihood was estimated by"
        " bridge sampling (Meng & Wong 1996) with Warp-III symmetrisation (Meng & Schilling 2002) and randomised Sobol"
        " points."
    )


def paragraph(result: Compared) -> str:
    table, fits = ranking.table(result), list(result.fits.values())
    versions = fits[0].record.versions
    weighted = [fit.name for fit in fits if sampled(fit).integral]
    chained = [fit for fit in fits if fit.name not in weighted]
    own = [fit.name for fit in fits if fit.record.is_users and not table.as_written[fit.name]]
    vouched = list(table.index[table.as_written])
    scored = [terms for fit in fits if (terms := attempt(scores.by_observation, fit, False)[0])]
    effect_priors = [
        parse(fit.record.priors["delta"], "delta")
        for fit in fits
        if not fit.record.is_users and "delta" in fit.record.priors
    ]
    sentences = [
        f"We fitted {', '.join(result.fits)} to {result.observations or 'the data'},"
        f" using pymodels {versions['pymodels']}."
    ]
    if any(prior.family == "cauchy" for prior in effect_priors):
        sentences.append("Effect sizes had Cauchy priors (Rouder et al. 2009).")
    if verdicts.averaged(result):
        sentences.append("The Bayes factor for a difference was averaged over the models (Maier et al. 2024).")
    if weighted:
        sentences.append(_weighted(weighted, versions["CmdStan"]))
    if chained:
        sentences.append(_chained(chained, versions["CmdStan"]))
    if len(fits) > 1:
        sentences.append("Marginal likelihoods were compared as Bayes factors (Kass & Raftery 1995).")
    if own:
        sentences.append(f"For {', '.join(own)}, the prior as written was normalised numerically.")
    if vouched:
        sentences.append(f"For {', '.join(vouched)}, the density was taken as written.")
    if scored:
        sentences.append(
            "Predictive accuracy was estimated by Pareto-smoothed leave-one-out cross-validation (Vehtari et al. 2017)"
            " in ArviZ (Kumar et al. 2019), and by WAIC (Watanabe 2010)."
        )
    if any(terms.matched for terms in scored):
        sentences.append("Influential observations were moment matched (Paananen et al. 2021).")
    return " ".join(sentences)


def references(text: str) -> list[str]:
    entries = (line.split(" | ") for line in files.read_text(Path(__file__).with_name("references.txt")).splitlines())
    return [reference for citation, reference in entries if citation in text]
