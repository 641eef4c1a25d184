"""The build step: a project's sdist, and from that a wheel for each Python and TensorFlow.

Each pair of Python and TensorFlow has a `Builder`, which is an environment in which pypa/build
calls the project's back end. Every build starts from fresh sources, so that none finds what
another left.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import Literal

from build import BuildBackendException, BuildException, ProjectBuilder
from packaging.markers import Marker

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS, is_flavour, usual_flavour
from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.text import first_few

from .. import sdists
from ..locks.lockfile import read_lockfile, read_requirements
from ..project import Project
from ..requirements import parse_requirement, required_name
from ..wheels.wheel import open_wheel
from .checkout import Sources
from .environments import Installer
from .joining import record_build
from .package_files import PackageFile, wheels_for
from .projects import ReleaseProject
from .pythons import Python
from .settings import TensorFlowChoice
from .workspace import Workspace, advising, short_name

SOURCES = "src"
"""The workspace's folder in which every build runs."""

NO_SDIST = "set sdist = false in [tool.tfplug.release]"

# Python knows each system's shell, and how to quote a command for it.
_RUN_IN_SHELL = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1], shell=True))"

_Kind = Literal["sdist", "wheel"]


class BackendError(Error):
    """The project's own build code failed."""


class Builder:
    """One build environment, which holds what pyproject.toml lists once this is made.

    If a lock fills it, nothing is added but a chosen TensorFlow. That takes the place of the one
    that the project asks for. `siblings` are other projects' files, which answer requirements.
    `source` is the folder of that pyproject.toml.
    """

    def __init__(
        self,
        installer: Installer,
        project: ReleaseProject,
        source: Path,
        python: Python,
        tensorflow: TensorFlowChoice | None,
        siblings: Sequence[PackageFile],
        epoch: int,
    ) -> None:
        self.python = python
        self.tensorflow = tensorflow
        self.epoch = epoch
        self._workspace = installer.workspace
        self._place = f"on Python {python.name}" + (f" with {tensorflow}" if tensorflow else "")
        self._lock = project.build_lock(python)
        self._provided: set[str] = set()
        self._chosen: list[str] = []

        offered = {wheel.project_name: wheel.path for wheel in wheels_for(python, siblings)}
        purpose = f"build {project.name} {tensorflow}"
        self.environment = installer.create(project, purpose, python, {} if self._lock else offered)
        with self._backend("wheel", source) as backend:  # This runs none of its code.
            requirements = backend.build_system_requires
        if self._lock:
            self._install_lock(self._lock)
            self._provide(requirements)
        if tensorflow:
            flavour = tensorflow.flavour or _flavour_among(requirements)
            self._chosen = [flavour + tensorflow.specifier]
            failure = f"{self._chosen[0]} could not be installed for the build {self._place}"
            self.environment.install(failure, self._chosen)
        self._provide(requirements)

    @property
    def label(self) -> str:
        """Its key among a manifest's build environments."""
        version = self.python.version + ("t" if self.python.free_threaded else "")
        return version + (f" with {self.tensorflow}" if self.tensorflow else "")

    def build(self, kind: _Kind, source: Path) -> PackageFile:
        with self._backend(kind, source) as backend:
            self._provide(backend.build_system_requires)
            self._provide(backend.get_requires_for_build(kind))
            return PackageFile.at(Path(backend.build(kind, self._workspace.new_folder())))

    def metadata(self, source: Path) -> bytes:
        """The METADATA that a wheel would have. Most back ends tell without building one."""
        with self._backend("wheel", source) as backend:
            self._provide(backend.build_system_requires)
            self._provide(backend.get_requires_for_build("wheel"))
            folder = backend.metadata_path(self._workspace.folder("metadata"))
            return Path(folder, "METADATA").read_bytes()

    def before_build(self, command: str, source: Path) -> None:
        shell = [str(self.environment.python), "-Ic", _RUN_IN_SHELL, command]
        self._run(f"before-build failed {self._place}", shell, source)

    def _run(
        self,
        failure: str,
        command: Sequence[str],
        cwd: str | Path | None = None,
        extra_environ: Mapping[str, str] | None = None,
    ) -> None:
        variables = {"SOURCE_DATE_EPOCH": str(self.epoch), **(extra_environ or {})}
        self.environment.run(failure, command, variables, cwd)

    @contextmanager
    def _backend(self, kind: _Kind, source: Path) -> Iterator[ProjectBuilder]:
        failure = f"The back end could not make the {kind} {self._place}"
        runner = partial(self._run, failure)
        with warnings.catch_warnings(record=True) as caught:
            try:
                yield ProjectBuilder(source, str(self.environment.python), runner)
            except (BuildException, BuildBackendException) as error:
                # `build` wraps the runner's error, and would show it as one long line.
                cause = getattr(error, "exception", None)
                if isinstance(cause, Error):
                    raise BackendError(str(cause)) from None
                raise BackendError(f"{failure}: {error}") from error
            finally:
                for warning in caught:
                    self._workspace.log(f"Warning: {warning.message}")

    def _install_lock(self, lock: Path) -> None:
        if not lock.is_file():
            raise InputError(f'The build lock {lock} does not exist. Run "tfplug lock".')
        command = read_lockfile(lock, only_header=True).command or ()
        chosen = [value for flag, value in pairwise(command) if flag in ("--extra", "--group")]
        self.environment.install(
            f"{lock.name} could not be installed for Python {self.python.name}",
            [],
            *("--require-hashes", "--requirements", lock),
            excludes=sorted(FLAVOURS) if self.tensorflow else (),
            sourced=map(str, read_requirements(lock).requirements),
            extras=list(map(normalize, chosen)),
        )

    def _provide(self, requirements: Collection[str]) -> None:
        if self.tensorflow:
            requirements = [text for text in requirements if not is_flavour(required_name(text))]
        if self._provided.issuperset(requirements):
            return
        self._provided.update(requirements)
        wanted = [*sorted(self._provided), *self._chosen]
        if self._lock:
            # A dry run that has nowhere to look succeeds only if all is there already.
            failure = f"{self._lock.name} lacks a build requirement: add it, and lock again"
            self.environment.install(failure, wanted, "--check", "--no-index", "--offline")
        else:
            failure = f"The build requirements could not be installed {self._place}"
            self.environment.install(failure, wanted)


