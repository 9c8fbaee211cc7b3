"""The one picture that answers a comparison: the data, with the fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pymodels.analysis import differences, estimates, layouts, naming, predictive, ranking, sizes
from pymodels.analysis.fitting import sampled
from pymodels.analysis.layouts import Layout
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.base.arrays import Floats
from pymodels.base.errors import Refusal
from pymodels.data.observations import Factor, Observations
from pymodels.models.noises import NOISES, NORMAL
from pymodels.plots import arguments, designs, style
from pymodels.plots.designs import Estimate, Scene

_QUANTILES = (0.025, 0.5, 0.975)
_MOST_OVERLAID = 6  # curves with their bands in one panel
_PREDICTED = {"name": "predicted median", "interval": "range of 95% of new observations"}
_WIDEST = [0, len(predictive.LEVELS), -1]  # of the nested bands' edges


@dataclass(frozen=True)
class Answer:
    plot: Any
    caption: str


def shown_fit(result: Compared) -> Fitted:
    """The one that the verdict's sizes come from."""
    if not (fits := ranking.with_draws(result)):
        raise Refusal("No model has draws to show.")
    return sizes.source(result) or fits[0]


def _model(fit: Fitted) -> str:
    words = naming.model(fit.record, with_noise=fit.record.noise != NORMAL.name)
    return words if words == fit.name or fit.record.family == "curves" else f"the model “{words}”"


def _draws(fit: Fitted) -> dict[str, Floats]:
    """Each variable as draws by entries."""
    return {one.name: one.values.reshape(np.prod(one.values.shape[:2]), -1) for one in estimates.variables(fit)}


def _of_levels(fit: Fitted, data: Observations) -> Estimate:
    found, is_logged = _draws(fit), NOISES[fit.record.noise].is_logged
    count = 1 if data.group is None else len(data.labels)
    if levels := differences.levels(estimates.variables(fit), data, is_logged):
        values = levels[1].reshape(-1, len(levels[0]))[:, -count:]  # one sample's first level is the null value
    elif name := next((name for name in ("proportion", "means", "rate", "mu") if name in found), None):
        values = np.exp(found[name]) if is_logged else found[name]
    else:
        raise Refusal(f"{fit.name} has no mean to draw.")
    edges = np.broadcast_to(np.quantile(values, _QUANTILES, axis=0), (3, count))
    return Estimate(np.arange(count, dtype=float), edges[:, None, None], designs.centre(fit))


def _of_correlation(fit: Fitted, x: Floats) -> Estimate:
    found, at = _draws(fit), np.linspace(x.min(), x.max())
    lines = found["mu"] + found.get("slope", 0) * (at - x.mean())
    return Estimate(at, np.quantile(lines, _QUANTILES, axis=0)[:, None, None], "fitted line")


def _of_curves(fit: Fitted, layout: Layout) -> Estimate:
    shape = (3, len(layout.panel.labels), len(layout.colour.labels), -1)
    if fit.can_give("mean_curves") and (found := attempt(predictive.mean_curves, fit)[0]):
        return Estimate(found.at, found.edges.reshape(shape), "fitted curve")
    # A user's program has no curve apart from its noise, and a saved file may hold none.
    bands = [predictive.curve(fit, "posterior", predictive.LEVELS, None, *one) for one in predictive.conditions(fit)]
    if len(bands) != shape[1] * shape[2]:
        raise Refusal(f"{fit.name} has no curve for each condition.")
    return Estimate(bands[0].at, np.stack([one.edges[_WIDEST] for one in bands], axis=1).reshape(shape), **_PREDICTED)


def _of_predictions(fit: Fitted, data: Observations, layout: Layout) -> Estimate:
    """From what a program simulates for its own rows, averaged over those that are drawn at one place."""
    found = predictive.simulated(fit, "posterior", predictive.LEVELS)
    along = (layout.along.codes if data.x is None else data.x)[found.which]
    at, place = np.unique(along.astype(float), return_inverse=True)
    edges = np.full((3, len(layout.panel.labels), len(layout.colour.labels), len(at)), np.nan)
    per_row = found.pointwise.edges[_WIDEST] / data.per_row[found.which]
    for panel, colour in np.ndindex(edges.shape[1:3]):
        rows = ((layout.panel.codes == panel) & (layout.colour.codes == colour))[found.which]
        counts = np.bincount(place[rows], minlength=len(at))
        if rows.any():
            means = [np.bincount(place[rows], edge[rows], len(at))[counts > 0] / counts[counts > 0] for edge in per_row]
            gap = None if data.x is not None else np.nan
            edges[:, panel, colour] = [np.interp(at, at[counts > 0], mean, gap, gap) for mean in means]
    return Estimate(at.astype(float), edges, **_PREDICTED)


def _estimate(fit: Fitted, data: Observations, layout: Layout) -> Estimate:
    if not sampled(fit).diagnostics.converged:
        raise Refusal(f"The fit of {fit.name} is not drawn. {sampled(fit).diagnostics.problem}")
    if fit.record.terms is not None:
        return designs.of_formula(fit)
    if fit.record.family == "correlations" and data.x is not None:
        return _of_correlation(fit, data.x)
    found = None
    if data.x is not None:
        found = attempt(_of_curves, fit, layout)[0]
    elif not fit.record.is_users and len(data.factors) <= 1:
        found = attempt(_of_levels, fit, data)[0]
    return found or _of_predictions(fit, data, layout)


