"""Wheels that hold a TensorFlow plugin."""

from __future__ import annotations

from collections import defaultdict

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.runtime.library_names import is_tensorflow_library
from tensorflow_plugins_loader.runtime.names import PLUGIN_FOLDER
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..markers import extras_in
from ..plugins import (
    declared_libraries,
    is_plugin,
    library_members,
    manifest_paths,
    manifests,
    plugin_entry_points,
    read_manifest,
)
from ..rule import Fault, Faults, error, listed, warning
from ..wheel import Wheel


@error("Correct the entry point, or have the build include the module.")
def plugin_entry_point(wheel: Wheel) -> Faults:
    """The plugin would fail in every import of TensorFlow."""
    member = wheel.info("entry_points.txt")
    with_manifest = {path.rpartition("/")[0].replace("/", ".") for path in manifest_paths(wheel)}
    for entry in plugin_entry_points(wheel):
        if entry.target is None:
            yield Fault(f"has the plugin {entry}, which is no module[:function]", member)
        elif entry.value not in with_manifest and (gap := wheel.modules.dangling(*entry.target)):
            yield Fault(f"has the plugin {entry}, but {gap}", member)


@error("Correct plugin.toml, or have the build include what it names.")
def plugin_manifest(wheel: Wheel) -> Faults:
    """A plugin does not load if its plugin.toml is malformed or names something absent."""
    for path in manifest_paths(wheel):
        try:
            read_manifest(wheel, path)
        except InputError as failure:
            cause = str(failure).replace(f"{path}:", "is invalid:", 1).removeprefix(path)
            yield Fault(cause.strip(" ."), wheel.installed[path].name)
    for path, manifest in manifests(wheel):
        module, _, function = (manifest.initialize or "").partition(":")
        if module and (gap := wheel.modules.dangling(module, function)):
            yield Fault(f'names "{manifest.initialize}", but {gap}', wheel.installed[path].name)
    for library, listed_in in declared_libraries(wheel):
        if listed_in and library not in wheel.installed:
            cause = f"lists the library {library}, which the wheel lacks"
            yield Fault(cause, wheel.installed[listed_in].name)


@error("Ship the library that the linker wrote, not a link, a stub or a Git LFS pointer.")
def plugin_library(wheel: Wheel) -> Faults:
    """TensorFlow cannot load a file that is not a whole shared library."""
    for name in library_members(wheel):
        if cause := wheel.linkage.flaw(name):
            yield Fault(cause, name)


@error('Link with the output of "tfplug flags", which names both of TensorFlow\'s libraries.')
def unlinked_tensorflow(wheel: Wheel) -> Faults:
    """Most TensorFlow versions keep their symbols from a library that does not link to them."""
    for name in library_members(wheel):
        for library, symbols in wheel.linkage.unlinked(name).items():
            yield Fault(f"does not link {library}, but uses {listed(symbols, 3)}", name)


@error("Leave it out; for auditwheel, with --exclude 'libtensorflow_*'.")
def vendored_tensorflow(wheel: Wheel) -> Faults:
    """A plugin registers with the copy of TensorFlow that it brought, so its ops never run."""
    if wheel.project not in FLAVOURS and (is_plugin(wheel) or _required_flavours(wheel)):
        for name in wheel.files:
            if is_tensorflow_library(name):
                yield Fault("is a copy of one of TensorFlow's libraries", name)


@error("Remove the file. TensorFlow scans the folder and never imports it.")
def shared_plugin_init(wheel: Wheel) -> Faults:
    """All plugins share that folder, so their wheels overwrite and delete each other's file."""
    if member := wheel.installed.get(f"{PLUGIN_FOLDER}/__init__.py"):
        yield Fault("has a path that other plugins use too", member.name)


@error("Ship and declare the library once.")
def duplicate_library(wheel: Wheel) -> Faults:
    """A library that is loaded twice registers twice, which aborts TensorFlow."""
    first_with: dict[bytes, str] = {}
    for name in library_members(wheel):
        digest = wheel.contents.sha256.get(name)
        if digest and first_with.setdefault(digest, name) != name:
            yield Fault(f"is the same library as {first_with[digest]}", name)
    plugins = defaultdict(set)
    for entry in plugin_entry_points(wheel):
        if entry.target and not entry.target[1]:
            plugins[entry.target[0].replace(".", "/")].add(entry.name)
    names: dict[str, set[str]] = defaultdict(set)
    for path, manifest in declared_libraries(wheel):
        if manifest:
            names[path] |= plugins[manifest.rpartition("/")[0]]
    for path, found in names.items():
        if len(found) > 1 and path in wheel.installed:
            yield Fault(f"belongs to several plugins: {listed(found)}", wheel.installed[path].name)


@warning('Move it to an extra, and give the range as "tensorflow" in plugin.toml.')
def tensorflow_dependency(wheel: Wheel) -> Faults:
    """TensorFlow ships under several names, and installing one overwrites the user's other."""
    if is_plugin(wheel):
        for flavour in _required_flavours(wheel):
            yield Fault(f"always requires {flavour}", wheel.info("METADATA"))


def _required_flavours(wheel: Wheel) -> list[str]:
    required = (each.name for each in wheel.requirements.values() if not extras_in(each))
    return [name for name in dict.fromkeys(required) if normalize(name) in FLAVOURS]
