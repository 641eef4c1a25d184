"""Listing and reading the files of projects, across all of the user's indexes."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Lock

from packaging.version import Version

from tensorflow_plugins_loader.support.files import replacing
from tensorflow_plugins_loader.support.names import normalize

from ..progress import Progress, silent
from .credentials import redact
from .files import IndexFile
from .options import IndexOptions, as_url, local_path
from .pages import ACCEPT, Page, PageEntry
from .pip_config import pip_options
from .tools import index_urls
from .transport import CONNECTIONS, Transport, UnavailableError

MAX_PAGE_BYTES = 256 << 20
_CHUNK_BYTES = 1 << 20

_Listing = dict[Version, list[tuple[Page, PageEntry]]]


class IndexClient:
    """A view of the indexes for a `with` block. Each page is read once. Threads may share it."""

    def __init__(self, options: IndexOptions | None = None) -> None:
        """With no options, the user's pip configuration applies."""
        self.options = pip_options() if options is None else options
        self._indexes = () if self.options.no_index else index_urls(self.options)
        self._transport = Transport(self.options)
        self._pool = ThreadPoolExecutor(CONNECTIONS)
        self._lock = Lock()
        self._listings: dict[str, Future[_Listing]] = {}
        self._link_pages: list[Page] | None = None
        self._link_pages_lock = Lock()
        self._closed = False

    def __enter__(self) -> IndexClient:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed = True
        self._pool.shutdown(cancel_futures=True)
        self._transport.close()

    def prefetch(self, projects: Iterable[str]) -> None:
        """Start reading these projects' pages in the background."""
        for project in projects:
            self._listing(project)

    def versions(self, project: str) -> list[Version]:
        """A project's versions, oldest first. An unknown project has none."""
        return sorted(self._listing(project).result())

    def files(self, project: str, version: Version | None = None) -> list[IndexFile]:
        """A project's files, or those of one version, from every location; oldest first."""
        listing = self._listing(project).result()
        versions = sorted(listing) if version is None else [version]
        return [page.file(it, entry) for it in versions for page, entry in listing.get(it, ())]

    def sha256(self, file: IndexFile, progress: Progress = silent) -> str:
        """A file's hash: the index's word for it, or else what reading it gives."""
        if file.sha256:
            return file.sha256
        digest = hashlib.sha256()
        for chunk in self._read(file, f"Hashing {file.filename}", progress):
            if self._closed:
                # After Ctrl-C, the exit would wait for another thread's whole download.
                raise UnavailableError(f"Hashing {file.filename} was abandoned.")
            digest.update(chunk)
        return digest.hexdigest()

    def download(self, file: IndexFile, folder: str | Path, progress: Progress = silent) -> Path:
        """Save a file in `folder`, whole and with the hash that the index gave, or not at all."""
        target = Path(folder, file.filename)
        digest = hashlib.sha256()
        with replacing(target) as draft, draft.open("wb") as output:
            for chunk in self._read(file, f"Downloading {file.filename}", progress):
                digest.update(chunk)
                output.write(chunk)
            if file.sha256 not in (None, digest.hexdigest()):
                raise UnavailableError(
                    f"{file.filename} from {redact(file.source)} does not have the hash "
                    "that is listed for it. Try again, or tell the index's keeper."
                )
        return target

    def metadata(self, file: IndexFile) -> bytes:
        """The METADATA of a file that `has_metadata`."""
        location, mark, query = file.url.partition("?")
        return self._document(f"{location}.metadata{mark}{query}")[2]

    def is_served(self, file: IndexFile) -> bool:
        """Whether a listed file can really be had."""
        if path := local_path(file.url):
            return path.is_file()
        try:
            # Not HEAD, which signed download URLs refuse.
            with self._transport.get(file.url, Range="bytes=0-0") as response:
                if response.status_code == 206:
                    response.raw.drain_conn()
                return True
        except UnavailableError as error:
            if error.status in (403, 404, 410):
                return False
            raise

    def _listing(self, project: str) -> Future[_Listing]:
        name = normalize(project)
        with self._lock:
            if name not in self._listings:
                self._listings[name] = self._pool.submit(self._list, name)
            return self._listings[name]

    def _list(self, project: str) -> _Listing:
        listing: _Listing = {}
        for page in (*self._project_pages(project), *self._find_links_pages()):
            for version, entry in page.by_version(project):
                listing.setdefault(version, []).append((page, entry))
        return listing

    def _project_pages(self, project: str) -> Iterator[Page]:
        for index in self._indexes:
            url = f"{as_url(index).rstrip('/')}/{project}/"
            if folder := local_path(url):
                if (folder / "index.html").is_file():
                    yield Page.parse(index, *self._document(f"{url}index.html"))
                continue
            try:
                yield Page.parse(index, *self._document(url, self.options.own_projects_only))
            except UnavailableError as error:
                # An index kept in a storage bucket answers 403 for a project that it lacks.
                if error.status != 404 and not (error.status == 403 and index != self._indexes[0]):
                    raise

    def _find_links_pages(self) -> list[Page]:
        with self._link_pages_lock:
            if self._link_pages is None:
                self._link_pages = [
                    self._links(place).shelved() for place in self.options.find_links
                ]
            return self._link_pages

    def _links(self, location: str) -> Page:
        url = as_url(location)
        if (path := local_path(url)) and path.is_dir():
            return Page.of_folder(location, path)
        return Page.parse(location, *self._document(url))

    def _document(self, url: str, stay: bool = False) -> tuple[str, str, bytes]:
        """The final URL, the content type and the body of a page."""
        if path := local_path(url):
            return url, "text/html", _bounded(url, _chunks(path))
        # A page from a proxy's cache could hide a file that was just uploaded or replaced.
        with self._transport.get(url, stay, Accept=ACCEPT, Cache_Control="max-age=0") as got:
            body = _bounded(url, got.iter_content(_CHUNK_BYTES))
            return got.url, got.headers.get("Content-Type", ""), body

    def _read(self, file: IndexFile, label: str, progress: Progress) -> Iterator[bytes]:
        if path := local_path(file.url):
            size = os.path.getsize(path) if path.is_file() else 0
            yield from _reported(_chunks(path), label, size, progress)
            return
        with self._transport.get(file.url, Accept_Encoding="identity") as response:
            # Some servers label a .tar.gz as gzip-encoded. Its hash is that of the bytes sent.
            response.raw.headers.discard("Content-Encoding")
            size = response.raw.length_remaining or file.size or 0
            yield from _reported(response.iter_content(_CHUNK_BYTES), label, size, progress)


def _chunks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")
    except OSError as error:
        raise UnavailableError(f"{path} could not be read: {error.strerror}.") from error


def _bounded(url: str, chunks: Iterable[bytes]) -> bytes:
    parts, size = [], 0
    for chunk in chunks:
        parts.append(chunk)
        if (size := size + len(chunk)) > MAX_PAGE_BYTES:
            limit = f"{MAX_PAGE_BYTES >> 20} MiB"
            raise UnavailableError(f"{redact(url)} is over the limit of {limit} for an index page.")
    return b"".join(parts)


def _reported(
    chunks: Iterable[bytes], label: str, size: int, progress: Progress
) -> Iterator[bytes]:
    done = 0
    for chunk in chunks:
        progress(label, done, max(size, done + 1))
        done += len(chunk)
        yield chunk
    progress(label, done, done)
