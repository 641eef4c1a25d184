"""Saying how to get the `[release]` extra where a feature needs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from tensorflow_plugins_loader.support.errors import InputError


@contextmanager
def needs_extra() -> Iterator[None]:
    """Wrap the import of a feature: a library that is missing or too old becomes an `InputError`.

    The command line and `tensorflow_plugins.release` import every feature this way, so a feature
    imports its libraries at the top like any other code.
    """
    try:
        yield
    except ImportError as error:
        if not error.name or error.name.startswith("tensorflow_plugins"):
            raise
        raise InputError(
            f"This needs the [release] extra of tensorflow-plugins (missing: {error.name}). "
            'Install it again with the extra: pip install "CHECKOUT[release]", or '
            'pip install "tensorflow-plugins[release] @ git+URL"'
        ) from error
