"""Exported programs. Four are compiled and held to their model's evidence; the rest are read, or checked by stanc."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from helpers import CASES, ROOT
from hypothesis import given
from hypothesis import strategies as st

from pymodels import InputError, Model, Refusal, compare, compare_terms, dataset, load
from pymodels.cli import main
from pymodels.engine import build
from pymodels.engine.source import Source
from pymodels.language import parsing, reading, writing
from pymodels.language.roles import Role
from pymodels.models import exporting, preparing
from pymodels.models.options import Options
from pymodels.models.priors import FAMILIES


def simulated(noise=1.0):
    rng, row = np.random.default_rng(3), np.arange(50)
    mouse, a, x = row % 8, np.array(list("pqr"))[row % 3], rng.normal(5, 2, 50)
    y = 20 + 0.8 * x + 1.5 * (a == "q") + rng.normal(size=8)[mouse] * (0.3 * x - 0.5) + noise * rng.normal(size=50)
    columns = {"y": y, "n": y.round(), "x": x, "w": rng.normal(size=50), "a": a, "b": np.where(row % 5 < 2, "u", "v")}
    return pd.DataFrame(columns | {"mouse": [f"m{code}" for code in mouse], "day": [f"d{k // 10}" for k in row]})


TABLE = simulated()
BY_A, BY_B = {"y": "y", "by": "a"}, {"y": "y", "by": "b"}


def exported(model, data=TABLE, inline=False, **keywords):
    options = Options.of(keywords)
    return exporting.export(preparing.prepare(preparing.resolve([model], options), data, options)[0], inline)


def refitted(code, data, folder):
    (folder / "exported.stan").write_text(code, encoding="utf-8")
    return Model.from_file(folder / "exported.stan").fit(json.loads(json.dumps(data)), seed=1)


def check_program(code, data):
    """stanc takes it, its data are all there, and pymodels reads it with no question."""
    build.check(Source("exported.stan", code, (("exported.stan", 1),), code))
    read = reading.Reading(parsing.parse(code))
    assert set(read.program.declared("data")) == set(data)
    assert read.roles.observed == ("y",) and not read.without_prior and not read.roles.by_hand
    assert set(read.roles.of.values()) <= {Role.PRIOR, Role.LIKELIHOOD}
    assert len(read.roles.having(Role.LIKELIHOOD)) == 1


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("effect_size:unequal:student_t", BY_A),
        ("y ~ a + x + w + (x | mouse) + (1 | day):lognormal", {"priors": {"a": 0.3, "day": 0.4}}),
        ("y ~ b + (x || mouse):student_t:unequal", {}),
    ],
)
def test_the_program_has_the_same_evidence(model, options, tmp_path):
    (fit,) = compare([model], TABLE, seed=1, **options).fits.values()
    again = refitted(fit.stan_code, fit.stan_data, tmp_path).evidence()
    assert again.log_z == pytest.approx(fit.evidence().log_z, abs=0.01 + 4 * again.se)
    assert again.se < 0.03 and abs(again.log_prior_mass) < 0.01 + 4 * again.log_prior_mass_se


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *((name, BY_A) for name in ("same_mean", "same_mean:unequal", "different_means:student_t", "different_sds")),
        ("different_means_and_sds:lognormal", BY_A | {"priors": {"mu": "normal(3, 1e10) T[0, ]"}}),
        *((f"effect_size:{option}", BY_B) for option in ("greater", "less:unequal", "lognormal")),
        *((name, {"y": "y", "null_value": 20}) for name in ("one_sample_null", "one_sample:less:lognormal")),
        *((name, {"columns": ["x", "y"]}) for name in ("paired_null:student_t", "paired")),
        *((name, {"y": "n", "by": "a"}) for name in ("poisson", "poisson:pooled", "negative_binomial")),
        ("negative_binomial", {"y": "n"}),
        *((name, {}) for name in ("y ~ 1", "y ~ a * b * x", "y ~ a:unequal", "y ~ x + (x || mouse)")),
        *((name, {}) for name in ("y ~ a + (a | mouse)", "y ~ 1 + (1 | b/mouse)", "y ~ 1 + (1 | day):student_t")),
    ],
)
def test_every_kind_of_model_is_an_ordinary_program(model, options):
    check_program(*exported(model, **options))


@pytest.mark.parametrize("family", FAMILIES)
def test_every_prior_can_be_written(family):
    arguments = ", ".join(map(str, range(1, 1 + len(FAMILIES[family].arguments.split()))))
    priors = {"spread": f"{family}({arguments}) T[-1, 1.5]"}
    check_program(*exported("same_mean:unequal", priors=priors, **BY_A))


@pytest.mark.quick
def test_the_text_does_not_depend_on_the_numbers():
    other = TABLE.assign(y=TABLE.y**2).iloc[:40]
    for model, options in [("effect_size", BY_A), ("y ~ a + x + (x | mouse)", {})]:
        assert exported(model, **options)[0] == exported(model, other, **options)[0]
    assert set(exported("effect_size", inline=True, **BY_A)[1]) == {"N", "y", "G", "group"}


@pytest.mark.quick
def test_a_formula_of_one_factor_has_the_priors_of_the_zoo():
    ours, theirs = exported("y ~ 1")[1], exported("same_mean", y="y")[1]
    for name in ("mu_low", "mu_high", "sigma_low", "sigma_high"):
        assert ours[name] == pytest.approx(theirs[name], rel=1e-5)


@pytest.mark.quick
@pytest.mark.parametrize("noise", ["normal", "student_t"])
def test_the_bounds_of_sigma_follow_it_and_keep_their_height(noise):
    table = simulated(noise=1e-3)
    table.loc[7, "y"] += 1e4 if noise == "student_t" else 0
    data, alone = exported(f"y ~ a + x + (x | mouse):{noise}", table)[1], exported("same_mean", table, y="y")[1]
    assert data["sigma_low"] < 1e-3 / 4 and data["sigma_high"] > 1e-3 * 4
    areas = [(d["mu_high"] - d["mu_low"]) * math.log(d["sigma_high"] / d["sigma_low"]) for d in (data, alone)]
    assert areas[0] == pytest.approx(areas[1], rel=1e-5)


@pytest.mark.quick
@given(st.lists(st.sampled_from(["\n", "\r", "\u2028", "*/", "/*", "}", '"', "\\", "#include x", "real z;"])))
def test_names_and_labels_never_become_code(parts):
    def without_comments(name):
        table = pd.DataFrame({"y": TABLE.y, name: TABLE.a + name})
        code, _ = exported("effect_size", table, y="y", by=name)
        assert all(line.isprintable() for line in code.split("\n"))
        return writing.program(parsing.parse(code))

    assert without_comments(f"a{''.join(parts)}a") == without_comments("a")


@pytest.mark.quick
def test_a_count_past_stans_integers_is_refused():
    with pytest.raises(Refusal, match="count of 3e"):
        exported("negative_binomial", {"n": [1e9, 2e9, 3e9]}, y="n")


def test_a_users_file_comes_whole_and_with_the_priors_that_it_was_given(tmp_path):
    (tmp_path / "data.stan").write_text("int N;\nvector[N] y;")
    (tmp_path / "mine.stan").write_text(
        "data {\n#include data.stan\n}\nparameters { array[1] vector[1] mu; real<lower=0> sigma; }\n"
        "model { y ~ normal(mu[1, 1], sigma); // ends with }\n}\ngenerated quantities { real v = sigma^2; }"
    )
    data, priors = {"N": 3, "y": [1.0, 2.0, 4.0]}, {"mu": "normal(0, 5) T[0, ]", "sigma": "log_uniform(0.1, 10)"}
    code, same = exported(tmp_path / "mine.stan", data | {"unused": 1}, priors=priors)
    assert same == data and "// ends with }" in code
    mu, sigma = np.linspace(0, 40, 2001)[:, None], np.geomspace(0.1, 10, 1001)
    squares = sum((y - mu) ** 2 for y in data["y"])
    density = 2 * np.exp(-(mu**2) / 50 - squares / 2 / sigma**2) / (5 * sigma**3 * (2 * np.pi) ** 2 * np.log(100))
    exact = np.log(np.trapezoid(np.trapezoid(density, np.log(sigma)), mu[:, 0]))
    assert refitted(code, same, tmp_path).evidence().log_z == pytest.approx(exact, abs=0.02)


def test_a_saved_result_keeps_its_programs(tmp_path):
    entries = json.loads((CASES / "half_normal.json").read_text())
    own = Model.from_file(CASES / "half_normal.stan").fit(entries, seed=1)
    assert own.stan_code == (CASES / "half_normal.stan").read_text() and own.stan_data == entries
    again = load(own.save(tmp_path / "own.nc"))
    assert (again.stan_code, again.stan_data) == (own.stan_code, entries)

    result = compare(["y ~ a + (x | mouse)", "effect_size"], TABLE, seed=1, **BY_A)
    for name, fit in load(result.save(tmp_path / "both.nc")).fits.items():
        assert fit.stan_code == result.fits[name].stan_code
        assert json.dumps(fit.stan_data) == json.dumps(result.fits[name].stan_data)


def test_what_was_not_saved_is_refused(tmp_path):
    with pytest.raises(Refusal, match="saved before pymodels kept the Stan program"):
        load(ROOT / "tests/fixtures/format_1.nc").export_stan(tmp_path)
    result = compare_terms("y ~ a + b + x + w", TABLE, seed=1)
    assert result.fits["y ~ a"].stan_data["K_1"] == 2
    with pytest.raises(Refusal, match="with only its evidence"):
        load(result.save(tmp_path / "many.nc")).fits["y ~ w"].export_stan(tmp_path)


def test_the_command_writes_each_program_and_overwrites_no_edit(tmp_path):
    folder = tmp_path / "new" / "folder"
    command = ["compare", str(ROOT / "data/plant_growth.csv"), "--y", "weight", "--by", "group", "--seed", "1"]
    command += ["--models", "same_mean,effect_size:unequal", "--export-stan", str(folder)]
    assert main(command) == 0
    for stem in ("same_mean", "effect_size_unequal"):
        check_program((folder / f"{stem}.stan").read_text(), json.loads((folder / f"{stem}.json").read_text()))
    (folder / "same_mean.stan").write_text("// my edit")
    with pytest.raises(InputError, match=r"another same_mean\.stan"):
        compare(["same_mean"], dataset("plant_growth"), y="weight", seed=1).export_stan(folder)
    assert (folder / "same_mean.stan").read_text() == "// my edit"
