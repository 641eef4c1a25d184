"""A loopback index through which uv and pip see the user's indexes.

Left to themselves they take the highest version from anywhere, pass over an index that refuses
them, and build a stranger's sdist before anything can object. Behind the gateway they see only
what `IndexClient` accepts, and never hold the user's credentials.
"""

from __future__ import annotations

import base64
import hashlib
import hmac
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import NamedTuple
from urllib.parse import unquote

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.names import normalize

from ..progress import Progress, silent
from ..requirements import PROJECT_NAME
from .background import Background
from .client import IndexClient
from .gateway_pages import UNHASHED, WITHHELD, best_copy, owner_of, render_page, stand_in_metadata
from .locations import Location
from .options import LOOPBACK, IndexOptions

# They end below the ports that systems hand out at random.
_PORTS = range(28417, 32513)
_PORTS_TRIED = 8
# The client's own limits end a stall. The child's must not come first.
_CHILD_TIMEOUT_SECONDS = 900
_USER = "tfplug"
# Both tools retry a server's error, and take 401, 403 and 404 for "no such project".
_FAILED = 409


class _Reply(NamedTuple):
    status: int
    body: bytes | Iterator[bytes] = b""
    content_type: str = "application/octet-stream"
    is_immutable: bool = False


class IndexGateway:
    """For a `with` block, inside which `guarding` goes around each run of uv or pip."""

    def __init__(
        self, options: IndexOptions | None = None, progress: Progress = silent, locks: bool = False
    ) -> None:
        """`locks` says that it serves a lock, which then leaves the ports of installs free."""
        self.client = IndexClient(options, progress)
        self._ports = _usual_ports(locks)
        self._password = os.urandom(16).hex()
        self._pages = Background(render_page, 1)
        self._served: set[str] = set()
        self._unfinished: set[str] = set()
        self._page_errors: list[Error] = []
        self._file_errors: list[Error] = []

    def __enter__(self) -> IndexGateway:
        self._server = _listening(self, self._ports)
        Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._pages.close()
        self.client.__exit__()
        self._server.shutdown()
        self._server.server_close()

    @contextmanager
    def guarding(self) -> Iterator[IndexOptions]:
        """Yield the options for a run of uv or pip. An index's error is raised in place of theirs.

        A page that failed is an error even if the run succeeds, since pip goes on without it.
        """
        root = f"http://{_USER}:{self._password}@{LOOPBACK}:{self._server.server_address[1]}"
        main, *extras = [f"{root}/{_key(it)}/" for it in self.client.locations] or [f"{root}/none/"]
        options = replace(self.client.options, index_url=main, extra_index_urls=tuple(extras))
        options = replace(options, find_links=(), no_index=False, sources={})
        try:
            yield replace(options, timeout=max(_CHILD_TIMEOUT_SECONDS, 3 * options.timeout))
        except Error as error:
            self._raise_first([*self._page_errors, *self._file_errors])
            error.args = ("\n".join([str(error), *self._hints(str(error))]),)
            raise
        self._raise_first(self._page_errors)

    def reply(self, path: str, authorization: str) -> _Reply:
        """The answer to /LOCATION/PROJECT/, or to /LOCATION/PROJECT/HASH/FILE[.metadata]."""
        login = base64.b64encode(f"{_USER}:{self._password}".encode())
        if not hmac.compare_digest(authorization.encode(), b"Basic " + login):
            return _Reply(401)
        match [unquote(part) for part in path.strip("/").split("/")]:
            case [key, project]:
                with _recorded(self._page_errors):
                    return self._page(key, project)
            case [_, _, _, filename] if filename in self._unfinished:
                pass
            case [_, project, digest, filename]:
                with _recorded(self._file_errors):
                    return self._file(project, digest, filename)
            case _:
                return _Reply(404)
        return _Reply(_FAILED)

    def _page(self, key: str, project: str) -> _Reply:
        listing = self.client.listing(project)
        owner = owner_of(listing)
        if not owner or _key(owner.location) != key:
            return _Reply(404)
        self._served.add(project)
        return _Reply(200, self._pages.result(listing), "application/vnd.pypi.simple.v1+json")

    def _file(self, project: str, digest: str, filename: str) -> _Reply:
        listing, name = self.client.listing(project), filename.removesuffix(".metadata")
        if digest == WITHHELD and listing.rivals:
            if name == filename:
                raise listing.namesake_error()
            return _Reply(200, stand_in_metadata(project, name))
        if not (copy := best_copy(listing, name)):
            return _Reply(404)
        if name != filename:
            return _Reply(
                200, self.client.metadata(copy.file(name)), is_immutable=digest != UNHASHED
            )
        # The file's code may be about to run, so no index may be hiding a namesake.
        self.client.require_access()
        body = self._streamed(name, self.client.stream(copy.file(name)))
        return _Reply(200, body, is_immutable=digest != UNHASHED)

    def _streamed(self, filename: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """The chunks, then b"" to end the body. After an error the body is left unfinished."""
        with _recorded(self._file_errors):
            yield from filter(None, chunks)
            yield b""
            return
        # uv would try again and again, where the client has done so already.
        self._unfinished.add(filename)

    def _hints(self, complaint: str) -> Iterator[str]:
        """What was kept from uv or pip about the projects that it complains of."""
        for project in sorted(
            self._served & set(map(normalize, re.findall(PROJECT_NAME, complaint)))
        ):
            listing = self.client.listing(project)
            if listing.rivals:
                yield str(listing.namesake_error())
            elif listing.too_new:
                limit = self.client.options.cooldown.limit_for(project)
                yield f"The files of {project} that are newer than {limit} were left out."

    def _raise_first(self, errors: list[Error]) -> None:
        self.client.require_access()
        if errors:
            raise errors[0] from None


@contextmanager
def _recorded(errors: list[Error]) -> Iterator[None]:
    try:
        yield
    except Error as error:
        errors.append(error)
    except OSError as error:
        errors.append(Error(f"An index could not be read: {error}."))


def _key(location: Location) -> str:
    """A location's name in the gateway's URLs, which shows nothing of it."""
    return hashlib.sha256(f"{location.is_index} {location.address}".encode()).hexdigest()[:16]


class _GatewayServer(ThreadingTCPServer):
    # On Windows this option would let two servers share a port.
    allow_reuse_address = sys.platform != "win32"
    daemon_threads = True
    request_queue_size = 256
    gateway: IndexGateway


def _usual_ports(locks: bool) -> Sequence[int]:
    """uv caches by URL, so a run finds its earlier downloads only if it gets the same port.

    Runs that would find nothing of use under each other's port do not compete for one.
    """
    group = 2 * zlib.crc32(os.fsencode(os.environ.get("UV_CACHE_DIR", ""))) + locks
    return _PORTS[group * _PORTS_TRIED % len(_PORTS) :][:_PORTS_TRIED]


def _listening(gateway: IndexGateway, ports: Sequence[int]) -> _GatewayServer:
    for port in (*ports, 0):
        with suppress(OSError):
            server = _GatewayServer((LOOPBACK, port), _GatewayHandler)
            server.gateway = gateway
            return server
    raise Error(f"No port on {LOOPBACK} could be opened, which uv and pip are to connect to.")


class _GatewayHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _GatewayServer

    def log_message(self, format: str, *arguments: object) -> None:
        """The library never prints."""

    def handle(self) -> None:
        with suppress(ConnectionError, CancelledError):
            super().handle()

    def do_GET(self) -> None:
        reply = self.server.gateway.reply(self.path, self.headers.get("Authorization", ""))
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        caching = "max-age=31536000, immutable" if reply.is_immutable else "no-store"
        self.send_header("Cache-Control", caching)
        if isinstance(reply.body, bytes):
            self.send_header("Content-Length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(reply.body)
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        for chunk in reply.body:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
