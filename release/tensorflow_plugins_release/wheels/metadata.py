"""METADATA and PKG-INFO, edited as bytes.

Strict parsers reject many published files, and writing a parsed one back changes its other lines.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

# As in the `email` parser that installers use, the headers end at the first line that is neither
# a header nor indented. A description's own "Version:" lines lie beyond it.
_BOM = rb"(?:\xef\xbb\xbf)?"
_END_OF_HEADERS = re.compile(rb"[\r\n](?![ \t]|(?<=\r)\n|%s[!-9;-~]*:)" % _BOM)
_HEADER = rb"(?i)[\r\n]%s%%s:[ \t]*([^\r\n]*(?:(?:\r\n?|\n)[ \t][^\r\n]*)*)" % _BOM


def header_values(data: bytes, name: str) -> list[str]:
    """The value of each header of that name, unfolded."""
    return [_text(data[start:end]) for start, end in _value_spans(data, name)]


def header_value(data: bytes, name: str) -> str:
    """The value of the first header of that name, or "" if there is none."""
    return next(iter(header_values(data, name)), "")


def edit_headers(data: bytes, name: str, edit: Callable[[str], str]) -> bytes:
    """Pass each value of that header through `edit`. What it leaves equal keeps its bytes."""
    pieces = []
    position = 0
    for start, end in _value_spans(data, name):
        old = _text(data[start:end])
        new = edit(old)
        if new != old:
            if "\n" in new or "\r" in new:
                raise ValueError(f"a {name} header cannot hold a line break: {new!r}")
            pieces += [data[position:start], new.encode("utf-8", "surrogateescape")]
            position = end
    return b"".join([*pieces, data[position:]])


def _value_spans(data: bytes, name: str) -> Iterator[tuple[int, int]]:
    if data.startswith((b" ", b"\t")):
        return
    text = b"\n" + data  # The patterns start at a line break, which makes them quick to search for.
    end = _END_OF_HEADERS.search(text)
    pattern = re.compile(_HEADER % name.encode())
    for header in pattern.finditer(text, 0, end.start() if end else len(text)):
        yield header.start(1) - 1, header.end(1) - 1


def _text(value: bytes) -> str:
    return value.translate(None, b"\r\n").strip().decode("utf-8", "surrogateescape")
