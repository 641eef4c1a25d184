"""Reading and rewriting the version that one file declares."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import parse_toml

from ..versions import try_version
from .configs import meson_version, setup_cfg_value, toml_string
from .constants import (
    as_used,
    assignments,
    c_defines,
    candidates,
    families,
    setup_argument,
    tuple_spots,
)
from .evaluation import computed_version
from .literals import base_versions, declared_spot, with_version
from .places import PARTS, WHOLE, Place, Spot, stated_version
from .python_text import PYTHON_SUFFIXES, Edit, ParsedModule, apply_edits, reading
from .version_files import is_version_name

_STARLARK = (".bzl", ".bazel", ".bzlmod")
_TOML_KEYS = ("project.version", "tool.poetry.version")
_CARGO_KEYS = ("package.version", "workspace.package.version")


class VersionFile(NamedTuple):
    """A file that may declare the version."""

    path: Path
    selector: str | None = None
    """A constant's name, the shared part of several names, or a dotted key of TOML."""
    spelling: str | None = None
    listed: bool = True
    """Whether the user named the file, rather than it being one of the usual places."""


class Declaration(NamedTuple):
    """A file's content, and the spots in it that hold the version."""

    file: VersionFile
    data: bytes
    spots: list[Spot]

    @classmethod
    def read(cls, file: VersionFile, data: bytes) -> Declaration:
        with reading(file.path):
            spots = _spots(file, data)
        if file.spelling:
            spots = [
                s._replace(spelling=file.spelling) if s.spelling in WHOLE else s for s in spots
            ]
        if file.listed and not spots:
            wanted = f'"{file.selector}" with a plain value' if file.selector else "a version"
            hint = " Save it as UTF-8." if b"\0" in data else " Correct the file or the setting."
            raise InputError(f"{file.path} does not declare {wanted}.{hint}")
        return cls(file, data, sorted(spots, key=lambda spot: spot.start))

    @property
    def is_guess(self) -> bool:
        """Whether this may be another version than the project's, such as a protocol's."""
        path = self.file.path
        if self.file.listed or self.file.selector or not self.spots:
            return False
        if path.suffix in PYTHON_SUFFIXES:
            return path.name != "setup.py" and not declared_spot(self.data)
        return path.name == "meson.build"

    @property
    def places(self) -> list[Place]:
        """The spots, with their line numbers and text."""
        places = []
        line, position = 1, 0
        for name, start, end, spelling in self.spots:
            line += self.data.count(b"\n", position, start)
            position = start
            text = self.data[start:end].decode(errors="replace")
            places.append(Place(self.file.path, line, name, spelling, text))
        return places

    def with_version(self, version: Version, project_name: str) -> bytes:
        """The file's new bytes. A place that already states this version keeps its spelling."""
        pairs = zip(self.spots, self.places, strict=True)
        stale = {spot: place for spot, place in pairs if not place.agrees(version)}
        edits = (Edit(s.start, s.end, place.expected(version)) for s, place in stale.items())
        data = apply_edits(self.data, edits)
        old = stated_version([place for place in stale.values() if place.spelling in WHOLE])
        if old and self.file.path.suffix in PYTHON_SUFFIXES and not self.file.selector:
            # Tuples and aliases of the version follow it, as they do when a wheel is stamped.
            return with_version(data, old, version, project_name)
        return data


def _spots(file: VersionFile, data: bytes) -> list[Spot]:
    kind = file.path.suffix.lower()
    if kind == ".toml":
        table = parse_toml(data, file.path)
        is_cargo = file.path.name == "Cargo.toml" and not file.selector
        keys = [file.selector] if file.selector else _CARGO_KEYS if is_cargo else _TOML_KEYS
        found = filter(None, (toml_string(data, table, key) for key in keys))
        return [spot._replace(spelling="c") if is_cargo else spot for spot in found][:1]
    if file.path.name == "meson.build":
        return list(filter(None, [meson_version(data)]))
    if kind == ".cfg":
        return list(filter(None, [setup_cfg_value(data, "version")]))
    if kind in PYTHON_SUFFIXES:
        return _python_spots(file, data)
    if kind in _STARLARK:
        return list(as_used(data, _chosen(file, data, assignments(data, "c", file.selector))))
    if alone := re.fullmatch(rb"(?:\xef\xbb\xbf)?\s*v?([0-9][\w.!+-]*)\s*", data):
        return [Spot("version", *alone.span(1))]
    return _chosen(file, data, c_defines(data))


def _python_spots(file: VersionFile, data: bytes) -> list[Spot]:
    spots = [] if file.selector else _usual_python_spots(file.path, data)
    if (file.listed or file.selector) and not spots:
        spots = _chosen(file, data, assignments(data, "python", file.selector))
    if not spots and not file.selector and b"__version__" in data:
        spots = tuple_spots(data) or _parts_of_version(data)
    # Python code joins a suffix on with "-", with "." or with nothing; all take it bare.
    return [
        spot._replace(spelling=spot.spelling.replace("suffix", "bare-suffix"))
        for spot in as_used(data, spots)
    ]


def _usual_python_spots(path: Path, data: bytes) -> list[Spot]:
    """`__version__`, `setup(version=...)`, or else a constant that is called just "version"."""
    if declared := declared_spot(data):
        spots = [declared._replace(start=declared.start + declared.text(data).startswith("v"))]
    elif path.name == "setup.py" and (argument := setup_argument(data, "version")):
        spots = [argument]
    else:
        spots = [spot for spot in assignments(data, "python") if is_version_name(spot.name, "")]
    spots = [s for s in spots if try_version(text := s.text(data)) and (declared or "." in text)]
    bases = base_versions(spot.text(data) for spot in spots)
    return [s._replace(spelling="numbers") if s.text(data) in bases else s for s in spots]


def _parts_of_version(data: bytes) -> list[Spot]:
    """MAJOR, MINOR and their kin, in a module that computes `__version__` from one such set."""
    found = families(data, candidates(assignments(data, "python"), None)).values()
    sets = [spots for spots in found if {"major", "minor"} <= {spot.spelling for spot in spots}]
    computed = computed_version(ParsedModule(data, ["version", *PARTS], definitions=False))
    if len(sets) != 1 or computed == "":
        return []
    stated = stated_version([Place(Path(), 0, s.name, s.spelling, s.text(data)) for s in sets[0]])
    return sets[0] if computed is None or try_version(computed.split("+")[0]) == stated else []


def _chosen(file: VersionFile, data: bytes, every: Iterable[Spot]) -> list[Spot]:
    constants = candidates(every, file.selector)
    found = families(data, constants)
    if file.selector:
        in_families = [spot for spots in found.values() for spot in spots]
        named = [spot for spot in in_families if spot.name == file.selector]
        family = found.get(file.selector.upper().strip("_"))
        return named or family or [spot for spot in constants if spot.name == file.selector]
    if len(found) > 1:
        choices = [spots[0].name if len(spots) == 1 else name for name, spots in found.items()]
        raise InputError(
            f"{file.path} declares {len(found)} versions. Say which is the project's, as in "
            f"{' or '.join(f'{file.path.name}:{choice}' for choice in choices[:5])}."
        )
    return next(iter(found.values()), [])
