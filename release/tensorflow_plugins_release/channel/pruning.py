"""Removing the old nightlies that nothing needs.

First the retention says which dev versions are too old. Then those are spared that a lock pins or
that a file which stays requires, and in turn what they require. The rest go.
"""

from __future__ import annotations

import os
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError

from ..progress import Progress, silent
from ..project import Project
from ..versions import satisfies
from .record import ChannelFile, ChannelVersion, HostedProject, cached_requirement, timestamp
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
        section = Project.read(project).settings("channel", ("keep", "keep-days", "keep-locked"))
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
    """Each version that stays only because a lock or a file needs it, with the name of that."""
    removed_earlier: tuple[str, ...] = ()
    """The paths of a prune that was cut short, and so never reported them."""

    @property
    def removed(self) -> tuple[str, ...]:
        """The paths in the channel's folder, whether or not the files were on disk."""
        files = (file for version in self.versions for file in version.files)
        return (*self.removed_earlier, *(path for file in files for path in file.paths))


def prune_channel(
    folder: str | os.PathLike[str],
    retention: Retention,
    *,
    projects: Iterable[str] = (),
    dry_run: bool = False,
    progress: Progress = silent,
) -> Pruned:
    """Remove the old dev versions of these projects, or of all.

    Releases and candidates stay, as does what a lock pins and what a file that stays requires.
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
        changes.commit()
        earlier = set(changes.take_removals()).difference(pruned.removed)
        if earlier:
            # What was added again since then must not be deleted from a mirror.
            for project in channel.projects():
                earlier.difference_update(path for file in project.files for path in file.paths)
    return pruned._replace(removed_earlier=tuple(sorted(earlier)))


class _Pin(NamedTuple):
    project: str
    version: Version
    holder: str
    """The name of the lock or the file that has the pin."""


def _locked(files: Sequence[str | os.PathLike[str]]) -> Iterator[_Pin]:
    if isinstance(files, str | os.PathLike):
        files = [files]
    for lock in files:
        from ..locks import pinned_versions  # It brings in uv, which no other channel job needs.

        pins = pinned_versions(Path(lock))
        if not pins:
            raise InputError(
                f"Nothing was removed: {lock} pins nothing, as if its download had failed. "
                "Restore it, or leave it out of keep-locked."
            )
        for name, version in pins:
            yield _Pin(name, version, os.path.basename(lock))


def _plan(
    channel: Channel, names: Collection[str], retention: Retention, locked: list[_Pin]
) -> tuple[Pruned, list[HostedProject]]:
    """What goes, and the projects that change, as they are afterwards."""
    chosen = {project.name: project for project in channel.projects(names)}
    versions = {name: project.versions() for name, project in chosen.items()}
    old = [version for each in versions.values() for version in _too_old(each, retention)]
    if not old:
        return Pruned((), {}), []

    others = [channel.project(name) for name in channel.overviews if name not in chosen]
    leaving = {file.filename for version in old for file in version.files}
    files = [file for project in (*chosen.values(), *others) for file in project.files]
    staying = [file for file in files if file.filename not in leaving]
    spared = _spared(old, versions, locked, staying)

    removed = tuple(version for version in old if str(version) not in spared)
    gone = {file.filename for version in removed for file in version.files}
    changed = []
    for name in dict.fromkeys(version.project for version in removed):
        left = tuple(file for file in chosen[name].files if file.filename not in gone)
        changed.append(chosen[name]._replace(files=left))
    return Pruned(removed, spared), changed


def _too_old(versions: Iterable[ChannelVersion], retention: Retention) -> Iterator[ChannelVersion]:
    """Of one project's versions. A yanked nightly takes none of the places that are kept."""
    cutoff = timestamp(retention.keep_days)
    newer = Counter[str]()
    for version in versions:
        if not version.version.is_devrelease:
            continue
        recent = retention.keep_days and version.added >= cutoff
        if newer[version.label] >= retention.keep and not recent:
            yield version
        if not version.yanked:
            newer[version.label] += 1


def _spared(
    old: Iterable[ChannelVersion],
    versions: Mapping[str, Sequence[ChannelVersion]],
    locked: Iterable[_Pin],
    staying: Iterable[ChannelFile],
) -> dict[str, str]:
    """The old versions that locks and staying files need, directly or not, and what needs each."""
    leaving = {str(version) for version in old}
    spared = {}
    # Exact pins go first: what they spare may also be what a range needs.
    pins = deque(locked)
    ranges: deque[tuple[str, str]] = deque()
    seen: set[str] = set()

    def note_needs(files: Iterable[ChannelFile]) -> None:
        for file in files:
            pins.extend(_pin(text, file.filename) for text in file.pins if text not in seen)
            ranges.extend((text, file.filename) for text in file.requires if text not in seen)
            seen.update(file.pins, file.requires)

    note_needs(staying)
    while pins or ranges:
        if pins:
            project, number, holder = pins.popleft()
            needed = [each for each in versions.get(project, ()) if each.matches(number)]
        else:
            text, holder = ranges.popleft()
            needed = _last_fitting(text, versions, leaving)
        for version in needed:
            if str(version) in leaving:
                leaving.remove(str(version))
                spared[str(version)] = holder
                note_needs(version.files)
    return spared


def _pin(text: str, holder: str) -> _Pin:
    name, _, version = text.partition("==")
    return _Pin(name, Version(version), holder)


def _last_fitting(
    text: str, versions: Mapping[str, Sequence[ChannelVersion]], leaving: Collection[str]
) -> list[ChannelVersion]:
    """For each label of which all that fit a requirement are leaving, the newest that fits."""
    requirement = cached_requirement(text)
    fitting = defaultdict(list)
    for version in versions.get(requirement.name, ()):
        if not version.yanked and satisfies(version.version, requirement.specifier):
            fitting[version.label].append(version)
    return [found[0] for found in fitting.values() if all(str(each) in leaving for each in found)]
