"""pymodels against the usual cmdstanpy + ArviZ script, with every model compiled beforehand."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import baseline
import cmdstanpy
import numpy as np
import pandas as pd
from common import HERE, PYMODELS, race, rscript, run, show, timed, watched

import pymodels
from pymodels import Model, compare, compare_many
from pymodels.engine import toolchain
from pymodels.engine.density import to_json
from pymodels.studies import spindles

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
RNG = np.random.default_rng()  # fresh data on every run, so that nothing can be tuned to them


def compiled_as_usual(path):
    """By cmdstanpy, with the compiler that comes with CmdStan."""
    tools = toolchain.require()
    with mock.patch.dict(os.environ, tools.environment | {"CMDSTAN": str(tools.folder), "CXX": tools.link[0]}):
        return cmdstanpy.CmdStanModel(stan_file=path).exe_file


@cache
def executable(name):
    return compiled_as_usual(shutil.copy(HERE / "stan" / f"{name}.stan", FOLDER))


def simulate(family, n):
    """A table, its column options, and the same data for the baseline."""
    if family == "michaelis_menten":
        x = RNG.uniform(0, 10, n)
        y = RNG.uniform(5, 15) * x / (RNG.uniform(0.5, 3) + x) + RNG.normal(0, RNG.uniform(0.3, 1), n)
        return pd.DataFrame({"x": x, "y": y}), {"x": "x", "y": "y"}, {"N": n, "x": x, "y": y}
    g = np.arange(n) % 2
    means = RNG.uniform(5, 15, 2)[g]
    y = (
        RNG.negative_binomial(4, 4 / (4 + means))
        if family == "negative_binomial"
        else RNG.normal(means, RNG.uniform(1, 3))
    )
    return pd.DataFrame({"g": g, "y": y}), {"y": "y", "by": "g"}, {"N": n, "G": 2, "g": g + 1, "y": y}


def flags(options):
    return [word for name, value in options.items() for word in (f"--{name}", value)]


def row(work, models, frame, columns, stan_data, rounds, priors=None):
    """Our whole table against the baseline's LOO, through the API and then from a fresh process."""
    names = [Path(model).stem.replace(":", "_") for model in models]
    programs = [executable(name) for name in names]
    compare(models, frame[:200], **columns, priors=priors)  # compiles and imports

    def theirs(seed):
        return [baseline.fit(program, stan_data, seed)["posterior"].to_dataset() for program in programs]

    slow, quick, trees, results = race(
        theirs, lambda seed: compare(models, frame, **columns, priors=priors, seed=seed), rounds
    )
    frame.to_csv(FOLDER / "data.csv", index=False)
    (FOLDER / "data.json").write_text(to_json(stan_data))
    script = [
        sys.executable,
        HERE / "baseline.py",
        *(word for program in programs for word in (program, FOLDER / "data.json")),
    ]
    command = [*PYMODELS, "compare", FOLDER / "data.csv", "--models", ",".join(models), *flags(columns)]
    command += [f"--prior={name}={prior}" for name, prior in (priors or {}).items()]
    cold_slow, cold_quick, _, _ = race(lambda _: run(*script), lambda _: run(*command), min(rounds, 2))
    print(f"{work}: {slow:.3g} s, {quick:.3g} s, cold {cold_slow / cold_quick:.3g}", file=sys.stderr, flush=True)
    return {
        "work": work,
        "baseline s": slow,
        "pymodels s": quick,
        "ratio": slow / quick,
        "ratio, command line": cold_slow / cold_quick,
        "baseline ESS": np.median([min(baseline.least_ess(tree) for tree in each) for each in trees]),
        "pymodels ESS": np.median([min(fit.diagnostics.ess_bulk for fit in r.fits.values()) for r in results]),
        "evidence error": max(result.table.log_evidence_se.max() for result in results),
    }


def spindle_data():
    frame = pymodels.dataset("spindles_simulated")
    return frame, {"N": len(frame), **{role: frame[name].to_numpy() for role, name in spindles.COLUMNS.items()}}


