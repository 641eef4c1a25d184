"""plugin.toml: what a package says about its plugin, read without importing it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import PureWindowsPath
from typing import Any

from .support.errors import InputError
from .support.files import parse_toml, suggestion
from .support.names import normalize

MAX_MANIFEST_BYTES = 64 << 10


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


Manifest = PluginManifest


def parse_manifest(data: bytes, origin: object) -> PluginManifest:
    """Parse and check a manifest; `origin` names it in the `InputError`."""
    if len(data) > MAX_MANIFEST_BYTES:
        raise InputError(f"{origin} is over the limit of {MAX_MANIFEST_BYTES >> 10} KiB.")
    table = parse_toml(data, origin)
    known = [field.name for field in fields(PluginManifest)]
    for key in table:
        if key not in known:
            raise InputError(f'{origin} has the unknown key "{key}". {suggestion(key, known)}')

    libraries = _strings(table, "libraries", origin)
    for library in libraries:
        if PureWindowsPath(library).anchor or "\0" in library:
            raise _invalid(origin, "libraries", "paths relative to this file", library)
    initialize = table.get("initialize")
    if initialize is not None and not _is_function_reference(initialize):
        raise _invalid(origin, "initialize", 'of the form "module:function"', initialize)
    tensorflow = table.get("tensorflow")
    if tensorflow is not None and not _is_specifier(tensorflow):
        raise _invalid(origin, "tensorflow", 'a version range such as ">=2.15"', tensorflow)
    return PluginManifest(
        libraries=tuple(library.replace("\\", "/") for library in libraries),
        initialize=initialize,
        tensorflow=tensorflow,
        after=tuple(map(normalize, _strings(table, "after", origin))),
    )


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


def _is_specifier(value: object) -> bool:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    if not isinstance(value, str):
        return False
    try:
        SpecifierSet(value)
    except InvalidSpecifier:
        return False
    return True


def _invalid(origin: object, key: str, expected: str, found: object) -> InputError:
    return InputError(f"{origin}: {key} must be {expected}, not {found!r:.200}.")
