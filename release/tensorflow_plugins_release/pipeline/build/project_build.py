"""Building one project: its sdist, and from that a wheel for each Python and TensorFlow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.support.errors import Error, InputError

from ... import sdists
from ...requirements import required_name
from ...source_versions.configs import lookup
from ...source_versions.project_files import read_pyproject
from ...stamp.sdist import StampedSdist
from ..checks.projects import ReleaseProject
from ..package_files import PackageFile, wheels_for
from ..pythons import Python
from ..tensorflows import TensorFlowChoice, pinned_tensorflow
from ..workspace import advising, short_name
from .backend import BackendError, Builder, Kind
from .ignored_notes import left_out_notes
from .joining import record_build
from .virtualenvs import Installer

SOURCES = "src"
"""The workspace's folder in which every build runs."""

_NO_SDIST = "set sdist = false in [tool.tfplug.release]"


class ProjectBuild:
    """A project's build environments, which last until its stamped sdist has been checked."""

    def __init__(
        self, project: ReleaseProject, installer: Installer, epoch: int, alone: bool
    ) -> None:
        self.project = project
        self.unpacked: dict[Path, Future[Path]] = {}
        """An untouched tree of the sdist, for stamping. It is unpacked while a wheel is built."""
        self._installer = installer
        self._workspace = installer.workspace
        self._epoch = epoch
        self._owner = "" if alone else f" of {project.name}"
        self._tensorflows = project.settings.tensorflows or (None,)
        self._siblings: Sequence[PackageFile] = ()
        self._builders: dict[tuple[Python, TensorFlowChoice | None], Builder] = {}

    def run(self, siblings: Sequence[PackageFile]) -> list[PackageFile]:
        """`siblings` are the other projects' files so far, which answer build requirements."""
        self._siblings = siblings
        step, sdist = self._workspace.step, None
        if self.project.settings.sdist:
            with step("build", f"Building the sdist{self._owner}"):
                sdist = self._build("sdist", self.project.pythons[0], self._tensorflows[0], None)
        files = [sdist] if sdist else []
        for python in self.project.pythons:
            for tensorflow in () if wheels_for(python, files) else self._tensorflows:
                label = f"Building the wheel{self._owner} for Python {python.name}"
                with step("build", f"{label} and {tensorflow}" if tensorflow else label):
                    files.append(wheel := self._build("wheel", python, tensorflow, sdist))
                    _check_built(wheel, files[0], python)
        return files

    def environments(self) -> dict[str, dict[str, str]]:
        """The packages of each build environment, by its Python and any chosen TensorFlow."""
        return {
            f"{python.version} with {choice}" if choice else python.version: b.installed()
            for (python, choice), b in self._builders.items()
        }

    def built_with(self, python: Python) -> Mapping[str, str]:
        """The packages that built the wheel which this Python installs. Empty if none was built."""
        for each in (python, self.project.pythons[0]):
            if builder := self._builders.get((each, self._tensorflows[0])):
                return builder.installed()
        return {}

    def check_rebuilds(self, sdist: StampedSdist) -> None:
        """Ask the back end what a stamped sdist would build as."""
        tree = sdists.unpack(sdist.output, self._workspace.folder(SOURCES))
        builder = self._builder(self.project.pythons[0], self._tensorflows[0])
        builder.prepare("wheel", tree)
        try:
            fault = sdist.rebuild_fault(builder.metadata(tree))
        except BackendError as error:
            raise Error(
                f"{sdist.output.name} would not build. {error}\n"
                f"To release only wheels, {_NO_SDIST}."
            ) from None
        if fault:
            raise Error(
                f"{sdist.output.name} would be wrong, because {fault}. For a right one, run "
                '"tfplug version set" before the release, and state the name and dependencies '
                f"under [project]. To release only wheels, {_NO_SDIST}."
            )

    def _build(
        self,
        kind: Kind,
        python: Python,
        tensorflow: TensorFlowChoice | None,
        sdist: PackageFile | None,
    ) -> PackageFile:
        background = self._workspace.background
        source = background.submit(self._source, sdist)
        if sdist and not self.unpacked:
            spare = self._workspace.new_folder()
            self.unpacked[sdist.path] = background.submit(sdists.unpack, sdist.path, spare)
        builder = self._builder(python, tensorflow)
        builder.prepare(kind, self.project.folder)
        output = self._workspace.new_folder()
        try:
            file = builder.build(kind, source.result(), output)
        except BackendError as error:
            raise Error("\n".join([str(error), *self._advice(kind, bool(sdist))])) from None
        if kind == "sdist" or not tensorflow:
            return file
        built_with = pinned_tensorflow(builder.installed()) or ""
        with advising(f"This is the build for {tensorflow}."):
            return PackageFile.at(record_build(file.path, built_with, self._workspace.new_folder()))

    def _advice(self, kind: Kind, from_sdist: bool) -> list[str]:
        advice = left_out_notes(self.project)
        if from_sdist:
            advice.append(f"The wheel is built from the sdist. If that lacks a file, {_NO_SDIST}.")
        elif kind == "sdist":
            advice.append(f"If the project can make only wheels, {_NO_SDIST}.")
        return advice

    def _source(self, sdist: PackageFile | None) -> Path:
        """Fresh sources for each build, so that none finds what another left."""
        folder = self._workspace.folder(SOURCES)
        if sdist:
            return sdists.unpack(sdist.path, folder)
        return self.project.checkout.copy(folder / short_name(self.project.name), self._epoch)

    def _builder(self, python: Python, tensorflow: TensorFlowChoice | None) -> Builder:
        if (python, tensorflow) not in self._builders:
            lock = self.project.build_lock(python)
            purpose = f"build {self.project.name} {tensorflow}"
            if lock:
                without = FLAVOURS if tensorflow else ()
                environment = self._installer.from_lock(purpose, python, lock, without)
            else:
                offered = {wheel.name: wheel.path for wheel in wheels_for(python, self._siblings)}
                environment = self._installer.create(purpose, python, offered)
            builder = Builder(environment, python, tensorflow, lock, self._epoch)
            self._builders[python, tensorflow] = builder
        return self._builders[python, tensorflow]


def in_build_order(projects: Sequence[ReleaseProject]) -> list[ReleaseProject]:
    """The projects, each after the siblings that its build requires."""
    by_name = {project.name: project for project in projects}
    order: TopologicalSorter[ReleaseProject] = TopologicalSorter(dict.fromkeys(projects, ()))
    for project in projects:
        requires = lookup(read_pyproject(project.folder), "build-system.requires")
        names = map(required_name, map(str, requires if isinstance(requires, list) else ()))
        order.add(project, *(by_name[n] for n in names if n in by_name and n != project.name))
    try:
        return list(order.static_order())
    except CycleError as error:
        circle = " and ".join(project.name for project in error.args[1][1:])
        raise InputError(f"The builds of {circle} require each other.") from None


def _check_built(wheel: PackageFile, first: PackageFile, python: Python) -> None:
    if (wheel.name, wheel.version) != (first.name, first.version):
        raise Error(
            f"The back end made {first.path.name}, and then {wheel.path.name}. They must have one "
            f"name and version{'' if first.is_wheel else f'; or {_NO_SDIST}'}."
        )
    if not wheels_for(python, [wheel]):
        needs = f", which requires Python {wheel.requires_python}" * bool(wheel.requires_python)
        raise Error(
            f"Python {python.version} cannot install {wheel.path.name}{needs}. Name one that can "
            "with --python, or build it elsewhere and give it to --from."
        )
