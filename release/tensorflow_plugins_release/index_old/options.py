"""Where packages are looked for, and how to connect."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tensorflow_plugins_loader.support.errors import InputError

from .cooldown import Cooldown
from .credentials import host_of

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True, repr=False)
class IndexOptions:
    """pip's options of the same names. A location is a URL, with any credentials, or a path."""

    index_url: str | None = None
    """None stands for the installers' default index."""
    extra_index_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    trusted_hosts: tuple[str, ...] = ()
    cert: str | None = None
    client_cert: str | None = None
    proxy: str | None = None
    timeout: float = 30
    own_projects_only: bool = False
    """Whether a project counts as unknown where its page redirects to another server."""
    sources: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The one location of a project, by its normalised name. No other is asked for it."""
    cooldown: Cooldown = Cooldown()  # noqa: RUF009
    """The files that uv and pip are not to see, for being too new."""

    def __post_init__(self) -> None:
        for location in self.locations:
            _check(location)

    def __repr__(self) -> str:
        return f"IndexOptions({', '.join(map(host_of, self.locations))})"

    @property
    def locations(self) -> tuple[str, ...]:
        """Every index and find-links location that is named."""
        first = (self.index_url,) if self.index_url else ()
        return (*first, *self.extra_index_urls, *self.find_links, *self.sources.values())

    @property
    def authorities(self) -> list[str]:
        """The files and folders of certificates that pip would trust besides the system's."""
        named = (
            self.cert,
            os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"),
        )
        system = os.path.realpath(os.environ.get("SSL_CERT_FILE", ""))
        paths = dict.fromkeys(os.path.realpath(path) for path in named if path)
        return [path for path in paths if path != system or os.path.isdir(path)]


def local_path(location: str) -> Path | None:
    """The file or folder that a location names, or None if it is on a server."""
    if location.lower().startswith("file:"):
        from urllib.request import url2pathname

        parts = urlsplit(location)
        if parts.netloc in ("", "localhost"):
            return Path(url2pathname(parts.path))
        # A network share, which only Windows can open by this name.
        return Path(f"//{parts.netloc}{unquote(parts.path)}")
    return None if "://" in location else Path(os.path.expanduser(location))


def as_url(location: str) -> str:
    path = local_path(location)
    return location if path is None else Path(os.path.abspath(path)).as_uri()


def is_absent(location: str) -> bool:
    """Whether a location is a path at which there is nothing."""
    path = local_path(location)
    return path is not None and not os.path.exists(path) and not _lacks_scheme(location)


def _lacks_scheme(location: str) -> bool:
    """Whether a location is no file, and looks like a URL that was written without its scheme."""
    pattern = r"[^/\\]*@|[\w-]{2,}(\.[\w-]+)+[:/]|[\w.-]{2,}:(?!//)"
    is_file = location.lower().startswith("file:") or os.path.exists(re.split(r"/", location)[0])
    return "://" not in location and not is_file and re.match(pattern, location) is not None


def _check(location: str) -> None:
    if _lacks_scheme(location):
        raise InputError(f"{host_of(location)} is no folder. Is https:// missing?")
    if local_path(location):
        return
    try:
        parts = urlsplit(location)
        # Reading the port is what validates it.
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or len(location.split()) > 1:
        raise InputError(
            f"{host_of(''.join(location.split()))} is in no valid http, https or file URL. "
            "Percent-encode any special character of a password."
        )
