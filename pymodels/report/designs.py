"""What a report says of formulas: the terms, the data with the fit, and the estimates by kind."""

import numpy as np
import pandas as pd

from pymodels.analysis import estimates, ranking, terms, verdicts, wording
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.analysis.sensitivity import Sensitivity
from pymodels.inference.variables import Variable
from pymodels.models.noises import NOISES
from pymodels.plots import designs, forests
from pymodels.report.blocks import Block, Fold, Plots, Row, Section, Table, Text, rounded

_MOST_ROWS = 66  # of one table: all the pairs of twelve groups
_TITLES = {"slope": "Slopes", "sd": "Sds between units", "correlation": "Correlations within units"}


def has_formulas(result: Compared) -> bool:
    return any(fit.record.terms is not None for fit in result.fits.values())


def _reading(log_bf: float) -> str:
    if np.isnan(log_bf):
        return "–"
    strength = wording.strength(log_bf).removesuffix("ly")
    return f"{strength}, {'for' if log_bf > 0 else 'against'}" if strength else "undecided"


def _terms(result: Compared) -> list[Block]:
    effects = verdicts.effects_of(result)
    effects = effects[effects.index.isin(list(terms.matched(result)))]
    if effects.empty:
        return []
    cells = {"Bayes factor": effects.log_bf.map(wording.from_log), "evidence": effects.log_bf.map(_reading)}
    meaning = "How many times better the models with a term predict the data than the same models without it."
    if np.isfinite(error := effects.log_bf_se.max()):
        meaning += f" Monte Carlo errors are at most {max(100 * error, 0.1):.1f}%."
    return [Table(pd.DataFrame(cells).rename_axis("term")), Text(meaning, "note")]


def answer(result: Compared) -> Section:
    """What belongs on the first screen, under the verdict."""
    fit, data = ranking.shown_formula(result), result.observations
    if fit is None or data is None:
        return Section("", _terms(result))
    plot, reason = attempt(designs.draw, fit.record.observations, fit)
    caption = (
        f"{designs.caption(data, None)} {reason}" if reason else designs.caption(fit.record.observations or data, fit)
    )
    picture: list[Block] = [Plots([plot or designs.draw(data)]), Text(caption, "note")]
    return Section("", [Row([_terms(result), picture]), *(Text(remark, "note") for remark in result.remarks)])


def _table(title: str, labels: tuple[str, ...], draws: np.ndarray) -> list[Block]:
    draws = draws.reshape(-1, len(labels))[:, :_MOST_ROWS]
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    table = pd.DataFrame({"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), "2.5%": low, "97.5%": high})
    cut = f"These are the first {_MOST_ROWS} of {len(labels):,}. The fit's summary() has them all."
    shown = rounded(table.set_axis(pd.Index(labels[:_MOST_ROWS], name=title)))
    return [shown, Text(cut, "note")] if len(labels) > _MOST_ROWS else [shown]


def _title(variable: Variable, kind: str) -> str:
    """Empty for a variable that has no table."""
    prefix, _, factor = variable.name.partition("_")
    if variable.role == "levels":
        return f"{kind} by {variable.dimension}"
    if prefix in ("odds", "rate"):
        return variable.name.replace("_", " ").capitalize()
    if prefix == "difference":
        return f"Differences by {factor}" if factor else "Differences"
    return "" if variable.role == "unlisted" or prefix == "relative" else _TITLES.get(variable.name, variable.name)


def _of_fit(fit: Fitted) -> list[Block]:
    found, is_logged = estimates.variables(fit), NOISES[fit.record.noise].is_logged
    kind = "Medians" if is_logged else "Means"
    tables = [_table(title, one.labels, one.values) for one in found if one.labels and (title := _title(one, kind))]
    names = {"mu": "overall mean (mu)", "sigma": "sd of the noise (sigma)"}
    scalars = {names.get(one.name, one.name): one.values for one in found if one.values.ndim == 2}
    tables.append(_table("Overall", tuple(scalars), np.stack(list(scalars.values()), axis=2)))
    plot = attempt(forests.forest, fit)[0]
    blocks: list[Block] = [*([Plots([plot])] if plot else []), Row(tables)]
    if is_logged:
        blocks.append(Text("Medians and their differences are on the scale of y. All else is of log y.", "note"))
    if NOISES[fit.record.noise].is_discrete:
        scale = NOISES[fit.record.noise].scale
        blocks.append(
            Text(f"Means are proportions or rates in a typical unit. Slopes, sds and mu are of {scale} those.", "note")
        )
    return blocks


def estimated(result: Compared) -> list[Block]:
    """The plot's model in full, and the other formulas that have draws on request."""
    if not (shown := ranking.shown_formula(result)):
        return []
    place = list(ranking.table(result).index).index(shown.name)
    standing = "" if len(result.fits) == 1 else f", which ranks {place + 1} of {len(result.fits):,} by its evidence"
    lead = f"These come from {shown.name}{standing}. They are not averaged over models."
    meaning = (
        "Each has its posterior mean, sd and 95% credible interval. The priors shrink differences and slopes towards"
        " zero. A factor's means count each level of the other factors alike, with covariates at their means."
        " In the tables, a slope is for one unit of its covariate."
    )
    others = [fit for fit in ranking.with_draws(result) if fit.record.terms is not None and fit is not shown]
    folds = [Fold(f"Estimates from {fit.name}", _of_fit(fit)) for fit in others]
    return [Text(lead), Text(meaning, "note"), *_of_fit(shown), *folds]


def by_width(found: Sensitivity) -> Table:
    """Each term's Bayes factor at each width of the priors."""
    table = found.effects.T.map(wording.from_log).rename(columns="{:.2g}×".format)
    return Table(table.rename_axis("Bayes factor of"))
