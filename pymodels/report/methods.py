"""A methods paragraph that could go in a paper, and the works that it cites."""

from pymodels.comparison import Comparison

REFERENCES = {
    "Carpenter et al. 2017": "Carpenter B et al. (2017). Stan: a probabilistic programming language. Journal of Statistical Software 76(1).",
    "Hoffman & Gelman 2014": "Hoffman MD, Gelman A (2014). The No-U-Turn sampler. Journal of Machine Learning Research 15:1593–1623.",
    "Kass & Raftery 1995": "Kass RE, Raftery AE (1995). Bayes factors. Journal of the American Statistical Association 90:773–795.",
    "Kumar et al. 2019": "Kumar R, Carroll C, Hartikainen A, Martin O (2019). ArviZ. Journal of Open Source Software 4(33):1143.",
    "Meng & Schilling 2002": "Meng X-L, Schilling S (2002). Warp bridge sampling. Journal of Computational and Graphical Statistics 11:552–586.",
    "Meng & Wong 1996": "Meng X-L, Wong WH (1996). Simulating ratios of normalizing constants via a simple identity. Statistica Sinica 6:831–860.",
    "Paananen et al. 2021": "Paananen T, Piironen J, Bürkner P-C, Vehtari A (2021). Implicitly adaptive importance sampling. Statistics and Computing 31:16.",
    "Rouder et al. 2009": "Rouder JN, Speckman PL, Sun D, Morey RD, Iverson G (2009). Bayesian t tests for accepting and rejecting the null hypothesis. Psychonomic Bulletin & Review 16:225–237.",
    "Vehtari et al. 2017": "Vehtari A, Gelman A, Gabry J (2017). Practical Bayesian model evaluation using leave-one-out cross-validation and WAIC. Statistics and Computing 27:1413–1432.",
    "Vehtari et al. 2021": "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner P-C (2021). Rank-normalization, folding, and localization: an improved R-hat. Bayesian Analysis 16:667–718.",
    "Watanabe 2010": "Watanabe S (2010). Asymptotic equivalence of Bayes cross validation and widely applicable information criterion. Journal of Machine Learning Research 11:3571–3594.",
}


def paragraph(result: Comparison) -> str:
    table, fits = result.table, list(result.fits.values())
    versions = fits[0].record.versions
    shapes = " or ".join(
        dict.fromkeys("{} chains of {:,} draws".format(*fit.record.posterior.chains.points.shape) for fit in fits)
    )
    own = [fit.name for fit in fits if fit.record.stan_data and not table.as_written[fit.name]]
    vouched = list(table.index[table.as_written])
    sentences = [
        f"We fitted {', '.join(result.fits)} to {result.observations or 'the data'}, using pymodels {versions['pymodels']}.",
        "Effect sizes had Cauchy priors (Rouder et al. 2009)."
        * any("cauchy" in fit.priors.get("delta", "") for fit in fits),
        f"Posteriors were sampled with NUTS (Hoffman & Gelman 2014) in Stan {versions['CmdStan']} (Carpenter et al. 2017),"
        f" in {shapes}; R-hat was at most {table.r_hat.max():.3f} and the effective sample size at least"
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
    return [reference for citation, reference in REFERENCES.items() if citation in text]
