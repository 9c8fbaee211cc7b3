"""The noises around a mean or a curve. Their densities are in stan/functions/noise.stan and discrete.stan."""

from typing import NamedTuple


class Noise(NamedTuple):
    name: str
    code: int  # as those files number it
    is_logged: bool = False  # it is normal on the scale of log y
    is_relative: bool = False  # sigma is a share of y, and has no units
    has_tails: bool = False  # it has the parameter nu, and no sufficient statistics
    has_barriers: bool = False  # the likelihood vanishes wherever the curve crosses zero
    only_for_curves: bool = False
    is_discrete: bool = False  # y is counted, and the model is for the log of its mean or its odds
    has_trials: bool = False  # y is the successes among so many
    has_dispersion: bool = False  # it allows for more scatter than counting gives
    sign: str = ""  # what it is that data show when they call for it

    @property
    def scale(self) -> str:
        """Of y, on which a formula's terms add up."""
        return "the log odds of" if self.has_trials else "log" if self.is_logged or self.is_discrete else ""


NORMAL = Noise("normal", 1)
STUDENT_T = Noise("student_t", 2, has_tails=True, sign="some values lie far out")
LOGNORMAL = Noise("lognormal", 3, is_logged=True, is_relative=True, sign="the values are skewed")
PROPORTIONAL = Noise("proportional", 4, is_relative=True, has_barriers=True, only_for_curves=True)
BERNOULLI = Noise("bernoulli", 5, is_discrete=True, has_trials=True)
BINOMIAL = Noise("binomial", 5, is_discrete=True, has_trials=True)
BETA_BINOMIAL = Noise("beta_binomial", 6, is_discrete=True, has_trials=True, has_dispersion=True)
POISSON = Noise("poisson", 7, is_discrete=True)
NEGATIVE_BINOMIAL = Noise("negative_binomial", 8, is_discrete=True, has_dispersion=True)
CONTINUOUS = {noise.name: noise for noise in (NORMAL, STUDENT_T, LOGNORMAL, PROPORTIONAL)}
DISCRETE = {noise.name: noise for noise in (BERNOULLI, BINOMIAL, BETA_BINOMIAL, POISSON, NEGATIVE_BINOMIAL)}
NOISES = CONTINUOUS | DISCRETE
