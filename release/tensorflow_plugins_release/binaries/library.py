"""What one shared library asks of others and offers to them, in terms common to all formats."""

from __future__ import annotations

import posixpath
import re
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import NamedTuple
from zlib import adler32, crc32

from tensorflow_plugins_loader.runtime.libraries import file_name

from ..platforms import SYSTEM_OF_FORMAT, Platform
from .identity import Format
from .tables import MAX_LISTED, MalformedError

_ORIGIN = re.compile(r"(\$ORIGIN|\$\{ORIGIN\}|@loader_path)(?=/|$)")


class Needed(NamedTuple):
    """A library that must be loaded first."""

    name: str
    versions: tuple[str, ...] = ()
    """The ELF symbol versions that it must define."""
    optional: bool = False
    reexported: bool = False


class Import(NamedTuple):
    """An undefined symbol. Mach-O's leading underscore is left off; a PE ordinal is "#12"."""

    name: str
    library: str | None = None
    """The needed library that had it at link time, where the file records one."""
    version: str | None = None
    weak: bool = False


@dataclass(frozen=True, repr=False)
class Exports:
    """The symbols that a library defines, as sorted 64-bit digests of name and version.

    TensorFlow's names fill 90 MB, and their digests 4 MB.
    """

    versions: tuple[str, ...]
    """The ELF symbol versions defined. The first is "", which stands for no version."""
    digests: Sequence[int]

    @classmethod
    def of(cls, symbols: Iterable[tuple[bytes, int]], versions: tuple[str, ...] = ("",)) -> Exports:
        """From names, each with the position of its version in `versions`."""
        return cls(versions, array("Q", sorted(starmap(_digest, symbols))))

    def has(self, name: str, version: str | None = None) -> bool:
        """As for the dynamic linker, a side that states no version agrees with any."""
        encoded = name.encode(errors="surrogateescape")
        for position, defined in enumerate(self.versions):
            if version is None or defined in ("", version):
                digest = _digest(encoded, position)
                index = bisect_left(self.digests, digest)
                if index < len(self.digests) and self.digests[index] == digest:
                    return True
        return False


def _digest(name: bytes, version: int) -> int:
    """Two of zlib's checksums: hashlib is several times slower, and a plain install has no more."""
    return crc32(name, version) << 32 | adler32(name)


NO_EXPORTS = Exports(("",), ())


@dataclass(frozen=True)
class Library:
    format: Format
    architecture: str
    soname: str | None
    """The name it answers to once loaded: ELF's soname, or Mach-O's install name."""
    needed: tuple[Needed, ...]
    search_paths: tuple[str, ...]
    """RUNPATH, RPATH or LC_RPATH, as written."""
    imports: tuple[Import, ...]
    exports: Exports
    own_calls: tuple[Import, ...] = ()
    """Its own symbols that an ELF library reaches through the dynamic linker, if asked for.

    Each binds to the first library in scope that defines it, which may be another.
    """

    def __post_init__(self) -> None:
        # Linking tries each needed library on each path, and each import under each version.
        if max(map(len, (self.needed, self.search_paths, self.exports.versions))) > MAX_LISTED:
            raise MalformedError(
                f"it has over {MAX_LISTED:,} needed libraries, search paths or symbol versions"
            )


@dataclass(frozen=True, eq=False)
class LibraryFile:
    """A library and the path at which it is installed."""

    path: str
    """With forward slashes; relative to site-packages unless a search path said otherwise."""
    library: Library

    @property
    def name(self) -> str:
        return file_name(self.path)

    @property
    def platform(self) -> Platform:
        return Platform(SYSTEM_OF_FORMAT[self.library.format], self.library.architecture)

    def places(self, needed: str) -> Iterator[str]:
        """The paths at which its search paths look for a needed library."""
        if self.library.format == "PE":
            candidates = [f"$ORIGIN/{needed}"]
        elif "/" in needed and not needed.startswith("@rpath/"):
            candidates = [needed]
        else:
            name = needed.removeprefix("@rpath/")
            candidates = [f"{folder}/{name}" for folder in self.library.search_paths]
        return expand_origin(self.path, candidates)


def expand_origin(library: str, paths: Iterable[str]) -> Iterator[str]:
    """Where the search paths of the library at this path lead, whatever the working folder."""
    folder = posixpath.dirname(library) or "."
    for path in paths:
        origin = _ORIGIN.match(path)
        if origin:
            yield posixpath.normpath(folder + path[origin.end() :])
        elif path.startswith("/"):
            yield path
