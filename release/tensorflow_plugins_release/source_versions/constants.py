"""Named constants in C, Python and Bazel sources, and which of them make up a version."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from tensorflow_plugins_loader.support.errors import InputError

from ..versions import try_version
from .evaluation import computed_version, evaluate, module_constants
from .places import PARTS, WHOLE, Spot
from .python_text import ParsedModule
from .version_files import is_version_name

MAX_CONSTANTS = 1000

# Comments and strings are matched only to be stepped over. Each repeated group has a bound,
# because `re` takes memory for every repetition.
_C_SOURCE = rb"""(?mx)
    /\*(?s:.*?)(?:\*/|\Z) | //[^\r\n]* | "[^"\\\r\n]*(?:\\.[^"\\\r\n]*){0,9999}"?
  | (?:^(?:\xef\xbb\xbf)?|(?<=\r)) [ \t]* \# [ \t]* define [ \t]+ (?P<name>\w+)
    (?=[ \t\\]) [ \t]* (?:\\\r?\n[ \t]*){0,9}
    \(? (?: "(?P<text>[^"\\\r\n]*)" | (?P<number>[0-9]+(?:\.[0-9]+){0,9})[uUlL]* ) \)?
    (?= [ \t]* (?:/[/*]|[\r\n]|\Z) )
"""
_ROLES = {
    "MAJOR": "major",
    "MINOR": "minor",
    "PATCH": "patch",
    "PATCHLEVEL": "patch",
    "MICRO": "patch",
    "SUFFIX": "suffix",
}
_VERSION_WORDS = {"VERSION", "VER"}
_FILLERS = {*_VERSION_WORDS, *_ROLES, "STRING", "STR", ""}


def c_defines(data: bytes) -> Iterator[Spot]:
    """Each `#define` of one string or number."""
    for match in re.finditer(_C_SOURCE, data):
        if match["name"]:
            value = "text" if match["number"] is None else "number"
            # Unquoted, 1.2.3 is there to be made a string of; a suffix would not survive that.
            yield Spot(
                match["name"].decode(), *match.span(value), "c" if value == "text" else "numbers"
            )


def assignments(data: bytes, spelling: str, name: str | None = None) -> Iterator[Spot]:
    """The top-level constants of Python or Starlark that may be `name`, or hold a version."""
    parsed = ParsedModule(data, map(str.lower, [*_VERSION_WORDS, *_ROLES, name or "version"]))
    for assigned, value, conditional in parsed.assignments:
        if not conditional and (span := _plain_span(parsed, value)):
            yield Spot(assigned, *span, spelling)


def setup_argument(data: bytes, name: str) -> Spot | None:
    """The spot of a plain keyword argument of `setup()`."""
    parsed = ParsedModule(data, ["setup"])
    spans = (_plain_span(parsed, value) for value in _setup_arguments(parsed, name))
    return next((Spot(name, *span) for span in spans if span), None)


def setup_value(data: bytes, name: str) -> object:
    """The value of a keyword argument of `setup()`, if constants settle it."""
    parsed = ParsedModule(data, ["setup", name])
    known = module_constants(parsed, {})
    return next((evaluate(value, known) for value in _setup_arguments(parsed, name)), None)


def tuple_spots(data: bytes) -> list[Spot]:
    """The numbers of a tuple such as `version_info`, if `__version__` is made of those alone."""
    parsed = ParsedModule(data, ["version"], definitions=False)
    computed = computed_version(parsed)
    for name, value, conditional in parsed.assignments:
        items = value.args if isinstance(value, ast.Call) else getattr(value, "elts", [])
        values = [getattr(item, "value", None) for item in items]
        numbers = list(takewhile(lambda number: type(number) is int, values[: len(PARTS)]))
        if is_version_name(name, "") and numbers[1:] and not conditional:
            is_final = computed is None and values[len(numbers) :] == ["final", 0]
            if is_final or computed == ".".join(map(str, numbers)):
                pairs = zip(items, PARTS[: len(numbers)], strict=False)
                return [Spot(name, *parsed.span(item), part) for item, part in pairs]
    return []


def families(data: bytes, constants: Iterable[Spot]) -> dict[str, list[Spot]]:
    """The constants that make up a version, by what their names hold besides their role.

    TF_MAJOR_VERSION, TF_VERSION_MINOR and TF_VERSION_STRING are all of the family "TF".
    """
    found: dict[str, list[Spot]] = {}
    for constant in constants:
        words = constant.name.upper().split("_")
        role = next((_ROLES[word] for word in words if word in _ROLES), None)
        text = constant.text(data)
        if role in PARTS:
            fits = text.isascii() and text.isdigit()
        else:
            whole = "." in text and try_version(text) is not None
            fits = bool(_VERSION_WORDS.intersection(words)) and (role == "suffix" or whole)
        if fits:
            family = "_".join(word for word in words if word not in _FILLERS)
            found.setdefault(family, []).append(
                constant._replace(spelling=role or constant.spelling)
            )
    return {
        family: spots
        for family, spots in found.items()
        if any(spot.spelling in (*WHOLE, "major") for spot in spots)
    }


def as_used(data: bytes, spots: list[Spot]) -> Iterator[Spot]:
    """Give each constant the spelling that its use calls for: one that is split takes no suffix."""
    calls = rb"""(?<![\w.])(\w+)\.(split(?=\(["']\.["'])|replace(?=\(["']-["']))"""
    uses = set(re.findall(calls, data)) if spots else set()
    for spot in spots:
        name, spelling = spot.name.encode(), spot.spelling
        if spelling == "c" and (name, b"split") in uses:
            spelling = "numbers"
        elif spelling == "python" and ("-" in spot.text(data) or (name, b"replace") in uses):
            spelling = "c"
        yield spot._replace(spelling=spelling)


def candidates(constants: Iterable[Spot], name: str | None) -> list[Spot]:
    """The constants that are called `name`, or are named as if they had to do with a version."""
    words = {*_VERSION_WORDS, *_ROLES}
    named = (
        c for c in constants if c.name == name or words.intersection(c.name.upper().split("_"))
    )
    found = list(islice(named, MAX_CONSTANTS + 1))
    if len(found) > MAX_CONSTANTS:
        raise InputError(f"It is over the limit of {MAX_CONSTANTS:,} version constants.")
    return found


def _setup_arguments(parsed: ParsedModule, name: str) -> Iterator[ast.expr]:
    for node in parsed.nodes():
        match node:
            case ast.Call(ast.Name("setup") | ast.Attribute(attr="setup"), keywords=keywords):
                yield from (keyword.value for keyword in keywords if keyword.arg == name)


def _plain_span(parsed: ParsedModule, node: ast.expr) -> tuple[int, int] | None:
    """Where the value of a string or number stands, if it is written out in one piece."""
    if not isinstance(node, ast.Constant) or type(node.value) not in (str, int):
        return None
    literal = re.compile(rb"""[ur]?("{3}|'{3}|["']|)([\w.!+-]*)\1""")
    plain = literal.fullmatch(parsed.data, *parsed.span(node))
    return plain.span(2) if plain else None
