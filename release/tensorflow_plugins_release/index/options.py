"""Where packages are looked for, and how to connect."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from tensorflow_plugins_loader.support.errors import InputError

from .credentials import redact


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

    def __post_init__(self) -> None:
        for location in self.locations:
            _check(location)

    def __repr__(self) -> str:
        return f"IndexOptions({', '.join(map(redact, self.locations))})"

    @property
    def locations(self) -> tuple[str, ...]:
        """Every index and find-links location that is named."""
        first = (self.index_url,) if self.index_url else ()
        return (*first, *self.extra_index_urls, *self.find_links)


def local_path(location: str) -> Path | None:
    """The file or folder that a location names, or None if it is on a server."""
    if location.lower().startswith("file:"):
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit(location).path))
    return None if "://" in location else Path(os.path.expanduser(location))


def as_url(location: str) -> str:
    path = local_path(location)
    return location if path is None else Path(os.path.abspath(path)).as_uri()


def _check(location: str) -> None:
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
            f"{redact(''.join(location.split()))} is not a valid http, https or file URL. "
            "Percent-encode any special character of a password."
        )
