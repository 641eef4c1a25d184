"""A cache of the symbol tables that were read from large wheels and installed TensorFlows.

A wheel's entry is named for a digest of the whole wheel, never for its version, name or place. An
entry's checksum covers its name, so one that is garbled or misplaced only costs a new reading.
"""

from __future__ import annotations

import json
import os
import sys
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import cache_folder, keep_newest, write_all

from ..binaries.library import Exports, Import, Library, LibraryFile, Needed

MAX_ENTRIES = 100

# Raise it with any change to what is read from a wheel, or to how it is stored.
_FORMAT = 3
_MAX_ENTRY_BYTES = 256 << 20
_CHECKSUM_BYTES = 16


class CacheEntry(NamedTuple):
    files: tuple[LibraryFile, ...]
    facts: Any = None
    """Whatever else the reader learned, as JSON holds it."""


def read_once(
    role: str, wheel: Path, read: Callable[[], CacheEntry], sha256: str | None = None
) -> CacheEntry:
    """The cached result of `read`. Pass a `sha256` only if the wheel is known to have it."""
    before = _stamp(wheel)
    place = _place(role, f"sha256-{sha256}" if sha256 else _content_key(wheel))
    entry = _load(place)
    if entry:
        return entry
    entry = read()
    if _stamp(wheel) != before:
        raise Error(f"{wheel} changed while it was being read. Try again.")
    _store(place, entry)
    return entry


def read_installed_once(folder: Path, read: Callable[[], CacheEntry]) -> CacheEntry:
    """The cached result of `read`, for as long as none of the files that it gave has changed."""

    def stamps(entry: CacheEntry) -> list[list[int]]:
        return [list(_stamp(folder.parent / file.path)) for file in entry.files]

    place = _place("installed", xxh3_128(os.fsencode(folder.resolve())).hexdigest())
    entry = _load(place)
    with suppress(OSError):
        if entry and entry.facts == stamps(entry):
            return entry
    entry = read()
    _store(place, entry._replace(facts=stamps(entry)))
    return entry


def recall(role: str, sha256: str) -> CacheEntry | None:
    return _load(_place(role, f"sha256-{sha256}"))


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _content_key(wheel: Path) -> str:
    """SHA-256 would take most of a repeat's time."""
    digest = xxh3_128()
    try:
        with wheel.open("rb", buffering=0) as file:
            for block in iter(lambda: file.read(256 << 10), b""):
                digest.update(block)
    except OSError as error:
        raise InputError(f"{wheel} cannot be read: {error.strerror}.") from error
    return f"xxh128-{digest.hexdigest()}"


def _place(role: str, key: str) -> Path:
    return cache_folder() / "exports" / f"{role}-{_FORMAT}-{sys.byteorder}-{key}"


def _load(place: Path) -> CacheEntry | None:
    try:
        if not place.is_file() or place.stat().st_size > _MAX_ENTRY_BYTES:
            return None
        data = place.read_bytes()
    except OSError:
        return None
    body = data[_CHECKSUM_BYTES:]
    return _decode(body) if data[:_CHECKSUM_BYTES] == _checksum(place, body) else None


def _store(place: Path, entry: CacheEntry) -> None:
    body = _encode(entry)
    with suppress(OSError, Error):
        place.parent.mkdir(parents=True, exist_ok=True)
        write_all({place: _checksum(place, body) + body})
        keep_newest(place.parent, MAX_ENTRIES)


def _checksum(place: Path, body: bytes) -> bytes:
    digest = xxh3_128(place.name.encode())
    digest.update(body)
    return digest.digest()


def _encode(entry: CacheEntry) -> bytes:
    """A line of JSON, then each library's digests."""
    libraries, digests = [], []
    for file in entry.files:
        exports = file.library.exports
        summary = [exports.versions, len(exports.digests)]
        libraries.append({**vars(file.library), "path": file.path, "exports": summary})
        digests.append(array("Q", exports.digests).tobytes())
    return b"".join([json.dumps([entry.facts, libraries]).encode(), b"\n", *digests])


def _decode(body: bytes) -> CacheEntry:
    end = body.index(b"\n")
    facts, libraries = json.loads(body[:end])
    digests = memoryview(body)[end + 1 :].cast("Q")
    files = []
    for fields in libraries:
        count = fields["exports"][1]
        files.append(LibraryFile(fields["path"], _library(fields, digests[:count])))
        digests = digests[count:]
    return CacheEntry(tuple(files), facts)


def _library(fields: dict[str, Any], digests: Sequence[int]) -> Library:
    return Library(
        fields["format"],
        fields["architecture"],
        fields["soname"],
        tuple(Needed(name, tuple(versions), *flags) for name, versions, *flags in fields["needed"]),
        tuple(fields["search_paths"]),
        tuple(map(Import._make, fields["imports"])),
        Exports(tuple(fields["exports"][0]), digests),
        tuple(map(Import._make, fields["own_calls"])),
    )
