"""Which packages load libraries into TensorFlow by themselves, and what to try of each."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from tensorflow_plugins_loader.plugin import Plugin
from tensorflow_plugins_loader.runtime.flavours import tensorflow_folder
from tensorflow_plugins_release.binaries.installed import OpPackage, chunks_of, op_packages

from .package_loading import PackageJob


def unmanaged_packages(plugins: Sequence[Plugin]) -> list[OpPackage]:
    """The op packages, without the libraries that the loader is responsible for."""
    declared = {library.resolve() for plugin in plugins for library in plugin.all_libraries}
    # A vendor's library in the plugin folder picks among its others, which need it to load.
    vendors = {plugin.distribution for plugin in plugins if plugin.source == "folder"}
    packages = []
    for package in op_packages():
        libraries = tuple(path for path in package.libraries if path.resolve() not in declared)
        unreadable = {
            p: why for p, why in package.unreadable.items() if p.resolve() not in declared
        }
        if (libraries or unreadable) and package.name not in vendors:
            packages.append(replace(package, libraries=libraries, unreadable=unreadable))
    return packages


def jobs_for(packages: Sequence[OpPackage]) -> list[tuple[OpPackage, PackageJob]]:
    """Each package with its job. One that TensorFlow imports itself is only linked.

    TensorFlow imports such a package in a mode of its own. tensorflow-io-gcs-filesystem, for one,
    raises in any other.
    """
    left_out = _imported_by_tensorflow()
    jobs = []
    for package in packages:
        libraries = (*package.libraries, *package.unreadable)
        holders = dict.fromkeys(map(_module_holding, libraries))
        modules = tuple(name for name in holders if name and name not in left_out)
        jobs.append((package, PackageJob(modules, libraries)))
    return jobs


def _imported_by_tensorflow() -> list[str]:
    """The modules that its `__init__` imports. conda's TensorFlow does not require them all."""
    folder = tensorflow_folder()
    source = b"".join(chunks_of(folder / "__init__.py")) if folder else b""
    return re.findall(r"(?m)^ *import (\w+)", source.decode(errors="replace"))


def _module_holding(library: Path) -> str | None:
    """The outermost regular package around a library, or the extension module that it is."""
    entries = {Path(entry).absolute() for entry in sys.path if isinstance(entry, str)}
    root = next((folder for folder in library.parents if folder in entries), None)
    inside = library.parents[: library.parents.index(root)] if root else library.parents
    packages = [folder for folder in inside if (folder / "__init__.py").is_file()]
    if packages:
        parts = packages[-1].relative_to(root or packages[-1].parent).parts
    else:
        # The last suffix is the bare one, which any library has.
        is_extension = root and not inside and library.name.endswith(tuple(EXTENSION_SUFFIXES[:-1]))
        parts = (library.name.partition(".")[0],) if is_extension else ()
    return ".".join(parts) if all(map(str.isidentifier, parts)) else None
