"""Compile a Stan program once, and link it twice: as CmdStan's sampler and as a log-density server."""

import re
import signal
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pymodels.base import progress
from pymodels.base.errors import ModelError, PymodelsError, ToolchainError
from pymodels.engine import cache, jobs, orphans, toolchain
from pymodels.engine.source import COMPILED_NAME, Source
from pymodels.engine.toolchain import BuildError, Toolchain

GLUE = Path(__file__).with_name("glue.cpp")
_HEADER = GLUE.with_suffix(".hpp")
_GLUE_TEXT, _HEADER_TEXT = GLUE.read_text(), _HEADER.read_text()
# Programs. Precompiling Stan's headers costs g++ two builds and clang one, and at least halves each later one.
_HEADER_PAYS_FROM, _CLANGS_HEADER_PAYS_FROM = 4, 2
_STOPPED = (-signal.SIGINT, -signal.SIGTERM, -signal.SIGHUP, -signal.SIGKILL)  # from outside: no fault of the tool
_STANC_REJECTED = 1  # its exit status for a program with errors


@dataclass(frozen=True)
class Program:
    sampler: Path
    server: Path


_checked: dict[str, Program] = {}  # by the program's text
jobs.when_idle.append(_checked.clear)


def _run(
    what: str, command: list[str], accepted: tuple[int, ...] = (0,), **options: Any
) -> subprocess.CompletedProcess[str]:
    try:
        done = jobs.run(command, **options)
    except OSError as error:
        raise BuildError(f"{what} cannot be started: {error.strerror}") from None
    if done.returncode in _STOPPED:
        raise ToolchainError(f"{what} was killed.")
    if done.returncode not in accepted:
        errors = re.findall(r".*error.*", done.stderr) or done.stderr.splitlines() or ["it gave no reason"]
        raise BuildError(f"{what} failed: {errors[0][:500]}")
    return done


def _tool(tools: Toolchain, command: list[str], scratch: Path) -> None:
    """Run the compiler or linker."""
    _run("The C++ compiler", command, cwd=tools.folder, env=tools.environment | {"TMPDIR": str(scratch)})


def _glue(tools: Toolchain) -> Path:
    def build(folder: Path) -> list[str]:
        with progress.step("Compiling the log-density server (once)"):
            _tool(tools, [*tools.compile, str(GLUE), "-o", str(folder / "glue.o")], folder)
        return ["glue.o"]

    return cache.ensure(cache.location("glue", tools.identity, _GLUE_TEXT), build) / "glue.o"


def _header_location(tools: Toolchain) -> Path:
    return cache.location("headers", tools.identity, _HEADER_TEXT, *tools.packages)


def _header(tools: Toolchain) -> Path:
    def build(folder: Path) -> list[str]:
        header = folder / "stan.hpp"
        header.write_text(_HEADER_TEXT)
        with progress.step("Precompiling Stan's headers (once)"):
            command = [*tools.compile, *tools.precompiling, "-x", "c++-header", str(header)]
            _tool(tools, [*command, "-o", f"{header}.gch"], folder)
        return ["stan.hpp", "stan.hpp.gch"]

    return cache.ensure(_header_location(tools), build) / "stan.hpp"


def _translate(tools: Toolchain, source: Source, folder: Path) -> None:
    (folder / COMPILED_NAME).write_text(source.text, encoding="utf-8")
    done = _run("stanc", [str(tools.stanc), "--o=model.hpp", COMPILED_NAME], (0, _STANC_REJECTED), cwd=folder)
    if done.returncode:
        # stanc quotes the lines around the error; their numbers and text are those of the rewritten program.
        report = done.stderr[max(done.stderr.find("Syntax error"), done.stderr.find("Semantic error"), 0) :]
        lines = [line.strip() for line in report.splitlines() if not re.match(r"\s*(-+|\d+:.*|\^.*)?$", line)]
        raise ModelError(source.locate(re.sub(r"Available signatures:.*(?=Instead )", "", " ".join(lines))))


def _location(tools: Toolchain, source: Source) -> Path:
    return cache.location("programs", tools.identity, _GLUE_TEXT, _HEADER_TEXT, source.text)


def is_built(source: Source) -> bool:
    return cache.intact(_location(toolchain.require(), source))


def check(source: Source) -> None:
    """Raise what stanc has against a program. If stanc itself fails, `build` turns to another toolchain."""
    with orphans.scratch_folder() as folder, suppress(BuildError):
        _translate(toolchain.require(), source, Path(folder))


def _build_with(tools: Toolchain, source: Source) -> Program:
    def make(folder: Path) -> list[str]:
        # A compiler that outlives a killed build still writes to its own scratch folder, never to this entry.
        with tempfile.TemporaryDirectory(dir=folder) as name:
            scratch = Path(name)
            _translate(tools, source, scratch)
            translated, compiled = str(scratch / "model.hpp"), str(scratch / "model.o")
            header = _header(tools) if cache.intact(_header_location(tools)) else _HEADER
            with progress.step(f"Compiling {source.name} (once)"):
                command = [*tools.compile, "-include", str(header), "-x", "c++", translated, "-o", compiled]
                jobs.parallel(lambda task: task(), [lambda: _tool(tools, command, scratch), lambda: _glue(tools)])
            mains = {"sampler": tools.main, "server": str(_glue(tools))}

            def link(target: str) -> None:
                _tool(
                    tools,
                    [*tools.link, compiled, mains[target], *tools.libraries, "-o", str(scratch / target)],
                    scratch,
                )
                (scratch / target).replace(folder / target)

            jobs.parallel(link, mains)
        _run("The compiled program", [str(folder / "server")])  # with no requests, it only loads its libraries
        return ["sampler", "server"]

    folder = cache.ensure(_location(tools, source), make)
    return Program(folder / "sampler", folder / "server")


def _build_with_fallback(tools: Toolchain, source: Source, failed: tuple[Path, ...] = ()) -> Program:
    try:
        return _build_with(tools, source)
    except BuildError as error:
        if tools.is_private or tools.folder in failed:
            raise
        reason, failed = str(error), (*failed, tools.folder)
    progress.say(f"The CmdStan in {tools.folder} cannot build {source.name}, so another is tried. {reason}")
    program = _build_with_fallback(toolchain.require(excluded=failed), source, failed)
    toolchain.set_aside(tools, reason)  # only now is it known that the fault was not the program's
    return program


def build(source: Source) -> Program:
    """The program's executables, from the cache if they are there. Within a job, the cache is checked once."""
    with jobs.job():
        if not (program := _checked.get(source.text)):
            program = _checked[source.text] = _build_with_fallback(toolchain.require(), source)
        return program


def build_all(sources: Iterable[Source]) -> None:
    """Fill the cache on all cores. A program that fails is left for `build` to report to whoever needs it."""
    if not (sources := [source for source in sources if source.text not in _checked]):
        return
    tools = toolchain.require()
    unique = {_location(tools, source): source for source in sources}
    missing = [source for folder, source in unique.items() if not cache.intact(folder)]

    def attempt(source: Source) -> PymodelsError | Program:
        try:
            return build(source)
        except ModelError as error:
            return error

    pays_from = _CLANGS_HEADER_PAYS_FROM if tools.precompiling else _HEADER_PAYS_FROM
    if missing and len(missing) + len(cache.entries("programs")) >= pays_from:
        with suppress(BuildError):  # `build` meets the same fault, and turns to another toolchain
            jobs.parallel(lambda make: make(tools), [_header, _glue])
    if missing:
        jobs.parallel(attempt, missing)
