"""Draws that the user already made with cmdstanpy or CmdStan."""

import glob
import os
import re
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pymodels.base import files, progress
from pymodels.base.arrays import Floats, spread
from pymodels.base.errors import InputError, Refusal
from pymodels.base.names import quoted
from pymodels.engine.density import width
from pymodels.engine.sampler import STATISTICS, Chains
from pymodels.models.own.written import tree
from pymodels.models.problem import Problem

_MORE_DIGITS = "Sample again with sig_figs=17."
_HEADER = 5000  # characters, which hold CmdStan's settings
_DIGITS_FROM = 200  # values, among which some use every digit that was kept
_SHORTEST_CHAIN = 100  # draws; fewer cannot show convergence
_LEAST_USABLE = 0.99  # share of the draws; rounding may put the rest on a bound
_LARGEST_MENDING = 0.01  # of the largest value; a constraint that is further off was not broken by rounding
_COMPARED = 500  # draws at which lp__ is held against the density
_BULK = 0.9  # the quantile at which gaps are judged, since those near a bound are wild
_COARSEST = 0.1  # log units by which rounding may move the density
_ATOL, _RTOL = 1e-7, 1e-13  # of lp__, for sums that were taken in another order
_MOST_DRIFT = 0.5  # of the mean gradient, in its sds: far more than chance gives


def _paths(draws: Any) -> list[Path]:
    if not isinstance(draws, str | os.PathLike):
        return [path for item in draws for path in _paths(item)]
    path = Path(draws)
    found = path.glob("*.csv") if path.is_dir() else [path] if path.exists() else map(Path, glob.glob(str(path)))
    return sorted(found)


