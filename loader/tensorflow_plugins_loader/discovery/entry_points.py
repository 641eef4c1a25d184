"""Plugins that entry points declare, and the plugin.toml of their packages."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.machinery import PathFinder
from pathlib import Path

from ..plugin import Plugin, PluginBuild
from ..runtime.names import MANIFEST_FILE
from ..support.errors import InputError
from ..support.files import read_small
from ..support.names import normalize
from .metadata import plugin_targets
from .sites import Site, ZipSite

_ADVICE = "Reinstall it, and tell its maintainers if this stays."


def entry_point_plugins(site: Site, info: str, reach: Sequence[Site]) -> list[Plugin]:
    """The plugins of one distribution. `reach` is its own site and all later ones.

    Its package is sought only there: an editable install adds its folder after its site, while
    the working folder, which must not stand in for the package, comes before.
    """
    name, version = site.identity(info)
    blank = Plugin(name, "entry point", site.path, name, version)
    try:
        targets = plugin_targets(site.read(info, "entry_points.txt"))
    except ValueError as error:
        problem = f"{site.path / info / 'entry_points.txt'} {error}. {_ADVICE}"
        return [replace(blank, problem=problem)]
    return [
        _plugin(replace(blank, name=normalize(name)), module, function, reach)
        for name, module, function in targets
    ]


def _plugin(plugin: Plugin, module: str, function: str | None, reach: Sequence[Site]) -> Plugin:
    if function:
        return replace(plugin, initializer=f"{module}:{function}")
    try:
        return _from_manifest(plugin, module, reach) or replace(plugin, initializer=module)
    except InputError as error:
        return replace(plugin, problem=f"{error} {_ADVICE}")
    except Exception as error:  # Other projects' import hooks, and zip files, raise what they like.
        return replace(plugin, problem=f"its package {module} cannot be read ({error}). {_ADVICE}")


def _from_manifest(plugin: Plugin, package: str, reach: Sequence[Site]) -> Plugin | None:
    site = reach[0]
    if isinstance(site, ZipSite):
        folders = [site.path.joinpath(*package.split("."))]
        member = "/".join([*package.split("."), MANIFEST_FILE])
        origin, data = str(site.path / member), site.files.read(member)
    else:
        folders = _package_folders(package, reach)
        file = next(filter(os.path.isfile, (folder / MANIFEST_FILE for folder in folders)), None)
        origin, data = str(file), read_small(file) if file else None
    if data is None:
        return None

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


def _package_folders(package: str, reach: Sequence[Site]) -> list[Path]:
    """Where a package lies, found without importing it or its parents."""
    parts = package.split(".")
    installed = reach[0].path.joinpath(*parts)
    if os.path.isfile(os.path.join(installed, MANIFEST_FILE)):
        return [installed]

    # Editable installs: a path that a .pth file added, or an import hook.
    folders = [site.path.joinpath(*parts) for site in reach if parts[0] in site.names]
    for depth in range(len(parts), 0, -1):
        for finder in sys.meta_path:
            if finder is not PathFinder and hasattr(finder, "find_spec"):
                spec = finder.find_spec(".".join(parts[:depth]), None)
                for folder in (spec and spec.submodule_search_locations) or ():
                    folders.append(Path(folder, *parts[depth:]))
    return folders


def _locate(libraries: Sequence[str], folders: Sequence[Path]) -> tuple[Path, ...]:
    """Editable installs of some build back ends keep sources and binaries in two folders."""
    present = [folder for folder in folders if folder.is_dir()] or folders
    choices = ([folder / library for folder in present] for library in libraries)
    return tuple(next(filter(os.path.lexists, paths), paths[0]) for paths in choices)
