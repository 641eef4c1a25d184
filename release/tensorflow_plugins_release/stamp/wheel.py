"""Deciding what changes in one wheel."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..versions import parse_version
from ..wheels.archive import Archive, ArchiveError
from ..wheels.metadata import header_values
from ..wheels.names import escaped, top_folders
from ..wheels.record import MAX_RECORD_BYTES, SIGNATURE_FILES, Row, edit_record
from ..wheels.rewrite import Edits
from ..wheels.structure import Fault
from .metadata import restamp_metadata
from .plan import Move, Plan
from .results import MemberChange, changed_lines
from .sources import Restamped, restamp_sources

_REPAIRS = {
    "comment": "Zip comments were dropped",
    "data-descriptor": "Data descriptors were folded into the headers",
    "extra-field": "Malformed extra fields were dropped",
    "name-encoding": "Member names were marked as UTF-8",
    "stray-bytes": "Bytes that belong to no member were dropped",
}


class Decision(NamedTuple):
    name: str
    """The project's, as the new METADATA spells it."""
    edits: Edits
    changes: list[MemberChange]
    notes: list[str]


def new_stem(move: Move) -> str:
    """How the new file's name and its folders' names begin."""
    return f"{escaped(move.new_name or move.old_name)}-{move.new_version}"


def repairs(origin: str, faults: list[Fault]) -> list[str]:
    """The notes on the faults that stamping removes. Any other fault is raised."""
    for fault in faults:
        if not fault.repairable:
            raise ArchiveError(origin, f"{fault.cause}. Build the wheel again", fault.member)
    kinds = dict.fromkeys(fault.kind for fault in faults)
    return [f"{_REPAIRS[kind]}, as PyPI requires." for kind in kinds]


def decide(archive: Archive, move: Move, plan: Plan) -> Decision:
    dist_info = _dist_info(archive)
    metadata = archive.read(archive.by_name[f"{dist_info}/METADATA"])
    _check_identity(archive.origin, metadata, move)
    new_metadata = restamp_metadata(metadata, move, plan)
    contents, notes = _restamp_sources(archive, move, plan)
    if new_metadata != metadata:
        contents[f"{dist_info}/METADATA"] = new_metadata
    originals = {name: archive.read(archive.by_name[name]) for name in contents}
    folders = _new_folders(archive, dist_info, move)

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


def _restamp_sources(archive: Archive, move: Move, plan: Plan) -> Restamped:
    members = archive.by_name
    try:
        return restamp_sources(members, lambda name: archive.read(members[name]), move, plan)
    except ArchiveError:
        raise
    except InputError as error:
        raise InputError(f"{archive.origin}: {error}") from error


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


def _dist_info(archive: Archive) -> str:
    folders = top_folders(archive.by_name, ".dist-info")
    if not folders:
        raise ArchiveError(archive.origin, "is not a wheel: it has no .dist-info folder")
    if len(folders) > 1:
        raise ArchiveError(archive.origin, f"is ambiguous: it has {folders[0]} and {folders[1]}")
    for file in ("METADATA", "RECORD", "WHEEL"):
        if f"{folders[0]}/{file}" not in archive.by_name:
            raise ArchiveError(archive.origin, f"is not a wheel: it has no {folders[0]}/{file}")
    return folders[0]


def _check_identity(origin: str, metadata: bytes, move: Move) -> None:
    names, versions = (header_values(metadata, header) for header in ("Name", "Version"))
    if len(names) != 1 or len(versions) != 1:
        raise ArchiveError(origin, "needs exactly one Name and one Version in its METADATA")
    try:
        same_version = parse_version(versions[0]) == move.old_version
    except InputError:
        same_version = False
    if normalize(names[0]) != move.old_name or not same_version:
        stated = f"{names[0]} {versions[0]}"[:200]
        raise ArchiveError(origin, f"is ambiguous: unlike its file name, METADATA says {stated!r}")


def _new_folders(archive: Archive, dist_info: str, move: Move) -> dict[str, str]:
    folders = {dist_info: f"{new_stem(move)}.dist-info"}
    for folder in top_folders(archive.by_name, ".data"):
        if normalize(folder).startswith(f"{move.old_name}-"):
            folders[folder] = f"{new_stem(move)}.data"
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
