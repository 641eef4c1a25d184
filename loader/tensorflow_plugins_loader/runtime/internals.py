"""The TensorFlow that this process has imported, and the private Python names that it takes.

Each name is looked up by the feature that needs it, so that losing one costs only that feature.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from operator import attrgetter
from types import ModuleType
from typing import Any

from ..support.errors import PluginError
from .bare_runtime import LIST_DEVICES, device_types_of
from .dynamic_linker import linkers_message

LOADING_MODULE = "tensorflow.python.framework.load_library"
_SESSION_MODULE = "tensorflow.python.client.pywrap_tf_session"


class UnknownTensorFlowError(PluginError):
    """A private name that a feature needs is gone."""


class LinkerError(Exception):
    """A library could not be opened. The message is the linker's."""


class Runtime:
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


def add_note(error: Any, note: str) -> None:
    """Add a note to one of TensorFlow's exceptions, so that a traceback shows it."""
    if sys.version_info >= (3, 11):
        error.add_note(note)
    else:  # Tracebacks show no notes yet, so it follows the message.
        error._message += f"\n{note}"
