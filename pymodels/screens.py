"""One comparison for each level of a column, or for each pair of groups."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pymodels import discovery, fitting, journal, limits, pool, preparing, progress, ranking, selection
from pymodels.arrays import Ints, derive_seed, generator
from pymodels.engine import build, jobs
from pymodels.engine.density import to_json
from pymodels.errors import InputError, ModelError, PymodelsError, ToolchainError
from pymodels.evidence.bridge import Effort
from pymodels.files import PathLike
from pymodels.inference import posterior
from pymodels.model import SIDES, Model
from pymodels.names import lookup
from pymodels.observations import Observations
from pymodels.options import Options
from pymodels.problem import Problem
from pymodels.tables.read import describe_row, find_column
from pymodels.zoo.defaults import default_models

_TARGET_SE = 3e-3
_LOO_COLUMNS = ("elpd_loo", "elpd_loo_se", "elpd_waic", "elpd_waic_se", "max_pareto_k")

type Level = tuple[tuple[str, ...], Callable[[], Observations]]


@dataclass(frozen=True)
class _Task:
    place: int
    key: str
    models: list[Model]
    observations: Observations
    options: Options
    loo: bool


def _score(problem: Problem, task: _Task) -> dict[str, Any]:
    settings = task.options.settings
    if problem.in_zoo and not task.loo:
        build.build(problem.program)
        with jobs.job(settings.timeout), np.errstate(all="ignore"):
            effort = Effort(settings.target_se or _TARGET_SE, 2**16)
            if direct := posterior.integrate_directly(problem, generator(settings.seed, problem.model.name), effort):
                return {"log_evidence": direct.log_value, "log_evidence_se": direct.se, "method": "sobol", "note": ""}
    fit = fitting.run(problem, settings)
    evidence, extra = fit.evidence(), {}
    note = " ".join(filter(None, [evidence.note, *(note for note in fit.notes if note != problem.note)]))
    if task.loo:
        row = ranking.build({fit.name: fit}, {}, {fit.name: 0}).iloc[0]
        extra, note = {column: float(row[column]) for column in _LOO_COLUMNS}, row.note
    return {"log_evidence": evidence.log_z, "log_evidence_se": evidence.se, "method": "bridge", **extra, "note": note}


def _run(task: _Task) -> tuple[int, str, list[dict[str, Any]]]:
    """The key is empty if a model crashed or timed out, which another try may mend."""
    rows, key = [], task.key
    with jobs.job():
        for model in task.models:
            try:
                options = replace(task.options, priors=preparing.priors_of(model, task.options))
                rows.append(_score(preparing.prepare([model], task.observations, options)[0], task))
            except ToolchainError:
                raise
            except (PymodelsError, np.linalg.LinAlgError) as error:
                rows.append({"note": f"No evidence. {error}"})
                key = "" if isinstance(error, ModelError) else key
    return task.place, key, rows


def _canonical(data: Observations, keep_groups: bool) -> Observations:
    """In an order that does not depend on the order of the rows."""
    if data.group is not None and not keep_groups:
        labels = sorted(data.labels)
        data = replace(
            data, labels=tuple(labels), group=np.array([labels.index(label) for label in data.labels])[data.group]
        )
    return data.take(np.lexsort((data.y, data.codes if data.x is None else data.x)))


def _screen(
    models: list[Model],
    levels: Sequence[Level],
    names: list[str],
    options: Options,
    *,
    prior_odds: Any = None,
    null: object = None,
    fdr: float = 0.05,
    loo: bool = False,
    checkpoint: PathLike | None = None,
    client: Any = None,
    workers: int | None = None,
) -> pd.DataFrame:
    model_names = [model.name for model in models]
    log_odds = np.array(list(ranking.log_prior_odds(model_names, prior_odds).values()))
    null_place = 0 if null is None else model_names.index(lookup(getattr(null, "name", null), model_names, "model"))
    if len(models) < 2 or not 0 < fdr < 1:
        raise InputError("A screen needs at least two models, and an fdr between 0 and 1.")
    priors = {name: str(prior) for name, prior in preparing.given_priors(models, options).items()}
    options = replace(options, priors=priors, stan_data=preparing.extra_data(options))
    programs = [(model.name, model.source().text, dict(model.priors), model.as_written) for model in models]
    recipe = repr((version("pymodels"), programs, sorted(priors.items()), replace(options.settings, timeout=None), loo))
    shared = hashlib.sha256((recipe + to_json(options.stan_data)).encode())
    results: list[Any] = [None] * len(levels)
    sizes = np.zeros((len(levels), 2), dtype=int)

    def tasks(done: dict[str, Any]) -> Iterator[_Task]:
        for place, (level, observe) in enumerate(progress.counted(levels, len(levels), " comparisons")):
            try:
                data = observe()
            except InputError as error:
                results[place] = [{"note": f"No evidence. {error}"}] * len(models)
                continue
            sizes[place], digest = (len(data.y), data.left_out), shared.copy()
            digest.update(repr((level, data.shape, data.labels, data.null_value)).encode())
            digest.update(b"".join(values.tobytes() for values in (data.y, data.codes, data.x) if values is not None))
            if (key := digest.hexdigest()[:32]) in done:
                results[place] = done.pop(key)
                continue
            settings = replace(options.settings, seed=derive_seed(options.settings.seed, *level))
            yield _Task(
                place, key, models, data, replace(options, settings=settings, selection=selection.Selection()), loo
            )

    if client is None:
        build.build_all(model.source() for model in models if model.family)
    with (
        journal.opened(checkpoint) as (done, record),
        closing(pool.as_finished(_run, tasks(done), len(levels), client, workers)) as finished,
    ):
        for place, key, rows in finished:
            results[place] = rows
            if key:
                record(key, rows)

    index = pd.DataFrame([(*level, name) for level, _ in levels for name in model_names], columns=[*names, "model"])
    found = pd.DataFrame([row for rows in results for row in rows]).reindex(
        columns=["log_evidence", "log_evidence_se", *_LOO_COLUMNS * loo, "method", "note"]
    )
    log_z, se = (
        found[column].to_numpy(float).reshape(len(levels), -1) for column in ("log_evidence", "log_evidence_se")
    )
    weighed = [ranking.weigh(*pair, log_odds) for pair in zip(log_z, se, strict=True)]
    columns: dict[str, Any] = {column: np.concatenate([row[column] for row in weighed]) for column in weighed[0]}
    of_levels = discovery.control(log_z, null_place, None if prior_odds is None else log_odds, fdr)
    columns |= {
        name: np.repeat(values, len(models))
        for name, values in (of_levels | {"n": sizes[:, 0], "left_out": sizes[:, 1]}).items()
    }
    table = pd.concat([found.iloc[:, :2], pd.DataFrame(columns), found.iloc[:, 2:]], axis=1)
    index = index.set_axis([name + "_level" * (name in [*table, "model"]) for name in names] + ["model"], axis=1)
    return pd.concat([index, table], axis=1)


def _split(keywords: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
    """The options of `compare`, and those of a screen. The seed is 0 unless given, so that a run can resume."""
    own = {name: keywords.pop(name) for name in _screen.__kwdefaults__ or () if name in keywords}
    return Options.of(keywords | {"seed": keywords.get("seed") or 0}), own


def compare_many(models: Any, data: object, *, each: object, **options: Any) -> pd.DataFrame:
    """Compare the models within each level of the column `each`. The table has a row for each level and model.

    It takes the options of `compare`, and: `checkpoint`, a file from which a killed run resumes; `null`, the model
    that means no discovery, by default the first; `fdr`; `loo`, to add LOO and WAIC; `workers`; a Dask `client`.
    """
    chosen, own = _split(options)
    resolved = preparing.resolve(preparing.listed(models), chosen)
    frame, picked = selection.resolve(data, preparing.selection_for(resolved, chosen))
    column = find_column(frame, each)
    codes, labels = selection.levels(frame, column, picked)
    if not labels or (codes < 0).any():
        where = f" in {describe_row(frame, int(codes.argmin()))}" if len(codes) else ""
        raise InputError(f"The column {column!r} is empty{where}.")
    directed = picked.paired or picked.pair is not None or any(set(SIDES) & set(model.options) for model in resolved)
    if picked.by is not None:
        order = selection.chosen_levels(frame, picked)[1]  # every level must take its differences the same way round
        picked = replace(picked, groups=order) if directed else picked

    def observe(rows: Ints) -> Observations:
        return _canonical(selection.select(frame.iloc[rows], picked), directed)

    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    levels: list[Level] = [((label,), partial(observe, rows)) for label, rows in zip(labels, members, strict=True)]
    if not resolved and picked.x is not None:
        resolved = preparing.resolve(default_models(selection.select(frame, picked)), chosen)
    elif not resolved:
        grouped = picked.by is not None or len(picked.columns or ()) > 1
        shape = Observations(np.zeros(0), group=np.zeros(0, int) if grouped else None, paired=directed)
        resolved = preparing.resolve(default_models(shape), chosen)
    return _screen(resolved, levels, [str(column)], chosen, **own)


def compare_pairs(models: Any, data: object, **options: Any) -> pd.DataFrame:
    """Compare the models on every two groups. The options and the table are those of `compare_many`."""
    chosen, own = _split(options)
    paired = chosen.selection.paired or chosen.selection.pair is not None
    resolved = preparing.resolve(
        preparing.listed(models or ("paired_null,paired" if paired else "same_mean,effect_size")), chosen
    )
    frame, picked = selection.resolve(data, preparing.selection_for(resolved, chosen))

    groups = list(picked.columns or ()) if picked.by is None else selection.chosen_levels(frame, picked)[1]
    if len(groups) < 2:
        raise InputError("Pairwise comparisons need at least two groups, from by= or columns=.")
    limits.enforce("pairs of groups", len(groups) * (len(groups) - 1) // 2)

    def only(*two: Any) -> Observations:
        return selection.select(
            frame, replace(picked, columns=two) if picked.by is None else replace(picked, groups=two)
        )

    levels: list[Level] = [
        ((str(first), str(second)), partial(only, first, second)) for first, second in combinations(groups, 2)
    ]
    return _screen(resolved, levels, ["first", "second"], chosen, **own)
