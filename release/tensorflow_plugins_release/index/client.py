"""Listing a project's files in one place, and reading a listed file in whole or in part.

uv resolves and installs. This client is for the rest: the releases that uv did not choose, the
bytes of a wheel, and what each of pip's unordered places holds.
"""

from __future__ import annotations

import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from tensorflow_plugins_loader.support.files import MAX_TEXT_BYTES, replacing
from tensorflow_plugins_loader.support.names import normalize

from ..progress import Progress, silent
from ..versions import public_version, try_version
from ..wheels.metadata import header_values
from ..wheels.names import ARCHIVE_ENDINGS
from .credentials import host_of, split_credentials
from .options import IndexOptions, as_url, local_path, pip_options
from .pages import ACCEPT, IndexFile, Page, UnavailableError, listed_projects

if TYPE_CHECKING:
    from requests import Response

    from .transport import Transport

MAX_PAGE_BYTES = 256 << 20
PARALLEL_REQUESTS = 8
_CHUNK_BYTES = 1 << 20
# A wheel ends with its METADATA and its directory, so one request for this much often has both.
_RANGE_BYTES = 96 << 10
_ABSENT_STATUSES = (403, 404, 410)
# requests must not be imported by two threads at once.
_CONNECTING = Lock()


class IndexClient:
    """For a `with` block. Threads may share it."""

    def __init__(
        self,
        options: IndexOptions | None = None,
        progress: Progress = silent,
        logins: Iterable[str] = (),
    ) -> None:
        """With no options, pip's configuration applies. `logins` are more URLs with credentials."""
        self.options = pip_options() if options is None else options
        self._locations = [*logins, *self.options.locations]
        self._progress = progress
        self._transport: Transport | None = None
        self._link_pages: dict[str, Page] = {}

    def __enter__(self) -> IndexClient:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._transport:
            self._transport.close()

    @property
    def transport(self) -> Transport:
        with _CONNECTING:
            if self._transport is None:
                from .transport import Transport  # Late: most runs leave all requests to uv.

                self._transport = Transport(self.options, self._locations)
            return self._transport

    def listing(self, index_url: str, name: str, stay: bool = False) -> list[IndexFile] | None:
        """A project's files on one index, or None if it has no such project.

        With `stay`, a page that redirects to another server counts as absent.
        """
        project = normalize(name)
        url = f"{as_url(index_url).rstrip('/')}/{project}/"
        folder = local_path(url)
        if folder:
            if not (folder / "index.html").is_file():
                return None
            return self._page(f"{url}index.html", project).files(project)
        try:
            return self._page(url, project, stay).files(project)
        except UnavailableError as error:
            if error.status == 404 or (error.status == 403 and self._omits(index_url, project)):
                return None
            raise

    def links(self, location: str, name: str) -> list[IndexFile]:
        """A project's files in a find-links location: a folder, a page, or a single file."""
        if location not in self._link_pages:
            url = as_url(location)
            path = local_path(url)
            if path and path.is_dir():
                page = Page.of_paths(sorted(path.iterdir()))
            elif url.endswith(ARCHIVE_ENDINGS):
                link = f'<a href="{split_credentials(url)[0]}">'
                page = Page.parse(url, "text/html", link.encode())
            else:
                page = self._page(url, "")
            self._link_pages[location] = page
        return self._link_pages[location].files(normalize(name))

    def exists(self, index_url: str) -> bool:
        """Whether an index's root page answers."""
        path = local_path(index_url)
        return path.is_dir() if path else self._is_there(f"{index_url.rstrip('/')}/", Accept=ACCEPT)

    def is_served(self, file: IndexFile) -> bool:
        """Whether a listed file can really be had."""
        path = local_path(file.url)
        # Not HEAD, which signed download URLs refuse.
        return path.is_file() if path else self._is_there(file.url, Range="bytes=0-0")

    def sha256(self, file: IndexFile) -> str:
        """A file's hash: the index's word for it, or else what reading the file gives."""
        if file.sha256:
            return file.sha256
        digest = hashlib.sha256()
        with self._whole(file) as content:
            for chunk in iter(partial(content.read, _CHUNK_BYTES), b""):
                digest.update(chunk)
            _require_genuine(file, content)
        return digest.hexdigest()

    def require_genuine(self, file: IndexFile) -> None:
        """Raise unless the file is a wheel or an sdist of its project and version."""
        with self.open(file) as content:
            _require_genuine(file, content)

    def download(
        self, file: IndexFile, folder: str | Path, progress: Progress | None = None
    ) -> Path:
        """Save a file in `folder`, whole and with the hashes that are listed, or not at all."""
        target = Path(folder, file.filename)
        with replacing(target) as temporary, temporary.open("w+b") as output:
            self._copy(file, output, progress or self._progress)
            if not file.sha256:
                _require_genuine(file, output)
        return target

    def metadata(self, file: IndexFile) -> bytes:
        """A wheel's METADATA, without downloading the wheel where its server allows."""
        if file.has_metadata and not local_path(file.url):
            address, mark, query = file.url.partition("?")
            url = f"{address}.metadata{mark}{query}"
            with suppress(UnavailableError), self.transport.opened(url) as response:
                body = _read_body(response, MAX_TEXT_BYTES)
                if len(body) <= MAX_TEXT_BYTES and header_values(body, "Name"):
                    return body
        with self.open(file) as content:
            return _metadata_in(file, content) or b""

    @contextmanager
    def open(self, file: IndexFile) -> Iterator[BinaryIO]:
        """A seekable file. It is downloaded whole only if its server does not send ranges."""
        if not local_path(file.url):
            try:
                remote = _RemoteFile(self.transport, file)
            except _NoRangesError:
                pass
            else:
                yield cast(BinaryIO, remote)
                return
        with self._whole(file) as content:
            yield content

    @contextmanager
    def _whole(self, file: IndexFile) -> Iterator[BinaryIO]:
        path = local_path(file.url)
        if path and not file.other_hashes:
            with _open_local(path) as content:
                yield content
        else:
            with TemporaryFile() as copy:
                self._copy(file, copy, self._progress)
                copy.seek(0)
                yield copy

    def _copy(self, file: IndexFile, output: BinaryIO, progress: Progress) -> None:
        label = f"Downloading {file.filename}"
        digests = {kind: hashlib.new(kind, usedforsecurity=False) for kind in file.hashes}
        for chunk, size in self._chunks(file):
            progress(label, output.tell(), max(size, output.tell() + 1))
            output.write(chunk)
            for digest in digests.values():
                digest.update(chunk)
        progress(label, output.tell(), output.tell())
        for kind, listed in file.hashes.items():
            if digests[kind].hexdigest() != listed:
                raise UnavailableError(
                    f"{file.filename} from {host_of(file.url)} does not have the hash that is "
                    f"listed for it ({kind}). Try again, or tell the index's keeper."
                )

    def _chunks(self, file: IndexFile) -> Iterator[tuple[bytes, int]]:
        """A file's bytes, each piece with the size of the whole, or with 0 if that is unknown."""
        path = local_path(file.url)
        if path:
            with _open_local(path) as content:
                size = os.fstat(content.fileno()).st_size
                for chunk in iter(partial(content.read, _CHUNK_BYTES), b""):
                    yield chunk, size
            return
        with self.transport.opened(file.url, Accept_Encoding="identity") as response:
            # Some servers label a .tar.gz as gzip-encoded. Its hash is that of the bytes sent.
            response.raw.headers.discard("Content-Encoding")
            size = response.raw.length_remaining or 0
            for chunk in response.iter_content(_CHUNK_BYTES):
                yield chunk, size

    def _page(self, url: str, project: str, stay: bool = False) -> Page:
        path = local_path(url)
        if path:
            with _open_local(path) as content:
                return Page.parse(url, "", _within_limit(url, content.read(MAX_PAGE_BYTES + 1)))
        # A page from a proxy's cache could hide a file that was just uploaded or replaced.
        with self.transport.opened(url, stay, Accept=ACCEPT, Cache_Control="max-age=0") as response:
            has_length = response.raw.chunked or response.raw.length_remaining is not None
            body = _within_limit(url, _read_body(response, MAX_PAGE_BYTES))
        if not has_length and b"<html" in body.lower() and b"</html>" not in body.lower():
            raise UnavailableError(f"{host_of(url)} sent a page that was cut short.")
        page = Page.parse(response.url, response.headers.get("Content-Type", ""), body)
        if not page.is_listing(project):
            raise UnavailableError(
                f"{host_of(url)} answered with a page that lists no files, such as a sign-in page. "
                "Check its URL, and the credentials in that or in .netrc."
            )
        return page

    def _omits(self, index_url: str, project: str) -> bool:
        """Whether an index's root page lists other projects, and not this one.

        A storage bucket, such as PyTorch's, answers 403 for what it lacks. So does an index to an
        expired token, but that one does not serve its root either.
        """
        root = f"{index_url.rstrip('/')}/"
        with suppress(UnavailableError), self.transport.opened(root, Accept=ACCEPT) as response:
            listed = listed_projects(_read_body(response, MAX_TEXT_BYTES).decode(errors="replace"))
            return bool(listed) and project not in listed
        return False

    def _is_there(self, url: str, **headers: Any) -> bool:
        try:
            with self.transport.opened(url, **headers) as response:
                _read_body(response, 1)
        except UnavailableError as error:
            if error.status in _ABSENT_STATUSES:
                return False
            raise
        return True


