"""Running a project's back end through `build`, in an environment of its own."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tensorflow_plugins_loader.support.errors import Error, InputError

from ..package_files import PackageFile
from ..pythons import Python
from .virtualenvs import Installer

if TYPE_CHECKING:
    from build import ProjectBuilder

Kind = Literal["sdist", "wheel"]


class BackendError(Error):
    """The project's own build code failed."""


class Builder:
    """One Python's build environment. With a lock, that alone fills it, and hashes are checked."""

    def __init__(self, installer: Installer, python: Python, lock: Path | None, epoch: int) -> None:
        self.python = python
        self.environment = installer.create("build", python)
        self._workspace = installer.workspace
        self._lock = lock
        self._epoch = epoch
        self._provided: set[str] = set()
        if lock:
            if not lock.is_file():
                raise InputError(f'The build lock {lock} does not exist. Run "tfplug lock".')
            failure = f"{lock.name} could not be installed for Python {python.name}"
            self.environment.install(failure, [], ["--require-hashes", "--requirements", lock])

    def prepare(self, kind: Kind, project: Path) -> None:
        """Install what pyproject.toml lists. That runs none of the project's code."""
        with self._backend(kind, project) as backend:
            self._provide(backend.build_system_requires)

    def build(self, kind: Kind, source: Path) -> PackageFile:
        output = self._workspace.folder("built", f"{kind}-{self.python.name}")
        with self._backend(kind, source) as backend:
            self._provide_all(backend, kind)
            return PackageFile.at(Path(backend.build(kind, output)))

    def metadata(self, source: Path) -> bytes:
        """The METADATA that a wheel would have. Most back ends tell without building one."""
        with self._backend("wheel", source) as backend:
            self._provide_all(backend, "wheel")
            return Path(
                backend.metadata_path(self._workspace.folder("metadata")), "METADATA"
            ).read_bytes()

    @contextmanager
    def _backend(self, kind: Kind, source: Path) -> Iterator[ProjectBuilder]:
        import build

        failure = f"The back end could not make the {kind} on Python {self.python.name}"
        with warnings.catch_warnings(record=True) as caught:
            try:
                yield build.ProjectBuilder(
                    source, str(self.environment.python), self._runner(failure)
                )
            except (build.BuildException, build.BuildBackendException) as error:
                raise BackendError(f"{failure}: {error}") from error
            finally:
                for warning in caught:
                    self._workspace.log(f"Warning: {warning.message}")

    def _runner(self, failure: str) -> Callable[..., None]:
        def run(
            command: Sequence[str],
            cwd: str | None = None,
            extra_environ: Mapping[str, str] | None = None,
        ) -> None:
            variables = {"SOURCE_DATE_EPOCH": str(self._epoch), **(extra_environ or {})}
            try:
                self.environment.run(failure, command, variables, cwd)
            except Error as error:
                raise BackendError(str(error)) from None

        return run

    def _provide_all(self, backend: ProjectBuilder, kind: Kind) -> None:
        self._provide(backend.build_system_requires)
        self._provide(backend.get_requires_for_build(kind))

    def _provide(self, requirements: Collection[str]) -> None:
        if self._provided.issuperset(requirements):
            return
        self._provided.update(requirements)
        wanted = sorted(self._provided)
        if self._lock:
            # A dry run that has nowhere to look succeeds only if all is there already.
            failure = f"{self._lock.name} lacks a build requirement: add it, and lock again"
            self.environment.install(failure, wanted, ["--check", "--no-index", "--offline"])
        else:
            self.environment.install("The build requirements could not be installed", wanted)
