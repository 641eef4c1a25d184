"""A requests session that trusts the servers that pip trusts, and logs in as pip does."""

from __future__ import annotations

import os
import ssl
import sys
import warnings
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from requests.utils import DEFAULT_CA_BUNDLE_PATH, get_netrc_auth
from urllib3.exceptions import InsecureRequestWarning

from tensorflow_plugins_loader.support.errors import InputError

from .credentials import split_credentials
from .options import IndexOptions, local_path


class IndexSession(requests.Session):
    def __init__(self, options: IndexOptions, connections: int) -> None:
        super().__init__()
        if options.trusted_hosts:
            warnings.simplefilter("ignore", InsecureRequestWarning)
        self.mount("http://", HTTPAdapter(pool_maxsize=connections))
        self.mount("https://", _SecureAdapter(options, connections))
        servers = (split_credentials(url) for url in options.locations if not local_path(url))
        self._logins = {url.rstrip("/") + "/": login for url, login in servers if login}

    def logins(self, url: str) -> list[HTTPBasicAuth]:
        """The credentials to try for a URL, in pip's order, and never another server's.

        A location's user and password come first. A user alone gives way to .netrc, and is then
        tried as a token.
        """
        server = urlsplit(url)[:2]
        known = [location for location in self._logins if urlsplit(location)[:2] == server]
        closest = max(known, key=lambda it: (url.startswith(it), len(it)), default="")
        own = split_credentials(url)[1] or self._logins.get(closest)
        found = [own] if own and own[1] else filter(None, [get_netrc_auth(url), own])
        return [HTTPBasicAuth(user.encode(), password.encode()) for user, password in found]

    def rebuild_auth(self, request: Any, response: Any) -> None:
        """After a redirect. requests itself would let .netrc replace credentials that worked."""
        if self.should_strip_auth(response.request.url, request.url):
            request.headers.pop("Authorization", None)
        if "Authorization" not in request.headers and (logins := self.logins(request.url)):
            request.prepare_auth(logins[0])


class _SecureAdapter(HTTPAdapter):
    """Loads the certificates once. requests would do that, slowly, for each connection."""

    def __init__(self, options: IndexOptions, connections: int) -> None:
        super().__init__(pool_maxsize=connections)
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
    context = _system_context() if checked else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    path = options.client_cert
    try:
        if path:
            context.load_cert_chain(path)
        if not checked:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        for path in (DEFAULT_CA_BUNDLE_PATH, *options.authorities) if checked else ():
            context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path,)))
    except OSError as error:
        raise InputError(f"The certificates in {path} cannot be used: {error}.") from None
    return context


def _system_context() -> ssl.SSLContext:
    if sys.platform == "darwin":
        # `ssl` cannot read the keychain.
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    return context
