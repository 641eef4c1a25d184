"""The libraries and symbols that a TensorFlow wheel offers to plugins."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.runtime.library_names import file_name, is_library_name
from tensorflow_plugins_loader.runtime.private_paths import (
    GLOBAL_FLAGS_FILE,
    RUNTIME_FILES,
    RUNTIME_MODULE,
)
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..binaries.reader import read_member
from ..binaries.search import LibraryFile
from ..progress import Progress
from ..wheels.wheel import Wheel, open_wheel
from .export_cache import CacheEntry, read_once, recall
from .tensorflow_requirements import on_tensorflow

_ROLE = "tensorflow"


@dataclass(frozen=True)
class TensorFlowBuild:
    flavour: str
    version: str
    requires: tuple[str, ...]
    """Its requirements on other flavours, as written."""
    global_symbols: bool
    """Whether an ELF plugin sees its libraries without naming them."""
    files: tuple[LibraryFile, ...]
    """The libraries that `import tensorflow` loads before any plugin. A stub wheel has none."""
    wheel: str
    """The name of the file that was read."""


def read_build(wheel: Path, progress: Progress, sha256: str | None = None) -> TensorFlowBuild:
    return _build(read_once(_ROLE, wheel, lambda: _read(wheel, progress), sha256), wheel.name)


def known_build(wheel: str, sha256: str) -> TensorFlowBuild | None:
    """The build in a wheel that was downloaded before."""
    entry = recall(_ROLE, sha256)
    return _build(entry, wheel) if entry else None


def _build(entry: CacheEntry, wheel: str) -> TensorFlowBuild:
    name, version, requires, global_symbols = entry.facts
    return TensorFlowBuild(name, version, tuple(requires), global_symbols, entry.files, wheel)


def _read(path: Path, progress: Progress) -> CacheEntry:
    with open_wheel(path) as wheel:
        spelled, version = wheel.name_and_version()
        name, requires = normalize(spelled), on_tensorflow(wheel.headers("Requires-Dist"))
        files = tuple(_runtime(wheel, partial(progress, f"Reading {name} {version}")))
    if not files and not (name in FLAVOURS and requires):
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
            yield LibraryFile(path, replace(library, imports=()))
            for needed in library.needed:
                found = by_name.get(file_name(needed.name).lower())
                if found and found not in paths:
                    paths.append(found)
    progress(len(paths), len(paths))
