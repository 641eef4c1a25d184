"""Reading the entries of a `sys.path`: their distributions, and which one owns a file.

This runs in every `import tensorflow`, for every installed distribution. `importlib.metadata` is
too slow for that, so metadata files are read directly, as bytes, and parsed only if they matter.
"""

from __future__ import annotations

import os
import re
import site
import sys
import zipimport
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path

from ..runtime.libraries import plugin_name_of
from ..runtime.names import ENTRY_POINT_GROUP
from ..support.names import normalize

_GROUP = ENTRY_POINT_GROUP.encode()
_GROUP_HEADER = re.compile(rb"^(\xef\xbb\xbf)?[ \t]*\[%s\]" % _GROUP, re.MULTILINE)
_STANDARD_NAME = re.compile(r"([^-]+)-(\d[^-_]*)\.dist-info")
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_CHUNK = 1 << 16
MAX_METADATA_BYTES = 64 << 20


@dataclass(frozen=True)
class ImportPath:
    """Where an interpreter finds packages. It need not be the interpreter that runs this code."""

    entries: Sequence[str]
    """Its `sys.path`."""
    site_folders: Sequence[str] = ()
    """Its `site.getsitepackages()`."""
    hooked_folders: Callable[[str], Iterable[str]] = lambda package: ()
    """Given a dotted package name, the folders that import hooks (editable installs) give it."""

    @classmethod
    def current(cls) -> ImportPath:
        return cls(sys.path, site.getsitepackages(), _hooked_folders)


def _hooked_folders(package: str) -> Iterator[str]:
    for finder in sys.meta_path:
        if finder is not PathFinder and hasattr(finder, "find_spec"):
            spec = finder.find_spec(package, None)
            if spec and spec.submodule_search_locations:
                yield from spec.submodule_search_locations


class Site:
    """A folder on `sys.path`. An `info` is the name of a distribution's metadata folder."""

    def __init__(self, path: str, names: list[str], site_folders: Sequence[str] = ()) -> None:
        self.path = Path(path)
        self.names = names
        self._site_folders = site_folders
        self._prefix = os.path.join(path, "")

    @cached_property
    def is_site_folder(self) -> bool:
        """Whether installers own this folder, so that whatever lies in it counts as installed."""
        # TensorFlow's own scan takes any entry that has this word somewhere in its path.
        if "site-packages" in self._prefix or self.path.name == "dist-packages":
            return True
        return any(_same_folder(self.path, folder) for folder in self._site_folders)

    @cached_property
    def distributions(self) -> list[str]:
        # An egg-info in the working folder is what a build left in a checkout, not an install.
        checkout = _same_folder(self.path, os.curdir) and not self.is_site_folder
        suffixes = (".dist-info",) if checkout else (".dist-info", ".egg-info")
        # pip puts a tilde on what it is about to remove, and leaves it there if it is killed.
        return [name for name in self.names if name.endswith(suffixes) and name[0] != "~"]

    def read(self, info: str, file: str) -> bytes:
        """A metadata file, or nothing. This runs for each distribution, so it avoids `open`."""
        path = f"{self._prefix}{info}/{file}"
        if not os.access(path, os.F_OK):  # Cheaper than the exception, and the usual case.
            return b""
        try:
            descriptor = os.open(path, _READ_FLAGS)
        except OSError:
            return b""
        try:
            data = os.read(descriptor, _CHUNK)
            if len(data) == _CHUNK:
                size = os.fstat(descriptor).st_size
                return data + os.read(descriptor, size) if size <= MAX_METADATA_BYTES else b""
            return data
        except OSError:
            return b""
        finally:
            os.close(descriptor)

    def declaring_entry_points(self) -> list[str]:
        """The distributions with entry points in our group; of duplicates, the last installed."""
        found = []
        for info in self.distributions:
            text = self.read(info, "entry_points.txt")
            if _GROUP in text and _GROUP_HEADER.search(text):
                found.append(info)
        newest = {_project(info): info for info in sorted(found, key=self._age)}
        return list(newest.values())

    def identity(self, info: str) -> tuple[str, str | None]:
        """A distribution's normalised name, and its version."""
        found = _STANDARD_NAME.fullmatch(info)
        if found:
            return normalize(found[1]), found[2]
        from email import message_from_string  # Slow, and needed only for an egg-info or the like.

        metadata = message_from_string(self._metadata(info).decode("utf-8-sig", "replace"))
        return _project(info), metadata["Version"] or None

    def shadows(self, info: str) -> bool:
        """Whether this site has the project too, so that Python would import it from here."""
        wanted = _project(info)
        return any(
            _project(own) == wanted and self._metadata(own)
            for own in self.distributions
            if own[0].lower() == wanted[:1]
        )

    def _metadata(self, info: str) -> bytes:
        return self.read(info, "METADATA") or self.read(info, "PKG-INFO")

    def _age(self, info: str) -> tuple[float, str]:
        with suppress(OSError):
            return os.path.getmtime(self.path / info), info
        return 0, info


