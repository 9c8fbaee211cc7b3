"""A model of groups, one sample, pairs or counts as an ordinary Stan program. Tests hold it to the zoo's evidence."""

from collections.abc import Sequence

from pymodels.base.arrays import Ints
from pymodels.models.priors import Prior, parse
from pymodels.models.stan_text import Program, Table
from pymodels.models.zoo.binding import Templated

_SCALED = ("mu", "sigma", "rate")  # their default priors follow the data
_BY_GROUP = {
    "different_means": ("mu",),
    "different_sds": ("sigma",),
    "different_means_and_sds": ("mu", "sigma"),
    "poisson": ("rate",),
    "negative_binomial": ("rate",),
}
_SHARES = [
    "vector[G] share = zeros_vector(G);  // of the observations",
    "for (i in 1 : N) share[group[i]] += 1.0 / N;",
]
_TWO_SIDES = ["vector[G] contrast = [-share[2], share[1]]';  // one apart, with a mean of zero over the observations"]
_HELMERT = [
    "// Helmert's contrasts, so that no group is special, with a mean of zero over the observations.",
    "matrix[G, G - 1] contrast = rep_matrix(0, G, G - 1);",
    "for (k in 1 : G - 1) {",
    "  contrast[1 : k + 1, k] = append_row(rep_vector(-1, k), k) / sqrt(2.0 * k * (k + 1));",
    "}",
    "contrast -= rep_matrix(share' * contrast, G);",
]


def contrasts(program: Program, count: int) -> str:
    """As `deviations` in stan/functions/groups.stan. Returns the size of what they multiply: none for a real."""
    program.transformed_data += _SHARES + (_TWO_SIDES if count == 2 else _HELMERT)
    return "" if count == 2 else "G - 1"


def unequal_sds(program: Program) -> str:
    """As `group_sds` in the same file. Returns each observation's sd."""
    program.transformed_parameters += [
        "vector[G] relative = exp(contrast * spread);",
        "vector[G] sds = sigma * relative / sqrt(dot_product(share, square(relative)));  // sigma is their rms",
    ]
    return "sds[group]"


def groups(program: Program, codes: Ints, labels: Sequence[str], name: str) -> None:
    program.index("group", "G", codes, labels, name)


def _observations(problem: Templated, program: Program) -> None:
    y, name = problem.given.y, problem.given.y_name
    program.given("int<lower=1>", "N", len(y))
    if problem.family != "counts":
        program.given("vector[N]", "y", Table(y), name)
    else:
        program.counts("y", y, name)


def _is_scaled(problem: Templated, name: str, prior: Prior) -> bool:
    return name in _SCALED and prior == parse(problem.model.priors[name], name, problem.statistics).rounded()


def _location(problem: Templated, program: Program, mu: str) -> str:
    if problem.family == "groups":
        if "delta" not in problem.chosen:
            return mu
        program.transformed_parameters.append("vector[G] means = mu + sigma * (contrast * delta);")
        return "means[group]"
    null = program.constant("null_value", problem.given.null_value)
    null = f"log({null})" if problem.model.noise.is_logged else null
    if "delta" not in problem.chosen:
        return null
    program.transformed_parameters.append(f"real mu = {null} + sigma * delta;")
    return "mu"


def write(problem: Templated, inline: bool) -> Program:
    model, given, priors = problem.model, problem.given, problem.chosen
    program = Program(f"{model.name}. {model.description}.", inline)
    _observations(problem, program)
    is_grouped = problem.family in ("groups", "counts") and given.group is not None and "pooled" not in model.options
    sizes = dict.fromkeys(_BY_GROUP.get(model.path.stem, ()) if is_grouped else (), "G")
    contrasted = [name for name in ("delta", "spread") if name in priors and is_grouped]
    if sizes or contrasted:
        groups(program, given.codes, given.labels, given.group_name)
    each = {name: f"{name}[group]" if name in sizes else name for name in _SCALED}
    if contrasted:
        sizes |= dict.fromkeys(contrasted, contrasts(program, len(given.labels)))

    for name, prior in priors.items():
        if name == "delta" and sizes.get(name):
            program.cauchy_effects(name, sizes[name], "g", prior.arguments[-1])
        else:
            program.parameter(name, prior, sizes.get(name, ""), _is_scaled(problem, name, prior))

    if "dispersion" in priors:
        program.likelihood.append(f"y ~ neg_binomial_2({each['rate']}, 1 / dispersion);")
    elif "rate" in priors:
        program.likelihood.append(f"y ~ poisson({each['rate']});")
    else:
        location = _location(problem, program, each["mu"])
        sd = unequal_sds(program) if "spread" in priors else each["sigma"]
        program.around(model.noise.name, location, sd, given.censored)
    return program
