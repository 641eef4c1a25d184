"""Showing a C++ symbol as its source would."""

# MOVED: use tensorflow_plugins_loader.runtime.link_errors.demangle
import sys

_CXX_RUNTIME = "libc++.1.dylib" if sys.platform == "darwin" else "libstdc++.so.6"


def demangle(symbol: str) -> str:
    """Ask the C++ runtime that TensorFlow brought. Any other name comes back as it is."""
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
