"""Where one module states its project's version, and how to state another in the same form.

A version is stated as a string, as a tuple, or as MAJOR, MINOR and PATCH. A value counts only if a
module-level name says that it is the project's version: `__version__` does, `API_VERSION` does
not. It is changed only if it also equals the version that is being replaced.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from packaging.version import Version

from ..versions import public_version, try_version
from ..wheels.names import escaped
from .python_source import Assignment, Edit, ParsedModule, Spot, apply_edits, string_value

_VERSION_NAMES = {
    *("version", "versionstr", "versionstring", "versioninfo", "versiontuple", "versionjson"),
    *("fullversion", "shortversion", "releaseversion", "packageversion"),
}
_PART_POSITIONS = {"major": 0, "minor": 1, "patch": 2, "micro": 2}
_WORDS = ("version", *_PART_POSITIONS)
# The release levels of `sys.version_info`, with the pre-release that each stands for.
_LEVELS = {"alpha": "a", "beta": "b", "candidate": "rc", "rc": "rc", "final": None}


class Restated(NamedTuple):
    """The edits that make a module state a new version, and the variables that they fall in."""

    edits: list[Edit]
    strings: set[str]
    numbers: set[str]


def is_version_name(name: str, project: str = "") -> bool:
    """Whether a variable of that name is the project's version, not that of something in it."""
    word = name.lower().replace("_", "")
    if word in _VERSION_NAMES:
        return True
    return word.endswith("version") and word == f"{escaped(project).replace('_', '')}version"


def states(text: str, version: Version) -> bool:
    """Whether the text is that version, perhaps without the suffix or label that a build added."""
    return try_version(text) in (version, public_version(version), Version(version.base_version))


def base_versions(texts: Iterable[str]) -> set[str]:
    """The release numbers of those with a suffix. Beside "1.2.dev3", "1.2" is to have none."""
    versions = filter(None, map(try_version, texts))
    return {version.base_version for version in versions if str(version) != version.base_version}


def declared_version(data: bytes) -> str | None:
    """The value of `__version__`, if one string literal settles it. Fallbacks do not count."""
    spot = declared_spot(data)
    return spot.text(data) if spot else None


def declared_spot(data: bytes) -> Spot | None:
    """Where the literal of `declared_version` stands."""
    if not re.search(rb"__version__[^\n=]{0,80}=", data) and b"version_json" not in data:
        return None
    module = ParsedModule(data, _WORDS, definitions=False)
    unfollowed = dict(module.bindings)
    given = unfollowed.pop("__version__" if b"__version__" in data else "version_json", [])
    while len(given) == 1 and not given[0].conditional:
        if not isinstance(given[0].value, ast.Name):
            return next(_string_spots(module, given), None)
        given = unfollowed.pop(given[0].value.id, [])
    return None


def with_version(data: bytes, old: Version, new: Version, project: str = "") -> bytes:
    """Rewrite each string, tuple and set of MAJOR, MINOR, PATCH that states `old`."""
    return apply_edits(data, restate(data, old, new, project).edits)


def restate(
    data: bytes, old: Version, new: Version, project: str, further_names: Collection[str] = ()
) -> Restated:
    """The edits of `with_version`. `further_names` count as names of the version too."""
    restated = Restated([], set(), set())
    further_names = [name for name in further_names if name.encode() in data]
    if not (further_names or b"version" in data.lower()) or not _may_state(data, old):
        return restated
    # The old version finds the variable behind `__version__ = NAME`, whatever that is called.
    module = ParsedModule(data, [*_WORDS, *further_names, old.base_version], definitions=False)
    names = {name for name in module.bindings if is_version_name(name, project)}
    values = list(_possible_values(module, {*names, *further_names}))

    number_edits = list(_part_edits(module, values, old, new))
    for name, value, _ in values:
        number_edits += [(name, edit) for edit in _tuple_edits(module, name, value, old, new)]
    for name, edit in number_edits:
        restated.edits.append(edit)
        restated.numbers.add(name)

    spots = list(_string_spots(module, values))
    bases = base_versions(spot.text(data) for spot in spots)
    for spot in spots:
        text = spot.text(data)
        # "1" equals 1.0.0, but under another name it is likelier to be the first number.
        if states(text, old) and (spot.name in names or "." in text):
            is_short = "short" in spot.name.lower() or text in bases
            start = spot.start + 1 if text.startswith("v") else spot.start
            restated.edits.append(Edit(start, spot.end, new.base_version if is_short else str(new)))
            restated.strings.add(spot.name)
    return restated


