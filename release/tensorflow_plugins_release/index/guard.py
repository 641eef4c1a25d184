"""The guard against dependency confusion, for the places that have no order.

pip takes the highest version from any of its places, and uv does the same between find-links and
an index. So where there are several, a name that is in two unrelated ones is an error. `Places`
applies that rule, and the sources of single packages.

A resolver learns names as it goes, and may build an sdist at once, so the rule must apply while it
runs. `Guard` is an index on the loopback interface that is asked first. It answers 404 where the
main index has all there is, so that uv goes on to it with its own cache, logins and settings. For
other names it lists the files, which uv then fetches from where they are.
"""

from __future__ import annotations

import base64
import hmac
import json
import os
import re
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any
from urllib.parse import quote, unquote

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.names import normalize

from .client import IndexClient
from .credentials import host_of, with_credentials
from .options import address_of, local_path
from .pages import IndexFile, UnavailableError
from .sources import MAIN_INDEX

LOOPBACK = "127.0.0.1"
STAND_IN_TAG = "0withheld"
"""The build tag of a wheel that is listed in place of a file which may be a stranger's."""

# They end below the ports that systems hand out at random.
_PORTS = range(28417, 32513)
_PORTS_TRIED = 8
# uv and pip retry a server's error, and take 401, 403 and 404 for "no such project".
_FAILED = 409
# A cooldown leaves out a file with no upload time. That must not happen to the user's own files.
_LONG_AGO = "2000-01-01T00:00:00Z"


class NamesakeError(Error):
    """Unrelated places have a project of one name, and nothing says which is meant."""

    def __init__(self, project: str, rivals: Sequence[Offer]) -> None:
        places = (f"{max(file.version for file in each.files)} on {each.place}" for each in rivals)
        super().__init__(
            f"{project} is in two places that share no file, so one may be a stranger's "
            f"(dependency confusion): {' and '.join(places)}. Choose with --source {project}=URL, "
            "or with the sources setting in [tool.tfplug.lock]."
        )
        self.project = project


@dataclass(frozen=True, repr=False)
class Place:
    """An index, or a find-links location."""

    given: str
    """As the user wrote it, with any credentials."""
    role: str
    is_index: bool

    def __str__(self) -> str:
        return f"{self.role} ({host_of(self.given)})"

    @property
    def address(self) -> str:
        return address_of(self.given)


@dataclass(frozen=True)
class Offer:
    """What one place lists of a project."""

    place: Place
    files: list[IndexFile]


@dataclass(frozen=True)
class Listing:
    """What all places list of a project."""

    offers: list[Offer]
    error: NamesakeError | None = None
    """Set if two of the places are not mirrors of each other."""

    def is_trusted(self, offer: Offer) -> bool:
        """Whether its files cannot be a stranger's. Nobody else can add files to find-links."""
        return self.error is None or not offer.place.is_index


