"""Where a module states its project's version, and how to state another in the same form.

A value is taken for the version only if a module-level name says that it is: `__version__` does,
`API_VERSION` does not. It is changed only if it also equals the version that is being replaced.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from packaging.version import Version

from ..versions import public_version, try_version
from .evaluation import evaluate
from .places import Spot
from .python_text import Assignment, Edit, ParsedModule, apply_edits, string_value
from .version_files import is_version_name
from .version_tuples import PART_NAMES, part_edits, tuple_edits

VERSION_WORDS = ("version", *PART_NAMES)


class Restated(NamedTuple):
    """The edits that state a new version, by the variable that they fall in."""

    strings: dict[str, list[Edit]]
    numbers: dict[str, list[Edit]]
    values: dict[str, object]
    """What those variables held before."""

    @property
    def edits(self) -> list[Edit]:
        groups = [*self.strings.values(), *self.numbers.values()]
        return [edit for edits in groups for edit in edits]


def declared_version(data: bytes) -> str | None:
    """The value of `__version__`, if one string literal settles it. Fallbacks do not count."""
    spot = declared_spot(data)
    return spot and spot.text(data)


def declared_spot(data: bytes) -> Spot | None:
    """Where the literal of `declared_version` stands."""
    if not re.search(rb"__version__[^\n=]{0,80}=", data) and b"version_json" not in data:
        return None
    parsed = ParsedModule(data, VERSION_WORDS, definitions=False)
    bound = parsed.bindings()
    given = bound.pop("__version__" if b"__version__" in data else "version_json", [])
    while len(given) == 1 and not given[0].conditional:
        if not isinstance(given[0].value, ast.Name):
            return next(_literals(parsed, given), None)
        given = bound.pop(given[0].value.id, [])
    return None


def with_version(data: bytes, old: Version, new: Version, project: str = "") -> bytes:
    """Rewrite each string, tuple and set of MAJOR, MINOR, PATCH that states `old`."""
    return apply_edits(data, restate(data, old, new, project).edits)


def restate(data: bytes, old: Version, new: Version, project: str) -> Restated:
    """The edits of `with_version`."""
    if not _may_state(data, old):
        return Restated({}, {}, {})
    # The old version finds the variable behind `__version__ = NAME`, whatever that is called.
    parsed = ParsedModule(data, [*VERSION_WORDS, old.base_version], definitions=False)
    values = list(_values(parsed, lambda name: is_version_name(name, project)))
    numbers = part_edits(parsed, [value for _, value, _ in values], old, new)
    for name, value, _ in values:
        if edits := tuple_edits(parsed, name, value, old, new):
            numbers.setdefault(name, []).extend(edits)
    strings: dict[str, list[Edit]] = {}
    literals = list(_literals(parsed, values))
    bases = base_versions(spot.text(data) for spot in literals)
    for name, start, end, _ in literals:
        if states(text := data[start:end].decode("latin-1"), old):
            spelling = new.base_version if "short" in name.lower() or text in bases else str(new)
            strings.setdefault(name, []).append(Edit(start + text.startswith("v"), end, spelling))
    restated = (a for a in parsed.assignments if a.name in strings or a.name in numbers)
    return Restated(strings, numbers, {name: evaluate(value, {}) for name, value, _ in restated})


def states(text: str, version: Version) -> bool:
    """Whether the text is that version, perhaps without the suffix or label that a build added."""
    return try_version(text) in (version, public_version(version), Version(version.base_version))


def base_versions(texts: Iterable[str]) -> set[str]:
    """The release numbers of those with a suffix. Beside "1.2.dev3", "1.2" is to have none."""
    versions = filter(None, map(try_version, texts))
    return {each.base_version for each in versions if str(each) != each.base_version}


def _may_state(data: bytes, version: Version) -> bool:
    """Whether its first numbers are there, which is far quicker to tell than parsing is."""
    second = rb"\W{1,80}(?:#.{0,80}\W{1,80})?0*%d" % version.minor if version.minor else b""
    return bool(re.search(b"%d%s" % (version.major, second), data)) or b"minor" in data.lower()


def _values(parsed: ParsedModule, wanted: Callable[[str], bool]) -> Iterator[Assignment]:
    """Each expression that a wanted name may take its value from."""
    # Each name is followed once. The wanted ones need no following: each is a starting point.
    bound = {n: [a.value for a in given] for n, given in parsed.bindings().items() if not wanted(n)}
    tables = {
        (name, key): entry
        for name, value, _ in parsed.assignments
        for key, entry in _entries(value)
    }
    for assignment in filter(lambda assignment: wanted(assignment.name), parsed.assignments):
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


def _literals(parsed: ParsedModule, values: Iterable[Assignment]) -> Iterator[Spot]:
    for name, node, _ in values:
        if (value := string_value(node)) is None:
            continue
        text = parsed.text(node)
        if name == "version_json":
            # Versioneer writes JSON into a string.
            found = re.search(r'"version": *"([^"\\]*)"', text)
            offset, value = (found.start(1), found[1]) if found else (-1, "")
        else:
            offset = text.find(value, len(text) - len(text.lstrip("rRuU")) + 1)
        if offset >= 0:
            start = parsed.span(node)[0] + offset
            yield Spot(name, start, start + len(value))
