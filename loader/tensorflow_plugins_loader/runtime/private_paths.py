"""Moved."""

# MOVED: use tensorflow_plugins_loader.runtime.names
from tensorflow_plugins_loader.runtime.names import (
    GLOBAL_FLAGS_FILE,
    RUNTIME_FILES,
    RUNTIME_MODULE,
    WINDOWS_COMMON_FILE,
)

__all__ = ["GLOBAL_FLAGS_FILE", "RUNTIME_FILES", "RUNTIME_MODULE", "WINDOWS_COMMON_FILE"]
