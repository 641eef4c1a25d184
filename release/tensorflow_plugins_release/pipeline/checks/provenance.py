"""Whether files that were built elsewhere belong in this release."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error

from ...stamp.moves import make_plan
from ...versions import Scheme
from ..package_files import PackageFile
from ..release_manifest import MANIFEST_ENDING, Manifest
from .gates import makes_release


def manifests_of(files: Sequence[PackageFile]) -> list[Manifest]:
    """The manifests that lie beside these files and list them. Each must have the right digest."""
    found = []
    for folder in sorted({file.path.parent for file in files}):
        here = {file.path.name: file for file in files if file.path.parent == folder}
        for path in sorted(folder.glob(f"*-{files[0].version}{MANIFEST_ENDING}")):
            manifest = Manifest.read(path)
            listed = [file for file in manifest.files if file.name in here]
            for file in listed:
                if here[file.name].sha256 != file.sha256:
                    raise Error(f"{folder / file.name} has changed since {path.name} was written.")
            found += [manifest] if listed else []
    return found


def common_commit(manifests: Sequence[Manifest], head: str | None, scheme: Scheme) -> str | None:
    """The one commit that the files were built from and that is checked out."""
    built = sorted({manifest.commit for manifest in manifests if manifest.commit})
    if len(built) > 1:
        raise Error(f"The files were built from different commits: {', '.join(built)}.")
    if head and built not in ([], [head]):
        raise Error(f"The files were built from the commit {built[0]}. Check that one out.")
    if makes_release(scheme) and any(manifest.uncommitted_changes for manifest in manifests):
        raise Error("The files were built with uncommitted changes, so they cannot be released.")
    return built[0] if built else head


def check_not_renamed(project: Path, name: str, version: Version, scheme: Scheme) -> None:
    """A nightly's name and dependencies must not pass into anything but another nightly."""
    if scheme.kind != "nightly" and len(str(version.dev)) == len("YYYYMMDD"):
        plan = make_plan([(name, version)], Scheme.nightly(), project=project)
        if plan.renamed_dependencies or plan.moves[name, version].new_name:
            raise Error(
                f"The files of {version} may carry the nightly name and dependencies of "
                "[tool.tfplug.stamp]. Promote a release candidate instead, or build afresh."
            )
