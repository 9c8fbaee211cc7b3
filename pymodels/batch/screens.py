"""One comparison for each level of a column, or for each pair of groups."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pymodels.analysis import choosing, ranking
from pymodels.base import limits, progress
from pymodels.base.arrays import Floats, Ints, derive_seed
from pymodels.base.errors import InputError
from pymodels.base.files import PathLike
from pymodels.base.names import lookup
from pymodels.batch import counted, journal, pool, scoring, screen_table
from pymodels.batch.scoring import Scores, Task
from pymodels.batch.significance import Summary, summarise
from pymodels.data import dependence, resolving, selection, units
from pymodels.data.observations import Factor, Observations
from pymodels.data.tables.read import describe_row, find_column
from pymodels.engine import build
from pymodels.engine.density import to_json
from pymodels.models import preparing
from pymodels.models.curves import unknowns
from pymodels.models.declaration import SIDES, Declaration
from pymodels.models.formulas import binding as formulas
from pymodels.models.formulas.defaults import on_typed_scale
from pymodels.models.options import Options
from pymodels.models.zoo import declarations as zoo
from pymodels.models.zoo import defaults

_SCORES_FORMAT = 3  # part of a checkpoint's keys, so that scores of another layout are never read as these


@dataclass(frozen=True)
class _Level:
    label: tuple[str, ...]
    summary: Summary | None = None  # None if its data are unfit for any test
    observe: Callable[[], Observations] | None = None  # as the models see them; all pairs at once would fill the memory
    models: tuple[str, ...] = ()
    remark: str = ""  # why it has no models, or what was done to its data


def _beside_y(data: Observations) -> tuple[Floats | Ints | None, ...]:
    return data.y_error, data.censored, data.trials, data.offset


def _canonical(data: Observations, keep_groups: bool) -> Observations:
    """In an order that does not depend on the order of the rows."""
    if data.group is not None and not keep_groups:
        labels = sorted(data.labels)
        codes = np.array([labels.index(label) for label in data.labels])[data.group]
        data = replace(data, factors=(Factor(data.group_name, tuple(labels), codes),))
    keys = [values for values in (*_beside_y(data), data.y, data.x, data.codes) if values is not None]
    return data.take(np.lexsort(keys))


def _level(label: tuple[str, ...], observe: Callable[[], Observations], named: list[Declaration]) -> _Level:
    """With the named models or, if there are none, those that suit its own data."""
    try:
        data = observe()
    except InputError as error:
        return _Level(label, remark=str(error))
    summary = summarise(data, counts=any(model.family == "counts" or model.noise.is_discrete for model in named))
    if named:
        return _Level(label, summary, observe, tuple(model.name for model in named))
    try:
        fitted, remarks = defaults.without_constant_group(data)
    except InputError as error:
        return _Level(label, summary, remark=str(error))
    names = tuple(defaults.default_models(fitted))
    return _Level(label, summary, lambda: defaults.without_constant_group(observe())[0], names, " ".join(remarks))


def _default_models(levels: Sequence[_Level], options: Options) -> list[Declaration]:
    """Every model that suits some level, in the zoo's order, with variants last."""
    names = {name for level in levels for name in level.models}
    if not names and all(level.summary is None for level in levels):
        raise InputError(f"No level can be compared. In {', '.join(levels[0].label)}: {levels[0].remark}")
    order = list(zoo.MODELS)
    ordered = sorted(
        names or defaults.GROUPS, key=lambda name: (name.partition(":")[2], order.index(name.split(":")[0]))
    )
    return preparing.resolve(ordered, options)


def _log_odds(models: list[Declaration], prior_odds: Any, named: bool) -> Floats | None:
    """Among default models, a variant such as same_mean:unequal has its plain model's odds unless it has its own."""
    if prior_odds is None:
        return None
    names = [model.name for model in models]
    plain = list(dict.fromkeys(name.partition(":")[0] for name in names))
    if not named and isinstance(prior_odds, Sequence | np.ndarray) and len(prior_odds) == len(plain):
        prior_odds = dict(zip(plain, prior_odds, strict=True))
    if not named and isinstance(prior_odds, Mapping):
        given = {lookup(getattr(key, "name", key), names, "model"): odds for key, odds in prior_odds.items()}
        prior_odds = {name: given.get(name, given.get(name.partition(":")[0], 1)) for name in names}
    return np.array(list(ranking.log_prior_odds(names, prior_odds).values()))


def _nulls(models: list[Declaration], null: object, named: bool) -> np.ndarray:
    if null is None and not named:
        return np.array([not model.has_effect for model in models])
    names = [model.name for model in models]
    return np.array(names) == (names[0] if null is None else lookup(getattr(null, "name", null), names, "model"))


def _priors(models: list[Declaration], options: Options) -> dict[str, str]:
    """As text, once they are known to be right."""
    if models[0].formula:
        formulas.given_priors(models, options.priors, alone=True)
        return dict(options.priors)
    return {name: str(prior) for name, prior in preparing.given_priors(models, options).items()}


