"""Tasks in awkward places. Each Dask cluster here is our own, on the loopback address."""

import multiprocessing
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker
from helpers import COMMAND, screen_table
from processes import wait_for

from pymodels import ModelError, compare_many
from pymodels.batch import pool


@contextmanager
def local_cluster(**options):
    with (
        LocalCluster(
            host="127.0.0.1", protocol="tcp://", dashboard_address=None, threads_per_worker=1, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield cluster, client


def screen(workers):
    return compare_many("same_mean,effect_size", screen_table(4), each="gene", y="y", by="arm", workers=workers)


def test_a_screen_runs_inside_a_multiprocessing_pool():
    with multiprocessing.get_context("spawn").Pool(1) as outer:
        pd.testing.assert_frame_equal(outer.apply(screen, [2]), screen(1))


def test_a_cluster_that_grows_is_used():
    def task(_):
        time.sleep(0.2)
        return get_worker().name

    def tasks():
        while True:
            handed_out.append(None)
            yield None

    handed_out, names = [], []
    with local_cluster(n_workers=1, processes=False) as (cluster, client):
        cluster.new_spec["options"]["nthreads"] = 40
        deadline = time.monotonic() + 30
        for name in pool.as_finished(task, tasks(), 1000, client, None):
            names.append(name)
            if len(names) == 1:
                cluster.scale(2)
            if len(handed_out) - len(names) > 41 and len(set(names)) == 2:  # there are tasks for all 41 threads
                break
            assert time.monotonic() < deadline


def test_a_task_that_keeps_killing_workers_gives_one_line():
    with local_cluster(n_workers=1, scheduler_kwargs={"allowed_failures": 1}) as (_, client):
        with pytest.raises(ModelError, match=r"^A task killed every Dask worker[^\n]*$"):
            list(pool.as_finished(os._exit, [1], 1, client, None))
        with pytest.raises(FileNotFoundError):  # a task's own error is not blamed on the cluster
            list(pool.as_finished(os.stat, [""], 1, client, None))


def test_a_client_that_is_already_closed_gives_one_line():
    with local_cluster(n_workers=0) as (_, client):
        pass
    with pytest.raises(ModelError, match="scheduler was lost"):
        list(pool.as_finished(abs, [1], 1, client, None))


def test_a_scheduler_that_dies_gives_one_line_and_keeps_the_checkpoint(tmp_path):
    code = """
import time, distributed
cluster = distributed.LocalCluster(
    n_workers=1, threads_per_worker=1, processes=False, host="127.0.0.1", protocol="tcp://", dashboard_address=None
)
print(cluster.scheduler_address, flush=True)
time.sleep(300)
"""
    screen_table(2000).to_csv(tmp_path / "t.csv", index=False)
    checkpoint = tmp_path / "done"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as cluster:
        try:
            arguments = ["compare", "t.csv", "--each", "gene", "--y", "y", "--by", "arm", "--checkpoint", checkpoint]
            arguments += ["--models", "same_mean,effect_size", "--scheduler", cluster.stdout.readline().strip()]
            quiet = os.environ | {"PYMODELS_QUIET": "1"}
            run = subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path, env=quiet, stderr=subprocess.PIPE, text=True)
            wait_for(lambda: checkpoint.exists() and len(checkpoint.read_bytes().splitlines()) > 2)
        finally:
            cluster.kill()
    line, *more = run.communicate(timeout=90)[1].splitlines()
    assert not more, "\n".join([line, *more])
    assert (run.returncode, "Dask scheduler was lost" in line) == (1, True)
    assert len(checkpoint.read_bytes().splitlines()) > 2
