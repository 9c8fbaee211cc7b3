"""The check of a formula, by what its columns leave of y. Under normal noise that depends on no parameter."""

import numpy as np
from scipy import linalg

from pymodels.base.arrays import Floats, Ints, derive_seed, generator, spread
from pymodels.inference import misfit, replicates, residuals
from pymodels.inference.residuals import REPLICATES, Check
from pymodels.inference.rounding import rounded_like
from pymodels.models import outcomes
from pymodels.models.formulas.coding import combined, first_rows
from pymodels.models.formulas.collapsed import Collapsed
from pymodels.models.formulas.counted import Counted
from pymodels.models.formulas.design import Design

_LEAST_UNITS = 20  # in a sample of the rows


def _sample(problem: Design) -> Ints:
    """Rows of only some of the units, if there are very many: a unit's lone row would leave no residual."""
    columns, rng = problem.frame.columns, generator(0)
    rows = np.lexsort([columns.y, *columns.coding.observed.values()])  # whatever their order in the table
    if len(rows) > residuals.MOST_POINTS:
        count = max(_LEAST_UNITS, columns.unit_count * residuals.MOST_POINTS // len(rows))
        rows = rows[np.isin(columns.unit[rows], rng.permutation(max(columns.unit_count, 1))[:count])]
    return rows[np.sort(rng.permutation(len(rows))[: residuals.MOST_POINTS])]


def _normal_residuals(problem: Collapsed, rows: Ints, basis: Floats, seed: int) -> tuple[Floats, replicates.Tangent]:
    """Of the data, and then of each replicate."""
    y, frame = problem.frame.columns.y[rows], problem.frame
    fitted = basis @ (basis.T @ y)
    sigma = np.sqrt(np.sum((y - fitted) ** 2) / max(len(rows) - basis.shape[1], 1))
    simulated = problem.restored(fitted + sigma * generator(seed).normal(size=(REPLICATES, len(y))))
    recorded = rounded_like(simulated, problem.given.y[rows])
    standardised = ((np.log(recorded) if problem.model.noise.is_logged else recorded) - frame.centre) / frame.spread
    noise = np.vstack([y, standardised[np.isfinite(standardised).all(axis=1)]])
    return _rescaled(noise - noise @ basis @ basis.T, basis)


def _rescaled(noise: Floats, basis: Floats) -> tuple[Floats, replicates.Tangent]:
    """For a model that fits the size of the scatter."""
    noise = noise / (np.sqrt(np.mean(noise**2, axis=1, keepdims=True)) + np.finfo(float).tiny)
    return noise, replicates.Tangent(basis, 0 * basis, np.full((len(basis), 1), len(basis) ** -0.5))


def _counted_residuals(
    problem: Counted, rows: Ints, basis: Floats, predicted: Floats
) -> tuple[Floats, replicates.Tangent]:
    """Pearson's, after one step of refitting the data and each replicate by weighted least squares."""
    noise, means, sds = problem.model.noise, predicted.mean(axis=0), predicted.std(axis=0)
    sds[~(sds > 0)] = np.inf  # a count that is always 0 has no residual
    slopes = means * (1 - means / outcomes.trials(problem.given)[rows]) if noise.has_trials else means
    basis = linalg.orth(basis * np.nan_to_num(slopes / sds)[:, None])
    pearson = (np.vstack([problem.given.y[rows], predicted]) - means) / sds
    left = pearson - pearson @ basis @ basis.T
    return (
        _rescaled(left, basis) if noise.has_dispersion else (left, replicates.Tangent(basis, 0 * basis, basis[:, :0]))
    )


def check(problem: Collapsed | Counted, draws: Floats, seed: int) -> Check:
    columns, rows = problem.frame.columns, _sample(problem)
    coding, used = columns.coding, problem.formula.predictors
    factors, covariates = ([name for name in used if name in kind] for kind in (coding.factors, coding.means))
    cells = combined([coding.observed[name][rows] for name in factors], len(rows))
    matrix = problem.matrix(rows)
    if not covariates:  # an interaction that was left out is for the Bayes factors to judge
        matrix = np.hstack([matrix, np.eye(cells.max() + 1)[cells]])
    basis = linalg.orth(matrix)
    predicted = problem.predict(draws[spread(len(draws), REPLICATES)], derive_seed(seed, "replicates") | 1, rows)
    fitted = basis @ (basis.T @ columns.y[rows])
    if isinstance(problem, Counted):  # by the model, since an order that followed y itself would be a trend
        fitted = predicted.mean(axis=0) / problem.given.per_row[rows]
    x, name = None, " and ".join(factors) or "group"
    if covariates:
        x, name = (coding.observed[covariates[0]][rows], covariates[0])
        if len(covariates) > 1:
            x, name = fitted.round(9), "the fitted values"
        cells = combined([*(coding.observed[one][rows] for one in used), columns.unit[rows]], len(rows))
    order = np.argsort(cells, kind="stable")
    rows, basis, predicted = rows[order], basis[order], predicted[:, order]
    shares = residuals.shares_outside(predicted, problem.given.y[rows], generator(seed, "ties"))
    if isinstance(problem, Counted):
        noise, tangent = _counted_residuals(problem, rows, basis, predicted)
    else:
        noise, tangent = _normal_residuals(problem, rows, basis, seed)
    design = misfit.Design(first_rows(cells[order]), None if x is None else x[order], name, tangent)
    p_value, p_values, fault = residuals.judge(noise, design)
    return Check(residuals.BANDS, shares, p_value, name, len(rows), p_values, fault)
