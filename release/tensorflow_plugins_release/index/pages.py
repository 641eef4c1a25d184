"""Index pages. Every kind is read into the entries of the simple API's JSON form (PEP 691)."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from packaging.version import Version

from .credentials import redact, split_credentials
from .files import IndexFile, filename_pattern, version_in
from .options import local_path
from .transport import UnavailableError

ACCEPT = (
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, "
    "text/html;q=0.1"
)

PageEntry = dict[str, Any]
_SHA256 = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class Page:
    """A list of files. Some have tens of thousands, so entries are only read when asked for."""

    source: str
    base_url: str
    entries: list[PageEntry]
    shelves: dict[str, list[PageEntry]] | None = None
    """The entries by the first word of their names, where the page serves many projects."""

    @classmethod
    def parse(cls, source: str, url: str, content_type: str, body: bytes) -> Page:
        with _understood(url):
            if "json" in content_type:
                return cls(source, url, list(json.loads(body)["files"]))
            links = _Links(url)
            links.feed(body.decode(errors="replace"))
            return cls(source, links.base_url, links.entries)

    @classmethod
    def of_folder(cls, source: str, folder: Path) -> Page:
        entries = [
            {"filename": file.name, "url": file.as_uri()} for file in sorted(folder.iterdir())
        ]
        return cls(source, folder.as_uri(), entries)

    def shelved(self) -> Page:
        """This page, ready to be asked about many projects."""
        shelves: dict[str, list[PageEntry]] = {}
        with _understood(self.base_url):
            for entry in self.entries:
                shelves.setdefault(_shelf(entry["filename"]), []).append(entry)
        return replace(self, shelves=shelves)

    def by_version(self, project: str) -> Iterator[tuple[Version, PageEntry]]:
        pattern = filename_pattern(project)
        entries = self.entries if self.shelves is None else self.shelves.get(_shelf(project), [])
        with _understood(self.base_url):
            versions = [version_in(entry["filename"], pattern) for entry in entries]
        return ((it, entry) for it, entry in zip(versions, entries, strict=True) if it)

    def file(self, version: Version, entry: PageEntry) -> IndexFile:
        with _understood(self.base_url):
            url = split_credentials(urldefrag(urljoin(self.base_url, entry["url"])).url)[0]
            sha256 = (entry.get("hashes") or {}).get("sha256", "").lower()
            requires_python = (entry.get("requires-python") or "").strip()
        if "://" not in url or (local_path(url) and not local_path(self.base_url)):
            raise UnavailableError(
                f"{redact(self.base_url)} links to a file that it does not serve."
            )
        return IndexFile(
            filename=entry["filename"],
            version=version,
            url=url,
            source=self.source,
            sha256=sha256 if _SHA256.fullmatch(sha256) else None,
            requires_python=requires_python or None,
            yanked=bool(entry.get("yanked")),
            size=entry.get("size"),
            has_metadata=bool(entry.get("core-metadata")),
        )


def _shelf(name: str) -> str:
    return re.split(r"[-_.]", name, maxsplit=1)[0].lower()


@contextmanager
def _understood(url: str) -> Iterator[None]:
    """What goes wrong in reading a page is the page's fault. html.parser raises AssertionError."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, AssertionError, RecursionError):
        raise UnavailableError(f"{redact(url)} is not a page of a package index.") from None


class _Links(HTMLParser):
    """The anchors of a PEP 503 page, or of any page given to --find-links."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self.base_url = url
        self.entries: list[PageEntry] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if not (href := attributes.get("href")):
            return
        try:
            link = urlsplit(href)
        except ValueError:
            return
        if tag == "base":
            self.base_url = urljoin(self.base_url, href)
        elif tag == "a":
            algorithm, _, digest = link.fragment.partition("=")
            self.entries.append(
                {
                    "filename": unquote(link.path).rpartition("/")[2],
                    "url": href,
                    "hashes": {algorithm: digest},
                    "requires-python": attributes.get("data-requires-python"),
                    "yanked": "data-yanked" in attributes,
                    "core-metadata": "data-core-metadata" in attributes,
                }
            )
