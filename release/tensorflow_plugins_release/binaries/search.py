"""Libraries at their paths in site-packages, and how the dynamic linker finds a needed one."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from tensorflow_plugins_loader.runtime.library_names import file_name, is_tensorflow_library

from ..platforms import SYSTEM_OF_FORMAT, Platform
from .library import Library, Needed

_ORIGIN = re.compile(r"(\$ORIGIN|\$\{ORIGIN\}|@loader_path)(?=/|$)")


@dataclass(frozen=True, eq=False)
class LibraryFile:
    """A library and the path at which it is installed."""

    path: str
    """With forward slashes; relative to site-packages unless a search path said otherwise."""
    library: Library

    @property
    def name(self) -> str:
        return file_name(self.path)

    @property
    def platform(self) -> Platform:
        return Platform(SYSTEM_OF_FORMAT[self.library.format], self.library.architecture)

    def places(self, needed: str) -> Iterator[str]:
        """The paths at which its search paths look for a needed library."""
        if self.library.format == "PE":
            candidates = [f"$ORIGIN/{needed}"]
        elif "/" in needed and not needed.startswith("@rpath/"):
            candidates = [needed]
        else:
            name = needed.removeprefix("@rpath/")
            candidates = [f"{folder}/{name}" for folder in self.library.search_paths]
        folder = posixpath.dirname(self.path) or "."
        for candidate in candidates:
            if origin := _ORIGIN.match(candidate):
                yield posixpath.normpath(folder + candidate[origin.end() :])
            elif candidate.startswith("/"):
                yield candidate


class LibrarySearch:
    """Finds the file that a needed name stands for, once TensorFlow is imported."""

    def __init__(self, tensorflow: Iterable[LibraryFile], package: Iterable[LibraryFile]) -> None:
        loaded, shipped = list(tensorflow), list(package)
        self.package = shipped
        self._by_path = {file.path: file for file in (*shipped, *loaded)}
        # A loaded library answers to its soname and to the names that it was asked for by.
        asked = {needed.name for file in loaded for needed in file.library.needed}
        self._loaded = {file.library.soname: file for file in loaded}
        for file in loaded:
            if file.library.format == "PE":
                self._loaded[file.name.lower()] = file
            elif file.name in asked:
                self._loaded[file.name] = file
        # Packages often load their own libraries from Python, so these need no search path.
        self._shipped = {
            file_name(name).lower(): file
            for file in shipped
            for name in (file.library.soname or file.path, file.path)
        }
        self.find = cache(self._find)

    def _find(self, file: LibraryFile, needed: str) -> LibraryFile | None:
        if found := self._loaded.get(needed.lower() if file.library.format == "PE" else needed):
            return found
        beside = posixpath.join(posixpath.dirname(file.path), file_name(needed))
        places = [*file.places(needed), *([] if is_tensorflow_library(needed) else [beside])]
        placed = (self._by_path[path] for path in places if path in self._by_path)
        return next(placed, None) or self._shipped.get(file_name(needed).lower())

    def closure(
        self, root: LibraryFile, follow: Callable[[Needed], bool] = bool
    ) -> list[LibraryFile]:
        """A library and all its dependencies, breadth first."""
        files, seen = [root], {root}
        for file in files:
            for needed in filter(follow, file.library.needed):
                if (found := self.find(file, needed.name)) and found not in seen:
                    files.append(found)
                    seen.add(found)
        return files
