"""Moved."""

# MOVED: use tensorflow_plugins_loader.support.files
from tensorflow_plugins_loader.support.files import cache_folder, keep_newest

__all__ = ["cache_folder", "keep_newest"]
