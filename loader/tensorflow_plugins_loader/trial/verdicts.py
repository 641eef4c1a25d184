"""What a trial is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from ..plugin import Registered
from ..runtime.names import KINDS

Stage = Literal["read", "start", "link", "init", "describe"]


@dataclass(frozen=True)
class TrialPlugin:
    name: str
    builds: tuple[tuple[str, ...], ...]
    """The sets of libraries to try in turn, until one links. Most plugins have one."""
    after: tuple[str, ...] = ()
    """All the plugins that it must follow, directly or not."""


@dataclass(frozen=True)
class Pass:
    """A plugin loaded, and this is what it added."""

    kinds: tuple[str, ...] = ()
    registered: Registered = field(default_factory=Registered)
    build: int = 0
    """The index of the build that linked."""

    @classmethod
    def of(cls, kinds: Iterable[str], **names: Iterable[str]) -> Pass:
        """From the kinds that exports and kernels show, and the fields of `Registered`."""
        registered = Registered().plus(**names)
        shown = {*kinds, registered.ops and "ops", registered.schemes and "filesystem"}
        return cls(tuple(kind for kind in KINDS if kind in shown), registered)


@dataclass(frozen=True)
class LoadFault:
    """How a library failed: with an error, by ending the process, or by taking too long.

    At the stage "start", it is the child that failed, and the plugin has not been tried.
    """

    stage: Stage
    library: str = ""
    message: str = ""
    """The error, or the last line that the process printed."""
    ending: Literal["error", "exit", "crash"] = "error"
    exit_status: int | None = None
    """Negative for a signal. It is unknown if the program ignores SIGCHLD or collects children."""
    timeout: float | None = None


@dataclass(frozen=True)
class Unlinked:
    """The linker refused a library of each of a plugin's builds."""

    faults: tuple[LoadFault, ...]


@dataclass(frozen=True)
class PluginConflict:
    """A plugin that passes alone, but not after `rival`."""

    rival: str
    shared: str | None = None
    """Words for what both register, if that is the cause."""
    message: str = ""


TrialVerdict = Pass | LoadFault | Unlinked | PluginConflict


@dataclass
class Attempt:
    """What one child process found, with the first build of each plugin."""

    passed: dict[str, Pass] = field(default_factory=dict)
    unlinked: dict[str, LoadFault] = field(default_factory=dict)
    culprit: tuple[str, LoadFault] | None = None
    """The plugin that stopped the child."""
    is_complete: bool = True
    """False if the child left off, because only some of a plugin's libraries linked."""
