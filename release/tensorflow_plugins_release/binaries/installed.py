"""Linking the libraries of an environment against the distributions that supply their symbols.

Of most libraries, only the list of needed libraries is read. Symbols are read where that list leads
into another distribution, as from tensorflow-text to TensorFlow or from torchaudio to torch. This
module works in a plain install.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.runtime.flavours import is_flavour
from tensorflow_plugins_loader.runtime.libraries import (
    HOST_SYSTEM,
    file_name,
    is_library_name,
    is_tensorflow_library,
    is_tensorflow_symbol,
)
from tensorflow_plugins_loader.runtime.names import (
    GLOBAL_FLAGS_FILE,
    RUNTIME_FILES,
    RUNTIME_MODULE,
)
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..environment import Distribution, Environment
from ..platforms import SYSTEM_OF_FORMAT
from .library import LibraryFile
from .linker import LinkProblem, link, load_groups
from .reader import file_imports, file_needs, read_file, read_with_dependencies
from .suppliers import (
    ANY_TENSORFLOW,
    Supplier,
    inferred_supplier,
    is_gpu_runtime_symbol,
    is_runtime_library,
    tensorflow_supplier,
)
from .usage import chunks_of, excuses, never_loaded

_SHORTEST_SHARED_PREFIX = 4
"""Of two symbols, for them to seem related. Most C++ names share three characters."""


@dataclass(frozen=True)
class BrokenLink:
    """A library that lacks something which another distribution should supply."""

    distribution: str
    library: Path
    supplier: str
    problems: tuple[LinkProblem, ...]


class TensorFlowUsers(NamedTuple):
    """The libraries of one distribution that use TensorFlow."""

    libraries: tuple[Path, ...]
    unreadable: dict[Path, str]
    """Those that are damaged or gone, each with a sentence that says so."""


def tensorflow_users(distribution: Distribution) -> TensorFlowUsers | None:
    """None unless one of its libraries links to TensorFlow, or seems to and cannot be read."""
    files = _for_this_system(distribution)
    if not files or distribution.is_tensorflow:
        return None
    requires = any(is_flavour(requirement.name) for requirement in distribution.requirements)
    libraries, unreadable = [], {}
    for file in files:
        path = distribution.site / file
        try:
            uses = any(map(is_tensorflow_library, _checked_needs(distribution, file)))
            # Where TensorFlow's symbols are global, a library can use them and name no library.
            if not uses and requires and path.is_file():
                uses = any(map(is_tensorflow_symbol, file_imports(path)))
            if uses:
                libraries.append(path)
        except InputError as error:
            unreadable[path] = str(error)
    if libraries or (unreadable and (requires or _calls_load_op_library(distribution))):
        return TensorFlowUsers(tuple(libraries), unreadable)
    return None


def read_tensorflow(folder: Path) -> tuple[LibraryFile, ...]:
    """The libraries that `import tensorflow` loads before any plugin, without their imports."""
    runtime = [folder / name for name in RUNTIME_FILES if (folder / name).is_file()]
    files, unreadable = read_with_dependencies(folder.parent, runtime)
    if unreadable or not files:
        cause = " ".join(unreadable.values()) or f"It has no library {RUNTIME_MODULE}."
        raise InputError(f"The TensorFlow in {folder} cannot be examined. {cause}")
    return tuple(map(without_imports, files))


def without_imports(file: LibraryFile) -> LibraryFile:
    return replace(file, library=replace(file.library, imports=()))


class InstalledLibraries:
    """The libraries of an environment. Each is read once, when it is first needed."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._holders: dict[str, list[tuple[str, str]]] = defaultdict(list)
        """For each file name, the distributions that have such a library, and its path there."""
        for name, distribution in environment.distributions.items():
            if not distribution.is_tensorflow:
                for file in _for_this_system(distribution):
                    self._holders[file_name(file).lower()].append((name, file))
        self._read = cache(self._read_library)
        self._needs = cache(self._read_needs)
        self._tensorflow = cache(self._read_tensorflow)

    def suppliers(self, name: str) -> set[str]:
        """The distributions other than TensorFlow whose libraries this one's libraries name."""
        return {holder for _, holder in self._outside_needs(name)}

    def supplier_of(self, name: str, symbol: str) -> str | None:
        """Which of a distribution's suppliers should have a symbol that is missing.

        A library seldom records that. Of several, it is the one that supplies the import whose name
        is nearest: whoever has ncclGroupStart should have ncclGroupSimulateEnd too.
        """
        suppliers = self.suppliers(name)
        if len(suppliers) == 1:
            return suppliers.pop()
        supplied = dict(self._supplied(name))
        for length in range(len(symbol), _SHORTEST_SHARED_PREFIX - 1, -1):
            for imported, supplier in supplied.items():
                if imported.startswith(symbol[:length]):
                    return supplier
        return None

    def broken_links(self, name: str) -> list[BrokenLink]:
        """A distribution's libraries that do not link against a supplier.

        Damaged files are passed over, as are needed libraries that no distribution has, and
        libraries that it is known to work without. Only a real import tells if it needs the rest.
        """
        distribution = self._environment.distributions[name]
        if distribution.is_tensorflow:
            return []
        broken = self._against_others(distribution)
        if tensorflow_users(distribution):
            broken += self._against_tensorflow(distribution)
        return broken

    def _against_tensorflow(self, distribution: Distribution) -> list[BrokenLink]:
        supplier = self._tensorflow()
        if supplier is None:
            return []
        paths = [file for file in _for_this_system(distribution) if not is_tensorflow_library(file)]
        files = [file for path in paths for file in self._read(distribution.name, path)]
        installed = self._environment.tensorflow
        flavour = installed.flavour if installed else "tensorflow"
        return [
            BrokenLink(distribution.name, distribution.site / path, flavour, tuple(problems))
            for path, problems in _unexcused(distribution, link(files, supplier)).items()
        ]

    def _against_others(self, distribution: Distribution) -> list[BrokenLink]:
        needs = list(self._outside_needs(distribution.name))
        if not needs:
            return []
        places = list(dict.fromkeys((distribution.name, user) for user, _ in needs))
        own: list[LibraryFile] = []
        others: list[LibraryFile] = []
        for name, path in places:  # It grows as libraries name others.
            places += [place for place in self._needs(name, path) if place not in places]
            (own if name == distribution.name else others).extend(self._read(name, path))
        # TensorFlow supplies the rest of what such a library needs, so it cannot be judged here.
        with_tensorflow = {group[0].path for group in load_groups(own, ANY_TENSORFLOW)}
        # Of several suppliers, the one whose libraries it names most often is the one it builds on.
        ((supplier, _),) = Counter(holder for _, holder in needs).most_common(1)
        linked = link(own, inferred_supplier(others, own))
        return [
            BrokenLink(distribution.name, distribution.site / path, supplier, tuple(problems))
            for path, problems in _unexcused(distribution, linked).items()
            if path not in with_tensorflow
        ]

    def _supplied(self, name: str) -> Iterator[tuple[str, str]]:
        """Each import that a distribution's libraries find in another, with that distribution."""
        for user, holder in dict.fromkeys(self._outside_needs(name)):
            paths = [path for owner, path in self._needs(name, user) if owner == holder]
            exports = [file.library.exports for path in paths for file in self._read(holder, path)]
            for file in self._read(name, user):
                for symbol in file.library.imports:
                    if any(table.has(symbol.name) for table in exports):
                        yield symbol.name, holder

    def _outside_needs(self, name: str) -> Iterator[tuple[str, str]]:
        """Each library that names another distribution's, with that distribution."""
        for user in _for_this_system(self._environment.distributions[name]):
            yield from ((user, holder) for holder, _ in self._needs(name, user) if holder != name)

    def _read_needs(self, name: str, path: str) -> list[tuple[str, str]]:
        """Where the libraries are that a library needs, as far as some distribution has them."""
        distribution = self._environment.distributions[name]
        try:
            needed = _checked_needs(distribution, path)
        except InputError:
            return []

        def rank(holder: tuple[str, str]) -> tuple[bool, bool]:
            required = (normalize(requirement.name) for requirement in distribution.requirements)
            return holder[0] == name, holder[0] != name and holder[0] in required

        places = []
        for library in needed:
            holders = self._holders.get(file_name(library).lower())
            if holders and not is_runtime_library(library) and not is_tensorflow_library(library):
                places.append(max(holders, key=rank))
        return list(dict.fromkeys(places))

    def _read_library(self, name: str, path: str) -> list[LibraryFile]:
        try:
            libraries = read_file(self._environment.distributions[name].site / path)
        except InputError:
            return []
        return [
            LibraryFile(path, library)
            for library in libraries
            if SYSTEM_OF_FORMAT[library.format] == HOST_SYSTEM
        ]

    def _read_tensorflow(self) -> Supplier | None:
        folder = self._environment.tensorflow_folder
        if folder:
            with suppress(InputError):
                is_global = (folder / GLOBAL_FLAGS_FILE).exists()
                return tensorflow_supplier(read_tensorflow(folder), is_global)
        return None


