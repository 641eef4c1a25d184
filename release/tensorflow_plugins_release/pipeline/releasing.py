"""A release from start to end: the steps in their order, and the manifests that record them.

`release` checks the projects, `_make` turns them into tested files in the output folder, and
`_publish` sends those on. If the output folder holds the result of the same sources already,
`_resume` takes the place of `_make`.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any, Literal

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import file_digest

from ..channel import Pruned
from ..diff import Diff
from ..index.options import IndexChoice
from ..index.sources import split_assignment
from ..progress import Progress, silent
from ..versions import Scheme
from . import output as output_folder
from .building import SOURCES, Build, Builds, build_notes, build_projects
from .checking import CheckedRelease, check_release
from .environments import TOOLKIT, Installer
from .joining import claimed_tensorflows, join_builds
from .manifest import Manifest, ReleasedFile
from .package_files import PackageFile
from .projects import FilesByProject, ProjectFolders, ReleaseProject, all_files, project_name
from .publishing import ChannelTarget, Repository, find_destination
from .repair import needs_repair, repaired
from .settings import TensorFlowChoice
from .smoke import SmokeResults, smoke_test, untested_notes
from .stamping import (
    StampedWheels,
    check_sdist,
    inspect_files,
    prepare_sdists,
    sdists_of,
    stamp_wheels,
    verify_files,
)
from .version_checks import check_versions
from .workspace import Workspace

_Target = Literal["pypi", "private"]
_Destination = Repository | ChannelTarget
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
    if publish == "" or (check_url and not publish):
        raise InputError("--publish needs a repository, and --check-url goes with --publish.")
    folders = ProjectFolders.find([Path(folder) for folder in _as_tuple(project)])
    output = folders.home / "dist" if output is None else Path(output)
    output_folder.check_usable(output)
    output = output.resolve()
    overrides = _overrides(_as_tuple(pythons), _as_tuple(tensorflows), smoke)
    inputs = [Path(path).resolve() for path in _as_tuple(built)]

    with Workspace.open(project_name(folders.home), progress) as workspace, ExitStack() as stack:
        with workspace.step("check", "Checking the checkout, versions and locks"):
            shared = folders.root or folders.projects[0]
            destination = find_destination(publish, check_url, shared) if publish else None
            products = [output, workspace.scratch.parent]
            if isinstance(destination, ChannelTarget):
                products.append(destination.folder)
            indexes = IndexChoice(sources=dict(map(split_assignment, _as_tuple(sources))))
            # uv is asked for its settings while git is asked about the checkout.
            opening = workspace.background.submit(
                Installer.open, stack, workspace, folders, indexes
            )
            try:
                checked = check_release(folders, scheme, overrides, indexes, inputs, products)
            finally:
                wait([opening])
            installer = opening.result()
        options = _Options(output, destination, target, force)
        made = _resume(workspace, checked, options) or _make(installer, checked, options)
        return _publish(workspace, made, options)


@dataclass(frozen=True)
class _Options:
    """Where the files go."""

    output: Path
    destination: _Destination | None
    target: _Target | None
    force: bool


def _as_tuple(values: Any) -> tuple[Any, ...]:
    """One name or path, or several, as a tuple."""
    return (values,) if isinstance(values, str | os.PathLike) else tuple(values)


def _overrides(pythons: Sequence[str], tensorflows: Sequence[str], smoke: bool) -> dict[str, Any]:
    """The settings that arguments replace."""
    overrides: dict[str, Any] = {}
    if pythons:
        overrides["pythons"] = pythons
    if tensorflows:
        overrides["tensorflows"] = TensorFlowChoice.parse_all(tensorflows)
    if not smoke:
        overrides["smoke"] = False
    return overrides


def _target(options: _Options, files: FilesByProject) -> _Target | None:
    """Whose rules the files are verified by. None leaves that to the settings."""
    destination = options.destination
    if isinstance(destination, Repository) and destination.is_pypi:
        return "pypi"
    has_label = any(file.version.local for file in all_files(files))  # PyPI takes none.
    if has_label or isinstance(destination, ChannelTarget):
        return options.target or "private"
    return options.target


def _resume(workspace: Workspace, checked: CheckedRelease, options: _Options) -> Release | None:
    """Reuse the files of an earlier run, some of which may be published already.

    Another build might give other bytes. They are verified again, as the rules may differ.
    """
    if options.destination is None or options.force:
        return None
    manifests = output_folder.delivered(options.output, list(checked.fingerprints.values()))
    if not manifests:
        return None
    files: FilesByProject = {}
    for project, fingerprint in checked.fingerprints.items():
        own = [file for made in manifests if made.fingerprint == fingerprint for file in made.files]
        files[project] = [PackageFile.at(options.output / file.name) for file in own]
    with workspace.step("verify", "Verifying"):
        warnings = verify_files(inspect_files(files, _target(options, files)))
    changes = _compare(workspace, files, options.destination)
    notes = (_RESUMED, *warnings, *untested_notes(manifests))
    return Release(tuple(manifests), options.output, notes, changes)


def _make(installer: Installer, checked: CheckedRelease, options: _Options) -> Release:
    workspace = installer.workspace
    builds = _build(installer, checked)
    notes = [note for project in builds for note in _notes(checked, project, builds[project])]
    joined = {p: _repair_and_join(workspace, checked, p, builds[p].wheels) for p in builds}
    with workspace.step("stamp", "Stamping the wheels"):
        stamped = stamp_wheels(workspace, checked, joined, builds)
    notes += stamped.notes
    if not options.force:  # The wheels are known now, so this need not wait for the slow steps.
        with workspace.step("write", f"Checking {options.output}"):
            output_folder.check_free(options.output, all_files(stamped.wheels))

    files, tests, warnings = _check_stamped(installer, checked, builds, stamped, options)
    notes += [*warnings, *tests.notes]
    changes = _compare(workspace, files, options.destination)
    with workspace.step("write", f"Writing to {options.output}"):
        manifests = [
            output_folder.with_earlier_runs(options.output, manifest)
            for manifest in _manifests(checked, builds, stamped, tests, files)
        ]
        if not options.force:
            output_folder.check_free(options.output, all_files(files))
        output_folder.deliver(options.output, all_files(files), manifests)
    return Release(tuple(manifests), options.output, (*notes, *untested_notes(manifests)), changes)


def _check_stamped(
    installer: Installer,
    checked: CheckedRelease,
    builds: Builds,
    stamped: StampedWheels,
    options: _Options,
) -> tuple[FilesByProject, SmokeResults, list[str]]:
    """Verify and test the wheels, and add the sdists. Also returns the warnings of `verify`."""
    workspace, target = installer.workspace, _target(options, stamped.wheels)
    # The smoke test mostly waits for its commands, and needs no sdist.
    sdists = workspace.background.submit(
        prepare_sdists, workspace, checked, builds, stamped, target
    )
    workspace.discard(workspace.scratch / SOURCES)  # Not earlier, as a repair may read it.
    with workspace.step("verify", "Verifying"):
        inspected = inspect_files(stamped.wheels, target)
        warnings = verify_files(inspected)
    tests = smoke_test(installer, stamped, builds)

    files = {project: list(wheels) for project, wheels in stamped.wheels.items()}
    if sdists_of(builds):
        with workspace.step("stamp", "Stamping the sdist"):
            for sdist in sdists.result():
                check_sdist(installer, sdist, builds, stamped, checked.epoch)
                files[sdist.project].append(PackageFile.at(sdist.stamped.output))
                inspected.append(sdist.inspected)
        with workspace.step("verify", "Verifying the sdist"):
            warnings = verify_files(inspected)
    return files, tests, warnings


def _build(installer: Installer, checked: CheckedRelease) -> Builds:
    if checked.is_prebuilt:
        return {project: Build.of_inputs(project) for project in checked.projects}
    builds = build_projects(installer, checked.projects, checked.epoch)
    with installer.workspace.step("check", "Checking the version that was built"):
        versions = {project: build.wheels[0].version for project, build in builds.items()}
        check_versions(versions, checked.scheme)
    return builds


def _notes(checked: CheckedRelease, project: ReleaseProject, build: Build) -> list[str]:
    """What went into the project's files, or did not, that the user may not expect."""
    notes = build_notes(project, build)
    for name in checked.provenance[project].not_given:
        notes.append(f"{name} was built with these files, but not given to --from.")
    if not project.settings.sdist:
        notes += [f"{sdist.path.name} was left out, as sdist = false." for sdist in build.sdists]
    return notes


