"""What is left after SIGKILL, which gives the parent no chance to clean up."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from helpers import COMMAND, PROGRAMS, screen_table
from processes import descendants, gone, wait_for

SLOW = ["compare", "t.csv", "--y", "y", "--by", "arm", "--models", "same_mean:student_t,effect_size:student_t"]
SLOW += ["--draws", "900000"]


def kill_and_expect_no_orphans(process):
    children = descendants(process.pid)
    assert children
    process.kill()
    process.wait()
    try:
        wait_for(lambda: all(map(gone, children)), 10)
    finally:
        for child in children:
            if not gone(child):
                child.kill()


@pytest.mark.parametrize(
    ("arguments", "child"),
    [
        ([*SLOW, "--unit", "none"], "sampler"),
        (["evidence", PROGRAMS / "faults.stan", "hang.json"], "server"),
        ([*SLOW, "--each", "gene", "--loo", "--workers", "2"], "sampler"),
    ],
    ids=["samplers", "a server in an endless loop", "workers and their samplers"],
)
def test_children_and_their_files_go_when_the_parent_is_killed(tmp_path, arguments, child):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "hang.json").write_text(json.dumps({"N": 0, "y": [], "fault": 3}))
    screen_table(4, size=500).to_csv(tmp_path / "t.csv", index=False)
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    process = subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL)
    wait_for(lambda: descendants(process.pid, child))
    time.sleep(1)
    kill_and_expect_no_orphans(process)
    wait_for(lambda: not list((tmp_path / "tmp").glob("pymodels-*")), 10)


def test_the_compiler_and_its_helpers_end_too(own_cache):
    code = "from pymodels import zoo; from pymodels.engine import build; build.build(zoo.linear.source())"
    process = subprocess.Popen([sys.executable, "-c", code], env=own_cache, stderr=subprocess.DEVNULL)
    wait_for(lambda: descendants(process.pid, "cc1plus") or descendants(process.pid, "clang"))
    kill_and_expect_no_orphans(process)


def test_only_our_children_end_and_only_with_the_process():
    """Not with the thread that started them; and neither the user's own child nor a fork is touched or in the way."""
    code = """
import os, subprocess, threading, time
from pymodels.engine import orphans

def start():
    print(subprocess.Popen(["sleep", "60"], env=os.environ | orphans.variables()).pid, flush=True)

thread = threading.Thread(target=start)
thread.start()
thread.join()
subprocess.Popen(["sleep", "60"])
if os.fork():
    print("ready", flush=True)
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as process:
        marked = int(process.stdout.readline())
        process.stdout.readline()
        time.sleep(0.5)
        others = {child.pid: child for child in descendants(process.pid)}
        ours = others.pop(marked)
        assert not gone(ours)
        process.send_signal(signal.SIGKILL)
    wait_for(lambda: gone(ours), 10)
    assert [gone(child) for child in others.values()] == [False, False]
    for child in others.values():
        child.kill()
