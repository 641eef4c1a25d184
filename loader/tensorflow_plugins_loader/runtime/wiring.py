"""Making the calls into TensorFlow that a library's init functions need."""

from __future__ import annotations

from .dynamic_linker import init_functions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any

PLUGGABLE_KINDS = frozenset({"device", "kernels", "optimizer", "profiler", "unknown"})
"""The kinds that TensorFlow initialises in one call."""


class Wiring:
    """Gives each init function its call, once. The trial and the real load both go through this.

    A lookup also finds the functions of the libraries that one links to, so they go by address.
    """

    def __init__(
        self, plug: Callable[[str], None], register_filesystem: Callable[[str], None]
    ) -> None:
        self._plug = plug
        self._register_filesystem = register_filesystem
        self._called: set[object] = set()

    def kinds(self, library: str) -> set[str]:
        """The kinds of an open library's init functions that have not been called yet."""
        functions = _functions(library)
        return {kind for address, kind in functions.items() if address not in self._called}

    def connect(self, library: str, done: Collection[str] = ()) -> set[str]:
        """Wire an open library, except for the kinds that are `done`, and return its kinds."""
        kinds = self.kinds(library)
        self._called.update(_functions(library))
        needed = kinds.difference(done)
        if needed & PLUGGABLE_KINDS:
            self._plug(library)
        if "filesystem" in needed:
            self._register_filesystem(library)
        return kinds


def _functions(library: str) -> dict[Any, str]:
    try:
        return init_functions(library)
    except Exception:  # An audit hook forbids ctypes. TensorFlow will call what it finds.
        return {library: "unknown"}
