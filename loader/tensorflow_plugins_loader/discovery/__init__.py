"""Finding the plugins that are declared. No plugin code runs, and nothing is cached."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..planning.order import in_load_order
from ..plugin import Plugin
from .copies import without_stray_copies
from .folders import folder_plugins, variable_plugins
from .sites import Site, search_path

__all__ = ["declared", "discover"]


def discover() -> list[Plugin]:
    """The plugins that `import tensorflow` would consider, in the order it would load them."""
    return in_load_order(without_stray_copies(declared()))


def declared() -> list[Plugin]:
    """Every declaration, in the order of `sys.path` and then of names, and the variables last."""
    sites = search_path()
    installed = [plugin for index in range(len(sites)) for plugin in _in_site(sites, index)]
    return [*installed, *variable_plugins()]


def _in_site(sites: Sequence[Site], index: int) -> Iterator[Plugin]:
    site = sites[index]
    in_folder = folder_plugins(site)
    plugins = []
    if declaring := site.declaring_entry_points():
        from .entry_points import entry_point_plugins

        for info in declaring:
            if not any(earlier.shadows(info) for earlier in sites[:index]):
                plugins += entry_point_plugins(site, info, sites[index:])

    plugins = [_with_folder_libraries(plugin, in_folder) for plugin in plugins]
    yield from sorted([*plugins, *in_folder], key=lambda plugin: plugin.name)


def _with_folder_libraries(plugin: Plugin, in_folder: list[Plugin]) -> Plugin:
    """Add the folder libraries that have the entry point's name, and drop them from `in_folder`."""
    for other in in_folder:
        if other.name == plugin.name and other.distribution == plugin.distribution:
            in_folder.remove(other)
            return replace(plugin, libraries=(*plugin.libraries, *other.libraries))
    return plugin
