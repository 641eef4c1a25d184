"""Setting up the trial's child to leave nothing behind, however it ends."""

from __future__ import annotations

import ctypes
import faulthandler
import os
import sys

# The `signal` module is slow to import. Only SIGBUS differs between Linux and macOS.
_SIGILL, _SIGABRT, _SIGFPE, _SIGKILL, _SIGSEGV, _SIGTERM = 4, 6, 8, 9, 11, 15
_SIGBUS = 7 if sys.platform == "linux" else 10
_NO_ERROR_DIALOGS = 0x8003
_ORPHAN_SECONDS = 3600

CRASH_REPORT = b"Fatal Python error: "
"""faulthandler prints this, and then the name of the signal."""
CRASH_SIGNALS = {
    b"Illegal": _SIGILL,
    b"Aborted": _SIGABRT,
    b"Bus": _SIGBUS,
    b"Floating": _SIGFPE,
    b"Segmentation": _SIGSEGV,
}


def exit_normally_on_crash(answers: int) -> None:
    """Turn a crash into a report on `answers`, and a call of `exit`.

    The exit handlers of the plugins that did load then remove their lock files and the like. No
    core file is written and no crash dialog opens. The report also reaches a program that ignores
    SIGCHLD, and so cannot learn how its child ended.
    """
    if sys.platform == "win32":
        ctypes.WinDLL("kernel32").SetErrorMode(_NO_ERROR_DIALOGS)
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        libc = ctypes.CDLL(None)
        for number in (*CRASH_SIGNALS.values(), _SIGTERM):
            libc.signal(number, libc.exit)
        faulthandler.enable(answers, all_threads=False)  # It goes on to the handlers above.


def end_with_parent(lifeline: int) -> None:
    """Do not outlive a parent that is killed. On Windows the job object sees to that."""
    if sys.platform == "linux":
        import fcntl

        # When the parent's end of the pipe closes, the kernel kills our process group.
        try:
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, _SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        except OSError:  # Sandboxes such as gVisor may refuse.
            return
    elif sys.platform != "win32":
        ctypes.CDLL(None).alarm(_ORPHAN_SECONDS)
