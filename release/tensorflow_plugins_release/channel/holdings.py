"""What a channel holds: projects, their versions and their files."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import NamedTuple

from packaging.version import Version

from ..versions import public_version, variant_label
from ..wheels.names import FileName

SIMPLE = "simple"
METADATA_ENDING, INVENTORY_ENDING = ".metadata", ".inventory"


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
        path = self.path
        beside = {METADATA_ENDING: self.metadata_sha256, INVENTORY_ENDING: self.has_inventory}
        return [path, *(path + ending for ending, present in beside.items() if present)]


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
        found = (ChannelVersion(self.name, v, tuple(files)) for v, files in groups.items())
        return sorted(
            found, key=lambda it: (public_version(it.version), it.added, it.version), reverse=True
        )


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
