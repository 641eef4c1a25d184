"""Deciding what changes in one wheel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tensorflow_plugins_loader.support.names import normalize

from ..source_versions.python_text import reading
from ..wheels.archive import Archive, ArchiveError
from ..wheels.metadata import header_values
from ..wheels.record import MAX_RECORD_BYTES, SIGNATURE_FILES, Row, edit_record
from ..wheels.rewrite import Edits
from ..wheels.structure import ZipFault
from ..wheels.wheel import Wheel
from .core_metadata import restamp_metadata
from .moves import Move, StampPlan
from .native_checks import refuse_native_checks
from .outcomes import MemberChange, changed_lines
from .package import restamp_package

_REPAIRS = {
    "comment": "Zip comments were dropped",
    "data-descriptor": "Data descriptors were folded into the headers",
    "extra-field": "Malformed extra fields were dropped",
    "name-encoding": "Member names were marked as UTF-8",
    "stray-bytes": "Bytes that belong to no member were dropped",
}


class Decision(NamedTuple):
    name: str
    """The project's name, as the new METADATA spells it."""
    edits: Edits
    changes: list[MemberChange]
    notes: list[str]


def repairs(origin: str, faults: list[ZipFault]) -> list[str]:
    """The notes on the faults that stamping removes. Any other fault is raised."""
    for fault in faults:
        if not fault.repairable:
            raise ArchiveError(origin, f"{fault.cause}. Build the wheel again", fault.member)
    kinds = dict.fromkeys(fault.kind for fault in faults)
    return [f"{_REPAIRS[kind]}, as PyPI requires." for kind in kinds]


def decide(wheel: Wheel, move: Move, plan: StampPlan) -> Decision:
    """Work out the edits that restamp a wheel. Nothing is written."""
    wheel.check_identity()
    archive, dist_info, metadata = wheel.archive, wheel.dist_info, wheel.metadata
    members = archive.by_name

    def read(name: str) -> bytes:
        return archive.read(members[name])

    def chunks(name: str) -> Iterator[bytes]:
        return archive.chunks(members[name])

    new_metadata = restamp_metadata(metadata, move, plan)
    with reading(archive.origin):
        contents, notes, native = restamp_package(members, read, move, plan)
        if native and move.new_version != move.old_version:
            refuse_native_checks(members, read, contents, native, chunks, move)
    if new_metadata != metadata:
        contents[f"{dist_info}/METADATA"] = new_metadata
    originals = {name: archive.read(archive.by_name[name]) for name in contents}
    folders = _new_folders(wheel, move)

    changes = [MemberChange(f"{old}/", f"{old}/", f"{new}/") for old, new in folders.items()]
    for name, content in contents.items():
        changes += changed_lines(name, originals[name], content)
    edits = Edits(_new_names(archive, folders), contents, set())
    if changes:
        signatures = {f"{dist_info}/{file}" for file in SIGNATURE_FILES} & archive.by_name.keys()
        notes += [
            f"{name} was dropped: its signature no longer holds." for name in sorted(signatures)
        ]
        edits = edits._replace(dropped=signatures)
        record = f"{dist_info}/RECORD"
        contents[record] = _new_record(archive, record, folders, edits, originals)
    return Decision(header_values(new_metadata, "Name")[0], edits, changes, notes)


def _new_record(
    archive: Archive,
    record: str,
    folders: Mapping[str, str],
    edits: Edits,
    originals: Mapping[str, bytes],
) -> bytes:
    """Only the members that change get a new hash, so that damage to the others still shows."""

    def new_row(row: Row) -> Row | None:
        path = _moved(row.path, folders)
        if row.path not in originals:
            return None if row.path in edits.dropped else row._replace(path=path)
        if row.contradicts(originals[row.path]):
            raise ArchiveError(archive.origin, "does not match its hash in RECORD", row.path)
        return Row.of(path, edits.contents[row.path])

    prefixes = (*folders, *originals, *edits.dropped)
    try:
        return edit_record(
            archive.read(archive.by_name[record], MAX_RECORD_BYTES), prefixes, new_row
        )
    except ValueError as error:
        raise ArchiveError(archive.origin, str(error), record) from error


def _new_folders(wheel: Wheel, move: Move) -> dict[str, str]:
    folders = {wheel.dist_info: f"{move.new_stem}.dist-info"}
    for folder in wheel.data_folders:
        if normalize(folder).startswith(f"{move.old_name}-"):
            folders[folder] = f"{move.new_stem}.data"
    return {old: new for old, new in folders.items() if old != new}


def _new_names(archive: Archive, folders: Mapping[str, str]) -> dict[str, str]:
    starts = tuple(f"{folder}/" for folder in folders)
    names = {old: _moved(old, folders) for old in archive.by_name if old.startswith(starts)}
    new = set(names.values())
    if len(new) < len(names) or any(name in archive.by_name for name in new):
        raise ArchiveError(archive.origin, "is ambiguous: two .data folders hold the same file")
    return names


def _moved(path: str, folders: Mapping[str, str]) -> str:
    top, slash, rest = path.partition("/")
    return folders.get(top, top) + slash + rest
