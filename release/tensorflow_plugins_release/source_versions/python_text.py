"""Parsing Python source, and replacing the bytes of a node while all other bytes stay."""

from __future__ import annotations

import ast
import re
import warnings
from _thread import allocate_lock
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError

PYTHON_SUFFIXES = (".py", ".pyi")
MAX_LINES = 1_000_000
MAX_PARSED_BYTES = 1 << 20

_BOM = b"\xef\xbb\xbf"
_ORIGIN = "<tfplug source>"
# One ASCII byte for each other byte keeps every offset true, whatever the file's encoding.
_TO_ASCII = bytes(range(128)) + b"_" * 128
# Strings, comments, brackets, and the line breaks ahead of statements that are not indented.
_TOKEN = re.compile(
    r'""".*?(?:"""|\Z)|"[^"]*"?|'
    r"'''.*?(?:'''|\Z)|'[^']*'?|"
    r"#[^\n]*|\(|\)|\[|\]|\{|\}|\n(?<!\\\n)(?=[^\s#])(?!(?:else|elif|except|finally)\b)",
    re.DOTALL,
)
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_PARSER = allocate_lock()  # Python 3.11's keeps its recursion depth in state that threads share.


class Edit(NamedTuple):
    """Text that replaces a range of a file's bytes."""

    start: int
    end: int
    text: str


class Assignment(NamedTuple):
    name: str
    value: ast.expr
    conditional: bool
    """Whether it stands under an `if`, a `try` or the like."""


class ParsedModule:
    """Those top-level statements of a module that mention one of the lower-case `words`.

    Statements in syntax that this Python does not know are left out, so that a wheel made for a
    newer one can still be read. So are functions and classes, unless `definitions`. Nothing is run.
    """

    def __init__(self, data: bytes, words: Iterable[str], *, definitions: bool = True) -> None:
        if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
            raise InputError(f"It is over the limit of {MAX_LINES:,} lines.")
        self.data = data
        lines = data.removeprefix(_BOM).splitlines(keepends=True)
        self._starts = list(accumulate(map(len, lines), initial=len(_BOM) * data.startswith(_BOM)))
        text = data.removeprefix(_BOM).translate(_TO_ASCII).decode()
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        skipped = ("@",) if definitions else ("@", "def ", "async ", "class ")
        self.statements = _parse_relevant(text, tuple(words), skipped)
        top = set(self.statements)
        self.assignments = [
            found for node in self.module_level() for found in _assignments(node, node not in top)
        ]

    def span(self, node: ast.expr) -> tuple[int, int]:
        start = self._starts[node.lineno - 1] + node.col_offset
        return start, self._starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)

    def text(self, node: ast.expr) -> str:
        return self.data[slice(*self.span(node))].decode("latin-1")

    def replace(self, node: ast.expr, text: str) -> Edit:
        return Edit(*self.span(node), text)

    def nodes(self) -> Iterator[ast.AST]:
        for statement in self.statements:
            yield from ast.walk(statement)

    def module_level(self) -> Iterator[ast.AST]:
        """The statements, however nested, that are not in a class, a function or a loop."""
        return _module_level(self.statements)

    def bindings(self) -> dict[str, list[Assignment]]:
        """The assignments by name, in a dictionary that the caller may use up."""
        bound: dict[str, list[Assignment]] = {}
        for assignment in self.assignments:
            bound.setdefault(assignment.name, []).append(assignment)
        return bound


@contextmanager
def reading(file: object) -> Iterator[None]:
    """Put the file's name into an error from code that was given only its bytes."""
    try:
        yield
    except InputError as error:
        if str(file) in str(error):
            raise
        raise InputError(f"{file}: {error}") from error


def apply_edits(data: bytes, edits: Iterable[Edit]) -> bytes:
    """Make the edits. Of two that overlap, the one that starts first, or else is longer, wins."""
    pieces = []
    position = 0
    for start, end, text in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if start >= position:
            pieces += [data[position:start], text.encode("latin-1")]
            position = end
    return b"".join([*pieces, data[position:]])


def names_in(node: ast.AST) -> set[str]:
    """The names of the variables and attributes in a node."""
    return {getattr(n, "id", None) or getattr(n, "attr", "") for n in ast.walk(node)}


def string_value(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _module_level(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _module_level(ast.iter_child_nodes(node))


def _assignments(node: ast.AST, conditional: bool) -> Iterator[Assignment]:
    if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            pairs: Iterable[tuple[ast.expr, ast.expr]] = [(target, node.value)]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = zip(target.elts, node.value.elts, strict=False)
            for name, value in pairs:
                if isinstance(name, ast.Name):
                    yield Assignment(name.id, value, conditional)


def _parse_relevant(text: str, words: tuple[str, ...], skipped: tuple[str, ...]) -> list[ast.stmt]:
    blocks = [
        block
        if not block.startswith(skipped) and any(map(block.lower().__contains__, words))
        else _blank(block)
        for block in _top_level_blocks(text, max(map(text.lower().rfind, words)))
    ]
    relevant = "".join(blocks)
    if len(relevant) - relevant.count("\n") > MAX_PARSED_BYTES:
        limit = MAX_PARSED_BYTES >> 20
        raise InputError(
            f"The statements that mention a version are over the limit of {limit} MiB."
        )
    statements = _parse(relevant)
    if statements is None:
        statements = _parse("".join(b if b.strip() and _parse(b) else _blank(b) for b in blocks))
    return statements or []


def _top_level_blocks(text: str, last: int) -> Iterator[str]:
    """The top-level statements, up to the one that holds the offset `last`."""
    cuts = [0]
    depth = 0
    unescaped = text.replace("\\\\", "__").replace('\\"', "__").replace("\\'", "__")
    for token in _TOKEN.finditer(unescaped):
        first = text[token.start()]
        if first != "\n":
            depth += _DEPTH.get(first, 0)
        elif depth <= 0:
            cuts.append(token.end())
            if token.end() > last:
                break
    else:
        cuts.append(len(text))
    return (text[start:end] for start, end in pairwise(cuts))


def _blank(block: str) -> str:
    return "\n" * block.count("\n")


def _parse(text: str) -> list[ast.stmt] | None:
    with _PARSER:
        warnings.filterwarnings("ignore", module=_ORIGIN)
        try:
            return ast.parse(text, _ORIGIN).body
        except (SyntaxError, ValueError):
            return None
        except (RecursionError, MemoryError) as error:
            raise InputError("It is too complex to parse.") from error
