"""What kind of outcome y is, which family that calls for, and which models cannot take it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pymodels.base.errors import InputError
from pymodels.base.names import quoted
from pymodels.data.measuring import check_values, has_sizes
from pymodels.data.observations import Observations
from pymodels.models import dispersion
from pymodels.models.declaration import Declaration
from pymodels.models.noises import BERNOULLI, BETA_BINOMIAL, BINOMIAL, NEGATIVE_BINOMIAL, NOISES, POISSON, Noise

_OF_MEASUREMENTS = ("groups", "sample", "pairs", "curves", "designs")  # the families whose usual noise is normal

# Counts taken for measurements lose a little power. Measurements taken for counts can lose a real effect altogether,
# since no count model scatters less than Poisson's. So whole numbers are counts only where that is clear.
_COUNT_NAME = re.compile(
    r"\b(counts?|colonies|plaques|cfus?|foci|puncta|eggs|offspring|spikes|events|seizures|lesions|visits|number of)\b"
    r"|^(n|num|no|nr|number) \w|^n$"
)
_MEASURE_NAME = re.compile(
    r"\b(scores?|ratings?|grades?|scale|likert|index|rank|stage|level|severity|pain|mean|average|percent\w*|pct|conc\w*"
    r"|content|ratio|age|time|latency|duration|days?|hours?|years?|weeks?|min|m?s|sec|[mcnuµ]m|[mkuµ]?g|[muµ]l"
    r"|length|height|width|size|weight|mass|distance|depth|temp\w*|intensity|change|diff\w*)\b"
)
_PERCENT_NAME = re.compile(r"%|percent|\bpct\b|_pct|pct_", re.I)
_FEWEST_UNNAMED = 10  # rows; fewer can look like counts by chance
_MOST_TYPICAL = 10  # the median of counts that only their values show to be counts
_NARROW = 0.5  # a variance below this share of the mean is not one of counting
_CLEARLY = 0.01  # the p-value from which a scatter is narrower than counting gives
_WIDE, _SUSPECT = 1.2, 0.05  # a scatter so many times as wide, with such a p-value, inflates the evidence
_REACH = 2.5  # sds from a group's mean, within which a normal model predicts values
_EDGE = 0.03  # of the range of a share; values this near an end feel it


class Kind(NamedTuple):
    noise: Noise
    reason: str
    may_be_measured: bool  # y is plain numbers, so normal noise can take it too


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def are_whole(data: Observations) -> bool:
    return not data.paired and not data.has_limits and bool(((data.y >= 0) & (data.y == data.y.round())).all())


def _why_counts(data: Observations) -> str:
    """Empty unless whole numbers are clearly counts."""
    y, words = data.y, _words(data.y_name)
    if _MEASURE_NAME.search(words) or "%" in data.y_name:
        return ""
    if _COUNT_NAME.search(words):
        reason = "is named as a count"
    elif "(" not in data.y_name and len(y) >= _FEWEST_UNNAMED and not y.min() and np.median(y) <= _MOST_TYPICAL:
        reason = "holds small whole numbers from 0" if 2 * y.mean() < y.max() else ""  # ratings fill their range
    else:
        return ""
    found = dispersion.scatter(data)
    return "" if found.ratio < _NARROW and found.p_wider > 1 - _CLEARLY else reason


def of(data: Observations, has_row_units: bool = False) -> Kind | None:
    """None for measurements and for more than two labels. A unit for each row takes up any overdispersion."""
    name = data.y_name
    if data.trials is not None:
        noise = BERNOULLI if data.trials.max() <= 1 else BINOMIAL if has_row_units else BETA_BINOMIAL
        return Kind(noise, f"{name} counts successes out of a total", False)
    if len(data.y_labels) == 2:
        return Kind(BERNOULLI, f"{name} has two labels", False)
    of_counts = POISSON if has_row_units else NEGATIVE_BINOMIAL
    if data.offset is not None:
        return Kind(of_counts, f"{name} has an offset", False)
    if data.y_labels or data.y_error is not None or data.rows_averaged or not are_whole(data):
        return None
    if data.y.max() <= 1:
        return Kind(BERNOULLI, f"{name} holds only 0 and 1", True)
    return Kind(of_counts, f"{name} {reason}", True) if (reason := _why_counts(data)) else None


def explain(kind: Kind, data: Observations) -> str:
    """What was chosen, and how to choose otherwise."""
    text = f"As {kind.reason}, the family is {kind.noise.name}"
    if kind.noise.has_dispersion:
        text += ", which allows for more scatter between rows than counting gives"
    text += ". If it is a measurement, give family='normal' (--family)." if kind.may_be_measured else "."
    if kind.noise is BETA_BINOMIAL and data.x is None and dispersion.scatter(data).freedom <= 0:
        text += " No replicates show that scatter here. If every trial is independent, give family='binomial'."
    elif not kind.may_be_measured and kind.noise is not BERNOULLI:
        text += " family= (--family) chooses another."
    return text


def has_family(model: Declaration) -> bool:
    return any(option in NOISES for option in model.options)


def with_families(
    models: list[Declaration], data: Observations, units: Sequence[str] = ()
) -> tuple[list[Declaration], list[str]]:
    """Formulas and curves that name no family get the one that y calls for. `units` are those that all will have.

    Plain numbers stay measurements beside any model that may give them a density, which no probability can be set
    against. A curve takes them for counts only if it is told to, since large counts, as of growth, are mostly scaled.
    """
    is_open = [model.family in ("designs", "curves") and not has_family(model) for model in models]
    if not any(is_open):
        return models, []
    held = [{random.unit for random in model.formula.random} if model.formula else set() for model in models]
    shared = set.intersection(*held) | set(units)
    kind = of(data, any(unit.name in shared and len(unit.labels) == len(data.y) for unit in data.units))
    has_density = any(
        model.options if opened else not model.noise.is_discrete and model.family != "counts"
        for model, opened in zip(models, is_open, strict=True)
    )
    has_curves = any(model.family == "curves" for model in models)
    if kind is None or (kind.may_be_measured and (has_density or (has_curves and kind.noise is not BERNOULLI))):
        return models, []
    pairs = zip(models, is_open, strict=True)
    chosen = [model.with_family(kind.noise.name) if opened else model for model, opened in pairs]
    return chosen, [explain(kind, data)]


def check(model: Declaration, data: Observations) -> None:
    """Refuse a model that would take a limit for a value or a code for a number, or would ignore a total."""
    name, is_measuring = model.name, model.family in _OF_MEASUREMENTS and not model.noise.is_discrete
    if data.has_limits and model.family not in _OF_MEASUREMENTS:
        assert data.censored is not None
        raise InputError(
            f"{data.y_name} is only a limit in {data.row(int(data.censored.nonzero()[0][0]))}, which {name} would"
            " take for a measured value. The zoo's groups and curves, and formulas, can use limits. A Stan file of"
            " your own needs them as data of its own, in a dict or Stan JSON."
        )
    takes_two = model.noise.is_discrete or not model.family
    if data.y_labels and (is_measuring or model.family == "counts" or (takes_two and len(data.y_labels) > 2)):
        advice = "" if len(data.y_labels) == 2 else " To set one label against the rest, name it in event= (--event)."
        raise InputError(
            f"{data.y_name} holds the labels {quoted(data.y_labels)}, which {name} cannot describe. Name no models"
            f" and no family, and some that suit it are chosen.{advice}"
        )
    if has_sizes(data) and not model.formula and (is_measuring or model.family in (None, "counts")):
        what = "exposure" if data.trials is None else "totals"
        advice = "Name no models, or write a formula." if model.family else "Give its data as a dict or Stan JSON."
        raise InputError(f"{name} would ignore the {what} of {data.y_name}. {advice}")
    if is_measuring and not has_sizes(data):
        check_values(data.y_name, data.y)


def overdispersion(found: dispersion.Scatter, data: Observations, has_formula: bool = True) -> str:
    """Empty unless the scatter is too wide for the family binomial or poisson."""
    if found.ratio < _WIDE or found.p_wider > _SUSPECT:
        return ""
    narrow, wide = (BINOMIAL, BETA_BINOMIAL) if data.trials is not None else (POISSON, NEGATIVE_BINOMIAL)
    advice = f"Give family='{wide.name}' (--family), or name models that have it."
    if wide.has_trials and not has_formula:
        advice = "Test the rows' own proportions as measurements, with no totals."
    return (
        f"{data.y_name} is overdispersed: its variance is {found.ratio:.3g} times what the {narrow.name} family"
        f" allows, so chance will pass for an effect. {advice}"
    )


def _of_shares(data: Observations) -> list[str]:
    y = data.y
    is_percent = bool(_PERCENT_NAME.search(data.y_name))
    top = 100 if is_percent else 1
    is_fraction = "(" not in data.y_name and y.max() > 0.5 and not np.isin(y, (0, 1)).all()
    if data.paired or y.min() < 0 or y.max() > top or not (is_percent or is_fraction):
        return []
    groups = [part for part in data.by_group() if len(part) > 1] if data.shape in ("groups", "sample") else []
    reaches = any(min(part.mean(), top - part.mean()) < _REACH * part.std(ddof=1) for part in groups)
    if not reaches and min(y.min(), top - y.max()) > _EDGE * top:
        return []
    return [
        f"{data.y_name} lies between 0 and {top}, but these models do not know that, and can predict values beyond."
        " If it is a share of things that were counted, the counts give a better model: name the successes in y= and"
        " their totals in trials= (--trials)."
    ]


def cautions(models: Sequence[Declaration], data: Observations) -> list[str]:
    """Where the models' family does not suit the values. Each may be the user's considered choice."""
    if any(model.noise.has_dispersion or "dispersion" in model.priors for model in models):
        return []
    if any(model.noise in (POISSON, BINOMIAL) or model.family in ("counts", "proportions") for model in models):
        is_single = data.trials is None and any(m.noise.has_trials or m.family == "proportions" for m in models)
        if is_single or not are_whole(data) or (data.trials is not None and data.trials.max() <= 1):
            return []
        cells = data if any(model.formula for model in models) else dispersion.by_dose(data)
        found = overdispersion(dispersion.scatter(cells), data, has_formula=bool(data.factors or data.covariates))
        return [f"Do not trust these Bayes factors. {found}"] if found else []
    is_measured = any(model.family in _OF_MEASUREMENTS and not model.noise.is_discrete for model in models)
    return _of_shares(data) if is_measured else []


def event(data: Observations) -> list[str]:
    if len(data.y_labels) != 2:
        return []
    other, chosen = data.y_labels
    return [f"The models give the probability of {chosen!r}, not {other!r}. event= (--event) chooses which."]


def may_be_counts(data: Observations) -> list[str]:
    """For whole numbers that were taken as measurements, where that could matter."""
    is_small = are_whole(data) and not data.y_labels and data.y.max() > 1 and np.median(data.y) <= _MOST_TYPICAL
    if not is_small or _MEASURE_NAME.search(_words(data.y_name)):
        return []
    return [f"{data.y_name} was taken as a measurement. If it is a count, give family='negative_binomial' (--family)."]
