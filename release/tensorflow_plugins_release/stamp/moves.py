"""Deciding each project's new name and version, from the arguments and the settings."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_toml
from tensorflow_plugins_loader.support.names import normalize

from ..requirements import PROJECT_NAME
from ..settings import Section, read_section
from ..source_versions.monorepos import listed_projects
from ..source_versions.python_text import reading
from ..versions import Scheme, parse_version, variant_label
from ..wheels.names import FileName, escaped

MAX_NAME_LENGTH = 100

_KEYS = ("nightly-dependencies", "nightly-name", "version-files")
_OLD_NAME = "{name}"

Projects = str | os.PathLike[str] | Iterable[Path] | None
"""The folder whose pyproject.toml has the settings, or those of several projects."""


class Move(NamedTuple):
    """One project's change of name and version."""

    old_name: str
    """The normalised name."""
    old_version: Version
    new_name: str | None
    """None if it keeps its name."""
    new_version: Version

    @property
    def rename(self) -> dict[str, str]:
        """The new name by the old one. Empty if only its spelling changes, or nothing."""
        new = self.new_name or self.old_name
        return {} if normalize(new) == self.old_name else {self.old_name: new}

    @property
    def new_stem(self) -> str:
        """How the names of the new file and its dist-info folder begin."""
        return f"{escaped(self.new_name or self.old_name)}-{self.new_version}"

    def file_name(self, old: FileName) -> FileName:
        distribution, version = self.new_stem.split("-")
        return old._replace(distribution=distribution, version=version)


class StampPlan(NamedTuple):
    """What one call does, to all the projects that are stamped together."""

    moves: Mapping[tuple[str, Version], Move]
    """By old name and old version."""
    renamed_dependencies: Mapping[str, str]
    """By normalised name."""
    version_files: tuple[str, ...]
    new_names: Mapping[str, str] = MappingProxyType({})
    """The new name of each project that gets one, by old name."""
    own: Mapping[str, StampPlan] = MappingProxyType({})
    """The plans of the projects that have settings of their own, by old name."""

    def for_project(self, name: str) -> StampPlan:
        return self.own.get(name, self)


def release_of(file: Path) -> tuple[str, Version]:
    """The normalised name and the version in a wheel's or an sdist's file name."""
    name = FileName.parse(file)
    with reading(file):
        return name.project, parse_version(name.version)


def make_plan(
    releases: Iterable[tuple[str, Version]],
    scheme: Scheme,
    *,
    name: str | None = None,
    rename_dependencies: Mapping[str, str] | None = None,
    version_files: Iterable[str] = (),
    project: Projects = None,
    next_versions: Mapping[str, Version] | None = None,
) -> StampPlan:
    """The plan for these names and versions. The arguments win over the projects' settings.

    The scheme starts from a project's entry in `next_versions`, if it has one.
    """
    nightly = scheme.kind == "nightly"
    olds = dict.fromkeys((normalize(old), version) for old, version in releases)
    projects = sorted({old for old, _ in olds})
    shared, own = _settings(project, projects)
    if name is not None:
        names = _new_names(name, projects)
    elif nightly:
        named = {old: section for old, section in own.items() if "nightly-name" in section.values}
        names = _nightly_names(shared, [old for old in projects if old not in named])
        for old, section in named.items():
            names |= _nightly_names(section, [old])
    else:
        names = {}
    moves = {}
    for old, version in olds:
        start = (next_versions or {}).get(old)
        start = Scheme.relabel(variant_label(version)).apply(start) if start else version
        moves[old, version] = Move(old, version, names.get(old), scheme.apply(start))
    renamed = {old: new for move in moves.values() for old, new in move.rename.items()}
    patterns = tuple(version_files)

    def plan_of(*sections: Section) -> StampPlan:
        tables = [section.mapping("nightly-dependencies") for section in sections if nightly]
        renames = (pair for table in (*tables, rename_dependencies or {}) for pair in table.items())
        listed = (pattern for section in sections for pattern in section.strings("version-files"))
        checked = {normalize(_checked(old)): _checked(new) for old, new in renames}
        return StampPlan(moves, checked, (*listed, *patterns), renamed)

    return plan_of(shared)._replace(own={old: plan_of(shared, it) for old, it in own.items()})


def _settings(project: Projects, names: list[str]) -> tuple[Section, dict[str, Section]]:
    """The settings for all projects, and those that members of a monorepo have for themselves."""
    folders = (
        [Path(project)]
        if isinstance(project, str | os.PathLike)
        else list(map(Path, project or ()))
    )
    roots = {folder: members for folder in folders if (members := listed_projects(folder))}
    if len(folders) < 2 and not roots:
        return read_section(next(iter(folders), None), "stamp", _KEYS), {}
    from ..source_versions.project_files import BuildFiles  # Late: one project has no need of it.

    every = [*folders, *(member for members in roots.values() for member in members)]
    named = {folder: normalize(BuildFiles(folder).name or "") for folder in every}
    others = (folder for folder in folders if named[folder] not in names)
    shared = read_section(next(iter(roots), None) or next(others, None), "stamp", _KEYS)
    own = {name: f for f, name in named.items() if name in names and f != shared.folder}
    return shared, {name: read_section(folder, "stamp", _KEYS) for name, folder in own.items()}


def _new_names(template: str, projects: list[str]) -> dict[str, str]:
    if len(projects) > 1 and _OLD_NAME not in template:
        raise InputError(
            f"{projects[0]} and {projects[1]} cannot both be named {template!r}. "
            f"Write {_OLD_NAME} for each project's own name, as in '{_OLD_NAME}-nightly'."
        )
    return {old: _checked(template.replace(_OLD_NAME, old)) for old in projects}


def _nightly_names(section: Section, projects: list[str]) -> dict[str, str]:
    template = section.value("nightly-name", str)
    if template is None:
        return {}
    if _OLD_NAME in template:
        # A nightly that is stamped again keeps its name.
        renamed = ".+".join(map(re.escape, normalize(template).split(_OLD_NAME)))
        return _new_names(template, [old for old in projects if not re.fullmatch(renamed, old)])
    table = read_toml(section.file).get("project")
    own = table.get("name") if isinstance(table, dict) else None
    if isinstance(own, str):
        # Another project's wheel, stamped from this folder, must not take this one's name.
        projects = [old for old in projects if old == normalize(own)]
    return _new_names(template, projects)


def _checked(name: str) -> str:
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"The name {name[:20]!r}... is over the limit of {MAX_NAME_LENGTH} characters."
        )
    if not re.fullmatch(PROJECT_NAME, name):
        raise InputError(
            f"{name!r} is not a valid project name. Use ASCII letters and digits, "
            'with "-", "_" or "." between them.'
        )
    return name
