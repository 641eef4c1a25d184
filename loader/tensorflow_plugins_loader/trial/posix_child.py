"""The trial's child on Linux and macOS.

gevent and eventlet replace much of `os`, `select`, `subprocess`, `threading` and `time`, and a
program may have no thread to spare. So this uses only the `posix` module and the C library.
"""

from __future__ import annotations

import ctypes
import fcntl
import posix
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from ..support.processes import ProcessTree

assert sys.platform != "win32"

_POLLIN = 1


class _PollEntry(ctypes.Structure):
    _fields_ = (("fd", ctypes.c_int), ("events", ctypes.c_short), ("revents", ctypes.c_short))


class PosixChild:
    """A child in a process group of its own. No call waits for longer than it is told to."""

    def __init__(
        self, command: Sequence[str], variables: Mapping[str, str], request: bytes
    ) -> None:
        self.exit_status: int | None = None
        self._has_ended = self._at_end_of_output = False
        self._poll = ctypes.CDLL(None).poll
        self._unsent = request
        with ExitStack() as ours, ExitStack() as theirs:
            # Holding both ends of its input spares a program that does not ignore SIGPIPE.
            child_input, self._input = _pipe(ours, ours)
            self._output, child_output = _pipe(ours, theirs)
            posix.set_blocking(self._input, False)
            posix.set_blocking(self._output, False)
            self._send()
            streams = enumerate((child_input, child_output, child_output))
            actions = [(posix.POSIX_SPAWN_DUP2, source, target) for target, source in streams]
            self._pid = posix.posix_spawn(
                command[0], list(command), variables, file_actions=actions, setpgroup=0
            )
            self._descriptors = ours.pop_all()

    def read(self, seconds: float) -> bytes:
        """What the child has printed, or nothing if it prints nothing in that time."""
        self._send()
        if self._at_end_of_output:  # It is about to exit.
            self._poll(None, ctypes.c_ulong(0), 1)
            return b""
        self._poll(
            ctypes.byref(_PollEntry(self._output, _POLLIN)), ctypes.c_ulong(1), int(seconds * 1000)
        )
        try:
            data = posix.read(self._output, 1 << 16)
        except BlockingIOError:
            return b""
        self._at_end_of_output = not data
        return data

    def has_ended(self) -> bool:
        if not self._has_ended:
            try:
                pid, status = posix.waitpid(self._pid, posix.WNOHANG)
            except ChildProcessError:  # The program ignores SIGCHLD, or collects every child.
                self._has_ended = True
            else:
                self._has_ended = pid != 0
                self.exit_status = posix.waitstatus_to_exitcode(status) if pid else None
        return self._has_ended

    def ask_to_exit(self) -> None:
        with suppress(OSError):
            posix.killpg(self._pid, signal.SIGTERM)

    def kill(self) -> None:
        """End the child and its descendants."""
        ProcessTree(self._pid).kill()

    def close(self) -> None:
        self._descriptors.close()

    def _send(self) -> None:
        if self._unsent:
            with suppress(BlockingIOError):
                self._unsent = self._unsent[posix.write(self._input, self._unsent) :]


def _pipe(reader_owner: ExitStack, writer_owner: ExitStack) -> list[int]:
    """A pipe that does not take the number of a standard stream which the program has closed."""
    ends, first = [], posix.pipe()
    try:
        for end, owner in zip(first, (reader_owner, writer_owner), strict=True):
            ends.append(fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3))
            owner.callback(posix.close, ends[-1])
    finally:
        for end in first:
            posix.close(end)
    return ends
