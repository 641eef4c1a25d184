"""The part of TensorFlow's public C API that a trial uses, through ctypes."""

from __future__ import annotations

import ctypes
import os
from ctypes import POINTER, Structure, byref, c_char_p, c_int32, c_size_t, c_void_p

from ..runtime.dynamic_linker import open_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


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
        params.platform, params.functions = map(ctypes.pointer, (platform, _sized(_Opaque)))
        if not self._call_init(library, "SE_InitPlugin", params):
            return None
        return platform.name.decode(), platform.type.decode()

    def optimizer_target_of(self, library: str) -> str | None:
        """The device type of a graph optimizer, by calling its init again."""
        params = _sized(_OptimizerParams)
        params.configs, params.optimizer = (ctypes.pointer(_sized(_Opaque)) for _ in range(2))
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
