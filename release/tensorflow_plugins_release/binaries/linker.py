"""The static linker: what the dynamic linker would say of a package, from the tables alone.

`link` takes a package's libraries and a `Supplier`, such as TensorFlow or torch. For each library
that the package opens directly, it finds the needed libraries as the dynamic linker would, and
looks each import up in those that are then in scope.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Literal

from tensorflow_plugins_loader.runtime.libraries import file_name

from .library import Import, LibraryFile, Needed
from .suppliers import Supplier, is_runtime_library, left_to_system


@dataclass(frozen=True)
class LinkProblem:
    """One thing that keeps a library from loading."""

    kind: Literal["platform", "build", "unreadable", "library", "version", "symbol"]
    name: str
    """What is needed, as the binary spells it."""
    needed_by: str
    expected_in: str | None = None
    found_in: str | None = None
    """The supplier's library that has the symbol out of reach, or the supplier's platform."""
    demangled: str | None = None
    """A C++ symbol as its source would give it."""

    @property
    def is_c_name(self) -> bool:
        return self.kind == "symbol" and self.name.isidentifier() and self.name[:2] != "_Z"

    def __str__(self) -> str:
        if self.kind == "platform":
            return f"a build for {self.name}; this one is for {self.found_in}"
        if self.kind == "build":
            return f"a build for this TensorFlow; it has builds for {self.name}"
        if self.kind == "unreadable":
            return "to be installed again"
        if self.kind == "library":
            return f"the library {self.name}"
        if self.kind == "version":
            return f'the symbol version "{self.name}" in {self.expected_in}'
        symbol = self.demangled or self.name
        if self.expected_in:
            return f"{symbol} (in {self.found_in}, but not in {self.expected_in})"
        if self.found_in:
            return f"{symbol} (in {self.found_in}, which is not linked)"
        return symbol


def link(package: Sequence[LibraryFile], supplier: Supplier) -> dict[str, list[LinkProblem]]:
    """What keeps each library that is opened directly from loading, by its path.

    The package and the supplier are of one platform.
    """
    search = LibrarySearch(package, supplier)
    return {
        root.path: list(_Dlopen(search, root).problems())
        for root, *_ in load_groups(package, supplier)
    }


def captured_calls(package: Sequence[LibraryFile], supplier: Supplier) -> dict[str, list[str]]:
    """The symbols that a library defines for itself but takes from the supplier, by its path."""
    search = LibrarySearch(package, supplier)
    captured = {}
    for group in load_groups(package, supplier):
        scope = [*(supplier.files if supplier.global_symbols else ()), *search.closure(group[0])]
        for file in group:
            earlier = [other for other in scope[: scope.index(file)] if other in supplier.files]
            names = [
                call.name
                for call in file.library.own_calls
                if not supplier.owns_symbol(call.name)
                and any(other.library.exports.has(call.name, call.version) for other in earlier)
            ]
            if names:
                captured[file.path] = names
    return captured


def load_groups(package: Sequence[LibraryFile], supplier: Supplier) -> list[list[LibraryFile]]:
    """Each library that is opened directly and uses the supplier, then its own dependencies."""
    search = LibrarySearch(package, supplier)
    users = {file for file in package if supplier.is_used_by(file.library)}
    dependencies = {
        search.find(file, needed.name) for file in package for needed in file.library.needed
    }
    groups: list[list[LibraryFile]] = []
    covered: set[LibraryFile] = set()
    # A dependency of another starts a group only if it is a plugin, or part of a cycle.
    for root in sorted(package, key=lambda file: file in dependencies):
        if root not in covered or supplier.calls_into(root.library):
            group = [file for file in search.closure(root) if file not in supplier.files]
            covered.update(group)
            if not users.isdisjoint(group):
                groups.append(group)
    return groups


class LibrarySearch:
    """Finds the file that a needed name stands for, once the supplier is imported."""

    def __init__(self, package: Sequence[LibraryFile], supplier: Supplier) -> None:
        self.package = package
        self.supplier = supplier
        self._by_path = {file.path: file for file in (*package, *supplier.files)}
        # A loaded library answers to its soname and to the names that it was asked for by.
        asked = {needed.name for file in supplier.files for needed in file.library.needed}
        self._loaded = {file.library.soname: file for file in supplier.files}
        for file in supplier.files:
            if file.library.format == "PE":
                self._loaded[file.name.lower()] = file
            elif file.name in asked:
                self._loaded[file.name] = file
        # Packages often load their own libraries from Python, so these need no search path.
        self._shipped = {
            file_name(name).lower(): file
            for file in package
            for name in (file.library.soname or file.path, file.path)
        }
        self.find = cache(self._find)

    def _find(self, file: LibraryFile, needed: str) -> LibraryFile | None:
        loaded_as = needed.lower() if file.library.format == "PE" else needed
        if loaded_as in self._loaded:
            return self._loaded[loaded_as]
        places = list(file.places(needed))
        if not self.supplier.owns_library(needed):
            places.append(posixpath.join(posixpath.dirname(file.path), file_name(needed)))
        for place in places:
            if place in self._by_path:
                return self._by_path[place]
        return self._shipped.get(file_name(needed).lower())

    def closure(
        self, root: LibraryFile, follow: Callable[[Needed], bool] = bool
    ) -> list[LibraryFile]:
        """A library and all its dependencies, breadth first."""
        files, seen = [root], {root}
        for file in files:
            for needed in filter(follow, file.library.needed):
                found = self.find(file, needed.name)
                if found and found not in seen:
                    files.append(found)
                    seen.add(found)
        return files

    def vendor_libraries(self, files: Iterable[LibraryFile]) -> set[str]:
        """The needed libraries that are neither at hand, the supplier's nor on every system."""
        return {
            needed.name
            for file in files
            for needed in file.library.needed
            if not is_runtime_library(needed.name)
            and not self.supplier.owns_library(needed.name)
            and self.find(file, needed.name) is None
        }


