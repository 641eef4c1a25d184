"""The stamp and verify steps: giving the files their new version and name, and checking them.

`stamp` and `verify` do the work. What a release adds is the version after the last git tag, the
names that a promoted nightly gets back, and asking the back end what a stamped sdist builds as.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.names import normalize

from .. import sdists
from ..requirements import required_name
from ..stamp import Stamped, make_plan, stamp
from ..stamp.sdist import StampedSdist, stamp_sdists
from ..verify import VerifyOptions, verify
from .building import NO_SDIST, SOURCES, BackendError, Build, Builder
from .checking import CheckedRelease
from .environments import Installer
from .package_files import PackageFile
from .prebuilt import nightly_plan
from .projects import FilesByProject, ReleaseProject, all_files
from .version_checks import next_version
from .workspace import Workspace


@dataclass(frozen=True)
class StampedWheels:
    wheels: FilesByProject
    results: Sequence[Stamped]
    options: Mapping[str, Any]
    """The arguments that they were stamped with, and that the sdists need too."""
    renamed_requirements: Mapping[ReleaseProject, list[str]]
    """The requirements that `nightly-dependencies` renamed in them, as they were."""
    former_names: Collection[str]
    """The names that nightlies stand in for, such as "keras" for keras-nightly."""

    @property
    def originals(self) -> dict[Path, PackageFile]:
        """Each wheel as it was before stamping."""
        return {result.output: PackageFile.at(result.source) for result in self.results}

    @property
    def notes(self) -> list[str]:
        return [f"{result.output.name}: {note}" for result in self.results for note in result.notes]


def stamp_wheels(
    workspace: Workspace, checked: CheckedRelease, built: FilesByProject
) -> StampedWheels:
    """Stamp all projects in one call, so that the pins between them move too."""
    owners = {wheel.path: project for project, wheels in built.items() for wheel in wheels}
    next_versions = {}
    for wheel in all_files(built):
        start = next_version(owners[wheel.path], checked.scheme, wheel.version)
        if start:
            next_versions[wheel.name] = start
    options: dict[str, Any] = {
        "name": checked.promotion.names or None,
        "rename_dependencies": checked.promotion.dependencies,
        "project": checked.folders.with_settings,
        "next_versions": next_versions,
    }
    results = stamp(list(owners), checked.scheme, output=workspace.folder("stamped"), **options)
    results.sort(key=lambda result: result.output)
    wheels: FilesByProject = {project: [] for project in built}
    for result in results:
        wheels[owners[result.source]].append(PackageFile.at(result.output))
    for project in wheels:
        checked.promotion.check_result(project, wheels[project])
    renamed, former = _renamed_requirements(checked, built), _former_names(checked, built, wheels)
    return StampedWheels(wheels, results, options, renamed, former)


def _former_names(
    checked: CheckedRelease, built: FilesByProject, stamped: FilesByProject
) -> set[str]:
    names = {wheel.name for wheel in all_files(stamped)}
    # Files from elsewhere may have their nightly name already.
    plan = nightly_plan([project.name for project in built], checked.folders.with_settings)
    former = {name for name, nightly in plan.new_names.items() if normalize(nightly) in names}
    return former.union(wheel.name for wheel in all_files(built)) - names


def _renamed_requirements(
    checked: CheckedRelease, built: FilesByProject
) -> dict[ReleaseProject, list[str]]:
    releases = {wheel.name: wheel.version for wheel in all_files(built)}
    plan = make_plan(releases.items(), checked.scheme, project=checked.folders.with_settings)
    found = {}
    for project, wheels in built.items():
        texts = set()
        if project not in checked.promotion.requirements:  # It may be a nightly, stamped again.
            texts.update(checked.provenance[project].renamed_requirements)
        for wheel in wheels:
            renamed = plan.for_project(wheel.name).renamed_dependencies.keys() - releases.keys()
            texts.update(text for text in wheel.requirements if required_name(text) in renamed)
        found[project] = sorted(texts)
    return found


def stamp_all_sdists(
    workspace: Workspace,
    checked: CheckedRelease,
    builds: Mapping[ReleaseProject, Build],
    wheels: StampedWheels,
) -> list[tuple[ReleaseProject, StampedSdist]]:
    """This runs no command, so it can run in the background. `check_sdist` must follow."""
    owners: dict[Path, ReleaseProject] = {}
    trees: dict[Path, Path] = {}
    for project, build in builds.items():
        if project.settings.sdist:
            owners |= {sdist.path: project for sdist in build.sdists}
            trees |= {path: tree.result() for path, tree in build.unpacked.items()}
    stamped = stamp_sdists(
        owners,
        wheels.results,
        checked.scheme,
        output=workspace.folder("sdists"),
        epoch=checked.epoch if checked.builds else None,
        unpacked=trees,
        **wheels.options,
    )
    for tree in trees.values():
        workspace.discard(tree)
    return list(zip(owners.values(), stamped, strict=True))


def files_of(stamped: Sequence[tuple[ReleaseProject, StampedSdist]]) -> FilesByProject:
    files: FilesByProject = {}
    for project, sdist in stamped:
        files.setdefault(project, []).append(PackageFile.at(sdist.output))
    return files


def check_sdist(
    installer: Installer, project: ReleaseProject, build: Build, sdist: StampedSdist, epoch: int
) -> None:
    """Ask the back end what a stamped sdist would build as, unless its files settle that."""
    if not sdist.unproven:
        return
    if build.builders:
        builder = build.builders[0]
    else:
        tensorflow = next(iter(project.settings.tensorflows), None)
        builder = Builder(installer, project, project.pythons[0], tensorflow, (), epoch)
    tree = sdists.unpack(sdist.output, installer.workspace.folder(SOURCES))
    try:
        fault = sdist.rebuild_fault(builder.metadata(tree))
    except BackendError as error:
        raise Error(
            f"{sdist.output.name} would not build. {error}\nTo release only wheels, {NO_SDIST}."
        ) from None
    if fault:
        raise Error(
            f"{sdist.output.name} would be wrong, because {fault}. For a right one, run "
            '"tfplug version set" before the release, and state the name and dependencies '
            f"under [project]. To release only wheels, {NO_SDIST}."
        )


def verify_files(files: FilesByProject, target: str | None) -> list[str]:
    """Return the warnings. `target` replaces that of `[tool.tfplug.verify]`."""
    # Projects with the same rules are verified as one set.
    sets: dict[VerifyOptions, list[Path]] = {}
    for project, own in files.items():
        options = replace(project.rules, target=target or project.rules.target, one_release=True)
        sets.setdefault(options, []).extend(file.path for file in own)
    warnings: list[str] = []
    for options, paths in sets.items():
        report = verify(paths, options)
        if not report.ok:
            advice = "In [tool.tfplug.verify], ignore turns off a rule that does not apply."
            raise Error("\n".join(["The files have faults:", *map(str, report.errors), advice]))
        warnings += map(str, report.warnings)
    return warnings
