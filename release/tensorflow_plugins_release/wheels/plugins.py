"""The TensorFlow plugins that a wheel declares, as the loader would find them after install."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from typing import NamedTuple

from tensorflow_plugins_loader.discovery.entry_points import plugin_targets
from tensorflow_plugins_loader.manifest import PluginManifest, parse_manifest
from tensorflow_plugins_loader.runtime.libraries import is_scanned
from tensorflow_plugins_loader.runtime.names import ENTRY_POINT_GROUP, MANIFEST_FILE, PLUGIN_FOLDER
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..platforms import SYSTEM_OF_FORMAT
from .archive import ArchiveError
from .wheel import Wheel


class DeclaredPlugin(NamedTuple):
    """A plugin that an entry point declares, or the wheel's libraries in the plugin folder."""

    name: str
    libraries: tuple[str, ...] = ()
    """Paths under site-packages, of every build. The wheel may lack one that is listed."""
    initializer: str | None = None
    """`module` or `module:function`."""
    manifest: PluginManifest | None = None
    declared_in: str | None = None
    """The member that says so: its plugin.toml, else entry_points.txt. None for the folder."""
    problem: str | None = None
    """Why the loader could not read that member: the rest of a sentence that starts with it."""
    builds: tuple[tuple[str, ...], ...] = ()
    """For each of a manifest's builds, the libraries that load if it is chosen."""


def declared_plugins(wheel: Wheel) -> list[DeclaredPlugin]:
    """Every plugin of the wheel. One that is badly declared comes with a `problem`."""
    project = wheel.file_name.project if wheel.file_name else PLUGIN_FOLDER
    plugins = _from_entry_points(wheel, project)
    scanned = _scanned_libraries(wheel)
    if scanned:
        plugins.append(DeclaredPlugin(project, scanned))
    return plugins


def sound_plugins(wheel: Wheel) -> list[DeclaredPlugin]:
    """Like `declared_plugins`, but raises `InputError` for a plugin that is badly declared."""
    plugins = declared_plugins(wheel)
    for plugin in plugins:
        if plugin.problem:
            raise InputError(f"{plugin.declared_in} in {wheel.archive.origin} {plugin.problem}.")
    return plugins


def _from_entry_points(wheel: Wheel, project: str) -> list[DeclaredPlugin]:
    blank = DeclaredPlugin(project, declared_in=wheel.info("entry_points.txt"))
    try:
        data = wheel.read_info("entry_points.txt")
        if ENTRY_POINT_GROUP.encode() not in data:
            return []
        targets = plugin_targets(data)
    except ArchiveError as error:
        return [blank._replace(problem=error.cause)]
    except ValueError as error:
        return [blank._replace(problem=str(error))]
    return [
        _from_target(wheel, blank._replace(name=normalize(name)), module, function)
        for name, module, function in targets
    ]


def _from_target(
    wheel: Wheel, plugin: DeclaredPlugin, module: str, function: str | None
) -> DeclaredPlugin:
    package = module.replace(".", "/")
    member = wheel.installed.get(f"{package}/{MANIFEST_FILE}")
    if function or member is None:
        return plugin._replace(initializer=f"{module}:{function}" if function else module)
    plugin = plugin._replace(declared_in=member.name)
    try:
        manifest = parse_manifest(wheel.archive.read(member, 1 << 20), "")
    except ArchiveError as error:
        return plugin._replace(problem=error.cause)
    except InputError as error:
        cause = str(error).strip(" .")
        return plugin._replace(problem=f"is invalid{cause}" if cause[0] == ":" else cause)

    def located(paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(posixpath.normpath(f"{package}/{path}") for path in paths)

    return plugin._replace(
        libraries=located(manifest.all_libraries),
        initializer=manifest.initialize,
        manifest=manifest,
        builds=tuple(located((*manifest.libraries, *each.libraries)) for each in manifest.builds),
    )


def _scanned_libraries(wheel: Wheel) -> tuple[str, ...]:
    """The files in the plugin folder that TensorFlow loads on a system that the wheel is for."""
    platforms = wheel.file_name.platforms if wheel.file_name else []
    desktops = set(SYSTEM_OF_FORMAT.values())
    systems = desktops.intersection(platform.system for platform in platforms) or desktops
    folder = f"{PLUGIN_FOLDER}/"
    names = sorted(path[len(folder) :] for path in wheel.installed if path.startswith(folder))
    return tuple(
        folder + name
        for name in names
        if "/" not in name and any(is_scanned(name, system) for system in systems)
    )
