"""The priors of a run, with their values, as a methods paragraph states them."""

import math
from collections import defaultdict

from pymodels.analysis import naming, wording
from pymodels.analysis.records import Compared, Record, attempt
from pymodels.models.noises import NOISES
from pymodels.models.priors import Prior, parse

_DIGITS = 3  # of a prior's width. The report lists every digit beside the paragraph
_FAMILIES = {"student_t": "Student-t", "cauchy": "Cauchy", "log_uniform": "log-uniform", "inv_gamma": "inverse-gamma"}
_FLAT = "flat"


def _arguments(prior: Prior) -> list[str]:
    """A location keeps the digits that its scale makes matter."""
    width = prior.arguments[-1] - prior.arguments[0] if prior.family == "uniform" else prior.arguments[-1]

    def short(value: float) -> str:
        more = math.ceil(math.log10(abs(value) / width / 10)) if abs(value) > width else 0
        text = wording.number(value, _DIGITS + max(0, more)).replace(",", "")
        return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text

    return [short(value) for value in prior.arguments]


def _distribution(record: Record, name: str, text: str) -> str:
    prior = attempt(parse, text, name, is_plateau=True)[0]
    if prior is None:
        return text.replace("lkj_corr", "LKJ").replace("dirichlet", "Dirichlet")
    words = f"{_FAMILIES.get(prior.family, prior.family)}({', '.join(_arguments(prior))})"
    if name == "rho" and prior.family == "beta":
        words += " stretched from -1 to 1"
    bounds = {"above": prior.lower, "below": prior.upper}
    if kept := [f"{side} {wording.exact(bound)}" for side, bound in bounds.items() if math.isfinite(bound)]:
        words += f" kept {' and '.join(kept)}"
    if prior.at is not None and record.observations:
        words += f" for the curve's value at {record.observations.x_name} = {wording.exact(prior.at)}"
    return words


def _stated(record: Record, name: str, text: str) -> str:
    if text.endswith(";"):  # a fixed value, or the statements of a Stan file
        return (
            text.rstrip(";")
            if record.is_users
            else f"{naming.parameter(record, name)} fixed at {text.rpartition('= ')[2][:-1]}"
        )
    subject = naming.meaning(record, name) if record.terms is not None else naming.parameter(record, name)
    return (
        f"flat for {subject or name}" if text == _FLAT else f"{subject or name} ~ {_distribution(record, name, text)}"
    )


def _holders(names: list[str], records: list[Record]) -> str:
    noise = next(record.noise for record in records if record.name == names[0])
    is_all = names == [record.name for record in records if record.noise == noise and naming.has_noise(record)]
    return f"the models with {naming.NOISES[noise]}" if is_all and len(names) > 1 else wording.listed(names)


def _listing(records: list[Record]) -> list[str]:
    """A prior that is the same wherever it occurs is stated once. The others are stated for their models."""
    stated = {one.name: {name: _stated(one, name, text) for name, text in one.priors.items()} for one in records}
    uses: dict[str, list[str]] = defaultdict(list)
    for own in stated.values():
        for name, text in own.items():
            uses[name].append(text)
    are_alike = len({record.family for record in records}) == 1 and not records[0].is_users
    are_nested = len(records) == 1 or (are_alike and len({naming.shape(record) for record in records}) == 1)
    common = {name: texts[0] for name, texts in uses.items() if len(set(texts)) == 1 and (are_nested or len(texts) > 1)}
    holders: dict[str, list[str]] = defaultdict(list)
    for model, own in stated.items():
        if rest := "; ".join(text for name, text in own.items() if name not in common):
            holders[rest].append(model)
    lead = "The priors were" if len(records) == 1 else "Wherever a model had the parameter, the priors were"
    sentences = [f"{lead}: {'; '.join(common.values())}."] if common else []
    return sentences + [f"The priors of {_holders(names, records)} were: {rest}." for rest, names in holders.items()]


def _scales(records: list[Record]) -> list[str]:
    """What the values are measured in."""
    formulas = [record for record in records if record.terms]
    zoo = [record for record in records if naming.zoo_name(record) and record.family != "curves"]
    sentences = []
    if any(not NOISES[record.noise].is_discrete for record in formulas):
        sentences.append("A formula's effects were in sds of the noise, with g-priors (Rouder et al. 2012).")
    for has_trials in dict.fromkeys(NOISES[one.noise].has_trials for one in formulas if NOISES[one.noise].is_discrete):
        sentences.append(f"A formula's priors were on the scale of the log {'odds' if has_trials else 'rate'}.")
    if any("covariate" in record.priors for record in formulas):
        sentences.append("Slopes were for one sd of their covariate.")
    if effects := [record for record in zoo if "delta" in record.priors]:
        is_jzs = any(record.priors["delta"].startswith("cauchy(") for record in effects)
        scale = "log odds" if effects[0].family == "proportions" else "sds of the noise"
        sentences.append(f"The effect size was in {scale}{' (Rouder et al. 2009)' if is_jzs else ''}.")
    if any(NOISES[record.noise].is_logged for record in zoo + formulas):
        sentences.append("Under lognormal noise, the mean and the scale were those of the logarithms.")
    if any(record.family == "curves" and not record.is_users and _has_changes(record) for record in records):
        sentences.append(
            "Changes between conditions and spreads between units were log ratios for a parameter with one bound, log"
            " odds ratios for one with two, and otherwise in units of half the interquartile range of its prior."
        )
    return sentences


def _has_changes(record: Record) -> bool:
    return bool(record.differing or (record.observations and record.observations.units))


def _scaled(records: list[Record]) -> list[str]:
    if any(record.scaled_priors is None and not record.is_users and record.terms is None for record in records):
        return ["Default priors with units, where they were used, were scaled to the data."]
    names = list(dict.fromkeys(name for record in records for name in record.scaled_priors or ()))
    if not names:
        return []
    subject = (
        f"priors of {wording.listed(names)} were defaults" if len(names) > 1 else f"prior of {names[0]} was a default"
    )
    return [f"The {subject} scaled to the data."]


def sentences(result: Compared) -> list[str]:
    records = [fit.record for fit in result.fits.values()]
    return [*_listing(records), *_scales(records), *_scaled(records)]
