"""A fit as the DataTree that ArviZ works with."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from pymodels.base.arrays import Floats, Ints
from pymodels.data.observations import Observations
from pymodels.inference.variables import Variable

LARGEST_HELD = 20_000_000  # draws times observations
_SAMPLE = ("chain", "draw")
_ARVIZ_DIMENSIONS = ("group", "sample")  # its plots make these, and fail if the posterior has one already


class _OnDemand(BackendArray):
    """Chains by draws by observations, computed for the part that is asked for."""

    def __init__(
        self, compute: Callable[[Floats, Ints], Floats], chains: Callable[[], Floats], shape: tuple[int, ...]
    ) -> None:
        self._compute, self._chains = compute, chains
        self.shape, self.dtype = shape, np.dtype(float)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._get)

    def _get(self, key: tuple[Any, ...]) -> np.ndarray:
        chain, draw, which = (np.arange(length)[part] for length, part in zip(self.shape, key, strict=True))
        chains = self._chains()
        points = chains[np.ix_(chain.ravel(), draw.ravel())].reshape(-1, chains.shape[2])
        return self._compute(points, which.ravel()).reshape(*chain.shape, *draw.shape, *which.shape)


class _Deferred(BackendArray):
    """An array that is computed whole when any of it is first read, and then kept."""

    def __init__(self, compute: Callable[[], Floats], shape: tuple[int, ...]) -> None:
        self._values = cache(lambda: compute().reshape(shape))
        self.shape, self.dtype = shape, np.dtype(float)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, lambda part: self._values()[part])

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy holds the numbers, and needs no program."""
        return indexing.NumpyIndexingAdapter, (self._values(),)


def _lazy(dims: Sequence[Any], array: BackendArray) -> xr.Variable:
    return xr.Variable(dims, indexing.LazilyIndexedArray(array))


def _safe(name: str) -> str:
    """A column's name may hold a slash, which would part the groups of a tree or a file."""
    return name.replace("/", "_per_").strip()


def _name_of(variable: Variable) -> str:
    return f"{variable.name}_" if variable.name in _SAMPLE else _safe(variable.name)


def posterior(variables: Sequence[Variable]) -> xr.Dataset:
    dataset = xr.Dataset(coords=dict(zip(_SAMPLE, map(np.arange, variables[0].values.shape), strict=False)))
    taken = {*_SAMPLE, *(variable.name for variable in variables)}
    for variable in variables:
        dims = [f"{_safe(variable.name)}_dim_{axis}" for axis in range(variable.values.ndim - 2)]
        if variable.labels:
            kind = _safe(variable.dimension) or ("contrast" if variable.name.endswith("difference") else "group")
            kind += "_" if kind in _ARVIZ_DIMENSIONS else ""
            clashes = kind in dataset.coords and list(dataset[kind].values) != list(variable.labels)
            dims = dims if kind in taken or clashes else [kind]
            dataset.coords[dims[0]] = list(variable.labels)
        dataset[_name_of(variable)] = ((*_SAMPLE, *dims), variable.values)
    return dataset.assign_coords(
        {dim: np.arange(size) for dim, size in dataset.sizes.items() if dim not in dataset.coords}
    )


def build(
    variables: Sequence[Variable],
    chains: Floats,
    statistics: Mapping[str, Floats],
    observations: Observations | None,
    name: str,
    pointwise: Mapping[str, tuple[int, Callable[[Floats, Ints], Floats]]],
) -> xr.DataTree:
    """`pointwise` gives the size and the values of log_likelihood and posterior_predictive, if there are any."""
    groups = {"posterior": posterior(variables)}
    coords = {dim: groups["posterior"][dim] for dim in _SAMPLE}
    kinds = {"diverging": bool, "tree_depth": int, "n_steps": int}
    stats: dict[str, Any] = {key: (_SAMPLE, values.astype(kinds.get(key, float))) for key, values in statistics.items()}
    groups["sample_stats"] = xr.Dataset(stats, coords)
    for group, (size, compute) in pointwise.items():
        values = _lazy((*_SAMPLE, "observation"), _OnDemand(compute, lambda: chains, (*chains.shape[:2], size)))
        dataset = xr.Dataset({name: values}, coords | {"observation": np.arange(size)})
        groups[group] = dataset.load() if dataset[name].size <= LARGEST_HELD else dataset
    if observations is not None:
        index = {"observation": np.arange(len(observations.y))}
        groups["observed_data"] = xr.Dataset({name: ("observation", observations.y)}, index)
        if observations.units or observations.shape == "design":
            labelled = {f.name: np.array(f.labels)[f.codes] for f in (*observations.factors, *observations.units)}
            columns = labelled | {covariate.name: covariate.values for covariate in observations.covariates}
            named = {_safe(key) + ("_" if key in index else ""): values for key, values in columns.items()}
            groups["constant_data"] = xr.Dataset({key: ("observation", values) for key, values in named.items()}, index)
        elif observations.x is not None:
            groups["constant_data"] = xr.Dataset({"x": ("observation", observations.x)}, index)
        elif observations.group is not None:
            groups["constant_data"] = xr.Dataset(
                {"group": ("observation", np.array(observations.labels)[observations.group])}, index
            )
    return xr.DataTree.from_dict(groups)


def log_prior(tree: xr.DataTree, compute: Callable[[], Floats]) -> xr.Dataset:
    """The joint prior's log density at each draw of the posterior. ArviZ's examples call it lprior."""
    coords = {dim: tree["posterior"][dim] for dim in _SAMPLE}
    return xr.Dataset({"lprior": _lazy(_SAMPLE, _Deferred(compute, tuple(map(len, coords.values()))))}, coords)


def prior(tree: xr.DataTree, compute: Callable[[], Sequence[Variable]]) -> xr.Dataset:
    """With the variables and the shapes of the posterior."""
    like = tree["posterior"].to_dataset()

    def values(name: str) -> Floats:
        found = next((one.values for one in compute() if _name_of(one) == name), None)
        return np.full(like[name].shape, np.nan) if found is None else found  # such as a ratio to a mean of zero

    arrays = {name: _lazy(one.dims, _Deferred(partial(values, str(name)), one.shape)) for name, one in like.items()}
    return xr.Dataset(arrays, like.coords)


def prior_predictive(
    tree: xr.DataTree, predict: Callable[[Floats, Ints], Floats], chains: Callable[[], Floats]
) -> xr.Dataset:
    """With the variable and the shape of the posterior predictive. `chains` gives the draws of the prior."""
    ((name, like),) = tree["posterior_predictive"].data_vars.items()
    in_parts = _lazy(like.dims, _OnDemand(predict, chains, like.shape))
    values = _lazy(like.dims, _Deferred(in_parts.to_numpy, like.shape)) if like.size <= LARGEST_HELD else in_parts
    return xr.Dataset({name: values}, like.coords)
