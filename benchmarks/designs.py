"""Formulas: their accuracy, their speed beside R's BayesFactor, their growth, and their verdicts on null data."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import HERE, PYMODELS, rscript, run, show, timed, watched

from pymodels import compare, compare_terms

KNOWN, DATA = HERE.parent / "tests" / "designs", HERE.parent / "data"
WITHIN = "y ~ a * b * c + (a + b + c + a:b + a:c + b:c || who)"
REGRESSIONS = "mpg ~ cyl + disp + hp + drat + wt + qsec + vs + am + gear + carb"
ITERATIONS = 10, 60  # of BayesFactor's 10,000, whose time is extrapolated from these two


def accuracy(seeds=10):
    gaps, errors = [], []
    for name, case in json.loads((KNOWN / "expected.json").read_text()).items():
        path = next(path for folder in (KNOWN, DATA) if (path := folder / f"{name}.csv").exists())
        null = next(iter(case["log_bf"])).split("~")[0] + "~ 1"
        for seed in range(seeds):
            result = compare([null, *case["log_bf"]], path, factors=case["factors"], seed=seed)
            for formula, value in case["log_bf"].items():
                found, se = result.log_bayes_factor(formula, null)
                gaps.append(abs(found - value))
                errors.append(np.hypot(se, 5e-5))  # the known values have four decimals
    inside = np.mean(np.array(gaps) < 2 * np.array(errors))
    show("Known Bayes factors", [{"runs": len(gaps), "largest gap": max(gaps), "within two errors": inside}])


def beside_bayes_factor():
    compare_terms("mpg ~ wt", KNOWN / "cars.csv")
    rows, found = [], rscript()
    for work, formula, path in (
        ("regressions", REGRESSIONS, KNOWN / "cars.csv"),
        ("within", WITHIN, KNOWN / "within_simulated.csv"),
    ):
        ours, result = timed(compare_terms, formula, path, seed=1)
        command = watched(*PYMODELS, "compare", path, "--formula", formula)[0]
        theirs = np.nan
        if found and work == "regressions":
            theirs = float(run(found, HERE / "bayes_factor.R", work, path))
        elif found:
            seconds = [float(run(found, HERE / "bayes_factor.R", work, path, count)) for count in ITERATIONS]
            theirs = np.polyval(np.polyfit(ITERATIONS, seconds, 1), 10_000)
        row = {"work": work, "models": len(result.table), "API": ours, "command": command, "BayesFactor": theirs}
        rows.append(row | {"ratio": theirs / ours})
    show("Seconds beside BayesFactor, which fits only the largest of the within-subject models", rows)


def _repeated(rng, people):
    table = pd.DataFrame([(who, a, b) for who in range(people) for a in "pq" for b in "uv"], columns=["who", "a", "b"])
    table["y"] = rng.normal(size=len(table)) + rng.normal(size=people)[table.who] + 0.1 * (table.a == "p")
    return "y ~ a * b + (a + b || who)", table.sample(frac=0.9, random_state=0)


def _crossed(rng, people):
    count = 500 * people
    who, item, a = rng.integers(people, size=count), rng.integers(48, size=count), rng.choice(["p", "q"], count)
    y = rng.normal(size=count) + rng.normal(size=people)[who] + rng.normal(size=48)[item] + 0.02 * (a == "p")
    return "y ~ a + (1 | who) + (1 | item)", pd.DataFrame({"who": who, "item": item, "a": a, "y": y})


def growth():
    rows, rng = [], np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for make, people in ((_repeated, 240), (_repeated, 2400), (_repeated, 24_000), (_crossed, 50), (_crossed, 200)):
            formula, table = make(rng, people)
            table.to_csv(path := Path(folder) / "table.csv", index=False)
            seconds, memory, _ = watched(*PYMODELS, "compare", path, "--formula", formula)
            rows.append({"formula": formula, "people": people, "rows": len(table), "seconds": seconds, "GB": memory})
    show("The whole command, on simulated data", rows)


def nulls(simulations=500):
    rows, rng = [], np.random.default_rng(0)
    for design, mice, cells, sd in (
        ("nested", 3, 20, 1),
        ("nested", 8, 20, 1),
        ("within", 4, 20, 1),
        ("rows", 8, 1, 0),
    ):
        mouse = np.repeat(np.arange(2 * mice), cells)
        table = pd.DataFrame(
            {"arm": np.where(mouse < mice, "a", "b"), "mouse": mouse % mice if design == "within" else mouse}
        )
        log_bf = []
        for seed in range(simulations):
            table["y"] = rng.normal(size=len(mouse)) + sd * rng.normal(size=2 * mice)[mouse]
            log_bf.append(compare_terms("y ~ arm", table, unit="mouse", seed=seed, draws=100).effects.log_bf["arm"])
        shares = {f"above {bound}": np.mean(np.array(log_bf) > np.log(bound)) for bound in (3, 20)}
        rows.append({"design": design, "units in a group": mice, "rows of each": cells, **shares})
    show("Bayes factors for an effect that is not there", rows)


PARTS = {"designs": accuracy, "bayes_factor": beside_bayes_factor, "growth": growth, "null_units": nulls}
