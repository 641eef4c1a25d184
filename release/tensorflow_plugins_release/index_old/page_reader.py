"""Fetching index pages, and telling "no such project" from "not for you"."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING

from .credentials import host_of
from .files import UnavailableError
from .locations import Location
from .options import as_url, local_path
from .pages import ACCEPT, Page, listed_projects
from .transport import CHUNK_BYTES, TransientError, Transport

if TYPE_CHECKING:
    from requests import Response

MAX_PAGE_BYTES = 256 << 20
_ROOT_SAMPLE_BYTES = 64 << 10


class PageReader:
    """Threads may share it. It remembers which indexes have served a page, and which refused."""

    def __init__(self, transport: Transport, own_projects_only: bool) -> None:
        self._transport = transport
        self._stay = own_projects_only
        self._lock = Lock()
        self._links: dict[Location, Page] = {}
        self._serving: set[Location] = set()
        self._forbidding: dict[Location, list[str]] = {}
        self._roots: dict[Location, set[str]] = {}

    def page(self, location: Location, project: str) -> Page | None:
        """The page on which a location would list a project, or None if it has none."""
        if not location.is_index:
            with self._lock:
                if location not in self._links:
                    self._links[location] = self._links_page(location).shelved()
            return self._links[location]
        url = f"{as_url(location.given).rstrip('/')}/{project}/"
        if folder := local_path(url):
            exists = (folder / "index.html").is_file()
            return self._read(location, f"{url}index.html", project) if exists else None
        try:
            page = self._read(location, url, project)
        except UnavailableError as error:
            if error.status == 403:
                self._forbidding.setdefault(location, []).append(project)
            elif error.status != 404:
                raise UnavailableError(f"Looking for {project}: {error}", error.status) from None
            return None
        self._serving.add(location)
        return page

    @property
    def doubted(self) -> list[Location]:
        """The indexes that have answered 403, and have served no project's page."""
        return [location for location in self._forbidding.copy() if location not in self._serving]

    def require_access(self) -> None:
        """Raise unless each 403 so far can mean that there is no such project.

        A storage bucket answers 403 for what it lacks. So does an index to an expired token, but
        that one serves no page at all.
        """
        for location in self.doubted:
            if location not in self._roots:
                self._roots[location] = self._root(location)
            listed = self._roots[location]
            if hidden := [it for it in self._forbidding[location] if it in listed or not listed]:
                why = "though it lists that project" if listed else "and serves no other page"
                raise UnavailableError(
                    f"Looking for {hidden[0]}: {location} answered 403 Forbidden, {why}. "
                    "Check the credentials in the index's URL or in .netrc.",
                    403,
                )

    def _root(self, location: Location) -> set[str]:
        with suppress(UnavailableError):
            read = partial(read_body, limit=_ROOT_SAMPLE_BYTES)
            sample = self._transport.fetch(f"{location.given.rstrip('/')}/", read, Accept=ACCEPT)
            return listed_projects(sample.decode(errors="replace"))
        return set()

    def _links_page(self, location: Location) -> Page:
        url = as_url(location.given)
        if (path := local_path(url)) and path.is_dir():
            return Page.of_folder(location.given, path)
        return self._read(location, url, "")

    def _read(self, location: Location, url: str, project: str) -> Page:
        if path := local_path(url):
            try:
                with path.open("rb") as file:
                    body = _within_limit(url, file.read(MAX_PAGE_BYTES + 1))
            except OSError as error:
                raise UnavailableError(f"{path} could not be read: {error.strerror}.") from error
            return Page.parse(location.given, url, "text/html", body)
        # A page from a proxy's cache could hide a file that was just uploaded or replaced.
        read = partial(_page_of, location, project, [])
        return self._transport.fetch(
            url, read, self._stay, Accept=ACCEPT, Cache_Control="max-age=0"
        )


def read_body(response: Response, limit: int) -> bytes:
    """A response's body, or a little more than `limit` bytes of it."""
    body = bytearray()
    for chunk in response.iter_content(min(CHUNK_BYTES, limit + 1)):
        body += chunk
        if len(body) > limit:
            break
    return bytes(body)


def _page_of(location: Location, project: str, earlier: list[bytes], response: Response) -> Page:
    has_length = response.raw.chunked or response.raw.length_remaining is not None
    body = _within_limit(response.url, read_body(response, MAX_PAGE_BYTES))
    kind = response.headers.get("Content-Type", "")
    # Where nothing marks the end, a page that lacks its own is taken once it comes twice alike.
    is_closed = body.rstrip().lower().endswith((b"</html>", b"}"))
    if not is_closed and ("json" in kind or not (has_length or body in earlier)):
        earlier.append(body)
        raise TransientError(f"{host_of(response.url)} sent a page that was cut short.")
    page = Page.parse(location.given, response.url, kind, body)
    if not page.is_listing(project):
        raise UnavailableError(
            f"{location} answered with a page that lists no files, such as a sign-in page. "
            "Check its URL, and the credentials in that or in .netrc."
        )
    return page


def _within_limit(url: str, body: bytes) -> bytes:
    if len(body) > MAX_PAGE_BYTES:
        limit = f"{MAX_PAGE_BYTES >> 20} MiB"
        raise UnavailableError(f"A page of {host_of(url)} is over the limit of {limit}.")
    return body
