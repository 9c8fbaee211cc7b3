"""Data by their factors or against a covariate, with their units' means and what a model fits to them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import Range1d

from pymodels.analysis import layouts, predictive, ranking
from pymodels.analysis.layouts import Layout
from pymodels.analysis.records import Compared, Fitted
from pymodels.base.arrays import Floats
from pymodels.data.observations import Observations
from pymodels.models.noises import NOISES
from pymodels.plots import arguments, axes, marks, style

_MOST_LABELS = 60  # of levels; among more, only some are named
_UPRIGHT_LETTERS = 36  # that fit side by side under a panel on a phone
_SIZES = {1: {"frame_width": 520, "frame_height": 290}, 2: {"frame_width": style.WIDTH, "frame_height": 250}}
_ROW_HEIGHT, _CELL_HEIGHT = 24, 12  # pixels for a level that lies on its side, and for each colour in it
_BAND_ALPHA = 0.18


@dataclass(frozen=True)
class Estimate:
    """What a model says of each cell, or along the covariate."""

    at: Floats  # values of the covariate, or else the codes of the levels
    edges: Floats  # 2.5%, 50% and 97.5%, by the layout's panel, its colour and `at`
    name: str = "fitted mean"
    interval: str = "95% credible interval"


@dataclass(frozen=True)
class Scene:
    data: Observations  # with counts as proportions or rates
    layout: Layout
    marks: marks.Marks
    estimate: Estimate | None = None
    null_value: float | None = None

    @property
    def is_pooled(self) -> bool:
        """Whether a point is the proportion of several rows."""
        return "rows" in self.marks.points

    @property
    def is_sideways(self) -> bool:
        """Levels that are many, or have long names, go down the side."""
        labels = self.layout.along.labels
        longest = max((len(word) for label in labels for word in label.split()), default=0)
        is_crowded = len(labels) * max(longest + 1, max(map(len, labels)) / 2) > _UPRIGHT_LETTERS
        return self.data.x is None and is_crowded

    def colour(self, place: int, plain: str) -> str:
        return style.colour(place) if len(self.layout.colour.labels) > 1 else plain


def is_yes_or_no(data: Observations) -> bool:
    return bool(np.isin(data.as_rates().y, (0, 1)).all()) and data.offset is None and not data.has_limits


def as_shown(data: Observations) -> Observations:
    if is_yes_or_no(data) and data.trials is None:
        event = f"{data.y_name} = {data.y_labels[1]}" if len(data.y_labels) == 2 else data.y_name
        return replace(data, y_name=f"proportion {event}")
    if data.paired and data.contrast and data.contrast.labels[0] not in data.y_name:
        return replace(data, y_name=f"{data.y_name}: {' − '.join(data.contrast.labels[::-1])}")
    return data.as_rates()


def scene(data: Observations, estimate: Estimate | None = None, layout: Layout | None = None) -> Scene:
    layout, shown = layout or layouts.of(data), as_shown(data)
    return Scene(shown, layout, (marks.of_events if is_yes_or_no(data) else marks.of_rows)(shown, layout), estimate)


def centre(fit: Fitted) -> str:
    noise = NOISES[fit.record.noise]
    if noise.has_trials or fit.record.family in ("proportions", "tables"):
        return "fitted proportion"
    return "fitted median" if noise.is_logged else "fitted mean"


def of_formula(fit: Fitted) -> Estimate:
    found = predictive.fitted_means(fit)
    return Estimate(found.at, found.edges, centre(fit))


def _title(data: Observations, shown: int, units: int = 0, all_units: int = 0) -> str:
    title = "Simulated data" if data.simulated else "Data"
    if shown < len(data.y):
        title += f": {shown:,} of {len(data.y):,} points"
    return title + (f", from {units:,} of {all_units:,} units" if units < all_units else "")


def _scene_title(scene: Scene) -> str:
    points, unit = scene.marks.points, scene.layout.unit
    if scene.is_pooled:
        return _title(scene.data, len(scene.data.y) if len(points) < marks.MOST_ROWS else points.rows.sum())
    return _title(scene.data, len(points), points.unit.nunique(), len(unit.labels) if unit else 0)


class _Panel:
    """Its methods take places along the levels or the covariate, and values of y, whichever way up it lies."""

    def __init__(self, scene: Scene, title: str, size: dict[str, int]) -> None:
        data, along = scene.data, scene.layout.along
        self.scene, self._place = scene, lambda x: x
        if data.x is not None:
            self.plot, self._place = axes.against_x(title, data, data.y_name, data.x.min(), **size)
            return
        stride = -(-len(along.labels) // _MOST_LABELS)
        labels = [label if place % stride == 0 else "" for place, label in enumerate(along.labels)]
        if scene.is_sideways:
            self.plot = style.canvas(title, data.y_name, along.name, frame_width=style.WIDTH)
            style.label_rows(self.plot, labels, max(_ROW_HEIGHT, _CELL_HEIGHT * len(scene.layout.colour.labels)))
            self.plot.frame_height = max(style.HEIGHT, self.plot.frame_height // stride)
            return
        narrow = {"frame_width": min(size["frame_width"], 180 + 100 * len(labels) * len(scene.layout.colour.labels))}
        self.plot = style.canvas(title, along.name, data.y_name, **size | narrow)
        self.plot.x_range, self.plot.xgrid.visible = Range1d(-0.55, len(labels) - 0.45), False
        self.plot.xaxis.update(ticker=list(range(len(labels))), major_label_text_color=style.INK)
        letters = _UPRIGHT_LETTERS // len(labels)
        self.plot.xaxis.major_label_overrides = {at: style.wrapped(text, letters) for at, text in enumerate(labels)}

    def xy(self, along: Any, y: Any) -> tuple[Any, Any]:
        return (
            (np.asarray(y), np.asarray(along))
            if self.scene.is_sideways
            else (self._place(np.asarray(along)), np.asarray(y))
        )

    def _where(self, along: Any, colour: int) -> dict[str, Any]:
        """For hover."""
        data, layout = self.scene.data, self.scene.layout
        if data.x is None:
            facts = {layout.along.name: np.array(layout.along.labels)[np.round(np.asarray(along)).astype(int)]}
        else:
            facts = {data.x_name: np.asarray(along)}
        return {name: one for name, one in (facts | {layout.colour.name: layout.colour.labels[colour]}).items() if name}

    def _dots(self, table: pd.DataFrame, place: int, y_name: str, **looks: Any) -> None:
        unit, facts = self.scene.layout.unit, self._where(table.x, place)
        if unit and self.scene.marks.points.unit.any():
            facts[unit.name] = np.array(unit.labels)[table.unit]
        facts[y_name] = style.X if self.scene.is_sideways else style.Y
        facts |= {"rows": table.rows} if "rows" in table else {}
        style.hover(self.plot, self.plot.scatter(*self.xy(table.x, table.y), **looks), facts)

    def add_data(self, panel: int, place: int) -> None:
        scene, found, y_name = self.scene, self.scene.marks, self.scene.data.y_name
        points, means, joined = (
            table[(table.panel == panel) & (table.colour == place)]
            for table in (found.points, found.means, found.joined)
        )
        colour = scene.colour(place, style.MUTED)
        size, alpha = (9, 0.7) if scene.is_pooled else (6, 0.6) if len(found.points) < 300 else (3, 0.3)
        if paths := [self.xy(path.x, path.y) for _, path in joined.groupby("unit")]:
            xs, ys = map(list, zip(*paths, strict=True))
            self.plot.multi_line(xs, ys, color=colour, alpha=0.25 if len(paths) < 40 else 0.1, name="repeats")
        if scene.data.y_error is not None:
            ends = (*self.xy(points.x, points.y - points.error), *self.xy(points.x, points.y + points.error))
            self.plot.segment(*ends, color=colour, alpha=alpha, name="errors")
        shape = {"marker": style.markers(points.side.values), "angle": -np.pi / 2 * scene.is_sideways}
        size += 2 * scene.data.has_limits  # or a triangle would pass for a dot
        self._dots(points, place, y_name, size=size, alpha=alpha, color=colour, line_color=None, name="rows", **shape)
        if len(means):
            ring = {"fill_color": "white", "line_color": scene.colour(place, style.INK), "line_width": size / 4}
            self._dots(means, place, f"mean {y_name}", size=1.6 * size, name="unit means", **ring)

    def add_estimate(self, estimate: Estimate, panel: int, place: int) -> None:
        scene, plot, colour = self.scene, self.plot, style.colour(place)
        low, middle, high = np.where(np.isfinite(estimate.edges), estimate.edges, np.nan)[:, panel, place]
        at = estimate.at + (marks.dodge(place, scene.layout) if scene.data.x is None else 0)
        if scene.data.x is not None:
            plot.varea(self._place(at), low, high, fill_color=colour, fill_alpha=_BAND_ALPHA)
            drawn = plot.line(*self.xy(at, middle), color=colour, line_width=2.5, name="fitted")
        else:
            if len(scene.layout.colour.labels) > 1 and not scene.is_sideways:  # lines show an interaction
                plot.line(*self.xy(at, middle), color=colour, line_width=1.5)
            plot.segment(*self.xy(at, low), *self.xy(at, high), color=colour, line_width=2.5)
            looks = {"marker": "diamond", "size": 17, "fill_color": colour, "line_color": "white"}
            drawn = plot.scatter(*self.xy(at, middle), name="fitted", **looks)
        style.hover(plot, drawn, self._where(at, place) | {estimate.name: middle, "2.5%": low, "97.5%": high})


def _add_key(root: Any, scene: Scene) -> None:
    layout, estimate = scene.layout, scene.estimate
    for place, label in enumerate(layout.colour.labels if len(layout.colour.labels) > 1 else ()):
        style.key(root, f"{layout.colour.name}: {label}", "quad", fill_color=style.colour(place))
    style.key(root, "observed proportion" if scene.is_pooled else "observation", color=style.MUTED, size=6)
    style.key_limits(root, scene.data.censored, scene.is_sideways)
    if layout.unit and len(scene.marks.means):
        style.key(root, f"mean of one {layout.unit.name}", fill_color="white", line_color=style.INK, size=9)
    if layout.unit and len(scene.marks.joined):
        style.key(root, f"the same {layout.unit.name}", "line", color=style.MUTED, alpha=0.5)
    colour = style.INK if len(layout.colour.labels) > 1 else style.colour(0)
    if estimate and scene.data.x is None:
        style.key(root, estimate.name, marker="diamond", color=colour, size=14)
        style.key(root, estimate.interval, "line", color=colour, line_width=2.5)
    elif estimate:
        style.key(root, estimate.name, "line", color=colour, line_width=2.5)
        style.key(root, estimate.interval, "quad", fill_color=colour, fill_alpha=_BAND_ALPHA)
    if scene.null_value is not None:
        style.key(root, f"null value, {scene.null_value:g}", "line", color=style.MUTED, line_dash="dashed")


def drawn(scene: Scene) -> Any:
    layout, plots = scene.layout, []
    count = len(layout.panel.labels)
    columns = 1 if scene.is_sideways else min(count, 2 if count == 4 else 3)
    for index, label in enumerate(layout.panel.labels):
        titles = [*([] if index else [_scene_title(scene)]), *([f"{layout.panel.name} = {label}"] if count > 1 else [])]
        panel = _Panel(scene, ". ".join(titles), _SIZES.get(columns, style.SMALL))
        plots.append(panel.plot)
        panel.plot.update(x_range=plots[0].x_range, y_range=plots[0].y_range)
        for place in range(len(layout.colour.labels)):
            panel.add_data(index, place)
        for place in range(len(layout.colour.labels)):
            if scene.estimate:
                panel.add_estimate(scene.estimate, index, place)
        if scene.null_value is not None:
            style.rule(panel.plot, "height" if scene.is_sideways else "width", scene.null_value)
            panel.plot.scatter(*panel.xy([0], [scene.null_value]), alpha=0)  # keeps it in view
    root = style.grid(plots, columns)
    _add_key(root, scene)
    return root


def described(scene: Scene, model: str = "") -> str:
    """What the marks of `drawn` mean."""
    layout, estimate = scene.layout, scene.estimate
    dots = "differences within pairs" if scene.data.paired else "observations"
    if scene.is_pooled:
        dots = "observed proportions" + ("" if scene.data.x is None else f", among rows of like {scene.data.x_name}")
        dots += f", one for each {layout.unit.name}" if layout.unit and scene.marks.points.unit.any() else ""
    elif scene.data.rows_averaged:
        dots = f"means, one for each {scene.data.averaged_unit}"
    sentences = [f"Dots are {dots}."]
    if scene.data.has_limits:
        sentences.append("Triangles are censored values, drawn at their limits and pointing to where they lie.")
    if scene.data.y_error is not None:
        sentences.append("Thin bars are one known sd either way.")
    if layout.unit and len(scene.marks.means):
        sentences.append(f"Rings are the means of each {layout.unit.name}.")
    if layout.unit and len(scene.marks.joined):
        sentences.append(f"Faint lines join the same {layout.unit.name}.")
    if estimate:
        mark, spread = ("diamond", "bar") if scene.data.x is None else ("thick line", "band")
        sentences.append(f"A {mark} is the {estimate.name} under {model}, and its {spread} the {estimate.interval}.")
    if scene.null_value is not None:
        sentences.append(f"The dashed line is the null value, {scene.null_value:g}.")
    if layout.pooled:
        sentences.append(f"The levels of {', '.join(factor.name for factor in layout.pooled)} are pooled.")
    return " ".join(sentences)


def _against(data: Observations, title: str, x_name: str, x: Floats, **size: int) -> Any:
    y, y_name = data.as_rates().y, as_shown(data).y_name
    plot = style.canvas(title, x_name, y_name, **size)
    if is_yes_or_no(data):
        pooled = pd.Series(y).groupby(marks.in_bins(pd.Series(x))).mean()
        x, y = pooled.index.to_numpy(), pooled.to_numpy()
    dot, alpha = (6, 0.6) if len(x) < 300 else (3, 0.3)
    dots = plot.scatter(x, y, size=dot, alpha=alpha, color=style.INK, marker=style.markers(data.censored), name="rows")
    style.hover(plot, dots, {x_name: style.X, y_name: style.Y})
    return plot


def _many_covariates(data: Observations, fit: Fitted | None) -> Any:
    shown = data.take(predictive.some(data, predictive.MOST_POINTS if fit else marks.MOST_ROWS))
    title = _title(data, len(shown.y))
    if fit is None:
        plots = [
            _against(shown, "" if place else title, one.name, one.values, **style.SMALL)
            for place, one in enumerate(shown.covariates[: layouts.MOST_PANELS])
        ]
        root = style.grid(plots, 3)
    else:
        fitted = predictive.fitted_means(fit).at_rows
        root = _against(shown, title, f"fitted {as_shown(data).y_name}", fitted, **_SIZES[1])
        ends = [fitted.min(), fitted.max()]
        root.line(ends, ends, color=style.colour(0), line_width=2)
        style.key(root, "observed = fitted", "line", color=style.colour(0), line_width=2)
    style.key(root, "observed proportion" if is_yes_or_no(data) else "observation", color=style.INK, size=6)
    style.key_limits(root, data.censored)
    return root


def draw(data: Observations, fit: Fitted | None = None) -> Any:
    """`fit` is a formula."""
    if len(data.covariates) > 1:
        return _many_covariates(data, fit)
    return drawn(scene(data, of_formula(fit) if fit else None))


def caption(data: Observations, fit: Fitted | None) -> str:
    """What the marks of `draw` mean."""
    if len(data.covariates) <= 1:
        return described(scene(data, of_formula(fit) if fit else None), fit.name if fit else "")
    if fit is None:
        return f"{data.y_name} against each covariate."
    dots = "The proportion among like rows" if is_yes_or_no(data) else "Each row"
    return f"{dots} against what the fixed terms of {fit.name} give for it. On the line, the two are equal."


def design(data: Any = None, **columns: Any) -> Any:
    """The data by their factors or covariates, with each unit's mean. A formula adds its means and their intervals.

    For a comparison, that is its best formula that has a predictor.
    """
    record = getattr(data, "compared", None) or getattr(data, "fitted", data)
    fit = ranking.shown_formula(record) if isinstance(record, Compared) else None
    if isinstance(record, Fitted) and record.record.terms is not None:
        fit = arguments.fitted(record)
    return draw(predictive.observed(fit), fit) if fit else draw(arguments.observations(data, columns))
