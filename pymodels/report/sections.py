"""What a report says, in order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pymodels import plots
from pymodels.analysis import checks, layouts, naming, ranking, sensitivity, sizes, verdicts, wording
from pymodels.analysis.fitting import sampled
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.data.observations import Factor, Observations
from pymodels.inference.residuals import LEVEL
from pymodels.plots import answers
from pymodels.plots.results import by_term
from pymodels.report import classical, designs, estimates, methods
from pymodels.report.blocks import Block, Fold, Plots, Row, Section, Table, Text, numbers

_MOST_DRAWN = 6  # models
_MOST_MODELS = 12  # in the table, if some have only an evidence
_MOST_COUNTED = 60  # groups, and categories, in a table of counts
_MOST_GROUPS = 50  # that a plot of the data can show


@dataclass(frozen=True)
class View:
    negligible: float | Sequence[float] | None = None
    floor: float | None = None
    x_range: Sequence[float] | None = None


def _drawn(makers: Iterable[Callable[[], Any]]) -> list[Block]:
    """The plots that can be made, then why the others cannot."""
    outcomes = [attempt(make) for make in makers]
    reasons = dict.fromkeys(reason for _, reason in outcomes if reason)
    return [Plots([plot for plot, _ in outcomes if plot is not None]), *(Text(reason, "note") for reason in reasons)]


def summary(result: Compared) -> list[tuple[str, str]]:
    """What must be read with the headline. All else waits until after the plot."""
    replies = {
        "Why not?": verdicts.refusals(result),
        "The data": f"{result.observations}." if result.observations else "",
        "The estimate": verdicts.provenance(result),
    }
    return [(question, answer) for question, answer in replies.items() if answer]


def _doubts(result: Compared) -> list[Block]:
    """The questions that a co-author asks next, with their answers."""
    best, widths = ranking.with_draws(result)[0], sensitivity.for_report(result)[0]
    replies = {"Did the priors decide it?": str(widths or "")}
    if check := attempt(checks.check, best)[0]:
        replies[f"Does the {'model' if len(result.fits) == 1 else 'best model'} fit?"] = (
            f"{check.finding} {check.outside[0.8]:.0%} of the points fall outside its 80% band, where about 20% should."
        )
    replies["How was it judged?" if result.asks_terms else "Do other methods agree?"] = verdicts.details(result)
    return [Text(f"{question} {answer}") for question, answer in replies.items() if answer]


def _answer(result: Compared) -> Section:
    """What belongs on the first screen, under the verdict."""
    found, reason = attempt(answers.of, result, sizes.source(result))
    picture: list[Block] = [Plots([found.plot]), Text(found.caption, "note")] if found else [Text(reason, "note")]
    return Section("", [Row([picture, designs.of_terms(result)]), *_doubts(result)])


def _comparison(result: Compared) -> Section:
    table = ranking.table(result)
    shown = table.head(_MOST_MODELS) if len(result.detailed) < len(result.fits) else table
    blocks: list[Block] = [
        Table(wording.readable(shown)),
        Text("\n".join([*naming.key(result), f"{wording.GUIDE} A ? marks an unreliable value."]), "note"),
    ]
    if len(shown) < len(table):
        blocks.insert(0, Text(f"These are the best {len(shown)} of {len(table):,} models. The result's table has all."))
    has_none = table.log_evidence.isna()
    if hidden := has_none[len(shown) :].sum():
        blocks.append(Text(f"{hidden:,} of the other models gave no evidence. The table's notes say why.", "warning"))
    blocks += [Text(remark, "note") for remark in result.remarks]
    blocks += [
        Text(note, "warning" if has_none[name] else "note")
        for name, note in verdicts.model_notes(result).items()
        if name in shown.index
    ]
    blocks += [Text(note, "note") for note in verdicts.general_notes(result)]
    if len(result.fits) > 1:
        blocks += [
            Plots([plots.comparison(result)]),
            Text("Distance from the best model, with two standard errors.", "note"),
        ]
    explanation = (
        "The evidence is the probability of the data under a model, averaged over its priors. A Bayes factor is the"
        " ratio of two evidences. LOO and WAIC ask something else: how well the fitted model would predict a new"
        " observation. They leave out one row at a time."
    )
    return Section("The models", [Text(explanation), *blocks])


def _counts(data: Observations, cells: Factor) -> list[Block]:
    """Of each category in each group."""
    counts = pd.crosstab(cells.codes, data.y).rename_axis(index=None, columns=None)
    counts.index = pd.Index([cells.labels[code] for code in counts.index])
    counts.columns = pd.Index([data.y_labels[int(y)] if data.y_labels else f"{y:.0f}" for y in counts.columns])
    shown = counts.iloc[:_MOST_COUNTED, :_MOST_COUNTED]
    cut = "These are {} by {} of the table's {:,} groups by {:,} categories.".format(*shown.shape, *counts.shape)
    return [Table(shown.astype(str)), *([Text(cut, "note")] if shown.size < counts.size else [])]


def _description(data: Observations, cells: Factor) -> Table:
    """Counts out of totals or exposures are described as proportions or rates."""
    labels, rows = cells.labels if data.factors else [data.as_rates().y_name], {}
    for label, y in zip(labels, replace(data.as_rates(), factors=(cells,)).by_group(), strict=True):
        mean, sd = np.nanmean(y), np.nanstd(y, ddof=min(1, len(y) - 1))
        rows[label] = [f"{len(y):,}", *wording.to_precision([mean, sd], -sd / 10, sd / 10)]
    table = pd.DataFrame.from_dict(rows, "index", columns=["n", "mean", "sd"])
    return Table(
        table.rename_axis(cells.name if len(data.factors) > 1 else data.as_rates().y_name if data.factors else None)
    )


def _data(result: Compared) -> Section:
    data = result.observations
    if data is None:
        return Section("The data")
    if data.covariates:  # with one, they are drawn at the top
        return Section("The data", [Text(f"{data}."), Plots([plots.scatter(data)])] if data.x is None else [])
    cells = layouts.cells(data)
    if data.trials is None and (data.y_labels or any(fit.record.family == "tables" for fit in result.fits.values())):
        return Section("The data", [Text(f"{data}."), *_counts(data, cells)])
    pictures: list[Block] = [
        Fold("Box plot and ECDF", [Plots([plots.box(data), plots.ecdf(data)])]),
    ]
    blocks: list[Block] = [
        Text(f"{data}."),
        _description(data, cells),
        *(pictures if len(cells.labels) <= _MOST_GROUPS else []),
    ]
    if data.has_limits:
        taken = "This table and the box plot take each censored value at its limit, which the models do not."
        blocks.append(Text(f"{taken} No t-test or one-way ANOVA is shown, as it would too.", "note"))
    elif not classical.apply_to(data):
        ignored = "all but one factor" if data.shape == "design" else "that the values are not plain measurements"
        ignored = "that rows share units" if data.units else ignored
        blocks.append(
            Text(f"These describe rows. No t-test or one-way ANOVA is shown: it would ignore {ignored}.", "note")
        )
    elif data.group is not None or any(fit.record.family in ("sample", "pairs") for fit in result.fits.values()):
        blocks += [Table(classical.tests(data)), Text(classical.MEANING, "note")]
    return Section("The data", blocks)


def _checks(result: Compared, view: View) -> Section:
    fits, rows = ranking.with_draws(result)[:_MOST_DRAWN], {}
    for fit in ranking.with_draws(result):
        if check := attempt(checks.check, fit)[0]:
            rows[fit.name] = {f"outside the {level:.0%} band": f"{share:.0%}" for level, share in check.outside.items()}
            rows[fit.name]["test"] = check.finding
    if result.asks_terms:  # its sub-models look much alike
        fits = fits[:1]
    against_x = [fit for fit in fits if fit.record.observations and fit.record.observations.covariates]
    others = [fit for fit in fits if fit not in against_x]
    regression, ecdf = (
        partial(draw, floor=view.floor) for draw in (plots.predictive_regression, plots.predictive_ecdf)
    )

    def forms(fit: Fitted) -> list[dict[str, Any]]:
        return [{"x_range": view.x_range if fit.record.terms is None else None}, {"difference": True}]

    blocks = [
        Text(
            f"{'The best' if result.asks_terms else 'Each'} model simulated new data. The bands hold 50%, 80% and 95%"
            " of them; the observations are drawn on top."
        ),
        *_drawn(
            [
                *(partial(regression, fit, **form) for fit in against_x for form in forms(fit)),
                *(partial(ecdf, fit) for fit in others),
            ]
        ),
    ]
    if rows:
        caution = (
            "A wrong model can miss the right share of points and still miss them in the wrong places. The last column"
            " tests the residuals, which are the gaps between the data and the model, for a pattern that it should not"
            f" leave. The test fails {LEVEL:.0%} of true models, and with few points it can pass a wrong one."
        )
        blocks += [numbers(pd.DataFrame.from_dict(rows, "index")), Text(caution, "note")]
    if not result.asks_terms and len(result.detailed) > _MOST_DRAWN:
        blocks.append(Text(f"The plots are of the best {_MOST_DRAWN} of {len(result.detailed)} models.", "note"))
    return Section("Do the models fit?", blocks)


def _sensitivity(result: Compared) -> Section:
    found, reason = sensitivity.for_report(result)
    blocks: list[Block] = [Text(reason, "note")] if len(result.fits) > 1 else []
    if found:
        failed = found.table[found.table.log_evidence.isna()]
        lead = "An evidence falls as a prior widens past the values that fit. Here the unshared priors are scaled."
        blocks = [Text(f"{lead} {found}"), Plots([by_term(found) if found.terms else plots.sensitivity(result)])]
        if found.terms:
            blocks.insert(1, designs.by_width(found))
        elif result.asks_terms:
            covered = (
                f"This covers {len(found.log_evidence)} of the {len(result.fits):,} models, and so no term. For the"
                " terms, call sensitivity(factors=[0.5, 1, 2]) before the report. It weighs every model again."
            )
            blocks.append(Text(covered, "note"))
        blocks += [Text(f"{row.model} at {row.factor:.2g}×: {row.method}", "note") for row in failed.itertuples()]
    return Section("Did the priors decide it?", blocks)


def _diagnostics(result: Compared) -> Section:
    rows = {
        fit.name: {
            "R-hat": f"{sampled(fit).diagnostics.r_hat:.3f}",
            "bulk ESS": f"{sampled(fit).diagnostics.ess_bulk:,.0f}",
            "tail ESS": f"{sampled(fit).diagnostics.ess_tail:,.0f}",
            "divergences": sampled(fit).diagnostics.divergences,
            "largest Pareto k": ranking.table(result).max_pareto_k[fit.name],
            "sampler": sampled(fit).diagnostics.sampler,
        }
        for fit in ranking.with_draws(result)
    }
    limits = (
        "A fit gets an evidence only with enough effective draws and R-hat at most 1.01, or up to 1.03 among many"
        " parameters. LOO needs Pareto k below 0.7."
    )
    blocks: list[Block] = [numbers(pd.DataFrame.from_dict(rows, "index"), 2), Text(limits, "note")]
    for place, fit in enumerate(ranking.with_draws(result)[:_MOST_DRAWN]):
        closer = place == 0 or not sampled(fit).diagnostics.converged
        draw: list[Callable[[Fitted], Any]] = [
            plots.pareto_k,
            plots.loo_pit,
            *([plots.trace, plots.rank, plots.pairs] if closer else []),
        ]
        blocks.append(Fold(f"Plots for {fit.name}", _drawn(partial(function, fit) for function in draw)))
    return Section("Diagnostics", blocks)


def _methods(result: Compared) -> Section:
    text, fits = methods.paragraph(result), list(result.detailed.values())
    versions = ", ".join(f"{name} {version}" for name, version in fits[0].record.versions.items())
    blocks: list[Block] = [Text(f"{fit.name}: {wording.prior_line(fit.record.priors)}", "code") for fit in fits]
    stated = (wording.likelihood_line(fit.record.observations, fit.record.likelihood, fit.name) for fit in fits)
    blocks += [Text(line, "code") for line in stated if line]
    formulas = {fit.record.program: fit for fit in fits if fit.record.terms is not None}  # they share a program
    for fit in [*(fit for fit in fits if fit.record.terms is None), *formulas.values()]:
        name = fit.name if fit.record.terms is None else "the formulas"
        whole = (
            [Fold("With its includes", [Text(fit.record.program, "code")])]
            if fit.record.program != fit.record.source
            else []
        )
        blocks.append(Fold(f"Stan source of {name}", [Text(fit.record.source, "code"), *whole]))
    blocks.append(
        Text(f"Seed {', '.join(dict.fromkeys(str(fit.record.settings.seed) for fit in fits))}. {versions}.", "note")
    )
    return Section("Methods and priors", [Text(text), Text("\n".join(methods.references(text)), "note"), *blocks])


def standard(result: Compared, view: View) -> list[Section]:
    return [
        _answer(result),
        estimates.section(result, view.negligible),
        _comparison(result),
        _data(result),
        _checks(result, view),
        _sensitivity(result),
        _diagnostics(result),
        _methods(result),
    ]
