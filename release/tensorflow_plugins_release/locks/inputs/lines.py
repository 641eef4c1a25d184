"""The lines of a requirements file, as pip joins them and strips their comments."""

from __future__ import annotations

import codecs
import os
import re
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small
from tensorflow_plugins_loader.support.text import printable

from ...index_old.credentials import redact
from ...index_old.project_settings import VARIABLE

_COMMENT = re.compile(r"#(?<!\S#)")
_VARIABLE = re.compile(VARIABLE)
_OPTION = re.compile(r"(?:^|\s)-")
_SHOWN_CHARACTERS = 200
MAX_LINE_CHARACTERS = 100_000


class Line(NamedTuple):
    """A logical line of an input or a lock, or one requirement of a pyproject.toml."""

    place: str
    """The file and line, or the table of pyproject.toml."""
    text: str
    comments: list[str]
    """What follows each `#`, from this line up to the next that is not a comment."""

    @property
    def variables(self) -> dict[str, str]:
        """The `${VARIABLES}` of the line with their values, which are empty where not set."""
        return {name: os.environ.get(name, "") for name in _VARIABLE.findall(self.text)}

    def expanded(self) -> str:
        return _VARIABLE.sub(lambda match: os.environ.get(match[1]) or match[0], self.text)

    def require_variables(self) -> None:
        if unset := [name for name, value in self.variables.items() if not value]:
            raise self.error(f"The variable {unset[0]} is not set.")

    def error(self, cause: str) -> InputError:
        """An error that shows the line as it is written, less any credentials."""
        text = printable(redact(self.text)[:_SHOWN_CHARACTERS].replace("\t", " "))
        return InputError(f"{self.place}: {text}\n{cause}")


def read_text(path: Path) -> str:
    data = read_small(path)
    # PowerShell's ">" writes UTF-16. Requirements are ASCII, so odd bytes only hurt comments.
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not text in UTF-8, or in UTF-16 with a byte order mark.")
    return text


def logical_lines(text: str, origin: object) -> list[Line]:
    lines: list[Line] = []
    pending: list[str] = []
    # The blank line ends a continuation that the file leaves open.
    for number, physical in enumerate([*text.splitlines(), ""], 1):
        if physical.lstrip().startswith("#"):
            physical = f" {physical}"
        elif physical.endswith("\\"):
            pending.append(physical.strip("\\"))
            continue
        joined = "".join([*pending, physical])
        content, *comment = _COMMENT.split(joined, maxsplit=1)
        if len(content) > MAX_LINE_CHARACTERS:
            limit = f"{MAX_LINE_CHARACTERS:,} characters"
            raise InputError(f"{origin}:{number}: the line is over the limit of {limit}.")
        if content := content.strip():
            lines.append(Line(f"{origin}:{number - len(pending)}", content, []))
        if lines:
            lines[-1].comments.extend(comment)
        pending.clear()
    return lines


def split_options(text: str) -> tuple[str, str]:
    """A line's requirement, and the options after it. Either may be empty."""
    start = _OPTION.search(text)
    return (text[: start.start()].strip(), text[start.start() :]) if start else (text, "")
