"""Which wheels the two arguments of a diff stand for: files, a channel's, or a published release.

Each side has one version of each project and label. No wheel is opened or downloaded until its
inventory is asked for.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..channel.record import INVENTORY_ENDING, ChannelVersion, newest_of_each_label
from ..channel.storage import Channel, is_channel
from ..inventory import Inventory
from ..progress import Progress
from ..project import find_project
from ..requirements import PROJECT_NAME
from ..versions import parse_version, public_version, satisfies, variant_label
from ..wheels.names import (
    ARCHIVE_ENDINGS,
    WHEEL_ENDING,
    FileName,
    PathArguments,
    distribution_paths,
)
from ..wheels.wheel import open_wheel

if TYPE_CHECKING:
    from ..index import IndexFile

_RELEASE = re.compile(rf"({PROJECT_NAME})\s*(?:==\s*(\S+))?")

Series = tuple[str, str]
"""A project and a local label."""


class InputWheel(NamedTuple):
    """A wheel on one side of a diff. In a channel, the file itself may be absent."""

    path: Path
    name: FileName
    version: Version
    download: Callable[[], object] | None = None
    """Brings a wheel of an index to `path`."""

    @classmethod
    def at(cls, path: Path) -> InputWheel:
        name = FileName.parse(path)
        return cls(path, name, name.parsed_version)

    @property
    def series(self) -> Series:
        return self.name.project, variant_label(self.version)

    @contextmanager
    def inventory(self) -> Iterator[Inventory]:
        stored = self.path.with_name(self.path.name + INVENTORY_ENDING)
        if self.download and not self.path.exists():
            self.download()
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


class Inputs(NamedTuple):
    old: list[InputWheel]
    new: list[InputWheel]
    notes: list[str]


@contextmanager
def open_inputs(old: PathArguments, new: PathArguments, progress: Progress) -> Iterator[Inputs]:
    """The wheels of both sides. Those of an index can be downloaded until the block ends."""
    release = _named_release(old)
    if release is None:
        yield _local_inputs(old, new)
        return
    from ..uv import Uv  # Its HTTP and TLS modules would slow every diff of local files.

    project, pin = release
    news = _wheels_to_hold_against(project, pin, new)
    with (
        TemporaryDirectory(prefix="tfplug-") as folder,
        Uv.open(find_project(Path()), progress=progress) as uv,
    ):
        olds = []
        for file in _published_wheels(project, pin, uv.files(project)):
            download = partial(uv.client.download, file, Path(folder))
            olds.append(InputWheel.at(Path(folder, file.filename))._replace(download=download))
        yield Inputs(olds, news, [])


def without_nightly(project: str) -> str:
    """A normalised name as it is in a release, if it has the usual mark of a nightly."""
    return "-".join(word for word in project.split("-") if word != "nightly")


def _named_release(side: PathArguments) -> tuple[str, Version | None] | None:
    """The project and version in "NAME[==VERSION]". A path that exists is never taken for one."""
    if not isinstance(side, str) or os.path.lexists(side) or side.endswith(ARCHIVE_ENDINGS):
        return None
    match = _RELEASE.fullmatch(side)
    if match is None:
        return None
    return normalize(match[1]), parse_version(match[2]) if match[2] else None


def _wheels_to_hold_against(
    project: str, pin: Version | None, new: PathArguments
) -> list[InputWheel]:
    """The new wheels of a published project.

    A bare name must be one of theirs, or a mistyped folder would be fetched from the index.
    """
    channel = _channel(new)
    wheels = _newest(channel) if channel else _wheels(new)
    same = [wheel for wheel in wheels if wheel.name.project == project]
    plain = without_nightly(project)
    renamed = [wheel for wheel in wheels if without_nightly(wheel.name.project) == plain]
    if not renamed and pin is None:
        raise InputError(
            f"{project} does not exist, and no new wheel is of a project of that name. To compare "
            f"with a release of another project, give its version: {project}==VERSION."
        )
    return same or renamed or wheels


def _published_wheels(
    project: str, pin: Version | None, files: Sequence[IndexFile]
) -> list[IndexFile]:
    """The wheels of the pinned version, or else of the newest release, for every platform.

    As for installers, only a pin reaches a yanked file, and a pre-release is a last resort.
    """
    if pin:
        offered = [file for file in files if satisfies(file.version, f"=={pin}")]
    else:
        offered = [file for file in files if not file.yanked]
        offered = [file for file in offered if not file.version.is_prerelease] or offered
    if not offered:
        raise InputError(f"Your index has no {project} {pin or 'to compare with'}.")
    newest = max(public_version(file.version) for file in offered)
    wheels = {
        file.filename: file
        for file in offered
        if file.is_wheel and public_version(file.version) == newest
    }
    if not wheels:
        raise InputError(f"Your index has only an sdist of {project} {newest}, and no wheel.")
    return list(wheels.values())


def _local_inputs(old: PathArguments, new: PathArguments) -> Inputs:
    """A channel stands for one version of each project and label that the other side has."""
    old_channel, new_channel = _channel(old), _channel(new)
    if old_channel is None:
        olds = _wheels(old)
        series = {wheel.series for wheel in olds}
        return Inputs(olds, _newest(new_channel, series) if new_channel else _wheels(new), [])
    if new_channel and not old_channel.folder.samefile(new_channel.folder):
        return Inputs(_newest(old_channel), _newest(new_channel), [])

    return _with_previous(old_channel, _newest(new_channel) if new_channel else _wheels(new))


def _with_previous(channel: Channel, news: list[InputWheel]) -> Inputs:
    """A label that the new wheels lack is no loss, since each label may have a job of its own."""
    olds, notes = [], []
    wanted = {wheel.series: wheel.version for wheel in news}
    for (project, label), version in wanted.items():
        earlier = [
            each
            for each in _versions_with_wheels(channel, project)
            if each.version != version and public_version(each.version) <= public_version(version)
        ]
        previous = next((each for each in earlier if each.label == label), None)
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
    return Inputs(olds, news, list(dict.fromkeys(notes)))


def _channel(side: PathArguments) -> Channel | None:
    if isinstance(side, str | os.PathLike) and is_channel(side):
        return Channel(Path(side))
    return None


def _wheels(side: PathArguments) -> list[InputWheel]:
    paths = distribution_paths(side, (WHEEL_ENDING,))
    wheels = [wheel for wheel in map(InputWheel.at, paths) if wheel.name.is_wheel]
    if not wheels:
        raise InputError("Only wheels can be compared. Name a wheel, a folder or a channel.")
    firsts: dict[Series, InputWheel] = {}
    for wheel in wheels:
        first = firsts.setdefault(wheel.series, wheel)
        if first.version != wheel.version:
            raise InputError(
                f"{first.path} and {wheel.path} are two versions of one project. "
                "Each side of a diff takes one version of each project and label."
            )
    return wheels


def _newest(channel: Channel, wanted: Collection[Series] | None = None) -> list[InputWheel]:
    projects = channel.overviews if wanted is None else {project for project, _ in wanted}
    return [
        wheel
        for project in sorted(projects)
        for version in newest_of_each_label(_versions_with_wheels(channel, project))
        if wanted is None or (project, version.label) in wanted
        for wheel in _wheels_of(channel, version)
    ]


def _versions_with_wheels(channel: Channel, project: str) -> Iterable[ChannelVersion]:
    return (each for each in channel.project(project).versions() if _wheels_of(channel, each))


def _wheels_of(channel: Channel, version: ChannelVersion) -> list[InputWheel]:
    files = (file for file in version.files if file.yanked is None and file.name.is_wheel)
    return [InputWheel.at(channel.folder / file.path) for file in files]
