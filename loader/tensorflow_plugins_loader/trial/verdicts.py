"""The verdicts of a trial, and the search that finds the plugin to blame.

An attempt loads all the plugins in one child process, and one is enough when all are good. If the
child dies, `judge` tries the suspect alone, to tell a bad plugin from a conflict between two, and
then the rest again without it. It starts no process itself: it is given a function that does.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
        shown = set(kinds)
        if registered.ops:
            shown.add("ops")
        if registered.schemes:
            shown.add("filesystem")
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


Try = Callable[[Sequence[TrialPlugin], Collection[str]], Attempt]
"""Loads plugins in a fresh process; those named may define an op that exists."""


@dataclass(frozen=True)
class _Suspect:
    """A plugin that passes alone, and failed after the `company`."""

    plugin: TrialPlugin
    company: list[TrialPlugin]
    fault: LoadFault
    alone: Pass


def judge(plugins: Sequence[TrialPlugin], attempt: Try) -> dict[str, TrialVerdict]:
    """A verdict for each plugin, except those that must follow one that failed."""
    failed: dict[str, TrialVerdict] = {}
    link_faults: dict[str, tuple[LoadFault, ...]] = {plugin.name: () for plugin in plugins}
    suspects: list[_Suspect] = []
    tolerant: set[str] = set()
    while True:
        # Each build that did not link has left one fault, so the next build is tried.
        remaining = [
            replace(plugin, builds=plugin.builds[len(link_faults[plugin.name]) :])
            for plugin in plugins
            if failed.keys().isdisjoint((plugin.name, *plugin.after))
        ]
        result = attempt(remaining, tolerant) if remaining else Attempt()
        for name, link_fault in result.unlinked.items():
            link_faults[name] += (link_fault,)
        failed |= {
            plugin.name: Unlinked(link_faults[plugin.name])
            for plugin in plugins
            if len(link_faults[plugin.name]) == len(plugin.builds)
        }
        if result.culprit is None:
            # Go on if a plugin has another build to try, or kept the child from the rest.
            if any(name not in failed or not result.is_complete for name in result.unlinked):
                continue
            break
        name, fault = result.culprit
        if fault.stage == "start":
            return {plugin.name: fault for plugin in remaining} | failed
        suspect = _try_alone(remaining, result, attempt)
        if suspect and name not in tolerant and _redefines_stock_op(suspect, result.passed):
            tolerant.add(name)
            continue
        failed[name] = fault
        if suspect:
            suspects.append(suspect)

    for suspect in suspects:
        failed[suspect.plugin.name] = _conflict(suspect, result.passed, attempt, tolerant)
    passed = {
        name: replace(found, build=len(link_faults[name])) for name, found in result.passed.items()
    }
    return passed | failed


def _try_alone(remaining: Sequence[TrialPlugin], result: Attempt, attempt: Try) -> _Suspect | None:
    """The culprit of an attempt as a suspect, if it passes without the plugins before it."""
    assert result.culprit
    name, fault = result.culprit
    position = [plugin.name for plugin in remaining].index(name)
    plugin = remaining[position]
    company = [other for other in remaining[:position] if other.name in result.passed]
    if not company or fault.timeout:  # Nobody should wait for a hang twice.
        return None
    needed = [other for other in company if other.name in plugin.after]
    alone = attempt([*needed, plugin], {other.name for other in (*needed, plugin)})
    return _Suspect(plugin, company, fault, alone.passed[name]) if name in alone.passed else None


def _redefines_stock_op(suspect: _Suspect, passed: Mapping[str, Pass]) -> bool:
    """Whether it may have died for an op of TensorFlow's own, which a real load forgives."""
    taken = {op for result in passed.values() for op in result.registered.ops}
    died_opening = suspect.fault.stage == "link"
    return died_opening and bool(taken) and taken.isdisjoint(suspect.alone.registered.ops)


def _conflict(
    suspect: _Suspect, passed: Mapping[str, Pass], attempt: Try, tolerant: Collection[str]
) -> PluginConflict:
    """Find the suspect's rival: by a name that both register, or else by bisection."""
    company = suspect.company
    for other in company:
        theirs = passed.get(other.name, Pass()).registered
        shared = suspect.alone.registered.shared_with(theirs)
        if shared:
            return PluginConflict(other.name, shared)

    def fails_after(last: int) -> bool:
        return attempt([*company[: last + 1], suspect.plugin], tolerant).culprit is not None

    rival = company[bisect_left(range(len(company) - 1), True, key=fails_after)]
    return PluginConflict(rival.name, message=suspect.fault.message)
