"""Models and their parameters in a reader's words."""

import re
from collections import Counter

from pymodels.analysis import wording
from pymodels.analysis.records import Compared, Record
from pymodels.data.observations import Observations
from pymodels.models.declaration import SIDES
from pymodels.models.zoo.declarations import MODELS

_MODELS = {
    "same_mean": "one mean for all groups",
    "effect_size": "a difference between the groups' means",
    "different_means": "a separate mean for each group",
    "different_sds": "one mean with a spread for each group",
    "different_means_and_sds": "a mean and a spread for each group",
    "one_sample_null": "a mean of {null}",
    "one_sample": "a mean {side} {null}",
    "paired_null": "a mean difference within pairs of {null}",
    "paired": "a mean difference within pairs {side} {null}",
    "constant": "a flat line",
    "proportional": "a straight line through zero",
    "linear": "a straight line",
    "power_law": "a power law",
    "michaelis_menten": "a Michaelis–Menten curve",
    "hill": "a Hill curve",
    "exponential_decay": "an exponential approach to a baseline",
    "exponential_growth": "an exponential departure from a baseline",
    "sigmoid": "an S-shaped curve",
    "spindle_scaling": "a line that levels off",
    "logistic_growth": "logistic growth",
    "gompertz": "Gompertz growth",
    "exponential_rise": "an exponential rise to a plateau",
    "biexponential": "a sum of two exponentials",
    "poisson": "Poisson counts",
    "negative_binomial": "overdispersed counts",
    "count_mixture": "two populations of counts",
    "mixture": "two populations",
    "no_correlation": "no correlation",
    "correlation": "a correlation {side} 0",
    "proportion_null": "a proportion of {null}",
    "proportion": "a proportion {side} {null}",
    "independence": "the same proportions in all groups",
    "contingency": "proportions that differ between the groups",
}
_SIDES = {"": "other than", "greater": "above", "less": "below"}
NOISES = {
    "normal": "normal noise",
    "student_t": "heavy-tailed (Student-t) noise",
    "lognormal": "lognormal noise",
    "proportional": "normal noise in proportion to the curve",
    "bernoulli": "Bernoulli outcomes",
    "binomial": "binomial counts",
    "beta_binomial": "overdispersed (beta-binomial) counts",
    "poisson": "Poisson counts",
    "negative_binomial": "overdispersed (negative binomial) counts",
}
_WITHOUT_NOISE = ("counts", "proportions", "tables")  # families whose models are their own noise

# What a parameter of one of the zoo's curves means, and whether it has the units of x or of y.
_OF_CURVES = {
    "Vm": ("the maximum", "y"),
    "K": ("the half-way {x}", "x"),
    "bottom": ("the plateau at low {x}", "y"),
    "top": ("the plateau at high {x}", "y"),
    "n": ("the Hill slope", ""),
    "baseline": ("the baseline", "y"),
    "amplitude": ("the amplitude", "y"),
    "capacity": ("the capacity", "y"),
    "plateau": ("the plateau", "y"),
    "mid": ("the {x} of the steepest change", "x"),
    "width": ("the width", "x"),
    "half_life": ("the half-life", "x"),
    "doubling_time": ("the doubling time", "x"),
    "slope": ("the slope", "y/x"),
    "gamma": ("the initial slope", "y/x"),
    "rate": ("the rate", "/x"),
    "exponent": ("the exponent", ""),
    "height": ("the height at a typical {x}", "y"),
    "slow": ("the slow amplitude", "y"),
    "fast": ("the fast amplitude", "y"),
    "ratio": ("the ratio of the rates", ""),
}
_PHI = {"constant": "the level", "linear": "the height at the mean {x}", "spindle_scaling": "the plateau"}
_OF_NOISES = {
    "sigma": "the scale of the noise",
    "nu": "the degrees of freedom",
    "dispersion": "the overdispersion",
    "unit_correlation": "the correlation of a unit between conditions",
}
_OF_OTHERS = {
    "mu": "the mean",
    "delta": "the effect size",
    "spread": "the log ratio of the groups' spreads",
    "rate": "the mean count",
    "rho": "the correlation",
    "proportion": "the proportions",
    "upper_share": "the share of the upper population",
    "separation": "the populations' distance in sds",
    "sd_ratio": "the ratio of the populations' sds",
    "fold": "the ratio of the populations' means",
    "sds": "each group's own scale",
    "fixed": "the factors' effects",
    "random": "the random effects",
    "covariate": "the slopes",
    "correlations": "the correlations of random effects",
}


def zoo_name(record: Record) -> str:
    """Of the zoo's model that was fitted. Empty for any other, even if the user gave it such a name."""
    model = MODELS.get(record.name.partition(":")[0])
    if record.is_users or model is None or model.family != record.family:
        return ""
    return model.name if record.family != "curves" or model.description == record.description else ""


def side(record: Record) -> str:
    """ "greater" or "less" for a one-sided model."""
    return next((option for option in record.name.split(":")[1:] if option in SIDES and zoo_name(record)), "")


def has_noise(record: Record) -> bool:
    return not record.is_users and record.family not in _WITHOUT_NOISE


def has_own_spreads(record: Record) -> bool:
    return record.unequal or zoo_name(record) in ("different_sds", "different_means_and_sds")


