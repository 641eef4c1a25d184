"""Choosing wheels on the user's index."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from platform import python_version
from tempfile import TemporaryDirectory

from packaging.tags import Tag, sys_tags

from tensorflow_plugins_loader.support.errors import InputError

from ..index import IndexClient, IndexFile
from ..index.options import local_path
from ..platforms import Platform
from ..progress import Progress
from ..requirements import Requirement
from ..wheels.metadata import header_values
from .environment import PipEnvironment
from .tensorflow_builds import OLDEST_SUPPORTED
from .wheel_tags import runs_on, wheel_platforms, wheel_python


class IndexWheels:
    def __init__(self, client: IndexClient) -> None:
        self._client = client

    def newest_patches(
        self, flavour: str, platform: Platform, python: str, allows: Callable[[str], bool]
    ) -> list[IndexFile]:
        """A wheel of the last patch of each supported minor release, oldest first.

        Where a plugin `allows` only earlier patches, the last of those comes too.
        """
        minors: dict[tuple[int, int], list[IndexFile]] = {}
        for file in _on(platform, self.wheels(flavour)):
            minor = (file.version.major, file.version.minor)
            if minor >= OLDEST_SUPPORTED and not file.yanked and not file.version.is_prerelease:
                minors.setdefault(minor, []).append(file)
        if not minors:
            raise InputError(
                f"Your index has no supported release of {flavour} for {platform.label}. "
                "Choose another --flavour, or name builds with --tensorflow."
            )
        wheels = []
        for _, files in sorted(minors.items()):
            allowed = [file for file in files if allows(str(file.version))]
            wheels += [_newest(allowed or files, python), _newest(files, python)]
        return list(dict.fromkeys(wheels))

    def find(
        self, requirement: Requirement, platform: Platform, python: str, *, elsewhere: bool = False
    ) -> IndexFile:
        """The newest wheel that matches: for `platform`, or failing that, if `elsewhere`, any."""
        wheels = self.wheels(requirement.name)
        for candidates in [_on(platform, wheels), *([wheels] if elsewhere else [])]:
            if matching := _matching(requirement, candidates):
                return _newest(matching, python)
        if not wheels:
            raise InputError(f"Your index has no wheels of {requirement.name}.")
        others = {
            p.label for f in _matching(requirement, wheels) for p in wheel_platforms(f.filename)
        }
        hint = f", only for {', '.join(sorted(others))}" if others else ""
        raise InputError(f"Your index has no wheel of {requirement} for {platform.label}{hint}.")

    def installable(self, project: str, environment: PipEnvironment) -> list[IndexFile]:
        """A wheel of each version that pip would take there, newest first."""
        platform, python = environment.platform, environment.python
        wheels = [file for file in _on(platform, self.wheels(project)) if not file.yanked]
        if environment.is_running:
            wheels = [it for it in wheels if it.tags & _tags() and it.supports(python_version())]
        else:
            wheels = [it for it in wheels if wheel_python(it.filename) in (None, python)]
            wheels = [it for it in wheels if it.supports(f"{python}.0")]
        finals = [file for file in wheels if not file.version.is_prerelease]
        by_version = {file.version: file for file in finals or wheels}
        return [by_version[version] for version in sorted(by_version, reverse=True)]

    def requires(self, file: IndexFile) -> list[str]:
        """A wheel's Requires-Dist lines, read without a download where the index allows."""
        return header_values(self._client.metadata(file), "Requires-Dist")

    def require_trusted(self, file: IndexFile) -> None:
        """Raise if unrelated places offer this file's project. Call it before using a cache."""
        self._client.require_trusted(file)

    @contextmanager
    def fetched(self, file: IndexFile, progress: Progress) -> Iterator[Path]:
        """The wheel as a file, for the length of the block."""
        self.require_trusted(file)
        if path := local_path(file.url):
            yield path
            return
        with TemporaryDirectory(prefix="tfplug-") as folder:
            yield self._client.download(file, folder, progress)

    def wheels(self, project: str) -> list[IndexFile]:
        return [file for file in self._client.files(project) if file.is_wheel]


@cache
def _tags() -> frozenset[Tag]:
    return frozenset(sys_tags())


def _on(platform: Platform, files: Iterable[IndexFile]) -> list[IndexFile]:
    return [file for file in files if runs_on(platform, file.filename)]


def _matching(requirement: Requirement, files: list[IndexFile]) -> list[IndexFile]:
    """As in pip, only a pin reaches a yanked file, and pre-releases are a last resort."""
    pinned = any(
        s.operator in ("==", "===") and "*" not in s.version for s in requirement.specifier
    )
    offered = [file for file in files if pinned or not file.yanked]
    versions = set(requirement.specifier.filter({file.version for file in offered}))
    return [file for file in offered if file.version in versions]


def _newest(files: list[IndexFile], python: str) -> IndexFile:
    """Of the newest version, the wheel for that Python or else for the nearest."""

    def rank(file: IndexFile) -> tuple[object, ...]:
        minors = [
            int(name.split(".")[1]) for name in (python, wheel_python(file.filename) or python)
        ]
        return file.version, not file.yanked, -abs(minors[0] - minors[1]), file.filename

    return max(files, key=rank)
