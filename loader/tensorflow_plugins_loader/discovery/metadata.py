"""Moved."""

# MOVED: use tensorflow_plugins_loader.discovery.entry_points
from tensorflow_plugins_loader.discovery.entry_points import plugin_targets

__all__ = ["plugin_targets"]
