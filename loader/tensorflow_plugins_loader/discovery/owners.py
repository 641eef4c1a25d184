"""Which installed distribution a file belongs to, by the RECORD files of its site."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ..runtime.library_names import plugin_name_of
from .sites import Site


def owner_of(file: Path) -> tuple[str, str | None] | None:
    """The name and version of the distribution that installed a file, if one on the path did."""
    file = Path(os.path.abspath(file))
    for folder in file.parents:
        with suppress(OSError):
            site = Site(str(folder), os.listdir(folder))
            if info := owners(site, [file]).get(file):
                return site.identity(info)
    return None


def owners(site: Site, files: Sequence[Path]) -> dict[Path, str]:
    """The distribution whose RECORD lists each file; of two, the one with the right size."""
    found: dict[Path, str] = {}
    unsettled = {os.fsencode(file.relative_to(site.path).as_posix()): file for file in files}
    tops = {path.partition(b"/")[0] for path in unsettled}
    for info in _likely_owners_first(site, files) if files else ():
        record = site.read(info, "RECORD")
        for path, size in _rows(record, tops):
            if file := unsettled.get(path):
                found.setdefault(file, info)
                if size == _size(file):
                    found[unsettled.pop(path)] = info
        if not unsettled:
            break
    return found


def _rows(record: bytes, tops: Iterable[bytes]) -> Iterable[tuple[bytes, bytes]]:
    """The path and size in each row under these top-level names. Most RECORD files have none."""
    for top in filter(record.__contains__, tops):
        row = rb'(?m)^"?(?:\./)?(%s[^\r\n]*?)"?,[^,\r\n]*,(\d*)\r?$' % re.escape(top)
        yield from ((path.replace(b"\\", b"/"), size) for path, size in re.findall(row, record))


def _likely_owners_first(site: Site, files: Sequence[Path]) -> list[str]:
    """The order in which to read the RECORD files, which are large, so as to stop early."""
    words = {plugin_name_of(file.name).partition("-")[0] for file in files}
    words |= {file.relative_to(site.path).parts[0] for file in files}
    likely = re.compile("|".join([*map(re.escape, words), "_tensorflow", "tensorflow_[a-z]"]))
    return sorted(site.distributions, key=lambda info: (not likely.search(info), info))


def _size(file: Path) -> bytes | None:
    try:
        return b"%d" % file.stat().st_size
    except OSError:
        return None
