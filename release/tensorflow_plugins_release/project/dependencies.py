"""The dependencies, extras and dependency groups that a project's own files state.

Nothing is built here. Where only the build back end knows the answer, the caller is told so, and
may ask it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion
from tensorflow_plugins_loader.support.names import normalize

from .reader import Project

T = TypeVar("T")


@dataclass(frozen=True)
class DeclaredRequirements:
    """One list of requirements: given in pyproject.toml, or in files that it names."""

    texts: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    """The requirements files of setuptools' `{file = ...}`."""


def declared_requirements(project: Project, extra: str = "") -> DeclaredRequirements | None:
    """The dependencies, or those of a normalised extra. None if only the back end knows them."""
    key = "optional-dependencies" if extra else "dependencies"
    origin = defining_file(project)
    if not _is_dynamic(project, key):
        if extra:
            listed = select_extra(project.table(f"project.{key}").values, extra, origin)
        else:
            listed = project.table("project").values.get(key, [])
        if not isinstance(listed, list) or not all(isinstance(item, str) for item in listed):
            place = f"extra {extra}" if extra else "dependencies"
            raise InputError(f"{origin}, {place}: requirements must be given as lists of strings.")
        return DeclaredRequirements(texts=tuple(listed))

    directives = project.table(f"tool.setuptools.dynamic.{key}").values
    if not directives:
        return None
    directive = select_extra(directives, extra, origin) if extra else directives
    names = directive.get("file") if isinstance(directive, dict) else None
    if isinstance(names, str):
        names = [names]
    if not isinstance(names, list):
        raise InputError(f"{origin}: tool.setuptools.dynamic must name files.")
    return DeclaredRequirements(files=tuple(project.root / str(name) for name in names))


def dependency_group(project: Project, name: str) -> tuple[str, ...]:
    """The requirements of a normalised dependency group, with those of the groups it includes."""
    # Not at the top: the packaging of a plain install has neither module.
    from packaging.dependency_groups import resolve_dependency_groups
    from packaging.errors import ExceptionGroup

    groups = project.table("dependency-groups").values
    known = list(map(normalize, groups))
    if name not in known:
        raise InputError(f'{project.file} has no group "{name}". {suggestion(name, known)}')
    try:
        return tuple(resolve_dependency_groups(groups, name))
    except (ExceptionGroup, ValueError, TypeError, RecursionError) as error:
        cause = str(getattr(error, "exceptions", [error])[0]).partition("\n")[0]
        raise InputError(f'{project.file}: the group "{name}" is invalid. {cause}.') from None


def select_extra(by_extra: Mapping[str, T], extra: str, origin: object) -> T:
    """The entry for a normalised extra, however the table spells it."""
    extras = {normalize(name): value for name, value in by_extra.items()}
    if extra not in extras:
        hint = suggestion(extra, filter(None, extras))
        raise InputError(f'{origin} has no extra "{extra}". {hint}')
    return extras[extra]


def defining_file(project: Project) -> Path:
    """The file that defines the project, for messages. The folder, if there is none."""
    files = [project.file]
    if not project.table("project").values and not project.table("tool.poetry").values:
        files = [project.root / "setup.py", project.root / "setup.cfg", project.file]
    return next(filter(Path.is_file, files), project.root)


def is_buildable(project: Project) -> bool:
    """Whether a back end can say what a project with no `[project]` table is."""
    file = defining_file(project)
    if file != project.file and file.name != "setup.cfg":
        return True
    if project.table("build-system").values.get("build-backend"):
        return True
    return file.name == "setup.cfg" and b"[metadata]" in project.setup_cfg


def _is_dynamic(project: Project, key: str) -> bool:
    table = project.table("project").values
    if not table:
        if is_buildable(project):
            return True
        if project.get("dependency-groups") and not project.get("tool.poetry"):
            return False
        raise InputError(
            f"{defining_file(project)} has no [project] table and names no build back end, "
            "so there is nothing to lock."
        )
    # Poetry falls back on its own tables even where they are not declared dynamic.
    poetry = project.table(f"tool.poetry.{'dependencies' if key == 'dependencies' else 'extras'}")
    from_poetry = key not in table and bool(poetry.values.keys() - {"python"})
    is_dynamic = from_poetry or key in project.table("project").strings("dynamic")
    if is_dynamic and not table.get("name"):
        raise InputError(f"{project.file} has dynamic {key}, and no name to build it by.")
    return is_dynamic
