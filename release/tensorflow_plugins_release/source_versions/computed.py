"""Code that computes with the version, and expects nothing but numbers in it.

`1.2.0.dev20250131` does not fit a tuple of three numbers, and `int()` fails on its last part.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Mapping

from packaging.version import Version

from .evaluation import evaluate, module_constants
from .literals import states
from .python_text import Edit, ParsedModule, names_in, string_value

_RESULTS = frozenset(["__version__", "version", "VERSION", "full_version"])
_GUARDS = frozenset(["isdigit", "isdecimal", "isnumeric"])


def derived_version_edits(
    data: bytes,
    strings: Collection[str],
    numbers: Collection[str],
    values: Mapping[str, object],
    old: Version,
    new: Version,
) -> list[Edit]:
    """Replace an expression that builds the whole version from restated variables with a literal.

    The variables in `numbers` have no room for a suffix, and those in `strings` may get the old
    suffix appended again. `values` is what they held before.
    """
    suffixed = not _is_numeric(old, None)
    fits = not suffixed and _is_numeric(new, None) and len(old.release) == len(new.release)
    parts = {*(() if fits else numbers), *(strings if suffixed else ())}
    if not any(name.encode() in data for name in parts):
        return []
    parsed = ParsedModule(data, ["version", "suffix", *map(str.lower, parts)])
    functions = (node for node in parsed.statements if isinstance(node, ast.FunctionDef))
    makers = {*numbers, *(f.name for f in functions if not names_in(f).isdisjoint(numbers))}
    known = module_constants(parsed, values)
    aliases = (getattr(a.value, "id", "") for a in parsed.assignments if a.name == "__version__")
    certain = {"__version__", *aliases}
    edits = []
    settled = set(strings)
    for name, value, _ in parsed.assignments:
        is_computed = name not in numbers and not isinstance(value, ast.Name)
        if name not in _RESULTS or not is_computed or names_in(value).isdisjoint({*parts, *makers}):
            continue
        if (text := evaluate(value, known)) is None:
            # Only its name can tell that this is the version.
            builds = _formats_text(value) or not names_in(value).isdisjoint(makers)
            whole = name in certain and builds
        else:
            long_enough = name in certain or str(text).count(".") >= len(old.release) - 1
            whole = isinstance(text, str) and states(text, old) and long_enough
        if whole:
            prefix = "v" if str(text).startswith("v") else ""
            edits.append(parsed.replace(value, f'"{prefix}{new}"'))
            settled.add(name)
    for node in parsed.module_level() if suffixed else ():
        match node:
            case ast.AugAssign(ast.Name(name), ast.Add(), suffix) if name in settled:
                edits.append(parsed.replace(suffix, '""'))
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
    parsed = ParsedModule(data, map(str.lower, calls))
    edits = []
    for reader in _numeric_readers(parsed):
        for node, parts in _splits(reader):
            # In a comparison, such a literal may stand for a version that is compiled in.
            compared = isinstance(reader, ast.Compare)
            from_earlier_stamp = string_value(node) == old.base_version and not compared
            breaks = _is_numeric(old, parts) and not _is_numeric(new, parts)
            if from_earlier_stamp or (breaks and getattr(node, "id", None) in strings):
                edits.append(parsed.replace(node, f'"{new.base_version}"'))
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


def _numeric_readers(parsed: ParsedModule) -> Iterator[ast.AST]:
    """The statements that unpack a value, or that use `int` and do not check for digits."""
    for node in parsed.nodes():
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
