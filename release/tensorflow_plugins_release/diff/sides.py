"""Which wheels the two arguments of a diff stand for."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError

from ..channel.holdings import INVENTORY_ENDING, ChannelVersion, newest_of_each_label, public
from ..channel.storage import Channel, is_channel
from ..inventory import Inventory
from ..versions import variant_label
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

    news = _newest(new_channel) if new_channel else _wheels(new)
    olds, notes = [], []
    for (project, label), version in {wheel.series: wheel.version for wheel in news}.items():
        earlier = (
            it
            for it in _versions_with_wheels(old_channel, project)
            if it.label == label and it.version != version and public(it.version) <= public(version)
        )
        if previous := next(earlier, None):
            olds += _wheels_of(old_channel, previous)
        else:
            notes.append(f"The channel has nothing earlier to compare {project} {version} with.")
    return Sides(olds, news, notes)


def _channel(side: PathArguments) -> Channel | None:
    is_one_path = isinstance(side, str | os.PathLike)
    return Channel(Path(side)) if is_one_path and is_channel(side) else None  # type: ignore[arg-type]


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