class ZipSite(Site):
    """A zip file on `sys.path`. Its `names` are only those of its metadata folders.

    `zipfile` is slow to list a large archive, and `zipimport` has listed it already. That list is
    private, but `pkgutil` reads it in the same way.
    """

    def __init__(self, entry: str) -> None:
        self._importer = zipimport.zipimporter(entry)
        self._members = vars(zipimport)["_zip_directory_cache"][self._importer.archive]
        folders = {name.partition(os.sep)[0] for name in self._members if "-info" in name}
        super().__init__(os.path.abspath(entry), list(folders))

    def read(self, info: str, file: str) -> bytes:
        try:
            return self.read_member(info, file) or b""
        except Exception:  # Damaged, in one of the many ways that zipimport reports.
            return b""

    def read_member(self, *parts: str) -> bytes | None:
        """A member, or None if it is absent. Damage raises whatever `zipimport` raises."""
        member = os.sep.join(parts)
        return self._importer.get_data(member) if member in self._members else None


def search_path(import_path: ImportPath | None = None) -> list[Site]:
    """The readable entries of a `sys.path` (by default ours), each once whatever its names."""
    import_path = import_path or ImportPath.current()
    sites: dict[str, Site] = {}
    for entry in import_path.entries:
        # Python ignores an entry that it cannot read, whatever is wrong with it.
        with suppress(Exception):
            path = os.path.abspath(entry)
            real = os.path.realpath(path)
            if not isinstance(entry, str) or real in sites:
                continue
            if os.path.isfile(path):
                sites[real] = ZipSite(entry)
            else:
                sites[real] = Site(path, os.listdir(path), import_path.site_folders)
    return list(sites.values())


def owner_of(file: Path) -> tuple[str, str | None] | None:
    """The name and version of the distribution that installed a file, if one on the path did."""
    file = Path(os.path.abspath(file))
    for folder in file.parents:
        with suppress(OSError):
            site = Site(str(folder), os.listdir(folder))
            info = owners(site, [file]).get(file)
            if info:
                return site.identity(info)
    return None


def owners(site: Site, files: Sequence[Path]) -> dict[Path, str]:
    """The distribution whose RECORD lists each file; of two, the one with the right size."""
    found: dict[Path, str] = {}
    unsettled = {os.fsencode(file.relative_to(site.path).as_posix()): file for file in files}
    top_names = {path.partition(b"/")[0] for path in unsettled}
    for info in _likely_owners_first(site, files):
        if not unsettled:
            break
        for path, size in _record_rows(site.read(info, "RECORD"), top_names):
            file = unsettled.get(path)
            if file is None:
                continue
            found.setdefault(file, info)
            if size == _size(file):
                found[file] = info
                del unsettled[path]
    return found


def _record_rows(record: bytes, top_names: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """The path and size in each row under these top-level names. Most RECORD files have none."""
    for name in top_names:
        if name in record:
            row = rb'(?m)^"?(?:\./)?(%s[^\r\n]*?)"?,[^,\r\n]*,(\d*)\r?$' % re.escape(name)
            for path, size in re.findall(row, record):
                yield path.replace(b"\\", b"/"), size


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


def _project(info: str) -> str:
    """The normalised project name in the name of a metadata folder."""
    return normalize(re.split(r"-\d", info.rpartition(".")[0])[0])


def _same_folder(one: Path, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False
