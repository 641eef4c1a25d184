"""Reading tables and names at offsets, from a file or from a stream that only runs forward."""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

ReadAt = Callable[[int, int], bytes]
"""Takes a length and an offset, like `os.pread`, and returns fewer bytes only at the end."""

Depth = Literal["imports", "exports", "own calls"]
"""How much to read of a library's symbols. Each includes those before it."""

MAX_TABLE_BYTES = 64 << 20
MAX_NAME_BYTES = 1 << 20
MAX_EXPORTED_NAME_BYTES = 1 << 30
MAX_KEPT_NAME_BYTES = 64 << 20
MAX_IMPORTS = 250_000
MAX_LISTED = 1024

_BLOCK_BYTES = 256 << 10
_WINDOW_BYTES = 16 << 20
_MAX_PASSES = 16


class MalformedError(Exception):
    """What is wrong with a binary, as the end of a sentence about it."""


def check_import_count(count: int) -> None:
    if count > MAX_IMPORTS:
        raise MalformedError(f"it has over {MAX_IMPORTS:,} imports")


class Stream:
    """A `ReadAt` over pieces that can only be produced in order, such as inflated ones.

    It produces nothing past the last byte asked for. To go back further than it remembers, it
    starts a second pass beside the first, which goes on from where it was. A caller that reads
    all the pieces anyway gives its own as `first_pass`, and takes the rest of them afterwards.
    """

    def __init__(
        self,
        start: Callable[[], Iterator[bytes]],
        first_pass: Iterator[bytes] | None = None,
        window_bytes: int = _WINDOW_BYTES,
    ) -> None:
        self._start = start
        self._window_bytes = window_bytes
        self._first = self._latest = _Pass(first_pass or start(), window_bytes)
        self._passes = 1

    def __call__(self, length: int, offset: int) -> bytes:
        if self._first.can_read(offset):
            return self._first.read(length, offset)
        if not self._latest.can_read(offset):
            self._passes += 1
            if self._passes > _MAX_PASSES:
                raise MalformedError("its tables are scattered as no linker leaves them")
            self._latest = _Pass(self._start(), self._window_bytes)
        return self._latest.read(length, offset)


class _Pass:
    """One run through the pieces, which remembers the last `window_bytes` of them."""

    def __init__(self, pieces: Iterator[bytes], window_bytes: int) -> None:
        self._pieces = pieces
        self._window_bytes = window_bytes
        self._window: deque[tuple[int, bytes]] = deque()
        self._end = 0

    def can_read(self, offset: int) -> bool:
        return not self._window or offset >= self._window[0][0]

    def read(self, length: int, offset: int) -> bytes:
        end = offset + length
        while self._end < end:
            piece = next(self._pieces, b"")
            if not piece:
                break
            self._window.append((self._end, piece))
            self._end += len(piece)
            forget = min(offset, self._end - self._window_bytes)
            while len(self._window) > 1 and self._window[1][0] <= forget:
                self._window.popleft()
        return b"".join(
            piece[max(offset - start, 0) : end - start]
            for start, piece in self._window
            if start < end and offset < start + len(piece)
        )


class TableReader:
    """One binary's bytes. Every read is bounded, whatever its headers claim."""

    def __init__(self, read_at: ReadAt, size: int, depth: Depth = "exports") -> None:
        self._read_at = read_at
        self.with_exports = depth != "imports"
        self.with_own_calls = depth == "own calls"
        self.size = size
        self._kept_budget = MAX_KEPT_NAME_BYTES

    def up_to(self, offset: int, length: int) -> bytes:
        """`length` bytes, or as many as there are."""
        if not 0 <= offset <= self.size:
            raise MalformedError("it is cut short, or a table lies outside it")
        return self._read_at(min(length, self.size - offset), offset)

    def read(self, offset: int, length: int) -> bytes:
        if length > MAX_TABLE_BYTES:
            raise MalformedError(f"a table is over the limit of {MAX_TABLE_BYTES >> 20} MiB")
        data = self.up_to(offset, max(length, 0))
        if len(data) != length:
            raise MalformedError("it is cut short, or a table lies outside it")
        return data

    def record(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def table(self, layout: str, offset: int, count: int) -> Iterator[tuple[Any, ...]]:
        return struct.iter_unpack(layout, self.read(offset, count * struct.calcsize(layout)))

    def open_table(self, layout: str, offset: int, limit: int) -> Iterator[tuple[Any, ...]]:
        """The records of a table with no stated length. The caller stops at its last one."""
        size = struct.calcsize(layout)
        for start in range(offset, offset + limit * size, 64 * size):
            block = self.up_to(start, 64 * size)
            yield from struct.iter_unpack(layout, block[: len(block) - len(block) % size])
        raise MalformedError(f"a table has over {limit:,} entries")

    def strings(self, offsets: Iterable[int]) -> Iterator[bytes]:
        """The NUL-terminated strings at ascending offsets, never more than a block in memory."""
        block, start, budget = b"", 0, MAX_EXPORTED_NAME_BYTES
        for offset in offsets:
            end = block.find(0, offset - start)
            if end < 0:
                block, start = self._block_with_string(offset), offset
                end = block.find(0)
            name = block[offset - start : end]
            budget -= len(name)
            if budget < 0:
                raise MalformedError("its exported names are over the limit of 1 GiB")
            yield name

    def names(self, offsets: Iterable[int]) -> dict[int, str]:
        """The strings at some offsets, as text to keep."""
        ordered = sorted(set(offsets))
        return dict(zip(ordered, map(self.keep, self.strings(ordered)), strict=True))

    def keep(self, name: bytes) -> str:
        """A name as text. All that are kept count against one limit."""
        self._kept_budget -= len(name)
        if self._kept_budget < 0:
            raise MalformedError(
                f"its imported names are over the limit of {MAX_KEPT_NAME_BYTES >> 20} MiB"
            )
        return name.decode(errors="surrogateescape")

    def _block_with_string(self, offset: int) -> bytes:
        for length in (_BLOCK_BYTES, MAX_NAME_BYTES):
            block = self.up_to(offset, length)
            if 0 in block:
                return block
        raise MalformedError(f"a name does not end within {MAX_NAME_BYTES >> 20} MiB")
