"""Whether `module:attribute` would import from a wheel, told without running any of it.

In doubt the answer is yes: a module that may define any name, or that a dependency may ship, is
not reported. The smoke test of `release` does the real import.
"""

from __future__ import annotations

import re
import symtable
import sys
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial

from ..wheels.archive import Member
from ..wheels.names import escaped

_DEFINITION = rb"\n(?:def|class) (\w+)"
_DYNAMIC = rb"import\s*\*|def __getattr__\b|globals\(\)|sys\.modules\["


class Importable:
    """The modules of one wheel. `read` gives a member's content by its name."""

    def __init__(
        self,
        installed: Mapping[str, Member],
        read: Callable[[str], bytes | None],
        project: str,
        required: Iterable[str],
    ) -> None:
        self._installed, self._read = installed, read
        self._project = escaped(project)
        self._required = {escaped(name) for name in required} - {self._project}
        self._sources: dict[str, _ModuleNames] = {}

    def dangling(self, module: str, attribute: str | None) -> str | None:
        """What is missing, unless something that is installed with the wheel may supply it."""
        stem = module.replace(".", "/")
        path = self._source_path(stem)
        if path is None:
            found = self._has(stem) or self._is_supplied(module)
            return None if found else f"the wheel has no module {module}"
        name = (attribute or "").partition(".")[0]
        if not name or self._source(path).may_bind(name) or self._has(f"{stem}/{name}"):
            return None
        return f'{path} does not define "{name}"'

    def is_own(self, module: str) -> bool:
        """Whether the wheel itself is meant to ship this module."""
        top = module.partition(".")[0]
        return top == self._project or self._source_path(top) is not None or not self._required

    def _is_supplied(self, module: str) -> bool:
        """Whether the standard library, a `.pth` file or a like-named dependency may have it."""
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names or self._alters_the_path:
            return True
        # Such as pydantic_ai, which the project pydantic-ai takes from pydantic-ai-slim.
        like_named = any(top.lower() in name for name in self._required)
        return like_named and self._source_path(top) is None

    def _source_path(self, stem: str) -> str | None:
        paths = (f"{stem}/__init__.py", f"{stem}.py")
        return next((path for path in paths if path in self._installed), None)

    def _source(self, path: str) -> _ModuleNames:
        if path not in self._sources:
            self._sources[path] = _ModuleNames(partial(self._read, self._installed[path].name))
        return self._sources[path]

    def _has(self, stem: str) -> bool:
        """Whether any kind of module is there: source, compiled, extension or a bare folder."""
        files = (
            path.endswith((".py", ".pyc", ".so", ".pyd")) for path in self._starting(f"{stem}.")
        )
        return any(self._starting(f"{stem}/")) or any(files)

    def _starting(self, prefix: str) -> Iterator[str]:
        index = bisect_left(self._paths, prefix)
        while index < len(self._paths) and self._paths[index].startswith(prefix):
            yield self._paths[index]
            index += 1

    @cached_property
    def _paths(self) -> list[str]:
        return sorted(self._installed)

    @cached_property
    def _alters_the_path(self) -> bool:
        return any(path.endswith(".pth") and "/" not in path for path in self._installed)


class _ModuleNames:
    """The names in one module. Its text is not kept."""

    def __init__(self, read: Callable[[], bytes | None]) -> None:
        self._read = read
        self._defined = set(re.findall(_DEFINITION, read() or b""))

    def may_bind(self, name: str) -> bool:
        # The first settles nearly every module without parsing it.
        return name.encode() in self._defined or self._bound is None or name in self._bound

    @cached_property
    def _bound(self) -> set[str] | None:
        """The module's global names; None where it could have any."""
        data = self._read()
        if data is None or re.search(_DYNAMIC, data):
            return None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                table = symtable.symtable(data.decode("utf-8-sig"), "module", "exec")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None  # It may be written for a newer Python, or in another encoding.
        return {
            symbol.get_name()
            for symbol in map(table.lookup, table.get_identifiers())
            if symbol.is_assigned() or symbol.is_imported() or symbol.is_declared_global()
        }
