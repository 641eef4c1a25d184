"""Adding wheels and sdists to a channel: all of them, or none.

Each new file is copied into the transaction, hashed on the way, and checked against its name. A
wheel's METADATA goes beside it for resolvers, and its inventory for `diff`. A name that the channel
has may only come again with the same bytes, which puts a lost or damaged file back.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import file_digest
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.text import printable, shortened

from ..inventory import Inventory
from ..progress import Progress, silent
from ..requirements import PROJECT_NAME, split_requirement
from ..sdists import read_pkg_info
from ..versions import public_version, try_version, variant_label
from ..wheels.archive import Archive
from ..wheels.metadata import header_value, header_values
from ..wheels.names import FileName, PathArguments, distribution_paths
from ..wheels.wheel import Wheel
from .record import (
    INVENTORY_ENDING,
    METADATA_ENDING,
    SIMPLE,
    ChannelFile,
    HostedProject,
    recorded_requirements,
    timestamp,
)
from .storage import editing
from .transaction import Transaction

MAX_FILE_NAME_LENGTH = 240
"""With the ending of a file that goes beside it, a name must fit the usual 255 bytes."""
MAX_FIELD_LENGTH = 512

_CHUNK_BYTES = 64 << 10  # From twice this, each read maps and unmaps memory of its own.
_EXACT_CLAUSE = re.compile(r"(?<![!<>~=])===?\s*([^\s,]+)")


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
    files: PathArguments,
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
    given = {str(file.name) for arriving in by_project.values() for file in arriving}
    return Added(tuple(added), tuple(sorted(given.difference(added))))


def _incoming(source: Path) -> _Incoming:
    name = FileName.parse(source)
    if not re.fullmatch(PROJECT_NAME, name.distribution):
        raise InputError(f"{source} does not start with a valid project name.")
    if len(source.name) > MAX_FILE_NAME_LENGTH:
        raise InputError(f"The name of {source} is over {MAX_FILE_NAME_LENGTH} characters.")
    return _Incoming(source, name, name.parsed_version)


def _check_order(project: HostedProject, arriving: Iterable[_Incoming]) -> None:
    """Refuse a new nightly that installers would pass over for a version that is there.

    Labels do not count, and further files may join a version that the channel has.
    """
    versions = project.versions()
    present = {public_version(each.version) for each in versions}
    newest = next((public_version(each.version) for each in versions if not each.yanked), None)
    if newest is None:
        return
    for file in arriving:
        version = public_version(file.version)
        if not version.is_devrelease or version >= newest or version in present:
            continue
        if not newest.is_devrelease:
            advice = 'Raise the version, as with "tfplug version bump"'
        elif len(str(version.dev)) < len(str(newest.dev)):
            advice = "Once a nightly's date has an hour, each later one of that version needs one"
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
    files = {_identity(file.name): file for file in project.files}
    earlier = set(files)
    highest = max((version for version, _, _ in earlier), default=None)
    folder = changes.folder / SIMPLE / project.name
    on_disk = set(os.listdir(folder)) if folder.is_dir() else set()
    summary, now = project.summary, timestamp()
    ordered = sorted(arriving, key=lambda file: file.version)
    # Only the newest of each label gets an inventory: a later build is compared with no other.
    newest = {variant_label(file.version): public_version(file.version) for file in ordered}
    for source, name, version in ordered:
        identity = _identity(name)
        known = files.get(identity)
        if known:
            _check_same(source, known.filename, known.sha256)
            if identity in earlier and not _is_intact(changes.folder, known):
                _copy_in(changes, source, known.name, known.added, known.has_inventory)
            continue
        if str(name) in on_disk:
            _check_same(source, str(name), file_digest(folder / str(name)))
        is_newest = newest[variant_label(version)] == public_version(version)
        files[identity], its_summary = _copy_in(changes, source, name, now, is_newest)
        if highest is None or version >= highest:
            summary = its_summary
    return HostedProject(project.name, summary, tuple(files.values()))


def _identity(name: FileName) -> tuple[Version, str, frozenset[str]]:
    """What is equal for two spellings of one file's name, which installers cannot tell apart."""
    return name.parsed_version, (name.build or "").lower(), name.tag_set


