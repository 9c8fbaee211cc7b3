"""Two groups' evidences under normal noise and the default priors, by quadrature and with no Stan."""

import numpy as np
from scipy import special, stats

_LOG_RATIOS, _LOG_G = np.linspace(-15, 15, 301), np.linspace(-6, 32, 115)
_RATIO_WEIGHTS = stats.norm(0, 1.5).logpdf(_LOG_RATIOS) + np.log(_LOG_RATIOS[1] - _LOG_RATIOS[0])
# A Cauchy effect is a normal one whose variance g has an inverse gamma prior.
_G_WEIGHTS = stats.invgamma(0.5, scale=0.25).logpdf(np.exp(_LOG_G)) + _LOG_G + np.log(_LOG_G[1] - _LOG_G[0])


def log_evidences(first, second):
    """Up to one constant. The mean and the log of the pooled sd are flat, and integrate out in closed form."""
    (n1, n2), n = map(len, (first, second)), len(first) + len(second)
    v1 = n / (n1 + n2 * np.exp(2 * _LOG_RATIOS))[:, None]
    v2 = v1 * np.exp(2 * _LOG_RATIOS)[:, None]
    variance = v1 / n1 + v2 / n2 + np.r_[0, np.exp(_LOG_G)]
    squares = n1 * first.var() / v1 + n2 * second.var() / v2 + (second.mean() - first.mean()) ** 2 / variance
    logs = -0.5 * ((n1 - 1) * np.log(v1) + (n2 - 1) * np.log(v2) + np.log(variance) + (n - 1) * np.log(squares))
    found = {}
    for name, by_ratio in (("same_mean", logs[:, 0]), ("effect_size", special.logsumexp(logs[:, 1:] + _G_WEIGHTS, 1))):
        found[name] = by_ratio[len(by_ratio) // 2]
        found[f"{name}:unequal"] = special.logsumexp(by_ratio + _RATIO_WEIGHTS)
    return found


def averaged_log_bf(first, second):
    found = log_evidences(first, second)
    return np.subtract(*(np.logaddexp(found[name], found[f"{name}:unequal"]) for name in ("effect_size", "same_mean")))
