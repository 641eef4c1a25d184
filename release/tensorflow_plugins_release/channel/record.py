"""The channel's record: its projects, versions and files, and how they are stored.

Each project has a project.json that lists its files, and channel.json has an overview of each
project. They hold all that the pages and pruning need, so a copy of a channel works without its
wheels.

Every later version of the toolkit must read what is written here. Any change to the keys raises
`SCHEMA`, so that an earlier version refuses the file and does not drop what it cannot read.
Schema 2 added `requires`.
"""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError

from ..requirements import parse_requirement
from ..versions import public_version, variant_label
from ..wheels.names import FileName

SCHEMA = 2
SIMPLE = "simple"
METADATA_ENDING, INVENTORY_ENDING = ".metadata", ".inventory"

# The JSON type of each field, in the order of the class.
_FILE_TYPES = (str, int, str, str, str, str, list, bool, str | None, list | tuple)
_OVERVIEW_TYPES = (str, str, int, int, list)
_HEADLINE_TYPES = (str, int, int, str, list, list | tuple)
_NORMALISED_NAME = r"[a-z0-9]+(-[a-z0-9]+)*"

cached_requirement = lru_cache(maxsize=4096)(parse_requirement)
"""Parses a requirement. The files of a project share most of theirs."""


class ChannelFile(NamedTuple):
    """A wheel or an sdist, with all that its pages and pruning need when the file is elsewhere."""

    filename: str
    size: int
    sha256: str
    added: str
    """When it entered the channel, as `timestamp` spells it."""
    requires_python: str = ""
    metadata_sha256: str = ""
    """Of the copy of a wheel's METADATA that lies beside it. Empty for an sdist."""
    pins: tuple[str, ...] = ()
    """The dev versions that it requires exactly, each as NAME==VERSION."""
    has_inventory: bool = False
    """Whether what `diff` needs to know of the wheel lies beside it."""
    yanked: str | None = None
    """The reason, which may be empty. None if it is not yanked."""
    requires: tuple[str, ...] = ()
    """Its requirements, under any marker or extra, as `recorded_requirements` spells them."""

    @property
    def name(self) -> FileName:
        return FileName.parse(self.filename)

    @property
    def path(self) -> str:
        """Where it is in the channel's folder."""
        return f"{SIMPLE}/{self.name.project}/{self.filename}"

    @property
    def paths(self) -> list[str]:
        """Its own path, and those of the files that go with it."""
        paths = [self.path]
        if self.metadata_sha256:
            paths.append(self.path + METADATA_ENDING)
        if self.has_inventory:
            paths.append(self.path + INVENTORY_ENDING)
        return paths


class ChannelVersion(NamedTuple):
    """One version of a project. `1.0+cpu` and `1.0+cu124` are two."""

    project: str
    version: Version
    files: tuple[ChannelFile, ...]

    def __str__(self) -> str:
        return f"{self.project} {self.version}"

    @property
    def label(self) -> str:
        """The local label, less a git hash: what the nights of one kind of build have in common."""
        return variant_label(self.version)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def added(self) -> str:
        """When its last file was added."""
        return max(file.added for file in self.files)

    @property
    def yanked(self) -> bool:
        """Whether all of its files are."""
        return all(file.yanked is not None for file in self.files)

    def matches(self, pin: Version) -> bool:
        """Whether `==pin` admits it. A pin without a local label admits every label."""
        return pin == (self.version if pin.local else public_version(self.version))


class HostedProject(NamedTuple):
    name: str
    """Normalised."""
    summary: str = ""
    """From the metadata of its newest version."""
    files: tuple[ChannelFile, ...] = ()

    def versions(self) -> list[ChannelVersion]:
        """Newest first. Builds that differ only in their label are in the order of their adding."""
        groups: dict[Version, list[ChannelFile]] = {}
        for file in sorted(self.files):
            groups.setdefault(file.name.parsed_version, []).append(file)
        found = [ChannelVersion(self.name, key, tuple(files)) for key, files in groups.items()]
        found.sort(key=lambda each: (public_version(each.version), each.added, each.version))
        return found[::-1]


