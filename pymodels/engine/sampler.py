"""NUTS through cmdstanpy, under watch for timeouts, Ctrl-C and runaway output."""

import logging
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from pymodels.base.arrays import Floats
from pymodels.base.errors import ModelError
from pymodels.engine import build, jobs, orphans
from pymodels.engine.density import Density, width
from pymodels.engine.source import Source

STATISTICS = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}
_MOST_PRINTED = 200_000_000  # bytes
_running: set[Path] = set()
_WATCH_EVERY, _KILL_EVERY = 0.1, 0.02  # seconds: too short for a user to notice
_EXACT_DIGITS = 17  # with which a double survives being written
_NEVER = 1_000_000  # iterations between CmdStan's lines of progress
_LAST_PRINTED = 2000  # characters of each chain's output, where the cause of a failure stands


@dataclass(frozen=True)
class Chains:
    points: Floats  # chain, draw, unconstrained coordinate
    statistics: dict[str, Floats]  # each is chain, draw; "diverging" counts all transitions up to the next draw


def _kill_chains(folder: Path) -> None:
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(str(folder) in word for word in child.cmdline()):
                child.kill()


def _when_not_sampling(record: logging.LogRecord) -> bool:
    """cmdstanpy's advice is about runs that pymodels diagnoses and repeats by itself."""
    return not _running


def _watch(folder: Path, thread: threading.Thread) -> None:
    try:
        while thread.is_alive():
            thread.join(_WATCH_EVERY)
            jobs.check()
            if sum(path.stat().st_size for path in folder.glob("*.txt")) > _MOST_PRINTED:
                raise ModelError("The model prints without end while sampling. Remove its print() statements.")
    finally:
        while thread.is_alive():  # cmdstanpy starts each queued chain as another one ends
            _kill_chains(folder)
            thread.join(_KILL_EVERY)


def _read_thinned(path: str, thin: int, columns: int) -> Floats:
    """The first columns of every `thin`-th draw, each with the divergences of all the transitions that it stands for.

    CmdStan's own thinning would drop those with their rows. Reading line by line holds only the kept draws in memory.
    """
    divergent = list(STATISTICS).index("divergent__")
    kept, divergences = [], []
    with open(path, "rb") as file:
        rows = (line for line in file if not line.startswith(b"#"))
        next(rows)  # the names
        for block in batched(rows, thin):
            kept.append(block[0])
            divergences.append(sum(float(row.split(b",", divergent + 1)[divergent]) for row in block))
    draws = np.loadtxt(kept, delimiter=",", usecols=range(columns), ndmin=2)
    draws[:, divergent] = divergences
    return draws


def sample(
    density: Density,
    source: Source,
    starts: Floats,
    first_chain: int,
    rng: np.random.Generator,
    thin: int = 1,
    **settings: Any,
) -> Chains:
    """Run a chain from each start. `source` has the density's target, and `settings` go to cmdstanpy."""
    import cmdstanpy

    cmdstanpy.utils.get_logger().addFilter(_when_not_sampling)
    values, outcome = density.values(starts), list[Floats | ModelError]()
    count = width(density.layout.parameters)

    def run() -> None:
        try:
            fit = cmdstanpy.CmdStanModel(exe_file=executable).sample(
                str(folder / "data.json"),
                chains=len(starts),
                parallel_chains=min(len(starts), 2 * jobs.CORES),
                chain_ids=list(range(first_chain, first_chain + len(starts))),
                seed=density.seed,  # the same as the density's, in case transformed data draw random numbers
                inits=inits,
                output_dir=folder,
                sig_figs=_EXACT_DIGITS,
                show_progress=False,
                refresh=_NEVER,
                **settings,
            )
            outcome.append(np.stack([_read_thinned(path, thin, len(STATISTICS) + count) for path in fit.csv_files]))
        except Exception as error:
            printed = "".join(path.read_text(errors="replace")[-_LAST_PRINTED:] for path in folder.glob("*.txt"))
            causes = re.findall(
                r"^(?:Exception: .*|Initialization .*failed.*|.+(?=\nInitialization failure)|Posterior is improper.*)",
                printed,
                re.M,
            )
            crashed = "it crashed" if isinstance(error, RuntimeError) else str(error)
            outcome.append(ModelError(f"The sampler failed: {source.locate(causes[-1]) if causes else crashed}"))

    executable = build.build(source).sampler
    spans = density.layout.parameters.items()
    inits = [
        {name: density.shaped(name, row[span.start : span.stop], as_objects=True) for name, span in spans}
        for row in values
    ]
    with orphans.scratch_folder() as name:
        folder = Path(name)
        (folder / "data.json").write_text(density.json)
        thread = threading.Thread(target=run)
        _running.add(folder)
        try:
            thread.start()
            _watch(folder, thread)
        finally:
            _running.discard(folder)
    if isinstance(draws := outcome[0], ModelError):
        raise draws
    points = density.recover(draws[:, :, len(STATISTICS) :].reshape(-1, count), rng)
    statistics = {name: draws[:, :, column].copy() for column, name in enumerate(STATISTICS.values())}
    return Chains(points.reshape(*draws.shape[:2], -1), statistics)
