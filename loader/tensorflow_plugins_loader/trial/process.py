"""Starting and stopping the trial's child, from inside a program that we do not control.

The program may have no thread to spare, may ignore SIGCHLD, or may run gevent or eventlet, which
replace much of `os`, `select`, `subprocess` and `time`. So on Linux and macOS `ChildProcess` uses
only the `posix` module and the C library. On every system it needs no thread, and no call waits
for longer than it is told to.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from ..support.processes import ProcessTree

_BOOTSTRAP = f"import sys; sys.path += sys.argv[1:]; import {__package__}.child as c; c.main()"
_LINKER_VARIABLES = ("LD_", "GLIBC_TUNABLES")


def child_command() -> list[str]:
    """An isolated Python, which sees only the standard library and then this package."""
    options = ["-ISB" if sys.dont_write_bytecode else "-IS"]
    if sys.getfilesystemencoding() == "utf-8":
        options += ["-X", "utf8"]
    if sys.pycache_prefix:
        options += ["-X", f"pycache_prefix={sys.pycache_prefix}"]
    return [_interpreter(), *options, "-c", _BOOTSTRAP, str(Path(__file__).parents[2])]


def _interpreter() -> str:
    """The Python whose standard library this process uses.

    In an embedding application `sys.executable` is the application, or the first Python on PATH.
    """
    if sys.platform == "win32":
        own = os.path.join(sys.base_exec_prefix, "python.exe")
    else:
        name = f"python{sys.version_info.major}.{sys.version_info.minor}{sys.abiflags}"
        own = os.path.join(sys.base_exec_prefix, "bin", name)
    if os.path.isfile(own):
        return own
    is_python = os.path.basename(sys.executable or "").lower().startswith("python")
    if is_python and not getattr(sys, "frozen", False):
        return sys.executable
    raise OSError("this application has no Python interpreter")


def child_variables() -> tuple[dict[str, str], dict[str, str | None]]:
    """The variables to start the child with, and the changes for it to make once it runs.

    The linker keeps to the variables that this process started with, while a plugin's own code
    reads the current ones.
    """
    if sys.platform == "win32":
        return {}, {}  # The child inherits them, and Windows reads PATH at each load.
    now = _current_variables()
    at_start = _initial_variables() or now
    variables = {name: value for name, value in now.items() if not _is_linker_variable(name)}
    variables |= {name: value for name, value in at_start.items() if _is_linker_variable(name)}
    changed = [name for name in {*now, *variables} if now.get(name) != variables.get(name)]
    return variables, {name: now.get(name) for name in changed}


def _is_linker_variable(name: str) -> bool:
    return name.startswith(_LINKER_VARIABLES)


def _current_variables() -> dict[str, str]:
    """The C library's, since `os.environ` misses what `os.putenv` or native code has set."""
    try:
        entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    except ValueError:
        return dict(os.environ)
    found: list[bytes] = []
    while entries and entries[len(found)] is not None:
        found.append(entries[len(found)])
    return _parsed(found)


def _initial_variables() -> dict[str, str]:
    """Empty except on Linux, and after `setproctitle` has overwritten them."""
    with suppress(OSError):
        return _parsed(Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {}


def _parsed(entries: list[bytes]) -> dict[str, str]:
    parts = (os.fsdecode(entry).partition("=") for entry in entries)
    return {name: value for name, equals, value in parts if name and equals}


if sys.platform == "win32":
    import msvcrt
    import subprocess
    from ctypes import wintypes

    _PAUSE_MILLISECONDS = 5

    class ChildProcess:
        """A child in a job object, with no console window."""

        def __init__(
            self, command: Sequence[str], variables: Mapping[str, str], request: bytes
        ) -> None:
            self.exit_status: int | None = None
            self._kernel32 = ctypes.WinDLL("kernel32")
            self._output, child_output = os.pipe()
            try:
                self._process = subprocess.Popen(
                    command,
                    env=variables or None,
                    stdin=subprocess.PIPE,
                    stdout=child_output,
                    stderr=child_output,
                    creationflags=subprocess.CREATE_NO_WINDOW,
                )
            except BaseException:
                os.close(self._output)
                raise
            finally:
                os.close(child_output)
            # The child waits for its request, so nothing that it starts can escape the job.
            self._tree = ProcessTree(self._process.pid)
            assert self._process.stdin
            with suppress(OSError), self._process.stdin as requests:
                requests.write(request)

        def read(self, seconds: float) -> bytes:
            pipe = wintypes.HANDLE(msvcrt.get_osfhandle(self._output))
            waiting = wintypes.DWORD()
            self._kernel32.PeekNamedPipe(pipe, None, 0, None, ctypes.byref(waiting), None)
            if waiting.value:
                return os.read(self._output, waiting.value)
            self._kernel32.Sleep(min(int(seconds * 1000), _PAUSE_MILLISECONDS))
            return b""

        def has_ended(self) -> bool:
            self.exit_status = self._process.poll()
            return self.exit_status is not None

        def ask_to_exit(self) -> None:
            self.kill()  # Windows has no signal for this.

        def kill(self) -> None:
            self._tree.kill()

        def close(self) -> None:
            os.close(self._output)

else:
    import fcntl
    import posix
    import signal

    _POLLIN = 1

    class _PollEntry(ctypes.Structure):
        _fields_ = (("fd", ctypes.c_int), ("events", ctypes.c_short), ("revents", ctypes.c_short))

    class ChildProcess:
        """A child in a process group of its own."""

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
                ctypes.byref(_PollEntry(self._output, _POLLIN)),
                ctypes.c_ulong(1),
                int(seconds * 1000),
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
        """A pipe with descriptors above 2, even where the program has closed a standard stream."""
        first = posix.pipe()
        ends = []
        try:
            for end, owner in zip(first, (reader_owner, writer_owner), strict=True):
                ends.append(fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3))
                owner.callback(posix.close, ends[-1])
        finally:
            for end in first:
                posix.close(end)
        return ends
