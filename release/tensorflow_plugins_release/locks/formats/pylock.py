"""Writing and checking the pylock file (PEP 751) that goes with a lock."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_toml

from ..options import shown
from ..results import Discrepancy
from ..targets import Target
from .lockfile import Lockfile
from .pins import Pin

if TYPE_CHECKING:
    from ...index_old import IndexFile

FileHashes = Callable[[Pin], "dict[IndexFile, str]"]
Locate = Callable[["IndexFile"], "dict[str, str] | None"]
"""Gives a file's `url` or `path` key, or None if its place may not be written."""


def pylock_path(lock: Path) -> Path:
    """The pylock file beside a lock: pylock.toml, pylock.3_11.toml, or else pylock.STEM.toml."""
    name = re.sub(r"^requirements_lock_?", "", lock.stem).replace(".", "_")
    return lock.with_name(f"pylock.{name}.toml" if name else "pylock.toml")


def render_pylock(
    pins: Sequence[Pin], target: Target, hashes_of: FileHashes, locate: Locate
) -> str:
    import tomlkit

    document: dict[str, Any] = {"lock-version": "1.0", "created-by": "tfplug"}
    document["requires-python"] = str(target.specifier)
    if target.platforms:
        document["environments"] = sorted({platform.marker for platform in target.platforms})
    # A package may have one entry in an environment, where a lock has a second pin for extras.
    twins = (list(group) for _, group in groupby(pins, str))
    document["packages"] = [_package(group, hashes_of, locate) for group in twins]
    return tomlkit.dumps(document)


def compare_pylock(lockfile: Lockfile) -> Iterator[Discrepancy]:
    """Whether the pylock file beside a lock has the same packages, with the lock's hashes."""
    path = pylock_path(lockfile.path)
    if not path.exists():
        yield "pylock", "", f"{path.name} is missing."
        return
    from packaging.pylock import Pylock, PylockValidationError

    try:
        packages = Pylock.from_dict(read_toml(shown(path))).packages
    except PylockValidationError as error:
        raise InputError(f"{shown(path)} is not a valid pylock file: {error}.") from None
    pinned = {(pin.name, pin.version): pin.hashes for pin in lockfile.pins}
    listed = {
        (str(package.name), package.version): {
            f"sha256:{file.hashes.get('sha256')}"
            for file in (*(package.wheels or ()), package.sdist, package.archive)
            if file
        }
        for package in packages
    }
    differing = set(pinned).symmetric_difference(listed)
    differing.update(key for key in listed if not listed[key] <= pinned.get(key, frozenset()))
    for name in sorted({name for name, _ in differing}):
        yield "pylock", name, f"{path.name} disagrees about {name}."


def _package(twins: list[Pin], hashes_of: FileHashes, locate: Locate) -> dict[str, Any]:
    pin = twins[0]
    package: dict[str, Any] = {"name": pin.name}
    if pin.version:
        package["version"] = str(pin.version)
    if all(twin.marker for twin in twins):
        package["marker"] = " or ".join(twin.marker for twin in twins)
    hashes = hashes_of(pin)
    if pin.url:
        ((file, digest),) = hashes.items()
        return {**package, "archive": {"url": file.url, "hashes": _hashes(digest)}}
    places = {file: locate(file) for file in hashes}
    entries = {
        file.filename: {"name": file.filename, **place, "hashes": _hashes(hashes[file])}
        for file, place in reversed(places.items())
        if place
    }
    if homeless := sorted({file.filename for file in hashes} - set(entries)):
        raise InputError(
            f"A pylock file must say where each file is, but {homeless[0]} comes from a place that "
            "may not be written: one in pip's configuration or a variable, a flag's URL whose path "
            "could hold a token, a URL with a query, or a folder outside the project. Name its "
            "index with --index-url in the input file, or leave out --pylock."
        )
    names = sorted(entries)
    if sdists := [name for name in names if name.endswith((".tar.gz", ".zip"))]:
        package["sdist"] = entries[sdists[0]]
    if wheels := [entries[name] for name in names if name.endswith(".whl")]:
        package["wheels"] = wheels
    return package


def _hashes(digest: str) -> dict[str, str]:
    return {"sha256": digest.removeprefix("sha256:")}
