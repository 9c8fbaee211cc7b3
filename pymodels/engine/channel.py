"""Where conda-forge is, by the user's conda or mamba settings. rattler reads pixi's settings, but not these."""

import os
from collections.abc import Iterator
from pathlib import Path

import yaml

from pymodels.base.errors import ToolchainError

NAME = "conda-forge"
_KEYS = ("channels", "mirrored_channels", "custom_multichannels", "custom_channels", "channel_alias")
_SYSTEM_FOLDERS = ("/etc/conda", "/var/lib/conda")


def _files() -> Iterator[Path]:
    """Those that conda and mamba read, from the lowest precedence to the highest."""
    home, variables = Path.home(), os.environ
    installation = variables.get("CONDA_EXE") and Path(variables["CONDA_EXE"]).parent.parent
    folders = [
        *_SYSTEM_FOLDERS,
        variables.get("CONDA_ROOT") or installation,
        variables.get("MAMBA_ROOT_PREFIX"),
        Path(variables.get("XDG_CONFIG_HOME") or home / ".config") / "conda",
        home / ".conda",
        home,
        variables.get("CONDA_PREFIX"),
    ]
    for folder in (Path(folder) for folder in folders if folder):
        yield from (folder / ".condarc", folder / "condarc", *sorted(folder.glob("condarc.d/*.y*ml")))
        yield folder / ".mambarc"
    yield from (Path(variables[name]).expanduser() for name in ("CONDARC", "MAMBARC") if variables.get(name))


def _read(path: Path) -> dict[str, list[str]]:
    """What each setting in one file has for conda-forge."""
    found = {}
    try:
        content = yaml.safe_load(path.read_bytes()) or {}
        for key in _KEYS:
            value = content.get(key) or []
            value = value.get(NAME, []) if isinstance(value, dict) else value
            if urls := [url.rstrip("/") for url in ([value] if isinstance(value, str) else value)]:
                found[key] = urls
    except OSError, ValueError, TypeError, AttributeError, yaml.YAMLError:
        raise ToolchainError(f"{path} cannot be read as conda's settings") from None
    return found


def _variables(tool: str) -> dict[str, list[str]]:
    texts = {key: os.environ.get(f"{tool}_{key.upper()}") for key in ("channels", "channel_alias")}
    return {key: [url.strip().rstrip("/") for url in text.split(",")] for key, text in texts.items() if text}


def resolve() -> str:
    """The URL of the user's mirror of conda-forge, or else the plain name."""
    sources = [*map(_read, filter(os.path.isfile, _files())), _variables("CONDA"), _variables("MAMBA")]
    urls = {key: [url for source in reversed(sources) for url in source.get(key, [])] for key in _KEYS}
    candidates = [
        *(url for url in urls["channels"] if url.endswith(f"/{NAME}")),
        *urls["mirrored_channels"],
        *urls["custom_multichannels"],
        *(f"{url}/{NAME}" for url in [*urls["custom_channels"], *urls["channel_alias"]]),
        NAME,
    ]
    return os.path.expandvars(candidates[0])
