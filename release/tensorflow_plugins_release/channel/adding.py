"""Adding wheels and sdists to a channel: all of them, or none."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError

from ..progress import Progress, silent
from ..requirements import PROJECT_NAME
from ..versions import public_version, variant_label
from ..wheels.names import FileName, distribution_paths
from .holdings import SIMPLE, HostedProject, timestamp
from .intake import is_intact, read_through, take_in
from .storage import editing
from .transaction import Transaction

MAX_FILE_NAME_LENGTH = 240
"""With the ending of a file that goes beside it, a name must fit the usual 255 bytes."""


class Added(NamedTuple):
    """File names."""

    added: tuple[str, ...]
    unchanged: tuple[str, ...]
    """The channel had these already, with the same bytes."""


class _Incoming(NamedTuple):
    source: Path
    name: FileName
    version: Version


def add_to_channel(
    folder: str | os.PathLike[str],
    files: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    force: bool = False,
    progress: Progress = silent,
) -> Added:
    """Add these wheels and sdists, or folders of them, and make the channel if there is none.

    Raises `Error` for other bytes under a name that the channel has, and, unless `force` is set,
    for a nightly that sorts below its project's newest version.
    """
    by_project: dict[str, list[_Incoming]] = {}
    for incoming in map(_incoming, distribution_paths(files)):
        by_project.setdefault(incoming.name.project, []).append(incoming)
    if not by_project:
        raise InputError("There is nothing to add. Name wheels, sdists or a folder of them.")
    added: list[str] = []
    with editing(folder, progress, create=True) as (channel, changes):
        projects = []
        for done, (name, arriving) in enumerate(by_project.items()):
            progress("Adding to the channel", done, len(by_project))
            before = channel.project(name)
            if not force:
                _check_order(before, arriving)
            projects.append(_add(changes, before, arriving))
            added += (file.filename for file in projects[-1].files[len(before.files) :])
        channel.save(changes, projects)
    progress("Adding to the channel", len(by_project), len(by_project))
    given = {str(it.name) for arriving in by_project.values() for it in arriving}
    return Added(tuple(added), tuple(sorted(given.difference(added))))


def _incoming(source: Path) -> _Incoming:
    name = FileName.parse(source)
    if not re.fullmatch(PROJECT_NAME, name.distribution):
        raise InputError(f"{source} does not start with a valid project name.")
    if len(source.name) > MAX_FILE_NAME_LENGTH:
        raise InputError(f"The name of {source} is over {MAX_FILE_NAME_LENGTH} characters.")
    return _Incoming(source, name, name.parsed_version)


def _check_order(project: HostedProject, arriving: Iterable[_Incoming]) -> None:
    """Labels do not count, and further files may join a version that is there."""
    versions = project.versions()
    newest = next((public_version(it.version) for it in versions if not it.yanked), None)
    present = {public_version(it.version) for it in versions}
    for version in (public_version(it.version) for it in arriving if it.version.is_devrelease):
        if newest and version < newest and version not in present:
            if not newest.is_devrelease:
                advice = 'Raise the version, as with "tfplug version bump"'
            elif len(str(version.dev)) < len(str(newest.dev)):
                advice = (
                    "Once a nightly's date has an hour, each later one of that version needs one"
                )
            else:
                advice = "Check the date and the version, or yank the newer one"
            raise Error(
                f"Nothing was added: {project.name} {version} sorts below the channel's {newest}, "
                f"so installers would pass over it. {advice}. --force adds it anyway."
            )


def _add(
    changes: Transaction, project: HostedProject, arriving: Sequence[_Incoming]
) -> HostedProject:
    """The project with its new files at the end."""
    files = {_identity(file.name, file.name.parsed_version): file for file in project.files}
    on_disk = _file_names(changes.folder / SIMPLE / project.name)
    earlier = set(files)
    highest = max((version for version, _, _ in earlier), default=None)
    summary, now = project.summary, timestamp()
    # Only the newest of each label can be what a later build is compared with.
    ordered = sorted(arriving, key=lambda it: it.version)
    newest = {variant_label(it.version): public_version(it.version) for it in ordered}
    for source, name, version in ordered:
        identity = _identity(name, version)
        if known := files.get(identity):
            _check_same(source, known.filename, known.sha256)
            if identity in earlier and not is_intact(changes.folder, known):
                take_in(changes, source, known.name, known.added, known.has_inventory)
            continue
        if str(name) in on_disk:
            stray = changes.folder / SIMPLE / project.name / str(name)
            _check_same(source, str(name), read_through(stray))
        is_newest = newest[variant_label(version)] == public_version(version)
        files[identity], its_summary = take_in(changes, source, name, now, is_newest)
        if highest is None or version >= highest:
            summary = its_summary
    return HostedProject(project.name, summary, tuple(files.values()))


def _identity(name: FileName, version: Version) -> tuple[Version, str, frozenset[str]]:
    """What is equal for two spellings of one file's name, which installers cannot tell apart."""
    return version, (name.build or "").lower(), name.tag_set


def _check_same(source: Path, filename: str, sha256: str) -> None:
    if read_through(source) != sha256:
        raise Error(
            f"Nothing was added: {source} differs from the channel's {filename}, whose hash locks "
            "may hold. Give it a new version; for a second nightly in one day, add the hour to "
            "--date."
        )


def _file_names(folder: Path) -> Collection[str]:
    return set(os.listdir(folder)) if folder.is_dir() else ()
