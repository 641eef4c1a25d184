"""The pip commands that a message advises, written so that they can be pasted into a shell."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Collection, Sequence


def to_uninstall(installed: Collection[str], new: Collection[str]) -> tuple[str, ...]:
    """The flavours to uninstall before installing `new` ones. They share files, so all or none."""
    return () if set(installed) <= set(new) else tuple(installed)


def pip_commands(install: Sequence[str], uninstall: Sequence[str] = ()) -> list[str]:
    """The commands to run, in order."""
    steps = {"pip uninstall -y": uninstall, "pip install": install}
    return [" ".join([start, *map(_quoted, words)]) for start, words in steps.items() if words]


def _quoted(word: str) -> str:
    """Double quotes where they will do, since cmd.exe knows no others."""
    if re.fullmatch(r"[\w+=:./-]+", word):
        return word
    is_expanded = sys.platform != "win32" and re.search(r'[$`\\"]|!(?!=)', word)
    return shlex.quote(word) if is_expanded else f'"{word}"'
