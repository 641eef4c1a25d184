"""Who should supply a symbol that names no library: TensorFlow, or the system around it."""

from __future__ import annotations

import re
from collections.abc import Collection

from tensorflow_plugins_loader.runtime.library_names import is_tensorflow_library
from tensorflow_plugins_loader.runtime.names import INIT_SYMBOLS

from ..binaries.library import Library

_C_API = ("TF_", "TFE_", "TFNPD_")
_OWN_NAMESPACES = frozenset({"stream_executor", "tensorflow", "tflite", "tfrt", "tsl", "xla"})
# TensorFlow exports these too, but so may a library of the system whose name holds the value.
_BUNDLED_NAMESPACES = {"absl": "absl", "google": "proto", "llvm": "llvm", "mlir": "mlir"}

# The outermost name of an Itanium symbol, past the marks for vtables, type information, guards,
# thunks, local scopes and qualifiers. `std` is abbreviated, and so does not match.
_OUTERMOST = re.compile(r"_Z(?:T[HISTVW]|GV|T[hv](?:n?\d+_)+)?Z?(?:N[rVK]*[RO]?)?(\d{1,4})")
_RUNTIME_LIBRARY = re.compile(
    r"lib(atomic|c|c\+\+|c\+\+abi|dl|gcc_s|gomp|m|pthread|python[\d.]*|rt|stdc\+\+|util|z)\.so"
    r"|ld-linux|ld64\.so|/usr/lib/|/System/Library/"
    r"|(?i:api-ms-win-|(advapi32|dbghelp|kernel32|msvcp\w*|ntdll|python\d*|vcruntime\w*)\.dll)"
)


def is_runtime_library(name: str) -> bool:
    """Whether a needed library comes with every system, its C++ runtime or Python."""
    return _RUNTIME_LIBRARY.match(name) is not None


def is_entry_point(library: Library) -> bool:
    return any(library.exports.has(name) for names in INIT_SYMBOLS.values() for name in names)


def uses_tensorflow(library: Library) -> bool:
    return (
        any(is_tensorflow_library(needed.name) for needed in library.needed)
        or is_entry_point(library)
        or any(_is_tensorflows_own(symbol.name) for symbol in library.imports)
    )


def expected_from_tensorflow(symbol: str, vendor_libraries: Collection[str]) -> bool:
    """Whether only TensorFlow could supply a symbol, given the libraries that cannot be examined.

    A C name outside TensorFlow's API may be the C library's, Python's or a driver's.
    """
    if _is_tensorflows_own(symbol):
        return True
    namespace = _namespace(symbol)
    if namespace is None or namespace.startswith("_"):
        return False
    if hint := _BUNDLED_NAMESPACES.get(namespace):
        return not any(hint in name.lower() for name in vendor_libraries)
    return not vendor_libraries


def _is_tensorflows_own(symbol: str) -> bool:
    return symbol.startswith(_C_API) or _namespace(symbol) in _OWN_NAMESPACES


def _namespace(symbol: str) -> str | None:
    match = _OUTERMOST.match(symbol)
    return symbol[match.end() : match.end() + int(match[1])] if match else None
