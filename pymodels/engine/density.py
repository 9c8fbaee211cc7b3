"""A Stan program with its data, as NumPy functions of batches of unconstrained points."""

import json
import time
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import stanio

from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import ModelError
from pymodels.engine import build, jobs, workers
from pymodels.engine.source import Source
from pymodels.engine.workers import Operation, Worker

_WORTH_SPLITTING = 0.008  # seconds of work in one batch


class Layout(NamedTuple):
    """The columns that each variable takes. Each of the last three starts with the one before it."""

    free: dict[str, range]
    parameters: dict[str, range]
    transformed: dict[str, range]
    generated: dict[str, range]


def _spans(text: str) -> dict[str, range]:
    counts = {name: int(count) for name, count in map(str.split, text.splitlines())}
    ends = accumulate(counts.values())
    return {name: range(end - count, end) for (name, count), end in zip(counts.items(), ends, strict=True)}


def width(spans: Mapping[str, range]) -> int:
    return sum(map(len, spans.values()))


def to_json(data: Mapping[str, Any]) -> str:
    """Stan's JSON. Plain arrays skip stanio, which visits every element in Python."""
    plain = {name for name, value in data.items() if isinstance(value, np.ndarray) and value.dtype.kind in "if"}
    rest = stanio.json.process_dictionary({name: value for name, value in data.items() if name not in plain})
    return json.dumps({**rest, **{name: data[name].tolist() for name in plain}})


class Density:
    """Every constant is kept, including those of `~` statements. A point that the program rejects has density -inf."""

    def __init__(self, source: Source, data: Mapping[str, Any], seed: int) -> None:
        self.source, self.json, self.seed = source, to_json(data), seed
        self.rejection = ""  # why Stan last rejected a point
        self._program = build.build(source)
        self._seconds_a_point: dict[Operation, float] = {}
        self._identity = object()
        with jobs.job(), ExitStack() as stack:
            self._lease(stack)

    def _lease(self, stack: ExitStack) -> Worker:
        worker = stack.enter_context(workers.lease(self._program.server, self._identity))
        if worker.loaded is not self._identity:
            worker.send(Operation.LOAD, self.seed, extra=self.json.encode())
            failed, text = worker.receive()
            if failed:
                raise ModelError(f"The data do not suit {self.source.name}: {self.source.locate(text)}")
            worker.loaded = self._identity
            self.layout = Layout(*map(_spans, text.split(";")[:4]))
            self.dimension = width(self.layout.free)
        return worker

    def _call(self, operation: Operation, points: Floats, each: int, extra: bytes = b"", seed: int = 0) -> Floats:
        out = np.empty((len(points), each))
        if not out.size:
            return out
        # Splitting changes no result, except where the random stream matters: that has a seed.
        slow = self._seconds_a_point.get(operation, 0) * len(points) > _WORTH_SPLITTING
        shares = min(jobs.CORES, len(points)) if slow and not seed else 1
        cuts = [len(points) * share // shares for share in range(shares + 1)]
        with jobs.job(), ExitStack() as stack:
            team = [self._lease(stack) for _ in range(shares)]
            start = time.perf_counter()
            for index, worker in enumerate(team):
                worker.send(operation, seed, points[cuts[index] : cuts[index + 1]], extra)
            replies = [worker.receive(out[cuts[index] : cuts[index + 1]]) for index, worker in enumerate(team)]
        self._seconds_a_point[operation] = (time.perf_counter() - start) * shares / len(points)
        for failed, text in reversed(replies):
            self.rejection = self.source.locate(text) if text else self.rejection
            if failed:
                raise ModelError(f"{self.source.name} failed: {self.rejection}")
        return out

    def raw(self, points: Floats, jacobian: bool = True) -> Floats:
        """The log density, with NaN where it is undefined."""
        return self._call(Operation.DENSITY if jacobian else Operation.DENSITY_NO_JACOBIAN, points, 1)[:, 0]

    def __call__(self, points: Floats, jacobian: bool = True) -> Floats:
        return np.fmax(self.raw(points, jacobian), -np.inf)

    def gradient(self, points: Floats) -> tuple[Floats, Floats]:
        out = self._call(Operation.GRADIENT, points, self.dimension + 1)
        return np.fmax(out[:, 0], -np.inf), out[:, 1:]

    def unconstrain(self, values: Floats) -> Floats:
        """NaN where the values break a constraint."""
        return self._call(Operation.UNCONSTRAIN, values, self.dimension)

    def values(self, points: Floats, columns: range | Ints | None = None, seed: int = 0) -> Floats:
        """Columns of the program's output, by default the parameters. Random ones need a seed other than 0."""
        indices = np.asarray(range(width(self.layout.parameters)) if columns is None else columns, dtype=np.int64)
        later_blocks = sum(int(indices.max(initial=-1) >= width(spans)) for spans in self.layout[1:3])
        operation = Operation(Operation.CONSTRAIN + later_blocks)
        return self._call(operation, points, len(indices), indices.tobytes(), seed)

    @cached_property
    def names(self) -> list[str]:
        """The output's columns, as in a CmdStan CSV file."""
        with jobs.job(), ExitStack() as stack:
            worker = self._lease(stack)
            worker.send(Operation.NAMES, 0)
            return worker.receive()[1].split(",")[:-1]

    @cached_property
    def labels(self) -> list[str]:
        """The parameter that each unconstrained coordinate belongs to."""
        return [name.removeprefix("free_") for name, span in self.layout.free.items() for _ in span]

    def shaped(self, name: str, values: Floats, as_objects: bool = False) -> np.ndarray:
        """A variable's columns in its declared shape. A tuple is a structured array, or else Python tuples."""
        span = self.layout.generated[name]
        variable = stanio.parse_header(",".join(self.names[span.start : span.stop]))[name]
        return variable.extract_reshape(values, object=as_objects)

    @cached_property
    def spheres(self) -> list[Ints]:
        """The coordinates of each unit vector, whose unconstrained length is lost on constraining."""
        if "unit_vector" not in self.source.text:
            return []
        # Every coordinate is above 1, so a round trip shrinks those of a unit vector, all by one ratio, and no others.
        point = np.random.default_rng(0).uniform(0.5, 1.5, (1, self.dimension)) + 0.5
        ratio = (self.unconstrain(self.values(point)) / point)[0].round(7)
        return [np.flatnonzero(ratio == value) for value in np.unique(ratio[ratio < 1])]

    def recover(self, values: Floats, rng: np.random.Generator) -> Floats:
        """Unconstrained draws from constrained ones. Stan gives a unit vector's length a chi distribution."""
        points = self.unconstrain(values)
        for sphere in self.spheres:
            points[:, sphere] *= np.sqrt(rng.chisquare(len(sphere), (len(points), 1)))
        return points
