"""What all the plots share."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

from bokeh.layouts import gridplot
from bokeh.models import Plot, Span
from bokeh.plotting import figure

INK, MUTED = "#22262b", "#6b7280"
# Okabe & Ito's colour-blind safe palette, then some of Paul Tol's.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933", "#44AA99")
WIDTH, HEIGHT = 470, 300
_LABEL_LETTERS = 40  # on a line; more would crowd out the plot


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def inert(text: object) -> str:
    """Bokeh typesets whatever stands between TeX's delimiters. A word joiner, which is invisible, breaks them."""
    return re.sub(r"\$(?=\$)|\\(?=[][()])", lambda match: match[0] + "\u2060", str(text))


def wrapped(text: object) -> str:
    """A label for an axis, on at most two lines."""
    return inert(textwrap.fill(str(text), _LABEL_LETTERS, max_lines=2, placeholder=" …"))


def rule(plot: Any, dimension: str, at: float = 0) -> None:
    plot.add_layout(Span(location=at, dimension=dimension, line_color=MUTED, line_dash="dashed"))


def styled(root: Any) -> Any:
    for plot in [root] if isinstance(root, Plot) else [child for child, *_ in root.children]:
        plot.toolbar.logo, plot.toolbar.autohide, plot.outline_line_color = None, True, None
        plot.grid.grid_line_color = "#eef0f2"
        if plot.title:
            plot.title.update(text_color=INK, text_font_size="13px")
        for axis in plot.axis:
            axis.update(axis_label_text_font_style="normal", axis_label_text_color=INK, major_label_text_color=MUTED)
            axis.update(axis_line_color="#c4c9d0", major_tick_line_color="#c4c9d0", minor_tick_line_color=None)
    return root


def canvas(title: str, x_label: str, y_label: str, **options: Any) -> Any:
    options = {"width": WIDTH, "height": HEIGHT, "tools": "pan,box_zoom,reset,save", **options}
    return styled(figure(title=inert(title), x_axis_label=inert(x_label), y_axis_label=inert(y_label), **options))


def grid(plots: Sequence[Any], columns: int) -> Any:
    return plots[0] if len(plots) == 1 else gridplot(list(plots), ncols=columns, toolbar_location=None)


def markers(censored: Any) -> Any:
    """A dot for a measured value. A limit is a triangle, which points to where the value lies."""
    if censored is None or not censored.any():
        return "circle"
    return [("circle", "triangle", "inverted_triangle")[side] for side in censored.tolist()]
