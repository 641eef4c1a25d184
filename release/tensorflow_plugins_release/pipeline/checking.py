"""The check step: all that can be refused before anything is built.

`check_release` reads each project's settings, checkout, Pythons, version and locks, and returns
them as one value that the later steps only read.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import file_digest
from tensorflow_plugins_loader.support.text import first_few

from ..index.credentials import split_credentials
from ..index.options import IndexChoice
from ..locks import LockOptions, check_locks, existing_locks
from ..project import Project
from ..sdists import EARLIEST_ZIP_TIME
from ..verify import VerifyOptions
from ..versions import Scheme, source_date_epoch
from . import prebuilt
from .checkout import Checkout, Sources
from .package_files import PackageFile
from .prebuilt import Promotion, Provenance
from .projects import ProjectFolders, ReleaseProject, project_name
from .pythons import Python, choose_pythons
from .settings import ReleaseSettings
from .version_checks import check_committed, check_versions, declared_version


@dataclass(frozen=True)
class CheckedRelease:
    scheme: Scheme
    folders: ProjectFolders
    projects: tuple[ReleaseProject, ...]
    provenance: Mapping[ReleaseProject, Provenance]
    promotion: Promotion
    indexes: IndexChoice
    source_digests: Mapping[Path, str]
    """The SHA-256 of each source file. Empty if nothing is built."""

    @property
    def is_prebuilt(self) -> bool:
        """Whether the files were built elsewhere."""
        return bool(self.projects[0].inputs)

    @property
    def epoch(self) -> int:
        """The time that every file is given. It is always the same for one commit."""
        commit_time = self.projects[0].checkout.commit_time
        return max(source_date_epoch() or commit_time or 0, EARLIEST_ZIP_TIME)

    @cached_property
    def fingerprints(self) -> dict[ReleaseProject, str]:
        """For each project, a digest of all that goes into the whole release."""
        facts: list[object] = [repr(self.scheme), self.epoch, list(self.source_digests.values())]
        facts += [Project.read(folder).pyproject for folder in self.folders.with_settings]
        for name, location in sorted(self.indexes.sources.items()):
            facts.append((name, split_credentials(str(location))[0]))
        for project in self.projects:
            sources = project.sources.files if project.sources else {}
            facts += [
                (project.name, self.provenance[project].commit, project.settings.smoke),
                (project.settings.tensorflows, project.declared and project.declared.version),
                [(python.version, python.tags[0]) for python in project.pythons],
                [(name, file.executable) for name, file in sources.items()],
                sorted((file.path.name, file.sha256) for file in project.inputs),
            ]
        return {
            project: hashlib.sha256(repr((project.name, facts)).encode()).hexdigest()
            for project in self.projects
        }


def check_release(
    folders: ProjectFolders,
    scheme: Scheme,
    overrides: Mapping[str, Any],
    indexes: IndexChoice,
    built: Sequence[Path],
    products: Sequence[Path],
) -> CheckedRelease:
    """`overrides` replace settings. `products` are the folders that the release writes to."""
    names = {folder: project_name(folder) for folder in folders.projects}
    if len(set(names.values())) < len(names):
        raise InputError(f"Two projects have the same name: {', '.join(names.values())}.")
    inputs = {}
    if built:
        inputs = prebuilt.by_project(prebuilt.gather(built), names, folders.with_settings)

    projects = []
    for folder in folders.projects:
        settings = replace(ReleaseSettings.of_project(folder, folders.defaults), **overrides)
        checkout = Checkout.read(folder, [*products, *built], settings.exclude)
        rules = VerifyOptions.of_project(folder, folders.defaults)
        projects.append(_check_project(checkout, settings, rules, scheme, inputs.get(folder, [])))

    provenance = {project: prebuilt.provenance_of(project, scheme) for project in projects}
    promotion = Promotion.plan(provenance, scheme, folders.with_settings)
    versions = _known_versions(projects)
    if len(versions) == len(projects):
        check_versions(versions, scheme)
    digests = _source_digests(projects)
    return CheckedRelease(scheme, folders, tuple(projects), provenance, promotion, indexes, digests)


def _check_project(
    checkout: Checkout,
    settings: ReleaseSettings,
    rules: VerifyOptions,
    scheme: Scheme,
    inputs: Sequence[PackageFile],
) -> ReleaseProject:
    folder = checkout.project
    if inputs:
        sources = None
        wheel = next(file for file in inputs if file.is_wheel)
        pythons = choose_pythons(settings.pythons, wheel.requires_python)
    else:
        sources = _complete_sources(checkout)
        pythons = _pythons_that_can_build(folder, settings)
    project = ReleaseProject(
        name=project_name(folder),
        settings=settings,
        rules=rules,
        checkout=checkout,
        sources=sources,
        inputs=tuple(inputs),
        declared=declared_version(folder, scheme, inputs[0].version if inputs else None),
        pythons=pythons,
        locks=_current_locks(folder),
    )
    declared = project.declared and project.declared.version
    check_committed(project, scheme, inputs[0].version if inputs else declared)
    return project


def _complete_sources(checkout: Checkout) -> Sources:
    if not any((checkout.project / file).is_file() for file in ("pyproject.toml", "setup.py")):
        raise InputError(
            f"{checkout.project} is not a project: it has no pyproject.toml or setup.py. "
            "To release files that are already built, give them to --from."
        )
    sources = Sources.of(checkout)
    missing = sources.missing_from_project
    if missing:
        if any(name.endswith("/*") for name in missing):
            advice = 'Run "git submodule update --init --recursive"'
        elif set(missing).issubset(checkout.edited):
            advice = 'Restore them, or record their removal with "git rm"'
        else:
            advice = 'Restore them, as with "git sparse-checkout disable"'
        raise Error(
            f"The checkout lacks files of the commit: {first_few(missing)}. {advice}. If the "
            "release does not need them, list them under exclude in [tool.tfplug.release]."
        )
    return sources


def _pythons_that_can_build(folder: Path, settings: ReleaseSettings) -> tuple[Python, ...]:
    needed = Project.read(folder).requires_python
    pythons = choose_pythons(settings.pythons, needed)
    for python in pythons:
        if not python.meets(needed):
            raise InputError(
                f"{project_name(folder)} requires Python {needed}, so {python.version} cannot "
                "build it. Name one that fits with --python or the pythons setting. "
                '"uv python install" gets one.'
            )
    return pythons


def _current_locks(project: Path) -> tuple[Path, ...]:
    options = LockOptions.of_project(project)
    if not existing_locks(options):
        return ()
    check = check_locks(options)
    if not check.ok:
        problems = "".join(f"\n  {problem}" for problem in check.problems)
        raise Error(f'The locks are out of date:{problems}\nRun "tfplug lock".')
    return tuple(check.locks)


def _known_versions(projects: Sequence[ReleaseProject]) -> dict[ReleaseProject, Version]:
    """The versions that the files have or will have. With git tags, only the back end can tell."""
    versions = {}
    for project in projects:
        if project.inputs:
            versions[project] = project.inputs[0].version
        elif project.declared and not project.declared.tag:
            versions[project] = project.declared.version
    return versions


def _source_digests(projects: Sequence[ReleaseProject]) -> dict[Path, str]:
    """A file that several projects share is read once."""
    files = {
        project.checkout.root / name: file
        for project in projects
        if project.sources
        for name, file in project.sources.files.items()
    }
    digests = {}
    for path, file in files.items():
        # A link may lead out of the checkout, so the content counts wherever there is any.
        is_file = not file.is_link or path.is_file()
        digests[path] = file_digest(path) if is_file else os.readlink(path)
    return digests
