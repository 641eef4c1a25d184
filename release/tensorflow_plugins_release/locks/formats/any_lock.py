"""Reading the pinned versions out of any tool's lock."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_toml
from tensorflow_plugins_loader.support.names import normalize

from ...index_old.files import filename_pattern, version_in
from ..inputs.lines import read_text
from ..inputs.wanted import url_filename
from .pins import parse_pins


def pinned_versions(path: str | Path) -> set[tuple[str, Version]]:
    """Each normalised name and version that a lock pins, under any marker.

    It reads pip-compile's format, pylock files, uv.lock and poetry.lock. A URL counts where it
    names a wheel or an sdist. Anything that it cannot read whole raises `InputError`.
    """
    path = Path(path)
    read = _from_toml if path.suffix.lower() in (".toml", ".lock") else _from_text
    return {(name, version) for name, version in read(path) if version}


def _from_text(path: Path) -> Iterator[tuple[str, Version | None]]:
    pins, loose = parse_pins(read_text(path), path, skip_paths=True)
    if loose:
        raise InputError(f"{path} is not a lock: it does not pin {loose[0]} to one version.")
    return ((pin.name, pin.version or _version_in(pin.name, pin.url)) for pin in pins)


def _from_toml(path: Path) -> Iterator[tuple[str, Version | None]]:
    try:
        document = read_toml(path)
    except InputError:
        if path.suffix.lower() == ".toml":
            raise
        yield from _from_text(path)  # Rye's requirements.lock, and its like.
        return
    try:
        for package in document["packages" if "lock-version" in document else "package"]:
            name = normalize(package["name"])
            yield name, Version(package["version"]) if "version" in package else None
            yield from ((name, _version_in(name, file)) for file in _files(package))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{path} is not a valid pylock file, uv.lock or poetry.lock.") from None


def _files(package: dict[str, Any]) -> Iterator[str]:
    for file in (*package.get("wheels", ()), package.get("sdist", {}), package.get("archive", {})):
        yield file.get("name") or file.get("url") or file.get("path", "")


def _version_in(name: str, url: str) -> Version | None:
    return version_in(url_filename(url.partition("?")[0]), filename_pattern(name))
