"""Crashes, interrupts and damage, with real processes."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time

import psutil
import pytest
from helpers import CASES, COMMAND, PROGRAMS, Y, cli, screen_table
from processes import descendants, gone, wait_for

from pymodels import Model, ModelError, compare, zoo
from pymodels.engine import build
from pymodels.models.own import written

FAULTS = Model.from_file(PROGRAMS / "faults.stan", as_written=True)
HALF_NORMAL = [CASES / "half_normal.stan", CASES / "half_normal.json"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [(1, "crashed"), (2, "prints without end"), (3, "timeout of 5 s"), (5, "no finite density.*never")],
)
def test_a_faulty_model_gives_an_error_and_the_others_survive(fault, message):
    data, before = {"N": 20, "y": Y, "fault": fault}, set(descendants(os.getpid()))
    result = compare(
        [FAULTS, "same_mean", "same_mean:student_t"], data, y="y", seed=1, timeout=5 if fault == 3 else None
    )
    assert result.table.note.str.contains(message).to_dict() == {
        "faults": True,
        "same_mean": False,
        "same_mean:student_t": False,
    }
    assert result.table.probability.sum() == pytest.approx(1)
    assert json.loads(result.to_json(), parse_constant=pytest.fail)["table"][-1]["log_evidence"] is None
    assert set(descendants(os.getpid())) <= before


def test_a_timeout_stops_the_sampler():
    with pytest.raises(ModelError, match="timeout"):
        zoo.same_mean.with_options("student_t").fit(list(Y) * 100, draws=900_000, timeout=1)
    assert not descendants(os.getpid(), "sampler")


@pytest.mark.parametrize(
    ("stage", "ending"), [("sampler", signal.SIGINT), ("server", signal.SIGTERM), ("screen", signal.SIGINT)]
)
def test_an_interrupt_ends_every_child_and_leaves_no_files(tmp_path, stage, ending):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "hang.json").write_text(json.dumps({"N": 0, "y": [], "fault": 3}))
    screen_table(50).to_csv(tmp_path / "t.csv", index=False)
    slow = [
        "compare",
        "t.csv",
        "--y",
        "y",
        "--by",
        "arm",
        "--models",
        "same_mean:student_t,effect_size:student_t",
        "--draws",
        "900000",
    ]
    arguments = {
        "sampler": [*slow, "--unit", "none"],
        "server": ["evidence", FAULTS.path, "hang.json"],
        "screen": [*slow, "--each", "gene", "--loo", "--workers", "2"],
    }[stage]
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path / "tmp")},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: descendants(process.pid, "server" if stage == "server" else "sampler"))
    time.sleep(0.5)
    children = descendants(process.pid)
    process.send_signal(ending)
    errors = process.communicate(timeout=30)[1]
    assert (process.returncode, "Traceback" in errors) == (130, False)
    wait_for(lambda: all(map(gone, children)), 10)
    assert not list((tmp_path / "tmp").iterdir())


def test_many_fits_leave_no_files_processes_or_descriptors(tmp_path, monkeypatch):
    """PYMODELS_TEST_FITS=1000 runs the long version."""
    import cmdstanpy

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def state():
        files = [*tmp_path.rglob("*"), *os.listdir(cmdstanpy._TMPDIR)]
        return len(files), len(descendants(os.getpid())), psutil.Process().num_fds()

    zoo.same_mean.fit(Y).evidence()
    before = state()
    for seed in range(int(os.environ.get("PYMODELS_TEST_FITS", 40))):
        zoo.same_mean.fit(Y, seed=seed, draws=300).evidence()
    assert all(after <= earlier for after, earlier in zip(state(), before, strict=True))


def test_the_cache_survives_damage_a_killed_build_and_two_builds_at_once(tmp_path, own_cache):
    entry = build.build(written.read(Model.from_file(HALF_NORMAL[0]).source(), (), ()).program).server.parent
    copy = shutil.copytree(entry, tmp_path / "cache" / "programs" / entry.name)
    (copy / "server").write_bytes((copy / "server").read_bytes()[:1000])
    assert "1 damaged" in cli("doctor", env=own_cache).stdout

    command = [*COMMAND, "evidence", *HALF_NORMAL, "--seed", "1", "--json"]
    killed = subprocess.Popen(command, env=own_cache, stderr=subprocess.PIPE, text=True, start_new_session=True)
    assert "Compiling half_normal.stan" in killed.stderr.readline()
    time.sleep(1)
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()

    both = [
        subprocess.Popen(command, env=own_cache, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        for _ in range(2)
    ]
    (first, first_errors), (second, second_errors) = (process.communicate() for process in both)
    assert first == second
    assert json.loads(first)["log_evidence"] == pytest.approx(-25.583903, abs=0.001)
    assert (first_errors + second_errors).count("Compiling half_normal.stan (once) ...\n") == 1

    assert "CmdStan 2." in cli("doctor", "--clear-cache", env=own_cache).stdout
    assert not copy.exists()


def test_with_no_network_and_no_toolchain_the_message_says_what_to_do(tmp_path):
    with socket.socket() as closed:  # bound but not listening, so the proxy refuses every connection
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        bare = {"HOME": str(tmp_path), "PATH": os.defpath, "HTTPS_PROXY": proxy, "HTTP_PROXY": proxy}
        done = cli("evidence", *HALF_NORMAL, env=bare)
    assert done.returncode == 1
    assert "the download failed" in done.stderr
    assert "set CMDSTAN" in done.stderr
    assert "No CmdStan yet" in cli("doctor", env=bare).stdout


def test_light_commands_load_no_heavy_library():
    code = (
        "import sys; from pymodels.cli import main; main(['list']); assert not {'numpy', 'pandas'} & set(sys.modules)"
    )
    listed = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert all(name in listed for name in zoo.MODELS)
