"""The versions that advice can choose among, and what is known of each. Nothing is read twice."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from packaging.version import Version

from ..requirements import Requirement
from .changes import PackageVersion
from .compatibility import Verdict
from .declared_ranges import applicable, is_meant_for
from .environment import PipEnvironment
from .examined_packages import Package
from .judging import verdict_on, works
from .tensorflow_builds import TensorFlowBuild
from .wheel_reader import WheelReader

if TYPE_CHECKING:
    from ..index import IndexFile

MAX_VERSIONS_READ = 4
"""How many versions of one package are downloaded in search of one that links."""


class Offers:
    """The installed and the indexed versions of projects, with their requirements and verdicts."""

    def __init__(self, wheels: WheelReader, environment: PipEnvironment) -> None:
        self._wheels = wheels
        self._environment = environment
        self._versions: dict[str, list[PackageVersion]] = {}
        self._files: dict[PackageVersion, IndexFile] = {}
        self._lines: dict[PackageVersion, Sequence[str]] = {}
        self._requirements: dict[tuple[PackageVersion, frozenset[str]], list[Requirement]] = {}
        self._packages: dict[PackageVersion, Package] = {}
        self._builds: dict[PackageVersion, TensorFlowBuild] = {}
        self._failures: set[tuple[PackageVersion, str, tuple[int, ...]]] = set()
        self.downloads: Counter[str] = Counter()
        """How many versions of each project were read from the index."""

    def add_package(self, package: Package) -> PackageVersion:
        # A loose library is where it is: pip has nothing to do for it.
        is_in_place = package.origin == "installed" or package.version is None
        key = PackageVersion(package.name, package.version or "0", is_in_place)
        self._packages[key], self._lines[key] = package, package.requires
        return key

    def add_build(self, build: TensorFlowBuild) -> PackageVersion:
        key = PackageVersion(build.flavour, build.version, build.installed or bool(build.folder))
        self._builds[key], self._lines[key] = build, build.requires
        return key

    def versions(self, name: str) -> list[PackageVersion]:
        """A project's versions on the index, newest first.

        The installed one is left out, unless it is damaged: then it comes first.
        """
        if name not in self._versions:
            files = self._wheels.index.installable(name, self._environment)
            offered = {PackageVersion(name, str(file.version)): file for file in files}
            installed = self._environment.distributions.get(name)
            # Unless it has the version that came from a file, its project may be a stranger's.
            if installed and installed.origin == "archive":
                listed = {str(file.version) for file in self._wheels.index.wheels(name)}
                offered = offered if installed.version.partition("+")[0] in listed else {}
            self._files |= offered
            same = PackageVersion(name, installed.version if installed else "")
            package = self._packages.get(same._replace(installed=True))
            again = [same] if same in offered and package and package.unreadable else []
            self._versions[name] = [*again, *(it for it in offered if it != same)]
        return self._versions[name]

    def requirements(self, key: PackageVersion, extras: frozenset[str]) -> list[Requirement]:
        if (key, extras) not in self._requirements:
            platform, python = self._environment.platform, self._environment.python
            self._requirements[key, extras] = applicable(
                self._requires(key), platform, python, extras
            )
        return self._requirements[key, extras]

    def is_doubtful(self, key: PackageVersion, tensorflow: PackageVersion) -> bool:
        """Whether a pair would need a download, and what is known already speaks against it."""
        if key in self._packages and tensorflow in self._builds:
            return False
        return (
            is_meant_for(self._requires(key), tensorflow.version) is False
            or (key, tensorflow.name, minor_of(tensorflow.version)) in self._failures
            or (key not in self._packages and self.downloads[key.name] >= MAX_VERSIONS_READ)
        )

    def verdict(self, key: PackageVersion, tensorflow: PackageVersion) -> Verdict | None:
        """The verdict on a pair that works, or None. This may download both."""
        package = self._package(key)
        platform, python = self._environment.platform, self._environment.python
        # A version with no library is a placeholder, or another project under the same name.
        if not (package.is_native or key.installed or package.origin == "file"):
            return None
        if tensorflow not in self._builds:
            self.downloads[tensorflow.name] += 1
            self._builds[tensorflow] = self._wheels.build(self._files[tensorflow], platform, python)
        verdict = verdict_on(package, self._builds[tensorflow], python)
        if works(package, verdict):
            return verdict
        self._failures.add((key, tensorflow.name, minor_of(tensorflow.version)))
        return None

    def _package(self, key: PackageVersion) -> Package:
        if key not in self._packages:
            self.downloads[key.name] += 1
            self._packages[key] = self._wheels.package(self._files[key])
        return self._packages[key]

    def _requires(self, key: PackageVersion) -> Sequence[str]:
        if key not in self._lines:
            installed = {**self._environment.distributions, **self._environment.flavours}
            self._lines[key] = (
                installed[key.name].requires
                if key.installed
                else self._wheels.index.requires(self._files[key])
            )
        return self._lines[key]


def minor_of(version: str) -> tuple[int, ...]:
    """A version's first two numbers, or none if it is not valid."""
    try:
        return Version(version).release[:2]
    except ValueError:
        return ()
