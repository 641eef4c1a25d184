"""The flags that compile and link a plugin, found without importing TensorFlow."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path

from tensorflow_plugins_loader.runtime.flavours import tensorflow_folder
from tensorflow_plugins_loader.runtime.library_names import CC, FRAMEWORK, linked_file_name
from tensorflow_plugins_loader.support.errors import Error

__all__ = ["BuildFlags", "build_flags"]

# Grappler's functions and TF_Version are only in the second, which tf.sysconfig leaves out.
_LIBRARIES = (FRAMEWORK, CC)
# How TensorFlow's wheels are built. These change the layout of C++ types that cross the boundary.
_ABI = ("-std=c++17", "-D_GLIBCXX_USE_CXX11_ABI=1", "-DEIGEN_MAX_ALIGN_BYTES=64", "-DNDEBUG")


@dataclass(frozen=True)
class BuildFlags:
    """Arguments for GCC or Clang, to make a shared library for the TensorFlow in `tensorflow`."""

    tensorflow: Path
    compile: tuple[str, ...]
    link: tuple[str, ...]


def build_flags(tensorflow: str | Path | None = None) -> BuildFlags:
    """The flags for a `tensorflow` package's folder; by default, the one that would be imported."""
    if sys.platform == "win32":
        raise Error("The flags are those of GCC and Clang, on Linux and macOS only.")
    folder = Path(tensorflow).absolute() if tensorflow else tensorflow_folder()
    if folder is None:
        raise Error(
            f"TensorFlow is not installed for {sys.executable}. Install the one to build against."
        )
    libraries = [linked_file_name(name) for name in _LIBRARIES]
    if missing := [name for name in ("include", *libraries) if not (folder / name).exists()]:
        raise Error(
            f"{folder} lacks {', '.join(missing)}. Install TensorFlow 2.15 or later from a wheel."
        )
    if sys.platform == "darwin":
        linked = [f"-l{name.removeprefix('lib')}.2" for name in _LIBRARIES]
    else:
        # Where --as-needed is the default, libraries that come before the sources are dropped.
        named = (f"-l:{library}" for library in libraries)
        linked = ["-Wl,--push-state,--no-as-needed", *named, "-Wl,--pop-state"]
    return BuildFlags(
        tensorflow=folder,
        compile=(f"-I{folder / 'include'}", "-fPIC", *_ABI),
        link=("-shared", f"-L{folder}", *linked),
    )
