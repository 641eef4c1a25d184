"""The exceptions of the whole toolkit."""


class Error(Exception):
    """The job found or hit a problem. The message says what failed, why, and what to do."""


class InputError(Error):
    """An argument is wrong, or a file cannot be read as what it should be."""


class PluginError(Error):
    """A plugin that was asked for did not load."""