def _scores(
    models: list[Declaration],
    levels: Sequence[_Level],
    options: Options,
    loo: bool,
    checkpoint: PathLike | None,
    run: Callable[[Iterator[Task]], Any],
) -> list[Scores]:
    priors = _priors(models, options)
    options = replace(options, priors=priors, stan_data=preparing.extra_data(options), selection=selection.Selection())
    programs = {
        model.name: hashlib.sha256(
            repr(
                (
                    model.source().text,
                    model.source().as_written,
                    dict(model.priors),
                    model.options,
                    model.as_written,
                    *model.fixed.items(),
                )
            ).encode()
        ).digest()
        for model in models
    }
    recipe = (version("pymodels"), _SCORES_FORMAT, sorted(priors.items()), replace(options.settings, timeout=None), loo)
    shared = hashlib.sha256((repr(recipe) + to_json(options.stan_data)).encode())
    results: list[Scores] = [{} for _ in levels]

    def tasks(done: dict[str, Any]) -> Iterator[Task]:
        for place, level in enumerate(progress.counted(levels, len(levels), " comparisons")):
            if level.observe is None:
                results[place] = {model.name: {"note": f"No evidence. {level.remark}"} for model in models}
                continue
            data, digest, used = level.observe(), shared.copy(), [(name, programs[name]) for name in level.models]
            digest.update(repr((level.label, used, data.shape, data.labels, data.null_value)).encode())
            arrays = (data.y, data.codes, data.x, *_beside_y(data), *(unit.codes for unit in data.units))
            digest.update(b"".join(values.tobytes() for values in arrays if values is not None))
            if (key := digest.hexdigest()[:32]) in done:
                results[place] = done.pop(key)
                continue
            settings = replace(options.settings, seed=derive_seed(options.settings.seed, *level.label))
            suited = [model for model in models if model.name in level.models]
            yield Task(place, key, suited, data, replace(options, settings=settings), loo)

    with journal.opened(checkpoint) as (done, record), closing(run(tasks(done))) as finished:
        saved = len(done)
        for place, key, scores in finished:
            results[place] = scores
            if key:
                record(key, scores)
    if saved and len(done) == saved:
        progress.say(
            f"The {saved:,} results in {checkpoint} are for other data, models or settings, or from another version"
            " of pymodels, so all were computed afresh."
        )
    for level, scores in zip(levels, results, strict=True):
        for name in level.models:
            scores[name]["note"] = f"{level.remark} {scores[name]['note']}".strip()
    return results


def _has_test(levels: Sequence[_Level], picked: selection.Selection, models: list[Declaration]) -> bool:
    """The tests take plain values. That of a trend also knows nothing of conditions, of known errors, or of units that
    each have a curve."""
    if any(level.summary and not level.summary.is_plain for level in levels):
        return False
    if any(model.noise.has_trials or model.family in ("proportions", "tables") for model in models):
        return False
    if any(
        model.noise.is_discrete and (picked.x is not None or (model.formula and model.formula.random))
        for model in models
    ):
        return False
    if picked.x is None:
        return True
    may_have_units = picked.unit is not None and picked.unit is not False
    has_units = may_have_units and any(level.observe().units for level in levels if level.observe)
    return picked.y_error is None and picked.by is None and not has_units


def _screen(
    named: list[Declaration],
    levels: Sequence[_Level],
    names: list[str],
    options: Options,
    reuse: int,
    *,
    prior_odds: Any = None,
    null: object = None,
    fdr: float = 0.05,
    loo: bool = False,
    checkpoint: PathLike | None = None,
    client: Any = None,
    workers: int | None = None,
) -> pd.DataFrame:
    models = named or _default_models(levels, options)
    if len(models) < 2 or not 0 < fdr < 1:
        raise InputError("A screen needs at least two models, and an fdr between 0 and 1.")
    is_null, log_odds = _nulls(models, null, bool(named)), _log_odds(models, prior_odds, bool(named))
    _priors(models, options)  # refuses a wrong prior before anything is compiled
    if client is None:
        build.build_all(model.source() for model in models if model.family and not model.formula)
    run = partial(pool.as_finished, scoring.run, count=len(levels), client=client, workers=workers)
    scores = _scores(models, levels, options, loo, checkpoint, run)
    index = pd.DataFrame([level.label for level in levels], columns=names)
    has_test = _has_test(levels, options.selection, models)
    rules = screen_table.Rules(models, bool(named), is_null, log_odds, fdr, reuse, has_test)
    return screen_table.build(index, [level.summary for level in levels], scores, rules, loo)


