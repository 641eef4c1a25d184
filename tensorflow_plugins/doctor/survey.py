"""What the files of an environment show without running anything.

None of it is a problem by itself. It tells which modules are worth importing (`jobs.py`), and
explains an import that has failed (`causes.py`).
"""

from __future__ import annotations

import mmap
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from pathlib import Path

from packaging.requirements import Requirement

from tensorflow_plugins_loader.runtime.flavours import are_mixed, is_flavour
from tensorflow_plugins_loader.runtime.libraries import is_library_name
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_release.binaries.installed import InstalledLibraries
from tensorflow_plugins_release.binaries.reader import file_needs
from tensorflow_plugins_release.environment import Distribution, Environment
from tensorflow_plugins_release.versions import satisfies

_TAGGED_EXTENSION = re.compile(r"\.(cpython-\d+|cp\d+|pypy\d+)[\w-]*\.(so|pyd)$")
_NUMPY_1_IMPORT = re.compile(rb"numpy\.core\.(_multiarray_umath|multiarray failed)")
_MAX_BINDINGS_BYTES = 8 << 20
"""A small library may hold the bindings, as pyarrow's does. Larger ones are slow to search."""
_GENERATED_VERSION = re.compile(
    rb"ValidateProtobufRuntimeVersion\([^,]+,\s*(\d+),\s*(\d+),\s*(\d+)"
)
_GENERATED_HEADER_BYTES = 4096
# Modules that are not for users to import. Doing so could run anything.
_STRAY_NAME = re.compile(r"\b(tests?|testing|docs?|examples?|benchmarks?|scripts|setup|conftest)\b")


@dataclass(frozen=True)
class Overlap:
    """Two distributions that list the same code files with other contents."""

    overwritten: Distribution
    winner: Distribution
    """The one whose files are on the disk."""
    files: tuple[str, ...]

    @property
    def is_harmful(self) -> bool:
        """Whether native code was replaced, which the Python code around it cannot do without."""
        pair = (self.overwritten, self.winner)
        if self.overwritten.name == self.winner.name:  # An upgrade left the old metadata behind.
            return False
        if all(is_flavour(distribution.name) for distribution in pair):
            return are_mixed([(distribution.name, distribution.version) for distribution in pair])
        return any(map(is_library_name, self.files))


