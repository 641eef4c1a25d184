"""The dependencies, extras and dependency groups of a pyproject.toml."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_toml, suggestion
from tensorflow_plugins_loader.support.names import normalize

from ...requirements import all_of
from ..options import LockOptions, shown
from .lines import Line
from .wanted import Wanted, parse_wanted


def read_pyproject(path: Path, options: LockOptions) -> list[Wanted]:
    project = _Pyproject(shown(path), options.label(path))
    wanted: list[Wanted] = []
    if path in options.input_files or options.extras:
        wanted += project.dependencies(options.extras, markers=frozenset())
    for group in options.groups:
        wanted += project.group(group)
    return wanted


class _Pyproject:
    def __init__(self, path: Path, label: str) -> None:
        self._path = path
        self._label = label
        self._document = read_toml(path)
        self._project = self._table(self._document, "project")
        self._name = normalize(str(self._project.get("name", "")))
        self._taken: set[tuple[str, frozenset[str]]] = set()

    def dependencies(self, extras: Iterable[str], markers: frozenset[str]) -> Iterator[Wanted]:
        """What installing the project with these extras brings, where all `markers` hold."""
        for extra in ("", *map(normalize, extras)):
            if self._taken.isdisjoint({(extra, frozenset()), (extra, markers)}):
                self._taken.add((extra, markers))
                where = f"extra {extra}" if extra else "dependencies"
                yield from self._parse(self._listed(extra), where, self._label, markers)

    def group(self, name: str) -> Iterator[Wanted]:
        from packaging.dependency_groups import resolve_dependency_groups
        from packaging.errors import ExceptionGroup

        groups = self._table(self._document, "dependency-groups")
        name = normalize(name)
        if name not in (known := list(map(normalize, groups))):
            raise InputError(f'{self._path} has no group "{name}". {suggestion(name, known)}')
        try:
            texts = resolve_dependency_groups(groups, name)
        except (ExceptionGroup, ValueError, TypeError, RecursionError) as error:
            cause = str(getattr(error, "exceptions", [error])[0]).partition("\n")[0]
            raise InputError(f'{self._path}: the group "{name}" is invalid. {cause}.') from None
        return self._parse(texts, f"group {name}", f"{self._label}:{name}", markers=frozenset())

    def _parse(
        self, texts: Iterable[str], where: str, label: str, markers: frozenset[str]
    ) -> Iterator[Wanted]:
        for text in texts:
            line = Line(f"{self._path}, {where}", text, [])
            wanted = parse_wanted(text, line, f"{self._name} ({label})".lstrip())
            both = markers | {wanted.marker} - {""}
            if wanted.name == self._name:
                # An extra may be made of other extras. The project is never taken from an index.
                yield from self.dependencies(sorted(wanted.extras), both)
            else:
                yield wanted._replace(marker=all_of(*sorted(markers), wanted.marker))

    def _listed(self, extra: str) -> list[str]:
        key = "optional-dependencies" if extra else "dependencies"
        dynamic = self._project.get("dynamic")
        if isinstance(dynamic, list) and key in dynamic:
            raise InputError(
                f"{self._path}: the {key} are dynamic, so only a build knows them. "
                "Lock the requirements file that they are read from."
            )
        if not self._project and not self._document.get("dependency-groups"):
            raise InputError(f"{self._path} has no [project] table, so there is nothing to lock.")
        if extra:
            table = self._table(self._project, key)
            extras: dict[str, Any] = {normalize(name): table[name] for name in table}
            if extra not in extras:
                raise InputError(
                    f'{self._path} has no extra "{extra}". {suggestion(extra, extras)}'
                )
        listed = extras[extra] if extra else self._project.get(key, [])
        if isinstance(listed, list) and all(isinstance(item, str) for item in listed):
            return listed
        raise InputError(f"{self._path}: project.{key} must hold lists of strings.")

    def _table(self, parent: dict[str, Any], key: str) -> dict[str, Any]:
        if isinstance(table := parent.get(key, {}), dict):
            return table
        raise InputError(f"{self._path}: {key} must be a table.")
