"""One file's declaration of the version: reading it, and giving the file's bytes with another."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import parse_toml

from ..source_versions.literals import declared_version, find_literals, set_version
from ..source_versions.python_text import Edit, apply_edits
from ..source_versions.version_files import is_version_name
from ..versions import try_version
from .configs import setup_cfg_value, toml_string
from .constants import as_used, assignments, c_defines, candidates, families, setup_argument
from .places import WHOLE, Place, Spot, stated_version

_PYTHON = (".py", ".pyi")
_STARLARK = (".bzl", ".bazel", ".bzlmod")
_TOML_KEYS = ("project.version", "tool.poetry.version")


class Source(NamedTuple):
    """A file that may declare the version."""

    path: Path
    selector: str | None = None
    """A constant's name, the shared part of several names, or a dotted key of TOML."""
    spelling: str | None = None
    listed: bool = True
    """False for one that is merely where projects tend to declare it."""


class Declaration(NamedTuple):
    source: Source
    data: bytes
    spots: list[Spot]

    @classmethod
    def read(cls, source: Source, data: bytes) -> Declaration:
        try:
            spots = _spots(source, data)
        except InputError as error:
            named = str(source.path) in str(error)
            raise (error if named else InputError(f"{source.path}: {error}")) from None
        if source.spelling:
            spots = [
                s._replace(spelling=source.spelling) if s.spelling in WHOLE else s for s in spots
            ]
        if source.listed and not spots:
            wanted = f'"{source.selector}" with a plain value' if source.selector else "a version"
            hint = " Save it as UTF-8." if b"\0" in data else " Correct the file or the setting."
            raise InputError(f"{source.path} does not declare {wanted}.{hint}")
        return cls(source, data, sorted(spots, key=lambda spot: spot.start))

    @property
    def is_guess(self) -> bool:
        """A mere VERSION, in a file that nobody named, might be that of a protocol or a format."""
        in_module = self.source.path.suffix in _PYTHON and self.source.path.name != "setup.py"
        return (
            bool(self.spots)
            and in_module
            and not (self.source.listed or declared_version(self.data))
        )

    @property
    def places(self) -> list[Place]:
        """One for each spot."""
        places = []
        line, position = 1, 0
        for name, start, end, spelling in self.spots:
            line += self.data.count(b"\n", position, start)
            position = start
            text = self.data[start:end].decode(errors="replace")
            places.append(Place(self.source.path, line, name, spelling, text))
        return places

    def with_version(self, version: Version, project_name: str) -> bytes:
        """The file's bytes. A place that already means this version keeps its own."""
        pairs = zip(self.spots, self.places, strict=True)
        stale = {spot: place for spot, place in pairs if not place.agrees(version)}
        edits = (Edit(s.start, s.end, place.expected(version)) for s, place in stale.items())
        data = apply_edits(self.data, edits)
        old = stated_version([place for place in stale.values() if place.spelling in WHOLE])
        if old and self.source.path.suffix in _PYTHON and not self.source.selector:
            # Tuples and aliases of the version follow it, as they do when a wheel is stamped.
            return set_version(data, old, version, project_name)
        return data


def _spots(source: Source, data: bytes) -> list[Spot]:
    kind = source.path.suffix.lower()
    if kind == ".toml":
        table = parse_toml(data, source.path)
        keys = [source.selector] if source.selector else _TOML_KEYS
        return list(filter(None, (toml_string(data, table, key) for key in keys)))[:1]
    if kind == ".cfg":
        return list(filter(None, [setup_cfg_value(data, "version")]))
    if kind in _PYTHON:
        return _python_spots(source, data)
    if kind in _STARLARK:
        return list(as_used(data, _chosen(source, data, assignments(data, "c", source.selector))))
    if alone := re.fullmatch(rb"(?:\xef\xbb\xbf)?\s*v?([0-9][\w.!+-]*)\s*", data):
        return [Spot("version", *alone.span(1))]
    return _chosen(source, data, c_defines(data))


def _python_spots(source: Source, data: bytes) -> list[Spot]:
    spots = [] if source.selector else _usual_python_spots(source.path, data)
    if source.listed and not spots:
        spots = _chosen(source, data, assignments(data, "python", source.selector))
    # Python code joins a suffix on with "-", with "." or with nothing; all take it bare.
    return [
        spot._replace(spelling=spot.spelling.replace("suffix", "bare-suffix"))
        for spot in as_used(data, spots)
    ]


def _usual_python_spots(path: Path, data: bytes) -> list[Spot]:
    """`__version__`, `setup(version=...)`, or else a constant that is called just "version"."""
    if value := declared_version(data):
        literals = [literal for literal in find_literals(data) if literal.value == value]
        spots = [
            Spot(name, start + value.startswith("v"), end)
            for name, _, start, end, _ in literals[:1]
        ]
    elif path.name == "setup.py" and (argument := setup_argument(data, "version")):
        spots = [argument]
    else:
        spots = [spot for spot in assignments(data, "python") if is_version_name(spot.name, "")]
    texts = ((spot, data[spot.start : spot.end].decode("latin-1")) for spot in spots)
    return [spot for spot, text in texts if try_version(text) and (value or "." in text)]


def _chosen(source: Source, data: bytes, every: Iterable[Spot]) -> list[Spot]:
    constants = candidates(every, source.selector)
    found = families(data, constants)
    if source.selector:
        in_families = [spot for spots in found.values() for spot in spots]
        named = [spot for spot in in_families if spot.name == source.selector]
        family = found.get(source.selector.upper().strip("_"))
        return named or family or [spot for spot in constants if spot.name == source.selector]
    if len(found) > 1:
        choices = [spots[0].name if len(spots) == 1 else name for name, spots in found.items()]
        raise InputError(
            f"{source.path} declares {len(found)} versions. Say which is the project's, as in "
            f"{' or '.join(f'{source.path.name}:{choice}' for choice in choices[:5])}."
        )
    return next(iter(found.values()), [])
