"""One pass over every member's bytes, on all cores: hash, CRC, size and kind of binary."""

from __future__ import annotations

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from threading import Lock, Thread
from typing import NamedTuple

from ..binaries.identity import Identity, identify
from ..wheels.archive import Archive, ArchiveError, Member, unreadable

MAX_UNPACKED_BYTES = 64 << 30
MAX_RATIO = 200
MAX_RATIO_ABOVE_BYTES = 256 << 20

_CHUNK_BYTES = 1 << 20  # Twice this no longer stays in the allocator, and costs 15% more.
_CHUNKS_AHEAD = 4
_LARGE_BYTES = 32 << 10
_HUGE_BYTES = 32 << 20
_MAX_THREADS = 7


class Scanned(NamedTuple):
    """What the scan found, by member name."""

    sha256: dict[str, bytes]
    binaries: dict[str, Identity]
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
        members = archive.by_name.values()
        self._small = [member for member in reversed(members) if member.size < _LARGE_BYTES]
        self._large = sorted((m for m in members if m.size >= _LARGE_BYTES), key=attrgetter("size"))
        self._scanned = Scanned({}, {}, {})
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
        sha256, binaries, damage = self._scanned
        read, step, unreported = self._archive.chunks, self._total // 100, 0
        # A member of this size would outlast all the others, so a second thread inflates it.
        huge = max(_HUGE_BYTES, self._total // _cores()) if self._threads else self._total
        while not self._stopped:
            try:
                member = waiting.pop()
            except IndexError:
                break
            digest = None
            try:
                chunks = read(member, _CHUNK_BYTES, ends.get(member.offset))
                for chunk in _read_ahead(chunks) if member.size > huge else chunks:
                    if digest:
                        digest.update(chunk)
                    else:
                        digest = hashlib.sha256(chunk)
                        if identity := identify(chunk):
                            binaries[member.name] = identity
                    if (unreported := unreported + len(chunk)) > step:
                        if self._stopped:
                            return
                        self._advance(unreported)
                        unreported = 0
                sha256[member.name] = (digest or hashlib.sha256()).digest()
            except ArchiveError as error:
                if not unreadable(member):  # Else its method is at fault, not its bytes.
                    damage[member.name] = error.cause
        self._advance(unreported)

    def _advance(self, length: int) -> None:
        with self._lock:
            self._done += length
            self._report(self._done, self._total or 1)


def _read_ahead(chunks: Iterator[bytes]) -> Iterator[bytes]:
    from concurrent.futures import ThreadPoolExecutor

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
