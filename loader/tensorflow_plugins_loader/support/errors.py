"""The exceptions of the whole toolkit. `tfplug` exits 2 for `InputError`, and 1 for the rest."""


class Error(Exception):
    """The job found or hit a problem. The message says what failed, why, and what to do."""


class InputError(Error):
    """An argument is wrong, or a file cannot be read as what it should be."""


class PluginError(Error):
    """A plugin that was asked for did not load."""
