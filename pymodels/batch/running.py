"""Every level's scores: from the checkpoint, from many levels at once, or else from each by itself."""

import hashlib
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import batched
from typing import Any

from pymodels.base import progress
from pymodels.base.arrays import Floats, Ints, derive_seed
from pymodels.base.files import PathLike
from pymodels.batch import at_once, journal, pool, scoring
from pymodels.batch.scoring import Scores, Task
from pymodels.batch.significance import Summary
from pymodels.data.observations import Observations
from pymodels.data.selection import Selection
from pymodels.engine import build
from pymodels.engine.density import to_json
from pymodels.models import preparing
from pymodels.models.declaration import Declaration
from pymodels.models.formulas import binding as formulas
from pymodels.models.options import Options

_SCORES_FORMAT = 3  # part of a checkpoint's keys, so that scores of another layout are never read as these


@dataclass(frozen=True)
class Level:
    label: tuple[str, ...]
    summary: Summary | None = None  # None if its data are unfit for any test
    observe: Callable[[], Observations] | None = None  # as the models see them; all pairs at once would fill the memory
    models: tuple[str, ...] = ()
    remark: str = ""  # why it has no models, or what was done to its data


def beside_y(data: Observations) -> tuple[Floats | Ints | None, ...]:
    return data.y_error, data.censored, data.trials, data.offset


def _priors(models: list[Declaration], options: Options) -> dict[str, str]:
    """As text, once they are known to be right."""
    if models[0].formula:
        formulas.given_priors(models, options.priors, alone=True)
        return dict(options.priors)
    return {name: str(prior) for name, prior in preparing.given_priors(models, options).items()}


class _Tasks:
    """Makes each level's task, with a key that changes with all that its scores depend on."""

    def __init__(self, models: list[Declaration], options: Options, loo: bool) -> None:
        priors = _priors(models, options)
        self._models, self._loo = models, loo
        self._options = replace(options, priors=priors, stan_data=preparing.extra_data(options), selection=Selection())
        self._programs = {model.name: self._digest(model) for model in models}
        settings = replace(options.settings, timeout=None)
        recipe = (version("pymodels"), _SCORES_FORMAT, sorted(priors.items()), settings, loo)
        self._shared = hashlib.sha256((repr(recipe) + to_json(self._options.stan_data)).encode())

    @staticmethod
    def _digest(model: Declaration) -> bytes:
        source = model.source()
        parts = (source.text, source.as_written, dict(model.priors), model.options, model.as_written)
        return hashlib.sha256(repr((*parts, *model.fixed.items())).encode()).digest()

    def models_of(self, level: Level) -> list[Declaration]:
        return [model for model in self._models if model.name in level.models]

    def go_at_once(self, level: Level) -> bool:
        if self._loo or not (level.summary and level.summary.is_plain):
            return False
        return at_once.suits(self.models_of(level), len(level.summary.labels), self._options)

    def of(self, place: int, level: Level) -> Task:
        assert level.observe
        data, digest = level.observe(), self._shared.copy()
        used = [(name, self._programs[name]) for name in level.models]
        digest.update(repr((level.label, used, data.shape, data.labels, data.null_value)).encode())
        arrays = (data.y, data.codes, data.x, *beside_y(data), *(unit.codes for unit in data.units))
        digest.update(b"".join(values.tobytes() for values in arrays if values is not None))
        seed = derive_seed(self._options.settings.seed, *level.label)
        return Task(place, digest.hexdigest()[:32], self.models_of(level), data, self._options, seed, self._loo)


def _finished(
    levels: Sequence[Level], tasks: _Tasks, done: Mapping[str, Scores], client: Any, workers: int | None
) -> Generator[tuple[int, str, Scores]]:
    """The place, key and scores of each level that has data. Those from the checkpoint come last."""
    left = {place for place, level in enumerate(levels) if level.observe}
    reused = []

    def to_do(places: Iterable[int]) -> Iterator[Task]:
        for place in progress.counted(places := sorted(places), len(places), " comparisons"):
            if (task := tasks.of(place, levels[place])).key in done:
                reused.append((place, task.key, done[task.key]))
                left.remove(place)
            else:
                yield task

    if places := [place for place in left if tasks.go_at_once(levels[place])]:
        batches, count = batched(to_do(places), at_once.LEVELS, strict=False), math.ceil(len(places) / at_once.LEVELS)
        with closing(pool.as_finished(at_once.run, batches, count, client, workers, at_once.WORTH_PROCESSES)) as run:
            for results in run:
                left -= {place for place, _, _ in results}
                yield from results
    if client is None:
        models = dict.fromkeys(model for place in left for model in tasks.models_of(levels[place]))
        build.build_all(model.source() for model in models if model.family and not model.formula)
    yield from pool.as_finished(scoring.run, to_do(left), len(left), client, workers)
    yield from reused


def scores(
    models: list[Declaration],
    levels: Sequence[Level],
    options: Options,
    loo: bool,
    checkpoint: PathLike | None,
    client: Any,
    workers: int | None,
) -> list[Scores]:
    tasks, reused = _Tasks(models, options, loo), 0
    results: list[Scores] = [
        {} if level.observe else {model.name: {"note": f"No evidence. {level.remark}"} for model in models}
        for level in levels
    ]
    with journal.opened(checkpoint) as (done, record), closing(_finished(levels, tasks, done, client, workers)) as run:
        for place, key, found in run:
            results[place] = found
            if key in done:
                reused += 1
            elif key:
                record(key, found)
    if done and not reused:
        progress.say(
            f"The {len(done):,} results in {checkpoint} are for other data, models or settings, or from another version"
            " of pymodels, so all were computed afresh."
        )
    for level, found in zip(levels, results, strict=True):
        for name in level.models:
            found[name]["note"] = f"{level.remark} {found[name]['note']}".strip()
    return results
