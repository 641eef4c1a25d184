"""The few members of a zip on `sys.path` that can declare a plugin.

`zipfile` is slow to list a large archive. Python has read the list already, but
`zipimport` gives only a member whose name is known. So the names are found by a search of the
central directory's bytes, and `zipimport` does the reading.
"""

from __future__ import annotations

import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING
from zipimport import zipimporter

from ..runtime.names import MANIFEST_FILE

if TYPE_CHECKING:
    from zipfile import ZipFile

_END_RECORD, _ENTRY = b"PK\5\6", b"PK\1\2"
_END_RECORD_BYTES, _ENTRY_BYTES, _ZIP64_RECORDS_BYTES = 22, 46, 76
_MAX_COMMENT_BYTES, _MAX_NAME_BYTES = 0xFFFF, 1024


class ZippedMetadata:
    """The files in a zip's metadata folders, and its plugin manifests."""

    def __init__(self, path: str) -> None:
        self._path = path
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = data.rfind(_END_RECORD, -_END_RECORD_BYTES - _MAX_COMMENT_BYTES)
            if end < 0:
                raise ValueError(f"{path} is not a zip file")
            (size,) = struct.unpack("<12xI6x", data[end : end + _END_RECORD_BYTES])
            start = max(end - size - _ZIP64_RECORDS_BYTES, 0)
            parts = (b"-info/", f"/{MANIFEST_FILE}".encode())
            self.members = {name for part in parts for name in _names_with(part, data, start)}

    def read(self, member: str) -> bytes | None:
        """A member, or None if it is absent. Damage raises whatever `zipfile` raises."""
        if member not in self.members:
            return None
        with suppress(Exception):  # Before Python 3.13, it cannot read over 65,535 members.
            return zipimporter(self._path).get_data(member.replace("/", os.sep))
        return self._archive.read(member)

    @cached_property
    def _archive(self) -> ZipFile:
        from zipfile import ZipFile

        return ZipFile(self._path)


def _names_with(part: bytes, data: mmap.mmap, position: int) -> Iterator[str]:
    while (position := data.find(part, position + 1)) >= 0:
        entry = data.rfind(_ENTRY, max(position - _ENTRY_BYTES - _MAX_NAME_BYTES, 0), position)
        if entry >= 0:
            (length,) = struct.unpack_from("<28xH", data, entry)
            name = entry + _ENTRY_BYTES
            yield data[name : name + length].decode(errors="replace")
