"""One comparison for each level of a column, or for each pair of groups."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pymodels.analysis import choosing, ranking
from pymodels.base import limits
from pymodels.base.arrays import Floats, Ints
from pymodels.base.errors import InputError
from pymodels.base.files import PathLike
from pymodels.base.names import lookup
from pymodels.batch import counted, running, screen_table
from pymodels.batch.running import Level
from pymodels.batch.significance import summarise
from pymodels.data import dependence, resolving, selection, units
from pymodels.data.observations import Factor, Observations
from pymodels.data.tables.read import describe_row, find_column
from pymodels.models import preparing
from pymodels.models.curves import unknowns
from pymodels.models.declaration import SIDES, Declaration
from pymodels.models.formulas.defaults import on_typed_scale
from pymodels.models.options import Options
from pymodels.models.zoo import declarations as zoo
from pymodels.models.zoo import defaults

type Reader = Callable[[], tuple[Observations, Ints]]
"""Gives the observations in a part of the table, and where each stands in the whole."""


def _canonical(data: Observations, keep_groups: bool) -> Observations:
    """In an order that does not depend on the order of the rows."""
    if data.group is not None and not keep_groups:
        labels = sorted(data.labels)
        codes = np.array([labels.index(label) for label in data.labels])[data.group]
        data = replace(data, factors=(Factor(data.group_name, tuple(labels), codes),))
    keys = [values for values in (*running.beside_y(data), data.y, data.x, data.codes) if values is not None]
    return data.take(np.lexsort(keys))


def _level(label: tuple[str, ...], observe: Callable[[], Observations], named: list[Declaration]) -> Level:
    """With the named models or, if there are none, those that suit its own data."""
    try:
        data = observe()
    except InputError as error:
        return Level(label, remark=str(error))
    summary = summarise(data, counts=any(model.family == "counts" or model.noise.is_discrete for model in named))
    if named:
        return Level(label, summary, observe, tuple(model.name for model in named))
    try:
        fitted, remarks = defaults.without_constant_group(data)
    except InputError as error:
        return Level(label, summary, remark=str(error))
    names = tuple(defaults.default_models(fitted))
    return Level(label, summary, lambda: defaults.without_constant_group(observe())[0], names, " ".join(remarks))


def _default_models(levels: Sequence[Level], options: Options) -> list[Declaration]:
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


def _has_test(levels: Sequence[Level], picked: selection.Selection, models: list[Declaration]) -> bool:
    """The tests take plain values. That of a trend also knows nothing of conditions, of known errors, or of units that
    each have a curve."""
    if not any(level.summary and level.summary.is_plain for level in levels):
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
    levels: Sequence[Level],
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
    scores = running.scores(models, levels, options, loo, checkpoint, client, workers)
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


def _usable(parts: Iterable[Reader]) -> Iterator[tuple[Observations, Ints]]:
    for read in parts:
        with suppress(InputError):  # the level's own note will say why it cannot be used
            yield read()


def _observe(read: Reader, models: list[Declaration]) -> Observations:
    """With one value for each unit, since the tests count every value as a replicate, unless units have curves or
    are terms of a formula."""
    data = read()[0]
    if any(model.formula for model in models):
        data = on_typed_scale(data)
    elif data.units:
        data = units.averaged(data) if data.x is None else units.for_curves(data)
    selection.check(data)
    return data


def _require_independence(parts: Iterable[Reader], picked: resolving.Resolved) -> None:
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

    def read(rows: Ints) -> tuple[Observations, Ints]:
        return selection.observe(frame.iloc[rows], picked)

    def observe(part: Reader) -> Observations:
        return _canonical(_observe(part, resolved), is_ordered)

    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    parts = [cache(partial(read, rows)) for rows in members]  # levels share no row, so all of them fit in memory
    _require_independence(parts, picked)
    resolved = counted.models_for(resolved, (data for data, _ in _usable(parts)), chosen)
    levels = [
        _level((name,), cache(partial(observe, part)), resolved) for name, part in zip(labels, parts, strict=True)
    ]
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

    def only(two: Sequence[Any]) -> Reader:
        part = replace(picked, columns=two) if picked.by is None else replace(picked, groups=two)
        return partial(selection.observe, frame, part)

    whole, is_paired = [partial(selection.observe, frame, picked)], picked.paired or picked.pair is not None
    _require_independence(map(only, zip(groups[::2], groups[1::2], strict=False)) if is_paired else whole, picked)
    resolved = counted.models_for(resolved, (data for data, _ in _usable(whole)), chosen)
    levels = [
        _level(tuple(map(str, two)), partial(_observe, only(two), resolved), resolved)
        for two in combinations(groups, 2)
    ]
    return _screen(resolved, levels, ["first", "second"], chosen, reuse=len(groups) - 1, **own)
