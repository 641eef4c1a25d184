"""The virtual environments that a release builds and tests in.

uv makes and fills each one afresh, with the user's own configuration, and links the packages from
its cache. Commands run in them without the user's logins.

An environment that requires this toolkit gets a wheel that is packed from the running copy: its
name on an index may be anybody's, and an editable or git install leaves no wheel behind.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from tensorflow_plugins_loader.runtime.flavours import is_flavour
from tensorflow_plugins_loader.support.errors import Error

from ..environment import distributions_in
from ..git import GIT_LOCATION_VARIABLES
from ..index.additions import without_logins
from ..index.options import IndexChoice
from ..uv import Uv
from ..versions import python_release
from ..wheels.writing import write_wheel
from .projects import ProjectFolders, ReleaseProject
from .pythons import Python
from .workspace import Workspace

TOOLKIT = "tensorflow-plugins"

_TOOLKIT_PACKAGES = (
    "tensorflow_plugins",
    "tensorflow_plugins_release",
    "tensorflow_plugins_loader",
)
_START_UP_FILES = ("tensorflow_plugins.pth", "tensorflow_plugins.start")
# These would let in other packages, plugins or repositories than the environment's own.
_WITHHELD = ("PYTHONPATH", "PYTHONHOME", "TF_PLUG", *GIT_LOCATION_VARIABLES)


@dataclass(frozen=True)
class Installer:
    """Makes the environments of one release."""

    workspace: Workspace
    uvs: Mapping[Path, Uv]
    """uv as each project's folder configures it."""
    toolkit: Future[Path]

    @classmethod
    def open(
        cls, stack: ExitStack, workspace: Workspace, folders: ProjectFolders, indexes: IndexChoice
    ) -> Installer:
        """It lasts as long as `stack`."""
        toolkit = workspace.background.submit(_pack_toolkit, workspace.folder("toolkit"))
        uvs = {}
        for folder in folders.projects:
            uv = Uv.open(
                folder,
                root=folders.root,
                choice=indexes,
                progress=workspace.progress,
                log=workspace.log,
            )
            uvs[folder] = stack.enter_context(uv)
        return cls(workspace, uvs, toolkit)

    def create(
        self, project: ReleaseProject, purpose: str, python: Python, offered: Mapping[str, Path]
    ) -> Virtualenv:
        """An empty environment.

        `offered` maps names to the wheels that answer every requirement on them, however indirect.
        The toolkit's name is always among them, so no index is asked for it.
        """
        # Short for Windows, and the same in each run because compilers record paths.
        name = hashlib.sha256(f"{purpose} {python.name}".encode()).hexdigest()[:6]
        folder, uv = self.workspace.folder(name), self.uvs[project.folder]
        failure = f"No environment could be made with {python.executable}"
        uv.run("venv", "--no-project", "--python", python.executable, folder, failure=failure)
        wheels = {TOOLKIT: offered.get(TOOLKIT) or self.toolkit.result(), **offered}
        return Virtualenv(self.workspace, uv, folder, python.version, wheels)


@dataclass(frozen=True)
class Virtualenv:
    workspace: Workspace
    uv: Uv
    folder: Path
    python_version: str
    offered: Mapping[str, Path]

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    def install(
        self,
        failure: str,
        requirements: Iterable[str | Path],
        *options: str | Path,
        constraints: Iterable[str] = (),
        excludes: Iterable[str] = (),
        sourced: Iterable[str] = (),
        extras: Sequence[str] = (),
    ) -> None:
        """`sourced` are indirect requirements to which `[tool.uv.sources]` must apply too.

        A source for an extra or a group applies only if that is among `extras`.
        """
        pins = [f"{name} @ {wheel.as_uri()}" for name, wheel in self.offered.items()]
        # Our own wheels have no hashes. As in `uv build`, only the variable can ask for them,
        # and not `require-hashes` in `[tool.uv.pip]`.
        hashes = [] if "UV_REQUIRE_HASHES" in os.environ else ["--no-require-hashes"]
        self.uv.install(
            list(requirements),
            *("--python", self.python, "--python-version", python_release(self.python_version)),
            *hashes,
            *options,
            constraints=[*pins, *constraints],
            build_constraints=pins,
            excludes=list(excludes),
            sourced=list(sourced),
            extras=extras,
            failure=failure,
        )

    def installed(self) -> dict[str, str]:
        """The version of each distribution, by its normalised name."""
        sites = [*self.folder.glob("lib/*/site-packages"), self.folder / "Lib/site-packages"]
        found = [distribution for site in sites for distribution in distributions_in(site)]
        return {distribution.name: distribution.version for distribution in found}

    def tensorflow(self) -> str | None:
        """The TensorFlow that is installed, such as "tensorflow-cpu==2.18.1"."""
        for name, version in self.installed().items():
            if is_flavour(name):
                return f"{name}=={version}"
        return None

    def run(
        self,
        failure: str,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        cwd: str | Path | None = None,
        timeout: int | None = None,
    ) -> None:
        """Run a command as if the environment were activated."""
        inherited = without_logins(os.environ)
        active = {name: inherited[name] for name in inherited if not name.startswith(_WITHHELD)}
        active["PATH"] = os.pathsep.join([str(self.python.parent), active.get("PATH", os.defpath)])
        active["VIRTUAL_ENV"] = str(self.folder)
        self.workspace.run(failure, command, {**active, **variables}, cwd=cwd, timeout=timeout)


def _pack_toolkit(folder: Path) -> Path:
    installed = next(iter(distributions(name=TOOLKIT)), None)
    if installed is None:
        raise Error(f'{TOOLKIT} is not installed. In its checkout, run: pip install ".[release]"')
    files = {name: str(installed.locate_file(name)) for name in _START_UP_FILES}
    files.update(_toolkit_files())
    members = {
        name: Path(file).read_bytes() for name, file in files.items() if os.path.isfile(file)
    }
    info = {
        name: (installed.read_text(name) or "").encode()
        for name in ("METADATA", "entry_points.txt")
    }
    return write_wheel(folder, TOOLKIT, installed.version, members, info)


def _toolkit_files() -> Iterator[tuple[str, str]]:
    """The member name and the path of each file in the toolkit's packages."""
    for spec in map(find_spec, _TOOLKIT_PACKAGES):
        if spec and spec.origin:
            package = Path(spec.origin).parent
            for parent, folders, files in os.walk(package):
                folders[:] = set(folders) - {"__pycache__"}
                inside = Path(parent).relative_to(package.parent).as_posix()
                yield from ((f"{inside}/{file}", os.path.join(parent, file)) for file in files)
