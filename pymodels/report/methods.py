"""A methods paragraph that could go in a paper, and the works that it cites."""

from pathlib import Path

from pymodels.analysis import ranking, scores, terms, verdicts
from pymodels.analysis.fitting import sampled
from pymodels.analysis.records import Compared, Fitted, Record, attempt
from pymodels.base import files
from pymodels.models.priors import parse

_KINDS = {"fixed": "fixed factors", "random": "random effects", "covariate": "covariates"}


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


def _models(result: Compared) -> str:
    if terms.asks_conditions(result):
        equation = next(iter(result.fits.values())).record.description
        return f"the curve {equation}, with each subset of its parameters differing between conditions,"
    if not result.asks_terms:
        return ", ".join(result.fits)
    full = list(result.log_prior_odds)[-1]
    kept = ", with the random terms kept in all," if result.observations and result.observations.units else ""
    count = len(result.log_prior_odds) - 1
    smaller = "one sub-model" if count == 1 else f"{count:,} sub-models that respect marginality"
    return f"the linear model {full} and its {smaller}{kept}"


def _formulas(records: list[Record]) -> list[str]:
    if not records:
        return []
    stated = list(dict.fromkeys(item for record in records for item in record.priors.items()))
    scales = [
        f"{parse(prior, name).arguments[-1]:.3g} for {_KINDS.get(name, name)}"
        for name, prior in stated
        if prior.startswith("cauchy(")
    ]
    noises = " or ".join(dict.fromkeys(record.noise for record in records))
    sentences = [f"The formulas had {noises} noise, and flat priors for the mean and for the log of the noise's sd."]
    if scales:
        sentences.append(f"Their standardised effects had g-priors (Rouder et al. 2012), of scale {', '.join(scales)}.")
    if "correlations" in dict(stated):
        sentences.append("The correlations of random effects had a uniform prior, LKJ(1).")
    collapsed = [record.noise in ("normal", "lognormal") and not record.unequal for record in records]
    if scales and any(collapsed):
        where = "The" if all(collapsed) else "Under normal or lognormal noise of one spread, the"
        sentences.append(f"{where} effects were integrated out exactly, and drawn afterwards for the estimates.")
    return sentences


def _undrawn(result: Compared) -> str:
    others = [fit for fit in result.fits.values() if fit.record.evidence_only]
    drawn = [attempt(sampled, fit)[0] for fit in others if ("posterior",) in fit.results]
    bridged = ", or bridge sampling where that failed" if any(one and not one.integral for one in drawn) else ""
    return (
        f"For the other {len(others):,} models, only the marginal likelihood was computed: by quadrature where there"
        f" was one g to integrate over, and otherwise by importance sampling{bridged}."
    )


def paragraph(result: Compared) -> str:
    table, fits = ranking.table(result), list(result.detailed.values())
    versions = fits[0].record.versions
    weighted = [fit.name for fit in fits if sampled(fit).integral]
    chained = [fit for fit in fits if fit.name not in weighted]
    own = [fit.name for fit in fits if fit.record.is_users and not table.as_written[fit.name]]
    vouched = list(table.index[table.as_written])
    scored = [found for fit in fits if (found := attempt(scores.by_observation, fit, False)[0])]
    effect_priors = [
        parse(fit.record.priors["delta"], "delta")
        for fit in fits
        if not fit.record.is_users and fit.record.family != "curves" and "delta" in fit.record.priors
    ]
    sentences = [
        f"We fitted {_models(result)} to {result.observations or 'the data'}, using pymodels {versions['pymodels']}.",
        *_formulas([fit.record for fit in result.fits.values() if fit.record.terms is not None]),
    ]
    if any(prior.family == "cauchy" for prior in effect_priors):
        sentences.append("Effect sizes had Cauchy priors (Rouder et al. 2009).")
    if any(fit.record.family == "tables" for fit in fits):
        sentences.append(
            "The table's proportions had Dirichlet priors, with the groups' totals fixed, and their evidences"
            " were taken from the closed form."
        )
    if verdicts.averaged(result):
        sentences.append("The Bayes factor for a difference was averaged over the models (Maier et al. 2024).")
    if result.asks_terms and not chained:
        weighted = ["every model" if len(fits) == len(result.fits) else f"the best {len(fits)} models"]
    if weighted:
        sentences.append(_weighted(weighted, versions["CmdStan"]))
    if chained:
        sentences.append(_chained(chained, versions["CmdStan"]))
    if len(fits) < len(result.fits):
        sentences.append(_undrawn(result))
    if len(fits) > 1:
        sentences.append("Marginal likelihoods were compared as Bayes factors (Kass & Raftery 1995).")
    if any(fit.record.differing for fit in fits):
        sentences.append(
            "The Bayes factor of a parameter sets the models in which it differs against those that share it."
        )
    elif terms.matched(result):
        sentences.append(
            "The Bayes factor of a term sets the models that have it against the same models without it, leaving out"
            " those with an interaction that contains it (matched models)."
        )
    if own:
        sentences.append(f"For {', '.join(own)}, the prior as written was normalised numerically.")
    if vouched:
        sentences.append(f"For {', '.join(vouched)}, the density was taken as written.")
    if scored:
        sentences.append(
            "Predictive accuracy was estimated by Pareto-smoothed leave-one-out cross-validation (Vehtari et al. 2017)"
            " in ArviZ (Kumar et al. 2019), and by WAIC (Watanabe 2010)."
        )
    if scored and result.observations and result.observations.units:
        sentences.append("It left out one row at a time, so it is about new rows of the same units.")
    if any(found.matched for found in scored):
        sentences.append("Influential observations were moment matched (Paananen et al. 2021).")
    return " ".join(sentences)


def references(text: str) -> list[str]:
    entries = (line.split(" | ") for line in files.read_text(Path(__file__).with_name("references.txt")).splitlines())
    return [reference for citation, reference in entries if citation in text]
