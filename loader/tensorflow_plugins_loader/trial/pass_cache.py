"""Remembering that a trial passed. Whatever goes wrong here only costs another trial."""

from __future__ import annotations

import json
import os
import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from hashlib import sha256
from itertools import takewhile
from pathlib import Path

from ..runtime.flavours import tensorflow_in
from ..support.cache import keep_newest
from ..support.errors import Error
from ..support.files import read_small, write_all
from .verdicts import Pass

FORMAT = 1
"""Raise this when a trial learns to find more, or an entry changes its shape."""
MAX_FILES = 256

_LINKER_VARIABLES = ("PATH",) if sys.platform == "win32" else ("LD_", "DYLD_")
_CPU_FACTS = ("vendor_id", "model", "flags", "Features", "CPU implementer", "CPU part", "cpu\t")
_CPU_INFO = "/proc/cpuinfo"


class Memory:
    """The entry for one set of libraries under one set of conditions."""

    def __init__(self, folder: Path, facts: object) -> None:
        self._key = sha256(ascii([FORMAT, facts]).encode()).hexdigest()
        self._entry = folder / f"{self._key}.pass"

    def recall(self) -> dict[str, Pass] | None:
        try:
            if self._markers() or not self._entry.is_file():
                return None
            checksum, _, body = read_small(self._entry).partition(b"\n")
            if checksum != self._checksum(body):
                return None
            # A pass that could not be withdrawn would let a library kill every import.
            probe = self._new_file("probe")
            probe.touch()
            probe.unlink()
        except (OSError, Error):
            return None
        return {name: Pass.from_json(found) for name, found in json.loads(body).items()}

    def keep(self, passes: Mapping[str, Pass]) -> None:
        body = json.dumps({name: asdict(found) for name, found in passes.items()}).encode()
        with suppress(OSError, Error):
            self._entry.parent.mkdir(parents=True, exist_ok=True)
            write_all({self._entry: self._checksum(body) + b"\n" + body})
            for marker in self._markers():
                marker.unlink(missing_ok=True)
            # A marker is newer than its entry, so it never goes first.
            keep_newest(self._entry.parent, MAX_FILES)

    @contextmanager
    def crash_marker(self) -> Iterator[None]:
        """Leave a marker, which voids the entry, unless the block ends well."""
        marker = self._new_file("loading")
        with suppress(OSError):
            if self._entry.exists():
                marker.touch()
        yield
        with suppress(OSError):
            marker.unlink()

    def _new_file(self, suffix: str) -> Path:
        return self._entry.with_name(f"{self._key}.{os.urandom(8).hex()}.{suffix}")

    def _markers(self) -> list[Path]:
        folder = self._entry.parent
        names = (name for name in os.listdir(folder) if name.startswith(self._key))
        return [folder / name for name in names if name.endswith(".loading")]

    def _checksum(self, body: bytes) -> bytes:
        return sha256(self._key.encode() + body).hexdigest().encode()


def conditions(tensorflow: Path) -> list[object]:
    """All that a pass depends on besides the plugins. A container image keeps these as built."""
    files = [*tensorflow.glob("*.*"), Path("/etc/ld.so.cache")]
    return [
        sys.version,
        tensorflow_in(tensorflow),
        sorted(map(_stamp, files)),
        sorted(item for item in os.environ.items() if item[0].startswith(_LINKER_VARIABLES)),
        _cpu(),
    ]


def _stamp(file: Path) -> tuple[str, int, int]:
    with suppress(OSError):
        status = file.stat()
        return str(file), status.st_size, int(status.st_mtime)
    return str(file), 0, 0


def _cpu() -> list[str]:
    try:
        with open(_CPU_INFO, errors="replace") as lines:
            return [line for line in takewhile(str.strip, lines) if line.startswith(_CPU_FACTS)]
    except OSError:
        return [platform.machine(), platform.processor()]
