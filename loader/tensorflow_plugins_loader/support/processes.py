"""Running another program, and describing how it ended.

A child runs in its own process group (on Windows, a job object), which is killed when the call
ends. So nothing that the child starts outlives the call, even after a timeout or Ctrl-C.

The loader needs only `ProcessTree` and `describe_exit`, so `subprocess` is imported late.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import subprocess

Command = Sequence[str | os.PathLike[str]]

_MAX_LINE_BYTES = 64 << 10
_running: set[ProcessTree] = set()
_WINDOWS_CRASHES = {
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC0000094: "division by zero",
    0xC00000FD: "stack overflow",
    0xC0000135: "a DLL was not found",
    0xC0000139: "a DLL lacks a function",
    0xC0000142: "a DLL failed to initialise",
    0xC0000374: "heap corruption",
    0xC0000409: "abort",
    0xE06D7363: "uncaught C++ exception",
}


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
    import subprocess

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
    import subprocess

    options = {"env": env, "cwd": cwd, "umask": umask if os.name == "posix" else -1}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with _started(command, timeout, options | pipes) as (process, status):
        assert process.stdout
        while line := process.stdout.readline(_MAX_LINE_BYTES):
            on_line(line.decode(errors="replace").rstrip())
        return status()


def kill_running() -> None:
    """End the programs of all threads. A signal interrupts only the main thread."""
    for tree in _running.copy():
        tree.kill()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C, SIGTERM and SIGHUP until the block ends. A second one acts at once."""
    handlers: dict[int, Any] = {}
    received: list[int] = []

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def hold(number: int, frame: object) -> None:
        received.append(number)
        restore()

    try:
        # Python runs handlers in the main thread alone, and cannot put back one that C code set.
        if threading.current_thread() is threading.main_thread():
            for number in stop_signals():
                if signal.getsignal(number) is not None:
                    handlers[number] = signal.signal(number, hold)
        yield
    finally:
        restore()
        if received:
            signal.raise_signal(received[0])


def stop_signals() -> list[int]:
    """The signals by which a user or a CI service ends a program, less those that it ignores."""
    numbers = [getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP")]
    return [number for number in numbers if number and signal.getsignal(number) != signal.SIG_IGN]


def describe_exit(status: int) -> str:
    """How a process ended: "exit status 3", "signal 11 (Segmentation fault)", or a Windows code."""
    if status < 0:
        return f"signal {-status} ({signal.strsignal(-status)})"
    if is_crash(status):
        return f"code 0x{status:08X} ({_WINDOWS_CRASHES.get(status, 'a crash')})"
    return f"exit status {status}"


def describe_ending(status: int | None, timeout: float) -> str:
    """What a process did, to follow "the process". A status of None means that it timed out."""
    if status is None:
        return f"did not end within {timeout:g} seconds"
    if is_crash(status):
        cause = signal.strsignal(-status) if status < 0 else describe_exit(status)
        return f"died ({cause})"
    return f"exited with status {status}"


def is_crash(status: int) -> bool:
    """Whether a signal or a Windows exception ended the process, rather than a call of `exit`."""
    return status < 0 or 0x80000000 <= status < 0xFFFF0000


@contextmanager
def _started(
    command: Command, timeout: float | None, options: Mapping[str, Any]
) -> Iterator[tuple[subprocess.Popen[bytes], Callable[[], int | None]]]:
    """Yield the process, and a function that waits for its status."""
    import subprocess

    timed_out = threading.Event()
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        tree = ProcessTree(process.pid)

        def watch() -> None:
            try:
                process.wait(timeout)
            except subprocess.TimeoutExpired:
                timed_out.set()
            tree.kill()  # What it leaves behind would hold its pipes open.

        def status() -> int | None:
            code = process.wait()
            return None if timed_out.is_set() else code

        try:
            _running.add(tree)
            threading.Thread(target=watch, daemon=True).start()
            yield process, status
        finally:
            tree.kill()
            _running.discard(tree)


if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _PROCESS_SET_QUOTA_AND_TERMINATE = 0x0101
    _EXTENDED_LIMIT_INFORMATION = 9
    _KILL_ON_JOB_CLOSE = 0x2000
    _LIMIT_FLAGS_INDEX = 4

    # A handle of our own, so that these signatures do not change those that the program sees.
    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.CreateJobObjectW.restype = _kernel32.OpenProcess.restype = wintypes.HANDLE

    class ProcessTree:
        """A child in a job object. Windows also ends the job if this process dies."""

        def __init__(self, pid: int) -> None:
            job = wintypes.HANDLE(_kernel32.CreateJobObjectW(None, None))
            # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, as 32-bit words.
            limits = (wintypes.DWORD * (36 if sys.maxsize > 1 << 32 else 28))()
            limits[_LIMIT_FLAGS_INDEX] = _KILL_ON_JOB_CLOSE
            _kernel32.SetInformationJobObject(
                job, _EXTENDED_LIMIT_INFORMATION, limits, ctypes.sizeof(limits)
            )
            child = wintypes.HANDLE(_kernel32.OpenProcess(_PROCESS_SET_QUOTA_AND_TERMINATE, 0, pid))
            _kernel32.AssignProcessToJobObject(job, child)
            self._handles = [(job, child)]

        def kill(self) -> None:
            with suppress(IndexError):  # Killed already, perhaps by another thread.
                job, child = self._handles.pop()
                _kernel32.TerminateProcess(child, 1)
                _kernel32.TerminateJobObject(job, 1)
                _kernel32.CloseHandle(child)
                _kernel32.CloseHandle(job)

else:

    class ProcessTree:
        """A child that leads a process group, as after `start_new_session=True`."""

        def __init__(self, pid: int) -> None:
            self._pid = pid

        def kill(self) -> None:
            with suppress(OSError):
                os.killpg(self._pid, signal.SIGKILL)
