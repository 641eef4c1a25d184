"""Import hooks that run a module's code inside a context manager.

The other finders still find the module, and only its loader is wrapped. So merely finding the
module, as tools do to see whether TensorFlow is installed, runs nothing.
"""

from __future__ import annotations

import sys
from _thread import get_ident

TYPE_CHECKING = False  # Tools probe for TensorFlow without importing it, and should not pay.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from contextlib import AbstractContextManager
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Around = Callable[[ModuleType], AbstractContextManager[None]]
    """Given a module, returns the context in which its code is to run."""

_searching: set[tuple[int, str]] = set()


def intercepted_spec(
    name: str, path: Sequence[str] | None, target: ModuleType | None, around: Around
) -> ModuleSpec | None:
    """The spec that the other finders give, with a loader that goes through `around`."""
    search = get_ident(), name
    if search in _searching:  # Our own finder is asked too, also by other hooks of this sort.
        return None
    _searching.add(search)
    spec = None
    try:
        for finder in sys.meta_path.copy():
            if hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
            if spec:
                break
    finally:
        _searching.discard(search)
    if spec and hasattr(spec.loader, "exec_module"):
        spec.loader = _WrappingLoader(spec.loader, around)  # type: ignore[assignment]
    return spec


class WrappingFinder:
    """A finder that wraps the execution of one module in `around`."""

    def __init__(self, name: str, around: Around) -> None:
        self._name = name
        self._around = around

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return intercepted_spec(name, path, target, self._around) if name == self._name else None


class _WrappingLoader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: Any, around: Around) -> None:
        self._loader = loader
        self._around = around

    def __getattr__(self, name: str) -> object:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: Any) -> None:
        if getattr(module.__spec__, "loader", None) is self:
            module.__spec__.loader = module.__loader__ = self._loader
        with self._around(module):
            self._loader.exec_module(module)