class _NoRangesError(UnavailableError):
    """The server does not send parts of the file."""


class _RemoteFile(io.RawIOBase):
    """A file on a server, read by range requests. What was fetched is kept."""

    def __init__(self, transport: Transport, file: IndexFile) -> None:
        self._transport = transport
        self._url = file.url
        self._blocks: list[tuple[int, bytes]] = []
        self._position = 0
        # Some servers refuse a range that counts from the end. Any answer gives the true size.
        self._size = self._fetch(max(0, (file.size or 0) - _RANGE_BYTES), _RANGE_BYTES)

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def read(self, length: int = -1) -> bytes:
        start = self._position
        end = self._size if length < 0 else min(start + length, self._size)
        if start < end and not self._kept(start, end):
            first = max(0, min(start, self._size - _RANGE_BYTES))
            self._fetch(first, max(end - first, _RANGE_BYTES))
        self._position = end
        return self._kept(start, end)

    def _kept(self, start: int, end: int) -> bytes:
        for offset, data in self._blocks:
            if offset <= start and end <= offset + len(data):
                return data[start - offset : end - offset]
        return b""

    def _fetch(self, start: int, length: int) -> int:
        """Keep that range, and return the file's size."""
        wanted = f"bytes={start}-{start + length - 1}"
        unsupported = _NoRangesError(f"{host_of(self._url)} does not send parts of files.")
        try:
            with self._transport.opened(self._url, Range=wanted, Accept_Encoding="identity") as got:
                stated = got.headers.get("Content-Range", "")
                match = re.fullmatch(rf"bytes {start}-\d+/(\d{{1,15}})", stated)
                if got.status_code != 206 or not match or "Content-Encoding" in got.headers:
                    raise unsupported
                self._blocks.append((start, _read_body(got, length)))
        except UnavailableError as error:
            if error.status in (400, 405, 416, 501):
                raise unsupported from None
            raise
        return int(match[1])


