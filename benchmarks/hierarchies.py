"""A simulated hierarchy of any size, whose evidence is known: python -m benchmarks.hierarchies [PARAMETERS]"""

import argparse
from pathlib import Path

import numpy as np
from scipy import special, stats

from pymodels import Model

PROGRAM = Path(__file__).with_name("stan") / "hierarchy.stan"
MU_SD, SCALE_SD = 5.0, 2.0  # of the program's priors
NODES, REFINEMENTS = 401, 4  # of the grid along each log scale, and how often it closes in on the posterior
FADED = 40  # log units below the peak, where the grid may end


def simulated(parameters=10_000, each=3, seed=1, mu=1.0, tau=0.7, sigma=1.0):
    """Data for the program, with `each` observations of every mean."""
    rng, groups = np.random.default_rng(seed), parameters - 3
    group = np.repeat(np.arange(groups), each)
    y = rng.normal(rng.normal(mu, tau, groups)[group], sigma)
    return {"N": len(y), "J": groups, "group": group + 1, "y": y}


def log_evidence(data):
    """The means and mu are integrated exactly, and tau and sigma by the trapezoid rule in their logs."""
    groups = data["J"]
    y = data["y"].reshape(groups, -1)
    each, means = y.shape[1], y.mean(axis=1)
    within, between = ((y - means[:, None]) ** 2).sum(), ((means - means.mean()) ** 2).sum()

    def integrand(log_tau, log_sigma):
        tau, sigma = np.exp(log_tau), np.exp(log_sigma)
        variance = tau**2 + sigma**2 / each  # of a group's mean, given mu
        of_rows = -groups * (each - 1) / 2 * np.log(2 * np.pi * sigma**2) - within / (2 * sigma**2)
        of_means = -(groups - 1) / 2 * np.log(2 * np.pi * variance) - between / (2 * variance)
        of_centre = stats.norm.logpdf(means.mean(), 0, np.sqrt(MU_SD**2 + variance / groups))
        priors = stats.halfnorm.logpdf(tau, scale=SCALE_SD) + stats.halfnorm.logpdf(sigma, scale=SCALE_SD)
        return (
            of_rows + of_means + of_centre - (groups * np.log(each) + np.log(groups)) / 2 + priors + log_tau + log_sigma
        )

    ranges = [(-30.0, 4.0)] * 2
    for _ in range(REFINEMENTS):
        axes = [np.linspace(*ends, NODES) for ends in ranges]
        heights, steps = integrand(*np.meshgrid(*axes, indexing="ij")), [axis[1] - axis[0] for axis in axes]
        kept = [axis[places] for axis, places in zip(axes, np.nonzero(heights > heights.max() - FADED), strict=True)]
        ranges = [(part.min() - 2 * step, part.max() + 2 * step) for part, step in zip(kept, steps, strict=True)]
    return float(special.logsumexp(heights) + np.log(steps).sum())


def main(parameters=10_000, seed=1):
    data = simulated(parameters)
    found, exact = Model.from_file(PROGRAM).fit(data, seed=seed).evidence(), log_evidence(data)
    print(f"{parameters:,} parameters: {found.log_z:.4f} ± {found.se:.2g}, against {exact:.4f}")
    return found, exact


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parameters", type=int, nargs="?", default=10_000)
    main(parser.parse_args().parameters)
