"""Curves whose data leave their shape open, and their evidences without sampling."""

import numpy as np
from scipy import special, stats

from pymodels.models.priors import parse

DOSES, TIMES = np.array([0, *np.geomspace(1e-9, 1e-5, 7)]), np.linspace(0, 60, 12)
CASES = {
    "power_law, no signal": (DOSES, 0 * DOSES),
    "hill, no signal": (DOSES, 50 + 0 * DOSES),
    "hill, half a curve": (DOSES, 20 + 80 * DOSES / (DOSES + 2e-5)),
    "exponential_decay, no signal": (TIMES, 50 + 0 * TIMES),
    "exponential_decay, a straight line": (TIMES, 90 - TIMES),
}


def simulated(case, count, seed):
    """The model's name, and its data."""
    x, mean = (np.resize(values, count) for values in CASES[case])
    return case.split(",")[0], x, np.random.default_rng(seed).normal(mean, 2)


def _normal_grid(count):
    z = np.linspace(-6, 6, count)
    return z, stats.norm.logpdf(z) + np.log(z[1] - z[0])


def _bases(name, x, typical, priors, is_at_ends):
    """On a grid of the other parameters: the curve for each coefficient, and the log prior mass of the grid's cell."""
    if name == "power_law":  # x includes 0, so the exponent is half-normal
        t = np.linspace(-16, 2, 2000)
        z = np.exp(t)
        shape = (x / typical) ** (priors["exponent"][1] * z[:, None])
        return {"height": shape}, stats.halfnorm.logpdf(z) + t + np.log(t[1] - t[0])
    if name == "exponential_decay":
        z, weights = _normal_grid(4000)
        shape = np.exp(-np.exp(priors["rate"][0] + priors["rate"][1] * z)[:, None] * (x - x.min()))
        if not is_at_ends:
            return {"baseline": np.ones_like(shape), "amplitude": shape}, weights
        shape = (shape - shape[:, -1:]) / (1 - shape[:, -1:])
        return {"baseline": 1 - shape, "amplitude": shape}, weights
    (z, first), (w, second) = _normal_grid(900), _normal_grid(700)
    middle, n = np.meshgrid(priors["K"][0] + priors["K"][1] * z, np.exp(priors["n"][1] * w), indexing="ij")
    rising = special.log_expit(n.reshape(-1, 1) * (np.log(np.maximum(x, 1e-300)) - middle.reshape(-1, 1)))
    shape = np.where(x > 0, np.exp(rising - rising[:, -1:]), 0)  # the priors are for the values at 0 and the last x
    return {"bottom": 1 - shape, "top": shape}, np.add.outer(first, second).ravel()


def log_evidence(name, x, y, priors):
    """Under normal noise the coefficients integrate out in closed form. The rest is by quadrature."""
    is_at_ends = any(" at " in text for text in priors.values())
    priors = {key: parse(text, key, is_plateau=True).arguments for key, text in priors.items()}
    distinct, cell, counts = np.unique(x, return_inverse=True, return_counts=True)
    means = np.bincount(cell, y) / counts
    bases, weights = _bases(name, distinct, stats.gmean(x[x > 0]), priors, is_at_ends)
    design = np.stack(list(bases.values()), axis=-1)
    centres, scales = np.array([priors[key] for key in bases]).T
    residuals = (means - design @ centres) * counts**0.5
    vectors, sizes, _ = np.linalg.svd(design * scales * counts[:, None] ** 0.5, full_matrices=False)
    along = np.einsum("gij,gi->gj", vectors, residuals)
    rest = ((residuals - np.einsum("gij,gj->gi", vectors, along)) ** 2).sum(axis=1) + ((y - means[cell]) ** 2).sum()
    log_sigma = 0.5 * np.log(rest.min() / len(y)) + np.linspace(-8, 10, 60) / len(y) ** 0.5
    heights = [
        special.logsumexp(weights - 0.5 * (rest / v + (along**2 / (v + sizes**2) + np.log1p(sizes**2 / v)).sum(axis=1)))
        - len(y) / 2 * np.log(2 * np.pi * v)
        for v in np.exp(2 * log_sigma)
    ]
    return special.logsumexp(heights) + np.log((log_sigma[1] - log_sigma[0]) / np.ptp(np.log(priors["sigma"])))
