"""One model fitted to one data set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from pymodels.analysis import checks, comparing, curves, estimates, exports, fitting, scores
from pymodels.analysis.differences import Difference
from pymodels.analysis.records import Fitted
from pymodels.base.files import PathLike
from pymodels.data.observations import Observations
from pymodels.inference.convergence import Diagnostics
from pymodels.inference.normalising import Evidence
from pymodels.inference.optima import Laplace, MaximumLikelihood
from pymodels.inference.residuals import Check
from pymodels.models import preparing
from pymodels.models.declaration import Declaration
from pymodels.models.options import Options, check_target
from pymodels.report import text


class Fit:
    """Made by `Model.fit`, `compare` or `load`. Each result is computed when it is first asked for, and kept."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted

    @classmethod
    def of(cls, model: Declaration, data: object, keywords: Mapping[str, Any], draws: Any = None) -> Fit:
        options = Options.of(keywords)
        (problem,) = preparing.prepare(preparing.resolve([model], options), data, options)
        problem.note = " ".join([problem.note, *problem.remarks]).strip()
        return cls(fitting.run(problem, options.settings, draws))

    @property
    def name(self) -> str:
        return self.fitted.name

    @property
    def seed(self) -> int:
        return self.fitted.record.settings.seed

    @property
    def priors(self) -> dict[str, str]:
        return fitting.described(self.fitted).priors

    @property
    def likelihood(self) -> tuple[str, ...]:
        """The statements of a user's program that were taken for its likelihood, each with its place."""
        return fitting.described(self.fitted).likelihood

    @property
    def observations(self) -> Observations | None:
        return fitting.described(self.fitted).observations

    @property
    def notes(self) -> list[str]:
        return fitting.described(self.fitted).notes + curves.open_notes(self.fitted)

    @property
    def diagnostics(self) -> Diagnostics:
        return fitting.sampled(self.fitted).diagnostics

    @property
    def idata(self) -> Any:
        """A DataTree for ArviZ. Its pointwise groups are computed on demand, if they have over 20 million entries.

        So are the prior's, always. They are not saved, and are left out where the prior cannot give them.
        """
        return estimates.tree_with_prior(self.fitted)

    @property
    def stan_code(self) -> str:
        """The model as an ordinary, self-contained Stan program, with its priors written out."""
        return exports.exported(self.fitted).code

    @property
    def stan_data(self) -> dict[str, Any]:
        """The data of `stan_code`, ready for JSON."""
        return exports.data(self.fitted)

    def evidence(self, target_se: float | None = None) -> Evidence:
        """The log evidence. With `target_se`, points are added until it is met or the budget ends."""
        check_target(target_se)
        return scores.evidence(self.fitted, target_se)

    def laplace(self) -> Laplace:
        """Laplace's approximation to the log evidence, and whether it can be relied on."""
        return scores.laplace(self.fitted)

    def mle(self) -> MaximumLikelihood:
        """The maximum-likelihood estimate, with standard errors."""
        return scores.maximum_likelihood(self.fitted)

    def loo(self, unit: object = None) -> Any:
        """PSIS-LOO as ArviZ's ELPDData. Observations with a high Pareto k are refitted or moment matched.

        One row is left out at a time, or all the rows of one level of a formula's `unit`.
        """
        return scores.loo(self.fitted) if unit is None else scores.loo_by_unit(self.fitted, unit)

    def waic(self) -> Any:
        """WAIC on the scale of elpd, as ArviZ's ELPDData."""
        return scores.waic(self.fitted)

    def difference(
        self, group: object = None, minus: object = None, *, relative: bool = False, factor: str | None = None
    ) -> Difference:
        """The posterior of one group's mean minus another's; by default the second minus the first.

        For a formula, these are levels of one `factor`, averaged over the others; or cells, as tuples of labels.
        """
        return estimates.difference(self.fitted, group, minus, relative, factor)

    def summary(self) -> pd.DataFrame:
        """The posterior mean, sd and central 95% interval of the parameters, and of a few things derived from them.

        If the posterior has separate modes, each entry also has a row for each mode: its mean may lie in none of them.
        """
        return estimates.summary(self.fitted)

    def predict(self, x: object, *, noise: bool = False) -> pd.DataFrame:
        """The curve at each x, in each condition, with its 95% interval. With `noise`, one new measurement there."""
        return curves.predict(self.fitted, x, noise)

    def invert(self, y: object, *, noise: bool = False) -> pd.DataFrame:
        """The x at which the curve reaches each y, in each condition. A limit is infinite if it may never do so.

        With `noise`, each y is one measurement of an unknown, and the interval includes its scatter.
        """
        return curves.invert(self.fitted, y, noise)

    def check(self) -> Check:
        """Predictive checks as numbers: the share of points outside each band, and a test of the residuals."""
        return checks.check(self.fitted)

    def save(self, path: PathLike) -> Path:
        """Write one netCDF file, which `pymodels.load` and plain ArviZ can open."""
        from pymodels.storage import saving  # xarray is slow to import

        return saving.save(self.fitted, path)

    def export_stan(self, folder: PathLike) -> list[Path]:
        """Write `stan_code` and `stan_data` to NAME.stan and NAME.json. No other file is overwritten."""
        return exports.write([self.fitted], folder)

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write one self-contained HTML file."""
        from pymodels.report import page  # and so is Bokeh

        return page.write(comparing.together([self.fitted]), path, **options)

    def __repr__(self) -> str:
        return text.of_fit(self.fitted)
