"""Does spindle length depend on droplet diameter? Data of Good et al. (2013)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pymodels import plots
from pymodels.analysis import wording
from pymodels.api.comparison import Comparison, compare
from pymodels.report.blocks import Plots, Section, Table, Text
from pymodels.studies import TUTORIAL

MODELS = ("constant", "spindle_scaling")
COLUMNS = {"x": "Droplet Diameter (um)", "y": "Spindle Length (um)"}
PRIORS = {"phi": "uniform(0, 1000)", "gamma": "uniform(0, 1)", "sigma": "log_uniform(0.01, 100)"}
_WHY = (
    f'The odds are those of the constant model against the scaling law. "As printed" follows {TUTORIAL}. Its Occam'
    " factor is the root of the ratio of the determinants of the two curves' covariances, and leaves out Laplace's"
    " √(2π) for the extra parameter."
)


@dataclass(frozen=True)
class Study:
    result: Comparison
    logs: pd.Series

    def odds(self) -> pd.DataFrame:
        return self.logs.map(lambda value: wording.from_log(value, 4)).to_frame("constant : spindle_scaling")

    def report(self, path: Path) -> Path:
        bands = [
            plots.predictive_regression(fit, source="mle", x_range=(0, 250), floor=0)
            for fit in self.result.fits.values()
        ]
        lesson = Text(
            "The check from that course's lesson on predictive regression: data simulated from each maximum-likelihood"
            " fit, with lengths floored at zero."
        )
        extra = Section("Beside the tutorial", [Table(self.odds()), Text(_WHY, "note"), lesson, Plots(bands)])
        return self.result.report(path, title="Does spindle length depend on droplet diameter?", extra=[extra], floor=0)

    def __str__(self) -> str:
        checks = [f"{name}: {fit.check()}" for name, fit in self.result.fits.items()]
        return "\n".join([str(self.result), "", self.odds().to_string(), _WHY, "", *checks])


def run(table: pd.DataFrame, seed: int) -> Study:
    result = compare(MODELS, table, **COLUMNS, priors=PRIORS, seed=seed)
    constant, scaling = (result.fits[name].mle() for name in MODELS)
    ratio = constant.log_likelihood - scaling.log_likelihood
    # sigma comes last. The prior of gamma has a width of 1, and that of phi cancels.
    occam = 0.5 * np.subtract(*(np.linalg.slogdet(mle.covariance[:-1, :-1])[1] for mle in (constant, scaling)))
    logs = {
        "likelihood ratio": ratio,
        "Occam factor as printed": occam,
        "odds as printed": ratio + occam,
        "Laplace odds": np.subtract(*result.table.log_evidence_laplace[list(MODELS)]),
        "bridge odds": result.log_bayes_factor(*MODELS)[0],
    }
    return Study(result, pd.Series(logs))
