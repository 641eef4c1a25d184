"""The TensorFlow plugins that a wheel declares, found as the loader would find them."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from tensorflow_plugins_loader.runtime.library_names import is_library_name
from tensorflow_plugins_loader.runtime.names import ENTRY_POINT_GROUP, MANIFEST_FILE, PLUGIN_FOLDER
from tensorflow_plugins_loader.support.errors import InputError

from ..wheels.entry_points import EntryPoint
from .wheel import Wheel

if TYPE_CHECKING:
    from tensorflow_plugins_loader.manifest import Manifest


class Declared(NamedTuple):
    """A library that the loader would open."""

    path: str
    """Under site-packages. The wheel may lack it."""
    manifest: str | None
    """The path of the plugin.toml that lists it, unless it lies in the plugin folder."""


def plugin_entry_points(wheel: Wheel) -> list[EntryPoint]:
    return [entry for entry in wheel.entry_points if entry.group == ENTRY_POINT_GROUP]


def manifest_paths(wheel: Wheel) -> list[str]:
    """The plugin.toml of each package that an entry point names without an attribute."""
    targets = (entry.target for entry in plugin_entry_points(wheel))
    packages = (target[0].replace(".", "/") for target in targets if target and not target[1])
    paths = dict.fromkeys(f"{package}/{MANIFEST_FILE}" for package in packages)
    return [path for path in paths if path in wheel.installed]


def read_manifest(wheel: Wheel, path: str) -> Manifest:
    """Raises `InputError`, whose message starts with the path."""
    from tensorflow_plugins_loader.manifest import parse_manifest

    data = wheel.read(wheel.installed[path].name)
    if data is None:
        raise InputError(f"{path} is damaged, or over the limit of 1 MiB.")
    return parse_manifest(data, path)


def manifests(wheel: Wheel) -> Iterator[tuple[str, Manifest]]:
    """Those that parse, each with its path."""
    for path in manifest_paths(wheel):
        with suppress(InputError):
            yield path, read_manifest(wheel, path)


def declared_libraries(wheel: Wheel) -> list[Declared]:
    declared = [
        Declared(path, None)
        for path in wheel.installed
        if path.startswith(f"{PLUGIN_FOLDER}/") and path.count("/") == 1 and is_library_name(path)
    ]
    for path, manifest in manifests(wheel):
        folder = posixpath.dirname(path)
        for library in manifest.libraries:
            declared.append(Declared(posixpath.normpath(f"{folder}/{library}"), path))
    return declared


def library_members(wheel: Wheel) -> list[str]:
    """The member names of the declared libraries that are there."""
    paths = dict.fromkeys(library.path for library in declared_libraries(wheel))
    return [wheel.installed[path].name for path in paths if path in wheel.installed]


def is_plugin(wheel: Wheel) -> bool:
    return bool(plugin_entry_points(wheel) or declared_libraries(wheel))
