"""Any model as an ordinary, self-contained Stan program with its data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pymodels.base.errors import Refusal
from pymodels.models.curves import plain as curves
from pymodels.models.problem import Problem
from pymodels.models.stan_text import Program, Table
from pymodels.models.zoo import plain as zoo
from pymodels.models.zoo.binding import Templated


@dataclass(frozen=True)
class Export:
    """A program with its data, in a form that is small enough to save."""

    code: str
    numbers: dict[str, int | float]
    tables: dict[str, Table]

    @classmethod
    def of(cls, code: str, entries: dict[str, Any]) -> "Export":
        numbers = {name: value for name, value in entries.items() if isinstance(value, int | float)}
        tables = {
            name: value if isinstance(value, Table) else Table(np.asarray(value))
            for name, value in entries.items()
            if name not in numbers
        }
        return cls(code, numbers, tables)

    @property
    def data(self) -> dict[str, Any]:
        """Ready for JSON."""
        return {**self.numbers, **{name: table.listed() for name, table in self.tables.items()}}


def _written(problem: Problem, inline: bool) -> Program:
    if isinstance(problem, Templated) and not problem.is_users:
        return zoo.write(problem, inline)
    raise Refusal(f"{problem.model.name} cannot be written as a plain Stan program.")


def compact(problem: Problem, inline: bool = False) -> Export:
    if isinstance(problem, Templated) and problem.family == "curves" and not problem.is_users:
        return Export.of(*curves.export(problem))
    program = _written(problem, inline)
    return Export.of(program.text, program.entries)


def export(problem: Problem, inline: bool = False) -> tuple[str, dict[str, Any]]:
    """The program and its data. Nothing is compiled.

    With `inline`, the priors' numbers and the null value stand in the text, so that a table supplies all its data.
    """
    found = compact(problem, inline)
    return found.code, found.data
