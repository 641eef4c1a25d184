"""The lines that pass between the loader and the trial's child.

Both run the same Python, so values are marshalled: importing `json` would slow the child's start.
"""

from __future__ import annotations

import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MARK = b"tensorflow-plugins trial: "


def encode(value: Any) -> bytes:
    """One line. A library's output shares the child's pipe, and may have left a line open."""
    return b"\n%s%s\n" % (_MARK, marshal.dumps(value).hex().encode())


def decode(line: bytes) -> Any:
    """The value in a line, or None if a library wrote it, or wrote into the middle of it."""
    if not line.startswith(_MARK):
        return None
    try:
        return marshal.loads(bytes.fromhex(line.removeprefix(_MARK).decode()))
    except (ValueError, EOFError, TypeError):
        return None