def _repair_and_join(
    workspace: Workspace,
    checked: CheckedRelease,
    project: ReleaseProject,
    wheels: Sequence[PackageFile],
) -> list[PackageFile]:
    settings = project.settings
    portable = [repaired(workspace, wheel, settings, checked.epoch) for wheel in wheels]
    if not settings.tensorflows and len(portable) < 2:
        return portable
    with workspace.step("join", "Joining any builds for several TensorFlows"):
        paths, digests = [wheel.path for wheel in portable], set(checked.source_digests.values())
        joined = join_builds(paths, workspace.new_folder(), digests)
        for path in joined:
            claims = claimed_tensorflows(path)
            for choice in settings.tensorflows:
                if project.inputs and not any(map(choice.is_met_by, claims)):
                    raise Error(
                        f"{path.name} has no build for {choice}. Give that build to --from too, "
                        "or name only the others with --tensorflow."
                    )
    return list(map(PackageFile.at, joined))


def _compare(
    workspace: Workspace, files: FilesByProject, destination: _Destination | None
) -> Diff | None:
    if not isinstance(destination, ChannelTarget):
        return None
    with workspace.step("diff", "Comparing with the channel's last version"):
        return destination.compare(all_files(files))


def _publish(workspace: Workspace, made: Release, options: _Options) -> Release:
    destination, files = options.destination, list(map(PackageFile.at, made.files))
    if destination is None:
        return made
    if isinstance(destination, ChannelTarget):
        with workspace.step("publish", f"Publishing to {destination.folder}"):
            added = destination.add(files, options.force, workspace.progress)
            return replace(made, uploaded=added, pruned=destination.prune(files))
    with workspace.step("publish", f"Publishing to {destination.host}"):
        missing = destination.missing(files, workspace.progress)
        if missing:
            destination.upload(workspace, missing)
    return replace(made, uploaded=tuple(file.path.name for file in missing))


