"""A package under examination: its libraries, and what it says of TensorFlow.

It is read from a wheel, from a loose library, or from an environment.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from tensorflow_plugins_loader.plugin import Plugin, PluginBuild
from tensorflow_plugins_loader.runtime.flavours import FLAVOURS, in_range
from tensorflow_plugins_loader.runtime.libraries import is_library_name, is_tensorflow_library
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..binaries.installed import tensorflow_users
from ..binaries.library import LibraryFile
from ..binaries.linker import load_groups
from ..binaries.reader import read_member, read_with_dependencies, relative_path
from ..binaries.suppliers import ANY_TENSORFLOW
from ..binaries.usage import chunks_of, never_loaded
from ..environment import Distribution, Environment
from ..platforms import Platform
from ..progress import Progress
from ..requirements import (
    Requirement,
    extras_in,
    marker_holds,
    parse_requirement,
    required_name,
    simplify_marker,
)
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
    environment: Environment | None = None
    """Where it is installed."""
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
            groups = load_groups(self.on(platform), ANY_TENSORFLOW)
            if groups:
                found[platform] = list(dict.fromkeys(file for group in groups for file in group))
        return found

    @property
    def is_native(self) -> bool:
        """Whether it has anything to link against TensorFlow."""
        return bool(self.examined or self.unreadable)

    def on(self, platform: Platform) -> list[LibraryFile]:
        return [file for file in self.files if file.platform == platform]


class InstalledPackages:
    """The op packages and plugins of an environment. Each is read once, when it is asked for."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self._read = cache(self._read_package)

    @cached_property
    def native_names(self) -> list[str]:
        """The op packages, and the plugins that have libraries."""
        distributions = self.environment.distributions
        names = {name for name in distributions if tensorflow_users(distributions[name])}
        names.update(_owner(plugin) for plugin in self._plugins if plugin.all_libraries)
        return sorted(names)

    def get(self, name: str) -> Package | None:
        """The plugin of that name, or else the distribution."""
        owners = (_owner(plugin) for plugin in self._plugins if plugin.name == name)
        return self._read(next(owners, name))

    def _read_package(self, name: str) -> Package | None:
        distribution = self.environment.distributions.get(name)
        plugins = [plugin for plugin in self._plugins if _owner(plugin) == name]
        if not (distribution or plugins):
            return None
        return replace(_from_installed(distribution, plugins), environment=self.environment)

    @cached_property
    def _plugins(self) -> list[Plugin]:
        return self.environment.plugins()


def from_wheel(path: Path, progress: Progress) -> Package:
    with open_wheel(path) as wheel:
        spelled, version = wheel.name_and_version()
        name, archive = normalize(spelled), wheel.archive
        members = {installed_path(file) or file: member for file, member in wheel.files.items()}
        own, copies = _libraries_among(members)

        def read() -> CacheEntry:
            files: list[LibraryFile] = []
            for done, file in enumerate(own, 1):
                libraries = read_member(archive, members[file], "own calls")
                files += (LibraryFile(file, library) for library in libraries)
                progress(f"Reading {name} {version}", done, len(own))
            unused = never_loaded(_roots(files), members, lambda f: archive.chunks(members[f]))
            return CacheEntry(tuple(files), sorted(unused))

        is_large = sum(members[file].size for file in own) > _WORTH_CACHING_BYTES
        entry = read_once("plugin", path, read) if is_large else read()
        plugins = sound_plugins(wheel)
        requires = tuple(wheel.headers("Requires-Dist"))
    ranges, builds = [], []
    for plugin in plugins:
        if plugin.manifest and plugin.manifest.tensorflow:
            ranges.append(plugin.manifest.tensorflow)
        if plugin.manifest and plugin.builds:
            versions = [build.tensorflow for build in plugin.manifest.builds]
            builds.append(tuple(map(PluginBuild, versions, plugin.builds)))
    return Package(
        name,
        str(version),
        "file",
        entry.files,
        requires,
        copies,
        never_loaded=frozenset(entry.facts),
        ranges=tuple(ranges),
        builds=tuple(builds),
        declared=frozenset(library for plugin in plugins for library in plugin.libraries),
        source=path,
    )


def from_library(path: Path) -> Package:
    """Its folder stands for `tensorflow-plugins`, one level below site-packages."""
    path = Path(os.path.abspath(path))
    files, unreadable = read_with_dependencies(path.parent.parent, [path], _is_own, "own calls")
    if unreadable or not files:
        fallback = f"{path} is neither a wheel nor an ELF, Mach-O or PE shared library."
        raise InputError(next(iter(unreadable.values()), fallback))
    return Package(path.name, None, "file", files, source=path)


