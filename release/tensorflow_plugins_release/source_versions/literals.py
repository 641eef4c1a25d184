"""Where a module states its project's version, and how to state another in the same form.

A value is taken for the version only if a module-level name says that it is: `__version__` does,
`API_VERSION` does not. It is changed only if it also equals the version that is being replaced.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from packaging.version import Version

from .python_text import Assignment, Edit, Source, apply_edits, string_value
from .version_files import is_version_name
from .version_tuples import PART_NAMES, part_edits, tuple_edits

VERSION_WORDS = ("version", *PART_NAMES)


class Literal(NamedTuple):
    """A string that a version's name is given."""

    name: str
    line: int
    start: int
    end: int
    """`start` and `end` are the byte offsets of the value, inside the quotes."""
    value: str


class Restated(NamedTuple):
    """The edits that state a new version, by the variable that they fall in."""

    strings: dict[str, list[Edit]]
    numbers: dict[str, list[Edit]]

    @property
    def edits(self) -> list[Edit]:
        return [edit for group in self for edits in group.values() for edit in edits]


def find_literals(data: bytes, names: Collection[str] = (), project: str = "") -> list[Literal]:
    """The strings given to these names, or else to the usual ones, whatever their values."""
    source = Source(data, [*VERSION_WORDS, *map(str.lower, names)], definitions=False)
    wanted = names.__contains__ if names else lambda name: is_version_name(name, project)
    found = {literal.start: literal for literal in _literals(source, _values(source, wanted))}
    return [found[start] for start in sorted(found)]


def declared_version(data: bytes) -> str | None:
    """What `__version__` is sure to be, if a literal settles that. Fallbacks do not count."""
    if b"__version__" not in data and b"version_json" not in data:
        return None
    source = Source(data, VERSION_WORDS, definitions=False)
    bound = source.bindings()
    given = bound.pop("__version__" if b"__version__" in data else "version_json", [])
    while len(given) == 1 and not given[0].conditional:
        if not isinstance(given[0].value, ast.Name):
            return next((literal.value for literal in _literals(source, given)), None)
        given = bound.pop(given[0].value.id, [])
    return None


def set_version(data: bytes, old: Version, new: Version, project: str = "") -> bytes:
    """Rewrite each string, tuple and set of MAJOR, MINOR, PATCH that states `old`."""
    return apply_edits(data, restate(data, old, new, project).edits)


def restate(data: bytes, old: Version, new: Version, project: str) -> Restated:
    # The old version finds the variable behind `__version__ = NAME`, whatever that is called.
    source = Source(data, [*VERSION_WORDS, old.base_version], definitions=False)
    values = list(_values(source, lambda name: is_version_name(name, project)))
    numbers = part_edits(source, [value for _, value, _ in values], old, new)
    for name, value, _ in values:
        if edits := tuple_edits(source, name, value, old, new):
            numbers.setdefault(name, []).extend(edits)
    strings: dict[str, list[Edit]] = {}
    for name, _, start, end, text in _literals(source, values):
        if states(text, old):
            spelling = new.base_version if "short" in name.lower() else str(new)
            strings.setdefault(name, []).append(Edit(start + text.startswith("v"), end, spelling))
    return Restated(strings, numbers)


def states(text: str, version: Version) -> bool:
    """Whether it is that version in any spelling, or the part of it that a build added to."""
    try:
        return Version(text) in (version, Version(version.public), Version(version.base_version))
    except ValueError:
        return False


def _values(source: Source, wanted: Callable[[str], bool]) -> Iterator[Assignment]:
    """Each expression that a wanted name may take its value from."""
    # Each name is followed once. The wanted ones need no following: each is a starting point.
    bound = {n: [a.value for a in given] for n, given in source.bindings().items() if not wanted(n)}
    tables = {
        (name, key): entry
        for name, value, _ in source.assignments
        for key, entry in _entries(value)
    }
    for assignment in filter(lambda assignment: wanted(assignment.name), source.assignments):
        reached = [assignment.value]
        for node in reached:
            yield assignment._replace(value=node)
            reached += _origins(node, bound, tables)


def _origins(
    node: ast.expr, bound: dict[str, list[ast.expr]], tables: dict[tuple[str, str | None], ast.expr]
) -> list[ast.expr]:
    match node:
        case ast.Name(name):
            return bound.pop(name, [])
        case ast.IfExp(_, first, second):
            return [first, second]
        case ast.BoolOp(ast.Or(), choices):
            return choices
        case ast.Call(function, [only]) if _wraps_a_version(function):
            return [only]
        case ast.Call(ast.Attribute(attr="get" | "getenv"), [_, default]):
            return [default]
        case ast.Subscript(ast.Name(name), ast.Constant(str(key))) if (name, key) in tables:
            return [tables.pop((name, key))]
    return []


def _wraps_a_version(function: ast.expr) -> bool:
    name = getattr(function, "attr", None) or getattr(function, "id", "")
    return name in ("str", "parse", "parse_version") or name.endswith("Version")


def _entries(table: ast.expr) -> list[tuple[str | None, ast.expr]]:
    match table:
        case ast.Dict(keys, values):
            return list(zip(map(string_value, keys), values, strict=True))
        case ast.Call(ast.Name("dict"), keywords=keywords):
            return [(keyword.arg, keyword.value) for keyword in keywords]
    return []


def _literals(source: Source, values: Iterable[Assignment]) -> Iterator[Literal]:
    for name, node, _ in values:
        if (value := string_value(node)) is None:
            continue
        text = source.text(node)
        if name == "version_json":
            # Versioneer writes JSON into a string.
            found = re.search(r'"version": *"([^"\\]*)"', text)
            offset, value = (found.start(1), found[1]) if found else (-1, "")
        else:
            offset = text.find(value, len(text) - len(text.lstrip("rRuU")) + 1)
        if offset >= 0:
            start = source.span(node)[0] + offset
            line = node.lineno + text.count("\n", 0, offset)
            yield Literal(name, line, start, start + len(value), value)
