"""From what the user names to what was read: files, installed plugins and the index."""

from __future__ import annotations

import os
import re
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tensorflow_plugins_loader.runtime.library_names import is_library_name
from tensorflow_plugins_loader.support.errors import InputError

from ..extra import require_extra
from ..progress import Progress
from ..requirements import PROJECT_NAME
from ..wheels.names import wheel_paths
from .builds import Build, known_build, read_build
from .distribution import Distribution, applicable
from .platforms import Platform, wheel_platforms, wheel_python
from .subject import Subject, from_installed, from_library, from_wheel

if TYPE_CHECKING:
    from packaging.requirements import Requirement

    from ..index import IndexFile, IndexOptions
    from .catalogue import Catalogue

_MAX_STUBS = 3


class Candidate(NamedTuple):
    """A TensorFlow as users ask for it, and the wheel that holds its libraries."""

    distribution: Distribution
    wheel: str
    build: Build


class Sources(ExitStack):
    """For a `with` block. The index is not touched, nor its code imported, until it is needed."""

    def __init__(self, index: IndexOptions | None, progress: Progress) -> None:
        super().__init__()
        self._index = index
        self._progress = progress

    @cached_property
    def catalogue(self) -> Catalogue:
        require_extra("requests", "uv")
        from ..index import IndexClient
        from .catalogue import Catalogue

        return Catalogue(self.enter_context(IndexClient(self._index)))

    def subject(self, plugin: str | Path, platform: Platform, python: str, exact: bool) -> Subject:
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
        wanted = parse_requirement(str(plugin))
        if _is_name(plugin) and not self.catalogue.wheels(wanted.name):
            raise InputError(
                f'"{plugin}" is not a file or an installed plugin, and your index has no wheels of '
                'it. Run "tfplug list" for the names of the installed plugins.'
            )
        file = self.catalogue.find(wanted, platform, python, elsewhere=not exact)
        with self.catalogue.fetched(file, self._progress) as path:
            return from_wheel(path, self._progress)

    def candidate(self, wheel: Path | IndexFile, platform: Platform, python: str) -> Candidate:
        """Some wheels hold nothing but a requirement on another flavour, which is followed."""
        name, build = self._build(wheel)
        first = build.distribution
        for _ in range(_MAX_STUBS):
            if build.images:
                return Candidate(first, name, build)
            covered = wheel_platforms(name)
            platform = covered[0] if covered and platform not in covered else platform
            if not (required := applicable(build.distribution.requires, platform)):
                break
            target = self.catalogue.find(required[0], platform, wheel_python(name) or python)
            name, build = self._build(target)
        raise InputError(f"{name} holds no TensorFlow, and requires none on {platform}.")

    def _build(self, wheel: Path | IndexFile) -> tuple[str, Build]:
        if isinstance(wheel, Path):
            return wheel.name, read_build(wheel, self._progress)
        # Only a download is checked against the index's hash; a local file is read in place.
        sha256 = wheel.sha256 if wheel.url.startswith("http") else None
        if not sha256 or not (build := known_build(sha256)):
            with self.catalogue.fetched(wheel, self._progress) as path:
                build = read_build(path, self._progress, sha256)
        return wheel.filename, build


def is_path(argument: str | Path) -> bool:
    """Whether an argument is meant as a file or folder, even if there is none."""
    if not isinstance(argument, str) or os.path.lexists(argument):
        return True
    if "://" in argument:
        return False
    return bool(os.path.dirname(argument)) or argument.endswith(".whl") or is_library_name(argument)


def parse_requirement(text: str) -> Requirement:
    from packaging.requirements import InvalidRequirement, Requirement

    # A URL may hold a password, so it is not repeated.
    if "://" in text or "@" in text:
        raise InputError("A URL cannot be examined. Download the wheel and name the file.")
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        raise InputError(f'"{text}" is neither a file nor a valid requirement.') from error


def _is_name(argument: str | Path) -> bool:
    return isinstance(argument, str) and re.fullmatch(PROJECT_NAME, argument) is not None
