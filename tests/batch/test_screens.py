import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import ridges
from helpers import COMMAND, PROGRAMS, cli, log_odds_of_one_mean, screen_table
from processes import wait_for

from pymodels import InputError, calibrate, compare, compare_many, compare_pairs, dataset, zoo
from pymodels.batch import scoring
from pymodels.engine import cache, toolchain

CASES = Path(__file__).parents[1] / "screens"
COLUMNS = {"each": "gene", "y": "y", "by": "arm"}
FLAGS = ["--each", "gene", "--y", "y", "--by", "arm"]


def finished(path):
    return path.read_text().count("\n[") if path.exists() else 0


def test_evidences_without_mcmc_are_right_and_their_errors_honest():
    data, priors = screen_table(60), {"mu": "uniform(-100, 100)", "sigma": "log_uniform(0.001, 1000)"}
    table = compare_many("same_mean,different_means", data, **COLUMNS, priors=priors, workers=1)
    assert (table.method == "sobol").mean() > 0.9
    log_z, se = (
        table.pivot(index="gene", columns="model", values=name) for name in ("log_evidence", "log_evidence_se")
    )
    exact = data.groupby("gene").y.apply(lambda y: log_odds_of_one_mean(y.values[::2], y.values[1::2], 200))
    scores = (log_z.same_mean - log_z.different_means - exact) / np.hypot(se.same_mean, se.different_means)
    assert abs(scores).max() < 4
    assert se.max().max() < 0.005


def test_results_depend_on_neither_order_nor_workers_and_a_bad_level_stops_nothing():
    data = screen_table(8).astype({"y": object})
    data.loc[data.gene == "g1", "y"], data.loc[35, "y"] = 3.0, "lost"
    first = compare_many(None, data, **COLUMNS, workers=1)
    second = compare_many(None, data.sample(frac=1, random_state=0), **COLUMNS, workers=2)
    numbers = [table.set_index(["gene", "model"]).sort_index().drop(columns="note") for table in (first, second)]
    pd.testing.assert_frame_equal(*numbers, check_exact=True)
    notes = first.groupby("gene").note.first()
    assert ("constant" in notes["g1"], "'lost' in row" in notes["g2"]) == (True, True)
    assert first.log_evidence.notna().sum() == 24
    assert set(first.gene[first.discovery]) <= {"g0", "g4"}


def test_one_sided_screens_take_every_difference_the_same_way_round():
    data = screen_table(5)
    data = pd.concat([data[data.gene != "g4"], data[data.gene == "g4"][::-1]])
    table = compare_many("effect_size:less,effect_size:greater", data, **COLUMNS, loo=True).set_index(["gene", "model"])
    assert (table.probability.loc[["g0", "g4"], "effect_size:greater"] > 0.95).all()
    assert table.elpd_loo.notna().all()


def of_levels(table):
    return table.groupby(table.columns[0], sort=False).first()


def test_triplicates_with_many_real_effects_keep_their_rate():
    """limma, too, finds these 30 and 3 of the 70 nulls. Learning the share of nulls from Bayes factors finds 23."""
    table = compare_many("same_mean,effect_size", CASES / "screen_30pct.csv", **COLUMNS, workers=1)
    levels = of_levels(table)
    real = levels.index.str.startswith("real")
    assert levels.discovery[real].all()
    assert levels.discovery[~real].sum() <= 3
    assert levels.null_probability[~real].median() > 0.9
    assert set(levels.test) == {"moderated"}
    # By chance, one of its values lies 39 sds from the other five. Student's t gives that a p of 2e-5 among six.
    assert list(levels.index[levels.misfit]) == ["null68"]
    np.testing.assert_allclose(levels.effect_log_bf, np.diff(table.log_evidence)[::2])


def test_a_limit_in_one_level_leaves_the_others_their_test():
    data = screen_table(20, size=4).astype({"y": object})
    data.loc[10, "y"] = "<9"
    levels, others = (of_levels(compare_many(None, rows, **COLUMNS)) for rows in (data, data[data.gene != "g1"]))
    assert levels.test["g1"] == "Bayes factors"
    pd.testing.assert_frame_equal(levels.drop("g1")[["test", "p_value"]], others[["test", "p_value"]])


