"""Reading installed libraries together with the dependencies that their search paths lead to."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError

from .reader import read_file
from .search import LibraryFile
from .suppliers import is_runtime_library


def read_with_dependencies(
    site: Path, paths: Iterable[Path], follow: Callable[[str], bool] = bool
) -> tuple[tuple[LibraryFile, ...], dict[str, str]]:
    """The libraries, and a sentence on each that cannot be read. Paths are relative to `site`.

    A needed library is read if `follow` accepts its name and not every system has it.
    """
    pending = [relative_path(site, path) for path in paths]
    files: list[LibraryFile] = []
    unreadable: dict[str, str] = {}
    seen: set[str] = set()
    for path in pending:
        if (real := os.path.realpath(site / path)) in seen:
            continue
        seen.add(real)
        try:
            found = [LibraryFile(path, library) for library in read_file(site / path)]
        except InputError as error:
            unreadable[path] = str(error)
            continue
        files += found
        for file in found:
            for needed in (it.name for it in file.library.needed):
                if follow(needed) and not is_runtime_library(needed):
                    pending += [it for it in file.places(needed) if os.path.isfile(site / it)][:1]
    return tuple(files), unreadable


def relative_path(site: Path, path: Path) -> str:
    """A path as `LibraryFile` holds it: relative to `site` if it lies inside, else absolute."""
    path = Path(os.path.normpath(path))
    return (path.relative_to(site) if path.is_relative_to(site) else path).as_posix()
