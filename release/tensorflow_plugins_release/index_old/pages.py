"""Index pages. Every kind is read into the entries of the simple API's JSON form (PEP 691)."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from packaging.version import Version

from tensorflow_plugins_loader.support.names import normalize

from .credentials import host_of, split_credentials
from .files import IndexFile, UnavailableError, filename_pattern, is_distribution, version_in
from .options import local_path

ACCEPT = (
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, "
    "text/html;q=0.1"
)

PageEntry = dict[str, Any]
_SHA256 = re.compile(r"[0-9a-f]{64}")
_WHOLE_URL = re.compile(r"https?://[\w.-]+(/[\w%+-][\w%+.-]*)+", re.ASCII)
OTHER_HASHES = ("md5", "sha1", "sha224", "sha384", "sha512")
_INTERACTIVE = r"(?i)<(form|input|button|script|iframe)\b|http-equiv=.?refresh"
_LISTING_HEADINGS = ("links for", "index of", "directory listing for", "simple index")


@dataclass(frozen=True, eq=False)
class Page:
    """A list of files. Some have tens of thousands, so entries are only read when asked for."""

    source: str
    base_url: str
    entries: list[PageEntry]
    shelves: dict[str, list[PageEntry]] | None = None
    """The entries by the first word of their names, where the page serves many projects."""
    html: str = ""

    @classmethod
    def parse(cls, source: str, url: str, content_type: str, body: bytes) -> Page:
        with _understood(url):
            if "json" in content_type:
                return cls(source, url, list(json.loads(body)["files"]))
            links, html = _Links(url), body.decode(errors="replace")
            links.feed(html)
            return cls(source, links.base_url, links.entries, html=html)

    @classmethod
    def of_folder(cls, source: str, folder: Path) -> Page:
        entries = [
            {"filename": file.name, "url": file.as_uri()} for file in sorted(folder.iterdir())
        ]
        return cls(source, folder.as_uri(), entries)

    @cached_property
    def is_local(self) -> bool:
        """Whether it is on disk. Only such a page may link to files there."""
        return local_path(self.source) is not None

    def is_listing(self, project: str) -> bool:
        """Whether it lists files of a project, or of any for "", or plainly says it has none."""
        if not self.html or "pypi:repository-version" in self.html:
            return True
        names = (entry["filename"] for entry in self.entries)
        if any(map(filename_pattern(project).match if project else is_distribution, names)):
            return True
        text = " ".join(re.sub(r"<[^<>]*>", " ", self.html).lower().split())
        says_none = text.startswith(_LISTING_HEADINGS) or set(normalize(text).split()) <= {project}
        return says_none and not re.search(_INTERACTIVE, self.html)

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

    def file(self, project: str, version: Version, entry: PageEntry) -> IndexFile:
        with _understood(self.base_url):
            url = entry["url"].partition("#")[0]
            # Most links are whole already, and parsing thousands of them would show.
            if not _WHOLE_URL.fullmatch(url):
                url = split_credentials(urljoin(self.base_url, url))[0]
            hashes = {name.lower(): it.lower() for name, it in (entry.get("hashes") or {}).items()}
            requires_python = (entry.get("requires-python") or "").strip()
        if "://" not in url or (local_path(url) and not self.is_local):
            raise UnavailableError(
                f"{host_of(self.base_url)} links to a file that it does not serve."
            )
        return IndexFile(
            project=project,
            filename=entry["filename"],
            version=version,
            url=url,
            source=self.source,
            sha256=listed_sha256(entry),
            requires_python=requires_python or None,
            yanked=bool(entry.get("yanked")),
            size=size if type(size := entry.get("size")) is int else None,
            has_metadata=bool(entry.get("core-metadata")),
            other_hashes=tuple((name, hashes[name]) for name in OTHER_HASHES if hashes.get(name)),
        )


def listed_sha256(entry: PageEntry) -> str | None:
    try:
        digest: str = entry["hashes"]["sha256"].lower()
    except (KeyError, TypeError, AttributeError):
        return None
    return digest if _SHA256.fullmatch(digest) else None


def listed_projects(text: str) -> set[str]:
    """The names at the start of an index's root page. A sign-in page has none."""
    if text.lstrip().startswith("{"):
        names = re.findall(r'"name"\s*:\s*"([\w.-]+)"', text) if '"projects"' in text else []
        return set(map(normalize, names))
    links = re.findall(r"""(?i)href=["']?([^"'<>\s]+)[^<>]{0,200}>\s*([\w.-]+)/?\s*<""", text)
    # On such a page, a link's text is the last part of its path.
    pairs = ((normalize(href.rstrip("/").rpartition("/")[2]), normalize(it)) for href, it in links)
    return set() if re.search(_INTERACTIVE, text) else {it for last, it in pairs if it == last}


def _shelf(name: str) -> str:
    return re.split(r"[-_.]", name, maxsplit=1)[0].lower()


@contextmanager
def _understood(url: str) -> Iterator[None]:
    """What goes wrong in reading a page is the page's fault. html.parser raises AssertionError."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, AssertionError, RecursionError):
        raise UnavailableError(
            f"What {host_of(url)} sent is not a page of a package index."
        ) from None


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
                    "upload-time": attributes.get("data-upload-time"),
                    "yanked": "data-yanked" in attributes,
                    "core-metadata": "data-core-metadata" in attributes,
                }
            )