class Places:
    """The unordered places of one run. Each is asked once for a name."""

    def __init__(
        self,
        client: IndexClient,
        main: str | None,
        extra_indexes: Sequence[str],
        links: Sequence[str],
        sources: Mapping[str, str],
    ) -> None:
        self.client = client
        self.main = Place(main, "the main index", True) if main else None
        named = [self.main] if self.main else []
        named += [Place(url, f"extra index {n}", True) for n, url in enumerate(extra_indexes, 1)]
        named += [Place(location, "find-links", False) for location in links]
        distinct: dict[tuple[str, bool], Place] = {}
        for place in named:
            distinct.setdefault((place.address, place.is_index), place)
        self.common = list(distinct.values())
        self.sources = {name: self._source(name, given) for name, given in sources.items()}
        self._offers: dict[tuple[Place, str], Offer] = {}

    def listing(self, project: str) -> Listing:
        places = [self.sources[project]] if project in self.sources else self.common
        offers = [self.offer(place, project) for place in places]
        offers = [offer for offer in offers if offer.files]
        rivals = self._unrelated(offers)
        return Listing(offers, NamesakeError(project, rivals) if rivals else None)

    def main_has_all(self, project: str) -> bool:
        """Whether the other places hold nothing of a project but copies of the main index's."""
        others = [self.offer(place, project) for place in self.common if place != self.main]
        copies = [file for offer in others for file in offer.files]
        if not copies or self.main is None:
            return not copies
        originals = {file.filename: file for file in self.offer(self.main, project).files}
        return all(self._same(copy, originals.get(copy.filename)) for copy in copies)

    def offer(self, place: Place, project: str) -> Offer:
        if (place, project) not in self._offers:
            read = self.client.listing if place.is_index else self.client.links
            try:
                self._offers[place, project] = Offer(place, read(place.given, project) or [])
            except UnavailableError as error:
                message = f"Looking for {project} on {place}: {error}"
                raise UnavailableError(message, error.status) from None
        return self._offers[place, project]

    def _unrelated(self, offers: list[Offer]) -> list[Offer]:
        """Two offers that are not mirrors of each other, if there are any.

        Find-links may hold copies from anywhere, so it never makes two indexes mirrors.
        """
        indexes = [offer for offer in offers if offer.place.is_index]
        mirrors, rest = indexes[:1], indexes[1:]
        for known in mirrors:  # It grows as mirrors of mirrors are found.
            joining = [offer for offer in rest if self._share_a_file(known, offer)]
            mirrors += joining
            rest = [offer for offer in rest if offer not in joining]
        for offer in offers:
            is_link = bool(mirrors) and not offer.place.is_index
            if is_link and not any(self._share_a_file(offer, known) for known in mirrors):
                rest.append(offer)
        return [mirrors[0], rest[0]] if rest else []

    def _share_a_file(self, one: Offer, other: Offer) -> bool:
        by_name = {file.filename: file for file in other.files}
        # A file that is listed with its hash need not be read.
        files = sorted(one.files, key=lambda file: not file.sha256)
        return any(self._same(file, by_name.get(file.filename)) for file in files)

    def _same(self, file: IndexFile, twin: IndexFile | None) -> bool:
        return twin is not None and self.client.sha256(file) == self.client.sha256(twin)

    def _source(self, name: str, given: str) -> Place:
        """A source may abbreviate a common place, down to the host that messages show."""
        if given == MAIN_INDEX:
            if self.main is None:
                raise InputError(f'The source of {name} is "{MAIN_INDEX}", but --no-index is set.')
            return self.main
        path = local_path(given)
        if path and not path.exists():
            raise InputError(f"The source of {name}, {host_of(given)}, is no folder or file.")
        own = Place(given, f"the source of {name}", not path or (path / name).is_dir())
        same = [place for place in self.common if place.address == own.address]
        longer = [place for place in self.common if place.address.startswith(f"{own.address}/")]
        if same:
            return same[0]
        if path or not longer:
            return own
        if len(longer) > 1:
            raise InputError(
                f"The source of {name} fits {longer[0]} and {longer[1]}. Give its path."
            )
        return longer[0]


