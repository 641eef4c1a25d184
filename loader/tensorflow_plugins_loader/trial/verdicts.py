"""What a trial is asked, and what it answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from ..plugin import Registered

MARK = b"tensorflow-plugins trial: "
"""Starts each line of the child's that is an answer, and not a library's output."""

Stage = Literal["read", "start", "link", "init", "describe"]


@dataclass(frozen=True)
class TrialPlugin:
    name: str
    libraries: tuple[str, ...]
    after: tuple[str, ...] = ()
    """All that it must follow, directly or not."""


@dataclass(frozen=True)
class Pass:
    kinds: tuple[str, ...] = ()
    registered: Registered = field(default_factory=Registered)

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Pass:
        names = {field: tuple(names) for field, names in value["registered"].items()}
        return cls(tuple(value["kinds"]), Registered(**names))


@dataclass(frozen=True)
class LoadFault:
    """How a library failed: with an error, by ending the process, or by taking too long."""

    stage: Stage
    library: str = ""
    message: str = ""
    """The error, or the last words of the process."""
    exit_status: int | None = None
    """Negative for a signal."""
    timeout: float | None = None


@dataclass(frozen=True)
class PluginConflict:
    """A plugin that passes alone, but not after `rival`."""

    rival: str
    shared: str | None = None
    """Words for what both register, if that is the cause."""
    message: str = ""


TrialVerdict = Pass | LoadFault | PluginConflict


@dataclass
class Attempt:
    """What one child process found."""

    passed: dict[str, Pass] = field(default_factory=dict)
    unlinked: dict[str, LoadFault] = field(default_factory=dict)
    """These failed before any of their code ran, so the child went on."""
    culprit: tuple[str, LoadFault] | None = None
    """The candidate at which the child stopped."""
