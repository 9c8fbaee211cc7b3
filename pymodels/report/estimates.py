"""The report's estimates: which model they come from, on which scale, and all of them or a note."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from pymodels import plots
from pymodels.analysis import curves, differences, estimates, naming, ranking, scores, sizes, wording
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.inference.variables import Variable
from pymodels.models.noises import NOISES
from pymodels.report import tables
from pymodels.report.blocks import Block, Fold, Plots, Row, Section, Table, Text

_MOST_GROUPS = 50  # whose pairs are all listed
_MOST_ROWS = _MOST_GROUPS * (_MOST_GROUPS - 1) // 2  # of one table
_MOST_OPEN = 70  # rows of a table that is not folded away: all the pairs of twelve groups
_MOST_POSTERIORS = 5  # of differences, each in a plot of its own
_TITLES = {"slope": "Slopes", "sd": "Sds between units", "correlation": "Correlations within units"}


def _table(title: str, summary: pd.DataFrame) -> list[Block]:
    blocks: list[Block] = [Table(tables.rounded(summary.head(_MOST_ROWS)).rename_axis(title))]
    if len(summary) > _MOST_ROWS:
        blocks.append(
            Text(f"These are the first {_MOST_ROWS:,} of {len(summary):,}. The fit's summary() has all.", "note")
        )
    return blocks if len(summary) <= _MOST_OPEN else [Fold(f"{title}: {len(summary):,} rows", blocks)]


def _further_pairs(title: str, labels: tuple[str, ...], values: np.ndarray) -> list[Block]:
    """Among so many groups that the fit's summary lists no differences."""
    if len(labels) <= differences.MOST_GROUPS:
        return []
    if len(labels) > _MOST_GROUPS:
        return [
            Text(f"The pairs of {len(labels):,} groups are not listed. The fit's difference(a, b) gives any.", "note")
        ]
    pairs = [differences.between(labels, values, b, a, False) for a, b in combinations(range(len(labels)), 2)]
    draws = np.stack([pair.draws for pair in pairs], axis=2)
    return _table(title, tables.described(tuple(pair.name for pair in pairs), draws))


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


def _of_formula(fit: Fitted) -> list[Block]:
    found, noise = estimates.variables(fit), NOISES[fit.record.noise]
    kind = (
        "Medians"
        if noise.is_logged
        else "Proportions"
        if noise.has_trials
        else "Rates"
        if noise.is_discrete
        else "Means"
    )
    columns = [
        _table(title, tables.described(one.labels, one.values))
        for one in found
        if one.labels and (title := _title(one, kind))
    ]
    columns += [
        _further_pairs(f"Differences by {one.dimension}", one.labels, one.values)
        for one in found
        if one.role == "levels" and one.dimension != "cell"
    ]
    names = {"mu": "overall mean (mu)", "sigma": "sd of the noise (sigma)"}
    scalars = {names.get(one.name, one.name): one.values for one in found if one.values.ndim == 2}
    columns.append(_table("Overall", tables.described(tuple(scalars), np.stack(list(scalars.values()), axis=2))))
    meaning = (
        "A factor's means count each level of the other factors alike, with covariates at their means. In the tables, a"
        " slope is for one unit of its covariate."
    )
    return [Row(columns), Text(meaning, "note")]


def _of_other(fit: Fitted) -> list[Block]:
    summary, mle = tables.of_fit(fit), attempt(scores.maximum_likelihood, fit)[0]
    summary = summary.join(mle.table.set_axis(["MLE", "its se"], axis=1)) if mle else summary
    is_pair = summary.index.str.startswith(("difference[", "relative_difference["))
    is_relative = summary.index.str.startswith("relative_difference[")
    parts = {"Differences": is_pair & ~is_relative, "Parameters": ~is_pair, "Relative differences": is_relative}
    blocks = [
        block
        for title, rows in parts.items()
        if rows.any()
        for block in _table(title, summary[rows].dropna(axis=1, how="all"))
    ]
    if means := sizes.levels(fit):
        blocks += _further_pairs("Differences", *means)
    shown = dict.fromkeys(label.partition("[")[0] for label in summary.index)
    if key := [f"{name} is {words}" for name in shown if (words := naming.meaning(fit.record, name))]:
        blocks.append(Text(f"Here {wording.listed(key)}.", "note"))
    if mle:
        blocks.append(
            Text(f"MLE is the maximum-likelihood estimate, which no prior shrinks. {mle.reason}".strip(), "note")
        )
    return blocks


def _of_fit(fit: Fitted) -> list[Block]:
    if reason := attempt(estimates.variables, fit)[1]:
        return [Text(reason, "warning")]
    blocks: list[Block] = [Text(note, "warning") for note in curves.open_notes(fit)]
    blocks += [Text(note)] if (note := tables.scale_note(fit)) else []
    return blocks + (_of_other(fit) if fit.record.terms is None else _of_formula(fit))


def _posteriors(fit: Fitted, negligible: float | Sequence[float] | None) -> list[Block]:
    """Of the one difference; or among more, of each level against the first if a negligible range was asked for."""
    if fit.record.terms is None:
        means = attempt(sizes.levels, fit)[0]
        factors: dict[str | None, tuple[str, ...]] = {None: means[0]} if means else {}
    else:
        found = [one for one in estimates.variables(fit) if one.role == "levels" and one.dimension != "cell"]
        factors = {one.dimension: one.labels for one in found}
    draw = partial(plots.difference, fit, negligible=negligible)
    makers = [
        partial(draw, label, labels[0], factor=factor)
        for factor, labels in factors.items()
        if negligible is not None or (factor is None and len(labels) == 2)
        for label in labels[1:]
    ]
    drawn = [plot for make in makers[:_MOST_POSTERIORS] if (plot := attempt(make)[0])]
    cut = f"These are the first {_MOST_POSTERIORS} of {len(makers)}. plots.difference draws any other."
    return [*([Plots(drawn)] if drawn else []), *([Text(cut, "note")] if len(makers) > _MOST_POSTERIORS else [])]


def section(result: Compared, negligible: float | Sequence[float] | None) -> Section:
    """The verdict's model in full, and the others that have draws on request."""
    shown, words, blocks = sizes.source(result), naming.models(result), list[Block]()
    if shown:
        averaged = " They are not averaged over models." if len(result.fits) > 1 else ""
        meaning = (
            "The true value lies between the columns 2.5% and 97.5% with a probability of 95%, if the model is right."
        )
        forest = attempt(plots.forest, shown)[0]
        blocks += [Text(sizes.provenance(result, shown) + averaged), *([Plots([forest])] if forest else [])]
        blocks += [*_posteriors(shown, negligible), *_of_fit(shown), Text(meaning, "note")]
    others = [fit for fit in ranking.with_draws(result) if fit is not shown]
    return Section(
        "Estimates", [*blocks, *(Fold(f"Estimates under {words[fit.name]}", _of_fit(fit)) for fit in others)]
    )