def _from_installed(distribution: Distribution | None, plugins: Sequence[Plugin]) -> Package:
    """A distribution with the plugins that it declares, or one plugin that belongs to none."""
    if distribution:
        site = distribution.site
    else:
        site = (*plugins[0].libraries, plugins[0].location)[0].parent.parent

    def relative(libraries: Iterable[Path]) -> tuple[str, ...]:
        return tuple(relative_path(site, library) for library in libraries)

    declared = relative(library for plugin in plugins for library in plugin.all_libraries)
    paths = [*declared, *(distribution.files if distribution else ())]
    own, copies = _libraries_among(paths)
    users = tensorflow_users(distribution) if distribution else None
    files: tuple[LibraryFile, ...] = ()
    unreadable: dict[str, str] = {}
    if users or plugins:
        libraries = [site / path for path in own]
        files, unreadable = read_with_dependencies(site, libraries, _is_own, "own calls")
    if users:
        unreadable |= {relative_path(site, path): why for path, why in users.unreadable.items()}
    unused = never_loaded([*_roots(files), *unreadable], paths, lambda f: chunks_of(site / f))
    unused -= set(declared)
    faults = {plugin.name: f"{plugin}: {plugin.problem}" for plugin in plugins if plugin.problem}
    return Package(
        distribution.name if distribution else plugins[0].name,
        distribution.version if distribution else None,
        "installed",
        files,
        tuple(map(str, distribution.requirements if distribution else ())),
        copies,
        never_loaded=frozenset(unused),
        unreadable=faults | {path: why for path, why in unreadable.items() if path not in unused},
        ranges=tuple(plugin.tensorflow for plugin in plugins if plugin.tensorflow),
        builds=tuple(
            tuple(PluginBuild(b.tensorflow, relative(b.libraries)) for b in plugin.builds)
            for plugin in plugins
            if plugin.builds
        ),
        declared=frozenset(declared),
        plugin_name=plugins[0].name if len(plugins) == 1 else None,
    )


def applicable(
    lines: Iterable[str], platform: Platform, python: str, extras: Collection[str] = ()
) -> list[Requirement]:
    """The valid Requires-Dist lines that an install with those extras follows."""

    def settle_extra(comparison: str) -> bool | None:
        asked = extras_in(comparison)
        return not asked.isdisjoint(extras) if asked else None

    found = []
    for requirement in parsed(lines):
        with suppress(InputError):
            marker = requirement.marker and simplify_marker(requirement.marker, settle_extra)
            if marker is not None and marker_holds(marker, platform, python):
                found.append(requirement)
    return found


def parsed(lines: Iterable[str]) -> list[Requirement]:
    """The valid ones of these requirements, whatever their markers."""
    found = []
    for line in lines:
        with suppress(ValueError):
            found.append(parse_requirement(line))
    return found


def on_tensorflow(lines: Iterable[str]) -> list[str]:
    """The requirements on flavours of TensorFlow. Raises `InputError` for an invalid one."""
    found = [line for line in lines if required_name(line) in FLAVOURS]
    for line in found:
        if not parsed([line]):
            raise InputError(f"The requirement {line!r} in the metadata is not valid.")
    return found


def rules_out(lines: Iterable[str], tensorflow: str) -> bool:
    """Whether they state ranges of TensorFlow, and none has this version.

    Those of extras count too: many op packages state their range only there.
    """
    ranges = [str(r.specifier) for r in parsed(lines) if r.name in FLAVOURS and r.specifier]
    return bool(ranges) and not any(in_range(tensorflow, specifier) for specifier in ranges)


def _owner(plugin: Plugin) -> str:
    return plugin.distribution or plugin.name


def _is_own(name: str) -> bool:
    return not is_tensorflow_library(name)


def _libraries_among(paths: Iterable[str]) -> tuple[list[str], tuple[str, ...]]:
    """The package's own libraries, and its copies of TensorFlow's."""
    libraries = list(filter(is_library_name, paths))
    return list(filter(_is_own, libraries)), tuple(filter(is_tensorflow_library, libraries))


def _roots(files: Sequence[LibraryFile]) -> list[str]:
    return [group[0].path for group in load_groups(files, ANY_TENSORFLOW)]
