"""Moved."""

# MOVED: use tensorflow_plugins_loader.planning.settings
from tensorflow_plugins_loader.planning.settings import DEFAULT_TRIAL_TIMEOUT, LoaderSettings, log

__all__ = ["DEFAULT_TRIAL_TIMEOUT", "LoaderSettings", "log"]
