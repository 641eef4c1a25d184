"""The trial of one import. Its first child runs beside TensorFlow's own import."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Collection, Sequence
from functools import cached_property, partial

from ..runtime.dynamic_linker import is_global_symbol, is_open
from ..runtime.link_errors import parse_link_error
from .attempt import RunningAttempt
from .judge import judge
from .program_libraries import any_outside_the_system, open_libraries
from .verdicts import Attempt, LoadFault, Pass, TrialPlugin, TrialVerdict, Unlinked


class Trial:
    def __init__(self, plugins: Sequence[TrialPlugin], tensorflow: str, timeout: float) -> None:
        self._start = partial(RunningAttempt, tensorflow, timeout)
        self._unreadable = {p.name: fault for p in plugins if (fault := _read_fault(p))}
        self._plugins = _without(self._unreadable, plugins)
        self._first = self._start(self._plugins) if self._plugins else None
        own = {os.path.realpath(path) for p in plugins for build in p.builds for path in build}
        self._program_libraries = [
            library
            for library in open_libraries()
            if library not in own and not library.startswith(os.path.join(tensorflow, ""))
        ]

    @cached_property
    def verdicts(self) -> dict[str, TrialVerdict]:
        """Wait for the verdicts. A plugin that must follow one that failed has none."""
        verdicts = judge(self._plugins, self._attempt)
        if any(map(self._may_need_the_programs_libraries, verdicts.values())):
            hangs = [name for name, found in verdicts.items() if getattr(found, "timeout", None)]
            again = partial(self._attempt, preload=self._program_libraries)
            second = judge(_without(hangs, self._plugins), again)
            # The second verdicts are nearer the truth, unless the libraries themselves did harm.
            if _passes(second) >= _passes(verdicts) and not any(map(is_untried, second.values())):
                verdicts |= second
        return verdicts | self._unreadable

    def close(self) -> None:
        if self._first:
            self._first.close()

    def _attempt(
        self, plugins: Sequence[TrialPlugin], tolerant: Collection[str], preload: Sequence[str] = ()
    ) -> Attempt:
        first, self._first = self._first, None
        return (first or self._start(plugins, tolerant, preload)).finish()

    def _may_need_the_programs_libraries(self, verdict: TrialVerdict) -> bool:
        """Whether a plugin may have failed only for want of a library that the program opened.

        Opening those in every trial would be slow in a program that has imported PyTorch, say.
        """
        if isinstance(verdict, Unlinked):
            failures = [parse_link_error(fault.message) for fault in verdict.faults]
            names = [failure.name for failure in failures if failure and failure.name]
            if any(is_global_symbol(name) or is_open(name) for name in names):
                return True
            if all(failure and failure.name and failure.blames_tensorflow for failure in failures):
                return False
        elif not isinstance(verdict, LoadFault) or is_untried(verdict) or verdict.timeout:
            return False
        return any_outside_the_system(self._program_libraries)


def is_untried(verdict: TrialVerdict | None) -> bool:
    """Whether the child failed before it came to any plugin."""
    return isinstance(verdict, LoadFault) and verdict.stage == "start"


def _passes(verdicts: dict[str, TrialVerdict]) -> set[str]:
    return {name for name, verdict in verdicts.items() if isinstance(verdict, Pass)}


def _without(names: Collection[str], plugins: Sequence[TrialPlugin]) -> list[TrialPlugin]:
    return [plugin for plugin in plugins if set(names).isdisjoint((plugin.name, *plugin.after))]


def _read_fault(plugin: TrialPlugin) -> LoadFault | None:
    for library in (library for build in plugin.builds for library in build):
        if fault := unreadable(library):
            return fault
    return None


def unreadable(library: str) -> LoadFault | None:
    """Why a file cannot be read, if it cannot. The linker would wait for ever on a pipe."""
    try:
        if not stat.S_ISREG(os.stat(library).st_mode):
            raise OSError(errno.EINVAL, "Not a regular file")
        with open(library, "rb"):
            return None
    except OSError as error:
        return LoadFault("read", library, error.strerror or str(error))
