"""The shared libraries inside a wheel, read as they are asked for."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from itertools import chain, filterfalse
from typing import NamedTuple

from tensorflow_plugins_loader.runtime.flavours import is_flavour
from tensorflow_plugins_loader.runtime.libraries import (
    CC,
    FRAMEWORK,
    file_name,
    is_tensorflow_library,
    is_tensorflow_symbol,
    library_defining,
)
from tensorflow_plugins_loader.support.errors import InputError

from ..wheels.archive import Archive
from ..wheels.names import libraries_among
from ..wheels.wheel import Wheel
from .library import LibraryFile
from .linker import LibrarySearch, link
from .reader import BinaryError, member_needs, read_member
from .suppliers import ANY_TENSORFLOW, is_bundled_symbol
from .usage import never_loaded

# The list of needed libraries lies near a library's end, so reading it inflates nearly all.
_CHEAP_BYTES = 16 << 20


class OutsideNeeds(NamedTuple):
    """What a library needs that its wheel does not supply."""

    libraries: frozenset[str]
    versions: frozenset[str]
    """ELF symbol versions, such as "libc.so.6 GLIBC_2.34"."""
    symbols: frozenset[str]


class ShippedLibraries:
    """Each is named as a member of the archive, and is read once."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.names = libraries_among(archive.by_name)
        self._members: dict[str, list[str]] = {}
        for name in self.names:
            self._members.setdefault(file_name(name), []).append(name)
        self._files: dict[str, list[LibraryFile]] = {}
        self._flaws: dict[str, str] = {}

    def flaw(self, name: str) -> str | None:
        """Why a member is not a shared library, as the rest of a sentence that starts with it."""
        self._read(name)
        return self._flaws.get(name)

    def unlinked(self, name: str) -> dict[str, set[str]]:
        """TensorFlow's symbols that a member uses, by the library that it fails to link.

        This needs no TensorFlow: it goes by where every supported version keeps each symbol.
        """
        missing = defaultdict(set)
        for root in self._read(name):
            group = self._with_dependencies(root)
            linked = _linked_parts_of_tensorflow(group)
            for symbol in root.library.imports:
                if symbol.weak or symbol.library or not is_tensorflow_symbol(symbol.name):
                    continue
                home = library_defining(symbol.name)
                if home not in linked and not _is_defined(symbol.name, group):
                    missing[home].add(symbol.name)
        return missing

    def undefined(self) -> dict[str, set[str]]:
        """The C names that neither the wheel, the system nor any TensorFlow defines, by member."""
        if not self._links_tensorflow():
            return {}
        by_platform = defaultdict(list)
        for name in filterfalse(is_tensorflow_library, self.names):
            for file in self._read(name):
                by_platform[file.platform].append(file)
        missing = defaultdict(set)
        for files in by_platform.values():
            for problem in chain.from_iterable(link(files, ANY_TENSORFLOW).values()):
                if problem.is_c_name and not is_bundled_symbol(problem.name):
                    missing[problem.needed_by].add(problem.name)
        members, read = self._archive.by_name, self._archive.chunks
        with suppress(InputError):
            for name in never_loaded(missing, members, lambda path: read(members[path])):
                del missing[name]
        return missing

    def outside_needs(self, name: str) -> OutsideNeeds:
        libraries, versions, symbols = set(), set[str](), set()
        for root in self._read(name):
            for needed in root.library.needed:
                if file_name(needed.name) not in self._members:
                    libraries.add(needed.name)
                    versions.update(f"{needed.name} {version}" for version in needed.versions)
            group = self._with_dependencies(root)
            for symbol in root.library.imports:
                if not symbol.weak and not _is_defined(symbol.name, group):
                    symbols.add(symbol.name)
        return OutsideNeeds(frozenset(libraries), frozenset(versions), frozenset(symbols))

    def _links_tensorflow(self) -> bool:
        """A large wheel is looked into only if its metadata or a path mentions TensorFlow."""
        members = [self._archive.by_name[name] for name in self.names]
        wheel = Wheel(self._archive)
        if not members or (wheel.file_name and is_flavour(wheel.file_name.project)):
            return False
        with suppress(InputError):
            text = f"{wheel.metadata!r}{self.names}".lower()
            if "tensorflow" in text or sum(member.size for member in members) <= _CHEAP_BYTES:
                needs = (member_needs(self._archive, member) or () for member in members)
                return any(is_tensorflow_library(name) for names in needs for name in names)
        return False

    def _read(self, name: str) -> list[LibraryFile]:
        if name not in self._files:
            files = self._files[name] = []
            try:
                found = read_member(self._archive, self._archive.by_name[name])
                files += (LibraryFile(name, library) for library in found)
                if not files:
                    self._flaws[name] = "is not a shared library"
            except BinaryError as error:
                self._flaws[name] = f"is not a readable shared library: {error.cause}"
            except InputError:
                pass  # The archive is damaged, which is not this library's flaw.
        return self._files[name]

    def _with_dependencies(self, root: LibraryFile) -> list[LibraryFile]:
        """A library and those of the wheel that it brings, but for copies of TensorFlow's."""
        files = [root]
        for file in files:
            needed = [file_name(needed.name) for needed in file.library.needed]
            for short_name in filterfalse(is_tensorflow_library, needed):
                for name in self._members.get(short_name, ()):
                    found = self._read(name)
                    files += [f for f in found if f.platform == root.platform and f not in files]
        return LibrarySearch(files, ANY_TENSORFLOW).closure(root)


def _linked_parts_of_tensorflow(group: list[LibraryFile]) -> set[str]:
    """Which of `FRAMEWORK` and `CC` are in reach. TensorFlow's other libraries link both."""
    needed = {needed.name for file in group for needed in file.library.needed}
    linked = set()
    for name in filter(is_tensorflow_library, needed):
        linked |= {FRAMEWORK} if FRAMEWORK in name else {FRAMEWORK, CC}
    return linked


def _is_defined(symbol: str, files: list[LibraryFile]) -> bool:
    return any(file.library.exports.has(symbol) for file in files)
