"""A fit or a comparison for the terminal, a notebook or another program."""

import html
from typing import Any

import pandas as pd

from pymodels.analysis import curves, estimates, populations, ranking, scores, terms, verdicts, wording
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.models.noises import NOISES

_MOST_ROWS = 40  # of a fit's summary
_WITH_ESTIMATES = ("correlations", "proportions", "tables")
_MOST_MODELS = 20  # of a formula's sub-models; the table has them all


def of_fit(fit: Fitted) -> str:
    summary = estimates.summary(fit).to_string(float_format="{:.5g}".format, max_rows=_MOST_ROWS)
    (evidence, reason), record = attempt(scores.evidence, fit), fit.record
    lines = [
        f"{fit.name}: {record.observations or 'fitted'}",
        summary,
        str(evidence or f"No evidence. {reason}"),
        f"Priors: {wording.prior_line(record.priors)}",
        wording.likelihood_line(record.observations, record.likelihood),
    ]
    return "\n".join(filter(None, [*lines, *record.notes, *curves.open_notes(fit)]))


def _seed(compared: Compared) -> int:
    return next(iter(compared.fits.values())).record.settings.seed


def _around_the_table(compared: Compared) -> tuple[list[str], list[str]]:
    records = [fit.record for fit in compared.fits.values()]
    priors = [f"Priors of {record.name}: {wording.prior_line(record.priors) or 'none'}" for record in records]
    if compared.asks_terms:  # the last model has every term
        priors = [f"Priors: {wording.prior_line(records[-1].priors)}"]
    likelihoods = [wording.likelihood_line(one.observations, one.likelihood, one.name) for one in records]
    above = [f"{compared.observations or 'Data as given'}. Seed {_seed(compared)}.", *compared.remarks]
    if compared.asks_terms and len(records) > _MOST_MODELS:
        above.append(f"These are the best {_MOST_MODELS} of {len(records):,} models.")
    left_open = curves.open_notes(best) if (best := _best_curve(compared)) else []
    return above, [*left_open, wording.GUIDE, *priors, *filter(None, likelihoods), *verdicts.notes(compared)]


def _tables(compared: Compared) -> list[pd.DataFrame]:
    models = ranking.table(compared)
    if not compared.asks_terms:
        return [wording.readable(models)]
    return [wording.readable(models.head(_MOST_MODELS)), terms.readable(verdicts.effects_of(compared))]


def _best_curve(compared: Compared) -> Fitted | None:
    evidences = ranking.table(compared).log_evidence.dropna()
    best = compared.fits[evidences.index[0]] if len(evidences) else None
    return best if best and best.record.family == "curves" else None


def _best_standalone(compared: Compared) -> Fitted | None:
    """The best correlation, proportion or table that has an effect to estimate; or a mixture, if it leads."""
    fits = ranking.with_draws(compared)
    if fits and populations.is_mixture(fits[0].record):
        return fits[0]
    return next((fit for fit in fits if fit.record.family in _WITH_ESTIMATES and fit.record.has_effect), None)


def _estimates(compared: Compared) -> list[pd.DataFrame]:
    """The parameters of the best model if it is a curve, or the ratios under the best one for counts that has any."""
    best, pattern = _best_curve(compared) or _best_standalone(compared), ""
    if not best and (best := ranking.shown_formula(compared)):
        pattern = r"means\[|(odds|rate)_ratio"
    if not best or (pattern and not NOISES[best.record.noise].is_discrete):
        return []
    table = estimates.summary(best).filter(regex=pattern or ".", axis=0)
    table = table[["50%", "2.5%", "97.5%"]].head(_MOST_ROWS).rename(columns={"50%": "median"})
    return [table.map("{:.4g}".format).rename_axis(index=None, columns=best.name)]


def of_comparison(compared: Compared) -> str:
    table = "\n\n".join(table.to_string() for table in _tables(compared) + _estimates(compared))
    above, below = _around_the_table(compared)
    return "\n".join([*above, "", table, "", *below, "", verdicts.verdict(compared)])


def for_notebook(compared: Compared) -> str:
    table = "".join(table.to_html(border=0) for table in _tables(compared) + _estimates(compared))
    above, below = ("<br>".join(map(html.escape, lines)) for lines in _around_the_table(compared))
    body = f"<p>{above}</p>{table}<p><small>{below}</small></p><p><b>{html.escape(verdicts.verdict(compared))}</b></p>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def for_json(compared: Compared) -> dict[str, Any]:
    data, records = compared.observations, [fit.record for fit in compared.fits.values()]
    return {
        "verdict": verdicts.verdict(compared),
        "effects": verdicts.effects_of(compared),
        "table": ranking.table(compared),
        "data": str(data or "as given"),
        "observations": len(data.y) if data else None,
        "left_out": data.left_out if data else 0,
        "left_out_rows": data.left_out_rows if data else (),
        "priors": {record.name: record.priors for record in records},
        "likelihoods": {record.name: record.likelihood for record in records if record.likelihood},
        "log_prior_odds": compared.log_prior_odds,
        "seed": _seed(compared),
        "remarks": compared.remarks,
    }
