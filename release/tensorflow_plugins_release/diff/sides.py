"""Which wheels the two arguments of a diff stand for."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError

from ..channel.record import INVENTORY_ENDING, ChannelVersion, newest_of_each_label
from ..channel.storage import Channel, is_channel
from ..inventory import Inventory
from ..versions import public_version, variant_label
from ..wheels.names import WHEEL_ENDING, FileName, PathArguments, distribution_paths
from ..wheels.wheel import open_wheel

Series = tuple[str, str]
"""A project and a local label."""


class SideWheel(NamedTuple):
    """A wheel on one side of a diff. In a channel, the file itself may be absent."""

    path: Path
    name: FileName
    version: Version

    @classmethod
    def at(cls, path: Path) -> SideWheel:
        name = FileName.parse(path)
        return cls(path, name, name.parsed_version)

    @property
    def series(self) -> Series:
        return self.name.project, variant_label(self.version)

    @contextmanager
    def inventory(self) -> Iterator[Inventory]:
        stored = self.path.with_name(self.path.name + INVENTORY_ENDING)
        if self.path.exists():
            with open_wheel(self.path) as wheel:
                yield Inventory.of(wheel)
        elif stored.exists():
            yield Inventory.read(stored)
        else:
            raise InputError(
                f"Neither {self.path} nor its {INVENTORY_ENDING} file is on disk. "
                "Copy one of them from where the channel is served."
            )


class Sides(NamedTuple):
    old: list[SideWheel]
    new: list[SideWheel]
    notes: list[str]


def read_sides(old: PathArguments, new: PathArguments) -> Sides:
    """A channel stands for one version of each project and label that the other side has."""
    old_channel, new_channel = _channel(old), _channel(new)
    if old_channel is None:
        olds = _wheels(old)
        series = {wheel.series for wheel in olds}
        return Sides(olds, _newest(new_channel, series) if new_channel else _wheels(new), [])
    if new_channel and not old_channel.folder.samefile(new_channel.folder):
        return Sides(_newest(old_channel), _newest(new_channel), [])

    return _with_previous(old_channel, _newest(new_channel) if new_channel else _wheels(new))


def _with_previous(channel: Channel, news: list[SideWheel]) -> Sides:
    """A label that the new wheels lack is no loss, since each label may have a job of its own."""
    olds, notes = [], []
    wanted = {wheel.series: wheel.version for wheel in news}
    for (project, label), version in wanted.items():
        earlier = [
            it
            for it in _versions_with_wheels(channel, project)
            if it.version != version and public_version(it.version) <= public_version(version)
        ]
        previous = next((it for it in earlier if it.label == label), None)
        if previous is None:
            notes.append(f"The channel has nothing earlier to compare {project} {version} with.")
            continue
        olds += _wheels_of(channel, previous)
        for other in earlier:
            if (
                other.matches(public_version(previous.version))
                and (project, other.label) not in wanted
            ):
                notes.append(f"No new wheel has the label of {other}.")
    return Sides(olds, news, list(dict.fromkeys(notes)))


def _channel(side: PathArguments) -> Channel | None:
    if isinstance(side, str | os.PathLike) and is_channel(side):
        return Channel(Path(side))
    return None


def _wheels(side: PathArguments) -> list[SideWheel]:
    paths = distribution_paths(side, (WHEEL_ENDING,))
    wheels = [wheel for wheel in map(SideWheel.at, paths) if wheel.name.is_wheel]
    if not wheels:
        raise InputError("Only wheels can be compared. Name a wheel, a folder or a channel.")
    firsts: dict[Series, SideWheel] = {}
    for wheel in wheels:
        first = firsts.setdefault(wheel.series, wheel)
        if first.version != wheel.version:
            raise InputError(
                f"{first.path} and {wheel.path} are two versions of one project. "
                "Each side of a diff takes one version of each project and label."
            )
    return wheels


def _newest(channel: Channel, wanted: Collection[Series] | None = None) -> list[SideWheel]:
    projects = channel.overviews if wanted is None else {project for project, _ in wanted}
    return [
        wheel
        for project in sorted(projects)
        for version in newest_of_each_label(_versions_with_wheels(channel, project))
        if wanted is None or (project, version.label) in wanted
        for wheel in _wheels_of(channel, version)
    ]


def _versions_with_wheels(channel: Channel, project: str) -> Iterable[ChannelVersion]:
    return (it for it in channel.project(project).versions() if _wheels_of(channel, it))


def _wheels_of(channel: Channel, version: ChannelVersion) -> list[SideWheel]:
    files = (file for file in version.files if file.yanked is None and file.name.is_wheel)
    return [SideWheel.at(channel.folder / file.path) for file in files]
