"""Telling when two paths are one library: by links, or by copies."""

from __future__ import annotations

import os
import stat
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..plugin import Plugin
from ..support.files import file_digest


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
    seen = {
        identity[path] for plugin in plugins if plugin.distribution for path in plugin.libraries
    }
    kept = {}
    # A file names its plugin before a link to it does.
    for index, plugin in sorted(enumerate(plugins), key=lambda item: _is_link(item[1])):
        distinct: dict[Hashable, Path] = {}
        for library in plugin.libraries:
            distinct.setdefault(identity[library], library)
        if plugin.distribution or not distinct or not seen.issuperset(distinct):
            kept[index] = replace(plugin, libraries=tuple(distinct.values()))
            seen.update(distinct)
    return list(dict.fromkeys(kept[index] for index in sorted(kept)))


def _is_link(plugin: Plugin) -> bool:
    return plugin.source == "folder" and any(map(os.path.islink, plugin.libraries))