@dataclass(frozen=True)
class Build:
    """A project's files before stamping. For files from elsewhere, it has nothing else."""

    wheels: Sequence[PackageFile]
    sdists: Sequence[PackageFile]
    builders: Sequence[Builder] = ()
    unpacked: Mapping[Path, Future[Path]] = field(default_factory=dict)
    """An untouched tree of the sdist, for stamping. It is unpacked while a wheel is built."""
    generated: Collection[Path] = ()
    """The files that `before-build` added to Python packages, by their path in the checkout."""

    @classmethod
    def of_inputs(cls, project: ReleaseProject) -> Build:
        wheels = [file for file in project.inputs if file.is_wheel]
        return cls(wheels, [file for file in project.inputs if not file.is_wheel])

    def tensorflow_for(self, python: Python) -> str | None:
        """The TensorFlow that built the wheel which this Python installs, if one did."""
        own = [builder for builder in self.builders if builder.python == python]
        builders = own or self.builders
        return builders[0].environment.tensorflow() if builders else None


Builds = Mapping[ReleaseProject, Build]


def build_projects(installer: Installer, projects: Sequence[ReleaseProject], epoch: int) -> Builds:
    """The build of each project, in the order given."""
    builds: dict[ReleaseProject, Build] = {}
    for project in _in_build_order(projects):
        siblings = [wheel for build in builds.values() for wheel in build.wheels]
        subject = f"{project.name} " if len(projects) > 1 else ""
        builds[project] = _build_project(installer, project, siblings, epoch, subject)
    return {project: builds[project] for project in projects}


def _in_build_order(projects: Sequence[ReleaseProject]) -> list[ReleaseProject]:
    """The projects, each after the siblings that its build requires."""
    order: TopologicalSorter[ReleaseProject] = TopologicalSorter(dict.fromkeys(projects, ()))
    for project in projects:
        required = set(map(required_name, Project.read(project.folder).build_requires))
        required.discard(project.name)
        order.add(project, *(sibling for sibling in projects if sibling.name in required))
    try:
        return list(order.static_order())
    except CycleError as error:
        circle = " and ".join(project.name for project in error.args[1][1:])
        raise InputError(f"The builds of {circle} require each other.") from None


