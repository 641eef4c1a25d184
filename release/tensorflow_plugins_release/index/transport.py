"""HTTP requests that trust the servers that pip trusts, and log in as pip does.

This is the only module that imports requests. Its errors would show a URL's path and query, so
each is replaced by one that names the host alone.
"""

from __future__ import annotations

import os
import shutil
import ssl
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from http.client import responses
from threading import Lock
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from requests.utils import DEFAULT_CA_BUNDLE_PATH, get_netrc_auth
from urllib3.exceptions import InsecureRequestWarning
from urllib3.util import Retry

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.processes import run

from .credentials import host_of, redact_output, secrets_in, split_credentials
from .options import IndexOptions, local_path
from .pages import UnavailableError

Login = tuple[str, str]

_CONNECTIONS = 32
_TIMEOUT_SECONDS = 30
# devpi serves its simple pages at an index's usual URL only to a client that names an installer.
_USER_AGENT = "tfplug pip/26.2"
# A server's Retry-After may ask for hours.
_RETRIES = Retry(
    total=3,
    read=1,
    other=0,
    status_forcelist=(429, 500, 502, 503, 504),
    backoff_factor=0.3,
    respect_retry_after_header=False,
    raise_on_status=False,
)


class Transport(requests.Session):
    """A pool of connections, shared by threads."""

    def __init__(self, options: IndexOptions, locations: Iterable[str]) -> None:
        """The logins in `locations` are used for their own servers, and for no other."""
        super().__init__()
        self._options = options
        self.trust_env = not options.no_proxy_env
        self.headers["User-Agent"] = _USER_AGENT
        if options.trusted_hosts:
            warnings.simplefilter("ignore", InsecureRequestWarning)
        self.mount("http://", HTTPAdapter(pool_maxsize=_CONNECTIONS, max_retries=_RETRIES))
        self.mount("https://", _SecureAdapter(options))
        servers = (split_credentials(url) for url in locations if not local_path(url))
        self._logins = {url.rstrip("/") + "/": login for url, login in servers if login}

    @contextmanager
    def opened(self, url: str, stay: bool = False, **headers: str) -> Iterator[requests.Response]:
        """A successful response, whose body is yet to be read.

        With `stay`, a redirect to another server is not followed, and counts as a 404.
        """
        proxy = self._options.proxy
        login = self.login_for(url)
        try:
            with self.get(
                split_credentials(url)[0],
                headers={name.replace("_", "-"): value for name, value in headers.items()},
                auth=_basic(login) if login else None,
                proxies={"http": proxy, "https": proxy} if proxy else None,
                timeout=self._options.timeout or _TIMEOUT_SECONDS,
                stream=True,
                hooks={"response": _stay_on_server} if stay else None,
            ) as response:
                if not response.ok:
                    raise _refusal(url, response)
                yield response
        except requests.RequestException as error:
            cause = _root_cause(error)
            text = redact_output(getattr(cause, "strerror", None) or str(cause), secrets_in(url))
            raise UnavailableError(f"{host_of(url)} could not be read: {text}.") from None

    def login_for(self, url: str) -> Login | None:
        """A location's user and password. Else .netrc's, the keyring's, or its user as a token."""
        server = urlsplit(split_credentials(url)[0])[:2]
        known = [location for location in self._logins if urlsplit(location)[:2] == server]
        closest = max(known, key=lambda each: (url.startswith(each), len(each)), default="")
        own = split_credentials(url)[1] or self._logins.get(closest)
        if own and own[1]:
            return own
        from_netrc = get_netrc_auth(url)
        if from_netrc or not own:
            return from_netrc
        return own[0], _keyring_password(closest, server[1], own[0])

    def rebuild_auth(self, request: Any, response: Any) -> None:
        """After a redirect. requests itself would let .netrc replace credentials that worked."""
        if self.should_strip_auth(response.request.url, request.url):
            request.headers.pop("Authorization", None)
        login = self.login_for(request.url)
        if login and "Authorization" not in request.headers:
            request.prepare_auth(_basic(login))


def _basic(login: Login) -> HTTPBasicAuth:
    return HTTPBasicAuth(login[0].encode(), login[1].encode())


@cache
def _keyring_password(location: str, host: str, user: str) -> str:
    """Ask the `keyring` command as pip and uv do: for the index's URL, and then for its host."""
    program = shutil.which("keyring") or shutil.which("keyring", path=sysconfig.get_path("scripts"))
    if program:
        for service in filter(None, (location, location.rstrip("/"), host)):
            finished = run([program, "get", service, user], timeout=_TIMEOUT_SECONDS)
            if finished.status == 0 and finished.stdout.strip():
                return finished.stdout.decode().rstrip("\r\n")
    return ""


def _stay_on_server(response: requests.Response, **options: object) -> None:
    if response.is_redirect:
        here = urlsplit(response.url)
        there = urlsplit(urljoin(response.url, response.headers["Location"]))
        if (here.hostname, here.port) != (there.hostname, there.port):
            response.close()
            raise UnavailableError(f"{host_of(response.url)} leads to another server.", 404)


def _refusal(url: str, response: requests.Response) -> UnavailableError:
    status = response.status_code
    if 0 < (response.raw.length_remaining or 0) < 1 << 20:
        response.raw.drain_conn()  # The connection can then be used again.
    # The server's own phrase could repeat the URL.
    message = f"{host_of(url)} answered {status} {responses.get(status, '')}".strip() + "."
    if status in (401, 403):
        message += " Check the credentials in the index's URL or in .netrc."
    return UnavailableError(message, status)


def _root_cause(error: BaseException) -> BaseException:
    inner = error.__cause__ or error.__context__
    return _root_cause(inner) if inner else error


class _SecureAdapter(HTTPAdapter):
    """Loads the certificates once. requests would do that, slowly, for each connection."""

    def __init__(self, options: IndexOptions) -> None:
        super().__init__(pool_maxsize=_CONNECTIONS, max_retries=_RETRIES)
        self._options = options
        self._lock = Lock()
        self._contexts: dict[bool, ssl.SSLContext] = {}

    def build_connection_pool_key_attributes(
        self, request: Any, verify: Any, cert: Any = None
    ) -> Any:
        server, _ = super().build_connection_pool_key_attributes(request, verify, cert)
        url = urlsplit(request.url)
        checked = {url.netloc, url.hostname}.isdisjoint(self._options.trusted_hosts)
        with self._lock:
            if checked not in self._contexts:
                self._contexts[checked] = _context(self._options, checked)
        context = self._contexts[checked]
        return server, {"ssl_context": context, "cert_reqs": context.verify_mode}

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """The context has settled how the server is verified."""


def _context(options: IndexOptions, checked: bool) -> ssl.SSLContext:
    """pip trusts the system's authorities, certifi's, and those that the user names."""
    if checked:
        context = _system_context()
        authorities = [DEFAULT_CA_BUNDLE_PATH, *options.authorities]
    else:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        authorities = []
    path = options.client_cert or os.environ.get("SSL_CLIENT_CERT")
    try:
        if path:
            context.load_cert_chain(path)
        for path in authorities:
            if os.path.isdir(path):
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(cafile=path)
    except OSError as error:
        raise InputError(f"The certificates in {path} cannot be used: {error}.") from None
    return context


def _system_context() -> ssl.SSLContext:
    if sys.platform == "darwin":
        import truststore  # Installed only there, where `ssl` cannot read the keychain.

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    return context
