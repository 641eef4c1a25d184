"""Parsing and checking plugin.toml, in which a package describes its plugin.

The file is read without importing the package. Every key is optional and an unknown one is an
error, so that a misspelling cannot silently leave a library unloaded.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import PureWindowsPath
from typing import Any

from .plugin import PluginBuild, every_library
from .runtime.libraries import is_library_name
from .runtime.names import MANIFEST_FILE
from .support.errors import InputError
from .support.files import parse_toml, suggestion
from .support.names import normalize

MAX_MANIFEST_BYTES = 64 << 10

_REQUIRED_IN_BUILD = ("tensorflow", "libraries")
_EXTENSION_MODULE = r"\.(pyd|(abi3|cpython-|pypy)[\w-]*\.so)$"
_PIN = r"[A-Za-z0-9][A-Za-z0-9._-]*==[0-9][A-Za-z0-9.+!_-]*"


@dataclass(frozen=True)
class PluginManifest:
    libraries: tuple[str, ...] = ()
    """Paths relative to the manifest, with forward slashes, in the order to load them."""
    initialize: str | None = None
    """`module:function`"""
    tensorflow: str | None = None
    """A version specifier."""
    after: tuple[str, ...] = ()
    """Normalised plugin names."""
    builds: tuple[PluginBuild[str], ...] = ()

    @property
    def all_libraries(self) -> tuple[str, ...]:
        return every_library(self.libraries, self.builds)


def parse_manifest(data: bytes, origin: object) -> PluginManifest:
    """Parse and check a manifest. The message of the `InputError` starts with `origin`."""
    if len(data) > MAX_MANIFEST_BYTES:
        raise InputError(f"{origin} is over the limit of {MAX_MANIFEST_BYTES >> 10} KiB.")
    table = parse_toml(data, origin)
    _check_keys(table, [field.name for field in fields(PluginManifest)], origin)
    initialize = table.get("initialize")
    if initialize is not None and not _is_function_reference(initialize):
        raise _invalid(origin, "initialize", 'of the form "module:function"', initialize)
    builds = table.get("builds", [])
    if not isinstance(builds, list) or not all(isinstance(build, dict) for build in builds):
        raise _invalid(origin, "builds", "written as [[builds]] tables", builds)
    return PluginManifest(
        libraries=_libraries(table, origin),
        initialize=initialize,
        tensorflow=_range(table["tensorflow"], origin) if "tensorflow" in table else None,
        after=tuple(map(normalize, _strings(table, "after", origin))),
        builds=tuple(_build(build, f"{origin}: build {n}") for n, build in enumerate(builds, 1)),
    )


def needs_manifest(paths: Iterable[str]) -> bool:
    """Whether a package with these files has a library that only a manifest would have loaded.

    The loader and `verify` both ask this of an entry point's package that has no manifest.
    """
    return any(is_library_name(path) and not re.search(_EXTENSION_MODULE, path) for path in paths)


def missing_manifest(package: str) -> str:
    """What to say of a package that `needs_manifest`, and has none."""
    return (
        f"{package.replace('.', '/')}/{MANIFEST_FILE} is missing, so no library is loaded. "
        "Write it, and have the build ship it; for setuptools, list it in package-data."
    )


def _build(table: dict[str, Any], origin: str) -> PluginBuild[str]:
    for key in ("initialize", "after"):
        if key in table:
            raise InputError(
                f'{origin} has the key "{key}", which belongs above the first [[builds]].'
            )
    _check_keys(table, (*_REQUIRED_IN_BUILD, "built-with"), origin)
    for key in _REQUIRED_IN_BUILD:
        if not table.get(key):
            raise InputError(f'{origin} gives no "{key}", which every build needs.')
    pin = table.get("built-with")
    if pin is not None and not (isinstance(pin, str) and re.fullmatch(_PIN, pin)):
        raise _invalid(origin, "built-with", 'a pin such as "tensorflow-cpu==2.18.1"', pin)
    return PluginBuild(_range(table["tensorflow"], origin), _libraries(table, origin), pin)


def _check_keys(table: dict[str, Any], known: Collection[str], origin: object) -> None:
    for key in table:
        if key not in known:
            raise InputError(f'{origin} has the unknown key "{key}". {suggestion(key, known)}')


def _libraries(table: dict[str, Any], origin: object) -> tuple[str, ...]:
    libraries = _strings(table, "libraries", origin)
    for library in libraries:
        if PureWindowsPath(library).anchor or "\0" in library:
            raise _invalid(origin, "libraries", "paths relative to this file", library)
    return tuple(library.replace("\\", "/") for library in libraries)


def _strings(table: dict[str, Any], key: str, origin: object) -> list[str]:
    value = table.get(key, [])
    if isinstance(value, list) and all(isinstance(item, str) and item for item in value):
        return value
    raise _invalid(origin, key, "a list of strings, none empty", value)


def _is_function_reference(value: object) -> bool:
    if not isinstance(value, str):
        return False
    module, _, function = value.partition(":")
    return all(part.isidentifier() for part in (*module.split("."), *function.split(".")))


def _range(value: object, origin: object) -> str:
    # Importing this takes longer than the rest of discovery, and many manifests have no range.
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    if isinstance(value, str):
        with suppress(InvalidSpecifier):
            SpecifierSet(value)
            return value
    raise _invalid(origin, "tensorflow", 'a version range such as ">=2.15"', value)


def _invalid(origin: object, key: str, expected: str, found: object) -> InputError:
    return InputError(f"{origin}: {key} must be {expected}, not {found!r:.200}.")
