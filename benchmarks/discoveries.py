"""False discoveries and power of screens, on simulated data, beside Benjamini-Hochberg on t-tests and on limma.

Usage: python benchmarks/discoveries.py [SEED [FAMILY]...]. No Stan model is fitted: discoveries do not depend on one.

Pass rules, for each scenario:
- Rate: the mean share of false discoveries is at most 5% plus three standard errors.
- Power: the share of real effects found is at least that of each t-test that holds its rate, less three standard
  errors of the difference and one point. A test holds its rate if it meets the first rule at every share of effects.
"""

import shutil
import sys
import tempfile
import warnings
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from common import HERE, run, show
from scipy import stats

from pymodels.base.arrays import generator
from pymodels.batch import discovery, significance
from pymodels.data.observations import Covariate, Factor, Observations

FDR, SEED = 0.05, 2027
EFFECTS = [(0, 0), (0.1, 3), (0.3, 3), (0.7, 3), (0.1, 10), (0.3, 10), (0.7, 10)]  # share, and size in standard errors
EXTRA_NULL_SCREENS = 5  # with no effects a screen's rate is 0 or 1, so its mean needs more of them
NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy": lambda rng, shape: rng.standard_t(3, shape) / np.sqrt(3),
    "skewed": lambda rng, shape: rng.exponential(size=shape) - 1,
    "lognormal": lambda rng, shape: (rng.lognormal(0, 0.75, shape) - np.exp(0.75**2 / 2)) / 1.15,
    "laplace": lambda rng, shape: rng.laplace(size=shape) / np.sqrt(2),
    "wild": lambda rng, shape: rng.normal(size=shape) * np.where(rng.random(shape) < 0.03, 8, 1) / 1.7,
}
LEVEL_SDS = {
    "same": lambda rng, count: np.ones(count),
    "lognormal": lambda rng, count: rng.lognormal(0, 0.5, count),
    "wide": lambda rng, count: rng.lognormal(0, 1.5, count),
    "two kinds": lambda rng, count: np.where(rng.random(count) < 0.1, 5, 1),
}


@dataclass(frozen=True)
class Scenario:
    sizes: tuple = (3, 3)  # of the groups; one size is one sample
    levels: int = 200
    screens: int = 12
    noise: str = "normal"
    level_sds: str = "lognormal"
    ratio: float = 1  # the first group's sd over the others'
    ratio_scatter: float = 0  # the sd of each cell's log sd
    values: str = "plain"  # or lognormal, counts, rounded, control 1, control mean 1
    missing: float = 0
    x: tuple = ()  # for curves
    pairs: bool = False  # the levels are all pairs of the groups

    def __str__(self):
        changed = {name: value for name, value in vars(self).items() if value != getattr(Scenario, name)}
        shown = [f"{name}={value}" for name, value in changed.items() if name not in ("sizes", "screens", "x")]
        return ", ".join([f"{len(self.x)} x to {max(self.x)}" if self.x else "+".join(map(str, self.sizes)), *shown])


def each_size(**settings):
    return [Scenario((n, n), **settings) for n in (2, 3, 6, 20)]


EVEN, DOSES = tuple(range(8)), (0, 1, 3, 10, 30, 100) * 2
FEW = {"levels": 12, "screens": 40}
FAMILIES = {
    "equal variances": each_size(level_sds="same"),
    "variances differ by level": [*each_size(), Scenario(level_sds="wide"), Scenario(level_sds="two kinds")],
    "variances differ by group": [
        Scenario(ratio=4),
        Scenario((3, 10), ratio=4),
        Scenario((6, 20), ratio=0.25),
        Scenario(ratio_scatter=0.7),
        Scenario((3, 12), ratio_scatter=0.7),
        Scenario((20, 20), ratio_scatter=0.7),
    ],
    "skewed": [
        *each_size(noise="skewed")[1:3],
        Scenario((3, 12), noise="skewed"),
        Scenario((6, 20), noise="skewed", ratio=3),
        Scenario(values="lognormal"),
        Scenario((4, 12), values="lognormal"),
        Scenario((6,), noise="skewed"),
    ],
    "heavy tails": [*each_size(noise="heavy")[:3], Scenario((3, 12), noise="heavy"), Scenario((3, 8), noise="wild")],
    "controls normalised": [
        *each_size(values="control 1")[1:],
        Scenario(values="control mean 1"),
        Scenario((6, 6), values="control 1", noise="skewed"),
    ],
    "other designs": [
        Scenario((3,)),
        Scenario((3, 3, 3, 3)),
        Scenario((3, 6, 6, 10), ratio=3, ratio_scatter=0.5),
        Scenario((4, 4), missing=0.2),
        Scenario(values="rounded"),
        Scenario(values="counts"),
    ],
    "a dozen levels": [Scenario(**FEW), Scenario((6, 6), level_sds="same", **FEW), Scenario((3, 10), ratio=4, **FEW)],
    "thousands of levels": [Scenario(levels=3000, screens=3)],
    "all pairs": [
        Scenario((3,) * 6, level_sds="same", pairs=True, screens=40),
        Scenario((3, 4, 6, 10, 10), ratio=4, pairs=True, screens=40),
    ],
    "curves": [
        Scenario(x=EVEN),
        Scenario(x=DOSES),
        Scenario(x=DOSES, noise="heavy"),
        Scenario(x=EVEN, noise="skewed"),
    ],
    "not used in tuning": [
        Scenario((2, 6), ratio=2.5),
        Scenario((2, 2), values="control 1"),
        Scenario((20, 20), noise="heavy"),
        Scenario((20, 20), noise="lognormal"),
        Scenario((20, 6), noise="lognormal", ratio=0.5, missing=0.1),
        Scenario((4, 4, 8), noise="laplace", level_sds="two kinds"),
        Scenario((6, 6), values="control mean 1", ratio=0.3),
        Scenario((5, 5), values="counts", level_sds="same"),
        Scenario(levels=4, screens=40),
        Scenario(levels=30, ratio=3, noise="laplace", screens=40),
        Scenario((10, 10, 10), pairs=True, screens=40),
        Scenario(x=(1, 2, 4, 8, 16), noise="lognormal"),
        Scenario(x=tuple(range(20)), **FEW),
    ],
}


