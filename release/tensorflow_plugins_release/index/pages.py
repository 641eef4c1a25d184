"""Index pages, in HTML (PEP 503) or JSON (PEP 691), and the wheels and sdists that they list."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urljoin

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.names import normalize

from ..versions import satisfies
from ..wheels.names import ARCHIVE_ENDINGS, FileName
from .credentials import host_of, split_credentials
from .options import local_path, url_filename

ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"

_OTHER_HASHES = ("md5", "sha1", "sha224", "sha384", "sha512")
_SHA256 = re.compile(r"[0-9a-f]{64}")
_WHOLE_URL = re.compile(r"https?://[\w.-]+(/[\w%+-][\w%+.-]*)+", re.ASCII)
_INTERACTIVE = r"(?i)<(form|input|button|script|iframe)\b|http-equiv=.?refresh"
_LISTING_HEADINGS = ("links for", "index of", "directory listing for", "simple index")


class UnavailableError(Error):
    """An index or one of its files could not be read."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class IndexFile(NamedTuple):
    """A wheel or an sdist, in one place."""

    project: str
    """The normalised name."""
    filename: str
    version: Version
    url: str
    """An http, https or file URL, with no user part."""
    sha256: str | None = None
    """None where the index does not say; `IndexClient.sha256` then reads the file."""
    other_hashes: tuple[tuple[str, str], ...] = ()
    """The listed hashes of other kinds, such as ("md5", DIGEST)."""
    size: int | None = None
    requires_python: str | None = None
    yanked: bool = False
    has_metadata: bool = False
    """Whether the index serves the file's METADATA on its own (PEP 658)."""
    upload_time: str | None = None

    def __repr__(self) -> str:
        return f"IndexFile({self.filename} on {host_of(self.url)})"

    @classmethod
    def of(cls, project: str, version: Version, url: str, entry: Mapping[str, Any]) -> IndexFile:
        """From an entry of a JSON page or of a pylock file, which spell most keys alike."""
        hashes = {kind.lower(): text.lower() for kind, text in (entry.get("hashes") or {}).items()}
        size = entry.get("size")
        return cls(
            project,
            entry.get("filename") or entry.get("name") or url_filename(url),
            version,
            url,
            sha256=hashes["sha256"] if _SHA256.fullmatch(hashes.get("sha256", "")) else None,
            other_hashes=tuple((kind, hashes[kind]) for kind in _OTHER_HASHES if hashes.get(kind)),
            size=size if isinstance(size, int) else None,
            requires_python=(entry.get("requires-python") or "").strip() or None,
            yanked=bool(entry.get("yanked")),
            has_metadata=bool(entry.get("core-metadata")),
            upload_time=str(entry.get("upload-time") or "") or None,
        )

    @property
    def hashes(self) -> dict[str, str]:
        """Every listed hash, by its kind."""
        return dict(self.other_hashes) | ({"sha256": self.sha256} if self.sha256 else {})

    @property
    def lock_hash(self) -> str:
        """The SHA-256 as a lock writes it."""
        return f"sha256:{self.sha256}"

    @property
    def name(self) -> FileName:
        """The parts of the file's name. A URL's archive of any name counts as an sdist."""
        listed = FileName.listed(self.filename, self.project)
        return listed or FileName(self.project, str(self.version))

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    def supports(self, python: str) -> bool:
        """Whether Requires-Python admits, say, "3.11.4". As in pip, an invalid one does."""
        return _admits(self.requires_python or "", python)


@dataclass(frozen=True)
class Page:
    """A list of files, as entries in the JSON form. It may serve many projects."""

    url: str
    entries: list[dict[str, Any]]
    html: str = ""
    is_local: bool = False
    """Whether it is on disk. Only such a page may link to files there."""

    @classmethod
    def parse(cls, url: str, content_type: str, body: bytes) -> Page:
        with _understood(url):
            if "json" in content_type:
                return cls(url, list(json.loads(body)["files"]))
            html = body.decode(errors="replace")
            links = _Links(url)
            links.feed(html)
            return cls(links.base_url, links.entries, html, local_path(url) is not None)

    @classmethod
    def of_paths(cls, paths: list[Path]) -> Page:
        entries = [{"filename": path.name, "url": path.as_uri()} for path in paths]
        return cls("", entries, is_local=True)

    def files(self, project: str) -> list[IndexFile]:
        """The wheels and sdists of a project, by its normalised name."""
        files = []
        with _understood(self.url):
            for entry in self.entries:
                name = FileName.listed(entry["filename"], project)
                if name:
                    url = self._absolute(entry["url"].partition("#")[0])
                    files.append(IndexFile.of(project, name.parsed_version, url, entry))
        return files

    def is_listing(self, project: str) -> bool:
        """Whether it lists files or plainly says that it has none, unlike a sign-in page.

        `project` is "" for a find-links page.
        """
        if not self.html or "pypi:repository-version" in self.html:
            return True
        for entry in self.entries:
            if normalize(entry["filename"]).startswith(f"{project}-"):
                return True
            if not project and entry["filename"].endswith(ARCHIVE_ENDINGS):
                return True
        text = " ".join(re.sub(r"<[^<>]*>", " ", self.html).lower().split())
        says_none = text.startswith(_LISTING_HEADINGS) or set(normalize(text).split()) <= {project}
        return says_none and not re.search(_INTERACTIVE, self.html)

    def _absolute(self, link: str) -> str:
        # Most links are whole already, and parsing thousands of them would show.
        if _WHOLE_URL.fullmatch(link):
            return link
        url = split_credentials(urljoin(self.url, link))[0]
        if "://" not in url or (local_path(url) and not self.is_local):
            raise UnavailableError(f"{host_of(self.url)} links to a file that it does not serve.")
        return url


def listed_projects(text: str) -> set[str]:
    """The names on an index's root page. A sign-in page has none."""
    if text.lstrip().startswith("{"):
        names = re.findall(r'"name"\s*:\s*"([\w.-]+)"', text) if '"projects"' in text else []
        return set(map(normalize, names))
    if re.search(_INTERACTIVE, text):
        return set()
    links = re.findall(r"""(?i)href=["']?([^"'<>\s]+)[^<>]{0,200}>\s*([\w.-]+)/?\s*<""", text)
    # On such a page, a link's text is the last part of its path.
    return {
        normalize(label)
        for href, label in links
        if normalize(href.rstrip("/").rpartition("/")[2]) == normalize(label)
    }


@cache
def _admits(requires_python: str, python: str) -> bool:
    try:
        return satisfies(python, SpecifierSet(requires_python))
    except InvalidSpecifier:
        return True


@contextmanager
def _understood(url: str) -> Iterator[None]:
    """What goes wrong in reading a page is the page's fault. html.parser raises AssertionError."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, AssertionError, RecursionError):
        message = f"What {host_of(url)} sent is not a page of a package index."
        raise UnavailableError(message) from None


class _Links(HTMLParser):
    """The anchors of a page, as entries in the JSON form."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self.base_url = url
        self.entries: list[dict[str, Any]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        href = attributes.get("href")
        if href and tag == "base":
            self.base_url = urljoin(self.base_url, href)
        elif href and tag == "a":
            algorithm, _, digest = href.partition("#")[2].partition("=")
            self.entries.append(
                {
                    "filename": url_filename(href),
                    "url": href,
                    "hashes": {algorithm: digest},
                    "requires-python": attributes.get("data-requires-python"),
                    "upload-time": attributes.get("data-upload-time"),
                    "yanked": "data-yanked" in attributes,
                    "core-metadata": "data-core-metadata" in attributes,
                }
            )
