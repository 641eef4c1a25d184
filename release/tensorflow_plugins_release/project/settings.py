"""A table of pyproject.toml, read through getters that check types and name the place in errors.

Each feature lists the keys of its own section under `[tool.tfplug]`, so that a misspelt setting
is refused and the nearest known one is suggested.
"""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion

SECTIONS = ("channel", "diff", "lock", "release", "stamp", "verify", "version")

T = TypeVar("T", str, int, bool)
_TYPE_NAMES = {str: "a string", int: "a whole number", bool: "true or false"}


def lookup(table: object, dotted_key: str) -> Any:
    """The value at a key such as "tool.poetry.version", or None."""
    for key in dotted_key.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table


def strings_in(value: object) -> list[str]:
    """Another tool's setting that may be a string or a list of them. Anything else gives none."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str)]


class Section:
    """One TOML table. Any key outside `known` is an error, unless that is None."""

    def __init__(
        self, file: Path, name: str, values: object, known: Collection[str] | None = None
    ) -> None:
        self.file = file
        self.name = name
        if not isinstance(values, dict):
            raise InputError(f"{file}: {name} must be a table.")
        self.values: dict[str, Any] = values
        for key in values:
            if known is not None and key not in known:
                raise InputError(
                    f'{file}: [{name}] has no setting "{key}". {suggestion(key, known)}'
                )

    @property
    def folder(self) -> Path:
        """What paths in the settings are relative to."""
        return self.file.parent

    def invalid(self, key: str, expected: str) -> InputError:
        found = self.values.get(key)
        return InputError(f"{self.file}: {self.name}.{key} must be {expected}, not {found!r}.")

    def value(self, key: str, kind: type[T]) -> T | None:
        found = self.values.get(key)
        if found is None or type(found) is kind:
            return found
        raise self.invalid(key, _TYPE_NAMES[kind])

    def strings(self, key: str) -> tuple[str, ...]:
        found = self.values.get(key, [])
        if isinstance(found, list) and all(isinstance(item, str) for item in found):
            return tuple(found)
        raise self.invalid(key, "a list of strings")

    def mapping(self, key: str) -> dict[str, str]:
        found = self.values.get(key, {})
        if isinstance(found, dict) and all(isinstance(item, str) for item in found.values()):
            return found
        raise self.invalid(key, "a table of strings")
