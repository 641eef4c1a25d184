"""Parsing and combining requirements and their markers.

Importing `packaging.requirements` takes a third of an offline check, so the one pattern here reads
what it can. A property test holds it to `packaging`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from tensorflow_plugins_loader.support.names import normalize

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

PROJECT_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"

_PARTS = rf"(?s)\s*({PROJECT_NAME})(\s*(?:\[[^\]]*\])?\s*\(?)([^;@)]*)(.*)"
# `packaging` prints every marker in this one spelling.
_EXTRA_CLAUSE = r'extra == "([^"]*)"'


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
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    parts = split_requirement(text)
    if parts and _is_plain(parts):
        with suppress(InvalidSpecifier):
            return Requirement(normalize(parts.name), frozenset(), SpecifierSet(parts.specifier))
    from packaging import requirements

    try:
        parsed = requirements.Requirement(text)
        marker = str(parsed.marker or "")
    except (ValueError, RecursionError) as error:
        raise ValueError(str(error).partition("\n")[0]) from None
    extras = frozenset(map(normalize, parsed.extras))
    return Requirement(normalize(parsed.name), extras, parsed.specifier, parsed.url or "", marker)


def format_requirement(name: str, extras: Iterable[str], wants: str, marker: str) -> str:
    """A requirement in PEP 508's form. `wants` is a specifier, or " @ URL"."""
    listed = ",".join(sorted(extras))
    return name + (f"[{listed}]" if listed else "") + wants + (f" ; {marker}" if marker else "")


def all_of(*markers: str) -> str:
    """The marker that holds where all of these do. An empty one always holds."""
    present = list(dict.fromkeys(filter(None, markers)))
    return " and ".join(f"({it})" if " or " in it and present[1:] else it for it in present)


def extras_in(marker: str) -> frozenset[str]:
    """The extras that a marker, as `packaging` prints it, asks for."""
    return frozenset(normalize(extra) for extra in re.findall(_EXTRA_CLAUSE, marker) if extra)


def depends_on_environment(marker: str) -> bool:
    """Whether a marker, as `packaging` prints it, tests anything but extras."""
    return '"' in re.sub(_EXTRA_CLAUSE, "", marker)


def _is_plain(parts: RequirementParts) -> bool:
    """Whether it is only a name and versions, as most requirements are."""
    if parts.extras.strip(" ") or parts.rest:
        return False
    return re.fullmatch(r"([<>=!~]=?[ ]?\d[\w.*+!]*(, ?(?!$)|$))*", parts.specifier) is not None
