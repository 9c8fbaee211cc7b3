"""The formula whose sub-models are compared when no model is named."""

from dataclasses import replace

import numpy as np

from pymodels.data.observations import Covariate, Observations
from pymodels.language.formulas import sub_models
from pymodels.models import kinds
from pymodels.models.declaration import Declaration
from pymodels.models.formulas import binding
from pymodels.models.noises import BERNOULLI, Noise
from pymodels.models.options import Options

_OF_MEASUREMENTS = {"sigma", "delta", "spread", "nu"}  # whoever sets one of these priors takes y as measured


def counted_family(data: Observations, options: Options) -> tuple[Noise | None, list[str]]:
    """The family, if y is counted and has groups or an x; and a remark if the user did not choose it.

    What only looks like counts keeps its curves, which ask more of an x than one slope does.
    """
    if data.paired or not (data.factors or data.covariates):
        return None, []
    if options.family:
        noise = Declaration.from_formula("y ~ 1", family=options.family).noise
        return noise if noise.is_discrete else None, []
    kind = kinds.of(data, any(len(unit.labels) == len(data.y) for unit in data.units))
    if kind is None:
        return None, []
    keeps_curves = bool(data.covariates) and kind.noise is not BERNOULLI
    if kind.may_be_measured and (keeps_curves or _OF_MEASUREMENTS & set(options.priors)):
        return None, []
    return kind.noise, [kinds.explain(kind, data)]


def on_typed_scale(data: Observations) -> Observations:
    """With x as the logarithms that the table gave, unless a control has none."""
    if data.x is None or not data.has_log_x or not data.x.all():
        return data
    (x,) = data.covariates
    base = np.e if x.log_base == "e" else float(x.log_base)
    return replace(data, covariates=(Covariate(x.log_name, np.log(x.values) / np.log(base)),))


def whole(data: Observations, family: str | None) -> tuple[Declaration, list[str]]:
    """With every factor, x, their interactions and the units. Also gives remarks."""
    model = Declaration.from_formula("y ~ 1", family=family)
    kinds.check(replace(model, name="a formula"), data)
    units = [unit.name for unit in data.units]
    (formula,), remarks = binding.with_units(
        [binding.crossing(data)], data, units, binding.knows_its_spread(model, data)
    )
    return replace(model, name=str(formula), formula=formula), remarks


def parts(model: Declaration) -> list[Declaration]:
    """Its sub-models, for a screen. The first has no effect."""
    assert model.formula
    return [
        replace(model, name=str(formula), formula=formula, has_effect=bool(formula.fixed))
        for formula in sub_models(model.formula)
    ]
