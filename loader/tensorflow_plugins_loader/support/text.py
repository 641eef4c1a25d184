"""Safely showing text that comes from a file, a path or another program."""

import re
import shlex
import sys
from collections.abc import Sequence


def printable(text: str) -> str:
    """The text on one line, with control characters escaped so that it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def printable_lines(text: str) -> str:
    """Like `printable`, for text whose line breaks and tabs are meant."""
    return "\n".join(map(printable, text.replace("\r\n", "\n").expandtabs().split("\n")))


def shortened(text: str, limit: int) -> str:
    """The text, or its start and end where it is longer than `limit`."""
    return text if len(text) <= limit else f"{text[: limit // 2]}...{text[-limit // 2 :]}"


def first_few(names: Sequence[str], limit: int = 5) -> str:
    """A list for a message: "a, b, c", or "a, b and 4 more" where it is over `limit`."""
    shown = ", ".join(names[:limit])
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown


def quoted(word: str) -> str:
    """A word of a command to paste. Double quotes where they will do: cmd.exe knows no others."""
    if re.fullmatch(r"[\w+=:./-]+", word):
        return word
    is_expanded = sys.platform != "win32" and re.search(r'[$`\\"]|!(?!=)', word)
    return shlex.quote(word) if is_expanded else f'"{word}"'


def shell_line(words: list[str]) -> str:
    """A command to paste, with each word quoted as it needs."""
    return " ".join(map(quoted, words))