def _manifests(
    checked: CheckedRelease,
    builds: Builds,
    stamped: StampedWheels,
    tests: SmokeResults,
    files: FilesByProject,
) -> list[Manifest]:
    """One manifest for each project and version."""
    manifests = []
    for project, build in builds.items():
        settings, provenance = project.settings, checked.provenance[project]
        environments = {
            builder.label: builder.environment.installed() for builder in build.builders
        }
        for earlier in provenance.manifests:
            environments |= earlier.build_environments
        for version in sorted({file.version for file in files[project]}):
            own = [file for file in files[project] if file.version == version]
            main = next((file for file in own if file.project_name == project.name), own[0])
            manifest = Manifest(
                name=main.project_name,
                version=str(main.version),
                scheme=checked.scheme.kind,
                commit=provenance.commit,
                uncommitted_changes=provenance.uncommitted_changes,
                source_date_epoch=checked.epoch,
                fingerprint=checked.fingerprints[project],
                tools=_tools(project, build),
                build_environments=environments,
                locks=_lock_digests(project),
                inputs=_input_digests(project.inputs),
                files=[_released(file, tests) for file in own],
                smoke_skipped=not settings.smoke,
                smoke_timeout=settings.smoke_timeout if settings.smoke else None,
                renamed_requirements=stamped.renamed_requirements[project],
            )
            manifests.append(manifest)
    return [
        replace(each, released_with=[other.file_name for other in manifests if other is not each])
        for each in manifests
    ]


def _released(file: PackageFile, tests: SmokeResults) -> ReleasedFile:
    passed = tests.passed.get(file, [])
    return ReleasedFile(file.path.name, file.path.stat().st_size, file.sha256, passed)


def _tools(project: ReleaseProject, build: Build) -> dict[str, str]:
    names = [TOOLKIT, "uv"]
    if build.builders:
        names.append("build")
    if any(needs_repair(wheel, project.settings) for wheel in build.wheels):
        names.append("auditwheel")
    return {name: installed_version(name) for name in sorted(names)}


def _lock_digests(project: ReleaseProject) -> dict[str, str]:
    """The SHA-256 of each of the project's locks, by its path from the project."""
    paths = {*project.locks, *filter(None, map(project.build_lock, project.pythons))}
    names = {Path(os.path.relpath(path, project.folder)).as_posix(): path for path in paths}
    return {name: file_digest(names[name]) for name in sorted(names) if names[name].is_file()}


def _input_digests(files: Iterable[PackageFile]) -> dict[str, str]:
    """By file name. Builds for several TensorFlows share a name, so later ones are numbered."""
    seen: Counter[str] = Counter()
    digests = {}
    for name, digest in sorted((file.path.name, file.sha256) for file in files):
        seen[name] += 1
        digests[name if seen[name] == 1 else f"{name} ({seen[name]})"] = digest
    return digests
