import json

import numpy as np
import pandas as pd
import pytest

from pymodels import compare, compare_terms
from pymodels.cli import commands
from pymodels.cli.arguments import parser

RNG, MOUSE = np.random.default_rng(4), np.repeat(np.arange(6), 8)
TABLE = pd.DataFrame({"arm": MOUSE // 3, "mouse": MOUSE, "dose, mg": np.resize([1, 2], 48)})
TABLE["y"] = 20 + 3 * (MOUSE % 3) + RNG.normal(size=48)


@pytest.fixture
def run(tmp_path, capsys):
    TABLE.to_csv(tmp_path / "t.csv", index=False)

    def run(command, *flags):
        arguments = vars(parser().parse_args([command, str(tmp_path / "t.csv"), *flags, "--seed", "1", "--json"]))
        getattr(commands, f"run_{arguments.pop('command')}")(**arguments)
        return capsys.readouterr().out.strip()

    return run


def test_the_command_asks_for_the_unit(run):
    flags, models = ["--y", "y", "--by", "arm", "--models", "same_mean,effect_size"], ["same_mean", "effect_size"]
    with pytest.raises(ValueError, match="same 'mouse'"):
        run("compare", *flags)
    for flag, unit in (("mouse", "mouse"), ("none", False)):
        expected = compare(models, TABLE, y="y", by="arm", unit=unit, seed=1).table.log_evidence
        assert all(f"{value:.6f}"[:-2] in run("compare", *flags, "--unit", flag) for value in expected)


def test_formulas_and_factors(run):
    formula = "y ~ arm + `dose, mg` + (1 | mouse)"
    expected = compare_terms(formula, TABLE, factors="arm", seed=1).table.log_evidence
    printed = run("compare", "--formula", formula, "--factors", "arm")
    assert all(f"{value:.6f}"[:-2] in printed for value in expected)
    alone = json.loads(run("evidence", "--formula", formula, "--factors", "arm"))
    assert abs(expected - alone["log_evidence"]).min() < 0.01


@pytest.mark.parametrize(
    ("text", "expected"), [("dose, mg", "dose, mg"), ('arm,"dose, mg"', ["arm", "dose, mg"]), ("arm", "arm")]
)
def test_by_is_split_unless_it_names_a_column(text, expected):
    assert commands._column_options({"by": [text]}, TABLE.columns) == {"by": expected}
