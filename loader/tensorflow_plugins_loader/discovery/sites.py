"""The entries of `sys.path`, and the metadata files in them that declare plugins."""

from __future__ import annotations

import os
import re
import site
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..runtime.names import ENTRY_POINT_GROUP
from ..support.names import normalize

_GROUP = ENTRY_POINT_GROUP.encode()
_GROUP_HEADER = re.compile(rb"^(\xef\xbb\xbf)?[ \t]*\[%s\]" % _GROUP, re.MULTILINE)
_STANDARD_NAME = re.compile(r"([^-]+)-(\d[^-_]*)\.dist-info")
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_CHUNK = 1 << 16
MAX_METADATA_BYTES = 64 << 20


class Site:
    """A folder on `sys.path`. An `info` is the name of a distribution's metadata folder."""

    def __init__(self, path: str, names: list[str]) -> None:
        self.path = Path(path)
        self.names = names
        self._prefix = os.path.join(path, "")

    @cached_property
    def is_site_folder(self) -> bool:
        """Whether installers own this folder, so that whatever lies in it counts as installed."""
        # TensorFlow's own scan takes any entry that has this word somewhere in its path.
        if "site-packages" in self._prefix or self.path.name == "dist-packages":
            return True
        return any(_same_folder(self.path, folder) for folder in site.getsitepackages())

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
        found = [
            info
            for info in self.distributions
            if _GROUP in (text := self.read(info, "entry_points.txt"))
            and _GROUP_HEADER.search(text)
        ]
        return list({project(info): info for info in sorted(found, key=self._age)}.values())

    def identity(self, info: str) -> tuple[str, str | None]:
        """A distribution's normalised name, and its version."""
        if found := _STANDARD_NAME.fullmatch(info):
            return normalize(found[1]), found[2]
        from .metadata import metadata_version

        return project(info), metadata_version(self._metadata(info))

    def shadows(self, info: str) -> bool:
        """Whether this site has the project too, so that Python would import it from here."""
        wanted = project(info)
        return any(
            project(own) == wanted and self._metadata(own)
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
    """A zip file on `sys.path`. Its `names` leave out what cannot declare a plugin."""

    def __init__(self, path: str) -> None:
        # TensorFlow does not import `mmap`, so a program may have a module of that name.
        from .zipped import ZippedMetadata

        self.files = ZippedMetadata(path)
        super().__init__(path, list({name.partition("/")[0] for name in self.files.members}))

    def read(self, info: str, file: str) -> bytes:
        try:
            return self.files.read(f"{info}/{file}") or b""
        except Exception:  # Damaged, in one of the many ways that zipfile reports.
            return b""


def search_path() -> list[Site]:
    """The readable entries of `sys.path`, each once however many names it has."""
    sites: dict[str, Site] = {}
    for entry in sys.path:
        # Python ignores an entry that it cannot read, whatever is wrong with it.
        with suppress(Exception):
            path = os.path.abspath(entry) if isinstance(entry, str) else ""
            if os.path.exists(path) and (real := os.path.realpath(path)) not in sites:
                sites[real] = (
                    ZipSite(path) if os.path.isfile(path) else Site(path, os.listdir(path))
                )
    return list(sites.values())


def project(info: str) -> str:
    """The normalised project name in the name of a metadata folder."""
    return normalize(re.split(r"-\d", info.rpartition(".")[0])[0])


def _same_folder(one: Path, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False
