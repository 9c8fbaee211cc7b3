"""A file for a user to edit, made from a zoo model."""

import re
from pathlib import Path

from pymodels.base import files
from pymodels.base.errors import InputError
from pymodels.models import censoring, exporting, preparing
from pymodels.models.declaration import Declaration
from pymodels.models.options import Options

_CURVE = """\
// A curve made from {model}. Edit it, and compare it like any other:
//   pymodels compare FILE --x COLUMN --y COLUMN --models {model},{file}
// To add a parameter, add an argument and a line for its prior. Priors may use statistics of the data, such as
// y_mean, y_sd, y_range, y_top, x_mean, x_sd and x_mid. Arguments called x_min, x_max, x_mean or x_mid are known.
"""
_PLATEAUS = """\
// A prior that ends in "at x_min" or "at x_max" is for the curve's value there, as the data may show no plateau.
// Take that ending off if you add a term that no plateau multiplies, such as a background.
"""
_PROGRAM = """\
// An ordinary Stan program. Edit it, and compare it like any other, with the same table and columns:
//   pymodels compare FILE ... --models {model},{file}
// Its priors and groups are those that {model} has for that table. For other data, run `pymodels new` again.
"""
_COLUMNS = {
    "sample": "--y COLUMN --null-value X",
    "pairs": "--columns A,B",
    "mixtures": "--y COLUMN",
    "correlations": "--x COLUMN --y COLUMN",
}


def curve(file: str, model: Declaration) -> str:
    """Its function, with its default priors as comments."""
    if model.options or model.differ is not None:
        plain, _, options = model.name.partition(":")
        raise InputError(f"Make the file from {plain}. It takes options when it is used, as in {file}:{options}.")
    priors = "".join(f"// {name} ~ {model.priors[name]}\n" for name in model.curve_parameters)
    heading = _CURVE.format(model=model.name, file=file) + (_PLATEAUS if " at " in priors else "")
    function = files.read_text(model.path)
    return f"{heading}\n{priors}\n{function}"


def program(file: str, model: Declaration, data: object, options: Options) -> str:
    """The whole program of a model that is no curve. A table gives it all its data."""
    if model.family in ("proportions", "tables"):
        raise InputError(
            f"A table cannot give a file all the data of {model.name}. Use its fit's stan_code and stan_data."
        )
    if model.family not in ("groups", "sample", "pairs", "counts", "mixtures", "correlations"):
        raise InputError(f"{model.name} is not a model of the zoo. A formula's program is its fit's stan_code.")
    if data is None:
        columns = _COLUMNS.get(model.family, "--y COLUMN --by COLUMN")
        raise InputError(f"The priors of {model.name} are scaled to the data. Name them: --data FILE {columns}.")
    (problem,) = preparing.prepare(preparing.resolve([model], options), data, options)
    if problem.given:
        censoring.refuse("A program that reads its data from a table", problem.given)
    return _PROGRAM.format(model=model.name, file=file) + exporting.export(problem, inline=True)[0]


def path_for(name: str) -> Path:
    path = Path(name.removesuffix(".stan") + ".stan")
    if not re.fullmatch(r"\w[\w .-]*", path.stem):
        raise InputError(f"A model's name takes letters, digits and underscores, not {path.stem!r}.")
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name.")
    return path
