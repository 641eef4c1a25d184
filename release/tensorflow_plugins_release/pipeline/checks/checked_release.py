"""A release's projects, settings, Pythons and inputs, gathered and checked before the build."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import file_digest

from ...locks import LockOptions, check_locks, existing_locks
from ...sdists import EARLIEST_ZIP_TIME
from ...source_versions.project_files import read_pyproject
from ...verify import VerifyOptions
from ...versions import Scheme, source_date_epoch
from ..package_files import PackageFile
from ..pythons import Python, choose_pythons
from ..release_settings import ReleaseSettings
from . import gates, guesses, inputs
from .checkout import Checkout, source_digest
from .projects import ProjectFolders, ReleaseProject, project_name, requires_python
from .provenance import Provenance, check_not_renamed, provenance_of


@dataclass(frozen=True)
class CheckedRelease:
    scheme: Scheme
    folders: ProjectFolders
    projects: tuple[ReleaseProject, ...]
    provenance: Mapping[ReleaseProject, Provenance]
    sources: str
    """A digest of the source files, taken when the release was checked."""

    @classmethod
    def of(
        cls,
        folders: ProjectFolders,
        scheme: Scheme,
        overrides: Mapping[str, Any],
        built: Sequence[Path],
        products: Sequence[Path],
    ) -> CheckedRelease:
        """`overrides` replace settings. `products` are the folders that the release writes to."""
        names = {folder: project_name(folder) for folder in folders.projects}
        if len(set(names.values())) < len(names):
            raise InputError(f"Two projects have the same name: {', '.join(names.values())}.")
        shares = (
            inputs.by_project(inputs.gather(built), names, folders.with_settings) if built else {}
        )
        projects = tuple(
            _checked(
                Checkout.read(f, [*products, *built]),
                folders.defaults,
                scheme,
                overrides,
                shares.get(f, ()),
            )
            for f in folders.projects
        )
        provenance = {project: provenance_of(project, scheme) for project in projects}
        if built:
            for project in projects:
                check_not_renamed(project, scheme, folders.with_settings)
            sources = repr(list(map(read_pyproject, folders.with_settings)))
        else:
            sources = source_digest(project.checkout for project in projects)
        checked = cls(scheme, folders, projects, provenance, sources)
        known = {project: version for project in projects if (version := _known_version(project))}
        if len(known) == len(projects):
            checked.check_versions(known)
        return checked

    @property
    def builds(self) -> bool:
        """False if the files were built elsewhere."""
        return not self.projects[0].inputs

    @property
    def epoch(self) -> int:
        """The time that every file is given. It is always the same for one commit."""
        commit_time = self.projects[0].checkout.commit_time
        return max(source_date_epoch() or commit_time or 0, EARLIEST_ZIP_TIME)

    def check_versions(self, versions: Mapping[ReleaseProject, Version]) -> None:
        """Check the version of each project's files, as it is before stamping."""
        for project, version in versions.items():
            guesses.check_built_version(project, self.scheme, version)
        starts = {p: self.next_version(p, version) or version for p, version in versions.items()}
        gates.check_tags(starts, self.scheme)

    def next_version(self, project: ReleaseProject, built: Version) -> Version | None:
        """The version after the last tag, if a nightly of `built` would not sort above that tag."""
        tag = project.declared and project.declared.tag
        if tag and self.scheme.kind == "nightly" and self.scheme.apply(built) < tag.version:
            return tag.next
        return None

    @property
    def fingerprints(self) -> dict[ReleaseProject, str]:
        """For each project, a digest of all that goes into the whole release."""
        facts: list[object] = [repr(self.scheme), self.epoch, self.sources]
        for project in self.projects:
            facts += [
                (project.name, self.provenance[project].commit, project.settings.smoke),
                (project.settings.tensorflows, project.declared and project.declared.version),
                [(python.version, python.tags[0]) for python in project.pythons],
                sorted((file.path.name, file.sha256) for file in project.inputs),
            ]
        return {
            p: hashlib.sha256(repr((p.name, facts)).encode()).hexdigest() for p in self.projects
        }


def lock_digests(project: ReleaseProject) -> dict[str, str]:
    """The SHA-256 of each of the project's locks, by its path from the project."""
    paths = {*project.locks, *filter(None, map(project.build_lock, project.pythons))}
    names = {Path(os.path.relpath(path, project.folder)).as_posix(): path for path in paths}
    return {name: file_digest(names[name]) for name in sorted(names) if names[name].is_file()}


def _checked(
    checkout: Checkout,
    root: Path | None,
    scheme: Scheme,
    overrides: Mapping[str, Any],
    files: Sequence[PackageFile],
) -> ReleaseProject:
    folder, name = checkout.project, project_name(checkout.project)
    if not files and not any((folder / file).is_file() for file in ("pyproject.toml", "setup.py")):
        raise InputError(
            f"{folder} is not a project: it has no pyproject.toml or setup.py. "
            "To release files that are already built, give them to --from."
        )
    settings = replace(ReleaseSettings.of_project(folder, root), **overrides)
    rules = VerifyOptions.of_project(folder)
    if rules == VerifyOptions():
        rules = VerifyOptions.of_project(root)
    if files:  # Only a build reads outside the project's folder.
        checkout = replace(checkout, changes_elsewhere=())
    gates.check_committed(checkout, scheme)
    pythons = _checked_pythons(folder, name, settings, files)
    declared = guesses.declared_version(folder, scheme, files[0].version if files else None)
    return ReleaseProject(
        name, settings, rules, checkout, declared, pythons, _checked_locks(folder), tuple(files)
    )


def _checked_pythons(
    folder: Path, name: str, settings: ReleaseSettings, files: Sequence[PackageFile]
) -> tuple[Python, ...]:
    if wheel := next((file for file in files if file.is_wheel), None):
        return choose_pythons(settings.pythons, wheel.requires_python)
    needed = requires_python(folder)
    pythons = choose_pythons(settings.pythons, needed)
    for python in pythons:
        if not python.meets(needed):
            raise InputError(
                f"{name} requires Python {needed}, so {python.version} cannot build it. Name "
                'one that fits with --python or the pythons setting. "uv python install" gets one.'
            )
    return pythons


def _known_version(project: ReleaseProject) -> Version | None:
    """The version that the files have or will have. With git tags, only the back end can tell."""
    if project.inputs:
        return project.inputs[0].version
    return project.declared.version if project.declared and not project.declared.tag else None


def _checked_locks(project: Path) -> tuple[Path, ...]:
    options = LockOptions.of_project(project)
    if not existing_locks(options):
        return ()
    check = check_locks(options)
    if not check.ok:
        problems = "".join(f"\n  {problem}" for problem in check.problems)
        raise Error(f'The locks are out of date:{problems}\nRun "tfplug lock".')
    return tuple(check.locks)
