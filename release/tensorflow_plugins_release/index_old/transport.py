"""HTTP requests with retries, and with waits that are capped and announced."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from itertools import count
from threading import Event, Lock, Timer
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urljoin, urlsplit

from ..progress import Progress
from .credentials import host_of, redact, secrets_in, split_credentials
from .files import UnavailableError
from .options import IndexOptions

if TYPE_CHECKING:
    from requests import Response

    from .connections import IndexSession

T = TypeVar("T")

CONNECTIONS = 16
CHUNK_BYTES = 1 << 20
MAX_WAIT_SECONDS = 10
"""The most that a server's Retry-After is granted."""
SILENT_SECONDS = 3.0

_ATTEMPTS = 4
_ATTEMPTS_AFTER_STALL = 2
_BUSY_STATUSES = (429, 500, 502, 503, 504)
_TICKS_A_SECOND = 4


class TransientError(UnavailableError):
    """A failure that another attempt may not meet."""

    attempts = _ATTEMPTS
    retry_after = 0


class Transport:
    """A pool of connections, shared by threads. It imports requests at its first use."""

    def __init__(self, options: IndexOptions, progress: Progress) -> None:
        self._options = options
        self._progress = progress
        self._lock = Lock()
        self._session: IndexSession | None = None
        self._closed = Event()

    def close(self) -> None:
        self._closed.set()
        if self._session:
            self._session.close()

    def fetch(
        self, url: str, read: Callable[[Response], T], stay: bool = False, **headers: str
    ) -> T:
        """What `read` makes of a successful response. It may raise `TransientError` for a retry.

        With `stay`, a redirect to another server is not followed, and counts as a 404.
        """
        attempts = count(1)
        while True:
            try:
                with (
                    self._announcing(url),
                    self._translating(url),
                    self._open(url, stay, headers) as response,
                ):
                    return read(response)
            except TransientError as error:
                self._pause(error, next(attempts))

    def stream(self, url: str) -> Iterator[tuple[bytes, int]]:
        """A file's bytes, each piece with the file's size or 0. A retry skips what was given."""
        attempts, given = count(1), 0
        while True:
            try:
                with self._announcing(url), self._translating(url):
                    response = self._open(url, False, {"Accept_Encoding": "identity"})
                # Some servers label a .tar.gz as gzip-encoded. Its hash is that of the bytes sent.
                response.raw.headers.discard("Content-Encoding")
                size, position = response.raw.length_remaining or 0, 0
                with response, self._translating(url):
                    for chunk in response.iter_content(CHUNK_BYTES):
                        self._require_open()
                        if (position := position + len(chunk)) > given:
                            fresh, given = chunk[given - position :], position
                            yield fresh, size
                return
            except TransientError as error:
                self._pause(error, next(attempts))

    def _open(self, url: str, stay: bool, headers: dict[str, str]) -> Response:
        self._require_open()
        session, proxy = self._connect(), self._options.proxy
        url = split_credentials(url)[0]
        first, *others = session.logins(url) or (None,)
        for login in (first, *others):
            response = session.get(
                url,
                headers={name.replace("_", "-"): value for name, value in headers.items()},
                auth=login,
                proxies={"http": proxy, "https": proxy} if proxy else None,
                timeout=self._options.timeout,
                stream=True,
                hooks={"response": _stay_on_server} if stay else None,
            )
            if response.ok:
                return response
            if 0 < (response.raw.length_remaining or 0) < CHUNK_BYTES:
                response.raw.drain_conn()
            response.close()
            if response.status_code != 401:
                break
        raise _refusal(url, response)

    def _connect(self) -> IndexSession:
        from .connections import IndexSession

        with self._lock:
            if self._session is None:
                self._session = IndexSession(self._options, CONNECTIONS)
            return self._session

    def _require_open(self) -> None:
        if self._closed.is_set():
            raise UnavailableError("The download was abandoned.")

    def _pause(self, error: TransientError, attempt: int) -> None:
        """Wait before another attempt, or raise if that was the last."""
        if attempt >= error.attempts:
            raise UnavailableError(f"{error} It was tried {attempt} times.", error.status) from None
        seconds = min(error.retry_after, MAX_WAIT_SECONDS)
        self._closed.wait(0 if seconds else 0.1 * 2**attempt * (attempt > 1))
        ticks = seconds * _TICKS_A_SECOND
        for tick in range(1, ticks + 1):
            self._closed.wait(1 / _TICKS_A_SECOND)
            self._require_open()
            self._progress(f"{error} Waiting {seconds} s to try again", tick, ticks)

    @contextmanager
    def _announcing(self, url: str) -> Iterator[None]:
        """Say what is being waited for, if the block takes long."""
        label = f"Waiting for {host_of(url)}, which may be silent for {self._options.timeout:g} s"
        said = Event()

        def say() -> None:
            said.set()
            self._progress(label, 0, 1)

        timer = Timer(SILENT_SECONDS, say)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            if said.is_set():
                self._progress(label, 1, 1)

    @contextmanager
    def _translating(self, url: str) -> Iterator[None]:
        """Raise our own errors. Those of requests show the URL's path and query."""
        from requests import exceptions

        try:
            yield
        except exceptions.RequestException as error:
            cause = _root_cause(error)
            if isinstance(cause, TimeoutError):
                seconds = self._options.timeout
                stall = TransientError(f"{host_of(url)} was silent for {seconds:g} s.")
                stall.attempts = _ATTEMPTS_AFTER_STALL
                raise stall from None
            text = getattr(cause, "strerror", None) or str(cause)
            text = redact(re.sub(r"\w+://\S+", lambda it: host_of(it[0]), text), secrets_in(url))
            passing = (exceptions.ConnectionError, exceptions.ChunkedEncodingError)
            is_transient = isinstance(error, passing) and "CERTIFICATE" not in text
            kind = TransientError if is_transient else UnavailableError
            raise kind(f"{host_of(url)} could not be read: {text}.") from None


def _stay_on_server(response: Response, **options: object) -> None:
    if response.is_redirect:
        here = urlsplit(response.url)
        there = urlsplit(urljoin(response.url, response.headers["Location"]))
        if (here.hostname, here.port) != (there.hostname, there.port):
            response.close()
            raise UnavailableError(f"{host_of(response.url)} leads to another server.", 404)


def _refusal(url: str, response: Response) -> UnavailableError:
    status, phrase = response.status_code, ""
    with suppress(ValueError):
        # The server's own phrase could repeat the URL.
        phrase = f" {HTTPStatus(status).phrase}"
    message = f"{host_of(url)} answered {status}{phrase}."
    if status in (401, 403):
        message += " Check the credentials in the index's URL or in .netrc."
    if status not in _BUSY_STATUSES:
        return UnavailableError(message, status)
    busy = TransientError(message, status)
    if asked := response.headers.get("Retry-After", "").strip():
        # Its other form is a date.
        busy.retry_after = int(asked) if re.fullmatch(r"[0-9]{1,9}", asked) else MAX_WAIT_SECONDS
    return busy


def _root_cause(error: BaseException) -> BaseException:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error