def simulate(scenario, share, size, rng):
    """Values with a row for each level, the group or x of each column, and which levels have an effect."""
    if scenario.pairs:
        return simulate_pairs(scenario, share, size, rng)
    count, sizes = scenario.levels, np.array(scenario.sizes)
    real = rng.random(count) < share
    effect = (real * size * rng.choice([-1, 1], count))[:, None]
    sd = LEVEL_SDS[scenario.level_sds](rng, count)[:, None]
    if scenario.x:
        x = np.sort(scenario.x).astype(float)
        middle = np.median(x)
        shapes = np.array([x, x / (x + middle / 2), np.exp(-2 * x / middle)])
        shapes = stats.zscore(shapes, axis=1)[rng.integers(3, size=count)] / np.sqrt(len(x))
        return 10 + sd * (effect * shapes + NOISES[scenario.noise](rng, shapes.shape)), x, real
    group = np.repeat(np.arange(len(sizes)), sizes)
    sds = rng.lognormal(0, scenario.ratio_scatter, (count, len(sizes)))
    sds[:, 0] *= 0 if scenario.values == "control 1" else scenario.ratio
    shift = effect * np.sqrt((sds**2 / sizes)[:, -2:].sum(axis=1, keepdims=True)) * (group == group[-1])
    noise = sds[:, group] * NOISES[scenario.noise](rng, shift.shape)
    y, baseline = sd * (shift + noise), rng.normal(4, 1.5, (count, 1))
    if scenario.values == "lognormal":
        y = np.exp(baseline + 0.6 * y)
    elif scenario.values == "counts":
        y = rng.poisson(np.exp(baseline - 1 + 0.3 * sd * shift) * rng.gamma(10, 0.1, y.shape)).astype(float)
    elif scenario.values == "rounded":
        y = np.round(2 * y)
    elif scenario.values == "control 1":
        y = 1 + 0.1 * y
    elif scenario.values == "control mean 1":
        y = np.exp(0.2 * y)
        y /= y[:, group == 0].mean(axis=1, keepdims=True)
    kept = np.concatenate([np.arange(n) < 2 for n in sizes])  # a group needs two
    return np.where((rng.random(y.shape) < 2 * scenario.missing) & ~kept, np.nan, y), group, real


def simulate_pairs(scenario, share, size, rng):
    sizes, width = scenario.sizes, max(scenario.sizes)
    means = (rng.random(len(sizes)) < share) * size * np.sqrt(2 / np.mean(sizes))
    groups = np.full((len(sizes), width), np.nan)
    for place, n in enumerate(sizes):
        groups[place, :n] = means[place] + (1 if place else scenario.ratio) * NOISES[scenario.noise](rng, n)
    first, second = np.array(list(combinations(range(len(sizes)), 2))).T
    return np.hstack([groups[first], groups[second]]), np.repeat([0, 1], width), means[first] != means[second]


