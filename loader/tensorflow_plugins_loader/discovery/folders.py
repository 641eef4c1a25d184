"""Plugins that are bare libraries: in a site's plugin folder, or where a variable points."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ..plugin import Plugin, PluginSource
from ..runtime.library_names import is_scanned, plugin_name_of
from ..runtime.names import DEVICE_VARIABLE, PLUGIN_FOLDER
from .owners import owners
from .sites import Site


def folder_plugins(site: Site) -> list[Plugin]:
    """One plugin for each distribution with libraries in the folder, and one per unowned file."""
    folder = site.path / PLUGIN_FOLDER
    if PLUGIN_FOLDER not in site.names or not os.path.isdir(folder):
        return []
    try:
        libraries = _libraries_in(folder)
    except OSError as error:
        problem = f"{folder} cannot be read ({error.strerror}). Fix its permissions."
        return [Plugin(PLUGIN_FOLDER, "folder", site.path, problem=problem)]
    owner = owners(site, libraries)
    plugins = [
        Plugin(plugin_name_of(library.name), "folder", site.path, libraries=(library,))
        for library in libraries
        if library not in owner and site.is_site_folder
    ]
    for info in dict.fromkeys(owner.values()):
        name, version = site.identity(info)
        owned = tuple(library for library in libraries if owner.get(library) == info)
        plugins.append(Plugin(name, "folder", site.path, name, version, owned))
    return plugins


def variable_plugins() -> Iterator[Plugin]:
    for entry in os.environ.get("TF_PLUGINS_PATH", "").split(os.pathsep):
        yield from _named_by("TF_PLUGINS_PATH", entry)
    # TensorFlow takes this one as a single path.
    yield from _named_by(DEVICE_VARIABLE, os.environ.get(DEVICE_VARIABLE, ""))


def _named_by(variable: PluginSource, entry: str) -> Iterator[Plugin]:
    if not entry:  # Unlike in PATH, an empty entry is not the working folder.
        return
    path = Path(os.path.abspath(os.path.expanduser(entry)))
    try:
        path.lstat()
        libraries = _libraries_in(path) if os.path.isdir(path) else [path]
    except OSError as error:
        problem = f"{variable} names {path}, which cannot be read ({error.strerror}). Correct it."
        yield Plugin(plugin_name_of(path.name), variable, path, problem=problem)
        return
    for library in libraries:
        yield Plugin(plugin_name_of(library.name), variable, path, libraries=(library,))


def _libraries_in(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(os.listdir(folder)) if is_scanned(name)]
