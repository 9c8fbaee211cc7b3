"""Each feature's time through the API and the command line, on small and large simulated inputs."""

import numpy as np
import pandas as pd
from common import PYMODELS, run, show, timed
from speed import FOLDER, RNG, flags

from pymodels import compare, compare_terms, load, read_table


def experiment(rows):
    """Two crossed factors, doses, six plates, and outcomes of several kinds."""
    a, b, plate = RNG.integers(2, size=rows), RNG.integers(3, size=rows), np.arange(rows) % 6
    dose = RNG.choice(np.geomspace(0.01, 10, 8), rows)
    curve = 10 * np.exp(RNG.normal(0, 0.1, 6))[plate] * dose / (0.3 * 2**a + dose)
    mean = 0.5 * a + 0.2 * b + RNG.normal(0, 0.5, 6)[plate]
    columns = {
        "a": np.array(["wt", "ko"])[a],
        "b": np.array(list("pqr"))[b],
        "plate": np.char.add("P", plate.astype(str)),
    }
    columns |= {"dose": dose, "rate": RNG.normal(curve, 0.6), "size": RNG.normal(mean, 1)}
    return pd.DataFrame(columns | {"cells": RNG.negative_binomial(5, 5 / (5 + np.exp(2 + mean / 2)))})


def _ways(frame, path):
    """For each feature, a call and the arguments of the same command."""
    curves = {"x": "dose", "y": "rate", "by": "a"}
    saved, page, models = FOLDER / "saved.nc", FOLDER / "page.html", ["--models", "michaelis_menten"]

    def of_curves(**more):
        return compare("michaelis_menten", frame, **curves, **more)

    result = of_curves(unit=False)
    plain = ["compare", path, *models, *flags(curves), "--unit", "none"]
    normal, counted = "size ~ a * b + (1 | plate)", "cells ~ a + (1 | plate)"
    return {
        "a formula's sub-models": (lambda: compare_terms(normal, frame), ["compare", path, "--formula", normal]),
        "the same for counts": (
            lambda: compare_terms(counted, frame, family="negative_binomial"),
            ["compare", path, "--formula", counted, "--family", "negative_binomial"],
        ),
        "a curve by condition": (lambda: of_curves(unit=False), plain),
        "the same with plates": (lambda: of_curves(unit="plate"), [*plain[:-1], "plate"]),
        "sensitivity": (lambda: of_curves(unit=False).sensitivity(), None),
        "the report": (lambda: result.report(page), [*plain, "--report", page]),
        "saving": (lambda: result.save(saved), [*plain, "--save", saved]),
        "loading": (lambda: load(saved), ["report", saved]),
    }


def features(sizes=(96, 10_000)):
    """A command also fits and starts Python. The first round of calls compiles and imports, and is not timed."""
    rows, path = {}, FOLDER / "experiment.csv"
    for call, _ in _ways(experiment(sizes[0]), path).values():
        call()
    for size in sizes:
        (frame := experiment(size)).to_csv(path, index=False)
        for work, (call, command) in _ways(frame, path).items():
            row = rows.setdefault(work, {"work": work})
            row[f"{size:,} rows, Python s"] = timed(call)[0]
            row[f"{size:,} rows, command s"] = timed(run, *PYMODELS, *command)[0] if command else ""
    show("Features", list(rows.values()))


def workbook(rows=100_000):
    experiment(rows).to_excel(path := FOLDER / "experiment.xlsx", index=False)
    slow, quick = timed(pd.read_excel, path)[0], timed(read_table, path)[0]
    show("A workbook", [{"rows": rows, "pandas.read_excel s": slow, "pymodels s": quick, "ratio": slow / quick}])


PARTS = {"features": features, "workbook": workbook}
