"""A user's own CmdStan, and a user's mirror of conda-forge."""

import json
import os
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import CASES, cli

from pymodels import ToolchainError
from pymodels.engine import build, cache, channel, toolchain

HALF_NORMAL = [CASES / "half_normal.stan", CASES / "half_normal.json"]


@pytest.fixture
def broken_cmdstan(tmp_path):
    """A CmdStan that looks built, with a compiler that notes its environment and fails."""
    real, folder = toolchain.require(), tmp_path / "cmdstan"
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "stanc").symlink_to(real.stanc)
    (folder / "main.o").touch()
    compiler = folder / "c++"
    compiler.write_text(f'#!/bin/sh\necho "$LD_LIBRARY_PATH $CPATH" >>{folder}/calls\necho "error: no" >&2\nexit 1\n')
    compiler.chmod(0o755)
    (folder / "makefile").write_text(
        f"CMDSTAN_VERSION := 2.38.0\nCOMPILE.cpp = {compiler}\nLINK.cpp = {compiler}\nCMDSTAN_MAIN_O = main.o\n"
    )
    path = f"{os.environ['PATH']}:{os.path.dirname(real.compile[0])}"  # for make
    variables = {"CMDSTAN": str(folder), "PATH": path, "LD_LIBRARY_PATH": "/module/lib", "CPATH": "/module/include"}
    yield folder, os.environ | variables
    for entry in cache.entries("failures"):
        if str(folder) in (entry / "reason.txt").read_text():
            shutil.rmtree(entry)


def test_a_cmdstan_that_cannot_build_gives_way_to_the_next(broken_cmdstan):
    folder, environment = broken_cmdstan
    first = cli("evidence", *HALF_NORMAL, "--seed", 1, "--json", env=environment)
    assert json.loads(first.stdout)["log_evidence"] == pytest.approx(-25.583903, abs=0.001)
    assert "another is tried. The C++ compiler failed: error: no" in first.stderr
    calls = (folder / "calls").read_text()
    assert set(calls.splitlines()) == {"/module/lib /module/include"}

    second = cli("evidence", *HALF_NORMAL, "--seed", 1, "--json", env=environment)
    assert (second.stdout, (folder / "calls").read_text()) == (first.stdout, calls)
    assert f"in {folder}" not in cli("doctor", env=environment).stdout
    assert f"in {folder}" in cli("doctor", env=environment | {"LD_LIBRARY_PATH": "/mended"}).stdout


def test_a_mistake_in_a_program_is_not_blamed_on_the_cmdstan(broken_cmdstan, tmp_path):
    folder, environment = broken_cmdstan
    (tmp_path / "bad.stan").write_text(HALF_NORMAL[0].read_text().replace("normal", "nromal"))
    done = cli("evidence", tmp_path / "bad.stan", HALF_NORMAL[1], env=environment)
    assert ("nromal" in done.stderr, "another is tried" in done.stderr) == (True, False)
    assert f"in {folder}" in cli("doctor", env=environment).stdout


def test_the_compiler_in_use_gets_the_library_path(monkeypatch):
    tools = toolchain.require()
    monkeypatch.setenv("LD_LIBRARY_PATH", "/module/lib")
    assert tools.environment["LD_LIBRARY_PATH"] == "/module/lib"


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("CONDA", "MAMBA", "XDG_CONFIG")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(channel, "_SYSTEM_FOLDERS", ())
    return tmp_path


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", "conda-forge"),
        ("channels: [bioconda, conda-forge]\ncustom_channels: {bioconda: 'https://m.test'}", "conda-forge"),
        ("channel_alias: https://m.test/all/", "https://m.test/all/conda-forge"),
        (
            "channel_alias: https://a.test\ncustom_channels: {conda-forge: 'https://m.test'}",
            "https://m.test/conda-forge",
        ),
        ("mirrored_channels: {conda-forge: ['https://m.test/cf', 'https://n.test']}", "https://m.test/cf"),
        ("custom_multichannels: {conda-forge: ['file:///mirror/cf']}", "file:///mirror/cf"),
        ("channels: [defaults, 'https://m.test/cloud/conda-forge/']", "https://m.test/cloud/conda-forge"),
    ],
)
@pytest.mark.parametrize("name", [".condarc", ".mambarc"])
def test_the_channel_follows_condas_settings(home, name, settings, expected):
    (home / name).write_text(settings)
    assert channel.resolve() == expected


def test_condas_variables_come_before_its_files(home, monkeypatch):
    (home / ".condarc").write_text("channel_alias: https://home.test")
    (home / "named").write_text("channel_alias: https://named.test")
    monkeypatch.setenv("CONDARC", str(home / "named"))
    assert channel.resolve() == "https://named.test/conda-forge"
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "https://variable.test")
    assert channel.resolve() == "https://variable.test/conda-forge"


@pytest.mark.parametrize("settings", ["channels: [", "just words", "channel_alias: 3", "channels: 3"])
def test_unreadable_settings_are_named(home, settings):
    (home / ".condarc").write_text(settings)
    with pytest.raises(ToolchainError, match=r"\.condarc"):
        channel.resolve()


@pytest.mark.parametrize("tool", ["conda", "pixi"])
def test_the_install_asks_only_the_mirror(tmp_path, tool):
    """The mirror is empty. It is the proxy too, so that no request can leave this machine."""
    asked = []

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_CONNECT = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        if tool == "conda":
            (tmp_path / ".condarc").write_text(f"channel_alias: {address}/mirror")
        else:
            from rattler import Channel

            (tmp_path / ".pixi").mkdir()
            mirrors = f'[mirrors]\n"{Channel("conda-forge").base_url}" = ["{address}/mirror/conda-forge"]'
            (tmp_path / ".pixi" / "config.toml").write_text(mirrors)
        bare = {"HOME": str(tmp_path), "PATH": os.defpath, "HTTPS_PROXY": address, "HTTP_PROXY": address}
        done = cli("doctor", "--install", env=bare | {"PYTHONPATH": os.environ.get("PYTHONPATH", "")})
        server.shutdown()
    assert "the download failed" in done.stderr
    assert asked
    assert all("/mirror/conda-forge/" in path for path in asked)


def test_headers_are_precompiled_afresh_once_a_package_has_changed(tmp_path):
    tools = replace(toolchain.require(), folder=tmp_path / "bin" / "cmdstan")
    (tmp_path / "conda-meta").mkdir()
    (record := tmp_path / "conda-meta" / "clangxx-22.1.0.json").touch()
    before = build._header_location(tools)
    record.rename(record.with_name("clangxx-22.1.1.json"))
    assert build._header_location(tools) != before
