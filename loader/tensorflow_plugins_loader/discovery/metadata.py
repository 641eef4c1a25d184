"""Parsing a distribution's metadata files with `importlib.metadata`.

This is the standard library's copy. Importing the separate package replaces the standard finder,
and so would change what `importlib.metadata` does for the user's whole program.
"""

from __future__ import annotations

import importlib.metadata
from contextlib import suppress
from typing import NoReturn

from ..runtime.names import ENTRY_POINT_GROUP


class _OneFile(importlib.metadata.Distribution):
    """A distribution that gives these bytes for whichever file is asked of it."""

    def __init__(self, data: bytes) -> None:
        self._text = data.decode("utf-8-sig", "replace")

    def read_text(self, filename: str) -> str:
        return self._text

    def locate_file(self, path: object) -> NoReturn:
        raise NotImplementedError


def plugin_targets(data: bytes) -> list[tuple[str, str, str | None]]:
    """The name, module and function of each plugin in an entry_points.txt.

    The message of the `ValueError` for a malformed file is meant to follow the file's name.
    """
    with suppress(ValueError, TypeError, AttributeError, AssertionError):
        points = _OneFile(data).entry_points.select(group=ENTRY_POINT_GROUP)
        if all(point.name for point in points):
            return [(point.name, point.module, point.attr) for point in points]
    raise ValueError(
        'has a line that is not of the form "name = module" or "name = module:function"'
    )


def metadata_version(data: bytes) -> str | None:
    """The version in a METADATA or PKG-INFO file."""
    version = _OneFile(data).metadata.json.get("version") if data else None
    return str(version) if version else None
