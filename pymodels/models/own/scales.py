"""How the numbers that a likelihood is a density of follow from the observations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from pymodels.base.arrays import Floats

type _Map = Callable[[Floats], Floats]

_SAME = 1e-12  # relative: Stan's and NumPy's functions differ in the last digits
_OF_RANGE, _OF_SIZE = 1e-9, 1e-13  # what rounding leaves of an exact line, from the fit and from the values


class Form(NamedTuple):
    name: str
    forward: _Map
    inverse: _Map
    log_slope: _Map


_FORMS = (
    Form("rescaled", lambda y: y, lambda z: z, np.zeros_like),
    Form("log", np.log, np.exp, lambda y: -np.log(y)),
    Form("log1p", np.log1p, np.expm1, lambda y: -np.log1p(y)),
    Form("square root", np.sqrt, np.square, lambda y: -np.log(2 * np.sqrt(y))),
    Form("cube root", np.cbrt, lambda z: z**3, lambda y: -np.log(3 * np.cbrt(y) ** 2)),
    Form("reciprocal", np.reciprocal, np.reciprocal, lambda y: -np.log(y**2)),
    Form("logit", special.logit, special.expit, lambda y: -np.log(y * (1 - y))),
)
_FEWEST_VALUES = 4  # a line passes through any two, and the rest must tell the forms apart


@dataclass(frozen=True)
class Scale:
    """z = offset + slope * form(y). The mean and sd by which y was standardised count as fixed numbers."""

    form: Form
    offset: float
    slope: float

    def log_jacobian(self, y: Floats) -> Floats:
        return np.log(abs(self.slope)) + self.form.log_slope(y)

    def inverse(self, z: Floats) -> Floats:
        return self.form.inverse((z - self.offset) / self.slope)


def recognise(y: Floats, z: Floats) -> Scale | None:
    """The map from y to z, if it is one of the usual ones."""
    for form in _FORMS:
        with np.errstate(all="ignore"):
            shaped, usable = form.forward(y), np.isfinite(form.log_slope(y)).all()
        if not (usable and np.isfinite(shaped).all()):
            continue
        if np.allclose(shaped, z, rtol=_SAME, atol=0):
            return Scale(form, 0, 1)
        if len(np.unique(y)) >= _FEWEST_VALUES and np.ptp(z):
            centred = shaped - shaped.mean()
            slope = centred @ z / (centred @ centred)
            if abs(z - z.mean() - slope * centred).max() < _OF_RANGE * np.ptp(z) + _OF_SIZE * abs(z).max():
                return Scale(form, z.mean() - slope * shaped.mean(), slope)
    return None
