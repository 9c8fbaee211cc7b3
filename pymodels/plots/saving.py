"""Figures as files. Bokeh draws only in a browser, so one is run without a window, as the report's buttons would."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from bokeh.models import Plot

from pymodels.base import files
from pymodels.base.errors import InputError, Refusal
from pymodels.base.files import PathLike
from pymodels.plots import embedding, style

_SUFFIXES = (".svg", ".pdf", ".png")
_SCALE = 4  # pixels of a PNG for each on the screen: 384 dpi at the same size
_LONGEST_SIDE = 16_000  # pixels that a browser can capture
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_OR_ELSE = "Or use the Save as SVG button under a figure in the report, which needs nothing."


def launch(playwright: Any) -> Any:
    """The browser that PYMODELS_BROWSER names, one on the PATH, an installed Chrome or Edge, or else Playwright's."""
    from playwright.sync_api import Error  # an optional extra

    choices: list[dict[str, str]] = [{"executable_path": path} for name in _PROGRAMS if (path := shutil.which(name))]
    choices += [{"channel": "chrome"}, {"channel": "msedge"}, {}]
    if named := os.environ.get("PYMODELS_BROWSER"):
        choices = [{"executable_path": shutil.which(named) or named}]
    for choice in choices:
        with suppress(Error):
            return playwright.chromium.launch(args=_QUIET, **choice)
    cause = f"PYMODELS_BROWSER is {named}, which did not start" if named else "none would start"
    raise Refusal(
        f"plots.save needs Chrome, Chromium or Edge, and {cause}. Install one, or run `playwright install chromium`."
        f" {_OR_ELSE}"
    )


def _rendered(data: str, suffix: str) -> bytes:
    try:
        from playwright.sync_api import sync_playwright  # an optional extra
    except ImportError:
        raise Refusal(
            'plots.save needs the extra "figures" of pymodels: run `pip install ".[figures]"` in its folder.'
            f" {_OR_ELSE}"
        ) from None
    with sync_playwright() as playwright:
        browser = launch(playwright)
        page = browser.new_page(offline=True)
        page.set_content(f"<!DOCTYPE html><body>{embedding.scripts()}")
        svg = page.evaluate("(data) => Figures.toSvg(JSON.parse(data)[0])", data)
        if suffix == ".svg":
            return str(svg["text"]).encode()
        width, height = svg["width"], svg["height"]
        scale = min(_SCALE, _LONGEST_SIDE / max(width, height))
        page = browser.new_page(offline=True, viewport={"width": width, "height": height}, device_scale_factor=scale)
        page.set_content(f"<!DOCTYPE html><style>body {{margin: 0}} svg {{display: block}}</style>{svg['text']}")
        if suffix == ".png":
            return bytes(page.screenshot())
        return bytes(page.pdf(width=f"{width + 1}px", height=f"{height + 1}px"))  # rounding must not start a new page


def save(figure: Any, path: PathLike) -> Path:
    """Write a figure, with all its panels, as SVG, PDF or a large PNG. It needs the extra "figures"."""
    if (suffix := Path(path).suffix.lower()) not in _SUFFIXES:
        raise InputError(f"Cannot write {path}: a figure's name must end in .svg, .pdf or .png.")
    if not all(isinstance(plot, Plot) for plot, *_ in style.panels(figure)):
        raise InputError(f"plots.save takes a figure, such as plots.answer(result), not a {type(figure).__name__}.")
    files.check_writable(path)
    with ThreadPoolExecutor(1) as thread:  # Playwright will not run beside a notebook's event loop
        content = thread.submit(_rendered, embedding.to_json([figure]), suffix).result()
    with files.atomic(path) as scratch:
        scratch.write_bytes(content)
    return Path(path)