def _check_same(source: Path, filename: str, digest: str) -> None:
    if file_digest(source) != digest:
        raise Error(
            f"Nothing was added: {source} differs from the channel's {filename}, whose hash locks "
            "may hold. Give it a new version; for a second nightly in one day, add the hour to "
            "--date."
        )


def _is_intact(folder: Path, file: ChannelFile) -> bool:
    """Whether the channel's folder holds what `_copy_in` wrote for a file of its record."""
    hashes = {file.path: file.sha256}
    if file.metadata_sha256:
        hashes[file.path + METADATA_ENDING] = file.metadata_sha256
    try:
        if file.has_inventory:
            Inventory.read(folder / (file.path + INVENTORY_ENDING))
        return all(file_digest(folder / path) == digest for path, digest in hashes.items())
    except (InputError, FileNotFoundError):
        return False


def _copy_in(
    changes: Transaction, source: Path, name: FileName, added: str, with_inventory: bool
) -> tuple[ChannelFile, str]:
    """Stage a file and those that go beside it. Return its record, and its project's summary."""
    target = f"{SIMPLE}/{name.project}/{name}"
    with changes.create(target) as copy:
        digest = _copy_and_hash(source, copy)
        size = copy.tell()
        if name.is_wheel:
            wheel = Wheel(Archive(copy, str(source)))
            wheel.check_identity()
            metadata = wheel.metadata
            changes.write(target + METADATA_ENDING, metadata)
            if with_inventory:
                changes.write(target + INVENTORY_ENDING, Inventory.of(wheel).to_json().encode())
        else:
            metadata = _sdist_metadata(source, name)
    requires_python = printable(header_value(metadata, "Requires-Python"))
    if len(requires_python) > MAX_FIELD_LENGTH:
        raise InputError(f"{source} has a Requires-Python of over {MAX_FIELD_LENGTH} characters.")
    requires_dist = header_values(metadata, "Requires-Dist")
    file = ChannelFile(
        str(name),
        size,
        digest,
        added,
        requires_python,
        metadata_sha256=sha256(metadata).hexdigest() if name.is_wheel else "",
        pins=tuple(sorted(set(_dev_pins(requires_dist)))),
        has_inventory=with_inventory and name.is_wheel,
        requires=recorded_requirements(requires_dist),
    )
    return file, printable(shortened(header_value(metadata, "Summary"), MAX_FIELD_LENGTH))


def _copy_and_hash(source: Path, copy: BinaryIO) -> str:
    try:
        file = open(source, "rb", buffering=0)  # noqa: SIM115 - a failed write is not this file's
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}.") from error
    hashed = sha256()
    with file:
        while chunk := file.read(_CHUNK_BYTES):
            hashed.update(chunk)
            copy.write(chunk)
    return hashed.hexdigest()


def _sdist_metadata(source: Path, name: FileName) -> bytes:
    """An sdist's PKG-INFO. It may change when the sdist is built, so it is not served."""
    metadata = read_pkg_info(source)
    project, version = header_value(metadata, "Name"), header_value(metadata, "Version")
    if normalize(project) != name.project or try_version(version) != name.parsed_version:
        stated = shortened(f"{project} {version}", 200)
        raise InputError(f"{source} is ambiguous: unlike its file name, PKG-INFO says {stated!r}.")
    return metadata


def _dev_pins(requires_dist: Iterable[str]) -> Iterator[str]:
    """Under any marker or extra. Pruning takes only dev versions, so no other pin matters."""
    for parts in filter(None, map(split_requirement, requires_dist)):
        for version in map(try_version, _EXACT_CLAUSE.findall(parts.specifier)):
            if version and version.is_devrelease:
                yield f"{normalize(parts.name)}=={version}"
