"""Asking this process's dynamic linker what is open, and which init functions a library has.

`Wiring` turns those answers into the calls that TensorFlow needs. The trial's child uses this
module too, so it imports little.
"""

from __future__ import annotations

import ctypes
import os
import sys

from .names import INIT_SYMBOLS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection

PLUGGABLE_KINDS = frozenset({"device", "kernels", "optimizer", "profiler", "unknown"})
"""The kinds that TensorFlow initialises in one call."""

_LOAD_WITH_ALTERED_SEARCH_PATH = 8
_MAX_WINDOWS_MODULES = 4096
_MAX_WINDOWS_PATH = 1 << 15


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


if sys.platform == "win32":

    def loaded_files() -> list[str]:
        """The files of all the code in this process."""
        kernel32 = ctypes.WinDLL("kernel32")
        handles = (ctypes.c_void_p * _MAX_WINDOWS_MODULES)()
        size = ctypes.c_ulong()
        this_process = ctypes.c_void_p(-1)
        kernel32.K32EnumProcessModules(
            this_process, handles, ctypes.sizeof(handles), ctypes.byref(size)
        )
        name = ctypes.create_unicode_buffer(_MAX_WINDOWS_PATH)
        return [
            name.value
            for handle in filter(None, handles)
            if kernel32.GetModuleFileNameW(ctypes.c_void_p(handle), name, _MAX_WINDOWS_PATH)
        ]

elif sys.platform == "darwin":

    def loaded_files() -> list[str]:
        dyld = ctypes.CDLL(None)
        dyld._dyld_get_image_name.restype = ctypes.c_char_p
        names = map(dyld._dyld_get_image_name, range(dyld._dyld_image_count()))
        return [os.fsdecode(name) for name in names if name]

else:

    def loaded_files() -> list[str]:
        """Libraries are mapped downward, so the reverse is close to the order of loading."""
        with open("/proc/self/maps", "rb") as maps:
            rows = [
                line.rstrip(b"\n").split(maxsplit=5) for line in maps if b"x" in line.split()[1]
            ]
        return [os.fsdecode(row[5]) for row in reversed(rows) if len(row) == 6]


class Wiring:
    """Has TensorFlow call each init function once, in the trial and in the real load alike.

    A lookup also finds the functions of the libraries that one links to, so they go by address.
    """

    def __init__(
        self, plug: Callable[[str], None], register_filesystem: Callable[[str], None]
    ) -> None:
        self._plug = plug
        self._register_filesystem = register_filesystem
        self._called: set[object] = set()

    def kinds(self, library: str) -> set[str]:
        """The kinds of an open library's init functions that have not been called yet."""
        functions = _init_functions(library)
        return {kind for address, kind in functions.items() if address not in self._called}

    def connect(self, library: str, done: Collection[str] = ()) -> set[str]:
        """Wire an open library, except for the kinds that are `done`, and return its kinds."""
        kinds = self.kinds(library)
        self._called.update(_init_functions(library))
        needed = kinds.difference(done)
        if needed & PLUGGABLE_KINDS:
            self._plug(library)
        if "filesystem" in needed:
            self._register_filesystem(library)
        return kinds


def _init_functions(library: str) -> dict[object, str]:
    """The kind of each init function, by address, that a lookup in an open library finds."""
    try:
        handle = open_library(library)
        return {
            ctypes.cast(handle[symbol], ctypes.c_void_p).value: kind
            for kind, symbols in INIT_SYMBOLS.items()
            for symbol in symbols
            if hasattr(handle, symbol)
        }
    except Exception:  # An audit hook forbids ctypes. TensorFlow will call what it finds.
        return {library: "unknown"}
