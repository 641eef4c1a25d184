"""The static linker: what the dynamic linker would say of a package, from the tables alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Literal

from tensorflow_plugins_loader.runtime.library_names import CC, FRAMEWORK, is_tensorflow_library
from tensorflow_plugins_loader.runtime.symbols import is_tensorflow_symbol, library_defining

from .library import Import
from .search import LibraryFile, LibrarySearch
from .suppliers import (
    is_bundled_symbol,
    is_entry_point,
    is_runtime_library,
    left_to_system,
    uses_tensorflow,
)


@dataclass(frozen=True)
class LinkProblem:
    """One thing that keeps a library from loading."""

    kind: Literal["platform", "build", "unreadable", "library", "version", "symbol"]
    name: str
    """What is needed, as the binary spells it."""
    needed_by: str
    expected_in: str | None = None
    found_in: str | None = None
    """The library of TensorFlow's that has the symbol out of reach, or TensorFlow's platform."""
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


def link(
    package: Sequence[LibraryFile], tensorflow: Sequence[LibraryFile], global_symbols: bool
) -> dict[str, list[LinkProblem]]:
    """What keeps each library that is opened directly from loading, by its path.

    The package and TensorFlow are of one platform.
    """
    search = LibrarySearch(tensorflow, package)
    return {
        root.path: list(_Dlopen(search, root, tensorflow, global_symbols).problems())
        for root, *_ in load_groups(package)
    }


def unlinked_symbols(root: LibraryFile, package: Sequence[LibraryFile]) -> Iterator[LinkProblem]:
    """TensorFlow's symbols that `root` uses without linking their library, which is `found_in`.

    This needs no TensorFlow: it goes by where every supported version keeps each symbol.
    """
    group = LibrarySearch((), package).closure(root)
    needed = {needed.name for file in group for needed in file.library.needed}
    # Each of TensorFlow's libraries but the framework links both.
    reached = {
        home
        for name in filter(is_tensorflow_library, needed)
        for home in ([FRAMEWORK] if FRAMEWORK in name else [FRAMEWORK, CC])
    }
    for name, library, _, weak in root.library.imports:
        if weak or library or not is_tensorflow_symbol(name) or library_defining(name) in reached:
            continue
        if not any(file.library.exports.has(name) for file in group):
            yield LinkProblem("symbol", name, root.path, found_in=library_defining(name))


def undefined_symbols(package: Sequence[LibraryFile]) -> Iterator[LinkProblem]:
    """The C names that neither the package, the system nor any TensorFlow defines."""
    for problem in chain.from_iterable(link(package, (), global_symbols=False).values()):
        if problem.is_c_name and not is_bundled_symbol(problem.name):
            yield problem


def load_groups(package: Sequence[LibraryFile]) -> list[list[LibraryFile]]:
    """Each library that is opened directly and uses TensorFlow, followed by its dependencies."""
    search = LibrarySearch((), package)
    users = {file for file in package if uses_tensorflow(file.library)}
    dependencies = {search.find(file, n.name) for file in package for n in file.library.needed}
    groups: list[list[LibraryFile]] = []
    covered: set[LibraryFile] = set()
    # A dependency of another starts a group only if it is a plugin, or part of a cycle.
    for file in sorted(package, key=lambda file: file in dependencies):
        if file not in covered or is_entry_point(file.library):
            group = search.closure(file)
            covered.update(group)
            if not users.isdisjoint(group):
                groups.append(group)
    return groups


def vendor_libraries(search: LibrarySearch, files: Sequence[LibraryFile]) -> set[str]:
    """The needed libraries that are neither at hand, TensorFlow's nor part of every system."""
    return {
        needed.name
        for file in files
        for needed in file.library.needed
        if not is_runtime_library(needed.name)
        and not is_tensorflow_library(needed.name)
        and search.find(file, needed.name) is None
    }


class _Dlopen:
    """One call of `dlopen`, or its counterpart on Windows."""

    def __init__(
        self,
        search: LibrarySearch,
        root: LibraryFile,
        tensorflow: Sequence[LibraryFile],
        global_symbols: bool,
    ) -> None:
        self.search = search
        self.tensorflow = tensorflow
        closure = search.closure(root)
        self.own = [file for file in closure if file not in tensorflow]
        self.vendors = vendor_libraries(search, self.own)
        self.two_level = root.library.format != "ELF"
        # Once a library or a version is absent, only symbols that exist nowhere add any news.
        self.absent = [problem for file in self.own for problem in self._absent_libraries(file)]
        sees_all = global_symbols or self.two_level or self.absent
        self.scope = [*tensorflow, *self.own] if sees_all else closure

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
                if is_tensorflow_library(needed.name) and not needed.optional:
                    yield LinkProblem("library", needed.name, file.path)
            # ld.so asks nothing of a library that has no versions at all.
            elif defined := found.library.exports.versions[1:]:
                for version in needed.versions:
                    if version not in defined:
                        yield LinkProblem("version", version, file.path, expected_in=found.name)

    def _is_missing(self, file: LibraryFile, symbol: Import) -> bool:
        scope = self.scope
        if symbol.library is None:
            if left_to_system(symbol.name, file.library, self.vendors):
                return False
            # A package may open one of its libraries globally, for the others to use.
            if not symbol.name.startswith("_Z") and not is_tensorflow_symbol(symbol.name):
                scope = [*scope, *self.search.package]
        elif (provider := self.search.find(file, symbol.library)) is None:
            if not is_tensorflow_library(symbol.library):
                return False
        elif self.two_level:
            scope = self.search.closure(provider, attrgetter("reexported"))
        version = None if self.absent else symbol.version
        return not any(other.library.exports.has(symbol.name, version) for other in scope)

    def _missing(self, file: LibraryFile, symbol: Import) -> LinkProblem:
        holder = next((i for i in self.tensorflow if i.library.exports.has(symbol.name)), None)
        if holder is None:
            return LinkProblem("symbol", symbol.name, file.path)
        if self.two_level:
            return LinkProblem("symbol", symbol.name, file.path, symbol.library, holder.name)
        expected = f"version {symbol.version}" if holder in self.scope else None
        return LinkProblem("symbol", symbol.name, file.path, expected, holder.name)
