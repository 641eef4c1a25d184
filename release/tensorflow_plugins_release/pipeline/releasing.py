"""The three phases of a release in their order: check, build, publish."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from tensorflow_plugins_loader.support.errors import InputError

from ..channel import Pruned
from ..diff import Diff
from ..extra import require_extra
from ..index import IndexOptions, project_options
from ..progress import Progress, silent
from ..versions import Scheme
from .build.steps import BuildSteps
from .build.virtualenvs import Installer
from .checks.checked_release import CheckedRelease
from .checks.projects import ProjectFolders, project_name
from .package_files import PackageFile
from .publish import output_folder
from .publish.destinations import find_destination
from .publish.recording import make_manifests
from .publish.to_channel import ChannelTarget
from .publish.upload import Repository
from .release_manifest import Manifest
from .tensorflows import TensorFlowChoice
from .workspace import Workspace

_Target = Literal["pypi", "private"]
_Place = Repository | ChannelTarget
_RESUMED = "Nothing was rebuilt: the output folder had these files, from the same sources."


@dataclass(frozen=True)
class Release:
    manifests: tuple[Manifest, ...]
    """One for each project and local label."""
    output: Path
    notes: tuple[str, ...]
    diff: Diff | None = None
    """The changes since the last version in the channel, if it was published to one."""
    uploaded: tuple[str, ...] = ()
    """The names of the files that this run published. The others were there already."""
    pruned: Pruned | None = None
    """What was removed from the channel, if the settings ask for pruning."""

    @property
    def manifest(self) -> Manifest:
        """The first project's."""
        return self.manifests[0]

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(self.output / file.name for made in self.manifests for file in made.files)

    def as_json(self) -> dict[str, Any]:
        return {
            "manifest": self.manifest.as_json(),
            "manifests": [manifest.as_json() for manifest in self.manifests],
            "output": self.output,
            "notes": self.notes,
            "uploaded": self.uploaded,
            "diff": self.diff and self.diff.as_json(),
            "pruned": self.pruned.removed if self.pruned else (),
        }


def release(
    project: str | Path | Iterable[str | Path],
    scheme: Scheme,
    *,
    output: str | Path | None = None,
    pythons: Iterable[str] = (),
    tensorflows: Iterable[str] = (),
    built: str | Path | Iterable[str | Path] = (),
    sources: Iterable[str] = (),
    target: _Target | None = None,
    smoke: bool = True,
    force: bool = False,
    publish: str | Path | None = None,
    check_url: str | None = None,
    progress: Progress = silent,
) -> Release:
    """Check, build, repair, stamp, verify and smoke-test projects, and write them to `output`.

    `built` names files or folders that were built elsewhere, which enter at the repair step.
    `sources` are NAME=URL pairs. `publish` names a repository or a channel's folder.
    A failed step raises `StepError`.
    """
    require_extra("build", "filelock", "requests", "uv")
    if publish == "" or (check_url and not publish):
        raise InputError("--publish needs a repository, and --check-url goes with --publish.")
    folders = ProjectFolders.find([Path(folder) for folder in _each(project)])
    output = folders.home / "dist" if output is None else Path(output)
    output_folder.check_usable(output)
    output = output.resolve()
    flags = {
        "pythons": _each(pythons),
        "tensorflows": TensorFlowChoice.parse_all(_each(tensorflows)),
    }
    overrides = {k: v for k, v in flags.items() if v} | ({} if smoke else {"smoke": False})

    with Workspace.open(project_name(folders.home), progress) as workspace:
        with workspace.step("check", "Checking the checkout, versions and locks"):
            shared = folders.root or folders.projects[0]
            place = find_destination(publish, check_url, shared) if publish else None
            products = [output, workspace.scratch.parent]
            products += [place.folder] if isinstance(place, ChannelTarget) else []
            inputs = [Path(path).resolve() for path in _each(built)]
            checked = CheckedRelease.of(folders, scheme, overrides, inputs, products)
            indexes = _index_options(folders, _each(sources))
        with Installer.open(workspace, indexes) as installer:
            steps = BuildSteps(checked, installer, _target(target, place))
            # Another build might give other bytes than those of which some are already published.
            made = _resume(steps, output, place) if place and not force else None
            made = made or _make(steps, output, place, force)
        return _publish(made, place, workspace, indexes, force) if place else made


def _each(values: Any) -> tuple[Any, ...]:
    """One name or path, or several, as a tuple."""
    return (values,) if isinstance(values, str | os.PathLike) else tuple(values)


def _index_options(folders: ProjectFolders, sources: Sequence[str]) -> IndexOptions:
    """pip's options, with the indexes and `sources` of every project."""
    each = [project_options(folder, sources) for folder in folders.with_settings]
    chosen = {name: place for options in each[::-1] for name, place in options.sources.items()}
    urls = dict.fromkeys(url for options in each for url in options.extra_index_urls)
    links = dict.fromkeys(link for options in each for link in options.find_links)
    return replace(each[-1], sources=chosen, extra_index_urls=tuple(urls), find_links=tuple(links))


def _target(chosen: _Target | None, place: _Place | None) -> _Target | None:
    """Whose rules the files are verified by, unless the settings or their versions decide."""
    if isinstance(place, ChannelTarget):
        return chosen or "private"
    return "pypi" if place and place.is_pypi else chosen


def _resume(steps: BuildSteps, output: Path, place: _Place) -> Release | None:
    """Reuse the files of an earlier run. They are verified again, as the rules may differ."""
    fingerprints = steps.checked.fingerprints
    manifests = output_folder.delivered(output, list(fingerprints.values()))
    if not manifests:
        return None
    for project, fingerprint in fingerprints.items():
        own = (file for made in manifests if made.fingerprint == fingerprint for file in made.files)
        steps.files[project] = [PackageFile.at(output / file.name) for file in own]
    steps.verify(steps.files)
    return Release(tuple(manifests), output, (_RESUMED, *steps.notes), _compare(steps, place))


def _make(steps: BuildSteps, output: Path, place: _Place | None, force: bool) -> Release:
    step = steps.workspace.step
    steps.make_wheels()
    if not force:
        # The wheels are known now, so this need not wait for the slow steps.
        with step("write", f"Checking {output}"):
            output_folder.check_free(output, steps.all_files)
    steps.test_and_add_sdists()
    changes = _compare(steps, place)
    with step("write", f"Writing to {output}"):
        manifests = make_manifests(steps)
        if not force:
            output_folder.check_free(output, steps.all_files)
        output_folder.deliver(output, steps.all_files, manifests)
    return Release(tuple(manifests), output, tuple(steps.notes), changes)


def _compare(steps: BuildSteps, place: _Place | None) -> Diff | None:
    if not isinstance(place, ChannelTarget):
        return None
    with steps.workspace.step("diff", "Comparing with the channel's last version"):
        return place.compare(steps.all_files)


def _publish(
    made: Release, place: _Place, workspace: Workspace, indexes: IndexOptions, force: bool
) -> Release:
    files = list(map(PackageFile.at, made.files))
    if isinstance(place, ChannelTarget):
        with workspace.step("publish", f"Publishing to {place.folder}"):
            added = place.add(files, force, workspace.progress)
            return replace(made, uploaded=added, pruned=place.prune(files))
    with workspace.step("publish", f"Publishing to {place.host}"):
        if missing := place.missing(files, indexes, workspace.progress):
            place.upload(workspace, missing)
    return replace(made, uploaded=tuple(file.path.name for file in missing))
