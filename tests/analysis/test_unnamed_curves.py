"""x with by, and no curve named."""

import numpy as np

from pymodels import compare


def test_the_curve_is_chosen_and_then_its_subsets_are_compared():
    """With two values of x, the default curves are the constant and the line."""
    x, arm = np.tile([0.0, 1.0], 12), np.repeat(["a", "b"], 12)
    data = {"x": x, "arm": arm, "y": np.random.default_rng(0).normal(x * np.where(arm == "a", 6, 12))}
    options = {"x": "x", "y": "y", "by": "arm", "seed": 1, "priors": {"slope": "normal(0, 20)"}}
    chosen, named = compare(None, data, **options), compare("linear", data, **options)
    assert "so linear was chosen" in str(chosen)
    assert chosen.table.log_evidence.to_dict() == named.table.log_evidence.to_dict()
    assert chosen.table.index[0] == "linear:differ=phi+slope"  # phi is the height at the mean of x
