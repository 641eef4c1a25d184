"""entry_points.txt, read as strictly as PyPI reads it."""

from __future__ import annotations

import configparser
import re
from typing import NamedTuple

SCRIPT_GROUPS = ("console_scripts", "gui_scripts")

_REFERENCE = re.compile(r"([\w.-]+)(?:\s*:\s*([\w.-]+))?(?:\s*\[[^\]]*\])?")


class EntryPoint(NamedTuple):
    group: str
    name: str
    value: str

    @property
    def target(self) -> tuple[str, str | None] | None:
        """The module and the attribute, unless the value is malformed."""
        match = _REFERENCE.fullmatch(self.value)
        return (match[1], match[2]) if match else None

    def __str__(self) -> str:
        return f'"{self.name} = {self.value}"'


def parse_entry_points(data: bytes) -> list[EntryPoint]:
    """Raises `ValueError` with a cause that follows the file's name."""
    parser = configparser.ConfigParser(delimiters=("=",), interpolation=None)
    parser.optionxform = str  # type: ignore[method-assign, assignment]
    try:
        parser.read_string(data.decode(), "entry_points.txt")
    except UnicodeDecodeError as error:
        raise ValueError("is not UTF-8") from error
    except configparser.Error as error:
        raise ValueError(f"does not parse: {' '.join(error.message.split())}") from error
    return [
        EntryPoint(group, name, value)
        for group in parser.sections()
        for name, value in parser.items(group)
    ]
