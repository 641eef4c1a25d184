"""Public names that are imported on first use, so that no caller pays for those of others."""

# MOVED: use plain imports at the top of the file
from contextlib import nullcontext
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from contextlib import AbstractContextManager
    from typing import Any


def export(
    namespace: "dict[str, Any]",
    modules: "Mapping[str, str]",
    importing: "Callable[[], AbstractContextManager[None]]" = nullcontext,
) -> None:
    """Give a module's `globals()` the names, parted by spaces, that each of `modules` defines.

    Each import runs inside `importing()`.
    Type checkers cannot see this, so the caller also imports them under `TYPE_CHECKING`.
    """
    homes = {name: module for module, names in modules.items() for name in names.split()}

    def get(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        with importing():
            module = import_module(homes[name], namespace["__package__"])
        namespace[name] = getattr(module, name)
        return namespace[name]

    namespace.update(__getattr__=get, __dir__=lambda: sorted({*namespace, *homes}))
