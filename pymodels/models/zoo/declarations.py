"""The zoo: one declaration a model. Default priors may use the statistics in zoo/support.py."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pymodels.base.errors import InputError
from pymodels.base.files import STAN
from pymodels.base.names import lookup
from pymodels.models.declaration import NOISE_PRIORS, Declaration

MODELS: dict[str, Declaration] = {}
OPTIONAL = {"nu": "student_t", "spread": "unequal"}  # parameters that exist only under an option

SHARED_PRIORS = {
    "mu": "uniform(y_min - 3 * y_sd, y_max + 3 * y_sd)",
    "delta": "cauchy(0, sqrt(2) / 2)",
    "spread": "normal(0, 1.5)",  # a narrower prior would shrink a small group's large sd, and overstate the evidence
    **NOISE_PRIORS,
}
_LEVEL = "normal(y_mean, 2 * y_sd) T[y_floor, ]"
_PLATEAU = "normal(y_mean, y_range) T[y_floor, ]"
_CEILING = "lognormal(log(y_top), 1)"
# The scale of y says where a curve lies among the measured x. It must not decide a plateau that lies beyond them.
_FIRST_PLATEAU, _LAST_PLATEAU, _REACHED = f"{_PLATEAU} at x_min", f"{_PLATEAU} at x_max", f"{_CEILING} at x_max"
_MID = "normal(x_mean, 1.5 * x_sd)"
_RATE = "lognormal(log(y_mean), 1.5)"


def _declare(
    name: str,
    family: str,
    description: str,
    file: str = "",
    needs: str = "",
    null: bool | None = False,
    shared: str = "sigma nu",
    ridge: str = "",
    **priors: str,
) -> Declaration:
    """A `null` model says that the mean of y depends on neither the group nor x; None is for a model of another
    question. Its parameters are those of `priors`, then the `shared` ones. `ridge` are the coefficients in which a
    curve is linear."""
    path = STAN / (file or f"{family}/{name}.stan")
    priors |= {parameter: SHARED_PRIORS[parameter] for parameter in shared.split()}
    MODELS[name] = Declaration(
        name,
        path,
        description,
        family,
        priors,
        tuple(needs.split()),
        ridge=tuple(ridge.split()),
        has_effect=None if null is None else not null,
    )
    return MODELS[name]


same_mean = _declare(
    "same_mean",
    "groups",
    "One mean and one sd for all groups",
    "groups/effect_size.stan",
    null=True,
    shared="mu sigma spread nu",
)
different_means = _declare(
    "different_means", "groups", "A mean for each group, and one sd", needs="groups", shared="mu sigma nu"
)
different_sds = _declare(
    "different_sds",
    "groups",
    "One mean, and an sd for each group",
    needs="groups spreads",
    null=True,
    shared="mu sigma nu",
)
different_means_and_sds = _declare(
    "different_means_and_sds",
    "groups",
    "A mean and an sd for each group (Behrens–Fisher)",
    needs="groups spreads",
    shared="mu sigma nu",
)
effect_size = _declare(
    "effect_size",
    "groups",
    "Means that differ by delta sds (JZS, as in JASP)",
    needs="groups",
    shared="mu sigma delta spread nu",
)

one_sample_null = _declare(
    "one_sample_null", "sample", "The mean is the null value", "groups/null_mean.stan", null=True
)
one_sample = _declare(
    "one_sample",
    "sample",
    "The mean is delta sds from the null value",
    "groups/shifted_mean.stan",
    shared="sigma delta nu",
)
paired_null = _declare(
    "paired_null", "pairs", "Differences within pairs have mean zero", "groups/null_mean.stan", null=True
)
paired = _declare(
    "paired",
    "pairs",
    "Differences within pairs have a mean of delta sds",
    "groups/shifted_mean.stan",
    shared="sigma delta nu",
)

constant = _declare("constant", "curves", "phi", null=True, phi=_LEVEL)
proportional = _declare(
    "proportional", "curves", "slope * x", needs="x origin", slope="normal(0, 2 * y_rms / x_rms) T[y_floor, ]"
)
linear = _declare(
    "linear", "curves", "phi + slope * (x - mean x)", needs="x", phi=_LEVEL, slope="normal(0, y_sd / x_sd)"
)
power_law = _declare(
    "power_law",
    "curves",
    "height * (x / typical x)^exponent",
    needs="x doses origin",
    height="normal(0, 2 * y_rms) T[y_floor, ]",
    exponent="normal(0, 2) T[exponent_floor, ]",
    ridge="height",
)
michaelis_menten = _declare(
    "michaelis_menten",
    "curves",
    "Vm * x / (K + x)",
    needs="x doses origin",
    Vm=_REACHED,
    K="lognormal(log(x_mid), 1 + x_log_sd)",
)
hill = _declare(
    "hill",
    "curves",
    "bottom + (top - bottom) * x^n / (K^n + x^n)",
    needs="x doses",
    bottom=_FIRST_PLATEAU,
    top=_LAST_PLATEAU,
    K="lognormal(log(x_mid), 1 + 1.5 * x_log_sd)",
    n="lognormal(0, 0.75)",
    ridge="bottom top",
)
exponential_decay = _declare(
    "exponential_decay",
    "curves",
    "baseline + amplitude * exp(-rate * (x - smallest x))",
    needs="x",
    baseline=_LAST_PLATEAU,
    amplitude=_FIRST_PLATEAU,
    rate="lognormal(-log(x_span), 1.5)",
    ridge="baseline amplitude",
)
exponential_growth = _declare(
    "exponential_growth",
    "curves",
    "baseline + amplitude * exp(rate * (x - largest x))",
    needs="x",
    baseline=_FIRST_PLATEAU,
    amplitude=_LAST_PLATEAU,
    rate="lognormal(-log(x_sd), 1)",
    ridge="baseline amplitude",
)
sigmoid = _declare(
    "sigmoid",
    "curves",
    "bottom + (top - bottom) / (1 + exp((mid - x) / width))",
    needs="x",
    bottom=_FIRST_PLATEAU,
    top=_LAST_PLATEAU,
    mid=_MID,
    width="lognormal(log(x_sd / 3), 0.75)",
    ridge="bottom top",
)
spindle_scaling = _declare(
    "spindle_scaling",
    "curves",
    "gamma * x / (1 + (gamma * x / phi)^3)^(1/3)",
    needs="x doses origin",
    phi=_CEILING,
    gamma="lognormal(log(y_rms / x_mid), 1.5)",
)
_GROWTH_RATE = "lognormal(log(3 / x_sd), 1)"
logistic_growth = _declare(
    "logistic_growth",
    "curves",
    "capacity / (1 + exp(-rate * (x - mid)))",
    needs="x",
    capacity=_REACHED,
    rate=_GROWTH_RATE,
    mid=_MID,
)
gompertz = _declare(
    "gompertz",
    "curves",
    "capacity * exp(-exp(-rate * (x - mid)))",
    needs="x",
    capacity=_REACHED,
    rate=_GROWTH_RATE,
    mid=_MID,
)
exponential_rise = _declare(
    "exponential_rise",
    "curves",
    "plateau * (1 - exp(-rate * x))",
    needs="x doses origin",
    plateau=_REACHED,
    rate="lognormal(-log(x_mid), 1.5)",
)
biexponential = _declare(
    "biexponential",
    "curves",
    "baseline + slow * exp(-rate * t) + fast * exp(-ratio * rate * t), with t = x - smallest x",
    needs="x",
    baseline=_PLATEAU,
    slow="normal(0, 2 * y_range) T[y_floor, ]",
    fast="normal(0, 2 * y_range) T[y_floor, ]",
    rate="lognormal(-log(2 * x_span), 1.5)",
    ratio="lognormal(log(10), 1) T[1, ]",
    ridge="baseline slow fast",
)

# Other ways to state a curve's parameters, from those and the data's statistics.
DERIVED: dict[Path, dict[str, Callable[..., Any]]] = {
    linear.path: {"intercept": lambda phi, slope, x_mean, **_: phi - slope * x_mean},
    power_law.path: {"coefficient": lambda height, exponent, x_mid, **_: height / x_mid**exponent},
    exponential_decay.path: {"half_life": lambda rate, **_: math.log(2) / rate},
    exponential_growth.path: {"doubling_time": lambda rate, **_: math.log(2) / rate},
}

poisson = _declare("poisson", "counts", "Counts with a rate for each group", rate=_RATE, shared="")
negative_binomial = _declare(
    "negative_binomial",
    "counts",
    "Overdispersed counts with a rate for each group",
    rate=_RATE,
    dispersion="lognormal(-1, 1.5)",
    shared="",
)

# The programs of the rest are in stan/standalone/. A null is the same program with a switch in its data.
_UPPER_SHARE = "beta(2, 2)"  # it vanishes at 0 and 1, where two populations would be one
count_mixture = _declare(
    "count_mixture",
    "counts",
    "Two populations of overdispersed counts in one sample",
    "standalone/mixture.stan",
    null=None,
    shared="",
    upper_share=_UPPER_SHARE,
    rate=_RATE,
    fold="lognormal(log(6), 1) T[1, ]",
    dispersion=negative_binomial.priors["dispersion"],
)
mixture = _declare(
    "mixture",
    "mixtures",
    "Two normal populations in one sample",
    "standalone/mixture.stan",
    null=None,
    shared="mu sigma",
    upper_share=_UPPER_SHARE,
    separation="lognormal(log(3), 0.6)",  # from 1 to 10 sds, nineteen times in twenty. Two humps need more than 2
    sd_ratio="lognormal(0, 0.6) T[0.1, 10]",  # bounded, so that neither population can collapse on tied values
)

no_correlation = _declare(
    "no_correlation", "correlations", "y is unrelated to x", "standalone/correlation.stan", null=True, shared="mu sigma"
)
correlation = _declare(
    "correlation",
    "correlations",
    "x and y are normal, with a correlation rho",
    "standalone/correlation.stan",
    shared="mu sigma",
    rho="beta(3, 3)",
)

proportion_null = _declare(
    "proportion_null",
    "proportions",
    "The proportion is the null value",
    "standalone/proportion.stan",
    null=True,
    shared="",
)
proportion = _declare(
    "proportion",
    "proportions",
    "The log odds lie delta from those of the null value",
    "standalone/proportion.stan",
    shared="",
    delta="logistic(0, 0.5)",
)

independence = _declare(
    "independence",
    "tables",
    "All groups have the same proportions of the categories",
    "standalone/contingency.stan",
    null=True,
    shared="",
    proportion="beta(1, 1)",
)
contingency = _declare(
    "contingency",
    "tables",
    "Each group has its own proportions of the categories",
    "standalone/contingency.stan",
    shared="",
    proportion="beta(1, 1)",
)


def is_formula(model: object) -> bool:
    return isinstance(model, str) and "~" in model and not model.strip().lower().endswith(".stan")


def get(model: object) -> Declaration:
    """A Model, from itself, its name, a formula or a Stan file. Options follow colons: "linear:student_t"."""
    if not isinstance(model, Declaration):
        if not isinstance(model, str | os.PathLike):
            raise InputError(f"A model must be a Model, a name or a Stan file, not {type(model).__name__}.")
        if is_formula(model):
            return Declaration.from_formula(str(model))
        text = os.fspath(model).strip()
        end = text.lower().rfind(".stan") + 5 if ".stan" in text.lower() else len(text.partition(":")[0])
        name, options = text[:end], filter(None, text[end:].split(":"))
        is_file = name.lower().endswith(".stan")
        model = (Declaration.from_file(name) if is_file else MODELS[lookup(name, MODELS, "model")]).with_options(
            *options
        )
    return model
