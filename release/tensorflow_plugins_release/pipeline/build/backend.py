"""Running a project's back end through `build`, in an environment of its own."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from packaging.markers import Marker

from tensorflow_plugins_loader.runtime.flavours import is_flavour, usual_flavour
from tensorflow_plugins_loader.support.errors import Error, InputError

from ...requirements import parse_requirement, required_name
from ..package_files import PackageFile
from ..pythons import Python
from ..tensorflows import TensorFlowChoice
from .virtualenvs import Virtualenv

if TYPE_CHECKING:
    from build import ProjectBuilder

Kind = Literal["sdist", "wheel"]


class BackendError(Error):
    """The project's own build code failed."""


class Builder:
    """One build environment.

    If a lock has filled it, nothing is added but a chosen TensorFlow. That takes the place of the
    one that the project asks for.
    """

    def __init__(
        self,
        environment: Virtualenv,
        python: Python,
        tensorflow: TensorFlowChoice | None,
        lock: Path | None,
        epoch: int,
    ) -> None:
        self._environment = environment
        self.installed = environment.installed
        self._workspace = environment.installer.workspace
        self._tensorflow = tensorflow
        self._place = f"on Python {python.name}{f' with {tensorflow}' if tensorflow else ''}"
        self._lock = lock
        self._epoch = epoch
        self._provided: set[str] = set()
        self._chosen: list[str] = []

    def prepare(self, kind: Kind, project: Path) -> None:
        """Install what pyproject.toml lists. That runs none of the project's code."""
        with self._backend(kind, project) as backend:
            requirements = backend.build_system_requires
        if self._tensorflow and not self._chosen:
            self._provide(requirements if self._lock else ())
            flavour = self._tensorflow.flavour or _flavour_among(requirements)
            self._chosen = [flavour + self._tensorflow.specifier]
            failure = f"{self._chosen[0]} could not be installed for the build {self._place}"
            self._environment.install(failure, self._chosen)
        self._provide(requirements)

    def build(self, kind: Kind, source: Path, output: Path) -> PackageFile:
        with self._backend(kind, source) as backend:
            self._provide_all(backend, kind)
            return PackageFile.at(Path(backend.build(kind, output)))

    def metadata(self, source: Path) -> bytes:
        """The METADATA that a wheel would have. Most back ends tell without building one."""
        with self._backend("wheel", source) as backend:
            self._provide_all(backend, "wheel")
            folder = backend.metadata_path(self._workspace.folder("metadata"))
            return Path(folder, "METADATA").read_bytes()

    @contextmanager
    def _backend(self, kind: Kind, source: Path) -> Iterator[ProjectBuilder]:
        from build import BuildBackendException, BuildException, ProjectBuilder

        failure = f"The back end could not make the {kind} {self._place}"
        with warnings.catch_warnings(record=True) as caught:
            try:
                yield ProjectBuilder(source, str(self._environment.python), self._runner(failure))
            except (BuildException, BuildBackendException) as error:
                # `build` wraps the runner's error, and would show it as one long line.
                if isinstance(cause := getattr(error, "exception", None), Error):
                    raise BackendError(str(cause)) from None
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
            self._environment.run(failure, command, variables, cwd)

        return run

    def _provide_all(self, backend: ProjectBuilder, kind: Kind) -> None:
        self._provide(backend.build_system_requires)
        self._provide(backend.get_requires_for_build(kind))

    def _provide(self, requirements: Collection[str]) -> None:
        if self._tensorflow:
            requirements = [text for text in requirements if not is_flavour(required_name(text))]
        if self._provided.issuperset(requirements):
            return
        self._provided.update(requirements)
        wanted = [*sorted(self._provided), *self._chosen]
        if self._lock:
            # A dry run that has nowhere to look succeeds only if all is there already.
            failure = f"{self._lock.name} lacks a build requirement: add it, and lock again"
            self._environment.install(failure, wanted, ["--check", "--no-index", "--offline"])
        else:
            failure = f"The build requirements could not be installed {self._place}"
            self._environment.install(failure, wanted)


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
