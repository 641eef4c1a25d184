"""Wrapping the functions with which TensorFlow loads libraries, as its import defines them."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from types import FunctionType, ModuleType
from typing import Any

from ..hook import WrappingFinder
from .internals import LOADING_MODULE, add_note
from .names import DEVICE_VARIABLE, PLUGIN_FOLDER

NoteWriter = Callable[[str, str], str | None]
"""Given a library and the error from loading it, returns the note to add, if any."""


class StockScan:
    """TensorFlow's own calls that load plugins, held back while its `__init__` runs."""

    def __init__(self, tensorflow: ModuleType, write_note: NoteWriter) -> None:
        self.is_held = False
        """Whether the functions were found. If not, the scan has run."""
        self._namespace = vars(tensorflow)
        self._write_note = write_note
        self._importing = False
        self._calls: list[Callable[[], object]] = []

    @contextmanager
    def held_back(self) -> Iterator[None]:
        finder = WrappingFinder(LOADING_MODULE, self._wrapping_afterwards)
        sys.meta_path.insert(0, finder)
        if LOADING_MODULE in sys.modules:  # An earlier import failed, or this is a reload.
            self._wrap(sys.modules[LOADING_MODULE])
        self._importing = True
        try:
            yield
        finally:
            self._importing = False
            if finder in sys.meta_path:
                sys.meta_path.remove(finder)

    def release(self) -> None:
        """Run the scan that was held back."""
        for call in self._calls:
            call()

    @contextmanager
    def _wrapping_afterwards(self, module: ModuleType) -> Iterator[None]:
        yield
        self._wrap(module)
        if hasattr(module, "load_op_library"):
            vars(module)["load_op_library"] = _noting(module.load_op_library, self._write_note)

    def _wrap(self, module: ModuleType) -> None:
        """Wrap `load_library`, and whichever private functions the scan may call beside it."""
        self.is_held = hasattr(module, "load_library")
        for name, value in vars(module).copy().items() if self.is_held else ():
            if isinstance(value, FunctionType) and value.__module__ == module.__name__:
                is_private = not name.startswith("_") and not hasattr(value, "_tf_api_names")
                if name == "load_library" or is_private:
                    setattr(module, name, self._filtered(value))

    def _filtered(self, function: Callable[..., object]) -> Callable[..., object]:
        # `tf.load_library` is bound to this wrapper for good, so it lets every other caller by.
        @wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> object:
            from_scan = self._importing and sys._getframe(1).f_globals is self._namespace
            if from_scan and any(map(_is_plugin_location, (*args, *kwargs.values()))):
                self._calls.append(partial(function, *args, **kwargs))
                return None
            return function(*args, **kwargs)

        return wrapper


def _is_plugin_location(location: object) -> bool:
    """Anything else, such as `core/kernels`, is TensorFlow's own."""
    variable = os.environ.get(DEVICE_VARIABLE)
    return location == variable or os.path.basename(str(location)) == PLUGIN_FOLDER


def _noting(function: Callable[..., object], write_note: NoteWriter) -> Callable[..., object]:
    @wraps(function)
    def load_op_library(*args: Any, **kwargs: Any) -> object:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            with suppress(Exception):  # Nothing may take the place of the caller's error.
                library = os.fsdecode(next(iter((*args, *kwargs.values()))))
                if note := write_note(library, str(error)):
                    add_note(error, note)
            raise

    return load_op_library
