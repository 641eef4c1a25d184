"""Reading the wheels and sdists that are listed, and checking that they are what they claim."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, BinaryIO, cast

from tensorflow_plugins_loader.support.files import MAX_TEXT_BYTES, replacing

from ..progress import Progress
from ..wheels.metadata import header_values
from .credentials import host_of
from .files import IndexFile, UnavailableError
from .genuine import require_genuine, wheel_metadata
from .options import local_path
from .page_reader import read_body
from .remote_zip import NoRangesError, RemoteZip
from .transport import CHUNK_BYTES, Transport

if TYPE_CHECKING:
    from requests import Response

_ABSENT_STATUSES = (403, 404, 410)


class FileReader:
    def __init__(self, transport: Transport, progress: Progress) -> None:
        self._transport = transport
        self._progress = progress

    def chunks(
        self, file: IndexFile, verb: str, progress: Progress | None = None
    ) -> Iterator[bytes]:
        """A file's bytes. The last of them come only if it has every hash that is listed for it."""
        progress, label = progress or self._progress, f"{verb} {file.filename}"
        hashes = {hashlib.new(name, usedforsecurity=False): it for name, it in file.listed_hashes}
        held, done = b"", 0
        try:
            for chunk, size in self._pieces(file):
                progress(label, done, max(size or file.size or 0, done + 1))
                for digest in hashes:
                    digest.update(chunk)
                if held:
                    yield held
                held, done = chunk, done + len(chunk)
        except UnavailableError as error:
            raise UnavailableError(f"{label}: {error}", error.status) from None
        progress(label, done, done)
        if wrong := [digest.name for digest, it in hashes.items() if digest.hexdigest() != it]:
            raise UnavailableError(
                f"{file.filename} from {host_of(file.source)} does not have the hash that is "
                f"listed for it ({wrong[0]}). Try again, or tell the index's keeper."
            )
        yield held

    def sha256(self, file: IndexFile) -> str:
        """The listed hash, or else that of the file itself."""
        if file.sha256:
            return file.sha256
        digest = hashlib.sha256()
        path = local_path(file.url)
        with open(os.devnull, "wb") if path else TemporaryFile() as copy:
            for chunk in self.chunks(file, "Hashing"):
                digest.update(chunk)
                copy.write(chunk)
            with path.open("rb") if path else copy as content:
                require_genuine(file, cast(BinaryIO, content))
        return digest.hexdigest()

    def download(self, file: IndexFile, folder: str | Path, progress: Progress | None) -> Path:
        target = Path(folder, file.filename)
        with replacing(target) as temporary, temporary.open("w+b") as output:
            output.writelines(self.chunks(file, "Downloading", progress))
            if not file.sha256:
                require_genuine(file, output)
        return target

    def metadata(self, file: IndexFile) -> bytes:
        """A wheel's METADATA, by the cheapest way that its server offers."""
        if path := local_path(file.url):
            with _opened(path) as content:
                return wheel_metadata(file, content)
        if file.has_metadata and (served := self._served_metadata(file)):
            return served
        with suppress(NoRangesError):
            return wheel_metadata(file, cast(BinaryIO, RemoteZip(self._transport, file)))
        with TemporaryFile() as copy:
            copy.writelines(self.chunks(file, "Downloading"))
            return wheel_metadata(file, copy)

    def is_served(self, file: IndexFile) -> bool:
        if path := local_path(file.url):
            return path.is_file()
        with _unless_absent():
            # Not HEAD, which signed download URLs refuse.
            self._transport.fetch(file.url, partial(read_body, limit=1), Range="bytes=0-0")
            return True
        return False

    def _served_metadata(self, file: IndexFile) -> bytes:
        """The file beside the wheel (PEP 658), or b"" if that is absent or is no METADATA."""

        def read(response: Response) -> bytes:
            body = read_body(response, MAX_TEXT_BYTES)
            return body if len(body) <= MAX_TEXT_BYTES and header_values(body, "Name") else b""

        location, mark, query = file.url.partition("?")
        with _unless_absent():
            return self._transport.fetch(f"{location}.metadata{mark}{query}", read)
        return b""

    def _pieces(self, file: IndexFile) -> Iterator[tuple[bytes, int]]:
        if path := local_path(file.url):
            with _opened(path) as content:
                size = os.fstat(content.fileno()).st_size
                yield from ((it, size) for it in iter(partial(content.read, CHUNK_BYTES), b""))
        else:
            yield from self._transport.stream(file.url)


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as content:
            yield content
    except OSError as error:
        raise UnavailableError(f"{path} could not be read: {error.strerror}.") from error


@contextmanager
def _unless_absent() -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        if error.status not in _ABSENT_STATUSES:
            raise
