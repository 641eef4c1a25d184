"""The trial's child: loads the plugins in turn, and says what it is about to do.

Its start adds to `import tensorflow` on a busy machine, so it imports as little as it can.
"""

from __future__ import annotations

import ctypes
import os
import sys

from ..runtime.bare_runtime import BareRuntime
from ..runtime.dynamic_linker import is_open, linkers_message, open_library
from ..runtime.wiring import Wiring
from .c_api import CApi, first_string, messages_in
from .clean_exit import end_with_parent, exit_normally_on_crash
from .protocol import decode, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def main() -> None:
    """Read a request from stdin, and answer in the pipe that also gets the libraries' stderr."""
    lifeline, answers = os.dup(0), os.dup(1)
    for standard in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)
    with open(lifeline, "rb", closefd=False) as lines:
        request = next(filter(None, map(decode, lines)))
    exit_normally_on_crash(answers)
    for name, value in request["variables"].items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value

    loader = _ChildLoader(answers, request)
    end_with_parent(lifeline)
    sys.path[:] = request["path"]  # For a library that imports a Python module.
    try:
        loader.load_all(request["plugins"])
    except RuntimeError as error:
        loader.say("error", message=str(error))
    except OSError as error:  # On Windows, ctypes turns a crash into this.
        code = getattr(error, "winerror", None)
        words = "" if code else str(error).removeprefix("exception: ")
        loader.say("error", message=words, ending="crash", exit_status=code and code & 0xFFFFFFFF)


class _ChildLoader:
    """A TensorFlow without its Python half, and what the plugins have added to it."""

    def __init__(self, answers: int, request: dict[str, Any]) -> None:
        self._answers = answers
        self._tolerant = request["tolerant"]
        self._is_alone = len(request["plugins"]) == 1
        self._runtime = BareRuntime(
            request["tensorflow"], is_global=request["is_global"], is_lazy=not request["preload"]
        )
        self._api = CApi(self._runtime.c_api)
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
                if {"device", "optimizer"} & self._initialize(name, libraries):
                    to_describe.append((name, libraries))
            elif opened:  # Its earlier libraries cannot be unloaded, and might sway other verdicts.
                return self.say("done", is_complete=False)
            else:
                unlinked.add(name)

        # Last of all, since an init function need not survive a second call.
        for name, libraries in to_describe:
            self.say("begin", stage="describe", name=name, library=libraries[0])
            self._describe(libraries)
        return self.say("done", is_complete=True)

    def _open_all(self, name: str, libraries: Sequence[str]) -> int:
        """Open a plugin's libraries, and return how many the linker accepted."""
        for index, library in enumerate(libraries):
            self.say("begin", stage="link", name=name, library=library)
            if message := self._open(library, is_tolerant=name in self._tolerant):
                if is_open(library):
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

        ops, schemes = self._api.op_names(), self._runtime.schemes()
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
        """TensorFlow accepts two equal kernels, and fails when it has to choose. So this raises."""
        before, self._kernels = self._kernels, self._api.kernels()
        if len(self._stock_kernels) < len(before) < len(self._kernels):
            from collections import Counter

            stock, earlier, now = (
                Counter(messages_in(data)) for data in (self._stock_kernels, before, self._kernels)
            )
            if twice := (now - earlier) & (earlier - stock):
                raise RuntimeError(f"both register the same kernel for {first_string(min(twice))}")
        return len(self._kernels) > len(before)

    def _describe(self, libraries: Sequence[str]) -> None:
        """Report the names that TensorFlow keeps to itself."""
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
