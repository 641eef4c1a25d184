"""Plugins that are bare libraries: in a site's plugin folder, or where a variable points."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..plugin import Plugin, PluginSource
from ..runtime.library_names import is_scanned, plugin_name_of
from ..runtime.names import DEVICE_VARIABLE, PLUGIN_FOLDER
from .sites import Site

_FOLDER = PLUGIN_FOLDER.encode()
_RECORD_ROW = re.compile(rb'%s[/\\]([^/\\\r\n]+?)"?,[^,\r\n]*,(\d*)\r?$' % _FOLDER, re.MULTILINE)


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
    owners = _owners(site, libraries)
    plugins = [
        Plugin(plugin_name_of(library.name), "folder", site.path, libraries=(library,))
        for library in libraries
        if library not in owners and site.is_site_folder
    ]
    for info in dict.fromkeys(owners.values()):
        name, version = site.identity(info)
        owned = tuple(library for library in libraries if owners.get(library) == info)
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


def _owners(site: Site, libraries: Sequence[Path]) -> dict[Path, str]:
    """The distribution whose RECORD lists each library; of two, the one with the right size."""
    owners: dict[Path, str] = {}
    unsettled = {os.fsencode(library.name): library for library in libraries}
    for info in _likely_owners_first(site, libraries) if libraries else ():
        record = site.read(info, "RECORD")
        for row in _RECORD_ROW.finditer(record) if _FOLDER in record else ():
            line_start = record.rfind(b"\n", 0, row.start()) + 1
            at_top = record[line_start : row.start()] in (b"", b'"', b"./")
            if at_top and (library := unsettled.get(row[1])):
                owners.setdefault(library, info)
                if row[2] == _size(library):
                    owners[unsettled.pop(row[1])] = info
        if not unsettled:
            break
    return owners


def _likely_owners_first(site: Site, libraries: Sequence[Path]) -> list[str]:
    """The order in which to read the RECORD files, which are large, so as to stop early."""
    words = {plugin_name_of(library.name).partition("-")[0] for library in libraries}
    likely = re.compile("|".join([*map(re.escape, words), "_tensorflow", "tensorflow_[a-z]"]))
    return sorted(site.distributions, key=lambda info: (not likely.search(info), info))


def _size(library: Path) -> bytes | None:
    try:
        return b"%d" % library.stat().st_size
    except OSError:
        return None