def tables():
    frame, stan_data = spindle_data()
    rows = [row("spindle comparison", spindles.MODELS, frame, spindles.COLUMNS, stan_data, 7, spindles.PRIORS)]
    for family, model in (
        ("groups", "different_means"),
        ("curves", "michaelis_menten"),
        ("counts", "negative_binomial"),
    ):
        for n, rounds in ((30, 15), (1000, 5), (10_000, 1)):
            rows.append(row(f"{family}, n = {n:,}", [model], *simulate(model, n), rounds))
    for n, rounds in ((1000, 3), (10_000, 1)):
        robust = ["michaelis_menten:student_t"]
        rows.append(row(f"Student-t noise, n = {n:,}", robust, *simulate("michaelis_menten", n), rounds))
    own = [str(HERE / "stan" / "michaelis_menten.stan")]
    rows.append(row("a user's file, n = 1,000", own, *simulate("michaelis_menten", 1000), 5))
    show("The whole table against the baseline's LOO", rows)


def report():
    frame, stan_data = spindle_data()
    results = [
        compare(spindles.MODELS, frame, **spindles.COLUMNS, priors=spindles.PRIORS, seed=seed) for seed in range(6)
    ]
    results[0].report(FOLDER / "report.html")
    programs = [executable(name) for name in spindles.MODELS]
    slow, quick, _, _ = race(
        lambda seed: [baseline.fit(program, stan_data, seed) for program in programs],
        lambda seed: results[seed].report(FOLDER / "report.html"),
        5,
    )
    size = (FOLDER / "report.html").stat().st_size / 1e6
    show("The spindle report", [{"baseline's fit s": slow, "report s": quick, "ratio": slow / quick, "MB": size}])


def scale():
    rows = []
    fit_alone = "f = zoo.different_means.fit(d, y='y', by='g'); e = f.evidence().se; f.summary()"
    table = "r = compare('michaelis_menten', d, x='x', y='y'); e = r.table.log_evidence_se.max(); f, = r.fits.values()"
    for model, code, sizes in (
        ("michaelis_menten", table, (10_000, 100_000)),
        ("different_means", fit_alone, (1000, 1_000_000)),
    ):
        for n in sizes:
            simulate(model, n)[0].to_csv(FOLDER / "data.csv", index=False)
            script = (
                "import sys, time, cmdstanpy, arviz_stats; from pymodels import compare, read_table, zoo; "
                f"d = read_table(sys.argv[1]); t = time.perf_counter(); {code}; "
                "print(time.perf_counter() - t, f.diagnostics.ess_bulk, e)"
            )
            seconds, peak, output = watched(sys.executable, "-c", script, FOLDER / "data.csv")
            fitting, ess, error = map(float, output.split())
            rows.append(
                {
                    "work": f"{model}, n = {n:,}",
                    "fitting s": fitting,
                    "with start-up and reading s": seconds,
                    "peak GB": peak,
                    "ESS": ess,
                    "evidence error": error,
                }
            )
    show("Scale", rows)


def start_up():
    commands = {
        "pymodels --help": [*PYMODELS, "--help"],
        "pymodels list": [*PYMODELS, "list"],
        "import pymodels": [sys.executable, "-c", "import pymodels"],
    }
    rows = []
    for work, command in commands.items():
        slow, quick, _, _ = race(lambda _: run(sys.executable, "-c", "import arviz"), lambda _, c=command: run(*c), 5)
        rows.append({"work": work, "import arviz s": slow, "pymodels s": quick, "ratio": slow / quick})
    show("Start-up", rows)