def shape(record: Record) -> str:
    """The name of a curve, whatever differs between conditions. Empty for any other model."""
    return zoo_name(record) or record.name.partition(":differ=")[0] if record.family == "curves" else ""


def curve(record: Record) -> str:
    name = zoo_name(record)
    return f"{_MODELS.get(name, 'a curve')} ({name})" if name else shape(record)


def _traits(record: Record) -> list[str]:
    data, traits = record.observations, []
    if record.differing is not None:
        traits.append(f"{wording.listed(record.differing)} differing" if record.differing else "nothing differing")
    if record.family == "counts" and data and data.group is not None:
        traits.append("a rate for each group" if record.has_effect else "one rate for all groups")
    if record.family == "groups" and data and side(record):
        traits.append(f"{data.labels[1]} {_SIDES[side(record)]} {data.labels[0]}")
    return [*traits, "unequal spreads"] if record.unequal else traits


def model(record: Record, with_noise: bool = True) -> str:
    """A formula, a Stan file and the user's own curve keep their names."""
    name, data = zoo_name(record), record.observations
    if record.family == "curves" and not record.is_users and (name or record.differing is not None):
        words = curve(record)
    elif name == "same_mean" and data and data.group is None:
        words = "one population"
    elif name in _MODELS:
        words = _MODELS[name].format(null=wording.exact(data.null_value if data else 0), side=_SIDES[side(record)])
    else:
        return record.name
    traits = _traits(record) + ([NOISES[record.noise]] if with_noise and has_noise(record) else [])
    return f"{words} with {wording.listed(traits)}" if traits else words


def models(compared: Compared) -> dict[str, str]:
    """For each model, words that tell it from the others. One that failed has only its name."""
    records = [fit.record for fit in compared.fits.values()]
    noises_differ = len({record.noise for record in records if has_noise(record)}) > 1
    words = {record.name: model(record, noises_differ) for record in records}
    uses = Counter(words.values())
    distinct = {name: text if uses[text] == 1 else f"{text} ({name})" for name, text in words.items()}
    return {name: distinct.get(name, name) for name in compared.log_prior_odds}


def key(compared: Compared) -> list[str]:
    """What the names in a table stand for. The sub-models of a formula or a curve speak for themselves."""
    lines: dict[str, str] = {}
    for record in (fit.record for fit in compared.fits.values() if not compared.asks_terms):
        name, words = record.name.replace(f":{record.noise}", ""), model(record, with_noise=False)
        if record.family == "curves" and not record.is_users and shape(record) != record.description:
            words = f"{words.replace(f' ({shape(record)})', '', 1)}, {equation(record)}"
        if words != record.name:
            lines[name] = words
        if name != record.name:
            lines[f"The ending :{record.noise}"] = NOISES[record.noise]
    return [f"{name}: {words}." for name, words in lines.items()]


def equation(record: Record) -> str:
    """Of a curve. One from a file has only the file's name on record."""
    return record.description if record.description.endswith(".stan") else f"y = {record.description}"


def _of_curve(record: Record, name: str) -> tuple[str, str]:
    if not (shape := zoo_name(record)):
        return "", ""
    return (_PHI[shape], "y") if name == "phi" and shape in _PHI else _OF_CURVES.get(name, ("", ""))


def meaning(record: Record, name: str) -> str:
    """Of a parameter or a prior. Empty if only the user knows."""
    if record.is_users:
        return ""
    if record.family != "curves":
        of_term = f"the effects of {name}" if record.terms is not None and name != "log sigma" else ""
        return (_OF_NOISES | _OF_OTHERS).get(name, of_term)
    kind, _, own = name.partition("_")
    if kind == "delta" and own in (record.differing or ()):
        return f"the change in {own} between conditions"
    if kind == "sd" and own in record.priors:
        return f"the spread of {own} between units"
    x = without_unit(record.observations.x_name) if record.observations else "x"
    return _OF_NOISES.get(name) or _of_curve(record, name)[0].format(x=x)


def is_about_scatter(record: Record, name: str) -> bool:
    """Whether a curve's prior is for its noise or its units, and not for its shape."""
    return name in _OF_NOISES or (name.startswith("sd_") and name.removeprefix("sd_") in record.priors)


def parameter(record: Record, name: str) -> str:
    """Its meaning, and its name too unless that says the same."""
    words = meaning(record, name)
    if not words or words.replace("-", " ").endswith(f" {name.replace('_', ' ')}"):
        return words or name
    return f"{words} ({name})"


_UNIT = re.compile(r"(.*\w)\s+[(\[]([^()\[\]]+)[)\]]")  # after a space, since log(dose) has none


def unit(column: str) -> str:
    """As in a column called "length (µm)"; otherwise empty."""
    return found[2] if (found := _UNIT.fullmatch(column)) else ""


def without_unit(column: str) -> str:
    return found[1] if (found := _UNIT.fullmatch(column)) else column


def unit_of_parameter(record: Record, data: Observations, name: str) -> str:
    x, y = unit(data.x_name), unit(data.y_name)
    per_x = f"per {x}" if x else f"per unit of {data.x_name}"
    return {"x": x, "y": y, "/x": per_x, "y/x": f"{y} {per_x}".strip(), "": ""}[_of_curve(record, name)[1]]
