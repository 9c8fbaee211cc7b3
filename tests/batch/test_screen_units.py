import numpy as np
import pandas as pd
import pytest

from pymodels import InputError, compare_many, compare_pairs

MODELS, COLUMNS = ["same_mean", "effect_size"], {"y": "y", "by": "arm", "workers": 1}


def clustered_nulls(genes):
    rng = np.random.default_rng(3)
    table = pd.MultiIndex.from_product([range(genes), range(6), range(10)], names=["gene", "mouse", "n"]).to_frame()
    y = np.repeat(rng.normal(size=6 * genes), 10) + rng.normal(size=len(table))
    return table.reset_index(drop=True).assign(arm=lambda t: t.mouse // 3, y=y)


def test_units_hold_the_false_discoveries_of_clustered_nulls():
    table = clustered_nulls(30)
    with pytest.raises(InputError, match="same 'mouse'"):
        compare_many(MODELS, table, each="gene", **COLUMNS)
    found = compare_many(MODELS, table, each="gene", unit="mouse", **COLUMNS)
    means = table.groupby(["gene", "arm", "mouse"], as_index=False).y.mean()
    assert found.p_value.to_numpy() == pytest.approx(compare_many(MODELS, means, each="gene", **COLUMNS).p_value)
    assert not found.discovery.any()
    assert compare_many(MODELS, table, each="gene", unit=False, **COLUMNS).discovery.mean() > 0.2


def test_all_pairs_take_the_means_of_units():
    table = clustered_nulls(1).assign(arm=lambda t: t.mouse // 2, y=lambda t: t.y + 5 * (t.mouse % 2))
    with pytest.raises(InputError, match="same 'mouse'"):
        compare_pairs(MODELS, table, **COLUMNS)
    means = table.groupby(["arm", "mouse"], as_index=False).y.mean()
    found = compare_pairs(MODELS, table, unit="mouse", **COLUMNS)
    assert found.p_value.to_numpy() == pytest.approx(compare_pairs(MODELS, means, **COLUMNS).p_value)