def test_each_level_gets_the_curves_that_suit_it():
    data = pd.read_csv(CASES / "screen_mixed_curves.csv")
    data = pd.concat([data, data[data.s == "decay"].assign(s="shifted", x=lambda rows: rows.x - 5)])
    table = compare_many(None, data, each="s", x="x", y="y").set_index(["s", "model"]).sort_index()
    assert table.probability["decay"].idxmax() == "exponential_decay"
    x, y = data.loc[data.s == "decay", ["x", "y"]].to_numpy().T
    exact = ridges.log_evidence("exponential_decay", x, y, zoo.exponential_decay.fit(x=x, y=y).priors)
    assert table.log_evidence["decay", "exponential_decay"] == pytest.approx(exact, abs=0.02)
    assert "does not suit" in table.note["shifted", "hill"]
    assert table.probability["shifted"].sum() == pytest.approx(1)
    assert table.discovery.all()


def test_a_level_that_no_model_fits_is_marked():
    level, x = np.divmod(np.arange(8 * 24), 24)
    y = np.random.default_rng(0).normal(0.3 * x + (level == 0) * (x - 12) ** 2 / 6)
    table = compare_many("constant,linear", {"level": level, "x": x, "y": y}, each="level", x="x", y="y")
    assert set(table.level[table.misfit]) == {"0"}
    assert list(table.level[table.note.str.startswith("None of the models fits")]) == ["0"]


def test_controls_normalised_to_one_make_tests_of_one_sample():
    data = screen_table(8, size=4)
    data["y"] = np.where(data.arm == "a", 1, 1 + (data.y - 10) / 5)
    default, named = (compare_many(models, data, **COLUMNS) for models in (None, "same_mean,effect_size"))
    alone = compare_many(None, data[data.arm == "b"], each="gene", y="y", null_value=1)
    assert set(default.model) == {"one_sample_null", "one_sample"}
    np.testing.assert_allclose(default.p_value, alone.p_value, rtol=0.01)
    np.testing.assert_allclose(named.p_value, default.p_value)
    with pytest.raises(InputError, match="compared with"):
        compare_many(None, data, each="gene", y="y")


def test_the_test_follows_the_models_and_the_odds():
    data = screen_table(5)
    both, greater, less = (
        of_levels(compare_many(f"same_mean,effect_size{side}", data, **COLUMNS)) for side in ("", ":greater", ":less")
    )
    assert greater.p_value["g0"] == pytest.approx(both.p_value["g0"] / 2)
    assert (greater.discovery["g0"], less.discovery.any()) == (True, False)

    spreads = compare_many("same_mean,different_sds", data, **COLUMNS)
    assert set(spreads.test) == {"Bayes factors"}
    np.testing.assert_allclose(spreads.p_value[::2], np.minimum(np.exp(-np.diff(spreads.log_evidence)[::2]), 1))

    for odds in ([9, 1], {"same_mean": 9}):
        table = compare_many(None, data, **COLUMNS, prior_odds=odds)
        levels = of_levels(table)
        np.testing.assert_allclose(levels.null_probability, 9 / (9 + np.exp(levels.effect_log_bf)))
        assert set(table.test) == {"prior odds"}


def test_a_model_that_the_data_cannot_take_asks_no_question():
    assert compare_many("same_mean,effect_size", screen_table(3), each="gene", y="y").q_value.isna().all()


def test_all_pairs_agree_with_single_comparisons():
    plants = {"data": dataset("plant_growth"), "y": "weight", "by": "group"}
    table = compare_pairs(None, **plants).set_index(["first", "second", "model"]).sort_index()
    assert len(table) == 12
    single = compare("same_mean,effect_size", **plants, groups=["trt1", "trt2"], seed=1).table.log_evidence
    np.testing.assert_allclose(table.log_evidence["trt1", "trt2"][single.index], single, atol=0.012)


