"""Finding what an argument names: a file, an installed plugin or a wheel on the index."""

from __future__ import annotations

import os
import re
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tensorflow_plugins_loader.runtime.library_names import is_library_name
from tensorflow_plugins_loader.support.errors import InputError

from ..extra import require_extra
from ..platforms import Platform
from ..progress import Progress
from ..requirements import PROJECT_NAME, Requirement, parse_requirement
from ..wheels.names import wheel_paths
from .packages import Package, from_installed, from_library, from_wheel
from .tensorflow_builds import TensorFlowBuild, known_build, read_build
from .tensorflow_requirements import applicable
from .wheel_tags import wheel_platforms, wheel_python

if TYPE_CHECKING:
    from ..index import IndexFile, IndexOptions
    from .index_wheels import IndexWheels

_MAX_STUBS = 3


class Locator(ExitStack):
    """For a `with` block. The index is not touched, nor its code imported, until it is needed."""

    def __init__(self, index: IndexOptions | None, progress: Progress) -> None:
        super().__init__()
        self._options = index
        self._progress = progress

    @cached_property
    def index(self) -> IndexWheels:
        require_extra("requests", "uv")
        from ..index import IndexClient
        from .index_wheels import IndexWheels

        return IndexWheels(self.enter_context(IndexClient(self._options)))

    def package(self, plugin: str | Path, platform: Platform, python: str, exact: bool) -> Package:
        """Unless `exact`, a requirement with no wheel for `platform` may give another's."""
        # An installed plugin comes before a folder of its name, which is often its project.
        may_be_installed = _is_name(plugin) and (os.path.isdir(plugin) or not is_path(plugin))
        if may_be_installed and (installed := from_installed(str(plugin))):
            return installed
        if is_path(plugin):
            path, *others = wheel_paths(plugin)
            if others:
                raise InputError(f"{plugin} holds several wheels. Name one.")
            is_wheel = path.suffix.lower() == ".whl"
            return from_wheel(path, self._progress) if is_wheel else from_library(path)
        wanted = requirement_argument(str(plugin))
        if _is_name(plugin) and not self.index.wheels(wanted.name):
            raise InputError(
                f'"{plugin}" is not a file or an installed plugin, and your index has no wheels of '
                'it. Run "tfplug list" for the names of the installed plugins.'
            )
        file = self.index.find(wanted, platform, python, elsewhere=not exact)
        with self.index.fetched(file, self._progress) as path:
            return from_wheel(path, self._progress)

    def build(self, wheel: Path | IndexFile, platform: Platform, python: str) -> TensorFlowBuild:
        """Some wheels are stubs that only require another flavour, whose libraries are taken."""
        first = build = self._read(wheel)
        for _ in range(_MAX_STUBS):
            if build.files:
                return replace(build, flavour=first.flavour, version=first.version)
            covered = wheel_platforms(build.wheel)
            platform = covered[0] if covered and platform not in covered else platform
            if not (required := applicable(build.requires, platform)):
                break
            python = wheel_python(build.wheel) or python
            build = self._read(self.index.find(required[0], platform, python))
        raise InputError(
            f"{build.wheel} holds no TensorFlow, and requires none on {platform.label}."
        )

    def _read(self, wheel: Path | IndexFile) -> TensorFlowBuild:
        if isinstance(wheel, Path):
            return read_build(wheel, self._progress)
        # Only a download is checked against the index's hash; a local file is read in place.
        sha256 = wheel.sha256 if wheel.url.startswith("http") else None
        if sha256 and (build := known_build(wheel.filename, sha256)):
            return build
        with self.index.fetched(wheel, self._progress) as path:
            return read_build(path, self._progress, sha256)


def is_path(argument: str | Path) -> bool:
    """Whether an argument is meant as a file or folder, even if there is none."""
    if not isinstance(argument, str) or os.path.lexists(argument):
        return True
    if "://" in argument:
        return False
    return bool(os.path.dirname(argument)) or argument.endswith(".whl") or is_library_name(argument)


def requirement_argument(text: str) -> Requirement:
    # A URL may hold a password, so it is not repeated.
    if "://" in text or "@" in text:
        raise InputError("A URL cannot be examined. Download the wheel and name the file.")
    try:
        return parse_requirement(text)
    except ValueError as error:
        raise InputError(f'"{text}" is neither a file nor a valid requirement.') from error


def _is_name(argument: str | Path) -> bool:
    return isinstance(argument, str) and re.fullmatch(PROJECT_NAME, argument) is not None