def screen(sizes=((1000, 10), (4000, 10), (300, 3), (1000, 3), (4000, 3))):
    rows, programs = [], [executable("constant"), executable("different_means")]
    for levels, size in sizes:
        level, g = np.divmod(np.arange(2 * size * levels), 2 * size)
        g %= 2
        y = RNG.normal(10 + g * RNG.normal(0, 2, levels)[level] * (RNG.random(levels) < 0.1)[level])
        pd.DataFrame({"gene": level, "g": g, "y": y}).to_csv(FOLDER / "screen.csv", index=False)
        some = [{"N": 2 * size, "G": 2, "g": g[level == i] + 1, "y": y[level == i]} for i in range(20)]
        slow, _ = timed(
            lambda some=some: [baseline.fit(program, data) and None for data in some for program in programs]
        )
        compare_many(None, pd.DataFrame({"gene": level, "g": g, "y": y})[: 2 * size], each="gene", y="y", by="g")
        seconds, peak, output = watched(
            *PYMODELS, "compare", FOLDER / "screen.csv", *flags({"each": "gene", "y": "y", "by": "g"}), "--json"
        )
        table = pd.DataFrame(json.loads(output))
        rows.append(
            {
                "work": f"{levels:,} comparisons, {size} a group",
                "baseline, a second": len(some) / slow,
                "pymodels, a second": levels / seconds,
                "ratio": levels / seconds * slow / len(some),
                "peak GB": peak,
                "share with no MCMC": (table.method != "bridge").mean(),
                "no answer": int(table.log_evidence.isna().sum()),
                "largest error": table.log_evidence_se.max(),
            }
        )
    show("Screens, from the command line", rows)


def peers():
    frame, stan_data = spindle_data()
    (FOLDER / "data.json").write_text(to_json(stan_data))

    def ours():
        runs = [timed(compare, spindles.MODELS, frame, **spindles.COLUMNS, priors=spindles.PRIORS)[0] for _ in range(5)]
        return np.median(runs)

    rows = []
    commands = {
        "PyMC with nutpie, then az.loo": os.environ.get("PYMC_PYTHON")
        and [os.environ["PYMC_PYTHON"], HERE / "pymc_peer.py"]
    }
    commands["rstan, bridgesampling and loo"] = (found := rscript()) and [
        found,
        HERE / "peer.R",
        "table",
        HERE / "stan",
    ]
    for peer, command in commands.items():
        if command:
            seconds, ess = map(float, run(*command, FOLDER / "data.json").split()[-2:])
            quick = ours()
            rows.append(
                {"peer": peer, "peer s": seconds, "pymodels s": quick, "ratio": seconds / quick, "peer's ESS": ess}
            )
    show("Other peers, on the spindle comparison", rows)


def editing():
    """From a changed text to the new table, beside cmdstanpy's compile and fit. Nothing has seen these texts before."""
    frame, columns, stan_data = simulate("michaelis_menten", 30)
    power = RNG.uniform(0.9, 1.1)
    text = (HERE / "stan" / "michaelis_menten.stan").read_text().replace("K + x", f"K + {power} * x")
    for name in ("theirs", "ours"):
        (FOLDER / f"{name}.stan").write_text(text)

    def theirs():
        baseline.fit(compiled_as_usual(FOLDER / "theirs.stan"), stan_data)

    priors = {"Vm": "lognormal(2, 1)", "K": "lognormal(0, 2)"}
    edited = {"a curve": Model.from_curve(f"Vm * x / (K + {power} * x)", priors=priors), "a file": FOLDER / "ours.stan"}
    compare("michaelis_menten", frame, **columns)
    slow, times = (
        timed(theirs)[0],
        {work: timed(compare, [model], frame, **columns)[0] for work, model in edited.items()},
    )
    show(
        "After an edit",
        [
            {"edited": work, "cmdstanpy s": slow, "pymodels s": seconds, "ratio": slow / seconds}
            for work, seconds in times.items()
        ],
    )


def first_demo():
    """From an empty cache, with the toolchain at hand, beside cmdstanpy's compile of one plain program."""
    tools, program = toolchain.require(), FOLDER / "first.stan"
    program.write_text((HERE / "stan" / "different_means.stan").read_text())
    slow = timed(compiled_as_usual, program)[0]
    with tempfile.TemporaryDirectory() as cache_folder:
        variables = os.environ | {"PYMODELS_CACHE": cache_folder, "CMDSTAN": str(tools.folder)}
        command = [*PYMODELS, "demo", "--out", FOLDER]
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as demo:
            first = timed(demo.stdout.readline)[0]
            rest = timed(demo.communicate)[0]
    show(
        "pymodels demo",
        [{"usual compile s": slow, "first verdict s": first, "ratio": slow / first, "all s": first + rest}],
    )


PARTS = {part.__name__: part for part in (tables, report, scale, start_up, screen, peers, editing, first_demo)}