def _holds_draws(path: Path) -> bool:
    """False for what may lie beside the draws: CmdStan's diagnostic and profile files, and the user's own tables."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            header = next((line for line in lines if not line.startswith("#")), None)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if header is None:  # a chain that was cut short, which must not go unnoticed
        return True
    names = [name.strip('"') for name in header.strip().split(",")]
    # A diagnostic file has each unconstrained coordinate, then the momentum of each, then the gradient of each.
    variables = [name for name in names if not name.endswith("__")]
    coordinates = variables[: len(variables) // 3]
    is_diagnostic = variables == [prefix + name for prefix in ("", "p_", "g_") for name in coordinates]
    return "lp__" in names and not is_diagnostic


def _read_csv(path: Path, wanted: list[str]) -> pd.DataFrame:
    text = files.read_text(path)
    try:
        table = pd.read_csv(StringIO(text), comment="#", usecols=lambda name: name in wanted, dtype=float)
    except ValueError:
        raise InputError(f"{path} is not a CSV file of CmdStan's draws.") from None
    settings = dict(re.findall(r"^#\s*(\w+) = (\w+)", text[:_HEADER], re.M))
    if settings.get("save_warmup") in ("1", "true"):
        table = table[-(-int(settings["num_warmup"]) // int(settings["thin"])) :]
    return table


def _chains(draws: Any, wanted: list[str]) -> list[pd.DataFrame]:
    if hasattr(draws, "column_names"):
        if not hasattr(draws, "divergences"):
            raise InputError(f"The draws must come from NUTS, not from a {type(draws).__name__}.")
        names = [re.sub(r"[\[,]", ".", name.replace(".", ":")).replace("]", "") for name in draws.column_names]
        return [pd.DataFrame(chain, columns=names) for chain in draws.draws().swapaxes(0, 1)]
    if not (paths := _paths(draws)):
        raise InputError(f"There are no CSV files at {draws}.")
    chains = [path for path in paths if _holds_draws(path)]
    others = ", ".join(path.name for path in paths if path not in chains)
    if not chains:
        raise InputError(f"There is no CSV file of CmdStan's draws among {others}.")
    if others:
        progress.say(f"Passing over files that hold no draws: {others}.")
    return [_read_csv(path, wanted) for path in chains]


def _mended(problem: Problem, values: Floats) -> Floats:
    """Restore the sums and lengths that rounding has broken."""
    density, mended = problem.density, values.copy()
    for name, declared in tree(problem.source).declared("parameters").items():
        kind, span = declared.base, density.layout.parameters.get(name)
        axis = -2 if kind.endswith("column_stochastic_matrix") else -1
        if span and re.search("simplex|stochastic|unit_vector|factor_corr|sum_to_zero", kind):
            places = density.shaped(name, np.array(span, float)).astype(int)
            block = values[:, places]
            if "sum_to_zero" in kind:
                block = block - block.mean(axis=-1, keepdims=True)
                mended[:, places] = block - block.mean(axis=-2, keepdims=True) if "matrix" in kind else block
            else:
                mended[:, places] = block / np.linalg.norm(
                    block, 2 if "unit" in kind or "corr" in kind else 1, axis, True
                )
    return mended


def _rounding(values: Floats) -> Floats:
    """Half a unit in the last digit that was kept."""
    sample = values.ravel()[spread(values.size, _DIGITS_FROM)]
    digits = next((n for n in range(1, 17) if all(float(f"{value:.{n}g}") == value for value in sample)), 16)
    return 0.5 * 10.0 ** (np.floor(np.log10(np.maximum(abs(values), 1e-300))) + 1 - digits)


def adopt(problem: Problem, draws: Any, rng: np.random.Generator) -> Chains:
    """Their lp__ is that of the program as written, so they are checked in its coordinates."""
    chains = _checked(problem.stated, draws, rng)
    points = problem.from_stated(chains.points.reshape(-1, chains.points.shape[2]))
    return Chains(points.reshape(chains.points.shape), chains.statistics)


def _checked(problem: Problem, draws: Any, rng: np.random.Generator) -> Chains:
    density, name = problem.density, problem.source.name
    columns = density.names[: width(density.layout.parameters)]
    tables = _chains(draws, [*STATISTICS, *columns])
    foreign = f"These draws do not belong to {name} with these data"
    if missing := [column for table in tables for column in [*STATISTICS, *columns] if column not in table]:
        raise Refusal(f"{foreign}: they lack {quoted(dict.fromkeys(missing))}.")
    length = min(map(len, tables))
    if length < _SHORTEST_CHAIN:
        raise Refusal(f"A chain has only {length} draws. At least {_SHORTEST_CHAIN} are needed.")
    table = pd.concat([table[:length] for table in tables])
    values, stated = table[columns].to_numpy(), table["lp__"].to_numpy()
    points = density.recover(mended := _mended(problem, values), rng)
    heights = density(np.nan_to_num(points)) + np.where(np.isfinite(points).all(axis=1), 0, np.nan)
    good = np.isfinite(heights) & np.isfinite(stated)
    if good.mean() < _LEAST_USABLE or not abs(mended - values)[good].max() < _LARGEST_MENDING * abs(values[good]).max():
        raise Refusal(
            f"{foreign}, or rounding has broken a constraint ({density.rejection or 'a bound'}). {_MORE_DIGITS}"
        )

    # lp__ drops the constants of ~ statements, so it must differ from the density by one constant, but for rounding.
    some = np.flatnonzero(good)[spread(good.sum(), _COMPARED)]

    def height(values: Floats) -> Floats:
        return density(density.unconstrain(_mended(problem, values)))

    jittered = values[some] + _rounding(values[some]) * rng.uniform(-1, 1, values[some].shape)
    with np.errstate(invalid="ignore"):
        moves = abs(height(jittered) - height(values[some]))
        noise = np.nanquantile(np.nan_to_num(moves, nan=0, posinf=0), _BULK)
    if noise > _COARSEST:
        raise Refusal(f"The draws are rounded too coarsely for this posterior. {_MORE_DIGITS}")
    gaps = stated[some] - height(values[some])
    if density.spheres:  # lp__ also holds minus half the squared length of each, which the draws do not keep
        dimensions = sum(map(len, density.spheres))
        allowed = 4 * np.sqrt(dimensions / 2)
    else:
        allowed = 4 * (noise + np.median(_rounding(stated[some]))) + _ATOL + _RTOL * abs(stated[some]).max()
    slopes = density.gradient(points[some])[1]  # under the right posterior, their mean is zero
    adrift = density.spheres and (abs(slopes.mean(axis=0)) > _MOST_DRIFT * slopes.std(axis=0)).any()
    if adrift or not np.quantile(abs(gaps - np.median(gaps)), _BULK) <= allowed:
        raise Refusal(f"{foreign}: their lp__ does not follow its log density.")
    usable = np.flatnonzero(good)
    nearest_good = usable[np.searchsorted(usable, np.arange(len(good))).clip(max=len(usable) - 1)]
    statistics = {new: table[old].to_numpy().reshape(len(tables), length) for old, new in STATISTICS.items()}
    return Chains(points[nearest_good].reshape(len(tables), length, -1), statistics)
