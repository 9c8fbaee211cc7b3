"""A methods paragraph that could go in a paper, and the works that it cites."""

from pathlib import Path

from pymodels import files
from pymodels.comparison import Comparison


def paragraph(result: Comparison) -> str:
    table, fits = result.table, list(result.fits.values())
    versions = fits[0].record.versions
    shapes = " or ".join(
        dict.fromkeys("{} chains of {:,} draws".format(*fit.record.posterior.chains.points.shape) for fit in fits)
    )
    own = [fit.name for fit in fits if fit.record.stan_data and not table.as_written[fit.name]]
    vouched = list(table.index[table.as_written])
    sentences = [
        f"We fitted {', '.join(result.fits)} to {result.observations or 'the data'},"
        f" using pymodels {versions['pymodels']}.",
        "Effect sizes had Cauchy priors (Rouder et al. 2009)."
        * any("cauchy" in fit.priors.get("delta", "") for fit in fits),
        f"Posteriors were sampled with NUTS (Hoffman & Gelman 2014) in Stan {versions['CmdStan']}"
        f" (Carpenter et al. 2017), in {shapes};"
        f" R-hat was at most {table.r_hat.max():.3f} and the effective sample size at least"
        f" {table.ess.min():,.0f} (Vehtari et al. 2021), with {table.divergences.sum():.0f} divergent transitions.",
        "Marginal likelihoods were estimated by bridge sampling (Meng & Wong 1996) with Warp-III symmetrisation"
        " (Meng & Schilling 2002) and randomised Sobol points, and compared as Bayes factors (Kass & Raftery 1995).",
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
