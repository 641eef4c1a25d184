"""Rules for a wheel's zip structure and the paths in it."""

from __future__ import annotations

import stat
from collections.abc import Callable
from itertools import compress, pairwise

from ...wheels.structure import ZipFaultKind
from ..findings import Violation, Violations, error, warning
from ..inspected import InspectedWheel
from ..scan import unpacked_size

_RATIO, _RATIO_ABOVE_BYTES = 50, 64 << 20
_REPACK = 'Build it again, or unpack it and run "wheel pack"; do not edit it with a zip tool.'
_RESTAMP = 'Write it again with "tfplug stamp", which leaves these out.'


@error("Build or copy the file again.")
def unreadable_archive(failure: Violation) -> Violations:
    """Nothing can be checked in a file that is not a whole archive, or is past the limits."""
    yield failure


@error(_REPACK)
def zip_layout(wheel: InspectedWheel) -> Violations:
    """PyPI and uv refuse an archive with bytes that belong to no member, or to two."""
    return _zip_faults(wheel, "orphan", "overlap", "stray-bytes")


@error(_REPACK)
def zip_headers(wheel: InspectedWheel) -> Violations:
    """pip reads the central directory and uv the local headers, so the two must agree."""
    return _zip_faults(wheel, "header-mismatch", "extra-field")


@error(_REPACK)
def zip_method(wheel: InspectedWheel) -> Violations:
    """Only stored and deflated members, unencrypted, are read by PyPI and every installer."""
    return _zip_faults(wheel, "method")


@error(_RESTAMP, pypi_only=True)
def zip_data_descriptor(wheel: InspectedWheel) -> Violations:
    """PyPI refuses the data descriptors that streaming zip writers leave."""
    return _zip_faults(wheel, "data-descriptor")


@error(_RESTAMP, pypi_only=True)
def zip_comment(wheel: InspectedWheel) -> Violations:
    """PyPI refuses a comment on a member."""
    return (fault for fault in _zip_faults(wheel, "comment") if fault.member is not None)


@error(_RESTAMP)
def zip_in_comment(wheel: InspectedWheel) -> Violations:
    """uv refuses an archive whose closing comment could hide a second one."""
    return (fault for fault in _zip_faults(wheel, "comment") if fault.member is None)


@error("Rename the file, in UTF-8 and without control characters.")
def member_name(wheel: InspectedWheel) -> Violations:
    """PyPI and uv refuse names that zip readers would spell differently."""
    return _zip_faults(wheel, "name-encoding")


@error("Give it a relative path with forward slashes, and no empty, . or .. part.")
def escaping_member(wheel: InspectedWheel) -> Violations:
    """Such a path could leave the install folder: pip refuses the wheel and uv skips the file."""
    return _zip_faults(wheel, "unsafe-path")


@error("Keep one of them.")
def duplicate_member(wheel: InspectedWheel) -> Violations:
    """Of two members with one destination, installers keep either, or fail."""
    yield from _zip_faults(wheel, "duplicate")
    if wheel.data_folders:
        for name, first in _same_place(wheel, str):
            yield Violation(f"is installed to the same place as {first}", name)
    # With a closing slash, a path sorts directly ahead of those beneath it.
    ordered = sorted([f"{path}/" for path in wheel.destinations])
    nested = compress(pairwise(ordered), map(str.startswith, ordered[1:], ordered))
    folders = {path for path, after in nested if after != path}
    if folders:
        for name, path in zip(wheel.files, wheel.destinations, strict=True):
            if f"{path}/" in folders:
                yield Violation("is both a file and a folder", name)


@warning("Rename one of them.")
def case_collision(wheel: InspectedWheel) -> Violations:
    """On Windows and macOS, one of the two files replaces the other."""
    if any("linux" not in tag.platform for tag in wheel.tags):
        alike = _same_place(wheel, str.casefold)
        exact = dict(_same_place(wheel, str)) if alike else {}
        for name, first in alike:
            if name not in exact:
                yield Violation(f"differs from {first} only in letter case", name)


@warning("Ship the file itself, under the one name that is used.")
def symbolic_link(wheel: InspectedWheel) -> Violations:
    """Installers write a link as a small text file that holds its target's name."""
    for name, member in wheel.files.items():
        if stat.S_ISLNK(member.mode):
            yield Violation("is a symbolic link", name)


@error("Leave out the large repetitive files, or ship them compressed.", pypi_only=True)
def compression_ratio(wheel: InspectedWheel) -> Violations:
    """PyPI takes a wheel that unpacks to over 64 MiB and 50 times its size for a zip bomb."""
    unpacked, packed = unpacked_size(wheel.archive), wheel.archive.size
    if unpacked > max(_RATIO_ABOVE_BYTES, _RATIO * packed):
        yield Violation(f"unpacks to {unpacked >> 20:,} MiB, {unpacked // packed:,} times its size")


def _zip_faults(wheel: InspectedWheel, *kinds: ZipFaultKind) -> Violations:
    return (
        Violation(fault.cause, fault.member)
        for fault in wheel.structure.faults
        if fault.kind in kinds
    )


def _same_place(wheel: InspectedWheel, spelling: Callable[[str], str]) -> list[tuple[str, str]]:
    """Each member whose destination is spelled like an earlier one's, with that member."""
    places = list(map(spelling, wheel.destinations))
    if len(set(places)) == len(places):
        return []
    first: dict[str, str] = {}
    pairs = zip(wheel.files, places, strict=True)
    return [(name, first[at]) for name, at in pairs if first.setdefault(at, name) != name]
