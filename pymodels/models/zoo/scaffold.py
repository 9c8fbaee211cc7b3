"""A file for a user to edit, made from a zoo model."""

import re
from pathlib import Path

from pymodels.base import files
from pymodels.base.errors import InputError
from pymodels.models import frame
from pymodels.models.declaration import Declaration

_CURVE = """\
// A curve made from {model}. Edit it, and compare it like any other:
//   pymodels compare FILE --x COLUMN --y COLUMN --models {model},{file}
// To add a parameter, add an argument and a line for its prior. Priors may use statistics of the data, such as
// y_mean, y_sd, y_range, y_top, x_mean, x_sd and x_mid. Arguments called x_min, x_max, x_mean or x_mid are known.
"""
_PLATEAUS = """\
// A prior that ends in "at x_min" or "at x_max" is for the curve's value there, as the data may show no plateau.
"""


def curve(file: str, model: Declaration) -> str:
    """Its function, with its default priors as comments."""
    priors = "".join(f"// {name} ~ {model.priors[name]}\n" for name in model.curve_parameters)
    heading = _CURVE.format(model=model.name, file=file) + (_PLATEAUS if " at " in priors else "")
    function = files.read_text(model.path) if model.is_bare else frame.function_of(model.source())[0] + "\n"
    return f"{heading}\n{priors}\n{function}"


def path_for(name: str) -> Path:
    path = Path(name.removesuffix(".stan") + ".stan")
    if not re.fullmatch(r"\w[\w .-]*", path.stem):
        raise InputError(f"A model's name takes letters, digits and underscores, not {path.stem!r}.")
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name.")
    return path
