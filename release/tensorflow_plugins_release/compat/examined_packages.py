"""A package under examination: its libraries, and what it says of TensorFlow."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from tensorflow_plugins_loader.plugin import Plugin, PluginBuild
from tensorflow_plugins_loader.runtime.library_names import is_library_name, is_tensorflow_library
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..binaries.library import LibraryFile
from ..binaries.linker import load_groups
from ..binaries.op_packages import InstalledDistribution, as_op_package, chunks_of
from ..binaries.reader import read_member, read_with_dependencies, relative_path
from ..binaries.suppliers import ANY_TENSORFLOW
from ..binaries.usage import never_loaded
from ..platforms import Platform
from ..progress import Progress
from ..requirements import Requirement
from ..wheels.names import installed_path
from ..wheels.plugins import sound_plugins
from ..wheels.wheel import open_wheel
from .export_cache import CacheEntry, read_once

_WORTH_CACHING_BYTES = 32 << 20


@dataclass(frozen=True, eq=False)
class Package:
    """A plugin or an op package. Its paths are those of `LibraryFile`."""

    name: str
    version: str | None
    origin: Literal["file", "index", "installed"]
    files: tuple[LibraryFile, ...]
    requires: tuple[str, ...] = ()
    """Its Requires-Dist lines."""
    copies: tuple[str, ...] = ()
    """The libraries of TensorFlow's own that it ships. They are never read, nor linked against."""
    never_loaded: frozenset[str] = frozenset()
    unreadable: dict[str, str] = field(default_factory=dict)
    """A sentence on each library that cannot be read, by its path."""
    ranges: tuple[str, ...] = ()
    """The versions of TensorFlow that its manifests ask for."""
    builds: tuple[tuple[PluginBuild[str], ...], ...] = ()
    """The builds of each of its plugins that has some."""
    declared: frozenset[str] = frozenset()
    """The libraries that the loader opens."""
    source: Path | None = None
    """The wheel or library that it was read from, unless it is installed."""
    plugin_name: str | None = None
    wanted: Requirement | None = None
    """What the user asked for: this package, or one that keeps its libraries in this one."""
    inherited: tuple[str, ...] = ()
    """That package's requirements on TensorFlow."""

    @property
    def title(self) -> str:
        mark = "(installed)" if self.origin == "installed" else None
        return " ".join(filter(None, [self.plugin_name or self.name, self.version, mark]))

    @cached_property
    def examined(self) -> dict[Platform, list[LibraryFile]]:
        """The libraries that use TensorFlow and their dependencies, on each platform with some."""
        found = {}
        for platform in dict.fromkeys(file.platform for file in self.files):
            if groups := load_groups(self.on(platform), ANY_TENSORFLOW):
                found[platform] = list(dict.fromkeys(file for group in groups for file in group))
        return found

    @property
    def is_native(self) -> bool:
        """Whether it has anything to link against TensorFlow."""
        return bool(self.examined or self.unreadable)

    def on(self, platform: Platform) -> list[LibraryFile]:
        return [file for file in self.files if file.platform == platform]


def from_wheel(path: Path, progress: Progress) -> Package:
    with open_wheel(path) as wheel:
        spelled, version = wheel.name_and_version()
        name, archive = normalize(spelled), wheel.archive
        members = {installed_path(it) or it: member for it, member in wheel.files.items()}
        own, copies = _libraries_among(members)

        def read() -> CacheEntry:
            files: list[LibraryFile] = []
            for done, library in enumerate(own, 1):
                files += (LibraryFile(library, it) for it in read_member(archive, members[library]))
                progress(f"Reading {name} {version}", done, len(own))
            unused = never_loaded(_roots(files), members, lambda it: archive.chunks(members[it]))
            return CacheEntry(tuple(files), sorted(unused))

        large = sum(members[library].size for library in own) > _WORTH_CACHING_BYTES
        entry = read_once("plugin", path, read) if large else read()
        plugins = sound_plugins(wheel)
        requires = tuple(wheel.headers("Requires-Dist"))
    manifests = [(plugin.manifest, plugin.builds) for plugin in plugins if plugin.manifest]
    return Package(
        name,
        str(version),
        "file",
        entry.files,
        requires,
        copies,
        frozenset(entry.facts),
        ranges=tuple(manifest.tensorflow for manifest, _ in manifests if manifest.tensorflow),
        builds=tuple(
            tuple(map(PluginBuild, (build.tensorflow for build in manifest.builds), libraries))
            for manifest, libraries in manifests
            if libraries
        ),
        declared=frozenset(library for plugin in plugins for library in plugin.libraries),
        source=path,
    )


def from_library(path: Path) -> Package:
    """Its folder stands for `tensorflow-plugins`, one level below site-packages."""
    path = Path(os.path.abspath(path))
    files, unreadable = read_with_dependencies(path.parent.parent, [path], _is_own)
    if unreadable or not files:
        fallback = f"{path} is neither a wheel nor an ELF, Mach-O or PE shared library."
        raise InputError(next(iter(unreadable.values()), fallback))
    return Package(path.name, None, "file", files, source=path)


def from_installed(installed: InstalledDistribution | None, plugins: Sequence[Plugin]) -> Package:
    """A distribution with the plugins that it declares, or one plugin that belongs to none."""
    site = (
        installed.site
        if installed
        else (*plugins[0].libraries, plugins[0].location)[0].parent.parent
    )
    declared = [relative_path(site, it) for plugin in plugins for it in plugin.all_libraries]
    paths = [*declared, *(installed.sizes() if installed else ())]
    own, copies = _libraries_among(paths)
    unreadable = {
        plugin.name: f"{plugin}: {plugin.problem}" for plugin in plugins if plugin.problem
    }
    op_package = as_op_package(installed) if installed else None
    files: tuple[LibraryFile, ...] = ()
    if op_package or plugins:
        files, unread = read_with_dependencies(site, [site / path for path in own], _is_own)
        damaged = op_package.unreadable if op_package else {}
        unreadable |= unread | {relative_path(site, path): why for path, why in damaged.items()}
    unused = never_loaded([*_roots(files), *unreadable], paths, lambda it: chunks_of(site / it))
    unused -= {*declared, *(plugin.name for plugin in plugins)}
    return Package(
        installed.name if installed else plugins[0].name,
        installed.version if installed else None,
        "installed",
        files,
        tuple(installed.requires if installed else ()),
        copies,
        frozenset(unused),
        {path: why for path, why in unreadable.items() if path not in unused},
        ranges=tuple(plugin.tensorflow for plugin in plugins if plugin.tensorflow),
        builds=tuple(
            tuple(
                PluginBuild(it.tensorflow, tuple(relative_path(site, p) for p in it.libraries))
                for it in plugin.builds
            )
            for plugin in plugins
            if plugin.builds
        ),
        declared=frozenset(declared),
        plugin_name=plugins[0].name if len(plugins) == 1 else None,
    )


def _is_own(name: str) -> bool:
    return not is_tensorflow_library(name)


def _libraries_among(paths: Iterable[str]) -> tuple[list[str], tuple[str, ...]]:
    """The package's own libraries, and its copies of TensorFlow's."""
    libraries = list(filter(is_library_name, paths))
    return list(filter(_is_own, libraries)), tuple(filter(is_tensorflow_library, libraries))


def _roots(files: Sequence[LibraryFile]) -> list[str]:
    return [group[0].path for group in load_groups(files, ANY_TENSORFLOW)]
