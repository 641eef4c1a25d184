"""Asking this process's dynamic linker. The trial's child uses this too, so it imports little."""

from __future__ import annotations

import ctypes
import os
import sys

from .names import INIT_SYMBOLS

_LOAD_WITH_ALTERED_SEARCH_PATH = 8


def open_library(library: str) -> ctypes.CDLL:
    """Open a library with the flags that TensorFlow uses. On Windows these search PATH."""
    return ctypes.PyDLL(library, ctypes.RTLD_LOCAL, winmode=_LOAD_WITH_ALTERED_SEARCH_PATH)


def linkers_message(library: str, message: str) -> str:
    """The linker's own words for a failed load. On Windows TensorFlow only says "not found"."""
    if sys.platform == "win32" and message.endswith("not found") and os.path.isfile(library):
        try:
            open_library(library)
        except OSError as error:
            return str(error)
    return message


def is_open(library: str) -> bool:
    """Whether a library, named by its path or its soname, is in this process. It is not loaded."""
    if os.path.isabs(library) and not os.path.isfile(library):  # Opening a pipe would block.
        return False
    if sys.platform == "win32":
        find = ctypes.WinDLL("kernel32").GetModuleHandleW
        find.restype = ctypes.c_void_p
        return bool(find(library))
    try:
        # Without RTLD_LOCAL, dyld would make the library's symbols global.
        ctypes.CDLL(library, os.RTLD_NOLOAD | os.RTLD_LOCAL)
    except Exception:  # OSError, or whatever an audit hook raises.
        return False
    return True


def is_global_symbol(name: str) -> bool:
    """Whether a library can use this symbol without naming the library that defines it."""
    return sys.platform != "win32" and hasattr(ctypes.CDLL(None), name)


def init_functions(library: str) -> dict[int | None, str]:
    """The kind of each init function, by address, that a lookup in an open library finds."""
    handle = open_library(library)
    return {
        ctypes.cast(handle[symbol], ctypes.c_void_p).value: kind
        for kind, symbols in INIT_SYMBOLS.items()
        for symbol in symbols
        if hasattr(handle, symbol)
    }
