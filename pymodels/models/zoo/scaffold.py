"""A commented copy of a zoo model, for a user to edit."""

import re
from pathlib import Path

from pymodels.base import files
from pymodels.base.errors import InputError
from pymodels.base.names import lookup
from pymodels.models.declaration import Declaration
from pymodels.models.zoo.declarations import MODELS

_HEADING = """\
// {name}: a model made from {model.name}. Edit it, then compare it like any other:
//   pymodels compare FILE --models {model.name},{name}.stan {columns}
// pymodels supplies the included files and the data, and measures the prior's mass each time.
// pymodels family: {model.family}
"""
_COMMENTS = {
    "  vector curve(": "  // Edit this, the mean of y. A new parameter is a new argument, in all three calls.",
    "  #include data.stan": "  // x, y, the groups and the noise arrive here.",
    "  vector[9] prior_": """\
  // A line for each prior that priors= (--prior) can set. The comment gives its default, which may use statistics
  // of the data: y_mean, y_sd, y_min, y_max, y_range, y_rms, x_mean, x_sd, x_min, x_max, x_mid and others.
  // To add a parameter p, copy one line in each of the four steps, and rename it.
  // Step 1:  vector[9] prior_p;  with a default, such as lognormal(0, 1).""",
    "parameters {": "// Step 2:  real free_p;",
    "transformed parameters {": "// Step 3:  real p = on_support_jacobian(free_p, prior_p);",
    "model {": "// Step 4:  p ~ prior(prior_p);",
    "generated quantities {": "// For LOO, WAIC and the predictive checks. Keep both in step with the model block.",
}


def text(name: str, model: Declaration) -> str:
    if model.is_bare:
        raise InputError(f"{model.name} has no program to copy. Give your version of its equation to --curve.")
    program = re.sub(r"\A(//.*\n)+", "", files.read_text(model.path))
    # The change of variables is off outside the zoo.
    program = re.sub(r"^.*(\bridges\.stan.*|\bridge_\w+\([^;]*;)\n", "", program, flags=re.M)
    program = re.sub(r"prior_(\w+);", lambda match: f"{match[0]}  // default: {model.priors[match[1]]}", program)
    for start, comment in _COMMENTS.items():
        program = re.sub(rf"^(?={re.escape(start)})", comment + "\n", program, count=1, flags=re.M)
    columns = {"curves": "--x COLUMN --y COLUMN", "sample": "--y COLUMN", "pairs": "--columns A,B"}
    return (
        _HEADING.format(name=name, model=model, columns=columns.get(str(model.family), "--y COLUMN --by COLUMN"))
        + program
    )


def write(name: str, model: str) -> Path:
    path = Path(name.removesuffix(".stan") + ".stan")
    if not re.fullmatch(r"\w[\w .-]*", path.stem):
        raise InputError(f"A model's name takes letters, digits and underscores, not {path.stem!r}.")
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name.")
    return files.write_text(path, text(path.stem, MODELS[lookup(model, MODELS, "model")]))
