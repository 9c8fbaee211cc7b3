"""What a report says of formulas: each term's Bayes factor, and how the priors move it."""

import numpy as np
import pandas as pd

from pymodels.analysis import terms, verdicts, wording
from pymodels.analysis.records import Compared
from pymodels.analysis.sensitivity import Sensitivity
from pymodels.report.blocks import Block, Table, Text


def has_formulas(result: Compared) -> bool:
    return any(fit.record.terms is not None for fit in result.fits.values())


def _reading(log_bf: float) -> str:
    if np.isnan(log_bf):
        return "–"
    strength = wording.strength(log_bf).removesuffix("ly")
    return f"{strength}, {'for' if log_bf > 0 else 'against'}" if strength else "undecided"


def of_terms(result: Compared) -> list[Block]:
    effects = verdicts.effects_of(result)
    effects = effects[effects.index.isin(list(terms.matched(result)))]
    if effects.empty:
        return []
    cells = {"Bayes factor": effects.log_bf.map(wording.from_log), "evidence": effects.log_bf.map(_reading)}
    meaning = "How many times better the models with a term predict the data than the same models without it."
    if is_curve := any(fit.record.differing for fit in result.fits.values()):
        meaning = "How many times better the models in which it differs predict the data than those that share it."
    if np.isfinite(error := effects.log_bf_se.max()):
        meaning += f" Monte Carlo errors are at most {max(100 * error, 0.1):.1f}%."
    return [Table(pd.DataFrame(cells).rename_axis("parameter" if is_curve else "term")), Text(meaning, "note")]


def by_width(found: Sensitivity) -> Table:
    """Each term's Bayes factor at each width of the priors."""
    table = found.effects.T.map(wording.from_log).rename(columns="{:.2g}×".format)
    return Table(table.rename_axis("Bayes factor of"))
