"""The zoo described from its declarations, for `pymodels list` and for the docs."""

from itertools import groupby

from pymodels.models.declaration import Declaration
from pymodels.models.zoo.declarations import MODELS, OPTIONAL

_FAMILIES = {
    "groups": "Groups (--y with --by, or --columns)",
    "sample": "One sample (--y, with --null-value)",
    "pairs": "Pairs (two --columns, or --y with --by and --pair)",
    "curves": "Curves (--x and --y), by their mean",
    "counts": "Counts (--y, with or without --by; or --columns)",
    "mixtures": "One population or two (--y), to set against same_mean",
    "correlations": "A correlation (--x and --y)",
    "proportions": "One proportion (--y, with --null-value)",
    "tables": "Contingency tables (--y with --by, or --counts)",
}
_OPTIONS = """\
Options follow a name after a colon, as in linear:student_t.
  noise      student_t, lognormal; for curves also proportional. The default is normal.
  counted    for curves: bernoulli, binomial, beta_binomial, poisson, negative_binomial.
  one-sided  greater, less; for models with delta or rho. For groups, greater means that the second is higher.
  spreads    unequal gives each group its own sd, in same_mean and effect_size.
  counts     pooled gives all groups one rate."""


def defaults(model: Declaration) -> dict[str, str]:
    """The default priors with no options."""
    return {name: prior for name, prior in model.priors.items() if name not in OPTIONAL}


def as_text(priors: bool) -> str:
    lines = []
    for family, models in groupby(MODELS.values(), lambda model: str(model.family)):
        lines.append(_FAMILIES[family])
        for model in models:
            lines.append(f"  {model.name:25}{model.description}  [{', '.join(defaults(model))}]")
            lines += [f"{'':29}{name} ~ {prior}" for name, prior in defaults(model).items() if priors]
        lines.append("")
    return "\n".join([*lines, _OPTIONS])


def as_markdown() -> str:
    def row(model: Declaration) -> str:
        text = f"`{model.description}`" if model.family == "curves" else model.description
        priors = "<br>".join(f"`{name} ~ {prior}`" for name, prior in defaults(model).items() if name != "sigma")
        return f"| `{model.name}` | {model.family} | {text} | {priors} |"

    return "\n".join(
        [
            "| model | family | what it says | default priors, besides sigma's |",
            "|---|---|---|---|",
            *map(row, MODELS.values()),
        ]
    )
