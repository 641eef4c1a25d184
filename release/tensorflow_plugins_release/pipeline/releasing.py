"""From a checkout to verified, and if asked published, files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..extra import require_extra
from ..index import pip_options, redact
from ..progress import Progress, silent
from ..source_versions.project_files import declared_name
from ..verify import VerifyOptions
from ..versions import Scheme
from .build.steps import BuildSteps
from .checks.checked_release import CheckedRelease
from .package_files import ENDINGS, PackageFile
from .publish.output_folder import check_usable, delivered
from .publish.upload import Repository
from .release_manifest import Manifest
from .workspace import Workspace


@dataclass(frozen=True)
class Release:
    manifest: Manifest
    output: Path
    notes: tuple[str, ...]
    uploaded: tuple[str, ...] = ()
    """The names of the files that this run sent. With `publish`, the others were already there."""

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(self.output / file.name for file in self.manifest.files)


def release(
    project: str | Path,
    scheme: Scheme,
    *,
    output: str | Path | None = None,
    pythons: Iterable[str] = (),
    built: str | Path | Iterable[str | Path] = (),
    target: Literal["pypi", "private"] | None = None,
    force: bool = False,
    publish: str | None = None,
    check_url: str | None = None,
    progress: Progress = silent,
) -> Release:
    """Check, build, repair, stamp, verify and smoke-test a project, and write it to `output`.

    `built` names files or folders that were built elsewhere, which enter at the stamp step.
    Nothing is uploaded unless `publish` names a repository. A failed step raises `StepError`.
    """
    require_extra("build", "filelock", "requests", "uv", *["twine"] * bool(publish))
    if publish == "" or (check_url and not publish):
        raise InputError("--publish needs a repository, and --check-url goes with --publish.")
    _check_project(Path(project))
    output = Path(project, "dist") if output is None else Path(output)
    check_usable(output)
    project, output = Path(project).resolve(), output.resolve()
    inputs = [built] if isinstance(built, str | os.PathLike) else built
    name = _safe_name(declared_name(project) or project.name)

    with Workspace.open(name, progress) as workspace:
        with workspace.step("check", "Checking the checkout, versions and locks"):
            repository = Repository.find(publish, check_url) if publish else None
            paths = [Path(path).resolve() for path in inputs]
            job = CheckedRelease.of(workspace, project, name, scheme, output, tuple(pythons), paths)
            rules = _rules(job, target, repository)
            indexes = pip_options()
            # Another build might give other bytes than those of which some are already uploaded.
            manifest = delivered(output, job.fingerprint) if repository and not force else None
        steps = BuildSteps(job, indexes)
        if manifest:
            steps.resume((output / file.name for file in manifest.files), rules)
        else:
            manifest = steps.run(output, rules, force)
        result = Release(manifest, output, tuple(steps.notes))
        if repository is None:
            return result
        with workspace.step("publish", f"Publishing to {redact(repository.url)}"):
            if missing := repository.missing(list(map(PackageFile.at, result.files)), indexes):
                repository.upload(workspace, missing)
        return replace(result, uploaded=tuple(file.path.name for file in missing))


def _check_project(project: Path) -> None:
    if not project.is_dir():
        hint = " Give files that are already built to --from." * project.name.endswith(ENDINGS)
        raise InputError(f"{project} is not a folder.{hint}")


def _safe_name(name: str) -> str:
    """The project's name in a form that is fit for a folder, whatever pyproject.toml says."""
    return normalize(re.sub(r"[^A-Za-z0-9]", "-", name))[:100].strip("-") or "project"


def _rules(
    job: CheckedRelease, target: Literal["pypi", "private"] | None, repository: Repository | None
) -> VerifyOptions:
    rules = VerifyOptions.of_project(job.project)
    if repository and repository.is_pypi:
        target = "pypi"
    elif job.scheme.apply("0").local:
        target = target or "private"  # PyPI takes no local version, so it cannot be meant.
    return replace(rules, target=target or rules.target)
