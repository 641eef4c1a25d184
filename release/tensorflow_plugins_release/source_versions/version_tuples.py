"""Versions that a module states as numbers: in a tuple, or as MAJOR, MINOR and PATCH."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from itertools import takewhile

from packaging.version import Version

from .python_text import Edit, ParsedModule

PART_NAMES = {"major": 0, "minor": 1, "patch": 2, "micro": 2}

_LEVELS = {"alpha": "a", "beta": "b", "candidate": "rc", "rc": "rc", "final": None}


def tuple_edits(
    parsed: ParsedModule, name: str, node: ast.expr, old: Version, new: Version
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
    tail = [getattr(item, "value", ...) for item in items[len(numbers) :]]
    if not isinstance(node, ast.Call) and tail == _scm_tail(old):
        if tail or "tuple" in name.lower():
            return [_restated(parsed, node, items, [*new.release, *_scm_tail(new)])]
        if any(new.release[len(numbers) :]):
            return [_restated(parsed, node, items, new.release)]
    release = [*new.release, *[0] * len(numbers)]
    edits = [_renumbered(parsed, item, n) for item, n in zip(numbers, release, strict=False)]
    if len(tail) >= 2 and isinstance(tail[0], str) and tail[0] in _LEVELS:
        edits += _level_edits(parsed, items[len(numbers)], items[len(numbers) + 1], tail[0], new)
    return edits


def part_edits(
    parsed: ParsedModule, values: Iterable[ast.expr], old: Version, new: Version
) -> dict[str, list[Edit]]:
    """Restate MAJOR, MINOR and PATCH, if they hold `old` and are known to be the project's.

    They are if their names say "version", or if one of `values` is made from them.
    """
    used = {node.id for value in values for node in ast.walk(value) if isinstance(node, ast.Name)}
    parts: dict[int, tuple[str, ast.expr]] = {}
    for name, value, _ in parsed.assignments:
        word = name.lower().replace("version", "").strip("_")
        if word in PART_NAMES and (name in used or "version" in name.lower()):
            parts[PART_NAMES[word]] = name, value
    numbers = [_number(parts[index][1]) for index in sorted(parts)]
    if not parts.keys() >= {0, 1} or not _same_release(numbers, old):
        return {}
    release = [*new.release, 0, 0]
    return {name: [_renumbered(parsed, node, release[at])] for at, (name, node) in parts.items()}


def _number(node: ast.expr) -> int | None:
    value = node.value if isinstance(node, ast.Constant) else None
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 20:
        return int(value)
    return value if type(value) is int else None


def _same_release(numbers: Sequence[int | None], version: Version) -> bool:
    length = max(len(numbers), len(version.release))
    return [*numbers, *[0] * length][:length] == [*version.release, *[0] * length][:length]


def _scm_tail(version: Version) -> list[str]:
    labels = [
        "".join(map(str, version.pre or ())),
        "" if version.post is None else f"post{version.post}",
        "" if version.dev is None else f"dev{version.dev}",
        version.local or "",
    ]
    return list(filter(None, labels))


def _renumbered(parsed: ParsedModule, node: ast.expr, number: int) -> Edit:
    text = parsed.text(node)
    if _number(node) == number:
        return parsed.replace(node, text)
    quote = text[-1] if text[-1] in "\"'" else ""
    return parsed.replace(node, f"{quote}{number}{quote}")


def _restated(
    parsed: ParsedModule, node: ast.expr, items: Sequence[ast.expr], values: Sequence[int | str]
) -> Edit:
    as_text = isinstance(getattr(items[0], "value", None), str)
    text = ", ".join(repr(str(value) if as_text else value) for value in values)
    if '"' in parsed.text(node):
        text = text.replace("'", '"')
    if isinstance(node, ast.List):
        return parsed.replace(node, f"[{text}]")
    return parsed.replace(node, f"({text},)" if len(values) == 1 else f"({text})")


def _level_edits(
    parsed: ParsedModule, level: ast.expr, serial: ast.expr, word: str, new: Version
) -> list[Edit]:
    """For the form of `sys.version_info`. Projects assert on these words and differ over "rc" and
    "dev", so a level changes only where its new spelling is beyond doubt.
    """
    kind, number = new.pre or (None, 0)
    if kind == _LEVELS[word]:
        spelling = word
    elif kind != "rc" and not new.is_devrelease:
        spelling = next(spelling for spelling, known in _LEVELS.items() if known == kind)
    else:
        return []
    edits = [parsed.replace(level, parsed.text(level).replace(word, spelling))]
    return edits if _number(serial) is None else [*edits, _renumbered(parsed, serial, number)]
