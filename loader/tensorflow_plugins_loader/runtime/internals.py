"""TensorFlow's private Python names. No module outside this package may use one."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial, wraps
from importlib import import_module
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from ..hook import WrappingFinder
from ..support.errors import Error
from .names import DEVICE_VARIABLE, PLUGIN_FOLDER
from .private_paths import GLOBAL_FLAGS_FILE, RUNTIME_MODULE

_LOADING = "tensorflow.python.framework.load_library"
_SCAN_FUNCTIONS = ("load_library", "load_pluggable_device_library")
_LIST_DEVICES = "TF_ListPluggablePhysicalDevices"
_CONTEXT_FIELDS = (
    "_context_handle",
    "_physical_devices",
    "_visible_device_list",
    "_memory_growth_map",
)


class UnknownTensorFlowError(Error):
    """A private name is gone. The message is the name."""


class StockScan:
    """TensorFlow's own calls that load plugins, held back while its `__init__` runs."""

    def __init__(self, tensorflow: ModuleType) -> None:
        self._namespace = vars(tensorflow)
        self._originals: dict[str, Callable[..., object]] = {}
        self._calls: list[Callable[[], object]] = []

    @contextmanager
    def held_back(self) -> Iterator[None]:
        interceptor = WrappingFinder(_LOADING, self._execute_and_wrap)
        sys.meta_path.insert(0, interceptor)
        if _LOADING in sys.modules:  # An earlier import failed, or this is a reload.
            self._wrap(sys.modules[_LOADING])
        try:
            yield
        finally:
            if interceptor in sys.meta_path:
                sys.meta_path.remove(interceptor)
            originals, self._originals = self._originals, {}
            if _LOADING in sys.modules:
                vars(sys.modules[_LOADING]).update(originals)

    def release(self) -> None:
        """Run the scan that was held back."""
        for call in self._calls:
            call()

    def _execute_and_wrap(self, module: ModuleType, execute: Callable[[], None]) -> None:
        execute()
        self._wrap(module)

    def _wrap(self, module: ModuleType) -> None:
        if all(hasattr(module, name) for name in _SCAN_FUNCTIONS):
            for name in _SCAN_FUNCTIONS:
                self._originals[name] = getattr(module, name)
                setattr(module, name, self._filtered(self._originals[name]))

    def _filtered(self, function: Callable[..., object]) -> Callable[..., object]:
        # `tf.load_library` is bound to this wrapper for good, so it lets every other caller by.
        @wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> object:
            from_scan = self._originals and sys._getframe(1).f_globals is self._namespace
            if from_scan and any(map(_is_plugin_location, (*args, *kwargs.values()))):
                self._calls.append(partial(function, *args, **kwargs))
                return None
            return function(*args, **kwargs)

        return wrapper


def _is_plugin_location(location: object) -> bool:
    """Anything else, such as `core/kernels`, is TensorFlow's own."""
    variable = os.environ.get(DEVICE_VARIABLE)
    return location == variable or os.path.basename(str(location)) == PLUGIN_FOLDER


