"""Sections to HTML, with Bokeh's script and the plots' data inside the file."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2

from pymodels.analysis import precomputing, verdicts
from pymodels.analysis.records import Compared
from pymodels.base import files, progress
from pymodels.base.files import PathLike
from pymodels.engine import jobs
from pymodels.plots import embedding, style
from pymodels.plots.predictions import checked_range
from pymodels.report import sections
from pymodels.report.blocks import Block, Fold, Plots, Row, Section

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
)


def _plots(blocks: Iterable[Block]) -> Iterator[Any]:
    for block in blocks:
        if isinstance(block, Plots):
            yield from block.plots
        elif isinstance(block, Fold | Row):
            yield from _plots(block.blocks)


def render(title: str, headline: str, shown: Sequence[Section], **context: Any) -> str:
    figures = list(_plots(block for section in shown for block in section.blocks))
    numbers = {figure.id: number for number, figure in enumerate(figures)}
    data, script = embedding.to_json(figures), embedding.scripts()
    shown = [section for section in shown if section.blocks]
    return _TEMPLATES.get_template("page.html").render(
        title=title, headline=headline, sections=shown, data=data, script=script, numbers=numbers, **context
    )


def write(
    result: Compared,
    path: PathLike,
    *,
    title: str = "",
    negligible: float | Sequence[float] | None = None,
    floor: float | None = None,
    x_range: Sequence[float] | None = None,
    extra: Sequence[Section] = (),
) -> Path:
    """`extra` sections follow the first screen."""
    files.check_report_path(path)
    view, data = sections.View(negligible, floor, checked_range(x_range)), result.observations
    with jobs.job(), progress.step(f"Writing {path}", after=2):
        precomputing.compute_all(result)
        first, *rest = sections.standard(result, view)
        page = render(
            title or ("Model comparison" + (f": {data.y_name}" if data and data.y_name not in ("value", "y") else "")),
            verdicts.headline(result),
            [first, *extra, *rest],
            answers=sections.summary(result),
            simulated=bool(data and data.simulated),
            colours={name: style.colour(fit.place) for name, fit in result.detailed.items()},
        )
    return files.write_text(path, page)
