"""A checksum over every byte of a saved file, whatever the file holds.

It is appended to the netCDF file, where HDF5 ignores it, and is checked before HDF5 reads anything: on damaged bytes
that library can give other numbers, loop without end or crash.
"""

import hashlib
import mmap
import subprocess
import sys
from pathlib import Path

from pymodels.base.errors import InputError
from pymodels.base.files import PathLike

_MARK = b"pymodels_checksum"
_TRAILER_SIZE = len(_MARK) + 2 * hashlib.sha256().digest_size

# For the file's root. They put the mark near its start too, so that a file that has lost its end cannot pass for one
# from before there were checksums.
ATTRIBUTES = {_MARK.decode(): "The last 64 bytes are the SHA-256, in hex, of all before the last 81."}

# Reads all of a file, and is killed once it has used more processor time than a sound file needs: a few seconds to
# start, and one more for every 10 MB. Unlike time on the clock, that does not depend on how busy the machine is.
_TRIAL = """
import os, resource, sys, h5py

def read(name, item):
    dict(item.attrs)
    if isinstance(item, h5py.Dataset):
        item[()]

seconds = int(sum(os.times()[:2])) + 5 + os.path.getsize(sys.argv[1]) // 10_000_000
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
with h5py.File(sys.argv[1]) as file:
    read("/", file)
    file.visititems(read)
"""


def _trailer(content: bytes | memoryview) -> bytes:
    return _MARK + hashlib.sha256(content).hexdigest().encode()


def write(path: Path, content: bytes | memoryview) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.write(_trailer(content))


def _is_safe_to_read(path: PathLike) -> bool:
    """Whether HDF5 comes back from the file. An ordinary error will do, since the caller will meet and report it."""
    trial = subprocess.run([sys.executable, "-P", "-c", _TRIAL, path], stdin=subprocess.DEVNULL, capture_output=True)
    return trial.returncode >= 0


def verify(path: PathLike) -> None:
    """Refuse a file that differs from what `write` wrote. One that never had a checksum need only be safe to read."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        with memoryview(mapped) as whole:
            if _trailer(whole[:-_TRAILER_SIZE]) == mapped[-_TRAILER_SIZE:]:
                return
        if mapped.find(_MARK) >= 0:
            raise InputError(f"{path} is damaged, or was changed after it was saved: its checksum does not match.")
    if not _is_safe_to_read(path):
        raise InputError(f"{path} is damaged.")
