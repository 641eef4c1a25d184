"""The shared libraries inside a wheel, read as they are asked for."""

from __future__ import annotations

from collections import defaultdict

from tensorflow_plugins_loader.runtime.library_names import file_name, is_tensorflow_library
from tensorflow_plugins_loader.support.errors import InputError

from ..wheels.archive import Archive
from .linker import unlinked_symbols
from .reader import BinaryError, read_member
from .search import LibraryFile


class ShippedLibraries:
    """Each is named as a member of the archive, and is read once."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._members = {file_name(name): name for name in archive.by_name}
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
                if needed in self._members and not is_tensorflow_library(needed):
                    found = self._read(self._members[needed])
                    files += [f for f in found if f.platform == root.platform and f not in files]
        return files
