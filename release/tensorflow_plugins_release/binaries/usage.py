"""Telling which of its libraries a package can do without, such as a test that slipped in.

To load a library, a package must name it. Where there is doubt, a library counts as loaded.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Literal, TypeVar

from tensorflow_plugins_loader.runtime.libraries import file_name, is_library_name
from tensorflow_plugins_loader.runtime.names import PLUGIN_FOLDER

ReadChunks = Callable[[str], Iterable[bytes]]
Excuse = Literal["unused", "variant", "optional"]
File = TypeVar("File", bound="str | PurePath")

# A string such as "*.so", f"_{name}_ops.so" or ".so", from which any library's name may be made.
_COMPUTED_NAME = rb"""(?:[{*%][^"'\s{*%]{0,80}|["'])\.(?:so|dylib|dll)["']"""
_EXTENSION_MODULE = r"\.(cpython-[\w-]+\.so|abi3\.so|pyd)$"
_OVERLAP_BYTES = 256


def excuses(
    failed: Iterable[File],
    linked: Iterable[File],
    unused: Collection[File],
    is_optional: Callable[[File], bool],
) -> dict[File, Excuse]:
    """The `failed` libraries that a package works without, and why. None unless another links.

    A variant has the name of one that links in another folder, as in cpu/ and cuda/.
    """
    names = {PurePath(library).name for library in linked}
    found: dict[File, Excuse] = {}
    if not names:
        return found
    for library in failed:
        if library in unused:
            found[library] = "unused"
        elif PurePath(library).name in names:
            found[library] = "variant"
        elif is_optional(library):
            found[library] = "optional"
    return found


def never_loaded(libraries: Iterable[str], paths: Collection[str], read: ReadChunks) -> set[str]:
    """Those of `libraries` whose name stands in no other file of the package.

    `paths` are all the package's files, and `read` gives the content of one.
    """
    unnamed = {
        path
        for path in libraries
        if f"{PLUGIN_FOLDER}/" not in path and not re.search(_EXTENSION_MODULE, path)
    }
    if not unnamed:
        return unnamed
    binaries = list(filter(is_library_name, paths))
    stems = set(map(_stem, binaries))
    named: set[bytes] = set()
    for path in paths:
        if path.endswith((".py", ".toml", ".json")):
            for text in _overlapping(read(path)):
                if re.search(_COMPUTED_NAME, text):
                    return set()
                named |= {stem for stem in stems - named if stem in text}
    if not named:  # Then its libraries are loaded in some way that cannot be seen.
        return set()
    unnamed = {path for path in unnamed if _stem(path) not in named}
    for path in binaries:
        if unnamed <= {path}:
            continue
        for data in _overlapping(read(path)):
            unnamed = {other for other in unnamed if other == path or _stem(other) not in data}
    return unnamed


def library_stem(path: str) -> str:
    """The part of a library's name that is the same on every system."""
    return file_name(path).partition(".")[0].removeprefix("lib")


def chunks_of(path: Path) -> Iterator[bytes]:
    """A file's content in pieces, or as much of it as can be read."""
    with suppress(OSError), path.open("rb") as file:
        yield from iter(lambda: file.read(1 << 20), b"")


def _stem(path: str) -> bytes:
    return library_stem(path).encode(errors="surrogateescape")


def _overlapping(chunks: Iterable[bytes]) -> Iterable[bytes]:
    tail = b""
    for chunk in chunks:
        yield tail + chunk
        tail = chunk[-_OVERLAP_BYTES:]
