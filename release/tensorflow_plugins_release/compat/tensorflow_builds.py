"""The libraries and symbols that a TensorFlow offers, read from its wheel or its folder.

Only `_pywrap_tensorflow_internal` and the libraries that it brings count, since those are the ones
loaded before any plugin.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS, is_indirect, tensorflow_in
from tensorflow_plugins_loader.runtime.libraries import file_name, is_library_name
from tensorflow_plugins_loader.runtime.names import (
    GLOBAL_FLAGS_FILE,
    RUNTIME_FILES,
    RUNTIME_MODULE,
)
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..binaries.installed import read_tensorflow, without_imports
from ..binaries.library import LibraryFile
from ..binaries.reader import read_member
from ..binaries.suppliers import Supplier, tensorflow_supplier
from ..environment import Distribution, distributions_in
from ..platforms import Platform
from ..progress import Progress
from ..wheels.wheel import Wheel, open_wheel
from .export_cache import CacheEntry, read_installed_once, read_once, recall
from .packages import on_tensorflow

OLDEST_SUPPORTED = (2, 15)

_ROLE = "tensorflow"
_UNKNOWN = ("tensorflow", "unknown")


@dataclass(frozen=True, eq=False)
class TensorFlowBuild:
    flavour: str
    version: str
    requires: tuple[str, ...]
    """A wheel's Requires-Dist lines."""
    global_symbols: bool
    """Whether an ELF plugin sees its libraries without naming them."""
    files: tuple[LibraryFile, ...]
    """The libraries that `import tensorflow` loads before any plugin. A stub wheel has none."""
    wheel: str
    """The name of the wheel that was read, or the path of the folder."""
    installed: bool = False
    """Whether it is the TensorFlow of the environment that is examined."""
    folder: Path | None = None

    def __str__(self) -> str:
        return f"{self.flavour} {self.version}"

    @property
    def pin(self) -> str:
        return f"{self.flavour}=={self.version}"

    def on(self, platform: Platform) -> Supplier:
        files = [file for file in self.files if file.platform == platform]
        return tensorflow_supplier(files, self.global_symbols)


def read_build(wheel: Path, progress: Progress, sha256: str | None = None) -> TensorFlowBuild:
    return _build(read_once(_ROLE, wheel, lambda: _read(wheel, progress), sha256), wheel.name)


def known_build(wheel: str, sha256: str) -> TensorFlowBuild | None:
    """The build in a wheel that was downloaded before."""
    entry = recall(_ROLE, sha256)
    return _build(entry, wheel) if entry else None


def package_folder(path: Path) -> Path | None:
    """The `tensorflow` package that a folder is, or that it holds as site-packages or a prefix."""
    if not path.is_dir():
        return None
    sites = [path, path / "Lib" / "site-packages", *sorted(path.glob("lib/python3*/site-packages"))]
    folders = [path, *(site / "tensorflow" for site in sites)]
    for folder in folders:
        if any((folder / name).is_file() for name in RUNTIME_FILES):
            return folder
    return None


def read_folder(folder: Path, progress: Progress, installed: bool) -> TensorFlowBuild:
    """An installed TensorFlow. One that has no metadata counts as `tensorflow` of any version."""
    folder = folder.absolute()
    flavour = next(iter(flavours_beside(folder)), None)
    name, version = (flavour.name, flavour.version) if flavour else _UNKNOWN

    def read() -> CacheEntry:
        progress(f"Reading {name} {version}", 0, 1)
        files = read_tensorflow(folder)
        progress(f"Reading {name} {version}", 1, 1)
        return CacheEntry(files)

    files = read_installed_once(folder, read).files
    is_global = (folder / GLOBAL_FLAGS_FILE).exists()
    return TensorFlowBuild(name, version, (), is_global, files, str(folder), installed, folder)


def flavours_beside(folder: Path | None) -> list[Distribution]:
    """The distributions installed into a `tensorflow` package. The one it counts as is first."""
    if folder is None:
        return []
    present = distributions_in(folder.parent)
    found = [distribution for distribution in present if distribution.name in FLAVOURS]
    found = found or [distribution for distribution in present if distribution.is_tensorflow]
    last = tensorflow_in(folder)
    return sorted(found, key=lambda d: (is_indirect(d.name), last and d.name != last.flavour))


def _build(entry: CacheEntry, wheel: str) -> TensorFlowBuild:
    name, version, requires, global_symbols = entry.facts
    return TensorFlowBuild(name, version, tuple(requires), global_symbols, entry.files, wheel)


def _read(path: Path, progress: Progress) -> CacheEntry:
    with open_wheel(path) as wheel:
        spelled, version = wheel.name_and_version()
        name, requires = normalize(spelled), wheel.headers("Requires-Dist")
        files = tuple(_runtime(wheel, partial(progress, f"Reading {name} {version}")))
    if not files and not (name in FLAVOURS and on_tensorflow(requires)):
        raise InputError(
            f"{path.name} is not a build of TensorFlow: "
            f"it has no library tensorflow/{RUNTIME_MODULE}."
        )
    is_global = f"tensorflow/{GLOBAL_FLAGS_FILE}" in wheel.installed
    return CacheEntry(files, [name, str(version), requires, is_global])


def _runtime(wheel: Wheel, progress: Callable[[int, int], None]) -> Iterator[LibraryFile]:
    """TensorFlow's main extension module, and its dependencies inside the wheel."""
    by_name = {
        file_name(path).lower(): path
        for path in wheel.installed
        if path.startswith("tensorflow/") and is_library_name(path)
    }
    paths = [f"tensorflow/{name}" for name in RUNTIME_FILES]
    paths = [path for path in paths if path in wheel.installed]
    for done, path in enumerate(paths):  # It grows as libraries name others.
        progress(done, len(paths))
        for library in read_member(wheel.archive, wheel.installed[path]):
            yield without_imports(LibraryFile(path, library))
            for needed in library.needed:
                found = by_name.get(file_name(needed.name).lower())
                if found and found not in paths:
                    paths.append(found)
    progress(len(paths), len(paths))
