"""The imported TensorFlow, and every private Python name of it that the loader uses.

`Runtime` makes the calls that load a plugin. Each name is looked up by the feature that needs it,
so a TensorFlow that drops one loses only that feature. `StockScan` holds back TensorFlow's own
plugin scan, by wrapping its loading functions while its `__init__` runs.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from importlib import import_module
from operator import attrgetter
from types import FunctionType, ModuleType
from typing import Any

from ..hook import WrappingFinder
from ..support.errors import PluginError
from .bare_runtime import LIST_DEVICES, device_types_of
from .dynamic_linker import linkers_message
from .names import DEVICE_VARIABLE, PLUGIN_FOLDER

LOADING_MODULE = "tensorflow.python.framework.load_library"
_SESSION_MODULE = "tensorflow.python.client.pywrap_tf_session"

NoteWriter = Callable[[str, str], str | None]
"""Given a library and the error from loading it, returns the note to add, if any."""


class UnknownTensorFlowError(PluginError):
    """A private name that a feature needs is gone."""


class LinkerError(Exception):
    """A library could not be opened. The message is the linker's."""


class Runtime:
    """What has been registered in the imported TensorFlow, and the calls that register more."""

    def __init__(self, tensorflow: ModuleType) -> None:
        self._tensorflow = tensorflow
        self.version: str = getattr(tensorflow, "__version__", "of an unknown version")

    @property
    def has_started(self) -> bool:
        """Whether the set of devices that ops can run on is known to be fixed."""
        with suppress(UnknownTensorFlowError, AttributeError):
            return self._context()._context_handle is not None
        return False

    def device_types(self) -> set[str]:
        """The types of the pluggable devices. Listing these does not start CUDA."""
        with suppress(UnknownTensorFlowError):
            return device_types_of(self._find("tensorflow.python.pywrap_tfe", LIST_DEVICES)())
        return set()

    def schemes(self) -> set[str]:
        with suppress(UnknownTensorFlowError):
            return set(self._find("tensorflow", "io.gfile.get_registered_schemes")())
        return set()

    def op_names(self) -> set[str]:
        with suppress(UnknownTensorFlowError):
            buffer = self._find(_SESSION_MODULE, "TF_GetAllOpList")()
            data = self._find(_SESSION_MODULE, "TF_GetBuffer")(buffer)
            return {op.name for op in self._op_list().FromString(data).op}
        return set()

    def has_op(self, name: str) -> bool:
        with suppress(UnknownTensorFlowError):
            return self._op_def(name) is not None
        return False

    def kernel_count(self) -> int:
        with suppress(UnknownTensorFlowError):
            listing = self._find(
                "tensorflow.python.framework.kernels", "get_all_registered_kernels"
            )
            return len(listing().kernel)
        return 0

    def open(self, library: str) -> None:
        load = self._find("tensorflow", "load_library")
        try:
            load(library)
        except Exception as error:
            raise LinkerError(linkers_message(library, str(error))) from error

    def register_filesystem(self, library: str) -> None:
        self._find("tensorflow", "experimental.register_filesystem_plugin")(library)

    def plug(self, library: str) -> None:
        """Call a library's init functions. TensorFlow's usual call would also start CUDA."""
        try:
            plug = self._find(_SESSION_MODULE, "TF_LoadPluggableDeviceLibrary")
        except UnknownTensorFlowError:
            with self._keeping_device_settings():
                self._find(LOADING_MODULE, "load_pluggable_device_library")(library)
        else:
            plug(library)

    def list_devices_again(self) -> None:
        """Make a new device known. Without this, it is found when devices are first listed."""
        with suppress(UnknownTensorFlowError, AttributeError), self._keeping_device_settings():
            self._context().reinitialize_physical_devices()

    def op_wrappers(self, module_name: str, ops: Iterable[str]) -> ModuleType:
        """A module for these ops. `tf.load_op_library` omits those from `TF_InitKernel`."""
        write = self._find("tensorflow.python.framework._pywrap_python_op_gen", "GetPythonWrappers")
        definitions = self._op_list()(op=[self._op_def(name) for name in ops])
        module = ModuleType(module_name)
        exec(write(definitions.SerializeToString()), vars(module))
        # AutoGraph leaves a module alone if it finds it by name and it has this mark.
        vars(module)["_IS_TENSORFLOW_PLUGIN"] = True
        sys.modules[module_name] = module
        return module

    @contextmanager
    def _keeping_device_settings(self) -> Iterator[None]:
        """Listing the devices again makes TensorFlow forget their visibility and memory growth."""
        try:
            context = self._context()
            hidden = set(context._physical_devices or ()) - set(context._visible_device_list)
            growth = dict(context._memory_growth_map or {})
        except (UnknownTensorFlowError, AttributeError):
            context = None
        yield
        if context:
            visible = [device for device in context._visible_device_list if device not in hidden]
            context._visible_device_list = visible
            context._memory_growth_map.update(growth)

    def _context(self) -> Any:
        return self._find("tensorflow.python.eager.context", "context")()

    def _op_def(self, name: str) -> Any:
        return self._find("tensorflow.python.framework.op_def_registry", "get")(name)

    def _op_list(self) -> Any:
        return self._find("tensorflow.core.framework.op_def_pb2", "OpList")

    def _find(self, module: str, name: str) -> Any:
        try:
            home = self._tensorflow if module == "tensorflow" else import_module(module)
            return attrgetter(name)(home)
        except (ImportError, AttributeError) as error:
            raise UnknownTensorFlowError(
                f"TensorFlow {self.version} lacks {module}.{name}, which this needs. "
                "Upgrade tensorflow-plugins."
            ) from error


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
        if not self.is_held:
            return
        for name, value in vars(module).copy().items():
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
                library, *_ = (*args, *kwargs.values())
                note = write_note(os.fsdecode(library), str(error))
                if note:
                    add_note(error, note)
            raise

    return load_op_library


def add_note(error: Any, note: str) -> None:
    """Add a note to one of TensorFlow's exceptions, so that a traceback shows it."""
    if sys.version_info >= (3, 11):
        error.add_note(note)
    else:  # Tracebacks show no notes yet, so it follows the message.
        error._message += f"\n{note}"