def test_a_killed_run_resumes_and_never_reuses_other_results(tmp_path, monkeypatch):
    screen_table(40).to_csv(tmp_path / "t.csv", index=False)
    path, redone, models = tmp_path / "out.csv.checkpoint", [], "same_mean,effect_size:greater,effect_size:less"
    process = subprocess.Popen(
        [*COMMAND, "compare", "t.csv", *FLAGS, "--models", models, "--csv", "out.csv", "--workers", "1"], cwd=tmp_path
    )
    wait_for(lambda: finished(path) >= 5)
    process.kill()
    process.wait()
    kept = finished(path)
    path.write_text(path.read_text() + '["cut short", [{"log_ev')

    def run(data=tmp_path / "t.csv", **options):
        redone.clear()
        return compare_many(models, data, **COLUMNS, workers=1, **options)

    original = scoring.run
    monkeypatch.setattr(scoring, "run", lambda task: redone.append(task) or original(task))
    resumed = run(checkpoint=path)
    assert 0 < len(redone) == 40 - kept
    pd.testing.assert_frame_equal(resumed, run(), check_exact=True)
    small = screen_table(3).round(3)
    run(small, checkpoint=path)
    for data, options, count in (
        (small, {}, 0),
        (small.assign(y=small.y + (small.index == 0)), {}, 1),
        (small, {"seed": 5}, 3),
        (small, {"priors": {"delta": "cauchy(0, 1)"}}, 3),
    ):
        run(data, checkpoint=path, **options)
        assert len(redone) == count
    with pytest.raises(InputError, match="not a checkpoint"):
        run(checkpoint=tmp_path / "t.csv")


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_table(tmp_path):
    from distributed import Client

    (tmp_path / "client").mkdir()
    shutil.copy(PROGRAMS / "kinds.stan", tmp_path / "client" / "mine.stan")
    data, models = screen_table(16), ["same_mean", "effect_size", str(tmp_path / "client" / "mine.stan")]
    data.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "extra.json").write_text('{"kind": 0}')
    arguments = ["compare", "t.csv", *FLAGS, "--models", ",".join(models), "--stan-data", "extra.json", "--json"]
    local = cli(*arguments, cwd=tmp_path).stdout

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    address, dask, quiet = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"], {"stderr": subprocess.DEVNULL}
    cluster = [
        subprocess.Popen(
            [
                *dask,
                "scheduler",
                "--host",
                "127.0.0.1",
                "--port",
                port,
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ],
            **quiet,
        )
    ]
    try:
        for name in "ab":  # each has its own cache, filled with links to save compiling
            shutil.copytree(
                cache.root() / "programs",
                tmp_path / name / "programs",
                copy_function=os.symlink,
                ignore=shutil.ignore_patterns("*.lock", "tmp*"),
            )
            environment = os.environ | {
                "PYMODELS_CACHE": str(tmp_path / name),
                "CMDSTAN": str(toolchain.require().folder),
            }
            worker = [
                *dask,
                "worker",
                address,
                "--host",
                "127.0.0.1",
                "--nthreads",
                "1",
                "--no-nanny",
                "--no-dashboard",
            ]
            cluster.append(subprocess.Popen(worker, env=environment, cwd=tmp_path / name, **quiet))
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            remote = subprocess.Popen(
                [*COMMAND, *arguments, "--scheduler", address, "--checkpoint", "c"],
                cwd=tmp_path,
                stdout=subprocess.PIPE,
                text=True,
            )
            wait_for((tmp_path / "c").exists)
            shutil.rmtree(tmp_path / "client")  # the workers never read the user's file
            wait_for(lambda: finished(tmp_path / "c") >= 3)
            cluster[1].kill()
            assert finished(tmp_path / "c") < 16
            assert remote.communicate(timeout=180)[0] == local
            assert all(row["log_evidence"] for row in json.loads(local))

            options = {"data": data[:16], "y": "y", "simulations": 10, "seed": 1}
            assert calibrate("same_mean", **options, client=client).table.equals(
                calibrate("same_mean", **options).table
            )
    finally:
        for process in cluster:
            process.kill()
            process.wait()
