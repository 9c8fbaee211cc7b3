"""calibrate, and its result."""

from pathlib import Path
from typing import Any

from pymodels.base import files
from pymodels.base.files import PathLike
from pymodels.base.names import lookup
from pymodels.batch import calibration
from pymodels.batch.calibration import Ranks
from pymodels.models import preparing
from pymodels.models.options import Options, check_count

_DRAWS = 500  # in each chain; ranks need fewer than an evidence does
_TARGET_SE = 0.01  # no test of ranks could see so small an error in a model's probability


class Calibration(Ranks):
    """Made by `calibrate`."""

    def plot(self, model: str | None = None) -> Any:
        """The ECDFs of a model's ranks, less the uniform one. By default the first model's."""
        from pymodels.plots import diagnostics, style  # Bokeh is slow to import

        name = lookup(model or next(iter(self.ranks)), self.ranks, "model")
        return diagnostics.uniformity(self.ranks[name], style.colour(list(self.ranks).index(name)))

    def report(self, path: PathLike) -> Path:
        from pymodels.report import blocks, page

        files.check_report_path(path)
        shown = [blocks.Section(model, [blocks.Plots([self.plot(model)])]) for model in self.ranks]
        tests = blocks.Section("Tests of uniformity", [blocks.numbers(self.table.set_index("model"), 2)])
        html = page.render("Simulation-based calibration", self.verdict, [tests, *shown], colours={})
        return files.write_text(path, html)


def calibrate(
    models: Any, data: object, *, simulations: int = 200, client: Any = None, workers: int | None = None, **options: Any
) -> Calibration:
    """Draw parameters from a model's prior, simulate y, fit, and see where the truth falls; many times over.

    `data` give the design and the default priors, which then stay fixed. With several models, each takes its turn as
    the truth and all are fitted. The other options are those of `compare`, `workers` and a Dask `client`.
    """
    check_count(simulations, "simulations", 10)
    given = {name: value for name, value in options.items() if value is not None}
    chosen = Options.of({"draws": _DRAWS, "target_se": _TARGET_SE} | given)
    problems = preparing.prepare(preparing.resolve(preparing.listed(models), chosen), data, chosen)
    return Calibration(**vars(calibration.run(problems, chosen.settings, simulations, client, workers)))
