"""Rules for wheels that hold a TensorFlow plugin or op library."""

from __future__ import annotations

from collections import defaultdict

from tensorflow_plugins_loader.manifest import missing_manifest, needs_manifest
from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.runtime.libraries import is_tensorflow_library
from tensorflow_plugins_loader.runtime.names import ENTRY_POINT_GROUP, PLUGIN_FOLDER

from ...requirements import extras_in, split_requirement
from ...wheels.plugins import DeclaredPlugin
from ..findings import Violation, Violations, error, listed, warning
from ..inspected import InspectedWheel


@error("Correct the entry point, or have the build include the module.")
def plugin_entry_point(wheel: InspectedWheel) -> Violations:
    """The plugin would fail in every import of TensorFlow."""
    member = wheel.info("entry_points.txt")
    for plugin in wheel.plugins:
        if plugin.declared_in != member:
            continue
        gap = _missing_initializer(wheel, plugin)
        if plugin.problem:
            causes = [
                f"has the plugin {entry}, which is no module[:function]"
                for entry in wheel.entry_points
                if entry.group == ENTRY_POINT_GROUP and not entry.target
            ]
            yield from (Violation(cause, member) for cause in causes or [plugin.problem])
        elif gap:
            declared = f"{plugin.name} = {plugin.initializer}"
            yield Violation(f'has the plugin "{declared}", but {gap}', member)


@error('If the package loads its libraries by itself, name a function: "package:function".')
def missing_plugin_manifest(wheel: InspectedWheel) -> Violations:
    """setuptools leaves plugin.toml out of a wheel unless it is listed as package data."""
    for plugin in wheel.plugins:
        package = plugin.initializer
        if plugin.manifest or not package or ":" in package:
            continue
        folder = package.replace(".", "/") + "/"
        if needs_manifest(path for path in wheel.installed if path.startswith(folder)):
            path, _, cause = missing_manifest(package).removesuffix(".").partition(" ")
            yield Violation(cause, path)


@error("Correct plugin.toml, or have the build include what it names.")
def plugin_manifest(wheel: InspectedWheel) -> Violations:
    """A plugin does not load if its plugin.toml is malformed or names something absent."""
    for member, plugin in {plugin.declared_in: plugin for plugin in wheel.plugins}.items():
        if member in (None, wheel.info("entry_points.txt")):
            continue
        if plugin.problem:
            yield Violation(plugin.problem, member)
        gap = _missing_initializer(wheel, plugin)
        if gap:
            yield Violation(f'names "{plugin.initializer}", but {gap}', member)
        for library in plugin.libraries:
            if library not in wheel.installed:
                yield Violation(f"lists the library {library}, which the wheel lacks", member)


@error("Ship the library that the linker wrote, not a link, a stub or a Git LFS pointer.")
def plugin_library(wheel: InspectedWheel) -> Violations:
    """TensorFlow cannot load a file that is not a whole shared library."""
    for name in _library_members(wheel).values():
        cause = wheel.libraries.flaw(name)
        if cause:
            yield Violation(cause, name)


@error('Link with the output of "tfplug flags", which names both of TensorFlow\'s libraries.')
def unlinked_tensorflow(wheel: InspectedWheel) -> Violations:
    """Most TensorFlow versions keep their symbols from a library that does not link to them."""
    for name in _library_members(wheel).values():
        for library, symbols in wheel.libraries.unlinked(name).items():
            yield Violation(f"does not link {library}, but uses {listed(symbols, 3)}", name)


@error("Link the library or object file that defines it. With -Wl,-z,defs the build would say so.")
def undefined_symbol(wheel: InspectedWheel) -> Violations:
    """A library that needs a symbol which nothing defines does not load on any TensorFlow."""
    if wheel.scanned.binaries:
        for name, symbols in sorted(wheel.libraries.undefined().items()):
            yield Violation(f"needs {listed(symbols, 3)}, which nothing defines", name)


@error("Leave it out; for auditwheel, with --exclude 'libtensorflow_*'.")
def vendored_tensorflow(wheel: InspectedWheel) -> Violations:
    """A plugin registers with the copy of TensorFlow that it brought, so its ops never run."""
    if wheel.core.project not in FLAVOURS and (wheel.plugins or _required_flavours(wheel)):
        for name in wheel.files:
            if is_tensorflow_library(name):
                yield Violation("is a copy of one of TensorFlow's libraries", name)


@error("Remove the file. TensorFlow scans the folder and never imports it.")
def shared_plugin_init(wheel: InspectedWheel) -> Violations:
    """All plugins share that folder, so their wheels overwrite and delete each other's file."""
    member = wheel.installed.get(f"{PLUGIN_FOLDER}/__init__.py")
    if member:
        yield Violation("has a path that other plugins use too", member.name)


@error("Ship and declare the library once.")
def duplicate_library(wheel: InspectedWheel) -> Violations:
    """A library that is loaded twice registers twice, which aborts TensorFlow."""
    members = _library_members(wheel)
    alike: dict[bytes, list[str]] = defaultdict(list)
    for path, name in members.items():
        if name not in wheel.scanned.sha256:
            continue
        earlier = alike[wheel.scanned.sha256[name]]
        twins = [other for other in earlier if _load_together(wheel, other, path)]
        if twins:
            yield Violation(f"is the same library as {members[twins[0]]}", name)
        earlier.append(path)
    names = defaultdict(set)
    for plugin in wheel.plugins:
        if plugin.manifest:
            for path in plugin.libraries:
                names[path].add(plugin.name)
    for path, found in names.items():
        if len(found) > 1 and path in members:
            yield Violation(f"belongs to several plugins: {listed(found)}", members[path])


@warning('Move it to an extra, and give the range as "tensorflow" in plugin.toml.')
def tensorflow_dependency(wheel: InspectedWheel) -> Violations:
    """TensorFlow ships under several names, and installing one overwrites the user's other."""
    if wheel.plugins:
        for flavour in _required_flavours(wheel):
            yield wheel.core.violation(f"always requires {flavour}")


def _missing_initializer(wheel: InspectedWheel, plugin: DeclaredPlugin) -> str | None:
    module, _, function = (plugin.initializer or "").partition(":")
    return wheel.importable.dangling(module, function) if module else None


def _library_members(wheel: InspectedWheel) -> dict[str, str]:
    """The member names of the declared libraries that are there, by their installed paths."""
    paths = (path for plugin in wheel.plugins for path in plugin.libraries)
    return {path: wheel.installed[path].name for path in paths if path in wheel.installed}


def _load_together(wheel: InspectedWheel, *paths: str) -> bool:
    """False for libraries of different builds of one plugin, since only one build loads."""
    return not any(
        plugin.builds
        and set(paths) <= set(plugin.libraries)
        and not any(set(paths) <= set(build) for build in plugin.builds)
        for plugin in wheel.plugins
    )


def _required_flavours(wheel: InspectedWheel) -> list[str]:
    """The distributions of TensorFlow that it requires outside any extra, as it spells them."""
    required = {
        wanted.name: (split_requirement(text) or wanted).name
        for text, wanted in wheel.core.requirements.items()
        if wanted.name in FLAVOURS and not extras_in(wanted.marker)
    }
    return list(required.values())
