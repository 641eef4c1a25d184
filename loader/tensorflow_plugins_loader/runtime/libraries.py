"""Recognising shared libraries by their file names, and TensorFlow's libraries and symbols.

These are rules about names only; no file is opened. Symbols are spelled as in ELF, without
Mach-O's leading underscore.
"""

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

C_API_PREFIXES = ("TF_", "TFE_", "TFNPD_", "TSL_")

OWN_NAMESPACES = frozenset({"stream_executor", "tensorflow", "tflite", "tfrt", "tsl", "xla"})

BUNDLED_NAMESPACES = {"absl": "absl", "google": "proto", "llvm": "llvm", "mlir": "mlir"}
"""TensorFlow exports these too, but so may a system library whose name contains the value."""

# Skips the prefixes for vtables, type information, guards, thunks, local scopes and qualifiers.
_OUTERMOST_NAME = r"_Z(?:T[HISTVW]|GV|T[hv](?:n?\d+_)+)?Z?(?:N[rVK]*[RO]?)?(\d{1,4})"
# The parts of the C API that the framework library lacks from TensorFlow 2.15 to 2.22.
_ONLY_IN_CC = (
    r"TFE_|TF_(Version|GetAllOpList|InferStatically|LookUpOpDef|RegisterFilesystemPlugin)$"
    r"|TF_Get(NodesToPreserve|FetchNodes|InputProperties|OutputProperties)List"
    r"|TF_(New|Delete)(Graph|FunctionLibraryDefinition|Operation|Session|Function)"
    r"|TF_(Graph|Operation|Session|Function|SetAttr|CoordinationService)"
)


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


def namespace_of(symbol: str) -> str | None:
    """The outermost name in a mangled C++ symbol. None for a C name, and for `std`."""
    match = re.match(_OUTERMOST_NAME, symbol)
    if not match:
        return None
    length = int(match[1])
    return symbol[match.end() : match.end() + length]


def is_tensorflow_symbol(symbol: str) -> bool:
    """Whether a symbol is in TensorFlow's C API or in one of its own C++ namespaces."""
    return symbol.startswith(C_API_PREFIXES) or namespace_of(symbol) in OWN_NAMESPACES


def library_defining(symbol: str) -> str:
    """Which of `FRAMEWORK` and `CC` a plugin must link for one of TensorFlow's symbols."""
    return CC if re.match(_ONLY_IN_CC, symbol) else FRAMEWORK