def _layout(fit: Fitted, data: Observations) -> Layout:
    layout = layouts.of(data)
    if fit.record.family == "curves" and _MOST_OVERLAID < len(data.labels) <= predictive.MOST_CURVES:
        return replace(layout, colour=layout.along, panel=data.factors[0], pooled=())
    return layout


def categories(data: Observations) -> Factor:
    """Of a table of counts, in the order of its model."""
    if data.y_labels:
        return Factor(data.y_name, data.y_labels, data.y.astype(np.int64))
    values, codes = np.unique(data.y, return_inverse=True)
    return Factor(data.y_name, tuple(f"{value:.0f}" for value in values), codes)


def _of_table(fit: Fitted, data: Observations) -> Scene:
    """A point for each category's share of each group."""
    groups, kinds = data.factors[0], categories(data)
    counts = np.zeros((len(groups.labels), len(kinds.labels)))
    np.add.at(counts, (groups.codes, kinds.codes), 1)
    group, kind = np.indices(counts.shape).reshape(2, -1)
    along, category = replace(groups, codes=group), replace(kinds, codes=kind)
    shares = Observations((counts / counts.sum(axis=1, keepdims=True)).ravel(), "proportion", (along, category))
    edges = np.quantile(_draws(fit)["proportion"], _QUANTILES, axis=0).reshape(3, -1, len(kinds.labels))
    edges, nothing = np.broadcast_to(edges, (3, *counts.shape)).swapaxes(1, 2), Factor("", ("",), 0 * group)
    is_coloured = len(kinds.labels) <= layouts.MOST_COLOURS
    layout = Layout(along, *((category, nothing) if is_coloured else (nothing, category)), (), None)
    at = np.arange(len(groups.labels), dtype=float)
    estimate = Estimate(at, np.expand_dims(edges, 1 if is_coloured else 2), "fitted proportion")
    found = designs.scene(shares, estimate, layout)
    points = found.marks.points.assign(rows=counts.sum(axis=1)[group][found.marks.points.index])
    return replace(found, data=replace(shares, simulated=data.simulated), marks=replace(found.marks, points=points))


def _histogram(fit: Fitted, data: Observations) -> Answer:
    found, borders = predictive.histogram(fit), predictive.bins(data)
    counts, (low, mean, high), colour = np.histogram(data.y, borders)[0], found.edges, style.colour(0)
    title = "Simulated data" if data.simulated else "Data"
    plot = style.canvas(title, data.y_name, "observations", frame_width=520, frame_height=290)
    bars = plot.quad(borders[:-1], borders[1:], counts, 0, color="#c4c9d0", line_color="white", name="rows")
    plot.varea(found.at, low, high, fill_color=colour, fill_alpha=0.18)
    plot.line(found.at, mean, color=colour, line_width=2.5, name="fitted")
    style.hover(plot, bars, {"from": borders[:-1], "to": borders[1:], "observed": counts, "expected": mean})
    style.key(plot, "observed", "quad", fill_color="#c4c9d0")
    style.key(plot, "expected", "line", color=colour, line_width=2.5)
    style.key(plot, "range of 95% of new data sets", "quad", fill_color=colour, fill_alpha=0.18)
    caption = (
        f"Bars count the observations. The line is what {_model(fit)} expects, and the band holds 95% of new data sets."
    )
    return Answer(plot, caption + (" Censored values count at their limits." if data.has_limits else ""))


def of(result: Compared | Fitted, fit: Fitted | None = None) -> Answer:
    """The plot and its caption. Where the fit cannot be drawn, the data stand alone and the caption says why."""
    fit = result if isinstance(result, Fitted) else fit or shown_fit(result)
    data = predictive.observed(fit)
    if fit.record.terms is None and isinstance(result, Compared) and (named := result.observations):
        data = replace(data, y_name=named.y_name)
    is_sound = sampled(fit).diagnostics.converged
    if len(data.covariates) > 1:
        formula = (
            fit if is_sound and fit.record.terms is not None and attempt(predictive.fitted_means, fit)[0] else None
        )
        return Answer(designs.draw(data, formula), designs.caption(data, formula))
    if fit.record.family == "tables" and data.trials is None and not designs.is_yes_or_no(data):
        if len(categories(data).labels) > 2:
            scene = _of_table(fit, data)
            return Answer(designs.drawn(scene), designs.described(scene, _model(fit)))
        data = replace(data, y=categories(data).codes.astype(float), y_labels=categories(data).labels)
    is_tested = fit.record.family in ("sample", "pairs", "proportions") and data.has_null_value
    is_plain = data.shape == "sample" and not (data.units or data.trials is not None or designs.is_yes_or_no(data))
    if (
        is_sound
        and is_plain
        and not is_tested
        and fit.can_give("histogram")
        and (histogram := attempt(_histogram, fit, data)[0])
    ):
        return histogram
    layout = _layout(fit, data)
    estimate, reason = attempt(_estimate, fit, data, layout)
    scene = replace(designs.scene(data, estimate, layout), null_value=data.null_value if is_tested else None)
    return Answer(designs.drawn(scene), f"{designs.described(scene, _model(fit))} {reason}".strip())


def _given(result: Any) -> Compared | Fitted:
    return (
        arguments.fitted(result)
        if isinstance(getattr(result, "fitted", result), Fitted)
        else arguments.compared(result)
    )


def answer(result: Any) -> Any:
    """The data with the fit: of one model, or of a comparison's best model that has an effect to show."""
    return of(_given(result)).plot


def caption(result: Any) -> str:
    """What the marks of `answer` mean, and which model they come from."""
    return of(_given(result)).caption