def _build_project(
    installer: Installer,
    project: ReleaseProject,
    siblings: Sequence[PackageFile],
    epoch: int,
    subject: str,
) -> Build:
    """Build for each TensorFlow, and for each Python that no wheel so far installs on."""
    workspace, settings, sources = installer.workspace, project.settings, project.sources
    assert sources
    wheels: list[PackageFile] = []
    made_sdists: list[PackageFile] = []
    builders = []
    generated: set[Path] = set()
    unpacked: dict[Path, Future[Path]] = {}
    for python in project.pythons:
        if wheels_for(python, wheels):
            continue
        for tensorflow in settings.tensorflows or (None,):
            label = f"Building {subject}for Python {python.name}"
            with workspace.step("build", f"{label} and {tensorflow}" if tensorflow else label):
                # What before-build makes may depend on the environment, so each has its own sdist.
                from_copy = not made_sdists or settings.before_build
                if from_copy:
                    ready = workspace.background.submit(_copy, workspace, project, sources, epoch)
                else:
                    ready = workspace.background.submit(_unpack, workspace, made_sdists[0])
                builder = Builder(
                    installer, project, project.folder, python, tensorflow, siblings, epoch
                )
                source = ready.result()
                if settings.before_build:
                    generated |= _before_build(builder, settings.before_build, sources, source)
                if from_copy and settings.sdist:
                    made_sdists.append(_build(builder, project, "sdist", source))
                    source = _unpack(workspace, made_sdists[-1])
                    _check_excluded(sources, source)
                if made_sdists and not unpacked:
                    first, spare = made_sdists[0].path, workspace.new_folder()
                    unpacked[first] = workspace.background.submit(sdists.unpack, first, spare)
                wheel = _with_build_recorded(builder, _build(builder, project, "wheel", source))
                _check_built(wheel, [*made_sdists, *wheels, wheel][0], python)
            wheels.append(wheel)
            builders.append(builder)
    return Build(wheels, made_sdists[:1], builders, unpacked, generated)


def _copy(workspace: Workspace, project: ReleaseProject, sources: Sources, epoch: int) -> Path:
    return sources.copy(workspace.folder(SOURCES) / short_name(project.name), epoch)


def _unpack(workspace: Workspace, sdist: PackageFile) -> Path:
    return sdists.unpack(sdist.path, workspace.folder(SOURCES))


def _before_build(builder: Builder, command: str, sources: Sources, source: Path) -> set[Path]:
    advice = "It has the packages of build-system.requires, and not the files that exclude covers."
    with advising(advice):
        builder.before_build(command, source)
    return set(sources.settle_new_files(source))


def _build(builder: Builder, project: ReleaseProject, kind: _Kind, source: Path) -> PackageFile:
    try:
        return builder.build(kind, source)
    except BackendError as error:
        lines = [str(error), *_notes_on_sources(project)]
        if kind == "sdist":
            lines.append(f"If the project can make only wheels, {NO_SDIST}.")
        elif project.settings.sdist:
            lines.append(f"The wheel is built from the sdist. If that lacks a file, {NO_SDIST}.")
        raise Error("\n".join(lines)) from None


def _with_build_recorded(builder: Builder, wheel: PackageFile) -> PackageFile:
    if builder.tensorflow is None:
        return wheel
    built_with = builder.environment.tensorflow()
    folder = builder.environment.workspace.new_folder()
    with advising(f"This is the build for {builder.tensorflow}."):
        return PackageFile.at(record_build(wheel.path, built_with or "", folder))


def _check_excluded(sources: Sources, sdist_tree: Path) -> None:
    """A back end such as Meson makes its sdist from the commit, and not from the copy."""
    checkout = sources.checkout
    for name in filter(checkout.in_project, sources.excluded):
        inside = (checkout.root / name).relative_to(checkout.project)
        # The back end writes these two itself.
        if str(inside) not in ("PKG-INFO", "setup.cfg") and os.path.lexists(sdist_tree / inside):
            raise Error(f"The back end put {name} into the sdist despite exclude. So {NO_SDIST}.")


