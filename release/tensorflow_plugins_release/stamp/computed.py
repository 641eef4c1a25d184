"""Code that computes with the version, and expects nothing but numbers in it.

`1.2.0.dev20250131` does not fit a tuple of three numbers, and `int()` fails on its last part.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from packaging.version import Version

from ..source_versions.python_text import Edit, Source, names_in, string_value

_RESULTS = frozenset(["__version__", "version", "VERSION", "full_version"])
_GUARDS = frozenset(["isdigit", "isdecimal", "isnumeric"])


def derived_version_edits(
    data: bytes, strings: Collection[str], numbers: Collection[str], old: Version, new: Version
) -> list[Edit]:
    """State the version outright where it is put together from variables that were restated.

    Those in `numbers` have no room for a suffix, and those in `strings` may get the old one twice.
    """
    suffixed = not _is_numeric(old, None)
    fits = not suffixed and _is_numeric(new, None) and len(old.release) == len(new.release)
    parts = {*(() if fits else numbers), *(strings if suffixed else ())}
    if not any(name.encode() in data for name in parts):
        return []
    source = Source(data, ["version", *map(str.lower, parts)])
    functions = (node for node in source.statements if isinstance(node, ast.FunctionDef))
    makers = {*numbers, *(f.name for f in functions if not names_in(f).isdisjoint(numbers))}
    edits = []
    settled = set(strings)
    for name, value, _ in source.assignments:
        if name in _RESULTS and name not in numbers and not isinstance(value, ast.Name):
            mentioned = names_in(value)
            formatted = _formats_text(value) and not mentioned.isdisjoint(parts)
            if formatted or (name == "__version__" and not mentioned.isdisjoint(makers)):
                edits.append(source.replace(value, f'"{new}"'))
                settled.add(name)
    for node in source.module_level() if suffixed else ():
        match node:
            case ast.AugAssign(ast.Name(name), ast.Add(), suffix) if name in settled:
                edits.append(source.replace(suffix, '""'))
    return edits


def numeric_read_edits(
    data: bytes, strings: Collection[str], old: Version, new: Version
) -> list[Edit]:
    """Give the release number alone to code that splits the version's text into numbers."""
    strings = {"__version__", *strings}
    receivers = (*strings, f'{old.base_version}"')
    calls = [f"{receiver}.{method}(" for receiver in receivers for method in ("split", "replace")]
    if not any(call.encode() in data for call in calls):
        return []
    source = Source(data, map(str.lower, calls))
    edits = []
    for reader in _numeric_readers(source):
        for node, parts in _splits(reader):
            # In a comparison, such a literal may stand for a version that is compiled in.
            compared = isinstance(reader, ast.Compare)
            from_earlier_stamp = string_value(node) == old.base_version and not compared
            breaks = _is_numeric(old, parts) and not _is_numeric(new, parts)
            if from_earlier_stamp or (breaks and getattr(node, "id", None) in strings):
                edits.append(source.replace(node, f'"{new.base_version}"'))
    return edits


def _formats_text(node: ast.expr) -> bool:
    match node:
        case ast.JoinedStr() | ast.Call(ast.Attribute(attr="format" | "join")):
            return True
        case ast.BinOp(left, ast.Add() | ast.Mod(), right):
            return any(
                string_value(side) is not None or _formats_text(side) for side in (left, right)
            )
    return False


def _numeric_readers(source: Source) -> Iterator[ast.AST]:
    """The statements that unpack a value, or that use `int` and do not check for digits."""
    for node in source.nodes():
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.Return | ast.Compare):
            names = names_in(node)
            target = node.targets[0] if isinstance(node, ast.Assign) else None
            unpacks = isinstance(target, ast.Tuple) and not any(
                isinstance(item, ast.Starred) for item in target.elts
            )
            if (unpacks or "int" in names) and names.isdisjoint(_GUARDS):
                yield node


def _splits(reader: ast.AST) -> Iterator[tuple[ast.expr, int | None]]:
    """What is split at its dots, and how many of the parts are used; None for all."""
    used: dict[ast.AST, int] = {}
    for node in ast.walk(reader):
        match node:
            case ast.Subscript(value, ast.Constant(int(index))):
                used[value] = index + 1
            case ast.Subscript(value, ast.Slice(upper=ast.Constant(int(count)))):
                used[value] = count
            case ast.Call(ast.Attribute(text, "split" | "replace"), [ast.Constant("."), *_]):
                yield text, used.get(node)


def _is_numeric(version: Version, count: int | None) -> bool:
    return all(map(str.isdigit, str(version).split(".")[:count]))
