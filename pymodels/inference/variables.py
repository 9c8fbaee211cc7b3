"""A program's variables at the draws, with the user's labels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pymodels.base.arrays import Floats
from pymodels.models.problem import Problem

_LARGEST = 2000  # entries of a variable that is not a parameter
_NOT_SHOWN = re.compile(r"log_lik|log_likelihood|loglik|y_rep|pymodels_.*")
# A posterior is pressed against a bound if over 1% of its draws are within a tenth of their interquartile range of it.
_NEAR_BOUND, _PRESSED_SHARE = 0.1, 0.01


@dataclass(frozen=True)
class Variable:
    name: str
    values: Floats  # chain, draw, then the variable's own shape
    labels: tuple[str, ...] = ()  # of its one dimension, if that runs over the groups
    is_parameter: bool = True
    dimension: str = ""  # the name of that dimension, if it has its own
    role: str = ""  # "levels" for means that can be subtracted; "unlisted" if the summary leaves it out

    def entries(self) -> Iterator[tuple[str, Floats]]:
        for index in np.ndindex(self.values.shape[2:]):
            label = self.labels[index[0]] if self.labels else ",".join(str(place + 1) for place in index)
            yield f"{self.name}[{label}]" if index else self.name, self.values[(..., *index)]


def _shown(problem: Problem) -> Iterator[tuple[str, range, bool]]:
    if named := problem.named_columns():
        yield from ((name, span, True) for name, span in named.items())
        return
    layout = problem.outputs.layout
    in_order = [name for name in problem.declared_order if name in layout.parameters]
    for name in dict.fromkeys([*in_order, *layout.generated]):
        span = layout.generated[name]
        mapped = name.startswith("free_") and name.removeprefix("free_") in layout.transformed
        is_parameter = (name in layout.parameters and not mapped) or f"free_{name}" in layout.parameters
        if is_parameter or not (mapped or _NOT_SHOWN.fullmatch(name) or len(span) > _LARGEST):
            yield name, span, is_parameter


def _variable(problem: Problem, name: str, values: Floats, is_parameter: bool) -> Variable:
    shaped = values if problem.named_columns() else problem.outputs.shaped(name, values)
    shaped = shaped if shaped.dtype == float else values  # ArviZ has no tuples or complex numbers
    groups = problem.observations.labels if problem.observations and problem.observations.group is not None else ()
    if labels := problem.labels_of(name):
        return Variable(
            name, np.array(shaped, order="C"), labels, is_parameter, "" if labels == groups else f"{name}_of"
        )
    groups = groups if labels is None else ()
    if problem.family and shaped.shape[2:] == (1,):
        shaped = shaped[..., 0]
    return Variable(
        name, np.array(shaped, order="C"), groups if shaped.shape[2:] == (len(groups),) else (), is_parameter
    )


def at_draws(problem: Problem, chains: Floats, seed: int) -> list[Variable]:
    shown = list(_shown(problem))
    columns = np.concatenate([span for _, span, _ in shown])
    values = problem.outputs.values(chains.reshape(-1, chains.shape[2]), columns, seed).reshape(*chains.shape[:2], -1)
    parts = np.split(values, np.cumsum([len(span) for _, span, _ in shown])[:-1], axis=2)
    return [
        _variable(problem, name, part, is_parameter) for (name, _, is_parameter), part in zip(shown, parts, strict=True)
    ]


def parameter_columns(problem: Problem) -> dict[str, int]:
    """The column of each parameter's entries in the program's output."""
    if problem.is_collapsed:
        return {name: column for column, name in enumerate(problem.density.names[: problem.density.dimension])}
    variables = [
        _variable(problem, name, np.array([[span]], float), True) for name, span, own in _shown(problem) if own
    ]
    return {label: int(column.item()) for variable in variables for label, column in variable.entries()}


def pressed(problem: Problem, points: Floats) -> list[str]:
    """A note for each parameter whose posterior is cut short by a bound of its prior."""
    notes, spans = [], problem.named_columns() or problem.density.layout.transformed
    bounded = {
        name: ends for name, ends in problem.bounds().items() if name in spans and np.isfinite(np.array(ends)).any()
    }
    columns = np.array([column for name in bounded for column in spans[name]], dtype=np.int64)
    found = problem.density.values(points[::2], columns)
    for name, bounds in bounded.items():
        values = found[:, np.isin(columns, spans[name])]
        for side, bound in zip(("lower", "upper"), bounds, strict=True):
            logged = (values > 0).all() and np.all(np.asarray(bound) > 0)
            distance = abs(np.log(values / bound) if logged else values - bound)
            with np.errstate(invalid="ignore"):
                near = distance < _NEAR_BOUND * np.subtract(*np.quantile(distance, [0.75, 0.25], axis=0))
            if near.mean(axis=0).max() > _PRESSED_SHARE:
                notes.append(f"The posterior of {name} is pressed against its prior's {side} bound.")
    return notes
