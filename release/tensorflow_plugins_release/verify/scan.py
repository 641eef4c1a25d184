"""One pass over every member's bytes, on all cores.

Inflating is most of what `verify` costs, so each member is inflated once. On the way its CRC, size
and SHA-256 are taken, machine code is recognised, and an ELF file's needs are read. Those
are named near its end and spelled out near its start, so a large one's start is inflated again.
"""

from __future__ import annotations

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain
from operator import attrgetter
from threading import Lock, Thread
from typing import NamedTuple

from ..binaries.elf import SystemNeeds
from ..binaries.identity import Identity, identify
from ..binaries.reader import BinaryError, system_needs
from ..binaries.tables import Stream
from ..wheels.archive import Archive, ArchiveError, Member, unreadable

MAX_UNPACKED_BYTES = 64 << 30
MAX_RATIO = 200
MAX_RATIO_ABOVE_BYTES = 256 << 20

_CHUNK_BYTES = 1 << 20  # Twice this no longer stays in the allocator, and costs 15% more.
_CHUNKS_AHEAD = 4
_ELF_WINDOW_BYTES = 2 << 20  # An ELF file's needs are a few small tables.
_LARGE_BYTES = 32 << 10
_HUGE_BYTES = 32 << 20
_MAX_THREADS = 7


class Scanned(NamedTuple):
    """What the scan found, by member name."""

    sha256: dict[str, bytes]
    binaries: dict[str, Identity]
    needs: dict[str, SystemNeeds]
    """Of the ELF libraries and programs that can be read."""
    damage: dict[str, str]


def unpacked_size(archive: Archive) -> int:
    return sum(map(attrgetter("size"), archive.members))


class Scan:
    """Reads a wheel's members: in threads once it is entered, and in the caller's in `result`.

    Inflating and hashing release the GIL, so threads take the large members, largest first. Small
    ones are mostly Python's work, on which threads would only get in each other's way.
    """

    def __init__(self, archive: Archive, report: Callable[[int, int], None]) -> None:
        self._total = unpacked_size(archive)
        _refuse_bombs(archive, self._total)
        self._archive = archive
        self._report = report
        self._done = 0
        self._lock = Lock()
        self._small: list[Member] = []
        self._large: list[Member] = []
        for member in reversed(archive.by_name.values()):
            (self._small if member.size < _LARGE_BYTES else self._large).append(member)
        self._large.sort(key=attrgetter("size"))
        self._scanned = Scanned({}, {}, {}, {})
        self._stopped = False
        self._failure: Exception | None = None
        count = min(_cores() - 1, _MAX_THREADS, len(self._large))
        self._threads = [Thread(target=self._assist) for _ in range(count)]

    def __enter__(self) -> Scan:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped = True
        self._join()

    def result(self, ends: Mapping[int, int]) -> Scanned:
        """Read what is left, and wait for the threads. `ends` comes from the archive's survey."""
        self._drain(self._small, ends)
        self._drain(self._large, ends)
        self._join()
        if self._failure:
            raise self._failure
        return self._scanned

    def _join(self) -> None:
        for thread in self._threads:
            thread.join()

    def _assist(self) -> None:
        try:
            self._drain(self._large, {})
        except Exception as failure:
            self._failure, self._stopped = failure, True

    def _drain(self, waiting: list[Member], ends: Mapping[int, int]) -> None:
        """Read members until none is left. The loop is flat, since it runs for each of them."""
        read, sha256 = self._archive.chunks, self._scanned.sha256
        step, unreported = self._total // 100, 0
        while not self._stopped:
            try:
                member = waiting.pop()
            except IndexError:
                break
            try:
                chunks = read(member, _CHUNK_BYTES, ends.get(member.offset))
                head = next(chunks, b"")
                digest = hashlib.sha256(head)
                identity = identify(head)
                if identity or member.size > len(head):
                    self._read_on(member, identity, head, self._hashing(member, chunks, digest))
                else:
                    next(chunks, None)  # The size and the CRC are checked at the end.
                sha256[member.name] = digest.digest()
                unreported += len(head)
            except ArchiveError as error:
                if not unreadable(member):  # Else its method is at fault, not its bytes.
                    self._scanned.damage[member.name] = error.cause
            if unreported > step:
                self._advance(unreported)
                unreported = 0
        self._advance(unreported)

    def _read_on(
        self, member: Member, identity: Identity | None, head: bytes, rest: Iterator[bytes]
    ) -> None:
        """Take the rest of a member, by way of the ELF reader if it is ELF."""
        if identity:
            self._scanned.binaries[member.name] = identity
        if identity and identity.format == "ELF":
            again = partial(self._archive.chunks, member)
            stream = Stream(again, chain([head], rest), _ELF_WINDOW_BYTES)
            # A malformed file may be test data. For a plugin's, `plugin-library` gives the cause.
            with suppress(BinaryError):
                needs = system_needs(stream, member.size, member.name)
                if needs:
                    self._scanned.needs[member.name] = needs
        for _ in rest:
            pass

    def _hashing(
        self, member: Member, chunks: Iterator[bytes], digest: hashlib._Hash
    ) -> Iterator[bytes]:
        """Pass the chunks on, once they are hashed and reported."""
        # A member of this size would outlast all the others, so a second thread inflates it.
        if self._threads and member.size > max(_HUGE_BYTES, self._total // _cores()):
            chunks = _read_ahead(chunks)
        for chunk in chunks:
            if self._stopped:
                return
            digest.update(chunk)
            self._advance(len(chunk))
            yield chunk

    def _advance(self, length: int) -> None:
        with self._lock:
            self._done += length
            self._report(self._done, self._total or 1)


def _read_ahead(chunks: Iterator[bytes]) -> Iterator[bytes]:
    with ThreadPoolExecutor(1) as reader:
        coming = deque(reader.submit(next, chunks, None) for _ in range(_CHUNKS_AHEAD))
        while (chunk := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, chunks, None))
            yield chunk


def _refuse_bombs(archive: Archive, total: int) -> None:
    """Refuse a zip bomb. Reading stops at each declared size, so these limits bound the work."""
    if total > MAX_UNPACKED_BYTES:
        cause = f"unpacks to {total:,} bytes, over the limit of {MAX_UNPACKED_BYTES >> 30} GiB"
    elif total > max(MAX_RATIO_ABOVE_BYTES, MAX_RATIO * archive.size):
        cause = f"unpacks to {total:,} bytes, over the limit of {MAX_RATIO} times its size"
    elif sum(map(attrgetter("compressed_size"), archive.members)) > 2 * archive.size:
        cause = "has members that overlap, or that claim more bytes than it holds"
    else:
        return
    raise ArchiveError(archive.origin, cause)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
