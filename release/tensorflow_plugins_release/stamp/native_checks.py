"""Refusing a package whose code insists that its version is the one compiled into an extension."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress

from tensorflow_plugins_loader.support.errors import InputError

from ..source_versions.compiled import enforced_version_line
from ..wheels.names import installed_path
from .moves import Move


def refuse_native_checks(
    names: Collection[str],
    read: Callable[[str], bytes],
    restamped: Mapping[str, bytes],
    native_files: Collection[str],
    chunks: Callable[[str], Iterable[bytes]],
    move: Move,
) -> None:
    """Raise if a module compares the restamped version with one that a native file holds.

    Only packages in which a file was restamped are read, so TensorFlow's modules never are.
    """
    packages = {_package(name) for name in restamped if name.endswith(".py")}
    modules = (name for name in names if name.endswith(".py") and _package(name) in packages)
    for name in modules if packages else ():
        if "/tests/" in name or b"__version__" not in (data := restamped.get(name) or read(name)):
            continue
        line = None
        with suppress(InputError):  # A module too large to parse is generated data.
            line = enforced_version_line(data, _package(name))
        if line is None:
            continue
        built = move.old_version.base_version.encode()
        if holder := next((file for file in native_files if _holds(chunks(file), built)), None):
            raise InputError(
                f"{name}:{line} fails unless the package's version is the one in {holder}, which "
                f'stamping cannot change. Run "tfplug version set {move.new_version}" before '
                "building instead."
            )
        return


def _package(name: str) -> str:
    return (installed_path(name) or name).partition("/")[0].removesuffix(".py")


def _holds(chunks: Iterable[bytes], text: bytes) -> bool:
    tail = b""
    for chunk in chunks:
        if text in tail + chunk:
            return True
        tail = chunk[-len(text) :]
    return False
