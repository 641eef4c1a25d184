"""The plugin under examination: its libraries, and what it says of TensorFlow."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tensorflow_plugins_loader.runtime.library_names import is_library_name, is_tensorflow_library
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..binaries.reader import read_file, read_member
from ..binaries.search import LibraryFile
from ..binaries.suppliers import is_runtime_library
from ..platforms import Platform
from ..progress import Progress
from ..wheels.names import installed_path
from ..wheels.plugins import sound_plugins
from ..wheels.wheel import open_wheel
from .export_cache import CacheEntry, read_once
from .tensorflow_requirements import on_tensorflow

_WORTH_CACHING_BYTES = 32 << 20


@dataclass(frozen=True)
class Package:
    title: str
    files: tuple[LibraryFile, ...]
    copies: tuple[str, ...] = ()
    """The libraries of TensorFlow's own that it ships. They are never read, nor linked against."""
    ranges: tuple[str, ...] = ()
    """The versions of TensorFlow that its manifests ask for."""
    requires: tuple[str, ...] = ()
    wheel: str | None = None

    @property
    def platforms(self) -> list[Platform]:
        return list(dict.fromkeys(file.platform for file in self.files))

    def on(self, platform: Platform) -> list[LibraryFile]:
        return [file for file in self.files if file.platform == platform]


def from_wheel(path: Path, progress: Progress) -> Package:
    with open_wheel(path) as wheel:
        name, version = wheel.name_and_version()
        title = f"{normalize(name)} {version}"
        members = {installed_path(name) or name: member for name, member in wheel.files.items()}
        own, copies = _libraries_among(members)

        def read() -> CacheEntry:
            files: list[LibraryFile] = []
            for done, name in enumerate(own, 1):
                files += (LibraryFile(name, it) for it in read_member(wheel.archive, members[name]))
                progress(f"Reading {title}", done, len(own))
            return CacheEntry(tuple(files))

        large = sum(members[name].size for name in own) > _WORTH_CACHING_BYTES
        entry = read_once("plugin", path, read) if large else read()
        manifests = (plugin.manifest for plugin in sound_plugins(wheel))
        ranges = tuple(it.tensorflow for it in manifests if it and it.tensorflow)
        requires = on_tensorflow(wheel.headers("Requires-Dist"))
    return Package(title, entry.files, copies, ranges, requires, path.name)


def from_library(path: Path) -> Package:
    """Its folder stands for `tensorflow-plugins`, one level below site-packages."""
    path = Path(os.path.abspath(path))
    files = _from_disk(path.parent.parent, [path])
    if not files:
        raise InputError(f"{path} is neither a wheel nor an ELF, Mach-O or PE shared library.")
    return Package(path.name, files)


def from_installed(name: str) -> Package | None:
    """The installed plugin, or distribution of plugins, that has this name."""
    from tensorflow_plugins_loader.discovery import discover

    plugins, name = discover(), normalize(name)
    named = [p for p in plugins if p.name == name] or [p for p in plugins if p.distribution == name]
    if not named:
        return None
    plugin = named[0]
    if plugin.problem:
        raise InputError(f"The installed plugin {plugin.name} cannot be examined: {plugin.problem}")
    title = f"{plugin} (installed)"
    ranges = (plugin.tensorflow,) if plugin.tensorflow else ()
    if plugin.distribution is None:
        files = _from_disk(plugin.libraries[0].parent.parent, plugin.libraries)
        return Package(title, files, ranges=ranges)

    from importlib.metadata import distributions

    site = plugin.location
    owners = list(distributions(name=plugin.distribution, path=[str(site)]))
    own, copies = _libraries_among(str(file) for owner in owners for file in owner.files or ())
    requires = on_tensorflow(line for owner in owners for line in owner.requires or ())
    files = _from_disk(site, [*plugin.libraries, *(site / file for file in own)])
    return Package(title, files, copies, ranges, requires)


def _libraries_among(paths: Iterable[str]) -> tuple[list[str], tuple[str, ...]]:
    """The plugin's own, and copies of TensorFlow's."""
    libraries = [path for path in paths if is_library_name(path)]
    own = [path for path in libraries if not is_tensorflow_library(path)]
    return own, tuple(filter(is_tensorflow_library, libraries))


def _from_disk(site: Path, paths: Iterable[Path]) -> tuple[LibraryFile, ...]:
    """These libraries, and those that their search paths lead to."""
    pending = [Path(os.path.relpath(file, site)).as_posix() for file in paths]
    files: list[LibraryFile] = []
    seen: set[str] = set()
    for path in pending:
        if (real := os.path.realpath(site / path)) not in seen:
            seen.add(real)
            for library in read_file(site / path):
                files.append(LibraryFile(path, library))
                pending += _dependencies(site, files[-1])
    return tuple(files)


def _dependencies(site: Path, file: LibraryFile) -> Iterator[str]:
    for needed in file.library.needed:
        if not is_tensorflow_library(needed.name) and not is_runtime_library(needed.name):
            places = (place for place in file.places(needed.name) if os.path.isfile(site / place))
            if place := next(places, None):
                yield place
