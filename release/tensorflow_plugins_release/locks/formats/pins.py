"""Pins, in pip-compile's format: read from any tool's lock, and written into ours."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.text import printable

from ...requirements import format_requirement
from ..inputs.lines import Line, logical_lines, split_options
from ..inputs.wanted import Wanted, parse_line

_HASH = re.compile(r"--hash[=\s]+(sha(?:256|384|512):[0-9a-fA-F]{64,128})(?!\S)")


class Pin(NamedTuple):
    """One entry of a lock: an exact version or a URL, and where it applies."""

    name: str
    version: Version | None
    """None for a URL."""
    url: str = ""
    extras: frozenset[str] = frozenset()
    marker: str = ""
    hashes: frozenset[str] = frozenset()
    via: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return self.name + self.wants

    @property
    def wants(self) -> str:
        return f" @ {self.url}" if self.url else f"=={self.version}"

    def satisfies(self, wanted: Wanted) -> bool:
        if wanted.url:
            return wanted.url == self.url
        return not self.version or wanted.specifier.contains(self.version, prereleases=True)

    @property
    def is_direct(self) -> bool:
        """Whether `via` has an input file, which is "-r FILE" or "PROJECT (FILE)"."""
        return any(re.fullmatch(r"-r .*|(?!-).*\)", source) for source in self.via)

    @property
    def parents(self) -> frozenset[str]:
        """The packages in `via`."""
        names = (
            source.partition("[")[0] for source in self.via if not re.search(r"^-|\)$", source)
        )
        return frozenset(map(normalize, names))


def parse_pins(text: str, origin: object, skip_paths: bool = False) -> tuple[list[Pin], list[str]]:
    """The pins of a lock, and the names that it requires without pinning them.

    Other tools' locks may list local projects, which `skip_paths` passes over.
    """
    pins: list[Pin] = []
    loose: list[str] = []
    for line in logical_lines(text, origin):
        head, options = split_options(line.text)
        if skip_paths and line.text.startswith(("-e", "--editable", ".", "file:")):
            continue
        if not head:
            if line.text.startswith(("-e", "--editable", "-r", "--requirement")):
                raise line.error("A lock holds pins only. Remove this line.")
            continue
        head, _, marker = head.partition(" ;" if "@" in head else ";")
        requirement = parse_line(head.strip(), line)
        version = _exact(str(requirement.specifier))
        if version is None and not requirement.url:
            loose.append(requirement.name)
            continue
        pins.append(
            Pin(
                requirement.name,
                version,
                url=requirement.url,
                extras=requirement.extras,
                marker=marker.strip(),
                hashes=frozenset(map(str.lower, _HASH.findall(options))),
                via=frozenset(_via(line)),
            )
        )
    return pins, loose


def render_pins(pins: Iterable[Pin]) -> Iterator[str]:
    for pin in pins:
        hashes = (f"    --hash={digest}" for digest in sorted(pin.hashes))
        yield " \\\n".join(
            [format_requirement(pin.name, pin.extras, pin.wants, pin.marker), *hashes]
        )
        if len(sources := sorted(map(printable, pin.via))) == 1:
            yield f"    # via {sources[0]}"
        elif sources:
            yield from ["    # via", *(f"    #   {source}" for source in sources)]


def _exact(specifier: str) -> Version | None:
    try:
        return Version(specifier.lstrip("=")) if specifier.startswith("==") else None
    except InvalidVersion:
        return None


def _via(line: Line) -> Iterator[str]:
    """The sources in "# via a, b", or in the indented comments under a bare "# via"."""
    listing = False
    for comment in line.comments:
        word, _, rest = comment.strip().partition(" ")
        if listing and comment.startswith("  "):
            yield comment.strip()
        elif word == "via":
            listing = not rest
            yield from filter(None, map(str.strip, rest.split(", ")))
