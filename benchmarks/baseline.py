"""The script that a competent user writes today. Usage: python baseline.py (EXECUTABLE DATA.json)..."""

import logging
import sys
import tempfile
import warnings

import arviz as az
import cmdstanpy


def fit(executable, data, seed=1):
    """cmdstanpy's default 4 x 1,000 draws, then az.from_cmdstanpy and az.loo."""
    cmdstanpy.utils.get_logger().setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        draws = cmdstanpy.CmdStanModel(exe_file=executable).sample(
            data, seed=seed, show_progress=False, output_dir=folder
        )
        tree = az.from_cmdstanpy(draws, log_likelihood="log_lik", posterior_predictive="y_rep")
        az.loo(tree)
    return tree


def least_ess(posterior):
    return float(az.ess(posterior).to_dataarray().min())


if __name__ == "__main__":
    for executable, data in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        fit(executable, data)
