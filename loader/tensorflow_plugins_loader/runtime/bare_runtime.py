"""TensorFlow's native libraries without its Python package, as the trial's child opens them."""

from __future__ import annotations

import ctypes
import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec

from .names import GLOBAL_FLAGS_FILE, RUNTIME_MODULE, WINDOWS_COMMON_FILE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

LIST_DEVICES = "TF_ListPluggablePhysicalDevices"

_SUFFIX = ".pyd" if sys.platform == "win32" else ".so"


class BareRuntime:
    """Only the C API is required. Without the extension modules, fewer names are learnt."""

    def __init__(self, folder: str, *, is_global: bool, is_lazy: bool) -> None:
        """`is_global` is for a program that has set RTLD_GLOBAL with `sys.setdlopenflags`."""
        self._folder = folder
        self._extensions: dict[str, Any] = {}
        is_global |= any(os.path.exists(self._path(GLOBAL_FLAGS_FILE + end)) for end in ("", "c"))
        mode = ctypes.RTLD_GLOBAL if is_global else ctypes.RTLD_LOCAL
        path = self._path(WINDOWS_COMMON_FILE)
        if not os.path.exists(path):
            path = self._path(RUNTIME_MODULE + _SUFFIX)
        if sys.platform == "linux" and is_lazy:
            # Binding TensorFlow's own functions at once, as ctypes does, is a third of the trial.
            ctypes.CDLL(None).dlopen(os.fsencode(path), mode | os.RTLD_LAZY)
        self.c_api = ctypes.PyDLL(path, mode)

    def schemes(self) -> set[str]:
        return set(self._call("python/lib/io/_pywrap_file_io", "GetRegisteredSchemes"))

    def device_types(self) -> set[str]:
        """The types of the pluggable devices. Listing runs plugin code, as in the real load."""
        registry = "python/_pywrap_py_exception_registry"
        if registry not in self._extensions:
            errors = dict.fromkeys(range(1, 17), RuntimeError)
            self._call(registry, "PyExceptionRegistry_Init", errors)
        return device_types_of(self._call("python/_pywrap_tfe", LIST_DEVICES))

    def _call(self, extension: str, function: str, *arguments: object) -> Any:
        if extension not in self._extensions:
            # `_pywrap_tfe` looks for NumPy, which is slow to import. Only conda-forge's insists.
            module = self._import(extension, path=[]) or self._import(extension, sys.path)
            self._extensions[extension] = module
        found = getattr(self._extensions[extension], function, None)
        return found(*arguments) if found else ()

    def _import(self, extension: str, path: list[str]) -> object:
        name = "tensorflow." + extension.replace("/", ".")
        loader = ExtensionFileLoader(name, self._path(extension + _SUFFIX))
        spec = ModuleSpec(name, loader, origin=loader.path)
        path, sys.path = sys.path, path
        try:
            module = loader.create_module(spec)
            module.__spec__ = spec  # pybind11 3, which conda-forge builds with, reads it.
            loader.exec_module(module)
        except ImportError:
            return None
        finally:
            sys.path = path
        return module

    def _path(self, relative: str) -> str:
        return os.path.join(self._folder, *relative.split("/"))


def device_types_of(names: Iterable[bytes]) -> set[str]:
    """The types in names such as b"/physical_device:GPU:0"."""
    return {name.decode().split(":")[1] for name in names}
