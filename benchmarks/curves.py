"""Curves: coverage on dose-responses that stop before their plateau, and the time for subsets by condition."""

from itertools import product

import baseline
import numpy as np
import pandas as pd
from common import race, show
from speed import executable

from pymodels import compare, zoo

DOSES = np.repeat(np.geomspace(0.001, 1, 8), 3)


def _cut(model, beyond, slope, noise, seed):
    """Whether the intervals hold the half-way dose and the plateau, and whether anything is called open."""
    bottom, slope = (0, 1) if model is zoo.michaelis_menten else (10, slope)
    y = np.random.default_rng(seed).normal(bottom + (100 - bottom) / (1 + (beyond / DOSES) ** slope), noise)
    x, truth = (np.log10(DOSES), np.log10(beyond)) if model is zoo.sigmoid else (DOSES, beyond)
    fit = model.fit(x=x, y=y, seed=seed)
    summary = fit.summary()
    half, top = (summary.loc[summary.index.intersection(names)].iloc[0] for names in (["K", "mid"], ["top", "Vm"]))
    return half["2.5%"] < truth < half["97.5%"], top["2.5%"] < 100 < top["97.5%"], "leave" in " ".join(fit.notes)


def cut_curves(runs=5):
    """Each row pools slopes of 0.7, 1 and 2 with noise of 1% and 5% of the plateau."""
    rows, seeds = [], iter(range(10**6))
    for model, beyond in product((zoo.hill, zoo.sigmoid, zoo.michaelis_menten), (1, 3, 10)):
        found = [_cut(model, beyond, *case, next(seeds)) for case in product((0.7, 1, 2), (1, 5)) for _ in range(runs)]
        counts = dict(zip(("half-way dose held", "plateau held", "called open"), np.sum(found, axis=0), strict=True))
        rows.append({"curve": model.name, "half-way dose over the top dose": beyond, "runs": len(found), **counts})
    show("Coverage of 95% intervals on cut curves", rows)


def conditions():
    """All subsets of hill for three conditions, against the usual script's fit of each condition."""
    rng = np.random.default_rng(0)
    parts = [
        pd.DataFrame({"x": DOSES, "strain": strain, "y": rng.normal(10 + 90 / (1 + (K / DOSES) ** 1.2), 4)})
        for strain, K in zip("abc", (0.02, 0.05, 0.03), strict=True)
    ]
    program = executable("hill")
    ours, theirs, *_ = race(
        lambda seed: compare("hill", pd.concat(parts), x="x", y="y", by="strain", seed=seed).table,
        lambda seed: [baseline.fit(program, {"N": len(one), "x": one.x, "y": one.y}, seed) for one in parts],
        5,
    )
    show("Subsets by condition", [{"16 subsets (s)": ours, "three usual fits (s)": theirs, "ratio": theirs / ours}])


PARTS = {"cut_curves": cut_curves, "conditions": conditions}
