"""Calls by which a package looks up a distribution by name, and which a rename would break."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping

from tensorflow_plugins_loader.support.names import normalize

from ..source_versions.evaluation import evaluate, module_constants
from ..source_versions.python_text import Edit, ParsedModule

# The library may come by way of a compatibility module: `from ._importlib import metadata`.
_LOOKUP = re.compile(
    r"(.*[._])?metadata\.(version|metadata|distribution|files|requires|Distribution\.from_name)"
    r"|pkg_resources\.(get_distribution|require)"
    r"|pbr\.version\.VersionInfo"
)
_LIBRARY_WORDS = ("metadata", "pkg_resources", "pbr")
_IMPORT = (
    rb"importlib.metadata|import[\s(][\w\s,(]{0,200}\b(importlib_)?metadata\b|pkg_resources|\bpbr\b"
)


def lookup_edits(data: bytes, path: str, renames: Mapping[str, str]) -> list[Edit]:
    """Point lookups at the new names, in the module at that path under site-packages."""
    if not any(word.encode() in data for word in _LIBRARY_WORDS) or not re.search(_IMPORT, data):
        return []
    imported = _imported_names(ParsedModule(data, ["importlib", *_LIBRARY_WORDS]))
    leading = [name for name, origins in imported.items() if any(map(_leads_to_lookup, origins))]
    if not leading:
        return []
    quoted = (quote + old.partition("-")[0] for old in renames for quote in "\"'")
    own_names = (*quoted, "__name__", "__package__")
    parsed = ParsedModule(data, [*map(str.lower, leading), *own_names])
    dotted = path.rpartition(".")[0].replace("/", ".")
    names = {"__name__": dotted.removesuffix(".__init__"), "__package__": dotted.rpartition(".")[0]}
    known = module_constants(parsed, names)
    edits = []
    for node in parsed.nodes():
        if isinstance(node, ast.Call) and any(map(_LOOKUP.fullmatch, _dotted(node.func, imported))):
            for argument in [*node.args, *(keyword.value for keyword in node.keywords)][:1]:
                if new := renames.get(normalize(str(evaluate(argument, known) or ""))):
                    quote = "'" if parsed.text(argument).endswith("'") else '"'
                    edits.append(parsed.replace(argument, f"{quote}{new}{quote}"))
    return edits


def _imported_names(parsed: ParsedModule) -> dict[str, set[str]]:
    """For each name that an import binds, anywhere in the module, what it may stand for."""
    imported: dict[str, set[str]] = {}
    for node in parsed.nodes():
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                origin = alias.name if alias.asname or prefix else alias.name.partition(".")[0]
                imported.setdefault(alias.asname or origin, set()).add(prefix + origin)
    return imported


def _leads_to_lookup(origin: str) -> bool:
    return "importlib" in origin or any(word in origin for word in _LIBRARY_WORDS)


def _dotted(node: ast.expr, imported: dict[str, set[str]]) -> Iterator[str]:
    attributes = ""
    while isinstance(node, ast.Attribute):
        attributes = f".{node.attr}{attributes}"
        node = node.value
    for origin in imported.get(node.id, ()) if isinstance(node, ast.Name) else ():
        yield origin + attributes
