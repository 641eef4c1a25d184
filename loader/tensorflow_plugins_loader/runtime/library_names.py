"""Moved."""

# MOVED: use tensorflow_plugins_loader.runtime.libraries
from tensorflow_plugins_loader.runtime.libraries import (
    CC,
    FRAMEWORK,
    HOST_SYSTEM,
    TENSORFLOW_LIBRARY_GLOBS,
    file_name,
    is_library_name,
    is_scanned,
    is_tensorflow_library,
    linked_file_name,
    plugin_name_of,
)

__all__ = [
    "CC",
    "FRAMEWORK",
    "HOST_SYSTEM",
    "TENSORFLOW_LIBRARY_GLOBS",
    "file_name",
    "is_library_name",
    "is_scanned",
    "is_tensorflow_library",
    "linked_file_name",
    "plugin_name_of",
]
