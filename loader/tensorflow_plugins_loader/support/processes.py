"""Running another program. Nothing that it starts outlives the call, however the call ends."""

from __future__ import annotations

import os
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from .process_trees import ProcessTree

Command = Sequence[str | os.PathLike[str]]

_MAX_LINE_BYTES = 64 << 10
_running: set[ProcessTree] = set()


class Finished(NamedTuple):
    status: int | None
    """The exit status, or None if the program ran out of time."""
    stdout: bytes = b""
    stderr: bytes = b""


def run(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    input: bytes = b"",
    output: int | None = None,
) -> Finished:
    """Run a program to its end and capture its output, or send that to the descriptor `output`."""
    sink = subprocess.PIPE if output is None else output
    source = subprocess.PIPE if input else subprocess.DEVNULL
    options = {"env": env, "cwd": cwd, "stdin": source, "stdout": sink, "stderr": sink}
    with _started(command, timeout, options) as (process, status):
        stdout, stderr = process.communicate(input or None)
        return Finished(status(), stdout or b"", stderr or b"")


def stream(
    command: Command,
    on_line: Callable[[str], None],
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    umask: int = -1,
) -> int | None:
    """Run a program and pass on each line of its stdout and stderr. Returns `Finished.status`."""
    options = {"env": env, "cwd": cwd, "umask": umask if os.name == "posix" else -1}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with _started(command, timeout, options | pipes) as (process, status):
        while process.stdout and (line := process.stdout.readline(_MAX_LINE_BYTES)):
            on_line(line.decode(errors="replace").rstrip())
        return status()


def kill_running() -> None:
    """End the programs of all threads. A signal interrupts only the main thread."""
    for tree in _running.copy():
        tree.kill()


@contextmanager
def _started(
    command: Command, timeout: float | None, options: Mapping[str, Any]
) -> Iterator[tuple[subprocess.Popen[bytes], Callable[[], int | None]]]:
    """Yield the process, and a function that waits for its status."""
    late = threading.Event()
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        tree = ProcessTree(process.pid)

        def watch() -> None:
            try:
                process.wait(timeout)
            except subprocess.TimeoutExpired:
                late.set()
            tree.kill()  # What it leaves behind would hold its pipes open.

        def status() -> int | None:
            code = process.wait()
            return None if late.is_set() else code

        try:
            _running.add(tree)
            threading.Thread(target=watch, daemon=True).start()
            yield process, status
        finally:
            tree.kill()
            _running.discard(tree)
