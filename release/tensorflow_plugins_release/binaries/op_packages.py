# MOVED: use environment.py and binaries/installed.py
"""The installed distributions that have a library which links to TensorFlow.

This works in a plain install. Of most libraries it reads only the list of needed libraries.
"""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from tensorflow_plugins_loader.discovery.sites import Site, search_path
from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.runtime.libraries import (
    HOST_SYSTEM,
    is_library_name,
    is_tensorflow_library,
    is_tensorflow_symbol,
)
from tensorflow_plugins_loader.runtime.names import RUNTIME_MODULE
from tensorflow_plugins_loader.support.errors import InputError

from ..requirements import required_name
from ..wheels.metadata import header_values
from .reader import file_imports, file_needs
from .usage import chunks_of, never_loaded

# Enough to pass over most lines of a RECORD without parsing them.
_LIBRARY_LINE = re.compile(r"(?i)\.(?:so|dylib|bundle|dll|pyd)[\d.]*\"?(?:,|$)")


@dataclass(frozen=True)
class InstalledDistribution:
    name: str
    """Normalised."""
    version: str
    place: Site
    info: str
    """The name of its dist-info or egg-info folder."""

    @property
    def site(self) -> Path:
        return self.place.path

    @property
    def requires(self) -> list[str]:
        """Its Requires-Dist lines."""
        if metadata := self.place.read(self.info, "METADATA"):
            return header_values(metadata, "Requires-Dist")
        from importlib.metadata import PathDistribution  # It is slow to import, and seldom needed.

        with suppress(OSError, ValueError, TypeError):  # An egg-info keeps them in requires.txt.
            return PathDistribution(self.site / self.info).requires or []
        return []

    @property
    def origin(self) -> Literal["index", "archive", "source"]:
        """Whether it was installed by name, from a file or its URL, or from a folder or git."""
        record = self.text("direct_url.json")
        return "index" if not record else "archive" if '"archive_info"' in record else "source"

    @property
    def is_tensorflow(self) -> bool:
        """Whether it is a flavour, or an in-house build under a name of its own."""
        return self.name in FLAVOURS or f"\ntensorflow/{RUNTIME_MODULE}." in self.text("RECORD")

    def text(self, file: str) -> str:
        """A file of the dist-info folder, or "" if it cannot be read."""
        return self.place.read(self.info, file).decode("utf-8-sig", "surrogateescape")

    def sizes(self, only_libraries: bool = False) -> dict[str, str]:
        """Its files, relative to `site`, each with its recorded size or ""."""
        record = self.text("RECORD")
        lines = record.splitlines()
        rows = csv.reader(filter(_LIBRARY_LINE.search, lines) if only_libraries else lines)
        sizes = {}
        with suppress(csv.Error):
            for row in filter(None, rows):
                sizes[row[0].replace("\\", "/")] = "".join(row[2:3])
        if not record or '"editable"' in self.text("direct_url.json"):
            sizes |= dict.fromkeys(self._unrecorded_files(), "")
        return sizes

    def _unrecorded_files(self) -> Iterator[str]:
        """The files of its packages, where it is editable or its installer kept no RECORD."""
        for name in self.text("top_level.txt").split() or [self.name.replace("-", "_")]:
            folders = [self.site / name]
            if not folders[0].is_dir() and name.isidentifier():
                with suppress(ImportError, ValueError):
                    spec = find_spec(name)
                    folders = [Path(it) for it in (spec and spec.submodule_search_locations) or ()]
            for folder, _, files in (entry for top in folders for entry in os.walk(top)):
                here = Path(folder)
                base = here.relative_to(self.site) if here.is_relative_to(self.site) else here
                yield from ((base / file).as_posix() for file in files)


@dataclass(frozen=True)
class OpPackage(InstalledDistribution):
    """A distribution with a library that links to TensorFlow. It may be a plugin too."""

    libraries: tuple[Path, ...]
    """Those that name one of TensorFlow's libraries or, if it requires TensorFlow, its symbols."""
    unreadable: dict[Path, str]
    """Its libraries that are damaged or gone, each with a sentence that says so."""

    @property
    def files(self) -> tuple[str, ...]:
        """Relative to `site`, with forward slashes. An editable's are absolute."""
        return tuple(self.sizes())

    def never_loaded(self) -> frozenset[Path]:
        """The `libraries` and `unreadable` ones that nothing names. This reads all its code."""
        paths = {self.site / file: file for file in self.files}
        asked = [paths[path] for path in (*self.libraries, *self.unreadable)]
        unnamed = never_loaded(asked, paths.values(), lambda file: chunks_of(self.site / file))
        return frozenset(self.site / file for file in unnamed)


def installed_distributions(sites: Iterable[Site] | None = None) -> list[InstalledDistribution]:
    """Those in `sites`, by default `sys.path`, by name. Of two with one name, the first counts."""
    found: dict[str, InstalledDistribution] = {}
    for site in search_path() if sites is None else sites:
        for info in site.distributions:
            name, version = site.identity(info)
            found.setdefault(name, InstalledDistribution(name, version or "0", site, info))
    return [found[name] for name in sorted(found)]


def op_packages() -> list[OpPackage]:
    """The op packages on `sys.path`, sorted by name. TensorFlow itself is left out."""
    return list(filter(None, map(as_op_package, installed_distributions())))


def as_op_package(installed: InstalledDistribution) -> OpPackage | None:
    """None unless one of its libraries links to TensorFlow, or seems to and cannot be read."""
    if installed.name in FLAVOURS or not installed.site.is_dir():
        return None
    found = installed.sizes(only_libraries=True).items()
    # Op packages call their libraries .so on every system.
    sizes = {f: size for f, size in found if f.endswith(".so") or is_library_name(f, HOST_SYSTEM)}
    if not sizes or installed.is_tensorflow:
        return None
    requires = not FLAVOURS.isdisjoint(map(required_name, installed.requires))
    libraries, unreadable = [], {}
    for file, size in sizes.items():
        path = installed.site / file
        try:
            needs = _needs(path, size)
            # Where TensorFlow's symbols are global, a library can use them and name no library.
            if any(map(is_tensorflow_library, needs)) or (
                requires and path.is_file() and any(map(is_tensorflow_symbol, file_imports(path)))
            ):
                libraries.append(path)
        except InputError as error:
            unreadable[path] = str(error)
    if libraries or (unreadable and (requires or _calls_load_op_library(installed))):
        return OpPackage(**vars(installed), libraries=tuple(libraries), unreadable=unreadable)
    return None


def _needs(path: Path, recorded_size: str) -> list[str]:
    if path.exists() and not path.is_file():
        return []
    needs = file_needs(path)
    # Wheels also hold links and linker scripts under such names, which are whole.
    if needs is None and recorded_size not in ("", str(path.stat().st_size)):
        raise InputError(f"{path} is not a shared library, and has changed since it was installed.")
    return needs or []


def _calls_load_op_library(installed: InstalledDistribution) -> bool:
    sources = (installed.site / file for file in installed.sizes() if file.endswith(".py"))
    return any(b"load_op_library" in chunk for path in sources for chunk in chunks_of(path))