def _check_built(wheel: PackageFile, first: PackageFile, python: Python) -> None:
    if (wheel.project_name, wheel.version) != (first.project_name, first.version):
        way_out = "" if first.is_wheel else f"; or {NO_SDIST}"
        raise Error(
            f"The back end made {first.path.name}, and then {wheel.path.name}. They must have one "
            f"name and version{way_out}."
        )
    if not wheels_for(python, [wheel]):
        needs = f", which requires Python {wheel.requires_python}" if wheel.requires_python else ""
        raise Error(
            f"Python {python.version} cannot install {wheel.path.name}{needs}. Name one that can "
            "with --python, or build it elsewhere and give it to --from."
        )


def _flavour_among(requirements: Collection[str]) -> str:
    """The flavour that the project builds with on this machine, or else the usual one."""
    for text in sorted(text for text in requirements if is_flavour(required_name(text))):
        try:
            requirement = parse_requirement(text)
        except ValueError as error:
            raise InputError(f"The build requirement {text!r} is invalid: {error}") from error
        if not requirement.marker or Marker(requirement.marker).evaluate():
            return requirement.name
    return usual_flavour()


def build_notes(project: ReleaseProject, build: Build) -> list[str]:
    """How the build's sources differ from the commit. None of that may pass in silence."""
    notes = []
    shipped = _shipped_ignored_files(project, [*build.wheels, *build.sdists])
    if shipped:
        notes.append(f"{project.name} ships files that git ignores: {_listed(project, shipped)}.")
    if build.generated:
        members = {name for wheel in build.wheels for name in _members(wheel)}
        lost = [
            p for p in sorted(build.generated) if members.isdisjoint(_endings(p, project.folder))
        ]
        if lost:
            notes.append(
                f"before-build made files that no wheel holds: {_listed(project, lost)}. To ship "
                "one, name it in the build configuration, for the sdist too."
            )
    return notes + _notes_on_sources(project)


def _notes_on_sources(project: ReleaseProject) -> list[str]:
    sources, notes = project.sources, []
    if sources is None:
        return []
    if sources.left_out:
        notes.append(
            f"The build of {project.name} was not given these git-ignored files, which are "
            f"compiled or large: {_listed(project, sources.left_out)}. To ship one, name it in the "
            "build configuration."
        )
    if sources.missing:
        notes.append(
            f"The build of {project.name} was not given these files outside its folder, which the "
            f"checkout lacks: {first_few(sources.missing)}."
        )
    excluded = [project.checkout.root / name for name in sources.excluded]
    for glob in project.settings.exclude:
        if not project.settings.before_build and not any(map(glob.covers, excluded)):
            notes.append(f'"{glob.text}" under exclude matches none of the sources.')
    return notes


def _shipped_ignored_files(project: ReleaseProject, files: Sequence[PackageFile]) -> list[Path]:
    sources, root = project.sources, project.checkout.root
    if sources is None or not sources.ignored:
        return []
    members = {name for file in files for name in _members(file)}
    # A back end may drop leading folders, but "README.md" is not "data/README.md" if both exist.
    unexplained = set(members)
    for name in sources.files.keys() - sources.ignored:
        unexplained.difference_update(_endings(root / name, root))
    shipped = []
    for path in (root / name for name in sorted(sources.ignored)):
        endings = _endings(path, project.folder)
        if endings[0] in members or unexplained.intersection(endings):
            shipped.append(path)
    return shipped


def _members(file: PackageFile) -> list[str]:
    """The paths in a wheel, or below an sdist's top folder."""
    if file.is_wheel:
        with open_wheel(file.path) as wheel:
            return list(wheel.installed)
    with sdists.read_members(file.path) as members:
        return [member.name.partition("/")[2] for member, _ in members]


def _endings(path: Path, top: Path) -> list[str]:
    """The paths that a source file may have in an archive, the longest first."""
    return ["/".join(path.parts[start:]) for start in range(len(top.parts), len(path.parts))]


def _listed(project: ReleaseProject, paths: Sequence[Path]) -> str:
    return first_few([path.relative_to(project.folder).as_posix() for path in paths])
