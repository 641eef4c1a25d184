"""Moved."""

# MOVED: use tensorflow_plugins_loader.support.processes
from tensorflow_plugins_loader.support.processes import ProcessTree, describe_exit, is_crash

__all__ = ["ProcessTree", "describe_exit", "is_crash"]
