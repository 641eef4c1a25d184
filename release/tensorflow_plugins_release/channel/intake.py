"""Copying one wheel or sdist into a channel, and reading what the pages say of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.text import printable, shortened

from ..inventory import Inventory
from ..requirements import split_requirement
from ..versions import try_version
from ..wheels.archive import Archive
from ..wheels.metadata import header_values
from ..wheels.names import FileName
from ..wheels.wheel import Wheel
from .holdings import INVENTORY_ENDING, METADATA_ENDING, SIMPLE, ChannelFile
from .transaction import Transaction

MAX_FIELD_LENGTH = 512

_CHUNK_BYTES = 64 << 10  # From twice this, each read maps and unmaps memory of its own.
_EXACT_CLAUSE = re.compile(r"(?<![!<>~=])===?\s*([^\s,]+)")


def take_in(
    changes: Transaction, source: Path, name: FileName, added: str, with_inventory: bool
) -> tuple[ChannelFile, str]:
    """The new file, and the summary that it gives of its project."""
    target = f"{SIMPLE}/{name.project}/{name}"
    with changes.create(target) as copy:
        digest = read_through(source, copy.write)
        size = copy.tell()
        if name.is_wheel:
            metadata = _unpack_beside(changes, target, copy, source, with_inventory)
        else:
            metadata = _sdist_metadata(source, name)
    requires_python = printable(_first(metadata, "Requires-Python"))
    if len(requires_python) > MAX_FIELD_LENGTH:
        raise InputError(f"{source} has a Requires-Python of over {MAX_FIELD_LENGTH} characters.")
    file = ChannelFile(
        str(name),
        size,
        digest,
        added,
        requires_python,
        metadata_sha256=sha256(metadata).hexdigest() if name.is_wheel else "",
        pins=tuple(sorted(set(_dev_pins(metadata)))),
        has_inventory=with_inventory and name.is_wheel,
    )
    return file, printable(shortened(_first(metadata, "Summary"), MAX_FIELD_LENGTH))


def is_intact(folder: Path, file: ChannelFile) -> bool:
    """Whether the channel's folder holds what `take_in` wrote for a file of its record."""
    hashes = {file.path: file.sha256, file.path + METADATA_ENDING: file.metadata_sha256}
    try:
        if file.has_inventory:
            Inventory.read(folder / (file.path + INVENTORY_ENDING))
        return all(read_through(folder / path) == it for path, it in hashes.items() if it)
    except (InputError, FileNotFoundError):
        return False


def read_through(source: Path, write: Callable[[bytes], object] = len) -> str:
    """The SHA-256 of a file, whose pieces `write` is given on the way."""
    try:
        file = open(source, "rb", buffering=0)  # noqa: SIM115 - errors of `write` are not this file's
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}.") from error
    hashed = sha256()
    with file:
        while chunk := file.read(_CHUNK_BYTES):
            hashed.update(chunk)
            write(chunk)
    return hashed.hexdigest()


def _unpack_beside(
    changes: Transaction, target: str, copy: BinaryIO, source: Path, with_inventory: bool
) -> bytes:
    """Write the files that go with a wheel, and return its metadata."""
    wheel = Wheel(Archive(copy, str(source)))
    wheel.check_identity()
    changes.write(target + METADATA_ENDING, wheel.metadata)
    if with_inventory:
        changes.write(target + INVENTORY_ENDING, Inventory.of(wheel).to_json().encode())
    return wheel.metadata


def _sdist_metadata(source: Path, name: FileName) -> bytes:
    """It may change when the sdist is built, so it is not served as PEP 658's."""
    from ..sdists import read_pkg_info  # Late, since tarfile is slow to import.

    metadata = read_pkg_info(source)
    project, version = _first(metadata, "Name"), _first(metadata, "Version")
    if normalize(project) != name.project or try_version(version) != name.parsed_version:
        stated = shortened(f"{project} {version}", 200)
        raise InputError(f"{source} is ambiguous: unlike its file name, PKG-INFO says {stated!r}.")
    return metadata


def _first(metadata: bytes, header: str) -> str:
    return next(iter(header_values(metadata, header)), "")


def _dev_pins(metadata: bytes) -> Iterator[str]:
    """Under any marker or extra. Pruning takes only dev versions, so no other pin matters."""
    for parts in filter(None, map(split_requirement, header_values(metadata, "Requires-Dist"))):
        for version in map(try_version, _EXACT_CLAUSE.findall(parts.specifier)):
            if version and version.is_devrelease:
                yield f"{normalize(parts.name)}=={version}"
