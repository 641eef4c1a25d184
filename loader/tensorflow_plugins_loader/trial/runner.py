"""Running a trial: starting the children, and turning what they print into results.

The first child runs beside TensorFlow's own import, and is only waited for afterwards. A fresh
child lacks the libraries that the program has opened, so where those may explain a failure, the
plugins get a second trial with them.
"""

from __future__ import annotations

import os
import re
import stat
import sys
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from importlib.machinery import EXTENSION_SUFFIXES
from time import monotonic
from typing import Any

from ..runtime.dynamic_linker import is_global_symbol, is_open, loaded_files
from ..runtime.libraries import is_library_name
from ..runtime.link_errors import parse_link_error
from ..support.processes import is_crash
from .child import CRASH_REPORT, CRASH_SIGNALS, decode, encode
from .process import ChildProcess, child_command, child_variables
from .verdicts import Attempt, LoadFault, Pass, TrialPlugin, TrialVerdict, Unlinked, judge

START_SECONDS = 300.0
"""For opening TensorFlow, which is no plugin's doing and is slow on a busy network disk."""
EXIT_SECONDS = 5.0
"""For the exit handlers, and for the second call of an init function."""
_KILL_SECONDS = 1.0
_TICK = 0.02
_LONGEST_TICK = 0.25
_MAX_LINE_BYTES = 1 << 20
_CHATTER = re.compile(rb"WARNING: All log messages before absl|I\d{4} |[-\d]+ [:.\d]+: I ")
_FATAL_LINE = re.compile(r"(?:^F\d{4}|: F ).*?\] (.*)")
_STATUS = re.compile(r"(?:[Ss]tatus: | is OK \()[A-Z_]+: (.+?)(?:\) ?)?$", re.MULTILINE)


