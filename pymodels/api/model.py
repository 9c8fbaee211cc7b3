"""A model, as users hold it. What fitting needs is imported only then, so that importing pymodels is quick."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pymodels.models.declaration import Declaration

if TYPE_CHECKING:
    from pymodels.api.fit import Fit


class Model(Declaration):
    """From the zoo, `Model.from_file`, `from_curve` or `from_formula`. Nothing is compiled until it is fitted."""

    def fit(self, data: object = None, **options: Any) -> Fit:
        """Sample the posterior. It takes the data and options of `compare`; a file also takes a dict or Stan JSON."""
        from pymodels.api.fit import Fit

        return Fit.of(self, data, options)

    def from_cmdstanpy(self, draws: Any, data: object, **options: Any) -> Fit:
        """Use draws that were already made: a CmdStanMCMC, or the folder, pattern or list of its CSV files."""
        from pymodels.api.fit import Fit

        return Fit.of(self, data, options, draws)
