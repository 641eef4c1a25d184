"""One trial process, watched from its start to its end."""

from __future__ import annotations

import json
import re
import time
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from pathlib import Path
from threading import Event
from typing import Any

from ..runtime.internals import UnknownTensorFlowError
from .launching import TrialProcess
from .verdicts import MARK, Attempt, LoadFault, Pass, TrialPlugin

START_SECONDS = 300.0
"""For opening TensorFlow, which is no plugin's doing and is slow on a busy network disk."""
DESCRIBE_SECONDS = 5.0
_TICK = 0.05
_LONGEST_TICK = 0.25
_LAST_LINES_SECONDS = 2.0
_LOG_PREAMBLE = re.compile(rb"WARNING: All log messages before absl")
_FATAL_LINE = re.compile(r"(?:^F\d{4}|: F ).*?\] (.*)")
_STATUS = re.compile(r"(?:[Ss]tatus: | is OK \()[A-Z_]+: (.+?)(?:\) ?)?$", re.MULTILINE)


class CancelledError(Exception):
    """The import that wanted the trial has ended."""


def attempt(
    tensorflow: Path,
    timeout: float,
    cancelled: Event,
    candidates: Sequence[TrialPlugin],
    tolerant: Collection[str],
) -> Attempt:
    """Load the candidates in one child. The `tolerant` ones may define an op that exists."""
    request = {
        "tensorflow": str(tensorflow),
        "candidates": [asdict(candidate) for candidate in candidates],
        "tolerant": list(tolerant),
    }
    watch = _Watch(timeout)
    try:
        child = TrialProcess(json.dumps(request).encode())
    except OSError as error:
        return Attempt(culprit=("", LoadFault("start", message=str(error))))
    with closing(child):
        watch.follow(child, cancelled)
    return watch.result


class _Watch:
    def __init__(self, timeout: float) -> None:
        self.result = Attempt()
        self._timeout = timeout
        self._name = ""
        self._step = LoadFault("start")
        self._seconds_left = max(timeout, START_SECONDS)
        self._output: deque[bytes] = deque(maxlen=100)
        self._finished = False

    def follow(self, child: TrialProcess, cancelled: Event) -> None:
        while not self._finished:
            if cancelled.is_set():
                raise CancelledError
            started = time.monotonic()
            status = child.exit_status()
            if status is not None:
                child.kill()  # Its descendants would keep the pipe open.
            line = child.next_line(_TICK if status is None else _LAST_LINES_SECONDS)
            # Time in which this process was suspended, or starved, is not the library's.
            self._seconds_left -= min(time.monotonic() - started, _LONGEST_TICK)
            if line.startswith(MARK):
                with suppress(ValueError):  # A library's thread printed into the middle of it.
                    self._hear(*json.loads(line.removeprefix(MARK)))
            elif status is not None and not line:
                self._stop(exit_status=status, message=last_words(self._output))
            elif self._seconds_left < 0:
                self._stop(timeout=self._timeout)
            elif line.strip() and not _LOG_PREAMBLE.match(line):
                self._output.append(line[:1000])

    def _hear(self, event: str, details: dict[str, Any]) -> None:
        if event == "begin":
            self._name = details["name"]
            self._step = LoadFault(details["stage"], details["library"])
            self._output.clear()
            # Linking and initialising share a library's time.
            allowed = {"link": self._timeout, "describe": DESCRIBE_SECONDS}
            self._seconds_left = allowed.get(self._step.stage, self._seconds_left)
        elif event == "passed":
            self.result.passed[self._name] = Pass.from_json(details["result"])
        elif event == "unlinked":
            self.result.unlinked[self._name] = replace(self._step, message=details["message"])
        elif event == "error":
            self._stop(message=details["message"])
        elif event == "unknown":
            raise UnknownTensorFlowError(details["name"])
        else:
            self._finished = True

    def _stop(self, **how: Any) -> None:
        self._finished = True
        if self._step.stage != "describe":  # By then every verdict is in.
            self.result.passed.pop(self._name, None)
            self.result.culprit = (self._name, replace(self._step, **how))


def last_words(output: Iterable[bytes]) -> str:
    """TensorFlow's fatal log line, or only the status in it; else the last line."""
    lines = [line.decode(errors="replace").strip() for line in output]
    for index, line in enumerate(lines):
        if fatal := _FATAL_LINE.search(line):
            status = _STATUS.search("\n".join(lines[index:]))
            return status[1] if status else fatal[1]
    return lines[-1] if lines else ""
