"""What one shared library asks of others and offers to them, in terms common to all formats."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import NamedTuple

from .identity import Format
from .tables import MAX_LISTED, MalformedError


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

    TensorFlow's names fill 90 MB and their digests 4. The odds that one absent symbol matches one
    of them are below 1 in 10^13.
    """

    versions: tuple[str, ...]
    """The ELF symbol versions defined. The first is "", which stands for no version."""
    digests: Sequence[int]

    @classmethod
    def of(cls, symbols: Iterable[tuple[bytes, int]], versions: tuple[str, ...] = ("",)) -> Exports:
        """From names, each with the position of its version in `versions`."""
        from xxhash import xxh3_64_intdigest  # A plain install lacks it, and reads no symbols.

        return cls(versions, array("Q", sorted(starmap(xxh3_64_intdigest, symbols))))

    def has(self, name: str, version: str | None = None) -> bool:
        """As for the dynamic linker, a side that states no version agrees with any."""
        from xxhash import xxh3_64_intdigest

        encoded = name.encode(errors="surrogateescape")
        for position, defined in enumerate(self.versions):
            if version is None or defined in ("", version):
                digest = xxh3_64_intdigest(encoded, position)
                index = bisect_left(self.digests, digest)
                if index < len(self.digests) and self.digests[index] == digest:
                    return True
        return False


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

    def __post_init__(self) -> None:
        # Linking tries each needed library on each path, and each import under each version.
        if max(map(len, (self.needed, self.search_paths, self.exports.versions))) > MAX_LISTED:
            raise MalformedError(
                f"it has over {MAX_LISTED:,} needed libraries, search paths or symbol versions"
            )
