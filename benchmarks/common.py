"""What the benchmarks share."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil

HERE = Path(__file__).parent
PYMODELS = [sys.executable, "-m", "pymodels"]
os.environ["PYMODELS_QUIET"] = "1"


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def race(first, second, rounds):
    """The median time of each, taking turns so that both meet the same noise; and the results of every round."""
    runs = [(timed(first, seed), timed(second, seed)) for seed in range(1, rounds + 1)]
    times = pd.DataFrame([[a[0], b[0]] for a, b in runs]).median()
    return times[0], times[1], [a[1] for a, _ in runs], [b[1] for _, b in runs]


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def watched(*command):
    """Seconds, peak gigabytes of the process with its children, and the output."""
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output)
        while process.poll() is None:
            try:
                peak = max(
                    peak, sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
                )
            except psutil.Error:
                continue
            time.sleep(0.05)
        if process.returncode:
            raise RuntimeError(f"{command} failed")
        output.seek(0)
        return time.perf_counter() - start, peak / 1e9, output.read()


def rscript():
    """$RSCRIPT, or the one on PATH. It needs rstan, bridgesampling, loo and jsonlite."""
    found = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if not found:
        print("No Rscript: set RSCRIPT to time the R peers.")
        return None
    os.environ["PATH"] = f"{Path(found).parent}{os.pathsep}{os.environ['PATH']}"  # for its compiler
    return found


def show(title, rows):
    table = pd.DataFrame(rows).map(
        lambda cell: (
            f"{cell:.3g}"
            if isinstance(cell, float) and cell < 1000
            else f"{cell:.0f}"
            if isinstance(cell, float)
            else cell
        )
    )
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    print(f"\n## {title}\n", *("| " + " | ".join(map(str, line)) + " |" for line in lines), sep="\n", flush=True)
