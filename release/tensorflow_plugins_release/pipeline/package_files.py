"""The wheels and sdists of a release, and which of them a Python would install."""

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
    """A wheel or an sdist on disk. No step changes one: each writes a new file."""

    path: Path
    file_name: FileName

    @classmethod
    def at(cls, path: Path) -> PackageFile:
        return cls(path, FileName.parse(path))

    @property
    def project_name(self) -> str:
        """Normalised."""
        return self.file_name.project

    @property
    def version(self) -> Version:
        return self.file_name.parsed_version

    @property
    def is_wheel(self) -> bool:
        return self.file_name.is_wheel

    @cached_property
    def sha256(self) -> str:
        return file_digest(self.path)

    @cached_property
    def requires_python(self) -> str:
        """A wheel's `Requires-Python`, or "" if it has none."""
        with open_wheel(self.path) as wheel:
            return next(iter(wheel.headers("Requires-Python")), "")

    @cached_property
    def requirements(self) -> list[str]:
        """A wheel's `Requires-Dist` lines."""
        with open_wheel(self.path) as wheel:
            return wheel.headers("Requires-Dist")


def wheels_for(python: Python, files: Iterable[PackageFile]) -> list[PackageFile]:
    """For each project and version, the wheel that an installer would choose for that Python."""
    tag_ranks = {tag: position for position, tag in enumerate(python.tags)}
    ranks = {}
    for file in files:
        fitting = [tag_ranks[tag] for tag in file.file_name.tag_set if tag in tag_ranks]
        if fitting and python.meets(file.requires_python):
            ranks[file] = min(fitting)
    best: dict[tuple[str, Version], PackageFile] = {}
    for file in sorted(ranks, key=ranks.__getitem__):
        best.setdefault((file.project_name, file.version), file)
    return list(best.values())
