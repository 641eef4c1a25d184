"""What a project on disk requires: from its files where they say, and else from its back end."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_toml, suggestion
from tensorflow_plugins_loader.support.names import normalize

from ..options import PROJECT_FILES, shown
from .built import BuiltMetadata, StaleMetadataError, split_by_extra
from .lines import Line, logical_lines, read_text


class LocalProject:
    """A folder, a wheel or an sdist. The back end is asked only for what no file states."""

    def __init__(self, path: Path, ask: Callable[[Path], BuiltMetadata]) -> None:
        """`path` may also be a TOML file of any name, which stands for its folder's project."""
        self._pyproject = path if path.suffix.lower() == ".toml" else path / PROJECT_FILES[0]
        path = path.parent if path == self._pyproject else path
        self.path = path
        self.lists: set[Path] = set()
        """The requirements files that were read for it."""
        self._ask = ask
        self._asked_for: set[str] = set()
        self._document = read_toml(shown(self._pyproject)) if self._pyproject.is_file() else {}
        self._project = self._table("project")

    @cached_property
    def file(self) -> Path:
        """The file that messages and `# via` name."""
        is_legacy = not self._project and not self._table("tool", "poetry")
        scripts = [self.path / name for name in PROJECT_FILES[1:]] if is_legacy else []
        return next(filter(Path.is_file, (*scripts, self._pyproject)), self.path)

    @cached_property
    def name(self) -> str:
        if self._project or not self._is_buildable:
            return normalize(str(self._project.get("name", "")))
        self._asked_for.add("")
        return self._built.name

    @property
    def python(self) -> str:
        """The Pythons that the back end gave, if it had to be asked."""
        return self._built.python if self._asked_for else ""

    @property
    def record(self) -> BuiltMetadata | None:
        """As much of the back end's answer as was used."""
        if not self._asked_for or not self._built.digest:
            return None
        return self._built._replace(
            requires={it: self._built.requires[it] for it in self._asked_for}
        )

    def lines(self, extra: str) -> list[Line]:
        """The requirements of an extra, or the dependencies for ""."""
        key = "optional-dependencies" if extra else "dependencies"
        if not self._is_dynamic(key):
            if extra:
                return self._placed(self._extra(self._table("project", key), extra), extra)
            return self._placed(self._project.get(key, []), extra)
        if files := self._table("tool", "setuptools", "dynamic", key):
            return self._from_files(self._extra(files, extra) if extra else files)
        if extra not in self._built.requires and not self._built.is_whole:
            raise StaleMetadataError(f"{self.name}[{extra}]")
        listed = self._extra(self._built.requires, extra)
        self._asked_for.add(extra)
        return self._placed(list(listed), extra)

    def group(self, name: str) -> list[Line]:
        from packaging.dependency_groups import resolve_dependency_groups
        from packaging.errors import ExceptionGroup

        groups, file = self._table("dependency-groups"), shown(self._pyproject)
        if name not in (known := list(map(normalize, groups))):
            raise InputError(f'{file} has no group "{name}". {suggestion(name, known)}')
        try:
            texts = resolve_dependency_groups(groups, name)
        except (ExceptionGroup, ValueError, TypeError, RecursionError) as error:
            cause = str(getattr(error, "exceptions", [error])[0]).partition("\n")[0]
            raise InputError(f'{file}: the group "{name}" is invalid. {cause}.') from None
        return [Line(f"{file}, group {name}", text, []) for text in texts]

    @property
    def _is_buildable(self) -> bool:
        """Whether a back end can say what a project with no `[project]` table is."""
        if self.file != self._pyproject and self.file.name != "setup.cfg":
            return True
        has_back_end = bool(self._table("build-system").get("build-backend"))
        return has_back_end or (
            self.file.name == "setup.cfg" and "[metadata]" in read_text(self.file)
        )

    def _is_dynamic(self, key: str) -> bool:
        if not self._project:
            if not self._is_buildable and (
                self._table("tool", "poetry") or not self._table("dependency-groups")
            ):
                raise InputError(
                    f"{shown(self.file)} has no [project] table and names no build back end, "
                    "so there is nothing to lock."
                )
            return self._is_buildable
        dynamic = self._project.get("dynamic")
        # Poetry falls back on its own tables even where they are not declared dynamic.
        poetry = self._table("tool", "poetry", "extras" if key != "dependencies" else key)
        is_dynamic = (isinstance(dynamic, list) and key in dynamic) or (
            key not in self._project and bool(poetry.keys() - {"python"})
        )
        if is_dynamic and not self.name:
            raise InputError(f"{shown(self.file)} has dynamic {key}, and no name to build it by.")
        return is_dynamic

    @cached_property
    def _built(self) -> BuiltMetadata:
        return _of_wheel(self.path) if self.path.suffix == ".whl" else self._ask(self.path)

    def _from_files(self, directive: object) -> list[Line]:
        """setuptools' `{file = ...}`, which is read here so that the offline check is exact."""
        names = directive.get("file") if isinstance(directive, dict) else None
        if not isinstance(names, str | list):
            raise InputError(f"{shown(self.file)}: tool.setuptools.dynamic must name files.")
        files = [self.path / str(it) for it in ([names] if isinstance(names, str) else names)]
        self.lists.update(files)
        return [line for file in map(shown, files) for line in logical_lines(read_text(file), file)]

    def _extra(self, table: Any, extra: str) -> Any:
        extras = {normalize(name): table[name] for name in table}
        if extra not in extras:
            hint = suggestion(extra, filter(None, extras))
            raise InputError(f'{shown(self.file)} has no extra "{extra}". {hint}')
        return extras[extra]

    def _placed(self, listed: object, extra: str) -> list[Line]:
        place = f"{shown(self.file)}, {f'extra {extra}' if extra else 'dependencies'}"
        if isinstance(listed, list) and all(isinstance(item, str) for item in listed):
            return [Line(place, text, []) for text in listed]
        raise InputError(f"{place}: requirements must be given as lists of strings.")

    def _table(self, *keys: str) -> dict[str, Any]:
        table = self._document
        for key in keys:
            if not isinstance(table := table.get(key, {}), dict):
                raise InputError(f"{shown(self._pyproject)}: {key} must be a table.")
        return table


def _of_wheel(path: Path) -> BuiltMetadata:
    from ...wheels.wheel import open_wheel

    with open_wheel(path) as wheel:
        try:
            lists = split_by_extra(wheel.headers("Requires-Dist"), wheel.headers("Provides-Extra"))
        except ValueError as error:
            raise InputError(f"{shown(path)} has an invalid requirement. {error}.") from None
        return BuiltMetadata(normalize(wheel.name_and_version()[0]), "", lists)
