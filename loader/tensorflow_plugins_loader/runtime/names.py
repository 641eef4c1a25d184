"""The names by which a plugin is declared, and how names are compared."""

import re
import sys
from typing import Final

from ..support.names import normalize

ENTRY_POINT_GROUP = "tensorflow_plugins"
PLUGIN_FOLDER = "tensorflow-plugins"
MANIFEST_FILE = "plugin.toml"
DEVICE_VARIABLE: Final = "TF_PLUGGABLE_DEVICE_LIBRARY_PATH"

INIT_SYMBOLS = {
    "device": ("SE_InitPlugin", "TFNPD_InitPlugin"),
    "kernels": ("TF_InitKernel",),
    "filesystem": ("TF_InitPlugin",),
    "optimizer": ("TF_InitGraph",),
    "profiler": ("TF_InitProfiler",),
}
"""What a library of each kind exports. Ops that a constructor registers need no symbol."""

KINDS = ("device", "kernels", "ops", "filesystem", "optimizer", "profiler", "python")

_SUFFIX = {"darwin": r"\.dylib$", "win32": r"\.dll$"}.get(sys.platform, r"\.so($|\.\d)")


def is_library(file_name: str) -> bool:
    """Whether TensorFlow takes a file of this name for a shared library, on this platform."""
    return not file_name.startswith(".") and re.search(_SUFFIX, file_name) is not None


def library_name(file_name: str) -> str:
    """The plugin name of a library that no distribution owns: `libtwice.so.1` is `twice`."""
    stem = re.sub(r"\.(so(\.\d.*)?|dylib|dll)$", "", file_name)
    return normalize(stem.removeprefix("lib") or stem)
