"""One child process of a trial, watched from its start to its end."""

from __future__ import annotations

import os
import re
import sys
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any

from ..support.processes import is_crash
from .clean_exit import CRASH_REPORT, CRASH_SIGNALS
from .launching import child_command, child_variables
from .protocol import decode, encode
from .verdicts import Attempt, LoadFault, Pass, TrialPlugin

if sys.platform == "win32":
    from .windows_child import WindowsChild as ChildProcess
else:
    from .posix_child import PosixChild as ChildProcess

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
            request = {
                "tensorflow": tensorflow,
                "is_global": sys.platform != "win32"
                and bool(sys.getdlopenflags() & os.RTLD_GLOBAL),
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
            if self._child and not (self._result.culprit and self._result.culprit[1].timeout):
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
        if answer := decode(line):
            return self._hear(*answer)
        line, _, crash = line.partition(CRASH_REPORT)
        if line.strip() and not _CHATTER.match(line):
            self._output.append(line[:1000])
        for word, number in CRASH_SIGNALS.items():
            if crash.startswith(word):
                self._decide(message=last_words(self._output), ending="crash", exit_status=-number)
        return None

    def _hear(self, event: str, details: dict[str, Any]) -> None:
        result = self._result
        if event == "begin":
            self._name = details["name"]
            self._step = LoadFault(details["stage"], details["library"])
            self._output.clear()
            self._seconds_left = EXIT_SECONDS if self._step.stage == "describe" else self._timeout
        elif event == "passed":
            result.passed[self._name] = Pass.of(**details)
        elif event == "described":
            if found := result.passed.get(self._name):  # A library's thread may have garbled it.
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
        if fatal := _FATAL_LINE.search(line):
            status = _STATUS.search("\n".join(lines[index:]))
            return status[1] if status else fatal[1]
    return lines[-1] if lines else ""