def unwrapped(node: ast.expr) -> ast.expr:
    """The argument of a call such as `Version(text)` or `parse(text)`; else the node itself."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [argument]):
            if name in ("parse", "parse_version") or name.endswith("Version"):
                return argument
    return node


def _may_state(data: bytes, version: Version) -> bool:
    """Whether its first numbers are there, which is far quicker to tell than parsing is."""
    second = rb"\W{1,80}(?:#.{0,80}\W{1,80})?0*%d" % version.minor if version.minor else b""
    return bool(re.search(b"%d%s" % (version.major, second), data)) or b"minor" in data.lower()


def _possible_values(module: ParsedModule, names: set[str]) -> Iterator[Assignment]:
    """Each expression from which one of these names may take its value, under that name."""
    # Each other name and table entry is followed once, so the search ends.
    variables = {name: given for name, given in module.bindings.items() if name not in names}
    entries = {
        (name, key): entry
        for name, value, _ in module.assignments
        for key, entry in _table_entries(value)
    }

    def choices(node: ast.expr) -> list[ast.expr]:
        match node:
            case ast.Name(name):
                return [assignment.value for assignment in variables.pop(name, [])]
            case ast.IfExp(_, first, second):
                return [first, second]
            case ast.BoolOp(ast.Or(), alternatives):
                return alternatives
            case ast.Call(ast.Name("str"), [argument]):
                return [argument]
            case ast.Call(ast.Attribute(attr="get" | "getenv"), [_, default]):
                return [default]
            case ast.Subscript(ast.Name(name), ast.Constant(str(key))) if (name, key) in entries:
                return [entries.pop((name, key))]
        return [] if unwrapped(node) is node else [unwrapped(node)]

    for assignment in module.assignments:
        pending = [assignment.value] if assignment.name in names else []
        while pending:
            value = pending.pop()
            yield assignment._replace(value=value)
            pending += choices(value)


def _table_entries(table: ast.expr) -> list[tuple[str | None, ast.expr]]:
    match table:
        case ast.Dict(keys, values):
            return list(zip(map(string_value, keys), values, strict=True))
        case ast.Call(ast.Name("dict"), keywords=keywords):
            return [(keyword.arg, keyword.value) for keyword in keywords]
    return []


def _string_spots(module: ParsedModule, values: Iterable[Assignment]) -> Iterator[Spot]:
    """Where each value that is a string stands, if it is written out in one piece."""
    for name, node, _ in values:
        value = string_value(node)
        if value is None:
            continue
        if name == "version_json":
            # Versioneer writes JSON into a string.
            found = re.search(r'"version": *"([^"\\]*)"', module.text(node))
        else:
            found = re.search(rf"""["']({re.escape(value)})""", module.text(node))
        if found:
            start = module.span(node)[0]
            yield Spot(name, start + found.start(1), start + found.end(1))


def _part_edits(
    module: ParsedModule, values: Sequence[Assignment], old: Version, new: Version
) -> Iterator[tuple[str, Edit]]:
    """Restate MAJOR, MINOR and PATCH, if they hold `old` and are known to be the project's.

    They are if their names say "version", or if they are among `values` or used in one.
    """
    used = {assignment.name for assignment in values}
    for assignment in values:
        used |= {node.id for node in ast.walk(assignment.value) if isinstance(node, ast.Name)}
    parts: dict[int, Assignment] = {}
    for assignment in module.assignments:
        lowered = assignment.name.lower()
        word = lowered.replace("version", "").strip("_")
        if word in _PART_POSITIONS and (assignment.name in used or "version" in lowered):
            parts[_PART_POSITIONS[word]] = assignment
    numbers = [_number(parts[position].value) for position in sorted(parts)]
    if 0 in parts and 1 in parts and _same_release(numbers, old):
        release = [*new.release, 0, 0]
        for position, (name, value, _) in parts.items():
            yield name, _renumbered(module, value, release[position])