class Survey:
    """The facts of one environment. Each is worked out once, when first asked for."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.libraries = InstalledLibraries(environment)
        self.damaged = cache(self._damaged)
        self.built_for_numpy_1 = cache(self._built_for_numpy_1)

    def owner(self, file: str) -> Distribution | None:
        """The distribution of a file in a traceback. Cython's are relative, and not installed."""
        beside = os.path.join(os.path.dirname(file), "__init__.py")
        for site, owners in self._owners.items():
            for path in (file, beside):
                relative = path.removeprefix(f"{site}{os.sep}").replace(os.sep, "/")
                if relative in owners:
                    return owners[relative][0]
        return None

    @cached_property
    def _owners(self) -> dict[Path, dict[str, list[Distribution]]]:
        """For each site, the distributions that list each file."""
        owners: dict[Path, dict[str, list[Distribution]]] = defaultdict(dict)
        for distribution in self.environment.installed:
            in_site = owners[distribution.site]
            for file in distribution.files:
                in_site.setdefault(file, []).append(distribution)
        return owners

    @cached_property
    def overlaps(self) -> list[Overlap]:
        shared: dict[tuple[Distribution, Distribution], list[str]] = defaultdict(list)
        for owners in self._owners.values():
            for file, sharing in owners.items():
                if len(sharing) > 1 and is_code(file):
                    for one, other in combinations(sharing, 2):
                        rows = {one.record.get(file), other.record.get(file)}
                        if len(rows) == 2 and None not in rows:
                            shared[one, other].append(file)
        overlaps = []
        for (one, other), files in shared.items():
            files.sort(key=lambda file: not is_library_name(file))
            if is_changed(other, files[0]):
                one, other = other, one
            overlaps.append(Overlap(one, other, tuple(files)))
        return overlaps

    @cached_property
    def roots(self) -> set[str]:
        """What the user installed: all that nothing requires, or only a circle of such."""
        installed, required_by = self.environment.distributions, self.environment.required_by
        unrequired = installed.keys() - required_by.keys()
        reached = set(unrequired)
        while True:
            further = {name for name, by in required_by.items() if by & reached} - reached
            if not further:
                break
            reached |= further
        roots = unrequired | (installed.keys() - reached)
        return {name for name in roots if not installed[name].is_conda_dependency}

    def unmet(self, distribution: Distribution) -> list[Requirement]:
        """Its requirements that are missing or have another version. Any flavour is TensorFlow."""
        unmet = []
        for requirement in self.environment.requirements_of(distribution):
            installed = self.installed_for(requirement)
            if installed is None or not satisfies(installed.version, requirement.specifier):
                unmet.append(requirement)
        return unmet

    @cached_property
    def absent(self) -> dict[str, list[Distribution]]:
        """For each name that is required and not installed, the distributions that require it."""
        installed = self.environment.distributions
        return {
            name: [installed[user] for user in users]
            for name, users in self.environment.required_by.items()
            if name not in installed and not (self.tensorflow and is_flavour(name))
        }

    def installed_for(self, requirement: Requirement) -> Distribution | None:
        installed = self.environment.distributions.get(normalize(requirement.name))
        return installed or (self.tensorflow if is_flavour(requirement.name) else None)

    @cached_property
    def tensorflow(self) -> Distribution | None:
        """The distribution of the TensorFlow that would be imported."""
        found, folder = self.environment.tensorflow, self.environment.tensorflow_folder
        if found and found.flavour in self.environment.distributions:
            return self.environment.distributions[found.flavour]
        return self.owner(str(folder / "__init__.py")) if folder else None

    def meant_by(self, names: Iterable[str]) -> set[str]:
        """A user's names, normalised. "tensorflow" also means the flavour that is installed."""
        meant = set(map(normalize, names))
        if self.tensorflow and "tensorflow" in meant:
            meant.add(self.tensorflow.name)
        return meant

    def _damaged(self, distribution: Distribution) -> list[str]:
        """Its files that are gone, and its libraries that have changed and are none any more."""
        if distribution.is_editable:
            return []
        listings: dict[str, set[str]] = {}
        damaged = []
        for file in distribution.record:
            folder, _, name = file.rpartition("/")
            if folder not in listings:
                listings[folder] = _listing(distribution.site / folder)
            # Bytecode comes and goes, and can stand in for its source.
            is_there = name in listings[folder] or f"{name}c" in listings[folder]
            if not is_there and not name.endswith(".pyc") and not file.startswith(".."):
                damaged.append(file)
        return damaged + [file for file in distribution.libraries if _is_cut(distribution, file)]

    def has_lost_code(self, distribution: Distribution) -> bool:
        return any(map(is_code, self.damaged(distribution)))

    def is_namespace(self, distribution: Distribution, module: str) -> bool:
        """Whether a package only holds other packages, as `nvidia` does, and they are all there.

        Each distribution in it lists its `__init__.py`, so uninstalling any of them removes that
        file. Python does as well without it.
        """
        folder = module.replace(".", "/")
        init = f"{folder}/__init__.py"
        code = list(filter(is_code, distribution.files))
        directly_inside = [file for file in code if file.rpartition("/")[0] == folder]
        lost = list(filter(is_code, self.damaged(distribution)))
        is_its_own = normalize(module) == distribution.name or code == [init]
        return directly_inside == lost == [init] and not is_its_own

    def for_another_python(self, distribution: Distribution) -> list[str]:
        """Its extension modules, if each is named for another interpreter."""
        if b"py3-none" in distribution.read("WHEEL"):  # Then they are optional accelerators.
            return []
        tagged = list(filter(_TAGGED_EXTENSION.search, distribution.libraries))
        return [] if any(map(self.is_extension, distribution.libraries)) else tagged

    def is_extension(self, file: str) -> bool:
        """Whether a file is named as only an extension module of this interpreter is."""
        return file.endswith(self.environment.extension_suffixes[:-1])

    def _built_for_numpy_1(self, distribution: Distribution) -> list[str]:
        """Its libraries that ask for NumPy 1's C interface alone, if NumPy is newer."""
        numpy = self.environment.distributions.get("numpy")
        if numpy is None or satisfies(numpy.version, "<2"):
            return []
        if distribution.name not in self.environment.required_by.get("numpy", ()):
            return []
        found = []
        for file in distribution.libraries:
            is_plain = file.rpartition("/")[2].startswith("lib") and not self.is_extension(file)
            with (
                suppress(OSError, ValueError),
                (distribution.site / file).open("rb") as opened,
                mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                if is_plain and len(content) > _MAX_BINDINGS_BYTES:
                    continue
                if content.find(b"numpy._core") < 0 and _NUMPY_1_IMPORT.search(content):
                    found.append(file)
        return found

    def newer_than_protobuf(self, distribution: Distribution) -> list[str]:
        """Its generated modules that protobuf will refuse, but for those with an older variant."""
        protobuf = self.environment.distributions.get("protobuf")
        if protobuf is None:
            return []
        newer, fitting = [], set()
        for file in distribution.files:
            if file.endswith("_pb2.py"):
                version = generated_for(distribution.site / file)
                if version and satisfies(protobuf.version, f"<{version}"):
                    newer.append(file)
                else:
                    fitting.add(os.path.basename(file))
        return [file for file in newer if os.path.basename(file) not in fitting]

    def main_module(self, distribution: Distribution) -> str | None:
        """The module that users import: the one of its own name, or else its largest."""
        if has_lost_project(distribution):
            return distribution.top_level[0]
        sizes: Counter[str] = Counter()
        for module in self.outermost_modules(distribution):
            if normalize(module) == distribution.name and "._" not in module:
                return module
            if not is_stray(module) and "__" not in module:
                sizes[module] += 1
        return max(sizes, key=lambda module: (module[0] != "_", sizes[module]), default=None)

    def submodules(self, distribution: Distribution, package: str) -> list[str]:
        """The public Python modules and packages that lie directly in one of its packages."""
        pattern = re.compile(rf"{package.replace('.', '/')}/([a-zA-Z]\w*)(/__init__)?\.py")
        matches = map(pattern.fullmatch, map(distribution.import_path, distribution.files))
        return sorted(f"{package}.{m[1]}" for m in matches if m and not is_stray(m[1]))

    def package_around(self, distribution: Distribution, file: str) -> str | None:
        """The outermost regular package around a file, or the module that it is.

        A module in a namespace package counts only if it has the distribution's name. Any other
        may be a script in a folder of data.
        """
        parts = file.split("/")
        for depth in range(1, len(parts)):
            init = "/".join([*parts[:depth], "__init__.py"])
            if self._lists(distribution, init):
                return module_of(distribution, init)
        module = module_of(distribution, file)
        if module is None or not (file.endswith(".py") or self.is_extension(file)):
            return None
        return module if "." not in module or normalize(module) == distribution.name else None

    def outermost_modules(self, distribution: Distribution) -> Iterator[str]:
        """For each code file, the package that holds it."""
        packages: dict[str, str | None] = {}
        for file in filter(is_code, distribution.files):
            folder = file.rpartition("/")[0] or file
            if not packages.get(folder):
                packages[folder] = self.package_around(distribution, file)
            module = packages[folder]
            if module:
                yield module

    def _lists(self, distribution: Distribution, file: str) -> bool:
        return distribution in self._owners[distribution.site].get(file, ())


def has_lost_project(distribution: Distribution) -> bool:
    """Whether it is an editable install whose folder was moved or deleted."""
    return distribution.project_folder is not None and not distribution.project_folder.exists()


def module_of(distribution: Distribution, file: str) -> str | None:
    """The name by which one of its code files is imported, if it can be."""
    parts = distribution.import_path(file).split("/")
    parts[-1] = parts[-1].partition(".")[0]
    if parts[-1] == "__init__":
        parts.pop()
    return ".".join(parts) if parts and all(map(str.isidentifier, parts)) else None


def is_code(file: str) -> bool:
    return file.endswith(".py") or (not file.endswith((".pyc", ".h")) and is_library_name(file))


def is_stray(module: str) -> bool:
    return _STRAY_NAME.search(module) is not None


def is_changed(distribution: Distribution, file: str) -> bool:
    """Whether a file on the disk differs from its RECORD."""
    row = distribution.record.get(file)
    path = distribution.site / file
    try:
        if row is None or not row.size:
            return False
        return str(path.stat().st_size) != row.size or row.contradicts(path.read_bytes())
    except OSError:
        return False


def generated_for(file: Path) -> str | None:
    """The oldest protobuf that a generated module accepts, where it says so."""
    with suppress(OSError), file.open("rb") as opened:
        found = _GENERATED_VERSION.search(opened.read(_GENERATED_HEADER_BYTES))
        return b".".join(found.groups()).decode() if found else None
    return None


def _is_cut(distribution: Distribution, file: str) -> bool:
    """Whether a library is smaller than recorded, and unreadable. `strip` leaves it readable."""
    row = distribution.record.get(file)
    path = distribution.site / file
    try:
        if row is None or not row.size.isdigit() or path.stat().st_size >= int(row.size):
            return False
        return file_needs(path) is None
    except OSError:
        return False
    except InputError:
        return True


def _listing(folder: Path) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()
