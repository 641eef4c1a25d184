"""Moved."""

# MOVED: use tensorflow_plugins_loader.discovery.sites
from tensorflow_plugins_loader.discovery.sites import owner_of, owners

__all__ = ["owner_of", "owners"]
