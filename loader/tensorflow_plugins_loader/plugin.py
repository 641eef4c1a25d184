"""The loader's values: a plugin as it is declared, and what became of it.

These types are public, through `tensorflow_plugins`. The functions at the end order plugins by
the `after` lists in their manifests.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Literal, TypeVar

PluginSource = Literal[
    "entry point", "folder", "TF_PLUGINS_PATH", "TF_PLUGGABLE_DEVICE_LIBRARY_PATH"
]
Status = Literal["loaded", "skipped", "failed"]
LibraryPath = TypeVar("LibraryPath", bound="str | Path")


@dataclass(frozen=True)
class PluginBuild(Generic[LibraryPath]):
    """A plugin's libraries for one range of TensorFlow: a `[[builds]]` table of its manifest."""

    tensorflow: str
    """A version specifier."""
    libraries: tuple[LibraryPath, ...]
    built_with: str | None = None
    """The flavour and version that it was compiled against, as `NAME==VERSION`."""


def every_library(
    common: Iterable[LibraryPath], builds: Iterable[PluginBuild[LibraryPath]]
) -> tuple[LibraryPath, ...]:
    """The libraries that all builds share, and then those of each build, without repeats."""
    return tuple(dict.fromkeys([*common, *(path for build in builds for path in build.libraries)]))


@dataclass(frozen=True)
class Plugin:
    """What is known of a plugin without running any of it."""

    name: str
    source: PluginSource
    location: Path
    """The `sys.path` entry that it was found in, or the path that a variable gave."""
    distribution: str | None = None
    version: str | None = None
    libraries: tuple[Path, ...] = ()
    """Those outside any build. In the outcome of a plugin that loaded, also its build's."""
    initializer: str | None = None
    """`module:function`, or a module whose `initialize()`, if it has one, is called."""
    tensorflow: str | None = None
    after: tuple[str, ...] = ()
    problem: str | None = None
    """Why its declaration cannot be used, and what to do."""
    builds: tuple[PluginBuild[Path], ...] = ()

    @property
    def all_libraries(self) -> tuple[Path, ...]:
        return every_library(self.libraries, self.builds)

    def __str__(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name


@dataclass(frozen=True)
class Registered:
    """The names that a plugin's libraries add to TensorFlow. Two plugins cannot share one."""

    devices: tuple[str, ...] = ()
    """Device types."""
    platforms: tuple[str, ...] = ()
    optimizers: tuple[str, ...] = ()
    """The device types whose graphs it optimizes."""
    schemes: tuple[str, ...] = ()
    ops: tuple[str, ...] = ()

    def plus(self, **names: Iterable[str]) -> Registered:
        """A copy with more names in these fields."""
        merged = {field: tuple(sorted({*getattr(self, field), *names[field]})) for field in names}
        return replace(self, **merged)

    def shared_with(self, other: Registered) -> str | None:
        """The first name that both have, in words such as "the op Cube"."""
        for field, words in _WORDS.items():
            common = set(getattr(self, field)) & set(getattr(other, field))
            if common:
                return words.format(min(common))
        return None


_WORDS = {
    "devices": "the device type {}",
    "platforms": "the platform {}",
    "optimizers": "a graph optimizer for {}",
    "schemes": "the scheme {}://",
    "ops": "the op {}",
}


@dataclass(frozen=True)
class Outcome:
    """What became of a plugin in this process."""

    plugin: Plugin
    status: Status
    reason: str | None = None
    """Unless it loaded: the cause, and what to do."""
    kinds: tuple[str, ...] = ()
    registered: Registered = Registered()
    seconds: float = 0.0
    """The time that its libraries and its initializer took in this process."""

    @property
    def name(self) -> str:
        return self.plugin.name

    def __str__(self) -> str:
        if self.status == "loaded":
            return f"{self.plugin} was loaded."
        return f"{self.plugin} was not loaded: {self.reason}"


def package_without_manifest(plugin: Plugin) -> str | None:
    """The module that a plugin's entry point names, if it has no plugin.toml and no libraries."""
    # A manifest's initializer always names a function.
    if plugin.initializer and ":" not in plugin.initializer and not plugin.libraries:
        return plugin.initializer
    return None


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
        if names:
            needed = [other for other in plugins if other.name in names]
            needed.sort(key=lambda other: depth[other.name])
            ordered.update(dict.fromkeys(needed))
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
