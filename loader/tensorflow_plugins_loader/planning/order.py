"""Ordering plugins by the `after` lists in their manifests."""

from __future__ import annotations

from collections.abc import Sequence

from ..plugin import Plugin


def prerequisites(plugins: Sequence[Plugin]) -> dict[str, frozenset[str]]:
    """For each name, all that must come before it. A name in a cycle is among its own."""
    direct: dict[str, set[str]] = {}
    for plugin in plugins:
        direct.setdefault(plugin.name, set()).update(plugin.after)
    return {name: _reachable(name, direct) for name in direct}


def in_load_order(plugins: Sequence[Plugin]) -> list[Plugin]:
    """The given order, with each plugin's prerequisites pulled in front of it."""
    before = prerequisites(plugins)
    # Counting itself, a plugin has more prerequisites than any of them has, unless in their cycle.
    depth = {name: len(names | {name}) for name, names in before.items()}
    ordered: dict[Plugin, None] = {}
    for plugin in plugins:
        names = before[plugin.name]
        needed = [other for other in plugins if other.name in names] if names else []
        ordered.update(dict.fromkeys(sorted(needed, key=lambda other: depth[other.name])))
        ordered[plugin] = None
    return list(ordered)


def _reachable(start: str, direct: dict[str, set[str]]) -> frozenset[str]:
    found: set[str] = set()
    frontier = [start]
    while frontier:
        new = (direct[frontier.pop()] & direct.keys()) - found
        found |= new
        frontier += new
    return frozenset(found)
