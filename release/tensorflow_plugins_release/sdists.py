"""The one reader of sdists: listing one, unpacking it safely, and packing one reproducibly.

An sdist may be a stranger's, so each way of reading it has the same limits: on its members, on
their total size, and on the headers that `tarfile` holds in memory.
"""

from __future__ import annotations

import gzip
import lzma
import os
import posixpath
import re
import shutil
import sys
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import MAX_TEXT_BYTES

from .wheels.archive import MAX_MEMBERS, Archive, ArchiveError

MAX_UNPACKED_BYTES = 8 << 30
EARLIEST_ZIP_TIME = 315619200
"""2 January 1980. In some time zones, a back end could not put an older file into a wheel."""

_NOT_AN_SDIST = "is not an sdist: that holds one folder, with a PKG-INFO"
_ESCAPING = re.compile(r"\A(.:|[/\\])|(\A|[/\\])\.\.([/\\]|\Z)", re.DOTALL)
_EXTENDED_HEADERS = (
    *(tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE),
    *(tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK),
)

Members = Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]


class SdistError(InputError):
    """An sdist is damaged, unsafe or over a limit."""

    def __init__(self, sdist: Path | str, cause: str) -> None:
        super().__init__(f"{sdist} {cause}.")
        self.cause = cause
        """Completes a sentence whose subject is the sdist."""