def _unexcused(
    distribution: Distribution, linked: Mapping[str, list[LinkProblem]]
) -> dict[str, list[LinkProblem]]:
    """The libraries that have problems, but for those that the package works without."""
    failed = [path for path in linked if linked[path]]
    excused = excuses(
        failed,
        linked.keys() - failed,
        never_loaded(failed, distribution.files, lambda file: chunks_of(distribution.site / file)),
        lambda path: all(is_gpu_runtime_symbol(problem.name) for problem in linked[path]),
    )
    return {path: linked[path] for path in failed if path not in excused}


def _for_this_system(distribution: Distribution) -> list[str]:
    """Its libraries. Op packages call theirs .so on every system."""
    files = distribution.libraries
    return [file for file in files if file.endswith(".so") or is_library_name(file, HOST_SYSTEM)]


def _checked_needs(distribution: Distribution, file: str) -> list[str]:
    """The libraries that a file needs. Raises `InputError` if it is damaged or gone."""
    path = distribution.site / file
    if path.exists() and not path.is_file():
        return []
    needs = file_needs(path)
    # Wheels also hold links and linker scripts under such names, which are whole.
    row = distribution.record.get(file)
    if needs is None and row and row.size not in ("", str(path.stat().st_size)):
        raise InputError(f"{path} is not a shared library, and has changed since it was installed.")
    return needs or []


def _calls_load_op_library(distribution: Distribution) -> bool:
    sources = (distribution.site / file for file in distribution.files if file.endswith(".py"))
    return any(b"load_op_library" in chunk for path in sources for chunk in chunks_of(path))
