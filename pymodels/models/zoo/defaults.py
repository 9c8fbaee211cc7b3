"""The models that are compared when none is named."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from pymodels.base.errors import InputError
from pymodels.base.names import quoted
from pymodels.data.observations import Contrast, Observations
from pymodels.models.noises import LOGNORMAL, STUDENT_T, Noise
from pymodels.models.zoo.support import check_shape

GROUPS = ("same_mean", "effect_size", "same_mean:unequal", "effect_size:unequal")
PAIRS = ("paired_null", "paired")
SAMPLE = ("one_sample_null", "one_sample")
PROPORTION = ("proportion_null", "proportion")
CATEGORIES = ("independence", "contingency")

# Each curve, with the fewest distinct x that can show its shape, and whether it needs an x that is not negative.
_CURVES = {
    "constant": (2, False),
    "linear": (2, False),
    "power_law": (3, True),
    "michaelis_menten": (3, True),
    "hill": (4, True),
    "exponential_decay": (3, False),
    "exponential_growth": (3, False),
    "sigmoid": (4, False),
}
_GROUP_CODES = ({0, 1}, {1, 2})
_FEWEST_CODES = 8  # a shorter column may hold two values by chance
_FEWEST_FOR_A_BEND = 5  # observations; with fewer, a curve that bends passes through them all


def _curves(x: np.ndarray, y: np.ndarray) -> list[str]:
    distinct = len(np.unique(x)) if len(x) >= _FEWEST_FOR_A_BEND else 2
    names = [name for name, (fewest, doses) in _CURVES.items() if distinct >= fewest and not (doses and x.min() < 0)]
    return [name for name in names if name != "michaelis_menten" or y.mean() > 0]


def check_not_codes(data: Observations) -> None:
    """A column of group codes, passed as a second sample, would differ from the measurements beyond all doubt."""
    if data.shape != "groups" or len(data.labels) != 2:
        return
    for (name, codes), (other, y) in permutations(zip(data.labels, data.by_group(), strict=True)):
        is_coded = set(codes.tolist()) in _GROUP_CODES and len(codes) == len(y) >= _FEWEST_CODES
        if is_coded and len(np.unique(y)) > len(y) / 2 and ((y != y.round()).any() or y.min() > codes.max()):
            raise InputError(
                f"{name!r} holds only {codes.min():g} and {codes.max():g}. Are those the groups of {other!r}? Then give"
                f" y={other!r} and by={name!r}. If both are measurements, name the models: same_mean,effect_size."
            )


def is_proportion(data: Observations) -> bool:
    """Numbers that are all 0 or 1 are measurements after all if they are set against a value that no proportion has."""
    is_binary = np.isin(data.y, (0, 1)).all() and not (data.has_limits or data.rows_averaged or data.contrast)
    is_share = not data.has_null_value or 0 < data.null_value < 1
    return data.trials is not None or len(data.y_labels) == 2 or bool(is_binary and is_share)


def default_models(data: Observations) -> list[str]:
    """Of the zoo's. They are chosen by the design and the kind of y, never by the direction in which y moves."""
    if len(data.y_labels) > 2:
        if data.shape != "groups" or data.units:
            raise InputError(
                f"{data.y_name} has the labels {quoted(data.y_labels)}. So many can be compared only between the groups"
                " of one column in by=, with independent rows. To set one label against the rest, name it in event="
                " (--event)."
            )
        return list(CATEGORIES)
    check_shape(data)
    if data.x is not None:
        return _curves(data.x, data.y)
    if data.shape == "sample" and data.offset is not None:
        raise InputError(f"What should the rate of {data.y_name} be compared with? Give groups with by=, or x=.")
    if data.shape == "sample" and is_proportion(data):
        if not data.has_null_value:
            raise InputError(
                f"What should the proportion of {data.y_name} be compared with? Give a value such as 0.5 with"
                " null_value= (--null-value), groups with by=, or x=."
            )
        return list(PROPORTION)
    if data.shape == "sample" and not data.has_null_value:
        raise InputError(
            f"What should {data.y_name} be compared with? Give a value with null_value= (--null-value), groups with"
            " by=, or x= for a curve. To describe it and test nothing, name the model same_mean (--models)."
        )
    return list({"groups": GROUPS, "pairs": PAIRS, "sample": SAMPLE}[data.shape])


def other_noises(data: Observations) -> list[Noise]:
    """The noises that may join the average, for wild values and for skewed positive data.

    One sample gets none: its null value is a mean, and on skewed data these noises would test the median.
    """
    if data.y_labels:
        return []
    if data.shape == "groups":
        return [STUDENT_T, LOGNORMAL] if (data.y > 0).all() else [STUDENT_T]
    return [STUDENT_T] if data.shape == "pairs" else []


def without_constant_group(data: Observations) -> tuple[Observations, list[str]]:
    """A group with no spread, such as controls normalised to 1, is a value to test the other against.

    Taken as a sample, it would pass for measurements of great precision. Returns remarks on what was changed.
    """
    flat = [index for index, y in enumerate(data.by_group()) if not np.ptp(y)] if data.shape == "groups" else []
    if data.censored is not None:  # values at one limit only look alike
        flat = [index for index in flat if not data.censored[data.codes == index].any()]
    if data.y_labels or not flat or len(flat) == len(data.labels):
        return data, []
    label, value = data.labels[flat[0]], float(data.by_group()[flat[0]][0])
    fact = f"Every value of {label!r} is {value:g}, as when controls are normalised"
    if len(data.labels) > 2:
        raise InputError(
            f"{fact}, so it has no spread to compare. Test each group against it with compare_pairs (--all-pairs),"
            " or leave it out with groups= (--groups)."
        )
    other = data.take(np.flatnonzero(data.codes != flat[0]))
    contrast = Contrast(data.group_name, (label, data.labels[1 - flat[0]]))
    sample = replace(other, factors=(), contrast=contrast, null_value=value, has_null_value=True)
    return sample, [f"{fact}, so {sample.labels[1]!r} is tested against that value."]
