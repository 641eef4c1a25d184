"""Fresh virtual environments, filled by uv from the indexes that the user's pip is set to."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tensorflow_plugins_loader.support.names import normalize

from ...index import IndexOptions, uv_environment
from ..checks.checkout import GIT_LOCATION_VARIABLES
from ..pythons import Python
from ..workspace import Workspace
from .toolkit import TOOLKIT

_WITHHELD = (
    # Credentials for the upload, which neither a build nor a dependency has any use for.
    *("TWINE_", "ACTIONS_ID_TOKEN_", "UV_PUBLISH_"),
    # What would let in other packages, plugins or repositories than the environment's own.
    *("PYTHONPATH", "PYTHONHOME", "TF_PLUG", *GIT_LOCATION_VARIABLES),
)


@dataclass(frozen=True)
class Installer:
    workspace: Workspace
    indexes: IndexOptions
    toolkit: Path
    """The wheel that answers every request for the toolkit's name, however indirect."""

    def with_toolkit(self, wheel: Path) -> Installer:
        return replace(self, toolkit=wheel)

    def create(self, purpose: str, python: Python) -> Virtualenv:
        folder = self.workspace.folder(f"{purpose}-{python.name}")
        failure = f"No environment could be made with {python.executable}"
        self.uv(failure, "venv", "--no-project", "--python", python.executable, folder)
        (folder / "toolkit.txt").write_text(f"{TOOLKIT} @ {self.toolkit.as_uri()}\n")
        return Virtualenv(self, folder)

    def uv(self, failure: str, *arguments: str | Path) -> None:
        from uv import find_uv_bin

        command = [find_uv_bin(), "--color=never", *arguments]
        self.workspace.run(failure, command, _without_withheld(uv_environment(self.indexes)))


@dataclass(frozen=True)
class Virtualenv:
    installer: Installer
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    def install(
        self, failure: str, requirements: Iterable[str | Path], options: Sequence[str | Path] = ()
    ) -> None:
        # Relative, because uv splits the value of these two options at spaces.
        pin = f"{self.folder.name}/toolkit.txt"
        if self.installer.indexes.no_index and "--no-index" not in options:
            options = [*options, "--no-index"]
        self.installer.uv(
            failure,
            *("pip", "install", "--python", self.python, "--no-sources", *options),
            *("--constraints", pin, "--build-constraints", pin, "--", *requirements),
        )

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
    ) -> None:
        """Run a command as if the environment were activated."""
        path = os.pathsep.join([str(self.python.parent), os.environ.get("PATH", os.defpath)])
        active = {**_without_withheld(os.environ), "PATH": path, "VIRTUAL_ENV": str(self.folder)}
        self.installer.workspace.run(failure, command, {**active, **variables}, cwd=cwd)


def _without_withheld(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not name.startswith(_WITHHELD)}
