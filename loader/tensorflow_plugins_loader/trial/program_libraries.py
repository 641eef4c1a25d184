"""The shared libraries that the program has opened, which a fresh child would lack."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES

from ..runtime.libraries import is_library_name

_MAX_MODULES = 4096
_MAX_PATH = 1 << 15


def open_libraries() -> list[str]:
    """The files of the libraries in this process, but for Python's extension modules."""
    with suppress(Exception):  # Without them, a plugin only loses its second chance.
        # The last suffix is a bare ".so" on Linux and macOS, which other libraries have too.
        modules = (*EXTENSION_SUFFIXES[:-1], ".pyd")
        files = dict.fromkeys(_loaded_files())
        return [file for file in files if is_library_name(file) and not file.endswith(modules)]
    return []


def any_outside_the_system(libraries: Iterable[str]) -> bool:
    """Whether one of them is neither the system's nor Python's, and so may not be found by name."""
    folders = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/System", sys.base_exec_prefix]
    folders += filter(None, [os.environ.get("SYSTEMROOT")])
    prefixes = tuple(os.path.normcase(os.path.join(folder, "")) for folder in folders)
    return any(
        not os.path.normcase(library).startswith(prefixes) or "-packages" in library
        for library in libraries
    )


if sys.platform == "win32":

    def _loaded_files() -> list[str]:
        kernel32 = ctypes.WinDLL("kernel32")
        handles, size = (ctypes.c_void_p * _MAX_MODULES)(), ctypes.c_ulong()
        this_process = ctypes.c_void_p(-1)
        kernel32.K32EnumProcessModules(
            this_process, handles, ctypes.sizeof(handles), ctypes.byref(size)
        )
        name = ctypes.create_unicode_buffer(_MAX_PATH)
        return [
            name.value
            for handle in filter(None, handles)
            if kernel32.GetModuleFileNameW(ctypes.c_void_p(handle), name, _MAX_PATH)
        ]

elif sys.platform == "darwin":

    def _loaded_files() -> list[str]:
        dyld = ctypes.CDLL(None)
        dyld._dyld_get_image_name.restype = ctypes.c_char_p
        names = map(dyld._dyld_get_image_name, range(dyld._dyld_image_count()))
        return [os.fsdecode(name) for name in names if name]

else:

    def _loaded_files() -> list[str]:
        """Libraries are mapped downward, so the reverse is close to the order of loading."""
        with open("/proc/self/maps", "rb") as maps:
            rows = [
                line.rstrip(b"\n").split(maxsplit=5) for line in maps if b"x" in line.split()[1]
            ]
        return [os.fsdecode(row[5]) for row in reversed(rows) if len(row) == 6]
