"""Find a usable CmdStan, or install a private one with its compiler."""

import asyncio
import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from pymodels.base import progress
from pymodels.base.errors import ToolchainError
from pymodels.engine import cache, jobs

OLDEST = (2, 37)
PACKAGE = "cmdstan=2.39"
_CLANG = "clangxx>=19,<24"  # it compiles in half the time that CmdStan's own g++ takes, once it has the headers
# To run as fast as g++'s programs: without the first, each square() is a call to pow().
_CLANG_OPTIMISING = ("-fno-math-errno", "-mllvm", "-inline-threshold=300", "-mllvm", "-inlinehint-threshold=500")
# Do the headers' templates once, and trust the cache's keys rather than the dates of files.
_CLANG_PRECOMPILING = ("-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp")
SUPPLY = (
    f"To supply one, set CMDSTAN to a built CmdStan {OLDEST[0]}.{OLDEST[1]} or later, with make and a C++ compiler"
    " on PATH, or run `pymodels doctor --install` once with a network."
)
# CmdStan's makefile knows the flags; running the compiler ourselves keeps every product out of its folder.
_RECIPE = (
    "$(info compile=$(COMPILE.cpp))$(info link=$(LINK.cpp))$(info main=$(CMDSTAN_MAIN_O))"
    "$(info libraries=$(LDLIBS) $(SUNDIALS_TARGETS) $(MPI_TARGETS) $(TBB_TARGETS))\npymodels-recipe: ;\n"
)
# In the private CmdStan, which never changes. Asking make takes as long as a small fit.
_SAVED_RECIPE = "pymodels-recipe.txt"
_LIBRARY_PATHS = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")  # a compiler from a cluster's modules cannot start without
_REASON = "reason.txt"


