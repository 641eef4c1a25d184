"""Deciding each project's new name and version, from the arguments and the settings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_toml
from tensorflow_plugins_loader.support.names import normalize

from ..requirements import PROJECT_NAME
from ..settings import Section, read_section
from ..source_versions.python_text import reading
from ..versions import Scheme, parse_version
from ..wheels.names import FileName, escaped

MAX_NAME_LENGTH = 100

_KEYS = ("nightly-dependencies", "nightly-name", "version-files")
_OLD_NAME = "{name}"


class Move(NamedTuple):
    """One project's change of name and version."""

    old_name: str
    """The normalised name."""
    old_version: Version
    new_name: str | None
    """None if it keeps its name."""
    new_version: Version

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
    project: Path | None = None,
) -> StampPlan:
    """The plan for these names and versions. The arguments win over `project`'s settings."""
    section = read_section(project, "stamp", _KEYS)
    nightly = scheme.kind == "nightly"
    olds = dict.fromkeys((normalize(old), version) for old, version in releases)
    projects = sorted({old for old, _ in olds})
    if name is not None:
        names = _new_names(name, projects)
    else:
        names = _nightly_names(section, projects) if nightly else {}
    moves = {
        (old, version): Move(old, version, names.get(old), scheme.apply(version))
        for old, version in olds
    }
    configured = section.mapping("nightly-dependencies") if nightly else {}
    renames = [*configured.items(), *(rename_dependencies or {}).items()]
    return StampPlan(
        moves,
        {normalize(_checked(old)): _checked(new) for old, new in renames},
        (*section.strings("version-files"), *version_files),
    )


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
