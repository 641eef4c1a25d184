"""Moved."""

# MOVED: use tensorflow_plugins_loader.support.processes
from tensorflow_plugins_loader.support.processes import describe_ending

__all__ = ["describe_ending"]
