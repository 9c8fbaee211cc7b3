"""What a report says, in order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from pymodels import plots
from pymodels.analysis import checks, curves, estimates, layouts, ranking, scores, sensitivity, verdicts, wording
from pymodels.analysis.fitting import sampled
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.analysis.sensitivity import Sensitivity
from pymodels.inference.residuals import LEVEL
from pymodels.plots.results import by_term
from pymodels.report import classical, designs, methods
from pymodels.report.blocks import Block, Fold, Plots, Section, Table, Text, numbers, rounded

_MOST_DRAWN, _MOST_ROWS = 6, 60  # models, and parameters of one
_MOST_MODELS = 12  # in the table, if some have only an evidence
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
    """The questions that a co-author asks after "which model won?", with their answers."""
    best = ranking.with_draws(result)[0]
    check, widths = attempt(checks.check, best)[0], attempt(sensitivity.of, result)[0]
    answers = {
        "Do other methods agree?": verdicts.details(result),
        "Did the priors decide it?": str(widths or ""),
    }
    has_formulas = designs.has_formulas(result)
    if result.asks_terms or (has_formulas and len(result.fits) == 1):  # the terms and their plot need the room
        answers = {"The data": f"{result.observations}."}
    if check:
        subject = best.name if not has_formulas else "the model" if len(result.fits) == 1 else "the best model"
        answers[f"Does {subject} fit?"] = (
            f"{check.finding} {check.outside[0.8]:.0%} of the points fall outside its 80% band, where about 20% should."
        )
    return [(question, answer) for question, answer in answers.items() if answer]


def _comparison(result: Compared) -> Section:
    described, table = [], ranking.table(result)
    shown = table.head(_MOST_MODELS) if len(result.detailed) < len(result.fits) else table
    for record in (fit.record for fit in ranking.with_draws(result) if fit.record.terms is None):
        is_equation = record.family == "curves" and not record.is_users
        described.append(f"{record.name}: {'y = ' if is_equation else ''}{record.description}")
    blocks: list[Block] = [
        Table(wording.readable(shown)),
        Text(wording.GUIDE + " A ? marks an unreliable value.", "note"),
    ]
    if len(shown) < len(table):
        blocks.insert(0, Text(f"These are the best {len(shown)} of {len(table):,} models. The result's table has all."))
    has_none = table.log_evidence.isna()
    if hidden := has_none[len(shown) :].sum():
        blocks.append(Text(f"{hidden:,} of the other models gave no evidence. The table's notes say why.", "warning"))
    if not ranking.shown_formula(result):  # or else they stand under its plot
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
    return Section(
        "The models" if designs.has_formulas(result) else "The comparison",
        [Text(explanation), *blocks, Text("\n".join(described), "note")],
    )


def _data(result: Compared) -> Section:
    data = result.observations
    if data is None:
        return Section("The data")
    if data.covariates:
        is_drawn = designs.has_formulas(result) and len(data.covariates) == 1  # with the fit, at the top
        return Section("The data", [Text(f"{data}."), *([] if is_drawn else [Plots([plots.scatter(data)])])])
    cells = layouts.cells(data)
    if data.trials is None and any(fit.record.family == "tables" for fit in result.fits.values()):
        counts = pd.crosstab(cells.codes, data.y).rename_axis(index=None, columns=None).iloc[:_MOST_ROWS, :_MOST_ROWS]
        counts.index = pd.Index([cells.labels[code] for code in counts.index])
        counts.columns = pd.Index([data.y_labels[int(y)] if data.y_labels else f"{y:.0f}" for y in counts.columns])
        return Section("The data", [Text(f"{data}."), Table(counts.astype(str))])
    labels = cells.labels if data.factors else [data.y_name]
    groups = dict(zip(labels, replace(data, factors=(cells,)).by_group(), strict=True))
    rows = {label: {"n": len(y), "mean": y.mean(), "sd": y.std(ddof=min(1, len(y) - 1))} for label, y in groups.items()}
    pictures: list[Block] = [
        *([] if designs.has_formulas(result) else [Plots([plots.swarm(data)])]),
        Fold("Box plot and ECDF", [Plots([plots.box(data), plots.ecdf(data)])]),
    ]
    blocks: list[Block] = [
        Text(f"{data}."),
        numbers(pd.DataFrame.from_dict(rows, "index").rename_axis(cells.name if len(data.factors) > 1 else None)),
        *(pictures if len(groups) <= _MOST_GROUPS else []),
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
        blocks += [numbers(classical.tests(data), 3), Text(classical.MEANING, "note")]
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
    return Section("Do the models fit?", blocks)


def _sensitivity(result: Compared) -> Section:
    found, reason = attempt(sensitivity.of, result)
    if result.asks_terms and not (found and found.terms):  # a large set, unless the user has had it all weighed again
        found = next((one for one in result.results.values() if isinstance(one, Sensitivity) and one.terms), found)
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


def _estimates(result: Compared, view: View) -> Section:
    blocks = designs.estimated(result)
    if (shown := ranking.shown_formula(result)) and view.negligible is not None:
        blocks += _drawn(
            partial(plots.difference, shown, label, one.labels[0], factor=one.dimension, negligible=view.negligible)
            for one in estimates.variables(shown)
            if one.role == "levels" and one.dimension != "cell"
            for label in one.labels[1:_MOST_DRAWN]
        )
    fits = [fit for fit in ranking.with_draws(result) if fit.record.terms is None]
    differing = [fit for fit in fits if attempt(estimates.difference, fit)[0]]
    if differing and (data := differing[0].record.observations):
        draw = partial(plots.difference, differing[0])
        later = data.labels[1:_MOST_DRAWN] if data.group is not None else ()
        pairs: Sequence[tuple[str, ...]] = [(label, data.labels[0]) for label in later] or [()]
        makers = [partial(draw, *pair, negligible=view.negligible) for pair in pairs]
        blocks += _drawn(makers + ([partial(draw, relative=True)] if len(later) == 1 else []))
    for fit in fits:
        table, mle = estimates.summary(fit).drop(columns="50%")[:_MOST_ROWS], attempt(scores.maximum_likelihood, fit)[0]
        table = table.join(mle.table.set_axis(["MLE", "its se"], axis=1)) if mle else table
        blocks.append(rounded(table.rename_axis(fit.name)))
        blocks += [Text(note, "warning") for note in curves.open_notes(fit)]
        blocks += [Text(mle.reason, "note")] if mle and mle.reason else []
    return Section("Estimates", blocks)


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
    return Section("Priors and methods", [*blocks, Text(text), Text("\n".join(methods.references(text)), "note")])


def standard(result: Compared, view: View) -> list[Section]:
    if designs.has_formulas(result):
        return [
            designs.answer(result),
            _estimates(result, view),
            _comparison(result),
            _data(result),
            _checks(result, view),
            _sensitivity(result),
            _diagnostics(result),
            _methods(result),
        ]
    return [
        _comparison(result),
        _data(result),
        _checks(result, view),
        _sensitivity(result),
        _estimates(result, view),
        _diagnostics(result),
        _methods(result),
    ]
