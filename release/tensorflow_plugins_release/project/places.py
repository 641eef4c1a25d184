"""The places in one file that declare a version: finding them, and writing another version there.

Each kind of file has a reader that returns `Spot`s, the exact bytes of a value, so that nothing
else in the file changes. A spot has a spelling: it holds the whole version as Python or C writes
it, or one part, as `#define TF_MINOR_VERSION 18` does.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import parse_toml

from ..source_versions.module_version import (
    base_versions,
    declared_spot,
    is_version_name,
    with_version,
)
from ..source_versions.python_source import (
    PYTHON_SUFFIXES,
    Edit,
    ParsedModule,
    Spot,
    apply_edits,
    names_in,
    parse_with_inputs,
    reading,
    string_value,
)
from ..versions import c_spelling, c_suffix, try_version
from .reader import setup_arguments, setup_cfg_spot
from .settings import lookup

MAX_CONSTANTS = 1000

WHOLE = ("python", "c", "numbers")
PARTS = ("major", "minor", "patch")
_SPELLINGS: dict[str, Callable[[Version], str]] = {
    "python": str,
    "c": c_spelling,
    "numbers": lambda v: ".".join(map(str, (v.major, v.minor, v.micro, *v.release[3:]))),
    "major": lambda v: str(v.major),
    "minor": lambda v: str(v.minor),
    "patch": lambda v: str(v.micro),
    "suffix": c_suffix,
    "bare-suffix": lambda v: c_suffix(v).removeprefix("-"),
}

# The words in a constant's name that tell which part it holds, and those that name no project.
_ROLES = {
    "MAJOR": "major",
    "MINOR": "minor",
    "PATCH": "patch",
    "PATCHLEVEL": "patch",
    "MICRO": "patch",
    "SUFFIX": "suffix",
}
_VERSION_WORDS = {"VERSION", "VER"}
_TELLING_WORDS = {*_VERSION_WORDS, *_ROLES}
_FILLER_WORDS = {*_TELLING_WORDS, "STRING", "STR", ""}

# Comments and strings are matched only to be stepped over. Each repeated group has a bound,
# because `re` takes memory for every repetition.
_C_DEFINE = rb"""(?mx)
    /\*(?s:.*?)(?:\*/|\Z) | //[^\r\n]* | "[^"\\\r\n]*(?:\\.[^"\\\r\n]*){0,9999}"?
  | (?:^(?:\xef\xbb\xbf)?|(?<=\r)) [ \t]* \# [ \t]* define [ \t]+ (?P<name>\w+)
    (?=[ \t\\]) [ \t]* (?:\\\r?\n[ \t]*){0,9}
    \(? (?: "(?P<text>[^"\\\r\n]*)" | (?P<number>[0-9]+(?:\.[0-9]+){0,9})[uUlL]* ) \)?
    (?= [ \t]* (?:/[/*]|[\r\n]|\Z) )
"""
_MESON_VERSION = rb"(?m)^project\s*\([^()]*?\bversion\s*:\s*'([\w.!+-]+)'"
_VERSION_ALONE = rb"(?:\xef\xbb\xbf)?\s*v?([0-9][\w.!+-]*)\s*"
_PLAIN_LITERAL = re.compile(rb"""[ur]?("{3}|'{3}|["']|)([\w.!+-]*)\1""")
_SUFFIX_TEXT = r"(?<![a-z%{])(a|b|rc|alpha|beta|dev|post|pre)(?![a-z])"


class Place(NamedTuple):
    """Where a project declares its version, and what it says there."""

    file: Path
    line: int
    name: str
    spelling: str
    text: str

    def expected(self, version: Version) -> str:
        return _SPELLINGS[self.spelling](version)

    def agrees(self, version: Version) -> bool:
        """Whether the place states that version. `-rc.1` equals `rc1`, and `1.2` equals `1.2.0`."""
        start = "0" if self.spelling.endswith("suffix") else ""
        return try_version(start + self.text) == try_version(start + self.expected(version))


@dataclass(frozen=True)
class VersionFile:
    """A file that may declare the version."""

    path: Path
    selector: str | None = None
    """A constant's name, the shared part of several names, or a dotted key of TOML."""
    spelling: str | None = None
    listed: bool = False
    """Whether the user named the file, rather than it being one of the usual places."""


class Declaration:
    """A file's content, and the places in it that hold the version."""

    def __init__(self, file: VersionFile, data: bytes) -> None:
        with reading(file.path):
            spots = sorted(_spots(file, data), key=lambda spot: spot.start)
        if file.listed and not spots:
            wanted = f'"{file.selector}" with a plain value' if file.selector else "a version"
            hint = "Save it as UTF-8." if b"\0" in data else "Correct the file or the setting."
            raise InputError(f"{file.path} does not declare {wanted}. {hint}")
        self.file = file
        self.data = data
        self._spots = spots
        self.places: list[Place] = []
        line, position = 1, 0
        for spot in spots:
            line += data.count(b"\n", position, spot.start)
            position = spot.start
            spelling = file.spelling if file.spelling and spot.spelling in WHOLE else spot.spelling
            self.places.append(Place(file.path, line, spot.name, spelling, spot.text(data)))

    @property
    def is_guess(self) -> bool:
        """Whether this may be another version than the project's, such as a protocol's."""
        path = self.file.path
        if self.file.listed or self.file.selector:
            return False
        if path.suffix in PYTHON_SUFFIXES:
            return path.name != "setup.py" and not declared_spot(self.data)
        return path.name == "meson.build"

    def with_version(self, version: Version, project_name: str) -> bytes:
        """The file's new bytes. A place that already states this version keeps its spelling."""
        pairs = zip(self._spots, self.places, strict=True)
        stale = {spot: place for spot, place in pairs if not place.agrees(version)}
        edits = [Edit(at.start, at.end, place.expected(version)) for at, place in stale.items()]
        data = apply_edits(self.data, edits)
        old = stated_version([place for place in stale.values() if place.spelling in WHOLE])
        if old and self.file.path.suffix in PYTHON_SUFFIXES and not self.file.selector:
            # Tuples and aliases of the version follow it, as they do when a wheel is stamped.
            return with_version(data, old, version, project_name)
        return data


def stated_version(places: Sequence[Place]) -> Version | None:
    """The version of the first place that holds a whole one, else of the numbers and suffix."""
    texts = [place.text for place in places if place.spelling in ("python", "c")]
    first = {place.spelling: place.text for place in reversed(places)}
    numbers = ".".join(first[part] for part in PARTS if part in first) or first.get("numbers", "")
    texts.append(numbers + first.get("suffix", first.get("bare-suffix", "")))
    return next(filter(None, map(try_version, texts)), None)


def setuptools_spots(file_name: str, data: bytes, key: str) -> list[Spot]:
    """Where a setup.py or setup.cfg spells out the "name" or "version"; not `attr:` or `file:`."""
    if file_name.endswith(".py"):
        module = ParsedModule(data, ["setup"])
        values = setup_arguments(module, key)
        return [spot for value in values for spot in _literal_spots(module, key, value)][:1]
    spot = setup_cfg_spot(data, "metadata", key)
    return [spot] if spot and re.fullmatch(r"[\w.!+-]+", spot.text(data)) else []


def _spots(file: VersionFile, data: bytes) -> list[Spot]:
    kind = file.path.suffix.lower()
    if kind == ".toml":
        return _toml_spots(file, data)
    if kind == ".cfg":
        return setuptools_spots(file.path.name, data, "version")
    if kind in PYTHON_SUFFIXES:
        return _python_spots(file, data)
    if kind in (".bzl", ".bazel", ".bzlmod"):
        return _as_used(data, _chosen(file, data, _assigned_constants(data, "c", file.selector)))
    if file.path.name == "meson.build":
        match = re.search(_MESON_VERSION, data)
        return [Spot("version", *match.span(1))] if match else []
    match = re.fullmatch(_VERSION_ALONE, data)
    return [Spot("version", *match.span(1))] if match else _chosen(file, data, _c_defines(data))


def _toml_spots(file: VersionFile, data: bytes) -> list[Spot]:
    keys, spelling = ["project.version", "tool.poetry.version"], "python"
    if file.selector:
        keys = [file.selector]
    elif file.path.name == "Cargo.toml":
        keys, spelling = ["package.version", "workspace.package.version"], "c"
    table = parse_toml(data, file.path)
    key = next((key for key in keys if isinstance(lookup(table, key), str)), None)
    if key is None:
        return []
    value = lookup(table, key)
    quoted = rb"""(?<=["'])%s(?=["'])""" % re.escape(value.encode())
    spots = [Spot(key, *match.span(), spelling) for match in re.finditer(quoted, data)]
    if len(spots) < 2:
        return spots
    # TOML parsers give no positions. Number the equal strings, and see which one it reads.
    labels = [Edit(spot.end, spot.end, f" {number}") for number, spot in enumerate(spots)]
    numbered = parse_toml(apply_edits(data, labels), file.path)
    number = str(lookup(numbered, key)).removeprefix(value).strip()
    return [spots[int(number)]] if number.isdigit() else []


def _python_spots(file: VersionFile, data: bytes) -> list[Spot]:
    spots = [] if file.selector else _usual_python_spots(file.path, data)
    if not spots and (file.listed or file.selector):
        spots = _chosen(file, data, _assigned_constants(data, "python", file.selector))
    if not spots and not file.selector and b"__version__" in data:
        spots = _numbers_behind_version(data)
    # Python code joins a suffix on with "-", with "." or with nothing; all take it bare.
    return [
        spot._replace(spelling="bare-suffix") if spot.spelling == "suffix" else spot
        for spot in _as_used(data, spots)
    ]


def _usual_python_spots(path: Path, data: bytes) -> list[Spot]:
    """`__version__`, `setup(version=...)`, or else a constant that is called just "version"."""
    declared = declared_spot(data)
    if declared:
        start = declared.start + 1 if declared.text(data).startswith("v") else declared.start
        return [declared._replace(start=start)] if try_version(declared.text(data)) else []
    spots = setuptools_spots(path.name, data, "version") if path.name == "setup.py" else []
    if not spots:
        spots = [spot for spot in _assigned_constants(data, "python") if is_version_name(spot.name)]
    spots = [spot for spot in spots if "." in spot.text(data) and try_version(spot.text(data))]
    bases = base_versions(spot.text(data) for spot in spots)
    return [s._replace(spelling="numbers") if s.text(data) in bases else s for s in spots]


def _numbers_behind_version(data: bytes) -> list[Spot]:
    """The tuple, or the one set of MAJOR, MINOR and so on, that `__version__` is computed from.

    There is none if the computation adds a suffix that these do not hold, such as ".dev0".
    """
    module = parse_with_inputs(data, ["__version__"], ["version"])
    values = [assignment.value for assignment in module.bindings.get("__version__", [])]
    used = {name for value in values for name in names_in(module.resolved(value))}
    spots = _tuple_spots(module, used)
    if not spots:
        families = _families(data, _candidates(_assigned_constants(data, "python"))).values()
        sets = [each for each in families if {"major", "minor"} <= {s.spelling for s in each}]
        spots = sets[0] if len(sets) == 1 else []
    if len(values) != 1:
        return spots if values else []
    others = [ast.Name(name) for name in used - {spot.name for spot in spots}]
    nodes = [*ast.walk(module.resolved(values[0])), *map(module.resolved, others)]
    adds_suffix = any(re.search(_SUFFIX_TEXT, string_value(node) or "") for node in nodes)
    return [] if adds_suffix else spots


def _tuple_spots(module: ParsedModule, used: set[str]) -> list[Spot]:
    """The numbers of a tuple such as `version_info`, if it holds no pre-release."""
    for name, value, conditional in module.assignments:
        items = value.args if isinstance(value, ast.Call) else getattr(value, "elts", [])
        literals = [getattr(item, "value", ...) for item in items]
        count = len(list(takewhile(lambda item: type(item) is int, literals[: len(PARTS)])))
        rest = literals[count:]
        is_release = rest == ["final", 0] or (name in used and not any(rest))
        if is_version_name(name) and count > 1 and is_release and not conditional:
            pairs = zip(items, PARTS[:count], strict=False)
            return [Spot(name, *module.span(item), part) for item, part in pairs]
    return []


def _c_defines(data: bytes) -> Iterator[Spot]:
    """Each `#define` of one string or number."""
    for match in re.finditer(_C_DEFINE, data):
        if match["number"]:
            # Unquoted, 1.2.3 is there to be made a string of; a suffix would not survive that.
            yield Spot(match["name"].decode(), *match.span("number"), "numbers")
        elif match["name"]:
            yield Spot(match["name"].decode(), *match.span("text"), "c")


def _assigned_constants(data: bytes, spelling: str, wanted: str | None = None) -> Iterator[Spot]:
    """The top-level constants of Python or Starlark that may be `wanted`, or hold a version."""
    module = ParsedModule(data, [*_TELLING_WORDS, wanted or "version"])
    for name, value, conditional in module.assignments:
        if not conditional:
            yield from _literal_spots(module, name, value, spelling)


def _literal_spots(
    module: ParsedModule, name: str, node: ast.expr, spelling: str = "python"
) -> list[Spot]:
    """The spot of a string or number, if it is written out in one piece."""
    if not isinstance(node, ast.Constant) or type(node.value) not in (str, int):
        return []
    match = _PLAIN_LITERAL.fullmatch(module.data, *module.span(node))
    return [Spot(name, *match.span(2), spelling)] if match else []


def _chosen(file: VersionFile, data: bytes, every: Iterable[Spot]) -> list[Spot]:
    """The constants that the file's selector names, or else the one version that it declares."""
    constants = _candidates(every, file.selector)
    families = _families(data, constants)
    if file.selector:
        named = [spot for each in families.values() for spot in each if spot.name == file.selector]
        family = families.get(file.selector.upper().strip("_"))
        return named or family or [spot for spot in constants if spot.name == file.selector]
    if len(families) > 1:
        selectors = [each[0].name if len(each) == 1 else name for name, each in families.items()]
        raise InputError(
            f"{file.path} declares {len(families)} versions. Say which is the project's, as in "
            f"{' or '.join(f'{file.path.name}:{selector}' for selector in selectors[:5])}."
        )
    return next(iter(families.values()), [])


def _candidates(constants: Iterable[Spot], wanted: str | None = None) -> list[Spot]:
    """The constants that are `wanted`, or are named as if they had to do with a version."""
    named = (
        spot
        for spot in constants
        if spot.name == wanted or _TELLING_WORDS.intersection(spot.name.upper().split("_"))
    )
    found = list(islice(named, MAX_CONSTANTS + 1))
    if len(found) > MAX_CONSTANTS:
        raise InputError(f"It is over the limit of {MAX_CONSTANTS:,} version constants.")
    return found


def _families(data: bytes, constants: Iterable[Spot]) -> dict[str, list[Spot]]:
    """The constants that make up a version, by what their names hold besides their role.

    TF_MAJOR_VERSION, TF_VERSION_MINOR and TF_VERSION_STRING are all of the family "TF".
    """
    found: dict[str, list[Spot]] = {}
    for spot in constants:
        words = spot.name.upper().split("_")
        role = next((_ROLES[word] for word in words if word in _ROLES), None)
        text = spot.text(data)
        if role in PARTS:
            fits = text.isascii() and text.isdigit()
        else:
            is_whole = "." in text and try_version(text) is not None
            fits = not _VERSION_WORDS.isdisjoint(words) and (role == "suffix" or is_whole)
        if fits:
            family = "_".join(word for word in words if word not in _FILLER_WORDS)
            found.setdefault(family, []).append(spot._replace(spelling=role or spot.spelling))
    return {
        family: spots
        for family, spots in found.items()
        if any(spot.spelling in (*WHOLE, "major") for spot in spots)
    }


def _as_used(data: bytes, spots: list[Spot]) -> list[Spot]:
    """Give each constant the spelling that its use calls for: one that is split takes no suffix."""
    calls = rb"""(?<![\w.])(\w+)\.(split(?=\(["']\.["'])|replace(?=\(["']-["']))"""
    uses = set(re.findall(calls, data)) if spots else set()
    respelled = []
    for spot in spots:
        name, spelling = spot.name.encode(), spot.spelling
        if spelling == "c" and (name, b"split") in uses:
            spelling = "numbers"
        elif spelling == "python" and ("-" in spot.text(data) or (name, b"replace") in uses):
            spelling = "c"
        respelled.append(spot._replace(spelling=spelling))
    return respelled
