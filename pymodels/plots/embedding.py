"""Figures as data, and the scripts that draw them, for a page that needs no network."""

from pathlib import Path
from typing import Any

import bokeh
from bokeh.core.json_encoder import serialize_json
from bokeh.core.serialization import Serializer
from bokeh.resources import Resources

from pymodels.plots import style


def scripts() -> str:
    """Bokeh and figures.js, as HTML."""
    own = (Path(__file__).parent / "figures.js").read_text(encoding="utf-8")
    return f"{Resources(mode='inline', components=['bokeh'], log_level='warn').render_js()}<script>{own}</script>"


def _as_data(figure: Any) -> dict[str, Any]:
    """It joins no Document, since it could then join no other."""
    panels = sorted(style.panels(figure), key=lambda panel: panel[1:])
    roots = Serializer(deferred=False).encode([plot for plot, *_ in panels])
    places = [[int(row), int(column)] for _, row, column in panels]
    return {"doc": {"version": bokeh.__version__, "title": "", "roots": roots}, "places": places}


def to_json(figures: list[Any]) -> str:
    """With no "<" in it, nothing in the JSON can close a script element."""
    return serialize_json([_as_data(figure) for figure in figures]).replace("<", "\\u003c")
