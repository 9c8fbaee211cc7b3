"""A methods paragraph that could go in a paper, and the works that it cites."""

from pathlib import Path

from pymodels.api.comparison import Comparison
from pymodels.api.fit import Fit
from pymodels.base import files


def _weighted(names: list[str], version: str) -> str:
    return (
        f"For {', '.join(names)}, the posterior and the marginal likelihood came from adaptive importance sampling"
        f" (Cappé et al. 2008) of the density in Stan {version} (Carpenter et al. 2017), with randomised Sobol points."
    )


def _chained(fits: list[Fit], version: str) -> str:
    shapes = dict.fromkeys("{} chains of {:,} draws".format(*fit.record.posterior.chains.points.shape) for fit in fits)
    found = [fit.diagnostics for fit in fits]
    return (
        f"For {', '.join(fit.name for fit in fits)}, the posterior was sampled with NUTS (Hoffman & Gelman 2014) in"
        f" Stan {version} (Carpenter et al. 2017), in {' or '.join(shapes)}; R-hat was at most"
        f" {max(one.r_hat for one in found):.3f} and the effective sample size at least"
        f" {min(min(one.ess_bulk, one.ess_tail) for one in found):,.0f} (Vehtari et al. 2021), with"
        f" {sum(one.divergences for one in found)} divergent transitions. The marginal likelihood was estimated by"
        " bridge sampling (Meng & Wong 1996) with Warp-III symmetrisation (Meng & Schilling 2002) and randomised Sobol"
        " points."
    )


def paragraph(result: Comparison) -> str:
    table, fits = result.table, list(result.fits.values())
    versions = fits[0].record.versions
    weighted = [fit.name for fit in fits if fit.record.posterior.integral]
    chained = [fit for fit in fits if fit.name not in weighted]
    own = [fit.name for fit in fits if fit.record.stan_data and not table.as_written[fit.name]]
    vouched = list(table.index[table.as_written])
    sentences = [
        f"We fitted {', '.join(result.fits)} to {result.observations or 'the data'},"
        f" using pymodels {versions['pymodels']}.",
        "Effect sizes had Cauchy priors (Rouder et al. 2009)."
        * any("cauchy" in fit.priors.get("delta", "") for fit in fits),
        "The Bayes factor for a difference was averaged over the models (Maier et al. 2024)."
        if result.averaged
        else "",
        _weighted(weighted, versions["CmdStan"]) if weighted else "",
        _chained(chained, versions["CmdStan"]) if chained else "",
        "Marginal likelihoods were compared as Bayes factors (Kass & Raftery 1995)." if len(fits) > 1 else "",
        f"For {', '.join(own)}, the prior as written was normalised numerically." * bool(own),
        f"For {', '.join(vouched)}, the density was taken as written." * bool(vouched),
        "Predictive accuracy was estimated by Pareto-smoothed leave-one-out cross-validation (Vehtari et al. 2017) in"
        " ArviZ (Kumar et al. 2019), and by WAIC (Watanabe 2010)." * bool(table.elpd_loo.notna().any()),
        "Influential observations were moment matched (Paananen et al. 2021)."
        * any("Moment" in note for note in table.note),
    ]
    return " ".join(filter(None, sentences))


def references(text: str) -> list[str]:
    entries = (line.split(" | ") for line in files.read_text(Path(__file__).with_name("references.txt")).splitlines())
    return [reference for citation, reference in entries if citation in text]
