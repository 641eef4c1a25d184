"""A spot in a file that holds the version or a part of it, and the ways to spell one there."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from ..versions import c_spelling, c_suffix, try_version

SPELLINGS: dict[str, Callable[[Version], str]] = {
    "python": str,
    "c": c_spelling,
    "numbers": lambda version: ".".join(map(str, (*version.release, 0, 0)[: _width(version)])),
    "major": lambda version: str(version.major),
    "minor": lambda version: str(version.minor),
    "patch": lambda version: str(version.micro),
    "suffix": c_suffix,
    "bare-suffix": lambda version: c_suffix(version).removeprefix("-"),
}
WHOLE = ("python", "c", "numbers")
PARTS = ("major", "minor", "patch")
SUFFIXES = ("suffix", "bare-suffix")


class Spot(NamedTuple):
    """The range of a file's bytes that holds a named value, without its quotes."""

    name: str
    start: int
    end: int
    spelling: str = "python"

    def text(self, data: bytes) -> str:
        return data[self.start : self.end].decode(errors="replace")


class Place(NamedTuple):
    """Where a project declares its version, and what it says there."""

    file: Path
    line: int
    name: str
    spelling: str
    text: str

    def expected(self, version: Version) -> str:
        return SPELLINGS[self.spelling](version)

    def agrees(self, version: Version) -> bool:
        """Whether the place states that version. `-rc.1` equals `rc1`, and `1.2` equals `1.2.0`."""
        start = "0" if self.spelling in SUFFIXES else ""
        return try_version(start + self.text) == try_version(start + self.expected(version))


def stated_version(places: Sequence[Place]) -> Version | None:
    """The version of the first place that holds a whole one, else of the numbers and suffix."""
    texts = [place.text for place in places if place.spelling in ("python", "c")]
    first = {place.spelling: place.text for place in reversed(places)}
    numbers = ".".join(first[part] for part in PARTS if part in first) or first.get("numbers", "")
    texts.append(numbers + first.get("suffix", first.get("bare-suffix", "")))
    return next(filter(None, map(try_version, texts)), None)


def _width(version: Version) -> int:
    return max(len(version.release), len(PARTS))