def _read_body(response: Response, limit: int) -> bytes:
    """A response's body, or a little more than `limit` bytes of it."""
    body = bytearray()
    for chunk in response.iter_content(min(_CHUNK_BYTES, limit + 1)):
        body += chunk
        if len(body) > limit:
            break
    return bytes(body)


def _within_limit(url: str, body: bytes) -> bytes:
    if len(body) > MAX_PAGE_BYTES:
        limit = f"{MAX_PAGE_BYTES >> 20} MiB"
        raise UnavailableError(f"A page of {host_of(url)} is over the limit of {limit}.")
    return body


def _open_local(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise UnavailableError(f"{path} could not be read: {error.strerror}.") from error


def _require_genuine(file: IndexFile, content: BinaryIO) -> None:
    metadata = _metadata_in(file, content)
    if metadata is None:
        return
    name = "".join(header_values(metadata, "Name")[:1])
    stated = "".join(header_values(metadata, "Version")[:1])
    version = try_version(stated)
    # A local label may be in the file's name alone. A URL's file may have no version at all.
    differs = version is not None and public_version(version) != public_version(file.version)
    if normalize(name) != file.project or (differs and any(file.version.release)):
        raise _impostor(file, f"it holds {name:.80} {stated:.80}" if name else "it has no metadata")


def _metadata_in(file: IndexFile, content: BinaryIO) -> bytes | None:
    """None for an archive of a project's tree, which has none."""
    # Late: the offline check of a lock imports this package, and reads no archive.
    from ..sdists import SdistError, find_pkg_info
    from ..wheels.archive import Archive, ArchiveError
    from ..wheels.wheel import Wheel

    try:
        if file.is_wheel:
            return Wheel(Archive(content, file.filename)).metadata
        return find_pkg_info(content, file.filename)
    except (ArchiveError, SdistError):
        raise _impostor(file, "it is no sound archive, and may be a sign-in page") from None


def _impostor(file: IndexFile, cause: str) -> UnavailableError:
    kind = "wheel" if file.is_wheel else "sdist"
    return UnavailableError(
        f"{file.filename} from {host_of(file.url)} is not the {kind} that it claims to be: {cause}."
    )
