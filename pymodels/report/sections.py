"""What a report says, in order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pymodels import plots
from pymodels.analysis import checks, estimates, ranking, scores, sensitivity, verdicts, wording
from pymodels.analysis.fitting import sampled
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.inference.residuals import LEVEL
from pymodels.report import classical, methods
from pymodels.report.blocks import Block, Fold, Plots, Section, Table, Text, numbers

_MOST_DRAWN, _MOST_ROWS = 6, 60  # models, and parameters of one
_MOST_GROUPS = 50  # that a plot of the data can show


@dataclass(frozen=True)
class View:
    negligible: float | Sequence[float] | None = None
    floor: float | None = None
    x_range: Sequence[float] | None = None


def _ranked(result: Compared) -> list[Fitted]:
    return [result.fits[name] for name in ranking.table(result).index if name in result.fits]


def _drawn(makers: Iterable[Callable[[], Any]]) -> list[Block]:
    """The plots that can be made, then why the others cannot."""
    outcomes = [attempt(make) for make in makers]
    reasons = dict.fromkeys(reason for _, reason in outcomes if reason)
    return [Plots([plot for plot, _ in outcomes if plot is not None]), *(Text(reason, "note") for reason in reasons)]


def summary(result: Compared) -> list[tuple[str, str]]:
    """The questions that a co-author asks after "which model won?", with their answers."""
    best = _ranked(result)[0]
    check, widths = attempt(checks.check, best)[0], attempt(sensitivity.of, result)[0]
    answers = {
        "Do other methods agree?": verdicts.details(result),
        "Did the priors decide it?": str(widths or ""),
    }
    if check:
        answers[f"Does {best.name} fit?"] = (
            f"{check.finding} {check.outside[0.8]:.0%} of the points fall outside its 80% band, where about 20% should."
        )
    return [(question, answer) for question, answer in answers.items() if answer]


def _comparison(result: Compared) -> Section:
    described = []
    for record in (fit.record for fit in _ranked(result)):
        is_equation = record.family == "curves" and not record.is_users
        described.append(f"{record.name}: {'y = ' if is_equation else ''}{record.description}")
    blocks: list[Block] = [
        Table(wording.readable(ranking.table(result))),
        Text(wording.GUIDE + " A ? marks an unreliable value.", "note"),
    ]
    has_none = ranking.table(result).log_evidence.isna()
    blocks += [Text(remark, "note") for remark in result.remarks]
    blocks += [
        Text(note, "warning" if has_none[name] else "note") for name, note in verdicts.model_notes(result).items()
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
        " observation."
    )
    return Section("The comparison", [Text(explanation), *blocks, Text("\n".join(described), "note")])


def _data(result: Compared) -> Section:
    data = result.observations
    if data is None or data.x is not None:
        return Section("The data", [Text(f"{data}."), Plots([plots.scatter(data)])] if data else [])
    groups = dict(zip(data.labels if data.group is not None else [data.y_name], data.by_group(), strict=True))
    rows = {label: {"n": len(y), "mean": y.mean(), "sd": y.std(ddof=min(1, len(y) - 1))} for label, y in groups.items()}
    pictures: list[Block] = [
        Plots([plots.swarm(data)]),
        Fold("Box plot and ECDF", [Plots([plots.box(data), plots.ecdf(data)])]),
    ]
    blocks: list[Block] = [
        Text(f"{data}."),
        numbers(pd.DataFrame.from_dict(rows, "index")),
        *(pictures if len(groups) <= _MOST_GROUPS else []),
    ]
    if data.group is not None or any(fit.record.family in ("sample", "pairs") for fit in result.fits.values()):
        blocks += [numbers(classical.tests(data), 3), Text(classical.MEANING, "note")]
    return Section("The data", blocks)


def _checks(result: Compared, view: View) -> Section:
    fits, rows = _ranked(result)[:_MOST_DRAWN], {}
    for fit in _ranked(result):
        if check := attempt(checks.check, fit)[0]:
            rows[fit.name] = {f"outside the {level:.0%} band": f"{share:.0%}" for level, share in check.outside.items()}
            rows[fit.name]["test"] = check.finding
    curves = [fit for fit in fits if fit.record.observations and fit.record.observations.x is not None]
    others = [fit for fit in fits if fit not in curves]
    regression, ecdf = (
        partial(draw, floor=view.floor) for draw in (plots.predictive_regression, plots.predictive_ecdf)
    )
    forms: list[dict[str, Any]] = [{"x_range": view.x_range}, {"difference": True}]
    blocks = [
        Text("Each model simulated new data. The bands hold 50%, 80% and 95% of them; the observations are in black."),
        *_drawn(
            [
                *(partial(regression, fit, **form) for fit in curves for form in forms),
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
    blocks: list[Block] = [Text(reason, "note")] if len(result.fits) > 1 else []
    if found:
        failed = found.table[found.table.log_evidence.isna()]
        lead = "An evidence falls as a prior widens past the values that fit. Here the unshared priors are scaled."
        blocks = [Text(f"{lead} {found}"), Plots([plots.sensitivity(result)])]
        blocks += [Text(f"{row.model} at {row.factor:.2g}×: {row.method}", "note") for row in failed.itertuples()]
    return Section("Did the priors decide it?", blocks)


def _to_its_precision(row: pd.Series) -> pd.Series:
    """As many digits as the posterior sd makes worth reading."""
    place = np.floor(np.log10(row.sd)) - 1 if 0 < row.sd < np.inf else -3
    digits = np.clip(np.floor(np.log10(abs(row.fillna(1)) + 1e-300)) - place + 1, 1, 15)
    form = f".{max(0, -place):.0f}f" if -7 < place < 5 else None
    return pd.Series(
        {
            key: "–" if np.isnan(value) else format(value, form or f".{digits[key] - 1:.0f}e")
            for key, value in row.items()
        }
    )


def _estimates(result: Compared, view: View) -> Section:
    blocks: list[Block] = []
    differing = [fit for fit in _ranked(result) if attempt(estimates.difference, fit)[0]]
    if differing and (data := differing[0].record.observations):
        draw = partial(plots.difference, differing[0])
        later = data.labels[1:_MOST_DRAWN] if data.group is not None else ()
        pairs: Sequence[tuple[str, ...]] = [(label, data.labels[0]) for label in later] or [()]
        makers = [partial(draw, *pair, negligible=view.negligible) for pair in pairs]
        blocks += _drawn(makers + ([partial(draw, relative=True)] if len(later) == 1 else []))
    for fit in _ranked(result):
        table, mle = estimates.summary(fit).drop(columns="50%")[:_MOST_ROWS], attempt(scores.maximum_likelihood, fit)[0]
        table = table.join(mle.table.set_axis(["MLE", "its se"], axis=1)) if mle else table
        blocks.append(Table(table.apply(_to_its_precision, axis=1).rename_axis(fit.name)))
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
        for fit in _ranked(result)
    }
    limits = (
        "A fit gets an evidence only with R-hat at most 1.01 and enough effective draws. LOO needs Pareto k below 0.7."
    )
    blocks: list[Block] = [numbers(pd.DataFrame.from_dict(rows, "index"), 2), Text(limits, "note")]
    for place, fit in enumerate(_ranked(result)[:_MOST_DRAWN]):
        closer = place == 0 or not sampled(fit).diagnostics.converged
        draw: list[Callable[[Fitted], Any]] = [
            plots.pareto_k,
            plots.loo_pit,
            *([plots.trace, plots.rank, plots.pairs] if closer else []),
        ]
        blocks.append(Fold(f"Plots for {fit.name}", _drawn(partial(function, fit) for function in draw)))
    return Section("Diagnostics", blocks)


def _methods(result: Compared) -> Section:
    text, fits = methods.paragraph(result), list(result.fits.values())
    versions = ", ".join(f"{name} {version}" for name, version in fits[0].record.versions.items())
    blocks: list[Block] = [Text(f"{fit.name}: {wording.prior_line(fit.record.priors)}", "code") for fit in fits]
    stated = (wording.likelihood_line(fit.record.observations, fit.record.likelihood, fit.name) for fit in fits)
    blocks += [Text(line, "code") for line in stated if line]
    for fit in fits:
        whole = (
            [Fold("With its includes", [Text(fit.record.program, "code")])]
            if fit.record.program != fit.record.source
            else []
        )
        blocks.append(Fold(f"Stan source of {fit.name}", [Text(fit.record.source, "code"), *whole]))
    blocks.append(
        Text(f"Seed {', '.join(dict.fromkeys(str(fit.record.settings.seed) for fit in fits))}. {versions}.", "note")
    )
    return Section("Priors and methods", [*blocks, Text(text), Text("\n".join(methods.references(text)), "note")])


def standard(result: Compared, view: View) -> list[Section]:
    return [
        _comparison(result),
        _data(result),
        _checks(result, view),
        _sensitivity(result),
        _estimates(result, view),
        _diagnostics(result),
        _methods(result),
    ]
