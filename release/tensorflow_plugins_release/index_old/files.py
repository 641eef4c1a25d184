"""The wheels and sdists that an index lists."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache, cached_property

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag, parse_tag
from packaging.version import InvalidVersion, Version

from tensorflow_plugins_loader.support.errors import Error

_SDIST_SUFFIX = re.compile(r"\.(tar\.gz|zip|tar\.bz2|tgz|tar\.xz|tar)$")


class UnavailableError(Error):
    """An index or one of its files could not be read."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class IndexFile:
    """A wheel or an sdist, in one place."""

    project: str
    """The normalised name."""
    filename: str
    version: Version
    url: str = field(repr=False)
    """An http, https or file URL, with no user part."""
    source: str = field(repr=False)
    """The index or find-links location that lists it, as it was given."""
    sha256: str | None = None
    """None where the index does not say; `IndexClient.sha256` then reads the file."""
    requires_python: str | None = None
    yanked: bool = False
    size: int | None = None
    has_metadata: bool = False
    """Whether the index serves the file's METADATA on its own."""
    other_hashes: tuple[tuple[str, str], ...] = ()
    """The listed hashes of other kinds, such as ("md5", DIGEST)."""

    def __hash__(self) -> int:
        return hash(self.url)

    @property
    def listed_hashes(self) -> tuple[tuple[str, str], ...]:
        return (("sha256", self.sha256), *self.other_hashes) if self.sha256 else self.other_hashes

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    @cached_property
    def tags(self) -> frozenset[Tag]:
        """A wheel's tags. An sdist has none."""
        return _tags("-".join(self.filename[:-4].split("-")[-3:])) if self.is_wheel else frozenset()

    def supports(self, python: str) -> bool:
        """Whether Requires-Python admits, say, "3.11.4". As in pip, an invalid one does."""
        return _supports(self.requires_python or "", python)


def filename_pattern(project: str) -> re.Pattern[str]:
    """What the names of a project's files start with, however they spell it."""
    return re.compile("[-_.]+".join(map(re.escape, project.split("-"))) + "-", re.IGNORECASE)


def is_distribution(filename: str) -> bool:
    """Whether a name ends as a wheel's or an sdist's does."""
    return filename.endswith(".whl") or _SDIST_SUFFIX.search(filename) is not None


def version_in(filename: str, project: re.Pattern[str]) -> Version | None:
    """The version of a wheel or sdist of that project, or None for any other file."""
    if not (start := project.match(filename)) or "/" in filename or "\\" in filename:
        return None
    rest = filename[start.end() :]
    if rest.endswith(".whl"):
        fields = rest.split("-")
        return _version(fields[0]) if len(fields) in (4, 5) else None
    suffix = _SDIST_SUFFIX.search(rest)
    return _version(rest[: suffix.start()]) if suffix else None


@cache
def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


@cache
def _tags(text: str) -> frozenset[Tag]:
    try:
        return parse_tag(text)
    except ValueError:
        return frozenset()


@cache
def _supports(requires_python: str, python: str) -> bool:
    try:
        return SpecifierSet(requires_python).contains(python)
    except InvalidSpecifier:
        return True
