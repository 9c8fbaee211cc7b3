"""NUTS through cmdstanpy, under watch for timeouts, Ctrl-C and runaway output."""

import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from pymodels.base import progress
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
_WIDEST_NUMBER = _EXACT_DIGITS + 9  # characters, with its sign, point, exponent and comma
_REPORTS = 50  # of its progress, by each chain
_REPORT = re.compile(r"Iteration: *(\d+) / (\d+)")
_LAST_PRINTED = 2000  # characters of each chain's output, where the cause of a failure stands


@dataclass(frozen=True)
class Chains:
    points: Floats  # chain, draw, unconstrained coordinate
    statistics: dict[str, Floats]  # each is chain, draw; "diverging" counts all transitions up to the next draw

    def thinned(self, factor: int) -> Chains:
        statistics = {name: values[:, ::factor] for name, values in self.statistics.items()}
        kept = np.arange(0, self.points.shape[1], factor)
        statistics["diverging"] = np.add.reduceat(self.statistics["diverging"], kept, axis=1)
        return Chains(self.points[:, ::factor], statistics)

    def followed_by(self, more: Chains) -> Chains:
        statistics = {name: np.hstack([values, more.statistics[name]]) for name, values in self.statistics.items()}
        return Chains(np.hstack([self.points, more.points]), statistics)

    def replacing(self, which: np.ndarray, new: Chains) -> Chains:
        """The chains that the mask leaves, and then the new ones."""
        statistics = {name: np.vstack([old[~which], new.statistics[name]]) for name, old in self.statistics.items()}
        return Chains(np.vstack([self.points[~which], new.points]), statistics)


def _kill_chains(folder: Path) -> None:
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(str(folder) in word for word in child.cmdline()):
                child.kill()


def _when_not_sampling(record: logging.LogRecord) -> bool:
    """cmdstanpy's advice is about runs that pymodels diagnoses and repeats by itself."""
    return not _running


def _reporting(executable: Path, shares: Floats) -> Any:
    """cmdstanpy's model, which keeps in `shares` how far each chain has come. Its own bars cannot share a screen."""
    import cmdstanpy

    def note(line: str, chain: int) -> None:
        if report := _REPORT.match(line):
            shares[chain] = int(report[1]) / int(report[2])

    class Reporting(cmdstanpy.CmdStanModel):
        def _run_cmdstan(self, *arguments: Any, **keywords: Any) -> None:
            super()._run_cmdstan(*arguments, **{**keywords, "progress_hook": note})

    return Reporting(exe_file=executable)


def _watch(folder: Path, thread: threading.Thread, show: Callable[[], None]) -> None:
    try:
        while thread.is_alive():
            thread.join(_WATCH_EVERY)
            jobs.check()
            show()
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
    divergences = []

    def kept(rows: Iterator[bytes]) -> Iterator[bytes]:
        next(rows)  # the names
        for block in batched(rows, thin, strict=False):
            divergences.append(sum(float(row.split(b",", divergent + 1)[divergent]) for row in block))
            yield block[0][: columns * _WIDEST_NUMBER]  # later columns can be most of a row

    with open(path, "rb") as file:
        rows = kept(line for line in file if not line.startswith(b"#"))
        draws = np.loadtxt(rows, delimiter=",", usecols=range(columns), ndmin=2)
    draws[:, divergent] = divergences
    return draws


def _read(density: Density, paths: list[str], thin: int, draws: int, rng: np.random.Generator) -> Chains:
    """A chain at a time, so that only one is held twice."""
    progress.stage("reading the draws")
    points = np.empty((len(paths), draws, density.dimension))
    statistics = np.empty((len(STATISTICS), len(paths), draws))
    for chain, path in enumerate(paths):
        rows = _read_thinned(path, thin, len(STATISTICS) + width(density.layout.parameters))
        statistics[:, chain] = rows[:, : len(STATISTICS)].T
        points[chain] = density.recover(rows[:, len(STATISTICS) :], rng)
    return Chains(points, dict(zip(STATISTICS.values(), statistics, strict=True)))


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
    values, outcome = density.values(starts), list[list[str] | ModelError]()
    shares, transitions = np.zeros(len(starts)), settings["iter_warmup"] + settings["iter_sampling"]

    def run() -> None:
        try:
            fit = _reporting(executable, shares).sample(
                str(folder / "data.json"),
                chains=len(starts),
                parallel_chains=min(len(starts), 2 * jobs.CORES),
                chain_ids=list(range(first_chain, first_chain + len(starts))),
                seed=density.seed,  # the same as the density's, in case transformed data draw random numbers
                inits=inits,
                output_dir=folder,
                sig_figs=_EXACT_DIGITS,
                show_progress=False,
                refresh=max(1, transitions // _REPORTS),
                **settings,
            )
            outcome.append(list(fit.csv_files))
        except Exception as error:
            printed = "".join(path.read_text(errors="replace")[-_LAST_PRINTED:] for path in folder.glob("*.txt"))
            causes = re.findall(
                r"^(?:Exception: .*|Initialization .*failed.*|.+(?=\nInitialization failure)|Posterior is improper.*)",
                printed,
                re.M,
            )
            crashed = "it crashed" if isinstance(error, RuntimeError) else str(error)
            outcome.append(ModelError(f"The sampler failed: {source.locate(causes[-1]) if causes else crashed}"))

    progress.stage("sampling")
    executable = build.build(source).sampler
    spans = density.layout.parameters.items()
    inits = [
        {name: density.shaped(name, row[span.start : span.stop], as_objects=True) for name, span in spans}
        for row in values
    ]
    with orphans.scratch_folder() as name, closing(progress.Bar("sampling")) as bar:
        folder = Path(name)
        (folder / "data.json").write_text(density.json)
        thread = threading.Thread(target=run)
        _running.add(folder)
        try:
            thread.start()
            _watch(folder, thread, lambda: bar.show(shares.mean()))
        finally:
            _running.discard(folder)
        if isinstance(paths := outcome[0], ModelError):
            raise paths
        bar.close()
        return _read(density, paths, thin, -(-settings["iter_sampling"] // thin), rng)
