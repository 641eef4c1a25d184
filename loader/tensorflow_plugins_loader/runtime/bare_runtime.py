"""TensorFlow's native libraries without its Python package, as the trial's child uses them.

`BareRuntime` opens the libraries as `import tensorflow` does, in a fraction of the time. `CApi`
binds the few functions of the public C API that a trial calls, through ctypes.
"""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import POINTER, Structure, byref, c_char_p, c_int32, c_size_t, c_void_p
from importlib.machinery import ExtensionFileLoader, ModuleSpec

from .dynamic_linker import open_library
from .names import CPU_GUARD_MODULE, GLOBAL_FLAGS_FILE, RUNTIME_MODULE, WINDOWS_COMMON_FILE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

LIST_DEVICES = "TF_ListPluggablePhysicalDevices"

_SUFFIX = ".pyd" if sys.platform == "win32" else ".so"


class BareRuntime:
    """Only the C API is required. Without the extension modules, fewer names are learnt."""

    def __init__(self, folder: str, *, dlopen_flags: int, is_lazy: bool) -> None:
        """`dlopen_flags` are the program's `sys.getdlopenflags()`, or 0 on Windows."""
        self._folder = folder
        self._extensions: dict[str, Any] = {}
        runtime = self._path(WINDOWS_COMMON_FILE)
        if not os.path.exists(runtime):
            runtime = self._path(RUNTIME_MODULE + _SUFFIX)

        # Which library is opened first, and how, decides which copy of a symbol the others get.
        # So these steps follow TensorFlow's python/pywrap_tensorflow.py.
        scope = dlopen_flags & (ctypes.RTLD_GLOBAL | ctypes.RTLD_LOCAL)
        guard = self._path(CPU_GUARD_MODULE + ".so")
        if os.path.exists(guard):
            _open(guard, scope, is_lazy)
        flags_file = self._path(GLOBAL_FLAGS_FILE)
        if os.path.exists(flags_file) or os.path.exists(flags_file + "c"):
            scope |= ctypes.RTLD_GLOBAL
        else:
            scope |= ctypes.RTLD_LOCAL
        self.c_api = CApi(_open(runtime, scope, is_lazy))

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
        usual_path = sys.path
        sys.path = path
        try:
            module = loader.create_module(spec)
            module.__spec__ = spec  # pybind11 3, which conda-forge builds with, reads it.
            loader.exec_module(module)
        except ImportError:
            return None
        finally:
            sys.path = usual_path
        return module

    def _path(self, relative: str) -> str:
        return os.path.join(self._folder, *relative.split("/"))


def _open(path: str, scope: int, is_lazy: bool) -> ctypes.CDLL:
    if sys.platform == "linux" and is_lazy:
        # Binding TensorFlow's own functions at once, as ctypes does, is a third of the trial.
        ctypes.CDLL(None).dlopen(os.fsencode(path), scope | os.RTLD_LAZY)
    return ctypes.PyDLL(path, scope)


def device_types_of(names: Iterable[bytes]) -> set[str]:
    """The types in names such as b"/physical_device:GPU:0"."""
    return {name.decode().split(":")[1] for name in names}


class _Buffer(Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t))


_HEAD = (("struct_size", c_size_t), ("ext", c_void_p))
_VERSION = (("version", c_int32 * 3),)
_ROOM = (("room", c_void_p * 256),)
"""Space for the members that we do not read, and for those of later versions."""


class _Opaque(Structure):
    _fields_ = (*_HEAD, *_ROOM)


class _Platform(Structure):
    _fields_ = (*_HEAD, ("name", c_char_p), ("type", c_char_p), *_ROOM)


class _PlatformParams(Structure):
    _fields_ = (
        *_HEAD,
        *_VERSION,
        ("platform", POINTER(_Platform)),
        ("functions", POINTER(_Opaque)),
        *_ROOM,
    )


class _OptimizerParams(Structure):
    _fields_ = (
        *_HEAD,
        *_VERSION,
        ("device_type", c_char_p),
        ("configs", POINTER(_Opaque)),
        ("optimizer", POINTER(_Opaque)),
        *_ROOM,
    )


