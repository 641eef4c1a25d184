"""Ending a child process together with everything that it started."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress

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


def describe_exit(status: int) -> str:
    """How a process ended: "exit status 3", "signal 11 (Segmentation fault)", or a Windows code."""
    if status < 0:
        return f"signal {-status} ({signal.strsignal(-status)})"
    if is_crash(status):
        return f"code 0x{status:08X} ({_WINDOWS_CRASHES.get(status, 'a crash')})"
    return f"exit status {status}"


def is_crash(status: int) -> bool:
    """Whether a signal or a Windows exception ended the process, rather than a call of `exit`."""
    return status < 0 or 0x80000000 <= status < 0xFFFF0000
