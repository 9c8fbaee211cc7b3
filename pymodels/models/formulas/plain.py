"""A formula as an ordinary Stan program, in the units of y and with every effect as a parameter."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from pymodels.base.arrays import Floats, Ints
from pymodels.models import outcomes
from pymodels.models.formulas import support
from pymodels.models.formulas.coding import combined, first_rows
from pymodels.models.formulas.columns import Block, Columns
from pymodels.models.formulas.design import Design
from pymodels.models.formulas.sampled import Sampled
from pymodels.models.priors import Prior
from pymodels.models.stan_text import Program, Table
from pymodels.models.zoo import plain as zoo

# The bounds of sigma, as multiples of the residuals' size. The first are those of same_mean. Few units leave the mean
# with long tails; then sigma, if it is well known, gives up room to it.
_SIGMA_BOUNDS, _NARROW_SIGMA_BOUNDS = (1 / 10, 20), (1 / 4, 4)
_FEW_UNITS, _ENOUGH_FREEDOM = 6, 10
_COUNTED = {
    "bernoulli": "binomial_logit(trials, eta)",
    "binomial": "binomial_logit(trials, eta)",
    "beta_binomial": "beta_binomial(trials, inv_logit(eta) / dispersion, inv_logit(-eta) / dispersion)",
    "poisson": "poisson_log(eta)",
    "negative_binomial": "neg_binomial_2_log(eta, 1 / dispersion)",
}
_NO_RESIDUALS = 0.1  # of y's sd: a guess at sigma where the terms can meet every row
_TAME, _TAMING_ROUNDS = 4.0, 30  # wild values are pulled in to this many typical residuals, round by round


def _typical_residual(columns: Columns, freedom: int) -> float:
    """The median of those that the terms cannot remove, from a fit on which wild values have no hold."""
    local = [block._replace(slot=None).matrix(np.arange(columns.size)) for block in columns.local]
    x, y = sparse.hstack([columns.distinct[columns.row], *local], "csr"), columns.y
    for _ in range(_TAMING_ROUNDS):
        fitted = x @ lsqr(x, y, atol=1e-10, btol=1e-10)[0]
        typical = float(np.median(np.sort(abs(columns.y - fitted))[-freedom:]))
        y = fitted + np.clip(columns.y - fitted, -_TAME * typical, _TAME * typical)
    return typical


def _bounded_priors(problem: Design) -> dict[str, Prior]:
    """Proper priors for the mean and sigma, which are together as high as the formula's flat ones.

    Only the product of their widths enters the evidence, so they are placed where they hold the posterior.
    """
    frame, columns = problem.frame, problem.frame.columns
    squares, freedom = support.residuals(columns)
    if freedom <= 0:
        size = _NO_RESIDUALS
    elif problem.model.noise.has_tails:
        size = _typical_residual(columns, freedom)
    else:
        size = math.sqrt(squares / freedom)
    has_few_units = any(len(block.unit.labels) < _FEW_UNITS for block in columns.blocks)
    low, high = _NARROW_SIGMA_BOUNDS if has_few_units and freedom >= _ENOUGH_FREEDOM else _SIGMA_BOUNDS
    width = frame.spread / math.exp(frame.log_height) / math.log(high / low)
    middle = frame.centre + frame.spread * (columns.y.min() + columns.y.max()) / 2
    return {
        "mu": Prior("uniform", (middle - width / 2, middle + width / 2)).rounded(),
        "sigma": Prior("log_uniform", (low * size * frame.spread, high * size * frame.spread)).rounded(),
    }


def _prior(problem: Design, g: int) -> Prior:
    return problem.chosen[problem.scales.governors[g]]


def _scale(problem: Design, g: int) -> float:
    return _prior(problem, g).arguments[-1]


def _matrix(distinct: Floats, row: Ints) -> Table:
    """A saved result holds one for each term, so the index of a factor's few rows takes only a byte an observation."""
    return Table(distinct, row.astype(np.min_scalar_type(len(distinct))))


def _fixed_terms(problem: Design, program: Program) -> list[str]:
    """A design matrix for each set of effects that share a prior. Returns their parts of the linear predictor."""
    columns, fixed, owners = problem.frame.columns, problem.formula.fixed, np.array(problem.scales.fixed_g, int)
    mapping = columns.fixed_map(fixed)[:, 1:]
    sloped = [term for term in fixed if columns.coding.has_covariate(term)]
    sets = [[term] for term in fixed if term not in sloped] + ([sloped] if sloped else [])  # as the scales are ordered
    parts = []
    for g, terms in enumerate(sets):
        place, names = g + 1, ", ".join(":".join(term) for term in terms)
        row = columns.coding.codes(list({name for term in terms for name in term}))
        x = columns.distinct[columns.row[first_rows(row)]][:, : columns.fixed_count] @ mapping[:, owners == g]
        about = f"{names}: centred, orthogonal, with a mean square of 1" if terms is sloped else f"contrasts of {names}"
        program.given("int<lower=1>", f"K_{place}", x.shape[1])
        program.given(f"matrix[N, K_{place}]", f"X_{place}", _matrix(x, row), about)
        if problem.model.noise.is_discrete:
            program.joint_effects(f"beta_{place}", f"K_{place}", _prior(problem, g))
        else:
            program.cauchy_effects(f"beta_{place}", f"K_{place}", f"g_beta_{place}", _scale(problem, g))
        parts.append(f"X_{place} * beta_{place}")
    return parts


