"""The version that a project declares, across all the files that hold it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import read_small

from ..versions import c_spelling, c_suffix
from .declarations import Declaration, VersionFile
from .file_search import VersionSearch
from .literals import states
from .places import Place, stated_version
from .project_files import BuildFiles

if TYPE_CHECKING:
    from .tags import TagVersion

_ASSIGNS = rb"(?mi)^[ \t]*(__version__|_?version(_info)?)[ \t]*(:.*)?=(?!.*,\s*$)"


class NoVersionError(InputError):
    """The sources declare no version that can be read without running them."""


class ProjectVersion(NamedTuple):
    version: Version
    """That of the first place, which is pyproject.toml if it declares one."""
    places: tuple[Place, ...]
    """Empty if the version comes from git tags."""
    tag: TagVersion | None = None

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

    `sdist_version` is that of an unpacked sdist. There a listed file may be missing, and one that
    was made from git tags counts.
    """

    def __init__(
        self, project: Path, files: Iterable[str] = (), sdist_version: Version | None = None
    ) -> None:
        if not project.is_dir():
            raise InputError(f"{project} is not a folder.")
        self.build = build = BuildFiles(project)
        self.name = build.name or project.absolute().name
        self.contents: dict[Path, bytes] = {}
        self._read = cache(Declaration.read)
        search = VersionSearch(build, files)
        # With tags, any version file in the package is the back end's to write.
        self.from_tags = not (search.listed or sdist_version) and build.version_comes_from_tags
        usual, listed = [] if self.from_tags else search.usual(), search.listed
        if sdist_version:
            # Cargo.lock and other crates pin the version in Cargo.toml.
            usual = [file for file in usual if file.path.name != "Cargo.toml"]
            listed = [file for file in listed if file.path.is_file()]
        found = self._declarations([*usual, *listed])
        if not found and not self.from_tags:
            found = self._search_further(search, sdist_version)
        sure = stated_version([p for each in found if not each.is_guess for p in each.places])
        self.files = [
            each.file
            for each in found
            if sure is None or not each.is_guess or stated_version(each.places) == sure
        ]

    def _search_further(self, search: VersionSearch, known: Version | None) -> list[Declaration]:
        """The first group of files that states one version, and computes no other."""
        for group in search.further():
            with suppress(InputError):
                found = self._declarations(group)
                versions = {stated_version(each.places) for each in found}
                silent = {file.path for file in group} - {each.file.path for each in found}
                fits = known is None or states(str(next(iter(versions), "")), known)
                if len(versions) == 1 and None not in versions and fits:
                    return [] if self._computing(silent) else found
        return []

    def _computing(self, paths: Iterable[Path]) -> list[str]:
        """The modules among these that assign something to a version's name."""
        modules = (path for path in paths if path.suffix == ".py")
        return [str(path) for path in modules if re.search(_ASSIGNS, self.contents[path])]

    def _declarations(self, files: list[VersionFile]) -> list[Declaration]:
        self.contents |= {file.path: read_small(file.path) for file in files}
        found = (self._read(file, self.contents[file.path]) for file in files)
        return [each for each in found if each.spots]

    def places(self, contents: dict[Path, bytes]) -> tuple[Place, ...]:
        declarations = (self._read(file, contents[file.path]) for file in self.files)
        if places := tuple(dict.fromkeys(p for found in declarations for p in found.places)):
            return places
        likely = self._computing(contents)
        raise NoVersionError(
            f"No version is declared in {self.build.project.absolute()}. "
            + (f"It may be computed in {' or '.join(likely[:3])}. " if likely else "")
            + "Name its file with --file PATH[:NAME], or in [tool.tfplug.version] files."
        )

    def declared(self, contents: dict[Path, bytes]) -> ProjectVersion:
        if self.from_tags:
            from .tags import version_from_tags  # Late: running git takes slow imports.

            version, tag = version_from_tags(self.build)
            return ProjectVersion(version, (), tag)
        places = self.places(contents)
        if (stated := stated_version(places)) is None:
            place = places[0]
            raise InputError(
                f"{place.file}:{place.line}: {place.text[:40]!r} is not a valid version. "
                'Run "tfplug version set VERSION".'
            )
        return ProjectVersion(stated, places)

    def rewritten(self, version: Version) -> dict[Path, bytes]:
        """The new bytes of the files that change."""
        contents = dict(self.contents)
        for file in self.files:
            declaration = self._read(file, contents[file.path])
            contents[file.path] = declaration.with_version(version, self.name)
        return {path: data for path, data in contents.items() if data != self.contents[path]}
