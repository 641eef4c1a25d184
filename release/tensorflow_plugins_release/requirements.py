"""Requirements and their markers. `packaging` parses, joins and evaluates them.

This module adds what `packaging` lacks: a hashable requirement with normalised names, a way to
edit a requirement's text while keeping its spacing, and partial evaluation of a marker. A marker
is held as text, and an empty one always holds.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, reduce
from typing import TYPE_CHECKING, NamedTuple

from packaging.specifiers import SpecifierSet

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from .platforms import Platform

# packaging's two parsers are imported where they are used. They bring in packaging.tags,
# which `stamp` does not need, and which would add a twentieth to its time on a large wheel.
if TYPE_CHECKING:
    from packaging.markers import Marker

PROJECT_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"

_PARTS = rf"(?s)\s*({PROJECT_NAME})(\s*(?:\[[^\]]*\])?\s*\(?)([^;@)]*)(.*)"
# `packaging` prints every marker in this one spelling.
_EXTRA_CLAUSE = r'extra == "([^"]*)"'
_OPERAND = r"""(?:"[^"]*"|'[^']*'|[\w.]+)"""
_MARKER_TOKEN = rf"[()]|and\b|or\b|{_OPERAND} (?:not in|\S+) {_OPERAND}"
# The machine that evaluates a marker must not show through.
_FIXED_VALUES = {
    "implementation_name": "cpython",
    "platform_python_implementation": "CPython",
    "platform_release": "0",
    "platform_version": "0",
}


class RequirementParts(NamedTuple):
    """A requirement cut into pieces that, joined, give its text with the spacing kept."""

    name: str
    extras: str
    """With its brackets, and the parenthesis that may open the specifier."""
    specifier: str
    rest: str
    """A closing parenthesis, a marker or a URL."""


class Requirement(NamedTuple):
    """A parsed requirement, with its name and extras normalised."""

    name: str
    extras: frozenset[str]
    specifier: SpecifierSet
    url: str = ""
    marker: str = ""
    """As `packaging` prints it. An empty marker always holds."""

    def __str__(self) -> str:
        wants = f" @ {self.url}" if self.url else str(self.specifier)
        return format_requirement(self.name, self.extras, wants, self.marker)


def split_requirement(text: str) -> RequirementParts | None:
    """Cut a requirement for editing, without checking it. None if it starts with no name."""
    match = re.fullmatch(_PARTS, text)
    return RequirementParts(*match.groups()) if match else None


def required_name(text: str) -> str:
    """The normalised name that a requirement starts with, or "" if there is none."""
    parts = split_requirement(text)
    return normalize(parts.name) if parts else ""


def parse_requirement(text: str) -> Requirement:
    """Raises `ValueError`, whose message gives the cause and does not quote the text."""
    from packaging import requirements

    try:
        parsed = requirements.Requirement(text)
        marker = str(parsed.marker or "")
    except (ValueError, RecursionError) as error:
        raise ValueError(str(error).partition("\n")[0]) from None
    extras = frozenset(map(normalize, parsed.extras))
    return Requirement(normalize(parsed.name), extras, parsed.specifier, parsed.url or "", marker)


def valid_requirements(texts: Iterable[str]) -> dict[str, Requirement]:
    """Those that parse, by their text."""
    parsed = {}
    for text in texts:
        with suppress(ValueError):
            parsed[text] = parse_requirement(text)
    return parsed


def format_requirement(name: str, extras: Iterable[str], wants: str, marker: str) -> str:
    """A requirement in PEP 508's form. `wants` is a specifier, or " @ URL"."""
    listed = ",".join(sorted(extras))
    text = f"{name}[{listed}]{wants}" if listed else f"{name}{wants}"
    return f"{text} ; {marker}" if marker else text


def all_of(*markers: str) -> str:
    """The marker that holds where all of these do."""
    return _joined(operator.and_, filter(None, markers))


def any_of(*markers: str) -> str:
    """The marker that holds where any of these does."""
    return _joined(operator.or_, markers) if all(markers) else ""


def marker_holds(marker: str, platform: Platform, python: str) -> bool:
    """Whether a marker holds, with no extras, for a CPython such as "3.11" or "3.11.4"."""
    minor = ".".join(python.split(".")[:2])
    full = f"{minor}.0" if python == minor else python
    values = {"python_version": minor, "python_full_version": full, "implementation_version": full}
    try:
        return not marker or _parsed(marker).evaluate(_FIXED_VALUES | values | platform.values)
    except (KeyError, ValueError, RecursionError) as error:
        raise InputError(f"The marker {marker} cannot be evaluated: {error}") from None


def simplify_marker(marker: str, settle: Callable[[str], bool | None]) -> str | None:
    """A marker without the comparisons that `settle` knows the value of. None if it never holds.

    `packaging` keeps a marker's structure private, so this reads the text that it or uv prints.
    """
    return _simplified(iter(re.findall(_MARKER_TOKEN, marker)), settle)


def extras_in(marker: str) -> frozenset[str]:
    """The extras that a marker, as `packaging` prints it, asks for."""
    return frozenset(normalize(extra) for extra in re.findall(_EXTRA_CLAUSE, marker) if extra)


def depends_on_environment(marker: str) -> bool:
    """Whether a marker, as `packaging` prints it, tests anything but extras."""
    return '"' in re.sub(_EXTRA_CLAUSE, "", marker)


def _simplified(tokens: Iterator[str], settle: Callable[[str], bool | None]) -> str | None:
    """Simplify up to the parenthesis that closes this level. "" is true, and None is false."""
    alternatives: list[list[str | None]] = [[]]
    for token in tokens:
        if token == ")":
            break
        if token == "or":
            alternatives.append([])
        elif token == "(":
            alternatives[-1].append(_simplified(tokens, settle))
        elif token != "and":
            value = settle(token)
            if value is None:
                alternatives[-1].append(token)
            else:
                alternatives[-1].append("" if value else None)
    possible = [all_of(*filter(None, parts)) for parts in alternatives if None not in parts]
    return any_of(*possible) if possible else None


def _joined(join: Callable[[Marker, Marker], Marker], markers: Iterable[str]) -> str:
    """Join with `&` or `|`, which packaging has from 26.1 on: `stamp` must not call this."""
    distinct = list(dict.fromkeys(markers))
    if len(distinct) < 2:
        return "".join(distinct)
    text = str(reduce(join, map(_parsed, distinct)))
    # Locks hold markers in uv's single quotes, and must not change when they are written again.
    has_double_quotes = any('"' in marker for marker in distinct)
    return text if has_double_quotes else text.replace('"', "'")


@cache
def _parsed(marker: str) -> Marker:
    from packaging.markers import Marker

    return Marker(marker)
