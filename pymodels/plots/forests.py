"""Many estimates at once, each with its interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from bokeh.models import Label, Range1d

from pymodels.analysis import differences, estimates, predictive
from pymodels.analysis.records import Fitted
from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.inference.variables import Variable
from pymodels.models.noises import NOISES
from pymodels.plots import answers, arguments, style

_MOST_LEVELS = 50  # whose pairs are all shown; 1,225 rows fill twenty pages
_MOST_PAIRS, _LONGEST = 15, 40  # past these counts of pairs or of letters, pairs are listed under their second member
_TALLEST = 1400  # pixels of a panel, which is still legible on one printed page
_FEW_ROWS = 12  # these get more room


@dataclass(frozen=True)
class _Row:
    name: str
    centre: float  # the mean of a difference, or the median of a ratio
    low: float
    high: float
    heading: str = ""
    label: str = ""  # under that heading


@dataclass(frozen=True)
class _Forest:
    """Estimates that can share an axis."""

    title: str
    x_label: str
    is_ratio: bool
    rows: list[_Row]


def _row(name: str, draws: Floats, is_ratio: bool, heading: str = "", label: str = "") -> _Row:
    low, median, high = np.quantile(draws, [0.025, 0.5, 0.975])
    return _Row(name, median if is_ratio else draws.mean(), low, high, heading, label)


def _pairs(title: str, x_label: str, labels: Sequence[str], values: Floats, is_ratio: bool) -> _Forest:
    """Each level against each earlier one."""
    sign, words, against = ("/", "divided by", np.divide) if is_ratio else ("−", "minus", np.subtract)
    references = range(len(labels) - 1 if len(labels) <= _MOST_LEVELS else 1)
    pairs = [(earlier, later) for earlier in references for later in range(earlier + 1, len(labels))]
    is_headed = len(pairs) > _MOST_PAIRS or sum(sorted(map(len, labels))[-2:]) > _LONGEST
    rows = [
        _row(
            f"{labels[later]} {sign} {labels[earlier]}",
            against(values[..., later], values[..., earlier]),
            is_ratio,
            *((f"{words} {labels[earlier]}", labels[later]) if is_headed else ("", "")),
        )
        for earlier, later in pairs
    ]
    if len(labels) > _MOST_LEVELS:
        title += f": each of {len(labels):,} against the first, as all their pairs are too many"
    return _Forest(title, x_label, is_ratio, rows)


def _of_levels(fit: Fitted, factor: str, labels: Sequence[str], values: Floats) -> _Forest:
    record, y_name = fit.record, predictive.observed(fit).y_name
    noise, by = NOISES[record.noise], f" by {factor}" if factor else ""
    if noise.has_trials or record.family == "tables":
        with np.errstate(divide="ignore"):
            return _pairs(f"Odds ratios{by}", f"odds ratio of {y_name}", labels, values / (1 - values), True)
    if noise.is_discrete or record.family == "counts":
        return _pairs(f"Rate ratios{by}", f"ratio of the rates of {y_name}", labels, values, True)
    kind = "median" if noise.is_logged else "mean"
    return _pairs(f"Differences{by}", f"difference in {kind} {y_name}", labels, values, False)


def _for_one_sd(fit: Fitted, label: str) -> float:
    """A slope's label is its covariates, and then any levels at which it holds."""
    sds = {one.name: float(one.values.std(ddof=1)) for one in predictive.observed(fit).covariates}
    term = label.partition(" | ")[0]
    return sds[term] if term in sds else prod(sds[name] for name in term.split(":"))


def _slopes(fit: Fitted, slopes: Variable) -> _Forest:
    noise, y_name = NOISES[fit.record.noise], predictive.observed(fit).y_name
    changes = {label: slopes.values[..., place] * _for_one_sd(fit, label) for place, label in enumerate(slopes.labels)}
    rows = [_row(name, np.exp(one) if noise.is_discrete else one, noise.is_discrete) for name, one in changes.items()]
    what = f"change in {noise.scale} {y_name}"
    if noise.is_discrete:
        what = f"{'odds' if noise.has_trials else 'rate'} ratio of {y_name}"
    return _Forest("Slopes", f"{what} for one sd of the covariate", noise.is_discrete, rows)


