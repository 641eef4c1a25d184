"""The projects of a release: where they are, and what is known of each once it is checked."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..locks.options import lock_path_for
from ..project import Project, find_monorepo
from ..project.version import ProjectVersion
from ..verify import VerifyOptions
from ..wheels.names import SDIST_ENDING, WHEEL_ENDING
from .checkout import Checkout, Sources
from .package_files import PackageFile
from .pythons import Python
from .settings import ReleaseSettings


@dataclass(frozen=True)
class ProjectFolders:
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
                hint = " Give files that are already built to --from." if is_built else ""
                raise InputError(f"{folder} is not a folder.{hint}")
        named = [folder.resolve() for folder in given]
        try:
            home = Path(os.path.commonpath(named))
        except ValueError:
            raise InputError("Name one or more projects, all on the same drive.") from None
        members = [member for folder in named for member in _listed(folder) or [folder]]
        projects = tuple(dict.fromkeys(members))
        return cls(home, projects, _root_of(projects, home))

    @property
    def with_settings(self) -> list[Path]:
        """Every folder whose pyproject.toml bears on the release."""
        if self.root is None or self.root in self.projects:
            return list(self.projects)
        return [*self.projects, self.root]

    @property
    def defaults(self) -> Path | None:
        """The root, whose settings are the projects' defaults, unless it is a project itself."""
        return None if self.root is None or Project.read(self.root).name else self.root


@dataclass(frozen=True, eq=False)
class ReleaseProject:
    """One project of a release, as it was checked."""

    name: str
    """Normalised. Where only the back end knows the name, this is that of the folder."""
    settings: ReleaseSettings
    rules: VerifyOptions
    checkout: Checkout
    sources: Sources | None
    """None if nothing is built."""
    inputs: tuple[PackageFile, ...]
    """Its files that were built elsewhere. With any, nothing is built."""
    declared: ProjectVersion | None
    """None where only the back end knows the version."""
    pythons: tuple[Python, ...]
    locks: tuple[Path, ...]

    @property
    def folder(self) -> Path:
        return self.checkout.project

    def build_lock(self, python: Python) -> Path | None:
        if self.settings.build_lock is None:
            return None
        return Path(lock_path_for(str(self.settings.build_lock), python.name))


FilesByProject = dict[ReleaseProject, list[PackageFile]]


def all_files(files: FilesByProject) -> list[PackageFile]:
    return [file for own in files.values() for file in own]


def project_name(folder: Path) -> str:
    """The project's name, normalised and safe as a folder's name whatever pyproject.toml says."""
    name = Project.read(folder).name or folder.name
    return normalize(re.sub(r"[^A-Za-z0-9]", "-", name))[:100].strip("-") or "project"


def _listed(folder: Path) -> list[Path]:
    return [path.resolve() for path in Project.read(folder).listed_members]


def _root_of(projects: Sequence[Path], home: Path) -> Path | None:
    """The monorepo that has all these projects, or else the folder that holds several."""
    root, members = find_monorepo(home if home in projects or _listed(home) else projects[0])
    if members and {root, *map(Path.resolve, members)}.issuperset(projects):
        return root
    return None if home in projects else home
