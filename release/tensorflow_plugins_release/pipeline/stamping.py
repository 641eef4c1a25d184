"""The stamp and verify steps: giving the files their new version and name, and checking them.

`stamp` and `verify` do the work. What a release adds is the version after the last git tag, the
names that a promoted nightly gets back, and asking the back end what a stamped sdist builds as.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.names import normalize

from .. import sdists
from ..requirements import required_name
from ..stamp import Stamped, make_plan
from ..stamp.plan import StampPlan, release_of
from ..stamp.sdist import StampedSdist, stamp_sdist
from ..stamp.stamping import stamp_by_plan, true_release
from ..verify.run import CheckedFile, VerifyOptions, check_alone, check_together
from .building import NO_SDIST, SOURCES, BackendError, Builder, Builds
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
    plan: StampPlan
    """It covers the sdists too."""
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
    workspace: Workspace, checked: CheckedRelease, built: FilesByProject, builds: Builds
) -> StampedWheels:
    """Stamp all projects in one call, so that the pins between them move too."""
    owners = {wheel.path: project for project, wheels in built.items() for wheel in wheels}
    next_versions = {}
    for wheel in all_files(built):
        start = next_version(owners[wheel.path], checked.scheme, wheel.version)
        if start:
            next_versions[wheel.project_name] = start
    names = checked.promotion.names or None
    # With an explicit version, a wheel that was renamed by hand is mended, as `stamp` does.
    may_repair = checked.scheme.kind == "explicit"
    releases = {
        path: true_release(path, bool(names)) if may_repair else release_of(path) for path in owners
    }
    plan = make_plan(
        [*releases.values(), *(release_of(sdist.path) for _, sdist in sdists_of(builds))],
        checked.scheme,
        name=names,
        rename_dependencies=checked.promotion.dependencies,
        project=checked.folders.with_settings,
        next_versions=next_versions,
    )
    results = stamp_by_plan(releases, plan, workspace.folder("stamped"))
    results.sort(key=lambda result: result.output)
    wheels: FilesByProject = {project: [] for project in built}
    for result in results:
        wheels[owners[result.source]].append(PackageFile.at(result.output))
    for project in wheels:
        checked.promotion.check_result(project, wheels[project])
    renamed = _renamed_requirements(checked, built, plan)
    return StampedWheels(wheels, results, plan, renamed, _former_names(checked, built, wheels))


def _former_names(
    checked: CheckedRelease, built: FilesByProject, stamped: FilesByProject
) -> set[str]:
    names = {wheel.project_name for wheel in all_files(stamped)}
    # Files from elsewhere may have their nightly name already.
    plan = nightly_plan([project.name for project in built], checked.folders.with_settings)
    former = {name for name, nightly in plan.new_names.items() if normalize(nightly) in names}
    return former.union(wheel.project_name for wheel in all_files(built)) - names


def _renamed_requirements(
    checked: CheckedRelease, built: FilesByProject, plan: StampPlan
) -> dict[ReleaseProject, list[str]]:
    # The projects themselves follow `nightly-name`, and a promotion gives back former names.
    others = {*(wheel.project_name for wheel in all_files(built)), *checked.promotion.dependencies}
    found = {}
    for project, wheels in built.items():
        texts = set()
        if project not in checked.promotion.requirements:  # It may be a nightly, stamped again.
            texts.update(checked.provenance[project].renamed_requirements)
        for wheel in wheels:
            renamed = plan.for_project(wheel.project_name).renamed_dependencies.keys() - others
            texts.update(text for text in wheel.requirements if required_name(text) in renamed)
        found[project] = sorted(texts)
    return found


def sdists_of(builds: Builds) -> list[tuple[ReleaseProject, PackageFile]]:
    """The sdists that are to be released."""
    wanted = [project for project in builds if project.settings.sdist]
    return [(project, sdist) for project in wanted for sdist in builds[project].sdists]


class PreparedSdist(NamedTuple):
    project: ReleaseProject
    stamped: StampedSdist
    inspected: CheckedFile


def prepare_sdists(
    workspace: Workspace,
    checked: CheckedRelease,
    builds: Builds,
    wheels: StampedWheels,
    target: str | None,
) -> list[PreparedSdist]:
    """Stamp and inspect the sdists. This runs no command, so it can run in the background."""
    folder, epoch = workspace.folder("sdists"), None if checked.is_prebuilt else checked.epoch
    prepared = []
    for project, sdist in sdists_of(builds):
        unpacking = builds[project].unpacked.get(sdist.path)
        tree = unpacking.result() if unpacking else None
        stamped = stamp_sdist(sdist.path, wheels.plan, wheels.results, folder, epoch, tree)
        if tree:
            workspace.discard(tree)
        inspected = check_alone(stamped.output, _rules(project, target))
        prepared.append(PreparedSdist(project, stamped, inspected))
    return prepared


def check_sdist(
    installer: Installer, prepared: PreparedSdist, builds: Builds, wheels: StampedWheels, epoch: int
) -> None:
    """Ask the back end what a stamped sdist would build as, unless its files settle that."""
    project, sdist, _ = prepared
    if not sdist.unproven:
        return
    tree = sdists.unpack(sdist.output, installer.workspace.folder(SOURCES))
    if builds[project].builders:
        builder = builds[project].builders[0]
    else:
        tensorflow = next(iter(project.settings.tensorflows), None)
        # Stamping leaves `build-system.requires` alone, so it asks for a sibling's old version.
        # The unstamped wheels come last, and so replace stamped ones of the same name.
        others = [other for other in builds if other is not project]
        siblings = [w for other in others for w in (*wheels.wheels[other], *builds[other].wheels)]
        builder = Builder(installer, project, tree, project.pythons[0], tensorflow, siblings, epoch)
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


def inspect_files(files: FilesByProject, target: str | None) -> list[CheckedFile]:
    """Read each file by its project's rules. `verify_files` gives the verdict."""
    return [check_alone(file.path, _rules(p, target)) for p, own in files.items() for file in own]


def verify_files(inspected: Sequence[CheckedFile]) -> list[str]:
    """Compare the files as one release, and return the warnings."""
    report = check_together(inspected, one_release=True)
    if not report.ok:
        advice = "In [tool.tfplug.verify], ignore turns off a rule that does not apply."
        raise Error("\n".join(["The files have faults:", *map(str, report.errors), advice]))
    return list(map(str, report.warnings))


def _rules(project: ReleaseProject, target: str | None) -> VerifyOptions:
    """`target` replaces that of `[tool.tfplug.verify]`."""
    return replace(project.rules, target=target or project.rules.target)
