import json

import numpy as np
import pandas as pd
import pytest
from helpers import CASES, ROOT, cli

from pymodels import Model, dataset, zoo
from pymodels.models import exporting, scaffold
from pymodels.models.options import Options
from pymodels.models.preparing import prepare
from pymodels.models.zoo.standalone import binding as standalone

PLANTS = [ROOT / "data" / "plant_growth.csv", "--y", "Weight", "--by", "group"]


def test_compare_gives_the_table_of_the_api(plants, tmp_path):
    done = cli(
        "compare", *PLANTS, "--models", "same_mean,effect_size", "--seed", 1, "--json", "--csv", tmp_path / "t.csv"
    )
    assert done.stdout.strip() == plants.to_json()
    assert "No models were named" in cli("compare", *PLANTS).stderr
    written = pd.read_csv(tmp_path / "t.csv", index_col="model")
    assert written.log_evidence.to_dict() == pytest.approx(plants.table.log_evidence.to_dict(), rel=1e-14)


def test_evidence():
    found = json.loads(
        cli("evidence", CASES / "half_normal.stan", CASES / "half_normal.json", "--seed", 1, "--json").stdout
    )
    assert abs(found["log_evidence"] + 25.583903) < 4 * found["se"]
    assert [found["log_prior_mass"], found["log_evidence_laplace"]] == pytest.approx([np.log(0.5), -25.6], abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evidence", CASES / "flat_prior.stan", CASES / "flat_prior.json", "--json"], "'mu' is missing or improper"),
        (["compare", *PLANTS, "--prior", "mu"], "in the form"),
        (["compare", *PLANTS, "--csv", PLANTS[0]], "already uses that file"),
        (["compare", *PLANTS, "--report", "/no/such/folder/r.html"], "Cannot write"),
        (["demo", "--gradients", PLANTS[0]], "needs one column whose name has 'cross-section'"),
    ],
)
def test_a_refusal_is_one_line_on_standard_error(arguments, message, tmp_path):
    done = cli(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr.splitlines()[-1]


def test_new_never_overwrites(tmp_path):
    (tmp_path / "mine.stan").write_text("my work")
    assert cli("new", "mine", "--from", "linear", cwd=tmp_path).returncode == 1
    assert (tmp_path / "mine.stan").read_text() == "my work"


@pytest.mark.quick
@pytest.mark.parametrize(
    "model",
    [one for one in zoo.MODELS.values() if one.family != "curves" and not standalone.holds(one)],
    ids=lambda one: one.name,
)
def test_a_table_gives_a_new_program_the_data_of_its_export(model, tmp_path):
    columns = {"sample": {"y": "rate", "null_value": 100}, "pairs": {"columns": ["conc", "rate"], "paired": True}}
    table, options = dataset("puromycin"), Options.of(columns.get(model.family, {"y": "rate", "by": "state"}))
    (tmp_path / "mine.stan").write_text(scaffold.program("mine.stan", model, table, options))
    original, mine = prepare([model, Model.from_file(tmp_path / "mine.stan")], table, options)
    assert {name: value.tolist() for name, value in mine.data.items()} == exporting.export(original, inline=True)[1]
    assert mine.obstacle() is None
