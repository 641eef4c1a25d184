"""Reading parts of a wheel on a server, for its METADATA, without downloading it."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from .files import IndexFile, UnavailableError
from .page_reader import read_body
from .transport import Transport

if TYPE_CHECKING:
    from requests import Response

# A wheel ends with its METADATA and its directory, so one request for this much often has both.
_BLOCK_BYTES = 96 << 10


class NoRangesError(Exception):
    """The server does not send parts of the file."""


class RemoteZip:
    """As much of a binary file as `Archive` uses: `seek` and `read`."""

    def __init__(self, transport: Transport, file: IndexFile) -> None:
        self._transport = transport
        self._url, self._name = file.url, file.filename
        self._blocks: list[tuple[int, bytes]] = []
        self._position = 0
        # Some servers refuse a range that counts from the end. Any answer gives the true size.
        self._size = self._fetch(max(0, (file.size or 0) - _BLOCK_BYTES), _BLOCK_BYTES)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (self._size if whence == os.SEEK_END else 0)
        return self._position

    def read(self, length: int) -> bytes:
        start, end = self._position, min(self._position + length, self._size)
        if start < end and not self._cached(start, end):
            first = max(0, min(start, self._size - _BLOCK_BYTES))
            self._fetch(first, max(end - first, _BLOCK_BYTES))
        self._position = end
        return self._cached(start, end)

    def _cached(self, start: int, end: int) -> bytes:
        for offset, data in self._blocks:
            if offset <= start and end <= offset + len(data):
                return data[start - offset : end - offset]
        return b""

    def _fetch(self, start: int, length: int) -> int:
        """Keep that range, and return the file's size."""

        def read(response: Response) -> int:
            stated = response.headers.get("Content-Range", "")
            match = re.fullmatch(rf"bytes {start}-\d+/(\d{{1,15}})", stated)
            if response.status_code != 206 or not match or "Content-Encoding" in response.headers:
                raise NoRangesError
            self._blocks.append((start, read_body(response, length)))
            return int(match[1])

        wanted = f"bytes={start}-{start + length - 1}"
        try:
            return self._transport.fetch(self._url, read, Range=wanted, Accept_Encoding="identity")
        except UnavailableError as error:
            if error.status in (400, 405, 416, 501):
                raise NoRangesError from None
            raise UnavailableError(f"Reading {self._name}: {error}", error.status) from None
