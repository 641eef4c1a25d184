"""Who should supply a symbol that names no library: TensorFlow, or the system around it."""

from __future__ import annotations

import re
from collections.abc import Collection

from tensorflow_plugins_loader.runtime.library_names import is_tensorflow_library
from tensorflow_plugins_loader.runtime.names import INIT_SYMBOLS
from tensorflow_plugins_loader.runtime.symbols import (
    BUNDLED_NAMESPACES,
    is_tensorflow_symbol,
    namespace_of,
)

from .library import Library

_RUNTIME_LIBRARY = re.compile(
    r"lib(atomic|c|c\+\+|c\+\+abi|dl|gcc_s|gomp|m|pthread|python[\d.]*|rt|stdc\+\+|util|z)\.so"
    r"|ld-linux|ld64\.so|/usr/lib/|/System/Library/"
    r"|(?i:api-ms-win-|(advapi32|dbghelp|kernel32|msvcp\w*|ntdll|python\d*|vcruntime\w*)\.dll)"
)


def is_runtime_library(name: str) -> bool:
    """Whether a needed library comes with every system, its C++ runtime or Python."""
    return _RUNTIME_LIBRARY.match(name) is not None


def is_entry_point(library: Library) -> bool:
    """Whether a library exports one of the functions that TensorFlow calls in a plugin."""
    return any(library.exports.has(name) for names in INIT_SYMBOLS.values() for name in names)


def uses_tensorflow(library: Library) -> bool:
    return (
        any(is_tensorflow_library(needed.name) for needed in library.needed)
        or is_entry_point(library)
        or any(is_tensorflow_symbol(symbol.name) for symbol in library.imports)
    )


def expected_from_tensorflow(symbol: str, vendor_libraries: Collection[str]) -> bool:
    """Whether only TensorFlow could supply a symbol, given the libraries that cannot be examined.

    A C name outside TensorFlow's API may be the C library's, Python's or a driver's.
    """
    if is_tensorflow_symbol(symbol):
        return True
    namespace = namespace_of(symbol)
    if namespace is None or namespace.startswith("_"):
        return False
    if hint := BUNDLED_NAMESPACES.get(namespace):
        return not any(hint in name.lower() for name in vendor_libraries)
    return not vendor_libraries
