"""What all the plots share: colours, sizes, wrapped text, keys and hover."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from bokeh.layouts import gridplot
from bokeh.models import (
    BasicTickFormatter,
    CustomJSTickFormatter,
    GridPlot,
    HoverTool,
    Legend,
    LegendItem,
    Range1d,
    Span,
)
from bokeh.plotting import figure

INK, MUTED = "#22262b", "#6b7280"
# Okabe & Ito's colour-blind safe palette, then some of Paul Tol's.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933", "#44AA99")
WIDTH, HEIGHT = 390, 230  # of a frame, in pixels. With their axes, two fit across the report
SMALL = {"frame_width": 230, "frame_height": 170}  # and three of these
LINE_HEIGHT = 17  # pixels for each line of a row's label, which leaves a gap between rows
_LETTER_WIDTH = 7.5  # pixels, a little more than the average in a title
_LABEL_LETTERS = 56  # on a line; more would crowd out the plot
_SAMPLE_WIDTH = 45  # pixels that an entry of a key needs beside its words
# Bokeh would write 200,000 as 2.000e+5, and zero beside it as 0.000e+0.
_TICK = """
const size = Math.max(...ticks.map(Math.abs)), value = Number(tick.toPrecision(12)) || 0
const is_plain = value == 0 || (size >= 1e-3 && size < 1e6)
const text = is_plain ? value.toLocaleString("en-US", {maximumFractionDigits: 12}) : value.toExponential()
return text.replace("+", "").replaceAll("-", "−")
"""
_NUMBER = "{%.5g}"


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def inert(text: object) -> str:
    """Bokeh typesets whatever stands between TeX's delimiters. A word joiner, which is invisible, breaks them."""
    return re.sub(r"\$(?=\$)|\\(?=[][()])", lambda match: match[0] + "\u2060", str(text))


def wrapped(text: object, letters: int = _LABEL_LETTERS) -> str:
    """Nothing is cut, since long names often differ only at their ends."""
    return inert(textwrap.fill(str(text), letters, break_on_hyphens=False))


def within(text: object, pixels: int | None) -> str:
    """Broken between words only, so that a number stays whole."""
    return inert(
        textwrap.fill(str(text), int((pixels or WIDTH) / _LETTER_WIDTH), break_long_words=False, break_on_hyphens=False)
    )


def rule(plot: Any, dimension: str, at: float = 0) -> None:
    plot.add_layout(Span(location=at, dimension=dimension, line_color=MUTED, line_dash="dashed"))


def panels(root: Any) -> list[tuple[Any, int, int]]:
    """Each plot of a figure, with its row and column."""
    return [tuple(child[:3]) for child in root.children] if isinstance(root, GridPlot) else [(root, 0, 0)]


def styled(root: Any) -> Any:
    """No tool starts active, so a finger or a wheel scrolls the page."""
    for plot, *_ in panels(root):
        plot.toolbar.update(logo=None, autohide=True, active_drag=None, active_scroll=None, active_multi=None)
        plot.update(outline_line_color=None, toolbar_inner=True, min_border_right=24, min_border_top=8)
        plot.grid.grid_line_color = "#eef0f2"
        plot.xaxis.axis_label = within(plot.xaxis[0].axis_label or "", plot.frame_width)
        plot.yaxis.axis_label = within(plot.yaxis[0].axis_label or "", plot.frame_height)
        if plot.title:
            plot.title.update(text=within(plot.title.text, plot.frame_width), text_color=INK, text_font_size="13px")
        for axis in plot.axis:
            if isinstance(axis.formatter, BasicTickFormatter):
                axis.formatter = CustomJSTickFormatter(code=_TICK)
            axis.update(axis_label_text_font_style="normal", axis_label_text_color=INK, major_label_text_color=MUTED)
            axis.update(axis_line_color="#c4c9d0", major_tick_line_color="#c4c9d0", minor_tick_line_color=None)
    return root


def canvas(title: str, x_label: str, y_label: str, **options: Any) -> Any:
    options = {"frame_width": WIDTH, "frame_height": HEIGHT, "tools": "pan,box_zoom,reset", **options}
    return styled(figure(title=title, x_axis_label=x_label, y_axis_label=y_label, **options))


def grid(plots: Sequence[Any], columns: int) -> Any:
    return plots[0] if len(plots) == 1 else gridplot(list(plots), ncols=columns, toolbar_location=None)


