import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

TESTS = Path(__file__).parent
ROOT, CASES, PROGRAMS, FIXTURES = TESTS.parent, TESTS / "cases", TESTS / "programs", TESTS / "fixtures"
COMMAND = [sys.executable, "-m", "pymodels"]
Y = np.random.default_rng(0).normal(1, 1.3, 20)


def cli(*arguments, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def log_integral(log_values, *axes):
    """By the trapezoid rule on a grid."""
    values = np.exp(log_values - log_values.max())
    for axis in reversed(axes):
        values = np.trapezoid(values, axis)
    return np.log(values) + log_values.max()


def normal_log_lik(y, mu, sigma):
    squares = len(y) * (y.var() + (y.mean() - mu) ** 2)
    return -len(y) * np.log(sigma * np.sqrt(2 * np.pi)) - squares / (2 * sigma**2)


def log_odds_of_one_mean(first, second, width):
    """Exact, for uniform means of this width and the 1/sigma prior."""

    def log_z(*groups):
        free = sum(map(len, groups)) - len(groups)
        squares = sum(len(y) * y.var() for y in groups)
        occam = sum(-0.5 * np.log(len(y)) - np.log(width) for y in groups)
        return occam + special.gammaln(free / 2) - free / 2 * np.log(np.pi * squares)

    return log_z(np.concatenate([first, second])) - log_z(first, second)


def line_data(**changes):
    dose = np.linspace(0.2, 3, 15)
    response = abs(1.5 * dose + np.random.default_rng(3).normal(size=15))
    return {"N": 15, "dose": dose, "response": response, "slope_scale": 2.0, "wrong": 0, "logged": 0} | changes


def screen_table(levels, size=8, seed=0):
    """Every fourth gene differs, by 2 sds."""
    gene, group = np.divmod(np.arange(2 * size * levels), 2 * size)
    group %= 2
    y = np.random.default_rng(seed).normal(10 + 2 * group * (gene % 4 == 0))
    return pd.DataFrame({"gene": [f"g{index}" for index in gene], "arm": np.array(["a", "b"])[group], "y": y})
