"""Which part each column of a design plays in a picture of it."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from pymodels.analysis.records import attempt
from pymodels.data import units
from pymodels.data.observations import Factor, Observations

MOST_COLOURS, MOST_PANELS = 10, 12  # that a reader can tell apart


@dataclass(frozen=True)
class Layout:
    """A part that no factor plays has a nameless one, with one level."""

    along: Factor  # on the x axis, unless a covariate is
    colour: Factor
    panel: Factor
    pooled: tuple[Factor, ...]  # those that have no part
    unit: Factor | None  # whose means are shown


def _nameless(data: Observations) -> Factor:
    return Factor("", ("",), np.zeros(len(data.y), np.int64))


def of(data: Observations) -> Layout:
    """The x axis goes to a factor that varies within the units, and then to the one with the most levels."""
    unit = (attempt(units.outermost, data.units)[0] or data.units[0]) if data.units else None
    left = sorted(data.factors, key=lambda one: (bool(unit and units.lies_within(unit, one)), -len(one.labels)))

    def taken(most: float) -> Factor:
        place = next((place for place, factor in enumerate(left) if len(factor.labels) <= most), None)
        return _nameless(data) if place is None else left.pop(place)

    along = _nameless(data) if data.covariates else taken(np.inf)
    colour, panel = taken(MOST_COLOURS), taken(MOST_PANELS)
    return Layout(along, colour, panel, tuple(left), unit)


def cells(data: Observations) -> Factor:
    """The combinations of all the factors that occur."""
    return reduce(Factor.crossed_with, data.factors) if data.factors else _nameless(data)
