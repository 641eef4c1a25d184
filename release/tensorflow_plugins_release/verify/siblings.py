"""What is kept of each file once it is closed, and how it relates to the others of a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from ..wheels.names import SDIST_ENDING
from .parsed_metadata import CoreMetadata

_PEOPLE_AND_PAGE = ("author", "author_email", "maintainer", "maintainer_email", "home_page")


class Sibling(NamedTuple):
    """A wheel or an sdist whose metadata gives its project and version."""

    path: Path
    core: CoreMetadata
    version: Version
    destinations: Sequence[str]
    """Every file that installing a wheel writes, generated scripts included."""

    @property
    def is_sdist(self) -> bool:
        return self.path.name.endswith(SDIST_ENDING)

    @property
    def origins(self) -> set[str]:
        """Who made it and where it lives, as far as its metadata says."""
        fields: Mapping[str, object] = self.core.on_pypi
        stated = [fields[key] for key in _PEOPLE_AND_PAGE if key in fields]
        stated += self.core.on_pypi.get("project_urls", {}).values()
        return {str(each).lower().rstrip("/") for each in stated}


class FileInSet(NamedTuple):
    file: Sibling
    projects: Mapping[str, Sequence[Sibling]]
    """All the files of the run, by project."""
    first_of_version: Sibling
    """The first wheel with this project and version, or this file if there is none."""
    first_to_install: Mapping[str, Sibling]
    one_release: bool
    """Whether the caller knows that all the files are released together."""


def each_in_set(siblings: Sequence[Sibling], one_release: bool) -> Iterator[FileInSet]:
    projects = defaultdict(list)
    for each in siblings:
        projects[each.core.project].append(each)
    wheels = [each for each in reversed(siblings) if not each.is_sdist]
    versions = {(wheel.core.project, wheel.version): wheel for wheel in wheels}
    installers = {}
    if len(projects) > 1:
        installers = {path: wheel for wheel in wheels for path in wheel.destinations}
    for each in siblings:
        first = versions.get((each.core.project, each.version), each)
        yield FileInSet(each, projects, first, installers, one_release)
