"""Is a fusion protein's Dorsal gradient as wide as the wild type's? Data of Reeves, Trisnadi et al. (2012)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from pymodels import plots
from pymodels.analysis import wording
from pymodels.api.comparison import Comparison, compare
from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.base.names import fold, quoted
from pymodels.report.blocks import Block, Plots, Section, Table, Text
from pymodels.studies import TUTORIAL

MODELS = ("same_mean", "different_means", "different_means_and_sds", "paired_null", "paired")
RANGE = 7.5  # of the uniform prior on a mean width
PRIORS = {"mu": f"uniform(0, {RANGE})", "sigma": "log_uniform(0.0001, 10)"}
PAIRS = (("wt", "dorsal"), ("wt", "venus"), ("wt", "gfp"), ("dorsal", "gfp"), ("venus", "gfp"))
_LABEL = "gradient width"
_WORDS = {"wt": ["cross-section"], "dorsal": ["anti-dorsal", "venus"], "venus": ["anti-venus"], "gfp": ["anti-gfp"]}
_WHY = (
    'The odds are those of one mean against two, so below 1 they favour a difference. "As printed" is the shortcut in'
    f" {TUTORIAL}. It is not Laplace's approximation: it uses one group's variance twice, gives both models the sigma"
    " of the first, and leaves out a factor of √(2π)."
)


def four_groups(table: pd.DataFrame) -> pd.DataFrame:
    """The columns of the study under their short names, from either layout of the header."""
    names = {}
    for short, words in _WORDS.items():
        found = [name for name in table.columns if all(word in fold(name) for word in words)]
        if len(found) != 1:
            raise InputError(f"The gradient file needs one column whose name has {quoted(words)}, not {len(found)}.")
        names[found[0]] = short
    return table[list(names)].rename(columns=names)


def shortcut_as_printed(first: Floats, second: Floats) -> float:
    """The tutorial's log odds, with its mistakes."""
    both = np.concatenate([first, second])
    total, squares_1, squares_2 = (len(y) * y.var() for y in (both, first, second))
    v, v_1 = (y.var() / (len(y) - 1) for y in (both, first))
    return float(np.log(RANGE) + 0.5 * np.log(v / v_1**2) - len(both) * (total - squares_1 - squares_2) / (2 * total))


@dataclass(frozen=True)
class Study:
    data: pd.DataFrame
    log_odds: pd.DataFrame  # with the p-value
    venus: Comparison
    paired: Comparison

    def odds(self) -> pd.DataFrame:
        table = self.log_odds[["shortcut as printed", "Laplace", "bridge"]].map(wording.from_log)
        return pd.concat([self.log_odds["p-value"].map("{:.3g}".format), table.add_prefix("odds: ")], axis=1)

    def findings(self) -> list[str]:
        fit = self.venus.fits["different_means_and_sds"]
        return [
            f"With a mean and an sd for each group, {fit.difference()}, or {fit.difference(relative=True).mean:.0%}.",
            f"dorsal and venus are the same embryos, so they need a paired model. {self.paired.verdict}"
            f" {self.paired.fits['paired'].difference()}.",
        ]

    def report(self, path: Path) -> Path:
        groups = {"columns": list(self.data), "label": _LABEL}
        blocks: list[Block] = [Table(self.odds()), Text(_WHY, "note"), Plots([plots.swarm(self.data, **groups)])]
        extra = Section("All five pairs, and the paired one", [*blocks, *map(Text, self.findings())])
        return self.venus.report(
            path,
            title="Is the Dorsal gradient as wide with Venus as in the wild type?",
            extra=[extra],
            negligible=0.015,
            floor=0,
        )

    def __str__(self) -> str:
        return "\n".join([self.odds().to_string(), _WHY, "", *self.findings()])


def run(table: pd.DataFrame, seed: int) -> Study:
    data, rows = four_groups(table), {}
    for pair in PAIRS:
        result = compare(
            MODELS[: 3 if "venus" in pair and "wt" in pair else 2],
            data,
            columns=pair,
            label=_LABEL,
            priors=PRIORS,
            seed=seed,
        )
        groups = result.fits["same_mean"].observations.by_group()  # type: ignore[union-attr]
        laplace = result.table.log_evidence_laplace
        rows[", ".join(pair)] = {
            "p-value": stats.ttest_ind(*groups).pvalue,
            "shortcut as printed": shortcut_as_printed(*groups),
            "Laplace": laplace["same_mean"] - laplace["different_means"],
            "bridge": result.log_bayes_factor("same_mean", "different_means")[0],
        }
        if len(result.fits) == 3:
            venus = result
    paired = compare(MODELS[3:], data, columns=["dorsal", "venus"], seed=seed)
    return Study(data, pd.DataFrame.from_dict(rows, "index"), venus, paired)
