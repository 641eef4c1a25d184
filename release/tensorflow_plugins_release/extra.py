"""Saying how to get the `[release]` extra where a feature needs it."""

from importlib.util import find_spec

from tensorflow_plugins_loader.support.errors import InputError


def require_extra(*modules: str) -> None:
    """Raise unless these top-level modules of the extra are installed. None is imported."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(
            "This needs the [release] extra of tensorflow-plugins "
            f"(missing: {', '.join(missing)}). "
            'Install it again with the extra: pip install "CHECKOUT[release]", or '
            'pip install "tensorflow-plugins[release] @ git+URL"'
        )
