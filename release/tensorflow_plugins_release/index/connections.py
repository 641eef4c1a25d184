"""A requests session with pip's certificates, trusted hosts and retries."""

from __future__ import annotations

import os
import ssl
import warnings
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH
from urllib3 import Retry
from urllib3.exceptions import InsecureRequestWarning

from tensorflow_plugins_loader.support.errors import InputError

from .options import IndexOptions

_RETRY = Retry(
    total=3, backoff_factor=0.2, status_forcelist=(429, 500, 502, 503, 504), raise_on_status=False
)


def new_session(options: IndexOptions, connections: int) -> requests.Session:
    if options.trusted_hosts:
        warnings.simplefilter("ignore", InsecureRequestWarning)
    session = requests.Session()
    session.mount("http://", HTTPAdapter(pool_maxsize=connections, max_retries=_RETRY))
    session.mount("https://", _SecureAdapter(options, connections))
    return session


class _SecureAdapter(HTTPAdapter):
    """Loads the certificates once. requests would do that, slowly, for each connection."""

    def __init__(self, options: IndexOptions, connections: int) -> None:
        super().__init__(pool_maxsize=connections, max_retries=_RETRY)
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
                self._contexts[checked] = self._context(verify if checked else False)
        context = self._contexts[checked]
        return server, {"ssl_context": context, "cert_reqs": context.verify_mode}

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """The context has settled how the server is verified."""

    def _context(self, verify: bool | str) -> ssl.SSLContext:
        """`verify` is as requests has it: a path, or whether to use the usual authorities."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if not verify:
                context.check_hostname = False
                context.verify_mode = ssl.CERT_NONE
            elif verify is True:
                context.load_default_certs()
                context.load_verify_locations(DEFAULT_CA_BUNDLE_PATH)
            elif os.path.isdir(verify):
                context.load_verify_locations(capath=verify)
            else:
                context.load_verify_locations(cafile=verify)
            if self._options.client_cert:
                context.load_cert_chain(self._options.client_cert)
        except OSError as error:
            files = " or ".join(it for it in (verify, self._options.client_cert) if type(it) is str)
            raise InputError(f"The certificates in {files} cannot be used: {error}.") from None
        return context
