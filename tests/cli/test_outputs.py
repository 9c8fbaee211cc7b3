"""A result reaches every output that can take it."""

import json
import os
import resource
import signal
import subprocess

import pandas as pd
import pytest
from helpers import CASES, COMMAND, FIXTURES, ROOT, cli, screen_table

from pymodels import InputError, Refusal, load
from pymodels.api.calibration import Calibration
from pymodels.base import files
from pymodels.cli import main

PLANTS = [ROOT / "data" / "plant_growth.csv", "--y", "weight", "--by", "group", "--models", "same_mean,effect_size"]
HALF_NORMAL = [CASES / "half_normal.stan", CASES / "half_normal.json"]
SCREEN = ["compare", "t.csv", "--each", "gene", "--y", "y", "--by", "arm", "--models", "same_mean,effect_size"]


def room_for(size):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit


@pytest.mark.parametrize(
    "arguments",
    [
        ["compare", *PLANTS, "--csv", "out.csv"],
        ["evidence", *HALF_NORMAL, "--save", "out.nc"],
        ["report", FIXTURES / "format_1.nc", "--report", "out.html"],
        ["calibrate", *PLANTS[:-1], "same_mean", "--simulations", "10", "--seed", "1", "--report", "out.html"],
        [*SCREEN, "--json", "--csv", "out.csv"],
    ],
    ids=["compare", "evidence", "report", "calibrate", "screen"],
)
def test_a_closed_pipe_loses_no_file(arguments, tmp_path):
    """Both streams are closed, as after `2>&1 | head`."""
    screen_table(3).to_csv(tmp_path / "t.csv", index=False)
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, *arguments], cwd=tmp_path, stdout=writing, stderr=writing)
    os.close(writing)
    assert done.returncode == 141
    assert (tmp_path / arguments[-1]).stat().st_size > 100


def test_a_file_that_fails_loses_neither_the_others_nor_the_printed_result(tmp_path, monkeypatch, capsys):
    def full_disk(*_):
        raise InputError("Cannot write r.nc: No space left on device.")

    monkeypatch.setattr("pymodels.Comparison.save", full_disk)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    assert main(["compare", *map(str, PLANTS), "--json", "--save", "r.nc", "--csv", "r.csv"]) == 1
    printed = capsys.readouterr()
    assert [row["model"] for row in json.loads(printed.out)["table"]] == list(pd.read_csv("r.csv").model)
    assert printed.err.splitlines()[-1] == "pymodels: Cannot write r.nc: No space left on device."


def test_a_screen_on_a_full_disk_prints_its_table(tmp_path):
    screen_table(6).to_csv(tmp_path / "t.csv", index=False)
    done = cli(*SCREEN, "--csv", "out.csv", cwd=tmp_path, preexec_fn=room_for(400))
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 13)
    assert done.stderr.count("Going on without a checkpoint") == 1
    assert "Cannot write out.csv:" in done.stderr.splitlines()[-1]


def test_a_fit_with_no_evidence_is_still_saved(tmp_path):
    done = cli("evidence", CASES / "flat_prior.stan", CASES / "flat_prior.json", "--save", tmp_path / "fit.nc")
    assert done.returncode == 1
    with pytest.raises(Refusal, match="improper"):
        load(tmp_path / "fit.nc").evidence()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("r.pdf", "not a .pdf file"),
        ("r.DOCX", "not a .docx file"),
        ("r.png", "not a .png file"),
        ("r.html.gz", "not a .gz file"),
        ("file/r.html", "a file, not a folder"),
        ("file/deeper/r.html", "a file, not a folder"),
        ("pipe", "a device or a pipe"),
        pytest.param("r" * 300 + ".html", "too long", id="long"),
    ],
)
@pytest.mark.usefixtures("no_toolchain")
def test_a_report_that_cannot_be_written_is_refused_before_any_work(name, message, tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch(0o777)
    os.mkfifo(tmp_path / "pipe")
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("pymodels.analysis.precomputing.compute_all", lambda _: pytest.fail("It began to work."))
    for command in (["compare", *PLANTS], ["calibrate", *PLANTS], ["evidence", *HALF_NORMAL], ["report", "any.nc"]):
        assert main([*map(str, command), "--report", str(tmp_path / name)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    saved = load(FIXTURES / "format_1.nc")
    for result in (saved, *saved.fits.values(), Calibration({}, pd.DataFrame(), [], 10, 1)):
        with pytest.raises(InputError, match=message):
            result.report(tmp_path / name)


@pytest.mark.parametrize("name", ["r.html", "r.HTM", "report", "dose_0.5", "results.v2", "r.pdf.html"])
def test_a_name_that_promises_nothing_else_will_do(name, tmp_path):
    assert files.check_report_path(tmp_path / name) is None


def test_the_demo_prints_each_part_as_it_finishes(monkeypatch, capsys):
    def run(*_):
        yield "The first part"
        assert capsys.readouterr().out == "The first part\n"
        raise InputError("Cannot write the report.")

    monkeypatch.setattr("pymodels.studies.demo.run", run)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert main(["demo"]) == 1
    assert capsys.readouterr() == ("", "pymodels: Cannot write the report.\n")
