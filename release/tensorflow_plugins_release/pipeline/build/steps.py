"""The steps that turn a checked project into tested files, in their order."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib.metadata import version as installed_version
from pathlib import Path

from tensorflow_plugins_loader.support.errors import Error

from ... import sdists
from ...index import IndexOptions
from ...stamp import stamp
from ...stamp.sdist import StampedSdist, stamp_sdists
from ...verify import VerifyOptions, verify
from ..checks.checked_release import CheckedRelease
from ..package_files import PackageFile, wheels_for
from ..publish import output_folder
from ..pythons import Python
from ..release_manifest import Manifest, ReleasedFile
from .backend import BackendError, Builder, Kind
from .repair import needs_repair, repair
from .smoke import smoke_test
from .toolkit import TOOLKIT, pack_toolkit
from .virtualenvs import Installer


class BuildSteps:
    """The steps of one release. Each takes `files` as the step before left them."""

    def __init__(self, job: CheckedRelease, indexes: IndexOptions) -> None:
        self.job = job
        self.files = list(job.inputs)
        self.notes: list[str] = []
        self._indexes = indexes
        self._step = job.workspace.step
        self._builders: dict[Python, Builder] = {}
        self._tools = {TOOLKIT, "uv"}
        self._smoke_tests: dict[PackageFile, list[dict[str, str | None]]] = {}

    def resume(self, files: Iterable[Path], rules: VerifyOptions) -> None:
        """Reuse the files of an earlier run. They are verified again, as the rules may differ."""
        self.files = list(map(PackageFile.at, files))
        self.notes = [
            "Nothing was rebuilt: the output folder had these files, from the same sources."
        ]
        self._verify(rules)

    def run(self, output: Path, rules: VerifyOptions, force: bool) -> Manifest:
        if not self.files:
            self._build()
            self._repair()
        job, unstamped = self.job, self.files
        folder = job.workspace.folder("stamped")
        with self._step("stamp", "Stamping the wheels"):
            paths = [file.path for file in unstamped if file.is_wheel]
            wheels = stamp(paths, job.scheme, output=folder, project=job.project)
            self.files = [PackageFile.at(path) for path in sorted(w.output for w in wheels)]
            self.notes += [f"{w.output.name}: {note}" for w in wheels for note in w.notes]
            if not force:
                # Known now, this need not wait for the slow steps. It is checked again after them.
                output_folder.check_free(output, self.files)
        self._verify(rules)
        # The smoke test only waits for its commands, and needs no sdist.
        with ThreadPoolExecutor(1) as background:
            paths = [file.path for file in unstamped if not file.is_wheel]
            epoch = None if job.inputs else job.epoch
            stamping = background.submit(
                stamp_sdists,
                paths,
                wheels,
                job.scheme,
                output=folder,
                project=job.project,
                epoch=epoch,
            )
            self._smoke_test_all()
            if paths:
                with self._step("stamp", "Stamping the sdist"):
                    self._add_sdists(stamping.result())
        with self._step("write", f"Writing to {output}"):
            manifest = self._manifest()
            if not force:
                output_folder.check_free(output, self.files)
            output_folder.deliver(output, self.files, manifest)
        return manifest

    def _build(self) -> None:
        job, sdist = self.job, None
        if job.settings.sdist:
            with self._step("build", "Building the sdist"):
                sdist = self._build_one("sdist", job.pythons[0], None)
                self.files.append(sdist)
        for python in job.pythons:
            if not wheels_for(python, self.files):
                with self._step("build", f"Building the wheel for Python {python.name}"):
                    wheel = self._build_one("wheel", python, sdist)
                    self.files.append(wheel)
                    first = self.files[0]
                    if (wheel.name, wheel.version) != (first.name, first.version):
                        raise Error(f"{wheel.path.name} does not go with {first.path.name}.")
        with self._step("check", "Checking the version that was built"):
            job.check_version(self.files[0].version)

    def _build_one(self, kind: Kind, python: Python, sdist: PackageFile | None) -> PackageFile:
        with ThreadPoolExecutor(1) as background:
            source = background.submit(self._source, sdist)
            builder = self._builder(python)
            builder.prepare(kind, self.job.project)
        return builder.build(kind, source.result())

    def _repair(self) -> None:
        for index, wheel in enumerate(self.files):
            if self.job.settings.repair and needs_repair(wheel):
                with self._step("repair", f"Repairing {wheel.path.name}"):
                    self.files[index] = repair(self.job, wheel)
                    self._tools.add("auditwheel")

    def _add_sdists(self, stamped: Iterable[StampedSdist]) -> None:
        for sdist in sorted(stamped, key=lambda sdist: sdist.output.name):
            if fault := sdist.unproven and self._rebuild_fault(sdist):
                self.notes.append(
                    f"{sdist.output.name} was left out, because {fault}. State the name and "
                    "dependencies under [project] in pyproject.toml, or set sdist = false."
                )
            else:
                self.files.append(PackageFile.at(sdist.output))

    def _verify(self, rules: VerifyOptions) -> None:
        with self._step("verify", "Verifying"):
            report = verify([file.path for file in self.files if file.is_wheel], rules)
            if not report.ok:
                raise Error("\n".join(["The wheels have faults:", *map(str, report.errors)]))
            self.notes += map(str, report.warnings)

    def _smoke_test_all(self) -> None:
        for python in self.job.pythons:
            with self._step("smoke", f"Smoke-testing on Python {python.name}"):
                if wheels := wheels_for(python, self.files):
                    self._smoke_test(python, wheels)
                elif not self.job.inputs:
                    raise Error(f"Python {python.name} cannot install the wheel that it built.")
        self.notes += [
            f"{file.path.name} was not smoke-tested here: it is for another platform or Python."
            for file in self.files
            if file.is_wheel and file not in self._smoke_tests
        ]

    def _smoke_test(self, python: Python, wheels: list[PackageFile]) -> None:
        builder = self._builders.get(python) or self._builders.get(self.job.pythons[0])
        built_with = builder.environment.installed() if builder else {}
        settings, lock = self.job.settings, self.job.build_lock(python)
        tensorflow = smoke_test(self._installer, python, wheels, settings, built_with, lock)
        for wheel in wheels:
            passed = {"python": python.version, "tensorflow": tensorflow}
            self._smoke_tests.setdefault(wheel, []).append(passed)

    def _manifest(self) -> Manifest:
        job = self.job
        earlier = job.input_manifests
        environments = {k: v for made in earlier for k, v in made.build_environments.items()}
        environments |= {p.version: b.environment.installed() for p, b in self._builders.items()}
        own = next((file for file in self.files if file.name == job.name), self.files[0])
        uncommitted = any([job.checkout.changes, *(made.uncommitted_changes for made in earlier)])
        return Manifest(
            name=own.name,
            version=str(own.version),
            scheme=job.scheme.kind,
            commit=job.commit,
            uncommitted_changes=uncommitted,
            source_date_epoch=job.epoch,
            fingerprint=job.fingerprint,
            tools={name: installed_version(name) for name in sorted(self._tools)},
            build_environments=environments,
            locks=job.lock_digests(),
            inputs={file.path.name: file.sha256 for file in job.inputs},
            files=list(map(self._entry, self.files)),
        )

    def _entry(self, file: PackageFile) -> ReleasedFile:
        tests = self._smoke_tests.get(file, [])
        return ReleasedFile(file.path.name, file.path.stat().st_size, file.sha256, tests)

    def _source(self, sdist: PackageFile | None) -> Path:
        """Fresh sources for each build, so that none finds what another left."""
        folder = self.job.workspace.folder("source")
        if sdist:
            return sdists.unpack(sdist.path, folder)
        return self.job.checkout.copy(folder / self.job.name, self.job.epoch)

    def _rebuild_fault(self, sdist: StampedSdist) -> str | None:
        tree = sdists.unpack(sdist.output, self.job.workspace.folder("source"))
        try:
            return sdist.rebuild_fault(self._builder(self.job.pythons[0]).metadata(tree))
        except BackendError:
            return f"it would no longer build (see {self.job.workspace.logs / 'stamp.log'})"

    def _builder(self, python: Python) -> Builder:
        if python not in self._builders:
            lock = self.job.build_lock(python)
            self._builders[python] = Builder(self._installer, python, lock, self.job.epoch)
            self._tools.add("build")
        return self._builders[python]

    @cached_property
    def _installer(self) -> Installer:
        workspace = self.job.workspace
        return Installer(workspace, self._indexes, pack_toolkit(workspace.folder("toolkit")))