_RESULT_TYPES: dict[str, Any] = {
    "TF_NewStatus": c_void_p,
    "TF_GetCode": ctypes.c_int,
    "TF_Message": c_char_p,
    "TF_LoadLibrary": c_void_p,
    "TF_LoadPluggableDeviceLibrary": c_void_p,
    "TF_RegisterFilesystemPlugin": None,
    "TF_GetAllOpList": POINTER(_Buffer),
    "TF_GetAllRegisteredKernels": POINTER(_Buffer),
    "TF_DeleteBuffer": None,
    "TF_Version": c_char_p,
}


class CApi:
    """The functions, bound to an open TensorFlow. A status that is not OK raises RuntimeError."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        for name, result_type in _RESULT_TYPES.items():
            getattr(library, name).restype = result_type

    def open(self, library: str) -> None:
        self._checked(self._library.TF_LoadLibrary, os.fsencode(library))

    def plug(self, library: str) -> None:
        self._checked(self._library.TF_LoadPluggableDeviceLibrary, os.fsencode(library))

    def register_filesystem(self, library: str) -> None:
        self._checked(self._library.TF_RegisterFilesystemPlugin, os.fsencode(library))

    def release(self) -> tuple[int, ...]:
        """The major and minor version."""
        return tuple(map(int, self._library.TF_Version().split(b".")[:2]))

    def op_names(self) -> set[str]:
        ops = messages_in(self._contents(self._library.TF_GetAllOpList()))
        return set(map(first_string, ops))

    def kernels(self) -> bytes:
        """The serialised KernelList."""
        return self._contents(self._checked(self._library.TF_GetAllRegisteredKernels))

    def platform_of(self, library: str) -> tuple[str, str] | None:
        """The platform name and device type of a device plugin, by calling its init again."""
        platform = _sized(_Platform)
        params = _sized(_PlatformParams)
        params.platform = ctypes.pointer(platform)
        params.functions = ctypes.pointer(_sized(_Opaque))
        if not self._call_init(library, "SE_InitPlugin", params):
            return None
        return platform.name.decode(), platform.type.decode()

    def optimizer_target_of(self, library: str) -> str | None:
        """The device type of a graph optimizer, by calling its init again."""
        params = _sized(_OptimizerParams)
        params.configs = ctypes.pointer(_sized(_Opaque))
        params.optimizer = ctypes.pointer(_sized(_Opaque))
        found = self._call_init(library, "TF_InitGraph", params)
        return params.device_type.decode() if found else None

    def _call_init(self, library: str, symbol: str, params: Any) -> bool:
        function = getattr(open_library(library), symbol, None)
        if function is not None:
            params.version[:] = (0, 0, 1)
            self._checked(function, byref(params))
        return function is not None

    def _checked(self, function: Any, *arguments: object) -> Any:
        status = c_void_p(self._library.TF_NewStatus())
        result = function(*arguments, status)
        if self._library.TF_GetCode(status):
            raise RuntimeError(os.fsdecode(self._library.TF_Message(status)))
        return result

    def _contents(self, buffer: Any) -> bytes:
        data = ctypes.string_at(buffer.contents.data, buffer.contents.length)
        self._library.TF_DeleteBuffer(buffer)
        return data


def first_string(message: bytes) -> str:
    """The op's name in an OpDef or a KernelDef."""
    return next(messages_in(message)).decode()


def messages_in(message: bytes) -> Iterator[bytes]:
    """The leading length-delimited fields of a protobuf, without importing the protobuf package."""
    position = 0
    while position < len(message):
        # After the one-byte tag comes the length, seven bits in each byte.
        length = shift = 0
        while True:
            position += 1
            length |= (message[position] & 0x7F) << shift
            shift += 7
            if message[position] < 0x80:
                break
        position += 1 + length
        yield message[position - length : position]


def _sized(structure: type[Structure]) -> Any:
    return structure(struct_size=ctypes.sizeof(structure))
