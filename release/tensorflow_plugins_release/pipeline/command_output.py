"""Picking from a command's output the lines that explain its failure."""

from __future__ import annotations

import re
from collections import deque

from tensorflow_plugins_loader.support.text import shortened

_LAST_LINES = 20
_CAUSE_LINES = 15
_LINES_AFTER_CAUSE = 2
_LAST_FRAMES = 3
_MAX_WIDTH = 400

# How GCC, Clang, MSVC, rustc, linkers, Cython, CMake and Meson report an error.
_CAUSE = re.compile(
    r"(?i:\berror)(\[\w+\]| [A-Z]+\d+| at \S+ \(\w+\))?:|undefined reference|cannot find -l"
    r"|\.p(yx|xd):\d+:\d+: "
)
_FRAME = re.compile(r'  File ".*", line \d+')


class Excerpt:
    """Takes each line of the output, and keeps the first errors and the last lines.

    A compiler's message is often followed by hundreds of lines from the tools that ran it.
    """

    def __init__(self) -> None:
        self._count = 0
        self._causes: dict[int, str] = {}
        self._cause_ends = -1
        self._last: deque[tuple[int, str]] = deque(maxlen=_LAST_LINES)
        self._frames: deque[list[tuple[int, str]]] = deque(maxlen=_LAST_FRAMES)

    def add(self, line: str) -> None:
        if not line.strip():
            return
        self._count += 1
        numbered = (self._count, shortened(line, _MAX_WIDTH))
        if _FRAME.match(line):
            self._frames.append([numbered])
        elif self._frames and line.startswith("    "):
            self._frames[-1][2:] = [numbered]
        else:
            self._end_traceback()
            self._last.append(numbered)
            if _CAUSE.search(line):
                self._cause_ends = self._count + _LINES_AFTER_CAUSE
            if self._count <= self._cause_ends and len(self._causes) < _CAUSE_LINES:
                self._causes.update([numbered])

    def lines(self) -> list[str]:
        """The kept lines in their order, with "..." where others were left out."""
        self._end_traceback()
        kept = {**self._causes, **dict(self._last)}
        shown = []
        for number in sorted(kept):
            if number > 1 and number - 1 not in kept:
                shown.append("...")
            shown.append(kept[number])
        return shown

    def _end_traceback(self) -> None:
        while self._frames:
            self._last.extend(self._frames.popleft())
