"""A fit's model as an ordinary Stan program with its data."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pymodels.analysis.records import Fitted, kept
from pymodels.base import files
from pymodels.base.errors import InputError, Refusal
from pymodels.base.files import PathLike
from pymodels.models import exporting

_LONGEST_STEM = 80  # characters of a model's name in that of its files


@kept("export")
def _export(fit: Fitted) -> exporting.Export:
    return exporting.compact(fit.problem)


def exported(fit: Fitted) -> exporting.Export:
    if fit.bound is None and ("export",) not in fit.results:
        cause = (
            "as one of many models, with only its evidence"
            if fit.record.evidence_only
            else "before pymodels kept the Stan program with a result"
        )
        raise Refusal(f"{fit.name} was saved {cause}. Fit it again to get its program.")
    return _export(fit)


def data(fit: Fitted) -> dict[str, Any]:
    """The record already holds those of a user's program."""
    found = exported(fit)
    return exporting.users_data(fit.record.stan_data) if fit.record.is_users else found.data


def write(fits: Iterable[Fitted], folder: PathLike) -> list[Path]:
    """A program and a JSON file for each, named after it. Nothing is written if that would change a file."""
    texts: dict[Path, str] = {}
    stems = Counter[str]()
    for fit in fits:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", fit.name)[:_LONGEST_STEM].strip("_")
        stem = stem if stem[:1].isalpha() else f"model_{stem}".rstrip("_")  # CmdStan makes a C++ name of it
        stems[stem.lower()] += 1  # as some file systems ignore case
        stem += f"__{stems[stem.lower()]}" if stems[stem.lower()] > 1 else ""
        texts[Path(folder, f"{stem}.stan")] = exported(fit).code
        texts[Path(folder, f"{stem}.json")] = json.dumps(data(fit)) + "\n"
    for path, text in texts.items():
        if os.path.lexists(path) and files.read_text(path) != text:
            raise InputError(f"Cannot export to {folder}: it has another {path.name}. Name a new folder.")
    files.make_folder(folder)
    return [files.write_text(path, text) for path, text in texts.items()]