def row_height(labels: Sequence[str], least: int = 0) -> int:
    return max(least, LINE_HEIGHT * max(wrapped(label).count("\n") + 1 for label in labels))


def label_rows(plot: Any, labels: Sequence[str], least: int = 0) -> None:
    """Rows from the top down, at y = 0, 1 and so on. The frame grows to hold their labels."""
    plot.update(y_range=Range1d(len(labels) - 0.4, -0.6), frame_height=20 + len(labels) * row_height(labels, least))
    plot.yaxis.update(ticker=[row for row, label in enumerate(labels) if label], major_label_text_color=INK)
    plot.yaxis.major_label_overrides = {row: wrapped(label) for row, label in enumerate(labels)}


def log_ticks(low: float, high: float) -> dict[float, str]:
    """Round numbers for a log axis, as plain decimals and few enough for a phone."""
    low, high = np.clip([low, high], 1e-300, 1e300)
    decades = np.log10(high / low)
    if decades < 0.7:
        step = next(step for step in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, np.inf) if (high - low) / step <= 5)
        if step <= low:
            return {tick: f"{tick:g}" for tick in (step * np.arange(low // step, high // step + 2)).round(2).tolist()}
    steps, stride = (1, 2, 5) if decades < 1.7 else (1, 3) if decades < 2.7 else (1,), int(decades // 5) + 1
    powers = range(int(np.log10(low) // stride) * stride, int(np.log10(high)) + 2, stride)
    return {step * 10.0**power: f"{step * 10.0**power:g}" for power in powers for step in steps}


def hover(plot: Any, marks: Any, facts: Mapping[str, Any]) -> None:
    """Each fact is a name for the reader, with a column of the marks, a value for each mark, or one text for all."""
    columns, tips = marks.data_source.data, []
    for place, (name, values) in enumerate(facts.items()):
        if isinstance(values, Column):
            tips.append((name, f"@{values}{_NUMBER}"))
            continue
        values = np.broadcast_to(values, len(next(iter(columns.values()))))
        is_number = values.dtype.kind in "fiu"
        columns[f"fact{place}"] = np.array(values, float) if is_number else values.tolist()
        tips.append((name, f"@fact{place}{_NUMBER if is_number else ''}"))
    formatters = {f"@{column}": "printf" for column in columns}
    plot.add_tools(HoverTool(renderers=[marks], tooltips=tips, formatters=formatters, visible=False, limit=3))


class Column(str):
    """The name of a column that the marks already have."""


X, Y = Column("x"), Column("y")


def key(root: Any, label: str, kind: str = "scatter", **looks: Any) -> None:
    """An entry in the key under a figure's last panel. Its sample, a scatter, line or quad, is drawn nowhere else."""
    plot = panels(root)[-1][0]
    if not plot.legend:
        spacing = {"margin": 0, "padding": 6, "spacing": 2, "glyph_height": 16, "label_height": 16}
        legend = Legend(border_line_color=None, location="left", label_text_font_size="11px", **spacing)
        legend.stylesheets = [".bk-label { white-space: pre; padding-right: 8px; }"]
        plot.add_layout(legend, "below")
    legend, nowhere = plot.legend[0], [[np.nan]] * (4 if kind == "quad" else 2)
    sample = getattr(plot, kind)(*nowhere, name="key", **({"line_color": None} if kind == "quad" else {}) | looks)
    legend.items.append(LegendItem(label={"value": inert(label)}, renderers=[sample]))
    widest = _SAMPLE_WIDTH + 0.8 * _LETTER_WIDTH * max(len(item.label.value) for item in legend.items)
    legend.ncols = int(np.clip(plot.frame_width // widest, 1, len(legend.items)))


def markers(censored: Any) -> Any:
    """A dot for a measured value. A limit is a triangle, which points to where the value lies."""
    if censored is None or not censored.any():
        return "circle"
    return [("circle", "triangle", "inverted_triangle")[side] for side in censored.tolist()]


def key_limits(root: Any, censored: Any, is_sideways: bool = False) -> None:
    for side, marker, label in ((-1, "inverted_triangle", "below this limit"), (1, "triangle", "above this limit")):
        if censored is not None and (censored == side).any():
            key(root, label, marker=marker, color=MUTED, size=8, angle=-np.pi / 2 * is_sideways)
