"""Writing an edited copy of a zip archive. Unchanged members are copied without recompressing."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .archive import Archive
from .structure import Survey
from .zipformat import (
    DEFLATED,
    FULL16,
    FULL32,
    LOCAL,
    ArchiveError,
    Member,
    central_record,
    closing_records,
    local_header,
)

# Larger writes make the kernel take larger pages, which in a virtual machine are often slow to get.
_BLOCK_BYTES = 64 << 10
_PROGRESS_BYTES = 128 * _BLOCK_BYTES
_QUICKLY_COMPRESSED = 256 << 10


class Edits(NamedTuple):
    """What is to differ in the copy, by the members' present names."""

    names: Mapping[str, str]
    contents: Mapping[str, bytes]
    dropped: Set[str]
    added: Sequence[tuple[Archive, Member, str]] = ()
    """Members of other open archives, each with its name in the copy. They come first."""


class _Span(NamedTuple):
    """A run of bytes that is copied from an archive."""

    archive: Archive
    start: int
    stop: int

    def read(self, start: int, stop: int) -> bytes:
        data = self.archive.read_at(stop - start, start)
        if len(data) < stop - start:
            raise ArchiveError(self.archive.origin, "shrank while it was being read")
        return data


class Rewrite:
    """The planned copy of an archive. Its faults must all be repairable, and are repaired."""

    def __init__(self, archive: Archive, survey: Survey, edits: Edits) -> None:
        self._archive = archive
        self._pieces: list[bytes | _Span] = []
        self.size = 0
        added = [self._add_edited(*each) for each in edits.added]
        records = self._add_members(survey, edits)
        directory = b"".join([*added, *(records.get(m.offset, b"") for m in archive.members)])
        bad_comment = any(fault[:2] == ("comment", None) for fault in survey.faults)
        comment = b"" if bad_comment else archive.directory.comment
        closing = closing_records(len(added) + len(records), self.size, len(directory), comment)
        self._add(directory + closing)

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
        archive, ends = self._archive, survey.ends
        records = {}
        start = stop = 0  # The run of old bytes that is not yet among the pieces.
        for member in archive.in_file_order:
            name, _, _, _, _, _, offset, _, extra, record = member
            if offset != stop or name in touched:
                self._add(_Span(archive, start, stop))
                start = stop = offset
            moved = self.size + offset - start
            if name not in touched:
                stop = ends[offset]
                if moved >= FULL32 or (extra and record.startswith(b"\xff\xff\xff\xff", 42)):
                    records[offset] = central_record(member, moved)
                else:
                    records[offset] = record[:42] + moved.to_bytes(4, "little") + record[46:]
            elif name not in edits.dropped:
                new_name, content = edits.names.get(name, name), edits.contents.get(name)
                records[offset] = self._add_edited(archive, member, new_name, content)
        self._add(_Span(archive, start, stop))
        return records

    def _add_edited(
        self, archive: Archive, member: Member, name: str, content: bytes | None = None
    ) -> bytes:
        """Add a member under a new header, and return its central record."""
        offset, start = self.size, archive.data_offset(member)
        old = _Span(archive, start, start + member.compressed_size)
        extra = old.read(member.offset + LOCAL.size + len(member.raw_name), start)
        data: bytes | _Span = old
        if content is not None:
            data = _deflate(content) if member.method == DEFLATED else content
            member = member._replace(
                crc=zlib.crc32(content), size=len(content), compressed_size=len(data)
            )
        member = member._replace(raw_name=name.encode())
        if len(member.raw_name) > FULL16:
            raise ArchiveError(archive.origin, "has a member whose new name is too long")
        self._add(local_header(member, extra))
        self._add(data)
        return central_record(member, offset)

    def _add(self, piece: bytes | _Span) -> None:
        self._pieces.append(piece)
        self.size += len(piece) if isinstance(piece, bytes) else piece.stop - piece.start

    def _blocks(self) -> Iterator[bytes]:
        """The copy in blocks of one size.

        Writes that are aligned in the new file take half the time of `copy_file_range`, which
        cannot share or move whole pages once the members have shifted.
        """
        parts = []
        room = _BLOCK_BYTES
        for piece in self._pieces:
            start, stop = (0, len(piece)) if isinstance(piece, bytes) else piece[1:]
            while start < stop:
                end = min(stop, start + room)
                parts.append(
                    piece[start:end] if isinstance(piece, bytes) else piece.read(start, end)
                )
                start, room = end, room - (end - start)
                if not room:
                    yield b"".join(parts)
                    parts, room = [], _BLOCK_BYTES
        if parts:
            yield b"".join(parts)


def _deflate(content: bytes) -> bytes:
    # Always zlib: isal's bytes differ, and the result must not depend on what is installed.
    level = zlib.Z_BEST_SPEED if len(content) > _QUICKLY_COMPRESSED else zlib.Z_DEFAULT_COMPRESSION
    deflater = zlib.compressobj(level, wbits=-zlib.MAX_WBITS)
    return deflater.compress(content) + deflater.flush()
