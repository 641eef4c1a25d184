"""How a wheel's RECORD differs from its members. One pass finds that, and keeps no sound row."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..wheels.archive import Member
from ..wheels.record import Row, encode_digest, record_rows


class RecordComparison(NamedTuple):
    unexpected: Collection[Row] = ()
    """The rows that do not give exactly a member's SHA-256 and size. Of repeats, the first."""
    unlisted: Collection[str] = ()
    """The members that have no row, folders included."""
    repeats: Collection[tuple[str, int]] = ()
    """Each path that has several rows, with their number."""
    malformed: str | None = None
    """Why RECORD does not parse, in which case nothing was compared."""


def compare_record(
    data: bytes, members: Mapping[str, Member], sha256: Mapping[str, bytes]
) -> RecordComparison:
    unlisted = dict(members)
    unexpected: dict[str, Row] = {}
    repeats: Counter[str] = Counter()
    try:
        for path, recorded, size in record_rows(data):
            if "\\" in path:  # PyPI and the installers forgive what some Windows builds write.
                path = path.replace("\\", "/")
            member, digest = unlisted.pop(path, None), sha256.get(path)
            if member is None and (path in members or path in unexpected):
                repeats[path] += 1
            elif not (
                member
                and digest
                and recorded == f"sha256={encode_digest(digest)}"
                and size == str(member.size)
            ):
                unexpected[path] = Row(path, recorded, size)
    except ValueError as error:
        return RecordComparison(malformed=str(error))
    counts = [(path, more + 1) for path, more in repeats.items()]
    return RecordComparison(unexpected.values(), unlisted, counts)
