"""The projects of a release: finding them, and reading what each declares."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ...project_version import ProjectVersion
from ...source_versions.configs import lookup
from ...source_versions.constants import setup_value
from ...source_versions.monorepos import find_monorepo, listed_projects
from ...source_versions.project_files import BuildFiles, declared_name
from ...verify import VerifyOptions
from ...wheels.names import SDIST_ENDING, WHEEL_ENDING
from ..package_files import PackageFile
from ..pythons import Python
from ..release_settings import ReleaseSettings
from .checkout import Checkout


class ProjectFolders(NamedTuple):
    """Where the projects of a release are."""

    home: Path
    """The one folder that was named, or the nearest that holds all that were."""
    projects: tuple[Path, ...]
    root: Path | None
    """The top folder of their monorepo, if they are in one."""

    @classmethod
    def find(cls, given: Sequence[Path]) -> ProjectFolders:
        """A folder whose settings list `projects` stands for those."""
        for folder in given:
            if not folder.is_dir():
                is_built = folder.name.endswith((WHEEL_ENDING, SDIST_ENDING))
                hint = " Give files that are already built to --from." * is_built
                raise InputError(f"{folder} is not a folder.{hint}")
        named = [folder.resolve() for folder in given]
        try:
            home = Path(os.path.commonpath(named))
        except ValueError:
            raise InputError("Name one or more projects, all on the same drive.") from None
        projects = tuple(dict.fromkeys(p for folder in named for p in _listed(folder) or [folder]))
        return cls(home, projects, _root_of(projects, home))

    @property
    def with_settings(self) -> list[Path]:
        """Every folder whose pyproject.toml bears on the release."""
        return [*dict.fromkeys([*self.projects, *filter(None, [self.root])])]

    @property
    def defaults(self) -> Path | None:
        """The root, whose settings are the projects' defaults, unless it is a project itself."""
        return None if self.root is None or declared_name(self.root) else self.root


@dataclass(frozen=True, eq=False)
class ReleaseProject:
    """One project of a release, as it was checked."""

    name: str
    """Normalised. Where only the back end knows the name, this is that of the folder."""
    settings: ReleaseSettings
    rules: VerifyOptions
    checkout: Checkout
    declared: ProjectVersion | None
    """None where only the back end knows the version."""
    pythons: tuple[Python, ...]
    locks: tuple[Path, ...]
    inputs: tuple[PackageFile, ...]
    """Its files that were built elsewhere. With any, nothing is built."""

    @property
    def folder(self) -> Path:
        return self.checkout.project

    def build_lock(self, python: Python) -> Path | None:
        if (lock := self.settings.build_lock) is None:
            return None
        return Path(
            str(lock).replace("{python}", python.name.replace(".", "_").replace("t", "_ft"))
        )


def project_name(folder: Path) -> str:
    """The project's name, normalised and safe as a folder's name whatever pyproject.toml says."""
    name = declared_name(folder) or folder.name
    return normalize(re.sub(r"[^A-Za-z0-9]", "-", name))[:100].strip("-") or "project"


def _listed(folder: Path) -> list[Path]:
    return [path.resolve() for path in listed_projects(folder)]


def _root_of(projects: Sequence[Path], home: Path) -> Path | None:
    """The monorepo that has all these projects, or else the folder that holds several."""
    root, members = find_monorepo(home if home in projects or _listed(home) else projects[0])
    if members and {root, *map(Path.resolve, members)}.issuperset(projects):
        return root
    return None if home in projects else home


def requires_python(folder: Path) -> str:
    """The range of Pythons that the project declares, or "" if that cannot be read."""
    files = BuildFiles(folder)
    stated = (
        lookup(files.pyproject, "project.requires-python")
        or files.setup_cfg_option("options", "python_requires")
        or (files.setup_py and setup_value(files.setup_py, "python_requires"))
    )
    return stated if isinstance(stated, str) else ""
