"""The `[tool.tfplug]` table of pyproject.toml. Each feature declares its own section's keys."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import parse_toml, read_small, suggestion

SECTIONS = ("channel", "diff", "lock", "release", "stamp", "verify", "version")

T = TypeVar("T", str, int, bool)
_TYPE_NAMES = {str: "a string", int: "a whole number", bool: "true or false"}


class Section:
    """One TOML table, read through getters that check types and name the place in errors."""

    def __init__(self, file: Path, name: str, values: object, known: Collection[str]) -> None:
        self.file = file
        self.name = name
        if not isinstance(values, dict):
            raise InputError(f"{file}: {name} must be a table.")
        self.values: dict[str, Any] = values
        for key in values:
            if key not in known:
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


def find_project(start: Path) -> Path | None:
    """The nearest folder, from `start` upward, that holds a pyproject.toml."""
    start = start.absolute()
    return next((d for d in (start, *start.parents) if (d / "pyproject.toml").is_file()), None)


def read_section(project: Path | None, name: str, known: Collection[str]) -> Section:
    """`[tool.tfplug.<name>]` of a project's folder; empty where there is no project or table."""
    file = (project or Path()) / "pyproject.toml"
    data = read_small(file) if project and file.is_file() else b""
    # Most projects have no settings, and the TOML parser costs more than stamping a small wheel.
    tool = parse_toml(data, file).get("tool") if b"tfplug" in data or b"\0" in data else None
    ours = tool.get("tfplug", {}) if isinstance(tool, dict) else {}
    sections = Section(file, "tool.tfplug", ours, SECTIONS)
    return Section(file, f"tool.tfplug.{name}", sections.values.get(name, {}), known)
