"""Moved."""

# MOVED: use tensorflow_plugins_loader.runtime.flavours
from tensorflow_plugins_loader.runtime.flavours import pip_commands, to_uninstall

__all__ = ["pip_commands", "to_uninstall"]
