"""Step 1 of an import: finding the plugins that are declared.

A plugin is declared by an entry point, by a library in a site's `tensorflow-plugins` folder, or by
an environment variable. No plugin code runs, and nothing is cached.
"""

from __future__ import annotations

import os
import stat
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..plugin import Plugin, PluginSource, in_load_order
from ..runtime.libraries import is_scanned, plugin_name_of
from ..runtime.names import DEVICE_VARIABLE, PLUGIN_FOLDER
from ..support.files import file_digest
from .sites import ImportPath, Site, owners, search_path


def discover(import_path: ImportPath | None = None) -> list[Plugin]:
    """The plugins that `import tensorflow` would consider, in the order it would load them."""
    return in_load_order(without_stray_copies(declared(import_path)))


def declared(import_path: ImportPath | None = None) -> list[Plugin]:
    """Every declaration, in the order of `sys.path` and then of names, and the variables last."""
    import_path = import_path or ImportPath.current()
    sites = search_path(import_path)
    plugins = []
    for index in range(len(sites)):
        plugins += _site_plugins(sites, index, import_path)
    return [*plugins, *_variable_plugins()]


def _site_plugins(sites: Sequence[Site], index: int, import_path: ImportPath) -> list[Plugin]:
    site = sites[index]
    plugins: list[Plugin] = []
    for info in site.declaring_entry_points():
        if not any(earlier.shadows(info) for earlier in sites[:index]):
            from .entry_points import entry_point_plugins  # Slow to import.

            plugins += entry_point_plugins(info, sites[index:], import_path)

    # Libraries in the folder join the entry point that has their name and distribution.
    keys = [(plugin.name, plugin.distribution) for plugin in plugins]
    for in_folder in _folder_plugins(site):
        key = (in_folder.name, in_folder.distribution)
        if key in keys:
            position = keys.index(key)
            libraries = plugins[position].libraries + in_folder.libraries
            plugins[position] = replace(plugins[position], libraries=libraries)
        else:
            plugins.append(in_folder)
    return sorted(plugins, key=lambda plugin: plugin.name)


def _folder_plugins(site: Site) -> list[Plugin]:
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


def _variable_plugins() -> Iterator[Plugin]:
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


def identities(plugins: Iterable[Plugin]) -> dict[Path, Hashable]:
    """A key for each library, equal for links and copies. Only files of equal size are read."""
    found: dict[Path, Hashable] = {}
    by_size: defaultdict[int, list[Path]] = defaultdict(list)
    for library in {library for plugin in plugins for library in plugin.libraries}:
        found[library] = os.path.realpath(library)
        with suppress(OSError):
            status = library.stat()
            if stat.S_ISREG(status.st_mode) and status.st_size:
                by_size[status.st_size].append(library)
    for alike in by_size.values():
        if len({found[library] for library in alike}) > 1:
            for library in alike:
                with suppress(OSError):
                    found[library] = file_digest(library)
    return found


def without_stray_copies(plugins: Sequence[Plugin]) -> list[Plugin]:
    """Drop a plugin's repeated libraries, and unowned files that repeat another library."""
    identity = identities(plugins)
    owned = [plugin for plugin in plugins if plugin.distribution]
    seen = {identity[library] for plugin in owned for library in plugin.libraries}
    kept = {}
    # Links go last, so that a plugin is named after its real file.
    for plugin in sorted(plugins, key=_is_link):
        distinct: dict[Hashable, Path] = {}
        for library in plugin.libraries:
            distinct.setdefault(identity[library], library)
        is_stray = not plugin.distribution and distinct and seen.issuperset(distinct)
        if not is_stray:
            kept[plugin] = replace(plugin, libraries=tuple(distinct.values()))
            seen.update(distinct)
    return list(dict.fromkeys(kept[plugin] for plugin in plugins if plugin in kept))


def _is_link(plugin: Plugin) -> bool:
    return plugin.source == "folder" and any(map(os.path.islink, plugin.libraries))
