"""Working out the value of a simple expression, such as `"%d.%d" % VERSION`, without running it."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from .python_text import ParsedModule

_MAX_LENGTH = 1000
_STRING_METHODS = ("join", "split", "partition", "strip", "rstrip")


def module_constants(module: ParsedModule, outer: Mapping[str, object]) -> dict[str, object]:
    """`outer`, with the value of each name that the module assigns. None stands for unknown."""
    known = dict(outer)
    for name, given in module.bindings().items():
        known[name] = evaluate(given[0].value, known) if len(given) == 1 else None
    return known


def computed_version(module: ParsedModule) -> str | None:
    """The value of `__version__`: "" if the module assigns none, and None if it is unknown."""
    value = module_constants(module, {}).get("__version__", "")
    return value if isinstance(value, str) else None


def evaluate(node: ast.expr, known: Mapping[str, object]) -> object:
    """A string, a number or a tuple of those; None if only running the code would tell."""
    try:
        return _Evaluator(known).value(node)
    except (TypeError, ValueError, LookupError, RecursionError):
        return None


class _Evaluator(NamedTuple):
    known: Mapping[str, object]

    def value(self, node: ast.expr) -> Any:
        value = self._plain(node)
        if value is None or len(str(value)) > _MAX_LENGTH:
            raise ValueError("unknown")
        return value

    def _each(self, nodes: list[ast.expr]) -> tuple[Any, ...]:
        groups = (self.value(n.value) if type(n) is ast.Starred else [self.value(n)] for n in nodes)
        return tuple(item for group in groups for item in group)

    def _plain(self, node: ast.expr) -> Any:
        of = self.value
        match node:
            case ast.Constant(str() | int() as value):
                return value
            case ast.Name(name):
                return self.known[name]
            case ast.Tuple(items) | ast.List(items):
                return self._each(items)
            case ast.BoolOp(ast.Or(), [first, second]):
                return of(first) or of(second)
            case ast.Subscript(whole, ast.Slice(lower, upper, None)):
                return of(whole)[lower and of(lower) : upper and of(upper)]
            case ast.Subscript(whole, index):
                return of(whole)[of(index)]
            case ast.BinOp(left, ast.Add(), right):
                return of(left) + of(right)
        return self._formatted(node)

    def _formatted(self, node: ast.expr) -> Any:
        """Templates must be plain: a field with a width could take any amount of memory."""
        match node:
            case ast.BinOp(ast.Constant(str(text)), ast.Mod(), right):
                return None if re.search(r"%[^sdi]", text) else text % self.value(right)
            case ast.Call(ast.Attribute(ast.Constant(str(text)), "format"), given, []):
                return None if re.search(r"\{\d*[^\d}]", text) else text.format(*self._each(given))
            case ast.JoinedStr(parts):
                return "".join(self._each(parts))
            case ast.FormattedValue(value, -1, None) | ast.Call(ast.Name("str"), [value], []):
                return str(self.value(value))
            case (
                ast.Call(ast.Name("map"), [ast.Name("str"), items])
                | ast.GeneratorExp(ast.Call(ast.Name("str")), [ast.comprehension(_, items, [])])
                | ast.ListComp(ast.Call(ast.Name("str")), [ast.comprehension(_, items, [])])
            ):
                return tuple(map(str, self.value(items)))
            case ast.Call(ast.Attribute(owner, method), given, []) if method in _STRING_METHODS:
                return getattr(str, method)(self.value(owner), *self._each(given))
        return None
