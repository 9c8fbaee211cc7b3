"""A fit or a comparison for the terminal, a notebook or another program."""

import html
from typing import Any

import pandas as pd

from pymodels.analysis import curves, estimates, naming, ranking, scores, sizes, terms, verdicts, wording
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.models.noises import NOISES
from pymodels.report import tables

_MOST_ROWS = 40  # of a fit's summary
_MOST_MODELS = 20  # of a formula's sub-models; the table has them all


def _cut(rows: int) -> list[str]:
    return (
        [f"These are the first {_MOST_ROWS} of {rows:,} estimates. The fit's summary() has all."]
        if rows > _MOST_ROWS
        else []
    )


def of_fit(fit: Fitted) -> str:
    summary = tables.of_fit(fit)
    (evidence, reason), record = attempt(scores.evidence, fit), fit.record
    lines = [
        f"{fit.name}: {record.observations or 'fitted'}",
        tables.rounded(summary.head(_MOST_ROWS)).to_string(),
        *_cut(len(summary)),
        tables.scale_note(fit),
        str(evidence or f"No evidence. {reason}"),
        f"Priors: {wording.prior_line(record.priors) or 'none'}",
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
    about_estimates = []
    if (fit := sizes.source(compared)) and len(shown := _estimates(fit)):
        about_estimates = [*_cut(len(shown)), tables.scale_note(fit)]
    below = [*about_estimates, wording.GUIDE, *naming.key(compared), *priors, *likelihoods, *verdicts.notes(compared)]
    return above, list(filter(None, below))


def _estimates(fit: Fitted) -> pd.DataFrame:
    """What a reader looks up: the differences or ratios if there are any, and all of a curve's parameters."""
    record, summary = fit.record, attempt(estimates.summary, fit)[0]
    if summary is None or record.is_users:
        return pd.DataFrame()
    summary = summary[["50%", "2.5%", "97.5%"]]
    if record.terms is not None and NOISES[record.noise].is_discrete:
        return summary.filter(regex=r"^(means\[|(odds|rate)_ratio)", axis=0)
    if record.terms is not None or record.family == "groups":
        return summary.filter(regex=r"^(difference|slope\[)", axis=0)
    return summary


def _tables(compared: Compared) -> list[pd.DataFrame]:
    models = ranking.table(compared)
    found = [wording.readable(models.head(_MOST_MODELS) if compared.asks_terms else models)]
    if compared.asks_terms:
        found.append(terms.readable(verdicts.effects_of(compared)))
    if (fit := sizes.source(compared)) and len(shown := _estimates(fit)):
        found.append(tables.rounded(shown.head(_MOST_ROWS)).rename_axis(index=None, columns=f"under {fit.name}"))
    return found


def of_comparison(compared: Compared) -> str:
    table = "\n\n".join(table.to_string() for table in _tables(compared))
    above, below = _around_the_table(compared)
    return "\n".join([*above, "", table, "", *below, "", verdicts.verdict(compared)])


def for_notebook(compared: Compared) -> str:
    table = "".join(table.to_html(border=0) for table in _tables(compared))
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
