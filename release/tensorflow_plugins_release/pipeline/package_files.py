"""The wheels and sdists of a release, as their file names describe them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.files import file_digest

from ..wheels.names import FileName
from ..wheels.wheel import open_wheel
from .pythons import Python


@dataclass(frozen=True)
class PackageFile:
    path: Path
    name: str
    version: Version
    tags: frozenset[str]
    """Empty for an sdist."""

    @classmethod
    def at(cls, path: Path) -> PackageFile:
        name = FileName.parse(path)
        return cls(path, name.project, name.parsed_version, name.tag_set)

    @property
    def is_wheel(self) -> bool:
        return bool(self.tags)

    @cached_property
    def sha256(self) -> str:
        return file_digest(self.path)

    @cached_property
    def requires_python(self) -> str:
        """A wheel's `Requires-Python`, or "" if it has none."""
        with open_wheel(self.path) as wheel:
            return "".join(wheel.headers("Requires-Python")[:1])


def wheels_for(python: Python, files: Iterable[PackageFile]) -> list[PackageFile]:
    """For each project and version, the wheel that an installer would choose for that Python."""
    rank = {tag: position for position, tag in enumerate(python.tags)}
    tagged = (file for file in files if not file.tags.isdisjoint(rank))
    fitting = [file for file in tagged if python.meets(file.requires_python)]
    fitting.sort(key=lambda file: min(rank[tag] for tag in file.tags if tag in rank), reverse=True)
    return list({(file.name, file.version): file for file in fitting}.values())
