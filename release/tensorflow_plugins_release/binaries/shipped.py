"""The shared libraries inside a wheel, read as they are asked for."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from tensorflow_plugins_loader.runtime.flavours import is_flavour
from tensorflow_plugins_loader.runtime.library_names import (
    file_name,
    is_library_name,
    is_tensorflow_library,
)
from tensorflow_plugins_loader.support.errors import InputError

from ..wheels.archive import Archive
from ..wheels.wheel import Wheel
from .linker import undefined_symbols, unlinked_symbols
from .reader import BinaryError, member_needs, read_member
from .search import LibraryFile, LibrarySearch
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
        self.names = [
            name for name in archive.by_name if name[-3:] != ".py" and is_library_name(name)
        ]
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
        """TensorFlow's symbols that a member uses, by the library that it fails to link."""
        missing = defaultdict(set)
        for root in self._read(name):
            for problem in unlinked_symbols(root, self._with_dependencies(root)):
                missing[str(problem.found_in)].add(problem.name)
        return missing

    def undefined(self) -> dict[str, set[str]]:
        """The C names that nothing defines, by the member that would fail to load for them."""
        if not self._links_tensorflow():
            return {}
        files = [
            f for name in self.names if not is_tensorflow_library(name) for f in self._read(name)
        ]
        missing = defaultdict(set)
        for platform in {file.platform for file in files}:
            for problem in undefined_symbols([file for file in files if file.platform == platform]):
                missing[problem.needed_by].add(problem.name)
        with suppress(InputError):
            members = self._archive.by_name
            for name in never_loaded(
                missing, members, lambda it: self._archive.chunks(members[it])
            ):
                del missing[name]
        return missing

    def outside_needs(self, name: str) -> OutsideNeeds:
        roots = self._read(name)
        group = [file for root in roots for file in self._with_dependencies(root)]
        needed = [
            n for f in roots for n in f.library.needed if file_name(n.name) not in self._members
        ]
        imports = {symbol.name for f in roots for symbol in f.library.imports if not symbol.weak}
        return OutsideNeeds(
            frozenset(library.name for library in needed),
            frozenset(f"{it.name} {version}" for it in needed for version in it.versions),
            frozenset(it for it in imports if not any(f.library.exports.has(it) for f in group)),
        )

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
        """A copy of one of TensorFlow's libraries is left out."""
        files = [root]
        for file in files:
            for needed in (file_name(needed.name) for needed in file.library.needed):
                for name in () if is_tensorflow_library(needed) else self._members.get(needed, ()):
                    found = self._read(name)
                    files += [f for f in found if f.platform == root.platform and f not in files]
        return LibrarySearch((), files).closure(root)