def _forests(fit: Fitted) -> Iterator[_Forest]:
    record, data = fit.record, predictive.observed(fit)
    found = {one.name: one for one in estimates.variables(fit)}
    if record.terms is not None:
        for one in found.values():
            if one.role == "levels" and one.dimension != "cell":
                yield _of_levels(fit, one.dimension, one.labels, one.values)
        if "slope" in found:
            yield _slopes(fit, found["slope"])
    elif record.differing is not None:
        for name in record.differing:
            is_ratio = f"{name}_ratio" in found
            x_label = f"{'ratio of' if is_ratio else 'difference in'} {name}"
            yield _pairs(f"{name} by {data.group_name}", x_label, found[name].labels, found[name].values, is_ratio)
    elif record.family == "correlations" and "rho" in found:
        row = _row(f"{data.y_name} with {data.x_name}", found["rho"].values, False)
        yield _Forest("Correlation", "correlation (rho)", False, [row])
    elif record.family == "proportions" and "odds_ratio" in found:
        row = _row(f"{data.y_name} against {data.null_value:g}", found["odds_ratio"].values, True)
        yield _Forest("Odds ratio", f"odds ratio of {data.y_name}", True, [row])
    elif record.family == "tables" and record.has_effect and found["proportion"].labels != data.labels:
        first, *later = answers.categories(data).labels
        shares = found["proportion"].values.reshape(-1, len(data.labels), 1 + len(later))
        for place, label in enumerate(later, 1):
            odds = shares[..., place] / shares[..., 0]
            yield _pairs(f"Odds of {label} against {first}", "odds ratio", data.labels, odds, True)
    elif record.has_effect is not False and (
        levels := differences.levels(list(found.values()), data, NOISES[record.noise].is_logged)
    ):
        yield _of_levels(fit, data.group_name if data.labels else "", *levels)


def _pages(rows: list[_Row]) -> list[list[_Row | str]]:
    """The rows with their headings. A long list goes on in another panel, from a heading."""
    most = _TALLEST // style.row_height([row.label or row.name for row in rows])
    pages: list[list[_Row | str]] = [[]]
    for heading in dict.fromkeys(row.heading for row in rows):
        under = [row for row in rows if row.heading == heading]
        for start in range(0, len(under), most):
            part: list[_Row | str] = [*([heading] if heading else []), *under[start : start + most]]
            if pages[-1] and len(pages[-1]) + len(part) > most:
                pages.append([])
            pages[-1] += part
    return pages


def _panel(found: _Forest, title: str, lines: list[_Row | str], colour: str) -> Any:
    null = 1 if found.is_ratio else 0
    ends = np.array([null, *(end for row in found.rows for end in (row.low, row.high) if np.isfinite(end))], float)
    ends = np.log(ends[ends > 0]) if found.is_ratio else ends
    span = np.array([ends.min(), ends.max()]) + np.array([-0.05, 0.05]) * (np.ptp(ends) or 1)
    span = np.exp(span) if found.is_ratio else span
    x_label = found.x_label + (" (log scale)" if found.is_ratio else "")
    plot = style.canvas(title, x_label, "", x_range=Range1d(*span), x_axis_type="log" if found.is_ratio else "linear")
    if found.is_ratio:
        ticks = style.log_ticks(*span)
        plot.xaxis.update(ticker=list(ticks), major_label_overrides=ticks)
    labels = ["" if isinstance(line, str) else line.label or line.name for line in lines]
    style.label_rows(plot, labels, 28 if len(found.rows) <= _FEW_ROWS else 0)
    style.rule(plot, "height", null)
    looks = {"text_font_size": "11px", "text_font_style": "bold", "text_color": style.INK, "text_baseline": "middle"}
    for place, line in enumerate(lines):
        if isinstance(line, str):
            text = style.within(line, int(1.2 * style.WIDTH))
            plot.add_layout(Label(x=4, x_units="screen", y=place, text=text, background_fill_color="white", **looks))
    rows = {place: line for place, line in enumerate(lines) if isinstance(line, _Row)}
    centre = "median" if found.is_ratio else "mean"
    source = {"row": np.array(list(rows)), centre: np.array([row.centre for row in rows.values()])}
    source |= {end: np.array([getattr(row, end) for row in rows.values()]) for end in ("low", "high")}
    plot.segment("low", "row", "high", "row", source=source, color=colour, line_width=2)
    dots = plot.scatter(centre, "row", source=source, color=colour, size=8, name="estimates")
    facts = {centre: style.Column(centre), "2.5%": style.Column("low"), "97.5%": style.Column("high")}
    style.hover(plot, dots, {"of": [row.name for row in rows.values()], **facts})
    style.key(plot, f"posterior {centre}", color=colour, size=8)
    style.key(plot, "95% credible interval", "line", color=colour, line_width=2)
    style.key(plot, "no effect", "line", color=style.MUTED, line_dash="dashed")
    return plot


def forest(fit: Any) -> Any:
    """Every pair of groups, levels or conditions, and each slope, with 95% intervals.

    Counted outcomes and a curve's positive parameters are compared by ratios, on a log axis. Slopes are for one sd of
    their covariate, so that they can share an axis.
    """
    fit, plots = arguments.fitted(fit), []
    for found in (one for one in _forests(fit) if one.rows):
        pages = _pages(found.rows)
        for number, lines in enumerate(pages, 1):
            title = found.title + (f" ({number} of {len(pages)})" if len(pages) > 1 else "")
            plots.append(_panel(found, title, lines, style.colour(fit.place)))
    if not plots:
        raise InputError(f"{fit.name} has no differences or slopes to show.")
    return style.grid(plots, 1)
