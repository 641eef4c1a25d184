"""Moved."""

# MOVED: use tensorflow_plugins_loader.loading.messages
from tensorflow_plugins_loader.loading.messages import report_or_disable

__all__ = ["report_or_disable"]