class _Dlopen:
    """One call of `dlopen`, or its counterpart on Windows."""

    def __init__(self, search: LibrarySearch, root: LibraryFile) -> None:
        self.search = search
        self.supplier = search.supplier
        closure = search.closure(root)
        self.own = [file for file in closure if file not in self.supplier.files]
        self.vendors = search.vendor_libraries(self.own)
        self.two_level = root.library.format != "ELF"
        # Once a library or a version is absent, only symbols that exist nowhere add any news.
        self.absent = [problem for file in self.own for problem in self._absent_libraries(file)]
        sees_all = self.supplier.global_symbols or self.two_level or self.absent
        self.scope = [*self.supplier.files, *self.own] if sees_all else closure

    def problems(self) -> Iterator[LinkProblem]:
        yield from self.absent
        for file in self.own:
            for symbol in file.library.imports:
                if not symbol.weak and self._is_missing(file, symbol):
                    yield self._missing(file, symbol)

    def _absent_libraries(self, file: LibraryFile) -> Iterator[LinkProblem]:
        for needed in file.library.needed:
            found = self.search.find(file, needed.name)
            if found is None:
                if self.supplier.owns_library(needed.name) and not needed.optional:
                    yield LinkProblem("library", needed.name, file.path)
                continue
            defined = found.library.exports.versions[1:]
            for version in needed.versions:
                # ld.so asks nothing of a library that has no versions at all.
                if defined and version not in defined:
                    yield LinkProblem("version", version, file.path, expected_in=found.name)

    def _is_missing(self, file: LibraryFile, symbol: Import) -> bool:
        scope = self.scope
        if symbol.library is not None:
            provider = self.search.find(file, symbol.library)
            if provider is None and not self.supplier.owns_library(symbol.library):
                return False
            if provider and self.two_level:
                scope = self.search.closure(provider, attrgetter("reexported"))
        elif not self.supplier.owns_symbol(symbol.name):
            if left_to_system(symbol.name, file.library, self.vendors):
                return False
            # A package may open one of its libraries globally, for the others to use.
            if not symbol.name.startswith("_Z"):
                scope = [*scope, *self.search.package]
        version = None if self.absent else symbol.version
        return not any(other.library.exports.has(symbol.name, version) for other in scope)

    def _missing(self, file: LibraryFile, symbol: Import) -> LinkProblem:
        holders = [other for other in self.supplier.files if other.library.exports.has(symbol.name)]
        if not holders:
            return LinkProblem("symbol", symbol.name, file.path)
        if self.two_level:
            expected_in = symbol.library
        else:
            expected_in = f"version {symbol.version}" if holders[0] in self.scope else None
        return LinkProblem("symbol", symbol.name, file.path, expected_in, holders[0].name)
