"""Where a value stands in a TOML file, setup.cfg or meson.build, so that only it is rewritten."""

from __future__ import annotations

import re
from typing import Any

from tensorflow_plugins_loader.support.files import parse_toml

from .places import Spot
from .python_text import Edit, apply_edits


def lookup(table: object, dotted_key: str) -> Any:
    """The value at a key such as "tool.poetry.version", or None."""
    for key in dotted_key.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table


def toml_string(data: bytes, table: dict[str, Any], dotted_key: str) -> Spot | None:
    """The spot of a string in `data`, which parses to `table`."""
    value = lookup(table, dotted_key)
    if not isinstance(value, str):
        return None
    quoted = rb"""(?<=["'])%s(?=["'])""" % re.escape(value.encode())
    spots = [Spot(dotted_key, *match.span()) for match in re.finditer(quoted, data)]
    if len(spots) > 1:
        # TOML parsers give no positions. Number the equal strings and see which one it reads.
        numbered = apply_edits(data, (Edit(s.end, s.end, f" {n}") for n, s in enumerate(spots)))
        number = str(lookup(parse_toml(numbered, "pyproject.toml"), dotted_key))[len(value) :]
        spots = [spots[int(number)]] if number.strip().isdigit() else []
    return spots[0] if spots else None


def setup_cfg_option(data: bytes, section: str, key: str) -> Spot | None:
    """The spot of the first line of an option's value."""
    body = re.search(rb"(?ms)^(?:\xef\xbb\xbf)?\[%s\](.*?)(?=^\[|\Z)" % section.encode(), data)
    line = re.compile(rb"(?mi)^%s[ \t]*[=:](?:[ \t]*\r?\n(?=[ \t]))?[ \t]*(\S.*)" % key.encode())
    if match := body and line.search(data, *body.span(1)):
        return Spot(f"{section}.{key}", match.start(1), match.start(1) + len(match[1].rstrip()))
    return None


def setup_cfg_value(data: bytes, key: str) -> Spot | None:
    """The spot of a plain value under `[metadata]`; none for `attr:` and `file:`."""
    spot = setup_cfg_option(data, "metadata", key)
    return spot if spot and re.fullmatch(r"[\w.!+-]+", spot.text(data)) else None


def meson_version(data: bytes) -> Spot | None:
    """The spot of `version:` in the `project()` call of meson.build."""
    match = re.search(rb"(?m)^project\s*\([^()]*?\bversion\s*:\s*'([\w.!+-]+)'", data)
    return match and Spot("version", *match.span(1))
