"""The posterior of a difference of means."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.data.observations import Observations
from pymodels.inference.variables import Variable

MOST_GROUPS = 20  # with more, differences are computed only for the pairs that are asked for


@dataclass(frozen=True)
class Difference:
    name: str
    draws: Floats

    @property
    def mean(self) -> float:
        return float(self.draws.mean())

    @property
    def sd(self) -> float:
        return float(self.draws.std(ddof=1))

    def interval(self, probability: float = 0.95) -> tuple[float, float]:
        """The central credible interval."""
        low, high = np.quantile(self.draws, [0.5 - probability / 2, 0.5 + probability / 2])
        return float(low), float(high)

    def probability_within(self, low: float, high: float) -> float:
        if not low < high:
            raise InputError(f"The range from {low:g} to {high:g} is empty.")
        return float(np.mean((low <= self.draws) & (self.draws <= high)))

    def __repr__(self) -> str:
        return "{}: {:.4g} ± {:.3g} (95% interval {:.4g} to {:.4g})".format(
            self.name, self.mean, self.sd, *self.interval()
        )


def labels_of(data: Observations) -> tuple[str, ...]:
    """Of the means that are compared. One sample is set against its null value."""
    return data.labels or (f"{data.null_value:g}", data.y_name)


def names(labels: Sequence[str]) -> tuple[str, ...]:
    """Of the difference of each pair."""
    return tuple(f"{later} − {earlier}" for earlier, later in combinations(labels, 2))


def levels(
    variables: Sequence[Variable], data: Observations | None, is_logged: bool
) -> tuple[tuple[str, ...], Floats] | None:
    """The labels and draws (chain, draw, level) of the means that differ; medians under lognormal noise."""
    if data is not None and data.x is not None:
        return None
    found = {variable.name: variable for variable in variables}
    restore = np.exp if is_logged else np.asarray
    if (
        data is not None
        and data.shape in ("sample", "pairs")
        and {"mu", "delta"} <= set(found)
        and found["mu"].values.ndim == 2
    ):
        mean = restore(found["mu"].values)
        return labels_of(data), np.stack([0 * mean + data.null_value, mean], axis=2)
    if data is not None and "proportion" in found and data.labels and found["proportion"].labels == data.labels:
        return data.labels, found["proportion"].values
    means = next((found[name] for name in ("means", "mu", "rate") if name in found and found[name].labels), None)
    return (means.labels, restore(means.values)) if means else None


def between(labels: Sequence[str], means: Floats, later: int, earlier: int, relative: bool) -> Difference:
    (name,), draws = names([labels[earlier], labels[later]]), means[..., later] - means[..., earlier]
    if relative and not means[..., earlier].all():
        raise InputError(f"{name} has no relative form, since it is measured from zero.")
    return (
        Difference(f"({name}) / {labels[earlier]}", draws / means[..., earlier])
        if relative
        else Difference(name, draws)
    )


def of_parameter(parameter: Variable, is_positive: bool) -> Variable:
    """A curve's parameter in each condition against each earlier one; among many, against the first alone."""
    labels, values = parameter.labels, parameter.values
    pairs = [pair for pair in combinations(range(len(labels)), 2) if len(labels) <= MOST_GROUPS or pair[0] == 0]
    kind, sign, against = ("ratio", "/", np.divide) if is_positive else ("difference", "−", np.subtract)
    draws = np.stack([against(values[..., later], values[..., earlier]) for earlier, later in pairs], axis=2)
    titles = tuple(f"{labels[later]} {sign} {labels[earlier]}" for earlier, later in pairs)
    return Variable(f"{parameter.name}_{kind}", draws, titles, False, "ratio" if is_positive else "contrast")


def as_variables(labels: Sequence[str], means: Floats) -> list[Variable]:
    if len(labels) > MOST_GROUPS:
        return []
    pairs, titles = list(combinations(range(len(labels)), 2)), names(labels)
    kinds = {"difference": False, "relative_difference": True} if means.all() else {"difference": False}
    return [
        Variable(
            kind, np.stack([between(labels, means, b, a, relative).draws for a, b in pairs], axis=2), titles, False
        )
        for kind, relative in kinds.items()
    ]
