"""What file names say about shared libraries, and the names of TensorFlow's own."""

import re
import sys

from ..support.names import normalize

HOST_SYSTEM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, "linux")

FRAMEWORK, CC = "libtensorflow_framework", "libtensorflow_cc"
"""The two libraries that a plugin links against, on Linux and macOS."""

TENSORFLOW_LIBRARY_GLOBS = ("libtensorflow*", "_pywrap_tensorflow*", "lib_pywrap_tensorflow*")
"""The libraries that a repair tool must not copy into a plugin's wheel."""

_TENSORFLOW_LIBRARY = (
    r"(?i)((lib)?(tensorflow_(framework|cc)|_pywrap_tensorflow_(internal|common))|libtensorflow)"
    r"(-[0-9a-f]+)*\.|tensorflow\.dll"
)
_SCANNED_SUFFIXES = {"linux": r"\.so($|\.\d)", "macos": r"\.dylib$", "windows": r"\.dll$"}
_LOADABLE_SUFFIXES = {"linux": r"so(\.\d+)*", "macos": r"so|dylib|bundle", "windows": r"dll|pyd"}
_ANY_SUFFIX = "|".join(_LOADABLE_SUFFIXES.values())


def file_name(path: str) -> str:
    """The last part of a path with forward slashes, or of a needed library's name."""
    return path.rpartition("/")[2]


def linked_file_name(library: str, system: str = HOST_SYSTEM) -> str:
    """The file of `FRAMEWORK` or `CC` in the `tensorflow` package, on Linux or macOS."""
    return f"{library}.2.dylib" if system == "macos" else f"{library}.so.2"


def is_library_name(path: str, system: str | None = None) -> bool:
    """Whether this is named as a shared library or extension module: on `system`, or on any."""
    suffixes = _LOADABLE_SUFFIXES[system] if system else _ANY_SUFFIX
    return re.search(rf"(?i)\.({suffixes})$", path) is not None


def is_scanned(name: str, system: str = HOST_SYSTEM) -> bool:
    """Whether TensorFlow on that system loads a file of this name from its plugin folder."""
    return not name.startswith(".") and re.search(_SCANNED_SUFFIXES[system], name) is not None


def is_tensorflow_library(path: str) -> bool:
    """Whether this names one of TensorFlow's own libraries, or a repair tool's copy of one."""
    return re.match(_TENSORFLOW_LIBRARY, file_name(path)) is not None and is_library_name(path)


def plugin_name_of(name: str) -> str:
    """The plugin name of a library that no distribution owns: `libtwice.so.1` is `twice`."""
    stem = re.sub(r"\.(so(\.\d.*)?|dylib|dll)$", "", name)
    return normalize(stem.removeprefix("lib") or stem)
