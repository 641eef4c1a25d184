"""Where a release's files come from, and whether those built elsewhere belong in it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import Error

from ...stamp.moves import make_plan
from ...versions import Scheme, nightly_time
from ...wheels.names import MANIFEST_ENDING
from ..package_files import PackageFile
from ..release_manifest import Manifest
from .gates import makes_release
from .projects import ReleaseProject


class Provenance(NamedTuple):
    commit: str | None
    """None unless every file is known to come from it."""
    uncommitted_changes: bool
    manifests: tuple[Manifest, ...] = ()
    """Those of the runs that built the files, if this run builds none."""
    not_given: tuple[str, ...] = ()
    """The files that those manifests list, and that `--from` does not."""


def provenance_of(project: ReleaseProject, scheme: Scheme) -> Provenance:
    head = project.checkout.commit
    if not project.inputs:
        return Provenance(head, bool(project.checkout.uncommitted))
    listings = _manifests_of(project.inputs)
    manifests = tuple({id(m): m for found in listings.values() for m in found}.values())
    commits = sorted({manifest.commit for manifest in manifests if manifest.commit})
    if len(commits) > 1:
        raise Error(f"The files were built from different commits: {', '.join(commits)}.")
    if head and commits not in ([], [head]):
        raise Error(f"The files were built from the commit {commits[0]}. Check that one out.")
    uncommitted = any(manifest.uncommitted_changes for manifest in manifests)
    if uncommitted and makes_release(scheme, project.inputs[0].version):
        raise Error("The files were built with uncommitted changes, so they cannot be released.")
    known = all(any(manifest.commit for manifest in found) for found in listings.values())
    listed = {file.name for manifest in manifests for file in manifest.files}
    not_given = tuple(sorted(listed - {file.path.name for file in project.inputs}))
    return Provenance(commits[0] if known else None, uncommitted, manifests, not_given)


def check_not_renamed(project: ReleaseProject, scheme: Scheme, settings: Sequence[Path]) -> None:
    """A nightly's name and dependencies must not pass into anything but another nightly."""
    version = project.inputs[0].version
    if scheme.kind not in ("nightly", "local") and nightly_time(version):
        nightly = Scheme.nightly(nightly_time(version))
        plan = make_plan([(project.name, version)], nightly, project=settings)
        if plan.renamed_dependencies or plan.moves[project.name, version].new_name:
            raise Error(
                f"The files of {version} may carry the nightly name and dependencies of "
                "[tool.tfplug.stamp]. Promote a release candidate instead, or build afresh."
            )


def _manifests_of(files: Sequence[PackageFile]) -> dict[PackageFile, list[Manifest]]:
    """For each file, the manifests beside it that list it. They must have the right digest."""
    found: dict[PackageFile, list[Manifest]] = {file: [] for file in files}
    by_path = {file.path: file for file in files}
    for folder, version in sorted({(file.path.parent, file.version) for file in files}):
        for path in sorted(folder.glob(f"*-{version}{MANIFEST_ENDING}")):
            manifest = Manifest.read(path)
            for listed in manifest.files:
                if file := by_path.get(folder / listed.name):
                    if file.sha256 != listed.sha256:
                        raise Error(f"{file.path} has changed since {path.name} was written.")
                    found[file].append(manifest)
    return found
