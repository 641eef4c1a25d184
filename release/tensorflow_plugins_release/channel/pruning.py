"""Removing the old nightlies that nothing pins."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError

from .. import locks
from ..progress import Progress, silent
from ..settings import read_section
from ..versions import public_version
from .holdings import ChannelVersion, HostedProject, timestamp
from .storage import Channel, editing


class Retention(NamedTuple):
    """Which nightlies stay."""

    keep: int
    """How many of the newest, for each project and local label."""
    keep_days: int = 0
    """Those that were added within so many days stay too."""
    keep_locked: Sequence[str | os.PathLike[str]] = ()
    """Lock files, whose pins stay too."""

    @classmethod
    def of_project(cls, project: Path | None, keep: int | None = None) -> Retention | None:
        """From `[tool.tfplug.channel]`, over which `keep` wins. None if neither gives a count."""
        section = read_section(project, "channel", ("keep", "keep-days", "keep-locked"))
        for key in ("keep", "keep-days"):
            if (section.value(key, int) or 0) < 0:
                raise section.invalid(key, "0 or more")
        keep = section.value("keep", int) if keep is None else keep
        if keep is None:
            if section.values:
                raise InputError(f"{section.file}: [{section.name}] needs keep, such as keep = 14.")
            return None
        locked = tuple(section.folder / path for path in section.strings("keep-locked"))
        return cls(keep, section.value("keep-days", int) or 0, locked)


class Pruned(NamedTuple):
    versions: tuple[ChannelVersion, ...]
    """Those that were removed, or would be."""
    spared: dict[str, str]
    """Each version that stays only for a pin, and what pins it."""

    @property
    def removed(self) -> tuple[str, ...]:
        """The paths in the channel's folder, whether or not the files were on disk."""
        return tuple(path for it in self.versions for file in it.files for path in file.paths)


def prune_channel(
    folder: str | os.PathLike[str],
    retention: Retention,
    *,
    projects: Iterable[str] = (),
    dry_run: bool = False,
    progress: Progress = silent,
) -> Pruned:
    """Remove the old dev versions of these projects, or of all.

    Releases and candidates stay, as does what a lock pins and what a file that stays pins exactly.
    """
    if retention.keep < 0 or retention.keep_days < 0:
        raise InputError("The numbers of nightlies and of days to keep cannot be negative.")
    locked = list(_locked(retention.keep_locked))
    if dry_run:
        return _plan(Channel.existing(folder), list(projects), retention, locked)[0]
    with editing(folder, progress) as (channel, changes):
        pruned, changed = _plan(channel, list(projects), retention, locked)
        channel.save(changes, changed)
        for path in pruned.removed:
            changes.remove(path)
    return pruned


class _Pin(NamedTuple):
    project: str
    version: Version
    holder: str


def _locked(files: Sequence[str | os.PathLike[str]]) -> Iterator[_Pin]:
    for lock in [files] if isinstance(files, str | os.PathLike) else files:
        for name, version in locks.pinned_versions(Path(lock)):
            yield _Pin(name, version, os.path.basename(lock))


def _plan(
    channel: Channel, names: Collection[str], retention: Retention, locked: list[_Pin]
) -> tuple[Pruned, list[HostedProject]]:
    """What goes, and the projects as they are afterwards."""
    chosen = {project.name: project for project in channel.projects(names)}
    others = map(channel.project, channel.overviews.keys() - chosen.keys())
    versions = [version for project in chosen.values() for version in project.versions()]
    old = list(_too_old(versions, retention))
    leaving = {file.filename for version in old for file in version.files}
    pins = list(locked)
    for project in (*chosen.values(), *others) if old else ():
        for file in project.files:
            if file.filename not in leaving:
                pins += _pins_in(file.pins, file.filename)
    spared = _spared(old, pins)

    removed = tuple(version for version in old if str(version) not in spared)
    gone = {file.filename for version in removed for file in version.files}
    changed = [
        project._replace(files=tuple(it for it in project.files if it.filename not in gone))
        for project in map(chosen.__getitem__, dict.fromkeys(it.project for it in removed))
    ]
    return Pruned(removed, spared), changed


def _too_old(versions: Iterable[ChannelVersion], retention: Retention) -> Iterator[ChannelVersion]:
    """A yanked nightly does not count as one of those kept, so it displaces no good one."""
    cutoff = timestamp(retention.keep_days)
    newer = Counter[tuple[str, str]]()
    for version in versions:
        if version.version.is_devrelease:
            series = version.project, version.label
            recent = retention.keep_days and version.added >= cutoff
            if newer[series] >= retention.keep and not recent:
                yield version
            newer[series] += not version.yanked


def _spared(old: Iterable[ChannelVersion], pins: list[_Pin]) -> dict[str, str]:
    """What these pins hold, and what that pins in its turn."""
    waiting = defaultdict(list)
    for version in old:
        waiting[version.project, public_version(version.version)].append(version)
    spared = {}
    for pin in pins:
        for version in waiting.get((pin.project, public_version(pin.version)), ()):
            if version.matches(pin.version) and str(version) not in spared:
                spared[str(version)] = pin.holder
                for file in version.files:
                    pins += _pins_in(file.pins, file.filename)
    return spared


def _pins_in(texts: Iterable[str], holder: str) -> list[_Pin]:
    parts = (text.partition("==") for text in texts)
    return [_Pin(name, Version(version), holder) for name, _, version in parts]
