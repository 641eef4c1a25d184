"""The command that starts the trial's child, and the environment that it gets."""

from __future__ import annotations

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

_BOOTSTRAP = f"import sys; sys.path += sys.argv[1:]; import {__package__}.in_child as c; c.main()"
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
    variables = {name: value for name, value in now.items() if not _is_the_linkers(name)}
    variables |= {name: value for name, value in at_start.items() if _is_the_linkers(name)}
    return variables, {
        name: now.get(name) for name in {*now, *variables} if now.get(name) != variables.get(name)
    }


def _is_the_linkers(name: str) -> bool:
    return name.startswith(_LINKER_VARIABLES)


def _current_variables() -> dict[str, str]:
    """The C library's, since `os.environ` misses what `os.putenv` or native code has set."""
    try:
        entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    except ValueError:
        return dict(os.environ)
    found: list[bytes] = []
    while entries and (entry := entries[len(found)]) is not None:
        found.append(entry)
    return _parsed(found)


def _initial_variables() -> dict[str, str]:
    """Empty except on Linux, and after `setproctitle` has overwritten them."""
    with suppress(OSError):
        return _parsed(Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {}


def _parsed(entries: list[bytes]) -> dict[str, str]:
    parts = (os.fsdecode(entry).partition("=") for entry in entries)
    return {name: value for name, equals, value in parts if name and equals}
