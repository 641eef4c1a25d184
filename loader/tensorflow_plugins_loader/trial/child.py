"""The trial's child process: it loads the plugins in turn, and reports each step before taking it.

So if it dies, the parent knows where. The request arrives on stdin. Events go back as marked lines,
in the pipe that also gets the libraries' stderr. Both ends run the same Python, so values are
marshalled. The child's start adds to `import tensorflow`, so it imports as little as it can.
"""

from __future__ import annotations

import ctypes
import faulthandler
import marshal
import os
import sys

from ..runtime.bare_runtime import BareRuntime, first_string, messages_in
from ..runtime.dynamic_linker import Wiring, is_open, linkers_message, open_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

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
_MARK = b"tensorflow-plugins trial: "


def encode(value: Any) -> bytes:
    """One line. A library's output shares the child's pipe, and may have left a line open."""
    return b"\n%s%s\n" % (_MARK, marshal.dumps(value).hex().encode())


def decode(line: bytes) -> Any:
    """The value in a line, or None if a library wrote it, or wrote into the middle of it."""
    if not line.startswith(_MARK):
        return None
    try:
        return marshal.loads(bytes.fromhex(line.removeprefix(_MARK).decode()))
    except (ValueError, EOFError, TypeError):
        return None


def main() -> None:
    # The libraries get a null stdin and stdout, so that they cannot disturb the two pipes.
    lifeline = os.dup(0)
    answers = os.dup(1)
    for standard in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)
    with open(lifeline, "rb", closefd=False) as lines:
        request = next(filter(None, map(decode, lines)))
    _exit_normally_on_crash(answers)
    for name, value in request["variables"].items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value

    loader = _ChildLoader(answers, request)
    _end_with_parent(lifeline)
    sys.path[:] = request["path"]  # For a library that imports a Python module.
    try:
        loader.load_all(request["plugins"])
    except RuntimeError as error:
        loader.say("error", message=str(error))
    except OSError as error:  # On Windows, ctypes turns a crash into this.
        code = getattr(error, "winerror", None)
        if code:
            loader.say("error", ending="crash", exit_status=code & 0xFFFFFFFF)
        else:
            loader.say("error", ending="crash", message=str(error).removeprefix("exception: "))


class _ChildLoader:
    """A TensorFlow without its Python half, and what the plugins have added to it."""

    def __init__(self, answers: int, request: dict[str, Any]) -> None:
        self._answers = answers
        self._tolerant = request["tolerant"]
        self._is_alone = len(request["plugins"]) == 1
        self._runtime = BareRuntime(
            request["tensorflow"],
            dlopen_flags=request["dlopen_flags"],
            is_lazy=not request["preload"],
        )
        self._api = self._runtime.c_api
        self._wiring = Wiring(self._api.plug, self._api.register_filesystem)
        _preload(request["preload"])
        self._ops = self._stock_ops = self._api.op_names()
        self._kernels = self._stock_kernels = self._api.kernels()
        self._schemes = self._runtime.schemes()
        self._devices: set[str] = set()

    def say(self, event: str, **details: object) -> None:
        os.write(self._answers, encode((event, details)))

    def load_all(self, plugins: Sequence[tuple[str, Sequence[str], Sequence[str]]]) -> None:
        unlinked: set[str] = set()
        to_describe = []
        for name, libraries, after in plugins:
            if not unlinked.isdisjoint(after):
                continue
            opened = self._open_all(name, libraries)
            if opened == len(libraries):
                kinds = self._initialize(name, libraries)
                if "device" in kinds or "optimizer" in kinds:
                    to_describe.append((name, libraries))
            elif opened:  # Its earlier libraries cannot be unloaded, and might sway other verdicts.
                self.say("done", is_complete=False)
                return
            else:
                unlinked.add(name)

        # Last of all, since an init function need not survive a second call.
        for name, libraries in to_describe:
            self.say("begin", stage="describe", name=name, library=libraries[0])
            self._describe(libraries)
        self.say("done", is_complete=True)

    def _open_all(self, name: str, libraries: Sequence[str]) -> int:
        """Open a plugin's libraries, and return how many the linker accepted."""
        for index, library in enumerate(libraries):
            self.say("begin", stage="link", name=name, library=library)
            message = self._open(library, is_tolerant=name in self._tolerant)
            if message:
                if is_open(library):  # It linked, and then its registration failed.
                    raise RuntimeError(message)
                self.say("unlinked", message=linkers_message(library, message))
                return index
        return len(libraries)

    def _open(self, library: str, *, is_tolerant: bool) -> str | None:
        """Open a library, or return the error."""
        if self._ops != self._stock_ops and not is_tolerant:
            # TensorFlow's call silently drops an op that exists and keeps its kernels.
            # Opened directly, the library aborts instead, which is what a trial needs.
            try:
                open_library(library)
            except OSError as error:
                return str(error)
        try:
            self._api.open(library)
        except RuntimeError as error:
            return str(error)
        return None

    def _initialize(self, name: str, libraries: Sequence[str]) -> set[str]:
        kinds: set[str] = set()
        for library in libraries:
            self.say("begin", stage="init", name=name, library=library)
            kinds |= self._wiring.connect(library)

        ops = self._api.op_names()
        schemes = self._runtime.schemes()
        devices = self._runtime.device_types() if "device" in kinds else self._devices
        if self._devices and devices != self._devices and self._api.release() < (2, 19):
            # It numbers all pluggable devices as if they had one type, and the first op fails.
            raise RuntimeError("before 2.19 it can use the devices of one plugin only")
        # Listing the kernels is slow, and can show nothing new of a lone plugin that has some.
        if not (self._is_alone and "kernels" in kinds) and self._added_kernels():
            kinds.add("kernels")
        added = {"devices": devices - self._devices, "schemes": schemes - self._schemes}
        self.say("passed", kinds=kinds, ops=ops - self._ops, **added)
        self._ops, self._schemes, self._devices = ops, schemes, devices
        return kinds

    def _added_kernels(self) -> bool:
        """Whether the last plugin added kernels. Raises if one repeats an earlier plugin's.

        TensorFlow accepts two equal kernels, and only fails when it has to choose between them.
        """
        before = self._kernels
        self._kernels = self._api.kernels()
        if len(self._stock_kernels) < len(before) < len(self._kernels):
            from collections import Counter

            stock = Counter(messages_in(self._stock_kernels))
            earlier = Counter(messages_in(before))
            now = Counter(messages_in(self._kernels))
            twice = (now - earlier) & (earlier - stock)
            if twice:
                raise RuntimeError(f"both register the same kernel for {first_string(min(twice))}")
        return len(self._kernels) > len(before)

    def _describe(self, libraries: Sequence[str]) -> None:
        """Report the platform names and optimizer targets, which TensorFlow has no call to list."""
        try:
            platforms = dict(filter(None, map(self._api.platform_of, libraries)))
            targets = set(filter(None, map(self._api.optimizer_target_of, libraries)))
        except (RuntimeError, AttributeError):
            return
        devices = set(platforms.values())
        self.say("described", devices=devices, platforms=set(platforms), optimizers=targets)


def _preload(libraries: Sequence[str]) -> None:
    """Open the program's libraries. Which it made global cannot be asked, so all are."""
    for library in libraries:
        try:
            ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        except OSError:
            continue


def _exit_normally_on_crash(answers: int) -> None:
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


def _end_with_parent(lifeline: int) -> None:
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
