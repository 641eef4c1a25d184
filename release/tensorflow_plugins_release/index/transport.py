"""HTTP as pip does it: credentials from URLs or .netrc, certificates, proxies and retries."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from tensorflow_plugins_loader.support.errors import Error

from .credentials import redact, split_credentials
from .options import IndexOptions, local_path

if TYPE_CHECKING:
    import requests

CONNECTIONS = 6


class UnavailableError(Error):
    """An index or one of its files could not be read."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Transport:
    """A pool of connections, shared by threads. It imports requests at its first use."""

    def __init__(self, options: IndexOptions) -> None:
        self._options = options
        self._lock = Lock()
        self._session: requests.Session | None = None
        servers = (split_credentials(url) for url in options.locations if not local_path(url))
        self._logins = {url.rstrip("/") + "/": login for url, login in servers if login}

    def close(self) -> None:
        if self._session:
            self._session.close()

    @contextmanager
    def get(self, url: str, stay: bool = False, **headers: str) -> Iterator[requests.Response]:
        """A successful response, whose body is yet to be read.

        With `stay`, a redirect to another server is not followed, and counts as a 404.
        """
        import requests

        url = split_credentials(url)[0]
        proxy = self._options.proxy
        try:
            with self._connect().get(
                url,
                headers={name.replace("_", "-"): value for name, value in headers.items()},
                auth=self._login(url),
                verify=self._options.cert or True,
                proxies={"http": proxy, "https": proxy} if proxy else None,
                timeout=self._options.timeout,
                stream=True,
                hooks={"response": _stay_on_server} if stay else None,
            ) as response:
                if not response.ok:
                    raise _refusal(url, response)
                yield response
        except requests.RequestException as error:
            # The library's message and traceback hold the URL's query, which may be a token.
            raise UnavailableError(f"{redact(url)} could not be read: {_cause(error)}.") from None

    def _connect(self) -> requests.Session:
        from .connections import new_session

        with self._lock:
            if self._session is None:
                self._session = new_session(self._options, CONNECTIONS)
            return self._session

    def _login(self, url: str) -> requests.auth.HTTPBasicAuth | None:
        """The credentials of the closest location on the same server, and never another's."""
        from requests.auth import HTTPBasicAuth

        server = urlsplit(url)[:2]
        known = [location for location in self._logins if urlsplit(location)[:2] == server]
        if not known:
            return None
        user, password = self._logins[max(known, key=lambda it: (url.startswith(it), len(it)))]
        return HTTPBasicAuth(user.encode(), password.encode())


def _stay_on_server(response: requests.Response, **options: object) -> None:
    if response.is_redirect:
        here = urlsplit(response.url)
        there = urlsplit(urljoin(response.url, response.headers["Location"]))
        if (here.hostname, here.port) != (there.hostname, there.port):
            response.close()
            raise UnavailableError(f"{redact(response.url)} leads to another server.", 404)


def _refusal(url: str, response: requests.Response) -> UnavailableError:
    status = response.status_code
    advice = " Check the credentials in the index's URL or in .netrc." * (status in (401, 403))
    return UnavailableError(f"{redact(url)} answered {status} {response.reason}.{advice}", status)


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return redact(getattr(error, "strerror", None) or str(error))
