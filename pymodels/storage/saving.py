"""Fits and comparisons in one netCDF file. Opening one builds plain records, and never compiles or runs anything.

Each model has ArviZ's usual groups. The group `pymodels` holds all else: a JSON text, and the arrays that it names.
"""

import json
import re
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import xarray as xr

from pymodels.analysis import comparing, estimates, fitting, precomputing, scores
from pymodels.analysis.records import Compared, Fitted, attempt
from pymodels.base import files
from pymodels.base.errors import InputError
from pymodels.base.files import PathLike
from pymodels.inference import tree
from pymodels.storage import checksum, contents, format_1, schema

_OURS = "pymodels"


def _for_arviz(fit: Fitted, root: str) -> dict[str, xr.Dataset]:
    datasets = {name: node.to_dataset() for name, node in estimates.tree(fit).children.items()}
    large = {
        name
        for name in ("log_likelihood", "posterior_predictive")
        if name in datasets and np.prod(list(datasets[name].sizes.values())) > tree.LARGEST_HELD
    }
    if not large:
        attempt(scores.loo, fit)
    return {f"{root}/{name}": dataset for name, dataset in datasets.items() if name not in large}


def _group(name: str, place: int) -> str:
    """A model's name, if netCDF takes it."""
    plain = re.fullmatch(r"[A-Za-z][\w:-]*", name, re.A) and not re.fullmatch(rf"{_OURS}|model_\d+", name)
    return f"/{name}" if plain else f"/model_{place + 1}"


def save(saved: Fitted | Compared, path: PathLike) -> Path:
    files.check_writable(path)
    if isinstance(saved, Fitted):
        saved = fitting.in_detail(saved)
    compared = saved if isinstance(saved, Compared) else comparing.together([saved])
    precomputing.compute_all(compared)
    roots = {name: _group(name, place) if saved is compared else "" for place, name in enumerate(compared.fits)}
    groups: dict[str, xr.Dataset] = {}
    for name, fit in compared.detailed.items():
        groups |= _for_arviz(fit, roots[name])
    text, arrays = contents.written(saved, roots)
    variables = {name: ([f"{name}_{axis}" for axis in range(values.ndim)], values) for name, values in arrays.items()}
    groups[f"/{_OURS}"] = xr.Dataset({"contents": ((), json.dumps(text)), **variables})
    groups["/"] = xr.Dataset(attrs={"pymodels_format_version": schema.VERSION, **checksum.ATTRIBUTES})
    # In memory first, since HDF5 crashes on a full disk.
    with xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf") as content, files.atomic(path) as scratch:
        checksum.write(scratch, content)
    return Path(path)


def _opened(path: PathLike) -> Fitted | Compared:
    checksum.verify(path)
    with xr.open_datatree(Path(path).absolute(), engine="h5netcdf") as opened:
        version = opened.attrs["pymodels_format_version"]
        if version > schema.VERSION:
            raise InputError(f"{path} has format version {version}, from a later pymodels. Upgrade to open it.")
        stored = opened.load()
    text = json.loads(stored[f"{_OURS}/contents"].item())
    arrays = cache(lambda name: stored[_OURS][name].to_numpy())
    found, roots = contents.read(format_1.migrated(text) if version == 1 else text, arrays)
    for fit in found.detailed.values() if isinstance(found, Compared) else [found]:
        children = stored[roots[fit.name] or "/"].children
        datasets = {name: node.to_dataset() for name, node in children.items() if name != _OURS}
        fit.results["tree",] = xr.DataTree.from_dict(datasets)
    return found


def load(path: PathLike) -> Fitted | Compared:
    try:
        return _opened(path)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"Cannot read {path}: there is no such file.") from None
    except OSError, KeyError, ValueError, TypeError, AttributeError, RuntimeError, SyntaxError, msgspec.MsgspecError:
        raise InputError(f"{path} is not a result that pymodels saved, or it is damaged.") from None