class Headline(NamedTuple):
    """One of the newest versions of a project, as the front page shows it."""

    version: str
    files: int
    size: int
    added: str
    platforms: list[str]
    requires: Sequence[str] = ()
    """Its requirements outside any extra."""


class Overview(NamedTuple):
    """A project's entry in channel.json, which spares reading the records of other projects."""

    name: str
    summary: str
    versions: int
    size: int
    newest: list[Headline]


def newest_of_each_label(versions: Iterable[ChannelVersion]) -> list[ChannelVersion]:
    """Of one project's versions, given newest first. Yanked ones do not count."""
    newest: dict[str, ChannelVersion] = {}
    for version in versions:
        if not version.yanked:
            newest.setdefault(version.label, version)
    return list(newest.values())


def timestamp(days_ago: float = 0) -> str:
    """A UTC time as PEP 700 spells it. Such strings sort by time."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(max(0, time.time() - days_ago * 86400)))


def recorded_requirements(requires_dist: Iterable[str]) -> tuple[str, ...]:
    """The requirements that an index could supply, in one spelling: those that parse, by name."""
    found = set()
    for text in requires_dist:
        with suppress(ValueError):
            requirement = cached_requirement(text)
            if not requirement.url:
                found.add(str(requirement))
    return tuple(sorted(found))


def project_json(project: HostedProject) -> str:
    files = [file._asdict() for file in sorted(project.files)]
    return _document({"name": project.name, "summary": project.summary}, "files", files)


def channel_json(overviews: Iterable[Overview]) -> str:
    rows = []
    for overview in overviews:
        newest = [headline._asdict() for headline in overview.newest]
        rows.append({**overview._asdict(), "newest": newest})
    return _document({}, "projects", rows)


def read_project(path: Path, name: str) -> tuple[HostedProject, int]:
    """A project.json, and its schema."""
    with _reading(path) as values:
        files = []
        for row in values["files"]:
            file = ChannelFile(**row)
            _check_types(file, _FILE_TYPES)
            parts = FileName.if_valid(file.filename)
            if parts is None or str(parts) != file.filename or parts.project != name:
                raise ValueError(f"{file.filename!r} is not a file of {name}")
            for pin in file.pins:
                Version(pin.partition("==")[2])
            for text in file.requires:
                cached_requirement(text)
            files.append(file._replace(pins=tuple(file.pins), requires=tuple(file.requires)))
        return HostedProject(name, str(values["summary"]), tuple(files)), values["schema"]


def read_overviews(path: Path) -> tuple[dict[str, Overview], int]:
    """The overviews in channel.json by project, and its schema."""
    with _reading(path) as values:
        overviews = {}
        for row in values["projects"]:
            overview = Overview(**row)
            _check_types(overview, _OVERVIEW_TYPES)
            if not re.fullmatch(_NORMALISED_NAME, overview.name):
                raise ValueError(f"{overview.name!r} is not a project's name")
            newest = [Headline(**fields) for fields in row["newest"]]
            for headline in newest:
                _check_types(headline, _HEADLINE_TYPES)
                for text in headline.requires:
                    cached_requirement(text)
            overviews[overview.name] = overview._replace(newest=newest)
        return overviews, values["schema"]


def _document(head: dict[str, str], key: str, rows: Iterable[dict[str, Any]]) -> str:
    """JSON with a line for each row, which suits version control."""
    opening = json.dumps({"schema": SCHEMA, **head, key: []}).removesuffix("]}")
    return opening + ",".join(f"\n  {json.dumps(row)}" for row in rows) + "\n]}\n"


@contextmanager
def _reading(path: Path) -> Iterator[dict[str, Any]]:
    try:
        values = json.loads(path.read_bytes())
        if values["schema"] > SCHEMA:
            raise InputError(f"{path} was written by a later tfplug. Upgrade to use this channel.")
        yield values
    except FileNotFoundError as error:
        raise InputError(
            f"{path} is missing. Wheels may be left out of a copy of a channel, but its .json "
            "files may not: without this one, the pages would lose files."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it has no key {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is not a channel's record: {cause}. Restore it from a copy."
        ) from error


def _check_types(row: tuple[object, ...], types: tuple[Any, ...]) -> None:
    if not all(map(isinstance, row, types)):
        raise TypeError(f"a value has the wrong type in {row!r:.200}")
