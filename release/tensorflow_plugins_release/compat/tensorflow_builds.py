"""The libraries and symbols that a TensorFlow offers, read from its wheel or its folder."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS, tensorflow_folder
from tensorflow_plugins_loader.runtime.library_names import file_name, is_library_name
from tensorflow_plugins_loader.runtime.private_paths import (
    GLOBAL_FLAGS_FILE,
    RUNTIME_FILES,
    RUNTIME_MODULE,
)
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..binaries.library import LibraryFile
from ..binaries.reader import read_member, read_with_dependencies
from ..progress import Progress
from ..wheels.wheel import Wheel, open_wheel
from .declared_ranges import on_tensorflow
from .environment import flavours_beside
from .export_cache import CacheEntry, read_installed_once, read_once, recall

OLDEST_SUPPORTED = (2, 15)

_ROLE = "tensorflow"
_UNKNOWN = ("tensorflow", "unknown")


@dataclass(frozen=True, eq=False)
class TensorFlowBuild:
    flavour: str
    version: str
    requires: tuple[str, ...]
    """Its Requires-Dist lines."""
    global_symbols: bool
    """Whether an ELF plugin sees its libraries without naming them."""
    files: tuple[LibraryFile, ...]
    """The libraries that `import tensorflow` loads before any plugin. A stub wheel has none."""
    wheel: str
    """The name of the wheel that was read, or the path of the folder."""
    installed: bool = False
    """Whether it is the TensorFlow that this Python imports."""
    folder: Path | None = None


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
    return next((it for it in folders if any((it / f).is_file() for f in RUNTIME_FILES)), None)


def read_folder(folder: Path, progress: Progress) -> TensorFlowBuild:
    """An installed TensorFlow. One that has no metadata counts as `tensorflow` of any version."""
    folder = folder.absolute()
    site, runtime = folder.parent, [folder / name for name in RUNTIME_FILES]
    flavour = next(iter(flavours_beside(folder).values()), None)
    name, version = (flavour.name, flavour.version) if flavour else _UNKNOWN

    def read() -> CacheEntry:
        progress(f"Reading {name} {version}", 0, 1)
        files, unreadable = read_with_dependencies(site, filter(Path.is_file, runtime))
        progress(f"Reading {name} {version}", 1, 1)
        if unreadable or not files:
            cause = " ".join(unreadable.values()) or f"It has no library {RUNTIME_MODULE}."
            raise InputError(f"The TensorFlow in {folder} cannot be examined. {cause}")
        return CacheEntry(tuple(map(_without_imports, files)))

    files = read_installed_once(folder, read).files
    running = tensorflow_folder()
    installed = running is not None and running.resolve() == folder.resolve()
    is_global = (folder / GLOBAL_FLAGS_FILE).exists()
    requires = tuple(flavour.requires if flavour else ())
    return TensorFlowBuild(
        name, version, requires, is_global, files, str(folder), installed, folder
    )


def _without_imports(file: LibraryFile) -> LibraryFile:
    return replace(file, library=replace(file.library, imports=()))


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
    paths = [path for name in RUNTIME_FILES if (path := f"tensorflow/{name}") in wheel.installed]
    for done, path in enumerate(paths):  # It grows as libraries name others.
        progress(done, len(paths))
        for library in read_member(wheel.archive, wheel.installed[path]):
            yield _without_imports(LibraryFile(path, library))
            for needed in library.needed:
                found = by_name.get(file_name(needed.name).lower())
                if found and found not in paths:
                    paths.append(found)
    progress(len(paths), len(paths))
