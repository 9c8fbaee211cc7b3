"""The noises around a mean or a curve. Their densities are in stan/functions/noise.stan."""

from typing import NamedTuple


class Noise(NamedTuple):
    name: str
    code: int  # as stan/data.stan numbers it
    is_logged: bool = False  # it is normal on the scale of log y
    is_relative: bool = False  # sigma is a share of y, and has no units
    has_tails: bool = False  # it has the parameter nu, and no sufficient statistics
    has_barriers: bool = False  # the likelihood vanishes wherever the curve crosses zero
    only_for_curves: bool = False
    sign: str = ""  # what it is that data show when they call for it


NORMAL = Noise("normal", 1)
STUDENT_T = Noise("student_t", 2, has_tails=True, sign="some values lie far out")
LOGNORMAL = Noise("lognormal", 3, is_logged=True, is_relative=True, sign="the values are skewed")
PROPORTIONAL = Noise("proportional", 4, is_relative=True, has_barriers=True, only_for_curves=True)
NOISES = {noise.name: noise for noise in (NORMAL, STUDENT_T, LOGNORMAL, PROPORTIONAL)}
