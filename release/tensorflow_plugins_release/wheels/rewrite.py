"""Writing an edited copy of a zip archive. Unchanged members are copied without recompressing."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from .archive import Archive
from .headers import central_record, closing_records, local_header
from .structure import Survey
from .zipformat import DEFLATED, FULL16, FULL32, LOCAL, ArchiveError, Member

# Larger writes make the kernel take larger pages, which in a virtual machine are often slow to get.
_BLOCK_BYTES = 64 << 10
_PROGRESS_BYTES = 128 * _BLOCK_BYTES
_QUICKLY_COMPRESSED = 256 << 10


class Edits(NamedTuple):
    """What is to differ in the copy, by the members' present names."""

    names: Mapping[str, str]
    contents: Mapping[str, bytes]
    dropped: Set[str]


class Rewrite:
    """The planned copy of an archive. Its faults must all be repairable, and are repaired."""

    def __init__(self, archive: Archive, survey: Survey, edits: Edits) -> None:
        self._archive = archive
        self._pieces: list[bytes | range] = []
        self.size = 0
        records = self._add_members(survey, edits)
        in_order = (records.get(member.offset, b"") for member in archive.members)
        directory = b"".join(in_order)
        bad_comment = any(fault[:2] == ("comment", None) for fault in survey.faults)
        comment = b"" if bad_comment else archive.directory.comment
        self._add(directory, closing_records(len(records), self.size, len(directory), comment))

    def write(self, path: Path, advance: Callable[[int], None]) -> None:
        """Write the copy to a new file. For a large one, `advance` is told the bytes done."""
        with path.open("xb") as file:
            if hasattr(os, "posix_fallocate"):
                # Only for speed. A full disk is reported by the writes.
                with suppress(OSError):
                    os.posix_fallocate(file.fileno(), 0, self.size)
            done = 0
            for block in self._blocks():
                done += file.write(block)
                if done % _PROGRESS_BYTES == 0 or done == self.size > _PROGRESS_BYTES:
                    advance(done)

    def equals(self, path: Path) -> bool:
        """Whether that file already holds exactly the copy."""
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        with path.open("rb") as file:
            return all(file.read(len(block)) == block for block in self._blocks())

    def _add_members(self, survey: Survey, edits: Edits) -> dict[int, bytes]:
        """Lay the members out in their order in the file; give each one's record by old offset."""
        faulty = (fault.member for fault in survey.faults)
        touched = {*edits.names, *edits.contents, *edits.dropped, *faulty}
        ends = survey.ends
        records = {}
        start = stop = 0  # The run of old bytes that is not yet among the pieces.
        for member in sorted(self._archive.members, key=attrgetter("offset")):
            name, _, _, _, _, _, offset, _, extra, record = member
            if offset != stop or name in touched:
                self._add(range(start, stop))
                start = stop = offset
            moved = self.size + offset - start
            if name not in touched:
                stop = ends[offset]
                if moved >= FULL32 or (extra and record.startswith(b"\xff\xff\xff\xff", 42)):
                    records[offset] = central_record(member, moved)
                else:
                    records[offset] = record[:42] + moved.to_bytes(4, "little") + record[46:]
            elif name not in edits.dropped:
                records[offset] = central_record(
                    self._add_edited(member, ends[offset], edits), moved
                )
        self._add(range(start, stop))
        return records

    def _add_edited(self, member: Member, end: int, edits: Edits) -> Member:
        data: bytes | range = range(end - member.compressed_size, end)
        extra_start = member.offset + LOCAL.size + len(member.raw_name)
        extra = self._read(range(extra_start, end - member.compressed_size))
        if (content := edits.contents.get(member.name)) is not None:
            data = _deflate(content) if member.method == DEFLATED else content
            member = member._replace(
                crc=zlib.crc32(content), size=len(content), compressed_size=len(data)
            )
        raw_name = edits.names.get(member.name, member.name).encode()
        if len(raw_name) > FULL16:
            raise ArchiveError(self._archive.origin, "has a member whose new name is too long")
        member = member._replace(raw_name=raw_name)
        self._add(local_header(member, extra), data)
        return member

    def _add(self, *pieces: bytes | range) -> None:
        self._pieces += filter(None, pieces)
        self.size += sum(map(len, pieces))

    def _blocks(self) -> Iterator[bytes]:
        """The copy in blocks of one size.

        Writes that are aligned in the new file take half the time of `copy_file_range`, which
        cannot share or move whole pages once the members have shifted.
        """
        parts = []
        room = _BLOCK_BYTES
        for piece in self._pieces:
            position = 0
            while part := piece[position : position + room]:
                parts.append(part if isinstance(part, bytes) else self._read(part))
                position += len(part)
                room -= len(part)
                if not room:
                    yield b"".join(parts)
                    parts, room = [], _BLOCK_BYTES
        if parts:
            yield b"".join(parts)

    def _read(self, span: range) -> bytes:
        data = self._archive.read_at(len(span), span.start)
        if len(data) < len(span):
            raise ArchiveError(self._archive.origin, "shrank while it was being read")
        return data


def _deflate(content: bytes) -> bytes:
    # Always zlib: isal's bytes differ, and the result must not depend on what is installed.
    level = zlib.Z_BEST_SPEED if len(content) > _QUICKLY_COMPRESSED else zlib.Z_DEFAULT_COMPRESSION
    deflater = zlib.compressobj(level, wbits=-zlib.MAX_WBITS)
    return deflater.compress(content) + deflater.flush()
