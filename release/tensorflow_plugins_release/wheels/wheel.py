"""An open wheel: its files, where they are installed, and its dist-info folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import repeat

from packaging.version import Version

from tensorflow_plugins_loader.support.names import normalize

from ..requirements import PROJECT_NAME
from .archive import Archive, ArchiveError, Member, open_archive
from .metadata import header_values
from .names import FileName, cached_version, installed_path, top_folders


class Wheel:
    """Each fact is worked out when it is first asked for, and no member is read before that."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive

    @cached_property
    def file_name(self) -> FileName | None:
        """None if the file is not named as a wheel must be."""
        name = FileName.if_valid(self.archive.origin)
        return name if name and name.is_wheel else None

    @cached_property
    def files(self) -> dict[str, Member]:
        """The members that are not folders, by name."""
        members = self.archive.by_name
        if not any(map(str.endswith, members, repeat("/"))):
            return members  # A copy would be costly where there are 100,000.
        return {name: member for name, member in members.items() if name[-1:] != "/"}

    @cached_property
    def installed(self) -> dict[str, Member]:
        """The files that land in site-packages, by their path there."""
        if not self.data_folders:
            return self.files
        paths = ((installed_path(name), member) for name, member in self.files.items())
        return {path: member for path, member in paths if path}

    @cached_property
    def destinations(self) -> list[str]:
        """Where each of `files` lands: a path in site-packages, or one such as `<scripts>/acme`."""
        if not self.data_folders:
            return list(self.files)
        return [installed_path(name) or _outside_site_packages(name) for name in self.files]

    @cached_property
    def data_folders(self) -> list[str]:
        return top_folders(self.archive.by_name, ".data")

    @cached_property
    def dist_infos(self) -> list[str]:
        """The dist-info folders at the root. A sound wheel has one."""
        return top_folders(self.archive.by_name, ".dist-info")

    @property
    def named_dist_info(self) -> str:
        """The dist-info folder that the file name calls for, letter for letter."""
        name = self.file_name
        return f"{name.distribution}-{name.version}.dist-info" if name else ""

    @cached_property
    def dist_info(self) -> str:
        """The folder that the file name calls for if it is there, else the first of its kind."""
        if self.named_dist_info in self.dist_infos or not self.dist_infos:
            return self.named_dist_info
        return self.dist_infos[0]

    def info(self, file: str) -> str:
        """The member name of a file in the dist-info folder."""
        return f"{self.dist_info}/{file}"

    def read_info(self, file: str) -> bytes:
        """A file of the dist-info folder, or b"" if it is absent. Raises `ArchiveError`."""
        member = self.archive.by_name.get(self.info(file))
        return self.archive.read(member) if member else b""

    @cached_property
    def metadata(self) -> bytes:
        return self.read_info("METADATA")

    def headers(self, name: str) -> list[str]:
        """The values of one field of METADATA, such as "Requires-Dist"."""
        return header_values(self.metadata, name)

    def name_and_version(self) -> tuple[str, Version]:
        """The project's name as METADATA spells it, and its version. Raises `ArchiveError`."""
        names, versions, origin = self.headers("Name"), self.headers("Version"), self.archive.origin
        if not names or not versions or not re.fullmatch(PROJECT_NAME, names[0]):
            raise ArchiveError(origin, "is not a wheel: no METADATA gives its name and version")
        try:
            return names[0], cached_version(versions[0])
        except ValueError as error:
            raise ArchiveError(origin, f"has the invalid version {versions[0]!r:.200}") from error

    def check_whole(self) -> None:
        """Raise `ArchiveError` unless this is one whole wheel, whatever its file is named."""
        origin, folders = self.archive.origin, self.dist_infos
        if not folders:
            raise ArchiveError(origin, "is not a wheel: it has no .dist-info folder")
        if len(folders) > 1:
            raise ArchiveError(origin, f"is ambiguous: it has {folders[0]} and {folders[1]}")
        for member in map(self.info, ("METADATA", "RECORD", "WHEEL")):
            if member not in self.archive.by_name:
                raise ArchiveError(origin, f"is not a wheel: it has no {member}")
        if len(self.headers("Name")) != 1 or len(self.headers("Version")) != 1:
            raise ArchiveError(origin, "needs exactly one Name and one Version in its METADATA")
        self.name_and_version()

    def check_identity(self) -> None:
        """Like `check_whole`, and the file name must give the release that METADATA does."""
        self.check_whole()
        name, version = self.name_and_version()
        origin, named = self.archive.origin, self.file_name
        if not named or (normalize(name), version) != (named.project, named.parsed_version):
            stated = f"{name} {version}"[:200]
            raise ArchiveError(
                origin, f"is ambiguous: unlike its file name, METADATA says {stated!r}"
            )


@contextmanager
def open_wheel(path: str | os.PathLike[str]) -> Iterator[Wheel]:
    with open_archive(path) as archive:
        yield Wheel(archive)


def _outside_site_packages(name: str) -> str:
    folder, _, rest = name.partition("/")
    scheme, _, path = rest.partition("/")
    # Each project's headers get a folder of their own.
    return f"<{scheme}>/{folder}/{path}" if scheme == "headers" else f"<{scheme}>/{path}"
