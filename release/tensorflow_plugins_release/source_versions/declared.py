"""The version that a project declares, across all the files that hold it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import read_small

from ..versions import c_spelling, c_suffix
from .declarations import Declaration
from .places import Place, stated_version
from .project_files import declared_name, find_version_files, read_pyproject


class NoVersionError(InputError):
    """The sources declare no version, as when it comes from git tags."""


class ProjectVersion(NamedTuple):
    version: Version
    """That of the first place, which is pyproject.toml if it declares one."""
    places: tuple[Place, ...]

    @property
    def disagreeing(self) -> tuple[Place, ...]:
        return tuple(place for place in self.places if not place.agrees(self.version))

    @property
    def parts(self) -> dict[str, int | str]:
        """The version's parts, under the names that TensorFlow's release scripts use."""
        version = self.version
        return {
            "major": version.major,
            "minor": version.minor,
            "patch": version.micro,
            "suffix": c_suffix(version),
            "short": f"{version.major}.{version.minor}",
            "full": c_spelling(version),
            "python": str(version),
        }

    def agreed(self) -> Version:
        """The version, provided that every place agrees on it."""
        if not self.disagreeing:
            return self.version
        lines = "".join(
            f'\n  {p.file}:{p.line}: {p.name} is "{p.text}", not "{p.expected(self.version)}"'
            for p in self.disagreeing
        )
        raise Error(
            f"The version is {self.version}, but these places disagree:{lines}\n"
            'Run "tfplug version set VERSION" with the right one.'
        )


class DeclaredVersions:
    """The files that declare a project's version, each read and parsed once.

    `lenient` allows a listed file to be missing, as it may be from an sdist.
    """

    def __init__(self, project: Path, files: Iterable[str] = (), lenient: bool = False) -> None:
        if not project.is_dir():
            raise InputError(f"{project} is not a folder.")
        self.project = project
        pyproject = read_pyproject(project)
        self.name = declared_name(project, pyproject) or project.absolute().name
        wanted = [
            s
            for s in find_version_files(project, pyproject, files)
            if not lenient or s.path.is_file()
        ]
        self.contents = {file.path: read_small(file.path) for file in wanted}
        self._read = cache(Declaration.read)
        found = [self._read(file, self.contents[file.path]) for file in wanted]
        sure = stated_version([p for each in found if not each.is_guess for p in each.places])
        self.files = [
            each.file
            for each in found
            if sure is None or not each.is_guess or stated_version(each.places) == sure
        ]

    def places(self, contents: dict[Path, bytes]) -> tuple[Place, ...]:
        declarations = (self._read(file, contents[file.path]) for file in self.files)
        if places := tuple(dict.fromkeys(p for found in declarations for p in found.places)):
            return places
        raise NoVersionError(
            f"No version is declared in {self.project.absolute()}. If it does not come from git "
            "tags, name the files that hold it with --file, or in [tool.tfplug.version] files."
        )

    def declared(self, contents: dict[Path, bytes]) -> ProjectVersion:
        places = self.places(contents)
        if (version := stated_version(places)) is None:
            place = places[0]
            raise InputError(
                f"{place.file}:{place.line}: {place.text[:40]!r} is not a valid version. "
                'Run "tfplug version set VERSION".'
            )
        return ProjectVersion(version, places)

    def rewritten(self, version: Version) -> dict[Path, bytes]:
        """The new bytes of the files that change."""
        contents = dict(self.contents)
        for file in self.files:
            declaration = self._read(file, contents[file.path])
            contents[file.path] = declaration.with_version(version, self.name)
        return {path: data for path, data in contents.items() if data != self.contents[path]}
