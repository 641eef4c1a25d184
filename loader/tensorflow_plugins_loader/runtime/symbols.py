"""Which symbols are TensorFlow's. Names are as ELF has them, without Mach-O's extra underscore."""

import re

from .library_names import CC, FRAMEWORK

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


def namespace_of(symbol: str) -> str | None:
    """The outermost name in a mangled C++ symbol. None for a C name, and for `std`."""
    match = re.match(_OUTERMOST_NAME, symbol)
    return symbol[match.end() : match.end() + int(match[1])] if match else None


def is_tensorflow_symbol(symbol: str) -> bool:
    """Whether a symbol is in TensorFlow's C API or in one of its own C++ namespaces."""
    return symbol.startswith(C_API_PREFIXES) or namespace_of(symbol) in OWN_NAMESPACES


def library_defining(symbol: str) -> str:
    """Which of `FRAMEWORK` and `CC` a plugin must link for one of TensorFlow's symbols."""
    return CC if re.match(_ONLY_IN_CC, symbol) else FRAMEWORK
