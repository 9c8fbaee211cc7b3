"""The per-user cache. An entry counts only once its manifest vouches for its files."""

import hashlib
import json
import os
import shutil
import stat
import zlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from pymodels.base.errors import ToolchainError
from pymodels.engine import jobs

MANIFEST = "manifest.json"
KINDS = ("programs", "headers", "glue", "failures", "toolchain")
_KEY_DIGITS = 20  # 80 bits: no two entries collide, and paths stay short
_MOST_CHECKSUMMED = 50_000_000  # bytes. The precompiled header is a gigabyte, so its size must do


def root() -> Path:
    return Path(os.environ.get("PYMODELS_CACHE") or user_cache_path("pymodels")).absolute()


def location(kind: str, *content: str) -> Path:
    return root() / kind / hashlib.sha256("\0".join(content).encode()).hexdigest()[:_KEY_DIGITS]


@lru_cache(maxsize=1024)
def _checksum(path: Path, size: int, changed: int) -> int:
    return zlib.crc32(path.read_bytes()) if size < _MOST_CHECKSUMMED else size


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [_checksum(path, status.st_size, status.st_ctime_ns), status.st_mode & stat.S_IXUSR]


def intact(folder: Path) -> bool:
    try:
        stamps = json.loads((folder / MANIFEST).read_text())
        return bool(stamps) and all(_stamp(folder / name) == stamp for name, stamp in stamps.items())
    except OSError, ValueError, AttributeError:
        return False


def _lock(folder: Path) -> FileLock:
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_suffix(".lock"))
    while True:
        jobs.check()
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            continue
        return lock


def ensure(folder: Path, build: Callable[[Path], list[str]]) -> Path:
    """The entry, made by `build` if it is missing or damaged. `build` returns the files that matter."""
    if intact(folder):
        return folder
    try:
        lock = _lock(folder)
    except OSError as error:
        raise ToolchainError(
            f"Cannot use the cache at {root()}: {error.strerror}. Set PYMODELS_CACHE to a folder that you can write."
        ) from None
    try:
        if not intact(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)
            stamps = {name: _stamp(folder / name) for name in build(folder)}
            (folder / MANIFEST).write_text(json.dumps(stamps))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    finally:
        lock.release()
    return folder


def entries(kind: str) -> list[Path]:
    return sorted(path for path in (root() / kind).glob("*") if path.is_dir())


def size(kind: str) -> int:
    return sum(path.lstat().st_size for path in (root() / kind).rglob("*"))


def clear(kind: str) -> None:
    for folder in entries(kind):
        lock = _lock(folder)
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
