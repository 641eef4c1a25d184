"""Constants: how a plugin is declared, what TensorFlow calls in one, and where its runtime is.

The trial's child imports this, so it imports nothing.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Final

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

# TensorFlow's private files, relative to the `tensorflow` package.

RUNTIME_MODULE = "python/_pywrap_tensorflow_internal"
"""The extension module that loads TensorFlow's other libraries."""

CPU_GUARD_MODULE = "python/platform/_pywrap_cpu_feature_guard"
"""Except on Windows, `import tensorflow` opens this extension module before the runtime module."""

RUNTIME_FILES = (f"{RUNTIME_MODULE}.so", f"{RUNTIME_MODULE}.pyd")
"""The runtime module's file on Linux and macOS, and on Windows."""

GLOBAL_FLAGS_FILE = "python/pywrap_dlopen_global_flags.py"
"""A TensorFlow that ships this file opens its runtime with RTLD_GLOBAL."""

WINDOWS_COMMON_FILE = "python/_pywrap_tensorflow_common.dll"
"""Where this exists (Windows, from 2.20), it exports the C API in place of the runtime module."""
