"""Asking the dynamic linker about a library, and making the calls that its exports need."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from .names import INIT_SYMBOLS

PLUGGABLE_KINDS = frozenset({"device", "kernels", "optimizer", "profiler"})
"""The kinds that TensorFlow initialises in one call."""


def is_open(library: Path) -> bool:
    """Whether the library is in this process. Asking does not load it."""
    if not os.path.isfile(library):
        return False
    if sys.platform == "win32":
        return bool(ctypes.windll.kernel32.GetModuleHandleW(str(library)))
    try:
        ctypes.CDLL(str(library), os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def init_functions(library: Path) -> dict[int | None, str]:
    """The kind of each init function, by address, that a lookup in an open library finds."""
    handle = ctypes.CDLL(str(library))
    return {
        ctypes.cast(handle[symbol], ctypes.c_void_p).value: kind
        for kind, symbols in INIT_SYMBOLS.items()
        for symbol in symbols
        if hasattr(handle, symbol)
    }


@dataclass
class Wiring:
    """Gives each init function its call, once. The trial and the real load both go through this.

    A lookup also finds the functions of the libraries that one links to, so they go by address.
    """

    plug: Callable[[Path], None]
    register_filesystem: Callable[[Path], None]
    called: set[int | None] = field(default_factory=set)

    def connect(self, library: Path, done: Collection[str] = ()) -> set[str]:
        """Wire an open library, except for the kinds that are `done`, and return its kinds."""
        functions = init_functions(library)
        kinds = {kind for address, kind in functions.items() if address not in self.called}
        self.called.update(functions)
        needed = kinds.difference(done)
        if needed & PLUGGABLE_KINDS:
            self.plug(library)
        if "filesystem" in needed:
            self.register_filesystem(library)
        return kinds
