"""Compile a Stan program once, and link it twice: as CmdStan's sampler and as a log-density server."""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pymodels import progress
from pymodels.engine import cache, jobs, toolchain
from pymodels.engine.source import COMPILED_NAME, Source
from pymodels.engine.toolchain import Toolchain
from pymodels.errors import ModelError, PymodelsError, ToolchainError

GLUE = Path(__file__).with_name("glue.cpp")
_GLUE_TEXT = GLUE.read_text()
_HEADER_PAYS_FROM = 4  # programs; precompiling Stan's headers costs about two builds and halves each later one


@dataclass(frozen=True)
class Program:
    sampler: Path
    server: Path


def _tool(tools: Toolchain, command: list[str], scratch: Path) -> None:
    """Run the compiler or linker, whose helpers sit beside it."""
    path = f"{Path(command[0]).parent}:/usr/bin:/bin"
    done = jobs.run(command, cwd=tools.folder, env={"PATH": path, "TMPDIR": str(scratch)})
    if done.returncode:
        errors = re.findall(r".*error.*", done.stderr) or done.stderr.splitlines() or ["it was killed"]
        raise ToolchainError(f"The C++ compiler failed: {errors[0][:500]}")


def _glue(tools: Toolchain) -> Path:
    def build(folder: Path) -> list[str]:
        with progress.step("Compiling the log-density server (once)"):
            _tool(tools, [*tools.compile, str(GLUE), "-o", str(folder / "glue.o")], folder)
        return ["glue.o"]

    return cache.ensure(cache.location("glue", tools.identity, _GLUE_TEXT), build) / "glue.o"


def _header(tools: Toolchain) -> Path:
    def build(folder: Path) -> list[str]:
        header = folder / "stan.hpp"
        header.write_text("#include <stan/model/model_header.hpp>\n")
        with progress.step("Precompiling Stan's headers (once)"):
            _tool(tools, [*tools.compile, "-x", "c++-header", str(header), "-o", f"{header}.gch"], folder)
        return ["stan.hpp", "stan.hpp.gch"]

    return cache.ensure(cache.location("headers", tools.identity), build) / "stan.hpp"


def _translate(tools: Toolchain, source: Source, folder: Path) -> None:
    (folder / COMPILED_NAME).write_text(source.text, encoding="utf-8")
    done = jobs.run([str(tools.stanc), "--o=model.hpp", COMPILED_NAME], cwd=folder)
    if done.returncode:
        # stanc quotes the lines around the error; their numbers and text are those of the rewritten program.
        report = done.stderr[max(done.stderr.find("Syntax error"), done.stderr.find("Semantic error"), 0) :]
        lines = [line.strip() for line in report.splitlines() if not re.match(r"\s*(-+|\d+:.*|\^.*)?$", line)]
        raise ModelError(source.locate(re.sub(r"Available signatures:.*(?=Instead )", "", " ".join(lines))))


def _location(tools: Toolchain, source: Source) -> Path:
    return cache.location("programs", tools.identity, _GLUE_TEXT, source.text)


def build(source: Source) -> Program:
    """The program's executables, from the cache if they are there."""
    tools = toolchain.require()

    def make(folder: Path) -> list[str]:
        # A compiler that outlives a killed build still writes to its own scratch folder, never to this entry.
        with tempfile.TemporaryDirectory(dir=folder) as name:
            scratch = Path(name)
            _translate(tools, source, scratch)
            compiled = str(scratch / "model.o")
            precompiled = cache.intact(cache.location("headers", tools.identity))
            header = ["-include", str(_header(tools))] if precompiled else []
            with progress.step(f"Compiling {source.name} (once)"):
                command = [*tools.compile, *header, "-x", "c++", str(scratch / "model.hpp"), "-o", compiled]
                jobs.parallel(lambda task: task(), [lambda: _tool(tools, command, scratch), lambda: _glue(tools)])
            for target, main in (("sampler", tools.main), ("server", str(_glue(tools)))):
                _tool(tools, [*tools.link, compiled, main, *tools.libraries, "-o", str(scratch / target)], scratch)
                (scratch / target).replace(folder / target)
        return ["sampler", "server"]

    folder = cache.ensure(_location(tools, source), make)
    return Program(folder / "sampler", folder / "server")


def build_all(sources: Iterable[Source]) -> None:
    """Fill the cache on all cores. A program that fails is left for `build` to report to whoever needs it."""
    tools = toolchain.require()
    unique = {_location(tools, source): source for source in sources}
    missing = [source for folder, source in unique.items() if not cache.intact(folder)]

    def attempt(source: Source) -> PymodelsError | Program:
        try:
            return build(source)
        except ModelError as error:
            return error

    if missing and len(missing) + len(cache.entries("programs")) >= _HEADER_PAYS_FROM:
        jobs.parallel(lambda make: make(tools), [_header, _glue])
    if missing:
        jobs.parallel(attempt, missing)