class Runtime:
    """The TensorFlow that this process has imported."""

    def __init__(self, tensorflow: ModuleType) -> None:
        self._tensorflow = tensorflow
        self.version: str = tensorflow.__version__
        self._load, self._plug = (_find(_LOADING, name) for name in _SCAN_FUNCTIONS)
        self._register_filesystem = _find(_LOADING, "register_filesystem_plugin")
        self._context = _find("tensorflow.python.eager.context", "context")
        self._list_devices = _find("tensorflow.python.pywrap_tfe", _LIST_DEVICES)
        self._op_def = _find("tensorflow.python.framework.op_def_registry", "get")
        self._op_list = _find("tensorflow.core.framework.op_def_pb2", "OpList")
        self._wrappers = _find(
            "tensorflow.python.framework._pywrap_python_op_gen", "GetPythonWrappers"
        )
        # Creating the context now would keep users from making their own, so its code is asked.
        known = _find("tensorflow.python.eager.context", "Context.__init__.__code__.co_names")
        if missing := set(_CONTEXT_FIELDS).difference(known):
            raise UnknownTensorFlowError(f"Context.{min(missing)}")

    @property
    def has_started(self) -> bool:
        """Whether the set of devices that ops can run on is fixed."""
        return self._context()._context_handle is not None

    def device_types(self) -> set[str]:
        """The types of the pluggable devices."""
        return _device_types(self._list_devices())

    def schemes(self) -> set[str]:
        return set(self._tensorflow.io.gfile.get_registered_schemes())

    def has_op(self, name: str) -> bool:
        return self._op_def(name) is not None

    def open(self, library: Path) -> None:
        self._load(str(library))

    def register_filesystem(self, library: Path) -> None:
        self._register_filesystem(str(library))

    def plug(self, library: Path) -> None:
        """TensorFlow lists the devices anew here, and forgets what the user chose for them."""
        context = self._context()
        hidden = set(context._physical_devices or ()) - set(context._visible_device_list)
        growth = dict(context._memory_growth_map or {})
        self._plug(str(library))
        context._visible_device_list = [d for d in context._visible_device_list if d not in hidden]
        context._memory_growth_map.update(growth)

    def op_wrappers(self, module_name: str, ops: Iterable[str]) -> ModuleType:
        """`tf.load_op_library` gives nothing for ops from `TF_InitKernel`, or for a second path."""
        definitions = self._op_list(op=map(self._op_def, ops))
        module = ModuleType(module_name)
        exec(self._wrappers(definitions.SerializeToString()), vars(module))
        # AutoGraph leaves a module alone if it finds it by name and it has this mark.
        vars(module)["_IS_TENSORFLOW_PLUGIN"] = True
        sys.modules[module_name] = module
        return module


class BareRuntime:
    """TensorFlow's native half, opened as its import opens it, for a sixth of the time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        is_global = any(folder.glob(f"{GLOBAL_FLAGS_FILE}*"))
        mode = ctypes.RTLD_GLOBAL if is_global else ctypes.RTLD_LOCAL
        self.c_api = ctypes.PyDLL(self._path(RUNTIME_MODULE.replace("/", ".")), mode)
        self._file_io = self._extension("python.lib.io._pywrap_file_io")

    def schemes(self) -> set[str]:
        return set(_attribute(self._file_io, "GetRegisteredSchemes")())

    def device_types(self) -> set[str]:
        """Those of pluggable devices. Listing runs plugin code, as it will in the real load."""
        return _device_types(_attribute(self._eager, _LIST_DEVICES)())

    @cached_property
    def _eager(self) -> ModuleType:
        registry = self._extension("python._pywrap_py_exception_registry")
        _attribute(registry, "PyExceptionRegistry_Init")(dict.fromkeys(range(1, 17), RuntimeError))
        return self._extension("python._pywrap_tfe")

    def _extension(self, name: str) -> ModuleType:
        loader = ExtensionFileLoader(f"tensorflow.{name}", self._path(name))
        module = loader.create_module(ModuleSpec(loader.name, loader, origin=loader.path))
        loader.exec_module(module)
        return module

    def _path(self, name: str) -> str:
        path = self._folder.joinpath(*name.split("."))
        path = path.with_suffix(".pyd" if sys.platform == "win32" else ".so")
        if not path.exists():
            raise UnknownTensorFlowError(f"tensorflow.{name}")
        return str(path)


def _device_types(names: Iterable[bytes]) -> set[str]:
    return {name.decode().split(":")[1] for name in names}


def _find(module: str, name: str) -> Any:
    try:
        return _attribute(import_module(module), name)
    except ImportError as error:
        raise UnknownTensorFlowError(module) from error


def _attribute(module: ModuleType, name: str) -> Any:
    try:
        return attrgetter(name)(module)
    except AttributeError as error:
        raise UnknownTensorFlowError(f"{module.__name__}.{name}") from error
