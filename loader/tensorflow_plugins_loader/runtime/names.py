"""The names by which a plugin is declared, and the functions that TensorFlow calls in one."""

from __future__ import annotations

TYPE_CHECKING = False  # The trial's child imports this, and has no other use for `typing`.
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