def _split(keywords: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
    """The options of `compare`, and those of a screen. The seed is 0 unless given, so that a run can resume."""
    own = {name: keywords.pop(name) for name in _screen.__kwdefaults__ or () if name in keywords}
    return Options.of(keywords | {"seed": keywords.get("seed") or 0}), own


def _named(models: Any, options: Options) -> list[Declaration]:
    """One curve with conditions stands for all the subsets of its parameters that may differ, with none first."""
    named = preparing.resolve(preparing.listed(models), options)
    return unknowns.subsets(named[0]) if choosing.asks_conditions(named, options) else named


def _resolve(
    data: object, models: list[Declaration], options: Options, beside: list[object]
) -> tuple[pd.DataFrame, resolving.Resolved]:
    if any(model.formula for model in models):
        raise InputError("A screen takes zoo models and Stan files, not formulas. Use y=, by= and unit= (--unit).")
    frame, picked = resolving.resolve(data, preparing.selection_for(models, options), beside)
    if picked.x is not None and picked.by is not None and not models:
        raise InputError(
            "In a screen with both x and by, name the curve (--models, --curve), so that every level is asked the same"
            " question: which of its parameters differ."
        )
    if picked.also_by:
        raise InputError("A screen takes one column in by=. Keep one level of the others with where= (--where).")
    return frame, picked


def _usable(parts: Iterable[tuple[pd.DataFrame, resolving.Resolved]]) -> Iterator[tuple[Observations, Ints]]:
    for frame, part in parts:
        with suppress(InputError):  # the level's own note will say why it cannot be used
            yield selection.observe(frame, part)


def _observe(frame: pd.DataFrame, picked: resolving.Resolved, models: list[Declaration]) -> Observations:
    """With one value for each unit, since the tests count every value as a replicate, unless units have curves or
    are terms of a formula."""
    data = selection.observe(frame, picked)[0]
    if any(model.formula for model in models):
        data = on_typed_scale(data)
    elif data.units:
        data = units.averaged(data) if data.x is None else units.for_curves(data)
    selection.check(data)
    return data


def _require_independence(parts: Iterable[tuple[pd.DataFrame, resolving.Resolved]], picked: resolving.Resolved) -> None:
    """One test for the whole screen, from parts that share no row. A test for each would stop some by chance."""
    if picked.x is not None or not dependence.candidates(picked):
        return
    dependence.require_independence([dependence.Sample.of(*found) for found in _usable(parts)], picked)


def compare_many(models: Any, data: object, *, each: object, **options: Any) -> pd.DataFrame:
    """Compare the models within each level of the column `each`. The table has a row for each level and model.

    It takes the options of `compare`, and: `checkpoint`, a file from which a killed run resumes; `null`, the model
    that means no discovery, by default the first that is named; `fdr`; `loo`, to add LOO and WAIC; `workers`;
    a Dask `client`.
    """
    chosen, own = _split(options)
    resolved = _named(models, chosen)
    frame, picked = _resolve(data, resolved, chosen, beside=[each])
    column = find_column(frame, each)
    codes, labels = resolving.levels(frame, column, picked)
    if not labels or (codes < 0).any():
        where = f" in {describe_row(frame, int(codes.argmin()))}" if len(codes) else ""
        raise InputError(f"The column {column!r} is empty{where}.")
    directed = picked.paired or picked.pair is not None or any(set(SIDES) & set(model.options) for model in resolved)
    is_ordered = directed or picked.groups is not None or picked.columns is not None
    if picked.by is not None:
        order = resolving.chosen_levels(frame, picked)[1]  # every level must take its differences the same way round
        picked = replace(picked, groups=order) if directed else picked

    def observe(rows: Ints) -> Observations:
        return _canonical(_observe(frame.iloc[rows], picked, resolved), is_ordered)

    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    _require_independence(((frame.iloc[rows], picked) for rows in members), picked)
    usable = _usable((frame.iloc[rows], picked) for rows in members)
    resolved = counted.models_for(resolved, (data for data, _ in usable), chosen)
    levels = [_level((label,), partial(observe, rows), resolved) for label, rows in zip(labels, members, strict=True)]
    return _screen(resolved, levels, [str(column)], chosen, reuse=1, **own)


def compare_pairs(models: Any, data: object, **options: Any) -> pd.DataFrame:
    """Compare the models on every two groups. The options and the table are those of `compare_many`."""
    chosen, own = _split(options)
    resolved = _named(models, chosen)
    frame, picked = _resolve(data, resolved, chosen, beside=[])

    groups = list(picked.columns or ()) if picked.by is None else resolving.chosen_levels(frame, picked)[1]
    if len(groups) < 2:
        raise InputError("Pairwise comparisons need at least two groups, from by= or columns=.")
    limits.enforce("pairs of groups", len(groups) * (len(groups) - 1) // 2)

    def only(two: Sequence[Any]) -> resolving.Resolved:
        return replace(picked, columns=two) if picked.by is None else replace(picked, groups=two)

    is_paired = picked.paired or picked.pair is not None
    parts = map(only, zip(groups[::2], groups[1::2], strict=False)) if is_paired else [picked]
    _require_independence(((frame, part) for part in parts), picked)
    resolved = counted.models_for(resolved, (data for data, _ in _usable([(frame, picked)])), chosen)
    levels = [
        _level(tuple(map(str, two)), partial(_observe, frame, only(two), resolved), resolved)
        for two in combinations(groups, 2)
    ]
    return _screen(resolved, levels, ["first", "second"], chosen, reuse=len(groups) - 1, **own)
