"""Finds TensorFlow plugins and wires them into the runtime.

This module is the start-up hook. It runs in every Python process, so it imports only what `site`
has imported already, and does nothing until `tensorflow` is. That import then takes four steps,
each a subpackage: discovery, planning, trial and loading.

PYTEST_DONT_REWRITE: pytest would warn, in every project, that this was imported before it started.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from contextlib import AbstractContextManager
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class Interceptor:
    """The finder that hands `import tensorflow` to the loader."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name != "tensorflow":
            return None
        try:
            from .hook import intercepted_spec
        except ImportError:  # Uninstalled since this process started, as happens in notebooks.
            return None
        return intercepted_spec(name, path, target, _importing)


def _importing(module: "ModuleType") -> "AbstractContextManager[None]":
    # A program may set the variable itself, after start-up.
    if is_turned_off() and not _forced:
        from contextlib import nullcontext

        return nullcontext()
    from .loading.session import SESSION

    return SESSION.importing(module)


def is_turned_off() -> bool:
    """Whether TF_PLUGINS_AUTOLOAD turns the hook off."""
    return os.environ.get("TF_PLUGINS_AUTOLOAD", "").strip().lower() in ("0", "false", "no", "off")


_HOOK = Interceptor()
_forced = False


def install(*, forced: bool = False) -> None:
    """Put the hook in place: from the start-up files, or `forced` by a call of `load`."""
    global _forced
    _forced |= forced
    if (_forced or not is_turned_off()) and not is_installed():
        sys.meta_path.insert(0, _HOOK)


def is_installed() -> bool:
    """Whether `import tensorflow` goes through the loader."""
    return _HOOK in sys.meta_path
