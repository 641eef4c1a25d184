"""Restamping one wheel: its metadata, its folder names, its package and its RECORD.

Only the members that change are compressed again and get a new hash. The others are copied as they
are, so that a large wheel takes little time, and damage in it still shows.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..progress import Progress
from ..source_versions.python_source import reading
from ..wheels.archive import Archive, ArchiveError
from ..wheels.metadata import header_value
from ..wheels.names import FileName
from ..wheels.record import MAX_RECORD_BYTES, SIGNATURE_FILES, Row, edit_record
from ..wheels.rewrite import Edits, Rewrite
from ..wheels.structure import ZipFault, survey
from ..wheels.wheel import Wheel, open_wheel
from .compiled_versions import refuse_remaining_checks
from .outputs import MemberChange, PendingOutputs, Stamped, changed_lines
from .package import restamp_package
from .plan import Move, Release, StampPlan, restamp_metadata

_REPAIRS = {
    "comment": "Zip comments were dropped",
    "data-descriptor": "Data descriptors were folded into the headers",
    "extra-field": "Malformed extra fields were dropped",
    "name-encoding": "Member names were marked as UTF-8",
    "stray-bytes": "Bytes that belong to no member were dropped",
}


class RenamedWheelError(InputError):
    """A wheel's file name and its METADATA disagree, and the call does not say which is meant."""

    def __init__(self, wheel: Wheel) -> None:
        name, version = wheel.name_and_version()
        flags = "--version"
        if normalize(name) != FileName.parse(wheel.archive.origin).project:
            flags += " and --name"
        super().__init__(
            f"{wheel.archive.origin} is ambiguous: unlike its file name, METADATA says "
            f"{f'{name} {version}'[:200]!r}. If it was renamed, say what it is to be with {flags}."
        )


def release_in_metadata(source: Path, *, any_name: bool) -> Release:
    """What a wheel holds. Unless `any_name`, its file must at least be named for that project."""
    with open_wheel(source) as wheel:
        wheel.check_whole()
        name, version = wheel.name_and_version()
        if not any_name and normalize(name) != FileName.parse(source).project:
            raise RenamedWheelError(wheel)
    return normalize(name), version


def stamp_wheel(
    source: Path,
    target: Path,
    move: Move,
    plan: StampPlan,
    pending: PendingOutputs,
    progress: Progress,
) -> Stamped:
    """Write the stamped copy of a wheel among the pending outputs."""
    plan = plan.for_project(move.old_name)
    with open_wheel(source) as wheel:
        structure = survey(wheel.archive)
        repairs = _repair_notes(wheel.archive, structure.faults)
        wheel.check_whole()
        name, version = wheel.name_and_version()
        if (normalize(name), version) != (move.old_name, move.old_version):
            raise RenamedWheelError(wheel)

        contents, notes = _restamped_code(wheel, move, plan)
        metadata = restamp_metadata(wheel.metadata, move, plan)
        if metadata != wheel.metadata:
            contents[wheel.info("METADATA")] = metadata
        edits, changes = _archive_edits(wheel, contents, _new_folders(wheel, move))
        for signature in sorted(edits.dropped):
            notes.append(f"{signature} was dropped: its signature no longer holds.")

        rewrite = Rewrite(wheel.archive, structure, edits)

        def advance(done: int) -> None:
            progress(f"Writing {target.name}", done, rewrite.size)

        status = pending.put(target, rewrite.equals, lambda path: rewrite.write(path, advance))
    new_name, new_version = header_value(metadata, "Name"), str(move.new_version)
    return Stamped(source, target, new_name, new_version, status, changes, (*notes, *repairs))


def _repair_notes(archive: Archive, faults: list[ZipFault]) -> list[str]:
    """The notes on the faults that stamping removes. Any other fault is raised."""
    for fault in faults:
        if not fault.repairable:
            cause = f"{fault.cause}. Build the wheel again"
            raise ArchiveError(archive.origin, cause, fault.member)
    kinds = dict.fromkeys(fault.kind for fault in faults)
    return [f"{_REPAIRS[kind]}, as PyPI requires." for kind in kinds]


def _restamped_code(
    wheel: Wheel, move: Move, plan: StampPlan
) -> tuple[dict[str, bytes], list[str]]:
    """The package's files that change, and the notes on it."""
    members = wheel.archive.by_name

    def read(name: str) -> bytes:
        return wheel.archive.read(members[name])

    def chunks(name: str) -> Iterator[bytes]:
        return wheel.archive.chunks(members[name])

    with reading(wheel.archive.origin):
        package = restamp_package(members, read, move, plan)
        refuse_remaining_checks(members, read, package.contents, package.binaries, chunks, move)
    return package.contents, package.notes


def _archive_edits(
    wheel: Wheel, contents: Mapping[str, bytes], folders: Mapping[str, str]
) -> tuple[Edits, tuple[MemberChange, ...]]:
    """The edits that give a wheel these contents and folder names, with RECORD to match."""
    archive, record = wheel.archive, wheel.info("RECORD")
    originals = {name: archive.read(archive.by_name[name]) for name in contents}
    changes = [MemberChange(f"{old}/", f"{old}/", f"{new}/") for old, new in folders.items()]
    for name, content in contents.items():
        changes += changed_lines(name, originals[name], content)
    if not changes:
        return Edits({}, {}, set()), ()
    signatures = {name for name in map(wheel.info, SIGNATURE_FILES) if name in archive.by_name}

    def new_row(row: Row) -> Row | None:
        if row.path in signatures:
            return None
        if row.path not in contents:
            return row._replace(path=_moved(row.path, folders))
        if row.contradicts(originals[row.path]):
            raise ArchiveError(archive.origin, "does not match its hash in RECORD", row.path)
        return Row.of(_moved(row.path, folders), contents[row.path])

    new_names = _new_member_names(archive, folders)
    old_record = archive.read(archive.by_name[record], MAX_RECORD_BYTES)
    try:
        new_record = edit_record(old_record, (*folders, *contents, *signatures), new_row)
    except ValueError as error:
        raise ArchiveError(archive.origin, str(error), record) from error
    return Edits(new_names, {**contents, record: new_record}, signatures), tuple(changes)


def _new_folders(wheel: Wheel, move: Move) -> dict[str, str]:
    folders = {wheel.dist_info: f"{move.new_stem}.dist-info"}
    for folder in wheel.data_folders:
        if normalize(folder).startswith(f"{move.old_name}-"):
            folders[folder] = f"{move.new_stem}.data"
    return {old: new for old, new in folders.items() if old != new}


def _new_member_names(archive: Archive, folders: Mapping[str, str]) -> dict[str, str]:
    starts = tuple(f"{folder}/" for folder in folders)
    names = {old: _moved(old, folders) for old in archive.by_name if old.startswith(starts)}
    new = set(names.values())
    if len(new) < len(names) or any(name in archive.by_name for name in new):
        raise ArchiveError(archive.origin, "is ambiguous: two .data folders hold the same file")
    return names


def _moved(path: str, folders: Mapping[str, str]) -> str:
    top, slash, rest = path.partition("/")
    return folders.get(top, top) + slash + rest
