"""A release's project, settings, Pythons and inputs, gathered and checked before the build."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import file_digest

from ...locks import LockOptions, check_locks, existing_locks
from ...project_version import NoVersionError, read_version
from ...source_versions.project_files import read_pyproject
from ...versions import Scheme, source_date_epoch
from ..package_files import PackageFile, gather
from ..pythons import Python
from ..release_manifest import Manifest
from ..release_settings import ReleaseSettings
from ..workspace import Workspace
from . import gates, provenance
from .checkout import Checkout

_EARLIEST_ZIP_TIME = 315619200  # 2 January 1980, which is within zip's range in any time zone


@dataclass(frozen=True)
class CheckedRelease:
    workspace: Workspace
    name: str
    scheme: Scheme
    settings: ReleaseSettings
    checkout: Checkout
    declared: Version | None
    """None where only the back end knows the version."""
    pythons: tuple[Python, ...]
    locks: tuple[Path, ...]
    inputs: tuple[PackageFile, ...]
    """The files that were built elsewhere. With any, nothing is built."""
    input_manifests: tuple[Manifest, ...]
    commit: str | None
    sources: str
    """A digest of the source files, taken when the release was checked."""

    @classmethod
    def of(
        cls,
        workspace: Workspace,
        project: Path,
        name: str,
        scheme: Scheme,
        output: Path,
        pythons: Sequence[str],
        built: Sequence[Path],
    ) -> CheckedRelease:
        if not built and not any((project / f).is_file() for f in ("pyproject.toml", "setup.py")):
            raise InputError(
                f"{project} is not a project: it has no pyproject.toml or setup.py. "
                "To release files that are already built, give them to --from."
            )
        settings = ReleaseSettings.of_project(project)
        checkout = Checkout.read(project, [output, workspace.scratch.parent, *built])
        gates.check_committed(checkout, scheme)
        inputs = tuple(gather(built)) if built else ()
        manifests = tuple(provenance.manifests_of(inputs))
        found = map(Python.find, pythons or settings.pythons)
        job = cls(
            workspace,
            name,
            scheme,
            settings,
            checkout,
            _declared_version(project),
            tuple({python.name: python for python in found}.values()) or (Python.running(),),
            _checked_locks(project),
            inputs,
            manifests,
            provenance.common_commit(manifests, checkout.commit, scheme),
            repr(read_pyproject(project)) if inputs else checkout.digest(),
        )
        if inputs:
            provenance.check_not_renamed(project, name, inputs[0].version, scheme)
        if version := inputs[0].version if inputs else job.declared:
            job.check_version(version)
        return job

    @property
    def project(self) -> Path:
        return self.checkout.project

    @property
    def epoch(self) -> int:
        """The time that every file is given: one that the same commit always has."""
        return max(source_date_epoch() or self.checkout.commit_time or 0, _EARLIEST_ZIP_TIME)

    def check_version(self, version: Version) -> None:
        """Judge the version of the files, as they are before stamping."""
        declared = self.declared or version
        if Version(declared.base_version) != Version(version.base_version):
            raise Error(f"The files are of version {version}, but the project declares {declared}.")
        prefix = self.settings.tag_prefix
        gates.check_tags(self.checkout, prefix, self.scheme, version, promoting=bool(self.inputs))

    def build_lock(self, python: Python) -> Path | None:
        if self.settings.build_lock is None:
            return None
        spelled = python.name.replace(".", "_").replace("t", "_ft")
        return self.project / self.settings.build_lock.replace("{python}", spelled)

    def lock_digests(self) -> dict[str, str]:
        paths = {*self.locks, *filter(None, map(self.build_lock, self.pythons))}
        names = {Path(os.path.relpath(path, self.project)).as_posix(): path for path in paths}
        return {name: file_digest(names[name]) for name in sorted(names) if names[name].is_file()}

    @property
    def fingerprint(self) -> str:
        facts = [
            *(self.scheme.kind, self.scheme.ending, self.commit, self.epoch),
            self.sources,
            [(python.version, python.tags[0]) for python in self.pythons],
            sorted((file.path.name, file.sha256) for file in self.inputs),
        ]
        return hashlib.sha256(repr(facts).encode()).hexdigest()


def _declared_version(project: Path) -> Version | None:
    try:
        return read_version(project).agreed()
    except NoVersionError:
        return None


def _checked_locks(project: Path) -> tuple[Path, ...]:
    options = LockOptions.of_project(project)
    if not existing_locks(options):
        return ()
    check = check_locks(options)
    if not check.ok:
        problems = "".join(f"\n  {problem}" for problem in check.problems)
        raise Error(f'The locks are out of date:{problems}\nRun "tfplug lock".')
    return tuple(check.locks)
