"""Plugins that entry points declare, and the plugin.toml of their packages.

A package is located without being imported. This module is imported only once a distribution is
known to have such an entry point, because `importlib.metadata` is slow to import. That is the
standard library's copy: the backport replaces the standard finder for the user's whole program.
"""

from __future__ import annotations

import importlib.metadata
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from ..plugin import Plugin, PluginBuild
from ..runtime.names import ENTRY_POINT_GROUP, MANIFEST_FILE
from ..support.errors import InputError
from ..support.files import read_small
from ..support.names import normalize
from .sites import ImportPath, Site, ZipSite

_ADVICE = "Reinstall it, and tell its maintainers if this stays."


class _OneFile(importlib.metadata.Distribution):
    """A distribution that gives these bytes for whichever file is asked of it."""

    def __init__(self, data: bytes) -> None:
        self._text = data.decode("utf-8-sig", "replace")

    def read_text(self, filename: str) -> str:
        return self._text

    def locate_file(self, path: object) -> NoReturn:
        raise NotImplementedError


def plugin_targets(data: bytes) -> list[tuple[str, str, str | None]]:
    """The name, module and function of each plugin in an entry_points.txt.

    The message of the `ValueError` for a malformed file is meant to follow the file's name.
    """
    with suppress(ValueError, TypeError, AttributeError, AssertionError):
        points = _OneFile(data).entry_points.select(group=ENTRY_POINT_GROUP)
        if all(point.name for point in points):
            return [(point.name, point.module, point.attr) for point in points]
    raise ValueError(
        'has a line that is not of the form "name = module" or "name = module:function"'
    )


def entry_point_plugins(info: str, sites: Sequence[Site], import_path: ImportPath) -> list[Plugin]:
    """The plugins of one distribution. `sites` are its own site and all later ones.

    Its package is sought only there: an editable install adds its folder after its site, while
    the working folder, which must not stand in for the package, comes before.
    """
    site = sites[0]
    distribution, version = site.identity(info)
    blank = Plugin(distribution, "entry point", site.path, distribution, version)
    try:
        targets = plugin_targets(site.read(info, "entry_points.txt"))
    except ValueError as error:
        problem = f"{site.path / info / 'entry_points.txt'} {error}. {_ADVICE}"
        return [replace(blank, problem=problem)]

    plugins = []
    for name, module, function in targets:
        plugin = replace(blank, name=normalize(name))
        try:
            if function:
                plugin = replace(plugin, initializer=f"{module}:{function}")
            else:
                plugin = _from_package(plugin, module, sites, import_path)
        except InputError as error:
            plugin = replace(plugin, problem=f"{error} {_ADVICE}")
        except Exception as error:  # Import hooks and zip files may raise anything.
            problem = f"its package {module} cannot be read ({error}). {_ADVICE}"
            plugin = replace(plugin, problem=problem)
        plugins.append(plugin)
    return plugins


def _from_package(
    plugin: Plugin, package: str, sites: Sequence[Site], import_path: ImportPath
) -> Plugin:
    """Fill in a plugin from its package's manifest. Without one, the package is its initializer."""
    site = sites[0]
    parts = package.split(".")
    data = origin = None
    if isinstance(site, ZipSite):
        folders = [site.path.joinpath(*parts)]
        origin = folders[0] / MANIFEST_FILE
        data = site.read_member(*parts, MANIFEST_FILE)
    else:
        folders = _package_folders(parts, sites, import_path)
        for folder in folders:
            origin = folder / MANIFEST_FILE
            if os.path.isfile(origin):
                data = read_small(origin)
                break
    if data is None:
        return replace(plugin, initializer=package)

    from ..manifest import parse_manifest

    manifest = parse_manifest(data, origin)
    plugin = replace(
        plugin,
        libraries=_locate(manifest.libraries, folders),
        builds=tuple(
            PluginBuild(build.tensorflow, _locate(build.libraries, folders), build.built_with)
            for build in manifest.builds
        ),
        initializer=manifest.initialize,
        tensorflow=manifest.tensorflow,
        after=manifest.after,
    )
    if plugin.all_libraries and isinstance(site, ZipSite):
        problem = f"a library cannot be loaded from the zip file {site.path}. Install it with pip."
        return replace(plugin, problem=problem)
    return plugin


def _package_folders(
    parts: list[str], sites: Sequence[Site], import_path: ImportPath
) -> list[Path]:
    """Where a package lies, found without importing it or its parents."""
    installed = sites[0].path.joinpath(*parts)
    if os.path.isfile(os.path.join(installed, MANIFEST_FILE)):
        return [installed]

    # Editable installs: a path that a .pth file added, or an import hook.
    folders = [site.path.joinpath(*parts) for site in sites if parts[0] in site.names]
    for depth in range(len(parts), 0, -1):
        for folder in import_path.hooked_folders(".".join(parts[:depth])):
            folders.append(Path(folder, *parts[depth:]))
    return folders


def _locate(libraries: Sequence[str], folders: Sequence[Path]) -> tuple[Path, ...]:
    """Editable installs of some build back ends keep sources and binaries in two folders."""
    present = [folder for folder in folders if folder.is_dir()] or folders
    located = []
    for library in libraries:
        candidates = [folder / library for folder in present]
        existing = [path for path in candidates if os.path.lexists(path)]
        located.append((existing or candidates)[0])
    return tuple(located)