def ours(scenario, y, predictor):
    def observations(row):
        seen = np.isfinite(row)
        if scenario.x:
            return Observations(row, covariates=(Covariate("x", predictor),))
        if len(scenario.sizes) == 1:
            return Observations(row[seen])
        return Observations(
            row[seen], factors=(Factor("group", tuple(map(str, np.unique(predictor))), predictor[seen]),)
        )

    reuse = len(scenario.sizes) - 1 if scenario.pairs else 1
    question = significance.Question(counts=scenario.values == "counts", reuse=reuse)
    p, name = significance.p_values([significance.summarise(observations(row), question.counts) for row in y], question)
    return discovery.from_p_values(p, name, adaptive=not scenario.pairs).q_value <= FDR


def t_tests(scenario, y, predictor):
    """Student's and Welch's p-values; for more groups, the two ANOVAs; for curves, the test of a straight slope."""
    if scenario.x:
        return [stats.pearsonr(predictor, y, axis=1).pvalue] * 2
    groups = [y[:, predictor == group] for group in np.unique(predictor)]
    if len(groups) == 1:
        return [stats.ttest_1samp(y, 0, axis=1).pvalue] * 2
    if len(groups) > 2:
        return [stats.f_oneway(*groups, axis=1, equal_var=equal).pvalue for equal in (True, False)]
    summaries = [(np.nanmean(g, axis=1), np.nanstd(g, axis=1, ddof=1), np.isfinite(g).sum(axis=1)) for g in groups]
    return [stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=equal).pvalue for equal in (True, False)]


def limma(scenario, screens):
    """A row of p-values for each screen, or None without R. It is given logarithms where a user would take them."""
    if not shutil.which("Rscript"):
        return None
    scale = {"lognormal": np.log, "control mean 1": np.log, "counts": np.log1p}.get(scenario.values, np.asarray)
    blocks = [np.insert(np.vstack([x, scale(y)]), 0, number, axis=1) for number, (y, x, _) in enumerate(screens)]
    kind = "curve" if scenario.x else "groups" if len(scenario.sizes) > 1 else "sample"
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "in.csv"), Path(folder, "out.txt")
        np.savetxt(given, np.vstack(blocks), delimiter=",", fmt="%.10g")
        run("Rscript", HERE / "limma.R", given, found, kind)
        return np.genfromtxt(found).reshape(len(screens), -1)


def measure(scenario, seed):
    """A row for each screen and method, with its share of false discoveries and its power."""
    repeats = {effect: scenario.screens * (1 if effect[0] else EXTRA_NULL_SCREENS) for effect in EFFECTS}
    cases = [(effect, repeat) for effect in EFFECTS for repeat in range(repeats[effect])]
    screens = [simulate(scenario, *effect, generator(seed, scenario, effect, repeat)) for effect, repeat in cases]
    of_limma, rows = limma(scenario, screens), []
    for number, ((effect, repeat), (y, predictor, real)) in enumerate(zip(cases, screens, strict=True)):
        with warnings.catch_warnings(action="ignore"):  # of constant groups
            peers = dict(zip(("Student", "Welch"), t_tests(scenario, y, predictor), strict=True))
        if of_limma is not None:
            peers["limma"] = of_limma[number]
        found = {name: stats.false_discovery_control(np.nan_to_num(p, nan=1)) <= FDR for name, p in peers.items()}
        for method, called in {"pymodels": ours(scenario, y, predictor), **found}.items():
            false, power = (called & ~real).sum() / max(called.sum(), 1), called[real].mean() if real.any() else np.nan
            rows.append({"method": method, "effect": effect, "repeat": repeat, "false": false, "power": power})
    return pd.DataFrame(rows)


def judge(results):
    """One row of the table: for each method, the rate with real effects and with none, and the mean power."""
    false = results.groupby(["method", "effect"]).false
    holds = (false.mean() <= FDR + 3 * false.sem()).groupby("method").all()
    power = results.pivot(index=["effect", "repeat"], columns="method", values="power")
    missed = [] if holds["pymodels"] else ["rate"]
    for peer in ("Student", "Welch"):
        gain = (power.pymodels - power[peer]).groupby("effect")
        if holds[peer] and (gain.mean() < -3 * gain.sem() - 0.01).any():
            missed.append(f"power of {peer}")
    row = {}
    for method, rows in results.groupby("method", sort=False):
        none = rows.effect == (0, 0)
        mark = "" if holds[method] else "*"
        row[method] = f"{rows.false[~none].mean():.1%}{mark} / {rows.false[none].mean():.0%} / {rows.power.mean():.0%}"
    return row | {"missed": ", ".join(missed)}


def discoveries(seed=SEED, *families):
    for family in families or FAMILIES:
        rows = [{"scenario": str(scenario)} | judge(measure(scenario, seed)) for scenario in FAMILIES[family]]
        show(f"{family}: false discoveries with effects / with none / power (* fails its rate)", rows)


PARTS = {"discoveries": discoveries}

if __name__ == "__main__":
    discoveries(*sys.argv[1:])
