"""compare, and its result."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pymodels.analysis import comparing, exports, ranking, sensitivity, verdicts
from pymodels.analysis.records import Compared
from pymodels.analysis.sensitivity import Sensitivity
from pymodels.api.fit import Fit
from pymodels.base.files import PathLike
from pymodels.data.observations import Observations
from pymodels.data.tables import export
from pymodels.models import preparing
from pymodels.models.options import Options
from pymodels.report import methods, tables, text


def compare(models: Any = None, data: object = None, *, prior_odds: Any = None, **options: Any) -> Comparison:
    """Fit models to the same observations, and weigh them against each other.

    `models` are Models, zoo names, formulas, paths of Stan files or finished Fits. With none, a set is chosen.
    `data` is a DataFrame, a dict, an array or the path of a table.
    Choose from it with `x`, `y`, `by`, `columns`, `groups`, `unit`, `factors`, `pair`, `paired`, `null_value`,
    `where`, `label`, `missing` and `case`. The other options are `family`, `priors`, `seed`, `chains`, `draws`,
    `target_se`, `sampler`, `timeout`, `stan_data`, `observed` and `as_written`.
    """
    if data is None and isinstance(models, pd.DataFrame | Mapping | np.ndarray):
        models, data = None, models
    items = [item.fitted if isinstance(item, Fit) else item for item in preparing.listed(models)]
    return Comparison(comparing.compare(items, data, Options.of(options), prior_odds))


def compare_terms(formula: Any, data: object = None, **options: Any) -> Comparison:
    """Which terms of a formula matter? Fits every sub-model, and gives each term's Bayes factor in `effects`.

    A sub-model keeps the random terms, and has an interaction only with its main effects. The options are those of
    `compare`, with `factors` for numeric columns that are labels, and `family` for the noise.
    """
    return Comparison(comparing.compare_terms(formula, data, Options.of(options)))


def load(path: PathLike) -> Any:
    """The Fit or Comparison that `save` wrote. It needs no Stan toolchain."""
    from pymodels.storage import saving  # xarray is slow to import

    found = saving.load(path)
    return Comparison(found) if isinstance(found, Compared) else Fit(found)


class Comparison:
    """Made by `compare` or `load`. `failures` say why a model has no fit."""

    def __init__(self, compared: Compared) -> None:
        self.compared, self.failures, self.remarks = compared, compared.failures, compared.remarks
        self.fits = {name: Fit(fitted) for name, fitted in compared.fits.items()}

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model, the best first. Nothing is rounded."""
        return ranking.table(self.compared)

    @property
    def effects(self) -> pd.DataFrame:
        """Does y depend on the group, on x, or on a term? The Bayes factor is averaged over the models on each side."""
        return verdicts.effects_of(self.compared)

    @property
    def verdict(self) -> str:
        return verdicts.verdict(self.compared)

    @property
    def notes(self) -> list[str]:
        return verdicts.notes(self.compared)

    @property
    def observations(self) -> Observations | None:
        return self.compared.observations

    @property
    def left_out(self) -> int:
        """Rows that were not used. `observations.left_out_rows` names them."""
        return self.observations.left_out if self.observations else 0

    @property
    def priors(self) -> dict[str, dict[str, str]]:
        return {name: fit.record.priors for name, fit in self.compared.fits.items()}

    @property
    def seed(self) -> int:
        return next(iter(self.fits.values())).seed

    def log_bayes_factor(self, model: object, against: object) -> tuple[float, float]:
        """The log Bayes factor of one model against another, and its error."""
        return verdicts.log_bayes_factor(self.compared, *(str(getattr(one, "name", one)) for one in (model, against)))

    def loo(self, unit: object = None) -> dict[str, Any]:
        """`Fit.loo` of each model that has draws, by name: the mapping that `arviz.compare` takes."""
        return {name: self.fits[name].loo(unit) for name in self.compared.detailed}

    def sensitivity(
        self, parameters: Sequence[str] | None = None, factors: Sequence[float] | None = None
    ) -> Sensitivity:
        """The log Bayes factors against the width of the priors; by default those that the models do not share."""
        return sensitivity.of(self.compared, parameters, factors)

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write one self-contained HTML file. The options are `title`, `negligible`, `floor` and `x_range`."""
        from pymodels.report import page  # Bokeh is slow to import

        return page.write(self.compared, path, **options)

    def save(self, path: PathLike) -> Path:
        """Write one netCDF file, which `pymodels.load` and plain ArviZ can open."""
        from pymodels.storage import saving  # xarray is slow to import

        return saving.save(self.compared, path)

    def export_stan(self, folder: PathLike) -> list[Path]:
        """Write NAME.stan and NAME.json for each model that has draws. No other file is overwritten."""
        return exports.write(self.compared.detailed.values(), folder)

    def to_csv(self, path: PathLike | None = None) -> str:
        return export.deliver(export.to_csv(self.table), path)

    def to_markdown(self, path: PathLike | None = None, *, table: str = "models") -> str:
        """A rounded table for a paper: of the "models", the "effects" or the "estimates"."""
        return export.deliver(tables.to_markdown(tables.for_paper(self.compared, table)), path)

    def to_latex(self, path: PathLike | None = None, *, table: str = "models") -> str:
        """The table of `to_markdown`, as a tabular that needs no package."""
        return export.deliver(tables.to_latex(tables.for_paper(self.compared, table)), path)

    def methods(self) -> str:
        """The report's methods paragraph, and then the works that it cites."""
        paragraph = methods.paragraph(self.compared)
        return "\n".join([paragraph, "", *methods.references(paragraph)])

    def to_json(self, path: PathLike | None = None) -> str:
        return export.deliver(export.to_json(text.for_json(self.compared)), path)

    def __repr__(self) -> str:
        return text.of_comparison(self.compared)

    def _repr_html_(self) -> str:
        return text.for_notebook(self.compared)
