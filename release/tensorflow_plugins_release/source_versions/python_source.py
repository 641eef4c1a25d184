"""Parsing Python source, and replacing the bytes of a node while all other bytes stay.

Only the top-level statements that mention a given word are parsed. The others become blank lines,
so that positions stay true. That is far quicker on a large module, and lets us read one that uses
the syntax of a newer Python elsewhere.
"""

from __future__ import annotations

import ast
import builtins
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate, pairwise
from threading import Lock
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
_PARSER_LOCK = Lock()  # Python 3.11's parser keeps its recursion depth in state that threads share.


class Edit(NamedTuple):
    """Text that replaces a range of a file's bytes."""

    start: int
    end: int
    text: str


class Spot(NamedTuple):
    """The range of a file's bytes that holds a named value, without its quotes."""

    name: str
    start: int
    end: int
    spelling: str = "python"
    """How a version is written there, such as "c", or "major" for its first number alone."""

    def text(self, data: bytes) -> str:
        return data[self.start : self.end].decode(errors="replace")


class Assignment(NamedTuple):
    name: str
    value: ast.expr
    conditional: bool
    """Whether it stands under an `if`, a `try` or the like."""


class ParsedModule:
    """Those top-level statements of a module that mention one of `words`, in any letter case.

    Statements that this Python cannot parse are left out. So are functions and classes, unless
    `definitions` is set.
    """

    def __init__(self, data: bytes, words: Iterable[str], *, definitions: bool = True) -> None:
        if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
            raise InputError(f"It is over the limit of {MAX_LINES:,} lines.")
        self.data = data
        text = data.removeprefix(_BOM).translate(_TO_ASCII).decode()
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        skipped = ("@",) if definitions else ("@", "def ", "async ", "class ")
        self.statements = _parse_relevant(text, {word.lower() for word in words}, skipped)

    def nodes(self) -> Iterator[ast.AST]:
        for statement in self.statements:
            yield from ast.walk(statement)

    def module_level(self) -> Iterator[ast.AST]:
        """The statements, however nested, that are not in a class, a function or a loop."""
        return _module_level(self.statements)

    @cached_property
    def assignments(self) -> list[Assignment]:
        """The module-level assignments to plain names, in order."""
        top = set(self.statements)
        return [each for node in self.module_level() for each in _assigned(node, node not in top)]

    @cached_property
    def bindings(self) -> dict[str, list[Assignment]]:
        """The same assignments, by name."""
        bound: dict[str, list[Assignment]] = {}
        for assignment in self.assignments:
            bound.setdefault(assignment.name, []).append(assignment)
        return bound

    def resolved(self, node: ast.expr) -> ast.expr:
        """The value behind a name that is assigned only once. Any other node is its own value."""
        followed = set()
        while isinstance(node, ast.Name) and node.id not in followed:
            followed.add(node.id)
            assignments = self.bindings.get(node.id, [])
            if len(assignments) == 1:
                node = assignments[0].value
        return node

    @cached_property
    def imports(self) -> dict[str, set[str]]:
        """What each imported name may stand for, such as "os.path" or, if relative, ".a.b"."""
        imported: dict[str, set[str]] = {}
        for node in self.nodes():
            if isinstance(node, ast.ImportFrom):
                prefix = "." * node.level + (f"{node.module}." if node.module else "")
                for alias in node.names:
                    imported.setdefault(alias.asname or alias.name, set()).add(prefix + alias.name)
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    origin = alias.name if alias.asname else alias.name.partition(".")[0]
                    imported.setdefault(alias.asname or origin, set()).add(origin)
        return imported

    def origins(self, node: ast.AST) -> set[str]:
        """The full names that `a.b` may stand for, if `a` is imported."""
        first, dot, attributes = dotted_name(node).partition(".")
        return {origin + dot + attributes for origin in self.imports.get(first, ())}

    def span(self, node: ast.expr) -> tuple[int, int]:
        start = self._line_starts[node.lineno - 1] + node.col_offset
        return start, self._line_starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)

    def text(self, node: ast.expr) -> str:
        start, end = self.span(node)
        return self.data[start:end].decode("latin-1")

    def replace(self, node: ast.expr, text: str) -> Edit:
        return Edit(*self.span(node), text)

    @cached_property
    def _line_starts(self) -> list[int]:
        code = self.data.removeprefix(_BOM)
        lengths = map(len, code.splitlines(keepends=True))
        return list(accumulate(lengths, initial=len(self.data) - len(code)))


def parse_with_inputs(
    data: bytes, names: Collection[str], words: Iterable[str] = ()
) -> ParsedModule:
    """Parse what mentions these names or words, and what defines the names that they are given."""
    first_words = {*names, *words}
    module = ParsedModule(data, first_words)
    values = [value for name, value, _ in module.assignments if name in names]
    used = {node.id for value in values for node in ast.walk(value) if isinstance(node, ast.Name)}
    more_words = used - first_words - vars(builtins).keys()
    return ParsedModule(data, {*first_words, *more_words, "import *"}) if more_words else module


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


def dotted_name(node: ast.AST) -> str:
    """The text of a name such as `a` or `a.b.c`, or "" for any other node."""
    attributes = ""
    while isinstance(node, ast.Attribute):
        attributes = f".{node.attr}{attributes}"
        node = node.value
    return node.id + attributes if isinstance(node, ast.Name) else ""


def names_in(node: ast.AST) -> set[str]:
    """The names of the variables and attributes in a node."""
    return {getattr(part, "id", "") or getattr(part, "attr", "") for part in ast.walk(node)} - {""}


def string_value(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _module_level(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _module_level(ast.iter_child_nodes(node))


def _assigned(node: ast.AST, conditional: bool) -> Iterator[Assignment]:
    if not isinstance(node, ast.Assign | ast.AnnAssign) or node.value is None:
        return
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    for target in targets:
        pairs: Iterable[tuple[ast.expr, ast.expr]] = [(target, node.value)]
        if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
            pairs = zip(target.elts, node.value.elts, strict=False)
        for name, value in pairs:
            if isinstance(name, ast.Name):
                yield Assignment(name.id, value, conditional)


def _parse_relevant(text: str, words: set[str], skipped: tuple[str, ...]) -> list[ast.stmt]:
    last_mention = max(map(text.lower().rfind, words))
    blocks = []
    for block in _top_level_blocks(text, last_mention):
        lowered = block.lower()
        is_relevant = not block.startswith(skipped) and any(word in lowered for word in words)
        blocks.append(block if is_relevant else _blank(block))
    relevant = "".join(blocks)
    if len(relevant) - relevant.count("\n") > MAX_PARSED_BYTES:
        limit = MAX_PARSED_BYTES >> 20
        raise InputError(
            f"The statements that mention a version are over the limit of {limit} MiB."
        )
    statements = _parse(relevant)
    if statements is None:
        readable = (block if block.strip() and _parse(block) else _blank(block) for block in blocks)
        statements = _parse("".join(readable))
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
    with _PARSER_LOCK:
        warnings.filterwarnings("ignore", module=_ORIGIN)
        try:
            return ast.parse(text, _ORIGIN).body
        except (SyntaxError, ValueError):
            return None
        except (RecursionError, MemoryError) as error:
            raise InputError("It is too complex to parse.") from error
