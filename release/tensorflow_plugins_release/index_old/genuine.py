"""Telling a wheel or an sdist from whatever else a server sends under its name."""

from __future__ import annotations

import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import BinaryIO

from packaging.version import InvalidVersion, Version

from tensorflow_plugins_loader.support.files import MAX_TEXT_BYTES
from tensorflow_plugins_loader.support.names import normalize

from ..versions import public_version
from ..wheels.archive import Archive, ArchiveError
from ..wheels.directory import MAX_MEMBERS
from ..wheels.metadata import header_values
from ..wheels.wheel import Wheel
from .credentials import host_of
from .files import IndexFile, UnavailableError


def wheel_metadata(file: IndexFile, content: BinaryIO) -> bytes:
    with _as_archive(file):
        return Wheel(Archive(content, file.filename)).metadata


def require_genuine(file: IndexFile, content: BinaryIO) -> None:
    """Raise unless the content is a wheel or an sdist of the file's project and version."""
    with _as_archive(file):
        metadata = wheel_metadata(file, content) if file.is_wheel else _pkg_info(file, content)
    if metadata is None:
        return
    name, version = ("".join(header_values(metadata, it)[:1]) for it in ("Name", "Version"))
    if not name:
        raise _impostor(file, "it has no metadata")
    if normalize(name) != file.project or _differs(version, file.version):
        raise _impostor(file, f"it holds {name:.80} {version:.80}")


def _pkg_info(file: IndexFile, content: BinaryIO) -> bytes | None:
    """None for a project's tree that has no PKG-INFO, such as a repository's archive."""
    is_project = False
    for name, read in islice(_sdist_members(file, content), MAX_MEMBERS):
        *folders, last = name.removeprefix("./").split("/")
        if last == "PKG-INFO" and len(folders) == 1:
            return read()
        is_project = is_project or last in ("pyproject.toml", "setup.py")
    return None if is_project else b""


def _sdist_members(file: IndexFile, content: BinaryIO) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """An index has sdists in older formats too, which are not for `sdists` to read."""
    if file.filename.endswith(".zip"):
        archive = Archive(content, file.filename)
        yield from ((member.name, partial(archive.read, member)) for member in archive.members)
        return
    content.seek(0)
    with tarfile.open(fileobj=content) as tar:
        for entry in tar:
            if entry.isfile() and (stream := tar.extractfile(entry)):
                yield entry.name, partial(stream.read, MAX_TEXT_BYTES)


def _differs(text: str, listed: Version) -> bool:
    """A local label may be in the file's name alone. A URL's file may have no version at all."""
    with suppress(InvalidVersion):
        return any(listed.release) and public_version(Version(text)) != public_version(listed)
    return False


@contextmanager
def _as_archive(file: IndexFile) -> Iterator[None]:
    try:
        yield
    except (ArchiveError, tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError):
        raise _impostor(file, "it is no sound archive, and may be a sign-in page") from None


def _impostor(file: IndexFile, cause: str) -> UnavailableError:
    return UnavailableError(
        f"{file.filename} from {host_of(file.source)} is not the "
        f"{'wheel' if file.is_wheel else 'sdist'} that it claims to be: {cause}."
    )
