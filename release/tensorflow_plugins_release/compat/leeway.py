"""Which of an environment's packages advice may change, and which it must keep working."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from packaging.specifiers import SpecifierSet

from ..requirements import Requirement
from .arguments import PackageFinder, companions
from .changes import PackageVersion, allows
from .environment import PipEnvironment
from .examined_packages import Package, from_installed
from .offers import Offers
from .tensorflow_builds import TensorFlowBuild


class Leeway:
    """The installed packages, sorted by what advice may do to them.

    `packages` are those to make fit, and `current` is the environment's TensorFlow.
    """

    def __init__(
        self,
        packages: Sequence[Package],
        current: TensorFlowBuild | None,
        environment: PipEnvironment,
        finder: PackageFinder,
        offers: Offers,
    ) -> None:
        self._environment = environment
        self._finder = finder
        self._offers = offers
        self.current = offers.add_build(current) if current else None
        self.packages = {offers.add_package(package): package for package in packages}
        self.asked = [package.wanted for package in packages if package.wanted]
        """What the user asked for by a requirement, or by the name of a front package."""
        self.native = finder.native_names if environment.is_running else []
        """The names of the installed op packages and plugins."""
        self.installed = {
            it.name: PackageVersion(it.name, it.version, True)
            for it in environment.distributions.values()
        }
        self.installed |= {key.name: key for key in self.packages if key.installed}
        for key in self.packages:
            if not key.installed and key.name in self.installed:
                self._read(key.name)

    def works_now(self, key: PackageVersion) -> bool:
        return bool(key.installed and self.current and self._offers.verdict(key, self.current))

    @cached_property
    def bystanders(self) -> list[str]:
        """The op packages that were not named and work now, which a new TensorFlow must suit."""
        named = {key.name for key in self.packages}
        return [it for it in self.native if it not in named and self.works_now(self._read(it))]

    @cached_property
    def fixed(self) -> set[str]:
        """What has no other versions: it was built from source, or is a loose file."""
        found = self._environment.distributions
        files = {key.name for key, package in self.packages.items() if package.origin == "file"}
        loose = {name for name in self.native if name not in found}
        return files | loose | {name for name, it in found.items() if it.origin == "source"}

    @cached_property
    def fronts(self) -> list[Requirement]:
        """Installed packages that keep their libraries in another, with the extra that picks it."""
        found = []
        for name, front in self._environment.distributions.items():
            if any(native.startswith(f"{name}-") for native in self.native):
                for extras, it in companions(name, front.requires):
                    holder = self.installed.get(it.name) if it.name in self.native else None
                    if holder and allows(it, holder):
                        found.append(any_version(name, extras))
                        break
        return found

    @cached_property
    def movable(self) -> set[str]:
        """The op packages, their fronts, and all that they or TensorFlow depend on."""
        found = {*self.native, *(key.name for key in self.packages)}
        found |= {requirement.name for requirement in (*self.asked, *self.fronts)}
        keys = [self.current, *map(self.installed.get, found)]
        for key in keys:
            for requirement in self._offers.requirements(key, frozenset()) if key else ():
                if requirement.name not in found:
                    found.add(requirement.name)
                    keys.append(self.installed.get(requirement.name))
        return found

    def _read(self, name: str) -> PackageVersion:
        package = self._finder.installed(name) if self._environment.is_running else None
        package = package or from_installed(self._environment.distributions[name], [])
        self.installed[name] = self._offers.add_package(package)
        return self.installed[name]


def any_version(name: str, extras: frozenset[str] = frozenset()) -> Requirement:
    return Requirement(name, extras, SpecifierSet())
