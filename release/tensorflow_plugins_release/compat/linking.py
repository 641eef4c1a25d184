"""The dynamic linker's verdict on a plugin, worked out from the tables alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from operator import attrgetter

from tensorflow_plugins_loader.runtime.library_names import is_tensorflow_library

from ..binaries.library import Import
from .images import Finder, Image
from .report import LinkProblem
from .suppliers import expected_from_tensorflow, is_entry_point, is_runtime_library, uses_tensorflow


def examined(plugin: Sequence[Image]) -> list[Image]:
    """The libraries that use TensorFlow, and those that bring them or that they bring."""
    return list(dict.fromkeys(image for group in _load_groups(plugin) for image in group))


def _load_groups(plugin: Sequence[Image]) -> list[list[Image]]:
    """Each library that is opened directly and uses TensorFlow, then those that it brings."""
    finder = Finder((), plugin)
    users = {image for image in plugin if uses_tensorflow(image.library)}
    brought = {finder.find(image, n.name) for image in plugin for n in image.library.needed}
    groups: list[list[Image]] = []
    covered: set[Image] = set()
    # Those that others bring come last, and start a group only as plugins or as part of a cycle.
    for image in sorted(plugin, key=lambda image: image in brought):
        if image not in covered or is_entry_point(image.library):
            group = finder.closure(image)
            covered.update(group)
            if not users.isdisjoint(group):
                groups.append(group)
    return groups


def vendor_libraries(finder: Finder, images: Sequence[Image]) -> set[str]:
    """The needed libraries that are neither at hand, TensorFlow's nor part of every system."""
    return {
        needed.name
        for image in images
        for needed in image.library.needed
        if not is_runtime_library(needed.name)
        and not is_tensorflow_library(needed.name)
        and finder.find(image, needed.name) is None
    }


def link(
    plugin: Sequence[Image], tensorflow: Sequence[Image], global_symbols: bool
) -> tuple[LinkProblem, ...]:
    """All that keeps a plugin from loading, missing libraries first. Both are of one platform."""
    finder = Finder(tensorflow, plugin)
    problems = {
        problem: None
        for root, *_ in _load_groups(plugin)
        for problem in _Load(finder, root, tensorflow, global_symbols).problems()
    }
    return tuple(sorted(problems, key=lambda problem: problem.kind == "symbol"))


class _Load:
    """One call of `dlopen`, or of its kin."""

    def __init__(
        self, finder: Finder, root: Image, tensorflow: Sequence[Image], global_symbols: bool
    ) -> None:
        self.finder = finder
        self.tensorflow = tensorflow
        closure = finder.closure(root)
        self.own = [image for image in closure if image not in tensorflow]
        self.vendors = vendor_libraries(finder, self.own)
        self.two_level = root.library.format != "ELF"
        # Once a library or a version is absent, only symbols that exist nowhere add any news.
        self.absent = [problem for image in self.own for problem in self._absent_libraries(image)]
        sees_all = global_symbols or self.two_level or self.absent
        self.scope = [*tensorflow, *self.own] if sees_all else closure

    def problems(self) -> Iterator[LinkProblem]:
        yield from self.absent
        for image in self.own:
            for symbol in image.library.imports:
                if not symbol.weak and self._is_missing(image, symbol):
                    yield self._missing(image, symbol)

    def _absent_libraries(self, image: Image) -> Iterator[LinkProblem]:
        for needed in image.library.needed:
            found = self.finder.find(image, needed.name)
            if found is None:
                if is_tensorflow_library(needed.name) and not needed.optional:
                    yield LinkProblem("library", needed.name, image.path)
            # ld.so asks nothing of a library that has no versions at all.
            elif defined := found.library.exports.versions[1:]:
                for version in needed.versions:
                    if version not in defined:
                        yield LinkProblem("version", version, image.path, expected_in=found.name)

    def _is_missing(self, image: Image, symbol: Import) -> bool:
        scope = self.scope
        if symbol.library is None:
            if not expected_from_tensorflow(symbol.name, self.vendors):
                return False
        elif (provider := self.finder.find(image, symbol.library)) is None:
            if not is_tensorflow_library(symbol.library):
                return False
        elif self.two_level:
            scope = self.finder.closure(provider, attrgetter("reexported"))
        version = None if self.absent else symbol.version
        return not any(other.library.exports.has(symbol.name, version) for other in scope)

    def _missing(self, image: Image, symbol: Import) -> LinkProblem:
        holder = next((i for i in self.tensorflow if i.library.exports.has(symbol.name)), None)
        if holder is None:
            return LinkProblem("symbol", symbol.name, image.path)
        if self.two_level:
            return LinkProblem("symbol", symbol.name, image.path, symbol.library, holder.name)
        expected = f"version {symbol.version}" if holder in self.scope else None
        return LinkProblem("symbol", symbol.name, image.path, expected, holder.name)
