"""The steps that turn checked projects into tested files, in their order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error

from ...stamp import Stamped, stamp
from ...stamp.sdist import StampedSdist, stamp_sdists
from ...verify import VerifyOptions, verify
from ..checks.checked_release import CheckedRelease
from ..checks.projects import ReleaseProject
from ..package_files import PackageFile
from .ignored_notes import left_out_notes, shipped_notes
from .joining import claimed_tensorflows, join_builds
from .project_build import SOURCES, ProjectBuild, in_build_order
from .repair import needs_repair, repair
from .smoke import SmokeRun
from .smoke_plan import smoke_tests
from .virtualenvs import Installer

_UNTESTABLE = "it is for another platform or Python"


class BuildSteps:
    """The steps of one release. Each takes `files` as the step before left them."""

    def __init__(self, checked: CheckedRelease, installer: Installer, target: str | None) -> None:
        """`target` replaces that of `[tool.tfplug.verify]`."""
        self.checked = checked
        self.files = {project: list(project.inputs) for project in checked.projects}
        self.notes: list[str] = []
        self.repaired: set[ReleaseProject] = set()
        self.passed: dict[PackageFile, list[dict[str, str | None]]] = {}
        """The Python and TensorFlow of each smoke test that a wheel passed."""
        alone = len(checked.projects) == 1
        self.builds = {p: ProjectBuild(p, installer, checked.epoch, alone) for p in self.files}
        self._installer = installer
        self._target = target
        self.workspace = installer.workspace
        self._step = installer.workspace.step
        self._sdists: dict[Path, ReleaseProject] = {}
        self._stamped: list[Stamped] = []
        self._next_versions: dict[str, Version] = {}

    @property
    def all_files(self) -> list[PackageFile]:
        return [file for files in self.files.values() for file in files]

    def make_wheels(self) -> None:
        """Build, repair, join and stamp. Afterwards `files` holds the final wheels."""
        if self.checked.builds:
            self._build()
        for project in self.files:
            for name in self.checked.provenance[project].not_given:
                self.notes.append(f"{name} was built with these files, but not given to --from.")
            self._repair(project)
            self._join(project)
        with self._step("stamp", "Stamping the wheels"):
            self._stamp_wheels()

    def test_and_add_sdists(self) -> None:
        # The smoke test mostly waits for its commands, and needs no sdist.
        stamping = self.workspace.background.submit(self._stamp_sdists)
        self.workspace.discard(self.workspace.scratch / SOURCES)  # Repairs may have read it.
        self.verify(self.files)
        self._smoke_test()
        self.notes += self._untested_notes()
        if not self._sdists:
            return
        with self._step("stamp", "Stamping the sdist"):
            sdists = self._check_sdists(stamping.result())
        self.verify(sdists)
        for project, files in sdists.items():
            self.files[project] += files

    def verify(self, files: Mapping[ReleaseProject, Sequence[PackageFile]]) -> None:
        """Projects with the same rules are verified as one set."""
        sets: dict[VerifyOptions, list[Path]] = {}
        # PyPI takes no local label, so it cannot be meant.
        labelled = any(file.version.local for file in self.all_files)
        for project, own in files.items():
            target = self._target or ("private" if labelled else project.rules.target)
            options = replace(project.rules, target=target, one_release=True)
            sets.setdefault(options, []).extend(file.path for file in own)
        with self._step("verify", "Verifying"):
            for options, paths in sets.items():
                report = verify(paths, options)
                if not report.ok:
                    advice = "In [tool.tfplug.verify], ignore turns off a rule that does not apply."
                    raise Error(
                        "\n".join(["The files have faults:", *map(str, report.errors), advice])
                    )
                self.notes += map(str, report.warnings)

    def _build(self) -> None:
        for project in in_build_order(self.checked.projects):
            self.files[project] = self.builds[project].run(self.all_files)
            self.notes += shipped_notes(project, self.files[project]) + left_out_notes(project)
        with self._step("check", "Checking the version that was built"):
            self.checked.check_versions({p: files[0].version for p, files in self.files.items()})

    def _repair(self, project: ReleaseProject) -> None:
        files = self.files[project]
        for index, file in enumerate(files):
            if project.settings.repair and needs_repair(file):
                with self._step("repair", f"Repairing {file.path.name}"):
                    files[index] = repair(
                        self.workspace, file, project.settings, self.checked.epoch
                    )
                    self.repaired.add(project)

    def _join(self, project: ReleaseProject) -> None:
        wheels = [file.path for file in self.files[project] if file.is_wheel]
        if not project.settings.tensorflows and len(wheels) < 2:
            return
        with self._step("join", "Joining any builds for several TensorFlows"):
            joined = join_builds(wheels, self.workspace.new_folder())
            for wheel in joined if project.inputs else ():
                claims = claimed_tensorflows(wheel)
                for choice in project.settings.tensorflows:
                    if not any(map(choice.is_met_by, claims)):
                        raise Error(
                            f"{wheel.name} has no build for {choice}. Give that build to --from "
                            "too, or name only the others with --tensorflow."
                        )
        sdists = [file for file in self.files[project] if not file.is_wheel]
        self.files[project] = [*map(PackageFile.at, joined), *sdists]

    def _stamp_wheels(self) -> None:
        owners = {}
        for project, files in self.files.items():
            for file in files:
                if start := self.checked.next_version(project, file.version):
                    self._next_versions[file.name] = start
                if file.is_wheel:
                    owners[file.path] = project
                elif project.settings.sdist:
                    self._sdists[file.path] = project
                else:
                    self.notes.append(f"{file.path.name} was left out, as sdist = false.")
        self._stamped = stamp(
            list(owners),
            self.checked.scheme,
            output=self.workspace.folder("stamped"),
            project=self.checked.folders.with_settings,
            next_versions=self._next_versions,
        )
        self.files = {project: [] for project in self.files}
        for wheel in sorted(self._stamped, key=lambda wheel: wheel.output):
            self.files[owners[wheel.source]].append(PackageFile.at(wheel.output))
            self.notes += [f"{wheel.output.name}: {note}" for note in wheel.notes]

    def _stamp_sdists(self) -> list[StampedSdist]:
        trees = {k: v.result() for b in self.builds.values() for k, v in b.unpacked.items()}
        stamped = stamp_sdists(
            self._sdists,
            self._stamped,
            self.checked.scheme,
            output=self.workspace.folder("sdists"),
            project=self.checked.folders.with_settings,
            next_versions=self._next_versions,
            epoch=self.checked.epoch if self.checked.builds else None,
            unpacked=trees,
        )
        for tree in trees.values():
            self.workspace.discard(tree)
        return stamped

    def _check_sdists(
        self, stamped: Iterable[StampedSdist]
    ) -> dict[ReleaseProject, list[PackageFile]]:
        sdists: dict[ReleaseProject, list[PackageFile]] = {}
        for project, sdist in zip(self._sdists.values(), stamped, strict=True):
            if sdist.unproven:
                self.builds[project].check_rebuilds(sdist)
            sdists.setdefault(project, []).append(PackageFile.at(sdist.output))
        return sdists

    def _smoke_test(self) -> None:
        tested, unavailable = set(), {}
        for test in smoke_tests(self.files):
            with self._step("smoke", test.label):
                run = SmokeRun(self._installer, test)
                if fault := run.tensorflow_fault():
                    unavailable[test] = fault
                    continue
                tensorflow = run.run(self.builds[test.project].built_with(test.python))
            tested.add((test.wheels, test.tensorflow))
            for wheel in test.wheels:
                facts = {"python": test.python.version, "tensorflow": tensorflow}
                self.passed.setdefault(wheel, []).append(facts)
        for test, fault in unavailable.items():
            with self._step("smoke", "Checking that each TensorFlow was tested"):
                if (test.wheels, test.tensorflow) not in tested:
                    raise Error(f"{fault}\nAdd a Python that it supports with --python.")
            self.notes.append(f"{test.tensorflow} does not install on Python {test.python.name}.")

    def _untested_notes(self) -> Iterator[str]:
        for project, files in self.files.items():
            why = _UNTESTABLE if project.settings.smoke else "the test is turned off"
            for file in files:
                if file not in self.passed:
                    yield f"{file.path.name} was not smoke-tested here: {why}."
