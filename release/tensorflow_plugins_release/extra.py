"""Saying how to get the `[release]` extra where a feature needs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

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
        raise _missing(error.name) from error


# MOVED: delete the calls; needs_extra() at the boundary does this.
def require_extra(*modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise _missing(", ".join(missing))


def _missing(module: str) -> InputError:
    return InputError(
        f"This needs the [release] extra of tensorflow-plugins (missing: {module}). "
        'Install it again with the extra: pip install "CHECKOUT[release]", or '
        'pip install "tensorflow-plugins[release] @ git+URL"'
    )
