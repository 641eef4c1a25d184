"""Virtual environments, filled by uv from the indexes that the user's pip is set to."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ...git import GIT_LOCATION_VARIABLES
from ...index import IndexGateway, IndexOptions, uv_environment
from ..pythons import Python
from ..workspace import Workspace
from .kept_environments import KeptEnvironments
from .toolkit import TOOLKIT, pack_toolkit

_WITHHELD = (
    # Credentials for the upload, which neither a build nor a dependency has any use for.
    *("TWINE_", "ACTIONS_ID_TOKEN_", "UV_PUBLISH_"),
    # These would let in other packages, plugins or repositories than the environment's own.
    *("PYTHONPATH", "PYTHONHOME", "TF_PLUG", *GIT_LOCATION_VARIABLES),
)


@dataclass(frozen=True)
class Installer:
    workspace: Workspace
    gateway: IndexGateway
    """uv sees the indexes only through this, so it cannot take a stranger's namesake."""
    kept: KeptEnvironments

    @classmethod
    @contextmanager
    def open(cls, workspace: Workspace, indexes: IndexOptions) -> Iterator[Installer]:
        kept = KeptEnvironments(workspace.scratch.with_name("kept"))
        with IndexGateway(indexes, workspace.progress) as gateway:
            try:
                yield cls(workspace, gateway, kept)
            finally:
                kept.keep()

    @cached_property
    def toolkit(self) -> Path:
        return pack_toolkit(self.workspace.folder("toolkit"))

    def create(self, purpose: str, python: Python, offered: Mapping[str, Path]) -> Virtualenv:
        """An empty environment.

        `offered` maps names to the wheels that answer every requirement on them, however indirect.
        The toolkit's name is always among them, so no index is asked for it.
        """
        folder = self._folder(purpose, python)
        failure = f"No environment could be made with {python.executable}"
        self.uv(failure, "venv", "--no-project", "--python", python.executable, folder)
        return Virtualenv(self, folder, {TOOLKIT: offered.get(TOOLKIT) or self.toolkit, **offered})

    def from_lock(
        self, purpose: str, python: Python, lock: Path, without: Collection[str] = ()
    ) -> Virtualenv:
        """An environment with the packages of a hashed lock. A whole one is kept for next time."""
        if not lock.is_file():
            raise InputError(f'The build lock {lock} does not exist. Run "tfplug lock".')
        if not without and self.kept.restore(folder := self._folder(purpose, python), python, lock):
            self.workspace.log(f"# The environment of {lock.name} was kept from the last release.")
            return Virtualenv(self, folder, {TOOLKIT: self.toolkit})
        environment = self.create(purpose, python, {})
        options: list[str | Path] = ["--require-hashes", "--requirements", lock]
        if without:
            options += ["--excludes", environment.list_file("without", sorted(without))]
        failure = f"{lock.name} could not be installed for Python {python.name}"
        environment.install(failure, [], options)
        if not without:
            self.kept.register(environment.folder, python, lock)
        return environment

    def uv(self, failure: str, *arguments: str | Path) -> None:
        from uv import find_uv_bin

        command = [find_uv_bin(), "--color=never", *arguments]
        with self.gateway.guarding() as indexes:
            self.workspace.run(failure, command, _without_withheld(uv_environment(indexes)))

    def _folder(self, purpose: str, python: Python) -> Path:
        """An empty folder with a short name, which is the same in each run."""
        name = hashlib.sha256(f"{purpose} {python.name}".encode()).hexdigest()[:6]
        return self.workspace.folder(name)


@dataclass(frozen=True)
class Virtualenv:
    installer: Installer
    folder: Path
    offered: Mapping[str, Path]

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    def install(
        self, failure: str, requirements: Iterable[str | Path], options: Sequence[str | Path] = ()
    ) -> None:
        wheels = (f"{name} @ {wheel.as_uri()}" for name, wheel in self.offered.items())
        pins = self.list_file("offered", wheels)
        self.installer.uv(
            failure,
            *("pip", "install", "--python", self.python, "--no-sources", *options),
            *("--constraints", pins, "--build-constraints", pins, "--", *requirements),
        )

    def list_file(self, name: str, lines: Iterable[str]) -> str:
        """Write a requirements file. Its path is relative, as uv splits some options at spaces."""
        file = self.folder.with_name(f"{self.folder.name}-{name}.txt")
        file.write_text("\n".join(lines), encoding="utf-8")
        return file.name

    def installed(self) -> dict[str, str]:
        """The version of each distribution, by its normalised name."""
        patterns = ("lib/*/site-packages/*.dist-info", "Lib/site-packages/*.dist-info")
        stems = (path.stem.rpartition("-") for each in patterns for path in self.folder.glob(each))
        return dict(sorted((normalize(name), version) for name, _, version in stems))

    def run(
        self,
        failure: str,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        cwd: str | Path | None = None,
        timeout: int | None = None,
    ) -> None:
        """Run a command as if the environment were activated."""
        path = os.pathsep.join([str(self.python.parent), os.environ.get("PATH", os.defpath)])
        active = {**_without_withheld(os.environ), "PATH": path, "VIRTUAL_ENV": str(self.folder)}
        self.installer.workspace.run(
            failure, command, {**active, **variables}, cwd=cwd, timeout=timeout
        )


def _without_withheld(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not name.startswith(_WITHHELD)}
