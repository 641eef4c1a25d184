"""The smallest change that makes packages fit: their versions first, and then TensorFlow's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.support.errors import Error

from ..requirements import Requirement
from .arguments import PackageFinder, companions
from .changes import TENSORFLOW, ChangeSearch, DeadEndError, Goal, PackageVersion, allows
from .compatibility import Verdict
from .environment import PipEnvironment
from .examined_packages import Package
from .offers import Offers, minor_of
from .tensorflow_builds import OLDEST_SUPPORTED, TensorFlowBuild
from .wheel_reader import WheelReader

_USUAL_FLAVOURS = ("tensorflow", "tensorflow-cpu")
_MAX_BUILDS_OF_OTHER_FLAVOUR = 2
_MAX_DEAD_ENDS = 200


class Remedy(NamedTuple):
    tensorflow: str
    """A pin to the TensorFlow that the environment then has."""
    install: tuple[str, ...] = ()
    uninstall: tuple[str, ...] = ()
    verdicts: tuple[Verdict, ...] = ()


class NoRemedyError(Error):
    """No set of versions makes the packages fit."""


class Advisor:
    """Finds remedies for some packages. `current` is the environment's TensorFlow."""

    def __init__(
        self,
        packages: Sequence[Package],
        current: TensorFlowBuild | None,
        environment: PipEnvironment,
        finder: PackageFinder,
        wheels: WheelReader,
    ) -> None:
        self._offers = Offers(wheels, environment)
        self._packages = {self._offers.add_package(package): package for package in packages}
        self._asked = [package.wanted for package in packages if package.wanted]
        self._current = self._offers.add_build(current) if current else None
        self._environment = environment
        self._finder = finder

    def remedy(self, first: Sequence[TensorFlowBuild], flavour: str | None) -> Remedy:
        """Try the `first` builds and then, with a `flavour`, those on the index."""
        tried = [self._as_installed(self._offers.add_build(build)) for build in first]
        reasons = []
        for tensorflow in chain(tried, self._nearby(flavour, tried) if flavour else ()):
            try:
                return self._remedy_with(tensorflow)
            except DeadEndError as error:
                reasons.append(f"With {tensorflow}, {error}.")
        others = f"No other {'TensorFlow on your index' if flavour else 'build'} does better."
        told = [*reasons[:1], *([others] if reasons[1:] else [])]
        raise NoRemedyError(" ".join(["No set of versions that fits was found.", *told]))

    def alternative(self, package: Package, build: TensorFlowBuild) -> str | None:
        """A pin to the newest version of a package that fits a build."""
        tensorflow = self._offers.add_build(build)
        if package.name in self._fixed or package.inherited:
            return None
        for key in self._offers.versions(package.name):
            required = self._offers.requirements(key, frozenset())
            is_allowed = all(allows(it, tensorflow) for it in required if it.name in FLAVOURS)
            is_worth_reading = is_allowed and not self._offers.is_doubtful(key, tensorflow)
            if is_worth_reading and self._offers.verdict(key, tensorflow):
                return _pin(key)
        return None

    def allow_any_version(self, name: str) -> None:
        """Drop the versions that the user asked for, once they are known not to fit."""
        self._asked = [
            it._replace(specifier=SpecifierSet()) if it.name == name else it for it in self._asked
        ]

    def _as_installed(self, build: PackageVersion) -> PackageVersion:
        return self._current if self._current and self._current[:2] == build[:2] else build

    def _nearby(self, flavour: str, tried: Sequence[PackageVersion]) -> Iterator[PackageVersion]:
        """Releases by their distance from the current one. Another flavour needs an uninstall."""
        here = minor_of(self._current.version) if self._current else ()

        def distance(key: PackageVersion) -> int:
            return abs(minor_of(key.version)[1] - here[1]) if here[1:] else 0

        for name in dict.fromkeys([flavour, *_USUAL_FLAVOURS]):
            supported = [
                it for it in self._offers.versions(name) if minor_of(it.version) >= OLDEST_SUPPORTED
            ]
            for key in sorted(supported, key=distance):
                if name != flavour and self._offers.downloads[name] >= _MAX_BUILDS_OF_OTHER_FLAVOUR:
                    break
                if self._as_installed(key) not in tried:
                    yield key

    def _remedy_with(self, tensorflow: PackageVersion) -> Remedy:
        # With no TensorFlow installed, pip can add the dependencies itself, if it may see them.
        search, verdicts = self._search(tensorflow, complete=self._current is not None)
        if self._current is None and _wants_another_flavour(search):
            search, verdicts = self._search(tensorflow, complete=True)
        changes = search.changes
        is_repair = any(it._replace(installed=True) in self._packages for it in changes.values())
        options = ["--no-deps"] * (is_repair or _wants_another_flavour(search))
        options += ["--force-reinstall"] * is_repair
        pins = [self._argument(key) for key in changes.values()]
        flavours = {key.name for key in changes.values()} & FLAVOURS
        uninstall = self._environment.overwritten_by(flavours) if flavours else ()
        return Remedy(_pin(tensorflow), (*options, *pins) if pins else (), uninstall, verdicts)

    def _search(
        self, tensorflow: PackageVersion, complete: bool
    ) -> tuple[ChangeSearch, tuple[Verdict, ...]]:
        """Settle the requirements, link what was chosen, and start again without what fails."""
        names = [package.name for package in self._packages.values()]
        # Other op packages work now, and must go on working.
        others = self._bystanders if tensorflow != self._current else []
        goal = self._goal(tensorflow, [*names, *others], complete)
        rejected: set[PackageVersion] = set()
        while len(rejected) < _MAX_DEAD_ENDS:
            search = ChangeSearch(goal, rejected)
            try:
                search.run()
            except DeadEndError as error:
                if error.culprit is None:
                    raise
                rejected.add(error.culprit)
                continue
            moved = [name for name in self._native_names if name in search.changes]
            keys = [search.state[name] for name in dict.fromkeys([*names, *others, *moved])]
            suspects = [key for key in keys if not (key.installed and self._works_now(key))]
            if doubtful := [it for it in suspects if self._offers.is_doubtful(it, tensorflow)]:
                rejected.update(doubtful)
                continue
            verdicts = {key: self._offers.verdict(key, tensorflow) for key in keys}
            if all(verdicts.values()):
                return search, tuple(filter(None, verdicts.values()))
            rejected.update(key for key, verdict in verdicts.items() if verdict is None)
        raise DeadEndError(f"the search gave up after {_MAX_DEAD_ENDS} versions", None)

    def _goal(self, tensorflow: PackageVersion, names: Sequence[str], complete: bool) -> Goal:
        installed = dict(self._installed)
        given = {key.name: key for key, it in self._packages.items() if it.origin == "file"}
        if tensorflow.installed:
            installed[TENSORFLOW] = tensorflow
        else:
            given = {TENSORFLOW: tensorflow, **given}
        wanted = [*self._asked, *self._fronts, *(_any_version(name) for name in names)]
        offers = self._offers
        return Goal(
            installed,
            given,
            wanted,
            self._fixed,
            self._movable,
            complete,
            offers.versions,
            offers.requirements,
        )

    def _argument(self, key: PackageVersion) -> str:
        package = self._packages.get(key)
        return str(package.source) if package and package.origin == "file" else _pin(key)

    def _works_now(self, key: PackageVersion) -> bool:
        return self._current is not None and self._offers.verdict(key, self._current) is not None

    @cached_property
    def _installed(self) -> dict[str, PackageVersion]:
        found = self._environment.distributions.values()
        known = {key.name: key for key in self._packages if key.installed}
        return {it.name: PackageVersion(it.name, it.version, True) for it in found} | known

    @cached_property
    def _fixed(self) -> set[str]:
        """What was built from source or named as a file, and so has no other versions."""
        found = self._environment.distributions
        loose = {
            key.name for key, it in self._packages.items() if it.origin == "file" or not it.version
        }
        return loose | {name for name, it in found.items() if it.origin == "source"}

    @cached_property
    def _native_names(self) -> list[str]:
        return self._finder.native_names() if self._environment.is_running else []

    @cached_property
    def _bystanders(self) -> list[str]:
        named = {key.name for key in self._packages}
        found = (self._finder.installed(name) for name in self._native_names if name not in named)
        keys = [self._offers.add_package(package) for package in found if package]
        self._installed.update((key.name, key) for key in keys)
        return [key.name for key in keys if self._works_now(key)]

    @cached_property
    def _fronts(self) -> list[Requirement]:
        """Installed packages that keep their libraries in another, with the extra that picks it."""
        found = []
        for name, front in self._environment.distributions.items():
            if any(native.startswith(f"{name}-") for native in self._native_names):
                for extras, it in companions(name, tuple(front.requires)):
                    if it.name in self._native_names and allows(it, self._installed[it.name]):
                        found.append(_any_version(name)._replace(extras=extras))
                        break
        return found

    @cached_property
    def _movable(self) -> set[str]:
        """The op packages, their fronts, and all that they or TensorFlow depend on."""
        names = [*self._native_names, *(it.name for it in (*self._asked, *self._fronts))]
        names += (key.name for key in self._packages)
        keys = [self._current, *map(self._installed.get, names)]
        found = set(names)
        for key in keys:
            for requirement in self._offers.requirements(key, frozenset()) if key else ():
                if requirement.name not in found:
                    found.add(requirement.name)
                    keys.append(self._installed.get(requirement.name))
        return found


def _wants_another_flavour(search: ChangeSearch) -> bool:
    """Whether pip, following the dependencies of the changes, would install a second flavour."""
    keys = list(search.changes)
    for key in keys:
        for requirement, target in search.needs(key):
            if target == TENSORFLOW and requirement.name != search.state[TENSORFLOW].name:
                return True
            if target in search.state and target not in keys:
                keys.append(target)
    return False


def _any_version(name: str) -> Requirement:
    return Requirement(name, frozenset(), SpecifierSet())


def _pin(key: PackageVersion) -> str:
    return f"{key.name}=={key.version}"
