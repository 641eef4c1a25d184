"""Modules that refuse to load unless `__version__` equals the version compiled into a binary.

The binary keeps its version, so a plain check that runs on import is given the version that it
was built with. Any other check is reported, so that the wheel can be refused.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator

from packaging.version import Version

from .python_text import Edit, ParsedModule, names_in

_NEAR = 100  # characters


def compiled_check_edits(data: bytes, binaries: Collection[str], built: Version) -> list[Edit]:
    if not (re.search(rb"__version__.{0,80}!=", data) or re.search(rb"!= *__version__", data)):
        return []
    parsed = ParsedModule(data, ["__version__"], definitions=False)
    compiled = {binary.rpartition("/")[2].partition(".")[0] for binary in binaries}
    aliases = re.findall(r"\b(\w+) as (\w+)", data.decode("latin-1"))
    compiled |= {alias for name, alias in aliases if name in compiled}
    return [
        parsed.replace(node, f'"{built}"')
        for ours, theirs in _enforced_equalities(parsed)
        if _may_be_compiled(theirs, compiled)
        for node in ast.walk(ours)
        if isinstance(node, ast.Name) and node.id == "__version__"
    ]


def enforced_version_line(data: bytes, package: str) -> int | None:
    """The line of a check that raises unless the package's `__version__` equals some value."""
    text = data.decode("latin-1")
    ours = _names_for_version(text, package)
    # Parsing is slow, and few modules compare any of these names.
    uses = (use.start() for name in ours for use in re.finditer(re.escape(name), text))
    if not any(re.search("[!=]=", text[max(at - _NEAR, 0) : at + _NEAR]) for at in uses):
        return None
    parsed = ParsedModule(data, map(str.lower, ours))

    def is_ours(node: ast.expr) -> bool:
        named = (each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))
        return any(parsed.text(each) in ours for each in named)

    for left, right in _enforced_comparisons(parsed):
        if is_ours(left) != is_ours(right) and names_in(left) != {""} != names_in(right):
            return left.lineno
    return None


def _names_for_version(text: str, package: str) -> set[str]:
    """How a module may spell the package's `__version__`: itself, an alias, or a parameter."""
    names = set()
    for use in re.finditer(r"__version__(?: as (\w+))?", text):
        line = text[max(use.start() - _NEAR, 0) : use.start()].rpartition("\n")[2]
        owner = re.split(r"[^\w.]", line)[-1]
        imported = re.match(r"\s*from (\w+)", line)
        if (imported[1] if imported else owner.partition(".")[0]) not in ("", package):
            continue
        names.add(use[1] or f"{owner}__version__")
        if call := re.search(r"(\w+)\($", line.removesuffix(owner)):
            names.update(re.findall(rf"def {call[1]}\(\s*(\w+)", text))
    return names


def _enforced_comparisons(parsed: ParsedModule) -> Iterator[tuple[ast.expr, ast.expr]]:
    """The sides of each `==` and `!=` in an `assert`, or in an `if` that raises."""
    for node in parsed.nodes():
        if isinstance(node, ast.Assert) or (
            isinstance(node, ast.If) and any(type(n) is ast.Raise for n in ast.walk(node))
        ):
            for part in ast.walk(node.test):
                match part:
                    case ast.Compare(left, [ast.NotEq() | ast.Eq()], [right]):
                        yield left, right


def _enforced_equalities(parsed: ParsedModule) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Both orders of each `if a != b: raise` that runs on import."""
    for node in parsed.module_level():
        match node:
            case ast.If(ast.Compare(left, [ast.NotEq()], [right]), [*_, ast.Raise()]):
                yield from ((left, right), (right, left))


def _may_be_compiled(node: ast.expr, compiled: set[str]) -> bool:
    """Whether this expression may hold a version that is compiled into an extension."""
    if not names_in(node).isdisjoint(compiled):
        return True
    return isinstance(node, ast.Attribute) and node.attr != "__version__"