def _random_term(problem: Design, program: Program, block: Block, own_g: list[int], place: int) -> str:
    """Non-centred effects for each level of a unit. Returns their part of the linear predictor."""
    is_counted = problem.model.noise.is_discrete  # its priors are for sds, and the others' for variances
    g, z, u, root = f"{'sd' if is_counted else 'g_u'}_{place}", f"z_{place}", f"u_{place}", f"L_{place}"
    as_sds = "{}" if is_counted else "sqrt({})"
    unit, count, slopes, width = f"unit_{place}", f"J_{place}", f"Z_{place}", f"Q_{place}"
    program.index(unit, count, block.unit.codes, block.unit.labels, block.unit.name)
    distinct = list(dict.fromkeys(own_g))
    variances = [g] if len(distinct) == 1 else [f"{g}_{k}" for k in range(1, len(distinct) + 1)]
    for name, index in zip(variances, distinct, strict=True):
        if is_counted:
            program.parameter(name, _prior(problem, index).within(0, math.inf))
        else:
            program.variance(name, _scale(problem, index), problem.scales.names[index])
    if block.random.terms == ((),):
        program.parameters.append(f"vector[{count}] {z};")
        program.priors.append(f"{z} ~ std_normal();")
        program.transformed_parameters.append(f"vector[{count}] {u} = {as_sds.format(g)} * {z};")
        return f"{u}[{unit}]"

    row = combined(list(block.values.T), len(block.values))
    program.given("int<lower=1>", width, block.width)
    about = f"the columns of {block.random}: contrasts, and covariates in their sds"
    program.given(f"matrix[N, {width}]", slopes, _matrix(block.values[first_rows(row)], row), about)
    program.parameters.append(f"matrix[{count}, {width}] {z};")
    program.priors.append(f"to_vector({z}) ~ std_normal();")
    sds = as_sds.format(f"[{', '.join(variances[distinct.index(index)] for index in own_g)}]")
    if block.random.correlated and block.width > 1:
        program.parameters.append(f"cholesky_factor_corr[{width}] {root};")
        program.priors.append(f"{root} ~ lkj_corr_cholesky(1);")
        z = f"{z} * {root}'"
    program.transformed_parameters.append(f"matrix[{count}, {width}] {u} = diag_post_multiply({z}, {sds});")
    return f"rows_dot_product({slopes}, {u}[{unit}])"


def effects(problem: Design, program: Program) -> str:
    """Writes every term with its priors, and returns their sum for each row, whatever the likelihood. Empty if none."""
    parts = _fixed_terms(problem, program)
    blocks = zip(problem.scales.blocks, problem.scales.block_g, strict=True)
    in_order = sorted(blocks, key=lambda pair: problem.frame.columns.formula.random.index(pair[0].random))
    parts += [_random_term(problem, program, block, g, place) for place, (block, g) in enumerate(in_order, 1)]
    return " + ".join(parts)


def _sds(problem: Design, program: Program) -> str:
    if not (isinstance(problem, Sampled) and "spread" in problem.chosen):
        return "sigma"
    codes, labels = problem.cells()
    zoo.groups(program, codes, [f"({label})" for label in labels], "the groups with an sd of their own")
    program.parameter("spread", problem.chosen["spread"], zoo.contrasts(program, len(labels)))
    return zoo.unequal_sds(program)


def _counted(problem: Design, inline: bool) -> Program:
    given, noise = problem.given, problem.model.noise
    program = Program(f"{problem.formula}, on the scale of {noise.scale} y", inline)
    program.given("int<lower=1>", "N", problem.size)
    program.counts("y", given.y, given.y_name)
    if noise.has_trials:
        program.counts("trials", outcomes.trials(given))
    if given.offset is not None:
        program.given("vector[N]", "known", Table(given.offset), "the offset")
    for name in ("mu", "dispersion") if noise.has_dispersion else ("mu",):
        program.parameter(name, problem.chosen[name])
    parts = [effects(problem, program), "" if given.offset is None else "known"]
    program.likelihood.append(f"vector[N] eta = mu + {' + '.join(filter(None, parts)) or 'zeros_vector(N)'};")
    program.likelihood.append(f"y ~ {_COUNTED[noise.name]};")
    return program


def write(problem: Design, inline: bool) -> Program:
    if problem.model.noise.is_discrete:
        return _counted(problem, inline)
    program = Program(f"{problem.formula}, with effects in units of sigma", inline)
    program.given("int<lower=1>", "N", problem.size)
    program.given("vector[N]", "y", Table(problem.given.y), problem.given.y_name)
    for name, prior in _bounded_priors(problem).items():
        program.parameter(name, prior, is_scaled=True)
    location = "mu"
    if summed := effects(problem, program):
        program.likelihood.append(f"vector[N] location = mu + sigma * ({summed});")
        location = "location"
    if "nu" in problem.chosen:
        program.parameter("nu", problem.chosen["nu"])
    program.around(problem.model.noise.name, location, _sds(problem, program), problem.given.censored)
    return program
