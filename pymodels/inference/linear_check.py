"""The check of a formula with normal noise. What its columns leave of y is pure noise, whatever the parameters."""

import numpy as np
from scipy import linalg

from pymodels.base.arrays import Floats, Ints, derive_seed, generator, spread
from pymodels.inference import misfit, replicates, residuals
from pymodels.inference.residuals import Check
from pymodels.inference.rounding import rounded_like
from pymodels.models.formulas.coding import combined, first_rows
from pymodels.models.formulas.collapsed import Collapsed

_REPLICATES = 1000
_LEAST_UNITS = 20  # in a sample of the rows


def _sample(problem: Collapsed) -> Ints:
    """Rows of only some of the units, if there are very many: a unit's lone row would leave no residual."""
    columns, rng = problem.frame.columns, generator(0)
    rows = np.lexsort([columns.y, *columns.coding.observed.values()])  # whatever their order in the table
    if len(rows) > residuals.MOST_POINTS:
        count = max(_LEAST_UNITS, columns.unit_count * residuals.MOST_POINTS // len(rows))
        rows = rows[np.isin(columns.unit[rows], rng.permutation(max(columns.unit_count, 1))[:count])]
    return rows[np.sort(rng.permutation(len(rows))[: residuals.MOST_POINTS])]


def check(problem: Collapsed, draws: Floats, seed: int) -> Check:
    columns, rows = problem.frame.columns, _sample(problem)
    coding, used = columns.coding, problem.formula.predictors
    factors, covariates = ([name for name in used if name in kind] for kind in (coding.factors, coding.means))
    cells = combined([coding.observed[name][rows] for name in factors], len(rows))
    matrix = problem.matrix(rows)
    if not covariates:  # an interaction that was left out is for the Bayes factors to judge
        matrix = np.hstack([matrix, np.eye(cells.max() + 1)[cells]])
    basis = linalg.orth(matrix)
    fitted = basis @ (basis.T @ columns.y[rows])
    x, name = None, " and ".join(factors) or "group"
    if covariates:
        x, name = (coding.observed[covariates[0]][rows], covariates[0])
        if len(covariates) > 1:
            x, name = fitted.round(9), "the fitted values"
        cells = combined([*(coding.observed[one][rows] for one in used), columns.unit[rows]], len(rows))
    order = np.argsort(cells, kind="stable")
    rows, basis, fitted = rows[order], basis[order], fitted[order]
    y, frame = problem.given.y[rows], problem.frame

    predicted = problem.predict(draws[spread(len(draws), _REPLICATES)], derive_seed(seed, "replicates") | 1, rows)
    shares = residuals.shares_outside(predicted, y, generator(seed, "ties"))
    left = columns.y[rows] - fitted
    sigma = np.sqrt(left @ left / max(len(rows) - basis.shape[1], 1))
    recorded = rounded_like(problem.restored(fitted + sigma * generator(seed).normal(size=(_REPLICATES, len(y)))), y)
    standardised = ((np.log(recorded) if problem.model.noise.is_logged else recorded) - frame.centre) / frame.spread
    tangent = replicates.Tangent(basis, 0 * basis, np.full((len(y), 1), len(y) ** -0.5))
    noise = np.vstack([columns.y[rows], standardised[np.isfinite(standardised).all(axis=1)]])
    noise -= noise @ basis @ basis.T
    noise /= np.sqrt(np.mean(noise**2, axis=1, keepdims=True)) + np.finfo(float).tiny
    design = misfit.Design(first_rows(cells[order]), None if x is None else x[order], name, tangent)
    p_value, p_values, fault = residuals.judge(noise, design)
    return Check(residuals.BANDS, shares, p_value, name, len(rows), p_values, fault)
