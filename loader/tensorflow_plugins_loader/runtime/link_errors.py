"""Explaining the error message of a dynamic linker: glibc, musl, dyld or Windows.

`parse_link_error` matches the message against each linker's wording. The `LinkFailure` that it
returns knows whose fault it is: TensorFlow's, where another version may do, or the system's.
"""

from __future__ import annotations

import re
import sys
from typing import Literal, NamedTuple

from ..support.text import printable, shortened
from .libraries import (
    BUNDLED_NAMESPACES,
    file_name,
    is_tensorflow_library,
    is_tensorflow_symbol,
    namespace_of,
)

LinkFailureKind = Literal[
    "symbol version", "symbol", "architecture", "library", "damaged", "old macOS"
]

_DYLD_SYMBOL = r"[Ss]ymbol not found(?::| in flat namespace) \(?'?_(?P<name>[\w$.]+)"
# These folders are read-only, and change only with macOS itself.
_MACOS_FILE = r"(?:<[\w -]*> )?'?(?P<file>/(?:System/Library|usr/lib)/[^\s']+)"

# The first match counts. Windows names nothing, and only its error number is in every language.
_PATTERNS: tuple[tuple[LinkFailureKind, str], ...] = (
    ("symbol version", r"(?P<file>[^\s/]+): version [`'](?P<name>\S+)' not found"),
    ("symbol", r"undefined symbol: (?P<name>[^\s,]+)"),
    ("symbol", r"symbol (?P<name>\S+?),? version \S+ not defined in file (?P<file>\S+)"),
    ("symbol", r"Error relocating .*: (?P<name>\S+): symbol not found"),
    ("old macOS", rf"{_DYLD_SYMBOL}(?s:.*?)Expected in: +{_MACOS_FILE}"),
    ("old macOS", rf"Library not loaded: (?='?/System/){_MACOS_FILE}"),
    ("symbol", _DYLD_SYMBOL),
    ("symbol", r"WinError 127\]|specified procedure could not be found"),
    ("architecture", r"wrong ELF class|data encoding not|incompatible arch"),
    ("library", r"^(?:.*: )?(?P<name>.+?): cannot open shared object file"),
    ("library", r"Error loading shared library (?P<name>.+?): No such file"),
    ("library", r"Library not loaded: '?(?P<name>[^\n']+)"),
    ("library", r"WinError 126\]|Could not find module|specified module could not be found"),
    ("damaged", r"^(?:.*: )?(?P<file>.+?): (?:invalid ELF|file too short|cannot read file data)"),
    ("damaged", r"not (?:a|valid) mach-o|Exec format error"),
    ("damaged", r"WinError (?:193|216)\]|is not a valid Win32 application"),
)
_MAX_MESSAGE = 4096
_SEARCH_PATH = "PATH" if sys.platform == "win32" else "the library path"
_REMEDIES = {
    "symbol version": "Update that library, or install a build for this system.",
    "library": f"Install the driver or package that has it, or add its folder to {_SEARCH_PATH}.",
    "architecture": "Install the build for this one.",
    "damaged": "Reinstall or remove it.",
    "old macOS": "Update macOS, or install a release that supports this version of it.",
}
_CXX_RUNTIME = "libc++.1.dylib" if sys.platform == "darwin" else "libstdc++.so.6"


class LinkFailure(NamedTuple):
    """Why the linker refused a library."""

    kind: LinkFailureKind
    name: str = ""
    """The missing symbol (still mangled), symbol version or library. Windows does not give it."""
    file: str = ""
    """The library that lacks the symbol or version, or that is damaged, if the message says."""

    @property
    def blames_tensorflow(self) -> bool:
        """Whether what is missing is TensorFlow's to provide, so that another version may do."""
        if self.kind == "symbol" and not self.file:
            return is_tensorflow_symbol(self.name) or namespace_of(self.name) in BUNDLED_NAMESPACES
        return is_tensorflow_library(self.name if self.kind == "library" else self.file)

    @property
    def own_remedy(self) -> str | None:
        """What to do about a fault of the system or the file. None where other versions may do."""
        return None if self.blames_tensorflow else _REMEDIES.get(self.kind)

    def cause(self, library: str, tensorflow: str) -> str:
        """A clause about `library` or its package ("it"), beside that version of TensorFlow."""
        name = shortened(printable(demangle(self.name)), 300)
        if self.kind == "architecture":
            return f"{library} is built for another architecture"
        if self.kind == "damaged":
            return f"{self.file or library} is truncated, or is not a library for this machine"
        if self.kind == "old macOS":
            missing = f"{name} in {self.file}" if name else self.file
            return f"this macOS is too old for it: it needs {missing}"
        if self.blames_tensorflow:
            return {
                "symbol": f"TensorFlow {tensorflow} lacks a symbol it needs ({name})",
                "symbol version": f"TensorFlow {tensorflow} lacks the symbol version {name}",
                "library": f"it needs {name}, which TensorFlow {tensorflow} does not provide",
            }[self.kind]
        if self.kind == "symbol version":
            return f"it needs a newer {file_name(self.file)}, with the symbol version {name}"
        if self.kind == "library":
            return f"it needs {name}, which was not found" if name else "a DLL it needs is missing"
        if not name:
            return f"TensorFlow {tensorflow}, or another DLL it needs, lacks a function it calls"
        return f"it needs the symbol {name}, which none of its libraries defines"


def parse_link_error(message: str, library: str = "") -> LinkFailure | None:
    """What a message about opening the existing file `library` means. None if it is no linker's.

    Pass the whole message: dyld names the library that lacks a symbol on a later line.
    """
    for kind, pattern in _PATTERNS:
        found = re.search(pattern, message[:_MAX_MESSAGE], re.MULTILINE)
        if not found:
            continue
        failure = LinkFailure(kind, **found.groupdict())
        # glibc reports a file for another machine as if it did not exist.
        if kind == "library" and library and failure.name == library:
            return LinkFailure("architecture")
        return failure
    return None


def demangle(symbol: str) -> str:
    """A C++ symbol as its source spells it, from the C++ runtime. Other names are unchanged."""
    if not symbol.startswith("_Z"):
        return symbol
    import ctypes  # Late, since a report with no missing symbol never needs it.

    try:
        function = ctypes.CDLL(_CXX_RUNTIME)["__cxa_demangle"]
    except Exception:  # There is none, or an audit hook forbids ctypes.
        return symbol
    function.restype = ctypes.c_char_p
    name: bytes | None = function(symbol.encode(), None, None, None)
    return name.decode() if name else symbol