class Guard(ThreadingTCPServer):
    """Serves `Places` on the loopback interface, as several indexes.

    "sources" has only the packages with a source, "pooled" has those that the main index cannot
    supply alone, and "all" answers for every name, so that no index after it is asked. So does
    "empty", with no files, by which we test that uv comes here at all.
    """

    # On Windows this option would let two servers share a port.
    allow_reuse_address = sys.platform != "win32"
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, places: Places, port: int, main_has_cooldown: bool) -> None:
        """`main_has_cooldown`: uv has one for the main index alone, and would not apply it here."""
        super().__init__((LOOPBACK, port), _Handler)
        self.places = places
        self.main_has_cooldown = main_has_cooldown
        self.login = f"tfplug:{os.urandom(16).hex()}"
        self.was_reached = False
        self.errors: list[Error] = []
        self.namesakes: dict[str, NamesakeError] = {}

    @classmethod
    @contextmanager
    def serving(cls, places: Places, main_has_cooldown: bool = False) -> Iterator[Guard]:
        """uv caches by an index's URL, so the port is the same as in earlier runs if it is free."""
        start = zlib.crc32(os.fsencode(os.environ.get("UV_CACHE_DIR", ""))) % len(_PORTS)
        for port in (*_PORTS[start : start + _PORTS_TRIED], 0):
            try:
                guard = cls(places, port, main_has_cooldown)
            except OSError:
                continue
            with guard:
                Thread(target=guard.serve_forever, args=[0.005], daemon=True).start()
                try:
                    yield guard
                finally:
                    guard.shutdown()
            return
        raise Error(f"No port on {LOOPBACK} could be opened, which uv and pip are to connect to.")

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Around a resolver's run. What the guard met is raised in place of its complaint.

        That is so even if the run succeeds, since pip goes on without a page that failed.
        """
        try:
            yield
        except Error as error:
            if not self.errors:
                words = set(map(normalize, re.findall(r"[\w.-]*\w", str(error))))
                hints = [
                    str(self.namesakes[name]) for name in sorted(words) if name in self.namesakes
                ]
                error.args = ("\n".join([str(error), *hints]),)
                raise
        if self.errors:
            raise self.errors[0] from None

    def url(self, index: str) -> str:
        return f"http://{self.login}@{LOOPBACK}:{self.server_address[1]}/{index}/"

    def answer(self, path: str) -> tuple[int, bytes]:
        """The status and body for /INDEX/PROJECT/, or for a stand-in file below that."""
        index, name, filename, *_ = (*map(unquote, path.strip("/").split("/")), "", "")
        project = normalize(name)
        if index == "empty":
            self.was_reached = True
            return 200, _page(project, [])
        if filename.endswith(".metadata"):
            version = filename.split("-")[1]
            return 200, f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n".encode()
        if filename:
            raise self.namesakes[project]
        is_ours = index == "all" or project in self.places.sources
        if not is_ours and (index == "sources" or self.places.main_has_all(project)):
            return 404, b""

        listing = self.places.listing(project)
        if listing.error:
            self.namesakes[project] = listing.error
        elif self.main_has_cooldown and any(o.place == self.places.main for o in listing.offers):
            raise InputError(
                f"uv would not apply the cooldown of its default index to {project}, which has a "
                "source or is in one of pip's places too. Set exclude-newer for all indexes."
            )
        return 200, _page(project, self._entries(listing))

    def _entries(self, listing: Listing) -> list[dict[str, Any]]:
        """One entry for each file name, with a copy on disk before one on a server."""
        trusted, withheld = [], []
        for offer in listing.offers:
            if listing.is_trusted(offer):
                trusted += offer.files
            else:
                withheld += offer.files
        entries: dict[str, dict[str, Any]] = {}
        for file in sorted(trusted, key=lambda file: not file.url.startswith("file:")):
            entry = entries.setdefault(file.filename, {"filename": file.filename})
            if "url" not in entry:
                entry |= self._link(file)
            # A folder knows none of these, so the word of any place counts.
            facts = {"requires-python": file.requires_python, "upload-time": file.upload_time}
            entry |= {key: value for key, value in facts.items() if value}
            entry["yanked"] = entry.get("yanked") or file.yanked
        for entry in entries.values():
            if entry["url"].startswith("file:"):
                entry.setdefault("upload-time", _LONG_AGO)
        return [*entries.values(), *map(_stand_in, withheld)]

    def _link(self, file: IndexFile) -> dict[str, Any]:
        url = file.url
        if not url.startswith("file:"):
            url = with_credentials(url, self.places.client.transport.login_for(url))
        return {"url": url, "hashes": file.hashes, "core-metadata": file.has_metadata}


def _page(project: str, entries: list[dict[str, Any]]) -> bytes:
    return json.dumps({"meta": {"api-version": "1.0"}, "name": project, "files": entries}).encode()


def _stand_in(file: IndexFile) -> dict[str, Any]:
    """A file that may be a stranger's is listed as a wheel that needs nothing, and is not served.

    A resolver can then weigh its version, and may well choose one from find-links in the end,
    without fetching or building anything of a stranger's. The build tag keeps it out of caches.
    """
    tags = file.name.tags or "py3-none-any"
    filename = f"{file.project.replace('-', '_')}-{file.version}-{STAND_IN_TAG}-{tags}.whl"
    return {
        "filename": filename,
        "url": quote(filename),
        # With no hash, uv would download it to compute one, even if it then chose another.
        "hashes": {"sha256": "0" * 64},
        "core-metadata": True,
        "upload-time": file.upload_time or _LONG_AGO,
    }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Guard

    def log_message(self, format: str, *arguments: object) -> None:
        """The library never prints."""

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        expected = b"Basic " + base64.b64encode(self.server.login.encode())
        status, body = 401, b""
        if hmac.compare_digest(self.headers.get("Authorization", "").encode(), expected):
            try:
                status, body = self.server.answer(self.path)
            except Error as error:
                status = _FAILED
                self.server.errors.append(error)
            except OSError as error:
                status = _FAILED
                self.server.errors.append(Error(f"An index could not be read: {error}."))
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
