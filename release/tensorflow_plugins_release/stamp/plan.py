"""Deciding each project's new name and version, and restamping metadata to match.

The files of one call are planned together, so that a requirement on any of them follows it.
Arguments win over `[tool.tfplug.stamp]`, and in a monorepo a member's settings win over the root's.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from .. import bounds
from ..project import Project, Section
from ..requirements import PROJECT_NAME, split_requirement
from ..source_versions.python_source import reading
from ..versions import Scheme, parse_version, satisfies, variant_label
from ..wheels.metadata import edit_headers
from ..wheels.names import FileName, escaped

MAX_NAME_LENGTH = 100

_OLD_NAME = "{name}"

Release = tuple[str, Version]
"""A project's normalised name, and a version of it."""
NewName = str | Mapping[str, str] | None
"""A name, in which "{name}" stands for the old one; or the new names by the old."""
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

    def file_name(self, source: Path) -> str:
        distribution, version = self.new_stem.split("-")
        return str(FileName.parse(source)._replace(distribution=distribution, version=version))


class StampPlan(NamedTuple):
    """What one call does, to all the projects that are stamped together."""

    moves: Mapping[Release, Move]
    renamed_dependencies: Mapping[str, str]
    """By normalised name."""
    version_files: tuple[str, ...]
    own: Mapping[str, StampPlan] = {}
    """The plans of the projects that have settings of their own, by old name."""

    @property
    def new_names(self) -> dict[str, str]:
        """The new name of each project that gets one, by old name."""
        return {old: new for move in self.moves.values() for old, new in move.rename.items()}

    def for_project(self, name: str) -> StampPlan:
        return self.own.get(name, self)


def release_of(file: Path) -> Release:
    """The name and version in a wheel's or an sdist's file name."""
    name = FileName.parse(file)
    with reading(file):
        return name.project, parse_version(name.version)


def make_plan(
    releases: Iterable[Release],
    scheme: Scheme,
    *,
    name: NewName = None,
    rename_dependencies: Mapping[str, str] | None = None,
    version_files: Iterable[str] = (),
    project: Projects = None,
    next_versions: Mapping[str, Version] | None = None,
) -> StampPlan:
    """The plan for these names and versions.

    The scheme starts from a project's entry in `next_versions`, if it has one.
    """
    is_nightly = scheme.kind == "nightly"
    distinct = dict.fromkeys((normalize(old), version) for old, version in releases)
    old_names = sorted({old for old, _ in distinct})
    shared, members = _projects_with_settings(project, old_names)
    if name is not None:
        new_names = _new_names(name, old_names)
    elif is_nightly:
        named = [old for old in members if "nightly-name" in _settings(members[old]).values]
        new_names = _nightly_names(shared, [old for old in old_names if old not in named])
        for old in named:
            new_names |= _nightly_names(members[old], [old])
    else:
        new_names = {}

    moves = {}
    for old, version in distinct:
        start = version
        if next_versions and old in next_versions:
            start = Scheme.relabel(variant_label(version)).apply(next_versions[old])
        moves[old, version] = Move(old, version, new_names.get(old), scheme.apply(start))
    given_patterns = tuple(version_files)

    def plan_for(*projects: Project) -> StampPlan:
        renames: list[tuple[str, str]] = []
        patterns: list[str] = []
        for settings in map(_settings, projects):
            patterns += settings.strings("version-files")
            if is_nightly:
                renames += settings.mapping("nightly-dependencies").items()
        renames += (rename_dependencies or {}).items()
        checked = {normalize(_checked(old)): _checked(new) for old, new in renames}
        return StampPlan(moves, checked, (*patterns, *given_patterns))

    own = {old: plan_for(shared, member) for old, member in members.items()}
    return plan_for(shared)._replace(own=own)


def restamp_metadata(data: bytes, move: Move, plan: StampPlan) -> bytes:
    """METADATA or PKG-INFO with the new name, version and requirements. All else stays."""
    data = edit_headers(data, "Name", lambda name: move.new_name or name)
    data = edit_headers(data, "Version", lambda _: str(move.new_version))
    return edit_headers(data, "Requires-Dist", lambda text: restamp_requirement(text, move, plan))


def restamp_requirement(text: str, own: Move, plan: StampPlan) -> str:
    """Restamp one requirement of the project `own`. Its extras, marker and spacing stay."""
    parts = split_requirement(text)
    if parts is None or parts.rest.startswith("@"):
        # A URL names one file, whose own metadata keeps the old name.
        return text
    name, extras, specifier, rest = parts
    old_name = normalize(name)
    new_name = plan.renamed_dependencies.get(old_name)
    moves = [move for move in plan.moves.values() if move.old_name == old_name]
    if own in moves:
        moves = [own]
    admitted = [move for move in moves if satisfies(move.old_version, specifier)]
    if admitted:
        followed = max(admitted, key=lambda move: move.old_version)
        new_name = followed.new_name or new_name
        specifier = bounds.following(specifier, followed.old_version, followed.new_version)
    elif new_name is not None:
        becomes_nightly = "nightly" in normalize(new_name)
        if "nightly" in old_name and not becomes_nightly:
            specifier = bounds.for_releases(specifier)
        elif becomes_nightly or own.new_version.is_devrelease:
            specifier = bounds.for_nightlies(specifier)
    return f"{new_name or name}{extras}{specifier}{rest}"


def _settings(project: Project) -> Section:
    return project.settings("stamp", ("nightly-dependencies", "nightly-name", "version-files"))


def _projects_with_settings(
    folders: Projects, names: list[str]
) -> tuple[Project, dict[str, Project]]:
    """The project whose settings hold for all, and by name those that have their own as well."""
    if folders is None or isinstance(folders, str | os.PathLike):
        given = [Project.read(folders)]
    else:
        given = list(map(Project.read, folders))
    roots = [project for project in given if project.listed_members]
    if len(given) == 1 and not roots:
        return given[0], {}
    members = [Project.read(folder) for root in roots for folder in root.listed_members]
    not_stamped = [project for project in given if normalize(project.name or "") not in names]
    shared = next(iter(roots + not_stamped), Project.read(None))
    by_name = {normalize(project.name or ""): project for project in given + members}
    return shared, {
        name: project
        for name, project in by_name.items()
        if name in names and project is not shared
    }


def _new_names(name: str | Mapping[str, str], old_names: list[str]) -> dict[str, str]:
    if not isinstance(name, str):
        return {normalize(old): _checked(new) for old, new in name.items()}
    if len(old_names) > 1 and _OLD_NAME not in name:
        raise InputError(
            f"{old_names[0]} and {old_names[1]} cannot both be named {name!r}. "
            f"Write {_OLD_NAME} for each project's own name, as in '{_OLD_NAME}-nightly'."
        )
    return {old: _checked(name.replace(_OLD_NAME, old)) for old in old_names}


def _nightly_names(project: Project, old_names: list[str]) -> dict[str, str]:
    template = _settings(project).value("nightly-name", str)
    if template is None:
        return {}
    own_name = project.get("project.name")
    if _OLD_NAME in template:
        # A nightly that is stamped again keeps its name.
        already_named = ".+".join(map(re.escape, normalize(template).split(_OLD_NAME)))
        old_names = [old for old in old_names if not re.fullmatch(already_named, old)]
    elif isinstance(own_name, str):
        # Another project's wheel, stamped from this folder, must not take this one's name.
        old_names = [old for old in old_names if old == normalize(own_name)]
    return _new_names(template, old_names)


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
