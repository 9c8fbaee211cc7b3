"""Any model as an ordinary, self-contained Stan program with its data."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from pymodels.engine.density import to_json
from pymodels.models.curves import plain as curves
from pymodels.models.curves.binding import Framed
from pymodels.models.formulas import plain as formulas
from pymodels.models.formulas.design import Design
from pymodels.models.own import plain as own
from pymodels.models.own.binding import Plain
from pymodels.models.own.written import SUPPLIED
from pymodels.models.problem import Problem
from pymodels.models.stan_text import Program, Table
from pymodels.models.zoo import plain as zoo
from pymodels.models.zoo.binding import Templated
from pymodels.models.zoo.standalone.base import Standalone


@dataclass(frozen=True)
class Export:
    """A program with its data, in a form that is small enough to save."""

    code: str
    numbers: dict[str, int | float]
    tables: dict[str, Table]

    @classmethod
    def of(cls, code: str, entries: dict[str, Any]) -> Export:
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


def compact(problem: Problem, inline: bool = False) -> Export:
    """Of a user's program this is only the text, since its data are the problem's own."""
    if problem.is_users:
        return Export(own.write(problem.source, problem.chosen if isinstance(problem, Plain) else {}), {}, {})
    if isinstance(problem, Design):
        program = formulas.write(problem, inline)
    elif isinstance(problem, Framed):
        program = curves.write(problem, inline)
    elif isinstance(problem, Standalone):
        program = Program(f"{problem.model.name}. {problem.model.description}.", inline)
        program.given("int<lower=1>", "N", problem.size)
        problem.write(program)
    else:
        assert isinstance(problem, Templated)
        program = zoo.write(problem, inline)
    return Export.of(program.text, program.entries)


def users_data(text: str) -> dict[str, Any]:
    """From the JSON that a user's program was run with, less the priors that the export has in its text."""
    return {name: value for name, value in json.loads(text).items() if not name.startswith(SUPPLIED)}


def export(problem: Problem, inline: bool = False) -> tuple[str, dict[str, Any]]:
    """The program and its data. Nothing is compiled.

    With `inline`, the priors' numbers and the null value stand in the text, so that a table supplies all its data.
    """
    found = compact(problem, inline)
    return found.code, users_data(to_json(problem.data)) if problem.is_users else found.data
