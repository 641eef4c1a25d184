"""What `lock` and `check_locks` return."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from .options import shown


class PinChange(NamedTuple):
    """How the pins of one package changed."""

    name: str
    kind: str
    """"added", "removed", "moved", or "rehashed" where only the set of files differs."""
    old: tuple[str, ...]
    new: tuple[str, ...]

    def __str__(self) -> str:
        versions = (self.old, self.new) if self.kind == "moved" else (self.new or self.old,)
        return f"{self.kind} {self.name} {' -> '.join(map(', '.join, versions))}"


class Locked(NamedTuple):
    """One lock, as it now is."""

    path: Path
    target: str
    pins: tuple[str, ...]
    changes: tuple[PinChange, ...]
    notes: tuple[str, ...]
    written: bool
    """False if the files already had these bytes."""
    pylock: Path | None


class LockProblem(NamedTuple):
    lock: Path
    kind: str
    """A stable word for the kind of problem."""
    name: str
    """The package, or "" for a problem of the whole lock."""
    message: str

    def __str__(self) -> str:
        return f"{shown(self.lock)}: {self.message}"


class LockCheck(NamedTuple):
    locks: tuple[Path, ...]
    problems: tuple[LockProblem, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.problems


Discrepancy = tuple[str, str, str]
"""A problem's kind, name and message, before it is tied to a lock."""