def _tuple_edits(
    module: ParsedModule, name: str, node: ast.expr, old: Version, new: Version
) -> list[Edit]:
    """Restate a tuple, or a call such as `VersionInfo(1, 2, 0)`, if it holds `old`.

    Code unpacks and formats hand-written tuples, so they keep their length where they can. Those
    of setuptools-scm, whose length is known to vary, are written as it would write them.
    """
    if not isinstance(node, ast.Call | ast.Tuple | ast.List):
        return []
    items = node.args if isinstance(node, ast.Call) else node.elts
    numbers = list(takewhile(lambda item: _number(item) is not None, items))
    if not numbers or not _same_release([_number(item) for item in numbers], old):
        return []
    rest = items[len(numbers) :]
    if not isinstance(node, ast.Call) and list(map(string_value, rest)) == _scm_labels(old):
        if rest or "tuple" in name.lower():
            return [_rewritten(module, node, [*new.release, *_scm_labels(new)])]
        if any(new.release[len(numbers) :]):
            return [_rewritten(module, node, new.release)]
    release = [*new.release, *[0] * len(numbers)]
    edits = [_renumbered(module, *pair) for pair in zip(numbers, release, strict=False)]
    if len(rest) >= 2:
        edits += _level_edits(module, rest[0], rest[1], new)
    return edits


def _level_edits(
    module: ParsedModule, level: ast.expr, serial: ast.expr, new: Version
) -> list[Edit]:
    """Restate the end of a tuple in the form of `sys.version_info`, such as `"beta", 2`.

    Projects assert on these words and differ over "rc" and "dev", so a level changes only where
    its new spelling is beyond doubt.
    """
    word = string_value(level) or ""
    if word not in _LEVELS:
        return []
    kind, number = new.pre or (None, 0)
    if kind == _LEVELS[word]:
        new_word = word
    elif kind != "rc" and not new.is_devrelease:
        new_word = next(spelling for spelling, known in _LEVELS.items() if known == kind)
    else:
        return []
    edits = [module.replace(level, module.text(level).replace(word, new_word))]
    if _number(serial) is not None:
        edits.append(_renumbered(module, serial, number))
    return edits


def _number(node: ast.expr) -> int | None:
    """The value of a literal such as `2` or `"2"`."""
    value = node.value if isinstance(node, ast.Constant) else None
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,19}", value):
        return int(value)
    return value if type(value) is int else None


def _same_release(numbers: Sequence[int | None], version: Version) -> bool:
    length = max(len(numbers), len(version.release))
    return [*numbers, *[0] * length][:length] == [*version.release, *[0] * length][:length]


def _scm_labels(version: Version) -> list[str]:
    """What follows the numbers in a tuple of setuptools-scm."""
    labels = [
        "".join(map(str, version.pre or ())),
        "" if version.post is None else f"post{version.post}",
        "" if version.dev is None else f"dev{version.dev}",
        version.local or "",
    ]
    return list(filter(None, labels))


def _renumbered(module: ParsedModule, node: ast.expr, number: int) -> Edit:
    text = module.text(node)
    if _number(node) == number:
        return module.replace(node, text)  # "01" keeps its zero.
    quote = text[-1] if text[-1] in "\"'" else ""
    return module.replace(node, f"{quote}{number}{quote}")


def _rewritten(
    module: ParsedModule, node: ast.Tuple | ast.List, values: Sequence[int | str]
) -> Edit:
    """A tuple or list of these values, in the style of the one that is there."""
    as_text = string_value(node.elts[0]) is not None
    items = [str(value) if as_text else value for value in values]
    text = repr(items if isinstance(node, ast.List) else tuple(items))
    return module.replace(node, text.replace("'", '"') if '"' in module.text(node) else text)
