"""Where the bundled files are, and how users' files are read and written."""

import mimetypes
import os
import re
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pymodels.base.errors import InputError

type PathLike = str | os.PathLike[str]

_PACKAGE = Path(__file__).parent.parent
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent
STAN = _ROOT / "stan"
DATA = _ROOT / "data"
# Kinds of file that someone may expect a report to be, and that Python's own table lacks in some versions.
_OTHER_SUFFIXES = re.compile(r"\.(docx|xlsx|pptx|od[tsp]|rtf|[qr]?md|rst|ipynb|webp|ya?ml|stan|gz|bz2|xz)")


def read_text(path: PathLike, encoding: str = "utf-8-sig", advice: str = "") -> str:
    try:
        return Path(path).read_text(encoding=encoding)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError, LookupError:
        raise InputError(f"{path} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8{advice}.") from None


def check_writable(path: PathLike) -> None:
    """Fail now, so that a long run is not lost to a mistyped folder."""
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        mode = stat.S_IFREG
    except NotADirectoryError:
        raise InputError(f"Cannot write {path}: a part of that path is a file, not a folder.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    if not stat.S_ISREG(mode):
        raise InputError(f"Cannot write {path}: it is {'a folder' if stat.S_ISDIR(mode) else 'a device or a pipe'}.")
    if not os.access(Path(path).resolve().parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is missing or read-only.")


def check_folder(path: PathLike) -> None:
    """Fail now if it cannot be made, or written in."""
    whole = Path(path).absolute()
    nearest = next(folder for folder in (whole, *whole.parents) if os.path.lexists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write in {path}: {nearest} is {'read-only' if nearest.is_dir() else 'not a folder'}.")


def make_folder(path: PathLike) -> None:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}.") from None


def check_report_path(path: PathLike) -> None:
    """A report is HTML, so its name must not promise another kind of file. A suffix such as `.v2` promises none."""
    suffix = Path(path).suffix.lower()
    kind = mimetypes.MimeTypes().types_map[True].get(suffix)  # Python's own table, which is the same on every machine
    if kind not in (None, "text/html") or _OTHER_SUFFIXES.fullmatch(suffix):
        raise InputError(
            f"Cannot write {path}: a report is an HTML page, not a {suffix} file. Name it {Path(path).stem}.html;"
            " a browser can print that to PDF."
        )
    check_writable(path)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A scratch path that replaces `path` only once the block has written all of it."""
    check_writable(path)
    target = Path(path).resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        scratch.touch()
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> Path:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
    return Path(path)
