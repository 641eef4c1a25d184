"""The flags that compile and link a plugin, found without importing TensorFlow.

The ABI definitions and the lists of exported symbols are files in the CMake package, so that
`tfplug flags`, CMake and the templates all use the same ones.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path

from tensorflow_plugins_loader.runtime.flavours import tensorflow_folder
from tensorflow_plugins_loader.runtime.libraries import CC, FRAMEWORK, linked_file_name
from tensorflow_plugins_loader.support.errors import Error

__all__ = ["CMAKE_FOLDER", "BuildFlags", "build_flags"]

# Grappler's functions and TF_Version are only in the second, which tf.sysconfig leaves out.
_LIBRARIES = (FRAMEWORK, CC)

CMAKE_FOLDER = Path(__file__).with_name("cmake")
"""The CMake package: the value for `tensorflow_plugins_DIR`."""

LINUX_EXPORTS = CMAKE_FOLDER / "exports.map"
MACOS_EXPORTS = CMAKE_FOLDER / "exports.macos"


@dataclass(frozen=True)
class BuildFlags:
    """Arguments for GCC or Clang, to make a shared library for the TensorFlow in `tensorflow`."""

    tensorflow: Path
    compile: tuple[str, ...]
    link: tuple[str, ...]


def build_flags(tensorflow: str | Path | None = None, *, export_all: bool = False) -> BuildFlags:
    """The flags for a `tensorflow` package's folder; by default, the one that would be imported.

    The library exports only what TensorFlow calls, so that TensorFlow's copy of a dependency cannot
    replace its own. `export_all` is for a library that other code calls too.
    """
    if sys.platform == "win32":
        raise Error("The flags are those of GCC and Clang, on Linux and macOS only.")
    folder = Path(tensorflow).absolute() if tensorflow else tensorflow_folder()
    if folder is None:
        raise Error(
            f"TensorFlow is not installed for {sys.executable}. Install the one to build against."
        )
    libraries = [linked_file_name(name) for name in _LIBRARIES]
    missing = [name for name in ("include", *libraries) if not (folder / name).exists()]
    if missing:
        raise Error(
            f"{folder} lacks {', '.join(missing)}. Install TensorFlow 2.15 or later from a wheel."
        )
    if sys.platform == "darwin":
        linked = [f"-l{name.removeprefix('lib')}.2" for name in _LIBRARIES]
        exports = ["-exported_symbols_list", str(MACOS_EXPORTS)]
    else:
        # Where --as-needed is the default, libraries that come before the sources are dropped.
        named = (f"-l:{library}" for library in libraries)
        linked = ["-Wl,--push-state,--no-as-needed", *named, "-Wl,--pop-state"]
        exports = [f"--version-script={LINUX_EXPORTS}"]
    if not export_all:
        for word in exports:
            linked += ["-Xlinker", word]  # -Wl, would split a path at a comma.
    # How TensorFlow's wheels are built. These change the layout of C++ types that cross into it.
    definitions = (f"-D{name}" for name in (CMAKE_FOLDER / "definitions.txt").read_text().split())
    return BuildFlags(
        tensorflow=folder,
        compile=("-isystem", str(folder / "include"), "-fPIC", "-std=c++17", *definitions),
        link=("-shared", f"-L{folder}", *linked),
    )
