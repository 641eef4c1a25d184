"""Libraries at their places in site-packages, and how one finds another."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from tensorflow_plugins_loader.runtime.library_names import file_name

from ..binaries.library import Library, Needed
from .platforms import Platform

_ORIGIN = re.compile(r"(\$ORIGIN|\$\{ORIGIN\}|@loader_path)(?=/|$)")


@dataclass(frozen=True, eq=False)
class Image:
    path: str
    """With forward slashes; relative to site-packages unless a search path said otherwise."""
    library: Library

    @property
    def name(self) -> str:
        return file_name(self.path)

    @property
    def platform(self) -> Platform:
        return Platform.of(self.library)

    def places(self, needed: str) -> Iterator[str]:
        """Where its search paths lead for a needed library."""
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


class Finder:
    """Answers which library a needed name stands for, once TensorFlow is imported."""

    def __init__(self, tensorflow: Iterable[Image], plugin: Iterable[Image]) -> None:
        loaded, shipped = list(tensorflow), list(plugin)
        self._by_path = {image.path: image for image in (*shipped, *loaded)}
        # A loaded library answers to its soname and to the names that it was asked for by.
        asked = {needed.name for image in loaded for needed in image.library.needed}
        self._loaded = {image.library.soname: image for image in loaded}
        for image in loaded:
            if image.library.format == "PE":
                self._loaded[image.name.lower()] = image
            elif image.name in asked:
                self._loaded[image.name] = image
        # Packages often load their own libraries from Python, so these need no search path.
        self._shipped = {
            file_name(name).lower(): image
            for image in shipped
            for name in (image.library.soname or image.path, image.path)
        }
        self.find = cache(self._find)

    def _find(self, image: Image, needed: str) -> Image | None:
        if found := self._loaded.get(needed.lower() if image.library.format == "PE" else needed):
            return found
        placed = (self._by_path[path] for path in image.places(needed) if path in self._by_path)
        return next(placed, None) or self._shipped.get(file_name(needed).lower())

    def closure(self, root: Image, follow: Callable[[Needed], bool] = bool) -> list[Image]:
        """A library and all that it brings, breadth first."""
        images, seen = [root], {root}
        for image in images:
            for needed in filter(follow, image.library.needed):
                if (found := self.find(image, needed.name)) and found not in seen:
                    images.append(found)
                    seen.add(found)
        return images
