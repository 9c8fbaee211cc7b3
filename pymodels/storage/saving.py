"""Fits and comparisons in one netCDF file. Opening one builds plain records, and never compiles or runs anything.

Each model has ArviZ's usual groups. The group `pymodels` holds all else: a JSON text, and the arrays that it names.
"""

import json
import re
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pymodels.analysis import precomputing as results
from pymodels.analysis import predictive
from pymodels.analysis.checks import Check
from pymodels.analysis.sensitivity import Sensitivity
from pymodels.api.comparison import Comparison
from pymodels.api.fit import Fit, Record, Refused, attempt
from pymodels.base import files
from pymodels.base.errors import InputError
from pymodels.base.files import PathLike
from pymodels.data.observations import Observations
from pymodels.engine.sampler import Chains
from pymodels.evidence.bridge import Integral
from pymodels.evidence.modes import Mode
from pymodels.evidence.prior_mass import PriorMass
from pymodels.inference import optima, tree
from pymodels.inference.convergence import Diagnostics
from pymodels.inference.normalising import Evidence
from pymodels.inference.pointwise import Pointwise
from pymodels.inference.posterior import Posterior
from pymodels.inference.variables import Variable
from pymodels.models.options import Settings
from pymodels.storage import checksum

# The names and fields of these records are the format. To change one, raise the version and migrate in `load`.
FORMAT_VERSION = 1
_RECORDS = {
    record.__name__: record
    for record in (
        *(Record, Observations, Settings, Posterior, Chains, Diagnostics, Mode, Variable, Refused),
        *(Evidence, PriorMass, Integral, optima.Laplace, optima.MaximumLikelihood, Pointwise, Check, Sensitivity),
        *(predictive.Bands, predictive.Simulated, predictive.LeaveOneOut),
    )
}


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        name = f"array_{len(arrays)}"
        arrays[name] = ([f"{name}_{axis}" for axis in range(value.ndim)], value)
        return {"array": name}
    if is_dataclass(value):
        kept = {item.name: getattr(value, item.name) for item in fields(value) if item.compare}
        return {"record": type(value).__name__, "fields": _encode(kept, arrays)}
    if isinstance(value, dict):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: Any) -> Any:
    match value:
        case {"array": name}:
            return arrays[name].to_numpy()
        case {"record": name, "fields": content}:
            return _RECORDS[name](**_decode(content, arrays))
        case {"dict": content}:
            return {key: _decode(item, arrays) for key, item in content.items()}
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case list():
            return [_decode(item, arrays) for item in value]
    return value


def _groups(fit: Fit, root: str) -> dict[str, xr.Dataset]:
    datasets = {name: node.to_dataset() for name, node in fit.idata.children.items()}
    large = {
        name
        for name in ("log_likelihood", "posterior_predictive")
        if name in datasets and np.prod(list(datasets[name].sizes.values())) > tree.LARGEST_HELD
    }
    if not large:
        attempt(fit.loo)
    return {f"{root}/{name}": dataset for name, dataset in datasets.items() if name not in large}


def save(saved: Fit | Comparison, path: PathLike) -> Path:
    files.check_writable(path)
    result = saved if isinstance(saved, Comparison) else Comparison({saved.name: saved})
    results.compute_all(result)
    groups: dict[str, xr.Dataset] = {}
    entries = []
    for place, fit in enumerate(result.fits.values()):
        plain = re.fullmatch(r"[A-Za-z][\w:-]*", fit.name, re.A) and not re.fullmatch(r"pymodels|model_\d+", fit.name)
        root = "" if saved is fit else f"/{fit.name}" if plain else f"/model_{place + 1}"
        groups |= _groups(fit, root)
        entries.append({"group": root, "record": fit.record, "results": fit.results})
    whole = {key: getattr(result, key) for key in ("failures", "log_prior_odds", "remarks", "results")}
    arrays: dict[str, Any] = {}
    text = json.dumps(_encode({"fits": entries, "comparison": whole if saved is result else None}, arrays))
    groups["/pymodels"] = xr.Dataset({"contents": ((), text), **arrays})
    groups["/"] = xr.Dataset(attrs={"pymodels_format_version": FORMAT_VERSION, **checksum.ATTRIBUTES})
    content = xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf")  # in memory: HDF5 crashes on a full disk
    with files.atomic(path) as scratch:
        checksum.write(scratch, content)
    return Path(path)


def load(path: PathLike) -> Any:
    """The Fit or Comparison that `save` wrote. It needs no Stan toolchain."""
    try:
        checksum.verify(path)
        with xr.open_datatree(Path(path).absolute(), engine="h5netcdf") as opened:
            version = opened.attrs["pymodels_format_version"]
            if version > FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}, from a later pymodels. Upgrade to open it.")
            stored = opened.load()
        contents = _decode(json.loads(stored["pymodels/contents"].item()), stored["pymodels"])
        fits = {}
        for entry in contents["fits"]:
            fit = fits[entry["record"].name] = Fit(entry["record"], None, entry["results"])
            children = stored[entry["group"] or "/"].children
            fit.idata = xr.DataTree.from_dict(
                {name: node.to_dataset() for name, node in children.items() if name != "pymodels"}
            )
        return Comparison(fits, **contents["comparison"]) if contents["comparison"] else fit
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"Cannot read {path}: there is no such file.") from None
    except (OSError, KeyError, ValueError, TypeError, AttributeError, RuntimeError):
        raise InputError(f"{path} is not a result that pymodels saved, or it is damaged.") from None