class Trial:
    """The trial of one import. Creating it starts the first child."""

    def __init__(self, plugins: Sequence[TrialPlugin], tensorflow: str, timeout: float) -> None:
        self._start = partial(RunningAttempt, tensorflow, timeout)
        self._unreadable: dict[str, LoadFault] = {}
        own: set[str] = set()
        for plugin in plugins:
            libraries = [library for build in plugin.builds for library in build]
            own.update(map(os.path.realpath, libraries))
            fault = first_unreadable(libraries)
            if fault:
                self._unreadable[plugin.name] = fault
        self._plugins = _without(self._unreadable, plugins)
        self._first = self._start(self._plugins) if self._plugins else None
        self._program_libraries = [
            library
            for library in _open_libraries()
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
        return _any_outside_the_system(self._program_libraries)


def is_untried(verdict: TrialVerdict | None) -> bool:
    """Whether the child failed before it came to any plugin."""
    return isinstance(verdict, LoadFault) and verdict.stage == "start"


def _passes(verdicts: dict[str, TrialVerdict]) -> set[str]:
    return {name for name, verdict in verdicts.items() if isinstance(verdict, Pass)}


def _without(names: Collection[str], plugins: Sequence[TrialPlugin]) -> list[TrialPlugin]:
    return [plugin for plugin in plugins if set(names).isdisjoint((plugin.name, *plugin.after))]


def first_unreadable(libraries: Iterable[str]) -> LoadFault | None:
    """The fault of the first file that cannot be read. The linker would wait for ever on a pipe."""
    for library in libraries:
        try:
            if not stat.S_ISREG(os.stat(library).st_mode):
                return LoadFault("read", library, "Not a regular file")
            open(library, "rb").close()
        except OSError as error:
            return LoadFault("read", library, error.strerror or str(error))
    return None


def _open_libraries() -> list[str]:
    """The files of the libraries in this process, but for Python's extension modules."""
    with suppress(Exception):  # Without them, a plugin only loses its second chance.
        # The last suffix is a bare ".so" on Linux and macOS, which other libraries have too.
        modules = (*EXTENSION_SUFFIXES[:-1], ".pyd")
        files = dict.fromkeys(loaded_files())
        return [file for file in files if is_library_name(file) and not file.endswith(modules)]
    return []


def _any_outside_the_system(libraries: Iterable[str]) -> bool:
    """Whether one of them is neither the system's nor Python's, and so may not be found by name."""
    folders = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/System", sys.base_exec_prefix]
    folders += filter(None, [os.environ.get("SYSTEMROOT")])
    prefixes = tuple(os.path.normcase(os.path.join(folder, "")) for folder in folders)
    return any(
        not os.path.normcase(library).startswith(prefixes) or "-packages" in library
        for library in libraries
    )


class RunningAttempt:
    """A child that loads the first build of each plugin. It needs no attention until `finish`."""

    def __init__(
        self,
        tensorflow: str,
        timeout: float,
        plugins: Sequence[TrialPlugin],
        tolerant: Collection[str] = (),
        preload: Sequence[str] = (),
    ) -> None:
        """The `tolerant` plugins may define an op that exists. `preload` is opened before any."""
        self._result = Attempt()
        self._timeout = timeout
        self._name = ""
        self._step = LoadFault("start")
        self._seconds_left = max(timeout, START_SECONDS)
        self._output: deque[bytes] = deque(maxlen=100)
        self._open_line = b""
        self._is_decided = False
        self._child: ChildProcess | None = None
        try:
            variables, changes = child_variables()
            dlopen_flags = 0
            if sys.platform != "win32":
                dlopen_flags = sys.getdlopenflags()
            request = {
                "tensorflow": tensorflow,
                "dlopen_flags": dlopen_flags,
                "plugins": [(plugin.name, plugin.builds[0], plugin.after) for plugin in plugins],
                "tolerant": list(tolerant),
                "preload": list(preload),
                "path": [entry for entry in sys.path if type(entry) is str],
                "variables": changes,
            }
            self._child = ChildProcess(child_command(), variables, encode(request))
        except Exception as error:  # An audit hook may raise anything.
            self._decide(message=getattr(error, "strerror", None) or str(error) or repr(error))

    def finish(self) -> Attempt:
        """Wait for the verdicts, and for the child to exit."""
        try:
            while self._child and not self._is_decided:
                self._watch(self._child)
            culprit = self._result.culprit
            is_hanging = culprit is not None and culprit[1].timeout
            if self._child and not is_hanging:
                _wait_for_exit(self._child, EXIT_SECONDS)
        finally:
            self.close()
        return self._result

    def close(self) -> None:
        """End the child and its descendants, if they still run."""
        child, self._child = self._child, None
        if child:
            try:
                if not child.has_ended():
                    child.ask_to_exit()
                    _wait_for_exit(child, _KILL_SECONDS)
            finally:
                child.kill()
                # A process that is stuck in a driver cannot be killed, and must not hold us up.
                _wait_for_exit(child, _KILL_SECONDS)
                child.close()

    def _watch(self, child: ChildProcess) -> None:
        """Read for one tick, and decide the attempt if the child has ended or is out of time."""
        started = monotonic()
        has_ended = child.has_ended()
        if has_ended:
            child.kill()  # Its descendants would keep the pipe open.
        data = child.read(0 if has_ended else _TICK)
        # Time in which this process was suspended, or starved, is not the library's.
        self._seconds_left -= min(monotonic() - started, _LONGEST_TICK)
        *lines, rest = (self._open_line + data).split(b"\n")
        self._open_line = rest[-_MAX_LINE_BYTES:]
        for line in lines:
            if not self._is_decided:
                self._take(line)
        if self._is_decided:
            return
        if has_ended and not data:
            self._take(self._open_line)
            status = child.exit_status
            ending = "crash" if status and is_crash(status) else "exit"
            self._decide(message=last_words(self._output), ending=ending, exit_status=status)
        elif self._seconds_left < 0:
            self._decide(timeout=self._timeout)

    def _take(self, line: bytes) -> None:
        """Handle a line of output: an event, a crash report, or what a library printed."""
        event = decode(line)
        if event:
            self._record(*event)
            return
        line, _, crash = line.partition(CRASH_REPORT)
        if line.strip() and not _CHATTER.match(line):
            self._output.append(line[:1000])
        for word, number in CRASH_SIGNALS.items():
            if crash.startswith(word):
                self._decide(message=last_words(self._output), ending="crash", exit_status=-number)

    def _record(self, event: str, details: dict[str, Any]) -> None:
        result = self._result
        if event == "begin":
            self._name = details["name"]
            self._step = LoadFault(details["stage"], details["library"])
            self._output.clear()
            self._seconds_left = EXIT_SECONDS if self._step.stage == "describe" else self._timeout
        elif event == "passed":
            result.passed[self._name] = Pass.of(**details)
        elif event == "described":
            found = result.passed.get(self._name)
            if found:  # A library's thread may have garbled the "passed" line.
                registered = found.registered.plus(**details)
                result.passed[self._name] = replace(found, registered=registered)
        elif event == "unlinked":
            result.unlinked[self._name] = replace(self._step, message=details["message"])
        elif event == "error":
            self._decide(**details)
        else:
            result.is_complete = details["is_complete"]
            self._is_decided = True

    def _decide(self, **how: Any) -> None:
        """End the attempt at the current step, which failed in this way."""
        if not self._is_decided and self._step.stage != "describe":  # By then all verdicts are in.
            self._result.passed.pop(self._name, None)
            self._result.culprit = (self._name, replace(self._step, **how))
        self._is_decided = True


def _wait_for_exit(child: ChildProcess, seconds: float) -> None:
    deadline = monotonic() + seconds
    while not child.has_ended() and monotonic() < deadline:
        child.read(_TICK)


def last_words(output: Iterable[bytes]) -> str:
    """TensorFlow's fatal log line, or only the status in it; else the last line."""
    lines = [line.decode(errors="replace").strip() for line in output]
    for index, line in enumerate(lines):
        fatal = _FATAL_LINE.search(line)
        if fatal:
            status = _STATUS.search("\n".join(lines[index:]))
            return status[1] if status else fatal[1]
    return lines[-1] if lines else ""
