"""Choosing wheels on the user's index, and reading packages and TensorFlow builds from them.

The files come from where uv would take them. They are chosen here and not by uv, because a wheel
for another platform or Python can be examined just as well. No download is kept.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import TYPE_CHECKING

from tensorflow_plugins_loader.support.errors import Error, InputError

from ..platforms import Platform
from ..progress import Progress
from ..requirements import Requirement
from ..wheels.metadata import header_values
from ..wheels.names import FileName
from .packages import Package, applicable, from_wheel, on_tensorflow
from .resolution import pinned_version
from .tensorflow_builds import OLDEST_SUPPORTED, TensorFlowBuild, known_build, read_build

if TYPE_CHECKING:
    from ..index import IndexFile, IndexOptions
    from ..uv import Uv

THREADS = 3
"""How many wheels are read at once. Each takes its size on disk, and about 80 MB of memory."""

_MAX_STUBS = 3


class IndexWheels(ExitStack):
    """The wheels on the index, within a `with` block. Each is read once."""

    def __init__(
        self, options: IndexOptions | None, sources: Sequence[str], progress: Progress
    ) -> None:
        super().__init__()
        self.progress = progress
        self._options = options
        self._sources = sources
        self._uv: Uv | None = None
        self._opening = Lock()
        self.package = cache(self._read_package)
        self.requires = cache(self._read_requires)
        self._read = cache(self._read_build)

    @property
    def uv(self) -> Uv:
        with self._opening:
            if self._uv is None:
                # Late: a check of files alone needs neither uv nor an index.
                from ..index.options import IndexChoice
                from ..index.sources import split_assignment
                from ..uv import Uv

                choice = IndexChoice(sources=dict(map(split_assignment, self._sources)))
                opened = Uv.open(choice=choice, indexes=self._options, progress=self.progress)
                self._uv = self.enter_context(opened)
            return self._uv

    def pip_warnings(self, names: Sequence[str]) -> list[str]:
        """For each package that a plain `pip install` would look for somewhere else."""
        if self._uv is None:  # Only files were examined.
            return []
        from .namesakes import namesake_warnings  # Late, as `Uv` is.

        return namesake_warnings(self.uv, names, "pip", self._options)

    def wheels(self, project: str) -> list[IndexFile]:
        return [file for file in self.uv.files(project) if file.is_wheel]

    def find(
        self, requirement: Requirement, platform: Platform, python: str, *, elsewhere: bool = False
    ) -> IndexFile:
        """The newest wheel that matches: for `platform`, or failing that, if `elsewhere`, any."""
        wheels = self.wheels(requirement.name)
        if not wheels:
            raise InputError(f"Your index has no wheels of {requirement.name}.")
        here = self.matching(requirement, platform)
        anywhere = self.matching(requirement, None)
        if here or (elsewhere and anywhere):
            return _newest(here or anywhere, python)
        others = {p.label for file in anywhere for p in wheel_name(file).platforms}
        hint = f", only for {', '.join(sorted(others))}" if others else ""
        raise InputError(f"Your index has no wheel of {requirement} for {platform.label}{hint}.")

    def matching(self, requirement: Requirement, platform: Platform | None) -> list[IndexFile]:
        """As in pip, only a pin reaches a yanked file, and pre-releases are a last resort."""
        offered = [
            file
            for file in self.wheels(requirement.name)
            if (pinned_version(requirement.specifier) or not file.yanked)
            and (platform is None or wheel_name(file).runs_on(platform))
        ]
        versions = set(requirement.specifier.filter({file.version for file in offered}))
        return [file for file in offered if file.version in versions]

    def newest_patches(
        self, flavour: str, platform: Platform, python: str, allows: Callable[[str], bool]
    ) -> list[IndexFile]:
        """A wheel of the last patch of each supported minor release, oldest first.

        Where a plugin `allows` only earlier patches, the last of those comes too.
        """
        minors: dict[tuple[int, int], list[IndexFile]] = defaultdict(list)
        for file in self.wheels(flavour):
            minor = (file.version.major, file.version.minor)
            is_release = not file.yanked and not file.version.is_prerelease
            if minor >= OLDEST_SUPPORTED and is_release and wheel_name(file).runs_on(platform):
                minors[minor].append(file)
        if not minors:
            raise InputError(
                f"Your index has no supported release of {flavour} for {platform.label}. "
                "Choose another --flavour, or name builds with --tensorflow."
            )
        wheels = []
        for _, files in sorted(minors.items()):
            allowed = [file for file in files if allows(str(file.version))]
            wheels += [_newest(allowed or files, python), _newest(files, python)]
        return list(dict.fromkeys(wheels))

    def _read_requires(self, file: IndexFile) -> list[str]:
        """A wheel's Requires-Dist lines, read without a download where the index allows."""
        return header_values(self.uv.client.metadata(file), "Requires-Dist")

    def build(self, wheel: Path | IndexFile, platform: Platform, python: str) -> TensorFlowBuild:
        """Some wheels are stubs that only require another flavour, whose libraries are taken."""
        first = build = self._read(wheel)
        for _ in range(_MAX_STUBS):
            if build.files:
                return replace(build, flavour=first.flavour, version=first.version)
            name = FileName.if_valid(build.wheel)
            covered = [each.family for each in name.platforms] if name else []
            if covered and platform not in covered:
                platform = covered[0]
            python = (name and name.only_python) or python
            required = applicable(on_tensorflow(build.requires), platform, python)
            if not required:
                break
            build = self._read(self.find(required[0], platform, python))
        raise InputError(
            f"{build.wheel} holds no TensorFlow, and requires none on {platform.label}."
        )

    def _read_package(self, file: IndexFile) -> Package:
        with self._fetched(file) as path:
            return replace(from_wheel(path, self.progress), origin="index")

    def _read_build(self, wheel: Path | IndexFile) -> TensorFlowBuild:
        if isinstance(wheel, Path):
            return read_build(wheel, self.progress)
        # Only a download is checked against the index's hash; a local file is read in place.
        sha256 = wheel.sha256 if wheel.url.startswith("http") else None
        known = known_build(wheel.filename, sha256) if sha256 else None
        if known:
            return known
        with self._fetched(wheel) as path:
            return read_build(path, self.progress, sha256)

    @contextmanager
    def _fetched(self, file: IndexFile) -> Iterator[Path]:
        from ..index import UnavailableError, local_path  # Late, as `Uv` is.

        with TemporaryDirectory(prefix="tfplug-") as folder:
            try:
                path = local_path(file.url) or self.uv.client.download(file, folder)
            except UnavailableError as error:
                raise Error(f"{file.filename} could not be downloaded: {error}") from error
            yield path


def wheel_name(file: IndexFile) -> FileName:
    return FileName.listed(file.filename, file.project) or FileName.parse(file.filename)


def _newest(files: Sequence[IndexFile], python: str) -> IndexFile:
    """Of the newest version, the wheel for that Python or else for the nearest."""

    def rank(file: IndexFile) -> tuple[object, ...]:
        own = wheel_name(file).only_python or python
        distance = abs(int(own.split(".")[1]) - int(python.split(".")[1]))
        fits = wheel_name(file).fits_python(python)
        return file.version, not file.yanked, fits, -distance, file.filename

    return max(files, key=rank)
