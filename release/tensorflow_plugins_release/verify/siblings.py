"""What is kept of each wheel once it is closed, and how it relates to the others of a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from .parsed_metadata import CoreMetadata


class Sibling(NamedTuple):
    """A wheel whose METADATA gives its project and version."""

    path: Path
    core: CoreMetadata
    destinations: tuple[str, ...]
    """Every file that installing it writes, generated scripts included."""


class WheelInSet(NamedTuple):
    wheel: Sibling
    projects: Mapping[str, Sequence[Sibling]]
    """All the wheels of the run, by project."""
    first_of_version: Sibling
    """The first wheel with this project and version, which may be this one."""
    first_to_install: Mapping[str, Sibling]


def each_in_set(siblings: Sequence[Sibling]) -> Iterator[WheelInSet]:
    projects = defaultdict(list)
    for each in siblings:
        projects[each.core.project].append(each)
    versions = {(each.core.project, each.core.version): each for each in reversed(siblings)}
    installers = {}
    if len(projects) > 1:
        installers = {path: each for each in reversed(siblings) for path in each.destinations}
    for each in siblings:
        yield WheelInSet(each, projects, versions[each.core.project, each.core.version], installers)
