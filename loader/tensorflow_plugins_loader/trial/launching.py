"""Starting the trial process, and making sure that it and its descendants end."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue

from ..support.process_trees import ProcessTree

_BOOTSTRAP = (
    f"import sys; sys.path[:] = sys.argv[1:]; from {__package__}.in_child import main; main()"
)
_QUIET = {"TF_CPP_MIN_LOG_LEVEL": "2", "PYTHONFAULTHANDLER": "", "PYTHONDEVMODE": ""}
"""So that the last words of a process that dies are the library's."""
_MAX_LINE = 1 << 20
_MAX_QUEUED_LINES = 64
_EXIT_POLL_SECONDS = 0.005


def can_spawn() -> bool:
    """In a frozen or embedding application, `sys.executable` would start the application again."""
    is_python = "python" in os.path.basename(sys.executable or "").lower()
    return is_python and not getattr(sys, "frozen", False)


class TrialProcess:
    """A trial process in a group of its own."""

    def __init__(self, request: bytes) -> None:
        self._lines: Queue[bytes] = Queue(_MAX_QUEUED_LINES)
        self._closed = self._at_end = False
        child_input, self._lifeline = os.pipe()
        output, child_output = os.pipe()
        try:
            self._process = (_spawn if can_spawn() else _Fork)(child_input, child_output)
        except BaseException:
            os.close(self._lifeline)
            os.close(output)
            raise
        finally:
            os.close(child_input)
            os.close(child_output)
        self._tree = ProcessTree(self._process.pid)
        threading.Thread(target=self._read, args=(output,), daemon=True).start()
        # If the child is gone already, its exit status tells why.
        with suppress(OSError), open(self._lifeline, "wb", closefd=False) as requests:
            requests.write(request + b"\n")

    def next_line(self, seconds: float) -> bytes:
        """The next line that it printed, or nothing if none came in that time."""
        try:
            line = self._lines.get(timeout=_EXIT_POLL_SECONDS if self._at_end else seconds)
        except Empty:
            return b""
        self._at_end = not line
        return line

    def exit_status(self) -> int | None:
        return self._process.poll()

    def kill(self) -> None:
        self._tree.kill()

    def close(self) -> None:
        self._closed = True
        self.kill()
        os.close(self._lifeline)
        with suppress(Empty):  # The reader may be waiting for room.
            while True:
                self._lines.get_nowait()
        # A process that is stuck in a driver cannot be killed, and must not hold up the import.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)

    def _read(self, output: int) -> None:
        with open(output, "rb") as answers:
            while (line := answers.readline(_MAX_LINE)) and not self._closed:
                self._lines.put(line)
        self._lines.put(b"")


def _spawn(stdin: int, stdout: int) -> subprocess.Popen[bytes]:
    path = [entry for entry in sys.path if isinstance(entry, str) and "\0" not in entry]
    return subprocess.Popen(
        [
            sys.executable,
            "-SE" if sys.flags.ignore_environment else "-S",
            "-c",
            _BOOTSTRAP,
            *path,
            str(Path(__file__).parents[2]),
        ],
        stdin=stdin,
        stdout=stdout,
        stderr=stdout,
        env={**os.environ, **_QUIET, "TF_PLUGINS_AUTOLOAD": "0"},
        start_new_session=True,
    )


class _Fork:
    """What `Popen` gives, for a copy of this process."""

    def __init__(self, stdin: int, stdout: int) -> None:
        from .in_child import main

        if not hasattr(os, "fork"):
            raise OSError("this application has no Python interpreter to start")
        if "tensorflow.python" in sys.modules:
            raise OSError("this application must call load() before it imports tensorflow")
        self._status: int | None = None
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.setsid()
                for source, target in ((stdin, 0), (stdout, 1), (stdout, 2)):
                    os.dup2(source, target)
                os.closerange(3, os.sysconf("SC_OPEN_MAX"))
                main()
            finally:
                os._exit(1)

    def poll(self, options: int = getattr(os, "WNOHANG", 0)) -> int | None:
        if self._status is None:
            try:
                pid, status = os.waitpid(self.pid, options)
            except ChildProcessError:  # SIGCHLD is ignored, so the status is lost.
                pid, status = self.pid, 0
            self._status = os.waitstatus_to_exitcode(status) if pid else None
        return self._status

    def wait(self, timeout: float) -> None:
        self.poll(0)
