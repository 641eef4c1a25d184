"""Modules that refuse to load unless `__version__` equals the version compiled into a binary.

The binary keeps its version, so such a check is given the version that it was built with.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator

from packaging.version import Version

from .python_text import Edit, ParsedModule, names_in


def compiled_check_edits(data: bytes, binaries: Collection[str], built: Version) -> list[Edit]:
    if not re.search(rb"__version__.{0,80}!=|!= *__version__", data):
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