class BuildError(ToolchainError):
    """A tool failed, where those of another toolchain might not."""


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan folder and the commands that compile and link, to be run from it."""

    folder: Path
    version: str
    compile: list[str]
    link: list[str]
    main: str
    libraries: list[str]
    precompiling: tuple[str, ...] = ()  # further flags, for precompiling the headers

    @property
    def stanc(self) -> Path:
        return self.folder / "bin" / "stanc"

    @property
    def identity(self) -> str:
        return repr(self)

    @property
    def packages(self) -> list[str]:
        """Of its conda environment, if any. clang refuses headers that were precompiled before one of them changed."""
        return sorted(path.stem for path in (self.folder.parent.parent / "conda-meta").glob("*.json"))

    @property
    def is_private(self) -> bool:
        return self.folder == _private_prefix() / "bin" / "cmdstan"

    @property
    def environment(self) -> dict[str, str]:
        """For the compiler and linker, whose helpers sit beside them."""
        inherited = _inherited(self.folder)
        path = [str(Path(self.compile[0]).parent), inherited.get("PATH"), "/usr/bin", "/bin"]
        return inherited | {"PATH": os.pathsep.join(filter(None, path))}


def _private_prefix() -> Path:
    return cache.location("toolchain", PACKAGE)


def _is_from_conda(folder: Path) -> bool:
    return (folder.parent.parent / "conda-meta").is_dir()


def _inherited(folder: Path) -> dict[str, str]:
    """A CmdStan that the user built needs the user's environment. One from conda brings all its flags and headers."""
    if _is_from_conda(folder):
        return {name: os.environ[name] for name in _LIBRARY_PATHS if name in os.environ}
    return {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MFLAGS")}


def _version(folder: Path) -> tuple[int, ...]:
    makefile = folder / "makefile"
    found = makefile.is_file() and re.search(r"^CMDSTAN_VERSION := (\d+)\.(\d+)\.(\d+)", makefile.read_text(), re.M)
    return tuple(map(int, found.groups())) if found else ()


def _for_make(folder: Path) -> dict[str, str]:
    prefix = folder.parent.parent
    own = {"CONDA_PREFIX": str(prefix), "PATH": f"{prefix / 'bin'}{os.pathsep}{os.defpath}"}
    return _inherited(folder) | (own if _is_from_conda(folder) else {})


def _ask_make(folder: Path) -> str:
    """conda's compiler has a prefixed name and flags of its own, which its scripts set."""
    activation = 'for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done >/dev/null; '
    asking = 'printf %s "$0" | make -s -f makefile -f - pymodels-recipe'
    script = activation + asking if _is_from_conda(folder) else asking
    return jobs.run(["bash", "-c", script, _RECIPE], cwd=folder, env=_for_make(folder)).stdout


@lru_cache
def _inspect(folder: Path) -> Toolchain:
    version = _version(folder)
    if version < OLDEST or not (folder / "bin" / "stanc").is_file():
        raise ToolchainError(f"{folder} is not a built CmdStan {OLDEST[0]}.{OLDEST[1]} or later")
    environment, prefix, saved = _for_make(folder), folder.parent.parent, folder / _SAVED_RECIPE
    answer = saved.read_text() if saved.is_file() else _ask_make(folder)
    recipe = {key: shlex.split(words) for key, words in re.findall(r"^(\w+)=(.*)$", answer, re.M)}
    compiler = shutil.which(recipe["compile"][0], path=environment.get("PATH")) if "compile" in recipe else None
    if not compiler:
        raise ToolchainError(f"{folder} needs make and a C++ compiler on PATH")
    if not (folder / recipe["main"][0]).is_file():
        raise ToolchainError(f"{folder} has not been built: run `make build` there")
    compile_, link = ([compiler, *recipe[step][1:]] for step in ("compile", "link"))
    tools = Toolchain(folder, ".".join(map(str, version)), compile_, link, recipe["main"][0], recipe["libraries"])
    if _is_from_conda(folder) and (clang := prefix / "bin" / "clang++").is_file():
        return replace(tools, compile=[str(clang), *compile_[1:], *_CLANG_OPTIMISING], precompiling=_CLANG_PRECOMPILING)
    return tools


async def _download(prefix: Path) -> None:
    import rattler

    from pymodels.engine import channel

    downloads = prefix / "downloads"
    config = rattler.Config.load_from_default_locations("pixi")  # its mirrors, proxies and certificates
    client = rattler.Client.from_config(config)
    records = await rattler.solve(
        [channel.resolve()],
        [PACKAGE, _CLANG],
        gateway=rattler.Gateway.from_config(config, cache_dir=downloads / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    progress.say(f"Downloading CmdStan, make and a C++ compiler: {len(records)} packages, {megabytes:.0f} MB.")
    await rattler.install(records, prefix, cache_dir=downloads, client=client, show_progress=sys.stderr.isatty())
    shutil.rmtree(downloads)


def _install(prefix: Path) -> list[str]:
    if sys.platform == "win32" or re.search(r"\s", str(prefix)):
        raise ToolchainError(
            f"CmdStan cannot be installed in {prefix}: it needs Linux, WSL or macOS, and a path without spaces."
            " Set PYMODELS_CACHE to such a folder."
        )

    async def download() -> None:
        task, loop = asyncio.ensure_future(_download(prefix)), asyncio.get_running_loop()

        def cancel() -> None:
            loop.call_soon_threadsafe(task.cancel)

        with jobs.stoppable(cancel):
            await task

    with progress.step(f"No usable CmdStan found. Installing {PACKAGE} from conda-forge in {prefix}"):
        try:
            jobs.parallel(asyncio.run, [download()])  # on a thread, since a notebook already runs an event loop
        except Exception as error:  # rattler's errors share no base class
            cause = str(error).splitlines()[0] if str(error) else type(error).__name__
            raise ToolchainError(f"There is no CmdStan, and the download failed ({cause}). {SUPPLY}") from None
    (prefix / "bin" / "cmdstan" / _SAVED_RECIPE).write_text(_ask_make(prefix / "bin" / "cmdstan"))
    return ["bin/cmdstan/bin/stanc", "bin/cmdstan/makefile", "bin/cmdstan/src/cmdstan/main.o", "bin/make"]


def _failure_record(tools: Toolchain) -> Path:
    """Loading a module, say, changes these paths, and so earns the toolchain another try."""
    return cache.location("failures", tools.identity, *(os.environ.get(name, "") for name in _LIBRARY_PATHS))


def set_aside(tools: Toolchain, reason: str) -> None:
    """Remember that it failed to build what another toolchain built, so that later runs do not wait for it again."""

    def record(folder: Path) -> list[str]:
        (folder / _REASON).write_text(f"{tools.folder} failed earlier ({reason})", encoding="utf-8")
        return [_REASON]

    cache.ensure(_failure_record(tools), record)


@lru_cache
def _pass_over(reason: str) -> None:
    """Cached, so that each reason is given once."""
    progress.say(f"Passing over a CmdStan: {reason}.")


@lru_cache
def _inspect_own(folder: Path) -> Toolchain | None:
    try:
        return _inspect(folder)
    except ToolchainError as error:
        _pass_over(str(error))
        return None


def _users_own() -> Iterator[Toolchain]:
    named = [Path(os.environ["CMDSTAN"])] if os.environ.get("CMDSTAN") else []
    installed = sorted((Path.home() / ".cmdstan").glob("cmdstan-*"), key=_version, reverse=True)
    for tools in filter(None, (_inspect_own(folder.absolute()) for folder in [*named, *installed])):
        if cache.intact(record := _failure_record(tools)):
            reason = (record / _REASON).read_text(encoding="utf-8")
            _pass_over(f"{reason}. `pymodels doctor --clear-cache` has it tried again")
        else:
            yield tools


def find(excluded: Collection[Path] = ()) -> Toolchain | None:
    """The first usable of $CMDSTAN, the newest in ~/.cmdstan, and the private one."""
    own = next((tools for tools in _users_own() if tools.folder not in excluded), None)
    private = _private_prefix()
    return own or (_inspect(private / "bin" / "cmdstan") if cache.intact(private) else None)


def require(excluded: Collection[Path] = ()) -> Toolchain:
    return find(excluded) or _inspect(cache.ensure(_private_prefix(), _install) / "bin" / "cmdstan")
