"""Running a plugin's initializer, at a moment when its package can be imported."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from operator import attrgetter

_IMPORT_TENSORFLOW_THEMSELVES = ("keras", "tf_keras")


def run_initializer(reference: str) -> None:
    """Call `module:function`, or import `module` and call its `initialize`, if it has one."""
    module_name, _, function = reference.partition(":")
    module = import_module(module_name)
    if function or hasattr(module, "initialize"):
        attrgetter(function or "initialize")(module)()


def unfinished_import(reference: str) -> ModuleSpec | None:
    """A module that the initializer may need and whose import has not finished.

    `import acme` runs `import tensorflow` at its top, long before it defines its initializer.
    """
    packages = (reference.partition(":")[0].partition(".")[0], *_IMPORT_TENSORFLOW_THEMSELVES)
    for name, module in sys.modules.copy().items():
        if name.startswith(packages) and name.partition(".")[0] in packages:
            # Plain attribute access would set off a lazily loaded module.
            spec = object.__getattribute__(module, "__dict__").get("__spec__") if module else None
            if isinstance(spec, ModuleSpec) and getattr(spec, "_initializing", False):
                return spec
    return None


def when_imported(spec: ModuleSpec, callback: Callable[[], None]) -> None:
    """Call back once, as the import of a running module ends, well or not.

    Python has no hook for that, but its last act is to clear the spec's `_initializing`.
    """
    original = type(spec)
    if original.__module__ == __name__:
        return

    def __setattr__(self: ModuleSpec, name: str, value: object) -> None:  # noqa: N807
        original.__setattr__(self, name, value)
        if name == "_initializing" and not value:
            self.__class__ = original
            callback()

    members = {"__setattr__": __setattr__, "__module__": __name__}
    spec.__class__ = type(original.__name__, (original,), members)