class _BoundedTarInfo(tarfile.TarInfo):
    """tarfile reads an extended header into memory, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """tarfile's hook for subclasses, called after a header and before what follows it."""
        if self.type in _EXTENDED_HEADERS and self.size > 2 * MAX_TEXT_BYTES:
            raise tarfile.ReadError(f"a header claims {self.size:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc]


@contextmanager
def read_members(sdist: Path) -> Iterator[Members]:
    """Yield every member in order, however odd, with an open file if it is a regular one.

    Nothing is written. Damage that the block runs into is raised as `SdistError`.
    """
    try:
        file = sdist.open("rb")
    except OSError as error:
        raise SdistError(sdist, f"cannot be read: {error.strerror}") from error
    try:
        with (
            file,
            gzip.GzipFile(fileobj=file) as stream,
            tarfile.TarFile(fileobj=stream, tarinfo=_BoundedTarInfo) as archive,
        ):
            yield _members(sdist, archive)
            # tarfile stops at a damaged header as if at the end. Only gzip's CRC tells them apart.
            while stream.read(1 << 20):
                _check_limits(sdist, 0, stream.tell())
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
        raise SdistError(sdist, f"cannot be unpacked: {error}") from error


def read_pkg_info(sdist: Path) -> bytes:
    """The PKG-INFO in an sdist's top folder."""
    found = None
    with read_members(sdist) as members:
        for member, content in members:
            if content and PurePosixPath(member.name).parts[1:] == ("PKG-INFO",):
                found = content.read(MAX_TEXT_BYTES + 1)
    if found is None:
        raise SdistError(sdist, _NOT_AN_SDIST)
    if len(found) > MAX_TEXT_BYTES:
        raise SdistError(sdist, f"has a PKG-INFO over the limit of {MAX_TEXT_BYTES >> 20} MiB")
    return found


def find_pkg_info(content: BinaryIO, file_name: str) -> bytes | None:
    """The PKG-INFO of a downloaded sdist, in any format that an index may hold.

    None for a project's tree that has none, such as a repository's archive. Raises `SdistError`
    for anything else, such as a sign-in page.
    """
    is_project = False
    try:
        for name, read in _files_in_any_format(content, file_name):
            parts = PurePosixPath(name).parts
            if parts[1:] == ("PKG-INFO",):
                return read()
            if name.rpartition("/")[2] in ("pyproject.toml", "setup.py"):
                is_project = True
    except ArchiveError as error:
        raise SdistError(file_name, f"cannot be unpacked: it {error.cause}") from error
    except (tarfile.TarError, OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise SdistError(file_name, "is no sound archive") from error
    if not is_project:
        raise SdistError(file_name, _NOT_AN_SDIST)
    return None


def unsafe(member: tarfile.TarInfo) -> str | None:
    """Why a member must not be unpacked, if it must not. The text follows the member's name."""
    if _escapes(member.name):
        return "would land outside the destination"
    if not (member.issym() or member.islnk()):
        return None if member.isreg() or member.isdir() else "is a device or a pipe"
    # A symbolic link starts from its own folder, and a hard link from the root.
    start = posixpath.dirname(member.name) if member.issym() else ""
    target = posixpath.normpath(posixpath.join(start, member.linkname))
    return "is a link to a path outside the destination" if _escapes(target) else None


def unpack(sdist: Path, folder: Path) -> Path:
    """Unpack into an empty folder, and return the one folder that an sdist holds.

    tarfile's own filters are missing before Python 3.11.4. Here links are made last, so that
    nothing can be written through one.
    """
    folder.mkdir(parents=True, exist_ok=True)
    links = []
    folders: set[str] = set()
    try:
        with read_members(sdist) as members:
            for member, content in members:
                cause = unsafe(member)
                if cause:
                    raise SdistError(sdist, f"holds {member.name!r}, which {cause}")
                target = os.path.join(folder, member.name)
                inside = member.name if member.isdir() else os.path.dirname(member.name)
                if inside not in folders:
                    (folder / inside).mkdir(parents=True, exist_ok=True)
                    folders.add(inside)
                if content:
                    _write(target, content, member)
                elif member.islnk():
                    shutil.copy2(folder / posixpath.normpath(member.linkname), target)
                elif member.issym():
                    links.append((Path(target), member))
        _make_links(links, folder, sdist)
    except OSError as error:
        raise SdistError(sdist, f"cannot be unpacked: {error}") from error
    tops = list(folder.iterdir())
    if len(tops) != 1 or not (tops[0] / "PKG-INFO").is_file():
        raise SdistError(sdist, _NOT_AN_SDIST)
    return tops[0]


def pack(tree: Path, sdist: Path, epoch: int) -> None:
    """Write an sdist whose bytes depend only on its name, its files and `epoch`."""

    def impersonal(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mtime = max(epoch, EARLIEST_ZIP_TIME)
        member.mode = _mode(member)
        return member

    with (
        sdist.open("wb") as file,
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w", format=tarfile.PAX_FORMAT) as archive,
    ):
        archive.add(tree, sdist.name.removesuffix(".tar.gz"), filter=impersonal)


def _files_in_any_format(
    content: BinaryIO, file_name: str
) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Each file's name, with a function that reads it."""
    if file_name.endswith(".zip"):
        archive = Archive(content, file_name)
        for entry in archive.members:
            yield entry.name, partial(archive.read, entry)
        return
    content.seek(0)
    with tarfile.open(fileobj=content, tarinfo=_BoundedTarInfo) as tar:
        for member, stream in _members(file_name, tar):
            if stream:
                yield member.name, partial(stream.read, MAX_TEXT_BYTES)


def _members(sdist: Path | str, archive: tarfile.TarFile) -> Members:
    size = 0
    sizes: dict[str, int] = {}
    for count, member in enumerate(archive, 1):
        # A hard link is unpacked as a copy.
        linked = sizes.get(posixpath.normpath(member.linkname), 0) if member.islnk() else 0
        sizes[posixpath.normpath(member.name)] = linked + member.size
        size += linked + member.size
        _check_limits(sdist, count, size)
        yield member, archive.extractfile(member) if member.isreg() else None


def _check_limits(sdist: Path | str, count: int, size: int) -> None:
    if count > MAX_MEMBERS or size > MAX_UNPACKED_BYTES:
        limits = f"{MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES >> 30} GiB"
        raise SdistError(sdist, f"is over the limit of {limits} for an sdist")


def _escapes(name: str) -> bool:
    """Whether a path has a drive, a root or a ".." part, with either kind of slash."""
    return bool(_ESCAPING.search(name))


def _write(target: str, content: IO[bytes], member: tarfile.TarInfo) -> None:
    with open(target, "wb") as file:
        shutil.copyfileobj(content, file)
    os.chmod(target, _mode(member))
    with suppress(OverflowError):
        os.utime(target, (member.mtime, member.mtime))


def _mode(member: tarfile.TarInfo) -> int:
    return 0o755 if member.mode & 0o100 else 0o644


def _make_links(links: list[tuple[Path, tarfile.TarInfo]], folder: Path, sdist: Path) -> None:
    """Make symbolic links. One may lead through another, so they are checked once all exist."""
    for link, member in links:
        source = link.parent / member.linkname
        if sys.platform == "win32" and source.is_file():
            shutil.copy2(source, link)  # Few users may make links there.
        else:
            link.symlink_to(member.linkname)
    for link, member in links:
        if not Path(os.path.realpath(link)).is_relative_to(folder.resolve()):
            for made, _ in links:
                made.unlink()
            raise SdistError(sdist, f"links {member.name!r} to a path outside the destination")
