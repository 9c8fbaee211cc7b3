"""What a report says, in order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pymodels import plots
from pymodels.analysis import wording
from pymodels.analysis.checks import LEVEL
from pymodels.api.comparison import Comparison
from pymodels.api.fit import Fit, attempt
from pymodels.report import classical, methods
from pymodels.report.blocks import Block, Fold, Plots, Section, Table, Text, numbers

_MOST_DRAWN, _MOST_ROWS = 6, 60  # models, and parameters of one


@dataclass(frozen=True)
class View:
    negligible: float | Sequence[float] | None = None
    floor: float | None = None
    x_range: Sequence[float] | None = None


def _ranked(result: Comparison) -> list[Fit]:
    return [result.fits[name] for name in result.table.index if name in result.fits]


def _drawn(makers: Iterable[Callable[[], Any]]) -> list[Block]:
    """The plots that can be made, then why the others cannot."""
    outcomes = [attempt(make) for make in makers]
    reasons = dict.fromkeys(reason for _, reason in outcomes if reason)
    return [Plots([plot for plot, _ in outcomes if plot is not None]), *(Text(reason, "note") for reason in reasons)]


def summary(result: Comparison) -> list[tuple[str, str]]:
    """The questions that a co-author asks after "which model won?", with their answers."""
    best = _ranked(result)[0]
    check, sensitivity = attempt(best.check)[0], attempt(result.sensitivity)[0]
    answers = {
        "Do other methods agree?": wording.details(result.table, result.averaged),
        "Did the priors decide it?": str(sensitivity or ""),
    }
    if check:
        answers[f"Does {best.name} fit?"] = (
            f"{check.finding} {check.outside[0.8]:.0%} of the points fall outside its 80% band, where about 20% should."
        )
    return [(question, answer) for question, answer in answers.items() if answer]


def _comparison(result: Comparison) -> Section:
    described = [
        f"{fit.name}: {'y = ' * (fit.record.family == 'curves' and not fit.record.stan_data)}{fit.record.description}"
        for fit in _ranked(result)
    ]
    blocks: list[Block] = [
        Table(wording.readable(result.table)),
        Text(wording.GUIDE + " A ? marks an unreliable value.", "note"),
    ]
    blocks += [Text(note, "warning" if "No evidence" in note else "note") for note in [*result.remarks, *result.notes]]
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


def _data(result: Comparison) -> Section:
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
        *pictures[: 2 * (len(groups) <= 50)],
    ]
    if data.group is not None or any(fit.record.family in ("sample", "pairs") for fit in result.fits.values()):
        blocks += [numbers(classical.tests(data), 3), Text(classical.MEANING, "note")]
    return Section("The data", blocks)


def _checks(result: Comparison, view: View) -> Section:
    fits, rows = _ranked(result)[:_MOST_DRAWN], {}
    for fit in _ranked(result):
        if check := attempt(fit.check)[0]:
            rows[fit.name] = {f"outside the {level:.0%} band": f"{share:.0%}" for level, share in check.outside.items()}
            rows[fit.name]["test"] = check.finding
    curves = [fit for fit in fits if fit.observations and fit.observations.x is not None]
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


def _sensitivity(result: Comparison) -> Section:
    found, reason = attempt(result.sensitivity)
    blocks: list[Block] = [Text(reason, "note")] * (len(result.fits) > 1)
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


def _estimates(result: Comparison, view: View) -> Section:
    blocks: list[Block] = []
    differing = [fit for fit in _ranked(result) if attempt(fit.difference)[0]]
    if differing and (data := differing[0].observations):
        draw = partial(plots.difference, differing[0])
        later = data.labels[1:_MOST_DRAWN] if data.group is not None else ()
        pairs: Sequence[tuple[str, ...]] = [(label, data.labels[0]) for label in later] or [()]
        makers = [partial(draw, *pair, negligible=view.negligible) for pair in pairs]
        blocks += _drawn(makers + [partial(draw, relative=True)] * (len(later) == 1))
    for fit in _ranked(result):
        table, mle = fit.summary().drop(columns="50%")[:_MOST_ROWS], attempt(fit.mle)[0]
        table = table.join(mle.table.set_axis(["MLE", "its se"], axis=1)) if mle else table
        blocks.append(Table(table.apply(_to_its_precision, axis=1).rename_axis(fit.name)))
        blocks += [Text(mle.reason, "note")] if mle and mle.reason else []
    return Section("Estimates", blocks)


def _diagnostics(result: Comparison) -> Section:
    rows = {
        fit.name: {
            "R-hat": f"{fit.diagnostics.r_hat:.3f}",
            "bulk ESS": f"{fit.diagnostics.ess_bulk:,.0f}",
            "tail ESS": f"{fit.diagnostics.ess_tail:,.0f}",
            "divergences": fit.diagnostics.divergences,
            "largest Pareto k": result.table.max_pareto_k[fit.name],
            "sampler": fit.diagnostics.sampler,
        }
        for fit in _ranked(result)
    }
    limits = (
        "A fit gets an evidence only with R-hat at most 1.01 and enough effective draws. LOO needs Pareto k below 0.7."
    )
    blocks: list[Block] = [numbers(pd.DataFrame.from_dict(rows, "index"), 2), Text(limits, "note")]
    for place, fit in enumerate(_ranked(result)[:_MOST_DRAWN]):
        closer = place == 0 or not fit.diagnostics.converged
        draw: list[Callable[[Fit], Any]] = [
            plots.pareto_k,
            plots.loo_pit,
            *[plots.trace, plots.rank, plots.pairs] * closer,
        ]
        blocks.append(Fold(f"Plots for {fit.name}", _drawn(partial(function, fit) for function in draw)))
    return Section("Diagnostics", blocks)


def _methods(result: Comparison) -> Section:
    text, fits = methods.paragraph(result), list(result.fits.values())
    versions = ", ".join(f"{name} {version}" for name, version in fits[0].record.versions.items())
    blocks: list[Block] = [Text(f"{fit.name}: {wording.prior_line(fit.priors)}", "code") for fit in fits]
    stated = (wording.likelihood_line(fit.observations, fit.likelihood, fit.name) for fit in fits)
    blocks += [Text(line, "code") for line in stated if line]
    for fit in fits:
        whole = [Fold("With its includes", [Text(fit.record.program, "code")])] * ("#include" in fit.record.source)
        blocks.append(Fold(f"Stan source of {fit.name}", [Text(fit.record.source, "code"), *whole]))
    blocks.append(Text(f"Seed {', '.join(dict.fromkeys(str(fit.seed) for fit in fits))}. {versions}.", "note"))
    return Section("Priors and methods", [*blocks, Text(text), Text("\n".join(methods.references(text)), "note")])


def standard(result: Comparison, view: View) -> list[Section]:
    return [
        _comparison(result),
        _data(result),
        _checks(result, view),
        _sensitivity(result),
        _estimates(result, view),
        _diagnostics(result),
        _methods(result),
    ]
