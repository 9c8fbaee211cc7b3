"""What a counted outcome needs of the data. Its densities are in stan/functions/discrete.stan."""

import numpy as np

from pymodels.base.arrays import Floats
from pymodels.base.errors import InputError
from pymodels.data.observations import Observations
from pymodels.models.declaration import Declaration
from pymodels.models.noises import BERNOULLI, Noise
from pymodels.models.priors import Prior

# Rows then differ, beyond chance, by about 35% in their rate; and in nineteen cases of twenty, by 5% to over twofold.
DISPERSION = Prior("lognormal", (-2.0, 2.0))
_MOST_TRIALS = 2**31 - 1  # Stan's integers


def trials(data: Observations) -> Floats:
    return np.ones(len(data.y)) if data.trials is None else data.trials


def shrunk_rates(noise: Noise, counts: Floats, totals: Floats) -> Floats:
    """With half a count added, so that none is 0 and no proportion is 1."""
    return (counts + 0.5) / (totals + noise.has_trials)


def check(model: Declaration, data: Observations) -> None:
    """For any noise: one that is not counted can use neither trials nor an offset."""
    noise = model.noise

    def every(good: np.ndarray, need: str) -> None:
        if not good.all():
            index = int(good.argmin())
            value = f"{data.y[index]:g}" + ("" if data.trials is None else f" of {data.trials[index]:g}")
            raise InputError(
                f"The {noise.name} family needs {need}, but {data.y_name} is {value} in {data.row(index)}."
            )

    if data.trials is not None and not noise.has_trials:
        raise InputError(f"Successes out of a total need the family binomial or beta_binomial, not {noise.name}.")
    if data.offset is not None and not noise.is_discrete:
        raise InputError(
            f"An offset is for a counted outcome, and not for {noise.name} noise. Give family= (--family)."
        )
    if not noise.is_discrete:
        return
    if data.censored is not None and data.censored.any():
        every(data.censored == 0, "values that are not just limits")
    if noise.has_trials and (data.trials is None or noise is BERNOULLI):
        every(
            np.isin(data.y, (0, 1)) & (trials(data) == 1), "0 or 1 in each row, or else totals, as in p(alive, total)"
        )
    every((data.y >= 0) & (data.y == data.y.round()), "counts")
    if noise.has_trials:
        totals = trials(data)
        every((data.y <= totals) & (totals == totals.round()) & (totals <= _MOST_TRIALS), "counts within whole totals")
    if noise.has_trials and noise.has_dispersion and not (trials(data) > 1).any():
        raise InputError("Single trials cannot show overdispersion. Use the family bernoulli, and name any unit.")
