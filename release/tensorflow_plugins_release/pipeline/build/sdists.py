"""Unpacking an sdist, and packing one whose bytes depend on its files' names and contents alone."""

from __future__ import annotations

import gzip
import tarfile
import zlib
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError

MAX_MEMBERS = 500_000
MAX_UNPACKED_BYTES = 8 << 30


def unpack(sdist: Path, folder: Path) -> Path:
    """Unpack into an empty folder, and return the one folder that an sdist holds."""
    size = 0
    try:
        with tarfile.open(sdist, "r:gz") as archive:
            for count, member in enumerate(archive, 1):
                size += member.size
                if count > MAX_MEMBERS or size > MAX_UNPACKED_BYTES:
                    raise InputError(
                        f"{sdist} is over the limit of {MAX_MEMBERS:,} files or "
                        f"{MAX_UNPACKED_BYTES >> 30} GiB for an sdist."
                    )
                archive.extract(member, folder, filter="data")
            # tarfile stops at a damaged header as if at the end. Only gzip's CRC tells them apart.
            while archive.fileobj and archive.fileobj.read(1 << 20):
                pass
    except (
        tarfile.TarError,
        gzip.BadGzipFile,
        zlib.error,
        EOFError,
        KeyError,
        ValueError,
    ) as error:
        raise InputError(f"{sdist} cannot be unpacked: {error}.") from error
    tops = list(folder.iterdir())
    if len(tops) != 1 or not (tops[0] / "PKG-INFO").is_file():
        raise InputError(f"{sdist} is not an sdist: that holds one folder, with a PKG-INFO.")
    return tops[0]


def pack(tree: Path, sdist: Path, epoch: int) -> None:
    top = sdist.name.removesuffix(".tar.gz")
    with (
        sdist.open("wb") as file,
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w", format=tarfile.PAX_FORMAT) as archive,
    ):

        def impersonal(member: tarfile.TarInfo) -> tarfile.TarInfo:
            member.uid = member.gid = 0
            member.uname = member.gname = ""
            member.mtime = epoch
            member.mode = 0o755 if member.mode & 0o100 else 0o644
            return member

        archive.add(tree, top, filter=impersonal)
